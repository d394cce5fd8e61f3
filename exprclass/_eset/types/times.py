"""Dates, times and durations: R counts them in doubles, pandas in whole ticks."""

import zoneinfo
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ..rvalue import RValue, character, report_loss
from .vectors import narrow, vector_from_r

TIME_CLASSES = ("Date", "POSIXct", "difftime")
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_zones = cache(zoneinfo.available_timezones)


def time_from_r(value: RValue, r_class: str, where: str) -> tuple[pd.Series, dict[str, Any]]:
    """Convert at the coarsest resolution that is exact. Also gives what :func:`time_to_r` needs to undo it."""
    units = {"Date": "days", "POSIXct": "secs"}.get(r_class) or value.attr("units")[0]
    counts = vector_from_r(value).astype(np.float64)
    known = np.abs(counts * _SECONDS[units]) < 2**53
    seconds = np.where(known, counts, 0) * _SECONDS[units]
    whole = np.floor(seconds)
    for unit in [unit for unit in ("s", "us", "ns") if (np.abs(seconds).max(initial=0) + 1) * _TICKS[unit] < 2**63]:
        ticks = whole.astype(np.int64) * _TICKS[unit] + np.rint((seconds - whole) * _TICKS[unit]).astype(np.int64)
        times = ticks.view(f"{'m' if r_class == 'difftime' else 'M'}8[{unit}]")
        times[~known] = "NaT"
        if np.array_equal(_counts(times, units), counts, equal_nan=True):
            break
    else:
        report_loss(f"some times in {where}", "they are infinite, or finer than pandas can hold")
    series = pd.Series(times)
    r_type: dict[str, Any] = {"units": units, "storage": value.kind}
    if r_class == "POSIXct":
        zone = (value.attr("tzone") or [""])[0]
        series = series.dt.tz_localize("UTC").dt.tz_convert(zone if zone in _zones() else "UTC")
        r_type |= {"zone": str(series.dt.tz), "tzone": value.attr("tzone")}
    return series, r_type


def time_to_r(series: pd.Series, r_type: dict[str, Any]) -> RValue:
    """Convert to Date where there are only days, else to POSIXct or difftime."""
    zone = getattr(series.dtype, "tz", None)
    times = (series if zone is None else series.dt.tz_convert(None)).to_numpy()
    if times.dtype.kind == "m":
        units = r_type.get("units", "secs")
        attrs = {"class": character(["difftime"]), "units": character([units])}
    elif zone is None and (r_type.get("type") == "Date" or not (_counts(times, "days") % 1 > 0).any()):
        units, attrs = "days", {"class": character(["Date"])}
    else:
        units, attrs = "secs", {"class": character(["POSIXct", "POSIXt"])}
        tzone = r_type["tzone"] if r_type.get("zone") == str(zone) else [str(zone) if str(zone) in _zones() else "UTC"]
        if tzone:
            attrs["tzone"] = character(tzone)
    return narrow(RValue("double", _counts(times, units), attrs), r_type.get("storage", "double"))


def _counts(times: np.ndarray, units: str) -> np.ndarray:
    ticks = _TICKS[np.datetime_data(times.dtype)[0]]
    whole, part = np.divmod(times.view(np.int64), ticks)
    return np.where(np.isnat(times), np.nan, (whole + part / ticks) / _SECONDS[units])
