"""The strengths of all calls, and the votes behind one."""

from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import AutoLocator

from .._core.messages import suggestion
from .._store.predictions.calls import ANY_PREDICTING_TOOL, ROLE_TITLES, class_numbers, role_metrics
from .._store.results import load
from ._caveats import with_caveats
from ._colors import INK, class_colors, column_colors, label_colors, legend_colors
from ._heatmap import strip
from ._names import class_column, gene_labels, object_genes
from ._style import axes, legend, literal, marker, name_ticks, plot, swatches

_SYMBOLS = {"Called": "o", "No call": "o", "Wrong call": "X", "Called, class not in the model": "D"}
_HALF_WIDTH = 0.38
_REST = "#999999"
_THRESHOLD: dict[str, Any] = {"color": INK, "linestyle": "--", "linewidth": 0.8}


@plot
def vote(
    adata: AnnData, key: str = "vote", *, color: str | None = None, ax: Axes | None = None, show: bool | None = None
) -> Axes:
    """Plot how sure each call is, by role, with the threshold for a call (Golub's Fig. 3A).

    It shows any result with calls: of ``tl.vote``, ``tl.classify``, ``tl.signature`` or ``tl.predict``. The height is
    what decides the call: the winner's probability for a model with `max_error`, and otherwise the strength. Where
    each fold set its own threshold, a band spans them. Samples without a call are hollow, wrong calls are crosses,
    and a bar marks each role's median.

    Parameters
    ----------
    color
        A column of ``obs`` that colours the samples, such as the lab. By default the class that won.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.vote(adata, "diagnosis", recipe="golub1999", rng=0)
    >>> ec.pl.vote(adata, color="subtype").figure.savefig("strengths.png")
    """
    result = load(adata, key, ["call", "strength"], ANY_PREDICTING_TOOL)
    by_probability = "min_probability" in result
    role, strength = result["role"].values, result["balanced_probability" if by_probability else "strength"].values
    roles = [name for name in ROLE_TITLES if name in role]
    if not roles:
        raise ValueError(f"Every sample of this object was excluded from {key!r}, so none has a strength.")
    shown = np.flatnonzero(np.isin(role, roles) & ~np.isnan(strength))
    shown = shown[np.lexsort((result["sample"].values[shown].astype(str), strength[shown]))]
    if color is None:
        winners = pd.Categorical(result["winner"].values[shown], result["group"].values)
        colored = label_colors(adata, class_column(adata, key), winners)
    else:
        colored = column_colors(adata, color, shown)
    thresholds = (
        result["min_probability"].values if by_probability else np.full(len(role), result.attrs["min_strength"])
    )
    thresholds, bottom = thresholds[shown], 1 / result.sizes["group"] if by_probability else 0
    top = max(1, thresholds.max(initial=0), strength[shown].max(initial=0))
    area = float(np.clip(4000 / max(len(shown), 1), 7, 30))

    ax = axes(ax, (2.4 + max(3, 2.1 * len(roles)), 3.9))
    x, y, outcomes = np.zeros(len(shown)), strength[shown], _outcomes(result)[shown]
    for place, name in enumerate(roles):
        if (own := role[shown] == name).any():
            x[own] = place + _swarm((y[own] - bottom) / (top - bottom), area)
            _threshold(ax, place, thresholds[own])
            ax.hlines(np.median(y[own]), place - 0.44, place + 0.44, color=INK, linewidth=1.2, zorder=3.5)
    entries: list[tuple[str, Artist]] = [*swatches(legend_colors(colored)).items(), ("", marker("none"))]
    for outcome, symbol in _SYMBOLS.items():
        if (own := outcomes == outcome).any():
            face, edge, scale = _look(outcome, colored.rgba[own])
            ax.scatter(
                x[own], y[own], area * scale, marker=symbol, fc=face, ec=edge, lw=0.8, label=outcome, zorder=2 + scale
            )
            face, edge, _ = _look(outcome, _REST)
            entries.append((outcome, marker(symbol, markerfacecolor=face, markeredgecolor=edge)))
    entries.append(("Median", Line2D([], [], color=INK, linewidth=1.2)))
    if thresholds.any():
        span = " to ".join(dict.fromkeys(f"{limit:.3g}" for limit in (thresholds.min(), thresholds.max())))
        entries.append((f"Threshold, {span}", Line2D([], [], **_THRESHOLD)))
    ax.set_xticks(range(len(roles)), [_role_label(result, name) for name in roles], fontsize=9)
    ax.set(xlim=(-0.55, len(roles) - 0.45), ylim=(bottom - 0.03 * (top - bottom), top + 0.04 * (top - bottom)))
    ax.set_ylabel(
        "Probability of the winner,\nwith equally common classes" if by_probability else "Prediction strength"
    )
    ax.tick_params(axis="x", length=0)
    legend(ax, entries, title=color or "Winner")
    return with_caveats(ax, {key: result})


def _threshold(ax: Axes, place: int, thresholds: np.ndarray) -> None:
    """Draw the median threshold of one role's samples, on a band from the lowest to the highest."""
    across = [place - 0.5, place + 0.5]
    if thresholds.any():
        ax.plot(across, np.full(2, np.median(thresholds)), zorder=1, **_THRESHOLD)
    if np.ptp(thresholds):
        ax.fill_between(across, thresholds.min(), thresholds.max(), color=INK, alpha=0.08, linewidth=0, zorder=0)


def _outcomes(result: xr.Dataset) -> np.ndarray:
    call, truth = class_numbers(result, "call"), class_numbers(result, "truth")
    foreign = (truth < 0) & pd.notna(result["truth"].values)
    called, *others = _SYMBOLS
    return np.select([call < 0, (truth >= 0) & (call != truth), foreign], others, called)


def _look(outcome: str, color: Any) -> tuple[Any, Any, float]:
    """Give the face, the edge and the relative area of an outcome's markers."""
    return {"Called": (color, "none", 1), "No call": ("white", color, 0.8)}.get(outcome, (color, INK, 1.8))


def _swarm(heights: np.ndarray, area: float) -> np.ndarray:
    """Set rising points from 0 to 1 side by side where they would touch. No chance is involved."""
    diameter = np.sqrt(area) / 200
    rows = (heights / diameter).astype(int)
    place = np.arange(len(rows)) - np.searchsorted(rows, rows)
    abreast = np.bincount(rows)[rows]
    steps = (place + 1) // 2 * np.where(place % 2, 1, -1) - (abreast % 2 == 0) / 2
    return steps * np.minimum(2.2 * diameter, 2 * _HALF_WIDTH / np.maximum(abreast - 1, 1))


def _role_label(result: xr.Dataset, role: str) -> str:
    own = result["role"].values == role
    counts = f"{pd.notna(result['call'].values[own]).sum():,}/{own.sum():,} called"
    if known := role_metrics(result).get(role):
        counts += f", {known['n_wrong']:,} wrong"
        counts += "" if known["n"] == own.sum() else f"\n({known['n']:,} could be checked)"
    p_value = float(result["p_value"])
    verdict = f"\npermutation p = {p_value:.2g}" if role == "cv" and not np.isnan(p_value) else ""
    return f"{ROLE_TITLES[role]}\n{counts}{verdict}"


@plot
def sample_votes(
    adata: AnnData,
    key: str = "vote",
    *,
    sample: str,
    problem: str | None = None,
    gene_symbols: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Plot why one sample got its call: each gene's vote, and with many classes each class's decision value.

    A training sample's votes are those of its own fold, with that fold's genes. For a model that keeps no votes,
    such as an SVM, the decision values are shown alone.

    Parameters
    ----------
    sample
        The sample's name in ``obs_names``.
    problem
        With many classes, whose votes to show, such as ``"B vs rest"``. By default the winner's: against the rest,
        or among all pairs against the runner-up.
    gene_symbols
        A column of ``var`` that labels the genes.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.vote(adata, "diagnosis", recipe="golub1999", n_perms=0)
    >>> weakest = adata.obs["vote_strength"].idxmin()
    >>> ec.pl.sample_votes(adata, sample=weakest, gene_symbols="description").figure.savefig("votes.png")
    """
    result = load(adata, key, ["call", "decision"], ANY_PREDICTING_TOOL)
    if str(sample) not in adata.obs_names:
        raise KeyError(f"There is no sample named {str(sample)!r}. {suggestion(sample, adata.obs_names)}")
    one = result.sel(sample=str(sample))
    if one["decision"].isnull().all():
        raise ValueError(f"Sample {str(sample)!r} has no votes in {key!r}. The reason: {one['reason'].item()}.")
    colors = class_colors(adata, class_column(adata, key), result["group"].values)
    depth = 0.2 + 0.14 * len(colors)
    if "votes" not in one:
        if problem is not None:
            raise ValueError(f"problem= chooses among votes, and the model of {key!r} keeps none. Leave it out.")
        ax = axes(ax, (5.5, 1.4 + 1.5 * depth))
        _decisions(ax, one, colors)
        ax.set_title(_verdict(one), fontsize=10)
        return with_caveats(ax, {key: result})
    position, sides = _problem(one, problem)
    # Folds that chose their own number of genes are padded to one length.
    voted = pd.notna(one["voter"].values[position])
    votes, genes = (one[name].values[position, voted] for name in ("votes", "voter"))
    order = np.argsort(-np.nan_to_num(votes), kind="stable")
    labels = gene_labels(adata, object_genes(adata, result, genes[order]), gene_symbols)
    above = depth + 0.6 if len(colors) > 2 else 0
    ax = axes(ax, (6.5 if gene_symbols is None else 8, min(1.6 + 0.12 * len(votes), 9) + above))
    _votes(ax, votes[order], labels, [(side, colors.get(side, _REST)) for side in sides])
    if above:
        _decisions(strip(ax, "top", above - depth, depth), one, colors)
    ax.set_title(_verdict(one), fontsize=10, y=1, pad=6 + 72 * above)
    return with_caveats(ax, {key: result})


def _problem(one: xr.Dataset, wanted: str | None) -> tuple[int, tuple[str, str]]:
    """Find a binary problem, and name its two sides."""
    names = one["problem"].values.tolist()
    sides = {f"{a} vs {b}": (a, b) for a, b in permutations([*map(str, one["group"].values), "rest"], 2)}
    if wanted is None:
        winner, second = (str(_class_of(one, name)) for name in ("winner", "runner_up"))
        wanted = max(names, key=lambda name: (winner in sides[name], second in sides[name]))
    elif wanted not in names:
        raise ValueError(f"There is no problem {wanted!r}. {suggestion(wanted, names)}")
    return names.index(wanted), sides[wanted]


def _class_of(one: xr.Dataset, name: str) -> Any:
    """Give a sample's class as `group` spells it, or None."""
    number = class_numbers(one[[name, "group"]].expand_dims("sample"), name)[0]
    return None if number < 0 else one["group"].values[number]


def _votes(ax: Axes, votes: np.ndarray, genes: list[str], sides: list[tuple[str, str]]) -> None:
    entries: list[tuple[str, Artist]] = []
    for sign, (name, color) in zip((1, -1), sides, strict=True):
        cast = np.flatnonzero(sign * votes > 0)
        ax.barh(cast, votes[cast], color=color, linewidth=0)
        entries += swatches({f"{name}: {np.abs(votes[cast]).sum():.1f}": color}).items()
    absent = np.flatnonzero(np.isnan(votes))
    if len(absent):
        entries.append(("Missing value", ax.plot(np.zeros(len(absent)), absent, "x", color=INK, markersize=4)[0]))
    reach = 1.05 * np.abs(np.nan_to_num(votes)).max() or 1
    ax.axvline(0, color=INK, linewidth=0.8)
    (first, _), (second, _) = sides
    ax.set(xlim=(-reach, reach), ylim=(len(votes) - 0.3, -0.7))
    ax.set_xlabel(f"← {literal(second, 20)}      Vote      {literal(first, 20)} →")
    name_ticks(ax.yaxis, genes, size=7, limit=40)
    legend(ax, entries, title="Total vote")


def _decisions(ax: Axes, one: xr.Dataset, colors: dict[str, str]) -> None:
    decision = one["decision"].values
    order = np.argsort(-decision, kind="stable")
    names = [str(name) for name in one["group"].values[order]]
    ax.barh(range(len(names)), decision[order], color=[colors[name] for name in names], linewidth=0)
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.xaxis.set_major_locator(AutoLocator())
    ax.spines["bottom"].set_visible(True)
    ax.set_xlabel("Decision value")
    name_ticks(ax.yaxis, names)


def _verdict(one: xr.Dataset) -> str:
    call, truth = _class_of(one, "call"), one["truth"].item()
    made = f"no call ({one['reason'].item()})" if call is None else f"called {literal(call, 24)}"
    known = "" if pd.isna(truth) else f"; true class {literal(truth, 24)}"
    sureness = f"strength {float(one['strength']):.3f}"
    if "min_probability" in one:
        sureness = f"probability {float(one['balanced_probability']):.3f} (needs {float(one['min_probability']):.3f})"
    facts = f"{ROLE_TITLES[one['role'].item()]}; {sureness}{known}"
    return f"{literal(one['sample'].item(), 30)}: {made}\n{facts}"
