"""The evidence for discovered classes: strengths beside random classes, pair by pair, and the gap between them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .._core.messages import listed
from .._core.options import check_range
from .._core.positions import scattered
from .._store.results import load
from ._caveats import with_caveats
from ._colors import INK, PALETTE, class_colors, column_colors, legend_colors
from ._style import axes, legend, literal, marker, panels, plot, swatches

MAX_PANELS = 28
_GREY = "#8c8c8c"
_SETS = {"cross-validated": PALETTE[0], "held out": PALETTE[1]}

Pair = str | Sequence[Any]


@plot
def random_classes(
    adata: AnnData,
    key: str = "validate_classes",
    *,
    pair: Pair | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the strengths of two discovered classes beside those of random classes (Golub 1999, Fig. 4B).

    Coloured dots are samples, and grey ones are the medians of random classes. Bars mark medians.

    Parameters
    ----------
    pair
        Two classes, such as ``("0", "1")``. It can be left out if there is only one pair.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_samples=30)
    >>> ec.tl.som(adata, rng=0)
    >>> ec.tl.validate_classes(adata, "som", rng=0)
    >>> ax = ec.pl.random_classes(adata)
    """
    result = _result(adata, key)
    if pair is None and result.sizes["pair"] > 1:
        raise ValueError(f"Choose one with pair=: {listed(result['pair'].values, 10)}.")
    result = result.isel(pair=0 if pair is None else _position(result, pair))
    if not result.sizes["draw"]:
        raise ValueError(f"The result {key!r} has no random classes. Run tl.validate_classes with n_perms above 0.")
    ax = axes(ax)
    ticks: list[str] = []
    for name, strengths in _strengths(result).items():
        variables = (
            ("random_strength", "p_random") if name != "held out" else ("random_held_out_strength", "p_random_held_out")
        )
        random, p_value = (result[variable].values for variable in variables)
        _dots(ax, len(ticks), strengths, _SETS[name], 0.3)
        _dots(ax, len(ticks) + 1, random, _GREY, 0.3)
        ticks += [f"Discovered,\n{name}", f"Random\n(p = {p_value:.2g})"]
    ax.set_xticks(range(len(ticks)), ticks, fontsize=9)
    ax.set(xlim=(-0.6, len(ticks) - 0.4), ylim=(0, 1.03), ylabel="Prediction strength")
    ax.set_title(f"{_title(result, 24)}, {int(result['best_n_genes'])} genes", fontsize=10)
    return with_caveats(ax, {key: result})


@plot
def pair_strengths(
    adata: AnnData,
    key: str = "validate_classes",
    *,
    min_strength: float = 0.3,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the strengths with which each two classes are told apart (Golub 1999, Fig. 4D), and their merge score.

    Parameters
    ----------
    min_strength
        Where to draw the line below which there would be no call.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_samples=30, n_classes=3, effect=2)
    >>> ec.tl.kmeans(adata, 3, rng=0)
    >>> ec.tl.validate_classes(adata, "kmeans", n_rotations=200, rng=0)
    >>> ax = ec.pl.pair_strengths(adata)
    """
    result, threshold = _result(adata, key), check_range("min_strength", min_strength, 0, 1)
    n_pairs, shown, ticks = result.sizes["pair"], {}, []
    crowded = n_pairs > 10 or max(map(len, result["pair"].values)) > 12
    ax = axes(ax, (min(3.5 + (0.35 if crowded else 0.85) * n_pairs, 24), 5.8 if crowded else 3.8))
    merged_into = dict(zip(map(str, result["group"].values), result["merged_into"].values, strict=True))
    for at in range(n_pairs):
        pair = result.isel(pair=at)
        sets = _strengths(pair)
        for place, (name, strengths) in enumerate(sets.items()):
            _dots(ax, at + 0.4 * (place - (len(sets) - 1) / 2), strengths, _SETS[name], 0.14)
            shown[name] = marker(color=_SETS[name])
        merged = merged_into[pair["first"].item()] == merged_into.get(pair["second"].item())
        score = f"{float(pair['merge_score']):.2g}" if np.isfinite(pair["merge_score"]) else ""
        parts = [_title(pair), score, "merged" if merged else ""]
        ticks.append((", " if crowded else "\n").join(filter(None, parts)))
    ax.axhline(threshold, color=_GREY, linestyle="--", linewidth=0.8, zorder=0)
    ax.set_xticks(range(n_pairs), ticks, fontsize=8, rotation=90 if crowded else 0)
    ax.set(xlim=(-0.6, n_pairs - 0.4), ylim=(0, 1.03), xlabel="Classes, and merge score", ylabel="Prediction strength")
    legend(ax, shown | {"median": Line2D([], [], color=INK)})
    return with_caveats(ax, {key: result})


@plot
def class_gap(
    adata: AnnData,
    key: str = "validate_classes",
    *,
    pair: Pair | None = None,
    color: str | None = None,
    show: bool | None = None,
) -> Figure:
    """Draw the samples of each pair along the direction that separates it, in rising order.

    Separate classes give two steps with a gap between them; the ends of a continuum give one slope. The direction
    is fitted to these samples, so a small gap appears by chance: the score above each panel allows for that.

    Parameters
    ----------
    pair
        Draw only these two classes, such as ``("0", "1")``.
    color
        A column of ``obs``. By default the class.

    Returns
    -------
    The figure, with a panel for each pair.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_samples=30)
    >>> ec.tl.som(adata, rng=0)
    >>> ec.tl.validate_classes(adata, "som", rng=0)
    >>> figure = ec.pl.class_gap(adata, color="group")
    """
    result = _result(adata, key)
    chosen = range(result.sizes["pair"]) if pair is None else [_position(result, pair)]
    if len(chosen) > MAX_PANELS:
        raise ValueError(f"{len(chosen)} pairs are too many for one figure. Choose one with pair=.")
    shown = None if color is None else column_colors(adata, color)
    names = np.column_stack([result["first"].values, result["second"].values])
    groupby = result.attrs["params"]["groupby"]
    colors = class_colors(adata, groupby, dict.fromkeys(names[list(chosen)].ravel()))
    n_columns = 3 if len(chosen) <= 9 else 4
    fig, grid = panels(len(chosen), size=(3, 2.5), n_columns=n_columns)
    fig.set_figwidth(fig.get_figwidth() + 1.5)
    for ax, at in zip(grid, chosen, strict=True):
        position, side = result["position"].values[at], result["side"].values[at]
        order = np.argsort(position)[: np.isfinite(position).sum()]
        fill = [colors[name] for name in names[at, side[order]]] if shown is None else shown.rgba[order]
        ax.scatter(np.arange(len(order)) + 1, position[order], c=fill, s=16, linewidths=0)
        ax.set_yticks((0, 1), [literal(name, 14) for name in names[at]])
        ax.locator_params(axis="x", integer=True, nbins=5)
        score = float(result["merge_score"][at])
        verdict = "" if np.isnan(score) else f"\nmerge score {score:.2g}"
        ax.set_title(_title(result.isel(pair=at)) + verdict, fontsize=9)
    for ax in grid[-n_columns:]:
        ax.set_xlabel("Samples, in order")
    fig.supylabel("Marker score (class means)", fontsize=10)
    legend(fig, swatches(colors if shown is None else legend_colors(shown)), title=color or groupby)
    return with_caveats(fig, {key: result})


def _result(adata: AnnData, key: str) -> xr.Dataset:
    result = load(adata, key, ("merge_score",), "tl.validate_classes")
    if not result.sizes["pair"]:
        raise ValueError(f"The result {key!r} has no pair to draw: only one class was large enough to test.")
    return result


def _position(result: xr.Dataset, pair: Pair) -> int:
    wanted = set(map(str, [pair] if isinstance(pair, str) else pair))
    for at, (name, *sides) in enumerate(
        zip(*(result[part].values for part in ("pair", "first", "second")), strict=True)
    ):
        if wanted in ({name}, set(sides)):
            return at
    raise ValueError(f"There is no pair {pair!r}. The pairs are {listed(result['pair'].values, 10)}.")


def _title(pair: xr.Dataset, limit: int = 14) -> str:
    return " vs ".join(literal(pair[side].item(), limit) for side in ("first", "second"))


def _strengths(pair: xr.Dataset) -> dict[str, np.ndarray]:
    strength, train = pair["strength"].values, pair["train"].values
    sets = dict(zip(_SETS, (strength[train], strength[~train]), strict=True))
    return {name: values for name, values in sets.items() if np.isfinite(values).any()}


def _dots(ax: Axes, place: float, values: np.ndarray, color: str, width: float) -> None:
    values = np.sort(values[np.isfinite(values)])
    offsets = scattered(len(values), 0.5) * 2 - 1
    ax.scatter(place + width * offsets, values, s=12 if len(values) <= 200 else 4, color=color, alpha=0.8, linewidths=0)
    ax.hlines(np.median(values), place - 1.25 * width, place + 1.25 * width, color=INK, linewidth=1.5)
