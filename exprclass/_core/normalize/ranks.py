"""Ranks and quantiles within each sample, from one sort."""

from typing import NamedTuple

import numpy as np


class Ranked(NamedTuple):
    """Each row's values in order, missing ones last."""

    ordered: np.ndarray
    ranks: np.ndarray
    """From 0, in the order of the input. Ties share their mean rank; a missing value has none."""
    counts: np.ndarray
    """The values that each row has."""


def rank_rows(values: np.ndarray) -> Ranked:
    """Rank within each row."""
    height, width = values.shape
    missing = np.isnan(values)
    # With a NaN in it, a row sorts several times slower.
    order = np.argsort(np.where(missing, np.inf, values) if missing.any() else values, axis=1)
    order += width * np.arange(height)[:, None]
    ordered = values.ravel().take(order)
    differs = np.ones(values.shape, dtype=bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=differs[:, 1:])
    starts = np.flatnonzero(differs)
    lengths = np.diff(starts, append=values.size)
    ranks = np.empty(values.shape)
    ranks.ravel()[order.ravel()] = np.repeat(starts + (lengths - 1) / 2, lengths)
    ranks -= width * np.arange(height)[:, None]
    ranks[missing] = np.nan
    return Ranked(ordered, ranks, width - missing.sum(axis=1))


def row_quantiles(ordered: np.ndarray, counts: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Interpolate (row, level) in rows that are in order. A row without values gives NaN."""
    places = np.maximum(counts - 1, 0)[:, None] * levels
    rows, below = np.arange(len(ordered))[:, None], places.astype(int)
    low, high = ordered[rows, below], ordered[rows, np.ceil(places).astype(int)]
    return low + (high - low) * (places - below)


def standard_ranks(ranked: Ranked) -> np.ndarray:
    """Give each row's ranks mean 0 and mean square 1. Missing values, and rows without any order, become 0."""
    scores = ranked.ranks - (ranked.counts[:, None] - 1) / 2
    scores[np.isnan(scores)] = 0
    squares = np.einsum("ij,ij->i", scores, scores)
    scores *= np.sqrt(ranked.counts / np.where(squares > 0, squares, np.inf))[:, None]
    return scores
