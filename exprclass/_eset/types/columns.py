"""One column of annotations, both ways.

Each direction also gives a small record of what the other language cannot express (an ``r_type`` or a
``python_type``), empty where there is nothing to say. A record is ignored once the values no longer fit it.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..rvalue import (
    DTYPES,
    NA_INTEGER,
    NotCarriedError,
    RValue,
    character,
    freeze_attrs,
    from_json,
    integer,
    report_loss,
    thaw_attrs,
    to_json,
)
from .times import TIME_CLASSES, time_from_r, time_to_r
from .vectors import cast_if_exact, is_text, unused_label, vector_to_r

Record = dict[str, Any]
_NA_INTEGER64 = -(2**63)
_STANDARD_CLASSES = (["factor"], ["ordered", "factor"], ["Date"], ["POSIXct", "POSIXt"], ["difftime"])
_INFERRED = {"boolean": "boolean", "integer": "Int64", "floating": "float64", "mixed-integer-float": "float64"}


def column_from_r(value: RValue, python_type: Record, where: str) -> tuple[pd.Series, Record]:
    """Convert an R vector, and record its R type."""
    family = _family(value)
    r_type: Record = {}
    used = ["class"] if value.attr("class") in _STANDARD_CLASSES else []
    if family == "factor":
        series, r_type = _factor_from_r(value, where)
        used.append("levels")
    elif family in TIME_CLASSES:
        series, r_type = time_from_r(value, family, where)
        used += ["tzone", "units"]
    else:
        series = _plain_from_r(value)
    if attrs := freeze_attrs(value.attrs_except(*used), where):
        r_type |= {"attrs": attrs, "levels": value.attr("levels")}
    if r_type or family in ("character", "list", "raw", "integer64"):
        r_type["type"] = family
    return _restore(series, python_type) if python_type.get("in_r") == family else series, r_type


def column_to_r(series: pd.Series, r_type: Record, where: str) -> tuple[RValue, Record]:
    """Convert a column, and record its Python type."""
    series = _settled(series.reset_index(drop=True), r_type, where)
    value = _convert(series, r_type, where)
    # Attributes such as contrasts describe the levels that were there.
    if _family(value) == r_type.get("type") and (
        "levels" not in value.attrs or value.attr("levels") == r_type.get("levels")
    ):
        value.attrs |= thaw_attrs(r_type.get("attrs", {}))
    python_type = _python_type(series, value, r_type, where)
    return value, python_type and python_type | {"in_r": _family(value)}


def _python_type(series: pd.Series, value: RValue, r_type: Record, where: str) -> Record:
    if _holds_text(series):
        return {"dtype": "string"} if str(series.dtype) == "string" and not r_type else {}
    python_type: Record = {}
    if isinstance(series.dtype, pd.CategoricalDtype):
        if not is_text(categories := series.cat.categories):
            if categories.dtype.kind in "biuf":
                python_type = {"categories": categories.tolist(), "dtype": str(categories.dtype)}
            else:
                report_loss(f"the type of the categories of {where}", "R's levels are text")
        return python_type
    back, _ = column_from_r(replace(value, data=value.data.astype(DTYPES[value.kind])), {}, where)
    if str(back.dtype) != str(series.dtype):
        python_type = {"dtype": str(series.dtype)}
    if series.dtype.kind in "mM" and not _restore(back, python_type).equals(series):
        report_loss(f"the nanoseconds of {where}", "R's times are not that fine")
    return python_type


def _family(value: RValue) -> str:
    classes = value.attr("class")
    known = [name for name in ("factor", *TIME_CLASSES) if name in classes and value.kind in ("integer", "double")]
    return known[0] if known else value.kind


def _holds_text(series: pd.Series) -> bool:
    return series.dtype == object or isinstance(series.dtype, pd.StringDtype)


def _factor_from_r(value: RValue, where: str) -> tuple[pd.Series, Record]:
    levels, r_type = value.attr("levels"), {}
    if None in levels:
        r_type["na_level"] = levels[levels.index(None)] = unused_label(levels)
    codes = np.where(value.data == NA_INTEGER, 0, value.data).astype(np.int64) - 1
    if ((codes < -1) | (codes >= len(levels))).any():
        raise ValueError(f"The factor {where} is damaged: it has codes without a level.")
    # Old versions of R allowed a level twice.
    merged, categories = pd.factorize(pd.Index(levels, dtype=None if levels else object))
    ordered = "ordered" in value.attr("class")
    return pd.Series(pd.Categorical.from_codes(np.append(merged, -1)[codes], categories, ordered)), r_type


def _plain_from_r(value: RValue) -> pd.Series:
    data = value.data
    if value.kind == "list":
        return pd.Series([to_json(cell) for cell in data])
    if value.kind not in DTYPES:
        raise NotCarriedError(f"it is of class {(value.attr('class') or [value.kind])[0]}")
    if value.kind == "character":
        missing = pd.isna(data)
        # h5ad cannot write a column of objects that holds no text at all.
        return pd.Series(np.where(missing, np.nan, data), dtype="category" if missing.all() else None)
    if value.kind in ("logical", "integer", "integer64"):
        missing = data == (_NA_INTEGER64 if value.kind == "integer64" else NA_INTEGER)
        data = np.where(missing, 0, data).astype(bool if value.kind == "logical" else np.int64)
        if missing.any():
            data = (pd.arrays.BooleanArray if value.kind == "logical" else pd.arrays.IntegerArray)(data, missing)
    return pd.Series(data)


def _restore(series: pd.Series, python_type: Record) -> pd.Series:
    if not python_type:
        return series
    dtype = python_type["dtype"]
    if "categories" in python_type:
        former = {str(category): category for category in python_type["categories"]}
        if isinstance(series.dtype, pd.CategoricalDtype) and set(series.cat.categories) <= set(former):
            return series.cat.rename_categories(pd.Index([former[name] for name in series.cat.categories], dtype=dtype))
        return series
    if isinstance(series.dtype, pd.CategoricalDtype) and len(series.cat.categories):
        return series
    if isinstance(series.dtype, pd.DatetimeTZDtype) and "," not in dtype:
        series = series.dt.tz_localize(None)
    return cast_if_exact(series, dtype)


def _settled(series: pd.Series, r_type: Record, where: str) -> pd.Series:
    """Give a column of objects the type of its contents, and undo what h5ad does to text."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series.astype(object) if r_type.get("type") in ("character", "list") and _was_text(series) else series
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if series.dtype.kind != "O" or is_text(series.astype(object)):
        return series if series.dtype.kind != "O" or _holds_text(series) else series.astype(object)
    inferred = pd.api.types.infer_dtype(series.dropna()) if series.dtype == object else ""
    try:
        if inferred in _INFERRED:
            return series.where(series.notna(), np.nan).astype(_INFERRED[inferred])
        if inferred in ("date", "datetime"):
            return pd.to_datetime(series)
    except (OverflowError, TypeError, ValueError):
        pass
    report_loss(f"the type of {where}", "R has none like it, so it goes as text")
    return series.astype(object).map(str, na_action="ignore").astype(object)


def _was_text(series: pd.Series) -> bool:
    """Tell h5ad's categories from those that somebody ordered on purpose."""
    categories = series.cat.categories
    if series.cat.ordered or not is_text(categories):
        return False
    frame = pd.DataFrame({"text": np.tile(categories.to_numpy(object), 2)})
    AnnData().strings_to_categoricals(frame)
    return categories.empty or list(frame["text"].cat.categories) == list(categories)


def _convert(series: pd.Series, r_type: Record, where: str) -> RValue:
    dtype, wanted = series.dtype, r_type.get("type")
    missing = series.isna().to_numpy()
    if isinstance(dtype, pd.CategoricalDtype):
        levels = [str(category) for category in dtype.categories.tolist()]
        if len(set(levels)) < len(levels):
            raise ValueError(f"Some categories of {where} are the same as text: {levels}. Rename or merge them.")
        value = integer(np.where(missing, NA_INTEGER, series.cat.codes.to_numpy(np.int32) + 1))
        value.attrs["levels"] = character(None if level == r_type.get("na_level") else level for level in levels)
        value.attrs["class"] = character(["ordered", "factor"] if dtype.ordered else ["factor"])
        return value
    if dtype.kind in "mM":
        return time_to_r(series, r_type)
    if _holds_text(series):
        if wanted == "list" and all(str(cell).startswith('{"') for cell in series):
            return RValue("list", [from_json(cell) for cell in series])
        return vector_to_r(series.to_numpy(object))
    if dtype.kind in "fc":
        return vector_to_r(series.to_numpy(np.float64 if dtype.kind == "f" else np.complex128))
    values = series.to_numpy(getattr(dtype, "numpy_dtype", dtype), na_value=dtype.type(0))
    if wanted == "integer64" and values.dtype == np.int64:
        return RValue(wanted, np.where(missing, _NA_INTEGER64, values))
    if wanted == "raw" and dtype == np.uint8:
        return RValue(wanted, values)
    return vector_to_r(values, missing)
