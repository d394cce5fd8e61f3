"""Hierarchical clustering with missing values, and cuts of its trees."""

from typing import Any

import numpy as np

from .. import compiled
from ..kernel.coordinates import column_means
from ..kernel.weighted_sums import MISSING, SQUARES, TOTAL, weighted_sums
from ..memory import require_memory
from ..messages import listed
from ..options import check_choice
from ..parallel import map_blocks, spans

METRICS = ("correlation", "uncentered", "euclidean")
LINKAGES = ("average", "complete", "single", "weighted", "ward", "centroid", "median")
MIN_SHARED = 3
_BLOCK_VALUES, _BLOCK_ROWS = 2**21, 384


def check_method(metric: str | None, linkage: str) -> str:
    """Refuse an unknown or senseless combination, and give the metric: by default correlation, where it can be."""
    check_choice("linkage", linkage, LINKAGES)
    needs_euclidean = linkage in ("ward", "centroid", "median")
    if metric is None:
        return "euclidean" if needs_euclidean else "correlation"
    check_choice("metric", metric, METRICS)
    if needs_euclidean and metric != "euclidean":
        raise ValueError(f"linkage={linkage!r} is defined for metric='euclidean' only. Use that, or linkage='average'.")
    return metric


def measurable(values: np.ndarray, metric: str) -> np.ndarray:
    """Tell which rows have a distance: they need values, and for a correlation these must vary."""
    high, low = np.fmax.reduce(values, axis=1), np.fmin.reduce(values, axis=1)
    return {"correlation": high > low, "uncentered": (high > 0) | (low < 0), "euclidean": ~np.isnan(high)}[metric]


def check_enough(usable: np.ndarray, names: np.ndarray, noun: str, needed: int) -> None:
    """Refuse to make more clusters than there are measurable rows."""
    if usable.sum() < needed:
        cause = "" if usable.all() else f" These are constant or have no values: {listed(names[~usable])}."
        raise ValueError(f"This needs at least {needed} {noun}s to cluster, and there are {usable.sum()}.{cause}")


def pair_distances(values: np.ndarray, metric: str, noun: str = "sample") -> np.ndarray:
    """Give the distances between measurable rows in SciPy's condensed form, each over the columns that both have.

    A pair that shares too little to tell gets the largest distance of any other pair.
    """
    n = len(values)
    require_memory(
        8 * n**2,
        f"A tree of {n:,} {noun}s, with a distance for every pair,",
        f"Choose fewer with mask_{'obs' if noun == 'sample' else 'var'}=, or use ec.tl.kmeans or ec.tl.som.",
    )
    if metric != "uncentered":
        values = values - (column_means(values) if metric == "euclidean" else column_means(values.T)[:, None])
    missing = np.isnan(values)
    filled_in = np.where(missing, 0, values) if missing.any() else values
    whole = np.stack([filled_in.sum(axis=1), np.einsum("ij,ij->i", filled_in, filled_in), missing.sum(axis=1)])
    distances = np.empty(n * (n - 1) // 2)

    def fill(rows: slice) -> bool:
        block = _block(values, filled_in, missing, whole, rows, metric)
        upper = block[np.arange(block.shape[1]) > np.arange(len(block))[:, None]]
        distances[rows.start * (2 * n - rows.start - 1) // 2 :][: len(upper)] = upper
        return bool(np.isnan(upper).any())

    if sum(map_blocks(fill, spans(n, min(_BLOCK_VALUES // n, max(n // 8, _BLOCK_ROWS))), local=True)):
        distances[np.isnan(distances)] = np.fmax.reduce(distances, initial=0)
    return distances


def _block(
    values: np.ndarray, filled_in: np.ndarray, missing: np.ndarray, whole: np.ndarray, rows: slice, metric: str
) -> np.ndarray:
    """Measure some rows against themselves and all later ones. `whole` has each row's total, squares and NaNs."""
    later, width = slice(rows.start, None), values.shape[1]
    products = filled_in[rows] @ filled_in[later].T
    own, other = whole[:, rows, None], whole[:, None, later]
    own_squares, other_squares, shared = own[SQUARES], other[SQUARES], np.array(width)
    own_spent = other_spent = np.zeros(())
    with np.errstate(invalid="ignore", divide="ignore"):
        if whole[MISSING].any():
            # What a pair shares is each row less its values where the other is missing.
            own_lost = _at_missing(values[rows], missing[later]).transpose(1, 2, 0)
            other_lost = _at_missing(values[later], missing[rows]).swapaxes(0, 1)
            shared = width - own[MISSING] - other[MISSING] + (own_lost[MISSING] if len(own_lost) > MISSING else 0)
            own_spent, other_spent = own_lost[SQUARES], other_lost[SQUARES]
            if metric == "correlation":
                first, second = own[TOTAL] - own_lost[TOTAL], other[TOTAL] - other_lost[TOTAL]
                products -= first * second / np.where(shared < MIN_SHARED, np.nan, shared)
                own_spent, other_spent = own_spent + first**2 / shared, other_spent + second**2 / shared
        if metric == "euclidean":
            squares = _beyond_rounding(own_squares + other_squares, own_spent + other_spent + 2 * products)
            return np.sqrt(squares / np.where(shared > 0, shared / width, np.nan))
        lengths = np.sqrt(_beyond_rounding(own_squares, own_spent) * _beyond_rounding(other_squares, other_spent))
        return _beyond_rounding(np.ones(1), products / np.where(lengths > 0, lengths, np.nan))


def _at_missing(values: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Sum each row of values over the columns that each row of the mask marks: (mask row, plane, row of values)."""
    return weighted_sums(missing, np.zeros(len(values)), values.T)[..., : len(values)]


def _beyond_rounding(whole: np.ndarray, part: np.ndarray) -> np.ndarray:
    difference = whole - part
    return np.where(difference < 1e-13 * whole, 0, difference)


def cut(tree: np.ndarray, n_clusters: Any) -> np.ndarray:
    """Give labels (count, leaf) after undoing the last merges of a linkage matrix, for each count of clusters.

    Identical leaves stay together, even if that leaves fewer clusters. SciPy's cuts go by height, and so give other
    counts wherever heights are tied or out of order.
    """
    labels = np.zeros((len(n_clusters), 2 * len(tree) + 1), dtype=np.int64)
    _undo(tree, np.minimum(n_clusters, 1 + np.count_nonzero(tree[:, 2])), labels)
    return labels[:, : len(tree) + 1]


@compiled.loop
def _undo(tree: Any, n_clusters: Any, labels: Any) -> None:
    for row in range(len(n_clusters)):
        for undone in range(len(tree)):
            merge = len(tree) - 1 - undone
            own = labels[row, len(tree) + 1 + merge]
            labels[row, int(tree[merge, 0])] = own
            labels[row, int(tree[merge, 1])] = undone + 1 if undone + 1 < n_clusters[row] else own
