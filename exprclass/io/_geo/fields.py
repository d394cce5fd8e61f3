"""What GEO records about samples, as annotations."""

import re
from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from .._annotations import frame
from .._text.rows import Rows

Fields = dict[str, list[list[str]]]
"""For each field, every sample's entries."""
About = dict[str, dict[str, str]]

_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_COLON = re.compile(r":(?!//)")
_ALWAYS_IN_OBS = ("title", "source_name", "platform_id")


def described(
    samples: list[str], fields: Fields, series: Mapping[str, list[str]], rows: Rows
) -> tuple[pd.DataFrame, About]:
    """Give the samples' annotations, and the text about the series or common to all samples."""
    channels = {name: entries for name, entries in fields.items() if name.startswith("characteristics")}
    columns, common, varying = _characteristics(channels), {}, {}
    for field, by_sample in fields.items():
        if field in channels:
            continue
        name, cells = field.removesuffix("_ch1"), ["; ".join(entries) for entries in by_sample]
        if len(set(cells)) == 1 and name not in _ALWAYS_IN_OBS:
            common[name] = cells[0]
        else:
            varying[f"sample_{name}" if name in columns else name] = cells
    about = {"series": {name: "\n".join(cells) for name, cells in series.items()}, "samples": common}
    return frame(samples, (columns | varying).items(), rows, classes=True), about


def _characteristics(channels: Fields) -> dict[str, list[str]]:
    """Sort "key: value" entries by key. A sample that lacks one has the rest moved up, so their lines mean nothing."""
    columns: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    spelling: dict[str, str] = {}
    n_samples = 0
    for field, samples in channels.items():
        n_samples, channel = len(samples), field.removeprefix("characteristics").removesuffix("_ch1")
        for sample, entries in enumerate(samples):
            for entry in entries:
                for key, value in _pairs(entry):
                    columns[spelling.setdefault(key.lower(), key) + channel][sample].append(value)
    return {key: ["; ".join(values[sample]) for sample in range(n_samples)] for key, values in columns.items()}


def _pairs(entry: str) -> list[tuple[str, str]]:
    """Split at the marks outside brackets. Older series put several pairs in one entry: "age: 61; sex: F"."""
    entry = bare = entry.strip("; ")
    for _ in range(2):  # brackets inside brackets
        bare = _BRACKETS.sub(lambda found: "_" * len(found[0]), bare)
    for parts in ([found.span() for found in re.finditer(r"[^;]+", bare)], [(0, len(bare))]):
        colons = [(start, found.start(), end) for start, end in parts if (found := _COLON.search(bare, start + 1, end))]
        if len(colons) == len(parts):
            return [(entry[start:colon].strip(), entry[colon + 1 : end].strip()) for start, colon, end in colons]
    return [("characteristics", entry)]
