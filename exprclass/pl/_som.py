"""A map's nodes: the samples in each, or the profile of its genes."""

from math import ceil, sqrt

import numpy as np
import xarray as xr
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from .._core.messages import counted
from .._store.reading.inputs import categories
from .._store.results import load
from ._caveats import with_caveats
from ._colors import INK, MISSING, PALETTE, class_colors, column_colors, legend_colors
from ._sample_names import sample_labels
from ._style import axes, legend, marker, name_ticks, panels, plot, swatches

MAX_PROFILES = 144
_NAMED_SAMPLES = 24


@plot
def som(
    adata: AnnData, key: str = "som", *, color: str | None = None, ax: Axes | None = None, show: bool | None = None
) -> Axes:
    """Draw each sample in its node of the map, coloured by what is known of it (Golub 1999, Fig. 4A).

    Samples that were only assigned to the map are hollow. This also draws a result of :func:`exprclass.tl.kmeans`.

    Parameters
    ----------
    color
        A column of ``obs``. By default the node.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.som(adata, grid=(2, 2), recipe="golub1999", rng=0)
    >>> ax = ec.pl.som(adata, color="subtype")
    """
    result = _map_of(adata, key, "sample", "ec.pl.som_profiles")
    node, trained = result["node"].values, result["train"].values
    n_nodes = result.sizes["cluster"]
    if color is None:
        colors = class_colors(adata, key, range(n_nodes))
        rgba, order, entries = np.array(list(colors.values()))[node], np.zeros(len(node)), {}
    else:
        shown = column_colors(adata, color)
        rgba, order, entries = shown.rgba, categories(adata, color).codes, swatches(legend_colors(shown))
    n_rows, n_columns = _shape(result)
    cell = min(2.0, 9 / max(n_rows, n_columns))
    beside = 1.2 + 0.08 * min(max(map(len, entries), default=8), 40) * ceil(min(len(entries) + 1, 40) / 20)
    ax = axes(ax, (cell * n_columns + beside, max(cell * n_rows + 0.2, 0.8 + 0.18 * min(len(entries), 20))))
    across = max(4, ceil(sqrt(np.bincount(node[node >= 0], minlength=1).max())))
    pitch = 0.78 / across
    for number in range(n_nodes):
        row, column = divmod(number, n_columns)
        members = np.flatnonzero(node == number)
        members = members[np.lexsort((~trained[members], order[members]))]
        ax.add_patch(Rectangle((column + 0.02, row + 0.02), 0.96, 0.96, fill=False, edgecolor=INK, linewidth=0.8))
        label = f"{number} (n = {len(members):,})"
        ax.text(column + 0.06, row + 0.1, label, va="center", fontsize=min(9, 9 * cell))
        down, right = np.divmod(np.arange(len(members)), across)
        places = np.column_stack([column + 0.11 + (right + 0.5) * pitch, row + 0.17 + (down + 0.5) * pitch])
        for scale, some, fill in ((0.8, slice(None), rgba[members]), (0.45, ~trained[members], "white")):
            size = scale * pitch
            dots = EllipseCollection(size, size, 0, units="xy", offsets=places[some], offset_transform=ax.transData)
            dots.set(facecolor=fill, linewidth=0)
            ax.add_collection(dots)
    ax.set(xlim=(0, n_columns), ylim=(n_rows, 0), aspect="equal")
    ax.set_axis_off()
    ax.set_anchor("W")
    roles = {"clustered": marker(), "assigned": marker(markerfacecolor="white")} if (~trained[node >= 0]).any() else {}
    if entries or roles:
        legend(ax, [*entries.items(), *roles.items()], title=color)
    return with_caveats(ax, {key: result})


@plot
def som_profiles(adata: AnnData, key: str = "som", *, groupby: str | None = None, show: bool | None = None) -> Figure:
    """Draw the mean profile of each node of a map of genes, with a band of one SD.

    Parameters
    ----------
    groupby
        Order the samples by this column of ``obs``, such as the class or the time, and mark its levels.

    Returns
    -------
    The figure, with a panel for each node.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.som(adata, grid=(2, 3), axis="var", recipe="golub1999", rng=0)
    >>> figure = ec.pl.som_profiles(adata, groupby="subtype")
    """
    result = _map_of(adata, key, "gene", "ec.pl.som")
    if (n_nodes := result.sizes["cluster"]) > MAX_PROFILES:
        raise ValueError(f"{n_nodes:,} nodes are too many for one figure; at most {MAX_PROFILES} can be drawn.")
    order = np.flatnonzero(~np.isnan(result["centers"].values).all(axis=0))
    shown = None if groupby is None else column_colors(adata, groupby)
    if groupby is not None:
        order = order[np.argsort(categories(adata, groupby).codes[order], kind="stable")]
    names = sample_labels(adata.obs_names, order, None if len(order) <= _NAMED_SAMPLES else False)
    n_columns = _shape(result)[1]
    fig, grid = panels(n_nodes, size=(2.6, 1.9), n_columns=n_columns, sharex=True, sharey=True)
    fig.set_figheight(fig.get_figheight() + 0.5)
    fig.set_figwidth(fig.get_figwidth() + 1.5 * (shown is not None))
    centres, spreads = (result[name].values[:, order] for name in ("centers", "spread"))
    places, line = np.arange(len(order)), PALETTE[0] if shown is None else INK
    for number, (ax, centre, spread) in enumerate(zip(grid, centres, spreads, strict=True)):
        ax.fill_between(places, centre - spread, centre + spread, color=MISSING, linewidth=0)
        ax.plot(places, centre, color=line, linewidth=1)
        if shown is not None:
            box = (-0.5, len(order) - 0.5, 0, 0.05)
            ax.imshow(shown.rgba[None, order], extent=box, transform=ax.get_xaxis_transform(), aspect="auto", zorder=3)
        ax.set_title(f"{number} ({counted(int(result['size'][number]), 'gene')})", fontsize=9)
        name_ticks(ax.xaxis, names or (), size=6)
    for ax in grid[-n_columns:] if names is None else ():
        ax.set_xlabel(counted(len(order), "sample"), fontsize=8)
    low, high = np.nanmin(centres - spreads), np.nanmax(centres + spreads)
    margin = (high - low) or 1
    grid[0].set(xlim=(-0.5, len(order) - 0.5), ylim=(low - 0.1 * margin, high + 0.03 * margin))
    raw = result.attrs["params"]["standardize"] is False
    fig.supylabel("Expression" if raw else "SDs from the gene's mean", fontsize=10)
    if shown is not None:
        legend(fig, swatches(legend_colors(shown)), title=groupby)
    return with_caveats(fig, {key: result})


def _map_of(adata: AnnData, key: str, dim: str, other_plot: str) -> xr.Dataset:
    result = load(adata, key, ("node", "centers"), "tl.som or tl.kmeans")
    if (found := result["node"].dims[0]) != dim:
        raise ValueError(f"The result {key!r} clusters {found}s, not {dim}s. Draw it with {other_plot}.")
    return result


def _shape(result: xr.Dataset) -> tuple[int, int]:
    if "grid_row" in result:
        return int(result["grid_row"].max()) + 1, int(result["grid_column"].max()) + 1
    n_columns = ceil(sqrt(result.sizes["cluster"]))
    return ceil(result.sizes["cluster"] / n_columns), n_columns
