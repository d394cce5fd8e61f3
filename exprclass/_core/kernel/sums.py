"""The kernel: a stack of sample weights in, each row's counts, sums and sums of squares out.

A class, a permutation, a fold and a bootstrap draw are each one row of weights. Sums add and subtract, so chunks of
samples add up, and a training set is a class minus the samples left out.
"""

from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from .. import compiled
from ..matrix import Matrix
from .coordinates import column_means
from .weighted_sums import MISSING, SQUARES, TOTAL, empty_table, weighted_sums

_CENTRES: WeakKeyDictionary[Matrix, np.ndarray] = WeakKeyDictionary()
_CACHED_VALUES = 2**22
_TALLEST_CHUNK = 4


class Sums(NamedTuple):
    """What the kernel gives for a stack of weights."""

    table: np.ndarray
    """(row, plane, gene): TOTAL and SQUARES of the centred values and, if any value is missing, MISSING.

    The genes are padded at their end."""
    sizes: np.ndarray
    """The sum of each row of weights."""
    centre: np.ndarray
    """What was subtracted from each gene."""


class Kernel:
    """Weighted sums over one matrix. Weights are masks, or whole numbers that are not negative.

    Genes are centred first, since a variance taken from raw sums loses the digits that the mean occupies. Sparse
    input is left as it is, to stay sparse.
    """

    def __init__(self, x: Matrix) -> None:
        if x not in _CENTRES:
            _CENTRES[x] = np.zeros(x.shape[1]) if x.is_sparse else column_means(x.head())
        self._x, self.centre = x, _CENTRES[x]

    @property
    def block_rows(self) -> int:
        """How many rows of weights to pass at once: few enough for the cache, or enough to pay for a read."""
        n_samples, n_genes = self._x.shape
        cached = self._x.resident and self._x.size <= _CACHED_VALUES
        return max(1, (2**20 if cached else 2**22) // max(n_genes, n_samples // 4))

    def __call__(self, weights: np.ndarray, n_jobs: int | None = None) -> Sums:
        """Sum over the samples, for each row of a (row, sample) array."""
        if (stored := self._x.in_memory) is not None:
            table = weighted_sums(weights, self.centre, *stored, n_jobs)
        else:
            # Each chunk makes a table, so it should be no smaller than that.
            height = 1 if self._x.is_sparse else min(-(-len(weights) * len(self.centre) // 2**19), _TALLEST_CHUNK)
            chunk_sums = partial(_chunk_sums, weights, self.centre)
            table = self._x.reduce(chunk_sums, _add, n_jobs, keep_sparse=True, height=height)
        return Sums(table, weights.sum(axis=1, dtype=np.float64), self.centre)


def _chunk_sums(weights: np.ndarray, centre: np.ndarray, block: Any, span: slice) -> np.ndarray:
    if not sparse.issparse(block):
        return weighted_sums(weights[:, span], centre, block, n_jobs=1)
    values = block.data if block.dtype in (np.float32, np.float64) else block.data.astype(np.float64)
    table = empty_table(len(weights), MISSING + bool(np.isnan(values).any()), len(centre))
    table.fill(0)
    _scatter(np.ascontiguousarray(weights[:, span], dtype=np.float64), block.indptr, block.indices, values, table)
    return table


@compiled.loop
def _scatter(weights: Any, starts: Any, genes: Any, values: Any, table: Any) -> None:
    # One row of the table at a time, so that it stays in the cache.
    for row in range(weights.shape[0]):
        for sample in range(weights.shape[1]):
            weight = weights[row, sample]
            if weight == 0:
                continue
            for at in range(np.uint64(starts[sample]), np.uint64(starts[sample + 1])):
                gene, value = np.uint64(genes[at]), np.float64(values[at])
                if value == value:
                    table[row, TOTAL, gene] += weight * value
                    table[row, SQUARES, gene] += weight * value * value
                else:
                    table[row, MISSING, gene] += weight


def _add(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if first.shape == second.shape:
        return first + second
    narrow, wide = sorted((first, second), key=lambda table: table.shape[1])
    return np.concatenate([wide[:, :MISSING] + narrow, wide[:, MISSING:]], axis=1)
