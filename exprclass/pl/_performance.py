"""How well predictors did: confusion, accuracy by gene count, and accuracy against call rate."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter, StrMethodFormatter

from .._core.metrics.rates import accuracy_by_call_rate
from .._core.options import as_list, check_choice
from .._store.predictions.calls import ROLE_TITLES, class_numbers
from .._store.results import load
from ..get import _performance as tables
from ._caveats import with_caveats
from ._colors import INK, palette
from ._style import axes, legend, marker, name_ticks, plot

_METRICS = {
    "accuracy": "Winner is right",
    "balanced_accuracy": "Winner is right, mean over classes",
    "accuracy_called": "Right among calls",
    "call_rate": "Called",
    "median_strength": "Median strength",
}
_MAX_NUMBERED = 40
GUIDE: dict[str, Any] = {"color": INK, "linestyle": ":", "linewidth": 1}


@plot
def confusion(
    adata: AnnData,
    key: str | None = None,
    *,
    role: str | None = None,
    winners: bool = False,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the table of :func:`exprclass.get.confusion`.

    Right calls are blue, wrong ones red and no-calls grey; each is darker the larger its share of the true class.

    Parameters
    ----------
    key
        The name under which the result is stored. By default the latest predictor's.
    role
        ``"cv"`` or ``"held_out"``. By default the held-out samples, if any has a known class.
    winners
        Count each sample's winner, however weak, instead of its call.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=4)
    >>> ec.tl.classify(adata, "group", "svm", cv=5, n_perms=0, rng=0)
    >>> ax = ec.pl.confusion(adata)
    """
    key, result = tables.predictor_result(adata, key)
    table = tables.confusion(adata, key, role=role, winners=winners)
    counts, n_groups = table.to_numpy(), table.shape[1] - 1
    scored = counts[:n_groups]
    n_right, n_called = np.trace(scored), scored[:, :n_groups].sum()
    shown = n_groups + (not winners or bool(counts[:, -1].any()))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    depth = 0.15 + 0.7 * shares
    cells, right = colormaps["Reds"](depth), np.diag_indices(n_groups)
    cells[right] = colormaps["Blues"](depth[right])
    cells[:, -1] = colormaps["Greys"](depth[:, -1])
    cells[counts == 0] = 1
    labels = 0.07 * min(28, max(len(str(name)) for name in [*table.index, *table.columns]))
    side = float(np.clip(0.3 * shown, 2.4, 10))
    upright = ax is None and labels < side / shown
    ax = axes(ax, (side + labels + 1.2, side * len(counts) / shown + labels + 1.1))
    ax.imshow(cells[:, :shown], interpolation="nearest")
    if max(counts.shape) <= _MAX_NUMBERED:
        for row, column in zip(*np.nonzero(counts), strict=True):
            ink = "white" if shares[row, column] > 0.65 else INK
            ax.text(column, row, f"{counts[row, column]:,}", ha="center", va="center", fontsize=8, color=ink)
    if shown > n_groups:
        ax.axvline(n_groups - 0.5, color=INK, linewidth=0.8)
    if len(counts) > n_groups:
        ax.axhline(n_groups - 0.5, color=INK, linewidth=0.8)
    ax.spines[:].set_visible(True)
    name_ticks(ax.xaxis, table.columns[:shown])
    name_ticks(ax.yaxis, table.index)
    if upright:
        ax.tick_params(axis="x", labelrotation=0)
    outcome = f"{n_called:,}/{scored.sum():,} called, {n_called - n_right:,} wrong"
    outcome = f"{n_right:,}/{scored.sum():,} right" if winners else outcome
    if len(counts) > n_groups:
        outcome += f"\n(and {counts[n_groups:].sum():,} of classes not in the model)"
    ax.set(xlabel="Winner" if winners else "Call", ylabel="True class")
    ax.set_title(f"{ROLE_TITLES[table.attrs['role']]}: {outcome}", fontsize=10)
    return with_caveats(ax, {key: result})


@plot
def sweep(
    adata: AnnData,
    key: str | Sequence[str] = "sweep",
    *,
    figure: str = "accuracy",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw cross-validated accuracy by gene count, a line for each model.

    Parameters
    ----------
    key
        A result of ``tl.sweep`` or ``tl.rfe``, or several.
    figure
        ``"accuracy"``, ``"balanced_accuracy"``, ``"accuracy_called"``, ``"call_rate"`` or ``"median_strength"``.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=3)
    >>> ec.tl.sweep(adata, "group", ["vote", "knn"], cv=5, rng=0)
    >>> ax = ec.pl.sweep(adata)
    """
    check_choice("figure", figure, _METRICS)
    keys = as_list(key)
    if not keys:
        raise ValueError("key names no result. Give at least one.")
    results = {name: load(adata, name, ["n_genes", figure], "tl.sweep, or of tl.rfe with a cv=") for name in keys}
    curves, baselines = [], set()
    for name, result in results.items():
        baselines.add(result.attrs["majority_baseline"])
        for model, values in zip(result.attrs.get("models", [name]), np.atleast_2d(result[figure]), strict=True):
            label = f"{name}: {model}" if len(keys) > 1 and model != name else model
            curves.append((label, result["n_genes"].values, values))
    ax, entries = axes(ax, (6.2, 3.6)), []
    for (label, counts, values), color in zip(curves, palette(len(curves)), strict=True):
        (line,) = ax.plot(counts, values, marker="o", markersize=4 if len(counts) < 20 else 2, color=color)
        entries.append((label, line))
    if figure == "accuracy" and len(baselines) == 1:
        entries.append(("largest class", ax.axhline(baselines.pop(), **GUIDE)))
    ax.set(xscale="log", xlabel="Genes for each binary problem", ylabel=_METRICS[figure])
    ax.xaxis.set(major_formatter=StrMethodFormatter("{x:,g}"), minor_formatter=NullFormatter())
    if len(ticks := np.unique(np.concatenate([counts for _, counts, _ in curves]))) <= 10:
        ax.set_xticks(ticks)
    ax.set_ylim(0, None if figure == "median_strength" else 1.03)
    if figure != "median_strength":
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    legend(ax, entries)
    return with_caveats(ax, results)


@plot
def call_rate(
    adata: AnnData, key: str | Sequence[str] | None = None, *, ax: Axes | None = None, show: bool | None = None
) -> Axes:
    """Draw the accuracy of the calls against the share of samples called, as the threshold falls.

    There is a line for each result and role, and a dot at the result's own threshold: on the probability for a model
    with `max_error`, and otherwise on the strength. A threshold that is read off a curve
    will do less well on new samples than it does there.

    Parameters
    ----------
    key
        A predictor's result, or several. By default the latest.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> adata = ec.datasets.simulate(effect=0.7)
    >>> ec.tl.vote(adata, "group", train="train", n_perms=0)
    >>> ax = ec.pl.call_rate(adata, "vote")
    """
    results = tables.predictor_results(adata, key)
    scored = {name: tables.scored_roles(name, result) for name, result in results.items()}
    ax, entries = axes(ax, (6.2, 3.6)), []
    for (name, result), color in zip(results.items(), palette(len(results)), strict=True):
        truth, winner = (class_numbers(result, variable) for variable in ("truth", "winner"))
        confidence = result["balanced_probability" if "min_probability" in result else "strength"].values
        # A sample that a check refused stays uncalled at any threshold.
        confidence = np.where(np.isin(result["reason"].values, ("", "weak", "unsure")), confidence, np.nan)
        for role, metrics in scored[name].items():
            known = (result["role"].values == role) & (truth >= 0)
            points = accuracy_by_call_rate((winner == truth)[known], confidence[known])
            (line,) = ax.plot(*points, color=color, linestyle="--" if role == "held_out" else "-")
            ax.plot(metrics["call_rate"], metrics["accuracy_called"], "o", color=color)
            entries.append((f"{name}, {ROLE_TITLES[role].lower()}", line))
    ax.set(xlim=(0, 1.02), xlabel="Called", ylabel="Right among calls")
    bottom = max(0, min(ax.get_ylim()[0], 0.9))
    ax.set_ylim(bottom, 1 + 0.04 * (1 - bottom))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    legend(ax, [*entries, ("as called", marker())])
    return with_caveats(ax, results)
