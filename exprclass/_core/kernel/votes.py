"""Count the weighted votes of stacks of fits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import compiled
from ..matrix import Matrix


def count_votes(
    x: Matrix,
    queries: tuple[np.ndarray, np.ndarray],
    markers: np.ndarray,
    weights: np.ndarray,
    boundaries: np.ndarray,
    counts: Sequence[int],
    keep: bool = False,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Give margins (labelling, query, count, problem) and, to `keep`, the votes (labelling, query, problem, k).

    A query is a fold and a sample, and each fit is (labelling, fold, problem, k). Each of the rising `counts` uses so
    many leading genes. A missing value abstains, and if all do the margin is NaN.
    """
    values, rows, markers = x.holding(markers)
    n_labellings, _, n_problems, size = markers.shape
    folds, samples = (np.array(positions, dtype=np.uint64) for positions in (queries[0], rows[queries[1]]))
    margins = np.empty((n_labellings, len(folds), len(counts), n_problems))
    votes = np.empty((n_labellings, len(folds) if keep else 1, n_problems, size))
    # The loop checks no bounds, and a model may come from a damaged file.
    fits = (np.array(np.broadcast_to(part, markers.shape), np.float64, order="C") for part in (weights, boundaries))
    _count(values, folds, samples, markers, *fits, np.array(counts, dtype=np.uint64), margins, votes)
    return margins, votes if keep else None


@compiled.loop
def _count(
    x: Any, folds: Any, samples: Any, markers: Any, weights: Any, boundaries: Any, counts: Any, margins: Any, votes: Any
) -> None:
    for query in range(len(folds)):
        fold, sample, kept = folds[query], samples[query], query if votes.shape[1] > 1 else 0
        for labelling in range(len(markers)):
            for problem in range(markers.shape[2]):
                lead = total = n_cast = 0.0
                start = np.uint64(0)
                for step in range(len(counts)):
                    for k in range(start, counts[step]):
                        fit = labelling, fold, problem, k
                        vote = weights[fit] * (x[sample, markers[fit]] - boundaries[fit])
                        votes[labelling, kept, problem, k] = vote
                        if vote == vote:
                            lead, total, n_cast = lead + vote, total + abs(vote), n_cast + 1
                    start = counts[step]
                    margins[labelling, query, step, problem] = lead / (total or 1.0) if n_cast else np.nan
