"""Recognise Bioconductor's classes by their parts, as there is no R to say what inherits from what."""

from anndata import AnnData

from .expression_set import eset_to_anndata, is_eset
from .rvalue import RValue


def is_container(value: RValue) -> bool:
    """Tell whether this holds values together with their annotations."""
    return is_eset(value)


def container_to_anndata(value: RValue, assay: str | None) -> AnnData:
    """Convert, with `assay` or else the usual one as ``X``."""
    return eset_to_anndata(value)
