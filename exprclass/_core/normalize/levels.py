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
_MAD_TO_SD, _OUTLYING = 1.4826, 3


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
        return _regressed(x, measure, lambda block: block, lambda block: block)
    lowest = x.reduce(lambda block, _: np.fmin.reduce(block, axis=None), np.fmin)
    if lowest == 0:
        # Reads are in proportion to the depth, and a zero stays one.
        return x.map(lambda block: block / np.exp(measure(block))[:, None])
    if lowest > 0:
        return _regressed(x, measure, np.log, np.exp)
    # Among negative intensities, this is a log for the bright ones and leaves the noise as it is.
    noise = scale.floor or 1
    return _regressed(x, measure, lambda block: np.arcsinh(block / noise), lambda block: np.sinh(block) * noise)


def _regressed(x: Matrix, measure: Measure, forth: Measure, back: Measure) -> Matrix:
    def sums(block: np.ndarray, _: slice) -> np.ndarray:
        values, powers = forth(block), measure(block) ** np.arange(3)[:, None]
        present = values == values
        values = np.where(present, values, 0)
        return np.vstack([powers @ present, powers[:2] @ values, np.einsum("ij,ij->j", values, values)])

    n, levels, level_squares, total, products, squares = x.reduce(sums, operator.add)
    with np.errstate(invalid="ignore", divide="ignore"):
        spread, means = level_squares - levels**2 / n, total / n
        slopes = (products - levels * means) / spread
        errors = (squares - total * means - slopes**2 * spread) / (n - 2) / spread
    slopes = _shared_slopes(slopes, errors, means)
    return x.map(lambda block: back(forth(block) - measure(block)[:, None] * slopes))


def _shared_slopes(slopes: np.ndarray, errors: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Shrink each gene's slope toward that of equally high genes, given its squared standard error.

    Near a background or a floor, genes follow the level less than others. A gene's own slope would also take away
    whatever difference it has between classes that differ in level, so it counts only as far as genes truly vary.
    """
    # A gene that never leaves its floor must not be given the level.
    known = np.flatnonzero(np.isfinite(errors) & ((errors > 1e-10) | (np.abs(slopes) > 1e-6)))
    shared = np.zeros(len(slopes))
    n_bins = int(np.clip(len(known) // _GENES_A_BIN, 1, _MOST_BINS))
    for genes in np.array_split(known[np.argsort(means[known])], n_bins) if len(known) else ():
        typical, error = np.median(slopes[genes]), errors[genes].clip(min=0)
        deviations = slopes[genes] - typical
        observed = np.square(_MAD_TO_SD * np.median(np.abs(deviations)))
        true = max(observed - np.median(error), 0)
        limit = _OUTLYING * np.sqrt(observed)
        shared[genes] = typical + deviations.clip(-limit, limit) * true / np.maximum(true + error, 1e-300)
    return shared
