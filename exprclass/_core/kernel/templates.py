"""Correlate samples with templates, and choose where to cut the correlations."""

from typing import Any

import numpy as np

from .. import compiled
from ..matrix import Matrix

MIN_SHARE = 1 / 3
"""A sample that has values for less than this share of a template's genes gets no score."""
_CACHED = 2**20
_FLAT = 1e-12
_TIE = 1e-9


def template_scores(
    x: Matrix, samples: np.ndarray, markers: np.ndarray, templates: np.ndarray, counts: np.ndarray | None = None
) -> np.ndarray:
    """Correlate each fit's samples (fit, m) with its template (fit, k) on its markers (fit, k): (fit, m, count).

    Each of the rising `counts` uses so many leading genes; by default there is one, of all. Missing values are left
    out pair by pair. A flat profile, or one with too few values, gives NaN.
    """
    counts = np.array([markers.shape[1]]) if counts is None else counts
    # Many samples for each fit would each miss the cache, for genes that lie all over their row.
    values, rows, markers = x.holding(markers, compact=samples.shape[-1] * 16 > x.shape[0] > _CACHED // x.shape[1])
    samples = np.broadcast_to(rows[samples], (len(markers), samples.shape[-1]))
    scores = np.empty((*samples.shape, len(counts)))
    positions = (np.array(given, dtype=np.uint64, order="C") for given in (samples, markers, counts))
    _correlate(values, *positions, np.array(np.broadcast_to(templates, markers.shape), np.float64, order="C"), scores)
    return scores


@compiled.loop
def _correlate(values: Any, samples: Any, markers: Any, counts: Any, templates: Any, scores: Any) -> None:
    for fit in range(len(markers)):
        genes, template = markers[fit], templates[fit]
        for place in range(samples.shape[1]):
            row = values[samples[fit, place]]
            n = x0 = t0 = sx = st = sxx = stt = sxt = 0.0
            start = np.uint64(0)
            for step in range(len(counts)):
                for k in range(start, counts[step]):
                    x, t = row[genes[k]], template[k]
                    if x + t == x + t:
                        # Measured from the first pair, so that a large common level costs no digits.
                        if n == 0:
                            x0, t0 = x, t
                        x, t = x - x0, t - t0
                        n, sx, st, sxx, stt, sxt = n + 1, sx + x, st + t, sxx + x * x, stt + t * t, sxt + x * t
                start = counts[step]
                vx, vt = sxx - sx * sx / n, stt - st * st / n
                defined = n >= MIN_SHARE * start and vx > (_FLAT * x0) ** 2 and vt > (_FLAT * t0) ** 2
                scores[fit, place, step] = (sxt - sx * st / n) / np.sqrt(vx * vt) if defined else np.nan


def errors(scores: np.ndarray, good: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
    """Tell which scores (..., sample) are not on their own class's side of the cutoffs (...). NaN is on neither."""
    return ~np.where(good, scores > cutoffs[..., None], scores <= cutoffs[..., None])


def best_cutoffs(scores: np.ndarray, good: np.ndarray, sensitivity: float | None = None) -> np.ndarray:
    """Cut each row of scores (..., sample), halfway between two neighbours; higher is good, and NaN is ignored.

    The cut makes the fewest errors; among equals it is the middle one, or the higher of two. With `sensitivity` it
    is the lowest that has this share of the poor samples below it.
    """
    order = np.argsort(scores, axis=-1)
    ranked = np.take_along_axis(scores, order, axis=-1)
    known = ~np.isnan(ranked)
    is_good = np.take_along_axis(np.broadcast_to(good, scores.shape), order, axis=-1)
    lead = np.zeros((*scores.shape[:-1], 1))
    good_below, poor_below = (
        np.concatenate([lead, np.cumsum(side & known, axis=-1)], axis=-1) for side in (is_good, ~is_good)
    )
    top = 1 + 4 * _TIE
    edges = np.concatenate([lead - top, np.where(known, ranked, top), lead + top], axis=-1)
    apart = np.diff(edges, axis=-1) > _TIE
    if sensitivity is None:
        right = np.where(apart, poor_below - good_below, -np.inf)
        n_best = np.cumsum(right == right.max(axis=-1, keepdims=True), axis=-1)
        chosen = n_best > n_best[..., -1:] // 2
    else:
        chosen = apart & (poor_below >= sensitivity * poor_below[..., -1:] - _TIE)
    place = chosen.argmax(axis=-1)[..., None]
    return np.take_along_axis(edges[..., :-1] + edges[..., 1:], place, axis=-1)[..., 0] / 2
