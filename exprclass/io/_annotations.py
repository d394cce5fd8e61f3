"""Cells of text to typed annotations, and a file's parts to an AnnData."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from itertools import filterfalse, islice
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from .._core.logging import logger
from .._core.messages import counted, listed
from ._text.cells import unescape
from ._text.numbers import MISSING_NUMBER, MISSING_TEXT, decimal_mark, is_number, number
from ._text.rows import Rows

Columns = Iterable[tuple[str, Sequence[str]]]

# Leading zeros, or more digits than a float holds, make an identifier.
_IDENTIFIER = re.compile(r"0\d+|\d{16,}")
_DATE = re.compile(r"(?:\d{1,4}|[a-z]{3,9})[-/., ]+(?:\d{1,2}|[a-z]{3,9})[-/., ]+\d{1,4}(?:[ T]\d\d?:[\d:.]+)?", re.I)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d[\d:.]*)?")
_DATE_ORDERS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_SHORT_DATE_ORDERS = ("%d %m %y", "%m %d %y", "%d %b %y")


def frame(names: Sequence[str], columns: Columns, rows: Rows | None = None, *, classes: bool) -> pd.DataFrame:
    """Give each column of text the type that fits all its cells. With `classes`, text that repeats is categorical."""
    columns = list(columns)
    titles = make_index_unique(pd.Index([unescape(title) for title, _ in columns], dtype=object))
    typed = {title: _typed(title, cells, rows, classes) for title, (_, cells) in zip(titles, columns, strict=True)}
    return pd.DataFrame(typed, pd.RangeIndex(len(names))).set_axis(
        pd.Index([unescape(name) for name in names], dtype=str)
    )


def check_names(names: Sequence[str], noun: str, rows: Rows, row: int | None = None) -> None:
    """Refuse a missing name and a repeated sample. The names stand in one `row`, or else one in each."""
    if "" in names:
        at = names.index("")
        which = f"this {noun}" if row is None else f"{noun} {at + 1:,} of {len(names):,}"
        raise rows.error(at if row is None else row, f"{which} has no name. Give it one, or delete it.")
    index = pd.Index(names)
    if noun == "sample" and not index.is_unique:
        twice = index.duplicated()
        raise rows.error(
            int(twice.argmax()) if row is None else row,
            f"duplicate sample names: {listed(index[twice].unique())}. Give each sample a name of its own.",
        )


def assemble(x: np.ndarray, obs: pd.DataFrame, var: pd.DataFrame, **slots: Any) -> AnnData:
    """Make the AnnData. Genes may repeat, as they do before probes are collapsed."""
    if not var.index.is_unique:
        repeated = var.index[var.index.duplicated()].unique()
        logger.warning(
            "read: more than one row for %s: %s. Merge them with ec.pp.collapse_probes(adata), or number them with "
            "adata.var_names_make_unique().",
            counted(len(repeated), "gene"),
            listed(repeated),
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Variable names are not unique")
        return AnnData(x, obs=obs, var=var, **slots)


def _typed(title: str, cells: Sequence[str], rows: Rows | None, classes: bool) -> Any:
    codes, distinct = pd.factorize(np.array(cells, dtype=object))
    known = [cell for cell in distinct if cell.lower() not in MISSING_NUMBER]
    if known and all(cell.lower() in ("true", "false") for cell in known):
        truth = pd.array([{"true": True, "false": False}.get(cell.lower()) for cell in distinct], "boolean")
        return (truth if len(known) < len(distinct) else truth.to_numpy(bool))[codes]
    # Of the genes' many descriptions, one word is enough to know.
    words = list(islice(filterfalse(is_number, known), None if classes else 1))
    if known and not words and not any(map(_IDENTIFIER.fullmatch, known)):
        if (numbers := _numbers(title, distinct, rows)) is not None:
            return numbers[codes]
    elif known and all(map(_DATE.fullmatch, known)) and (dates := _dates(title, known)) is not None:
        return dates.reindex(distinct).to_numpy()[codes]
    elif classes and 0 < 2 * len(words) < len(known):
        logger.warning("read: %r stays text, because it has %s among its numbers.", title, listed(words, 3))
    text = np.array([np.nan if cell.lower() in MISSING_TEXT else _composed(cell) for cell in distinct], dtype=object)
    present = pd.notna(text)
    if not present.any():
        return np.full(len(cells), np.nan)
    return pd.Categorical(text[codes]) if classes and present[codes].sum() > present.sum() else text[codes]


def _composed(cell: str) -> str:
    """Give accents one spelling: two would make two classes that look the same."""
    return unicodedata.normalize("NFC", unescape(cell))


def _numbers(title: str, cells: np.ndarray, rows: Rows | None) -> np.ndarray | None:
    stated = rows.decimal if rows else None
    # One column is too little to doubt 1.125 by, unless semicolons point to a country of decimal commas.
    mark = stated or decimal_mark(cells, ";" if rows and rows.delimiter == ";" else ",")
    numbers = [number(cell, mark, certain=stated is not None) for cell in cells]
    if None in numbers:
        logger.warning(
            "read: %r stays text, because the decimal mark of %r is in doubt. Pass decimal='.' or ','.",
            title,
            cells[numbers.index(None)],
        )
        return None
    whole = all(re.fullmatch(r"[+-]?\d+", cell) for cell in cells)
    return np.array(numbers, np.int64 if whole else float)


def _dates(title: str, cells: list[str]) -> pd.Series | None:
    if all(map(_ISO_DATE.fullmatch, cells)):
        tried = [pd.to_datetime(cells, format="ISO8601", errors="coerce")]
    else:
        spaced = [re.sub(r"[-/., ]+", " ", cell) for cell in cells]
        clock = ("", " %H:%M", " %H:%M:%S")[min(2, cells[0].count(":"))]
        orders = _DATE_ORDERS if re.search(r"\d{4}", cells[0]) else _SHORT_DATE_ORDERS
        tried = [pd.to_datetime(spaced, format=order + clock, errors="coerce") for order in orders]
    readings = [dates for dates in tried if not dates.hasnans]
    if readings and all(dates.equals(readings[0]) for dates in readings):
        return pd.Series(readings[0], cells)
    logger.warning(
        "read: %r stays text, because %s. Convert it with pandas.to_datetime(..., format=...).",
        title,
        f"{cells[0]!r} may have the day or the month first" if readings else "its dates fit no one format",
    )
    return None
