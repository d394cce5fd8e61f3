"""The heatmap with trees of its genes and samples."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.cluster import hierarchy

from .._core.cluster import trees
from .._core.options import check_count
from .._store.results import load
from ._annotations import annotations
from ._caveats import with_caveats
from ._colors import INK
from ._heatmap import GAP, bars_depth, heatmap, heatmap_size, standardized, strip
from ._names import gene_labels
from ._sample_names import sample_labels
from ._style import axes, plot

MAX_CROSS_TREE = 3000
_TREE_DEPTH = 0.8


@plot
def hclust(
    adata: AnnData,
    key: str = "hclust",
    *,
    color: str | Sequence[str] | None = None,
    n_genes: int = 60,
    gene_symbols: str | None = None,
    show_names: bool | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw a heatmap whose genes and samples are both in the order of their trees.

    One tree is the stored one. The other is grown on the values shown, by correlation and average linkage, for up to
    3,000 leaves.

    Parameters
    ----------
    color
        Columns of ``obs`` for bars above the heatmap. The clusters of a tree of samples always get one.
    n_genes
        With a tree of samples, show so many of the most variable genes, up to 500. A tree of genes is shown whole.
    gene_symbols
        Name the genes by this column of ``var``.

    Returns
    -------
    The axes of the heatmap.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.hclust(adata, 3, linkage="ward", recipe="golub1999")
    >>> ax = ec.pl.hclust(adata, color=["subtype", "lab"])
    """
    result = load(adata, key, ("linkage", "expression"), "tl.hclust")
    of_samples = result["leaf"].dims[0] == "sample"
    stored = np.flatnonzero(result["leaf"].values >= 0)
    stored = stored[np.argsort(result["order"].values[stored])]
    own = (result["linkage"].values, result["leaf"].values[stored])
    table, shown = result["expression"].values.T, result.indexes["shown"]
    if of_samples:
        samples, genes = stored, np.flatnonzero(shown.isin(adata.var_names))[: check_count("n_genes", n_genes)]
    else:
        samples, genes = np.flatnonzero(~np.isnan(table).all(axis=0)), shown.get_indexer(adata.var_names[stored])
    if not len(samples) or not len(genes):
        raise ValueError(
            f"None of the samples or genes that {key!r} shows are left in the object. Run tl.hclust again."
        )
    values = standardized(table[np.ix_(genes, samples)])
    order, cross = _cross_tree(values if of_samples else values.T)
    if of_samples:
        values, genes = values[order], genes[order]
    else:
        values, samples = values[:, order], samples[order]
    names = gene_labels(adata, shown[genes], gene_symbols)
    clusters = annotations(adata, key if of_samples and key in adata.obs else None, samples)
    bars = annotations(adata, color, samples, beside=clusters) | clusters
    columns = sample_labels(adata.obs_names, samples, show_names)
    width, height = heatmap_size(names, columns, len(bars))
    ax = axes(ax, (width + _TREE_DEPTH, height + _TREE_DEPTH))
    heatmap(ax, values, rows=names, columns=columns, bars=bars)
    above, beside = (own, cross) if of_samples else (cross, own)
    if above is not None:
        _dendrogram(strip(ax, "top", bars_depth(bars), _TREE_DEPTH), *above, upright=True)
    if beside is not None:
        # The names stand beyond the tree, since the colour scale and the legend have the other side.
        ax.tick_params(axis="y", length=0, pad=72 * (_TREE_DEPTH + 2 * GAP))
        _dendrogram(strip(ax, "left", GAP, _TREE_DEPTH), *beside, upright=False)
    return with_caveats(ax, {key: result})


def _cross_tree(rows: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray] | None]:
    """Order rows by their tree, with those that have no correlation last. Also give the tree and its leaves."""
    usable = trees.measurable(rows, "correlation")
    if not 2 <= usable.sum() <= MAX_CROSS_TREE:
        return np.arange(len(rows)), None
    tree = hierarchy.linkage(trees.pair_distances(rows[usable], "correlation"), "average")
    leaves = np.append(hierarchy.leaves_list(tree), np.full((~usable).sum(), -1))
    return np.append(np.flatnonzero(usable)[leaves[leaves >= 0]], np.flatnonzero(~usable)), (tree, leaves)


def _dendrogram(ax: Axes, tree: np.ndarray, leaves: np.ndarray, *, upright: bool) -> None:
    """Draw the branches that lead to `leaves`, which stand at 0, 1, ...; SciPy's cannot leave any out."""
    tips = np.full((2 * len(tree) + 1, 2), np.nan)
    tips[leaves[leaves >= 0]] = [(place, 0) for place in np.flatnonzero(leaves >= 0)]
    forks = []
    for node, (left, right, height, _) in enumerate(tree, len(tree) + 1):
        first, second = tips[int(left)], tips[int(right)]
        if np.isnan(first[0] + second[0]):
            tips[node] = np.fmax(first, second)
        else:
            tips[node] = (first[0] + second[0]) / 2, height
            forks.append([first, (first[0], height), (second[0], height), second])
    lines = np.reshape(forks, (-1, 4, 2))
    width = 0.8 if len(leaves) <= 200 else 0.3
    ax.add_collection(LineCollection(list(lines if upright else lines[..., ::-1]), colors=INK, linewidths=width))
    along, top = (-0.5, len(leaves) - 0.5), 1.02 * (lines[..., 1].max(initial=0) or 1)
    ax.set(xlim=along if upright else (top, 0), ylim=(0, top) if upright else along[::-1])
