"""The heatmap of marker genes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgba_array

from .. import get
from .._core.options import check_count
from .._store.reading.clinical import signed_numbers
from .._store.reading.inputs import Mask, categories, mask
from .._store.results import load
from ..get._markers import is_two_sided, marker_key
from ..models._recipe import as_recipe
from ._annotations import annotations
from ._caveats import with_caveats
from ._colors import INK, ColumnColors, class_colors, label_colors
from ._heatmap import BAR, GAP, heatmap, heatmap_size, standardized, strip
from ._names import chosen_groups, class_column, gene_labels, object_genes
from ._sample_names import sample_labels
from ._shown import predicted_samples, shown_values
from ._style import axes, plot

_GENES_IN_ALL = 50
_MADE_BY = "tl.s2n or tl.markers, or of a tool that fits a predictor"


@plot
def markers(
    adata: AnnData,
    key: str | None = None,
    *,
    n_genes: int | None = None,
    groups: Any | Sequence[Any] | None = None,
    color: str | Sequence[str] | None = None,
    gene_symbols: str | None = None,
    mask_obs: Mask = None,
    cmap: str = "RdBu_r",
    show_names: bool | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Plot each class's best markers across the samples, sorted by class (Golub's Fig. 3B).

    The genes are those of ``tl.s2n`` or ``tl.markers``, or those that a predictor uses. For a numeric variable or
    survival, the samples are sorted by the variable or the time. The values come from the tool's layer, through
    the tool's recipe without any batch correction, and each gene is shown in SDs from its mean. A predictor's held-out
    samples stand apart: only they can show whether the genes hold up, since chosen genes separate the samples that
    chose them even in noise.

    Parameters
    ----------
    key
        The name under which the result is stored. By default ``"s2n"``, or else ``"markers"``.
    n_genes
        The genes for each class. By default about 50 in all, and at least 3 a class.
    groups
        Show the markers of only this class, or these.
    color
        Columns of ``obs`` to show as further bars above the samples.
    gene_symbols
        A column of ``var`` that labels the genes.
    mask_obs
        Show only these samples: a boolean column of ``obs``, or a boolean array. By default those to which a
        predictor gave a strength; for a marker tool those of its classes, within its `mask_obs` if that named a column.
    cmap
        A matplotlib colormap.

    Returns
    -------
    The axes of the heatmap.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.vote(adata, "diagnosis", recipe="golub1999", n_perms=0)
    >>> ec.pl.markers(adata, "vote", color="subtype", gene_symbols="description").figure.savefig("markers.png")
    """
    key = marker_key(adata, key)
    result = load(adata, key)
    params, groupby, predicts = result.attrs["params"], class_column(adata, key), "call" in result
    if not predicts and result.attrs["function"] != "tl.markers":
        load(adata, key, ["score", "mean"], _MADE_BY)
    names, by_number = result.indexes["group"].astype(str), result.attrs.get("classes", ()) is None
    genes = _best_genes(adata, key, result, names[chosen_groups(result, groups)], n_genes)
    if predicts:
        model = get.model(adata, key)
        recipe, kept = model.recipe, object_genes(adata, result, model.recipe._genes_out(model.genes))
        title, classes, roles = predicted_samples(result, groupby)
    else:
        recipe, kept = as_recipe(result.attrs.get("recipe", params["recipe"])), result.indexes["gene"]
        kept = kept[result["score"].notnull().any("group").values]
        title = params["groupby"] or params["time"]
        classes = categories(adata, title)
        if not by_number:
            classes = classes.rename_categories(str).set_categories(list(map(str, result.attrs.get("classes", names))))
        roles = pd.Categorical.from_codes(np.where(classes.isna(), -1, 0), pd.Index(["scored"]))
        mask_obs = params["mask_obs"] if mask_obs is None and isinstance(params["mask_obs"], str) else mask_obs
    rows = mask(adata, mask_obs, "mask_obs") & roles.notna()
    if not rows.any():
        raise ValueError(f"None of these samples took part in {key!r}.")
    values = shown_values(adata, params.get("layer"), rows, recipe, kept, pd.Index(genes["gene"]))
    blocks = (roles.codes.astype(int) * (len(classes.categories) + 1) + _missing_last(classes))[rows]
    within = np.argsort(blocks, kind="stable")
    if by_number:
        within, blocks = np.argsort(signed_numbers(adata, title, rows)[rows], kind="stable"), np.zeros_like(blocks)
    order = np.flatnonzero(rows)[within]
    if by_number:
        bars = annotations(adata, [title, *filter(None, [params["event"]])], order)
    else:
        bars = {title: label_colors(adata, groupby, classes[order])}
    if len(roles[order].unique()) > 1:
        bars = {"role": _role_colors(roles[order]), **bars}
    bars |= annotations(adata, color, order, beside=bars)
    labels = gene_labels(adata, genes["gene"], gene_symbols)
    samples = sample_labels(adata.obs_names, order, show_names)

    ax = axes(ax, heatmap_size(labels, samples, len(bars)))
    heatmap(ax, standardized(values[within].T), rows=labels, columns=samples, bars=bars, cmap=cmap)
    colors = class_colors(adata, None if by_number else groupby, names)
    side = strip(ax, "left", GAP, BAR / 2)
    side.imshow(to_rgba_array(genes["group"].map(colors).tolist())[:, None], aspect="auto", interpolation="nearest")
    ax.tick_params(axis="y", length=0, pad=72 * (2 * GAP + BAR / 2))
    for divide, codes in ((ax.axvline, blocks[within]), (ax.axhline, pd.factorize(genes["group"])[0])):
        for edge in np.flatnonzero(np.diff(codes)):
            divide(edge + 0.5, color=INK, linewidth=0.6)
    return with_caveats(ax, {key: result})


def _best_genes(adata: AnnData, key: str, result: xr.Dataset, groups: pd.Index, n_genes: int | None) -> pd.DataFrame:
    """List the `gene` and `group` of each row."""
    n_genes = max(3, _GENES_IN_ALL // len(groups)) if n_genes is None else check_count("n_genes", n_genes)
    table = get.markers(adata, key)
    table["gene"] = object_genes(adata, result, table["gene"])
    table = table[table["gene"].isin(adata.var_names)].astype({"group": str})
    if "weight" in table:
        # Among all pairs, a class's genes come from several problems: the best of each go first.
        by = table.columns.intersection(["problem", "group"]).tolist()
        table = table.iloc[np.argsort(table.groupby(by).cumcount().to_numpy(), kind="stable")]
    elif not is_two_sided(result):
        table = table[table["score"] > 0]
    parts = [table[table["group"] == group].drop_duplicates("gene").head(n_genes) for group in groups]
    best = pd.concat(part.sort_values("score", ascending=False) if is_two_sided(result) else part for part in parts)
    if best.empty:
        raise ValueError(f"None of this object's genes marks these classes in {key!r}.")
    return best[["gene", "group"]]


def _missing_last(classes: pd.Categorical) -> np.ndarray:
    return np.where(classes.codes < 0, len(classes.categories), classes.codes.astype(int))


def _role_colors(roles: pd.Categorical) -> ColumnColors:
    present = roles.remove_unused_categories()
    greys = [to_hex(str(level)) for level in np.linspace(0.25, 0.7, len(present.categories))]
    return ColumnColors(to_rgba_array(greys)[present.codes], dict(zip(present.categories, greys, strict=True)), None)
