"""Even out the depths of classes by dropping reads.

No normalisation makes low counts alike between depths: their noise and their zeros differ. Thinning does.
"""

from typing import NamedTuple

import numpy as np

from .scale import LARGEST_LOG, Scale

_LOWEST_LEVELS, _ROUNDING = 12, 0.05


class Reads(NamedTuple):
    """How values come from counts: ``count * unit + offset``, and then the log if there is a base."""

    log_base: float | None
    offset: float
    normalized: bool
    """Whether each sample has a unit of its own. Otherwise that is 1."""

    def counts(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the counts, and each row's unit."""
        linear = np.maximum((values if self.log_base is None else self.log_base**values) - self.offset, 0)
        units = np.array([_unit(row) for row in linear]) if self.normalized else np.ones(len(values))
        return linear / units[:, None], units

    def values(self, counts: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Undo `counts`."""
        linear = counts * (units[:, None] if self.normalized else 1) + self.offset
        return linear if self.log_base is None else np.log(linear) / np.log(self.log_base)


def reads_behind(block: np.ndarray, scale: Scale) -> Reads | None:
    """Find how a block's values come from counts, if they show it: normalised ones rise from 0 in steps of one read."""
    if scale.is_counts:
        return Reads(None if scale.is_linear else scale.log_base, scale.offset, normalized=False)
    if np.fmin.reduce(block, axis=None) < 0:
        return None
    logged = not scale.is_linear and np.fmax.reduce(block, axis=None) < LARGEST_LOG
    candidates = [Reads(base, 1, normalized=True) for base in (2, np.e, 10)] if logged else [Reads(None, 0, True)]
    return next((reads for reads in candidates if np.isfinite(reads.counts(block)[1]).all()), None)


def thinned(counts: np.ndarray, depths: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop reads until all classes have the same log `depths`, quantile by quantile. Also gives the shares kept."""
    classes = [np.flatnonzero(labels == label) for label in np.unique(labels[labels >= 0])]
    kept = np.ones(len(labels))
    for members in classes:
        members = members[np.argsort(depths[members], kind="stable")]
        places = (np.arange(len(members)) + 0.5) / len(members)
        lowest = np.min([np.quantile(depths[other], places, method="hazen") for other in classes], axis=0)
        kept[members] = np.exp(lowest - depths[members]).clip(max=1)
    rng, reads = np.random.default_rng(0), np.empty_like(counts)
    for row, share in enumerate(kept):
        # Estimated counts are rounded at random, so that their fractions do not tell who was thinned.
        whole = np.floor(np.fmax(counts[row], 0) + rng.random(counts.shape[1])).astype(np.int64)
        reads[row] = np.where(np.isnan(counts[row]), np.nan, rng.binomial(whole, share) if share < 1 else whole)
    return reads, kept


def _unit(row: np.ndarray) -> float:
    """Give the step of which a row's lowest values are multiples; NaN if there is none."""
    levels = np.unique(row[row > 0])[:_LOWEST_LEVELS]
    if len(levels) < _LOWEST_LEVELS:
        return np.nan
    steps = levels / np.diff(levels, prepend=0).min()
    whole = np.round(steps)
    fits = whole[-1] <= 10 * _LOWEST_LEVELS and np.abs(levels * whole[-1] / levels[-1] - whole).max() < _ROUNDING
    return levels[-1] / whole[-1] if fits else np.nan
