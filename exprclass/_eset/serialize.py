"""Write R's serialization format, including the S4 objects and environments that rdata cannot write."""

import struct
from collections.abc import Callable, Mapping
from typing import IO

import numpy as np
from rdata.parser import RObjectType as Type

from .rvalue import DTYPES, RValue, missing_to_r
from .texts import packed
from .unserialize import S4_BIT, TYPES

_OBJECT, _ATTRIBUTES, _TAG, _LOCKED = 1 << 8, 1 << 9, 1 << 10, 1 << 26
_PERSISTENT = 247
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
            self.ints(_PERSISTENT, 0, 1)
            self.write(packed(name))
        elif value.kind == "NULL":
            self.ints(Type.NILVALUE.value)
        elif value.kind == "symbol":
            self.ints(Type.SYM.value)
            self.write(packed(value.data))
        elif value.kind == "environment":
            self.ints(Type.ENV.value, value.locked, Type.EMPTYENV.value)
            self.pairs(value.data, _LOCKED * value.locked)
            self.ints(Type.NILVALUE.value, Type.NILVALUE.value)
        else:
            flags = _OBJECT * ("class" in value.attrs) | _ATTRIBUTES * bool(value.attrs) | (S4_BIT << 12) * value.s4
            self.ints(TYPES[value.kind].value | flags)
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
            self.ints(Type.LIST.value | _TAG | flags)
            self.value(RValue("symbol", name))
            self.value(value)
        self.ints(Type.NILVALUE.value)
