"""Size factors by the median of ratios (Anders and Huber 2010)."""

import operator

import numpy as np

from ..matrix import Matrix

MIN_REFERENCE = 10
"""With fewer genes that are free of zeros, the others join the reference."""
_MULTIPLIED = 12
_CACHED_VALUES = 2**16


def reference_counts(x: Matrix) -> np.ndarray:
    """Give each gene's geometric mean, or NaN for a gene with a zero or a missing value.

    If hardly any gene is left, each one's mean is over its positive values, at a common depth.
    """
    logs = x.reduce(lambda block, _: _log_sums(block), operator.add)
    usable = np.isfinite(logs)
    if usable.sum() >= min(MIN_REFERENCE, x.shape[1] / 2):
        return np.where(usable, np.exp(logs / x.shape[0]), np.nan)
    logs, sizes, depths, samples = x.reduce(lambda block, _: _positive_log_sums(block), operator.add)
    # Where a gene is mostly 0, its positive values are 1 at any depth.
    usable = (sizes > 0) & (sizes >= min(samples[0] / 2, np.sort(sizes)[-MIN_REFERENCE:][0]))
    return np.where(usable, np.exp(logs / np.maximum(sizes, 1) + depths / np.maximum(samples, 1)), np.nan)


def median_ratios(block: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Give each row's median ratio to the reference, over the genes that are positive in both. NaN if there is none."""
    genes = np.flatnonzero(reference > 0)
    factors = np.full(len(block), np.nan)
    if not len(genes):
        return factors
    inverse, height = 1 / reference[genes], max(1, _CACHED_VALUES // len(genes))
    for start in range(0, len(block), height):
        ratios = block[start : start + height].take(genes, axis=1)
        ratios *= inverse
        factors[start : start + height] = _geometric_medians(ratios)
    return factors


def _geometric_medians(ratios: np.ndarray) -> np.ndarray:
    """Take the median of each row's positive values, on the log scale. The rows are reordered."""
    width = ratios.shape[1]
    if ratios.min() > 0:
        ratios.partition(width // 2, axis=1)
        upper = ratios[:, width // 2]
        return upper if width % 2 else np.sqrt(upper * ratios[:, : width // 2].max(axis=1))
    positive = ratios > 0
    sizes, rows = positive.sum(axis=1), np.arange(len(ratios))
    ratios[~positive] = np.inf
    ratios.sort(axis=1)
    return np.where(sizes > 0, np.sqrt(ratios[rows, (sizes - 1) // 2] * ratios[rows, sizes // 2]), np.nan)


def _log_sums(block: np.ndarray) -> np.ndarray:
    """Sum each gene's logs. Multiplying a few rows first saves most of the logs, and cannot overflow."""
    sums = np.zeros(block.shape[1])
    with np.errstate(divide="ignore", invalid="ignore"):
        for start in range(0, len(block), _MULTIPLIED):
            sums += np.log(block[start : start + _MULTIPLIED].prod(axis=0))
    return sums


def _positive_log_sums(block: np.ndarray) -> np.ndarray:
    """Give for each gene the sum of its positive log shares and their number; the sum of log depths, and theirs."""
    positive = block > 0
    depths = np.where(positive, block, 0).sum(axis=1, keepdims=True)
    shares = np.divide(block, depths, out=np.ones_like(block), where=positive)
    read = depths[depths > 0]
    return np.stack(
        np.broadcast_arrays(np.log(shares).sum(axis=0), positive.sum(axis=0), np.log(read).sum(), len(read))
    )
