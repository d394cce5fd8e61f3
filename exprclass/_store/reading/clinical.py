"""Take clinical columns out of ``obs`` as people type them: numbers, yes or no, and follow-up."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._core.messages import listed
from .expression import class_positions
from .inputs import categories, column

_MISSING = ("", "na", "n/a", "nan")
_YES_NO = {
    **dict.fromkeys(("1", "1.0", "true", "t", "yes", "y", "positive", "pos", "+"), 1.0),
    **dict.fromkeys(("0", "0.0", "false", "f", "no", "n", "negative", "neg", "-"), 0.0),
}
_FEW_LEVELS, _MOST_LEVELS = 5, 30
_A_YEAR = {"year": 1, "yr": 1, "month": 12, "week": 52.18, "day": 365.25}
_STILL_FOLLOWED = 0.05
_IN_USE = "Among the samples in use, obs[{!r}]"


class FollowUp(NamedTuple):
    """Time and event (1 or 0) of every sample; both are NaN unless both are known."""

    time: np.ndarray
    event: np.ndarray


def numbers(adata: AnnData, name: str, rows: np.ndarray) -> np.ndarray:
    """Give a column of finite numbers from 0 up, with NaN where one is missing and outside `rows`."""
    values = signed_numbers(adata, name, rows)
    if (negative := values < 0).any():
        raise ValueError(
            f"obs[{name!r}] is negative for the samples {listed(adata.obs_names[negative])}. "
            "Correct it, set it to NaN where it is unknown, or leave them out with mask_obs=."
        )
    return values


def signed_numbers(adata: AnnData, name: str, rows: np.ndarray) -> np.ndarray:
    """Give a column of finite numbers, with NaN where one is missing and outside `rows`."""
    given = column(adata, name)
    if given.dtype.kind in "mM":
        raise TypeError(
            f"obs[{name!r}] holds dates or durations, and this needs plain numbers. "
            "For years, use (end - start).dt.days / 365.25."
        )
    words = _words(adata, name, rows)
    values = pd.to_numeric(given.astype(object).where(words.notna().to_numpy()), errors="coerce").to_numpy(float)
    if (bad := words.notna().to_numpy() & ~np.isfinite(values)).any():
        raise ValueError(
            f"obs[{name!r}] must hold finite numbers, and it holds {listed(given[bad].unique())}. "
            "Write decimals with a point and without a unit, and NaN for unknown values."
        )
    return values


def coded(adata: AnnData, name: str, rows: np.ndarray, codes: Mapping[str, float], expected: str) -> np.ndarray:
    """Translate a column's words, in any letter case, with NaN where one is missing and outside `rows`."""
    words = _words(adata, name, rows)
    values = words.map(codes).to_numpy(float)
    if (unknown := words.notna().to_numpy() & np.isnan(values)).any():
        raise ValueError(f"obs[{name!r}] holds {listed(column(adata, name)[unknown].unique())}. It must be {expected}.")
    return values


def yes_no(adata: AnnData, name: str, rows: np.ndarray) -> np.ndarray:
    """Give a column as 1 for yes and 0 for no, with NaN where it is missing and outside `rows`."""
    expected = f"yes/no, True/False or 1/0. Make such a column with a comparison, as in obs[{name!r}] == <yes>"
    return coded(adata, name, rows, _YES_NO, expected)


def follow_up(adata: AnnData, time: str, event: str, rows: np.ndarray) -> FollowUp:
    """Give the follow-up of the samples in `rows`."""
    if column(adata, time).dtype.kind == "b":
        raise TypeError(f"time={time!r} holds True and False, not times. Were time= and event= swapped?")
    times, events = numbers(adata, time, rows), yes_no(adata, event, rows)
    known = ~np.isnan(times + events)
    if not known.any():
        raise ValueError(f"None of the samples in use has both obs[{time!r}] and obs[{event!r}].")
    return FollowUp(np.where(known, times, np.nan), np.where(known, events, np.nan))


def horizons(at: float | Sequence[float]) -> np.ndarray:
    """Give times at which to look, sorted, without repeats."""
    values = np.asarray(at)
    if values.dtype.kind not in "iuf" or not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError(f"at={at!r} must be a time, or times, from 0 up, in the unit of the time column.")
    return np.unique(values).astype(float)


def round_horizons(times: np.ndarray, name: str) -> np.ndarray:
    """Take the last two of 1, 2, 5, 10, ... that enough patients reach: years, if the column's name tells its unit."""
    reach = np.quantile(times, 1 - _STILL_FOLLOWED) or times.max() or 1
    a_year = next((size for unit, size in _A_YEAR.items() if unit in name.lower()), None)
    if a_year and reach >= 2 * a_year:
        steps = np.round(a_year * np.array([1.0, 2, 5, 10]))
    else:
        power = int(np.floor(np.log10(reach)))
        steps = np.array([float(f"{digit}e{exponent}") for exponent in (power - 1, power) for digit in (1, 2, 5)])
    return steps[steps <= reach * (1 + 1e-9)][-2:]


def is_numeric(adata: AnnData, name: str) -> bool:
    """Tell a column of numbers from one of levels. Text that is mostly numbers was meant as numbers."""
    given = column(adata, name)
    if given.dtype.kind != "O":
        return True
    if isinstance(given.dtype, pd.CategoricalDtype):
        return False
    return bool(pd.to_numeric(given.dropna(), errors="coerce").notna().mean() > 0.5)


def is_score(adata: AnnData, name: str, rows: np.ndarray) -> bool:
    """Tell a measurement from classes that are numbered, such as grades or clusters."""
    if not is_numeric(adata, name):
        return False
    values = pd.to_numeric(column(adata, name).astype(object)[rows], errors="coerce").dropna().to_numpy(float)
    n_distinct = len(np.unique(values))
    scattered = bool((values != np.round(values)).any()) or 3 * n_distinct > len(values)
    return n_distinct > _MOST_LEVELS or (n_distinct > _FEW_LEVELS and scattered)


def levels(adata: AnnData, name: str, rows: np.ndarray, groups: Sequence[object] | None = None) -> pd.Categorical:
    """Give a column as the classes that occur in `rows`, or as `groups`; any other sample is missing."""
    classes = categories(adata, name)
    classes = pd.Categorical.from_codes(
        np.where(rows, classes.codes, -1), classes.categories
    ).remove_unused_categories()
    if groups is not None:
        chosen = class_positions(classes.categories, groups, _IN_USE.format(name))
        classes = classes.set_categories(classes.categories[chosen])
    if not len(classes.categories):
        raise ValueError(f"obs[{name!r}] is missing for every sample in use.")
    if len(classes.categories) > _MOST_LEVELS:
        raise ValueError(
            f"obs[{name!r}] has {len(classes.categories):,} different values ({listed(classes.categories, 3)}), and "
            f"{_MOST_LEVELS} classes are the most. Cut a score into classes with pandas.cut, or give it to "
            "tl.survival as a column of floats."
        )
    return classes


def covariate(adata: AnnData, name: str, rows: np.ndarray) -> np.ndarray | pd.Categorical:
    """Give a column as numbers or as levels, whichever it holds, missing outside `rows`."""
    return signed_numbers(adata, name, rows) if is_numeric(adata, name) else levels(adata, name, rows)


def position(classes: pd.Categorical, level: object, name: str) -> int:
    """Find a class that the user named."""
    return int(class_positions(classes.categories, [level], _IN_USE.format(name))[0])


def _words(adata: AnnData, name: str, rows: np.ndarray) -> pd.Series:
    given = column(adata, name)
    words = pd.Series([str(value).strip().lower() for value in given], dtype=object)
    return words.where(rows & given.notna().to_numpy() & ~words.isin(_MISSING))
