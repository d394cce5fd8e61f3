"""Some samples and genes of a matrix, centred and scaled, as a linear operator that needs little memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..parallel import spans

_TILE_VALUES = 2**22


@dataclass(frozen=True, eq=False)
class Standardized:
    """The matrix Z = (values - mean) * factor, with 0 for a missing value.

    A small Z is computed once and kept. A large one is computed a tile at a time, whenever it is needed.
    """

    values: np.ndarray
    """(sample, gene), as stored."""
    rows: np.ndarray
    """The positions of Z's samples in `values`."""
    mean: np.ndarray
    factor: np.ndarray
    """Like `mean`, for every gene of `values`. Both are finite."""
    has_missing: bool
    columns: np.ndarray | None = None
    """The positions of Z's genes in `values`. None for all."""

    @property
    def shape(self) -> tuple[int, int]:
        """Samples and genes."""
        return len(self.rows), len(self.mean if self.columns is None else self.columns)

    def subset(self, genes: np.ndarray) -> "Standardized":
        """Keep the genes at these positions in `values`."""
        subset = replace(self, columns=genes)
        if self.columns is None and self._is_small:
            vars(subset)["_whole"] = self._whole.take(genes, axis=1)
        return subset

    def among(self, samples: np.ndarray) -> "Standardized":
        """Keep the masked samples, centred and scaled as they are."""
        return replace(self, rows=self.rows[samples])

    def project(self, gene_weights: np.ndarray) -> np.ndarray:
        """Multiply (..., gene) by Z transposed: (..., sample)."""
        flat = gene_weights.reshape(-1, self.shape[1])
        product = np.zeros((len(flat), self.shape[0]))
        for rows, genes, tile in self._tiles():
            product[:, rows] += flat[:, genes] @ tile.T
        return product.reshape(*gene_weights.shape[:-1], -1)

    def combine(self, sample_weights: np.ndarray) -> np.ndarray:
        """Multiply (..., sample) by Z: (..., gene)."""
        flat = sample_weights.reshape(-1, self.shape[0])
        if self._is_small:
            product = flat @ self._whole
        else:
            product = np.zeros((len(flat), self.shape[1]))
            for rows, genes, tile in self._tiles():
                product[:, genes] += flat[:, rows] @ tile
        return product.reshape(*sample_weights.shape[:-1], -1)

    def measured(self, genes: np.ndarray) -> np.ndarray:
        """Tell, for masks (mask, gene), which samples have a value for any gene in each: (mask, sample)."""
        return np.stack([(genes & ~np.isnan(self.values[row])).any(axis=1) for row in self.rows], axis=1)

    @cached_property
    def sample_gram(self) -> np.ndarray:
        """Z Z', if there are no more samples than genes."""
        return sum((tile @ tile.T for _, _, tile in self._tiles()), np.zeros(()))

    def gene_gram(self, root_weights: np.ndarray) -> np.ndarray:
        """Give Z' W Z, if there are more samples than genes."""
        weighted = (tile * root_weights[rows, None] for rows, _, tile in self._tiles())
        return sum((tile.T @ tile for tile in weighted), np.zeros(()))

    @property
    def _is_small(self) -> bool:
        return self.shape[0] * self.shape[1] <= _TILE_VALUES

    @cached_property
    def _whole(self) -> np.ndarray:
        return self._tile(slice(None), slice(None))

    def _tiles(self) -> Iterator[tuple[slice, slice, np.ndarray]]:
        """Cut Z across its longer side, so that the Gram matrix of the shorter is a sum over the tiles."""
        (n_samples, n_genes), every = self.shape, slice(None)
        if self._is_small:
            yield every, every, self._whole
        elif n_samples <= n_genes:
            yield from ((every, span, self._tile(every, span)) for span in spans(n_genes, _TILE_VALUES // n_samples))
        else:
            yield from ((span, every, self._tile(span, every)) for span in spans(n_samples, _TILE_VALUES // n_genes))

    def _tile(self, rows: slice, span: slice) -> np.ndarray:
        genes = span if self.columns is None else self.columns[span]
        stored = self.values[self.rows[rows] if self.columns is None else self.rows[rows, None], genes]
        tile = np.ascontiguousarray(stored, dtype=np.float64)
        tile -= self.mean[genes]
        tile *= self.factor[genes]
        if self.has_missing:
            tile[np.isnan(tile)] = 0
        return tile
