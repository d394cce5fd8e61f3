"""Predicted against observed survival."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from .._core.clinical import survival as core
from .._core.messages import counted, listed
from ._colors import INK, palette
from ._style import axes, legend, literal, marker

_PATIENTS_A_BIN = 30
_MOST_BINS = 10


def scored_patients(result: xr.Dataset, role: str | None) -> tuple[str, np.ndarray]:
    """Choose the role to show of a risk score, by default the held-out patients; mark those who have follow-up."""
    known = result["time"].notnull().values & result["score"].notnull().values
    roles = [name for name in ("held_out", "cv") if (result["role"].values[known] == name).any()]
    if not roles or role not in (None, *roles):
        other = f" Use role={listed(roles)}." if roles else ""
        raise ValueError(f"The result has no patient with follow-up in the role {role or 'cv or held_out'}.{other}")
    role = role or roles[0]
    return role, known & (result["role"].values == role)


def survival_calibration(result: xr.Dataset, role: str | None, n_bins: int | None, ax: Axes | None) -> Axes:
    """Draw, for each horizon, Kaplan-Meier survival against the mean prediction in equal bins of that prediction."""
    role, rows = scored_patients(result, role)
    time, event = core.merge_near_ties(result["time"].values[rows]), result["event"].values[rows] == 1
    n_bins = n_bins or int(np.clip(len(time) // _PATIENTS_A_BIN, 2, _MOST_BINS))
    ax = axes(ax, (5.2, 4))
    ax.plot([0, 1], [0, 1], color=INK, linestyle=":", linewidth=0.8)
    entries = {}
    horizons = result["horizon"].values
    for horizon, predicted, color in zip(
        horizons, result["survival"].values[rows].T, palette(len(horizons)), strict=False
    ):
        if np.isnan(predicted).any():
            continue
        edges = np.quantile(predicted, np.arange(1, n_bins) / n_bins)
        bins = pd.factorize(np.searchsorted(edges, predicted), sort=True)[0]
        table = core.risk_table(time, event, bins)
        observed, lower, upper = core.survival_at(table, core.kaplan_meier(table), np.array([horizon]))[..., 0]
        expected = np.bincount(bins, predicted) / np.bincount(bins)
        ax.plot(expected, observed, "o-", color=color, markersize=4, linewidth=1)
        ax.vlines(expected, lower, upper, color=color, linewidth=0.8, alpha=0.6)
        entries[f"{horizon:g}"] = marker(color=color)
    params = result.attrs["params"]
    ax.set(
        xlim=(0, 1.02),
        ylim=(0, 1.02),
        xlabel="Predicted to be free of the event",
        ylabel="Observed (Kaplan-Meier, 95% CI)",
    )
    patients = counted(len(time), "held-out patient" if role == "held_out" else "cross-validated patient")
    ax.set_title(f"{literal(params['event'])}: {patients}", loc="left", fontsize=9)
    legend(ax, entries, title=params["time"])
    return ax
