"""Turn decision values into probabilities, and set the probability that a call needs.

Both are learned from decision values of samples that the model had not seen, for a stack of training sets at once.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

LOWEST_THRESHOLD = 0.6
"""No sample is called below this balanced probability: ``max_error`` alone would bound only the average."""
FEWEST_SAMPLES = 20
"""With fewer samples the threshold is not estimated, but fixed at ``1 - max_error``."""
_DOUBT = 0.15
"""This much of one sample a class counts for the other classes, which keeps the slope finite if none overlap."""
_SHIFT_PENALTY = 2.0
"""Holds the boundary near the midpoint of the classes' mean values, where few samples say otherwise."""
_NEWTON_STEPS = 50
_CONVERGED = 1e-3
_ROUNDING = 1e-12


class Calibration(NamedTuple):
    """A softmax with one slope and an intercept a class, for each training set.

    Every method takes the model's own decision values, (set, ..., class), before ``offset`` is subtracted.
    """

    offset: np.ndarray
    """(set, class): subtract it from the decision values before taking the winner. 0 without ``recenter``."""
    slope: np.ndarray
    """(set,)"""
    intercept: np.ndarray
    """(set, class): the balanced probabilities are the softmax of ``slope * decision + intercept``."""
    threshold: np.ndarray
    """(set,): the balanced probability that a winner needs to be called. 0 without ``max_error``."""
    shares: np.ndarray
    """(set, class): the classes' shares of the training samples."""

    def balanced(self, decision: np.ndarray) -> np.ndarray:
        """Give the probabilities for equally common classes."""
        return self.probabilities(decision, np.ones(self.shares.shape[-1]))

    def probabilities(self, decision: np.ndarray, prevalence: np.ndarray | None = None) -> np.ndarray:
        """Give the probabilities for the training shares, or for ``prevalence``, (class,)."""
        prior = self.shares if prevalence is None else np.broadcast_to(prevalence, self.shares.shape)
        between = tuple(range(1, decision.ndim - 1))
        with np.errstate(divide="ignore"):
            intercept = np.expand_dims(self.intercept + np.log(prior), between)
        return _softmax(np.expand_dims(self.slope[:, None], between) * decision + intercept, axis=-1)


def fit_calibration(scores: np.ndarray, labels: np.ndarray, *, max_error: float | None, recenter: bool) -> Calibration:
    """Calibrate out-of-sample decision values, (set, sample, class), which are NaN for samples outside a set.

    With many genes, new samples lean to the large classes. ``recenter`` lets that lean be taken out of the winners too,
    and not only out of the probabilities.

    References
    ----------
    Platt (1999), Probabilistic outputs for support vector machines. Advances in Large Margin Classifiers, 61-74.
    """
    # Classes come first, since NumPy is slow to reduce over a short last axis.
    values = np.array(np.moveaxis(scores, -1, 0), dtype=float, order="C")
    inside = np.isfinite(values).all(0)
    member = labels == np.arange(len(values))[:, None]
    sizes = member.astype(float) @ inside.T
    shares = np.where(sizes.any(0), sizes, 1)
    shares /= shares.sum(0)

    values = np.where(inside, values, 0)
    per_class = inside / np.maximum(sizes, 1)[labels].T
    midpoint = np.einsum("csn,sn->cs", values, per_class) / np.maximum(np.count_nonzero(sizes, axis=0), 1)
    values = (values - midpoint[..., None]) * inside
    spread = np.abs(values).max(axis=(0, 2))
    spread[spread <= _ROUNDING * np.abs(midpoint).max(0, initial=1)] = np.inf

    doubt = _DOUBT * per_class
    present = sizes[..., None] > 0
    targets = np.where(member[:, None], inside - doubt, doubt * present / np.maximum(present.sum(0) - 1, 1))
    slope, shift = _logistic(values / spread[:, None], targets, inside, shares)
    slope /= spread

    intercept = shift - slope * midpoint
    offset = midpoint - shift / np.where(slope > 0, slope, np.inf) if recenter else np.zeros_like(midpoint)
    threshold = np.zeros(len(slope))
    if max_error is not None:
        winner = (values + (midpoint - offset)[..., None]).argmax(0)
        balanced = _softmax(slope[:, None] * values + shift[..., None], axis=0)
        threshold = _threshold(np.take_along_axis(balanced, winner[None], 0)[0], winner != labels, inside, max_error)
    return Calibration(offset.T, slope, intercept.T, threshold, shares.T)


def _softmax(logits: np.ndarray, *, axis: int) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis, keepdims=True))
    return odds / odds.sum(axis, keepdims=True)


def _logistic(
    values: np.ndarray, targets: np.ndarray, inside: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit ``softmax(slope * values + shift + log(shares))`` to targets (class, set, sample), by Newton's steps.

    Gives the slope (set,) and the shifts (class, set). Both are 0 where the values point the wrong way.
    """
    n_groups, n_sets = shares.shape
    log_shares = np.log(np.maximum(shares, np.finfo(float).tiny))
    observed = np.vstack([np.einsum("csn,csn->s", values, targets), targets.sum(2)])
    penalty = np.r_[_ROUNDING, np.full(n_groups, _SHIFT_PENALTY)][:, None]
    informative = observed[0] > np.einsum("csn,cs->s", values, shares)
    best, step, lowest = np.zeros_like(observed), np.zeros_like(observed), np.full(n_sets, np.inf)
    active, diagonal = informative.copy(), np.arange(n_groups + 1)
    for _ in range(_NEWTON_STEPS):
        trial = best + step
        logits = trial[0, :, None] * values + (trial[1:] + log_shares)[..., None]
        largest = logits.max(0)
        fitted = np.exp(logits - largest)
        total = fitted.sum(0)
        fitted *= inside / total
        loss = ((np.log(total) + largest) * inside).sum(1) + ((penalty * trial / 2 - observed) * trial).sum(0)

        weighted = fitted * values
        means = np.concatenate([weighted.sum(0, keepdims=True), fitted])
        expected = means.sum(2)
        hessian = -means.transpose(1, 0, 2) @ means.transpose(1, 2, 0)
        hessian[:, diagonal, diagonal] += (
            np.vstack([np.einsum("csn,csn->s", weighted, values), expected[1:]]) + penalty
        ).T
        mixed = weighted.sum(2).T
        hessian[:, 0, 1:] += mixed
        hessian[:, 1:, 0] += mixed
        gradient = observed - expected - penalty * trial
        newton = np.linalg.solve(hessian, gradient.T[..., None])[..., 0].T

        # A step that went too far is halved. A set that has converged keeps its last step, whatever the others need.
        better = active & (loss <= lowest)
        best, lowest = np.where(better, trial, best), np.where(better, loss, lowest)
        step = np.where(better, newton, np.where(active, step / 2, step))
        active &= ~better | ((gradient * newton).sum(0) > _CONVERGED)
        if not active.any():
            break
    best += step
    return best[0], best[1:]


def _threshold(probability: np.ndarray, wrong: np.ndarray, inside: np.ndarray, max_error: float) -> np.ndarray:
    """Find the lowest probability above which the share of wrong calls, by Laplace's rule, is within ``max_error``."""
    order = np.argsort(np.where(inside, -probability, np.inf), axis=1)
    probability, wrong, inside = (np.take_along_axis(each, order, 1) for each in (probability, wrong, inside))
    calls, errors = np.arange(1, order.shape[1] + 1), wrong.cumsum(1)
    # The lowest threshold that passes tends to be a lucky one, so the errors count half a standard error more.
    within = inside & ((errors + np.sqrt(errors) / 2 + 1) / (calls + 2) <= max_error)
    # A threshold cannot part samples of equal probability.
    within[:, :-1] &= (probability[:, :-1] > probability[:, 1:]) | ~inside[:, 1:]
    lowest = np.where(within, probability, np.inf).min(1)
    # Where all calls together are within the bound, nothing speaks against a lower probability than any that was seen.
    lowest[within.any(1) & (lowest <= np.where(inside, probability, np.inf).min(1))] = 0
    estimated = np.isfinite(lowest) & (inside.sum(1) >= FEWEST_SAMPLES)
    return np.maximum(np.where(estimated, lowest, 1 - max_error), LOWEST_THRESHOLD)
