"""GCT 1.2 and 1.3, and RES: GenePattern's and the Connectivity Map's text formats."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from anndata import AnnData

from .._core.logging import logger
from .._core.messages import counted, listed
from ._annotations import Columns, assemble, check_names, frame
from ._text.cells import as_text, write_rows
from ._text.numbers import read_numbers
from ._text.rows import Rows

_VERSION = re.compile(r"#\s*1[.,](\d+)")
_CMAP_MISSING = "-666"
_CALLS = {"P": "P", "M": "M", "A": "A", "": "", "NA": "", "NC": ""}


def is_gct(rows: Rows) -> bool:
    """Tell a GCT under another name by its first line."""
    return _version(rows.filled(0)) is not None


def read_gct(rows: Rows) -> AnnData:
    """Read either version."""
    start = rows.find(_version)
    if start is None:
        raise rows.error(0, "a GCT file starts with #1.2 or #1.3. If this is a plain table, name it .tsv.")
    rows = rows[start:]
    version = _version(rows.filled(0))
    if version not in ("2", "3"):
        raise rows.error(0, f"GCT 1.{version} is unknown: only 1.2 and 1.3 can be read.")
    if len(rows) < 3:
        raise rows.error(-1, "the file ends before its header. It seems cut short.")
    sizes = _sizes(
        rows,
        1,
        "genes and samples" if version == "2" else "genes, samples, and annotations of each",
        2 if version == "2" else 4,
    )
    n_genes, n_samples, n_var, n_obs = (*sizes, 1, 0)[:4]
    header, first = rows.filled(2), 1 + n_var
    if len(header) != first + n_samples:
        named = counted(len(header[first:]), "sample")
        raise rows.error(
            2,
            f"the header names {named}, and line {rows.lines[1]} declares {n_samples:,}.",
        )
    check_names(header[first:], "sample", rows, 2)
    body = _body(rows, 1, 3 + n_obs, n_genes)
    values = read_numbers(body, header, range(first, len(header)))
    genes, *var = body.columns(range(first))
    check_names(genes, "gene", body)
    about_samples = [rows.exactly(3 + row, len(header)) for row in range(n_obs)]
    obs_columns = cmap_columns((cells[0], cells[first:]) for cells in about_samples)
    var_columns = [("description", var[0])] if version == "2" else cmap_columns(zip(header[1:first], var, strict=True))
    return assemble(
        values.T, frame(header[first:], obs_columns, rows, classes=True), frame(genes, var_columns, rows, classes=False)
    )


def read_res(rows: Rows) -> AnnData:
    """Read values with their present, marginal and absent calls."""
    rows = rows[rows.find(lambda cells: len(cells) > 2 and cells[0].lower() == "description") or 0 :]
    # The line of sample descriptions may be blank.
    declared = 1 if len(rows) > 1 and len(rows.filled(1)) == 1 and rows.filled(1)[0].isdigit() else 2
    if len(rows) <= declared:
        raise rows.error(-1, "the file ends before the number of genes. It seems cut short.")
    header = rows.filled(0)
    samples = header[2::2]
    if not samples or any(cell and cell.lower() != "call" for cell in header[3::2]):
        raise rows.error(0, "a RES header is Description, Accession, and each sample's name followed by an empty cell.")
    check_names(samples, "sample", rows, 0)
    header = [*header, ""][: 2 + 2 * len(samples)]
    (n_genes,) = _sizes(rows, declared, "genes", 1)
    body = _body(rows, declared, declared + 1, n_genes)
    values = read_numbers(body, header, range(2, len(header), 2))
    descriptions, genes = body.columns(range(2))
    check_names(genes, "gene", body)
    # GenePattern's own files put the descriptions one cell to the left of the names.
    about = rows.cells(1) + [""] * len(header)
    obs = [("description", about[1 if any(about[1::2]) else 2 :: 2][: len(samples)])] if declared == 2 else []
    return assemble(
        values.T,
        frame(samples, obs, rows, classes=True),
        frame(genes, [("description", descriptions)], rows, classes=False),
        layers={"calls": read_calls(body, range(3, len(header), 2)).T},
    )


def read_calls(body: Rows, columns: Sequence[int]) -> np.ndarray:
    """Read Affymetrix's detection calls as "P", "M", "A", or "" where there is none."""
    calls = np.empty((len(body), len(columns)), dtype=object)
    for row in range(len(body)):
        cells = body.cells(row)
        found = list(map(_CALLS.get, map(str.upper, map(cells.__getitem__, columns))))
        if None in found:
            raise body.error(row, f"{cells[columns[found.index(None)]]!r} is not one of the calls P, M and A.")
        calls[row] = found
    return calls


def cmap_columns(columns: Columns) -> Columns:
    """Blank the Connectivity Map's code for a missing annotation."""
    return [
        (title, ["" if cell.removesuffix(".0") == _CMAP_MISSING else cell for cell in cells])
        for title, cells in columns
    ]


def write_gct(adata: AnnData, values: np.ndarray, path: Path, version: str | None) -> None:
    """Write version 1.2 if it holds all the annotations, and otherwise 1.3."""
    described = [name for name in adata.var if str(name).lower() == "description"][:1]
    beyond = [*adata.obs.columns, *adata.var.columns.drop(described)]
    if version == "1.3" or (version is None and beyond):
        write_rows(path, _rows_of_1_3(adata, values), "\t", "NaN")
        return
    if beyond:
        logger.warning("write: GCT 1.2 has no place for the annotations %s.", listed(beyond, 20))
    descriptions = as_text(adata.var[described[0]], "na") if described else ["na"] * adata.n_vars
    top = [["#1.2"], [str(adata.n_vars), str(adata.n_obs)], ["Name", "Description", *adata.obs_names]]
    # GenePattern and GSEA take no empty description.
    labels = zip(adata.var_names, (text or "na" for text in descriptions), strict=True)
    write_rows(path, [*((cells, None) for cells in top), *zip(labels, values.T, strict=True)], "\t", "")


def _rows_of_1_3(adata: AnnData, values: np.ndarray) -> Iterator[tuple[Sequence[str], np.ndarray | None]]:
    obs, var = adata.obs, adata.var
    yield ["#1.3"], None
    yield list(map(str, (adata.n_vars, adata.n_obs, var.shape[1], obs.shape[1]))), None
    yield ["id", *map(str, var.columns), *obs.index], None
    for name, column in obs.items():
        yield [str(name), *["na"] * var.shape[1], *as_text(column, "NA")], None
    labels = zip(var.index, *(as_text(column, "NA") for _, column in var.items()), strict=True)
    yield from zip(labels, values.T, strict=True)


def _version(cells: list[str]) -> str | None:
    found = _VERSION.fullmatch(".".join(cells) if cells[-1:] in (["2"], ["3"]) else "".join(cells))
    return found[1] if found else None


def _sizes(rows: Rows, row: int, what: str, count: int) -> list[int]:
    words = " ".join(rows.filled(row)).split()
    if len(words) != count or not all(re.fullmatch(r"[0-9]{1,18}", word) for word in words):
        raise rows.error(row, f"this line should give the number of {what}, and it reads {' '.join(words)!r:.60}.")
    if "0" in words[:2]:
        raise rows.error(row, "the file declares an empty table.")
    return list(map(int, words))


def _body(rows: Rows, declared: int, start: int, n_genes: int) -> Rows:
    body = rows[start:]
    if len(body) != n_genes:
        cause = "It is cut short, or the number is wrong." if len(body) < n_genes else "Correct the number."
        raise rows.error(
            declared,
            f"the file declares {n_genes:,} genes, and has {len(body):,} up to line {rows.lines[-1]}. {cause}",
        )
    return body
