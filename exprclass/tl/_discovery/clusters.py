"""What the clustering tools share: the points that they cluster, and clusters as a column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._core.kernel.scores import set_moments
from ..._core.kernel.sums import Kernel
from ..._core.matrix import Matrix
from ..._core.messages import counted
from ..._core.options import check_choice
from ..._store.reading.expression import Expression
from ..._store.reading.inputs import Axis, Mask, mask

DIMS = {"obs": ("sample", "gene"), "var": ("gene", "sample")}
"""For each axis: what is clustered, and by what."""


@dataclass(frozen=True, eq=False)
class Points:
    """Samples or genes as rows."""

    values: np.ndarray
    train: np.ndarray
    """Which rows are clustered. The others are only assigned."""
    dims: tuple[str, str]
    coords: dict[str, np.ndarray]


def points_of(
    adata: AnnData, data: Expression, axis: Axis, *, train: Mask = None, center: bool = False, scale: bool = False
) -> Points:
    """Apply the recipe, then centre or scale each gene: all as learned from the training samples."""
    check_choice("axis", axis, DIMS)
    if axis == "var" and train is not None:
        raise ValueError("train= chooses samples to cluster. To cluster genes on some samples, use mask_obs=.")
    training = mask(adata, train, "train")[data.rows]
    if not training.any():
        raise ValueError("No sample is in both train= and mask_obs=.")
    x = data.preprocessed(training).x
    values = x.dense(copies=3)
    if center or scale:
        _, (mean,), (variance,) = set_moments(Kernel(Matrix.of(values)), training[None])
        values = values - np.nan_to_num(mean)
    if scale:
        values /= np.where(variance > 0, np.sqrt(variance), np.inf)
    coords = {"sample": x.samples.to_numpy(dtype=object), "gene": x.genes.to_numpy(dtype=object)}
    if axis == "var":
        return Points(values.T, np.ones(x.shape[1], dtype=bool), DIMS[axis], coords)
    return Points(values, training, DIMS[axis], coords)


def cluster_column(labels: np.ndarray, n_clusters: int) -> pd.Categorical:
    """Name clusters "0", "1", ..., as scanpy does. -1 is missing."""
    return pd.Categorical.from_codes(labels, pd.Index([str(number) for number in range(n_clusters)], dtype=object))


def sizes_line(labels: np.ndarray, n_clusters: int, noun: str) -> str:
    """Say how many went into each cluster, and how many into none."""
    sizes = np.bincount(labels[labels >= 0], minlength=n_clusters)
    listing = ", ".join(map(str, sizes)) if n_clusters <= 16 else f"{sizes.min()} to {sizes.max()}"
    line = f"{counted(int(sizes.sum()), noun)} in {counted(n_clusters, 'cluster')} of {listing}."
    if n_empty := int((sizes == 0).sum()):
        line += f" {n_empty} stayed empty: too few {noun}s differ."
    if n_left := int((labels < 0).sum()):
        line += f" Left out, for lack of usable values: {counted(n_left, noun)}."
    return line
