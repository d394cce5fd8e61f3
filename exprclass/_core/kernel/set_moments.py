"""Counts, means and variances of plain sets of samples."""

import numpy as np

from ..matrix import Matrix
from .scores import Moments, moments
from .sums import Kernel


def set_moments(kernel: Kernel, members: np.ndarray) -> Moments:
    """Describe each gene in each row of a (set, sample) mask."""
    sums = kernel(np.vstack([np.zeros(members.shape[1], dtype=bool), members]))
    rows = np.arange(1, len(members) + 1)
    return moments(sums, np.column_stack([rows, np.zeros_like(rows)]))


def gene_moments(x: Matrix) -> Moments:
    """Describe each gene in all samples."""
    (n,), (mean,), (variance,) = set_moments(Kernel(x), np.ones((1, x.shape[0])))
    return Moments(n, mean, variance)
