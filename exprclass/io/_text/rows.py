"""A text file as rows of cells, each of which knows its line."""

import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, count, islice, repeat
from operator import contains, itemgetter
from pathlib import Path

from ..._core.memory import require_memory
from ..._core.messages import counted
from .._files import opened

_DELIMITERS = "\t;,|"
_QUOTED = r'"((?:[^"]|"")*+)"'
_CELLS = {mark: re.compile(rf" *{_QUOTED} *(?=[{mark}]|\n\Z)|([^{mark}]*)") for mark in _DELIMITERS}
_UNCLOSED = {mark: re.compile(rf'(?:^|[{mark}])"(?:[^"]|"")*+\Z') for mark in _DELIMITERS}
_CONTENT = re.compile(rf'[^{_DELIMITERS}\s"\0\x1a]')
_GLANCE = 50
_LINES_AT_ONCE, _BYTES_A_LINE = 2**14, 64
_MOST_LINES_IN_A_CELL = 100


@dataclass(frozen=True)
class Rows:
    """The rows of a file that are not blank. Each ends in a newline, and is split only when asked for."""

    source: str
    texts: list[str]
    lines: list[int]
    delimiter: str
    decimal: str | None = None
    """The decimal mark, if the user has named it."""

    def __len__(self) -> int:
        return len(self.texts)

    def __iter__(self) -> Iterator[list[str]]:
        return map(self.filled, range(len(self)))

    def __getitem__(self, part: slice) -> "Rows":
        return replace(self, texts=self.texts[part], lines=self.lines[part])

    def without(self, places: Iterable[int]) -> "Rows":
        """Leave out these rows."""
        texts, lines = list(self.texts), list(self.lines)
        for row in sorted(places, reverse=True):
            del texts[row], lines[row]
        return replace(self, texts=texts, lines=lines)

    def columns(self, places: Sequence[int]) -> list[list[str]]:
        """Give the cells of these columns. Those that a row lacks are empty."""
        if not places:
            return []
        require_memory(
            24 * len(places) * len(self), f"Reading {self.source}", "Delete the columns that are not needed."
        )
        n, found = max(places) + 1, []
        pick, padding = itemgetter(*places, 0), [""] * n
        for row, text in enumerate(self.texts):
            cells = self.cells(row, n) if '"' in text else text.split(self.delimiter, n)
            found.append(pick(cells if len(cells) >= n else cells + padding))
        return [[cells[at].strip() for cells in found] for at in range(len(places))]

    def cells(self, row: int, n: int | None = None) -> list[str]:
        """Split a row into its cells, or only the first `n`. A quotation mark inside a cell is just a character."""
        cells: list[str] = []
        text, at = self.texts[row], 0
        last_quote = text.rfind('"')
        while at <= last_quote and len(cells) != n:
            cell = _CELLS[self.delimiter].match(text, at)
            assert cell is not None
            quoted, plain = cell.groups()
            cells.append(plain if quoted is None else quoted.replace('""', '"'))
            at = cell.end() + 1
        if at < len(text):
            cells += text[at:].split(self.delimiter, -1 if n is None else n - len(cells))
        return list(map(str.strip, cells[:n]))

    def filled(self, row: int) -> list[str]:
        """Give a row's cells up to the last that holds anything."""
        cells = self.cells(row)
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def exactly(self, row: int, width: int) -> list[str]:
        """Give a row's cells, which must be as many as the header's."""
        cells = self.cells(row)
        if len(cells) < width:
            cause = "The file seems cut short." if row == len(self) - 1 else "Write NA where a value is missing."
            raise self.error(row, f"{counted(len(cells), 'cell')}, where the header calls for {width}. {cause}")
        if any(cells[width:]):
            raise self.error(
                row,
                f"{len(self.filled(row))} cells, where the header calls for {width}. Name every column, and put text "
                f"that holds {self.delimiter!r} in quotation marks.",
            )
        return cells[:width]

    def find(self, test: Callable[[list[str]], object]) -> int | None:
        """Find the first row near the top whose cells pass a test."""
        return next((row for row, cells in enumerate(self[:_GLANCE]) if test(cells)), None)

    def header(self, is_data: Callable[[list[str]], bool]) -> int:
        """Find the row that names the columns, below any title and comments."""
        top = list(self[:_GLANCE])
        body = top[len(top) // 2 :]
        uses = Counter(column for cells in body for column, cell in enumerate(cells) if cell)
        usual = [column for column, n in uses.items() if 2 * n > len(body)] or [0]
        for row, cells in enumerate(top[:-1]):
            if sum(map(bool, cells)) >= len(usual) - 1:
                # R leaves out the cell above the row names, so a header may be as short as a title.
                doubtful = len(cells) <= max(usual) or self.texts[row].startswith("#")
                if not doubtful or (len(top[row + 1]) >= max(usual) and is_data(top[row + 1])):
                    return row
        return 0

    def usual_width(self) -> int:
        """Give the commonest number of cells in a row, not counting empty ones at its end."""
        return Counter(map(len, self[:_GLANCE])).most_common(1)[0][0]

    def error(self, row: int, problem: str) -> ValueError:
        """Word an error that names the file and the line."""
        return ValueError(f"{self.source}, line {self.lines[row]}: {problem}")


def read_lines(path: Path, encoding: str, setting: str) -> list[str]:
    """Read a text file, gzipped or not, into lines that each end in a newline.

    A byte order mark overrules `encoding`. `setting` is the value of ``encoding=`` to advise if that is wrong.
    """
    require = partial(require_memory, what=f"Reading {path.name}", way_out="Keep fewer samples or genes in it.")
    require(2 * path.stat().st_size)
    lines: list[str] = []
    n_read = still_needed = 0
    with opened(path) as stream:
        marked = json.detect_encoding(stream.peek(4)[:4])
        text = io.TextIOWrapper(stream, encoding if marked == "utf-8" else marked)
        try:
            # A file's size says little where it is gzipped, or has a line for each value.
            while True:
                lines.extend(islice(text, _LINES_AT_ONCE))
                if len(lines) == n_read:
                    break
                still_needed += sum(map(len, lines[n_read:])) + _BYTES_A_LINE * (len(lines) - n_read)
                n_read = len(lines)
                require(still_needed)
        except UnicodeError as error:
            before = error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
            raise ValueError(
                f"{path.name}, line {len(lines) + 1 + before}: this is not {getattr(error, 'encoding', encoding)} "
                f"text. Save the file as UTF-8, or name its encoding, which on Windows is mostly: encoding={setting}"
            ) from None
    if lines and not lines[-1].endswith("\n"):
        lines[-1] += "\n"
    return lines


def as_rows(source: str, lines: list[str], decimal: str | None = None, delimiter: str | None = None) -> Rows:
    """Leave out the blank lines, and find out what separates the cells."""
    named = "".join(map(itemgetter(0), lines)).replace("_", "").isalnum()  # as every line mostly starts with a name
    numbers = list(range(1, len(lines) + 1) if named else compress(count(1), map(_CONTENT.search, lines)))
    if not numbers:
        raise ValueError(f"{source} is empty.")
    texts = lines if len(numbers) == len(lines) else [lines[number - 1] for number in numbers]
    ends = texts if len(texts) < _GLANCE else texts[: _GLANCE // 2] + texts[-_GLANCE // 2 :]
    if delimiter is None and any(text.startswith(("^", '"^')) for text in texts[:5]):
        # In a SOFT file only the tables have cells.
        table = (text for text in texts if not text.lstrip('"').startswith(("^", "!", "#")))
        delimiter = _delimiter(list(islice(table, _GLANCE)) or ["\t"]) or "\t"
    delimiter = delimiter or _delimiter(ends)
    if delimiter is None:
        texts, delimiter = ["\t".join(re.findall(r'(?:"[^"]*"|\S)+', text)) + "\n" for text in texts], "\t"
    return _join_broken_cells(Rows(source, texts, numbers, delimiter, decimal))


def _delimiter(texts: list[str]) -> str | None:
    """Choose the mark that cuts most rows into equally many cells. None stands for runs of spaces."""
    bare = [re.sub(_QUOTED, "q", text) for text in texts if not text.startswith("#")] or texts
    if 2 * sum("\t" in text.rstrip() for text in bare) > len(bare):
        return "\t"

    def agreement(mark: str) -> int:
        counts = Counter(text.count(mark) for text in bare if mark in text)
        return max(counts.values(), default=0) + counts.total()

    best = max(_DELIMITERS, key=agreement)
    return best if agreement(best) > min(2, len(bare) - 1) else None


def _join_broken_cells(rows: Rows) -> Rows:
    """Make one row of the lines over which a quoted cell runs."""
    if not any(map(contains, rows.texts, repeat('"'))):
        return rows
    texts, lines, mark, row = [], [], rows.delimiter, 0
    while row < len(rows):
        text, end = rows.texts[row], row + 1
        if '"' in text and text.count('"') % 2 and _UNCLOSED[mark].search(text):
            below = range(end, min(end + _MOST_LINES_IN_A_CELL, len(rows)))
            closing = next((other for other in below if rows.texts[other].count('"') % 2), None)
            # Two whole rows, each with a stray quotation mark, are not one cell.
            if closing is not None and not 0 < text.count(mark) == rows.texts[closing].count(mark) == rows.texts[
                row - 1
            ].count(mark):
                end = closing + 1
        texts.append("".join(rows.texts[row:end]))
        lines.append(rows.lines[row])
        row = end
    return replace(rows, texts=texts, lines=lines)
