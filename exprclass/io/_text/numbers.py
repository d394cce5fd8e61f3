"""Cells to numbers: decimal marks, thousands separators and the spellings of a missing value."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..._core.parallel import map_blocks, spans
from .rows import Rows

_UNRECORDED = [f"not{gap}{word}" for word in ("available", "applicable", "reported", "evaluated") for gap in " _\xa0"]
MISSING_TEXT = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>", "#nv", "--", "'--", *_UNRECORDED}
    | {f"[{words}]" for words in (*_UNRECORDED, "unknown", "discrepancy", "pending", "completed")}
)
# Among words these may mean something: a treatment of "none", the "-" strand.
MISSING_NUMBER = MISSING_TEXT | {
    "none",
    "missing",
    "nd",
    "n.d.",
    "-",
    "unknown",
    "---",
    ".",
    "?",
    "\N{EN DASH}",
    "\N{EM DASH}",
}

_PLAIN = re.compile(r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf(?:inity)?)", re.IGNORECASE)
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([,'\s\u2019])\d{3}(?:\1\d{3})*(?:\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([.'\s\u2019])\d{3}(?:\1\d{3})*(?:,\d*)?"),
}
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_QUOTED_COMMA = re.compile(r'\d,\d+(?:[eE][+-]?\d+)?"')
_MOST_CELLS_TO_DECIDE = 10_000
# Below this many values, loading the compiled parser is not worth the wait.
COMPILED_FROM = 250_000
_BLOCK_VALUES = 2**17
_ROWS_AT_A_GLANCE = 200


def number(cell: str, decimal: str, *, certain: bool = True) -> float | None:
    """Read one cell, or give None. Unless the decimal mark is `certain`, 1,234 is not taken for over a thousand."""
    if cell.lower() in MISSING_NUMBER:
        return np.nan
    cell = cell.replace("\N{MINUS SIGN}", "-")
    if grouped := _GROUPED[decimal].fullmatch(cell):
        if not certain and _EITHER_WAY.fullmatch(cell):
            return None
        cell = cell.replace(grouped[1], "")
    elif decimal == "," and "." in cell:
        return None
    cell = cell.replace(decimal, ".")
    return float(cell) if _PLAIN.fullmatch(cell) else None


def is_number(cell: str) -> bool:
    """Tell whether a cell holds a number, under either decimal mark."""
    return cell.lower() not in MISSING_NUMBER and (number(cell, ".") is not None or number(cell, ",") is not None)


def decimal_mark(cells: Iterable[str], delimiter: str) -> str:
    """Take the decimal mark from the first cell that can be read in only one way.

    Failing that, give a mark under which `number` refuses the doubtful cells, unless they are all but certain.
    """
    doubtful: list[str] = []
    whole = False
    for cell in cells:
        if _EITHER_WAY.fullmatch(cell):
            doubtful.append(cell)
        elif "." not in cell and "," not in cell:
            whole |= cell.lstrip("-").isdigit()
        elif len(marks := [mark for mark in ".," if number(cell, mark) is not None]) == 1:
            return marks[0]
        if len(doubtful) > _MOST_CELLS_TO_DECIDE:
            break
    if any("," in cell for cell in doubtful):
        # Spreadsheets separate by semicolons where the comma is taken.
        return "," if delimiter == ";" else "."
    # Beside 15 and 980, 1.234 may well be a count.
    return "," if doubtful and whole and delimiter != "," else "."


def read_numbers(
    rows: Rows, header: Sequence[str], columns: Sequence[int], n_files: int = 1, *, fractional: bool = False
) -> np.ndarray:
    """Read these ascending columns of every row, in one of so many files. Each row must be as wide as the header.

    In a format whose values are known to be `fractional`, 1.234 among whole numbers raises no doubt.
    """
    if sum(map(len, rows.texts)) < len(rows) * len(header):
        # Some row is too short. Finding it now spares making room for values that are not there.
        for row in range(len(rows)):
            rows.exactly(row, len(header))
    delimiter = "," if fractional and rows.delimiter != ";" else rows.delimiter
    mark = rows.decimal or decimal_mark(_cells_of_marked_rows(rows, columns), delimiter)
    values = np.empty((len(rows), len(columns)))
    many = values.size * n_files >= COMPILED_FROM
    left = _read_compiled(rows, len(header), columns, mark, values) if many else range(len(rows))
    for row in left:
        cells = rows.exactly(row, len(header))
        cells = [cells[column] for column in columns]
        if not _read_plain(cells, mark, values[row]):
            numbers = [number(cell, mark, certain=rows.decimal is not None) for cell in cells]
            if None in numbers:
                at = numbers.index(None)
                raise rows.error(row, _complaint(cells[at], header[columns[at]], mark))
            values[row] = numbers
    return values


def _cells_of_marked_rows(rows: Rows, columns: Sequence[int]) -> Iterator[str]:
    """Give the cells of the first rows, and of those that may hold a decimal mark."""
    marks = '."' if rows.delimiter == "," else '.",'
    for span in spans(len(rows), _ROWS_AT_A_GLANCE):
        joined = "".join(rows.texts[span])
        if span.start and not any(mark in joined for mark in marks):
            continue
        for row, text in enumerate(rows.texts[span], span.start):
            tail = text.split(rows.delimiter, columns[0])[-1]
            comma = "," in tail if rows.delimiter != "," else '"' in tail and _QUOTED_COMMA.search(tail)
            if row < 3 or comma or "." in tail:
                cells = rows.cells(row)
                yield from (cells[column] for column in columns if column < len(cells))


def _read_plain(cells: list[str], decimal: str, out: np.ndarray) -> bool:
    joined = "".join(cells)
    if "_" in joined or (decimal == "," and "." in joined):
        return False
    try:
        out[:] = list(map(float, cells if decimal == "." else (cell.replace(",", ".") for cell in cells)))
    except ValueError:
        return False
    return True


def _read_compiled(rows: Rows, width: int, columns: Sequence[int], decimal: str, out: np.ndarray) -> list[int]:
    """Read what the compiled parser can, and list the rows that it left."""
    from .decimals import LONGEST_WORD, parse_rows

    if decimal == rows.delimiter:
        return list(range(len(rows)))
    # The parser sees "?" in place of every character beyond ASCII.
    missing = [word for word in MISSING_NUMBER if word.isascii() and word != "?" and len(word) <= LONGEST_WORD]
    blocks, wanted = spans(len(rows), _BLOCK_VALUES // width), np.array(columns)

    def read_block(block: slice) -> np.ndarray:
        return parse_rows(
            rows.texts[block], wanted, width, delimiter=rows.delimiter, decimal=decimal, missing=missing, out=out[block]
        )

    return np.flatnonzero(~np.concatenate(list(map_blocks(read_block, blocks, local=True)))).tolist()


def _complaint(cell: str, column: str, decimal: str) -> str:
    found = f"{cell!r:.60} in column {column!r}"
    if _EITHER_WAY.fullmatch(cell):
        return f"{found} may have decimals or a thousands separator. Name the decimal mark: decimal='.' or ','."
    if is_number(cell):
        return f"{found} does not have the decimal mark {decimal!r} of the other values. Use one mark throughout."
    return f"{found} is not a number. Correct it, or write NA if the value is missing."
