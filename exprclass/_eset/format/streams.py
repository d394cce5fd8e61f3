"""The numbers and texts of R's serialization format, binary or ASCII. Absurd sizes are refused before they are met."""

import io
import re
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import IO

import numpy as np

from ..._core.memory import free_memory
from ..rvalue import NA_INTEGER, R_NA
from .texts import ASCII_BIT, cut_names, decode

BYTES_PER_ELEMENT = 64
_MANY_NAMES = 100
_BLOCK = 1 << 24
_ESCAPE = re.compile(rb"\\([0-7]{1,3}|.)")
_ESCAPED = {b"n": b"\n", b"t": b"\t", b"v": b"\v", b"b": b"\b", b"r": b"\r", b"f": b"\f", b"a": b"\a"}


class Source(ABC):
    """A stream from which R's numbers and texts are taken. `encoding` is that of unmarked text."""

    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        self.stream, self.encoding = stream, encoding
        self.room = free_memory()

    @abstractmethod
    def integer(self) -> int:
        """Take one integer."""

    @abstractmethod
    def numbers(self, dtype: str, length: int) -> np.ndarray:
        """Take so many numbers."""

    @abstractmethod
    def string(self, length: int) -> bytes:
        """Take so many bytes of text."""

    def reserve(self, length: int, size: int) -> int:
        """Count `length` elements of `size` bytes against the free memory."""
        self.room -= length * size
        if length < 0 or self.room < 0:
            raise ValueError(f"It declares a vector of {length:,} elements, which this computer's memory cannot hold.")
        return length

    def length(self, size: int) -> int:
        """Take the length of a vector whose elements have `size` bytes."""
        length = self.integer()
        if length == -1:
            length = (self.integer() << 32) + self.integer() % 2**32
        return self.reserve(length, size)

    def text(self, flags: int, length: int) -> str | None:
        """Take the text that follows these flags and this length."""
        return None if length == -1 else decode(self.string(self.reserve(length, 1)), flags, self.encoding)

    def texts(self, count: int) -> Iterator[str | None]:
        """Take the elements of a character vector."""
        for _ in range(count):
            yield self.text(self.integer(), self.integer())


class BinarySource(Source):
    """Bytes in the `order` of the struct module."""

    def __init__(self, stream: IO[bytes], encoding: str, order: str) -> None:
        super().__init__(stream, encoding)
        self.order = order
        self.known_names: dict[int, tuple[bytes, list[str]]] = {}
        self.one_int, self.two_ints = struct.Struct(f"{order}i").unpack, struct.Struct(f"{order}2i").unpack

    def integer(self) -> int:
        """Take one integer."""
        return self.one_int(self.stream.read(4))[0]

    def numbers(self, dtype: str, length: int) -> np.ndarray:
        """Take so many numbers, a block at a time."""
        values = np.empty(length, dtype)
        stored = np.dtype(self.order + dtype)
        for start in range(0, length, step := _BLOCK // values.itemsize):
            block = values[start : start + step]
            block[:] = np.frombuffer(self.string(block.nbytes), stored)
        return values

    def string(self, length: int) -> bytes:
        """Take so many bytes."""
        if len(text := self.stream.read(length)) < length:
            raise EOFError
        return text

    def texts(self, count: int) -> Iterator[str | None]:
        """Take the elements of a character vector."""
        names = self._many_names(count) if count > _MANY_NAMES and isinstance(self.stream, io.BytesIO) else None
        return self._each_text(count) if names is None else iter(names)

    def _many_names(self, count: int) -> list[str] | None:
        """Take so many short ASCII texts at once. If any is of another kind, take none."""
        start = self.stream.tell()
        ahead = self.stream.read(count * BYTES_PER_ELEMENT)
        # The names of genes come with every assay and table, and are cut only once.
        if count not in self.known_names or not ahead.startswith(self.known_names[count][0]):
            size, names = cut_names(bytearray(ahead), count, self.order)
            if len(names) != count:
                self.stream.seek(start)
                return None
            self.known_names[count] = ahead[:size], names
        stored, names = self.known_names[count]
        self.stream.seek(start + len(stored))
        return names

    def _each_text(self, count: int) -> Iterator[str | None]:
        read, two_ints = self.stream.read, self.two_ints
        for _ in range(count):
            flags, length = two_ints(read(8))
            # Short ASCII names are nearly all there is. If one is cut off, the next read fails.
            if flags & ASCII_BIT and 0 <= length < BYTES_PER_ELEMENT:
                yield read(length).decode("latin-1")
            else:
                yield self.text(flags, length)


class AsciiSource(Source):
    """One number or text in each line. With ``ascii = NA``, R writes doubles in hexadecimal."""

    def integer(self) -> int:
        """Take one integer."""
        return NA_INTEGER if (line := self._line()) == b"NA" else int(line)

    def numbers(self, dtype: str, length: int) -> np.ndarray:
        """Take so many numbers."""
        if dtype == "c16":
            return self.numbers("f8", 2 * length).view(dtype)
        take = {"i4": self.integer, "f8": self._double, "u1": lambda: int(self._line(), 16)}[dtype]
        return np.fromiter((take() for _ in range(length)), dtype, length)

    def string(self, length: int) -> bytes:
        """Take a text, in which R has escaped all but plain letters."""
        text = _ESCAPE.sub(_unescaped, self._line())
        if len(text) != length:
            raise EOFError
        return text

    def _double(self) -> float:
        line = self._line().decode("ascii")
        return R_NA if line == "NA" else float.fromhex(line) if "x" in line else float(line)

    def _line(self) -> bytes:
        if not (line := self.stream.readline()):
            raise EOFError
        return line.rstrip(b"\r\n")


def _unescaped(match: re.Match[bytes]) -> bytes:
    return bytes([int(match[1], 8)]) if match[1].isdigit() else _ESCAPED.get(match[1], match[1])
