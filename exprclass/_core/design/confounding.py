"""How far batches tell the classes, and whether a correction has removed them from the values."""

from typing import Literal

import numpy as np
from scipy import special

from ..testing.batch_tests import cramers_v, cross_table

_REMOVED = 0.4
_FEWEST_GENES = 20


def association_p(batches: np.ndarray, labels: np.ndarray) -> float:
    """Give the p-value of Pearson's chi-squared test: 1 if either has one level."""
    table = _table(batches, labels)
    if min(table.shape) < 2:
        return 1.0
    chi_squared = cramers_v(table) ** 2 * len(labels) * (min(table.shape) - 1)
    return float(special.chdtrc((table.shape[0] - 1) * (table.shape[1] - 1), chi_squared))


def shared_variance(batches: np.ndarray, labels: np.ndarray) -> float:
    """Give the square of Cramér's V: for two classes, the share of their variance that lies between batches."""
    return cramers_v(_table(batches, labels)) ** 2


def batch_accuracy(batches: np.ndarray, labels: np.ndarray) -> float:
    """Give the leave-one-out accuracy of calling each sample by the commonest class of its batch."""
    table = _table(batches, labels)
    batch, own = np.nonzero(table)
    others = table[batch] - np.eye(table.shape[1], dtype=int)[own]
    # The sizes of the classes break a tie.
    called = (others + table.sum(axis=0) / (len(labels) + 1)).argmax(axis=1)
    return float(table[batch, own][called == own].sum() / len(labels))


def correction_of(
    values: np.ndarray, batches: np.ndarray, labels: np.ndarray
) -> Literal["none", "without classes", "with classes"]:
    """Tell whether batches that follow the classes were removed from complete values, and how.

    After a correction the batches differ less than chance would make them: overall if the correction ignored the
    classes, and within each class if they were its covariate.
    """
    by_batch, by_class = (_indicators(codes) for codes in (batches, labels))
    centred = values - values.mean(axis=0)
    (batch, batch_df), (classes, class_df), (both, both_df) = (
        _explained(centred, design) for design in (by_batch, by_class, np.hstack([by_batch, by_class]))
    )
    residual_df = len(values) - both_df
    residual = np.einsum("ij,ij->j", centred, centred) - both
    noisy = residual > 1e-9 * both
    if batch_df < 2 or residual_df < 2 or noisy.sum() < _FEWEST_GENES:
        return "none"

    def against_chance(squares: np.ndarray, df: int) -> float:
        ratios = squares[noisy] / df / (residual[noisy] / residual_df)
        return float(np.median(ratios) / special.fdtri(df, residual_df, 0.5))

    overall = against_chance(batch, batch_df - 1)
    within = against_chance(both - classes, both_df - class_df) if both_df > class_df else np.inf
    if min(overall, within) > _REMOVED:
        return "none"
    return "without classes" if overall <= within else "with classes"


def _table(batches: np.ndarray, labels: np.ndarray) -> np.ndarray:
    table = cross_table(batches, labels, (batches.max() + 1, labels.max() + 1))
    return table[table.any(axis=1)][:, table.any(axis=0)]


def _indicators(codes: np.ndarray) -> np.ndarray:
    return (codes[:, None] == np.unique(codes)).astype(float)


def _explained(centred: np.ndarray, design: np.ndarray) -> tuple[np.ndarray, int]:
    """Give each gene's sum of squares in the span of the design, and the rank of that."""
    basis, lengths, _ = np.linalg.svd(design, full_matrices=False)
    basis = basis[:, lengths > 1e-8 * lengths[0]]
    return np.square(basis.T @ centred).sum(axis=0), basis.shape[1]
