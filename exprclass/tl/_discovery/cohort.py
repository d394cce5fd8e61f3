"""The values on which classes are tested: every sample at one level, and a patient's like samples counted once."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import pdist

from ..._core.design.preview import preview
from ..._core.design.twins import joined, twin_groups
from ..._core.kernel.coordinates import centred
from ..._core.matrix import Matrix
from ..._core.messages import counted
from ..._core.normalize.scale import MIN_GENES
from ..._core.parallel import generator
from ..._store.reading.expression import Expression
from ..._store.reading.inputs import categories
from ..._store.run import Run
from .._guards.design_columns import patient_names

_MOST_TWINS = 3
"""More samples that are alike may be a rare class, unless a column names them as one patient's."""
_DEEPER = 2
_MUCH_LEVEL = 0.5


def leveled_values(data: Expression, x: Matrix, clusters: np.ndarray | None = None) -> np.ndarray:
    """Subtract each sample's mean distance from the genes' means, so that brightness makes no class.

    A few genes, or chosen ones, may all rise together in a class, and are left as they are. So are the values of
    `clusters` that differ mostly by other things than the level.
    """
    values = x.dense(copies=5)
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    if data.prepared_scale.level_set or varies.sum() < MIN_GENES or len(data.chosen_genes) < data.all_genes.shape[1]:
        return values
    deviations = centred(values)
    if clusters is not None and _share_of_level(deviations[:, varies], clusters) < _MUCH_LEVEL:
        return values
    levels = deviations.sum(axis=1) / np.maximum((varies & ~np.isnan(values)).sum(axis=1), 1)
    return values - np.outer(levels, varies)


def _share_of_level(deviations: np.ndarray, clusters: np.ndarray) -> float:
    """Give the largest share that the level has in the squared distance between two clusters."""
    centres = np.array([deviations[clusters == label].mean(axis=0) for label in np.unique(clusters[clusters >= 0])])
    by_level, in_all = (pdist(points, "sqeuclidean") for points in (centres.mean(axis=1, keepdims=True), centres))
    return float(np.max(centres.shape[1] * by_level / np.where(in_all > 0, in_all, 1), initial=0))


def at_one_depth(run: Run, data: Expression, labels: np.ndarray) -> Expression | None:
    """Thin counts to the depth of the shallowest class, if another has over twice as many reads.

    No size factor evens out the logs of low counts, so deep and shallow libraries would pass for classes.
    """
    if data.scale.kind != "counts" or data.all_genes.shape[1] < MIN_GENES or labels.max() < 1:
        return None
    counts = data.all_genes.dense(copies=4) - data.scale.offset
    depths = np.nansum(counts, axis=1)
    typical = [np.median(depths[labels == label]) for label in np.unique(labels[labels >= 0])]
    if not 0 < _DEEPER * min(typical) < max(typical):
        return None
    kept = min(typical) / np.maximum(depths, min(typical))
    thinned = generator(run.seed, 0).binomial(np.rint(np.nan_to_num(counts).clip(0)).astype(int), kept[:, None])
    x = Matrix(np.where(np.isnan(counts), np.nan, thinned + data.scale.offset), data.x.samples, data.all_genes.genes)
    run.remarks.append(
        f"The clusters differed {max(typical) / min(typical):.1f}-fold in depth, so the test took counts thinned to "
        f"{min(typical):,.0f} reads a sample."
    )
    return replace(data, x=x.take(columns=x.genes.isin(data.x.genes)), all_genes=x)


def stand_ins(run: Run, data: Expression, x: Matrix, patients: str | None, within: np.ndarray) -> np.ndarray:
    """Give each sample the position of the first that it repeats, or its own. Only those `within` one code repeat.

    Repeats look like small, tight classes. A patient's samples that are unlike, as tumour and normal are, both count.
    """
    if patients is None or not (logs := preview(x).logs).size:
        return np.arange(len(within))
    twins = twin_groups(logs) if patients == "auto" else np.arange(len(logs))
    groupings = [np.where(np.bincount(twins)[twins] <= _MOST_TWINS, twins, -1)]
    for name in patient_names(run.adata) if patients == "auto" else [patients]:
        groupings += _alike(logs, categories(run.adata, name).codes[data.rows])
    _, first, unit = np.unique([joined(*groupings), within], axis=1, return_index=True, return_inverse=True)
    if n_repeats := len(within) - len(first):
        run.remarks.append(
            f"The test left out {counted(n_repeats, 'sample')} that repeat a twin or a patient; "
            "patients=None counts them all."
        )
    return first[unit.ravel()]


def _alike(logs: np.ndarray, codes: np.ndarray) -> list[np.ndarray]:
    """Group each patient's samples that lie nearer to one another than to any other patient's."""
    deviations = centred(logs)
    deviations -= deviations.mean(axis=1, keepdims=True)
    lengths, groups = np.square(deviations).sum(axis=1), np.arange(len(codes))
    for code in np.flatnonzero(np.bincount(codes[codes >= 0]) > 1):
        if (own := codes == code).all():
            return []
        squares = lengths - 2 * deviations[own] @ deviations.T
        nearer = squares[:, own] < squares[:, ~own].min(axis=1, keepdims=True)
        groups[own] = np.flatnonzero(own)[joined(*np.where(nearer, 0, -1))]
    return [groups]
