"""From decision values to winners, strengths and calls, and from those to metrics."""

from typing import NamedTuple

import numpy as np

_SLACK = 1e-12


class Calls(NamedTuple):
    """Class numbers, -1 for none, and strengths. A sample without any decision value has neither."""

    winner: np.ndarray
    runner_up: np.ndarray
    strength: np.ndarray
    call: np.ndarray


def make_calls(decision: np.ndarray, min_strength: float = 0) -> Calls:
    """Call from decision values (..., class). The strength is half the lead of the best over the second.

    With signed vote margins that is the paper's prediction strength.
    """
    order = np.argsort(-decision, axis=-1, kind="stable")[..., :2]
    best = np.take_along_axis(decision, order, axis=-1)
    strength = (best[..., 0] - best[..., 1]) / 2
    order = np.where(np.isnan(best), -1, order)
    winner = order[..., 0]
    return Calls(winner, order[..., 1], strength, np.where(strength >= min_strength - _SLACK, winner, -1))


def metrics(truth: np.ndarray, winner: np.ndarray, call: np.ndarray) -> dict[str, np.ndarray]:
    """Score (..., sample) class numbers along the last axis. All samples must have a true class."""
    right, called = winner == truth, call >= 0
    members = truth[..., None] == np.unique(truth)
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "call_rate": called.mean(axis=-1),
            "accuracy_called": (right & called).sum(axis=-1) / called.sum(axis=-1),
            "accuracy": right.mean(axis=-1),
            "balanced_accuracy": np.nanmean((members & right[..., None]).sum(axis=-2) / members.sum(axis=-2), axis=-1),
        }


def majority_share(labels: np.ndarray) -> float:
    """Give the accuracy of always naming the largest class."""
    return float(np.bincount(labels).max() / len(labels))
