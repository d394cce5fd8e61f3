"""Notice a column that holds, or was made from, calls that depend on these patients' own outcomes.

A cross-validated call depends on the outcomes of all other patients, so a test that takes the calls as fixed finds
differences in noise (Simon et al. 2011). A resubstituted call depends on the patient's own outcome too.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from ..._core.options import as_list
from ..._core.testing.permutations import are_nested
from ..encoding import attributes, decode
from ..identity.checksums import changes
from ..reading.inputs import column
from ..results import result_keys

_RESUBSTITUTED = ("resubstitution", "training")
_SCORES = ("score", "strength", "decision", "probability", "survival")
_SAMPLES_A_LEVEL = 4
"""With fewer, a column could follow the calls by chance."""
_nested = partial(are_nested, samples_a_level=_SAMPLES_A_LEVEL)


class FittedCalls(NamedTuple):
    """Where a column comes from, and what can still be said with it."""

    column: str
    key: str
    roles: frozenset[str]
    """Of the samples in use."""
    p_value: float
    """Of the predictor's permutation test; NaN if there is none that holds."""
    advice: str = ""

    def valid_p(self, p_value: float) -> float:
        """Make a test's p-value valid, or NaN.

        If the genes do not predict the training outcome, the permutation test holds its level. If they do, and that
        outcome is unrelated to the one at hand, the plain test does. So the larger of the two always does.
        """
        return float(np.maximum(p_value, self.p_value))

    def adjusted(self) -> "FittedCalls":
        """Give them for a test within strata or beside covariates, where the permutation test does not speak."""
        return self._replace(p_value=np.nan)

    @property
    def caveat(self) -> str:
        """A line for a plot."""
        if self.roles.intersection(_RESUBSTITUTED):
            return "Optimistic: the predictor was fitted to these very samples."
        calls = "Cross-validated and held-out calls together" if "held_out" in self.roles else "Cross-validated calls"
        tests = "no valid test" if np.isnan(self.p_value) else "no limits; their p is corrected by permutation"
        return f"{calls}: {tests}."

    @property
    def explanation(self) -> str:
        """Sentences for a summary."""
        kind = "fitted to these very samples" if self.roles.intersection(_RESUBSTITUTED) else "cross-validated"
        subject = "holds calls that" if self.column == self.key else f"follows the calls of {self.key!r}, which"
        text = f"obs[{self.column!r}] {subject} are {kind}, so "
        if np.isnan(self.p_value):
            text += f"the usual limits and p-values do not hold, and are withheld.{self.advice}"
        else:
            text += "limits are withheld, and p is no smaller than that of the predictor's permutation test."
        if "held_out" in self.roles:
            return f"{text} Held-out samples get every test: mask_obs=adata.obs[{self.key + '_role'!r}] == 'held_out'."
        return f"{text} Samples that are held out with train= get every test."


def fitted_calls(adata: AnnData, name: str, rows: np.ndarray) -> FittedCalls | None:
    """Find the predictor whose training reached ``obs[name]`` among the masked samples, by name or by value."""
    found, keys = [], [key for key in result_keys(adata) if {"role", "call"} <= set(adata.uns[key]["data"])]
    # Discovered classes have seen no outcome.
    discovered = [key for key in keys if attributes(adata.uns[key])["function"] == "tl.discover"]
    if name in discovered:
        return None
    for key in (key for key in keys if key not in discovered and not changes(adata, adata.uns[key]).renamed):
        result = decode(adata.uns[key])
        places = result.indexes["sample"].get_indexer(adata.obs_names)
        known = places >= 0
        result = result.isel(sample=places[known])
        roles = frozenset(result["role"].values[rows[known]])
        if _is_trained_on(roles) and (name == key or _comes_from(adata.obs[known], name, result)):
            found.append(calls_of(result, name, key, roles))
    # The column of roles outlasts the result, as in a table of obs alone or after anndata.concat.
    if not found and f"{name}_role" in adata.obs:
        roles = frozenset(column(adata, f"{name}_role")[rows].dropna())
        return FittedCalls(name, name, roles, np.nan) if _is_trained_on(roles) else None
    return next((calls for calls in found if calls.key == name), found[0] if found else None)


def _is_trained_on(roles: frozenset[str]) -> bool:
    return bool(roles.intersection(("cv", *_RESUBSTITUTED)))


def calls_of(result: xr.Dataset, name: str, key: str, roles: frozenset[str]) -> FittedCalls:
    """Describe a column that comes from the result under `key`, among samples with these roles."""
    function, p_value = result.attrs["function"], float(result.get("p_value", np.nan))
    if roles.intersection(_RESUBSTITUTED) or result.attrs["params"].get("allow_leak"):
        return FittedCalls(name, key, roles, np.nan)
    advice = f" For a valid p-value, run {function} with n_perms=100." if np.isnan(p_value) else ""
    return FittedCalls(name, key, roles, p_value, advice)


def _comes_from(obs: pd.DataFrame, name: str, result: xr.Dataset) -> bool:
    """Tell whether a column is the calls renamed, merged or crossed with others, or a score rescaled or cut."""
    own, calls = _codes(obs[name]), _codes(result["call"].values)
    # A model's covariates do not come from it, though its calls may follow them.
    for covariate in obs.columns.intersection(as_list(result.attrs["params"].get("covariates") or None)):
        given = _codes(obs[covariate])
        if covariate == name or (_nested(given, calls) and _nested(given, own)):
            return False
    # A good predictor's calls follow the true classes. Those are known also where it makes no call.
    no_call = (calls < 0) & (result["role"].values != "excluded")
    beyond_calls = not no_call.any() or (own[no_call] >= 0).any()
    if "truth" in result and beyond_calls and _nested(own, _codes(result["truth"].values)):
        return False
    if _nested(own, calls) or ("winner" in result and _nested(own, _codes(result["winner"].values))):
        return True
    scores = (result[kind].values.reshape(len(own), -1).T for kind in _SCORES if kind in result)
    return any(_follows(obs[name], own, score) for table in scores for score in table)


def _codes(values: pd.Series | np.ndarray) -> np.ndarray:
    return pd.factorize(np.asarray(values, dtype=object))[0]


def _follows(values: pd.Series, codes: np.ndarray, score: np.ndarray) -> bool:
    """Tell whether numbers rise or fall with a score throughout, or levels are intervals of it."""
    both = np.flatnonzero((codes >= 0) & ~np.isnan(score))
    order = both[np.argsort(score[both], kind="stable")]
    n_levels = len(np.unique(codes[both]))
    # Tied scores are in no order, and the samples may well be sorted by the column.
    if n_levels < 2 or len(np.unique(score[both])) < max(n_levels, 2 * _SAMPLES_A_LEVEL):
        return False
    if values.dtype.kind in "iuf":
        steps = np.diff(values.to_numpy(float, na_value=np.nan)[order])
        return bool((steps >= 0).all() or (steps <= 0).all())
    return len(both) >= _SAMPLES_A_LEVEL * n_levels and np.count_nonzero(np.diff(codes[order])) == n_levels - 1
