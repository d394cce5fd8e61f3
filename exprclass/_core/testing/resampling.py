"""Random training sets as rows of weights, and the gene rankings that they give."""

from functools import partial
from typing import Any

import numpy as np

from .. import compiled
from ..parallel import map_blocks, spans

_LOW_BITS = 2**29 - 1
_SORTED_AT_ONCE = 2**18


def stratum_sizes(strata: np.ndarray, size: int) -> np.ndarray:
    """Share a number of places among the strata (numbered from 0), in proportion."""
    edges = np.cumsum(np.bincount(strata)) * size / len(strata)
    return np.diff(np.floor(edges + 0.5).astype(int), prepend=0)


def draw(strata: np.ndarray, size: int, n_draws: int, rng: np.random.Generator, replace: bool = False) -> np.ndarray:
    """Give weights (draw, item): how often each item is in each random set, whose strata keep their shares."""
    weights = np.zeros((n_draws, len(strata)), dtype=np.int32)
    for stratum, n in enumerate(stratum_sizes(strata, size)):
        if members := int((strata == stratum).sum()):
            weights[:, strata == stratum] = (
                rng.multinomial(n, np.full(members, 1 / members), n_draws)
                if replace
                else rng.permuted(np.tile(np.arange(members) < n, (n_draws, 1)), axis=1)
            )
    return weights


def disjoint_draws(strata: np.ndarray, size: int, n_pairs: int, rng: np.random.Generator) -> np.ndarray | None:
    """Give weights (2, pair, item) of sets that share no item, or None if there are too few items for two."""
    sizes = stratum_sizes(strata, size)
    if (2 * sizes > np.bincount(strata)).any():
        return None
    side = np.empty((n_pairs, len(strata)), dtype=int)
    for stratum, n in enumerate(sizes):
        places = np.arange((strata == stratum).sum())
        side[:, strata == stratum] = rng.permuted(np.tile(np.digitize(places, [n, 2 * n]), (n_pairs, 1)), axis=1)
    return np.stack([side == 0, side == 1]).astype(np.int32)


def ranking(scores: np.ndarray, genes: np.ndarray, usable: np.ndarray | None = None) -> np.ndarray:
    """Order `genes` by their absolute scores (draw, gene), best first; -1 stands for those that are not usable.

    As in the choice of informative genes, scores are compared in single precision and ties keep the genes' order.
    """
    # A single leaves the low bits of a double free. With the gene in those, a plain sort serves for an argsort that
    # is stable, and several times faster.
    keys = np.copysign(scores.astype(np.float32), -1, dtype=np.float64)
    bits = keys.view(np.int64)
    bits |= _LOW_BITS - 1 - genes
    if usable is not None:
        bits[~usable] = _LOW_BITS
    keys.sort(axis=1)
    return _LOW_BITS - 1 - (bits.astype(np.int32) & _LOW_BITS)


def ranks_of(order: np.ndarray, n_genes: int) -> np.ndarray:
    """Turn a `ranking` into each gene's rank (draw, gene), from 1. Genes that it lacks share the last."""
    ranks = np.full((len(order), n_genes), n_genes, dtype=np.int32)
    _invert(order, ranks)
    return ranks


@compiled.loop
def _invert(order: Any, ranks: Any) -> None:
    for row in range(len(order)):
        for place in range(order.shape[1]):
            if order[row, place] >= 0:
                ranks[row, order[row, place]] = place + 1


def rank_quantiles(ranks: list[np.ndarray], shares: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
    """Give (share, gene): the best rank that this share of the draws reach, from blocks of (draw, gene)."""
    n_draws = sum(map(len, ranks))
    places = np.maximum(np.ceil(shares * n_draws - 1e-9).astype(int) - 1, 0)
    blocks = spans(ranks[0].shape[1], _SORTED_AT_ONCE // n_draws)
    return np.concatenate(list(map_blocks(partial(_at, ranks, places), blocks, n_jobs, local=True))).T


def _at(ranks: list[np.ndarray], places: np.ndarray, genes: slice) -> np.ndarray:
    by_gene = np.concatenate([block[:, genes] for block in ranks]).T.copy()
    by_gene.sort(axis=1)
    return by_gene[:, places]


def mean_overlap(lists: np.ndarray) -> float:
    """Give the number of genes that two of the lists (draw, k) share, on average over all pairs."""
    counts = np.bincount(lists.ravel()).astype(float)
    return float(counts @ (counts - 1) / (len(lists) * (len(lists) - 1)))
