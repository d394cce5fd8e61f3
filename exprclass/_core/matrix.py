"""One view of every kind of samples x genes matrix: dense, sparse, on disk or dask."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from .memory import require_memory
from .parallel import map_blocks, spans
from .stages import Columns, Stage, as_dense, finite, through

Result = TypeVar("Result")

CHUNK_VALUES = 2**21
RESIDENT_VALUES = 2**24
_PLAIN_TYPES = (np.float64, np.float32)
_SCATTERED = 16
"""Below one column in so many, picking single values beats reading whole rows."""


@dataclass(frozen=True, eq=False)
class Matrix:
    """Named float64 values, read a chunk of rows at a time. NaN is missing; infinite values are refused.

    Make one with `Matrix.of`. A small dense matrix is `resident`: converted once, and every operation applies at
    once. For any other, selections and row-wise functions are noted, and applied to each chunk as it is read.
    Never write into what `dense` or a chunk gives: it may be the user's own memory.
    """

    source: Any
    samples: pd.Index
    genes: pd.Index
    rows: np.ndarray | None = None
    """Rising positions in the source, or None if resident."""
    stages: tuple[Stage, ...] = ()

    @classmethod
    def of(
        cls,
        source: Any,
        samples: pd.Index | None = None,
        genes: pd.Index | None = None,
        rows: np.ndarray | None = None,
        columns: np.ndarray | None = None,
    ) -> "Matrix":
        """Wrap a matrix, or the rows and columns of it that two masks select."""
        if source.dtype.kind not in "biuf":
            raise TypeError(f"Expression values must be numbers, not {source.dtype}.")
        if isinstance(source, np.ma.MaskedArray):
            source = np.ma.filled(source.astype(np.float64), np.nan)
        elif isinstance(source, np.ndarray):
            source = np.asarray(source)
        elif sparse.issparse(source):
            source = sparse.csr_array(source)
            if not source.has_canonical_format:
                source = source.copy()
                source.sum_duplicates()
        samples = pd.RangeIndex(source.shape[0]) if samples is None else samples
        genes = pd.RangeIndex(source.shape[1]) if genes is None else genes
        lazy = cls(source, samples, genes, np.arange(len(samples))).take(rows, columns)
        checked = lazy.map(finite, takes_sparse=True)
        if checked.resident:
            return checked
        if isinstance(source, np.ndarray) and lazy.size <= RESIDENT_VALUES:
            return cls(checked._read(slice(None)), lazy.samples, lazy.genes)
        return lazy if lazy.in_memory and not _has_infinite(source) else checked

    @property
    def shape(self) -> tuple[int, int]:
        """Samples and genes."""
        return len(self.samples), len(self.genes)

    @property
    def size(self) -> int:
        """The number of values."""
        return len(self.samples) * len(self.genes)

    @property
    def resident(self) -> bool:
        """Whether the values are at hand as one float64 array."""
        return self.rows is None

    @property
    def in_memory(self) -> tuple[np.ndarray, np.ndarray] | None:
        """An array that holds the values as they are, and their rows in it. None if they must be read."""
        if self.rows is None:
            return self.source, np.arange(len(self.source))
        plain = isinstance(self.source, np.ndarray) and self.source.dtype in _PLAIN_TYPES
        return (self.source, self.rows) if plain and not self.stages else None

    @property
    def is_sparse(self) -> bool:
        """Whether chunks can be had as CSR arrays."""
        stored = getattr(self.source, "_meta", self.source)
        return hasattr(stored, "format") and all(stage.takes_sparse for stage in self.stages)

    def take(self, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> "Matrix":
        """Select rows by a mask, and columns by a mask or by positions."""
        taken = self
        if rows is not None and not rows.all():
            if self.rows is None:
                taken = replace(self, source=self.source[rows], samples=self.samples[rows])
            else:
                taken = replace(self, rows=self.rows[rows], samples=self.samples[rows])
        if columns is not None and not (columns.dtype == bool and columns.all()):
            positions = np.flatnonzero(columns) if columns.dtype == bool else columns
            taken = taken._columns(positions)
        return taken

    def map(
        self,
        function: Callable[[Any], Any],
        genes: pd.Index | None = None,
        *,
        takes_sparse: bool = False,
        by_value: bool = False,
    ) -> "Matrix":
        """Apply a function that treats each row, or even each value, by itself. Give `genes` if it changes those."""
        stage = Stage(function, self.genes, takes_sparse, by_value)
        genes = self.genes if genes is None else genes
        if self.resident:
            return Matrix(through((stage,), self.samples, self.source, False), self.samples, genes)
        return replace(self, genes=genes, stages=(*self.stages, stage))

    def dense(self, copies: float = 1) -> np.ndarray:
        """Give all values, if there is memory for as many `copies` of them as the caller will hold."""
        if self.resident:
            return self.source
        require_memory(
            8 * self.size * copies,
            f"Holding {self.shape[0]:,} samples x {self.shape[1]:,} genes as a dense matrix",
            "Choose fewer genes with mask_var= or fewer samples with mask_obs=.",
        )
        if self.in_memory and self.shape == self.source.shape:
            return np.ascontiguousarray(self.source, dtype=np.float64)
        values = np.empty(self.shape)
        # A few columns of a sparse matrix are read in its tall chunks.
        narrow = self.shape[1] * _SCATTERED < self.source.shape[1]
        for span, block in self.each(lambda block, span: (span, as_dense(block)), keep_sparse=narrow):
            values[span] = block
        return values

    def holding(self, columns: np.ndarray, *, compact: bool = False) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give a compiled loop an array that holds these columns, with the rows' and the columns' places in it.

        Only those are read, if reading is needed. With `compact` they are copied side by side in any case.
        """
        stored, places = self.in_memory, columns
        if stored is None or compact:
            places, needed = pd.factorize(columns.ravel())
            stored = np.ascontiguousarray(self.take(columns=needed).dense()), np.arange(len(self.samples))
        return read_only(stored[0]), stored[1], np.array(places.reshape(columns.shape), dtype=np.uint64, order="C")

    def head(self) -> np.ndarray:
        """Give the first chunk, for a look at the kind of values."""
        return self.source if self.resident else self._read(self._spans(False)[0])

    def each(
        self,
        function: Callable[[Any, slice], Result],
        n_jobs: int | None = None,
        *,
        keep_sparse: bool = False,
        height: int = 1,
    ) -> Iterator[Result]:
        """Yield ``function(block, its rows)`` for each chunk, in order. `height` makes them so many times taller."""
        if self.resident:
            return iter([function(self.source, slice(0, self.shape[0]))])
        if self._is_dask:
            import dask

            return iter(dask.compute(*self._tasks(function, keep_sparse, height)))
        return map_blocks(
            lambda span: function(self._read(span, keep_sparse), span),
            self._spans(keep_sparse, height),
            n_jobs,
            "Reading",
            local=True,
        )

    def reduce(
        self,
        function: Callable[[Any, slice], Result],
        combine: Callable[[Result, Result], Result],
        n_jobs: int | None = None,
        *,
        keep_sparse: bool = False,
        height: int = 1,
    ) -> Result:
        """Combine the results of `each`, in order. A dask array is reduced on its workers."""
        if self._is_dask:
            import dask

            return functools.reduce(dask.delayed(combine), self._tasks(function, keep_sparse, height)).compute()
        return functools.reduce(combine, self.each(function, n_jobs, keep_sparse=keep_sparse, height=height))

    def _columns(self, positions: np.ndarray) -> "Matrix":
        """Select columns as early as the stages allow, so that none works on values that are dropped after it."""
        if self.stages:
            last = self.stages[-1]
            before = replace(self, genes=last.genes, stages=self.stages[:-1])
            if last.by_value:
                return before._columns(positions).map(last.function, takes_sparse=last.takes_sparse, by_value=True)
            if isinstance(last.function, Columns):
                return before._columns(last.function.positions[positions])
        taken = self.map(Columns(positions), self.genes[positions], takes_sparse=True)
        if taken.resident or (stored := self.in_memory) is None or taken.size > RESIDENT_VALUES:
            return taken
        few = len(positions) * _SCATTERED < len(self.genes)
        values = as_dense(stored[0][np.ix_(stored[1], positions)]) if few else taken.dense()
        return Matrix(values, taken.samples, taken.genes)

    @property
    def _is_dask(self) -> bool:
        return hasattr(self.source, "__dask_graph__")

    def _spans(self, keep_sparse: bool, times: int = 1) -> list[slice]:
        """Cut the rows wherever the source passes a multiple of its chunk height."""
        assert self.rows is not None
        height, width = self.source.shape
        if keep_sparse and self.is_sparse and sparse.issparse(self.source):
            width = self.source.nnz // (2 * height)
        elif getattr(self.source, "format", None) == "csc":
            width //= 8  # each chunk of rows costs a pass over the whole file
        step = max(1, times * CHUNK_VALUES // max(1, width))
        edges = np.unique(np.searchsorted(self.rows, np.arange(0, height + step, step))).tolist()
        return [slice(*pair) for pair in pairwise(edges)]

    def _read(self, span: slice, keep_sparse: bool = False) -> Any:
        return through(self.stages, self.samples[span], self._stored(span), keep_sparse)

    def _stored(self, span: slice) -> Any:
        assert self.rows is not None
        rows = self.rows[span]
        start, stop = (int(rows[0]), int(rows[-1]) + 1) if len(rows) else (0, 0)
        block = _row_range(self.source, start, stop)
        return block if len(rows) == stop - start else block[rows - start]

    def _tasks(self, function: Callable[[Any, slice], Any], keep_sparse: bool, height: int) -> list[Any]:
        import dask

        stages, samples = self.stages, self.samples

        @dask.delayed(pure=False)
        def task(block: Any, span: slice) -> Any:
            return function(through(stages, samples[span], block, keep_sparse), span)

        return [task(self._stored(span), span) for span in self._spans(keep_sparse, height)]


def read_only(values: np.ndarray) -> np.ndarray:
    """Give a view that cannot be written to. One compiled loop then serves the user's read-only arrays too."""
    view = values.view()
    view.flags.writeable = False
    return view


def _row_range(source: Any, start: int, stop: int) -> Any:
    if sparse.issparse(source):
        # Built around the source's own buffers: slicing, and the constructor's pruning, would copy them.
        first, last = source.indptr[start], source.indptr[stop]
        block = sparse.csr_array((stop - start, source.shape[1]), dtype=source.dtype)
        block.data, block.indices = source.data[first:last], source.indices[first:last]
        block.indptr = source.indptr[start : stop + 1] - first
        return block
    if getattr(source, "format", None) == "csc":
        strips = spans(source.shape[1], 4 * CHUNK_VALUES // source.shape[0])
        return sparse.hstack([source[:, strip][start:stop] for strip in strips], format="csr")
    return source[start:stop]


def _has_infinite(values: np.ndarray) -> bool:
    values = values.T if values.flags.f_contiguous else values
    parts = spans(len(values), CHUNK_VALUES // values.shape[1])
    return any(map_blocks(lambda span: np.isinf(values[span]).any(), parts, local=True))
