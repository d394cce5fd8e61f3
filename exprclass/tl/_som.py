"""Self-organizing maps and k-means."""

import numpy as np
import xarray as xr
from anndata import AnnData

from .._core.cluster.centroids import check_grid, fit_centres, nearest
from .._core.cluster.kmeans import grid_places
from .._core.messages import counted
from .._core.options import check_count
from .._store.docs import documented
from .._store.reading.expression import Expression, expression
from .._store.reading.inputs import Axis, Mask
from .._store.run import Run, SeedLike
from ..models._recipe import RecipeLike
from ._discovery.clusters import cluster_column, points_of, sizes_line


@documented
def som(
    adata: AnnData,
    grid: tuple[int, int] = (1, 2),
    *,
    n_init: int = 20,
    axis: Axis = "obs",
    standardize: bool | None = None,
    recipe: RecipeLike = None,
    train: Mask = None,
    layer: str | None = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    key_added: str = "som",
    rng: SeedLike = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Cluster samples or genes with a self-organizing map (Golub 1999).

    A map finds clusters in any data: :func:`validate_classes` tells whether they are real. Missing values are left
    out of means and distances.

    Parameters
    ----------
    grid
        Rows and columns of nodes. Nodes are numbered row by row, from 0.
    n_init
        The number of starts. The one with the least sum of squares is kept.
    axis
        Cluster the samples (``"obs"``) or the genes (``"var"``).
    standardize
        Give each gene mean 0 and SD 1 first. By default yes for a map of genes, which then follows the shapes of
        their profiles, and no for a map of samples, where it would give noisy genes the weight of informative ones.
    train
        Fit the recipe and the map on these samples only, and assign the others to their nearest node.

    Returns
    -------
    None, or the copy. Writes the node to ``obs[key]`` or ``var[key]``, and ``uns[key]``. The result has `node`,
    `distance` (to that node) and `train` by sample or gene; `centers`, `spread` (the members' SD), `size`,
    `grid_row` and `grid_column` by `cluster`; and the training set's `quantization_error` (the mean distance) and
    `inertia` (the sum of their squares).

    References
    ----------
    Tamayo et al. (1999). Interpreting patterns of gene expression with self-organizing maps. PNAS 96, 2907-2912.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.som(adata, grid=(1, 2), recipe="golub1999", rng=0)
    >>> adata.obs["som"].value_counts().tolist()
    [26, 12]
    """
    run = Run("tl.som", locals())
    layout = check_grid(grid)
    data = expression(adata, run=run, layer=layer, mask_obs=mask_obs, mask_var=mask_var, recipe=recipe, needs="logs")
    return _cluster(run, data, layout, n_init=n_init, axis=axis, standardize=standardize, train=train, n_jobs=n_jobs)


@documented
def kmeans(
    adata: AnnData,
    n_clusters: int = 2,
    *,
    n_init: int = 20,
    axis: Axis = "obs",
    standardize: bool | None = None,
    recipe: RecipeLike = None,
    train: Mask = None,
    layer: str | None = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    key_added: str = "kmeans",
    rng: SeedLike = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Cluster samples or genes by Hartigan's k-means: :func:`som` without a grid.

    Parameters
    ----------
    n_clusters
        The number of clusters. They are numbered from the largest down.
    n_init, axis, standardize, train
        As in :func:`som`.

    Returns
    -------
    None, or the copy. Writes the cluster to ``obs[key]`` or ``var[key]``, and ``uns[key]``. The result is that of
    :func:`som`, without `grid_row` and `grid_column`.

    References
    ----------
    Hartigan and Wong (1979). Algorithm AS 136: a k-means clustering algorithm. Applied Statistics 28, 100-108.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=3, effect=3)
    >>> ec.tl.kmeans(adata, 3, train="train", rng=0)
    >>> adata.obs["kmeans"].value_counts().tolist()
    [20, 20, 20]
    """
    run = Run("tl.kmeans", locals())
    layout = check_count("n_clusters", n_clusters)
    data = expression(adata, run=run, layer=layer, mask_obs=mask_obs, mask_var=mask_var, recipe=recipe, needs="logs")
    return _cluster(run, data, layout, n_init=n_init, axis=axis, standardize=standardize, train=train, n_jobs=n_jobs)


def _cluster(
    run: Run,
    data: Expression,
    layout: tuple[int, int] | int,
    *,
    n_init: int,
    axis: Axis,
    standardize: bool | None,
    train: Mask,
    n_jobs: int | None,
) -> AnnData | None:
    points = points_of(run.adata, data, axis, train=train, scale=axis == "var" if standardize is None else standardize)
    dim, across = points.dims
    trained = points.values if points.train.all() else points.values[points.train]
    fitted = fit_centres(trained, layout, n_init, run.seed, n_jobs, dim)
    n_nodes = len(fitted.centres)
    node, distance = (fitted.labels, fitted.distances) if points.train.all() else nearest(points.values, fitted.centres)
    variables = {
        "node": (dim, node),
        "distance": (dim, distance),
        "train": (dim, points.train),
        "centers": (("cluster", across), fitted.centres),
        "spread": (("cluster", across), fitted.spreads),
        "size": ("cluster", np.bincount(fitted.labels[fitted.labels >= 0], minlength=n_nodes)),
        "quantization_error": np.nanmean(fitted.distances),
        "inertia": np.nansum(fitted.distances**2),
    }
    if isinstance(layout, tuple):
        rows, columns = grid_places(layout).T
        variables |= {"grid_row": ("cluster", rows), "grid_column": ("cluster", columns)}
    summary = sizes_line(fitted.labels, n_nodes, dim)
    if n_assigned := int((node[~points.train] >= 0).sum()):
        summary += f" {counted(n_assigned, 'other sample')} went to the nearest."
    result = xr.Dataset(variables, {**points.coords, "cluster": np.arange(n_nodes)})
    columns = {"": cluster_column(node, n_nodes)}
    return run.store(result, summary, obs=columns if axis == "obs" else None, var=columns if axis == "var" else None)
