"""Draw how batches show in the classes, the genes and the calls."""

import numpy as np
import xarray as xr
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .._core.positions import scattered
from .._store.results import load
from ._caveats import with_caveats
from ._colors import INK, MISSING, class_colors
from ._style import legend, literal, marker, name_ticks, panels, plot, swatches

_BINS = 20


@plot
def batch_effect(adata: AnnData, key: str = "batch_effect", *, show: bool | None = None) -> Figure:
    """Show each batch's classes, the genes' p-values for a batch effect, and a predictor's strength by batch.

    Without a batch effect the p-values lie flat, along the dashed line. The last panel needs a result that was
    computed with ``key=``. Its hollow samples got no call, and its dashed line is the minimum strength, for a model
    that calls by one and not by probability.

    Returns
    -------
    The figure.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_batches=3)
    >>> ec.tl.vote(adata, "group", 20, n_perms=0)
    >>> ec.tl.batch_effect(adata, "batch", key="vote", n_perms=200, rng=0)
    >>> fig = ec.pl.batch_effect(adata)
    """
    result = load(adata, key, ["cramers_v"], "tl.batch_effect")
    params, has_calls = result.attrs["params"], "mean_strength" in result
    colors = class_colors(adata, params["groupby"], result["group"].values)
    height = float(np.clip(1.4 + 0.3 * result.sizes["batch"], 3, 8))
    fig, axes = panels(2 + has_calls, size=(4.1, height))
    _classes(axes[0], result, list(colors.values()))
    _genes(axes[1], result)
    entries = swatches(colors) if params["groupby"] else {}
    if has_calls:
        _strengths(axes[2], result, list(colors.values()))
        entries |= {
            "(no call)": marker(markerfacecolor="none"),
            "(mean)": marker("|", markersize=12, markeredgewidth=2),
        }
    for ax in axes[::2]:
        name_ticks(ax.yaxis, result["batch"].values, limit=20)
        ax.set_ylim(result.sizes["batch"] - 0.5, -0.5)
    axes[0].set_ylabel(literal(params["batch"]))
    if entries:
        legend(fig, entries, title=params["groupby"])
    return with_caveats(fig, {key: result})


def _classes(ax: Axes, result: xr.Dataset, colors: list[str]) -> None:
    table = result["n_samples"].values
    for counts, ends, color in zip(table.T, table.cumsum(axis=1).T, colors, strict=True):
        ax.barh(np.arange(len(table)), counts, 0.7, ends - counts, color=color)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set_xlabel("Samples")
    if np.isnan(strength := float(result["cramers_v"])):
        ax.set_title("Batch sizes", fontsize=10)
    else:
        ax.set_title(f"Classes by batch\nCramér's V = {strength:.2f}{_p(result['p_confounding'])}", fontsize=10)


def _genes(ax: Axes, result: xr.Dataset) -> None:
    p_values = result["p_value"].values[result["p_value"].notnull()]
    ax.set(xlabel="p-value of the batch effect", ylabel="Genes", xlim=(0, 1))
    if not len(p_values):
        ax.set_title("No gene can be tested", fontsize=10)
        return
    ax.hist(p_values, np.linspace(0, 1, _BINS + 1).tolist(), color="#8c8c8c", edgecolor="white", linewidth=0.5)
    ax.axhline(len(p_values) / _BINS, color=INK, linestyle="--", linewidth=0.8)
    affected = f"{np.sum(result['fdr'].values <= 0.05):,} of {len(p_values):,} at FDR 5%"
    ax.set_title(f"Genes that follow the batch\n{affected}{_p(result['p_genes'])}", fontsize=10)


def _strengths(ax: Axes, result: xr.Dataset, colors: list[str]) -> None:
    strength, batches = result["strength"].values, result["sample_batch"].values
    edges = np.array([*colors, MISSING])[result["sample_group"].values]
    heights = batches + 0.5 * (scattered(len(batches)) - 0.5)
    size = float(np.clip(2500 / max(1, np.isfinite(strength).sum()), 4, 26))
    ax.scatter(strength, heights, size, facecolors=np.where(result["called"], edges, "none"), edgecolors=edges)
    places = np.arange(result.sizes["batch"])
    ax.vlines(result["mean_strength"].values, places - 0.38, places + 0.38, color=INK, linewidth=2)
    if result.attrs["min_strength"] > 0:
        ax.axvline(result.attrs["min_strength"], color=INK, linestyle="--", linewidth=0.8)
    called = np.rint(np.nan_to_num(result["call_rate"].values) * result["n_scored"].values).astype(int)
    counts = ax.secondary_yaxis("right")
    name_ticks(counts.yaxis, [f"{n}/{of}" for n, of in zip(called, result["n_scored"].values, strict=True)])
    counts.set_ylabel("Called")
    ax.set_xlabel("Strength")
    ax.set_xlim(left=-0.03 * ax.get_xlim()[1])
    role = {"cv": "cross-validated"}.get(result.attrs["role"], result.attrs["role"].replace("_", " "))
    ax.set_title(f"Strength by batch\n{literal(role)}{_p(result['p_strength'])}", fontsize=10)


def _p(p_value: xr.DataArray) -> str:
    return "" if np.isnan(p_value) else f", p = {float(p_value):.2g}"
