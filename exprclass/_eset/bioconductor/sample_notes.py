"""Find the parts of R's free-form slots that speak of single samples, so that they can stay behind with them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from anndata import AnnData

from ..._store.identity.r_notes import R_TYPES, Path, record_sample_notes
from ..rvalue import RValue, from_json, load_json
from ..types.values import ORDER, R_OBJECT, value_to_r

_FREE_FORM = (("ExpressionSet", "experimentData"), ("SummarizedExperiment", "metadata"))
_WORD = re.compile(r"[^\W_]+")


def mark_sample_notes(adata: AnnData) -> None:
    """Record which notes and attributes name a sample, or have one element for each."""
    notes = [note for key, part in _FREE_FORM for note in _entries(adata.uns.get(key, {}).get(part, {}), (key, part))]
    tables = {
        (R_TYPES, "obs"): load_json(adata.uns.get(R_TYPES, "{}")).get("obs", {}),
        ("ExpressionSet", R_TYPES, "protocol"): load_json(adata.uns.get("ExpressionSet", {}).get(R_TYPES, "{}")).get(
            "protocol", {}
        ),
    }
    notes += [note for path, record in tables.items() for note in _attributes(record, path)]
    samples = _Samples(adata) if notes else None
    record_sample_notes(adata, [path for path, value in notes if samples and samples.are_in(value)])


def _entries(entry: Any, path: Path) -> Iterator[tuple[Path, RValue]]:
    if not isinstance(entry, Mapping) or R_OBJECT in entry:
        yield path, value_to_r(entry, path[-1])[0]
        return
    keys = [key for key in entry if key != ORDER]
    # A list by sample goes as a whole; the fields of the slot itself have fixed names.
    if len(path) > 2:
        yield path, RValue("symbol", "\n".join(keys))
    for key in keys:
        yield (*path, key), RValue("symbol", key)
        yield from _entries(entry[key], (*path, key))


def _attributes(record: Mapping[str, Any], path: Path) -> Iterator[tuple[Path, RValue]]:
    """List the attributes of a table and its columns, such as the rows that ``na.omit`` took out."""
    for name, text in record.get("attrs", {}).items():
        if name != "class":
            yield (*path, "attrs", name), from_json(text)
    for kind in ("columns", "matrices"):
        for label, column in record.get(kind, {}).items():
            yield from _attributes(column, (*path, kind, label))


class _Samples:
    def __init__(self, adata: AnnData) -> None:
        self.count = adata.n_obs
        self.names = set(adata.obs_names)
        # A number in running text is hardly ever a sample.
        self.phrases = {tuple(_WORD.findall(name)) for name in self.names if not name.isdigit()} - {()}
        self.sizes = set(map(len, self.phrases))

    def are_in(self, value: RValue) -> bool:
        sized = isinstance(value.data, np.ndarray | list)
        if sized and self.count > 1 and self.count in (value.attr("dim") or [len(value.data)]):
            return True
        texts = [value.data] if value.kind == "symbol" else value.data if value.kind == "character" else ()
        if any(map(self._named_in, filter(None, texts))):
            return True
        attrs = value.attrs_except("class", "dim", ".__classVersion__").values()
        return any(map(self.are_in, [*attrs, *(value.data if value.kind == "list" else ())]))

    def _named_in(self, text: str) -> bool:
        words = tuple(_WORD.findall(text))
        runs = (words[start : start + size] for size in self.sizes for start in range(len(words)))
        return text in self.names or not self.phrases.isdisjoint(runs)
