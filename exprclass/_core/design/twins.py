"""Samples whose values are so alike that they must come from one patient."""

from typing import NamedTuple

import numpy as np

from ..parallel import spans

MOST_SAMPLES = 10_000
"""The search compares every pair, so it is not made among more samples than this."""

_BLOCK_VALUES = 2**21


class _Rule(NamedTuple):
    """Two samples are twins if they are closer than `ratio` times the distance from each to its n-th neighbour."""

    neighbor: int
    ratio: float
    least_share: float
    """The rule counts only if it gives a twin to this share of the samples."""
    fewest_genes: int


_RULES = (
    _Rule(3, 0.1, 0, 10),  # copies
    _Rule(3, 0.5, 0, 50),  # replicates
    _Rule(3, 0.8, 0.3, 50),  # biopsies: real cohorts have a few pairs as close, but never so many
    _Rule(8, 0.75, 0.8, 50),  # many samples of every patient
)


def twin_groups(logs: np.ndarray) -> np.ndarray:
    """Number the samples (rows of complete log values), so that twins share a number."""
    n_samples, n_genes = logs.shape
    rules = [rule for rule in _RULES if n_genes >= rule.fewest_genes and 2 * rule.neighbor <= n_samples <= MOST_SAMPLES]
    if not rules:
        return np.arange(n_samples)
    neighbors, squares = _nearest(logs, max(rule.neighbor for rule in rules))
    linked = np.zeros(neighbors.shape, dtype=bool)
    for rule in rules:
        reach = rule.ratio**2 * squares[:, rule.neighbor - 1]
        close = squares < np.minimum(reach[:, None], reach[neighbors])
        if close.any(axis=1).mean() >= rule.least_share:
            linked |= close
    return _components(n_samples, np.nonzero(linked)[0], neighbors[linked])


def joined(*groupings: np.ndarray) -> np.ndarray:
    """Number the samples, so that those that share a number in any grouping do. -1 is in no group."""
    samples, leaders = [], []
    for codes in groupings:
        known = np.flatnonzero(codes >= 0)
        _, first, group = np.unique(codes[known], return_index=True, return_inverse=True)
        samples.append(known)
        leaders.append(known[first][group])
    return _components(len(groupings[0]), np.concatenate(samples), np.concatenate(leaders))


def _nearest(logs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Give each sample's nearest others and their squared distances, whatever the samples' overall level."""
    centred = (logs - logs.mean(axis=0)).astype(np.float32)
    centred -= centred.mean(axis=1, keepdims=True)
    norms = np.einsum("ij,ij->i", centred, centred)
    neighbors, nearest = np.empty((len(logs), count), dtype=int), np.empty((len(logs), count))
    for span in spans(len(logs), _BLOCK_VALUES // len(logs)):
        squares = norms[span, None] + norms - 2 * (centred[span] @ centred.T)
        np.fill_diagonal(squares[:, span], np.inf)
        places, rows = np.argpartition(squares, count - 1, axis=1)[:, :count], np.arange(len(squares))[:, None]
        neighbors[span] = places[rows, squares[rows, places].argsort(axis=1)]
        nearest[span] = squares[rows, neighbors[span]]
    # Copies differ by rounding alone, and must all be equally far apart.
    return neighbors, np.maximum(nearest, 1e-5 * norms.mean())


def _components(n_samples: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if (first == second).all():
        return np.arange(n_samples)
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(first)), (first, second)), shape=(n_samples, n_samples))
    return csgraph.connected_components(links, directed=False)[1].astype(int)
