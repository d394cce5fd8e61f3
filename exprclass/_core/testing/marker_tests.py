"""Permutation p-values for each gene, with false discovery rates from a pooled null, and step-down maxT."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import compiled
from ..kernel.class_scores import ClassScorer
from ..kernel.scores import TIE
from ..parallel import map_blocks
from .permutations import Permutations

POOLED_PERMUTATIONS = 256
"""The null for the FDR pools all genes' scores under so many permutations: millions of values."""
_OWN, _RANKED, _POOLED = range(3)
"""The planes of the counts and of their bars: by gene, by rank for the step-down maxima, and for the pooled null."""


class MarkerTests(NamedTuple):
    """Two-sided, each (problem, gene), adjusted over the genes of a problem."""

    p_value: np.ndarray
    fdr: np.ndarray
    fwer: np.ndarray


def marker_tests(
    scorer: ClassScorer, observed: np.ndarray, permutations: Permutations, n_jobs: int | None = None
) -> MarkerTests:
    """Compare the observed scores (problem, gene) with those of each permutation."""
    order = np.argsort(np.abs(observed), axis=1, kind="stable")
    # The absolute slack serves scores that are 0 but for rounding.
    bars = np.abs([observed, np.take_along_axis(observed, order, axis=1)]) * (1 - TIE) - 1e-12
    count = partial(_count_block, scorer, permutations, order.astype(np.uint32), bars)
    counts = sum(map_blocks(count, permutations.blocks(scorer.block_size), n_jobs, "Permutations"), np.int64(0))
    own, stepped, pooled = np.asarray(counts)
    p_value = permutations.p_value(own)
    stepped = np.maximum.accumulate(permutations.p_value(stepped)[:, ::-1], axis=1)[:, ::-1]
    # The observed labelling is one of the arrangements, as in each gene's own p-value.
    pooled = (pooled + _n_reaching(observed, bars[_RANKED])) / (_n_pooled(permutations) + 1)
    places = order.argsort(axis=1)
    fdr = false_discovery_rates(np.take_along_axis(pooled, places, axis=1) / observed.shape[1])
    # A gene that scores high under every labelling, as one that follows the strata does, is no discovery.
    return MarkerTests(p_value, np.maximum(fdr, p_value), np.take_along_axis(stepped, places, axis=1))


def false_discovery_rates(p_values: np.ndarray) -> np.ndarray:
    """Adjust along the last axis by Benjamini and Hochberg's method. A NaN is no test, and stays."""
    from scipy.stats import false_discovery_control

    rates = np.full(p_values.shape, np.nan)
    for row, adjusted in zip(np.atleast_2d(p_values), np.atleast_2d(rates), strict=True):
        if (tested := ~np.isnan(row)).any():
            adjusted[tested] = false_discovery_control(row[tested])
    return rates


def _n_pooled(permutations: Permutations) -> int:
    """All arrangements come in order, so the first few are no random sample of them."""
    return permutations.n if permutations.exact else min(permutations.n, POOLED_PERMUTATIONS)


def _n_reaching(scores: np.ndarray, bars: np.ndarray) -> np.ndarray:
    """Count, for each of the rising bars (problem, place), the scores (..., problem, gene) that reach it."""
    counts = np.empty(bars.shape, dtype=np.int64)
    for problem, rising in enumerate(bars):
        # Single precision sorts twice as fast, and rounds by less than a tie.
        pool = np.sort(np.abs(scores[..., problem, :], dtype=np.float32), axis=None)
        counts[problem] = len(pool) - np.searchsorted(pool, rising.astype(np.float32))
    return counts


def _count_block(
    scorer: ClassScorer, permutations: Permutations, order: np.ndarray, bars: np.ndarray, span: slice
) -> np.ndarray:
    """Count for each gene the scores that reach its own: its own, the step-down maxima, and those of all genes."""
    scores, counts = scorer(permutations[span]), np.zeros((3, *order.shape), dtype=np.int32)
    _count(scores, order, bars, counts)
    if (n_left := _n_pooled(permutations) - span.start) > 0:
        counts[_POOLED] = _n_reaching(scores[:n_left], bars[_RANKED])
    return counts


@compiled.loop
def _count(scores: Any, order: Any, bars: Any, counts: Any) -> None:
    for row in range(scores.shape[0]):
        for problem in range(scores.shape[1]):
            score, largest = scores[row, problem], 0.0
            # Read in order first: that vectorises, and brings the row into the cache for the jumps that follow.
            for gene in range(len(score)):
                counts[_OWN, problem, gene] += abs(score[gene]) >= bars[_OWN, problem, gene]
            for place in range(len(score)):
                largest = max(largest, abs(score[order[problem, place]]))
                counts[_RANKED, problem, place] += largest >= bars[_RANKED, problem, place]
