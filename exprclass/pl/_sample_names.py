"""The samples' names beside a heatmap, in little room."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

MOST_NAMED = 80
_LONGEST = 16  # characters


def sample_labels(names: pd.Index, order: np.ndarray, show_names: bool | None) -> list[str] | None:
    """Label the samples at the positions `order`. By default give None for too many, or for names that stay long."""
    if show_names is not None:
        return list(names[order]) if show_names else None
    if len(order) > MOST_NAMED:
        return None
    short = shortened(list(names))
    labels = [short[place] for place in order]
    return labels if max(map(len, labels)) <= _LONGEST else None


def shortened(names: Sequence[str]) -> list[str]:
    """Cut long names to the parts that tell them apart: "TCGA-A6-5657-01A-01R" may become "A6-5657"."""
    if max(map(len, names)) <= _LONGEST:
        return list(names)
    parts = [re.split(r"(?<=[-_./ ])", name) for name in names]
    fewest, most = min(map(len, parts)), max(map(len, parts))
    start = next((place for place in range(fewest) if len({own[place] for own in parts}) > 1), fewest - 1)
    for stop in range(start + 1, most + 1):
        short = ["".join(own[start:stop]).rstrip("-_./ ") for own in parts]
        if len(set(short)) == len(names) and all(short):
            return short
    return list(names)
