"""Phrases that errors and summaries share."""

from collections.abc import Iterable
from difflib import get_close_matches

import numpy as np


def listed(names: Iterable[object], limit: int = 6) -> str:
    """Quote the first few names, and count the rest."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + more or "none"


def spelled(name: object) -> str:
    """Write a class, batch or identifier as text. R, or one missing value, turns a column of 7s into 7.0s."""
    return str(int(name) if isinstance(name, float | np.floating) and name.is_integer() else name)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Put a number before its noun: '1 sample', '2,000 samples'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def suggestion(name: object, known: Iterable[object]) -> str:
    """Point to the closest known name, or list them."""
    names = {str(candidate).lower(): str(candidate) for candidate in known}
    close = get_close_matches(str(name).lower(), names, n=1)
    return f"Did you mean {names[close[0]]!r}?" if close else f"Available: {listed(names.values(), 12)}."
