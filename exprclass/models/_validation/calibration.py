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
_NEWTON_STEPS = 30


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

    def called(self, decision: np.ndarray) -> np.ndarray:
        """Tell, (set, ...), whether the winner's balanced probability reaches the threshold."""
        between = tuple(range(1, decision.ndim - 1))
        winner = (decision - np.expand_dims(self.offset, between)).argmax(-1)
        probability = np.take_along_axis(self.balanced(decision), winner[..., None], -1)[..., 0]
        return probability >= np.expand_dims(self.threshold, between)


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
    values[:, ~inside] = 0
    member = labels == np.arange(len(values))[:, None]
    sizes = inside @ member.T.astype(float)
    weights = inside / np.maximum(sizes, 1)[:, labels]
    weights /= np.maximum(weights.sum(1, keepdims=True), 1)
    center = np.einsum("csn,sn->cs", values, weights)
    values -= center[..., None]

    # Platt's targets fall short of 0 and 1, so that classes which never overlap still give a finite slope.
    doubt = (1 / (sizes + 2))[:, labels]
    targets = np.where(member[:, None], 1 - doubt, doubt / (len(values) - 1))
    slope = _slope(values, targets, weights)

    threshold = np.zeros(len(slope))
    if max_error is not None:
        winner = (values if recenter else values + center[..., None]).argmax(0)
        probability = np.take_along_axis(_softmax(slope[:, None] * values, axis=0), winner[None], 0)[0]
        threshold = _threshold(probability, winner != labels, inside, max_error)
    shares = np.where(sizes.any(1, keepdims=True), sizes, 1)
    return Calibration(
        offset=center.T if recenter else np.zeros_like(sizes),
        slope=slope,
        intercept=-slope[:, None] * center.T,
        threshold=threshold,
        shares=shares / shares.sum(1, keepdims=True),
    )


def _softmax(logits: np.ndarray, *, axis: int) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis, keepdims=True))
    return odds / odds.sum(axis, keepdims=True)


def _slope(values: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Find the slope, 0 or more, with the least weighted log loss, by Newton's steps."""
    wanted = np.einsum("csn,csn,sn->s", values, targets, weights)
    slope = np.zeros(len(weights))
    for _ in range(_NEWTON_STEPS):
        weighted = _softmax(slope[:, None] * values, axis=0) * values
        mean = weighted.sum(0)
        curvature = np.einsum("sn,sn->s", (weighted * values).sum(0) - mean**2, weights)
        step = (wanted - np.einsum("sn,sn->s", mean, weights)) / np.where(curvature > 0, curvature, np.inf)
        slope, before = np.maximum(slope + step, slope / 2), slope
        if (np.abs(slope - before) <= 1e-3 * slope).all():
            break
    return slope


def _threshold(probability: np.ndarray, wrong: np.ndarray, inside: np.ndarray, max_error: float) -> np.ndarray:
    """Find the lowest probability above which the share of wrong calls, by Laplace's rule, is within ``max_error``."""
    order = np.argsort(np.where(inside, -probability, np.inf), axis=1)
    probability, wrong, inside = (np.take_along_axis(each, order, 1) for each in (probability, wrong, inside))
    calls = np.arange(1, order.shape[1] + 1)
    within = inside & ((wrong.cumsum(1) + 1) / (calls + 2) <= max_error)
    # A threshold cannot part samples of equal probability.
    within[:, :-1] &= (probability[:, :-1] > probability[:, 1:]) | ~inside[:, 1:]
    lowest = np.where(within, probability, np.inf).min(1)
    # Where all calls together are within the bound, nothing speaks against a lower probability than any that was seen.
    lowest[(within.any(1)) & (lowest <= np.where(inside, probability, np.inf).min(1))] = 0
    estimated = np.isfinite(lowest) & (inside.sum(1) >= FEWEST_SAMPLES)
    return np.maximum(np.where(estimated, lowest, 1 - max_error), LOWEST_THRESHOLD)
