"""Centred and scaled values, whose subsets of samples share one Gram matrix."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..memory import require_memory
from ..parallel import spans

_DOUBLE_UP_TO = 2**21
"""More values than this are held in single precision, which halves their memory and the time of their products."""
_CACHED_VALUES, _TILE_VALUES = 2**16, 2**22


def standardized(values: np.ndarray, rows: np.ndarray, mean: np.ndarray, factor: np.ndarray) -> "Standardized":
    """Give ``(values[rows] - mean) * factor``, with 0 for a missing value."""
    size = len(rows) * len(mean)
    require_memory(
        4 * size,
        f"Standardising {len(rows):,} samples x {len(mean):,} genes",
        "Choose fewer genes with mask_var= or fewer samples with mask_obs=.",
    )
    z = np.empty((len(rows), len(mean)), np.float64 if size <= _DOUBLE_UP_TO else np.float32)
    for span in spans(len(rows), _CACHED_VALUES // len(mean)):
        part = np.multiply(values[rows[span]] - mean, factor, out=z[span], casting="same_kind")
        if (missing := np.isnan(part)).any():
            part[missing] = 0
    return Standardized(z)


@dataclass(frozen=True, eq=False)
class Standardized:
    """The matrix Z (sample, gene). Its products come back in double precision."""

    values: np.ndarray
    part_of: "tuple[Standardized, np.ndarray] | None" = None
    """If Z is only some rows of `values`: the whole, and their positions in it."""

    @property
    def shape(self) -> tuple[int, int]:
        """Samples and genes."""
        return len(self.part_of[1] if self.part_of else self.values), self.values.shape[1]

    def subset(self, genes: np.ndarray) -> "Standardized":
        """Keep the genes at these positions."""
        return Standardized(self.values.take(genes, axis=1)[self._rows])

    def among(self, samples: np.ndarray) -> "Standardized":
        """Keep the masked samples, centred and scaled as they are."""
        whole, rows = self.part_of or (self, np.arange(len(samples)))
        return Standardized(self.values, (whole, rows[samples]))

    def project(self, gene_weights: np.ndarray) -> np.ndarray:
        """Multiply (..., gene) by Z transposed: (..., sample)."""
        flat = gene_weights.reshape(-1, self.shape[1]).astype(self.values.dtype, copy=False)
        return (flat @ self.values[self._rows].T).astype(float, copy=False).reshape(*gene_weights.shape[:-1], -1)

    def combine(self, sample_weights: np.ndarray) -> np.ndarray:
        """Multiply (..., sample) by Z: (..., gene)."""
        given = sample_weights.reshape(-1, self.shape[0])
        flat = np.zeros((len(given), len(self.values)), self.values.dtype)
        flat[:, self._rows] = given
        return (flat @ self.values).astype(float, copy=False).reshape(*sample_weights.shape[:-1], -1)

    @cached_property
    def sample_gram(self) -> np.ndarray:
        """Z Z', in the precision of the values."""
        if self.part_of is None:
            return self.values @ self.values.T
        whole, rows = self.part_of
        return whole.sample_gram[rows].take(rows, axis=1)

    def gene_gram(self, root_weights: np.ndarray) -> np.ndarray:
        """Give Z' W Z."""
        gram, roots = np.zeros((self.shape[1],) * 2), root_weights.astype(self.values.dtype)[:, None]
        for span in spans(len(roots), _TILE_VALUES // self.shape[1]):
            tile = self.values[self.part_of[1][span] if self.part_of else span] * roots[span]
            gram += tile.T @ tile
        return gram

    @property
    def _rows(self) -> np.ndarray | slice:
        return self.part_of[1] if self.part_of else slice(None)
