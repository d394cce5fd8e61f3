"""The heatmap of a signature, with the samples in the order of their scores."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .. import get
from .._core.options import check_range
from .._store.reading.inputs import Mask, mask
from .._store.results import load
from ._annotations import annotations
from ._caveats import with_caveats
from ._colors import INK, label_colors
from ._heatmap import GAP, bars_depth, heatmap, heatmap_size, standardized, strip
from ._names import class_column, gene_labels, object_genes
from ._sample_names import sample_labels
from ._shown import predicted_samples, shown_values
from ._style import axes, plot

_SCORES = 1.3  # inches


@plot
def signature(
    adata: AnnData,
    key: str = "signature",
    *,
    cutoffs: float | Sequence[float] = (),
    color: str | Sequence[str] | None = None,
    gene_symbols: str | None = None,
    mask_obs: Mask = None,
    cmap: str = "RdBu_r",
    show_names: bool | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Plot a signature's genes across the samples, from the best score to the worst (van 't Veer's Fig. 2).

    Above the heatmap are the scores and the model's cutoff, as a solid line. Grey ticks mark the cutoffs that a
    sample's own fold chose instead. Training and held-out samples stand apart. Genes run from the most correlated
    with the good outcome to the most correlated with the poor one, each in SDs from its mean.

    Parameters
    ----------
    key
        A result of ``tl.signature``, or of ``tl.predict`` with a signature.
    cutoffs
        Further thresholds to draw, as dashed lines.
    color
        Columns of ``obs`` to show as further bars above the samples.
    gene_symbols
        A column of ``var`` that labels the genes.
    mask_obs
        Show only these samples: a boolean column of ``obs``, or a boolean array. By default all with a score.
    cmap
        A matplotlib colormap.

    Returns
    -------
    The axes of the heatmap.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> ec.tl.signature(adata, "group", good="A", n_genes=30, train="train", n_perms=0)
    >>> ec.pl.signature(adata, color="batch").figure.savefig("signature.png")
    """
    result = load(adata, key, ["score", "cutoff"], "tl.signature, or of tl.predict with a signature")
    further = [check_range("cutoffs", value, -1, 1) for value in np.atleast_1d(cutoffs)]
    model, groupby = get.model(adata, key), class_column(adata, key)
    fitted: Any = model.estimator
    title, classes, roles = predicted_samples(result, groupby)
    score = result["score"].values
    rows = mask(adata, mask_obs, "mask_obs") & roles.notna() & ~np.isnan(score)
    if not rows.any():
        raise ValueError(f"None of these samples has a score in {key!r}.")
    genes = object_genes(
        adata, result, get.markers(adata, key).sort_values("weight", ascending=False, kind="stable")["gene"]
    )
    if not len(genes := genes[genes.isin(adata.var_names)]):
        raise ValueError(f"None of the genes of {key!r} is among this object's var_names.")
    kept = object_genes(adata, result, model.recipe._genes_out(model.genes))
    values = shown_values(adata, result.attrs["params"].get("layer"), rows, model.recipe, kept, genes)
    within = np.lexsort((-score[rows], roles.codes[rows]))
    order = np.flatnonzero(rows)[within]
    bars = {title: label_colors(adata, groupby, classes[order])}
    bars |= annotations(adata, color, order, beside=bars)
    labels = gene_labels(adata, genes, gene_symbols)
    samples = sample_labels(adata.obs_names, order, show_names)

    width, height = heatmap_size(labels, samples, len(bars))
    ax = axes(ax, (width, height + _SCORES))
    heatmap(ax, standardized(values[within].T), rows=labels, columns=samples, bars=bars, cmap=cmap)
    above = _score_axes(ax, bars_depth(bars) + GAP)
    score, own = score[order], result["cutoff"].values[order]
    differs = np.flatnonzero(own != fitted.cutoff_)
    above.hlines(own[differs], differs - 0.5, differs + 0.5, color="#999999", linewidth=0.8)
    above.scatter(np.arange(len(order)), score, c=bars[title].rgba, s=np.clip(1500 / len(order), 2, 16), zorder=3)
    edges = [0, *np.flatnonzero(np.diff(roles.codes[order])) + 1, len(order)]
    for cutoff, style in ((fitted.cutoff_, "solid"), *((value, "dashed") for value in further)):
        line: dict[str, Any] = {"color": INK, "linewidth": 0.9, "linestyle": style}
        above.axhline(cutoff, **line)
        above.text(1.005, cutoff, f"{cutoff:.2f}", transform=above.get_yaxis_transform(), fontsize=7, va="center")
        for start, stop in pairwise(edges):
            if 0 < (n_above := int((score[start:stop] > cutoff).sum())) < stop - start:
                ax.axvline(start + n_above - 0.5, **line)
    for start, stop in pairwise(edges):
        name = f"{roles[order[start]]} ({stop - start:,})"
        above.text((start + stop - 1) / 2, 1.03, name, transform=above.get_xaxis_transform(), fontsize=8, ha="center")
        if start:
            ax.axvline(start - 0.5, color="white", linewidth=4)
            above.axvline(start - 0.5, color="#cccccc", linewidth=0.8)
    return with_caveats(ax, {key: result})


def _score_axes(ax: Axes, start: float) -> Axes:
    above = strip(ax, "top", start, _SCORES)
    above.set_xlim(ax.get_xlim())
    above.spines["left"].set_visible(True)
    above.yaxis.set_major_locator(MaxNLocator(4))
    above.yaxis.set_major_formatter("{x:g}")
    above.tick_params(labelsize=8, length=2)
    above.set_ylabel("Correlation with\nthe template", fontsize=8)
    above.margins(y=0.08)
    return above
