"""Quantiles, at each point, of many rising curves: exact while the curves fit in memory, then from histograms."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np

from .. import compiled
from ..parallel import map_blocks, spans

_KEPT_VALUES = 2**27
_MAX_BINS = 1024


def curve_quantiles(
    blocks: Iterator[np.ndarray], shape: tuple[int, ...], quantiles: np.ndarray, n_jobs: int | None
) -> tuple[np.ndarray, float]:
    """Give (quantile, problem, point), and the widest bin or 0, for float32 blocks of (draw, problem, point)."""
    n_draws, width = shape[0], shape[1] * shape[2]
    n_kept = n_draws if n_draws * width <= _KEPT_VALUES else min(n_draws, max(_KEPT_VALUES // 8 // width, 64))
    kept, filled = np.empty((n_kept, *shape[1:]), dtype=np.float32), 0
    for block in blocks:
        part, spare = np.split(block, [n_kept - filled])
        kept[filled : filled + len(part)] = part
        if (filled := filled + len(part)) == n_kept < n_draws:
            break
    strips = list(product(range(shape[1]), spans(shape[2], max(64, 2**17 // n_kept))))
    by_strip = map_blocks(partial(_exact, kept, quantiles * (n_kept - 1)), strips, n_jobs, local=True)
    exact = np.concatenate(list(by_strip), axis=1)
    if n_kept == n_draws:
        return exact.reshape(-1, *shape[1:]), 0.0
    # The first draws show where each point's histogram must lie.
    reach = np.maximum(np.ptp(exact, axis=0), 1e-9)
    n_bins = int(np.clip(_KEPT_VALUES // 2 // width, 64, _MAX_BINS))
    start, step = exact.min(axis=0) - reach / 2, 2 * reach / n_bins
    counts = np.zeros((width, n_bins), dtype=np.int32)
    for block in chain([kept, spare], blocks):
        _tally(block.reshape(-1, width), start, 1 / step, counts)
    np.cumsum(counts, axis=1, out=counts)
    bins = np.array([(counts <= quantile * (n_draws - 1)).sum(axis=1) for quantile in quantiles])
    return (start + (bins + 0.5) * step).reshape(-1, *shape[1:]), float(step.max())


def _exact(kept: np.ndarray, places: np.ndarray, strip: tuple[int, slice]) -> np.ndarray:
    """Interpolate as np.quantile does, looking only at the few curves that come near each quantile along the strip."""
    curves = kept[:, strip[0], strip[1]]
    starts, ends = curves[:, 0].copy(), curves[:, -1].copy()
    lowest, highest = np.sort(starts), np.sort(ends)
    found = {}
    for place in set(places):
        first, second = int(np.floor(place)), int(np.ceil(place))
        under = ends < lowest[first]
        near = curves[np.flatnonzero(~under & (starts <= highest[second]))].T.copy()
        skipped = np.count_nonzero(under)
        near.partition(second - skipped, axis=1)
        below, above = near[:, : first - skipped + 1].max(axis=1), near[:, second - skipped].astype(float)
        found[place] = below + (above - below) * (place - first)
    return np.array([found[place] for place in places])


@compiled.loop
def _tally(block: Any, start: Any, scale: Any, counts: Any) -> None:
    for column in range(block.shape[1]):
        for row in range(block.shape[0]):
            place = (block[row, column] - start[column]) * scale[column]
            counts[column, int(min(max(place, 0.0), counts.shape[1] - 1.0))] += 1
