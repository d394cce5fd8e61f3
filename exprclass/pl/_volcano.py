"""The volcano plot: each gene's fold change against its evidence."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData
from matplotlib.axes import Axes

from .._core.messages import listed
from .._core.options import as_list, check_count, check_range
from .._store.reading.inputs import column
from .._store.results import load
from ..get._markers import marker_key
from ._caveats import with_caveats
from ._colors import INK, PALETTE
from ._labels import label_points
from ._names import chosen_groups, gene_labels
from ._style import axes, legend, literal, marker, plot

_DOWN, _UP, _OTHER = PALETTE[0], PALETTE[5], "0.75"


@plot
def volcano(
    adata: AnnData,
    key: str | None = None,
    *,
    group: object = None,
    n_genes: int = 12,
    genes: str | Sequence[str] | None = None,
    max_fdr: float = 0.05,
    min_log_fold_change: float = 0.0,
    gene_symbols: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Plot each gene's log2 fold change against its p-value, and name the best genes.

    A result without p-values is drawn by its absolute scores, and no gene is coloured.

    Parameters
    ----------
    key
        The name of a result of ``tl.markers`` or ``tl.s2n``. By default ``"markers"``, or else ``"s2n"``.
    group
        The class to show. By default the second of two, and otherwise the first.
    n_genes
        Label so many of the best genes that pass, from both sides in turn.
    genes
        Label these genes instead, by name or by `gene_symbols`.
    max_fdr, min_log_fold_change
        A gene passes, and is coloured, if its FDR is at most the one and its absolute fold change at least the other.
    gene_symbols
        A column of ``var`` that labels the genes.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.markers(adata, "diagnosis", recipe="golub1999")
    >>> ec.pl.volcano(adata, min_log_fold_change=1).figure.savefig("volcano.png")
    """
    key = marker_key(adata, key, ("markers", "s2n"))
    result = load(adata, key, ["log_fold_change", "score"], "tl.markers, or a new run of tl.s2n, for its fold changes")
    max_fdr, n_genes = check_range("max_fdr", max_fdr, 0, 1), check_count("n_genes", n_genes, 0)
    least = check_range("min_log_fold_change", min_log_fold_change, 0, np.inf)
    place = int(result.sizes["group"] == 2) if group is None else chosen_groups(result, [group])[0]
    table = result.isel(group=place).to_dataframe().dropna(subset=["log_fold_change", "score"])
    if table.empty:
        raise ValueError(f"The result {key!r} has no fold changes: z-scores have none. Run it on the logs themselves.")
    tested = "p_value" in table and table["p_value"].notna().any()
    table = table.iloc[np.argsort(-table["score"].abs().to_numpy(), kind="stable")]
    change = table["log_fold_change"].to_numpy()
    height = -np.log10(table["p_value"].clip(lower=np.finfo(float).tiny)) if tested else table["score"].abs()
    significant = (table["fdr"] <= max_fdr).to_numpy() if tested else np.zeros(len(table), dtype=bool)
    passes, points = significant & (np.abs(change) >= least), np.column_stack([change, height])
    if genes is None:
        named = _best(np.flatnonzero(passes if tested else np.abs(change) >= least), change, n_genes)
    else:
        named = _positions(adata, table.index, as_list(genes), gene_symbols)
    labels = [literal(label, 24) for label in gene_labels(adata, table.index[named], gene_symbols)]

    ax = axes(ax, (6.6, 4.6))
    entries = {}
    for name, color, chosen in (
        ("Other", _OTHER, ~passes),
        ("Down", _DOWN, passes & (change < 0)),
        ("Up", _UP, passes & (change >= 0)),
    ):
        x, y = points[chosen].T
        ax.scatter(x, y, s=7, color=color, linewidths=0, rasterized=len(table) > 2000, zorder=2)
        entries[f"{name} ({chosen.sum():,})"] = marker(color=color, markersize=4)
    if significant.any():
        ax.axhline(points[significant, 1].min(), color=INK, linewidth=0.6, linestyle=":")
    for edge in (-least, least) if least else ():
        ax.axvline(edge, color=INK, linewidth=0.6, linestyle=":")
    reach = 1.25 * np.abs(change).max() or 1
    ax.set(xlim=(-reach, reach), ylim=(0, 1.12 * points[:, 1].max() or 1))
    _name_axes(ax, result, place, tested)
    if tested:
        legend(ax, reversed(entries.items()), title=f"FDR ≤ {100 * max_fdr:g}%")
    with_caveats(ax, {key: result})
    label_points(ax, points[named], labels, points[passes | (not tested)][:2000])
    return ax


def _best(candidates: np.ndarray, change: np.ndarray, n_genes: int) -> np.ndarray:
    """Take the leading candidates of the two sides in turn."""
    turn = pd.Series(candidates).groupby(change[candidates] > 0).cumcount().to_numpy()
    return candidates[np.argsort(turn, kind="stable")[:n_genes]]


def _positions(adata: AnnData, shown: pd.Index, genes: list[str], gene_symbols: str | None) -> np.ndarray:
    symbols = shown if gene_symbols is None else pd.Index(column(adata, gene_symbols, "var")[shown])
    if absent := [gene for gene in genes if gene not in shown and gene not in symbols]:
        raise ValueError(f"The result has no fold change for {listed(absent)}: no such gene, or one filtered out.")
    return np.flatnonzero(shown.isin(genes) | symbols.isin(genes))


def _name_axes(ax: Axes, result: xr.Dataset, place: int, tested: bool) -> None:
    params, groups = result.attrs["params"], result["group"].values
    name, reference = literal(groups[place], 30), params.get("reference", "rest")
    if params.get("time") is not None:
        title, effect = f"Survival: {name}", "log2 hazard ratio for one unit"
    elif result.attrs.get("classes", groups) is None:
        title, effect = name, "log2 fold change for one unit"
    else:
        other = reference if reference != "rest" else groups[1 - place] if len(groups) == 2 else "the rest"
        title, effect = f"{name} against {literal(other, 30)}", "log2 fold change"
    ax.set(xlabel=effect, ylabel="\N{MINUS SIGN}log10 p" if tested else "Absolute score")
    ax.set_title(title, fontsize=10)
