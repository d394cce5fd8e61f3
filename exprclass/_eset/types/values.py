"""Unstructured annotations, both ways: the contents of ``uns`` and of R's lists.

A Python value goes as plain R vectors and lists, beside a record of its Python type. An R value that has no such
record becomes text, numbers, arrays and dicts where that loses nothing, and else JSON under ``R_OBJECT``.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..rvalue import (
    MAX_DEPTH,
    NA_INTEGER,
    NotCarriedError,
    RValue,
    character,
    check_depth,
    from_json,
    integer,
    named_list,
    report_loss,
    to_json,
)
from .columns import Record
from .frames import frame_from_r, frame_to_r, row_names
from .vectors import (
    cast_if_exact,
    is_text,
    restore_sparse,
    sparse_from_r,
    sparse_to_r,
    sparse_type,
    vector_from_r,
    vector_to_r,
)

R_OBJECT = "r_object"
# h5ad sorts the keys of a dict, and the order of an R list matters.
ORDER = ".order"
_VECTORS = ("logical", "integer", "double", "complex", "character")
# Well below what is read, since slots and attributes add levels of their own.
_MAX_DEPTH = MAX_DEPTH // 2


def value_to_r(value: Any, where: str, depth: int = 0) -> tuple[RValue, Record]:
    """Convert a value, and record its Python type."""
    check_depth(depth, _MAX_DEPTH)
    if value is None:
        return RValue("NULL"), {"type": "none"}
    if isinstance(value, Mapping):
        return _mapping_to_r(value, where, depth)
    if isinstance(value, pd.DataFrame):
        frame, python_types = frame_to_r(value, {}, where)
        frame.attrs["row.names"] = character(_unique(frame.attr("row.names")))
        labels = {"index": value.index.to_numpy(), "columns": value.columns.to_numpy()}
        dtypes = {axis: str(names.dtype) for axis, names in labels.items() if names.dtype.kind in "iuf"}
        return frame, {"type": "frame", "of": python_types, "labels": dtypes}
    if sparse.issparse(value):
        return sparse_to_r(value), {"type": "sparse", **sparse_type(value)}
    if isinstance(value, list | tuple):
        return _sequence_to_r(value, where, depth)
    if isinstance(value, int) and abs(value) >= 2**63:
        return character([str(value)]), {"type": "digits"}
    if isinstance(value, str | int | float | complex | np.generic):
        array = np.array([value], dtype=object if isinstance(value, str) else None)
        return vector_to_r(array), {"type": "scalar", "dtype": str(array.dtype)}
    if not isinstance(value, np.ndarray):
        raise NotCarriedError(f"R has nothing like a {type(value).__name__}")
    if value.dtype.names:
        fields, python_type = _mapping_to_r({name: value[name] for name in value.dtype.names}, where, depth)
        return fields, {"type": "records", "of": python_type["of"], "fields": value.dtype.names}
    vector = vector_to_r(value.ravel(order="F"))
    if value.ndim > 1:
        vector.attrs["dim"] = integer(value.shape)
    return vector, {"type": "array" if value.ndim else "scalar", "dtype": str(value.dtype)}


def value_from_r(value: RValue, python_type: Record, where: str) -> Any:
    """Convert a value, to the Python type on record if it still fits that."""
    wanted = python_type.get("type")
    if wanted == "none" and value.kind == "NULL":
        return None
    if wanted == "frame" and "data.frame" in value.attr("class"):
        table, _ = frame_from_r(value, row_names(value), python_type["of"], where)
        for axis, dtype in python_type["labels"].items():
            setattr(table, axis, cast_if_exact(getattr(table, axis).astype(object), dtype))
        return table
    if wanted == "coded" and value.kind == "character":
        return _coded_text(_shaped(value))
    if wanted == "sparse" and (matrix := sparse_from_r(value)) is not None:
        return restore_sparse(matrix, python_type)
    if value.kind in _VECTORS and not value.attrs_except("dim") and ("dtype" in python_type or wanted == "digits"):
        array = _shaped(value)
        if wanted == "digits":
            return int(array[0])
        array = cast_if_exact(array, python_type["dtype"])
        if wanted in ("list", "tuple"):
            return array.tolist() if wanted == "list" else tuple(array.tolist())
        return array.item() if wanted == "scalar" and array.size == 1 else array
    if value.kind == "list" and wanted in ("list", "tuple") and len(python_type.get("of", ())) == len(value.data):
        items = [value_from_r(*pair, where) for pair in zip(value.data, python_type.get("of", ()), strict=True)]
        return items if wanted == "list" else tuple(items)
    if value.kind == "list" and wanted in ("dict", "records") and len(value.entries()) == len(value.data):
        entries = entries_from_r(value.entries(), python_type["of"], where)
        if wanted == "records" and set(entries) == set(python_type["fields"]):
            return np.rec.fromarrays(
                [entries[name] for name in python_type["fields"]],
                dtype=[(name, entries[name].dtype) for name in python_type["fields"]],
            )
        return entries
    return _unrecorded_from_r(value, where)


def entries_from_r(entries: Mapping[str, RValue], python_types: Record, where: str) -> dict[str, Any]:
    """Convert named values, naming those that hold more than data."""
    converted = {}
    for name, value in entries.items():
        try:
            converted[name] = value_from_r(value, python_types.get(name, {}), f"{where}${name}")
        except NotCarriedError as error:
            report_loss(f"{where}${name}", str(error))
    return converted


def _mapping_to_r(value: Mapping[Any, Any], where: str, depth: int) -> tuple[RValue, Record]:
    if set(value) == {R_OBJECT}:
        return from_json(value[R_OBJECT]), {}
    if (text := _decoded_text(value)) is not None:
        return value_to_r(text, where, depth)[0], {"type": "coded"}
    first = [name for name in value.get(ORDER, ()) if name in value]
    entries, python_types = {}, {}
    for name in [*first, *sorted(set(value) - {ORDER, *first}, key=str)]:
        place = f"{where}[{name!r}]"
        try:
            if not isinstance(name, str):
                raise NotCarriedError("its key is not text")
            entries[name], python_types[name] = value_to_r(value[name], place, depth + 1)
        except NotCarriedError as error:
            report_loss(place, str(error))
    return named_list(entries), {} if ORDER in value else {"type": "dict", "of": python_types}


def _decoded_text(value: Mapping[Any, Any]) -> np.ndarray | None:
    """Spell out text that a result keeps as codes for h5ad's sake, so that R can index with a model's genes."""
    if set(value) != {"codes", "levels"} or not all(isinstance(part, np.ndarray) for part in value.values()):
        return None
    codes, levels = value["codes"], value["levels"]
    if codes.dtype != np.int32 or not codes.ndim or levels.dtype != object or not is_text(levels):
        return None
    text = character([*levels, None]).data.take(codes, mode="wrap")
    return text if all(np.array_equal(part, value[name]) for name, part in _coded_text(text).items()) else None


def _coded_text(text: np.ndarray) -> dict[str, np.ndarray]:
    codes, levels = pd.factorize(text.ravel())
    return {"codes": codes.astype(np.int32).reshape(text.shape), "levels": np.asarray(levels, dtype=object)}


def _sequence_to_r(value: list[Any] | tuple[Any, ...], where: str, depth: int) -> tuple[RValue, Record]:
    container = "list" if isinstance(value, list) else "tuple"
    if len({type(item) for item in value}) == 1 and isinstance(value[0], str | int | float | np.generic):
        array = np.array(value, dtype=object if isinstance(value[0], str) else None)
        # NumPy holds very large integers as objects or rounds them.
        if not isinstance(value[0], int) or array.dtype.kind in "bi":
            return vector_to_r(array), {"type": container, "dtype": str(array.dtype)}
    items = [value_to_r(item, f"{where}[{i}]", depth + 1) for i, item in enumerate(value)]
    return RValue("list", [item for item, _ in items]), {"type": container, "of": [record for _, record in items]}


def _unrecorded_from_r(value: RValue, where: str) -> Any:
    if value.kind in _VECTORS and not value.attrs_except("dim") and len(value.attr("dim")) != 1:
        gaps = pd.isna(value.data) if value.kind == "character" else value.data == NA_INTEGER
        if not gaps.any():
            array = _shaped(value)
            return array.item() if array.shape == (1,) else array
    if value.kind == "list" and not value.attrs_except("names") and not value.s4:
        names = value.attr("names")
        keys = {name for name in names if name and "/" not in name} - {".", ORDER, R_OBJECT}
        if len(keys) == len(value.data) and (keys or not value.attrs):
            entries = entries_from_r(value.entries(), {}, where)
            return entries if names == sorted(names) else entries | {ORDER: character(names).data}
    return {R_OBJECT: to_json(value)}


def _shaped(value: RValue) -> np.ndarray:
    return vector_from_r(value).reshape(value.attr("dim") or -1, order="F")


def _unique(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise NotCarriedError("its row names repeat, which R does not allow")
    return names
