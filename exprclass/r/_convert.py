"""The four conversions."""

import sys
import threading
from typing import Any

from anndata import AnnData

from .._eset.expression_set import anndata_to_eset, eset_to_anndata
from .._eset.summarized import anndata_to_summarized, summarized_to_anndata
from .._store.docs import documented
from .._store.inputs import check_adata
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
    check_adata(adata)
    with session("Biobase") as bridge:
        from ._transfer import send

        return _wrapped(send(bridge, anndata_to_eset(adata)))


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
    if isinstance(obj, AnnData):
        return obj
    with session("Biobase") as bridge:
        from ._transfer import receive

        _check_class(bridge, obj, "ExpressionSet")
        eset = receive(bridge["pack_eset"](obj), lambda value: value.attrs["assayData"])
    return eset_to_anndata(eset)


@documented
def to_summarized_experiment(adata: AnnData) -> Any:
    """Copy an AnnData into R, as a SummarizedExperiment.

    ``X`` becomes the assay "X", or the assay that it came from, and sparse matrices stay sparse. ``obs`` and ``var``
    become ``colData`` and ``rowData``. Results and the rest of ``uns`` travel in ``metadata(se)$exprclass``.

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
    check_adata(adata)
    with session("SummarizedExperiment") as bridge:
        from ._transfer import send

        return _wrapped(bridge["unpack_summarized"](send(bridge, anndata_to_summarized(adata))))


def from_summarized_experiment(obj: Any, *, assay: str | None = None) -> AnnData:
    """Copy a SummarizedExperiment out of R.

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
    with session("SummarizedExperiment") as bridge:
        from ._transfer import receive

        _check_class(bridge, obj, "SummarizedExperiment")
        plain = receive(bridge["pack_summarized"](obj), lambda value: value.entries()["assays"])
    return summarized_to_anndata(plain, assay)


def _check_class(bridge: Any, obj: Any, name: str) -> None:
    from rpy2.rinterface import Sexp

    if not isinstance(obj, Sexp):
        raise TypeError(
            f"Expected R's {name}, not Python's {type(obj).__name__}. Get an R object with rpy2.robjects.r['name'], "
            "outside a converter, or open a file with ec.read."
        )
    if not (obj.typeof == obj.typeof.S4SXP and bridge["is_a"](obj, name)[0]):
        raise TypeError(
            f"Expected R's {name}, not its {obj.rclass[0]}. ec.r.from_eset takes an ExpressionSet, and "
            "ec.r.from_summarized_experiment a SummarizedExperiment."
        )


def _wrapped(obj: Any) -> Any:
    # If another thread were the first to import rpy2.robjects, the main one would be left without a converter.
    if threading.current_thread() is not threading.main_thread() and "rpy2.robjects" not in sys.modules:
        return obj
    from rpy2.robjects.methods import RS4

    return RS4(obj)
