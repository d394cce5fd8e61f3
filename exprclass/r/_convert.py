"""The conversions."""

import sys
import threading
from typing import Any, Literal

from anndata import AnnData

from .._core.options import check_choice
from .._eset.bioconductor.containers import anndata_to_container, container_to_anndata
from .._eset.rvalue import RValue
from .._store.docs import documented
from .._store.reading.inputs import check_adata
from ..io._rdata.objects import objects_to_anndata
from ._session import session


@documented
def to_eset(adata: AnnData) -> Any:
    """Copy an AnnData into R, as a Biobase ExpressionSet.

    ``X`` becomes ``exprs``, with genes in rows, and layers become further assays. ``obs`` and ``var`` become ``pData``
    and ``fData``. Results and the rest of ``uns`` travel as plain lists in ``notes(eset)$exprclass``. A warning
    names anything that R cannot hold.

    Returns
    -------
    The ExpressionSet, as an rpy2 object that any R function takes.

    Examples
    --------
    >>> from rpy2.robjects import r  # doctest: +SKIP
    >>> eset = ec.r.to_eset(ec.datasets.golub_initial())  # doctest: +SKIP
    >>> list(r["dim"](eset))  # doctest: +SKIP
    [5000, 38]
    """
    return _to_r(adata, "ExpressionSet", "Biobase")


def from_eset(obj: Any) -> AnnData:
    """Copy an ExpressionSet out of R.

    Parameters
    ----------
    obj
        The ExpressionSet, as rpy2 gives it. An AnnData, which is what :data:`converter` has made of it already, is
        returned as it is.

    Returns
    -------
    An AnnData that shares no memory with R: ``exprs`` in ``X``, with samples in rows; other assays in ``layers``;
    ``pData`` in ``obs``; ``fData`` in ``var``; ``protocolData`` in ``obsm["protocolData"]``; and annotation, MIAME and
    ``varMetadata`` in ``uns["ExpressionSet"]``. Results that went to R come back in ``uns``.

    Examples
    --------
    >>> from rpy2.robjects import r  # doctest: +SKIP
    >>> eset = r('data(sample.ExpressionSet, package = "Biobase"); sample.ExpressionSet')  # doctest: +SKIP
    >>> ec.r.from_eset(eset).shape  # doctest: +SKIP
    (26, 500)
    """
    return obj if isinstance(obj, AnnData) else container_to_anndata(_from_r(obj, "ExpressionSet", "Biobase"), None)


@documented
def to_summarized_experiment(adata: AnnData) -> Any:
    """Copy an AnnData into R, as a SummarizedExperiment.

    ``X`` becomes the assay that it came from, or else "counts" if it holds counts and "X" if not. Sparse matrices stay
    sparse. ``obs`` and ``var`` become ``colData`` and ``rowData``. Results and the rest of ``uns`` travel in
    ``metadata(se)$exprclass``.

    Returns
    -------
    The SummarizedExperiment, as an rpy2 object that any R function takes.

    Examples
    --------
    >>> from rpy2.robjects import r  # doctest: +SKIP
    >>> se = ec.r.to_summarized_experiment(ec.datasets.golub_initial())  # doctest: +SKIP
    >>> list(r["dim"](se))  # doctest: +SKIP
    [5000, 38]
    """
    return _to_r(adata, "SummarizedExperiment", "SummarizedExperiment")


def from_summarized_experiment(obj: Any, *, assay: str | None = None) -> AnnData:
    """Copy a SummarizedExperiment out of R, also a DESeqDataSet or a SingleCellExperiment.

    Parameters
    ----------
    obj
        The SummarizedExperiment, as rpy2 gives it.
    assay
        The assay that becomes ``X``; by default the first. The others become layers.

    Returns
    -------
    An AnnData that shares no memory with R: ``colData`` in ``obs``, ``rowData`` in ``var``, and ``metadata`` and
    ``rowRanges`` in ``uns["SummarizedExperiment"]``.

    Examples
    --------
    >>> se = ec.r.to_summarized_experiment(ec.datasets.golub_initial())  # doctest: +SKIP
    >>> ec.r.from_summarized_experiment(se).shape  # doctest: +SKIP
    (38, 5000)
    """
    if isinstance(obj, AnnData) and assay is None:
        return obj
    return container_to_anndata(_from_r(obj, "SummarizedExperiment", "SummarizedExperiment"), assay)


def to_anndata(obj: Any, *, assay: str | None = None, samples: Literal["columns", "rows"] | None = None) -> AnnData:
    """Copy out of R any object that :func:`exprclass.read` opens from a file.

    Parameters
    ----------
    obj
        As rpy2 gives it: an ExpressionSet, a SummarizedExperiment, a DGEList or an EList; a matrix, dense or sparse, or
        a data frame; or a list of one of these two with its annotations.
    assay
        The assay that becomes ``X``; by default the first. The others become layers.
    samples
        Whether a matrix or data frame has its samples in ``"columns"`` or ``"rows"``, if nothing shows it.

    Returns
    -------
    An AnnData that shares no memory with R.

    Examples
    --------
    >>> from rpy2.robjects import r  # doctest: +SKIP
    >>> ec.r.to_anndata(r("edgeR::DGEList(matrix(1:6, 3))")).shape  # doctest: +SKIP
    (2, 3)
    """
    check_choice("samples", samples, (None, "columns", "rows"))
    if isinstance(obj, AnnData) and assay is None and samples is None:
        return obj
    return objects_to_anndata({"": _from_r(obj)}, assay=assay, samples=samples)


def _to_r(adata: AnnData, r_class: str, package: str) -> Any:
    check_adata(adata)
    with session(package) as bridge:
        from ._transfer import send

        return _wrapped(send(bridge, anndata_to_container(adata, r_class)))


def _from_r(obj: Any, r_class: str | None = None, package: str | None = None) -> RValue:
    with session(package) as bridge:
        from rpy2.rinterface import Sexp

        from ._transfer import receive

        if not isinstance(obj, Sexp):
            raise TypeError(
                f"Expected R's {r_class or 'object'}, not Python's {type(obj).__name__}. Get an R object with "
                "rpy2.robjects.r['name'], outside a converter, or open a file with ec.read."
            )
        if r_class and not (obj.typeof == obj.typeof.S4SXP and bridge["is_a"](obj, r_class)[0]):
            raise TypeError(f"Expected R's {r_class}, not its {obj.rclass[0]}. ec.r.to_anndata takes other classes.")
        return receive(bridge, obj)


def _wrapped(obj: Any) -> Any:
    # If another thread were the first to import rpy2.robjects, the main one would be left without a converter.
    if threading.current_thread() is not threading.main_thread() and "rpy2.robjects" not in sys.modules:
        return obj
    from rpy2.robjects.methods import RS4

    return RS4(obj)
