"""Recognise Bioconductor's classes by their parts, as there is no R to say what inherits from what."""

from anndata import AnnData

from ..rvalue import RValue
from .expression_set import anndata_to_eset, eset_to_anndata, is_eset
from .limma import is_limma, limma_to_anndata
from .sample_notes import mark_sample_notes
from .summarized import KEY as SUMMARIZED
from .summarized import anndata_to_summarized, is_summarized, summarized_to_anndata


def is_container(value: RValue) -> bool:
    """Tell whether this holds values together with their annotations."""
    return is_eset(value) or is_summarized(value) or is_limma(value)


def container_to_anndata(value: RValue, assay: str | None) -> AnnData:
    """Convert, with `assay` or else the usual one as ``X``."""
    convert = eset_to_anndata if is_eset(value) else summarized_to_anndata if is_summarized(value) else limma_to_anndata
    adata = convert(value, assay)
    mark_sample_notes(adata)
    return adata


def usual_class(adata: AnnData) -> str:
    """Name the class as which an AnnData goes to R, unless another is asked for."""
    return SUMMARIZED if SUMMARIZED in adata.uns else "ExpressionSet"


def anndata_to_container(adata: AnnData, r_class: str) -> RValue:
    """Convert to an ExpressionSet or a SummarizedExperiment."""
    return anndata_to_summarized(adata) if r_class == SUMMARIZED else anndata_to_eset(adata)
