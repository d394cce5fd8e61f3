"""Merge given clusters until those that remain can be told apart."""

from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.stats import false_discovery_control

from ..parallel import generator, map_blocks
from .nesting import Divider, Node
from .rotations import SplitTest
from .separation import Components

Union = tuple[int, ...]
"""Clusters taken as one class, in rising order."""
Classes = tuple[Union, ...]

_LEADING = 8
_SECOND_LOOK, _SECOND_LOOK_AT_ROOT = 2, 5


class Merged(NamedTuple):
    """The outcome."""

    classes: Classes
    p_value: float
    """That there is more than one class."""
    scores: np.ndarray
    """(cluster, cluster): the adjusted p-value of the test that parted the two, or of the last that failed to."""
    detectable: float
    """The largest gap, in SDs, that the test could well have missed within a class. NaN if nothing was merged."""


@dataclass(frozen=True, eq=False)
class ClassTests:
    """The tests on one set of clusters. Each is run once, with a random stream of its own."""

    values: np.ndarray
    labels: np.ndarray
    test: SplitTest
    alpha: float
    seed: int
    _known: dict[tuple[Classes, bool], float] = field(default_factory=dict)

    def p_values(self, pairs: list[Classes], *, gradient: bool) -> np.ndarray:
        """Test each pair on its own samples: against a Gaussian population, or against a gradient."""
        tasks = [(tuple(sorted(pair)), gradient) for pair in pairs]
        if new := [task for task in tasks if task not in self._known]:
            found = list(map_blocks(self._test, new, self.test.n_jobs, "Rotations"))
            self._known.update(zip(new, found, strict=True))
        return np.array([self._known[task] for task in tasks])

    def gaps(self, pairs: list[Classes]) -> np.ndarray:
        """Test the gap of each pair that differs more than a Gaussian population allows; NaN for the others."""
        differ = np.flatnonzero(self.p_values(pairs, gradient=False) <= self.alpha)
        gaps = np.full(len(pairs), np.nan)
        gaps[differ] = self.p_values([pairs[at] for at in differ], gradient=True)
        return gaps

    def positions(self, pair: Classes) -> np.ndarray:
        """Place the samples of a pair along its markers; NaN for the others."""
        sides = class_labels(self.labels, pair)
        positions = np.full(len(sides), np.nan)
        positions[sides >= 0] = Components.of(self.values[sides >= 0]).marker_positions(sides[sides >= 0])
        return positions

    def merge(self, clusters: list[int]) -> Merged:
        """Divide the clusters from the top down, and then look for pairs that are apart within what is left."""
        scores = np.full((self.labels.max() + 1,) * 2, np.nan)
        if not self.test.n_rotations:
            return Merged(tuple((cluster,) for cluster in clusters), np.nan, scores, np.nan)
        divider = Divider(self.values, self.test, self.alpha, self.seed, self.labels)
        classes: list[Union] = []
        missed = []
        for node in divider.tree(np.flatnonzero(np.isin(self.labels, clusters))):
            inside = np.unique(self.labels[node.rows]).tolist()
            scores[np.ix_(inside, inside)] = node.p_value
            if node.is_class:
                unions = self._parted(node, inside, scores) if len(inside) > 2 else [tuple(inside)]
                classes += unions
                if len(unions) < len(inside):
                    missed.append(node.detectable)
        np.fill_diagonal(scores, np.nan)
        p_value = float(np.fmin.reduce(scores, axis=None, initial=1))
        return Merged(tuple(sorted(classes)), p_value, scores, max(missed, default=np.nan))

    def _parted(self, node: Node, clusters: list[int], scores: np.ndarray) -> list[Union]:
        """Test the neighbours among clusters that have no clean split as a whole, and merge all but those apart.

        Two clusters with a third between them are no neighbours: the ends of any gradient have a gap of that kind.
        """
        components = Components.of(self.values[node.rows])
        points = (components.scores * np.sqrt(components.variances))[:, :_LEADING]
        centres = {cluster: points[self.labels[node.rows] == cluster].mean(axis=0) for cluster in clusters}
        neighbours = [
            (a, b)
            for a, b in combinations(clusters, 2)
            if all((centres[a] - third) @ (centres[b] - third) >= 0 for third in centres.values())
        ]
        p_values = self.p_values([((a,), (b,)) for a, b in neighbours], gradient=self.test.require_gap)
        # A second look at the same samples has its price, most of all where it decides if there are classes at all.
        price = _SECOND_LOOK_AT_ROOT if node.parent < 0 else _SECOND_LOOK
        for (a, b), adjusted in zip(neighbours, price * false_discovery_control(p_values), strict=True):
            scores[a, b] = scores[b, a] = min(scores[a, b], adjusted)
        unions: list[Union] = [(cluster,) for cluster in clusters]
        for a, b in sorted(combinations(clusters, 2), key=lambda ab: np.square(centres[ab[0]] - centres[ab[1]]).sum()):
            first, second = (next(union for union in unions if cluster in union) for cluster in (a, b))
            if first != second and not any(scores[pair] <= self.alpha for pair in product(first, second)):
                unions = [*(union for union in unions if union not in (first, second)), tuple(sorted(first + second))]
        return unions

    def _test(self, task: tuple[Classes, bool]) -> float:
        pair, gradient = task
        if not self.test.n_rotations:
            return np.nan
        sides = class_labels(self.labels, pair)
        rng = generator(self.seed, 2 + gradient, *(number for union in pair for number in (len(union), *union)))
        test = replace(self.test, require_gap=gradient)
        return test(Components.of(self.values[sides >= 0]), self.alpha, rng, sides[sides >= 0]).p_value


def class_labels(labels: np.ndarray, classes: Classes) -> np.ndarray:
    """Give each sample the position of the class that holds its cluster, or -1."""
    return np.select([np.isin(labels, union) for union in classes], range(len(classes)), -1)
