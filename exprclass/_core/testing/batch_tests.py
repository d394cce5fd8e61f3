"""Tests of what follows the batch, once the class is accounted for."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from ..kernel.scores import Moments, set_moments
from ..kernel.sums import Kernel
from ..matrix import CHUNK_VALUES, Matrix
from ..parallel import map_blocks
from ..positions import evenly
from .permutations import Permutations, varies_within

_PERMUTED_GENES = 2000
_TIE = 1e-9


class GeneEffects(NamedTuple):
    """Each gene's one-way analysis of variance of batches within classes. NaN where there is none."""

    explained: np.ndarray
    """The share of the variance within classes that lies between batches."""
    by_chance: np.ndarray
    """The share to expect without any batch effect."""
    p_value: np.ndarray


def cross_table(batches: np.ndarray, labels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Count the samples (batch, class)."""
    return np.bincount(batches * shape[1] + labels, minlength=shape[0] * shape[1]).reshape(shape)


def cramers_v(table: np.ndarray) -> float:
    """Give 0 if every batch has the same mix of classes, and 1 if one tells the other."""
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return np.nan
    squares = np.sum(table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))) - 1
    return float(np.sqrt(max(squares, 0) / (min(table.shape) - 1)))


def confounding_p(batches: np.ndarray, labels: np.ndarray, n_perms: int, seed: int) -> float:
    """Test the association by permuting the batches among all samples."""
    shape, one_stratum = (batches.max() + 1, labels.max() + 1), np.zeros_like(labels)

    def statistic(drawn: np.ndarray) -> np.ndarray:
        return np.array([cramers_v(cross_table(row, labels, shape)) for row in drawn])

    return float(_p_values(statistic, batches, one_stratum, n_perms, seed, CHUNK_VALUES // len(labels), 1))


def gene_effects(x: Matrix, batches: np.ndarray, labels: np.ndarray) -> GeneEffects:
    """Test each gene for a difference between the batches of the same class."""
    kernel, (cells, class_of) = Kernel(x), _cells(batches[None], labels)
    classes, within = set_moments(kernel, labels == np.arange(labels.max() + 1)[:, None]), set_moments(kernel, cells[0])
    n_cells = np.count_nonzero(within.n, axis=0)
    between_df, within_df = n_cells - np.count_nonzero(classes.n, axis=0), within.n.sum(axis=0) - n_cells
    explained = _explained(within, classes, class_of)
    testable = (between_df > 0) & (within_df > 0) & ~np.isnan(explained)
    between_df, within_df = (np.where(testable, df, np.nan) for df in (between_df, within_df))
    p_value = special.betaincc(between_df / 2, within_df / 2, explained)
    return GeneEffects(np.where(testable, explained, np.nan), between_df / (between_df + within_df), p_value)


def genes_p(x: Matrix, batches: np.ndarray, labels: np.ndarray, n_perms: int, seed: int, n_jobs: int | None) -> float:
    """Test the mean explained share of a bounded set of genes. Permuting keeps the genes' correlation."""
    kernel = Kernel(x.take(columns=evenly(x.shape[1], _PERMUTED_GENES)))
    classes = set_moments(kernel, labels == np.arange(labels.max() + 1)[:, None])
    n_cells = len(_cells(batches[None], labels)[1])
    size = min(kernel.block_rows, CHUNK_VALUES // len(labels)) // n_cells
    return float(
        _p_values(partial(_total_explained, kernel, classes, labels), batches, labels, n_perms, seed, size, n_jobs)
    )


def batch_mean_p(
    values: np.ndarray, batches: np.ndarray, labels: np.ndarray, n_batches: int, n_perms: int, seed: int
) -> tuple[np.ndarray, float]:
    """Give for each batch the p-value of so low a mean, and one for any difference between the batches."""
    residuals = values - (np.bincount(labels, values) / np.maximum(np.bincount(labels), 1))[labels]
    sizes = np.bincount(batches, minlength=n_batches)

    def statistic(drawn: np.ndarray) -> np.ndarray:
        totals = np.array([np.bincount(row, residuals, n_batches) for row in drawn])
        return np.column_stack([-totals, (totals**2 / np.maximum(sizes, 1)).sum(axis=1)])

    p_values = _p_values(statistic, batches, labels, n_perms, seed, CHUNK_VALUES // len(labels), 1)
    return np.where(sizes > 0, p_values[:-1], np.nan), float(p_values[-1])


def _p_values(
    statistic: Callable[[np.ndarray], np.ndarray],
    batches: np.ndarray,
    strata: np.ndarray,
    n_perms: int,
    seed: int,
    size: int,
    n_jobs: int | None,
) -> np.ndarray:
    observed = statistic(batches[None])[0]
    if not (n_perms and varies_within(batches, strata)):
        return np.full_like(observed, np.nan)
    permutations = Permutations(batches, n_perms, seed, strata)

    def count(span: slice) -> np.ndarray:
        return np.sum(statistic(permutations[span]) >= observed - _TIE, axis=0)

    counts = np.sum(list(map_blocks(count, permutations.blocks(size), n_jobs, "Permutations")), axis=0)
    return np.where(np.isnan(observed), np.nan, permutations.p_value(counts))


def _cells(batches: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mask (arrangement, cell, sample) each batch of each class, and give the cells' classes."""
    batch_of, class_of = np.unique(np.stack([batches[0], labels]), axis=1)
    return (batches[:, None] == batch_of[:, None]) & (labels == class_of[:, None]), class_of


def _explained(cells: Moments, classes: Moments, class_of: np.ndarray) -> np.ndarray:
    between = np.nansum(cells.n * np.square(cells.mean - classes.mean[class_of]), axis=-2)
    total = np.nansum((classes.n - 1) * classes.variance, axis=0)
    return np.minimum(between / np.where(total > 0, total, np.nan), 1)


def _total_explained(kernel: Kernel, classes: Moments, labels: np.ndarray, batches: np.ndarray) -> np.ndarray:
    cells, class_of = _cells(batches, labels)
    described = set_moments(kernel, cells.reshape(-1, len(labels)))
    stacked = Moments(*(part.reshape(*cells.shape[:2], -1) for part in described))
    return np.nansum(_explained(stacked, classes, class_of), axis=1)
