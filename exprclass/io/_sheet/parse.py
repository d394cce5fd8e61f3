"""A sheet as a table whose every column, its index included, may name the samples."""

from collections.abc import Sequence
from typing import TypeAlias

import pandas as pd

from ..._core.messages import spelled
from .._orientation import heads_names, squeezed
from .._text.cells import unescape
from .._text.rows import Rows

Sheet: TypeAlias = pd.DataFrame | Rows


def sheet_cells(sheets: Sequence[Sheet]) -> set[str]:
    """Give everything in the sheets that could be a sample's name."""
    tables = (sheet if isinstance(sheet, Rows) else columns_of(parsed(sheet, [])) for sheet in sheets)
    return {squeezed(cell) for table in tables for cells in table for cell in cells}


def parsed(sheet: Sheet, samples: Sequence[str], *, alone: bool = False) -> pd.DataFrame:
    """Give a sheet with its names as a column. A file's cells are still text, and its index holds the lines.

    Only a sheet that is `alone` may have the samples in its header: in a workbook, that one holds the values.
    """
    if isinstance(sheet, pd.DataFrame):
        index = sheet.index
        if any(index.names):
            return sheet.reset_index(allow_duplicates=True)
        if not pd.api.types.is_integer_dtype(index):
            return sheet.reset_index(names=["sample"] * index.nlevels, allow_duplicates=True)
        # pandas' own row numbers would match samples "0", "1", ... by position.
        numbered = 0 in index or any(title and heads_names(str(title)) for title in sheet)
        return sheet if numbered else sheet.reset_index(names="sample")
    known = set(map(squeezed, samples))

    def names_a_sample(cells: list[str]) -> bool:
        return not cells[0].startswith("#") and any(squeezed(cell) in known for cell in cells)

    start = sheet.header(names_a_sample)
    header, body = sheet.cells(start), sheet[start + 1 :]
    if len(body) and header[-1] and len(header) == body.usual_width() - 1:
        header = ["", *header]
    # People who type a sheet leave out the empty cells at the end of a row. In the last row alone, that is a cut.
    width, last = len(sheet.filled(start)) + (len(header) > len(sheet.cells(start))), len(body) - 1
    short = [row for row in range(len(body)) if len(body.cells(row)) < width]
    if short == [last] and names_a_sample(body.cells(last)):
        body.exactly(last, width)
    width = len(header)
    rows = [
        body.exactly(row, width) if cells[width:] else (cells + [""] * width)[:width] for row, cells in enumerate(body)
    ]
    if alone and rows and 2 * sum(squeezed(title) in known for title in header[1:]) > max(2, len(samples)):
        # The samples run along the header, as in Firehose's clinical files.
        titles, *rows = map(list, zip(header, *rows, strict=True))
        return pd.DataFrame(rows, [sheet.lines[start]] * len(rows), titles, dtype=object)
    return pd.DataFrame(rows, body.lines, header, dtype=object)


def columns_of(table: pd.DataFrame) -> list[list[str]]:
    """Spell each column's cells as names."""
    return [
        ["" if gap else unescape(spelled(cell).strip()) for cell, gap in zip(column, column.isna(), strict=True)]
        for _, column in table.items()
    ]


def text_table(sheet: Sheet) -> pd.DataFrame:
    """Give a table of names as text. If a file has no header, its columns are called "name"."""
    if isinstance(sheet, pd.DataFrame):
        table = sheet if pd.api.types.is_integer_dtype(sheet.index) else sheet.reset_index(allow_duplicates=True)
        titles = list(map(str, table.columns))
        columns = [
            column.str.strip().fillna("").tolist()
            if column.dtype.kind == "O" and pd.api.types.infer_dtype(column) == "string"
            else columns_of(column.to_frame())[0]
            for _, column in table.items()
        ]
    else:
        sheet = sheet[sheet.header(lambda cells: not cells[0].startswith("#")) :]
        width, titles = sheet.usual_width(), sheet.filled(0)
        titles = [""] * (width - len(titles)) + titles
        titled = any(title and (heads_names(title) or squeezed(title).startswith("tx")) for title in titles)
        titles, sheet = (titles, sheet[1:]) if titled else (["name"] * width, sheet)
        columns = sheet.columns(range(len(titles)))
        if titles[0] == "" and all(map(str.isdigit, columns[0])):
            titles, columns = titles[1:], columns[1:]
    return pd.DataFrame(dict(enumerate(columns)), dtype=object).set_axis(titles, axis=1)
