"""The record of every call, and what it says of the scale of each layer."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from anndata import AnnData

from .._core.normalize.scale import LARGEST_LOG
from .encoding import check_format, encode, is_encoded

HISTORY_KEY = "exprclass"


def calls(adata: AnnData) -> list[dict[str, Any]]:
    """Give the records, oldest first: function, key, params, seed, versions and time.

    The record of a ``pp`` call also has `steps` (each a name and a description); `peak`, the largest value that it
    left; and `log1p`, what it left in scanpy's ``uns["log1p"]``.
    """
    return [json.loads(line) for line in _lines(adata)]


def preprocessing_calls(adata: AnnData) -> list[dict[str, Any]]:
    """Give the records of the ``pp`` calls. Every tool asks, so those of a long run of tools are not even parsed."""
    records = (json.loads(line) for line in _lines(adata) if '"pp.' in line)
    return [call for call in records if call["function"].startswith("pp.")]


def with_call(adata: AnnData, record: dict[str, Any]) -> dict[str, Any]:
    """Give the history's entry for ``uns``, with one more record."""
    lines = np.array([*_lines(adata), json.dumps(record)], dtype=object)
    return encode(xr.Dataset({"record": xr.Variable("call", lines, fastpath=True)}))


def applied_steps(adata: AnnData, layer: str | None, values: np.ndarray) -> list[dict[str, Any]]:
    """Give the steps that a layer has been through, oldest first, scanpy's log included.

    `values` are some that the layer holds now. If the recorded steps cannot have left them, the user has put other
    values back since, and the record no longer counts.
    """
    of_any_layer = [call for call in preprocessing_calls(adata) if "steps" in call]
    records = [call for call in of_any_layer if call["params"].get("layer") == layer]
    if not records and "log1p" not in adata.uns:
        return []
    peak = np.fmax.reduce(values, axis=None)
    start = max((place for place, call in enumerate(records) if call["fresh"]), default=0)
    current = bool(records) and not peak > records[-1]["peak"] + 1e-6 * abs(records[-1]["peak"])
    steps = [step for call in records[start:] for step in call["steps"]] if current else []
    entry = log1p_entry(adata)
    if entry is None or peak >= LARGEST_LOG or not (values > np.floor(values)).any():
        return steps
    logged = any(step["name"] == "log" for step in steps)
    # scanpy's entry does not say which layer it is about. It is news if our last call left another, or none.
    known = of_any_layer[-1].get("log1p", entry if logged else None) if of_any_layer else None
    if entry != known or (layer is None and not logged and not (current and entry["base"])):
        params = {"base": entry["base"] or np.e, "offset": 1}
        if steps and peak > np.log1p(max(records[-1]["peak"], 0)) / np.log(params["base"]) + 1e-3:
            # What scanpy logged was larger than what the recorded steps left.
            steps = []
        steps.append({"name": "log", "description": {"class": "Log", "params": params}, "by": "scanpy"})
    return steps


def log1p_entry(adata: AnnData) -> dict[str, float | None] | None:
    """Give scanpy's record of a log, if there is one. A base of None is the natural one."""
    entry = adata.uns.get("log1p")
    if not isinstance(entry, Mapping):
        return None
    return {"base": None if entry.get("base") is None else float(entry["base"])}


def _lines(adata: AnnData) -> list[str]:
    entry = adata.uns.get(HISTORY_KEY)
    if entry is None:
        return []
    if not is_encoded(entry):
        raise ValueError(f"uns[{HISTORY_KEY!r}] is where exprclass keeps its history. Rename what you have there.")
    check_format(entry)
    return list(entry["data"]["record"])
