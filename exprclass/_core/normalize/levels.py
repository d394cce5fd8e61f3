"""Each sample's overall level, and its removal from genes that follow it to different degrees."""

import operator
from collections.abc import Callable

import numpy as np

from ..matrix import Matrix
from .ranks import row_quantiles
from .scale import Scale
from .size_factors import median_ratios

Measure = Callable[[np.ndarray], np.ndarray]
"""Gives a number for each row of a block."""

_GENES_A_BIN, _MOST_BINS = 30, 50
_STEEPEST, _MAD_TO_SD = 2, 1.4826


def level_measure(block: np.ndarray, scale: Scale) -> Measure:
    """Measure a sample by its median distance from the block's mean sample, over the higher genes, on a log scale."""
    present = block == block
    mean = np.where(present, block, 0).sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    # Zeros and floors do not move with the level. Centred genes do not show which they are.
    higher = np.ones(len(mean), dtype=bool) if scale.kind == "centered" else mean >= np.median(mean)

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
    if not scale.is_linear:
        return _regressed(x, measure, np.asarray, np.asarray, centered=scale.kind == "centered")
    lowest = x.reduce(lambda block, _: np.fmin.reduce(block, axis=None), np.fmin)
    if lowest == 0:
        # Reads are in proportion to the depth, and a zero stays one.
        return x.map(lambda block: block / np.exp(measure(block))[:, None])
    if lowest > 0:
        return _regressed(x, measure, np.log, np.exp)
    # Among negative intensities, this is a log for the bright ones and leaves the noise as it is.
    noise = scale.floor or 1
    return _regressed(x, measure, lambda block: np.arcsinh(block / noise), lambda block: np.sinh(block) * noise)


def _regressed(x: Matrix, measure: Measure, forth: Measure, back: Measure, *, centered: bool = False) -> Matrix:
    def sums(block: np.ndarray, _: slice) -> np.ndarray:
        values, powers = forth(block), measure(block) ** np.arange(3)[:, None]
        present = values == values
        return np.vstack([powers @ present, powers[:2] @ np.where(present, values, 0)])

    n, levels, squares, total, products = x.reduce(sums, operator.add)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = total / n
        slopes = np.nan_to_num((products - levels * means) / (squares - levels**2 / n), posinf=0, neginf=0)
    # A gene's own slope would also take away its difference between classes that differ in level.
    slopes = _bounded_slopes(slopes) if centered else _shared_slopes(slopes, means)
    return x.map(lambda block: back(forth(block) - measure(block)[:, None] * slopes))


def _bounded_slopes(slopes: np.ndarray) -> np.ndarray:
    """Hold the slopes of centred genes, which have no height, to what a level can explain and to three SDs."""
    typical = np.median(slopes)
    reach = 3 * _MAD_TO_SD * np.median(np.abs(slopes - typical))
    return np.where(slopes == 0, 0, slopes.clip(typical - reach, typical + reach).clip(0, _STEEPEST))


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
