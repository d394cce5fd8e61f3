"""Tables of probes: GEO's platforms and their annotations, and GSEA's chip files."""

import re

import pandas as pd

from .._annotations import check_names, frame
from .._orientation import squeezed
from .._text.rows import Rows


def is_platform_table(rows: Rows) -> bool:
    """Tell the table that GEO's page of a platform offers, by the legend above it."""
    return bool(re.match(r'"?#ID\s*=', rows.texts[0]))


def read_platform(rows: Rows) -> pd.DataFrame:
    """Read a table with a row for each probe."""
    rows = rows[next((row for row, text in enumerate(rows.texts) if not text.lstrip('"').startswith("#")), 0) :]
    rows = rows[rows[:5].find(lambda cells: len(cells) > 1) or 0 :]
    if len(rows) < 2:
        raise rows.error(0, "there are no probes below this header.")
    header, body = rows.filled(0), rows[1:]
    if len(header) < 2:
        raise rows.error(0, "there is only one column, where the probes and their genes should be.")
    first = next((column for column, title in enumerate(header) if squeezed(title) in ("id", "probesetid")), 0)
    order = [first, *range(first), *range(first + 1, len(header))]
    header, (probes, *cells) = [header[column] for column in order], body.columns(order)
    check_names(probes, "probe", body)
    columns = list(zip(header[1:], cells, strict=True))
    titles = list(map(squeezed, header[1:]))
    if "geneassignment" in titles and not {"symbol", "genesymbol"} & set(titles):
        columns.append(("Gene symbol", list(map(_assigned_symbols, cells[titles.index("geneassignment")]))))
    return frame(probes, columns, rows, classes=False)


def _assigned_symbols(assignment: str) -> str:
    """Take the symbols out of Affymetrix's "transcript // symbol // title /// transcript // ..."."""
    parts = (entry.split("//") for entry in assignment.split("///"))
    return " /// ".join(dict.fromkeys(fields[1].strip() for fields in parts if len(fields) > 1))
