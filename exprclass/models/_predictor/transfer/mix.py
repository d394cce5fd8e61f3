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
_VERY_DIFFERENT, _ONE_CLASS = 0.6, 0.8
_ROUNDS = 25


class Mix(NamedTuple):
    """Each class's share of a cohort."""

    shares: np.ndarray
    known: bool
    """False if the mix is not that of training, and very different ones fit alike: one class, but which?"""


class _Fit(NamedTuple):
    log_likelihood: float
    shares: np.ndarray
    covariance: np.ndarray
    """Within the classes, along the axes."""


def estimate_mix(
    deviations: np.ndarray, centers: np.ndarray, trained: np.ndarray, levels: np.ndarray | None, nuisance: np.ndarray
) -> Mix:
    """Fit a mixture of the training classes, all moved by one unknown shift, by expectation-maximisation.

    Two things tell the mix: how the samples cluster along the axes between the classes, and whether the cohort's
    mean leans towards a class in more genes than its lab's shifts would explain. The training mix stands unless
    another fits clearly better.

    Parameters
    ----------
    deviations
        (sample, gene): from the cohort's own mean, in training SDs.
    centers
        (class, gene): from the training mean, in training SDs.
    trained
        The training shares.
    levels
        The cohort's mean less the training mean, in training SDs. None if the cohort was centred on itself.
    nuisance
        (gene, term): patterns in `levels` that say nothing of the classes, such as a common shift.
    """
    axes = _axes(centers)
    if not len(axes):
        return Mix(trained, True)
    scores, places = np.nan_to_num(deviations) @ axes.T, centers @ axes.T
    mixture = _Mixture(scores, places, trained)
    starts = [trained, *(0.95 * np.eye(len(trained)) + 0.05 * trained)]
    fits = [mixture.fit(trained, fixed=True), *map(mixture.fit, starts)]
    support, shares = np.array([fit.log_likelihood for fit in fits]), np.array([fit.shares for fit in fits])
    leaning = np.zeros(len(fits))
    if levels is not None:
        # Genes that vary together within a class also shift together between labs, and count for fewer than they are.
        together = max(2, 1.5 * np.trace(fits[support.argmax()].covariance) / len(axes))
        leaning = _level_support(levels, np.column_stack([axes.T, nuisance]), shares @ places, places, together)
    support, best = support + leaning, np.argmax(support + leaning)
    # The more classes blend into each other, the sooner they look like another mix: clusters alone must be clearer.
    corroborated = class_spread(deviations, centers, trained) < 1 or leaning[best] > leaning[0] + 1
    if support[best] - support[0] < (_DECISIVE + len(axes)) * (1 if corroborated else len(axes)):
        return Mix(trained, True)
    differs = np.abs(shares - shares[best]).sum(axis=1) / 2 > _VERY_DIFFERENT
    if np.any(differs & (support > support[best] - _DECISIVE)):
        return Mix(trained, shares[best].max() < _ONE_CLASS)
    return Mix(shares[best], True)


def class_spread(deviations: np.ndarray, centers: np.ndarray, shares: np.ndarray) -> float:
    """Give the samples' variance along the axes between the classes, over what the classes alone would cause."""
    between = np.sum(shares @ np.square(centers))
    return float(np.var(np.nan_to_num(deviations) @ _axes(centers).T, axis=0).sum() / between) if between else 1.0


def _axes(centers: np.ndarray) -> np.ndarray:
    _, sizes, axes = np.linalg.svd(centers, full_matrices=False)
    return axes[: len(centers) - 1][sizes[: len(centers) - 1] > 1e-9 * sizes[0]]


def _level_support(
    levels: np.ndarray, design: np.ndarray, candidates: np.ndarray, places: np.ndarray, together: float
) -> np.ndarray:
    """Give the log density of the lab's shift along the axes, for each candidate (mix, axis) of the cohort's true mean.

    Its tails are heavy, so that clear clusters outweigh it.
    """
    n_axes, freedom = candidates.shape[1], len(levels) - design.shape[1]
    if freedom < 3:
        return np.zeros(len(candidates))
    inverse = np.linalg.pinv(design)
    variance = np.sum(np.square(levels - design @ (inverse @ levels))) / freedom
    own = inverse[:n_axes]
    covariance = together * variance * own @ own.T + (2 * _LAB_SD) ** 2 * np.cov(places.T, bias=True)
    off = own @ levels - candidates
    return -(4 + n_axes) / 2 * np.log1p(np.sum(off @ np.linalg.inv(covariance) * off, axis=1) / 4)


class _Mixture(NamedTuple):
    scores: np.ndarray
    """(sample, axis), with mean 0."""
    places: np.ndarray
    """(class, axis)."""
    trained: np.ndarray

    def fit(self, shares: np.ndarray, *, fixed: bool = False) -> _Fit:
        """Climb from these shares, or keep them `fixed`."""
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
        return _Fit(fit + _PRIOR_SAMPLES * xlogy(self.trained, shares).sum(), found, covariance)
