"""Read a file or a list of them, and attach the sample sheets."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias

import pandas as pd
from anndata import AnnData

from .._core.logging import logger
from .._core.messages import counted, listed
from .._core.options import as_list, check_choice
from ._cls import read_cls
from ._counts import STRANDS
from ._formats import read_file, read_list, read_sheets
from ._options import File, Options, existing
from ._provenance import recorded
from ._sheet import attach_in_order, attach_sheet, sheet_cells
from ._strays import Claims

Annotations: TypeAlias = File | pd.DataFrame | pd.Series


@recorded
def read(
    path: File | Iterable[File] | Mapping[str, File],
    *,
    obs: Annotations | Sequence[Annotations] | None = None,
    unmatched: Literal["error", "keep", "drop"] = "error",
    genes: File | pd.DataFrame | pd.Series | Mapping[str, str] | None = None,
    samples: Literal["columns", "rows"] | None = None,
    annotations: str | Sequence[str] = (),
    values: str | Sequence[str] = (),
    name: str | None = None,
    assay: str | None = None,
    strand: Literal["unstranded", "forward", "reverse"] | None = None,
    codes: Literal["value", "order"] | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | Mapping[str, str] = "utf-8",
    backed: Literal["r", "r+"] | None = None,
) -> Any:
    """Read expression data or a saved model, going by the file's extension.

    The formats, gzipped or not: h5ad and Zarr; R's .rds, .rda and .RData (ExpressionSet, SummarizedExperiment, DGEList,
    EList, matrix, data frame); GCT, GCTX, RES, CLS and chip files; GEO's series matrices, SOFT files and platform
    annotations; a table in CSV, TSV or Excel; and the output of salmon, kallisto, RSEM, featureCounts, HTSeq, DEXSeq
    and STAR.

    Parameters
    ----------
    path
        A file. For files of one sample each, a list of them, or a dictionary from sample name to file.
    obs
        Annotations to attach: a sample sheet (CSV, TSV, Excel, an R file, a DataFrame, or GEO's description of the
        samples), which is matched by sample name, file or barcode; or a CLS file, which has no names and goes by order.
        Several, such as one of samples and one of patients, are attached in turn.
    unmatched
        What to do about samples that have no row in the sheet: raise an ``"error"``, ``"keep"`` them with missing
        annotations, or ``"drop"`` them.
    genes
        To sum the transcripts of salmon, kallisto or RSEM to genes: a table of transcripts and their genes, as a file,
        DataFrame, Series or dictionary, or a column of the files themselves, such as RSEM's ``"gene_id"``.
    samples
        Whether a plain table has its samples in ``"columns"`` or ``"rows"``. Needed only if the names do not show it.
    annotations
        Columns or rows of a plain table that hold numbers but no expression values. Most are recognised.
    values
        Columns or rows of a plain table that hold expression values, though their names or numbers suggest otherwise.
    name
        Which object of an R file, sheet of a workbook, or platform of a GEO series, if there are several.
    assay
        Which assay of an R object becomes ``X``; by default the first. The others become layers.
    strand
        Which of STAR's counts to take. By default the unstranded ones.
    codes
        For a CLS file whose codes do not first appear in rising order: whether the first name belongs to the lowest
        code (``"value"``) or to the first code to appear (``"order"``).
    decimal
        The decimal mark. Needed only for numbers such as 1,234, which can be read in two ways.
    encoding
        The encoding of text files that have no byte order mark, or a dictionary from a file's name to its encoding.
    backed
        Leave the ``X`` of an h5ad file on disk, opened for reading (``"r"``) or also for writing (``"r+"``).

    Returns
    -------
    AnnData, Predictor or DataFrame
        Samples in rows and genes in columns; the model, for a saved model; a table, for a CLS file or a platform's
        probes. From salmon, kallisto and RSEM, ``X`` has the counts, and the layers are ``"tpm"`` and ``"length"``.

    References
    ----------
    Soneson, Love and Robinson (2015). Differential analyses for RNA-seq: transcript-level estimates improve gene-level
    inferences. F1000Research 4:1521. doi:10.12688/f1000research.7563.1

    Examples
    --------
    >>> golub = ec.datasets.golub_initial()
    >>> ec.write(golub, "golub.gct", version="1.2")
    >>> ec.write(golub, "golub.cls", groupby="diagnosis")
    >>> adata = ec.read("golub.gct", obs="golub.cls")
    >>> adata.obs["class"].value_counts().to_dict()
    {'ALL': 27, 'AML': 11}
    """
    check_choice("samples", samples, (None, "columns", "rows"))
    check_choice("strand", strand, (None, *STRANDS))
    check_choice("codes", codes, (None, "value", "order"))
    check_choice("decimal", decimal, (None, ".", ","))
    check_choice("backed", backed, (None, "r", "r+"))
    check_choice("unmatched", unmatched, ("error", "keep", "drop"))
    sources = [] if obs is None else list(obs) if isinstance(obs, list | tuple) else [obs]
    options = Options(
        samples=samples,
        annotations=as_list(annotations),
        values=as_list(values),
        genes=genes,
        name=name,
        assay=assay,
        strand=strand,
        codes=codes,
        decimal=decimal,
        encoding=encoding,
        backed=backed,
        one_file=isinstance(path, str | PathLike) and not sources and genes is None,
    )
    sheets = [read_sheets(source, options) for source in sources]
    claims = Claims(options.annotations, options.values, sheet_cells([sheet for book in sheets for sheet in book]))
    loaded = read_file(path, options, claims) if isinstance(path, str | PathLike) else read_list(path, options)
    if not isinstance(loaded, AnnData):
        if sources:
            raise ValueError(f"{path} holds no expression values, so there is nothing to attach obs= to.")
        return loaded
    for source, book in zip(sources, sheets, strict=True):
        if book:
            loaded = attach_sheet(loaded, book, unmatched)
        elif isinstance(source, str | PathLike):
            rows = options.rows(existing(source))
            attach_in_order(loaded, read_cls(rows, codes), f"{rows.source}, line {rows.lines[-1]},")
    parts = [f"; {axis}: {listed(table)}" for axis in ("obs", "var") if (table := list(getattr(loaded, axis)))]
    logger.info("read: %s x %s%s.", counted(loaded.n_obs, "sample"), counted(loaded.n_vars, "gene"), "".join(parts))
    return loaded
