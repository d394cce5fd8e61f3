"""Arrays and sparse matrices as R vectors."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..rvalue import NA_INTEGER, NotCarriedError, RValue, character, integer, s4_object


def vector_to_r(values: np.ndarray, missing: np.ndarray | None = None) -> RValue:
    """Convert a flat array, without a copy where it is numeric. ``missing`` marks NA among integers and booleans."""
    kind = values.dtype.kind
    if kind in "fc":
        return RValue("double" if kind == "f" else "complex", values)
    if kind in "OUT" and is_text(values := values.astype(object, copy=False)):
        return RValue("character", np.where(pd.isna(values), None, values))  # type: ignore[call-overload]
    if kind not in "biu":
        raise NotCarriedError(f"R has no vector of {'mixed objects' if kind == 'O' else values.dtype}")
    largest = max(int(values.max(initial=0)), -int(values.min(initial=0)))
    if largest < 2**31:
        data = values if missing is None else np.where(missing, np.int32(NA_INTEGER), values.astype(np.int32))
        return RValue("logical" if kind == "b" else "integer", data)
    if largest <= 2**53:
        return RValue("double", values if missing is None else np.where(missing, np.nan, values))
    # A double would round them.
    digits = character(map(str, values.tolist()))
    if missing is not None:
        digits.data[missing] = None
    return digits


def vector_from_r(value: RValue) -> np.ndarray:
    """Convert to a flat array. Integers and logicals become floats where they have NA."""
    if value.kind not in ("logical", "integer"):
        return value.data
    if value.data.min(initial=0) == NA_INTEGER:
        return np.where(value.data == NA_INTEGER, np.nan, value.data)
    return value.data.astype(bool) if value.kind == "logical" else value.data


def narrow(value: RValue, kind: str) -> RValue:
    """Turn doubles back into the integers or logicals that they were in R, if they still are such."""
    if value.kind != "double" or kind not in ("integer", "logical"):
        return value
    missing = np.isnan(value.data)
    whole = cast_if_exact(np.where(missing, 0, value.data), "bool" if kind == "logical" else "int32")
    narrowed = vector_to_r(whole, missing)
    return RValue(kind, narrowed.data, value.attrs) if narrowed.kind == kind else value


def unused_label(taken: Any) -> str:
    """Find text to stand for NA where Python has no missing text."""
    label, taken = "<NA>", set(taken)
    while label in taken:
        label = f"<{label}>"
    return label


def is_text(values: Any) -> bool:
    """Tell whether all that is not missing among these objects is text."""
    return pd.api.types.infer_dtype(values, skipna=True) == "string" or all(
        isinstance(value, str) for value in values[~pd.isna(values)]
    )


def cast_if_exact(values: Any, dtype: str) -> Any:
    """Give an array or a Series its former type, unless its values no longer fit that."""
    if str(values.dtype) == dtype:
        return values
    try:
        with np.errstate(all="ignore"):
            cast = values.astype(dtype)
            back = cast.astype(str).astype(values.dtype) if values.dtype == object else cast.astype(values.dtype)
    except (OverflowError, TypeError, ValueError):
        return values
    missing = np.asarray(pd.isna(values))
    fits = np.array_equal(missing, pd.isna(cast)) and (back[~missing] == values[~missing]).all()
    return cast if fits else values


def sparse_to_r(matrix: Any) -> RValue:
    """Convert a sparse matrix to a dgCMatrix."""
    matrix = sparse.csc_matrix(matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    slots = {
        "i": integer(matrix.indices),
        "p": integer(matrix.indptr),
        "Dim": integer(matrix.shape),
        "Dimnames": RValue("list", [RValue("NULL"), RValue("NULL")]),
        "x": RValue("double", matrix.data),
        "factors": RValue("list", []),
    }
    return s4_object("dgCMatrix", "Matrix", slots)


def sparse_from_r(value: RValue) -> sparse.csc_matrix | None:
    """Convert a general sparse matrix of the Matrix package, such as a dgCMatrix; anything else gives ``None``."""
    if not (layout := re.fullmatch(r"[dln]g([CRT])Matrix", (value.attr("class") or [""])[0])):
        return None
    slots, shape = {name: part.data for name, part in value.attrs.items()}, value.attr("Dim")
    places = slots["j" if layout[1] == "R" else "i"]
    data = vector_from_r(value.attrs["x"]) if "x" in slots else np.ones(len(places), bool)
    if layout[1] == "T":
        return sparse.csc_matrix((data, (places, slots["j"])), shape=shape)
    matrix = (sparse.csc_matrix if layout[1] == "C" else sparse.csr_matrix)((data, places, slots["p"]), shape=shape)
    matrix.check_format()
    return matrix.tocsc()


def sparse_type(matrix: Any) -> dict[str, str]:
    """Describe a sparse matrix for :func:`restore_sparse`."""
    container = "array" if isinstance(matrix, sparse.sparray) else "matrix"
    return {"sparse": f"{'csc' if matrix.format == 'csc' else 'csr'}_{container}", "dtype": str(matrix.dtype)}


def restore_sparse(matrix: Any, python_type: dict[str, str]) -> Any:
    """Give a matrix the sparse format and the type that it had."""
    containers = (sparse.csr_matrix, sparse.csc_matrix, sparse.csr_array, sparse.csc_array)
    matrix = {container.__name__: container for container in containers}[python_type["sparse"]](matrix)
    matrix.data = cast_if_exact(matrix.data, python_type["dtype"])
    return matrix
