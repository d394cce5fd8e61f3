"""One value for each gene, from the probes that measure it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..matrix import Matrix
from ..memory import require_memory

COMBINING = ("mean", "sum", "median", "max")
CHOOSING = ("max_mean", "max_variance")


@dataclass(frozen=True, eq=False)
class Links:
    """Pairs of a probe and its gene, as positions, sorted by gene."""

    probes: np.ndarray
    genes: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        """The number of probes of each gene."""
        return np.bincount(self.genes)

    @property
    def starts(self) -> np.ndarray:
        """The position of each gene's first pair."""
        return np.cumsum(self.sizes) - self.sizes

    def by_size(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the genes that have equally many probes, and those probes in a row for each."""
        sizes, starts = self.sizes, self.starts
        for size in np.unique(sizes):
            genes = np.flatnonzero(sizes == size)
            yield genes, self.probes[starts[genes, None] + np.arange(size)]


def combine(x: Matrix, links: Links, method: str) -> Any:
    """Combine each gene's probes within each sample, over those that are not missing. Sparse values stay sparse."""
    n_genes = len(links.sizes)
    members = sparse.csr_array((np.ones(len(links.probes)), (links.probes, links.genes)), shape=(x.shape[1], n_genes))

    def of_block(block: Any, _: slice) -> Any:
        if sparse.issparse(block) and not np.isnan(block.data).any():
            sums = sparse.csr_array(block @ members)
            if method == "mean":
                sums.data /= links.sizes[sums.indices]
            return sums
        combined = _combine_dense(block.toarray() if sparse.issparse(block) else block, links, method)
        return sparse.csr_array(combined) if x.is_sparse else combined

    if not x.is_sparse:
        require_memory(16 * x.shape[0] * n_genes, "Collapsing the probes", "Take fewer samples.")
    blocks = list(x.each(of_block, keep_sparse=method in ("mean", "sum")))
    return sparse.vstack(blocks, format="csr") if x.is_sparse else np.vstack(blocks)


def choose(x: Matrix, links: Links, method: str) -> np.ndarray:
    """Give each gene's probe with the highest mean or variance over the samples; the first, in a tie."""
    with np.errstate(invalid="ignore", divide="ignore"):
        n, total = sum(
            x.each(lambda block, _: np.array([(block == block).sum(0), np.nansum(block, 0)])), np.zeros((2, 1))
        )
        score = mean = total / n
        if method == "max_variance":
            score = x.reduce(lambda block, _: np.nansum((block - mean) ** 2, 0), np.add) / np.where(
                n > 1, n - 1, np.nan
            )
    return links.probes[np.lexsort((-score[links.probes], links.genes))[links.starts]]


def agreed(values: np.ndarray, links: Links) -> np.ndarray:
    """Tell for each gene, along the last axis, whether all its probes have the same label."""
    codes = pd.factorize(values.ravel())[0].reshape(values.shape)[..., links.probes]
    return np.minimum.reduceat(codes, links.starts, -1) == np.maximum.reduceat(codes, links.starts, -1)


def _combine_dense(block: np.ndarray, links: Links, method: str) -> np.ndarray:
    combined = np.empty((len(block), len(links.sizes)))
    for genes, probes in links.by_size():
        values = block[:, probes]
        n = (values == values).sum(-1)
        if method == "median":
            # Sorting puts the missing values last.
            middle = np.stack([(n - 1) // 2, n // 2], axis=-1)
            result = np.take_along_axis(np.sort(values), middle, -1).mean(-1)
        elif method == "max":
            result = np.fmax.reduce(values, axis=-1)
        else:
            result = np.nansum(values, -1) / (np.maximum(n, 1) if method == "mean" else 1)
        combined[:, genes] = np.where(n > 0, result, np.nan)
    return combined
