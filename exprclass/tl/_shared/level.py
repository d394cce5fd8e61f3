"""The samples' overall level, where nothing shows that it was evened out: a finding must not rest on it alone."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.special import fdtrc

from ..._core.matrix import Matrix
from ..._core.normalize.ranks import row_quantiles
from ..._core.normalize.scale import MIN_GENES, Scale
from ..._core.normalize.size_factors import median_ratios
from ..._store.expression import Expression, Labelled

Data = TypeVar("Data", bound=Expression)

NOTE = "the samples' overall level follows the classes, as a difference in depth or brightness would"
"""What a tool says when a finding does not hold without the level."""

_SCREENED_GENES, _LEVEL_GENES = 200, 4000
_FOLLOWS = 0.01


def without_level(data: Labelled) -> Labelled | None:
    """Give the data with every sample at one level, if the scale is unclear and the level follows the classes.

    The values stay on their scale, so the recipe applies as before.
    """
    if data.prepared_scale.level_set or data.all_genes.shape[1] < MIN_GENES:
        return None
    # A few genes are enough to pass over most studies.
    for n_genes, limit in ((_SCREENED_GENES, 5 * _FOLLOWS), (_LEVEL_GENES, _FOLLOWS)):
        levels = sample_levels(data.all_genes, data.scale, n_genes)
        if not _p_value(levels[data.train], data.labels[data.train]) < limit:
            return None
    return at_one_level(data, levels)


def at_one_level(data: Data, levels: np.ndarray | None = None) -> Data:
    """Give the data with every sample at one level, whatever the level follows."""
    levels = sample_levels(data.all_genes, data.scale) if levels is None else levels
    return replace(data, x=_leveled(data.x, levels, data.scale))


def sample_levels(x: Matrix, scale: Scale, n_genes: int = _LEVEL_GENES) -> np.ndarray:
    """Give each sample's median distance from the mean sample, over the higher genes, on a log scale."""
    n_genes = min(n_genes, max(_SCREENED_GENES, 2**23 // x.shape[0]))
    block = x.take(columns=np.arange(0, x.shape[1], -(-x.shape[1] // n_genes))).dense()
    present = block == block
    mean = np.where(present, block, 0).sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    # Zeros and floors do not move with the level. Centred genes do not show which they are.
    higher = np.ones(len(mean), dtype=bool) if scale.kind == "centered" else mean >= np.median(mean)
    if scale.is_linear:
        return np.nan_to_num(np.log(median_ratios(block, np.where(higher, mean, np.nan))))
    distances = np.sort(block[:, higher] - mean[higher], axis=1)
    return np.nan_to_num(row_quantiles(distances, present[:, higher].sum(axis=1), np.array([0.5]))[:, 0])


def _leveled(x: Matrix, levels: np.ndarray, scale: Scale) -> Matrix:
    values, levels = x.dense(copies=2), (levels - levels.mean())[:, None]
    lowest = np.fmin.reduce(values, axis=None)
    if scale.is_linear:
        leveled = values / np.exp(levels)
    elif scale.kind == "centered":
        # Scaling gave each gene its own share of the level. The limits keep a marker's difference from passing for it.
        slopes = np.nan_to_num(values).T @ levels / max(np.square(levels).sum(), 1e-300)
        leveled = values - levels * slopes.T.clip(0, 2)
    elif lowest == 0:
        # Logs of one more: a shift would move the zeros, and write the level into every gene that has some.
        unit = np.log(scale.log_base if scale.log_base > 1 else 2)
        leveled = np.log1p(np.expm1(values * unit) / np.exp(levels * unit)) / unit
    else:
        leveled = values - levels
    if lowest != 0 and np.mean(values == lowest) > 0.01:
        # The floor now differs between the samples. Only what lies above the highest one is known of all.
        leveled = np.maximum(leveled, np.max(leveled, where=values == lowest, initial=-np.inf))
    return Matrix(leveled, x.samples, x.genes)


def _p_value(levels: np.ndarray, labels: np.ndarray) -> float:
    """Compare the classes' levels by analysis of variance."""
    sizes = np.bincount(labels)
    means = np.bincount(labels, levels) / np.maximum(sizes, 1)
    between, within = sizes @ np.square(means - levels.mean()), np.square(levels - means[labels]).sum()
    df_between, df_within = np.count_nonzero(sizes) - 1, len(labels) - np.count_nonzero(sizes)
    if between < 1e-18 or not df_within:
        return 1.0
    return float(fdtrc(df_between, df_within, between * df_within / (df_between * max(within, 1e-300))))
