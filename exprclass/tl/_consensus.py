"""Consensus clustering."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import xarray as xr
from anndata import AnnData

from .._core.cluster import consensus as core
from .._core.cluster import trees
from .._core.kernel.coordinates import coordinates
from .._core.memory import require_memory
from .._core.messages import counted
from .._core.options import check_choice, check_count, check_counts, check_range
from .._store.docs import documented
from .._store.reading.expression import expression
from .._store.reading.inputs import Mask
from .._store.run import Run, SeedLike
from ..models._recipe import RecipeLike
from ._discovery.clusters import cluster_column, points_of, sizes_line


@documented
def consensus(
    adata: AnnData,
    n_clusters: int | Iterable[int] = (2, 3, 4, 5, 6),
    *,
    n_resamples: int = 100,
    method: Literal["kmeans", "som", "hclust"] = "kmeans",
    fraction: float = 0.8,
    n_init: int = 1,
    metric: Literal["correlation", "uncentered", "euclidean"] | None = None,
    linkage: str = "average",
    center: bool = False,
    recipe: RecipeLike = None,
    layer: str | None = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    key_added: str = "consensus",
    rng: SeedLike = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Cluster many subsets of the samples, and count how often each two stay together.

    The number of clusters is chosen on which the subsets agree best with the final clusters, by the adjusted Rand
    index, which is corrected for chance. Stable clusters need not be real, and one cluster is never an answer here:
    pass the result to :func:`validate_classes`.

    Parameters
    ----------
    n_clusters
        The numbers of clusters to try, or one number.
    n_resamples
        The number of subsets.
    method
        ``"kmeans"``, ``"som"`` (on the squarest grid with that many nodes) or ``"hclust"``.
    fraction
        The share of the samples in each subset.
    n_init
        Starts of k-means or the map on each subset.
    metric, linkage, center
        For ``"hclust"``, as in :func:`hclust`. The other methods use Euclidean distances.

    Returns
    -------
    None, or the copy. Writes ``obs[key]`` and ``obs[key + "_stability"]`` for the chosen number, ``obs[key + "_k3"]``
    and so on for each, and ``uns[key]``. The result has ``consensus(n_clusters, sample, other_sample)``; `node`,
    `order` and `stability` (the mean consensus with the sample's own cluster) by number and sample; `agreement`,
    `pac` (the share of pairs with a consensus between 0.1 and 0.9), `area` (under the CDF) and
    ``cdf(n_clusters, level)``; and the number chosen, `best`.

    References
    ----------
    Monti, Tamayo, Mesirov and Golub (2003). Consensus clustering. Machine Learning 52, 91-118.

    Hubert and Arabie (1985). Comparing partitions. Journal of Classification 2, 193-218.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=3, effect=3)
    >>> ec.tl.consensus(adata, [2, 3, 4], rng=0)
    >>> int(ec.get.result(adata, "consensus")["best"])
    3
    """
    n_clusters = list(n_clusters) if isinstance(n_clusters, Iterable) else n_clusters
    run = Run("tl.consensus", locals())
    counts = check_counts("n_clusters", n_clusters, 2)
    check_choice("method", method, ("kmeans", "som", "hclust"))
    if method != "hclust" and (metric not in (None, "euclidean") or linkage != "average"):
        raise ValueError(f"metric= and linkage= are for method='hclust'; {method!r} uses Euclidean distances.")
    distance = trees.check_method(metric, linkage) if method == "hclust" else "euclidean"
    n_resamples, n_init = check_count("n_resamples", n_resamples, 2), check_count("n_init", n_init)
    data = expression(adata, run=run, layer=layer, mask_obs=mask_obs, mask_var=mask_var, recipe=recipe, needs="logs")
    require_memory(
        8 * adata.n_obs**2 * (3 * len(counts) + 3),
        f"Holding {counted(len(counts), 'consensus matrix', 'consensus matrices')} of {adata.n_obs:,} samples",
        "Pass a subset, adata[chosen].copy(), or use ec.tl.kmeans.",
    )
    points = points_of(adata, data, "obs", center=center)
    usable = trees.measurable(points.values, distance)
    values, samples = points.values[usable], points.coords["sample"][usable]
    n_drawn = int(check_range("fraction", fraction, 0, 1) * len(values) + 1e-9)
    if n_drawn <= counts[-1]:
        raise ValueError(
            f"Each subset has {n_drawn} of {counted(len(values), 'usable sample')}, too few for {counts[-1]} clusters. "
            "Lower n_clusters, or raise fraction."
        )
    if method == "hclust":
        cluster = core.tree_clusterer(trees.pair_distances(values, distance), counts, linkage)
    else:
        cluster = core.centre_clusterer(coordinates(values), counts, n_init, on_grid=method == "som")
    matrices = core.consensus_matrices(cluster, len(values), n_drawn, n_resamples, run.seed, n_jobs)
    by_count = zip(*map(core.stability, matrices, counts), strict=True)
    node, stability, order, cdf, area, pac, agreement = map(np.array, by_count)
    # Stable clusters stay stable when merged, so among equals the finest is the one to report.
    best = int(np.lexsort((-node.max(axis=1), -agreement.round(9)))[0])
    variables = {
        "consensus": (("n_clusters", "sample", "other_sample"), matrices),
        "node": (("n_clusters", "sample"), node),
        "stability": (("n_clusters", "sample"), stability),
        "order": (("n_clusters", "sample"), order),
        "cdf": (("n_clusters", "level"), cdf),
        "area": ("n_clusters", area),
        "pac": ("n_clusters", pac),
        "agreement": ("n_clusters", agreement),
        "best": counts[best],
    }
    coords = {"n_clusters": counts, "sample": samples, "other_sample": samples, "level": core.CDF_LEVELS}
    columns = {"": cluster_column(node[best], counts[best]), "_stability": stability[best]}
    columns |= {f"_k{count}": cluster_column(labels, count) for count, labels in zip(counts, node, strict=True)}
    shares = ", ".join(f"{count}: {share:.2f}" for count, share in zip(counts, agreement, strict=True))
    sizes = sizes_line(np.append(node[best], np.full((~usable).sum(), -1)), counts[best], "sample")
    summary = f"{sizes}\n  Agreement of the subsets (adjusted Rand index) by number of clusters: {shares}."
    if len(counts) > 1 and counts[best] == counts[-1]:
        summary += "\n  The largest number won, so a larger one may do better still."
    return run.store(xr.Dataset(variables, coords), summary, obs=columns)
