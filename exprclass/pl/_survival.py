"""Kaplan-Meier curves and forest plots."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from .._core.clinical.survival import at_risk_at, merge_near_ties
from .._core.options import check_range
from .._store.predictions.fitted_calls import calls_of
from .._store.predictions.scored import CAVEATS
from .._store.results import load, stored_entry
from ..tl._clinical.hazards import LIMITS, Cohort, changes_with_time
from ..tl._clinical.kaplan_meier import survival_curves, withhold_curve_tests
from ._caveats import with_caveats
from ._colors import INK, class_colors
from ._style import axes, legend, literal, plot
from ._survival_calibration import scored_patients

_ROW_POINTS = 12
_INCHES_PER_LETTER = 0.065
_MOST_BANDS = 4


@plot
def survival(
    adata: AnnData,
    key: str = "survival",
    *,
    role: Literal["cv", "held_out"] | None = None,
    intervals: bool | None = None,
    at_risk: bool = True,
    max_time: float | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the Kaplan-Meier curves of classes or risk groups, with a tick for each censored patient.

    Cross-validated groups get no intervals, and a p-value that the predictor's permutation test has corrected.

    Parameters
    ----------
    key
        The name of a result of :func:`exprclass.tl.survival` or :func:`exprclass.tl.risk_score`.
    role
        For a risk score: draw the ``"held_out"`` patients, which is the default if any have follow-up, or the
        cross-validated ones, ``"cv"``.
    intervals
        Shade the pointwise 95% intervals. By default they are shown for up to four classes.
    at_risk
        Write the numbers at risk below the axes. In a figure of your own, ``layout="constrained"`` makes room.
    max_time
        End the time axis here. The tests in the title still use all follow-up.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> ec.tl.survival(adata, "group", time="time", event="event")
    >>> ax = ec.pl.survival(adata)
    """
    if {"score", "event"} <= set(stored_entry(adata, key)["data"]):
        result = _risk_groups(load(adata, key), key, role)
    elif role is None:
        result = load(adata, key, ["survival"], "tl.survival or tl.risk_score")
    else:
        raise ValueError("role= is for a result of tl.risk_score. Give tl.survival the samples with mask_obs=.")
    params, times = result.attrs["params"], result["time"].values
    end = times[-1] * 1.02 if max_time is None else check_range("max_time", max_time, 0, np.inf)
    colors = class_colors(adata, None if result.attrs.get("is_score") else params["groupby"], result["group"].values)
    label_width = _INCHES_PER_LETTER * max(len(literal(name)) for name in colors)
    table_height = at_risk * (len(colors) + 2) * _ROW_POINTS / 72
    ax = axes(ax, (5.8 + (1 + at_risk) * label_width, 3.6 + table_height))

    lines = {}
    for place, (name, color) in enumerate(colors.items()):
        curve = result.isel(group=place)
        curve = curve.isel(time=curve["at_risk"].values > 0)
        time, level, censored = curve["time"].values, curve["survival"].values, curve["censored"].values > 0
        # Events at time 0 drop the curve from 1.
        (lines[name],) = ax.step([0, *time], [1, *level], where="post", color=color)
        ax.plot(time[censored], level[censored], "|", color=color, markersize=5, markeredgewidth=0.8)
        if len(colors) <= _MOST_BANDS if intervals is None else intervals:
            # Each step gets both its corners, so that the last one survives the NaN that follows a curve's end at 0.
            lower, upper = (curve[f"survival_{side}"].values[:-1].repeat(2) for side in ("lower", "upper"))
            ax.fill_between(time.repeat(2)[1:-1], lower, upper, color=color, alpha=0.15, linewidth=0)
    end = end or 1
    ticks = np.asarray(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(0, end))
    ticks = ticks[(ticks >= 0) & (ticks <= end)]
    ax.set(xticks=ticks, xlim=(0, end), ylim=(0, 1.03), xlabel=literal(params["time"]), ylabel="Free of the event")
    _title(ax, result, _tests(result))
    legend(ax, lines, title=params["groupby"])
    if at_risk:
        _numbers_at_risk(ax, ticks, at_risk_at(times, result["at_risk"].values, ticks), colors)
    return with_caveats(ax, {key: result}, below=72 * table_height)


@plot
def forest(adata: AnnData, key: str = "survival", *, ax: Axes | None = None, show: bool | None = None) -> Axes:
    """Draw the hazard ratios of :func:`exprclass.tl.survival`, or odds ratios, with their 95% intervals.

    Parameters
    ----------
    key
        The name of a result of :func:`exprclass.tl.survival` or :func:`exprclass.tl.odds_ratio`.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=3, n_batches=2)
    >>> ec.tl.survival(adata, "group", time="time", event="event", covariates=["batch"])
    >>> ax = ec.pl.forest(adata)
    """
    name = "odds_ratio" if "odds_ratio" in stored_entry(adata, key)["data"] else "hazard_ratio"
    result = load(adata, key, [name], "tl.survival or tl.odds_ratio")
    if not result.sizes["term"]:
        raise ValueError(f"The result {key!r} has one class and no covariates, so there is no ratio to draw.")
    ratio, lower, upper = (result[name + ending].values for ending in ("", "_lower", "_upper"))
    labels = [
        " vs ".join(literal(side, 50) for side in label.rsplit(" vs ", 1)) for label in result["comparison"].values
    ]
    rows = np.arange(len(labels))
    ax = axes(ax, (5.6 + _INCHES_PER_LETTER * max(map(len, labels)), 1.2 + 0.32 * len(rows)))

    shown = np.concatenate([ratio, lower, upper, [0.8, 1.25]])
    shown = shown[(shown > 0) & np.isfinite(shown)]
    left, right = shown.min() / 1.3, shown.max() * 1.3
    ax.set(xscale="log", xlim=(left, right), ylim=(len(rows) - 0.5, -0.5))
    ax.axvline(1, color=INK, linestyle=":", linewidth=0.8)
    ax.plot(np.where(ratio > 0, ratio, np.nan), rows, "s", color=INK, markersize=5)
    ax.hlines(rows, lower.clip(left), upper.clip(max=right), color=INK, linewidth=1.2)
    for open_ended, edge, arrow in (lower == 0, left, "<"), (upper == np.inf, right, ">"):
        for row in rows[open_ended]:
            ax.plot(edge, row, arrow, color=INK, markersize=5, clip_on=False)
    for row, p_value in enumerate(result["p_value"].values):
        text = _ratio(ratio[row], lower[row], upper[row]) + ("" if np.isnan(p_value) else f", p = {p_value:.2g}")
        if changes_with_time(result)[row]:
            text += "\n" + _by_period(result, row)
        ax.annotate(text, (1, row), (8, 0), ax.get_yaxis_transform(), "offset points", va="center", fontsize=8)

    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if right / left < 200 else (1,), numticks=6))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_yticks(rows, labels, fontsize=8)
    ax.tick_params(axis="y", length=0, pad=8)
    ax.spines["left"].set_visible(False)
    params = result.attrs["params"]
    if name == "odds_ratio":
        ax.set_xlabel("Odds ratio (95% CI)")
        _title(ax, result, f"{literal(params['outcome'])} = {literal(result.attrs['positive'])}")
    else:
        ax.set_xlabel("Hazard ratio (95% CI)")
        fitted = f", Cox model of {result['n_cox'].item():,} samples" if result["n_cox"] else ""
        _title(ax, result, literal(params["event"]) + fitted)
    return with_caveats(ax, {key: result})


def _risk_groups(result: xr.Dataset, key: str, role: str | None) -> xr.Dataset:
    """Give the curves of a risk score's groups, in the patients of one role."""
    role, rows = scored_patients(result, role)
    rows &= result["call"].notnull().values
    cohort = Cohort(
        merge_near_ties(result["time"].values[rows]), result["event"].values[rows] == 1, np.zeros(rows.sum())
    )
    groups = pd.Categorical(result["call"].values[rows], result["group"].values).remove_unused_categories()
    curves = survival_curves(cohort, groups, np.empty(0))
    curves.attrs = {"params": {**result.attrs["params"], "groupby": key}, "caveats": ["Held-out patients."]}
    if role == "cv":
        calls = calls_of(result, key, key, frozenset([role]))
        withhold_curve_tests(curves, calls)
        curves.attrs |= {"test": "corrected p", "caveats": [calls.caveat]}
    curves.attrs |= {name: result.attrs[name] for name in CAVEATS if name in result.attrs}
    return curves


def _tests(result: xr.Dataset) -> str:
    text, p_value = literal(result.attrs["params"]["event"]), result["logrank_p"].item()
    if not np.isnan(p_value):
        text += f": {result.attrs.get('test', 'log-rank p')} = {p_value:.2g}"
    if "hazard_ratio" in result and result.sizes["group"] == 2 and np.isfinite(result["hazard_ratio"][0]):
        kind = "Adjusted hazard ratio" if result.sizes["term"] > 1 else "Hazard ratio"
        of = "for each SD" if result.attrs.get("is_score") else f"of {literal(result['term'][0].item(), 24)}"
        text += f"\n{kind} {of}: {_ratio(*(result[f'hazard_ratio{ending}'][0].item() for ending in LIMITS))}"
        if changes_with_time(result)[0]:
            text += f"; {_by_period(result, 0)}"
    return text


def _ratio(ratio: float, lower: float, upper: float) -> str:
    if np.isnan(ratio):
        return "no finite estimate"
    return (f"{ratio:.3g}" + ("" if np.isnan(lower) else f" ({lower:.3g} to {upper:.3g})")).replace("inf", "∞")


def _by_period(result: xr.Dataset, term: int) -> str:
    early, late = (result[f"hazard_ratio_{period}"][term].item() for period in ("early", "late"))
    if np.isnan(early + late):
        return "not constant over time"
    return f"{early:.3g} up to {result['split_time'].item():g}, then {late:.3g}"


def _title(ax: Axes, result: xr.Dataset, text: str) -> None:
    ax.set_title("\n".join([text, *result.attrs["caveats"]]), loc="left", fontsize=9)


def _numbers_at_risk(ax: Axes, ticks: np.ndarray, counts: np.ndarray, colors: dict[str, str]) -> None:
    def write(text: str, time: float, row: int, shift: float = 0, **style: Any) -> None:
        offset = (shift, -44 - _ROW_POINTS * row)
        ax.annotate(text, (time, 0), offset, ax.get_xaxis_transform(), "offset points", fontsize=8, **style)

    write("At risk", 0, 0, -18, ha="right", fontweight="bold")
    for row, (name, color) in enumerate(colors.items(), start=1):
        write("■", 0, row, -18, ha="right", color=color)
        write(literal(name), 0, row, -29, ha="right")
        for time, count in zip(ticks, counts[row - 1], strict=True):
            write(str(count), time, row, ha="center")
