"""Choose the reader for a file."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData

from .._core.messages import listed
from ._cls import read_cls
from ._counts import is_count_file, is_htseq_table, read_counts, read_htseq_table
from ._files import extension, is_gzipped, sample_names, unzipped
from ._gct import is_gct, read_gct, read_res
from ._gctx import read_gctx
from ._geo import (
    is_platform_table,
    is_series_matrix,
    is_soft,
    read_header,
    read_platform,
    read_series_matrix,
    read_soft,
    read_soft_samples,
)
from ._h5ad.file import read_h5ad
from ._options import File, Options, existing
from ._sheet import Sheet, text_table
from ._strays import Claims, without_summaries
from ._table import read_table
from ._text.excel import read_worksheets
from ._zarr import read_zarr

_R = ("rds", "rda", "rdata")
_WORKBOOKS = ("xlsx", "xlsm", "xls")
_TABLES = (
    "csv",
    "tsv",
    "txt",
    "tab",
    "pcl",
    "cdt",
    "sf",
    "results",
    "counts",
    "count",
    "featurecounts",
    "htseq",
    "out",
    "",
)
_TEXTS = ("gct", "res", "cls", "soft", "annot", "chip", *_TABLES)
_KNOWN = ("h5ad", "zarr", *_R, "gctx", "h5", *_WORKBOOKS, *_TEXTS)


def read_file(file: File, options: Options, claims: Claims) -> Any:
    path = existing(file)
    kind = extension(path)
    if kind not in _KNOWN:
        raise ValueError(f"Cannot tell the format of {path.name}. Known extensions: {', '.join(filter(None, _KNOWN))}.")
    if kind in _TEXTS:
        return _read_text(path, options, claims)
    if kind == "h5":
        return read_list([path], options)
    if kind == "zarr":
        options.allow("a Zarr folder")
        return read_zarr(path)
    if options.backed and is_gzipped(path):
        raise ValueError(f"backed= needs a file that is not gzipped. Unpack {path.name} first.")
    with unzipped(path) as plain:
        if kind == "h5ad":
            options.allow("an h5ad file", "backed")
            return _without_htseq_summaries(read_h5ad(plain, options.backed))
        if kind == "gctx":
            options.allow("a GCTX file")
            return read_gctx(plain, options.encoding_of(path))
        if kind in _R:
            from ._rdata import read_rdata

            options.allow("an R file", "name", "assay", "samples", "annotations", "values")
            return read_rdata(
                plain,
                options.name,
                assay=options.assay,
                samples=options.samples,
                annotations=claims.annotations,
                values=claims.values,
                known=claims.known,
            )
        options.allow("a workbook", "name", "samples", "annotations", "values")
        worksheets = read_worksheets(plain, options.name, options.decimal)
    if len(worksheets) > 1:
        raise ValueError(f"{path.name} has the sheets {listed(worksheets, 20)}. Choose one with name=.")
    return read_table(worksheets.popitem()[1], options.samples, claims)


def _read_text(path: Path, options: Options, claims: Claims) -> AnnData | pd.DataFrame:
    kind, rows = extension(path), options.rows(path)
    if kind == "soft" or is_soft(rows):
        options.allow("a SOFT file", "name")
        return read_soft([rows], options.name)
    if kind in ("annot", "chip") or is_platform_table(rows):
        options.allow("a table of probes")
        return read_platform(rows)
    if kind in _TABLES and not is_gct(rows) and not is_series_matrix(rows):
        if is_htseq_table(rows):
            options.allow("HTSeq's table", "samples")
            return read_htseq_table(rows)
        if is_count_file(rows):
            return read_list([path], options)
        options.allow("a table", "samples", "annotations", "values")
        return read_table(rows, options.samples, claims)
    options.allow(path.name)
    if kind == "cls":
        return read_cls(rows, options.codes)
    if kind == "res":
        return read_res(rows)
    return read_series_matrix(rows) if is_series_matrix(rows) else read_gct(rows)


def read_list(files: Iterable[File] | Mapping[str, File], options: Options) -> AnnData | pd.DataFrame:
    if not isinstance(files, Iterable) or isinstance(files, pd.DataFrame | bytes) or hasattr(files, "read"):
        raise TypeError(f"ec.read takes the name of a file, or a list of them, not a {type(files).__name__}.")
    paths = [existing(file) for file in (files.values() if isinstance(files, Mapping) else files)]
    if not paths:
        raise ValueError("The list of files is empty. If it comes from a pattern, check the folder.")
    names = pd.Index(map(str, files) if isinstance(files, Mapping) else sample_names(list(map(str, paths))))
    if not names.is_unique:
        raise ValueError(f"The list has duplicate samples: {listed(names[names.duplicated()])}.")
    # Files that are named alike are told apart by their folders.
    alike = len({path.name for path in paths}) < len(paths)
    read_rows = lru_cache(1)(lambda path: options.rows(path, str(path) if alike else None))
    if extension(paths[0]) != "h5" and is_soft(read_rows(paths[0])):
        options.allow("SOFT files", "name")
        loaded = read_soft(map(read_rows, paths), options.name)
        if isinstance(files, Mapping) and isinstance(loaded, AnnData) and loaded.n_obs == len(names):
            loaded.obs_names = names
        return loaded
    options.allow("count files", "strand", "genes")
    return read_counts(dict(zip(names, paths, strict=True)), read_rows, options.strand, _gene_table(options))


def _without_htseq_summaries(loaded: Any) -> Any:
    """HTSeq's own h5ad has nothing but counts, whose last five are no genes."""
    from_htseq = isinstance(loaded, AnnData) and list(loaded.var_names[-1:]) == ["__alignment_not_unique"]
    if not from_htseq or loaded.obs.shape[1] or loaded.uns:
        return loaded
    return without_summaries(loaded.to_memory() if loaded.isbacked else loaded)


def _gene_table(options: Options) -> pd.DataFrame | str | None:
    genes = options.genes
    if genes is None or (isinstance(genes, str) and not Path(genes).expanduser().exists()):
        return genes
    if isinstance(genes, Mapping | pd.Series):
        genes = pd.DataFrame(list(genes.items()), columns=["transcript", "gene"])
    return text_table(read_sheets(genes, options, "genes")[0])


def read_sheets(source: object, options: Options, option: str = "obs") -> list[Sheet]:
    """Give the tables that a source holds. A CLS file has none."""
    if isinstance(source, pd.DataFrame | pd.Series):
        return [source.to_frame(source.name or "class") if isinstance(source, pd.Series) else source]
    if not isinstance(source, str | PathLike):
        raise TypeError(
            f"{option}= takes a file or a DataFrame, with names to match by, not a {type(source).__name__}."
        )
    path = existing(source)
    if extension(path) == "cls" and option == "obs":
        return []
    if extension(path) in _R:
        from ._rdata import read_r_sheets

        with unzipped(path) as plain:
            return list(read_r_sheets(plain))
    if extension(path) in _WORKBOOKS:
        with unzipped(path) as plain:
            return list(read_worksheets(plain, None, options.decimal).values())
    rows = options.rows(path)
    if is_soft(rows):
        return [read_soft_samples(rows).rename_axis("geo_accession")]
    return [read_header(rows)[0].rename_axis("geo_accession") if is_series_matrix(rows) else rows]
