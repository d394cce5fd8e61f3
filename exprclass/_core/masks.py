"""Stacks of masks."""

import numpy as np


def distinct_rows(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the position of the first of each different row, and which of those each row is."""
    # As one string of bytes a row sorts many times faster than under ``np.unique(axis=0)``.
    packed = np.ascontiguousarray(np.packbits(masks, axis=1))
    _, first, which = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    return first, which
