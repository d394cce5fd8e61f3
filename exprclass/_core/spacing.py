"""Even choices and placements that need no random numbers."""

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
