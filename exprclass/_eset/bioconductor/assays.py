"""Expression matrices, both ways. R's genes x samples buffer is already NumPy's samples x genes."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..._core.memory import require_memory
from ..rvalue import NotCarriedError, RValue, character, integer, report_loss
from ..types.columns import Record
from ..types.frames import as_frame, as_names, check_rows, row_count
from ..types.vectors import (
    cast_if_exact,
    narrow,
    restore_sparse,
    sparse_from_r,
    sparse_to_r,
    sparse_type,
    unused_label,
    vector_from_r,
    vector_to_r,
)

_USUAL_DTYPES = {"double": "float64", "integer": "int32", "logical": "bool", "character": "object"}


def matrix_shape(value: RValue) -> tuple[int, int] | None:
    """Give the rows and columns of a matrix, dense or sparse; anything else gives ``None``."""
    shape = value.attr("Dim" if value.kind == "S4" else "dim")
    return (check_rows(shape[0]), check_rows(shape[1])) if len(shape) == 2 else None


def matrix_names(value: RValue) -> list[list[str] | None]:
    """Give the names of the rows and of the columns, where it has them."""
    names = value.attr("Dimnames" if value.kind == "S4" else "dimnames") or [RValue("NULL")] * 2
    return [None if part.data is None else as_names(part.data.tolist()) for part in names]


def assay_from_r(value: RValue, python_type: Record, where: str) -> tuple[Any, Record]:
    """Convert a genes x samples matrix to samples x genes, and record its R type."""
    r_type: Record = {}
    value = _in_base_form(value, where)
    if (matrix := sparse_from_r(value)) is not None:
        matrix = matrix.T
    else:
        shape = value.attr("dim")
        if len(shape) != 2 or not isinstance(value.data, np.ndarray):
            raise NotCarriedError("it is not a plain matrix")
        if min(shape) < 0 or shape[0] * shape[1] != len(value.data):
            raise ValueError(
                f"{where.capitalize()} declares {shape[0]:,} x {shape[1]:,} values, not {len(value.data):,}."
            )
        if extra := value.attrs_except("dim", "dimnames"):
            report_loss(f"the attributes {', '.join(extra)} of {where}", "a layer has none")
        matrix = vector_from_r(value).reshape(shape[::-1])
        if value.kind in ("integer", "logical") and matrix.dtype.kind == "f":
            r_type["type"] = value.kind
        if value.kind == "character" and (missing := pd.isna(matrix)).any():
            matrix[missing] = r_type["na"] = unused_label(value.data)
        if "dimnames" in value.attrs and (axes := value.attrs["dimnames"].attr("names")):
            r_type["axes"] = axes
    if "sparse" in python_type and matrix.dtype.kind in "biuf":
        return restore_sparse(matrix, python_type), r_type
    if python_type and not sparse.issparse(matrix):
        matrix = cast_if_exact(matrix, python_type["dtype"])
    return matrix, r_type


def _in_base_form(value: RValue, where: str) -> RValue:
    """Take the matrix out of a DelayedArray that only wraps it, a dense Matrix, or a table of numbers."""
    frame = as_frame(value)
    if "seed" in value.attrs and matrix_shape(value.attrs["seed"]):
        plain = value.attrs["seed"]
    elif value.attr("class") == ["dgeMatrix"]:
        plain = RValue("double", value.attrs["x"].data, {"dim": value.attrs["Dim"]})
    elif frame and frame.data and all(part.kind in ("integer", "double") and not part.attrs for part in frame.data):
        plain = vector_to_r(np.concatenate([vector_from_r(part) for part in frame.data]))
        plain.attrs["dim"] = integer([row_count(frame), len(frame.data)])
    else:
        return value
    report_loss(f"the class {value.attr('class')[0]} of {where}", "it becomes a plain matrix")
    return plain


def assay_to_r(matrix: Any, r_type: Record, names: list[RValue] | None, where: str) -> tuple[RValue, Record]:
    """Convert a samples x genes matrix, and record its Python type.

    With ``names`` (of genes, of samples) the result is a dense matrix that bears them; without, sparse stays sparse.
    """
    matrix = in_memory(matrix)
    python_type: Record = {}
    if sparse.issparse(matrix):
        python_type = sparse_type(matrix)
        if names is None:
            return sparse_to_r(matrix.T), {} if python_type == sparse_type(sparse.csr_matrix((0, 0))) else python_type
        require_memory(
            (8 + matrix.dtype.itemsize) * matrix.shape[0] * matrix.shape[1],
            f"An ExpressionSet is dense, so {where}",
            "Take fewer genes or samples, or use ec.r.to_summarized_experiment, which keeps it sparse.",
        )
        matrix = matrix.toarray(order="C")
    matrix = np.asarray(matrix.astype(float).filled(np.nan) if np.ma.is_masked(matrix) else matrix)
    value = narrow(vector_to_r(matrix.reshape(-1)), r_type.get("type", ""))
    if value.kind == "character" and "na" in r_type:
        value.data[value.data == r_type["na"]] = None
    if not python_type and str(matrix.dtype) != _USUAL_DTYPES.get(value.kind) and value.kind != r_type.get("type"):
        python_type = {"dtype": str(matrix.dtype)}
    value.attrs["dim"] = integer(matrix.shape[::-1])
    if names is not None:
        axes = {"names": character(r_type["axes"])} if "axes" in r_type else {}
        value.attrs["dimnames"] = RValue("list", [part if len(part.data) else RValue("NULL") for part in names], axes)
    return value, python_type


def in_memory(matrix: Any) -> Any:
    """Load a matrix that is backed by a file or held by dask."""
    for load in ("to_memory", "compute"):
        if hasattr(type(matrix), load):
            return getattr(matrix, load)()
    return matrix
