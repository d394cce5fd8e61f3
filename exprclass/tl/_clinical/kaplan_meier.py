"""Kaplan-Meier curves and the log-rank test of some classes, as a result."""

import numpy as np
import pandas as pd
import xarray as xr

from ..._core.clinical import survival as core
from ..._store.predictions.fitted_calls import FittedCalls
from .hazards import LIMITS, Cohort


def survival_curves(cohort: Cohort, classes: pd.Categorical, horizons: np.ndarray) -> xr.Dataset:
    """Give each class's curve, its survival at the horizons and its median, and the test between the classes."""
    group = classes.codes.astype(int)
    table = core.risk_table(cohort.time, cohort.event, group)
    curves, test = core.kaplan_meier(table), core.log_rank(cohort.time, cohort.event, group, cohort.stratum)
    variables: dict[str, object] = {
        "n_samples": ("group", table.at_risk[:, 0]),
        "n_events": ("group", table.events.sum(axis=1)),
        "n_expected": ("group", test.expected),
        "at_risk": (("group", "time"), table.at_risk),
        "events": (("group", "time"), table.events),
        "censored": (("group", "time"), table.censored),
        "at_risk_at": (("group", "horizon"), core.at_risk_at(table.times, table.at_risk, horizons)),
        "logrank_statistic": test.statistic,
        "logrank_df": test.df,
        "logrank_p": test.p_value,
    }
    for ending, by_time, by_horizon in zip(LIMITS, curves, core.survival_at(table, curves, horizons), strict=True):
        variables[f"survival{ending}"] = ("group", "time"), by_time
        variables[f"survival_at{ending}"] = ("group", "horizon"), by_horizon
        variables[f"median_survival{ending}"] = "group", [core.median_time(table.times, curve) for curve in by_time]
    return xr.Dataset(
        variables, {"time": table.times, "horizon": horizons, "group": classes.categories.to_numpy(object)}
    )


def withhold_curve_tests(curves: xr.Dataset, calls: FittedCalls) -> None:
    """Take away what assumes that the classes were fixed without these outcomes, and put a valid p-value in."""
    for name in ("survival", "survival_at", "median_survival"):
        for ending in ("_lower", "_upper"):
            curves[name + ending] = xr.full_like(curves[name + ending], np.nan)
    curves["logrank_p"] = calls.valid_p(curves["logrank_p"].item())


def curve_lines(curves: xr.Dataset, time: str) -> list[str]:
    """Give a line of the summary for each class."""
    lines = []
    columns = (curves[name].values for name in ("group", "n_events", "n_samples", "survival_at"))
    for group, n_events, n_samples, survival in zip(*columns, strict=True):
        parts = [f"{group}: {n_events:,} of {n_samples:,} had the event"]
        for horizon, value in zip(curves["horizon"].values, survival, strict=True):
            parts.append(f"{'beyond follow-up' if np.isnan(value) else f'{value:.1%} free'} at {time} = {horizon:g}")
        lines.append("; ".join(parts))
    return lines
