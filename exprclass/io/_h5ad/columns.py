"""Columns of any type as the types that h5ad holds, and back.

A column that h5ad cannot hold is stored in a form that any reader can use (a date as ISO text, text with gaps as
categories), together with a note, of JSON types, from which `restore` rebuilds it.
"""

import datetime
import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

Note = dict[str, Any]

_MISSING = {"None": None, "NA": pd.NA, "NaT": pd.NaT, "nan": np.nan}
# Subclasses come before their parents.
_KINDS: dict[str, tuple[Any, Callable[[str], Any]]] = {
    "bool": ((bool, np.bool_), "True".__eq__),
    "timedelta": ((datetime.timedelta, np.timedelta64), pd.Timedelta),
    "int": ((int, np.integer), int),
    "float": ((float, np.floating), float),
    "decimal": (Decimal, Decimal),
    "timestamp": ((pd.Timestamp, np.datetime64), pd.Timestamp),
    "datetime": (datetime.datetime, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.fromisoformat),
}
SCALARS = tuple(types for types, _ in _KINDS.values())
"""The types of single values that can be stored as text."""


def simplify(column: pd.Series) -> tuple[Any, Note | None]:
    """Give the values to store, and the note that restores them if they need one."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _simplify_categories(column)
    if isinstance(dtype, pd.SparseDtype):
        return simplify(column.sparse.to_dense())
    if isinstance(column.array, pd.arrays.FloatingArray):
        return column.to_numpy(dtype.numpy_dtype, na_value=np.nan), {"dtype": str(dtype)}
    if isinstance(column.array, pd.arrays.IntegerArray | pd.arrays.BooleanArray) or (
        isinstance(dtype, np.dtype) and dtype.kind in "biufc"
    ):
        return column.array if pd.api.types.is_extension_array_dtype(dtype) else column.to_numpy(), None
    note: Note = {"dtype": str(dtype)}
    values, missing = column.to_numpy(object), column.isna().to_numpy()
    if isinstance(dtype, pd.IntervalDtype):
        sides = pd.Series([None if gap else value for gap, value in zip(missing, values, strict=True)], dtype=dtype)
        note |= {"closed": dtype.closed, "sides": [as_json(sides.array.left), as_json(sides.array.right)]}
    elif dtype == "object" or isinstance(dtype, pd.ArrowDtype):
        note["rows"] = _rows_by_kind(values, column.name)
    text = np.array([None if gap else str(value) for gap, value in zip(missing, values, strict=True)], dtype=object)
    return pd.Categorical(text) if missing.any() else text, note


def restore(stored: pd.Series, note: Note) -> pd.Series:
    """Rebuild a column from its stored values and its note."""
    dtype = note["dtype"]
    if dtype == "category":
        categories = pd.Index(from_json(note["categories"]))
        return pd.Series(pd.Categorical.from_codes(stored.cat.codes, categories, stored.cat.ordered), stored.index)
    if "sides" in note:
        left, right = map(from_json, note["sides"])
        return pd.Series(pd.arrays.IntervalArray.from_arrays(left, right, note["closed"]), stored.index)
    values = stored.to_numpy(object, copy=True)
    for kind, rows in note.get("rows", {}).items():
        values[rows] = _MISSING[kind] if kind in _MISSING else [_KINDS[kind][1](text) for text in values[rows]]
    if dtype == "str":
        # Before pandas 3 this names no type, and asking for it would turn each gap into "nan".
        return pd.Series(values, stored.index, dtype=dtype if pd.Series([""]).dtype != "object" else object)
    if dtype.startswith("datetime64"):
        values = np.array([pd.Timestamp(text) for text in values], dtype=object)
    return pd.Series(values, stored.index, dtype=object).astype(dtype)


def _simplify_categories(column: pd.Series) -> tuple[pd.Categorical, Note | None]:
    categories = column.cat.categories
    if categories.inferred_type in ("string", "empty"):
        labels, note = pd.Index(categories, dtype=object), None
    elif isinstance(categories.dtype, np.dtype) and categories.dtype.kind in "biuf":
        labels, note = categories, None
    else:
        labels = pd.Index(map(str, categories), dtype=object)
        labels = labels if labels.is_unique else pd.Index(map(repr, categories), dtype=object)
        note = {"dtype": "category", "categories": as_json(categories.rename(column.name))}
    return pd.Categorical.from_codes(column.cat.codes, labels, column.cat.ordered), note


def as_json(values: pd.Index) -> Note:
    """Put a few values, of any type, into a note."""
    if isinstance(values, pd.CategoricalIndex):
        values = pd.Index(values.tolist())
    stored, note = simplify(pd.Series(values))
    return {
        "values": json.dumps(pd.Series(stored).tolist(), default=lambda _: None),
        "note": note or {"dtype": str(values.dtype)},
    }


def from_json(entry: Note) -> pd.Series:
    """Undo `as_json`."""
    return restore(pd.Series(json.loads(entry["values"]), dtype=object), entry["note"])


def _rows_by_kind(values: np.ndarray, name: object) -> dict[str, list[int]]:
    rows: dict[str, list[int]] = {}
    for row, value in enumerate(values):
        if not isinstance(value, str):
            rows.setdefault(_kind(value, name), []).append(row)
    return rows


def _kind(value: object, name: object) -> str:
    if pd.isna(value) is True or pd.isna(value) is np.True_:
        return next((kind for kind, marker in _MISSING.items() if value is marker), "nan")
    for kind, (types, _) in _KINDS.items():
        if isinstance(value, types):
            return kind
    raise TypeError(
        f"Column {name!r} holds {value!r:.60}, a {type(value).__name__}, which h5ad cannot store. "
        "Turn the column into text with .astype(str), or drop it."
    )
