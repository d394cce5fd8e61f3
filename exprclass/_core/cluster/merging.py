"""Merge clusters until those that remain can be told apart."""

from dataclasses import dataclass, field
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from ..matrix import Matrix
from ..parallel import generator, map_blocks
from .rotations import gap_p, marker_positions, rotation_p

MAX_TESTED = 150
"""A test takes a random subset of more samples than this, since a rotation costs their number cubed."""

Union = tuple[int, ...]
"""Clusters taken as one class, in rising order."""
Classes = tuple[Union, ...]


class Merged(NamedTuple):
    """The outcome."""

    classes: Classes
    p_value: float
    """Of the classes together; or, where one is left, the score that made it one."""


def smallest_testable(n_samples: int, n_clusters: int) -> int:
    """Give the size below which a cluster is set aside: a tenth of the samples, or less among many clusters."""
    return max(4, int(np.ceil(n_samples / max(10, 2.5 * n_clusters))))


@dataclass(frozen=True, eq=False)
class ClassTests:
    """The rotation tests on one set of clusters. Each is run once, with a random stream of its own."""

    x: Matrix
    labels: np.ndarray
    n_rotations: int
    alpha: float
    require_gap: bool
    seed: int
    n_jobs: int | None = None
    _known: dict[tuple[Classes, bool], float] = field(default_factory=dict)

    def p_values(self, comparisons: list[Classes], *, gap: bool = False) -> np.ndarray:
        """Test each comparison on its own samples: against a Gaussian population, or with `gap` against a gradient."""
        tasks = [(tuple(sorted(classes)), gap) for classes in comparisons]
        if new := [task for task in tasks if task not in self._known]:
            self._known.update(zip(new, list(map_blocks(self._test, new, self.n_jobs, "Rotations")), strict=True))
        return np.array([self._known[task] for task in tasks])

    def gaps(self, pairs: list[Classes]) -> np.ndarray:
        """Test the gap of each pair that differs more than one population allows; NaN for the others."""
        apart = np.flatnonzero(self.p_values(pairs) <= self.alpha)
        gaps = np.full(len(pairs), np.nan)
        gaps[apart] = self.p_values([pairs[at] for at in apart], gap=True)
        return gaps

    def scores(self, pairs: list[Classes]) -> np.ndarray:
        """Give the merge score of each pair: above alpha, the two are not shown to be apart."""
        return np.fmax(self.p_values(pairs), self.gaps(pairs)) if self.require_gap else self.p_values(pairs)

    def positions(self, pair: Classes) -> np.ndarray:
        """Place the samples along the pair's markers; NaN for those that its test did not take."""
        rows, values, labels = self._taken(pair)
        positions = np.full(len(rows), np.nan)
        positions[rows] = marker_positions(values, labels) if values.size else 0.5
        return positions

    def merge(self, clusters: list[int]) -> Merged:
        """Merge the pair with the highest score above alpha, again and again, and test what is left as a whole."""
        classes: Classes = tuple((cluster,) for cluster in clusters)
        if not self.n_rotations:
            return Merged(classes, np.nan)
        self.scores(list(combinations(classes, 2)))
        p_value = 1.0
        while len(classes) > 1:
            pairs: list[Classes] = list(combinations(classes, 2))
            # Two unions are apart if all their clusters were: a union is no single population to test against.
            scores = np.array([self.scores([((a,), (b,)) for a, b in product(*pair)]).max() for pair in pairs])
            doubtful = np.flatnonzero(scores > self.alpha)
            scores[doubtful] = self.scores([pairs[at] for at in doubtful])
            if (p_value := float(scores.max())) <= self.alpha:
                p_value = float(self.p_values([classes])[0])
                return Merged(classes if p_value <= self.alpha else (tuple(clusters),), p_value)
            first, second = pairs[scores.argmax()]
            classes = tuple(sorted({*classes, tuple(sorted(first + second))} - {first, second}))
        return Merged(classes, p_value)

    def _test(self, task: tuple[Classes, bool]) -> float:
        classes, gap = task
        if not self.n_rotations:
            return np.nan
        _, values, labels = self._taken(classes)
        if not values.size:
            return 1.0
        rng = generator(self.seed, 1 + gap, *(number for union in classes for number in (len(union), *union)))
        return (gap_p if gap else rotation_p)(values, labels, self.n_rotations, self.alpha, rng)

    def _taken(self, classes: Classes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the samples of a test as a mask, their values of the genes that vary, and their classes."""
        labels = class_labels(self.labels, classes)
        rows = labels >= 0
        if (share := MAX_TESTED / rows.sum()) < 1:
            luck = generator(self.seed, 3).random(len(rows))
            for number in range(len(classes)):
                members = np.flatnonzero(labels == number)
                rows[members[np.argsort(luck[members])[max(4, round(share * len(members))) :]]] = False
        values = self.x.take(rows).dense(copies=6)
        return rows, values.compress(np.fmax.reduce(values) > np.fmin.reduce(values), axis=1), labels[rows]


def class_labels(labels: np.ndarray, classes: Classes) -> np.ndarray:
    """Give each sample the position of the class that holds its cluster, or -1."""
    return np.select([np.isin(labels, union) for union in classes], range(len(classes)), -1)
