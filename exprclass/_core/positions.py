"""Choose, find and put back rows by their positions and masks."""

from typing import Any

import numpy as np

THREE_POINTS = np.sqrt(1.5) * np.array([-1, 0, 1])
"""With equal weights, these have the mean and variance of a standard normal variable."""


def evenly(total: int, most: int) -> np.ndarray:
    """Give at most so many positions, spread evenly."""
    return np.arange(min(total, most)) * total // min(total, most)


def evenly_masked(total: int, most: int) -> np.ndarray:
    """Give `evenly` as a mask."""
    mask = np.zeros(total, dtype=bool)
    mask[evenly(total, most)] = True
    return mask


def scattered(n: int, start: float = 0) -> np.ndarray:
    """Give numbers from 0 to 1 in steps of the golden ratio: neighbours lie far apart, and any run of them evenly."""
    return (start + np.arange(n) * 0.618034) % 1


def padded(values: np.ndarray, rows: np.ndarray, fill: Any = np.nan) -> np.ndarray:
    """Spread values along the masked `rows` over all rows. The others get `fill`, or -1, or False."""
    if rows.all():
        return values
    whole = np.full((len(rows), *values.shape[1:]), {"i": -1, "b": False}.get(values.dtype.kind, fill), values.dtype)
    whole[rows] = values
    return whole


def distinct_rows(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the position of the first of each different row, and which of those each row is."""
    # As one string of bytes a row sorts many times faster than under ``np.unique(axis=0)``.
    packed = np.ascontiguousarray(np.packbits(masks, axis=1))
    _, first, which = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    return first, which
