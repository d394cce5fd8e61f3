"""The samples' overall level, where nothing shows that it was evened out: a finding must not rest on it alone."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import fdtrc
from sklearn.base import clone

from ..._core import matrix
from ..._core.matrix import Matrix
from ..._core.normalize.levels import Measure, detection_measure, level_measure, leveled
from ..._core.normalize.scale import MIN_GENES, Scale
from ..._core.normalize.thinning import Reads, reads_behind, thinned
from ..._store.reading.expression import Labelled
from ...models._recipe import Recipe
from ...models._steps.base import GeneFilter

NOTE = "the samples' overall level follows the classes, as a difference in depth or brightness would"
"""What a tool says when a finding does not hold without the level."""

_SCREENED_GENES, _LEVEL_GENES, _MOST_CHUNKS = 200, 4000, 4
_SUSPECT, _FOLLOWS = 0.1, 0.01
# Thinning costs little power, so weak evidence is enough for it.
_DEPTH_FOLLOWS = 0.05
_FLOOR_GENES, _AT_FLOOR, _MOST_WITH_ZEROS = 500, 0.005, 0.97


def without_level(data: Labelled) -> Labelled | None:
    """Give the data with every sample at one level, if the scale is unclear and the level follows the classes.

    In logs, the share of zeros stands for the level too. Use the recipe of the data that come back.
    """
    if data.prepared_scale.level_set or data.all_genes.shape[1] < MIN_GENES:
        return None
    # A few genes are enough to pass over most studies.
    if _following(data, _SCREENED_GENES, _SUSPECT, zeros=not data.prepared_scale.is_linear) is None:
        return None
    data = _on_logs(data)
    measure = _following(data, _LEVEL_GENES, _FOLLOWS, zeros=not data.scale.is_linear)
    return None if measure is None else _with_values(data, leveled(data.all_genes, measure, data.scale))


def without_depth(data: Labelled) -> Iterator[Labelled]:
    """Do as `without_level`, for a test that sums over all genes, and so sees even what normalising leaves of depth.

    Yields each form in which a finding must hold too. Where the values show their counts, those are thinned to equal
    depths. Others lose what follows their level or their zeros, and then their lowest values.
    """
    if data.as_is or data.all_genes.shape[1] < MIN_GENES:
        return
    x, scale = data.all_genes, data.scale
    first = x.take(np.arange(x.shape[0]) == np.argmax(data.train))
    reads = reads_behind(_some_genes(first, _LEVEL_GENES)[1], scale)
    if reads is not None and (evened := _thinned(data, reads)) is not None:
        yield evened
    elif not scale.is_counts:
        if scale.kind != "logs" or not scale.level_set:
            yield from filter(None, [without_level(data)])
        elif (measure := _following(data, _LEVEL_GENES, _FOLLOWS, level=False, zeros=True)) is not None:
            yield _with_values(data, leveled(x, measure, scale))
        yield from filter(None, [above_floor(data)])


def above_floor(data: Labelled, *, single_genes: bool = False) -> Labelled | None:
    """Give normalised values raised to where genes stop having zeros, if the samples' zeros follow the classes.

    CPM, TPM and their logs show the depth by how many zeros a sample has or, after a prior count, by their value.
    Only the second is strong enough to mislead a test of `single_genes`.
    """
    filters = any(isinstance(step, GeneFilter) for _, step in data.recipe.named_steps)
    if data.scale.is_counts or data.as_is or filters or data.all_genes.shape[1] < MIN_GENES:
        return None
    block, labels = _some_genes(data.all_genes, _FLOOR_GENES)[1][data.train], data.labels[data.train]
    lowest = np.fmin.reduce(block, axis=1)
    at_floor = block == lowest[:, None]
    if np.median(at_floor.sum(axis=1)) < max(2, _AT_FLOOR * block.shape[1]):
        return None
    measures = [np.nan_to_num(lowest)] if single_genes else [np.nan_to_num(lowest), at_floor.mean(axis=1)]
    if min(_p_value(measure, labels) for measure in measures) >= _FOLLOWS:
        return None
    with_zeros = np.nanmedian(block[:, at_floor.any(axis=0)], axis=0)
    floor = max(np.quantile(with_zeros, _MOST_WITH_ZEROS), np.nanmax(lowest))
    return _with_values(data, data.all_genes.map(lambda rows: np.maximum(rows, floor)))


def _thinned(data: Labelled, reads: Reads) -> Labelled | None:
    counts, units = reads.counts(_some_genes(data.all_genes, _LEVEL_GENES)[1])
    if np.isnan(units).any():
        return None
    depths = level_measure(counts, Scale("counts"))(counts)
    if _p_value(depths[data.train], data.labels[data.train]) >= _DEPTH_FOLLOWS:
        return None
    x = data.all_genes
    counts, units = reads.counts(x.dense(copies=4))
    if np.isnan(units).any():
        return None
    counts, kept = thinned(counts, depths, data.labels)
    return _with_values(data, Matrix(reads.values(counts, units / kept), x.samples, x.genes))


def _with_values(data: Labelled, x: Matrix) -> Labelled:
    return replace(data, x=x.take(columns=x.genes.isin(data.x.genes)), all_genes=x)


def _some_genes(x: Matrix, n_genes: int) -> tuple[np.ndarray, np.ndarray]:
    n_genes = min(n_genes, max(_SCREENED_GENES, _MOST_CHUNKS * matrix.CHUNK_VALUES // x.shape[0]))
    columns = np.arange(0, x.shape[1], -(-x.shape[1] // n_genes))
    return columns, x.take(columns=columns).dense()


def _following(data: Labelled, n_genes: int, limit: float, *, zeros: bool, level: bool = True) -> Measure | None:
    """Find a measure of the level by which the training classes differ, at this p-value."""
    columns, block = _some_genes(data.all_genes, n_genes)
    block, labels = block[data.train], data.labels[data.train]
    by_zeros = detection_measure(block) if zeros else None
    measures = filter(None, (level_measure(block, data.scale) if level else None, by_zeros))
    found = next((measure for measure in measures if _p_value(measure(block), labels) < limit), None)
    return None if found is None else lambda rows: found(rows[:, columns])


def _on_logs(data: Labelled) -> Labelled:
    """Apply a recipe that does no more than take logs, since it is on those that the level would be a finding."""
    steps = [step for _, step in data.recipe.named_steps]
    if not data.scale.is_linear or data.prepared_scale.is_linear or any(s.learns or s.mixes_genes for s in steps):
        return data
    logs = clone(data.recipe)._fit_apply(data.all_genes, None, None).values
    return replace(data, all_genes=logs, scale=data.prepared_scale, recipe=Recipe())


def _p_value(levels: np.ndarray, labels: np.ndarray) -> float:
    """Compare the classes' levels by analysis of variance."""
    sizes = np.bincount(labels)
    means = np.bincount(labels, levels) / np.maximum(sizes, 1)
    between, within = sizes @ np.square(means - levels.mean()), np.square(levels - means[labels]).sum()
    df_between, df_within = np.count_nonzero(sizes) - 1, len(labels) - np.count_nonzero(sizes)
    if between < 1e-18 or not df_within:
        return 1.0
    return float(fdtrc(df_between, df_within, between * df_within / (df_between * max(within, 1e-100))))
