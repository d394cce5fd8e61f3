"""The lists of limma, edgeR and tximport. They are read as the SummarizedExperiment that holds the same."""

import pandas as pd
from anndata import AnnData

from ..rvalue import RValue, character, named_list
from ..types.frames import as_frame, own_row_names
from ..types.vectors import vector_from_r
from .assays import matrix_names, matrix_shape
from .experiment import Experiment, assemble
from .summarized import remember

_MAIN = {"DGEList": "counts", "EList": "E", "EListRaw": "E", "MAList": "M"}
LIMMA_CLASSES = tuple(_MAIN)


def is_limma(value: RValue) -> bool:
    """Tell whether this is a DGEList, an EList or one of their kin."""
    return value.kind == "list" and _main(value) in set(value.entries()) - {None}


def _main(value: RValue) -> str | None:
    """Name the element with the values. tximport's list has no class."""
    names = [_MAIN[name] for name in value.attr("class") if name in _MAIN]
    return names[0] if names else "counts" if "countsFromAbundance" in value.attr("names") else None


def limma_to_anndata(value: RValue, assay: str | None) -> AnnData:
    """Convert. Matrices like the values become layers, vectors by gene columns of ``var``, and the design ``obsm``."""
    parts = value.entries()
    usual = _main(value) or ""
    if (shape := matrix_shape(parts[usual])) is None:
        raise ValueError(f"Its element {usual!r} is no matrix. Apply as.matrix() to it in R.")
    n_genes, n_samples = shape
    if "other" in parts and parts["other"].kind == "list":
        parts = parts | parts.pop("other").entries()
    var = _table(parts, "genes")
    obs = _table(parts, "samples" if "samples" in parts else "targets")
    var_names, obs_names = (
        names or own_row_names(table) or [str(i + 1) for i in range(length)]
        for names, table, length in zip(matrix_names(parts[usual]), (var, obs), shape, strict=True)
    )
    design = parts.pop("design") if "design" in parts and parts["design"].attr("dim")[:1] == [n_samples] else None
    assays = {name: parts.pop(name) for name in list(parts) if _fills(parts[name], shape)}
    for name, part in list(parts.items()):
        if part.kind == "double" and not part.attrs_except("names") and len(part.data) == n_genes != n_samples:
            var.data.append(RValue("double", parts.pop(name).data))
            var.attrs["names"] = character([*var.attr("names"), name])
    adata, main, notes = assemble(Experiment(assays, obs, var, obs_names, var_names, named_list(parts)), assay, usual)
    if design:
        columns = vector_from_r(design).reshape(n_samples, -1, order="F")
        adata.obsm["design"] = pd.DataFrame(columns, adata.obs_names, matrix_names(design)[1]).rename(columns=str)
    remember(adata, main, {"assays": list(assays)}, {"metadata": notes} if notes.data else {})
    return adata


def _table(parts: dict[str, RValue], name: str) -> RValue:
    """Take a table out of the parts, or give one without columns."""
    frame = as_frame(parts[name]) if name in parts else None
    if frame is None:
        return RValue("list", [], {"names": character([])})
    del parts[name]
    return RValue("list", list(frame.data), {key: frame.attrs[key] for key in ("names", "row.names")})


def _fills(part: RValue, shape: tuple[int, int]) -> bool:
    """Tell a matrix of this shape. edgeR's CompressedMatrix holds only one row or column of it."""
    return matrix_shape(part) == shape and as_frame(part) is None
