"""Tables of annotations, both ways."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..rvalue import (
    NA_INTEGER,
    NotCarriedError,
    RValue,
    character,
    freeze_attrs,
    integer,
    report_loss,
    thaw_attrs,
)
from .columns import Record, column_from_r, column_to_r

MAX_ROWS = 10_000_000


def check_rows(rows: int) -> int:
    """Refuse a count of rows that R stores in a few bytes and that would take gigabytes to name."""
    if not 0 <= rows <= MAX_ROWS:
        raise ValueError(f"It declares {rows:,} rows or columns; the limit is {MAX_ROWS:,}.")
    return rows


def as_frame(value: RValue) -> RValue | None:
    """Give a data.frame as it is, and S4Vectors' DataFrame as a data.frame; anything else gives ``None``."""
    if value.kind == "list" and "data.frame" in value.attr("class"):
        return value
    if not {"listData", "nrows"} <= set(value.attrs):
        return None
    names, columns = value.attrs["rownames"], value.attrs["listData"]
    attrs = {
        "names": character(columns.attr("names")),
        "row.names": names if names.kind == "character" else integer([NA_INTEGER, -value.attr("nrows")[0]]),
        "class": character(["data.frame"]),
    }
    return RValue("list", columns.data, attrs)


def row_count(frame: RValue) -> int:
    """Count the rows of a data.frame."""
    names = frame.attr("row.names")
    return check_rows(abs(names[1])) if len(names) == 2 and names[0] == NA_INTEGER else len(names)


def row_names(frame: RValue) -> list[str]:
    """Give the row names of a data.frame."""
    names = frame.attr("row.names")
    return as_names(range(1, row_count(frame) + 1) if names[:1] == [NA_INTEGER] else names)


def own_row_names(frame: RValue) -> list[str] | None:
    """Give the row names of a data.frame, unless they are numbers that R gave it."""
    if "row.names" not in frame.attrs or frame.attrs["row.names"].kind != "character":
        return None
    names = row_names(frame)
    return None if all(name == str(row) for row, name in enumerate(names, 1)) else names


def as_names(values: Iterable[Any]) -> list[str]:
    """Spell R's row or column names, which are nearly always text already."""
    names = list(values)
    return names if set(map(type, names)) == {str} else list(map(str, names))


def frame_from_r(frame: RValue, names: list[str], python_types: Record, where: str) -> tuple[pd.DataFrame, Record]:
    """Convert a data.frame whose rows are ``names``, and record its R types."""
    r_types: Record = {"columns": {}, "matrices": {}}
    labels, columns = [], []
    for label, value in _flat_columns(frame, len(names), r_types["matrices"], where):
        place = f"{where}[{label!r}]"
        named = value.attr("names") == names and bool(names)
        if "names" in value.attrs and not named and "data.frame" not in value.attr("class"):
            report_loss(f"the element names of {place}", "they differ from the row names")
        try:
            if "data.frame" in value.attr("class"):
                raise NotCarriedError("it is a table inside a table")
            bare = RValue(value.kind, value.data, value.attrs_except("names"))
            series, r_type = column_from_r(bare, python_types.get("columns", {}).get(label, {}), place)
        except NotCarriedError as error:
            report_loss(place, str(error))
            continue
        if len(series) != len(names):
            raise ValueError(f"{place} has {len(series):,} values for {len(names):,} rows.")
        if r_type := r_type | ({"named": True} if named else {}):
            r_types["columns"][label] = r_type
        labels.append(label)
        columns.append(series)
    index = pd.Index(names, dtype=str if names else object, name=python_types.get("index"))
    table = pd.DataFrame(dict(enumerate(columns))) if columns else pd.DataFrame(index=index)
    table.index, table.columns = index, pd.Index(labels, dtype=None if labels else object)
    r_types["numbered"] = "row.names" in frame.attrs and frame.attrs["row.names"].kind == "integer"
    r_types["nameless"] = "names" not in frame.attrs
    standard = ["class"] if frame.attr("class") == ["data.frame"] else []
    r_types["attrs"] = freeze_attrs(frame.attrs_except("names", "row.names", *standard), where)
    return table, without_empty(r_types)


def frame_to_r(table: pd.DataFrame, r_types: Record, where: str) -> tuple[RValue, Record]:
    """Convert a table, and record its Python types."""
    names = character(map(str, table.index.tolist()))
    columns, python_types = [], {}
    for label, series in table.items():
        r_type = r_types.get("columns", {}).get(str(label), {})
        value, python_types[str(label)] = column_to_r(series, r_type, f"{where}[{label!r}]")
        if r_type.get("named"):
            value.attrs["names"] = names
        columns.append((str(label), value))
    for label, matrix in r_types.get("matrices", {}).items():
        columns = _fold_matrix(columns, label, matrix, names)
    attrs = {
        "names": character(label for label, _ in columns),
        "row.names": _numbers(names) if r_types.get("numbered") else names,
        "class": character(["data.frame"]),
    }
    if r_types.get("nameless") and not columns:
        del attrs["names"]
    frame = RValue("list", [value for _, value in columns], attrs | thaw_attrs(r_types.get("attrs", {})))
    index = table.index.name if isinstance(table.index.name, str) else None
    return frame, without_empty({"columns": without_empty(python_types), "index": index})


def writable(table: pd.DataFrame) -> pd.DataFrame:
    """Make text with gaps categorical, which ``write_h5ad`` needs and does by itself only in obs and var."""
    gaps = [label for label, series in table.items() if series.dtype.kind == "O" and series.hasnans]
    table = table.astype({label: object for label in gaps if table[label].dtype != "category"})
    AnnData().strings_to_categoricals(with_gaps := table[gaps].copy())
    return table.assign(**dict(with_gaps.items()))


def without_empty(record: Record) -> Record:
    """Leave out of a record what has nothing to say."""
    return {key: value for key, value in record.items() if value}


def _numbers(names: RValue) -> RValue:
    if not all(re.fullmatch(r"[1-9][0-9]{0,8}", name) for name in names.data):
        return names
    numbers = names.data.astype(np.int32)
    automatic = len(numbers) and np.array_equal(numbers, np.arange(1, len(numbers) + 1))
    return integer([NA_INTEGER, -len(numbers)] if automatic else numbers)


def _flat_columns(frame: RValue, rows: int, matrices: Record, where: str) -> Iterator[tuple[str, RValue]]:
    """Split matrix columns, such as a ``Surv``, the way R prints them: ``os.time``, ``os.status``."""
    for label, value in zip(map(str, frame.attr("names")), frame.data, strict=True):
        shape = value.attr("dim")
        if len(shape) == 1:
            report_loss(f"the shape of {where}[{label!r}]", "a one-way array becomes a plain column")
            yield label, RValue(value.kind, value.data, value.attrs_except("dim", "dimnames", "class"))
        elif not shape:
            yield label, value
        elif len(shape) > 2 or not rows or shape[0] != rows or rows * shape[1] != len(value.data):
            report_loss(f"{where}[{label!r}]", f"it is an array of shape {shape}")
        else:
            own_rows, headers = (part.data for part in value.attr("dimnames") or [RValue("NULL")] * 2)
            parts = [f"{label}.{header}" for header in (range(1, shape[1] + 1) if headers is None else headers)]
            matrices[label] = {
                "parts": parts,
                "headers": None if headers is None else headers.tolist(),
                "named": own_rows is not None,
                "attrs": freeze_attrs(value.attrs_except("dim", "dimnames"), f"{where}[{label!r}]"),
            }
            for i, part in enumerate(parts):
                yield part, RValue(value.kind, value.data[i * rows : (i + 1) * rows])


def _fold_matrix(
    columns: list[tuple[str, RValue]], label: str, matrix: Record, names: RValue
) -> list[tuple[str, RValue]]:
    found = dict(columns)
    parts = [found[part] for part in matrix["parts"] if part in found and not found[part].attrs]
    kinds = {part.kind for part in parts}
    if len(parts) < len(matrix["parts"]) or len(kinds) != 1 or "list" in kinds or label in found:
        return columns
    attrs = {"dim": integer([len(names.data), len(parts)]), **thaw_attrs(matrix["attrs"])}
    if matrix["named"] or matrix["headers"]:
        headers = character(matrix["headers"]) if matrix["headers"] else RValue("NULL")
        attrs["dimnames"] = RValue("list", [names if matrix["named"] else RValue("NULL"), headers])
    folded = RValue(kinds.pop(), np.concatenate([part.data for part in parts]), attrs)
    first, *others = matrix["parts"]
    return [(label, folded) if name == first else (name, value) for name, value in columns if name not in others]
