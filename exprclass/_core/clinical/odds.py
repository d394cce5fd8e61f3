"""The odds ratio of a 2 x 2 table."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from ..metrics.estimates import Z_95


class OddsRatio(NamedTuple):
    """The cross-product ratio, its 95% limits, and the p-value of Fisher's exact test."""

    estimate: float
    lower: float
    upper: float
    p_value: float


def odds_ratio(table: np.ndarray, interval: str) -> OddsRatio:
    """Compare the odds of the second column in the second row with those in the first row.

    The Wald interval does not exist for a table with an empty cell, which gets the exact one.
    """
    estimate, p_value = stats.fisher_exact(table)
    if interval == "wald" and table.all():
        factor = np.exp(Z_95 * np.sqrt((1 / table).sum()))
        return OddsRatio(estimate, estimate / factor, estimate * factor, p_value)
    lower, upper = stats.contingency.odds_ratio(table).confidence_interval()
    return OddsRatio(estimate, lower, upper, p_value)
