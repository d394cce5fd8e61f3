"""Bioconductor's vector classes, taken apart and subset by their slots: DataFrame, Rle, lists and genomic ranges."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..rvalue import NA_INTEGER, NotCarriedError, RValue, character, integer, report_loss, s4_class, s4_object
from ..types.frames import as_frame, check_rows

NULL_SLOT = RValue("symbol", "\x01NULL\x01")
"""What a slot holds in place of NULL."""
# The slots that have an element for each element of the object.
_PARALLEL = ("seqnames", "ranges", "strand", "start", "width", "NAMES", "elementMetadata")
_RENAMED = {"GRangesList": ("CompressedGRangesList", "GenomicRanges")}


def slot(value: RValue, name: str) -> RValue | None:
    """Give a slot, unless it is absent or NULL."""
    found = value.attrs.get(name)
    return None if found is None or found.kind in ("symbol", "NULL") else found


def with_slots(value: RValue, **slots: RValue) -> RValue:
    """Give a copy with other slots."""
    return replace(value, attrs=value.attrs | slots)


def s4_vector(name: str, package: str, **slots: RValue) -> RValue:
    """Make an instance of a class that inherits from S4Vectors' Vector."""
    return s4_object(name, package, {"elementMetadata": NULL_SLOT, "metadata": RValue("list", []), **slots})


def data_frame(columns: Mapping[str, RValue] | RValue, n_rows: int, names: RValue = NULL_SLOT) -> RValue:
    """Make a DataFrame of named columns, or of those of a data.frame."""
    labels, data = (columns.attr("names"), columns.data) if isinstance(columns, RValue) else (columns, columns.values())
    listed = RValue("list", list(data), {"names": character(labels)})
    return s4_vector(
        "DFrame", "S4Vectors", rownames=names, nrows=integer([n_rows]), listData=listed, elementType=character(["ANY"])
    )


def plain_frame(table: RValue, where: str) -> RValue:
    """Turn a DataFrame into a data.frame whose columns are of R's base types."""
    frame = as_frame(table)
    if frame is None:
        raise ValueError(f"{where} is no table.")
    if table.attr("metadata"):
        report_loss(f"metadata({where})", "obs and var have none")
    columns = []
    for label, column in zip(frame.attr("names"), frame.data, strict=True):
        columns.append(plain := _plain_column(column))
        if plain is not column:
            report_loss(f"the class {column.attr('class')[0]} of {where}${label}", "it becomes a plain column")
    return replace(frame, data=columns)


def names_of(ranges: RValue) -> RValue | None:
    """Give the names of a GRanges or a GRangesList."""
    holder = slot(ranges, "partitioning") or slot(ranges, "ranges")
    return slot(holder, "NAMES") if holder else slot(ranges.attrs["listData"], "names")


def with_names(ranges: RValue, names: RValue) -> RValue:
    """Undo :func:`names_of`."""
    holder = "partitioning" if "partitioning" in ranges.attrs else "ranges"
    return with_slots(ranges, **{holder: with_slots(ranges.attrs[holder], NAMES=names)})


def take(value: RValue, rows: np.ndarray) -> RValue:
    """Do R's ``value[rows]``, counting from 0. In a plain vector, -1 gives NA. Outdated classes get today's names."""
    if value.kind in ("symbol", "NULL"):
        return value
    if value.kind != "S4":
        return _take_plain(value, rows)
    if (name := value.attr("class")[0]) in _RENAMED:
        value = with_slots(value, **{"class": s4_class(*_RENAMED[name])})
    if "lengths" in value.attrs:
        return _encoded(value, take(_decoded(value), rows))
    if "nrows" in value.attrs:
        columns = value.attrs["listData"]
        taken = replace(columns, data=[take(column, rows) for column in columns.data])
        return data_frame(taken, len(rows), take(value.attrs["rownames"], rows))
    slots = {name: take(value.attrs[name], rows) for name in _PARALLEL if name in value.attrs}
    if "partitioning" in value.attrs:
        parts = value.attrs["partitioning"]
        edges = np.append(0, parts.attrs["end"].data)
        sizes = np.diff(edges)[rows]
        ends = np.cumsum(sizes)
        inner = np.repeat(edges[rows] - (ends - sizes), sizes) + np.arange(check_rows(sizes.sum()))
        slots["unlistData"] = take(value.attrs["unlistData"], inner)
        slots["partitioning"] = with_slots(parts, end=integer(ends), NAMES=take(parts.attrs["NAMES"], rows))
    elif not {"seqnames", "start"} & set(value.attrs):
        raise NotCarriedError(f"only R can subset a {name}")
    return with_slots(value, **slots)


def _take_plain(value: RValue, rows: np.ndarray) -> RValue:
    if "dim" in value.attrs or "row.names" in value.attrs:
        raise NotCarriedError("it holds a table inside a table")
    attrs = value.attrs | ({"names": take(value.attrs["names"], rows)} if "names" in value.attrs else {})
    if value.kind == "list":
        return replace(value, data=[value.data[row] if row >= 0 else RValue("NULL") for row in rows], attrs=attrs)
    data = value.data[rows]
    if (rows < 0).any():
        data[rows < 0] = {"character": None, "double": np.nan}.get(value.kind, NA_INTEGER)
    return replace(value, data=data, attrs=attrs)


def _decoded(runs: RValue) -> RValue:
    lengths = runs.attrs["lengths"].data.astype(np.int64)
    check_rows(int(lengths.sum()))
    return replace(runs.attrs["values"], data=np.repeat(runs.attrs["values"].data, lengths))


def _encoded(like: RValue, vector: RValue) -> RValue:
    starts = np.flatnonzero(np.append(True, vector.data[1:] != vector.data[:-1])[: len(vector.data)])
    lengths = np.diff(np.append(starts, len(vector.data)))
    return with_slots(like, values=replace(vector, data=vector.data[starts]), lengths=integer(lengths))


def _plain_column(column: RValue) -> RValue:
    if column.kind != "S4" or "nrows" in column.attrs:
        return column
    if "lengths" in column.attrs:
        return _decoded(column)
    if "listData" in column.attrs:
        return RValue("list", column.attrs["listData"].data)
    if (flat := slot(column, "unlistData")) and flat.kind != "S4":
        edges = np.append(0, column.attrs["partitioning"].attrs["end"].data)
        if (np.diff(edges) < 0).any() or edges[-1] != len(flat.data):
            raise ValueError("A list among its annotations is damaged.")
        return RValue("list", [take(flat, np.arange(*edge)) for edge in pairwise(edges)])
    return column
