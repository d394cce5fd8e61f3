"""Self-organizing maps and k-means on values that may be missing."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..kernel.coordinates import coordinates
from ..kernel.scores import set_moments
from ..kernel.sums import Kernel
from ..matrix import Matrix
from ..memory import require_memory
from ..messages import counted
from ..options import check_count
from ..parallel import generator, map_blocks, spans
from .kmeans import best_partitions, first_least, kmeans_schedule, som_schedule

_BLOCK_VALUES = 2**20
_BLOCK_WORK = 2**21
_SETTLING_STEPS = 10


class Partition(NamedTuple):
    """Points around centres."""

    centres: np.ndarray
    """(node, feature). NaN for an empty node."""
    spreads: np.ndarray
    """The SD of each node's points, like the centres."""
    labels: np.ndarray
    """Each point's nearest node; -1 if it has no value."""
    distances: np.ndarray
    """To that node."""


def check_grid(grid: Any) -> tuple[int, int]:
    """Refuse anything but two counts."""
    if not isinstance(grid, tuple | list | np.ndarray) or len(grid) != 2:
        raise ValueError(f"grid must be (rows, columns), such as (2, 2), not {grid!r}.")
    return check_count("The grid's rows", grid[0]), check_count("The grid's columns", grid[1])


def fit_centres(
    values: np.ndarray,
    layout: tuple[int, int] | int,
    n_init: int,
    seed: int,
    n_jobs: int | None = None,
    noun: str = "sample",
) -> Partition:
    """Cluster the rows: on a grid by a self-organizing map, or into a number of clusters by k-means."""
    n_nodes = int(np.prod(layout))
    missing = np.isnan(values)
    seen = ~missing.all(axis=1)
    if n_nodes > seen.sum():
        asked = f"A grid of {layout[0]} x {layout[1]}" if isinstance(layout, tuple) else f"n_clusters={layout}"
        raise ValueError(
            f"{asked} asks for more clusters than there are {noun}s: {counted(int(seen.sum()), noun)} with values. "
            "Ask for fewer."
        )
    require_memory(8 * 64 * n_nodes**2, f"A map of {n_nodes:,} nodes", "Ask for fewer.")
    rows = values if seen.all() else values[seen]
    points = coordinates(rows)
    schedule = som_schedule(layout) if isinstance(layout, tuple) else kmeans_schedule(layout)
    draws = generator(seed).random((check_count("n_init", n_init), n_nodes))
    blocks = [draws[None, span] for span in spans(n_init, _BLOCK_WORK // max(1, points.size * n_nodes))]
    found = list(map_blocks(partial(best_partitions, points[None], schedule), blocks, n_jobs, "Starts"))
    best = found[first_least(np.concatenate([error for _, error in found]))][0][0]
    labels = np.full(len(values), -1)
    labels[seen] = _oriented(best, layout) if isinstance(layout, tuple) else by_size(best)
    # The search saw missing values at the mean, and perhaps only leading components. These steps see the values.
    kernel = Kernel(Matrix.of(values))
    for _ in range(_SETTLING_STEPS):
        centres, spreads = _cluster_moments(kernel, labels, n_nodes)
        before = labels
        labels, distances = nearest(values, centres)
        if np.array_equal(labels, before):
            break
    else:
        spreads = _cluster_moments(kernel, labels, n_nodes)[1]
    return Partition(centres, spreads, labels, distances)


def _cluster_moments(kernel: Kernel, labels: np.ndarray, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """Give each cluster's means and SDs. A feature that a whole cluster lacks is put at the mean of all rows."""
    members = labels == np.arange(n_clusters)[:, None]
    counts, means, variances = set_moments(kernel, members)
    with np.errstate(invalid="ignore"):
        overall = np.nansum(counts * means, axis=0) / counts.sum(axis=0)
        spreads = np.sqrt(np.where(counts > 1, variances * (counts - 1), 0) / counts)
    return np.where((counts == 0) & members.any(axis=1, keepdims=True), overall, means), spreads


def centre_distances(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Give Euclidean distances (row, node) over the features that a row has, scaled up to all of them."""
    filled = ~np.isnan(centres).all(axis=1)
    known = ~np.isnan(centres[filled]).any(axis=0)
    origin = centres[filled].mean(axis=0)
    offsets = np.where(known, centres[filled] - origin, 0)
    distances, offset_squares = np.full((len(values), len(centres)), np.nan), offsets**2

    def measure(span: slice) -> None:
        block = values[span] - origin
        missing = np.isnan(block)
        lengths, share = offset_squares.sum(axis=1), 1.0
        if missing.any():
            block[missing] = 0
            lengths, share = ~missing @ offset_squares.T, (~missing).sum(axis=1, keepdims=True) / known.sum()
        squares = np.einsum("ij,ij->i", block, block)[:, None] - 2 * (block @ offsets.T) + lengths
        with np.errstate(invalid="ignore"):
            distances[span, filled] = np.sqrt(np.maximum(squares, 0) / share)

    list(map_blocks(measure, spans(len(values), _BLOCK_VALUES // values.shape[1]), local=True))
    return distances


def nearest(values: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's nearest node and the distance to it: -1 and NaN for a row without values."""
    distances = centre_distances(values, centres)
    least = np.fmin.reduce(distances, axis=1)
    return np.where(np.isnan(least), -1, (distances == least[:, None]).argmax(axis=1)), least


def by_size(labels: np.ndarray) -> np.ndarray:
    """Number the clusters from the largest down; those of one size by their first member."""
    _, first, codes, sizes = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
    return np.argsort(np.lexsort((first, -sizes)))[codes]


def _oriented(labels: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """Choose one of a map's mirror images, so that the same map gets the same numbers from any start."""
    nodes = np.arange(grid[0] * grid[1]).reshape(grid)
    turns = (nodes, nodes.T) if grid[0] == grid[1] else (nodes,)
    images = np.array([turn[::down, ::across].ravel() for turn in turns for down in (1, -1) for across in (1, -1)])
    return np.array(min(images[:, labels].tolist()))
