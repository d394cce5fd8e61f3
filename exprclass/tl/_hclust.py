"""Hierarchical clustering."""

from typing import Literal

import numpy as np
import xarray as xr
from anndata import AnnData
from scipy.cluster import hierarchy

from .._core.cluster import trees
from .._core.cluster.centroids import by_size
from .._core.kernel.coordinates import most_variable
from .._core.messages import counted
from .._core.options import check_count
from .._core.positions import padded
from .._store.docs import documented
from .._store.reading.expression import expression
from .._store.reading.inputs import Axis, Mask
from .._store.run import Run
from ..models._recipe import RecipeLike
from ._discovery.clusters import cluster_column, points_of, sizes_line

SHOWN_GENES = 500
MAX_OPTIMAL_ORDERING = 2000


@documented
def hclust(
    adata: AnnData,
    n_clusters: int = 2,
    *,
    axis: Axis = "obs",
    metric: Literal["correlation", "uncentered", "euclidean"] | None = None,
    linkage: str = "average",
    center: bool = False,
    optimal_ordering: bool = False,
    recipe: RecipeLike = None,
    layer: str | None = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    key_added: str = "hclust",
    copy: bool = False,
) -> AnnData | None:
    """Join samples or genes into a tree, as in Eisen's Cluster, and cut it into clusters.

    Each distance is taken over the values that both rows have. Rows without values, and constant ones under
    correlation, get no cluster.

    Parameters
    ----------
    n_clusters
        Cut the tree into so many clusters. They are numbered from the largest down.
    axis
        Cluster the samples (``"obs"``) or the genes (``"var"``).
    metric
        One minus Pearson's ``"correlation"``, one minus Eisen's ``"uncentered"`` correlation, or ``"euclidean"``.
        By default correlation, unless the linkage needs Euclidean distances.
    linkage
        ``"average"``, ``"complete"``, ``"single"``, ``"weighted"``, ``"ward"``, ``"centroid"`` or ``"median"``.
    center
        Subtract each gene's mean first, so that intensities become log ratios like those of two-colour arrays.
    optimal_ordering
        Flip branches so that neighbouring leaves are as alike as can be. For up to 2,000 leaves.

    Returns
    -------
    None, or the copy. Writes the cluster to ``obs[key]`` or ``var[key]``, and ``uns[key]``. The result has SciPy's
    ``linkage(merge, field)``; by sample or gene, `node` (the cluster), `leaf` (its number in the linkage) and `order`
    (its place in the dendrogram); and for the heatmap, ``expression(sample, shown)``: all clustered genes, or for a
    tree of samples the 500 most variable.

    References
    ----------
    Eisen et al. (1998). Cluster analysis and display of genome-wide expression patterns. PNAS 95, 14863-14868.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=3, effect=3)
    >>> ec.tl.hclust(adata, 3, center=True)
    >>> adata.obs["hclust"].value_counts().tolist()
    [20, 20, 20]
    """
    run = Run("tl.hclust", locals())
    distance, n_clusters = trees.check_method(metric, linkage), check_count("n_clusters", n_clusters)
    data = expression(adata, run=run, layer=layer, mask_obs=mask_obs, mask_var=mask_var, recipe=recipe, needs="logs")
    points = points_of(adata, data, axis, center=center)
    dim = points.dims[0]
    usable = trees.measurable(points.values, distance)
    trees.check_enough(usable, points.coords[dim], dim, max(2, n_clusters))
    if optimal_ordering and usable.sum() > MAX_OPTIMAL_ORDERING:
        raise ValueError(
            f"optimal_ordering takes up to {MAX_OPTIMAL_ORDERING:,} {dim}s, and there are {usable.sum():,}. "
            f"Leave it out, or choose fewer with mask_{axis}=."
        )
    distances = trees.pair_distances(points.values[usable], distance, dim)
    tree = hierarchy.linkage(distances, linkage, optimal_ordering=optimal_ordering)
    node = padded(by_size(trees.cut(tree, [n_clusters])[0]), usable)
    values = points.values if axis == "obs" else points.values.T
    shown = most_variable(values, SHOWN_GENES) if axis == "obs" else np.flatnonzero(usable)
    variables = {
        "linkage": (("merge", "field"), tree),
        "node": (dim, node),
        "leaf": (dim, padded(np.arange(usable.sum()), usable)),
        "order": (dim, padded(np.argsort(hierarchy.leaves_list(tree)), usable)),
        "expression": (("sample", "shown"), values[:, shown].astype(np.float32)),
    }
    coords = {name: points.coords[name] for name in ("sample", dim)}
    coords |= {"shown": points.coords["gene"][shown], "field": np.array(["left", "right", "height", "size"], object)}
    summary = f"{linkage} linkage, {distance} distance. {sizes_line(node, n_clusters, dim)}"
    if linkage != "ward" and (n_alone := int((np.bincount(node[usable]) == 1).sum())):
        summary += f" {counted(n_alone, 'cluster')} of one: linkage='ward' or center=True may find larger ones."
    columns = {"": cluster_column(node, n_clusters)}
    result = xr.Dataset(variables, coords, {"metric": distance})
    return run.store(result, summary, obs=columns if axis == "obs" else None, var=columns if axis == "var" else None)
