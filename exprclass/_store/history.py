"""The record of every call, and what it says of the scale of each layer."""

import json
from typing import Any

import numpy as np
import xarray as xr
from anndata import AnnData

from ..models._predictor.profile import LARGEST_LOG
from .encoding import check_format, encode, is_encoded

HISTORY_KEY = "exprclass"


def calls(adata: AnnData) -> list[dict[str, Any]]:
    """Give the records, oldest first: function, key, params, seed, versions and time.

    The record of a ``pp`` call also has `steps` (each a name and a description) and `peak`, the largest value that
    it left.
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
    """Give the steps that a layer has been through, oldest first, scanpy's log of ``X`` included.

    `values` are some that the layer holds now. If the recorded steps cannot have left them, the user has put other
    values back since, and the record no longer counts.
    """
    records = [call for call in preprocessing_calls(adata) if "steps" in call and call["params"].get("layer") == layer]
    if not records and "log1p" not in adata.uns:
        return []
    peak = np.fmax.reduce(values, axis=None)
    start = max((place for place, call in enumerate(records) if call["fresh"]), default=0)
    current = bool(records) and not peak > records[-1]["peak"] + 1e-6 * abs(records[-1]["peak"])
    steps = [step for call in records[start:] for step in call["steps"]] if current else []
    if layer is None and "log1p" in adata.uns and peak < LARGEST_LOG and all(step["name"] != "log" for step in steps):
        steps.append({"name": "log", "description": "scanpy.pp.log1p"})
    return steps


def _lines(adata: AnnData) -> list[str]:
    entry = adata.uns.get(HISTORY_KEY)
    if entry is None:
        return []
    if not is_encoded(entry):
        raise ValueError(f"uns[{HISTORY_KEY!r}] is where exprclass keeps its history. Rename what you have there.")
    check_format(entry)
    return list(entry["data"]["record"])
