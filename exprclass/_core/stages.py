"""What is done to each block of a matrix as it is read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


class CellError(ValueError):
    """A fault in some cells of a block. The matrix fills in ``{where}`` with the sample's and gene's names."""

    def __init__(self, message: str, cells: Any) -> None:
        super().__init__(message, cells)
        self.message, self.cells = message, cells

    def named(self, samples: pd.Index, genes: pd.Index) -> ValueError:
        """Say where the first fault is."""
        rows, columns = self.cells.nonzero()
        return ValueError(self.message.format(where=f"sample '{samples[rows[0]]}', gene '{genes[columns[0]]}'"))


@dataclass(frozen=True, eq=False)
class Stage:
    """A function of a block of rows, with the genes that enter it."""

    function: Callable[[Any], Any]
    genes: pd.Index
    takes_sparse: bool
    by_value: bool = False
    """Whether it does the same to each value, in whichever column."""


@dataclass(frozen=True, eq=False)
class Columns:
    """The function that selects columns."""

    positions: np.ndarray

    def __call__(self, block: Any) -> Any:
        """Select from a dense or a sparse block."""
        return block[:, self.positions] if sparse.issparse(block) else block.take(self.positions, axis=1)


def through(stages: tuple[Stage, ...], samples: pd.Index, block: Any, keep_sparse: bool) -> Any:
    """Pass a stored block through the stages. It leaves as dense float64, unless it can and may stay sparse."""
    if hasattr(block, "__dask_graph__"):
        block = block.compute()
    if sparse.issparse(block) and not isinstance(block, sparse.csr_array):
        block = sparse.csr_array(block)
    for stage in stages:
        try:
            block = stage.function(block if stage.takes_sparse else as_dense(block))
        except CellError as error:
            raise error.named(samples, stage.genes) from None
    return block if keep_sparse and sparse.issparse(block) else as_dense(block)


def as_dense(block: Any) -> np.ndarray:
    """Give rows of float64."""
    return np.ascontiguousarray(block.toarray() if sparse.issparse(block) else block, dtype=np.float64)


def finite(block: Any) -> Any:
    """Refuse infinite values."""
    if block.dtype.kind == "f" and np.isinf(block.data if sparse.issparse(block) else block).any():
        raise CellError(
            "The matrix has infinite values, first at {where}; the log of 0 is a common source. "
            "Replace them with a number, or with NaN if they are missing.",
            abs(block) == np.inf,
        )
    return block
