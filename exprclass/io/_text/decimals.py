"""Rows of decimal text to floats, each the very float that Python's ``float`` gives.

A row with anything unusual in it is only flagged: the caller reads it the slow way, and words the error.
"""

from fractions import Fraction
from functools import cache

import numpy as np

from ..._core import compiled

_REACH = 280  # powers of ten within which no result is subnormal or overflows
LONGEST_WORD = 8
_QUOTE, _MINUS, _PLUS, _ZERO, _E, _NEWLINE = b'"-+0e\n'
_u = np.uint64


def parse_rows(
    rows: list[str],
    columns: np.ndarray,
    width: int,
    *,
    delimiter: str,
    decimal: str,
    missing: list[str],
    out: np.ndarray,
) -> np.ndarray:
    """Fill `out` from these ascending columns of rows that each end in a newline, and tell which rows were read.

    `missing` lists lower-case words of up to eight characters that stand for NaN.
    """
    text = np.frombuffer("".join(rows).encode("ascii", "replace"), np.uint8)
    ends = np.cumsum([0, *map(len, rows)], dtype=np.uint64)
    return _parse(text, ends, columns, width, delimiter, decimal, missing, out)


def parse_labelled(content: bytes, labels: bytes, columns: np.ndarray, width: int, delimiter: str) -> np.ndarray | None:
    """Read lines that start with these labels, given one a line, and go on with `width` cells. None if any does not."""
    out = np.empty((labels.count(b"\n"), len(columns)))
    text, ends = np.empty(len(content), np.uint8), np.zeros(len(out) + 1, np.uint64)
    text_in, labels_in = np.frombuffer(content, np.uint8), np.frombuffer(labels, np.uint8)
    if not content.endswith(b"\n") or not _drop_labels(text_in, labels_in, text, ends):
        return None
    text.flags.writeable = False  # as for `parse_rows`, so that one compiled loop serves both
    return out if _parse(text, ends, columns, width, delimiter, ".", [], out).all() else None


def _parse(
    text: np.ndarray,
    ends: np.ndarray,
    columns: np.ndarray,
    width: int,
    delimiter: str,
    decimal: str,
    missing: list[str],
    out: np.ndarray,
) -> np.ndarray:
    wanted = np.zeros(width, np.bool_)
    wanted[columns] = True
    words = np.array([int.from_bytes(word.encode()) for word in missing], np.uint64)
    read = np.zeros(len(out), np.bool_)
    _parse_rows(text, ends, wanted, ord(delimiter), ord(decimal), words, *_powers_of_ten(), out, read)
    return read


@cache
def _powers_of_ten() -> tuple[np.ndarray, np.ndarray]:
    """Give each power's leading 128 bits, and as floats the power itself and the weight of those bits."""
    bits, floats = [], []
    for exponent in range(-_REACH, _REACH + 1):
        power = Fraction(10) ** exponent
        weight = Fraction(2) ** int(np.frexp(float(power))[1])
        bits.append(divmod(int(power / weight * 2**128), 2**64))
        floats.append((float(power), float(weight)))
    return np.array(bits, np.uint64), np.array(floats)


@compiled.part
def _high_word(a: np.uint64, b: np.uint64) -> np.uint64:
    half, mask = _u(32), _u(0xFFFFFFFF)
    first = (a >> half) * (b & mask) + ((a & mask) * (b & mask) >> half)
    second = (a & mask) * (b >> half) + (first & mask)
    return (a >> half) * (b >> half) + (first >> half) + (second >> half)


@compiled.part
def _long_product(digits: np.uint64, upper: np.uint64, lower: np.uint64, weight: float) -> float:
    """Round digits x power from 128 bits of the product (Eisel and Lemire's way). NaN where those cannot tell."""
    shift, step = _u(0), _u(32)
    while step:
        move = step if digits >> (_u(64) - step) == _u(0) else _u(0)
        digits, shift, step = digits << move, shift + move, step >> _u(1)
    carried = _high_word(digits, lower)
    low = digits * upper + carried
    high = _high_word(digits, upper) + _u(low < carried)
    half = _u(512) << (high >> _u(63))
    dropped = high & (half + half - _u(1))
    if (dropped == half and low == _u(0)) or (dropped == half - _u(1) and low >= ~_u(1)):
        return np.nan
    return float(high | _u(1)) * weight / float(_u(1) << shift)


@compiled.loop
def _drop_labels(content: np.ndarray, labels: np.ndarray, text: np.ndarray, ends: np.ndarray) -> bool:
    one, at, label, filled = _u(1), _u(0), _u(0), _u(0)
    for row in range(1, len(ends)):
        if at == _u(len(content)):
            return False
        while labels[label] != _NEWLINE:
            if content[at] != labels[label]:
                return False
            at, label = at + one, label + one
        while content[at] != _NEWLINE:
            text[filled] = content[at]
            at, filled = at + one, filled + one
        text[filled] = _NEWLINE
        at, label, filled = at + one, label + one, filled + one
        ends[row] = filled
    return bool(at == _u(len(content)))


@compiled.loop
def _parse_rows(
    text: np.ndarray,
    ends: np.ndarray,
    wanted: np.ndarray,
    delimiter: int,
    decimal: int,
    words: np.ndarray,
    bits: np.ndarray,
    floats: np.ndarray,
    out: np.ndarray,
    read: np.ndarray,
) -> None:
    one = _u(1)
    for row in range(len(out)):
        at, last, filled, good = ends[row], ends[row + 1] - one, 0, True
        for column in range(len(wanted)):
            if at > last:
                good = False
                break
            quoted = text[at] == _QUOTE
            at += _u(quoted)
            if wanted[column]:
                start = at
                negative = text[at] == _MINUS
                at += _u(negative)
                digits, first, exponent = _u(0), at, 0
                while _u(text[at] - _ZERO) < _u(10):
                    good &= bool(digits < _u(10**18))
                    digits, at = digits * _u(10) + _u(text[at] - _ZERO), at + one
                whole = at > first
                if whole and text[at] == decimal:
                    at += one
                    while _u(text[at] - _ZERO) < _u(10):
                        good &= bool(digits < _u(10**18))
                        digits, at, exponent = digits * _u(10) + _u(text[at] - _ZERO), at + one, exponent - 1
                if whole and text[at] | 32 == _E:
                    sign = -1 if text[at + one] == _MINUS else 1
                    at += one + _u(sign < 0 or text[at + one] == _PLUS)
                    power, first = 0, at
                    while _u(text[at] - _ZERO) < _u(10) and power < 1000:
                        power, at = power * 10 + text[at] - _ZERO, at + one
                    good &= at > first
                    exponent += sign * power
                if not whole:
                    word, at, value = _u(0), start, np.nan
                    while at < last and text[at] != delimiter and text[at] != _QUOTE:
                        letter = text[at] | 32 if 65 <= text[at] <= 90 else text[at]
                        word, at = word << _u(8) | _u(letter), at + one
                    known = False
                    for missing in words:
                        known |= word == missing
                    good &= known and at - start <= _u(LONGEST_WORD)
                elif digits <= _u(2**53) and -22 <= exponent <= 0:
                    # Both are exact floats, so their quotient is rounded once.
                    value = np.int64(digits) / floats[_REACH - exponent, 0]
                elif digits and abs(exponent) <= _REACH:
                    index = _REACH + exponent
                    value = _long_product(digits, bits[index, 0], bits[index, 1], floats[index, 1])
                    good &= value == value
                else:
                    value = 0.0
                    good &= digits == _u(0)
                out[row, filled] = -value if negative else value
                filled += 1
            else:
                while at < last and text[at] != _QUOTE and (quoted or text[at] != delimiter):
                    at += one
            if quoted:
                good &= text[at] == _QUOTE
                at += _u(good)
            if not good or (text[at] != delimiter and at != last):
                good = False
                break
            at += one
        while at < last and text[at] == delimiter:
            at += one
        read[row] = good and at >= last
