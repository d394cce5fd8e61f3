"""Signs in the values that genes were picked because they follow the outcome."""

from typing import NamedTuple

import numpy as np
from scipy import special

# Sampling noise spreads test statistics by an SD of 1, so the middle one of three windows this wide holds at most
# 40% of the genes in them, whatever the true effects. A cut at a threshold piles the genes up just above it.
_WINDOW, _WINDOW_OF_MANY_CLASSES, _MIDDLE_SHARE = 0.6, 0.45, 0.4
_PILED_SHARE, _PILED_P = 0.55, 1e-3
_UNRELATED_P = 0.3
_GENOME_WIDE_P = 1e-7


class Association(NamedTuple):
    """How a set of genes follows an outcome."""

    piled_up: bool
    """Test statistics crowd above some threshold, more sharply than sampling noise allows."""
    none_unrelated: bool
    """No gene is near a statistic of 0."""
    mostly_significant: bool
    beyond_picking: bool
    """Some gene follows the outcome more closely than the best of a genome of noise would."""


def association(values: np.ndarray, outcome: np.ndarray) -> Association:
    """Look at complete values (sample, gene) beside class codes, or beside numbers given as floats."""
    statistics, p_value, df = _tests(values, outcome)
    if not len(p_value):
        return Association(False, False, False, False)
    window = _WINDOW if df == 1 else _WINDOW_OF_MANY_CLASSES
    significant = bool(np.mean(p_value < 0.05) > 0.5)
    return Association(
        any(_pile_up(np.sort(values), window) for values in statistics),
        significant and bool(p_value.max() < _UNRELATED_P),
        significant,
        bool(p_value.min() < _GENOME_WIDE_P),
    )


def association_p(values: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Give each gene's p-value by one-way analysis of variance or regression. The genes must vary."""
    return _tests(values, outcome, keep_all=True)[1]


def _tests(values: np.ndarray, outcome: np.ndarray, keep_all: bool = False) -> tuple[list[np.ndarray], np.ndarray, int]:
    """Give the statistics by which genes may have been ranked, on the scale of t; the p-values; and the F's df."""
    n_samples = len(outcome)
    numeric = outcome.dtype.kind == "f"
    sides = outcome[None] if numeric else (outcome == np.unique(outcome)[:, None]).astype(float)
    df = 1 if numeric else len(sides) - 1
    if np.ptp(outcome) == 0 or n_samples < df + 3:
        return [], np.ones(values.shape[1] if keep_all else 0), df
    centred, contrasts = values - values.mean(axis=0), sides - sides.mean(axis=1, keepdims=True)
    total, sums = np.einsum("ij,ij->j", centred, centred), contrasts @ centred
    if not keep_all:
        varies = (values != values[0]).any(axis=0)
        total, sums = total[varies], sums[:, varies]
    r = sums / np.sqrt(np.square(contrasts).sum(axis=1)[:, None] * total)
    explained = r[0] ** 2 if df == 1 else (sums**2 / sides.sum(axis=1)[:, None]).sum(axis=0) / total
    residual_df = n_samples - df - 1
    chi = np.sqrt(residual_df * explained / np.maximum(1 - explained, 1e-15))
    statistics = [chi]
    if df > 1:
        t = r * np.sqrt((n_samples - 2) / np.maximum(1 - r**2, 1e-15))
        statistics += [t.max(axis=0), np.abs(t).max(axis=0)]
    return statistics, special.fdtrc(df, residual_df, chi**2 / df), df


def _pile_up(rising: np.ndarray, window: float) -> bool:
    starts = rising[rising > 2 * window]
    below, start, stop, above = np.searchsorted(rising, starts + window * np.arange(-1, 3)[:, None])
    # Genes with the very same statistic are copies or have few values, and count once.
    distinct = np.concatenate([[0, 1], 1 + np.cumsum(np.diff(rising) > 1e-9)])
    middle, near = distinct[stop] - distinct[start], distinct[above] - distinct[below]
    # A threshold leaves more genes above the pile than below it. A mere peak does not.
    piled = (middle >= _PILED_SHARE * near) & (middle > 4 * (distinct[start] - distinct[below]))
    return bool((special.bdtrc(middle[piled] - 1, near[piled], _MIDDLE_SHARE) < _PILED_P).any())
