"""Read R's serialization format, as "R Internals" (section 1.8) and R's serialize.c define it.

Functions and other code are stepped over, never kept or run. A workspace may hold anything beside the data, so what
passes a limit spoils only the object that it is part of.
"""

import codecs
import struct
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass
from typing import IO, TypeAlias

import numpy as np

from ..rvalue import DTYPES, RValue, character, check_depth, missing_from_r
from .sexp import ATTRIBUTES_BIT, KINDS, S4_BIT, TAG_BIT, Type
from .streams import BYTES_PER_ELEMENT, AsciiSource, BinarySource, Source
from .texts import as_character

MAX_SEQUENCES = 50_000_000
# A formula is as deep as it has terms, and R's own stack ends not far beyond this.
_MAX_CODE_DEPTH = 20_000
_PAIRS = (Type.LIST, Type.LANG, Type.CLOSURE, Type.PROMISE, Type.DOTS)
_CONSTANTS = (Type.GLOBALENV, Type.BASEENV, Type.EMPTYENV, Type.BASENAMESPACE, Type.UNBOUND, Type.MISSINGARG)
_CALLS = (Type.LANG, Type.LIST, Type.ATTRLANG, Type.ATTRLIST)

# Reading an item yields the reading of each item inside it, and is sent its value. So depth costs no Python stack.
_Reading: TypeAlias = Generator["_Reading", RValue, RValue]


@dataclass(frozen=True)
class _Deferred:
    """The elements of a vector that R stored as a rule, such as ``1:1e8``."""

    length: int
    expand: Callable[[], np.ndarray]


def unserialize(stream: IO[bytes], encoding: str = "utf-8") -> RValue:
    """Read one object. `encoding` is that of unmarked text, where the stream does not say."""
    value = _read(stream, encoding)
    _expand(_deferred(value), MAX_SEQUENCES)
    return value


def unserialize_workspace(stream: IO[bytes]) -> tuple[dict[str, RValue], dict[str, tuple[RValue, str]]]:
    """Read what ``save`` wrote. Gives the objects, and apart from them those that pass a limit, with the reason."""
    objects = _read(stream, "utf-8").entries()
    pending, refused = {}, {}
    for name, value in objects.items():
        try:
            pending[name] = _deferred(value)
        except ValueError as error:
            refused[name] = value, str(error)
    allowance = MAX_SEQUENCES
    for name in sorted(pending, key=lambda name: sum(vector.data.length for vector in pending[name])):
        try:
            allowance -= _expand(pending[name], allowance)
        except ValueError as error:
            refused[name] = objects[name], str(error)
    return {name: value for name, value in objects.items() if name not in refused}, refused


def _read(stream: IO[bytes], encoding: str) -> RValue:
    mark = stream.readline(3).rstrip()
    if mark not in (b"X", b"B", b"A"):
        raise ValueError("It was not written by R's save() or saveRDS().")
    source = (
        AsciiSource(stream, encoding) if mark == b"A" else BinarySource(stream, encoding, ">" if mark == b"X" else "=")
    )
    try:
        return _Parser(source).parse()
    except (struct.error, EOFError) as error:
        raise ValueError("It ends early: it is truncated, or declares more than it holds.") from error
    except (AttributeError, LookupError, OverflowError, TypeError) as error:
        raise ValueError(f"It is damaged, or holds a kind of object that only R can read ({error!r}).") from error


def _deferred(top: RValue) -> list[RValue]:
    """Check how deep the object is, and list its vectors that have yet to be spelled out."""
    found, seen, level, depth = [], {id(top)}, [top], 0
    while level:
        check_depth(depth := depth + 1)
        found += [value for value in level if isinstance(value.data, _Deferred)]
        inner = {id(part): part for value in level for part in _parts(value) if id(part) not in seen}
        seen.update(inner)
        level = list(inner.values())
    return found


def _parts(value: RValue) -> Iterator[RValue]:
    yield from value.attrs.values()
    if value.kind in ("list", "environment"):
        yield from value.data.values() if isinstance(value.data, Mapping) else value.data


def _expand(vectors: list[RValue], allowance: int) -> int:
    # Objects can share an environment, and with it a vector.
    vectors = [vector for vector in vectors if isinstance(vector.data, _Deferred)]
    if (length := sum(vector.data.length for vector in vectors)) > allowance:
        raise ValueError(f"It declares a sequence of {length:,} numbers; the limit is {MAX_SEQUENCES:,} in all.")
    for vector in vectors:
        vector.data = vector.data.expand()
    return length


class _Parser:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.references: list[RValue] = []
        self.doubles: list[RValue] = []

    def parse(self) -> RValue:
        self.header()
        stack, value = [self.item()], None
        while stack:
            try:
                stack.append(stack[-1].send(value))  # type: ignore[arg-type]
                value = None
                check_depth(len(stack), _MAX_CODE_DEPTH)
            except StopIteration as done:
                stack.pop()
                value = done.value
        for vector in self.doubles:
            if "integer64" in vector.attr("class"):
                vector.kind, vector.data = "integer64", vector.data.view(np.int64)
            else:
                missing_from_r(vector.data.view(np.float64))
        assert value
        return value

    def header(self) -> None:
        version, _written_by, _readable_from = (self.source.integer() for _ in range(3))
        if version not in (2, 3):
            raise ValueError(f"It is damaged, or of a format ({version}) that only R can read.")
        if version == 3:
            native = self.source.string(self.source.length(1)).decode("latin-1")
            if native and (name := codecs.lookup(native).name) != "ascii":
                self.source.encoding = name

    def item(self, flags: int | None = None) -> _Reading:
        flags = self.source.integer() if flags is None else flags
        code = flags & 0xFF
        if code == Type.NULL:
            return RValue("NULL")
        if code == Type.REFERENCE:
            return self.references[(flags >> 8 or self.source.integer()) - 1]
        if code == Type.SYMBOL:
            return self.remembered(RValue("symbol", next(self.source.texts(1))))
        if code in _CONSTANTS:
            return RValue("code")
        if code in (Type.NAMESPACE, Type.PACKAGE, Type.PERSISTENT):
            self.source.integer()
            list(self.source.texts(self.source.length(BYTES_PER_ELEMENT)))
            return self.remembered(RValue("code"))
        if code in _PAIRS:
            return (yield from self.pairs(flags))
        if code == Type.ENVIRONMENT:
            return (yield from self.environment())
        if code == Type.ALTREP:
            return (yield from self.compact(flags))
        value = yield from self.vector(code) if code in KINDS else self.code(code)
        return _completed(value, (yield self.item()) if flags & ATTRIBUTES_BIT else RValue("NULL"), flags)

    def remembered(self, value: RValue) -> RValue:
        self.references.append(value)
        return value

    def vector(self, code: int) -> _Reading:
        kind, source = KINDS[code], self.source
        if kind == "S4":
            return RValue(kind)
        if kind == "character":
            return character(source.texts(source.length(BYTES_PER_ELEMENT)))
        if kind != "list":
            value = RValue(kind, source.numbers(DTYPES[kind], source.length(np.dtype(DTYPES[kind]).itemsize)))
            if kind in ("double", "complex"):
                self.doubles.append(value)
            return value
        elements = []
        for _ in range(source.length(BYTES_PER_ELEMENT)):
            elements.append((yield self.item()))
        return RValue(kind, elements)

    def pairs(self, flags: int) -> _Reading:
        # A loop, as a workspace of many objects is one long pairlist and would pass for deep nesting.
        is_data, names, elements = flags & 0xFF == Type.LIST, [], []
        while flags & 0xFF in _PAIRS:
            self.source.reserve(1, BYTES_PER_ELEMENT)
            if flags & ATTRIBUTES_BIT:
                yield self.item()
            tag = (yield self.item()) if flags & TAG_BIT else RValue("NULL")
            names.append(tag.data if tag.kind == "symbol" else "")
            elements.append((yield self.item()))
            flags = self.source.integer()
        if (rest := (yield self.item(flags))).kind != "NULL":
            names.append("")
            elements.append(rest)
        return RValue("list", elements, {"names": character(names)}) if is_data else RValue("code")

    def environment(self) -> _Reading:
        value = self.remembered(RValue("environment", {}, locked=bool(self.source.integer())))
        # The parent is left alone: it often leads to a whole workspace.
        _parent = yield self.item()
        frame = yield self.item()
        hashed = yield self.item()
        _attributes = yield self.item()
        for pairs in [frame, *(hashed.data or ())]:
            value.data |= pairs.entries()
        return value

    def compact(self, flags: int) -> _Reading:
        """Read one of R's alternative representations of a vector."""
        name = (yield self.item()).data[0].data
        state = yield self.item()
        if name in ("compact_intseq", "compact_realseq"):
            value = _sequence("integer" if name == "compact_intseq" else "double", *state.data.tolist())
        elif name == "deferred_string":
            value = _deferred_text(*state.data)
        elif name.startswith("wrap_"):
            value = state.data[0]
        else:
            value = RValue("code")
        return _completed(value, (yield self.item()), flags)

    def code(self, code: int) -> _Reading:
        """Step over all else that is no data."""
        if code in (Type.SPECIAL, Type.BUILTIN, Type.CHAR):
            self.source.text(0, self.source.integer())
        elif code == Type.EXPRESSION:
            yield self.vector(Type.VECTOR)
        elif code == Type.BYTECODE:
            self.source.integer()
            yield self.bytecode()
        elif code in (Type.POINTER, Type.WEAKREF):
            self.remembered(RValue("code"))
            for _ in range(2 if code == Type.POINTER else 0):
                yield self.item()
        else:
            raise TypeError(f"type {code}")
        return RValue("code")

    def bytecode(self) -> _Reading:
        yield self.item()
        for _ in range(self.source.length(BYTES_PER_ELEMENT)):
            code = self.source.integer()
            yield self.bytecode() if code == Type.BYTECODE else self.compiled_call(code)
        return RValue("code")

    def compiled_call(self, code: int) -> _Reading:
        while code in (*_CALLS, Type.BCREPDEF):
            if code == Type.BCREPDEF:
                _place, code = self.source.integer(), self.source.integer()
            if code in (Type.ATTRLANG, Type.ATTRLIST):
                yield self.item()
            _tag = yield self.item()
            yield self.compiled_call(self.source.integer())
            code = self.source.integer()
        if code == Type.BCREPREF:
            self.source.integer()
        else:
            yield self.item()
        return RValue("code")


def _completed(value: RValue, attributes: RValue, flags: int) -> RValue:
    if value.kind != "code":
        value.attrs, value.s4 = attributes.entries(), bool(flags & S4_BIT)
    return value


def _sequence(kind: str, length: float, start: float, step: float) -> RValue:
    count = abs(int(length))
    return RValue(kind, _Deferred(count, lambda: (start + step * np.arange(count)).astype(DTYPES[kind])))


def _deferred_text(numbers: RValue, scipen: RValue) -> RValue:
    data = numbers.data

    def expand() -> np.ndarray:
        values = data.expand() if isinstance(data, _Deferred) else data
        return character(as_character(number, scipen.data[0]) for number in values.tolist()).data

    return RValue("character", _Deferred(data.length if isinstance(data, _Deferred) else len(data), expand))
