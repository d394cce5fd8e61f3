"""Samples whose values are so alike that they must come from one patient."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from .. import matrix
from ..parallel import spans
from ..testing.permutations import crossed

MOST_SAMPLES = 10_000
"""The search compares every pair, so it is not made among more samples than this."""
FEWEST_PATIENTS = 3

_FEWEST_ALIKE = 14


class _Rule(NamedTuple):
    """A distance is measured against that from each of the two samples to its n-th neighbour.

    If at least a `share` of the samples have another within `ratio` of that, all pairs within `linking` are twins.
    """

    neighbor: int
    ratio: float
    share: float
    linking: float
    fewest_genes: int = 50


# Real cohorts have a few pairs that are fairly close, but never many.
_RULES = (
    _Rule(3, 0.1, 0, 0.1, fewest_genes=10),  # copies
    _Rule(3, 0.5, 0, 0.5),  # replicates
    _Rule(8, 0.33, 0, 0.4),  # many replicates
    _Rule(3, 0.8, 0.3, 0.85),  # two biopsies of many patients
    _Rule(3, 0.92, 0.75, 0.94),  # two unlike samples of nearly all
    _Rule(8, 0.8, 0.8, 0.88),  # many samples of nearly all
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
        reach = squares[:, rule.neighbor - 1]
        ratios = np.sqrt(squares / np.minimum(reach[:, None], reach[neighbors]))
        needed = max(rule.share * n_samples, _FEWEST_ALIKE) if rule.share else 1
        if np.sum(ratios.min(axis=1) < rule.ratio) >= needed:
            linked |= ratios < rule.linking
    return _components(n_samples, np.nonzero(linked)[0], neighbors[linked])


def without_tight_groups(
    twins: np.ndarray, labels: np.ndarray, train: np.ndarray, conditions: list[np.ndarray]
) -> np.ndarray:
    """Part the supposed twins that are alike only as members of a small class, or of its part in one batch.

    `conditions` are the codes of batches and other factors, with -1 for none.
    """
    pairs = np.unique(np.stack([labels[train], twins[train]]), axis=1)
    tight = np.isin(twins, twins[train][np.bincount(pairs[0])[labels[train]] < FEWEST_PATIENTS])
    cells = reduce(crossed, [codes.astype(int) + 1 for codes in conditions], labels + 1)
    sizes, alike = np.bincount(cells)[cells], np.bincount(twins)[twins] > 1
    together = crossed(cells, twins)
    fills_cell = (np.bincount(together)[together] == sizes) & (sizes > 1)
    # A pair may be alone in its cell by chance. Most pairs cannot be.
    if fills_cell.sum() > alike.sum() / 2:
        tight |= np.isin(twins, twins[fills_cell])
    return np.where(tight, len(twins) + np.arange(len(twins)), twins)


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
    for span in spans(len(logs), matrix.CHUNK_VALUES // len(logs)):
        squares = norms[span, None] + norms - 2 * (centred[span] @ centred.T)
        np.fill_diagonal(squares[:, span], np.inf)
        places, rows = np.argpartition(squares, count - 1, axis=1)[:, :count], np.arange(len(squares))[:, None]
        neighbors[span] = places[rows, squares[rows, places].argsort(axis=1)]
        nearest[span] = squares[rows, neighbors[span]]
    # Copies differ by rounding alone, and must all be equally far apart.
    return neighbors, np.maximum(nearest, 1e-5 * norms.mean() + 1e-30)


def _components(n_samples: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if (first == second).all():
        return np.arange(n_samples)
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(first)), (first, second)), shape=(n_samples, n_samples))
    return csgraph.connected_components(links, directed=False)[1].astype(int)
