"""Estimate a cohort's mix of classes, without its labels and despite its lab's shift of every gene."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, xlogy

_MOST_EVIDENCE = 40
"""Real classes are not normal. Counted in full, a large cohort would make every skew look like another class."""
_PRIOR_SAMPLES = 2
_SEPARATIONS = (0.8, 1.3)
"""How far apart the classes may lie in another lab, where 1 is as in training."""
_LAB_SD = 0.05
"""A lab's shift towards a class that no other gene betrays, as a share of the way there."""
_DECISIVE = 2.0
"""In log likelihood."""
_ROUNDS = 25


class Mix(NamedTuple):
    """Each class's share of a cohort."""

    shares: np.ndarray
    known: bool
    """False if the mix is not that of training, and very different ones fit alike: one class, but which?"""


class Shift(NamedTuple):
    """The mean of a cohort along the class axes, as its genes' levels suggest it."""

    place: np.ndarray
    covariance: np.ndarray


def estimate_mix(
    deviations: np.ndarray, centres: np.ndarray, trained: np.ndarray, levels: np.ndarray | None, nuisance: np.ndarray
) -> Mix:
    """Fit a mixture of the training classes, all moved by one unknown shift, by expectation-maximisation.

    Two things tell the mix: how the samples cluster along the axes between the classes, and whether the cohort's
    mean leans towards a class in more genes than its lab's shifts would explain. The training mix stands unless
    another fits clearly better.

    Parameters
    ----------
    deviations
        (sample, gene): from the cohort's own mean, in training SDs.
    centres
        (class, gene): from the training mean, in training SDs.
    trained
        The training shares.
    levels
        The cohort's mean less the training mean, in training SDs. None if the cohort was centred on itself.
    nuisance
        (gene, term): patterns in `levels` that say nothing of the classes, such as a common shift.
    """
    _, sizes, axes = np.linalg.svd(centres, full_matrices=False)
    axes = axes[: len(centres) - 1][sizes[: len(centres) - 1] > 1e-9 * sizes[0]]
    if not len(axes):
        return Mix(trained, True)
    scores, places = np.nan_to_num(deviations) @ axes.T, centres @ axes.T
    mixture = _Mixture(scores, places, trained, None if levels is None else _shift(levels, axes, places, nuisance))
    starts = [trained, *(0.95 * np.eye(len(trained)) + 0.05 * trained)]
    fits = sorted((mixture.fit(start) for start in starts), key=lambda fit: -fit[0])
    best, shares = fits[0]
    if mixture.fit(trained, fixed=True)[0] > best - _DECISIVE - len(axes):
        return Mix(trained, True)
    rivals = [other for fit, other in fits if fit > best - _DECISIVE and np.abs(other - shares).sum() > 1.2]
    return Mix(shares, not rivals)


def _shift(levels: np.ndarray, axes: np.ndarray, places: np.ndarray, nuisance: np.ndarray) -> Shift | None:
    design = np.column_stack([axes.T, nuisance])
    if (freedom := len(levels) - design.shape[1]) < 3:
        return None
    inverse = np.linalg.pinv(design)
    variance = np.sum(np.square(levels - design @ (inverse @ levels))) / freedom
    own = inverse[: len(axes)]
    # Genes that go together shift together, so they count for fewer than they are.
    return Shift(own @ levels, 10 * variance * own @ own.T + _LAB_SD**2 * 4 * np.cov(places.T, bias=True))


class _Mixture(NamedTuple):
    scores: np.ndarray
    """(sample, axis), with mean 0."""
    places: np.ndarray
    """(class, axis)."""
    trained: np.ndarray
    shift: Shift | None

    def fit(self, shares: np.ndarray, *, fixed: bool = False) -> tuple[float, np.ndarray]:
        """Climb from these shares. Gives the penalised log likelihood, and the shares of the samples."""
        scores, (n, n_axes) = self.scores, self.scores.shape
        weight, separation = min(n, _MOST_EVIDENCE), 1.0
        covariance = scores.T @ scores / (2 * n) + 1e-9 * np.eye(n_axes)
        found = shares
        for _ in range(_ROUNDS):
            means = self.places - found @ self.places
            residuals = scores[:, None] - separation * means
            precision = np.linalg.inv(covariance)
            joint = np.log(shares) - np.sum(residuals @ precision * residuals, axis=2) / 2
            total = logsumexp(joint, axis=1, keepdims=True)
            fit = weight * (total.mean() + np.linalg.slogdet(precision)[1] / 2)
            members = np.exp(joint - total)
            if not fixed:
                found = members.mean(axis=0)
                shares = (weight * found + _PRIOR_SAMPLES * self.trained) / (weight + _PRIOR_SAMPLES)
            spread = members.sum(axis=0) @ np.sum(means @ precision * means, axis=1)
            separation = np.clip(np.sum(members * (scores @ precision @ means.T)) / (spread + 1e-12), *_SEPARATIONS)
            scatter = np.tensordot(members[..., None] * residuals, residuals, ((0, 1), (0, 1))) / n
            sphere = (np.trace(scatter) / n_axes + 1e-9) * np.eye(n_axes)
            covariance = (n * scatter + n_axes * sphere) / (n + n_axes)
        return fit + _PRIOR_SAMPLES * xlogy(self.trained, shares).sum() + self._level_fit(found), found

    def _level_fit(self, shares: np.ndarray) -> float:
        """Give the log density of the lab's shift along the axes. Its tails are heavy: clear clusters outweigh it."""
        if self.shift is None:
            return 0.0
        off = self.shift.place - shares @ self.places
        return -(4 + len(off)) / 2 * np.log1p(off @ np.linalg.solve(np.atleast_2d(self.shift.covariance), off) / 4)
