"""Neighborhood analysis: the ranked scores of the real classes against those of permuted ones."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..kernel.class_scores import ClassScorer
from ..kernel.scores import TIE
from ..parallel import map_blocks
from .curve_quantiles import curve_quantiles
from .permutations import Permutations

LEVELS = np.array([0.01, 0.05, 0.5])
_QUANTILES = np.concatenate([1 - LEVELS, LEVELS])
_N_RADII = 101


class Neighborhood(NamedTuple):
    """Curves by class. The k-th value of a curve is the k-th best score."""

    observed: np.ndarray
    null: np.ndarray
    """(class, level, k)."""
    precision: float
    """The widest histogram bin behind `null`; 0 if every permutation was kept."""
    n_significant: np.ndarray
    p_value: np.ndarray
    radius: np.ndarray
    n_within: np.ndarray
    null_n_within: np.ndarray


def neighborhood(
    scorer: ClassScorer, labels: np.ndarray, permutations: Permutations, n_jobs: int | None = None
) -> Neighborhood:
    """Rank the scores of the real labels, and find the levels that permuted labels reach at each rank."""
    rising = np.sort(scorer(labels[None], n_jobs)[0], axis=1)
    n_genes = rising.shape[1]
    probes = np.unique(np.geomspace(1, max(1, n_genes // 2), 12).astype(int)) - 1
    probed = [_by_class(rising, rising)[None, :, probes]]

    def blocks() -> Iterator[np.ndarray]:
        ranked = partial(_ranked_block, scorer, permutations)
        for block in map_blocks(ranked, permutations.blocks(scorer.block_size), n_jobs, "Permutations"):
            probed.append(_by_class(block[:, :, n_genes - 1 - probes[::-1]], block[:, :, probes]))
            yield block

    quantiles, precision = curve_quantiles(blocks(), (permutations.n, *rising.shape), _QUANTILES, n_jobs)
    upper, lower = quantiles.reshape(2, len(LEVELS), *rising.shape)
    observed, null = _by_class(rising, rising), _by_class(upper, lower).transpose(1, 0, 2)
    above = (observed > null[:, 0] + TIE * np.abs(null[:, 0])) & (observed > 0)
    radius = np.linspace(0, max(observed.max(), 0), _N_RADII)
    return Neighborhood(
        observed,
        null,
        precision,
        np.logical_and.accumulate(above, axis=1).sum(axis=1),
        _global_p(np.concatenate(probed), permutations),
        radius,
        *(np.apply_along_axis(_n_within, -1, curves, radius) for curves in (observed, null)),
    )


def _by_class(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """Turn rising scores (..., problem, k) into falling ones by class. A lone problem's low end is its second class."""
    return np.concatenate([high[..., ::-1], -low], axis=-2) if high.shape[-2] == 1 else high[..., ::-1]


def _n_within(curve: np.ndarray, radius: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.sort(-curve), -radius, side="right")


def _ranked_block(scorer: ClassScorer, permutations: Permutations, span: slice) -> np.ndarray:
    scores = scorer(permutations[span], dtype=np.float32)
    scores.sort(axis=-1)
    return scores


def _global_p(probed: np.ndarray, permutations: Permutations) -> np.ndarray:
    """Test each curve's largest standardised excess over the probed ranks. The real curve is row 0."""
    spread = probed.std(axis=0)
    spread[spread <= TIE * np.abs(probed).max(axis=0)] = np.inf
    excess = ((probed - probed.mean(axis=0)) / spread).max(axis=2)
    return permutations.p_value((excess[1:] >= excess[0] - 100 * TIE).sum(axis=0))
