"""Permutation p-values for each gene, with false discovery rates and step-down maxT."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import compiled
from ..kernel.class_scores import ClassScorer
from ..kernel.scores import TIE
from ..parallel import map_blocks
from .permutations import Permutations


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
    p_value, stepped = permutations.p_value(np.asarray(counts))
    stepped = np.maximum.accumulate(stepped[:, ::-1], axis=1)[:, ::-1]
    fwer = np.take_along_axis(stepped, order.argsort(axis=1), axis=1)
    return MarkerTests(p_value, benjamini_hochberg(p_value), fwer)


def benjamini_hochberg(p_values: np.ndarray) -> np.ndarray:
    """Adjust along the last axis. SciPy's version costs half a second to import."""
    order = np.argsort(-p_values, axis=-1)
    n = p_values.shape[-1]
    adjusted = np.minimum.accumulate(np.take_along_axis(p_values, order, axis=-1) * n / np.arange(n, 0, -1), axis=-1)
    return np.take_along_axis(adjusted, order.argsort(axis=-1), axis=-1)


def _count_block(
    scorer: ClassScorer, permutations: Permutations, order: np.ndarray, bars: np.ndarray, span: slice
) -> np.ndarray:
    counts = np.zeros(bars.shape, dtype=np.int32)
    _count(scorer(permutations[span]), order, bars, counts)
    return counts


@compiled.loop
def _count(scores: Any, order: Any, bars: Any, counts: Any) -> None:
    for row in range(scores.shape[0]):
        for problem in range(scores.shape[1]):
            score, largest = scores[row, problem], 0.0
            # Read in order first: that vectorises, and brings the row into the cache for the jumps that follow.
            for gene in range(len(score)):
                counts[0, problem, gene] += abs(score[gene]) >= bars[0, problem, gene]
            for place in range(len(score)):
                largest = max(largest, abs(score[order[problem, place]]))
                counts[1, problem, place] += largest >= bars[1, problem, place]
