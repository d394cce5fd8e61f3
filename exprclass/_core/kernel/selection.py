"""The informative genes of each contrast in a stack."""

from typing import Any

import numpy as np

from .. import compiled
from ..parallel import spans
from .scores import S2N, Statistic, contrast_scores
from .sums import Sums

_CACHED_SCORES = 2**17


def informative_genes(
    sums: Sums,
    contrasts: np.ndarray,
    n_genes: int,
    usable: np.ndarray | None = None,
    statistic: Statistic = S2N,
    *,
    balanced: bool = True,
) -> np.ndarray:
    """Choose genes (labelling, fold, problem, n_genes) for contrasts (labelling, fold, problem, side, 2).

    If `balanced`, the highest and the lowest scores alternate, best first; otherwise the largest absolute scores
    lead. Either way, the first m genes are the choice for m. `usable` (fold, gene) limits each fold's candidates.
    Scores are compared in single precision, so that rounding breaks no tie; tied genes rank in their own order.
    """
    usable = np.ones((1, len(sums.centre)), dtype=bool) if usable is None else np.ascontiguousarray(usable)
    if n_genes > (available := int(usable.sum(axis=1).min())):
        raise ValueError(
            f"n_genes={n_genes:,} asks for more genes than exist: there are {available:,} (n_features={available}) "
            "after any mask and filter. Lower n_genes."
        )
    shape = contrasts.shape[:3]
    flat = contrasts.reshape(-1, 2, 2)
    folds = np.broadcast_to(np.arange(shape[1])[:, None] % len(usable), shape).ravel()
    # Neighbours then share a problem, and nearly share their best genes.
    order = np.lexsort((flat[:, 1, 0], flat[:, 0, 0]))
    n_high = (n_genes + 1) // 2 if balanced else n_genes
    high, low = np.empty((len(flat), n_high), dtype=np.int64), np.empty((len(flat), n_genes - n_high), dtype=np.int64)
    kept = np.empty(n_high, dtype=np.float32)
    for span in spans(len(flat), _CACHED_SCORES // len(sums.centre)):
        scores = contrast_scores(sums, flat[order[span]], statistic)
        scores = scores if balanced else np.abs(scores)
        _best(scores, 1, usable, folds[order[span]], span.start, high, kept)
        _best(scores, -1, usable, folds[order[span]], span.start, low, kept)
    genes = np.empty((len(flat), n_genes), dtype=np.int64)
    if balanced:
        genes[order, 0::2], genes[order, 1::2] = high, low
    else:
        genes[order] = high
    return genes.reshape(*shape, n_genes)


@compiled.loop
def _best(scores: Any, sign: int, usable: Any, folds: Any, start: int, chosen: Any, kept: Any) -> None:
    n_best, n_genes = chosen.shape[1], scores.shape[1]
    for row in range(len(scores) if n_best else 0):
        score, allowed, best = scores[row], usable[folds[row]], chosen[start + row]
        # The row before names enough genes to put a floor under this row's choice.
        floor = np.inf if start + row else -np.inf
        for place in range(n_best if start + row else 0):
            gene = chosen[start + row - 1, place]
            floor = min(floor, sign * score[gene] if allowed[gene] else -np.inf)
        floor -= 1e-6 * abs(floor)
        filled = 0
        for step in range(n_genes):
            gene = np.uint64(step if sign > 0 else n_genes - 1 - step)
            if sign * score[gene] < floor or not allowed[gene]:
                continue
            value = np.float32(sign * score[gene])
            if filled == n_best and value <= kept[n_best - 1]:
                continue
            place = min(filled, n_best - 1)
            filled = place + 1
            while place and kept[place - 1] < value:
                kept[place], best[place] = kept[place - 1], best[place - 1]
                place -= 1
            kept[place], best[place] = value, gene
