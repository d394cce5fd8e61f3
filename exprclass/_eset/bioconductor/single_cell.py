"""What a SingleCellExperiment adds to a SummarizedExperiment: its reduced dimensions, which become ``obsm``."""

import numpy as np
from anndata import AnnData

from ..rvalue import NotCarriedError, RValue, character, from_json, integer, report_loss, to_json
from ..types.columns import Record
from ..types.vectors import vector_from_r, vector_to_r
from .assays import matrix_names, matrix_shape
from .s4vectors import data_frame

SINGLE_CELL = "SingleCellExperiment"
SINGLE_CELL_SLOTS = ("int_colData", "int_elementMetadata", "int_metadata")


def read_embeddings(sce: RValue, adata: AnnData) -> Record:
    """Put the reduced dimensions in ``obsm``. Gives what :func:`single_cell_slots` needs to undo that."""
    by_cell, by_gene = (_columns(sce.attrs[name]) for name in ("int_colData", "int_elementMetadata"))
    # Before Bioconductor 3.10, they had a slot of their own.
    reduced = by_cell.pop("reducedDims", None) or sce.attrs.get("reducedDims")
    headers = {}
    for name, matrix in _columns(reduced).items() if reduced else ():
        if matrix.kind in ("double", "integer") and (shape := matrix_shape(matrix)):
            adata.obsm[name] = vector_from_r(matrix).reshape(shape, order="F")
            headers[name] = matrix_names(matrix)[1]
        else:
            report_loss(f"the reduced dimensions {name!r}", "they are no plain matrix")
    for name, part in (by_cell | by_gene).items():
        if part.kind != "S4" or _columns(part):
            report_loss(f"the {name} of the {SINGLE_CELL}", "an AnnData has no place for them")
    try:
        return {"reducedDims": headers, "int_metadata": to_json(sce.attrs["int_metadata"])}
    except NotCarriedError as error:
        report_loss("int_metadata", str(error))
        return {}


def single_cell_slots(adata: AnnData, record: Record | None) -> tuple[dict[str, RValue], list[str]]:
    """Give the further slots of an object that came with them, and the keys of ``obsm`` that these hold."""
    if not record:
        return {}, []
    reduced: dict[str, RValue] = {}
    for name in dict.fromkeys([*record["reducedDims"], *adata.obsm]):
        matrix = adata.obsm.get(name)
        if isinstance(matrix, np.ndarray) and matrix.ndim == 2 and matrix.dtype in (np.float64, np.int32):
            reduced[name] = vector_to_r(matrix.ravel(order="F"))
            reduced[name].attrs["dim"] = integer(matrix.shape)
            if len(headers := record["reducedDims"].get(name) or ()) == matrix.shape[1]:
                reduced[name].attrs["dimnames"] = RValue("list", [RValue("NULL"), character(headers)])
    no_cells, no_genes = data_frame({}, adata.n_obs), data_frame({}, adata.n_vars)
    by_cell = {"reducedDims": data_frame(reduced, adata.n_obs), "altExps": no_cells, "colPairs": no_cells}
    slots = {
        "int_colData": data_frame(by_cell, adata.n_obs),
        "int_elementMetadata": data_frame({"rowPairs": no_genes}, adata.n_vars),
        "int_metadata": from_json(record["int_metadata"]),
    }
    return slots, list(reduced)


def _columns(table: RValue) -> dict[str, RValue]:
    return table.attrs["listData"].entries() if "listData" in table.attrs else {}
