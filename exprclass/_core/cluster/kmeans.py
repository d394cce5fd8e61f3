"""The search for the partition with the least sum of squares: batch SOM steps, then Hartigan's moves."""

from typing import Any

import numpy as np

from .. import compiled

_STEPS = 8
_MAX_SWEEPS = 100
_SETTLED = 1e-5
_ROUNDING = 1e-11


def grid_places(grid: tuple[int, int]) -> np.ndarray:
    """Give each node's (row, column). Nodes are numbered row by row."""
    return np.indices(grid).reshape(2, -1).T


def som_schedule(grid: tuple[int, int]) -> np.ndarray:
    """Give (step, node, node): how much each node listens to each other, while the radius shrinks to 0."""
    places = grid_places(grid)
    squares = ((places[:, None] - places) ** 2).sum(axis=2)
    start = max(1, max(grid) / 2)
    radii = np.linspace(start, 0, int(_STEPS * min(start**2, 4)), endpoint=False)
    return np.exp(-np.minimum(squares / (2 * radii[:, None, None] ** 2), 300))


def kmeans_schedule(n_clusters: int) -> np.ndarray:
    """Give the schedule without steps: k-means is a map whose nodes ignore each other."""
    return np.empty((0, n_clusters, n_clusters))


def best_partitions(
    points: np.ndarray, schedule: np.ndarray, draws: np.ndarray, *, spread: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Give the labels and sum of squares of the best start, for each set of points (set, point, axis) near the origin.

    `draws` (set, start, node) are uniform numbers that choose the first centres: far apart if `spread` (k-means++),
    and otherwise any distinct points. A node stays empty only if there are too few distinct points.
    """
    labels, errors = partitions(points, schedule, draws, spread=spread)
    best = np.arange(len(points)), first_least(errors)
    return labels[best], errors[best]


def partitions(
    points: np.ndarray, schedule: np.ndarray, draws: np.ndarray, *, spread: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Give the labels (set, start, point) and sums of squares of every start. See `best_partitions`."""
    points = np.ascontiguousarray(points)
    lengths = np.einsum("ijk,ijk->ij", points, points)[:, None]
    negligible = _ROUNDING * lengths.mean(axis=2, keepdims=True)
    labels, n_nodes = _seeded(points, lengths, draws, spread, negligible), draws.shape[2]
    for weights in schedule:
        sums, sizes = added_up(points, labels, n_nodes)
        labels = _assigned(points, weights @ sums / (weights @ sizes), negligible)
    sums, sizes = added_up(points, labels, n_nodes)
    errors = np.empty(draws.shape[:2])
    _hartigan(points, labels, sums / np.maximum(sizes, 1), sizes[..., 0], negligible.ravel(), errors)
    return labels, errors


def first_least(errors: np.ndarray) -> np.ndarray:
    """Find, along the last axis, the first error that is least but for rounding."""
    return np.argmax(errors <= errors.min(axis=-1, keepdims=True) * (1 + 1e-9), axis=-1)


def _seeded(
    points: np.ndarray, lengths: np.ndarray, draws: np.ndarray, spread: bool, negligible: np.ndarray
) -> np.ndarray:
    """Choose a point for each node, and give labels (set, start, point) by the nearest of those."""
    nearest = np.full((*draws.shape[:2], points.shape[1]), np.inf)
    labels, chances = np.zeros(nearest.shape, dtype=np.int64), np.ones(nearest.shape)
    for node in range(draws.shape[2]):
        edges = chances.cumsum(axis=2)
        chosen = np.argmax(edges > edges[..., -1:] * draws[..., node, None], axis=2)
        sets = np.arange(len(points))[:, None]
        squares = lengths + lengths[sets, 0, chosen, None] - 2 * points[sets, chosen] @ points.mT
        closer = squares < nearest - negligible
        nearest, labels = np.where(closer, squares, nearest), np.where(closer, node, labels)
        chances[:] = (nearest > negligible) * (nearest if spread else 1.0)
    return labels


def added_up(points: np.ndarray, labels: np.ndarray, n_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the sums (set, start, node, axis) of each node's points, and their number (set, start, node, 1)."""
    members = (labels[:, :, None] == np.arange(n_nodes)[:, None]).astype(float)
    sums = members.reshape(len(points), -1, points.shape[1]) @ points
    return sums.reshape(*members.shape[:3], points.shape[2]), members.sum(axis=3, keepdims=True)


def _assigned(points: np.ndarray, centres: np.ndarray, negligible: np.ndarray) -> np.ndarray:
    """Give each point the first node that is nearest but for rounding."""
    flat = centres.reshape(len(points), centres.shape[1] * centres.shape[2], -1)
    costs = (-2 * flat @ points.mT).reshape(*centres.shape[:3], -1)
    costs += np.square(centres).sum(axis=3, keepdims=True)
    farther = costs > (costs.min(axis=2) + negligible)[:, :, None]
    return np.logical_and.accumulate(farther, axis=2).sum(axis=2)


@compiled.summing_part
def _square(first: Any, row: int, second: Any, other: int) -> float:
    total = 0.0
    for axis in range(first.shape[1]):
        step = first[row, axis] - second[other, axis]
        total += step * step
    return total


@compiled.loop
def _hartigan(stack: Any, all_labels: Any, all_centres: Any, all_sizes: Any, negligible: Any, errors: Any) -> None:
    """Move one point at a time while that lowers the sum of squares."""
    for task in range(errors.size):
        place, start = task // errors.shape[1], task % errors.shape[1]
        points, labels = stack[place], all_labels[place, start]
        centres, sizes = all_centres[place, start], all_sizes[place, start]
        for _ in range(_MAX_SWEEPS):
            error = gain = 0.0
            for point in range(len(points)):
                old = new = labels[point]
                if sizes[old] == 1:
                    continue
                square = _square(points, point, centres, old)
                error += square
                saved = square * sizes[old] / (sizes[old] - 1)
                least = saved - negligible[place]
                for node in range(len(centres)):
                    if node != old:
                        cost = _square(points, point, centres, node) * sizes[node] / (sizes[node] + 1)
                        if cost < least:
                            least, new = cost, node
                if new != old:
                    gain += saved - least
                    labels[point] = new
                    sizes[old] -= 1
                    sizes[new] += 1
                    leave, join = 1 / sizes[old], 1 / sizes[new]
                    for axis in range(points.shape[1]):
                        centres[old, axis] -= leave * (points[point, axis] - centres[old, axis])
                        centres[new, axis] += join * (points[point, axis] - centres[new, axis])
            errors[place, start] = error - gain
            if gain <= _SETTLED * error:
                break
