"""Find and replace the names of samples in text: summaries, parameters, paths."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

REMOVED = "<removed>"
_SHORTEST_WORD = 4
"""A shorter name could be any word or number, so it counts only alone, in quotation marks, or as a part of a path."""


class Mentions:
    """Replaces names by others. Those that `stay` are left alone, also where one of the former is a part of them.

    With `quoted`, only names in quotation marks count.
    """

    def __init__(self, replacements: Mapping[str, str], stay: Collection[str], *, quoted: bool = False) -> None:
        self.replacements = {old: new for old, new in replacements.items() if old.strip() and old != new}
        self.stay = stay
        self.pattern_of = _in_quotes if quoted else _standing_alone

    def replaced(self, value: Any) -> Any:
        """Replace them throughout JSON types. An entry of a dictionary goes whole if its key was removed."""
        if isinstance(value, str):
            return self._in_text(value)
        if isinstance(value, Mapping):
            return {key: self.replaced(item) for key, item in value.items() if not self._is_removed(key)}
        if isinstance(value, list) and value and not isinstance(value[0], int | float):
            return [self.replaced(item) for item in value]
        return value

    def are_in(self, value: Any) -> bool:
        """Tell whether any content of ``uns`` holds one as a whole text."""
        if isinstance(value, Mapping):
            return self.are_in(list(value)) or any(map(self.are_in, value.values()))
        if isinstance(value, pd.DataFrame):
            return any(map(self.are_in, [value.index, value.columns, *(column for _, column in value.items())]))
        if isinstance(value, pd.Series) and self.are_in(value.index):
            return True
        if isinstance(value, np.ndarray | pd.Index | pd.Series):
            return value.dtype.kind in "OUT" and any(map(self.are_in, np.ravel(value)))
        if isinstance(value, list | tuple | set):
            return any(map(self.are_in, value))
        return isinstance(value, str) and self._is_name(value)

    def _is_name(self, text: str) -> bool:
        return text in self.replacements and not _is_small_number(text)

    def _is_removed(self, key: object) -> bool:
        return isinstance(key, str) and self._in_text(key).count(REMOVED) > key.count(REMOVED)

    def _in_text(self, text: str) -> str:
        if self._is_name(text):
            return self.replacements[text]
        found = [name for name in self.replacements if name in text]
        if not found:
            return text
        found += [name for name in self.stay if name in text]
        pattern = "|".join(map(self.pattern_of, sorted(found, key=len, reverse=True)))
        return re.sub(pattern, lambda match: self.replacements.get(match[0], match[0]), text)


def _is_small_number(name: str) -> bool:
    """Such a name counts only in quotation marks, as a summary has it."""
    return name.isdigit() and len(name) < _SHORTEST_WORD


def _in_quotes(name: str) -> str:
    return f"(?<='){re.escape(name)}(?=')"


def _standing_alone(name: str) -> str:
    if _is_small_number(name):
        return _in_quotes(name)
    if len(name) < _SHORTEST_WORD and not any(map(str.isdigit, name)):
        return rf"(?<=['/\\]){re.escape(name)}(?=['/\\._])"
    return rf"(?<![^\W_])(?<!\d\.){re.escape(name)}(?![^\W_])"
