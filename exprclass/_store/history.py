"""The record of every call, and what it says of the scale of each layer."""

import json
import sys
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.normalize.scale import LARGEST_LOG
from .._version import __version__
from .encoding import check_format, encode_arrays, is_encoded, is_remnant

HISTORY_KEY = "exprclass"
_LONGEST_TABLE = 100


def calls(adata: AnnData) -> list[dict[str, Any]]:
    """Give the records, oldest first: function, key, params, seed, versions and time.

    The record of a ``pp`` call also has `steps` (each a name and a description); `peak`, the largest value that it
    left; and `log1p`, what it left in scanpy's ``uns["log1p"]``. That of ``read`` has `files`.
    """
    return [json.loads(line) for line in _lines(adata)]


def preprocessing_calls(adata: AnnData) -> list[dict[str, Any]]:
    """Give the records of the ``pp`` calls. Every tool asks, so those of a long run of tools are not even parsed."""
    records = (json.loads(line) for line in _lines(adata) if '"pp.' in line)
    return [call for call in records if call["function"].startswith("pp.")]


def new_record(function: str, params: dict[str, Any], **more: Any) -> dict[str, Any]:
    """Describe a call that is being made now."""
    return {
        "function": function,
        "key": None,
        "params": params,
        "seed": params.get("rng"),
        "versions": _versions(),
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        **more,
    }


def with_call(adata: AnnData, record: dict[str, Any]) -> dict[str, Any]:
    """Give the history's entry for ``uns``, with one more record.

    Every tool parses some of the records, so a long table among the parameters is kept beside them, in `arguments`.
    """
    entry, lines = history_entry(adata), _lines(adata)
    lines += [entry["opened"]] if "opened" in entry else []
    tables = {name: value for name, value in record["params"].items() if _is_long_table(value)}
    arguments = dict(entry.get("arguments", {}))
    for name, table in tables.items():
        arguments[f"{len(lines)} {name}"] = encode_arrays({}, table)
    lines.append(json.dumps(record | {"params": record["params"] | dict.fromkeys(tables, "<dict>")}))
    return with_lines({"samples": seen_samples(adata), **({"arguments": arguments} if arguments else {})}, lines)


def with_lines(entry: Mapping[str, Any], lines: list[str]) -> dict[str, Any]:
    """Give a history with these records."""
    return {**entry, **encode_arrays({"record": (("call",), np.array(lines, dtype=object))}, {})}


def with_reading(adata: AnnData, record: dict[str, Any]) -> dict[str, Any]:
    """Give the history of an object that has just been read.

    An archive comes back with the history that it had. That it was opened is recorded along with the next call.
    """
    if not (entry := history_entry(adata)):
        return with_call(adata, record)
    return {**entry, "samples": seen_samples(adata), "opened": json.dumps(record)}


def history_entry(adata: AnnData) -> Mapping[str, Any]:
    """Give the history in its stored form, or an empty mapping."""
    entry = adata.uns.get(HISTORY_KEY)
    if entry is None or is_remnant(entry):
        return {}
    if not is_encoded(entry):
        raise ValueError(f"uns[{HISTORY_KEY!r}] is where exprclass keeps its history. Rename what you have there.")
    check_format(entry)
    return entry


def seen_samples(adata: AnnData) -> np.ndarray:
    """Name every sample that the object has, or had at any call."""
    names = adata.obs_names.to_numpy(dtype=object, copy=True)
    earlier = np.atleast_1d(np.asarray(history_entry(adata).get("samples", names), dtype=object))
    return names if np.array_equal(earlier, names) else pd.unique(np.concatenate([earlier, names]))


def _is_long_table(value: object) -> bool:
    return isinstance(value, dict) and len(value) > _LONGEST_TABLE


@cache
def _versions() -> dict[str, str]:
    libraries = ("anndata", "numpy", "scipy", "scikit-learn", "numba")
    return {"exprclass": __version__, "python": sys.version.split()[0], **{name: version(name) for name in libraries}}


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
    entry = history_entry(adata)
    return list(entry["data"]["record"]) if entry else []
