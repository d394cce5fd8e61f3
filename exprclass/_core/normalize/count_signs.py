"""What gives counts away: whole numbers without a floor, and the noise of counting."""

from collections.abc import Sequence

import numpy as np

from .size_factors import median_ratios

_WHOLE_SHARE = 0.06
"""Estimated counts are whole wherever a gene's reads are unambiguous: a quarter of salmon's, and half of RSEM's."""
_EXAMINED, _DISTINCT = 300, 8
_FEW_READS = 20
_EQUAL_TOTALS, _EQUAL_LEVELS = 0.02, 0.06


def mostly_whole(ordered: np.ndarray) -> bool:
    """Tell whether most sorted values are whole. Small ones do not count: log2 of 1, 2, 4 and 8 is whole too."""
    larger = ordered[np.searchsorted(ordered, 3, side="right") :]
    whole = larger[larger == np.floor(larger)]
    return 2 * len(whole) > len(larger) and whole[0] < whole[-1]


def count_offset(block: np.ndarray, ordered: np.ndarray) -> float | None:
    """Give what was added to counts, 0 or 1. None if the values are not whole, have a floor, or vary too little."""
    at_lowest = np.searchsorted(ordered, ordered[0], side="right")
    inner = ordered[max(at_lowest, np.searchsorted(ordered, 1)) : np.searchsorted(ordered, ordered[-1])]
    if not _often_whole(inner, 1e-4, _WHOLE_SHARE) or _has_floor(ordered):
        return None
    if ordered[0] > 1 and _steadier_than_counts(block):
        return None
    return float(ordered[0] == 1 and at_lowest >= np.count_nonzero(inner == 2))


def logged_counts(
    ordered: np.ndarray, bases: Sequence[float] = (2, np.e, 10), offsets: Sequence[float] = (1, 0.5)
) -> tuple[float, float] | None:
    """Find the base and the offset of a log whose undoing turns sorted values into counts."""
    first = np.searchsorted(ordered, ordered[0], side="right")
    for base in bases:
        # Files keep few decimals of a log, so only the smaller counts come back whole.
        last = max(np.searchsorted(ordered, np.log(300) / np.log(base)), first + _EXAMINED)
        logs = ordered[first : last : max(1, (last - first) // _EXAMINED)]
        # Whole logs come back whole whatever they were, and under one read little is whole.
        undone = float(base) ** logs[(logs != np.floor(logs)) & (logs < 50) & (logs * np.log(base) > 0.4)]
        for offset in offsets:
            counts = undone - offset
            if _often_whole(counts[counts < 1e6], 0.02, 2 * _WHOLE_SHARE):
                lowest = float(base) ** ordered[0] - offset
                floored = lowest > 1.5 and _has_floor(ordered, lowest)
                return None if lowest < -0.02 or floored else (float(base), float(offset))
    return None


def shows_counting_noise(rows: np.ndarray, block: np.ndarray, log_base: float | None = None) -> bool:
    """Tell counts that are never whole, such as tximport's scaled ones, from TPM, FPKM and normalised counts.

    Their samples differ in total and in level, and a gene with few reads has a variance near its mean. `block` holds
    some genes of `rows`; both are logs of one more if there is a `log_base`.
    """
    if log_base is not None:
        block = np.expm1(block * np.log(log_base))
    block = block[np.nansum(block, axis=1) > 0]
    block = block[:, ~np.isnan(block).any(axis=0)]
    mean = block.mean(axis=0) if len(block) > 2 else np.zeros(0)
    few = np.flatnonzero((mean > 0.2) & (mean < _FEW_READS))
    if len(few) < 3 or not (mean >= _FEW_READS).any():
        return False
    factors = median_ratios(block, np.where(mean >= _FEW_READS, mean, np.nan))
    if not np.log(factors[factors > 0]).std() > _EQUAL_LEVELS:
        return False
    lowest = block[:, few[np.argsort(mean[few])[: max(3, len(few) // 3)]]][factors > 0] / factors[factors > 0, None]
    if not 0.6 < np.median(lowest.var(axis=0, ddof=1) / lowest.mean(axis=0)) < 6:
        return False
    totals = np.nansum(rows if log_base is None else np.expm1(rows * np.log(log_base)), axis=1)
    return bool(totals.std() > _EQUAL_TOTALS * totals.mean())


def _often_whole(ordered: np.ndarray, tolerance: float, share: float) -> bool:
    """Tell whether many sorted values are whole: far more than end in .3 or .7, as rounded values do just as often."""
    nearest = np.rint(ordered)
    distances = np.abs(ordered - nearest)
    whole, by_chance = nearest[distances < tolerance], np.count_nonzero(np.abs(distances - 0.3) < tolerance) / 2
    return len(whole) > max(share * len(ordered), 3 * by_chance) and len(np.unique(whole)) > _DISTINCT


def _steadier_than_counts(block: np.ndarray) -> bool:
    """Tell whether the lowest genes vary clearly less than counting alone would make them, as rounded RMA values do."""
    lowest = block[:, np.argsort(block.mean(axis=0))[: block.shape[1] // 5]]
    return len(block) > 3 and bool(np.median(lowest.var(axis=0, ddof=1) / lowest.mean(axis=0)) < 0.6)


def _has_floor(ordered: np.ndarray, lowest: float | None = None) -> bool:
    """Tell whether sorted values pile up at a lowest one above 1, as clipped intensities do."""
    piled = np.searchsorted(ordered, ordered[0], side="right")
    if (ordered[0] if lowest is None else lowest) <= 1 or piled == len(ordered):
        return False
    following = np.searchsorted(ordered, ordered[piled], side="right") - piled
    return bool(piled > 0.01 * len(ordered) and piled > 3 * following)
