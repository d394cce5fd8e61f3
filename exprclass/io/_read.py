"""Choose the reader for a file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from anndata import AnnData

from .._core.logging import logger
from .._core.messages import counted, listed
from .._core.options import check_choice
from ._cls import cls_delimiter, read_cls
from ._counts import STRANDS, is_count_file, read_counts
from ._excel import read_worksheets
from ._files import extension, is_gzipped, unzipped
from ._gct import is_gct, read_gct, read_res
from ._gctx import read_gctx
from ._geo import is_series_matrix, read_header, read_series_matrix
from ._h5ad import read_h5ad
from ._sheet import Sheet, attach_in_order, attach_sheet, sheet_cells
from ._table import read_table, sample_names
from ._text.rows import Rows, as_rows, read_lines

File = str | PathLike[str]

_R = ("rds", "rda", "rdata")
_WORKBOOKS = ("xlsx", "xlsm", "xls")
_TABLES = ("csv", "tsv", "txt", "tab", "counts", "count", "featurecounts", "htseq", "out", "")
_KNOWN = ("h5ad", *_R, "gct", "gctx", "res", "cls", *_WORKBOOKS, *_TABLES)


def read(
    path: File | Iterable[File] | Mapping[str, File],
    *,
    obs: File | pd.DataFrame | pd.Series | None = None,
    samples: Literal["columns", "rows"] | None = None,
    annotations: str | Sequence[str] = (),
    name: str | None = None,
    strand: Literal["unstranded", "forward", "reverse"] | None = None,
    codes: Literal["value", "order"] | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str = "utf-8-sig",
    backed: Literal["r", "r+"] | None = None,
) -> Any:
    """Read expression data or a saved model, going by the file's extension.

    The formats, gzipped or not: h5ad; an ExpressionSet in .rds, .rda or .RData; GCT, GCTX, RES and CLS; a GEO series
    matrix; a table in CSV, TSV or Excel; and counts from featureCounts, HTSeq or STAR.

    Parameters
    ----------
    path
        A file. For count files of one sample each, a list of them, or a dictionary from sample name to file.
    obs
        Annotations to attach: a sample sheet (CSV, TSV, Excel, a DataFrame, or the header of a series matrix), which
        is matched by sample name, or a CLS file, which has no names and goes by order.
    samples
        Whether a plain table has its samples in ``"columns"`` or ``"rows"``. Needed only if the names do not show it.
    annotations
        Columns of a plain table that hold numbers but no expression values. Usual ones, such as Length, are known.
    name
        Which object of an R file, or which sheet of a workbook, if there are several.
    strand
        Which of STAR's counts to take. By default the unstranded ones.
    codes
        For a CLS file whose codes do not first appear in rising order: whether the first name belongs to the lowest
        code (``"value"``) or to the first code to appear (``"order"``).
    decimal
        The decimal mark. Needed only for numbers such as 1,234, which can be read in two ways.
    encoding
        The encoding of text files.
    backed
        Leave the ``X`` of an h5ad file on disk, opened for reading (``"r"``) or also for writing (``"r+"``).

    Returns
    -------
    AnnData, Predictor or DataFrame
        Samples in rows and genes in columns; the model, for a saved model; the labels, for a CLS file by itself.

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
    options = _Options(
        samples,
        [annotations] if isinstance(annotations, str) else annotations,
        name,
        strand,
        codes,
        decimal,
        encoding,
        backed,
    )
    labels_only = isinstance(obs, str | PathLike) and extension(Path(obs)) == "cls"
    sheets = [] if obs is None or labels_only else _sheets(obs, options)
    loaded = (
        _read_file(_existing(path), options, sheets) if isinstance(path, str | PathLike) else _read_list(path, options)
    )
    if not isinstance(loaded, AnnData):
        if obs is not None:
            raise ValueError(f"{path} holds no expression values, so there is nothing to attach obs= to.")
        return loaded
    if sheets:
        attach_sheet(loaded, sheets)
    elif isinstance(obs, str | PathLike):
        rows = options.rows(_existing(obs))
        attach_in_order(loaded, read_cls(rows, codes), f"{rows.source}, line {rows.lines[-1]},")
    parts = [f"; {axis}: {listed(table)}" for axis in ("obs", "var") if (table := list(getattr(loaded, axis)))]
    logger.info("read: %s x %s%s.", counted(loaded.n_obs, "sample"), counted(loaded.n_vars, "gene"), "".join(parts))
    return loaded


@dataclass(frozen=True)
class _Options:
    samples: str | None
    annotations: Sequence[str]
    name: str | None
    strand: str | None
    codes: str | None
    decimal: str | None
    encoding: str
    backed: Literal["r", "r+"] | None

    def rows(self, path: Path) -> Rows:
        lines = read_lines(path, self.encoding)
        return as_rows(path.name, lines, self.decimal, cls_delimiter(lines) if extension(path) == "cls" else None)

    def allow(self, what: str, *allowed: str) -> None:
        """Refuse an option that would have no effect."""
        for option in ("samples", "annotations", "name", "strand", "backed"):
            if getattr(self, option) and option not in allowed:
                raise ValueError(f"{option}= does not apply to {what}. Leave it out.")


def _existing(file: File) -> Path:
    path = Path(file).expanduser()
    if path.is_dir():
        raise IsADirectoryError(
            f"{path} is a folder. For the count files in it, pass sorted(Path(folder).glob('*.txt'))."
        )
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path.absolute()}.")
    return path


def _read_file(path: Path, options: _Options, sheets: Sequence[Sheet]) -> Any:
    kind = extension(path)
    if kind not in _KNOWN:
        raise ValueError(f"Cannot tell the format of {path.name}. Known extensions: {', '.join(filter(None, _KNOWN))}.")
    if kind in ("gct", "res", "cls", *_TABLES):
        return _read_text(path, options, sheets)
    if options.backed and is_gzipped(path):
        raise ValueError(f"backed= needs a file that is not gzipped. Unpack {path.name} first.")
    with unzipped(path) as plain:
        if kind == "h5ad":
            options.allow("an h5ad file", "backed")
            return read_h5ad(plain, options.backed)
        if kind == "gctx":
            options.allow("a GCTX file")
            return read_gctx(plain, options.encoding)
        if kind in _R:
            from ._rdata import read_rdata

            options.allow("an R file", "name")
            return read_rdata(plain, options.name)
        options.allow("a workbook", "name", "samples", "annotations")
        worksheets = read_worksheets(plain, options.name, options.decimal)
    if len(worksheets) > 1:
        raise ValueError(f"{path.name} has the sheets {listed(worksheets, 20)}. Choose one with name=.")
    return read_table(worksheets.popitem()[1], options.samples, options.annotations, sheet_cells(sheets))


def _read_text(path: Path, options: _Options, sheets: Sequence[Sheet]) -> AnnData | pd.DataFrame:
    kind, rows = extension(path), options.rows(path)
    if kind in _TABLES and not is_gct(rows) and not is_series_matrix(rows):
        if is_count_file(rows):
            return _read_list([path], options)
        options.allow("a table", "samples", "annotations")
        return read_table(rows, options.samples, options.annotations, sheet_cells(sheets))
    options.allow(path.name)
    if kind == "cls":
        return read_cls(rows, options.codes)
    if kind == "res":
        return read_res(rows)
    return read_series_matrix(rows) if is_series_matrix(rows) else read_gct(rows)


def _read_list(files: Iterable[File] | Mapping[str, File], options: _Options) -> AnnData:
    options.allow("count files", "strand")
    if not isinstance(files, Iterable) or isinstance(files, pd.DataFrame | bytes) or hasattr(files, "read"):
        raise TypeError(f"ec.read takes the name of a file, or a list of them, not a {type(files).__name__}.")
    paths = [_existing(file) for file in (files.values() if isinstance(files, Mapping) else files)]
    names = pd.Index(map(str, files) if isinstance(files, Mapping) else sample_names(list(map(str, paths))))
    if not names.is_unique:
        raise ValueError(f"The list has duplicate samples: {listed(names[names.duplicated()])}.")
    read = ((name, str(path), options.rows(path)) for name, path in zip(names, paths, strict=True))
    return read_counts(read, len(paths), options.strand)


def _sheets(obs: object, options: _Options) -> list[Sheet]:
    if isinstance(obs, pd.DataFrame | pd.Series):
        return [obs.to_frame(obs.name or "class") if isinstance(obs, pd.Series) else obs]
    if not isinstance(obs, str | PathLike):
        raise TypeError(f"obs= takes a file or a DataFrame that names the samples, not a {type(obs).__name__}.")
    path = _existing(obs)
    if extension(path) in _WORKBOOKS:
        with unzipped(path) as plain:
            return list(read_worksheets(plain, None, options.decimal).values())
    rows = options.rows(path)
    return [read_header(rows)[0].rename_axis("geo_accession") if is_series_matrix(rows) else rows]
