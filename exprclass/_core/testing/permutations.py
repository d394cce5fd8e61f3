"""Permutations of class labels: all of them if they are few, otherwise a seeded sample."""

from collections.abc import Iterator
from itertools import combinations, product
from math import lgamma, log

import numpy as np

from ..options import check_count
from ..parallel import generator, spans

_DRAW = 128


class Permutations:
    """Relabellings other than the observed one, shuffled within `strata`.

    Samples that share one of the `units`, such as a patient, keep a common label. Permutation number i is the same
    however the job is cut into blocks.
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
        _, first, self._unit = np.unique(
            np.arange(len(labels)) if units is None else units, return_index=True, return_inverse=True
        )
        self._labels, self._seed = labels[first], seed
        strata = np.zeros(len(first), dtype=int) if strata is None else strata[first]
        members = (np.flatnonzero(strata == stratum) for stratum in np.unique(strata))
        self._strata = [places for places in members if np.ptp(self._labels[places]) > 0]
        if n_perms and not self._strata:
            raise ValueError(
                "The strata leave nothing to permute: each holds samples of one class only, so class and stratum "
                "cannot be told apart in these samples. Leave strata= out, or add samples that break the tie."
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
    """Give the share of figures, the observed one among them, that reach it but for rounding."""
    return float((np.sum(null >= observed - 1e-12) + 1) / (len(null) + 1))


def varies_within(labels: np.ndarray, strata: np.ndarray) -> bool:
    """Tell whether any stratum holds two labels. If none does, there is nothing to permute within them."""
    return np.unique(np.stack([labels, strata]), axis=1).shape[1] > len(np.unique(strata))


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
