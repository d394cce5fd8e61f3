"""Write R's serialization format."""

import struct
from collections.abc import Callable, Mapping
from typing import IO

import numpy as np

from ..rvalue import DTYPES, RValue, missing_to_r
from .sexp import ATTRIBUTES_BIT, LOCKED_BIT, OBJECT_BIT, S4_BIT, TAG_BIT, TYPES, Type
from .texts import packed

# Format 2, written by R 4.2.2, readable from R 2.3.0.
_VERSIONS = (2, 0x040202, 0x020300)
_BLOCK = 1 << 20


def serialize(value: RValue, stream: IO[bytes], refhook: Callable[[RValue], str | None] = lambda _: None) -> None:
    """Write one object. Where ``refhook`` gives a name, that is written instead, for R's own ``refhook`` to resolve."""
    writer = _Writer(stream, refhook)
    stream.write(b"X\n")
    writer.ints(*_VERSIONS)
    writer.value(value)


class _Writer:
    def __init__(self, stream: IO[bytes], refhook: Callable[[RValue], str | None]) -> None:
        self.write, self.refhook = stream.write, refhook

    def ints(self, *values: int) -> None:
        self.write(struct.pack(f">{len(values)}I", *values))

    def value(self, value: RValue) -> None:
        if (name := self.refhook(value)) is not None:
            self.ints(Type.PERSISTENT, 0, 1)
            self.write(packed(name))
        elif value.kind == "NULL":
            self.ints(Type.NULL)
        elif value.kind == "symbol":
            self.ints(Type.SYMBOL)
            self.write(packed(value.data))
        elif value.kind == "environment":
            self.ints(Type.ENVIRONMENT, value.locked, Type.EMPTYENV)
            self.pairs(value.data, LOCKED_BIT if value.locked else 0)
            self.ints(Type.NULL, Type.NULL)
        else:
            bits = {OBJECT_BIT: "class" in value.attrs, ATTRIBUTES_BIT: value.attrs, S4_BIT: value.s4}
            self.ints(TYPES[value.kind] | sum(bit for bit, is_set in bits.items() if is_set))
            if value.kind != "S4":
                self.elements(value)
            if value.attrs:
                self.pairs(value.attrs)

    def elements(self, value: RValue) -> None:
        length = len(value.data)
        self.ints(*((length,) if length < 2**31 else (2**32 - 1, *divmod(length, 2**32))))
        for start in range(0, length, _BLOCK):
            block = value.data[start : start + _BLOCK]
            if value.kind == "list":
                for element in block:
                    self.value(element)
            elif value.kind == "character":
                self.write(b"".join(map(packed, block)))
            else:
                block = block.astype(DTYPES[value.kind])
                if value.kind in ("double", "complex"):
                    missing_to_r(block.view(np.float64))
                self.write(block.astype(block.dtype.newbyteorder(">")).tobytes())

    def pairs(self, entries: Mapping[str, RValue], flags: int = 0) -> None:
        for name, value in entries.items():
            self.ints(Type.LIST | TAG_BIT | flags)
            self.value(RValue("symbol", name))
            self.value(value)
        self.ints(Type.NULL)
