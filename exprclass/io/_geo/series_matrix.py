"""GEO's series matrix: a header about the series and its samples, and a table of values."""

from collections import defaultdict

import pandas as pd
from anndata import AnnData

from ..._core.logging import logger
from ..._core.messages import listed
from .._annotations import assemble, check_names, frame
from .._text.numbers import read_numbers
from .._text.rows import Rows
from .fields import About, Fields, described


def is_series_matrix(rows: Rows) -> bool:
    """Tell a series matrix, whatever its name."""
    return any(text.lstrip(' "').lower().startswith(("!series_", "!sample_")) for text in rows.texts[:5])


def read_series_matrix(rows: Rows) -> AnnData:
    """Read the values, the samples' annotations and the description of the series."""
    begin = _marker(rows, "begin")
    end = begin + _marker(rows[begin:], "end")
    obs, about = read_header(rows)
    if end <= begin + 2:
        files = about["series"].get("supplementary_file", "").split()
        raise rows.error(
            begin,
            "the table is empty, as it is for most sequencing studies. The values are in the supplementary files"
            f"{f' ({listed(files)})' if files else ''}. Read one of those, with this file as obs=.",
        )
    header, body = rows.filled(begin + 1), rows[begin + 2 : end]
    check_names(header[1:], "sample", rows, begin + 1)
    if strangers := set(header[1:]) ^ set(obs.index):
        raise rows.error(
            begin + 1, f"the table and !Sample_geo_accession differ in the samples {listed(sorted(strangers))}."
        )
    values = read_numbers(body, header, range(1, len(header)), fractional=True)
    (genes,) = body.columns([0])
    check_names(genes, "gene", body)
    declared = about["samples"].get("data_row_count", "")
    if declared.isdigit() and int(declared) != len(genes):
        logger.warning("read: the samples declare %s rows of values, and the table has %d.", declared, len(genes))
    return assemble(values.T, obs.loc[header[1:]], frame(genes, [], classes=False), uns={"geo": about})


def read_header(rows: Rows) -> tuple[pd.DataFrame, About]:
    """Give the samples' annotations, and the text about the series or common to all samples."""
    rows = rows[: _marker(rows, "begin") + 1]
    lines = [(row, cells[0].lower(), _unquoted(cells[1:])) for row, cells in enumerate(rows)]
    found = next(((row, cells) for row, tag, cells in lines if tag == "!sample_geo_accession"), None)
    if found is None:
        raise rows.error(-1, "no line above the table starts with !Sample_geo_accession, which names the samples.")
    samples = found[1]
    check_names(samples, "sample", rows, found[0])
    series: dict[str, list[str]] = defaultdict(list)
    fields: Fields = defaultdict(lambda: [[] for _ in samples])
    for row, tag, cells in lines[:-1]:
        if tag.startswith("!series_"):
            series[tag.removeprefix("!series_")] += cells
        elif tag.startswith("!sample_") and row != found[0]:
            cells = _unquoted(rows.exactly(row, 1 + len(samples))[1:])
            for entries, cell in zip(fields[tag.removeprefix("!sample_")], cells, strict=True):
                entries += [cell] if cell else []
    return described(samples, fields, series, rows)


def _unquoted(cells: list[str]) -> list[str]:
    """Finish the cells whose text has quotation marks of its own that are not doubled."""
    return [cell[1:-1] if cell.count('"') > 2 and cell[0] == cell[-1] == '"' else cell for cell in cells]


def _marker(rows: Rows, which: str) -> int:
    marker = f"!series_matrix_table_{which}"
    for row, text in enumerate(rows.texts):
        if marker in text[:40].lower():
            return row
    raise rows.error(-1, f"the file ends without {marker}. It seems cut short.")
