"""Cox regression with a ridge penalty, for a stack of fits at once.

Newton's method, with each step found by conjugate gradients. The genes enter only through products with their Gram
matrix, and the likelihood's curvature through running sums, so a step is a few matrix products for the whole stack.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Product = Callable[[np.ndarray], np.ndarray]
"""Multiplies each row of (fit, sample) by a symmetric matrix."""

_MAX_STEPS = 50
_MAX_DIRECTIONS = 50
_MAX_HALVINGS = 20
_ROUGH_STEP = 1e-2
"""A Newton step is good enough once its squared residual has fallen to this share."""
_LOWEST_LOG_HAZARD = -200.0


class RiskSets:
    """Breslow's partial likelihood of each fit, as a function of the samples' log hazards.

    All arrays are (fit, sample). `used` marks the samples that a fit learns from.
    """

    def __init__(self, time: np.ndarray, event: np.ndarray, used: np.ndarray | bool = True) -> None:
        n_fits, n_samples = time.shape
        starts = np.arange(n_fits)[:, None] * n_samples
        # In falling order of time, each risk set is a running sum that ends with the last of its tied samples.
        self._order = np.argsort(-time, axis=1, kind="stable") + starts
        self._back = np.empty_like(self._order)
        self._back.ravel()[self._order.ravel()] = np.arange(time.size)
        self._used = np.broadcast_to(used, time.shape).take(self._order)
        self._events = event.take(self._order) & self._used
        self.times = time.take(self._order)
        is_last = np.diff(self.times, axis=1, append=-np.inf) < 0
        last = np.minimum.accumulate(np.where(is_last, np.arange(n_samples), n_samples)[:, ::-1], axis=1)[:, ::-1]
        self._n_tied = np.bincount((last + starts)[self._events], minlength=time.size).reshape(time.shape)

    def __call__(self, risk: np.ndarray) -> tuple[np.ndarray, np.ndarray, Product]:
        """Give the log likelihoods, their gradients (the martingale residuals) and their information matrices."""
        log_hazard, _ = self._relative(risk)
        hazard, at_risk = self._hazards(log_hazard)
        jumps = self._n_tied / at_risk
        expected = hazard * _from_the_end(jumps)
        height = (log_hazard * self._events - self._n_tied * np.log(at_risk)).sum(axis=1)
        jumps /= at_risk

        def information(change: np.ndarray) -> np.ndarray:
            change = change.take(self._order)
            shared = _from_the_end((hazard * change).cumsum(axis=1) * jumps)
            return (expected * change - hazard * shared).take(self._back)

        return height, (self._events - expected).take(self._back), information

    def baseline(self, risk: np.ndarray) -> np.ndarray:
        """Give Breslow's cumulative hazard of a sample with a risk of 0, at each of `times`."""
        log_hazard, highest = self._relative(risk)
        return _from_the_end(self._n_tied / self._hazards(log_hazard)[1]) * np.exp(-highest)

    def _relative(self, risk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        risk = risk.take(self._order)
        highest = risk.max(axis=1, keepdims=True)
        return np.maximum(risk - highest, _LOWEST_LOG_HAZARD), highest

    def _hazards(self, log_hazard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hazard = np.exp(log_hazard) * self._used
        return hazard, np.where(self._n_tied > 0, hazard.cumsum(axis=1), 1)


class RidgeFit(NamedTuple):
    """The maximum of each fit's penalised likelihood."""

    dual: np.ndarray
    """(fit, sample): the genes' coefficients are this combination of the samples."""
    gene_risk: np.ndarray
    """(fit, sample): the genes' part of the log hazard, also of the samples that the fit did not use."""
    coef: np.ndarray
    """(fit, term)"""
    residuals: np.ndarray
    """(fit, sample): events less those expected."""


def fit_ridge_cox(
    likelihood: RiskSets,
    terms: np.ndarray,
    penalties: np.ndarray,
    gram: Product | None = None,
    offset: np.ndarray | float = 0.0,
    tolerance: float = 1e-6,
) -> RidgeFit:
    """Maximise the likelihood, less half the squares of the genes' coefficients and of the terms' by `penalties`.

    `terms` is (term, sample) or (fit, term, sample); the search is quickest if their information is about 1. Each fit
    stops by itself, once its squared gradient is below `tolerance`, so it does not depend on the rest of the stack.
    """
    n_fits, n_samples = likelihood.times.shape
    n_dual = 0 if gram is None else n_samples
    penalty = np.concatenate([np.ones(n_dual), penalties])

    # A point is the dual coefficients and then the terms'. Its image has the genes' risk in place of the former.
    def image_of(point: np.ndarray) -> np.ndarray:
        return point if gram is None else np.hstack([gram(point[:, :n_dual]), point[:, n_dual:]])

    def risk_of(image: np.ndarray) -> np.ndarray:
        risk = (image[:, None, n_dual:] @ terms)[:, 0] if len(penalties) else np.zeros((n_fits, n_samples))
        return risk if gram is None else risk + image[:, :n_dual]

    def point_of(by_sample: np.ndarray) -> np.ndarray:
        return np.hstack([by_sample[:, :n_dual], (terms @ by_sample[..., None])[..., 0]])

    point, image = np.zeros((2, n_fits, len(penalty)))
    height, residuals, information = likelihood(risk_of(image) + offset)
    for _ in range(_MAX_STEPS):
        step, step_image = _conjugate_gradients(
            lambda direction, seen, bend=information: point_of(bend(risk_of(seen))) + penalty * direction,  # type: ignore[misc]
            image_of,
            point_of(residuals) - penalty * point,
            tolerance,
        )
        if not step.any():
            break
        share = np.ones((n_fits, 1))
        for _ in range(_MAX_HALVINGS):
            reached, reached_image = point + share * step, image + share * step_image
            new_height, residuals, information = likelihood(risk_of(reached_image) + offset)
            new_height -= _dot(penalty * reached, reached_image) / 2
            if not (overshot := new_height < height - 1e-9 * (1 + np.abs(height))).any():
                break
            share[overshot] /= 2
        point, image, height = reached, reached_image, new_height
    return RidgeFit(point[:, :n_dual], image[:, :n_dual], point[:, n_dual:], residuals)


def _conjugate_gradients(
    curvature: Callable[[np.ndarray, np.ndarray], np.ndarray], image_of: Product, gradient: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Give Newton's step and its image. Lengths are measured between a point and its image, that is among genes."""
    step, step_image = np.zeros((2, *gradient.shape))
    left, left_image = gradient, image_of(gradient)
    direction, direction_image, size = left, left_image, _dot(left, left_image)
    enough = np.maximum(_ROUGH_STEP * size, tolerance / 4)
    searching = size > tolerance
    for _ in range(_MAX_DIRECTIONS):
        if not searching.any():
            break
        bent = curvature(direction, direction_image)
        length = _ratio(size, _dot(bent, direction_image), searching)
        step += length * direction
        step_image += length * direction_image
        left = left - length * bent
        left_image = image_of(left)
        size, earlier = _dot(left, left_image), size
        searching &= size > enough
        kept = _ratio(size, earlier, searching)
        direction, direction_image = left + kept * direction, left_image + kept * direction_image
    return step, step_image


def _ratio(above: np.ndarray, below: np.ndarray, where: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(len(above)), where=where & (below > 0))[:, None]


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", first, second)


def _from_the_end(values: np.ndarray) -> np.ndarray:
    return values[:, ::-1].cumsum(axis=1)[:, ::-1]
