"""Draw the quality of the samples."""

import numpy as np
import xarray as xr
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from .._store.results import load
from ..tl._discovery.associations import FDR
from ._caveats import with_caveats
from ._colors import INK, column_colors, legend_colors
from ._labels import label_points
from ._style import legend, literal, marker, name_ticks, panels, plot, swatches

_NAMED_SAMPLES, _SHOWN_COLUMNS = 6, 10


@plot
def qc(
    adata: AnnData, key: str = "qc", *, color: str | None = None, show_names: bool = True, show: bool | None = None
) -> Figure:
    """Show each sample's depth, genes and likeness, the first two principal components, and what those follow.

    Flagged samples are crosses, and the dashed lines are the limits.

    Parameters
    ----------
    color
        The column of ``obs`` that colours the samples. By default the one that the first two components follow most.
    show_names
        Name the flagged samples that are least like any other.

    Returns
    -------
    The figure.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_batches=3)
    >>> ec.tl.qc(adata)
    >>> fig = ec.pl.qc(adata, color="batch")
    """
    result = load(adata, key, ["likeness", "pca"], "tl.qc")
    color = color or _most_followed(adata, result)
    colored = None if color is None else column_colors(adata, color)
    colors = np.tile([0.45, 0.45, 0.45, 1], (adata.n_obs, 1)) if colored is None else colored.rgba
    fig, (reads, alike, components, columns) = panels(4, size=(4.6, 3.5), n_columns=2)
    flagged, judged = result["flagged"].values, result["n_detected"].values >= 0
    size = float(np.clip(2500 / judged.sum(), 5, 28))

    def scatter(ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
        for rows, symbol, edge in ((judged & ~flagged, "o", "none"), (flagged, "X", INK)):
            area = size if symbol == "o" else max(2 * size, 25)
            ax.scatter(x[rows], y[rows], area, colors[rows], marker=symbol, edgecolors=edge, linewidths=0.5)

    least_depth, least_genes, least_likeness, _ = result["limit"].values
    depth, places = result["depth"].values, np.arange(adata.n_obs) + 1.0
    has_depth = not np.isnan(depth).all()
    scatter(reads, np.maximum(depth, 1) if has_depth else places, result["n_detected"].values)
    reads.set(
        xlabel="Reads" if has_depth else "Sample", ylabel="Genes detected", xscale="log" if has_depth else "linear"
    )
    reads.set_title("Depth and genes" if has_depth else "Genes", fontsize=10)
    if has_depth:
        decades = np.log10(np.divide(*reads.get_xlim()[::-1]))
        reads.xaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5) if decades < 2.5 else (1,)), minor_formatter=NullFormatter()
        )
        reads.xaxis.set_major_formatter(EngFormatter(sep=""))
    scatter(alike, places, result["likeness"].values)
    alike.set(xlabel="Sample", ylabel="Correlation with the most similar")
    alike.set_title("Likeness", fontsize=10)
    for draw, limit in ((reads.axvline, least_depth), (reads.axhline, least_genes), (alike.axhline, least_likeness)):
        if not np.isnan(limit):
            draw(limit, color=INK, linestyle="--", linewidth=0.8, zorder=0)

    scores, shares = result["pca"].values, result["variance_share"].values
    second = min(1, len(shares) - 1)
    scatter(components, scores[:, 0], scores[:, second])
    components.set(xlabel=f"Component 1 ({shares[0]:.0%})", ylabel=f"Component {second + 1} ({shares[second]:.0%})")
    components.set_title("Principal components", fontsize=10)
    _associations(columns, result)
    entries = {} if colored is None else swatches(legend_colors(colored))
    legend(fig, entries | {f"flagged ({flagged.sum():,})": marker("X", "white", markeredgecolor=INK)}, title=color)
    with_caveats(fig, {key: result})
    points = np.column_stack([places, result["likeness"].values])
    named = [row for row in np.argsort(points[:, 1]) if flagged[row] and np.isfinite(points[row, 1])][:_NAMED_SAMPLES]
    if show_names and named:
        label_points(alike, points[named], [literal(name, 16) for name in adata.obs_names[named]], points)
    return fig


def _most_followed(adata: AnnData, result: xr.Dataset) -> str | None:
    strengths = result["association"].where(result["association_fdr"] <= FDR)[:, :2].max("component").to_series()
    strengths = strengths[strengths.index.isin(adata.obs.columns)].dropna()
    return str(strengths.idxmax()) if len(strengths) else None


def _associations(ax: Axes, result: xr.Dataset) -> None:
    ax.set_title("What the components follow", fontsize=10)
    if not result.sizes["column"]:
        ax.text(0.5, 0.5, "obs has no column to compare", ha="center", transform=ax.transAxes, color=INK)
        ax.set_axis_off()
        return
    evidence = result["association_fdr"].values.min(axis=1)
    shown = result.isel(column=np.argsort(evidence, kind="stable")[:_SHOWN_COLUMNS])
    strengths = shown["association"].values
    ax.imshow(np.where(shown["association_fdr"] <= FDR, strengths, 0), cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for row, place in np.argwhere(shown["association_fdr"].values <= FDR):
        ink = "white" if strengths[row, place] > 0.6 else INK
        ax.text(place, row, f"{strengths[row, place]:.2f}", ha="center", va="center", fontsize=8, color=ink)
    name_ticks(ax.yaxis, shown["column"].values, limit=20)
    ax.set_ylim(max(len(strengths), _SHOWN_COLUMNS / 2) - 0.5, -0.5)
    ax.set_xticks(np.arange(result.sizes["component"]), map(str, result["component"].values))
    ax.set_xlabel("Component (correlations at an FDR of 5%)")
