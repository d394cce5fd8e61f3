"""Means, variances and the scores of a contrast, as formulas over the kernel's sums.

A set of samples is a pair of rows of the sums: the first minus the second. A contrast is two sets, so a stack of
contrasts is an integer array (contrast, side, 2). By convention row 0 has no weights, and subtracts nothing.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from .. import compiled
from ..matrix import Matrix
from ..options import check_choice, check_range
from .sums import Kernel, Sums
from .weighted_sums import MISSING, SQUARES, TOTAL

STATISTICS = ("s2n", "t", "correlation")
_S2N, _T, _CORRELATION = range(3)
PERFECT = 1e6
"""The S2N or t of a gene that is constant within each class and differs between them. No score is larger."""
TIE = 1e-6
"""Scores within this share of each other are equal: clipping makes exact ties, which rounding would break."""
_EPSILON = float(np.finfo(np.float64).eps)
_TINY = 1e-150


@dataclass(frozen=True)
class Statistic:
    """A score, with its floors under each class's SD: an absolute one, and a share of the absolute mean."""

    name: str = "s2n"
    min_sd: float = 0.0
    min_relative_sd: float = 0.0

    def __post_init__(self) -> None:
        check_choice("statistic", self.name, STATISTICS)
        check_range("min_sd", self.min_sd, 0, np.inf)
        check_range("min_relative_sd", self.min_relative_sd, 0, np.inf)


S2N = Statistic()


class Moments(NamedTuple):
    """Each (..., gene). The mean of no values is NaN, and so is the sample variance of fewer than two."""

    n: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


def moments(sums: Sums, sets: np.ndarray, genes: np.ndarray | None = None) -> Moments:
    """Describe each of the (..., 2) sets, on all genes or on its own (..., k) genes."""
    return _uncentred(sums, genes, *_sides(sums, sets, genes)[:3])


def describe_contrasts(sums: Sums, contrasts: np.ndarray, genes: np.ndarray) -> tuple[Moments, np.ndarray]:
    """Give the moments (contrast, side, k) and the S2N (contrast, k) of each contrast's own genes."""
    sides = _sides(sums, contrasts, genes[:, None])
    first, second = (tuple(values[:, side] for values in sides) for side in range(2))
    return _uncentred(sums, genes[:, None], *sides[:3]), _score(first, second, _S2N)


def contrast_scores(
    sums: Sums,
    contrasts: np.ndarray,
    statistic: Statistic = S2N,
    centres: np.ndarray | None = None,
    dtype: type = np.float64,
) -> np.ndarray:
    """Score every gene in each contrast; positive means higher on the first side. Scores are always finite.

    `centres` (contrast, side, gene) replace the means. A gene with fewer than two values on a side scores 0.
    """
    scores: np.ndarray = np.empty((len(contrasts), len(sums.centre)), dtype)
    floors = float(statistic.min_sd), float(statistic.min_relative_sd)
    loop = _loop(STATISTICS.index(statistic.name), sums.table.shape[1] > MISSING, centres is not None, any(floors))
    centres = np.empty((0, 0, 0)) if centres is None else np.ascontiguousarray(centres - sums.centre)
    loop(*sums, np.ascontiguousarray(contrasts, dtype=np.int64), centres, *floors, scores)
    return scores


# The two formulas run on arrays under NumPy, and on scalars under numba, where `_where` becomes one vector instruction.


def _where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    return np.where(condition, chosen, otherwise)


@overload(_where, jit_options={"forceinline": True})
def _where_for_scalars(condition, chosen, otherwise):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    return lambda condition, chosen, otherwise: chosen if condition else otherwise


@compiled.part
def _side(n: Any, total: Any, squares: Any, size_before: Any, squares_before: Any) -> tuple[Any, Any, Any, Any]:
    """Give the count, mean and variance, and the scatter that rounding can leave where the true variance is 0."""
    noise = (size_before + 16) * 2 * _EPSILON * squares_before
    mean = total * (1 / np.maximum(n, 1.0))
    scatter = squares - total * mean
    return n, mean, _where(scatter > noise, scatter * (1 / np.maximum(n - 1, 1.0)), 0.0), noise


@compiled.part
def _score(first: Any, second: Any, statistic: int) -> Any:
    (n_a, mean_a, variance_a, noise_a), (n_b, mean_b, variance_b, noise_b) = first, second
    gap, inverse = mean_a - mean_b, 1 / np.maximum(n_a * n_b, 1.0)
    if statistic == _S2N:
        spread = np.sqrt(variance_a) + np.sqrt(variance_b)
    elif statistic == _T:
        spread = np.sqrt((variance_a * n_b + variance_b * n_a) * inverse)
    else:
        spread = np.sqrt((variance_a * (n_a - 1) + variance_b * (n_b - 1)) * (n_a + n_b) * inverse + gap * gap)
    telling = ((variance_a + variance_b > 0) | (gap * gap > noise_a + noise_b)) & (n_a >= 2) & (n_b >= 2)
    score = _where(telling, gap, 0.0) / (spread + _TINY)
    score = _where(score < PERFECT, score, PERFECT)
    return _where(score > -PERFECT, score, -PERFECT)


def _sides(sums: Sums, sets: np.ndarray, genes: np.ndarray | None) -> tuple[np.ndarray, ...]:
    _, n_planes, width = sums.table.shape
    plus, minus = (sets[..., end, None] for end in range(2))
    before: Any
    after: Any
    if genes is None:
        before, after = (sums.table.swapaxes(0, 1)[:, rows[..., 0], : len(sums.centre)] for rows in (plus, minus))
    else:
        flat, places = sums.table.reshape(-1), [rows * (n_planes * width) + genes for rows in (plus, minus)]
        before, after = ([flat[plane * width :].take(at) for plane in range(n_planes)] for at in places)
    n = sums.sizes[plus] - sums.sizes[minus]
    n = n - before[MISSING] + after[MISSING] if n_planes > MISSING else n
    total, squares = before[TOTAL] - after[TOTAL], before[SQUARES] - after[SQUARES]
    return _side(n, total, squares, sums.sizes[plus], before[SQUARES])


def _uncentred(sums: Sums, genes: np.ndarray | None, n: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> Moments:
    mean = mean + (sums.centre if genes is None else sums.centre[genes])
    return Moments(np.broadcast_to(n, mean.shape), np.where(n > 0, mean, np.nan), np.where(n > 1, variance, np.nan))


@compiled.part
def _side_at(table: Any, plus: int, minus: int, size_plus: float, size_minus: float, gene: int, missing: bool) -> Any:
    n = size_plus - size_minus - (table[plus, MISSING, gene] - table[minus, MISSING, gene] if missing else 0.0)
    total = table[plus, TOTAL, gene] - table[minus, TOTAL, gene]
    squares = table[plus, SQUARES, gene]
    return _side(n, total, squares - table[minus, SQUARES, gene], size_plus, squares)


@compiled.part
def _with_mean(side: Any, mean: float) -> Any:
    n, _, variance, noise = side
    return n, mean, variance, noise


@compiled.part
def _floored(side: Any, centre: float, min_sd: float, min_relative_sd: float) -> Any:
    n, mean, variance, noise = side
    return n, mean, max(variance, max(min_sd, min_relative_sd * abs(mean + centre)) ** 2), noise


@cache
def _loop(statistic: int, missing: bool, recentred: bool, floored: bool) -> Any:
    """Compile one loop for each use, so that no option costs anything when it is off."""

    @compiled.loop
    def score_all(
        table: Any, sizes: Any, centre: Any, contrasts: Any, centres: Any, min_sd: float, relative: float, scores: Any
    ) -> None:
        for row in range(len(contrasts)):
            a, not_a, b, not_b = contrasts[row, 0, 0], contrasts[row, 0, 1], contrasts[row, 1, 0], contrasts[row, 1, 1]
            size_a, size_not_a, size_b, size_not_b = sizes[a], sizes[not_a], sizes[b], sizes[not_b]
            for gene in range(len(centre)):
                first = _side_at(table, a, not_a, size_a, size_not_a, gene, missing)
                second = _side_at(table, b, not_b, size_b, size_not_b, gene, missing)
                if recentred:
                    first = _with_mean(first, centres[row, 0, gene])
                    second = _with_mean(second, centres[row, 1, gene])
                if floored:
                    first = _floored(first, centre[gene], min_sd, relative)
                    second = _floored(second, centre[gene], min_sd, relative)
                scores[row, gene] = _score(first, second, statistic)

    return score_all


def set_moments(kernel: Kernel, members: np.ndarray) -> Moments:
    """Describe each gene in each row of a (set, sample) mask."""
    sums = kernel(np.vstack([np.zeros(members.shape[1], dtype=bool), members]))
    rows = np.arange(1, len(members) + 1)
    return moments(sums, np.column_stack([rows, np.zeros_like(rows)]))


def gene_moments(x: Matrix) -> Moments:
    """Describe each gene in all samples."""
    (n,), (mean,), (variance,) = set_moments(Kernel(x), np.ones((1, x.shape[0])))
    return Moments(n, mean, variance)
