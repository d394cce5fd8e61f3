"""The metrics by which predictors are compared, and the words for a stored comparison."""

from typing import NamedTuple

import numpy as np
import xarray as xr

ADDED_VALUE = "added value"


class Metric(NamedTuple):
    """None can be below 0."""

    title: str
    higher_is_better: bool
    highest: float


METRICS = {
    "concordance": Metric("Concordance", True, 1),
    "auc": Metric("AUC", True, 1),
    "balanced_accuracy": Metric("Balanced accuracy", True, 1),
    "log_loss": Metric("Log loss", False, np.inf),
    "brier_score": Metric("Brier score", False, 2),
}


def with_limits(comparison: xr.Dataset, name: str, place: int, style: str = ".3f") -> str:
    """Write one value of a variable, with its limits if it has any."""
    value, lower, upper = (comparison[name + ending].values[place] for ending in ("", "_lower", "_upper"))
    return f"{value:{style}}" if np.isnan(lower) else f"{value:{style}} (95% CI {lower:{style}} to {upper:{style}})"


def pair_outcome(comparison: xr.Dataset, place: int) -> str:
    """Write a pair's difference and its p-value: the adjusted one, if there are several pairs."""
    text, p_value = with_limits(comparison, "difference", place, "+.3f"), comparison["p_adjusted"].values[place]
    if np.isnan(p_value):
        return text
    name = "adjusted p" if comparison.sizes["pair"] > 1 else "p"
    tested = " for added value" if comparison["test"].values[place] == ADDED_VALUE else ""
    return f"{text}, {name} = {p_value:.2g}{tested}"
