"""Text as we write it into a cell, such that no spreadsheet runs it and we read back the same."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import orjson
import pandas as pd

from ..._core.logging import logger
from ..._core.messages import counted, listed
from .numbers import is_number

# A sign alone ("+", "-/-", "---") is text to a spreadsheet. Apostrophes that the text already has get one more.
_FORMULA = re.compile(r"'*\s*(?:=.|[-+@].*\w)", re.DOTALL)


def unescape(cell: str) -> str:
    """Take off the apostrophe that keeps a formula from running."""
    return cell[1:] if cell.startswith("'") and _needs_escape(cell[1:]) else cell


def as_text(values: pd.Series | pd.Index, missing: str) -> list[str]:
    """Spell an annotation's values."""
    text = pd.Series(values).astype(str)
    return [missing if gap else cell for gap, cell in zip(pd.isna(values), text, strict=True)]


def write_rows(
    path: Path, rows: Iterable[tuple[Sequence[str], np.ndarray | None]], delimiter: str, missing: str
) -> None:
    """Write rows, each some cells of text and then any numbers."""
    # A spreadsheet may split a CSV at any of these marks, depending on its country.
    needs_quotes = re.compile(r'[",;\t\r\n]' if delimiter == "," else r'^"|[\t\r\n]').search
    escaped = []
    with path.open("w", encoding="utf-8", newline="") as file:
        for texts, numbers in rows:
            cells = []
            for text in texts:
                if _needs_escape(text):
                    escaped.append(text)
                    text = "'" + text
                cells.append('"' + text.replace('"', '""') + '"' if needs_quotes(text) else text)
            if numbers is not None:
                cells.append(spelled(numbers, delimiter, missing))
            file.write(delimiter.join(cells) + "\n")
    if escaped:
        logger.warning(
            "write: %s would run as a formula in a spreadsheet, and got an apostrophe in front, which ec.read takes "
            "off again: %s.",
            counted(len(escaped), "cell"),
            listed(escaped),
        )


def spelled(numbers: np.ndarray, delimiter: str, missing: str) -> str:
    """Spell a row of numbers, with the fewest digits that read back the same."""
    if numbers.dtype.kind != "f" or ((numbers == np.trunc(numbers)) & (abs(numbers) < 1e15)).all():
        numbers = numbers.astype(np.uint64 if numbers.dtype.kind == "u" else np.int64)
    elif np.isinf(numbers).any() or numbers.dtype not in (np.float64, np.float32):
        return delimiter.join(numbers.astype(str)).replace("nan", missing)
    text = orjson.dumps(np.ascontiguousarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY)
    return text[1:-1].replace(b",", delimiter.encode()).replace(b"null", missing.encode()).decode()


def _needs_escape(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not is_number(text)
