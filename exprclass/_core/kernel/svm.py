"""Recursive elimination of the genes of a linear support vector machine."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .smo import solve


def elimination_counts(n_genes: int, step: float) -> list[int]:
    """Count the genes of each round: a share `step` of them, rounded down but at least one, goes each time."""
    counts = [n_genes]
    while counts[-1] > 1:
        counts.append(max(1, counts[-1] - max(1, int(step * counts[-1] + 1e-9))))
    return counts


class Round(NamedTuple):
    """One SVM of an elimination."""

    genes: np.ndarray
    weights: np.ndarray
    intercept: float

    def best(self, n_genes: int | None = None) -> np.ndarray:
        """Give the genes by falling absolute weight; in single precision, so that rounding breaks no tie."""
        return self.genes[np.argsort(-np.abs(self.weights).astype(np.float32), kind="stable")[:n_genes]]


def eliminate(profiles: np.ndarray, gram: np.ndarray, first: np.ndarray, C: float, step: float) -> Iterator[Round]:
    """Fit on `profiles` (gene, sample), whose Gram matrix is given, drop the lightest genes, and repeat down to one."""
    genes = places = np.arange(len(profiles))
    gram, part = gram.copy(), np.empty_like(gram)
    for n_kept in elimination_counts(len(genes), step)[1:]:
        coefficients, intercept = solve(gram, first, C)
        weights = (profiles @ coefficients)[places]
        yield Round(genes, weights, intercept)
        kept = _heaviest(weights, n_kept)
        dropped = profiles[places[~kept]]
        genes, places = genes[kept], places[kept]
        if 3 * len(places) < 2 * len(profiles) or n_kept < len(first) // 2:
            profiles, places = profiles[places], np.arange(n_kept)
        # A small Gram matrix made by subtraction would carry the rounding of the large one.
        if n_kept < len(first) // 2:
            np.matmul(profiles.T, profiles, out=gram)
        else:
            gram -= np.matmul(dropped.T, dropped, out=part)
    coefficients, intercept = solve(gram, first, C)
    yield Round(genes, profiles[places] @ coefficients, intercept)


def elimination_order(rounds: list[Round]) -> np.ndarray:
    """List the genes from the last survivor to the first dropped. Those that fell together go by absolute weight."""
    order, placed = [], np.zeros(len(rounds[0].genes), dtype=bool)
    for fit in reversed(rounds):
        fell = ~placed[fit.genes]
        order.append(Round(fit.genes[fell], fit.weights[fell], fit.intercept).best())
        placed[fit.genes] = True
    return np.concatenate(order)


def _heaviest(weights: np.ndarray, n_kept: int) -> np.ndarray:
    """Mask what `Round.best` would give, without sorting."""
    sizes = np.abs(weights).astype(np.float32)
    limit = np.partition(sizes, -n_kept)[-n_kept]
    kept = sizes > limit
    kept[np.flatnonzero(sizes == limit)[: n_kept - np.count_nonzero(kept)]] = True
    return kept
