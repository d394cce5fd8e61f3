"""The training classes on the classifier's genes, and how near a new sample lies to them."""

from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from ...._core.kernel.scores import set_moments
from ...._core.kernel.sums import Kernel
from ...._core.matrix import Matrix
from ..._base import Estimator
from ..transfer.mix import class_spread
from .profile import sampled_rows

MAX_DISTANCE = 2.5
_MARKERS, _SIMILARITY_SAMPLES = 50, 256
_SIMILARITY_LEVEL, _SIMILARITY_CAP = 0.1, 0.7
"""The limit is one error below this quantile of the training similarities, and at most this share of a median."""
_HALFWAY = 0.55


class ClassCenters(Estimator):
    """The mean of each class after the recipe, with the limits that the training samples keep to."""

    state: ClassVar = {
        **dict.fromkeys(("genes", "mean", "sd"), ("gene",)),
        "centres": ("group", "gene"),
        **dict.fromkeys(("shares", "min_similarity"), ("group",)),
        **dict.fromkeys(("n_samples", "typical", "typical_similarity", "spread"), ()),
    }
    min_similarity_: np.ndarray | None
    typical_similarity_: float | None
    spread_: float | None
    n_samples_: int | None

    def learn(self, values: Matrix, genes: np.ndarray, labels: np.ndarray, n_groups: int, classes: bool) -> Self:
        """Learn from the columns `genes` of all training samples. Groups that only cut a score are no `classes`."""
        used = values if len(genes) == values.shape[1] else values.take(columns=genes)
        members = labels == np.arange(n_groups)[:, None]
        _, means, variances = set_moments(Kernel(used), np.vstack([np.ones(len(labels)), members]))
        self.genes_, self.mean_, self.centres_, self.shares_ = genes, means[0], means[1:], members.mean(axis=1)
        self.n_samples_ = len(labels)
        self.sd_ = np.sqrt(np.where(variances[0] > 0, variances[0], np.nan))
        distances = np.sort(self._distances(used.take(sampled_rows(labels)).dense()))
        # On genes that were chosen for it, a handful of samples lie far closer to their class than any new one will.
        self.typical_ = np.fmax(distances[np.count_nonzero(~np.isnan(distances)) // 2], 2 / np.sqrt(len(labels)))
        self.min_similarity_ = self.typical_similarity_ = self.spread_ = None
        if classes:
            self._learn_similarity(used, labels, members.sum(axis=1))
        return self

    @cached_property
    def standardized(self) -> np.ndarray:
        """(class, gene): in training SDs from the training mean; 0 where unknown."""
        return np.nan_to_num((self.centres_ - self.mean_) / self.sd_)

    def markers(self, available: np.ndarray | None = None, count: int | None = None) -> np.ndarray:
        """Give the positions of the `count` genes that set each class apart most, among the `available` ones."""
        usable = np.flatnonzero(~np.isnan(self.sd_) & (True if available is None else available))
        if len(usable) <= _MARKERS:
            return usable
        # Two classes have the same markers.
        count = count or (_MARKERS if len(self.shares_) == 2 else _MARKERS // 2)
        centers = self.standardized[:, usable]
        best = np.argpartition(-np.abs(centers - centers.mean(axis=0)), count, axis=1)
        return usable[np.unique(best[:, :count])]

    def distances(self, values: np.ndarray) -> np.ndarray:
        """Give each sample's RMS z-distance to the nearest class, over that of a typical training sample."""
        return self._distances(values[:, self.genes_]) / self.typical_

    def similarities(self, values: np.ndarray, markers: np.ndarray) -> np.ndarray:
        """Give (sample, class) cosines for values of the `markers`, seen from the training mean."""
        z, centers = self._scaled(values, markers)
        present, z = ~np.isnan(z), np.nan_to_num(z)
        with np.errstate(invalid="ignore", divide="ignore"):
            return z @ centers.T / np.sqrt(np.square(z).sum(axis=1, keepdims=True) * (present @ np.square(centers).T))

    def unlike(self, values: np.ndarray, markers: np.ndarray) -> np.ndarray:
        """Tell (sample, class) who points away from a class, and has come only about halfway to it.

        A sound sample with noise of its own fails only the first, and a faint one only the second.
        """
        z, centers = self._scaled(values, markers)
        z, centers = z - centers.mean(axis=0), centers - centers.mean(axis=0)
        level_free = centers - centers.mean(axis=1, keepdims=True)
        # A sample's overall level says nothing, unless a class differs by little else.
        centers = np.where(
            np.sum(level_free**2, 1, keepdims=True) > np.sum(centers**2, 1, keepdims=True) / 2, level_free, centers
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            progress = np.nan_to_num(z) @ centers.T / (~np.isnan(z) @ np.square(centers).T)
        return (self.similarities(values, markers) < self.min_similarity_) & (progress < _HALFWAY)

    def _scaled(self, values: np.ndarray, markers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (values - self.mean_[markers]) / self.sd_[markers], self.standardized[:, markers]

    def _learn_similarity(self, used: Matrix, labels: np.ndarray, sizes: np.ndarray) -> None:
        """Compare training samples with the centre of the rest of their class."""
        markers, rows = self.markers(), sampled_rows(labels, _SIMILARITY_SAMPLES)
        z, centers = self._scaled(used.take(rows, markers).dense(), markers)
        labels, present, z = labels[rows], ~np.isnan(z), np.nan_to_num(z)
        self.spread_ = class_spread(z, centers, self.shares_)
        rest = (centers[labels] * sizes[labels, None] - z) * present
        cosines = np.sum(z * rest, axis=1) / (np.linalg.norm(z, axis=1) * np.linalg.norm(rest, axis=1) + 1e-300)
        medians = np.array([_quantile(cosines[labels == label], 0.5) for label in range(len(sizes))])
        self.typical_similarity_ = _quantile(cosines, 0.5)
        # A cosine over so many genes is uncertain by about this, which the limit must leave room for.
        error = 1 / np.sqrt(max(1, len(markers)))
        lowest = _quantile(cosines, _SIMILARITY_LEVEL) - error
        self.min_similarity_ = np.fmin(
            lowest, np.fmin(_SIMILARITY_CAP * medians, medians - 4 * error * (1 - medians**2))
        )

    def _distances(self, values: np.ndarray) -> np.ndarray:
        z, centers = (values - self.mean_) / self.sd_, self.standardized
        present = ~np.isnan(z)
        z[~present] = 0
        squares = np.einsum("ij,ij->i", z, z)[:, None] - 2 * z @ centers.T + present @ np.square(centers).T
        with np.errstate(invalid="ignore"):
            return np.sqrt(np.maximum(squares.min(axis=1), 0) / present.sum(axis=1))


def _quantile(values: np.ndarray, level: float) -> float:
    """Take the order statistic at or below the level: far quicker than NumPy's quantile on a few values."""
    return np.sort(values)[int(level * (len(values) - 1))] if len(values) else np.nan
