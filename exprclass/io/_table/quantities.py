"""Tables with several columns for each sample, such as a signal and its detection p-value, or counts and TPM."""

import re
from collections import defaultdict
from collections.abc import Sequence

from .._orientation import describes_genes

# In the order in which they are preferred for X. From `_AUXILIARY` on, they are no expression values.
_QUANTITIES = {
    "counts": r"((raw|reads?|expected|est).?)?counts?|num.?reads",
    "signal": r"(avg.?)?signal|value",
    "": r"(?!)",
    "log_ratio": r"log(2|10)?.?ratio\)?",
    "normalized_counts": r"norm(ali[sz]ed)?.?counts?",
    "tpm": r"tpm",
    "fpkm": r"fpkm",
    "rpkm": r"rpkm",
    "cpm": r"cpm|rpm|reads_per_million\w*",
    "scaled_estimate": r"scaled.estimate",
    "intensity": r"(log(2|10)?.?)?intensity\)?",
    "coverage": r"coverage|median.length.normalized",
    "detection_p": r"detection(.?p.?val(ue)?s?|.?p|.?score)?",
    "p_value": r"p.?val(ue)?s?",
    "bead_stderr": r"bead.?std?(err|ev)",
    "n_beads": r"(avg.?)?nbeads",
    "n_arrays": r"narrays",
    "array_stdev": r"array.?stdev",
    "min_signal": r"min.?signal",
    "max_signal": r"max.?signal",
    "fpkm_low": r"(fpkm.)?conf.lo",
    "fpkm_high": r"(fpkm.)?conf.hi",
}
_ORDER = list(_QUANTITIES)
_AUXILIARY = _ORDER.index("detection_p")
_ANY = "|".join(f"(?P<{name}>{pattern})" for name, pattern in _QUANTITIES.items() if name)
# R and pandas number a title that repeats.
_ALONE = re.compile(rf"(?:{_ANY})(?P<number>\.+\d+)?", re.IGNORECASE)
_AFTER = re.compile(rf"(?P<sample>.+?)[-_.: ]+(?:{_ANY})", re.IGNORECASE)
_BEFORE = re.compile(rf"(?:{_ANY})[-_.: ]+(?P<sample>.+)", re.IGNORECASE)

Columns = dict[str, int]
"""Each sample's column."""


def quantity(title: str) -> str | None:
    """Name the quantity that a title stands for, if it says nothing else."""
    found = _ALONE.fullmatch(title)
    return _named(found) if found else None


def by_quantity(header: Sequence[str], kinds: Sequence[str] | None, columns: list[int]) -> dict[str, Columns]:
    """Sort columns by what they measure, with the best quantity for ``X`` first. Empty if there is just one.

    A p-value or the like that names no sample belongs to the one before it. The sample of a file that names none is "".
    """
    found: dict[str, Columns] = defaultdict(dict)
    sample = ""
    for column in columns:
        title = header[column]
        if kinds:
            sample, kind = title, quantity(kinds[column]) or re.sub(r"\W+", "_", kinds[column].lower()).strip("_")
        elif (alone := _ALONE.fullmatch(title)) and not (alone["number"] and _rank(_named(alone)) < _AUXILIARY):
            kind = _named(alone)
            sample = sample if _rank(kind) >= _AUXILIARY else ""
        elif named := _AFTER.fullmatch(title) or _BEFORE.fullmatch(title):
            sample, kind = named["sample"], _named(named)
        elif describes_genes(title):
            continue
        else:
            sample, kind = title, ""
        if sample in found[kind]:
            return {}
        found[kind][sample] = column
    kinds = sorted(found, key=lambda kind: (-len(found[kind]), _rank(kind)))
    for best in (kind for kind in kinds if _rank(kind) < _AUXILIARY):
        if others := [kind for kind in kinds if kind != best and found[kind].keys() >= found[best].keys()]:
            return {kind: found[kind] for kind in (best, *others)}
    return {}


def _named(found: re.Match[str]) -> str:
    return next(name for name in _ORDER if name and found[name])


def _rank(kind: str) -> int:
    return _ORDER.index(kind) if kind in _ORDER else _AUXILIARY - 1
