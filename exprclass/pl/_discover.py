"""Discovered classes in one figure: their tree, markers, confidence and annotations, and a map of the samples."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._core.options import check_count
from .._store.results import load
from ._annotations import annotations
from ._caveats import with_caveats
from ._colors import INK, class_colors
from ._heatmap import GAP, bars_depth, heatmap, heatmap_size, standardized, strip
from ._names import gene_labels
from ._sample_names import sample_labels
from ._style import axes, literal, plot

_TOTAL_GENES, _FOLLOWED = 48, 3
_CONFIDENCE_DEPTH, _LEVEL_DEPTH, _MAP_WIDTH = 0.35, 0.2, 2.4  # inches


@plot
def discover(
    adata: AnnData,
    key: str = "discover",
    *,
    color: str | Sequence[str] | None = None,
    n_genes: int | None = None,
    gene_symbols: str | None = None,
    show_names: bool | None = None,
    show: bool | None = None,
) -> Figure:
    """Draw the classes that :func:`exprclass.tl.discover` found, with the evidence for them.

    From the top: the tree of splits with their p-values, each sample's confidence, the annotations and the classes,
    and a heatmap of the markers. Beside them, the samples on their first two principal components. With one class,
    the heatmap shows the most variable genes, with the samples in the order of the first component.

    Parameters
    ----------
    color
        Columns of ``obs`` for bars above the heatmap. By default the three that the classes follow most closely.
    n_genes
        So many markers for each class, up to 25. By default about 48 in all.
    gene_symbols
        Name the genes by this column of ``var``.

    Returns
    -------
    The figure.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=3, effect=3)
    >>> ec.tl.discover(adata, rng=0)
    >>> figure = ec.pl.discover(adata)
    """
    result = load(adata, key, ("marks", "coordinates"), "tl.discover")
    labels, confidence, places = (result[name].values for name in ("label", "confidence", "coordinates"))
    order = np.lexsort((places[:, 0], -np.nan_to_num(confidence), labels))
    order = order[labels[order] >= 0]
    genes = _shown_genes(adata, result, n_genes)
    if not len(order) or not len(genes):
        raise ValueError(
            f"None of the samples or genes that {key!r} shows are left in the object. Run tl.discover again."
        )
    if color is None:
        color = [name for name in result.attrs["follows"] if name in adata.obs][:_FOLLOWED]
    classes = annotations(adata, key if key in adata.obs else None, order)
    bars = annotations(adata, color, order, beside=classes) | classes
    colors = class_colors(adata, key if key in adata.obs else None, result["group"].values)
    fills = np.array(list(colors.values()))[labels[order]]
    names = gene_labels(adata, result.indexes["shown"][genes], gene_symbols)

    depths = _depths(result["parent"].values) if "parent" in result else np.zeros(1, dtype=int)
    samples = sample_labels(adata.obs_names, order, show_names)
    width, height = heatmap_size(names, samples, len(bars))
    ax = axes(None, (width + _MAP_WIDTH + 0.5, height + _LEVEL_DEPTH * depths.max() + 0.6))
    heatmap(
        ax, standardized(result["expression"].values[np.ix_(order, genes)].T), rows=names, columns=samples, bars=bars
    )
    for edge in np.flatnonzero(np.diff(labels[order])):
        ax.axvline(edge + 0.5, color=INK, linewidth=0.8)
    top = bars_depth(bars)
    if np.isfinite(confidence).any():
        _confidence(strip(ax, "top", top + GAP, _CONFIDENCE_DEPTH), confidence[order], fills)
        top += _CONFIDENCE_DEPTH + 2 * GAP
    if depths.max():
        _tree(strip(ax, "top", top, _LEVEL_DEPTH * (depths.max() + 0.8)), result, depths, labels[order])
    figure = ax.figure.figure
    _map(_beside(ax, figure), places[order], fills, result["variance_share"].values)
    figure.suptitle(literal(result.attrs["summary"].partition("\n")[0].partition(" They nest")[0], 120), fontsize=11)
    return with_caveats(figure, {key: result})


def _shown_genes(adata: AnnData, result: xr.Dataset, n_genes: int | None) -> np.ndarray:
    marks, left = result["marks"].values, result.indexes["shown"].isin(adata.var_names)
    classes = np.unique(marks)
    count = max(3, _TOTAL_GENES // len(classes)) if n_genes is None else check_count("n_genes", n_genes)
    return np.concatenate([np.flatnonzero(left & (marks == label))[:count] for label in classes])


def _depths(parents: np.ndarray) -> np.ndarray:
    """Count the splits above each node. A node comes after its parent."""
    depths = np.zeros(len(parents), dtype=int)
    for node, parent in enumerate(parents[1:], 1):
        depths[node] = depths[parent] + 1
    return depths


def _confidence(ax: Axes, confidence: np.ndarray, fills: np.ndarray) -> None:
    ax.bar(np.arange(len(confidence)), confidence, width=1, color=fills, linewidth=0, alpha=0.6)
    ax.set(xlim=(-0.5, len(confidence) - 0.5), ylim=(0, 1), xticks=[])
    ax.set_yticks([0.5], ["confidence"], fontsize=8)
    ax.tick_params(length=0)


def _tree(ax: Axes, result: xr.Dataset, depths: np.ndarray, labels: np.ndarray) -> None:
    """Hang each class over the middle of its samples, and write each split's p-value on its fork."""
    parents, p_values = result["parent"].values, result["split_p_value"].values
    places, heights = np.full(len(parents), np.nan), (depths.max() - depths).astype(float)
    for label, node in enumerate(np.flatnonzero(result["node_group"].values != "")):
        if (labels == label).any():
            places[node], heights[node] = np.flatnonzero(labels == label).mean(), 0
    for node in np.unique(parents[1:])[::-1]:
        if not len(parts := np.flatnonzero((parents == node) & np.isfinite(places))):
            continue
        places[node] = (places[parts].min() + places[parts].max()) / 2
        ax.hlines(heights[node], places[parts].min(), places[parts].max(), color=INK, linewidth=0.8)
        ax.vlines(places[parts], heights[parts], heights[node], color=INK, linewidth=0.8)
        ax.annotate(
            f"p = {p_values[node]:.2g}", (places[node], heights[node]), (2, 2), textcoords="offset points", fontsize=7
        )
    ax.set(xlim=(-0.5, len(labels) - 0.5), ylim=(0, depths.max() + 0.8))


def _beside(ax: Axes, figure: Figure) -> Axes:
    """Move the heatmap to the right, and give square axes on its left."""
    grid = figure.add_gridspec(1, 2, width_ratios=(_MAP_WIDTH, figure.get_figwidth() - 2 * _MAP_WIDTH - 1))
    ax.set_subplotspec(grid[1])
    return figure.add_subplot(grid[0], box_aspect=1, anchor="N")


def _map(ax: Axes, places: np.ndarray, fills: np.ndarray, shares: np.ndarray) -> None:
    ax.scatter(places[:, 0], places[:, 1], c=fills, s=18 if len(places) <= 200 else 6, linewidths=0)
    ax.set(xticks=[], yticks=[])
    ax.set_xlabel(f"Component 1 ({shares[0]:.0%} of the variance)", fontsize=8)
    ax.set_ylabel(f"Component 2 ({shares[1]:.0%})", fontsize=8)
    ax.spines[["top", "right"]].set_visible(False)
