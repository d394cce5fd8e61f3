"""The consensus matrix, and its stability by number of clusters."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._core.cluster.consensus import AMBIGUOUS
from .._core.options import check_choice
from .._store.results import load
from ._annotations import annotations
from ._caveats import with_caveats
from ._colors import INK, MISSING, palette
from ._heatmap import heatmap
from ._sample_names import sample_labels
from ._style import axes, legend, panels, plot

_MEASURES = {"pac": "Ambiguous pairs (PAC)", "agreement": "Agreement (adjusted Rand index)"}


@plot
def consensus(
    adata: AnnData,
    key: str = "consensus",
    *,
    n_clusters: int | None = None,
    color: str | Sequence[str] | None = None,
    show_names: bool | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw how often each two samples fell into one cluster.

    Parameters
    ----------
    n_clusters
        The number of clusters whose matrix to draw. By default the one chosen.
    color
        Columns of ``obs`` for bars above the matrix. The clusters always get one.

    Returns
    -------
    The axes of the matrix.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.consensus(adata, recipe="golub1999", rng=0)
    >>> ax = ec.pl.consensus(adata, n_clusters=3, color="subtype")
    """
    result = _result(adata, key)
    count = int(result["best"] if n_clusters is None else n_clusters)
    check_choice("n_clusters", count, result["n_clusters"].values.tolist())
    result = result.sel(n_clusters=count)
    place = result["order"].values
    order = np.argsort(place)[(place < 0).sum() :]
    if not len(order):
        raise ValueError(f"None of the samples that {key!r} clustered are left in the object.")
    clusters = annotations(adata, own if (own := f"{key}_k{count}") in adata.obs else None, order)
    bars = annotations(adata, color, order, beside=clusters) | clusters
    names = sample_labels(adata.obs_names, order, show_names)
    side = max(4.5, 0.09 * min(len(names or ()), 100))
    ax = axes(ax, (side + 2.4, side + 0.5 + 0.18 * len(bars)))
    matrix, label = result["consensus"].values[np.ix_(order, order)], f"Consensus with\n{count} clusters"
    heatmap(ax, matrix, columns=names, bars=bars, label=label, cmap="Purples", limits=(0, 1))
    return with_caveats(ax, {key: result})


@plot
def consensus_cdf(adata: AnnData, key: str = "consensus", *, show: bool | None = None) -> Figure:
    """Draw the distribution of the consensus for each number of clusters, its ambiguity, and the subsets' agreement.

    Stable clusters give a curve that is flat across the shaded range.

    Returns
    -------
    The figure.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=3)
    >>> ec.tl.consensus(adata, rng=0)
    >>> figure = ec.pl.consensus_cdf(adata)
    """
    result = _result(adata, key)
    counts = result["n_clusters"].values
    colors = palette(len(counts))
    measures = {name: label for name, label in _MEASURES.items() if name in result}
    fig, (curves, *others) = panels(1 + len(measures), size=(3.4, 3.2))
    curves.axvspan(*AMBIGUOUS, color=MISSING, alpha=0.4, linewidth=0)
    lines = [
        curves.step(result["level"], cdf, where="post", color=color)[0]
        for cdf, color in zip(result["cdf"].values, colors, strict=True)
    ]
    curves.set(xlabel="Consensus", ylabel="Share of pairs up to it", xlim=(0, 1.01), ylim=(0, 1))
    for ax, (name, label) in zip(others, measures.items(), strict=True):
        ax.plot(counts, result[name], color=INK, linewidth=1)
        ax.scatter(counts, result[name], c=colors, zorder=3, clip_on=False)
        ax.set(xlabel="Number of clusters", ylabel=label, xticks=counts, ylim=(0, None))
    legend(fig, zip(counts, lines, strict=True), title="Clusters")
    return with_caveats(fig, {key: result})


def _result(adata: AnnData, key: str) -> xr.Dataset:
    return load(adata, key, ("consensus",), "tl.consensus")
