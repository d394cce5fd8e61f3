"""Each sample's overall level, and its removal from genes that follow it to different degrees."""

import operator
from collections.abc import Callable

import numpy as np

from ..kernel.coordinates import column_means
from ..matrix import Matrix
from .ranks import row_quantiles
from .scale import Scale
from .size_factors import median_ratios

Measure = Callable[[np.ndarray], np.ndarray]
"""Gives a number for each row of a block."""

_MOSTLY = 0.5
_GENES_A_BIN, _MOST_BINS = 30, 50


def level_measure(block: np.ndarray, scale: Scale) -> Measure:
    """Measure a sample by its median distance from the block's mean sample, over the higher genes, on a log scale."""
    mean = column_means(block)
    # Zeros and floors do not move with the level. Centred genes do not show which they are.
    higher = np.ones(len(mean), dtype=bool) if scale.kind == "centered" else mean >= np.median(mean)

    @np.errstate(invalid="ignore")  # R's NA is a signalling NaN.
    def measure(rows: np.ndarray) -> np.ndarray:
        if scale.is_linear:
            return np.nan_to_num(np.log(median_ratios(rows, np.where(higher, mean, np.nan))))
        distances = np.sort(rows[:, higher] - mean[higher], axis=1)
        return np.nan_to_num(row_quantiles(distances, (distances == distances).sum(axis=1), np.array([0.5]))[:, 0])

    return measure


def detection_measure(block: np.ndarray) -> Measure | None:
    """Measure a sample by its share of zeros, which shows its depth even after it was normalised. None without any."""
    zeros = np.mean(block == 0)
    if zeros < 0.01 or (block < 0).any():
        return None
    return lambda rows: zeros - np.mean(rows == 0, axis=1)


def leveled(x: Matrix, measure: Measure, scale: Scale) -> Matrix:
    """Take out of each gene what follows the measure. The values stay on their scale, and are read as before."""
    lowest = x.reduce(lambda block, _: np.fmin.reduce(block, axis=None), np.fmin)
    if not scale.is_linear:
        return _regressed(x, measure, lowest, np.asarray, np.asarray, centered=scale.kind == "centered")
    if lowest == 0:
        # Reads are in proportion to the depth, and a zero stays one.
        return x.map(lambda block: block / np.exp(measure(block))[:, None])
    if lowest > 0:
        return _regressed(x, measure, lowest, np.log, np.exp)
    # Among negative intensities, this is a log for the bright ones and leaves the noise as it is.
    noise = scale.floor or 1
    return _regressed(x, measure, lowest, lambda block: np.arcsinh(block / noise), lambda block: np.sinh(block) * noise)


def _regressed(
    x: Matrix, measure: Measure, lowest: float, forth: Measure, back: Measure, *, centered: bool = False
) -> Matrix:
    def sums(block: np.ndarray, _: slice) -> np.ndarray:
        values, powers = forth(block), measure(block) ** np.arange(3)[:, None]
        present, floored = values == values, (block == lowest).sum(axis=0)
        values = np.where(present, values, 0)
        return np.vstack([powers @ present, powers[:2] @ values, np.einsum("ij,ij->j", values, values), floored])

    n, levels, level_squares, total, products, squares, at_floor = x.reduce(sums, operator.add)
    with np.errstate(invalid="ignore", divide="ignore"):
        means, spread = total / n, level_squares - levels**2 / n
        slopes = (products - levels * means) / spread
        errors = (squares - total * means - slopes**2 * spread) / (n - 2) / spread
    slopes, errors = np.nan_to_num([slopes, errors.clip(min=0)], posinf=0, neginf=0)
    # A gene's own slope would also take away its difference between classes that differ in level.
    if centered:
        slopes = _shrunken_slopes(slopes, errors)
    else:
        shared = _shared_slopes(slopes, means)
        # How far a gene that is mostly at the floor can follow the level is its own matter.
        slopes = np.where(at_floor > _MOSTLY * n, slopes.clip(0, max(shared.max(), 0)), shared)

    @np.errstate(invalid="ignore")
    def remove(block: np.ndarray) -> np.ndarray:
        return back(forth(block) - measure(block)[:, None] * slopes)

    return x.map(remove)


def _shrunken_slopes(slopes: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Shrink the slopes of centred genes, which have no height, toward their median, given their squared errors.

    A gene may follow the level less than most do, but hardly more: what exceeds the upper quartile is its own.
    """
    typical, true_variance = np.median(slopes), max(slopes.var() - errors.mean(), 0)
    shrunken = typical + (slopes - typical) * true_variance / np.maximum(true_variance + errors, 1e-100)
    return np.where(slopes == 0, 0, shrunken.clip(0, max(np.quantile(shrunken, 0.75), 0)))


def _shared_slopes(slopes: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Give each gene the median slope of equally high ones: near a background or floor they follow the level less."""
    # A gene that never leaves its floor must not be given the level.
    moving = np.flatnonzero(np.abs(slopes) > 1e-9)
    shared = np.zeros(len(slopes))
    if len(moving):
        n_bins = int(np.clip(len(moving) // _GENES_A_BIN, 1, _MOST_BINS))
        for genes in np.array_split(moving[np.argsort(means[moving])], n_bins):
            shared[genes] = np.median(slopes[genes])
    return shared
