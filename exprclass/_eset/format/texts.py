"""Text in R's serialization format."""

import struct
from contextlib import suppress

import numpy as np

from ..rvalue import NA_INTEGER
from .sexp import Type

LATIN1_BIT, UTF8_BIT, ASCII_BIT = 1 << 14, 1 << 15, 1 << 18
_header = struct.Struct(">2i").pack
_CHAR = Type.CHAR.value
_CP1252 = {byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(0x80, 0xA0)}


def decode(text: bytes, flags: int, encoding: str) -> str:
    """Decode by the text's mark, or else by `encoding`. What R calls latin1 is Windows' code page 1252."""
    if not flags & LATIN1_BIT and (flags & UTF8_BIT or encoding != "iso8859-1"):
        # R before 3.5 did not record the encoding.
        with suppress(UnicodeDecodeError):
            return text.decode("utf-8" if flags & UTF8_BIT else encoding)
    return text.decode("latin-1").translate(_CP1252)


def packed(text: str | None) -> bytes:
    """Give one text as a file holds it."""
    if text is None:
        return _header(_CHAR, -1)
    if "\0" in text:
        raise ValueError(f"R's text cannot hold the NUL character in {text[:60]!r}. Remove it.")
    encoded = text.encode()
    return _header(_CHAR | (ASCII_BIT if text.isascii() else UTF8_BIT), len(encoded)) + encoded


def cut_names(data: bytearray, count: int, order: str) -> tuple[int, list[str]]:
    """Give the bytes that so many ASCII texts take, and the texts. Each has its flags and its length before it."""
    flags = _CHAR | ASCII_BIT
    header = struct.pack(f"{order}2i", flags, 0)
    at_each_byte = np.ndarray(max(0, len(data) - 3), f"{order}i4", data, strides=(1,))
    marks = np.frombuffer(data, np.uint8)[header.index(_CHAR) :][: max(0, len(data) - 7)]
    starts = np.flatnonzero(marks == _CHAR)
    starts = starts[at_each_byte[starts] == flags][:count]
    edges = np.append(0, starts + 8 + at_each_byte[starts + 4])
    if not (len(starts) == count and np.array_equal(starts, edges[:-1]) and starts[-1] + 8 <= edges[-1] <= len(data)):
        return 0, []
    at_each_byte[starts + 4] = 0
    return int(edges[-1]), data[8 : edges[-1]].decode("latin-1").split(header.decode("latin-1"))


def as_character(number: float, scipen: int) -> str | None:
    """Format as R's ``as.character`` would have, had it not put the work off."""
    if isinstance(number, int):
        return None if number == NA_INTEGER else str(number)
    if not np.isfinite(number):
        return None if np.isnan(number) else "Inf" if number > 0 else "-Inf"
    rounded = float(f"{number:.15g}") + 0.0
    fixed, scientific = np.format_float_positional(rounded, trim="-"), np.format_float_scientific(rounded, trim="-")
    if abs(number) >= 1e15:
        # Fifteen digits decide the notation, but the fixed one shows all that are there.
        fixed = f"{number:.0f}"
    return scientific if len(fixed) > len(scientific) + scipen else fixed
