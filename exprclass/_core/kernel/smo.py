"""The dual problem of a support vector machine, by sequential minimal optimisation.

The pairs are chosen by second-order information, with LIBSVM's tolerance, single-precision kernel and shrinking, so
that the solution is the one that scikit-learn's SVC stops at. SVC itself would spend longer on checking the input
of a small problem than on solving it.

References
----------
Fan, Chen and Lin (2005), Working set selection using second order information for training support vector machines.
Journal of Machine Learning Research 6, 1889-1918.
"""

from typing import Any

import numpy as np

from .. import compiled

_TOLERANCE, _LEAST_CURVATURE, _MAX_ITERATIONS = 1e-3, 1e-12, 10**7
_BETWEEN_RESTS = 1000


def solve(gram: np.ndarray, first: np.ndarray, C: float) -> tuple[np.ndarray, float]:
    """Give each sample's coefficient and the intercept, positive for the samples masked by `first`."""
    order = np.argsort(first, kind="stable")
    kernel, work = np.empty(gram.shape, np.float32), np.zeros((4, len(first)))
    intercept = _solve(gram, order, len(first) - int(first.sum()), float(C), kernel, *work)
    if np.isnan(intercept):
        raise ValueError("The SVM does not converge on values of this size. Use standardize=True, or a smaller C.")
    coefficients = np.empty(len(first))
    coefficients[order] = -work[0]
    return coefficients, intercept


@compiled.loop
def _solve(
    gram: Any,
    order: Any,
    n_positive: int,
    C: float,
    kernel: Any,
    coefficients: Any,
    slopes: Any,
    diagonal: Any,
    resting: Any,
) -> float:
    """Solve for signed coefficients: 0 to C for the first `n_positive` samples in `order`, -C to 0 for the others."""
    n = len(order)
    for row in range(n):
        source = gram[order[row]]
        for column in range(n):
            kernel[row, column] = source[order[column]]
        diagonal[row], slopes[row] = source[order[row]], 1.0 if row < n_positive else -1.0
    countdown, woken = min(n, _BETWEEN_RESTS) + 1, False
    for _ in range(_MAX_ITERATIONS):
        countdown -= 1
        if not countdown:
            # Samples that press against their limit rest, until the others are nearly solved.
            countdown = min(n, _BETWEEN_RESTS)
            _, _, highest, lowest = _best_pair(kernel, diagonal, slopes, coefficients, resting, n_positive, C)
            wakes = not woken and highest - lowest <= 10 * _TOLERANCE
            woken |= wakes
            for sample in range(n):
                presses = slopes[sample] > highest or slopes[sample] < lowest
                at_ceiling = coefficients[sample] == (C if sample < n_positive else 0.0)
                at_floor = coefficients[sample] == (0.0 if sample < n_positive else -C)
                presses &= at_ceiling if slopes[sample] > highest else at_floor
                resting[sample] = presses or (resting[sample] != 0 and not wakes)
        rising, falling, highest, lowest = _best_pair(kernel, diagonal, slopes, coefficients, resting, n_positive, C)
        if highest - lowest < _TOLERANCE or falling < 0:
            for sample in range(n):
                resting[sample] = 0
            countdown = 1
            rising, falling, highest, lowest = _best_pair(
                kernel, diagonal, slopes, coefficients, resting, n_positive, C
            )
            if highest - lowest < _TOLERANCE or falling < 0:
                return _intercept(slopes, coefficients, C, (highest + lowest) / 2)
        ceiling, floor = C if rising < n_positive else 0.0, 0.0 if falling < n_positive else -C
        up, down = ceiling - coefficients[rising], coefficients[falling] - floor
        step = min((highest - slopes[falling]) / _curvature(kernel, diagonal, rising, falling), up, down)
        coefficients[rising] = ceiling if step == up else coefficients[rising] + step
        coefficients[falling] = floor if step == down else coefficients[falling] - step
        for sample in range(n):
            slopes[sample] -= step * (np.float64(kernel[rising, sample]) - np.float64(kernel[falling, sample]))
    return np.nan


@compiled.loop
def _best_pair(
    kernel: Any, diagonal: Any, slopes: Any, coefficients: Any, resting: Any, n_positive: int, C: float
) -> tuple[int, int, float, float]:
    """Give the samples whose coefficients are to rise and to fall, and the extreme slopes among those that can."""
    rising, highest = 0, -np.inf
    for sample in range(len(slopes)):
        if (
            slopes[sample] >= highest
            and not resting[sample]
            and coefficients[sample] < (C if sample < n_positive else 0)
        ):
            rising, highest = sample, slopes[sample]
    falling, lowest, best = -1, np.inf, -1.0
    for sample in range(len(slopes)):
        if not resting[sample] and coefficients[sample] > (0 if sample < n_positive else -C):
            lowest, gap = min(lowest, slopes[sample]), highest - slopes[sample]
            gain = gap * gap / _curvature(kernel, diagonal, rising, sample)
            if gap > 0 and gain >= best:
                falling, best = sample, gain
    return rising, falling, highest, lowest


@compiled.part
def _curvature(kernel: Any, diagonal: Any, first: int, second: int) -> float:
    return max(diagonal[first] + diagonal[second] - 2.0 * np.float64(kernel[first, second]), _LEAST_CURVATURE)


@compiled.part
def _intercept(slopes: Any, coefficients: Any, C: float, between: float) -> float:
    """Average over the samples on the margin. Without any, the intercept lies `between` its limits."""
    total, n_free = 0.0, 0
    for sample in range(len(slopes)):
        if 0 < abs(coefficients[sample]) < C:
            total, n_free = total + slopes[sample], n_free + 1
    return -total / n_free if n_free else -between
