"""Split the samples, and each part again, for as long as the test allows."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..parallel import generator
from .rotations import SplitTest
from .separation import N_GENES, Components


class Node(NamedTuple):
    """A set of samples in the tree of splits."""

    rows: np.ndarray
    parent: int
    """Its position among the nodes; -1 for the root."""
    p_value: float
    """Of the best split of these samples, adjusted for the tests beside and above it. NaN if there is none to try."""
    detectable: float
    is_class: bool


@dataclass(frozen=True, eq=False)
class Divider:
    """Grows the tree. The parts of a split share its alpha by size, which bounds the chance of any false split."""

    values: np.ndarray
    test: SplitTest
    alpha: float
    seed: int
    clusters: np.ndarray | None = None
    """If given, each of these stays whole."""
    n_genes: int = N_GENES
    _nodes: list[Node] = field(default_factory=list)

    def tree(self, rows: np.ndarray) -> list[Node]:
        """Give the nodes under these samples, each before its parts, and larger parts first."""
        self._nodes.clear()
        self._grow(rows, -1, 1.0, 0.0)
        return list(self._nodes)

    def _divisible(self, rows: np.ndarray) -> bool:
        return len(rows) >= 2 * self.test.min_size and (self.clusters is None or np.ptp(self.clusters[rows]) > 0)

    def _grow(self, rows: np.ndarray, parent: int, share: float, above: float) -> None:
        place = len(self._nodes)
        if not self._divisible(rows):
            self._nodes.append(Node(rows, parent, np.nan, np.nan, is_class=True))
            return
        # A split that no rotation reaches passes, however small its share.
        share = min(1, max(share, 1.001 / (self.alpha * (self.test.n_rotations + 1))))
        clusters = None if self.clusters is None else np.unique(self.clusters[rows], return_inverse=True)[1]
        components = Components.of(self.values[rows], self.n_genes)
        split = self.test(components, self.alpha * share, generator(self.seed, 1, place), clusters, nested=parent >= 0)
        p_value = min(1, max(above, split.p_value / share))
        is_class = p_value > self.alpha or split.p_value == 1
        self._nodes.append(Node(rows, parent, p_value, split.detectable, is_class))
        if is_class:
            return
        parts = sorted((rows[split.labels == side] for side in np.unique(split.labels)), key=lambda p: (-len(p), p[0]))
        n_divisible = sum(len(part) for part in parts if self._divisible(part))
        for part in parts:
            self._grow(part, place, share * len(part) / max(n_divisible, 1), p_value)


def leaf_labels(nodes: list[Node], n_samples: int) -> np.ndarray:
    """Number the classes in the order of the tree; -1 for a sample outside it."""
    labels = np.full(n_samples, -1)
    for number, node in enumerate(node for node in nodes if node.is_class):
        labels[node.rows] = number
    return labels
