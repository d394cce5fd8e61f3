"""Permutations of class labels: all of them if they are few, otherwise a seeded sample."""

from collections.abc import Iterator
from itertools import combinations, product
from math import lgamma, log

import numpy as np

from ..options import check_count
from ..parallel import generator, spans

ALPHA = 0.05
"""The level at which a test is said to pass."""
_DRAW = 128


class Permutations:
    """Relabellings other than the observed one, shuffled within `strata`.

    The `units` are patients, say. Those whose samples have one label swap it as wholes; in the others, the labels
    are shuffled among the unit's own samples. Permutation number i is the same however the job is cut into blocks.
    """

    def __init__(
        self,
        labels: np.ndarray,
        n_perms: int,
        seed: int,
        strata: np.ndarray | None = None,
        units: np.ndarray | None = None,
    ) -> None:
        n_perms = check_count("n_perms", n_perms, 0)
        self._unit, self._labels, self._strata = _exchangeable(labels, strata, units)
        self._seed = seed
        if n_perms and not self._strata:
            raise ValueError(
                "The strata leave nothing to permute: each holds samples of one class only, so class and stratum "
                "cannot be told apart in these samples. Pass strata=None, or add samples that break the tie."
            )
        log_total = sum(_log_arrangements(self._labels[places]) for places in self._strata)
        self.exact = n_perms > 0 and log_total < log(n_perms + 1.5)
        self._all = self._enumerate() if self.exact else None
        self._latest = -1, np.empty(0)
        self.n = n_perms if self._all is None else len(self._all)

    def blocks(self, size: int) -> list[slice]:
        """Cut the permutations into spans of about this size."""
        return spans(self.n, size if size < _DRAW else size - size % _DRAW)

    def __getitem__(self, span: slice) -> np.ndarray:
        """Give the labels (permutation, sample) of a span."""
        if self._all is not None:
            return self._all[span][:, self._unit]
        first = span.start // _DRAW
        drawn = np.concatenate([self._draw(number) for number in range(first, -(-span.stop // _DRAW))])
        return drawn[span.start - first * _DRAW : span.stop - first * _DRAW].take(self._unit, axis=1)

    def p_value(self, n_as_extreme: np.ndarray) -> np.ndarray:
        """Count the observed labelling as one of the arrangements. With all of them, that is the exact p-value."""
        return (n_as_extreme + 1) / (self.n + 1)

    def _draw(self, number: int) -> np.ndarray:
        # Small blocks ask for the same draw again and again.
        latest, drawn = self._latest
        if latest != number:
            rng, drawn = generator(self._seed, 0, number), np.tile(self._labels, (_DRAW, 1))
            for places in self._strata:
                drawn[:, places] = rng.permuted(drawn[:, places], axis=1)
            self._latest = number, drawn
        return drawn

    def _enumerate(self) -> np.ndarray:
        within = [list(_arrangements(self._labels[places])) for places in self._strata]
        shuffled = np.array([np.concatenate(parts) for parts in product(*within)])
        labels = np.tile(self._labels, (len(shuffled), 1))
        labels[:, np.concatenate(self._strata)] = shuffled
        return labels[(labels != self._labels).any(axis=1)]


def empirical_p(observed: float | np.ndarray, null: np.ndarray) -> float:
    """Give the share of values, the observed one among them, that reach it but for rounding."""
    return float((np.sum(null >= observed - 1e-12) + 1) / (len(null) + 1))


def varies_within(labels: np.ndarray, strata: np.ndarray) -> bool:
    """Tell whether any stratum holds two labels. If none does, there is nothing to permute within them."""
    return np.unique(np.stack([labels, strata]), axis=1).shape[1] > len(np.unique(strata))


def are_nested(first: np.ndarray, second: np.ndarray, samples_a_level: int) -> bool:
    """Tell whether, where neither code is -1, the levels of either determine those of the other.

    With fewer than so many samples a level, on average, that could be chance.
    """
    codes = np.stack([first, second])[:, (first >= 0) & (second >= 0)]
    n_levels, n_pairs = [len(np.unique(row)) for row in codes], np.unique(codes, axis=1).shape[1]
    return min(n_levels) > 1 and n_pairs == max(n_levels) and codes.shape[1] >= samples_a_level * n_pairs


def too_few_to_pass(p_value: float, n_perms: int) -> bool:
    """Tell whether the real labels beat all permutations, and those were too few to reach `ALPHA`."""
    return n_perms > 0 and ALPHA < p_value < 1.5 / (n_perms + 1)


def crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the combinations of two arrays of codes, none of which is negative."""
    return np.unique(first.astype(np.int64) * (int(second.max()) + 1) + second, return_inverse=True)[1]


def log_arrangements(labels: np.ndarray, strata: np.ndarray | None, units: np.ndarray | None) -> float:
    """Give the natural log of the number of labellings that `Permutations` draws from."""
    _, labels, groups = _exchangeable(labels, strata, units)
    return sum(_log_arrangements(labels[places]) for places in groups)


def _exchangeable(
    labels: np.ndarray, strata: np.ndarray | None, units: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Give each sample's block (what moves as one), the blocks' labels, and the sets of blocks that swap labels."""
    blocks = np.arange(len(labels))
    strata = np.zeros(len(labels), dtype=int) if strata is None else strata
    if units is not None:
        _, first, units = np.unique(units, return_index=True, return_inverse=True)
        mixed = np.isin(units, units[labels != labels[first][units]])
        strata = crossed(np.where(mixed, units + 1, 0), strata)
        _, first, blocks = np.unique(
            np.where(mixed, len(first) + blocks, units), return_index=True, return_inverse=True
        )
        labels, strata = labels[first], strata[first]
    members = (np.flatnonzero(strata == stratum) for stratum in np.unique(strata))
    return blocks, labels, [places for places in members if np.ptp(labels[places]) > 0]


def _log_arrangements(labels: np.ndarray) -> float:
    return lgamma(len(labels) + 1) - sum(lgamma(size + 1) for size in np.bincount(labels))


def _arrangements(labels: np.ndarray) -> Iterator[np.ndarray]:
    others = labels[labels != labels[0]]
    if not len(others):
        yield labels
        return
    for rest in _arrangements(others):
        for places in combinations(range(len(labels)), len(others)):
            arranged = np.full_like(labels, labels[0])
            arranged[list(places)] = rest
            yield arranged
