"""An R object held in Python, with no R behind it."""

import json
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

MAX_DEPTH = 100
NA_INTEGER = -(2**31)
# R has NA and NaN where NumPy has only NaN. The ordinary NaN stands for NA, as it does in pandas, and R's NaN gets a
# payload of its own, which copying, subsetting and h5ad all preserve.
_R_NA, _R_NAN, _KEPT_NAN = np.uint64(0x7FF00000000007A2), np.uint64(0x7FF8000000000000), np.uint64(0x7FF8000000000001)
R_NA = float(np.uint64(0x7FF80000000007A2).view(np.float64))
DTYPES = {
    "logical": "i4",
    "integer": "i4",
    "integer64": "i8",
    "double": "f8",
    "complex": "c16",
    "raw": "u1",
    "character": "O",
}


class NotCarriedError(TypeError):
    """The other language has no form for a value. The message says what the value is."""


@dataclass(eq=False)
class RValue:
    """An R object.

    ``data`` is a flat array for the kinds in ``DTYPES`` (missing text is ``None``), a list for "list", a dict for
    "environment" and a name for "symbol". "NULL" and "S4" have none, nor has "code", which stands for all the rest.
    """

    kind: str
    data: Any = None
    attrs: dict[str, "RValue"] = field(default_factory=dict)
    s4: bool = False
    locked: bool = False

    def attr(self, name: str) -> list[Any]:
        """List the elements of an attribute; an absent one has none."""
        data = self.attrs[name].data if name in self.attrs else None
        return data.tolist() if isinstance(data, np.ndarray) else data if isinstance(data, list) else []

    def element_names(self) -> list[str]:
        """Give the names of a list's elements, empty ones if it has none."""
        return self.attr("names") or [""] * len(self.data)

    def entries(self) -> dict[str, "RValue"]:
        """Give the named elements of a list or an environment."""
        return self.data if self.kind == "environment" else dict(zip(self.attr("names"), self.data or (), strict=False))

    def attrs_except(self, *names: str) -> dict[str, "RValue"]:
        """Give the other attributes."""
        return {name: value for name, value in self.attrs.items() if name not in names}


def character(values: Iterable[str | None], **attrs: RValue) -> RValue:
    """Make a character vector."""
    return RValue("character", np.fromiter(values, dtype=object), attrs)


def integer(values: Any) -> RValue:
    """Make an integer vector."""
    return RValue("integer", np.asarray(values, dtype=np.int32))


def named_list(entries: Mapping[str, RValue]) -> RValue:
    """Make a list with names."""
    return RValue("list", list(entries.values()), {"names": character(entries)} if entries else {})


def s4_class(name: str, package: str) -> RValue:
    """Make the class attribute of an S4 object."""
    return character([name], package=character([package]))


def s4_object(name: str, package: str, slots: Mapping[str, RValue]) -> RValue:
    """Make an instance of an S4 class."""
    return RValue("S4", None, {**slots, "class": s4_class(name, package)}, s4=True)


def missing_to_r(doubles: np.ndarray) -> None:
    """Give the NaNs of a native float64 array R's bit patterns, in place."""
    if _has_nan(doubles):
        missing, bits = np.isnan(doubles), doubles.view(np.uint64)
        bits[missing] = np.where(bits[missing] == _KEPT_NAN, _R_NAN, _R_NA)


def missing_from_r(doubles: np.ndarray) -> None:
    """Undo :func:`missing_to_r`. R's own NA is a signalling NaN, at which NumPy's arithmetic would warn."""
    if _has_nan(doubles):
        missing, bits = np.isnan(doubles), doubles.view(np.uint64)
        bits[missing] = np.where(bits[missing].astype(np.uint32) == _R_NA.astype(np.uint32), _R_NAN, _KEPT_NAN)


def _has_nan(doubles: np.ndarray) -> bool:
    return bool(np.isnan(doubles.max(initial=0)))


def report_loss(where: str, why: str) -> None:
    """Name something that does not arrive as it was."""
    warnings.warn(f"Not carried between R and Python: {where} ({why}).", UserWarning, stacklevel=2)


def check_depth(depth: int, limit: int = MAX_DEPTH) -> None:
    """Refuse nesting that no real annotation has."""
    if depth > limit:
        raise ValueError(f"Lists are nested more than {limit} deep, which is the limit. Flatten or remove them.")


def to_json(value: RValue) -> str:
    """Spell out an object that holds data only."""
    return json.dumps(_spell(value), sort_keys=True)


def from_json(text: str) -> RValue:
    """Undo :func:`to_json`. No text can make it produce code."""
    return _unspell(load_json(text), 0)


def load_json(text: str) -> Any:
    """Parse a record that travelled with the data."""
    try:
        return json.loads(text)
    except (RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"A record of R and Python types is damaged: {str(text)[:40]!r}. Remove it.") from error


def freeze_attrs(attrs: Mapping[str, RValue], where: str) -> dict[str, str]:
    """Spell out attributes, naming those that hold more than data."""
    frozen = {}
    for name, value in attrs.items():
        try:
            frozen[name] = to_json(value)
        except NotCarriedError as error:
            report_loss(f"attribute {name!r} of {where}", str(error))
    return frozen


def thaw_attrs(frozen: Mapping[str, str]) -> dict[str, RValue]:
    """Undo :func:`freeze_attrs`."""
    return {name: from_json(text) for name, text in frozen.items()}


def _spell(value: RValue) -> dict[str, Any]:
    data = value.data
    if value.kind in ("code", "environment"):
        raise NotCarriedError("it holds an R function, formula or environment")
    if value.kind == "list":
        data = [_spell(element) for element in data]
    elif value.kind in ("double", "complex"):
        doubles = data.astype(DTYPES[value.kind]).view(np.float64)
        data = doubles.astype(object)
        data[np.isnan(doubles) & (doubles.view(np.uint64) != _KEPT_NAN)] = None
        data = data.tolist()
    elif value.kind in DTYPES:
        data = data.tolist()
    spelled = {"attrs": {name: _spell(attr) for name, attr in value.attrs.items()}, "s4": value.s4}
    return {"kind": value.kind, "data": data} | {key: part for key, part in spelled.items() if part}


def _unspell(spelled: Mapping[str, Any], depth: int) -> RValue:
    check_depth(depth)
    kind, data = spelled["kind"], spelled["data"]
    if kind == "list":
        data = [_unspell(element, depth + 1) for element in data]
    elif kind in ("double", "complex"):
        doubles = np.array(data, dtype=np.float64)
        doubles.view(np.uint64)[np.isnan(doubles) & np.array([x is not None for x in data], dtype=bool)] = _KEPT_NAN
        data = doubles.view(DTYPES[kind])
    elif kind in DTYPES:
        data = np.array(data, dtype=DTYPES[kind])
    elif kind not in ("NULL", "S4", "symbol"):
        raise ValueError(f"A stored R object is of the unknown kind {kind!r}. Remove it from uns.")
    attrs = {name: _unspell(attr, depth + 1) for name, attr in spelled.get("attrs", {}).items()}
    return RValue(kind, data, attrs, s4=bool(spelled.get("s4")))
