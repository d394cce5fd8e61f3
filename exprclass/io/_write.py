"""Choose the writer for a file."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from anndata import AnnData

from .._core.options import check_choice
from .._store.reading.dense import dense_values
from .._store.reading.inputs import check_adata, check_unique
from ._cls import write_cls
from ._files import extension, replacing
from ._gct import write_gct
from ._h5ad.file import write_h5ad, write_model
from ._table import write_table

if TYPE_CHECKING:
    from ..models import Predictor

_OPTIONS = {
    "h5ad": ("compression",),
    "rds": ("r_class",),
    "gct": ("layer", "version"),
    "cls": ("groupby",),
    "csv": ("layer",),
    "tsv": ("layer",),
    "txt": ("layer",),
}


def write(
    adata: "AnnData | Predictor",
    path: str | PathLike[str],
    *,
    layer: str | None = None,
    groupby: str | Sequence[str] | None = None,
    version: Literal["1.2", "1.3"] | None = None,
    r_class: Literal["ExpressionSet", "SummarizedExperiment"] | None = None,
    compression: Literal["gzip", "lzf"] | None = None,
) -> None:
    """Write an AnnData or a model, going by the file's extension.

    ``.h5ad`` keeps everything, results included, and is the format for a model. ``.rds`` does the same for R.
    ``.gct`` holds the values and annotations, ``.csv`` and ``.tsv`` the values, and ``.cls`` the classes. Add ``.gz``
    to compress. The object stays as it is, and a file that is already there is replaced only once the new one is whole.
    Samples that were subset away leave no name, value or time in the results that are written.

    Parameters
    ----------
    adata
        The data, or a model from :func:`exprclass.get.model`.
    path
        The file to write.
    layer
        For GCT and tables: write this layer instead of ``X``.
    groupby
        For CLS: the column of ``obs`` with the classes, or one or more columns of numbers.
    version
        For GCT: ``"1.2"``, which GSEA and GenePattern read and which keeps only the genes' descriptions, or
        ``"1.3"``, which keeps all annotations. By default 1.2 if that loses nothing.
    r_class
        For RDS: the class that ``readRDS`` gives. By default an ``"ExpressionSet"``, or a ``"SummarizedExperiment"`` if
        the data came from one, or from a DGEList or an EList.
    compression
        For h5ad: compress each array, so that the file is smaller and can still be opened with ``backed=``. Every HDF5
        reader knows ``"gzip"``; ``"lzf"`` is faster, and needs h5py.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.write(adata, "leukemia.h5ad")
    >>> ec.read("leukemia.h5ad").shape
    (38, 5000)
    """
    if isinstance(adata, str | PathLike):
        raise TypeError("ec.write takes the object first, and then the file: ec.write(adata, 'name.h5ad').")
    path = Path(path).expanduser()
    kind = extension(path)
    if kind not in _OPTIONS:
        raise ValueError(f"Cannot write {path.name}. The extensions that can be written: {', '.join(_OPTIONS)}.")
    given = {"layer": layer, "groupby": groupby, "version": version, "r_class": r_class, "compression": compression}
    for option, value in given.items():
        if value is not None and option not in _OPTIONS[kind]:
            raise ValueError(f"{option}= does not apply to a .{kind} file. Leave it out.")
    check_choice("version", version, (None, "1.2", "1.3"))
    check_choice("r_class", r_class, (None, "ExpressionSet", "SummarizedExperiment"))
    check_choice("compression", compression, (None, "gzip", "lzf"))
    with replacing(path) as draft:
        if not isinstance(adata, AnnData):
            write_model(_as_model(adata, kind), draft, compression)
        elif kind == "h5ad":
            write_h5ad(check_adata(adata), draft, compression)
        elif kind == "rds":
            from ._rdata import write_rds

            write_rds(adata, draft, r_class)
        elif kind == "cls":
            write_cls(adata, draft, groupby)
        elif kind == "gct":
            write_gct(adata, _values(adata, layer), draft, version)
        else:
            write_table(adata, _values(adata, layer), draft, "," if kind == "csv" else "\t")


def _as_model(model: object, kind: str) -> "Predictor":
    from ..models import Predictor

    if not isinstance(model, Predictor):
        raise TypeError(f"ec.write takes an AnnData, or a model from ec.get.model, not a {type(model).__name__}.")
    if kind != "h5ad":
        raise ValueError(f"A model is saved as .h5ad, not as .{kind}.")
    return model


def _values(adata: AnnData, layer: str | None) -> np.ndarray:
    check_unique(adata.obs_names, "sample")
    values = dense_values(adata, layer)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"Only numbers can be written as expression values, and these are {values.dtype}.")
    return values
