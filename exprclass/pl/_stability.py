"""How stable a gene list is, and how special."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, PercentFormatter

from .._core.options import check_choice, check_count
from .._store.results import load
from ._caveats import with_caveats
from ._colors import INK, palette
from ._names import gene_labels
from ._style import axes, name_ticks, panels, plot

_BLUE, _ORANGE = palette(2)
_NEEDS = {
    "ranks": ("rank_median", ""),
    "overlap": ("overlap_by_size", "train_sizes="),
    "blocks": ("block_accuracy", "n_blocks="),
    "random": ("random_accuracy", "n_random="),
    "flips": ("flip_rate", ""),
}
_REFERENCE: dict[str, Any] = {"color": INK, "linewidth": 0.9, "linestyle": "dotted"}


@plot
def stability(
    adata: AnnData,
    key: str = "stability",
    *,
    kind: str | Sequence[str] | None = None,
    n_genes: int | None = None,
    gene_symbols: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | Figure:
    """Plot how the genes' ranks move from draw to draw, and how other gene lists predict.

    Parameters
    ----------
    kind
        One panel or several; by default all that the result has. ``"ranks"``: the rank intervals of the best genes.
        ``"overlap"``: the genes that two lists share, by training size. ``"blocks"``: accuracy down the ranking.
        ``"random"``: the list among random ones. ``"flips"``: how often each sample's call flips.
    n_genes
        The genes in ``"ranks"``. By default the whole list.
    gene_symbols
        A column of ``var`` that labels the genes.
    ax
        Draw a single panel into these axes.

    Returns
    -------
    The axes of a single panel, or the figure of several.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> ec.tl.stability(adata, "group", 30, n_resamples=100, n_random=50, rng=0)
    >>> ec.pl.stability(adata).savefig("stability.png")
    >>> ec.pl.stability(adata, kind="ranks", n_genes=20).figure.savefig("ranks.png")
    """
    result = load(adata, key, ["frequency", "rank_median"], "tl.stability")
    present = [name for name, (variable, _) in _NEEDS.items() if variable in result]
    kinds = present if kind is None else [kind] if isinstance(kind, str) else list(dict.fromkeys(kind))
    for name in kinds or [""]:
        check_choice("kind", name, _NEEDS)
        if name not in present:
            raise ValueError(f"The result {key!r} has nothing for {name!r}. Run tl.stability with {_NEEDS[name][1]}.")
    if ax is not None and len(kinds) > 1:
        raise ValueError(f"ax= holds one panel. Choose it with kind=, from {', '.join(map(repr, kinds))}.")
    size = result.attrs["n_genes"] if n_genes is None else check_count("n_genes", n_genes)
    best = result["gene_rank"].to_series().dropna().nsmallest(size).index
    ranks = partial(_ranks, result.sel(gene=best), gene_labels(adata, best, gene_symbols))
    others = {"overlap": _overlap, "blocks": _blocks, "random": _random, "flips": _flips}
    draw = {"ranks": ranks} | {name: partial(function, result) for name, function in others.items()}
    if len(kinds) == 1:
        ax = axes(ax, (5.5, float(np.clip(1 + 0.115 * size, 3, 11))) if kinds == ["ranks"] else (5, 3.4))
        draw[kinds[0]](ax)
        return with_caveats(ax, {key: result})
    tall = len(kinds) == len(_NEEDS) and kinds[0] == "ranks"
    fig, grid = panels(len(kinds) + tall, size=(4.2, 4 if tall else 3.6), n_columns=2 if len(kinds) == 4 else 3)
    if tall:
        # The ranks take both rows, which makes room for the genes' names.
        grid[0].set_subplotspec(grid[0].get_gridspec()[:, 0])  # type: ignore[index]
        grid.pop(3).remove()
    for name, panel in zip(kinds, grid, strict=True):
        draw[name](panel)
    return with_caveats(fig, {key: result})


def _ranks(best: xr.Dataset, labels: list[str], ax: Axes) -> None:
    rows, size = np.arange(len(labels)), best.attrs["n_genes"]
    ax.hlines(rows, best["rank_lower"], best["rank_upper"], color=_BLUE, alpha=0.45, linewidth=1.4)
    ax.plot(best["rank_median"], rows, "o", color=_BLUE, markersize=2.5)
    ax.axvline(size + 0.5, **_REFERENCE, label=f"Top {size:,}")
    ax.set(xscale="log", ylim=(1.06 * len(labels), -0.7), title="Ranks of the best genes")
    ax.set_xlabel(f"Rank: median and {best.attrs['params']['interval']:.0%} of the draws")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    name_ticks(ax.yaxis, labels, size=7)
    _key(ax, "lower left")


def _overlap(result: xr.Dataset, ax: Axes) -> None:
    sizes = result["train_size"]
    ax.plot(sizes, result["overlap_by_size"], "o-", color=_BLUE, label="Any two draws")
    if result["disjoint_overlap"].notnull().any():
        ax.plot(sizes, result["disjoint_overlap"], "s-", color=_ORANGE, label="No sample in common")
    ax.axhline(result["overlap_by_chance"].item(), **_REFERENCE, label="Chance")
    ax.set(ylim=(0, result.attrs["n_genes"]), xlabel="Training size", title="Overlap of two lists")
    ax.set_ylabel(f"Genes shared, of {result.attrs['n_genes']:,}")
    ax.locator_params(nbins=7, integer=True)
    _key(ax)


def _blocks(result: xr.Dataset, ax: Axes) -> None:
    first, accuracy, sd = (result[name].values for name in ("first_rank", "block_accuracy", "block_accuracy_sd"))
    ax.fill_between(first, accuracy - sd, np.minimum(accuracy + sd, 1), color=_BLUE, alpha=0.15, linewidth=0)
    ax.plot(first, accuracy, "o-", color=_BLUE, label="Left-out samples (± SD)")
    if "resubstitution_accuracy" in result:
        ax.plot(first, result["resubstitution_accuracy"], "s--", color=_ORANGE, label="Resubstitution (optimistic)")
    ax.axhline(result["majority_baseline"].item(), **_REFERENCE, label="Largest class")
    ax.set(ylim=(0, 1.03), ylabel="Accuracy", title="Blocks down the ranking")
    ax.set_xlabel(f"First rank of a block of {result.attrs['n_genes']:,} genes")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    _key(ax, "lower left")


def _random(result: xr.Dataset, ax: Axes) -> None:
    name = "Top genes" if result.attrs["params"]["genes"] is None else "Your list"
    random = result["random_accuracy"].values
    own, baseline = result["signature_accuracy"].item(), result["majority_baseline"].item()
    span = min(random.min(), own, baseline) - 0.02, max(random.max(), own, baseline) + 0.02
    ax.hist(random, bins=30, range=span, color=_BLUE, alpha=0.6, label="Random lists")
    ax.axvline(own, color=_ORANGE, linewidth=2, label=f"{name} (p = {result['p_random'].item():.2g})")
    ax.axvline(baseline, **_REFERENCE, label="Largest class")
    ax.set(xlabel="Accuracy on left-out samples", ylabel="Lists", title="Against random genes")
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.margins(y=0.35)
    _key(ax)


def _flips(result: xr.Dataset, ax: Axes) -> None:
    ax.hist(result["flip_rate"].dropna("sample"), bins=10, range=(0, 0.5), color=_BLUE, alpha=0.6)
    ax.set(xlabel="Draws that give the other call", ylabel="Samples", title="Calls that flip")
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))


def _key(ax: Axes, place: Any = "upper left") -> None:
    ax.legend(loc=place, fontsize=8, edgecolor="none")
