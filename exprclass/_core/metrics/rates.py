"""How well one class is told from the rest, and the uncertainty of a share."""

import numpy as np
from scipy.special import betaincinv

_TAIL = 0.025


def class_outcomes(member: np.ndarray, won: np.ndarray, called: np.ndarray) -> dict[str, np.ndarray]:
    """Give the successes and failures behind each rate, from masks of who is in a class, names it, and has a call."""
    right = member == won
    return {
        "sensitivity": right[member],
        "specificity": right[~member],
        "precision": right[won],
        "sensitivity_called": right[member & called],
        "specificity_called": right[~member & called],
    }


def exact_interval(outcomes: np.ndarray) -> tuple[float, float]:
    """Give Clopper and Pearson's 95% limits for the share of independent successes; NaN without any outcome."""
    hits, misses = int(outcomes.sum()), int((~outcomes).sum())
    if not hits + misses:
        return np.nan, np.nan
    lower = betaincinv(hits, misses + 1, _TAIL) if hits else 0
    return float(lower), float(betaincinv(hits + 1, misses, 1 - _TAIL) if misses else 1)


def roc_curve(member: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the shares of non-members and of members at or above each falling score, from 0 to 1."""
    order, n_above = _falling(score)
    hits = np.cumsum(member[order])[n_above - 1]
    misses = n_above - hits
    return np.r_[0, misses / misses[-1]], np.r_[0, hits / hits[-1]]


def probability_bins(probability: np.ndarray, n_bins: int) -> list[np.ndarray]:
    """Mask rising bins that are about equally full. Equal probabilities share one."""
    bins = np.searchsorted(np.quantile(probability, np.arange(1, n_bins) / n_bins), probability)
    return [bins == number for number in np.unique(bins)]


def accuracy_by_call_rate(right: np.ndarray, strength: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the call rate, rising, and the accuracy of the calls for each minimum strength. NaN is never called."""
    order, n_called = _falling(strength)
    return n_called / len(strength), np.cumsum(right[order])[n_called - 1] / n_called


def _falling(score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Order the scores that are not missing, highest first, and count those at or above each distinct one."""
    order = np.argsort(-score)[: np.count_nonzero(~np.isnan(score))]
    return order, np.flatnonzero(np.diff(score[order].round(9), append=-np.inf)) + 1
