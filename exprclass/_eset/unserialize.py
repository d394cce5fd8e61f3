"""Read R's serialization format. rdata's parser does the walking; this adds limits, streaming and a few types."""

import codecs
import io
import struct
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import psutil
from rdata.parser import DEFAULT_ALTREP_MAP, RObject, RObjectInfo
from rdata.parser import RObjectType as Type
from rdata.parser._ascii import ParserASCII
from rdata.parser._parser import BYTECODE_SPECIAL_SET, Parser, get_altrep_name, parse_r_object_info

from .rvalue import RValue, character, check_depth, missing_from_r
from .texts import ASCII_BIT, LATIN1_BIT, UTF8_BIT, as_character, cut_names

S4_BIT = 1 << 4
_PACKAGE, _BASE_NAMESPACE, _UNBOUND = 248, 250, 252
_BYTES_PER_ELEMENT = 64
_MANY_NAMES = 100
_MAX_SEQUENCES = 50_000_000
_BLOCK = 1 << 24
TYPES = {
    "logical": Type.LGL,
    "integer": Type.INT,
    "integer64": Type.REAL,
    "double": Type.REAL,
    "complex": Type.CPLX,
    "raw": Type.RAW,
    "character": Type.STR,
    "list": Type.VEC,
    "S4": Type.S4,
    "NULL": Type.NILVALUE,
}
_KINDS = {code: kind for kind, code in TYPES.items()} | {Type.LIST: "list"}


def unserialize(stream: IO[bytes], encoding: str = "utf-8") -> RValue:
    """Read one object. Functions and other code are stepped over, never kept or run.

    `encoding` is that of unmarked text, where the stream does not say.
    """
    mark = stream.readline(3).rstrip()
    if mark not in (b"X", b"B", b"A"):
        raise ValueError("It was not written by R's save() or saveRDS().")
    parser = _TextParser(stream) if mark == b"A" else _BinaryParser(stream, ">" if mark == b"X" else "=")
    parser.encoding = encoding
    try:
        return parser.convert(parser.parse_all().object)
    except (struct.error, EOFError) as error:
        raise ValueError("It ends early: it is truncated, or declares more than it holds.") from error
    except (AssertionError, AttributeError, LookupError, NotImplementedError, TypeError) as error:
        raise ValueError(f"It is damaged, or holds a kind of object that only R can read ({error!r}).") from error


class _Limited(Parser):
    """Refuses absurd sizes and depths before acting on them, and reads what rdata does not."""

    encoding: str
    expand_altrep = True
    altrep_constructor_dict = DEFAULT_ALTREP_MAP

    def __init__(self) -> None:
        self.room = psutil.virtual_memory().available
        self.sequences = 0
        self.depth = 0
        self.unread: int | None = None
        self.environments: dict[int, RValue] = {}

    def reserve(self, length: int, size: int) -> int:
        self.room -= length * size
        if length < 0 or self.room < 0:
            raise ValueError(f"It declares a vector of {length:,} elements, which this computer's memory cannot hold.")
        return length

    def parse_length(self, size: int) -> int:
        length = self.parse_int()
        if length == -1:
            length = (self.parse_int() << 32) + self.parse_int() % 2**32
        return self.reserve(length, size)

    def parse_int(self) -> int:
        value, self.unread = self.unread, None
        return self.next_int() if value is None else value

    def next_int(self) -> int:
        return super().parse_int()

    def next_texts(self, count: int) -> Iterator[str | None]:
        for _ in range(count):
            flags, length = self.next_int(), self.next_int()
            yield None if length == -1 else self.decode(self.parse_string(length), flags)

    def decode(self, text: bytes, flags: int) -> str:
        try:
            return text.decode("latin-1" if flags & LATIN1_BIT else "utf-8" if flags & UTF8_BIT else self.encoding)
        except UnicodeDecodeError:
            # R before 3.5 did not record the encoding, and Latin-1 keeps every byte.
            return text.decode("latin-1")

    def parse_extra_info(self, versions: Any) -> Any:
        extra = super().parse_extra_info(versions)
        if extra.encoding and (name := codecs.lookup(extra.encoding).name) != "ascii":
            self.encoding = name
        return extra

    def _parse_array(self, dtype: Any) -> np.ndarray:
        return self._parse_array_values(dtype, self.parse_length(np.dtype(dtype).itemsize))

    def parse_nullable_int_array(self, **_: Any) -> np.ndarray:
        return self._parse_array(np.int32)

    parse_nullable_bool_array = parse_nullable_int_array

    def _parse_vector_value(self, reference_list: Any, bytecode_rep_list: Any = None) -> list[RObject]:
        return [self.parse_R_object(reference_list) for _ in range(self.parse_length(_BYTES_PER_ELEMENT))]

    def parse_R_object(self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: Any = None) -> Any:
        references = [] if reference_list is None else reference_list
        if info_int is not None and Type(info_int) in BYTECODE_SPECIAL_SET:
            try:
                return super().parse_R_object(references, bytecode_rep_list, info_int)
            except RecursionError:
                raise ValueError("It holds a function nested too deeply to read. Save the data alone.") from None
        self.depth += 1
        check_depth(self.depth)
        parsed = self.parse_flagged(self.parse_int(), references)
        self.depth -= 1
        return parsed

    def parse_flagged(self, flags: int, references: list[RObject]) -> RObject:
        code = flags & 0xFF
        if code in (_BASE_NAMESPACE, _UNBOUND, _PACKAGE):
            flags = (Type.NAMESPACE if code == _PACKAGE else Type.BASEENV).value
        try:
            info = parse_r_object_info(flags)
        except ValueError:
            raise NotImplementedError(f"type {code}") from None
        if info.type is Type.LIST:
            return self.parse_pairs(flags, references)
        value: Any
        if info.type is Type.STR:
            value = character(self.next_texts(self.parse_length(_BYTES_PER_ELEMENT))).data
        elif info.type is Type.RAW:
            value = self._parse_array(np.uint8)
        else:
            self.unread = flags
            return super().parse_R_object(references)
        return RObject(info, value, self.parse_R_object(references) if info.attributes else None)

    def parse_pairs(self, flags: int, references: list[RObject]) -> RObject:
        # A loop, as a workspace of many objects is one long pairlist and would pass for deep nesting.
        first, pairs = parse_r_object_info(flags), []
        while flags & 0xFF == Type.LIST.value:
            info = parse_r_object_info(flags)
            if info.attributes:
                self.parse_R_object(references)
            tag = self.parse_R_object(references) if info.tag else None
            pairs.append((tag and self.convert(tag).data, self.parse_R_object(references)))
            flags = self.parse_int()
        self.unread = flags
        if (rest := self.parse_R_object(references)).info.type is not Type.NILVALUE:
            pairs.append((None, rest))
        return RObject(first, pairs, None)

    def expand_altrep_to_object(self, info: RObject, state: RObject) -> tuple[RObjectInfo, Any]:
        name = get_altrep_name(RObject(info.info, [info.value[0][1]], None)).decode()
        if name in ("compact_intseq", "compact_realseq"):
            length, start, step = state.value
            self.sequences += abs(length)
            if not self.sequences <= _MAX_SEQUENCES:
                raise ValueError(
                    f"It declares a sequence of {length:,.0f} numbers; the limit is {_MAX_SEQUENCES:,} in all."
                )
            kind, dtype = (Type.INT, np.int32) if name == "compact_intseq" else (Type.REAL, np.float64)
            values = (start + step * np.arange(int(length))).astype(dtype)
        elif name == "deferred_string":
            numbers, scipen = (self.convert(part) for _, part in state.value)
            kind, values = Type.STR, character(as_character(x, scipen.data[0]) for x in numbers.data.tolist()).data
        elif name.startswith("wrap_"):
            wrapped = state.value[0][1] if state.info.type is Type.LIST else state.value[0]
            kind, values = wrapped.info.type, wrapped.value
        else:
            kind, values = Type.ALTREP, None
        return parse_r_object_info(kind.value), values

    def convert(self, parsed: RObject, depth: int = 0) -> RValue:
        check_depth(depth)
        parsed = parsed.referenced_object or parsed
        kind, data = parsed.info.type, parsed.value
        if kind is Type.SYM:
            return RValue("symbol", self.decode(data.value, data.info.gp << 12))
        if kind is Type.ENV:
            return self.convert_environment(parsed, depth)
        if kind not in _KINDS:
            return RValue("code")
        value = RValue(_KINDS[kind], data, self.convert_pairs(parsed.attributes, depth), bool(parsed.info.gp & S4_BIT))
        if kind is Type.VEC:
            value.data = [self.convert(element, depth + 1) for element in data]
        elif kind is Type.LIST:
            value.data = [self.convert(element, depth + 1) for _, element in data]
            value.attrs["names"] = character(name or "" for name, _ in data)
        elif kind is Type.REAL and "integer64" in value.attr("class"):
            value.kind, value.data = "integer64", data.view(np.int64)
        elif kind in (Type.REAL, Type.CPLX):
            missing_from_r(data.view(np.float64))
        return value

    def convert_pairs(self, pairs: RObject | None, depth: int) -> dict[str, RValue]:
        return {name: self.convert(element, depth + 1) for name, element in (pairs and pairs.value) or ()}

    def convert_environment(self, parsed: RObject, depth: int) -> RValue:
        # The parent is left alone: it often leads to a whole workspace.
        if id(parsed) not in self.environments:
            value = self.environments[id(parsed)] = RValue("environment", {}, locked=parsed.value.locked)
            for pairs in [parsed.value.frame, *(parsed.value.hash_table.value or ())]:
                value.data |= self.convert_pairs(pairs, depth)
        return self.environments[id(parsed)]


class _BinaryParser(_Limited):
    def __init__(self, stream: IO[bytes], order: str) -> None:
        super().__init__()
        self.stream, self.order = stream, order
        self.known_names: dict[int, tuple[bytes, list[str]]] = {}
        self.one_int, self.two_ints = struct.Struct(f"{order}i").unpack, struct.Struct(f"{order}2i").unpack

    def next_int(self) -> int:
        return self.one_int(self.stream.read(4))[0]

    def next_texts(self, count: int) -> Iterator[str | None]:
        names = self.many_names(count) if count > _MANY_NAMES and isinstance(self.stream, io.BytesIO) else None
        return self.each_text(count) if names is None else iter(names)

    def many_names(self, count: int) -> list[str] | None:
        """Take so many short ASCII texts at once. If any is of another kind, take none."""
        start = self.stream.tell()
        ahead = self.stream.read(count * _BYTES_PER_ELEMENT)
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

    def each_text(self, count: int) -> Iterator[str | None]:
        read, two_ints = self.stream.read, self.two_ints
        for _ in range(count):
            flags, length = two_ints(read(8))
            # Short ASCII names are nearly all there is. If one is cut off, the next read fails.
            if flags & ASCII_BIT and 0 <= length < _BYTES_PER_ELEMENT:
                yield read(length).decode("latin-1")
            else:
                yield None if length == -1 else self.decode(self.parse_string(length), flags)

    def parse_string(self, length: int) -> bytes:
        if len(text := self.stream.read(self.reserve(length, 1))) < length:
            raise EOFError
        return text

    def _parse_array_values(self, dtype: Any, length: int) -> np.ndarray:
        values = np.empty(length, dtype)
        stored = values.dtype.newbyteorder(self.order)  # type: ignore[arg-type]
        for start in range(0, length, step := _BLOCK // values.itemsize):
            block = values[start : start + step]
            if len(read := self.stream.read(block.nbytes)) < block.nbytes:
                raise EOFError
            block[:] = np.frombuffer(read, stored)
        return values


class _TextParser(_Limited, ParserASCII):
    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__()
        self.stream = stream

    def _readline(self) -> str:
        if not (line := self.stream.readline()):
            raise EOFError
        return line.decode("ascii").rstrip("\r\n")

    def _parse_array_values(self, dtype: Any, length: int) -> np.ndarray:
        if dtype is np.uint8:
            return np.array([int(self._readline(), 16) for _ in range(length)], dtype)
        return super()._parse_array_values(dtype, length)
