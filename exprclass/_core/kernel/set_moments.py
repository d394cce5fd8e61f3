"""Counts, means and variances of plain sets of samples."""

import numpy as np

from .scores import Moments, moments
from .sums import Kernel


def set_moments(kernel: Kernel, members: np.ndarray) -> Moments:
    """Describe each gene in each row of a (set, sample) mask."""
    sums = kernel(np.vstack([np.zeros(members.shape[1], dtype=bool), members]))
    rows = np.arange(1, len(members) + 1)
    return moments(sums, np.column_stack([rows, np.zeros_like(rows)]))
