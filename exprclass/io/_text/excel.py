"""A workbook's sheets as rows of text, so that they are read by the same rules as a CSV."""

import re
import zipfile
from pathlib import Path
from typing import Any

import orjson
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from ..._core.memory import require_memory
from ..._core.messages import suggestion
from .rows import Rows

_MOST_CELLS = 100_000_000
_MOST_BYTES = 4 * 10**9
_BLOCK_BYTES = 2**20


def read_worksheets(path: Path, name: str | None, decimal: str | None) -> dict[str, Rows]:
    """Read the sheet of this name, or all that hold anything."""
    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            if name is not None and name not in book.sheet_names:
                raise KeyError(f"{path.name} has no sheet {name!r}. {suggestion(name, book.sheet_names)}")
            cells = {
                title: _cells(book.get_sheet_by_name(title, load_merged_cells=True))
                for title in (book.sheet_names if name is None else [name])
            }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{path.name} is cut short or is no workbook ({error}). If it is text under an Excel name, name it .tsv."
        ) from None
    sheets = {}
    for title, rows in cells.items():
        texts = {line: _as_line(row) for line, row in enumerate(rows, 1)}
        texts = {line: text for line, text in texts.items() if text.strip(",\n")}
        if texts:
            sheets[title] = Rows(f"{path.name}, sheet {title!r}", list(texts.values()), list(texts), ",", decimal)
    if not sheets:
        raise ValueError(f"{path.name}{'' if name is None else f', sheet {name!r},'} is empty.")
    return sheets


def _cells(sheet: CalamineSheet) -> list[list[Any]]:
    """Give the rows. A cell that is merged over several, such as a class beside its samples, holds for each."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1] if left == right else ():
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _as_line(row: list[Any]) -> str:
    first = next((at for at, cell in enumerate(row) if isinstance(cell, float)), len(row))
    # Most rows are some labels, and then nothing but numbers and blanks.
    numbers = orjson.dumps(row[first:], default=str)[1:-1].replace(b'""', b"").decode() + ","
    if first == len(row) or any(mark in numbers for mark in '"tfn'):
        return ",".join(map(_as_text, row)) + "\n"
    return ",".join([*map(_as_text, row[:first]), numbers.replace(".0,", ",")[:-1]]) + "\n"


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    text = str(cell).strip()
    return '"' + text.replace('"', '""') + '"' if '"' in text or "," in text else text


def _check_size(path: Path) -> None:
    """Refuse what would abort the process: room is made for every cell up to the farthest that is filled."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > _MOST_BYTES:
            raise ValueError(f"{path.name} unpacks to more than {_MOST_BYTES / 1e9:.0f} GB, the limit. Save it as CSV.")
        for part in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part):
                letters, n_rows = _reach(archive, part)
                n_columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
                if n_rows * n_columns > _MOST_CELLS:
                    raise ValueError(
                        f"A sheet of {path.name} reaches to column {letters.decode()} and row {n_rows:,}, past the "
                        f"limit of {_MOST_CELLS:,} cells. Delete any stray cell far from the table, or save it as CSV."
                    )
                needed = 50 * n_rows * n_columns + 2 * archive.getinfo(part).file_size
                require_memory(needed, f"Reading a sheet of {path.name}", "Save it as CSV.")


def _reach(archive: zipfile.ZipFile, sheet: str) -> tuple[bytes, int]:
    """Give the letters of the last column, and the last row, that hold anything."""
    columns, rows, rest = {b""}, {b"0"}, b""
    with archive.open(sheet) as stream:
        while block := stream.read(_BLOCK_BYTES):
            text = rest + block
            rest = text[text.rfind(b"<") :][:_BLOCK_BYTES]
            columns.update(re.findall(rb'c r="([A-Z]{1,3})\d{1,12}"[^>/]*>', text))
            rows.update(re.findall(rb'c r="[A-Z]{1,3}(\d{1,12})"[^>/]*>', text))
    return max(columns, key=lambda letters: (len(letters), letters)), max(map(int, rows))
