"""Sample sheets, matched with the samples by name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.logging import logger
from .._core.messages import counted, listed
from ._annotations import frame
from ._orientation import heads_names, numbers_rows, squeezed
from ._text.cells import unescape
from ._text.rows import Rows

Sheet: TypeAlias = pd.DataFrame | Rows


@dataclass(frozen=True)
class _Match:
    """How well one column of a sheet names the samples."""

    column: int
    names: list[str]
    rows: np.ndarray
    """For each sample its row, or -1."""
    exact: int
    titled: bool
    """Whether its title is one for names."""

    @property
    def quality(self) -> tuple[int, bool, int]:
        return int((self.rows >= 0).sum()), self.titled, self.exact


def sheet_cells(sheets: Sequence[Sheet]) -> set[str]:
    """Give everything in the sheets that could be a sample's name."""
    tables = (sheet if isinstance(sheet, Rows) else _columns_of(_parsed(sheet, pd.Index([]))) for sheet in sheets)
    return {squeezed(cell) for table in tables for cells in table for cell in cells}


def attach_sheet(adata: AnnData, sheets: Sequence[Sheet]) -> None:
    """Add the columns of the one sheet, among a workbook's, that names every sample."""
    tables = [_parsed(sheet, adata.obs_names) for sheet in sheets]
    matches = [_best_match(adata, table) for table in tables]
    best = max(match.quality for match in matches)
    chosen, *rivals = (place for place, match in enumerate(matches) if match.quality == best)
    sheet, table, match = sheets[chosen], tables[chosen], matches[chosen]
    source = sheet.source if isinstance(sheet, Rows) else "obs="
    _check_match(match, adata.obs_names, source, table.index if isinstance(sheet, Rows) else None)
    if rivals:
        raise ValueError(f"{source} is not the only sheet that names the samples. Save the one you mean by itself.")
    table = table.iloc[match.rows, np.arange(table.shape[1]) != match.column]
    if isinstance(sheet, Rows):
        columns = [(str(title) or "unnamed", list(cells)) for title, cells in table.items() if title or any(cells)]
        table = frame(list(adata.obs_names), columns, sheet, classes=True)
    attach_in_order(adata, table, source)


def attach_in_order(adata: AnnData, table: pd.DataFrame, source: str) -> None:
    """Add columns that have a row for each sample."""
    if len(table) != adata.n_obs:
        raise ValueError(
            f"{source} has {counted(len(table), 'label')}, and there are {counted(adata.n_obs, 'sample')}."
        )
    if replaced := [name for name in table if name in adata.obs]:
        logger.warning("read: %s replaces the file's own %s.", source, listed(replaced))
    for name, values in table.items():
        if values.dtype.kind == "O":
            spellings = pd.Series(values.dropna().unique()).astype(str)
            if (
                alike := spellings.map(lambda text: unicodedata.normalize("NFKC", text).lower().rstrip(".")).duplicated(
                    keep=False
                )
            ).any():
                logger.warning(
                    "read: in %r, %s are spelled almost alike, and count as different.", name, listed(spellings[alike])
                )
    adata.obs = pd.concat([adata.obs.drop(columns=replaced), table.set_axis(adata.obs_names)], axis=1)


def _parsed(sheet: Sheet, samples: pd.Index) -> pd.DataFrame:
    """Give a sheet with its names as a column. A file's cells are still text, and its index holds the lines."""
    if isinstance(sheet, pd.DataFrame):
        # An index that only numbers the rows would match samples "1", "2", ... by position.
        numbered = pd.api.types.is_integer_dtype(sheet.index) and sheet.index.name is None
        names = None if any(sheet.index.names) else "sample"
        return sheet if numbered else sheet.reset_index(names=names, allow_duplicates=True)
    known = set(map(squeezed, samples))
    start = sheet.header(lambda cells: any(squeezed(cell) in known for cell in cells))
    header, body = sheet.cells(start), sheet[start + 1 :]
    if len(body) and header[-1] and len(header) == body.usual_width() - 1:
        header = ["", *header]
    # People who type a sheet leave out the empty cells at the end of a row. In the last row alone, that is a cut.
    width, last = len(sheet.filled(start)) + (len(header) > len(sheet.cells(start))), len(body) - 1
    short = [row for row in range(len(body)) if len(body.cells(row)) < width]
    if short == [last] and any(squeezed(cell) in known for cell in body.cells(last)):
        body.exactly(last, width)
    width = len(header)
    rows = [
        body.exactly(row, width) if cells[width:] else (cells + [""] * width)[:width] for row, cells in enumerate(body)
    ]
    return pd.DataFrame(rows, body.lines, header, dtype=object)


def _columns_of(table: pd.DataFrame) -> list[list[str]]:
    return [[str(cell).strip() for cell in column] for _, column in table.items()]


def _loosely(name: str) -> str:
    """Ignore letter case, and what R's ``make.names`` does to a header."""
    return re.sub(r"^x(?=\d)", "", re.sub(r"[\W_]", ".", unicodedata.normalize("NFKC", name).lower()))


def _best_match(adata: AnnData, table: pd.DataFrame) -> _Match:
    aliases = [list(adata.obs_names), *([list(adata.obs["file"].astype(str))] if "file" in adata.obs else [])]
    titles, columns = list(map(str, table.columns)), _columns_of(table)
    has_names = any(title and heads_names(title) for title in titles)
    matches = [
        _match(column, title, [unescape(cell) for cell in cells], samples)
        for samples in aliases
        for column, (title, cells) in enumerate(zip(titles, columns, strict=True))
        if not (has_names and numbers_rows(title, cells))
    ]
    best = max(matches, key=lambda match: match.quality, default=_Match(0, [], np.full(adata.n_obs, -1), 0, False))
    rivals = [match for match in matches if match.quality == best.quality and (match.rows != best.rows).any()]
    if rivals and (best.rows >= 0).all():
        raise ValueError(
            f"The sheet's columns {listed(titles[match.column] for match in [best, *rivals])} each name all samples, "
            "in different orders. Call the right one 'sample', and the others something else."
        )
    return best


def _match(column: int, title: str, names: list[str], samples: list[str]) -> _Match:
    def rows_by(key: Callable[[str], str]) -> np.ndarray:
        places, wanted = {key(name): row for row, name in enumerate(names)}, list(map(key, samples))
        uses = Counter(wanted)
        return np.array([places.get(name, -1) if uses[name] == 1 else -1 for name in wanted])

    exact = rows_by(str)
    return _Match(
        column, names, np.where(exact >= 0, exact, rows_by(_loosely)), int((exact >= 0).sum()), heads_names(title)
    )


def _check_match(match: _Match, samples: pd.Index, source: str, lines: pd.Index | None) -> None:
    names = pd.Index(match.names, dtype=object)
    others = names.delete(match.rows[match.rows >= 0])
    others = others[others != ""]
    if (match.rows < 0).any():
        absent = samples[match.rows < 0]
        raise ValueError(
            f"{source} has no row for {counted(len(absent), 'sample')}: {listed(absent, 20)}. Its rows that match no "
            f"sample: {listed(others, 20)}. Samples are matched by name, below a header: correct the names, or add "
            "rows, which may be empty but for the name."
        )
    inexact = names[match.rows] != samples
    loose = names.map(_loosely)
    twice = (names.duplicated() & names.isin(names[match.rows])) | (
        loose.duplicated() & loose.isin(loose[match.rows[inexact]])
    )
    if twice.any():
        raise ValueError(
            f"{source}{'' if lines is None else f', line {lines[twice.argmax()]}'}: duplicate sample names: "
            f"{listed(names[twice].unique())}. Keep one row for each sample."
        )
    if match.exact < len(samples):
        first = int(inexact.argmax())
        logger.warning(
            "read: %s matched in spite of case or punctuation, such as %r with %r.",
            counted(len(samples) - match.exact, "name"),
            samples[first],
            names[match.rows[first]],
        )
    if len(others):
        logger.warning("read: %s also lists %s, which match no sample.", source, listed(others, 20))
