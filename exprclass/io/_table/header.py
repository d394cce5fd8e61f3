"""Cut a table into its header, the rows of words that describe its columns, and the rows of values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._core.logging import logger
from ..._core.messages import listed
from .._orientation import heads_names, is_annotation, is_gene, is_sample
from .._strays import Claims
from .._text.numbers import MISSING_NUMBER, is_number
from .._text.rows import Rows
from .quantities import quantity

_ROWS_TO_JUDGE = 40
_COLUMNS_TO_JUDGE = 60
_VALUES_BETWEEN = 5
"""So many rows of numbers end the search for rows of words."""


@dataclass(frozen=True)
class Parts:
    """A table, cut up."""

    top: Rows
    """From the header on."""
    header: list[str]
    body: Rows
    notes: list[tuple[str, list[str]]]
    """The rows that describe the columns: each one's title, and all its cells."""
    kinds: list[str] | None = None
    """What each column measures, if a second header line says so."""


def cut(rows: Rows, claims: Claims) -> Parts:
    """Find the parts, below any title and above any remarks."""
    start = rows.header(lambda cells: any(map(is_number, cells[1:])))
    top = _without_footnotes(rows[start:])
    if len(top) < 2:
        raise top.error(0, "there are no values below this header.")
    header, body = _header(top), top[1:]
    lower = glance(body[len(body) // 2 :], len(header))
    numeric = [at for at, cells in enumerate(lower) if at and any(map(is_number, cells)) and not is_text(cells)]
    worded = _rows_of_words(body, header, numeric, claims)
    lines = [(body.cells(row) + [""] * len(header))[: len(header)] for row in worded]
    body = body.without(worded)
    if not len(body):
        raise top.error(0, "there are no values below this header.")
    if start and _are_kinds([header[at] for at in numeric]) and len(rows.filled(start - 1)) > numeric[0]:
        lines, header = [header, *lines], (rows.cells(start - 1) + [""] * len(header))[: len(header)]
    elif worded[:1] != [0]:
        return Parts(top, header, body, _notes(lines, numeric))
    second, kinds = lines[0], None
    above, below = ([line[at] for at in numeric] for line in (header, second))
    if _are_kinds(below) and (heads_names(second[0]) or quantity(below[0])):
        kinds, lines = second, lines[1:]
        header = _spread(header, second, numeric[0])
    elif all(below) and len(set(below)) == len(below) and (len(set(above)) < len(above) or _title_of_classes(header)):
        header, lines[0] = second, header
    return Parts(top, header, body, _notes(lines, numeric), kinds)


def glance(body: Rows, width: int) -> list[tuple[str, ...]]:
    """Give each column's cells in some rows from all over the table."""
    chosen = np.unique(np.linspace(0, len(body) - 1, _ROWS_TO_JUDGE).astype(int))
    return list(zip(*((body.cells(row) + [""] * width)[:width] for row in chosen), strict=True))


def is_text(cells: Sequence[str]) -> bool:
    """Tell a column of words from one of numbers, some of which may be mistyped."""
    if all(map(is_number, cells[:3])):
        return False
    known = [cell for cell in cells if cell.lower() not in MISSING_NUMBER]
    if not known:
        return any(cell in ("-", "---", ".") for cell in cells)
    return 2 * sum(map(_is_word, known)) > len(known)


def _is_word(cell: str) -> bool:
    return not is_number(cell) and any(map(str.isalpha, cell)) and not cell.startswith("#")


def _title_of_classes(cells: list[str]) -> bool:
    return is_annotation(cells[0]) and not heads_names(cells[0])


def _notes(lines: list[list[str]], numeric: list[int]) -> list[tuple[str, list[str]]]:
    return [
        (next(filter(None, cells[: numeric[0]]), "class"), cells) for cells in lines if any(cells[at] for at in numeric)
    ]


def _rows_of_words(body: Rows, header: list[str], numeric: list[int], claims: Claims) -> list[int]:
    """Find the rows near the top or the bottom that have words where the others have numbers."""
    if not numeric:
        return []

    def describes(row: int) -> bool:
        cells = body.cells(row) + [""] * len(header)
        name = next(filter(None, cells[: numeric[0]]), "")
        known = [cells[at] for at in numeric[:_COLUMNS_TO_JUDGE] if cells[at].lower() not in MISSING_NUMBER]
        titled = (heads_names(name) and (name != "" or row == 0)) or is_annotation(name)
        if name in claims.values or is_gene(name) or is_sample(name) or cells[: len(header)] == header:
            return False
        if not known:
            # pandas gives the title of the names a line of its own.
            return bool(name) and heads_names(name) and len(name) > 1 and not any(cells[at] for at in numeric)
        n_words = sum(map(_is_word, known))
        return name in claims.annotations or (n_words > 0 if titled else n_words == len(known) > 1)

    found = set()
    for side in (range(len(body)), range(len(body))[::-1]):
        plain = 0
        for row in side[: _ROWS_TO_JUDGE * _VALUES_BETWEEN]:
            plain = 0 if describes(row) else plain + 1
            if plain == 0:
                found.add(row)
            elif plain == _VALUES_BETWEEN:
                break
    return sorted(found)


def _are_kinds(cells: list[str]) -> bool:
    """Tell a line that says what is measured: the same for every column, or the same few for every sample."""
    period = len(set(cells))
    repeats = period < len(cells) and cells == cells[:period] * (len(cells) // period)
    return (
        bool(cells)
        and all(cells)
        and ((repeats and period == 1) or (any(map(quantity, cells[:period])) and (repeats or len(cells) == 1)))
    )


def _spread(names: list[str], kinds: list[str], first: int) -> list[str]:
    """Give each column its sample's name, which may stand above just one of the sample's columns."""
    header = [kind or name for name, kind in zip(names[:first], kinds, strict=False)]
    starts = [at for at in range(first, len(kinds)) if kinds[at] == kinds[first]]
    for start, end in zip(starts, [*starts[1:], len(kinds)], strict=True):
        block = names[start:end]
        name = next(filter(is_sample, block), next(filter(None, block), ""))
        header += [name if kind else cell for cell, kind in zip(block, kinds[start:end], strict=True)]
    return header


def _without_footnotes(rows: Rows) -> Rows:
    """Drop remarks below the table: a comment, or a sentence alone in its row."""
    end = len(rows)
    while end > 2 and len(cells := rows.filled(end - 1)) == 1 and (cells[0].startswith("#") or cells[0].count(" ") > 1):
        end -= 1
    if end < len(rows):
        logger.warning("read: line %d and below are taken for remarks: %s.", rows.lines[end], listed(rows.filled(end)))
    return rows[:end]


def _header(rows: Rows) -> list[str]:
    header = rows.filled(0)
    if len(rows.cells(0)) == len(header) == rows[1:].usual_width() - 1 and not heads_names(header[0]):
        return ["", *header]
    below = rows.filled(1)
    if len(rows.cells(0)) >= len(below) > len(header) and not any(map(is_number, below)):
        return rows.cells(0)[: len(below)]
    if header[0] and not any(map(heads_names, filter(None, header[:2]))):
        numeric = [cell for cell, under in zip(header[1:], below[1:], strict=False) if is_number(under)]
        if numeric and all(is_number(cell) or cell.lower() in MISSING_NUMBER for cell in numeric):
            raise rows.error(
                0,
                "this looks like values, not a header. Add a line that names the columns or, if these are their names, "
                f"write 'gene' or 'sample_id' in place of {header[0]!r}.",
            )
    return header
