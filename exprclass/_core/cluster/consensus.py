"""Consensus clustering: how often two samples share a cluster when the samples are drawn again."""

from collections.abc import Callable, Sequence
from functools import partial
from math import isqrt
from typing import NamedTuple

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from ..parallel import generator, map_blocks, spans
from .centroids import by_size
from .kmeans import best_partitions, kmeans_schedule, som_schedule
from .trees import cut

CDF_LEVELS = np.linspace(0, 1, 101)
AMBIGUOUS = (0.1, 0.9)
_DRAWS = 25

Clusterer = Callable[[np.ndarray, np.random.Generator], np.ndarray]
"""From the positions (draw, sample) to their labels (count of clusters, draw, sample)."""


class Stability(NamedTuple):
    """What one consensus matrix says."""

    labels: np.ndarray
    stability: np.ndarray
    """Each sample's mean consensus with the others of its cluster. NaN if it is alone."""
    order: np.ndarray
    """Each sample's place in the tree of the consensus."""
    cdf: np.ndarray
    area: float
    pac: float
    agreement: float
    """The adjusted Rand index between the labels and the subsets' clusters, pooled: 0 by chance, for any number."""


def centre_clusterer(points: np.ndarray, counts: Sequence[int], n_init: int, *, on_grid: bool) -> Clusterer:
    """Cluster by k-means, or by a map on the squarest grid of each size, from randomly chosen samples."""
    schedules = [som_schedule(_squarest(count)) if on_grid else kmeans_schedule(count) for count in counts]
    return partial(_by_centres, points, schedules, n_init)


def tree_clusterer(distances: np.ndarray, counts: Sequence[int], linkage: str) -> Clusterer:
    """Cluster by cutting one tree at each count. `distances` are condensed."""
    return partial(_by_tree, squareform(distances), np.asarray(counts), linkage)


def consensus_matrices(
    cluster: Clusterer, n_samples: int, n_drawn: int, n_resamples: int, seed: int, n_jobs: int | None
) -> np.ndarray:
    """Give (count, sample, sample): the share of their common draws that put two samples in one cluster.

    NaN for two that were never drawn together.
    """
    draw = partial(_draw, cluster, n_samples, n_drawn, seed)
    labels = np.concatenate(list(map_blocks(draw, spans(n_resamples, _DRAWS), n_jobs, "Resampling")), axis=1)
    drawn = (labels[0] >= 0).astype(np.float32)
    matrices = np.zeros((len(labels), n_samples, n_samples))
    for together, drawn_labels in zip(matrices, labels, strict=True):
        for label in range(drawn_labels.max() + 1):
            members = (drawn_labels == label).astype(np.float32)
            together += members.T @ members
    with np.errstate(invalid="ignore"):
        matrices /= drawn.T @ drawn
    matrices[:, np.arange(n_samples), np.arange(n_samples)] = 1
    return matrices


def stability(matrix: np.ndarray, n_clusters: int) -> Stability:
    """Cut the average-linkage tree of one consensus matrix, and measure how clear-cut the matrix is."""
    pairs = squareform(matrix, checks=False)
    known = np.sort(pairs[~np.isnan(pairs)])
    tree = hierarchy.linkage(1 - np.where(np.isnan(pairs), known.mean(), pairs), "average")
    labels = by_size(cut(tree, [n_clusters])[0])
    fellows = (labels[:, None] == labels) & ~np.isnan(matrix) & ~np.eye(len(labels), dtype=bool)
    with np.errstate(invalid="ignore"):
        by_sample = matrix.sum(axis=1, where=fellows) / fellows.sum(axis=1)
    cdf = np.searchsorted(known, CDF_LEVELS + 1e-12) / len(known)
    pac = float(np.mean((known > AMBIGUOUS[0]) & (known < AMBIGUOUS[1])))
    in_draws, in_labels = known.mean(), fellows.sum() / (2 * len(known))
    by_chance, in_both = in_draws * in_labels, matrix.sum(where=fellows) / (2 * len(known))
    agreement = (in_both - by_chance) / (((in_draws + in_labels) / 2 - by_chance) or 1)
    return Stability(labels, by_sample, np.argsort(hierarchy.leaves_list(tree)), cdf, 1 - in_draws, pac, agreement)


def _squarest(n_nodes: int) -> tuple[int, int]:
    rows = max(rows for rows in range(1, isqrt(n_nodes) + 1) if n_nodes % rows == 0)
    return rows, n_nodes // rows


def _draw(cluster: Clusterer, n_samples: int, n_drawn: int, seed: int, span: slice) -> np.ndarray:
    rng = generator(seed, span.start)
    chosen = np.sort(rng.random((span.stop - span.start, n_samples)).argsort(axis=1)[:, :n_drawn], axis=1)
    found = cluster(chosen, rng)
    labels = np.full((*found.shape[:2], n_samples), -1, dtype=np.int32)
    labels[:, np.arange(len(chosen))[:, None], chosen] = found
    return labels


def _by_centres(
    points: np.ndarray, schedules: list[np.ndarray], n_init: int, chosen: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    subsets, found = points[chosen], []
    for schedule in schedules:
        draws = rng.random((len(chosen), n_init, schedule.shape[1]))
        found.append(best_partitions(subsets, schedule, draws, spread=False)[0])
    return np.array(found)


def _by_tree(
    distances: np.ndarray, counts: np.ndarray, linkage: str, chosen: np.ndarray, _: np.random.Generator
) -> np.ndarray:
    upper = chosen[0, :, None] < chosen[0]
    trees = (hierarchy.linkage(distances.take(drawn, 0).take(drawn, 1)[upper], linkage) for drawn in chosen)
    return np.stack([cut(tree, counts) for tree in trees], axis=1)
