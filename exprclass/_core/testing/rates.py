"""How well one class is told from the rest, and the uncertainty of a share."""

import numpy as np
from scipy.special import betaincinv
from scipy.stats import rankdata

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


def auc(member: np.ndarray, score: np.ndarray) -> float:
    """Give the chance that a member scores above a non-member, a tie counting half. Missing scores are left out."""
    member, score = member[~np.isnan(score)], score[~np.isnan(score)]
    n_in, n_out = int(member.sum()), int((~member).sum())
    if not (n_in and n_out):
        return np.nan
    return float((rankdata(score.round(9))[member].sum() - n_in * (n_in + 1) / 2) / (n_in * n_out))


def accuracy_by_call_rate(right: np.ndarray, strength: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the call rate, rising, and the accuracy of the calls for each minimum strength. NaN is never called."""
    order = np.argsort(-strength)[: np.count_nonzero(~np.isnan(strength))]
    n_called = np.flatnonzero(np.diff(strength[order].round(9), append=-np.inf)) + 1
    return n_called / len(strength), np.cumsum(right[order])[n_called - 1] / n_called
