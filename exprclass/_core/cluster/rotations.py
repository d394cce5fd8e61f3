"""Find the cleanest split of some samples, and test it against rotations of sample space that are searched alike.

A rotation keeps every gene's variance and the genes' covariance, and so the choice of genes and components too.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..parallel import map_blocks, spans
from .kmeans import best_partitions, kmeans_schedule, partitions
from .separation import Components, component_gain, distance_for, unit_contrasts

MIN_SIZE = 4
MAX_ROTATED = 500
"""A larger cohort meets the null of this many samples, which is stricter than its own."""
_LEADING = 8
_MAX_WHITENED = 4
_SAMPLES_A_COMPONENT = 5
_SAMPLES_FOR_THREE = 24
_STARTS = 10
_UNBACKED, _DOUBTFUL = 2 / 3, 1 / 3
_BLOCK = 100
_PLAINLY_ABOVE = 20
_SUPPORT_LEVEL, _SOME_SUPPORT, _SUPPORT_ROTATIONS = 0.05, 0.2, 299


class View(NamedTuple):
    """One way to look for a split: k-means on so many leading components, each scaled to the same variance."""

    n_components: int
    n_classes: int


class Split(NamedTuple):
    """The cleanest split."""

    labels: np.ndarray
    p_value: float
    detectable: float
    """The distance, in SDs, at which two equal classes on the leading component would pass half of the time."""


@dataclass(frozen=True)
class SplitTest:
    """The settings of the test."""

    n_rotations: int
    min_size: int = MIN_SIZE
    require_gap: bool = True
    """Test against samples that are uniform along the leading component: the flattest spread that has no dip."""
    n_jobs: int | None = None

    def __call__(
        self,
        components: Components,
        level: float,
        rng: np.random.Generator,
        clusters: np.ndarray | None = None,
        *,
        nested: bool = False,
    ) -> Split:
        """Search and test. With `clusters`, numbered from 0, only splits that keep each of them whole are tried."""
        n_samples, rank = components.scores.shape
        if not rank:
            return Split(np.zeros(n_samples, dtype=int), 1.0, np.nan)
        most = min(_MAX_WHITENED, rank, max(1, n_samples // _SAMPLES_A_COMPONENT))
        views = [View(count, 2) for count in range(1, most + 1)]
        if n_samples >= _SAMPLES_FOR_THREE and (clusters is None or clusters.max() >= 2):
            views.append(View(1, 3))  # No cut in two shows three classes in a row.
        observed, found, (halves,) = self._search(
            components.scores[None, :, :_LEADING], components, views, rng, clusters
        )
        contrasts = unit_contrasts(halves) @ components.scores
        if not self.require_gap:
            p_values = _gaussian_p(components, contrasts, self.n_rotations, level, rng)
            return self._checked(Split(halves[components.ridge_r2(contrasts).argmax()], p_values.min(), np.nan))
        by_markers = components.marker_gain(contrasts, halves, self.min_size)
        # Real genes are not Gaussian, so markers flatter a split. They count less where the other genes do not back it.
        rough_above = _SUPPORT_LEVEL if len(halves) == 1 else _SOME_SUPPORT
        support = _gaussian_p(components, contrasts, _SUPPORT_ROTATIONS, rough_above, rng)
        # Skewed genes flatter a single cluster most, so it takes some support to make the first split.
        doubtful = (np.arange(len(halves)) > 0) & (support > _SOME_SUPPORT) & (not nested)
        weights = np.select([support <= _SUPPORT_LEVEL, doubtful], [1, _DOUBTFUL], _UNBACKED)
        gains = np.append(observed, by_markers.max())[None]
        blocks = [(span.stop - span.start, rng.spawn(1)[0]) for span in spans(self.n_rotations, _BLOCK)]
        # The null of a large cohort has fewer samples, and must be free to cut off as small a share of them.
        null = replace(self, min_size=min(self.min_size, max(MIN_SIZE, self.min_size * MAX_ROTATED // n_samples)))
        for rotated in map_blocks(partial(null._rotated, components, views), blocks, self.n_jobs, local=True):
            gains = np.vstack([gains, rotated])
            # Each view is scaled by its own null, and the best counts: for every rotation as for the samples.
            by_view = _scaled(gains[:, :-1])
            evidence = _scaled(np.column_stack([by_view.max(axis=1), gains[:, -1]]))
            of_halves = _scaled(by_markers, gains[:, -1]) * weights
            evidence[0, 1] = of_halves.max()
            best = evidence.max(axis=1)
            n_reached = int(np.count_nonzero(best >= best[0] - 1e-6))
            if _settled(n_reached, len(gains) - 1, self.n_rotations, level):
                break
        labels = found[by_view[0].argmax()][0] if evidence[0].argmax() == 0 else halves[of_halves.argmax()]
        critical = np.quantile(gains[1:, 0], 1 - level / 2)
        return self._checked(Split(labels, n_reached / len(gains), distance_for(critical)))

    def _checked(self, split: Split) -> Split:
        sizes = np.bincount(split.labels, minlength=2)
        return split if sizes.min() >= self.min_size else split._replace(p_value=1.0)

    def _search(
        self,
        scores: np.ndarray,
        components: Components,
        views: list[View],
        rng: np.random.Generator,
        clusters: np.ndarray | None = None,
    ) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
        """Search sets of scores (set, sample, component).

        Give each view's best gain (set, view) and its labels, and the cuts in two (set, cut, sample) whose markers
        are to be judged: the least-squares one, and then each cluster against the rest.
        """
        points, singles = scores, np.empty((len(scores), 0, scores.shape[1]), dtype=int)
        if clusters is not None:
            # Samples that stand at their cluster's centre stay together in k-means.
            singles = (clusters == np.arange(clusters.max() + 1)[:, None]).astype(int)[None]
            points = (singles @ scores / singles.sum(axis=2, keepdims=True))[:, clusters]
        gains, found = [], []
        for n_components, n_classes in views:
            draws = rng.random((len(points), _STARTS, n_classes))
            tried = partitions(points[..., :n_components], kmeans_schedule(n_classes), draws)[0]
            if n_classes == 2:
                tried = np.concatenate([tried, singles], axis=1)
            gain = component_gain(scores[..., :n_components], tried, n_classes, self.min_size)
            gains.append(gain.max(axis=1))
            found.append(tried[np.arange(len(tried)), gain.argmax(axis=1)])
        halves = _least_squares(points, components.variances, rng)[:, None]
        return np.column_stack(gains), found, np.concatenate([halves, singles], axis=1)

    def _rotated(self, components: Components, views: list[View], block: tuple[int, np.random.Generator]) -> np.ndarray:
        """Give (rotation, view) the gains of so many rotations, and in a last column those along their markers."""
        size, rng = block
        scores = _frames(components, size, rng, gradient=True)
        gains, _, halves = self._search(scores, components, views, rng)
        contrasts = _contrasts(components, scores, halves[:, 0], rng)
        return np.column_stack([gains, components.marker_gain(contrasts, halves[:, 0], self.min_size)])


def _gaussian_p(
    components: Components, contrasts: np.ndarray, n_rotations: int, level: float, rng: np.random.Generator
) -> np.ndarray:
    """Test each contrast's ridge R^2 against that of the least-squares split of one Gaussian population."""
    observed, n_reached = components.ridge_r2(contrasts), np.ones(len(contrasts))
    for span in spans(n_rotations, _BLOCK):
        scores = _frames(components, span.stop - span.start, rng, gradient=False)
        null = _contrasts(components, scores, _least_squares(scores, components.variances, rng), rng)
        n_reached += (components.ridge_r2(null)[:, None] >= observed * (1 - 1e-6)).sum(axis=0)
        if _settled(n_reached.min(), span.stop, n_rotations, level):
            break
    return n_reached / (span.stop + 1)


def _settled(n_reached: float, n_done: int, n_rotations: int, level: float) -> bool:
    """Tell whether p is sure, or all but sure, to end above the level."""
    return n_reached > level * (n_rotations + 1) or n_reached > max(_PLAINLY_ABOVE, 3 * level * n_done)


def _scaled(values: np.ndarray, null: np.ndarray | None = None) -> np.ndarray:
    median, upper = np.quantile(values if null is None else null, [0.5, 0.9], axis=0)
    return (values - median) / np.maximum(upper - median, 1e-3)


def _frames(components: Components, size: int, rng: np.random.Generator, *, gradient: bool) -> np.ndarray:
    """Draw the scores (rotation, sample, component) of the leading components. The others are never formed."""
    n_samples, rank = components.scores.shape
    draws = rng.standard_normal((size, min(n_samples, MAX_ROTATED), min(rank, _LEADING)))
    if gradient:
        draws[..., 0] = rng.random(draws.shape[:2])
    return np.linalg.qr(draws - draws.mean(axis=1, keepdims=True))[0]


def _contrasts(components: Components, scores: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give each rotation's contrast on all components: what the leading ones leave of it points anywhere."""
    n_samples, rank = components.scores.shape
    leading = (unit_contrasts(labels)[:, None] @ scores)[:, 0]
    rest = rng.standard_normal((len(scores), n_samples - 1 - leading.shape[1]))
    left = (1 - np.square(leading).sum(axis=1, keepdims=True)).clip(0)
    rest *= np.sqrt(left / np.square(rest).sum(axis=1, keepdims=True).clip(1e-12))
    return np.hstack([leading, rest])[:, :rank]


def _least_squares(scores: np.ndarray, variances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    points = scores * np.sqrt(variances[: scores.shape[2]])
    return best_partitions(points, kmeans_schedule(2), rng.random((len(points), _STARTS, 2)))[0]
