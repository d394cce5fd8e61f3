"""Correlate samples with a few profiles, leaving missing values out pair by pair."""

import numpy as np

from ..normalize.ranks import rank_rows
from ..positions import distinct_rows
from .templates import MIN_SHARE

CORRELATIONS = ("pearson", "spearman")


def correlations(values: np.ndarray, profiles: np.ndarray, method: str) -> np.ndarray:
    """Correlate (sample, gene) with (profile, gene). NaN for a flat sample, or one that lacks most of the genes."""
    present, found = ~np.isnan(values), np.full((len(values), len(profiles)), np.nan)
    first, pattern_of = distinct_rows(present)
    for pattern, genes in enumerate(present[first]):
        if genes.sum() >= max(2, MIN_SHARE * len(genes)):
            rows = pattern_of == pattern
            samples, others = (_unit(part[:, genes], method) for part in (values[rows], profiles))
            found[rows] = np.einsum("sg,pg->sp", samples, others)
    return found


def _unit(rows: np.ndarray, method: str) -> np.ndarray:
    rows = np.ascontiguousarray(rows)
    rows = rank_rows(rows).ranks if method == "spearman" else rows
    rows = rows - rows[:, :1]
    rows -= rows.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, np.nan)
