"""Cross-validated metrics by gene count: what ``tl.sweep`` and ``tl.rfe`` share."""

import numpy as np
import pandas as pd

from ..._core.messages import counted
from ..._core.metrics.calls import majority_share, make_calls
from ...models._validation.driver import Validation
from ...models._validation.folds import Folds

OPTIMISTIC = "The best point of a curve is optimistic; tl.classify with n_genes='auto' tests that choice too."


def curve(
    validation: Validation, labels: np.ndarray, decision: np.ndarray, folds: Folds, min_strength: float
) -> dict[str, np.ndarray]:
    """Give each figure by count, from decision values (count, sample, class)."""
    decision = validation.recentered(labels, decision)
    strength = pd.DataFrame(make_calls(decision).strength).median(axis=1).to_numpy()
    return {**validation.metrics(labels, decision, folds, min_strength), "median_strength": strength}


def majority_baseline(labels: np.ndarray, folds: Folds) -> float:
    """Give the accuracy of always naming the largest of the tested classes."""
    return majority_share(labels[folds.test.any(axis=0)])


def curve_line(name: str, counts: list[int], accuracy: np.ndarray) -> str:
    """Describe a curve over rising counts by its ends and its best point."""
    best = int(accuracy.argmax())
    places = sorted({0, best, len(counts) - 1})
    points = ", ".join(f"{accuracy[place]:.0%} with {counted(counts[place], 'gene')}" for place in places)
    return f"{name}: the winner is right in {points}."
