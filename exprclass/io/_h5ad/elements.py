"""Tables and the contents of ``uns`` as elements that h5ad holds, and back, by way of a tree of notes."""

from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from .columns import SCALARS, Note, as_json, from_json, restore, simplify

_PLAIN = (str, bool, int, float, np.bool_, np.number)
_PLAIN_INDEXES = ("integer", "floating", "boolean", "categorical")
_COLLECTIONS = {"list": list, "set": set}


def simplified(element: Any) -> tuple[Any, Note]:
    """Give an element as it is stored, and notes on what was changed in it."""
    if isinstance(element, pd.DataFrame):
        return _simplified_table(element)
    if isinstance(element, Mapping):
        return _by_name(list(element), [simplified(value) for value in element.values()])
    if isinstance(element, pd.Series):
        table, notes = _simplified_table(element.to_frame("values"))
        return table, {"kind": "series", "of": notes, "name": _plain_name(element.name)}
    if isinstance(element, pd.Index | pd.api.extensions.ExtensionArray):
        values, note = simplify(pd.Series(element))
        return values, {"kind": "index" if isinstance(element, pd.Index) else "extension", "of": note} if note else {}
    if isinstance(element, np.ndarray):
        return _simplified_array(element)
    if isinstance(element, list | tuple | range | set | frozenset):
        return _simplified_collection(element)
    if isinstance(element, PurePath):
        return str(element), {}
    if _is_plain(element) or element is None or not (isinstance(element, SCALARS) or element is pd.NA):
        return element, {}
    return str(element), {"kind": "scalar", "of": simplify(pd.Series([element], dtype=object))[1]}


def restored(element: Any, notes: Mapping[str, Any]) -> Any:
    """Undo `simplified`. Tables, dictionaries and an AnnData are changed in place."""
    kind, inner = notes.get("kind"), notes.get("of") or {}
    if kind == "scalar":
        return restore(pd.Series([element], dtype=object), inner).iloc[0]
    if kind == "series":
        return restored(element, inner)["values"].rename(notes["name"])
    if kind in ("index", "extension"):
        values = restore(pd.Series(element), inner)
        return pd.Index(values) if kind == "index" else values.array
    if kind == "times":
        return np.asarray(element).astype(notes["dtype"])
    if kind == "objects":
        return restore(pd.Series(element, dtype=object), inner).to_numpy(object).reshape(notes["shape"])
    if kind == "records":
        for field, note in inner.items():
            element[field] = restore(pd.Series(element[field], dtype=object), note).to_numpy(object)
        return element
    if kind in _COLLECTIONS:
        items = restored(element, inner)
        return _COLLECTIONS[kind](items[str(place)] for place in range(len(items)))
    if isinstance(element, pd.DataFrame):
        return _restored_table(element, notes)
    for name, note in notes.get("parts", {}).items():
        # A program that has edited the file in place may have removed the element.
        if not isinstance(element, Mapping):
            restored(getattr(element, name), note)
        elif name in element and (value := restored(element[name], note)) is not element[name]:
            element[name] = value  # type: ignore[index]
    for name, was in notes.get("names", {}).items():
        element[was] = element.pop(name)
    return element


def _is_plain(value: object) -> bool:
    too_long = isinstance(value, int) and not -(2**63) <= value < 2**63
    return isinstance(value, _PLAIN) and not isinstance(value, np.timedelta64) and not too_long


def _plain_name(name: object) -> object:
    name = name.item() if isinstance(name, np.number | np.bool_) else name
    return name if name is None or isinstance(name, str | int | float) else str(name)


def _by_name(keys: list[Any], parts: list[tuple[Any, Note | None]]) -> tuple[dict[str, Any], Note]:
    names = _storable_names(keys)
    notes = {
        "parts": {name: note for name, (_, note) in zip(names, parts, strict=True) if note},
        "names": {name: _plain_name(was) for name, was in zip(names, keys, strict=True) if name != was},
    }
    stored = {name: values for name, (values, _) in zip(names, parts, strict=True)}
    return stored, {key: note for key, note in notes.items() if note}


def _simplified_table(table: pd.DataFrame) -> tuple[pd.DataFrame, Note]:
    stored, notes = _by_name(list(table.columns), [simplify(column) for _, column in table.items()])
    index = table.index
    if index.inferred_type == "string":
        index = index.astype(object)
    elif len(index) and index.inferred_type not in _PLAIN_INDEXES:
        levels = enumerate(index.names)
        notes["levels"] = [(_plain_name(name), as_json(index.get_level_values(level))) for level, name in levels]
        index = pd.Index(map(str, index), dtype=object)
    if index.name is not None and _storable_names([*stored, index.name])[-1] != index.name:
        notes["index"], index = _plain_name(index.name), index.rename(None)
    columns = {name: pd.Series(values, dtype=values.dtype) for name, values in stored.items()}
    return pd.DataFrame(columns, pd.RangeIndex(len(index))).set_axis(index), notes


def _restored_table(table: pd.DataFrame, notes: Mapping[str, Any]) -> pd.DataFrame:
    for name, note in notes.get("parts", {}).items():
        table[name] = restore(table[name], note)
    if names := notes.get("names"):
        table.columns = [names.get(name, name) for name in table.columns]
    table.index.name = notes.get("index", table.index.name)
    if "levels" in notes:
        levels = [from_json(level).rename(name) for name, level in notes["levels"]]
        table.index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else pd.Index(levels[0])
    return table


def _simplified_array(array: np.ndarray) -> tuple[Any, Note]:
    if array.dtype.names:
        # scanpy's filtered markers are names with NaN among them.
        mixed = [field for field in array.dtype.names if not _needs_no_note(array[field])]
        stored, notes = array.copy() if mixed else array, {}
        for field in mixed:
            stored[field], notes[field] = _as_text(array[field])
        return stored, {"kind": "records", "of": notes} if notes else {}
    if _needs_no_note(array):
        return array, {}
    if array.dtype.kind in "mM":
        stored = array.astype(str).astype(object) if array.dtype.kind == "M" else array.astype(np.int64)
        return stored, {"kind": "times", "dtype": str(array.dtype)}
    text, note = _as_text(array.ravel())
    return text, {"kind": "objects", "of": note, "shape": array.shape}


def _needs_no_note(array: np.ndarray) -> bool:
    if array.dtype.kind != "O":
        return array.dtype.kind not in "mM"
    return pd.api.types.infer_dtype(array.ravel(), skipna=False) in ("string", "empty")


def _as_text(values: np.ndarray) -> tuple[np.ndarray, Note | None]:
    stored, note = simplify(pd.Series(list(values), dtype=object, name="uns"))
    return pd.Series(stored, dtype=object).fillna("").to_numpy(object), note


def _simplified_collection(collection: Iterable[Any]) -> tuple[Any, Note]:
    """Keep a list that makes a plain array, as anndata does. Any other becomes a dictionary by position."""
    is_set = isinstance(collection, set | frozenset)
    items = sorted(collection, key=str) if is_set else list(collection)
    if not is_set and _makes_array(items):
        return items, {}
    stored, notes = simplified({str(place): item for place, item in enumerate(items)})
    return stored, {"kind": "set" if is_set else "list", "of": notes}


def _makes_array(items: list[Any]) -> bool:
    try:
        values = np.array(items, dtype=object).ravel()
    except ValueError:
        return False
    tables = any(isinstance(item, pd.Series | pd.DataFrame) for item in items)
    return not tables and all(map(_is_plain, values)) and len({isinstance(value, str) for value in values}) < 2


def _storable_names(names: Iterable[Any]) -> list[str]:
    """Make names that HDF5 takes: distinct text, without the slash that would start a group."""
    stored: dict[str, None] = {}
    for name in names:
        text = str(name).replace("/", "|")
        while text in stored or text in ("", ".", "_index"):
            text += "_"
        stored[text] = None
    return list(stored)
