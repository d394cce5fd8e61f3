"""Give each row of the history the arguments that are too large for its text: tables, and a model that was applied."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from anndata import AnnData

from .encoding import attributes, decode, is_encoded
from .history import calls, history_entry

APPLIES_MODEL = "tl.predict"


def repeatable_calls(adata: AnnData) -> list[dict[str, Any]]:
    """Give the records, with parameters that can be passed again."""
    records, arguments = calls(adata), history_entry(adata).get("arguments", {})
    for label, entry in arguments.items():
        place, name = label.split(" ")
        if name != "model" and is_encoded(entry) and int(place) < len(records):
            records[int(place)]["params"][name] = attributes(entry)
    # A call's model is that of the next call under its key, unless it was set aside then.
    models: dict[str, object] = {}
    for place, record in reversed(list(enumerate(records))):
        if record["function"] == APPLIES_MODEL:
            key, params = record["key"], record["params"]
            if (label := f"{place} model") in arguments or key not in models:
                models[key] = _thawed(arguments[label] if label in arguments else _applied_model(adata, key))
            if models[key] is not None:
                params["model"] = models[key]
                if getattr(models[key], "offsets", None) is not None:
                    # The stored model has what the reference cohort gave it.
                    params["reference"] = None
    return records


def with_applied_model(
    history: Mapping[str, Any], adata: AnnData, key: str, successor: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Set aside in the history the model that was applied under `key`, since its `successor` is about to replace it."""
    model = _applied_model(adata, key)
    if model is None or (successor is not None and _same(model, successor)):
        return dict(history)
    places = [
        place for place, call in enumerate(calls(adata)) if (call["function"], call["key"]) == (APPLIES_MODEL, key)
    ]
    return {**history, "arguments": {f"{place} model": model for place in places[-1:]} | history.get("arguments", {})}


def _applied_model(adata: AnnData, key: str) -> Mapping[str, Any] | None:
    entry = adata.uns.get(key, {})
    return entry.get("model") if is_encoded(entry) and attributes(entry)["function"] == APPLIES_MODEL else None


def _thawed(entry: Mapping[str, Any] | None) -> object:
    from ..models._predictor.predictor import Predictor

    # A model of a class that this program has not defined stays the text that was recorded.
    with suppress(ValueError):
        return Predictor.from_dataset(decode(entry)) if entry is not None and is_encoded(entry) else None
    return None


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(_same(first[name], second[name]) for name in first)
    first, second = np.asarray(first), np.asarray(second)
    return np.array_equal(first, second, equal_nan=first.dtype.kind == second.dtype.kind == "f")
