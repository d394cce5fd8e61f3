"""Keep out of files what R's free-form slots say of samples that have been removed.

Such a note cannot be subset, as nothing tells which of its parts belongs to whom. So it is marked when it arrives,
with a digest of the samples' names, and left out once the samples are others.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from anndata import AnnData

from ..._core.logging import logger
from ..._core.messages import listed

R_TYPES = "r_types"
Path: TypeAlias = tuple[str, ...]
"""The keys that lead from ``uns`` to a note, also through JSON text."""
_MARKS, _ORDER = "sample_notes", ".order"


def record_sample_notes(adata: AnnData, paths: Sequence[Path]) -> None:
    """Mark these notes as being about the samples that the object has now."""
    if paths:
        outermost = [path for path in dict.fromkeys(paths) if not any(path[:end] in paths for end in range(len(path)))]
        record = json.loads(adata.uns.get(R_TYPES, "{}")) | {_MARKS: {"samples": _digest(adata), "paths": outermost}}
        adata.uns[R_TYPES] = json.dumps(record, sort_keys=True)


def without_stale_notes(adata: AnnData) -> dict[str, Any]:
    """Give ``uns`` without the marked notes if the samples have changed, and without levels that no sample has."""
    uns = dict(adata.uns)
    try:
        record = json.loads(uns[R_TYPES])
    except (KeyError, RecursionError, TypeError, ValueError):
        return uns
    paths: list[Path] = []
    if _MARKS in record and record[_MARKS]["samples"] != _digest(adata):
        paths = [*map(tuple, record[_MARKS]["paths"]), (R_TYPES, _MARKS)]
        logger.warning(
            "Samples were removed or renamed, so these notes from R, which speak of single samples, are left out: %s.",
            listed(["$".join(path) for path in paths[:-1]], 20),
        )
    for label, column in record.get("obs", {}).get("columns", {}).items():
        if not set(column.get("levels", ())) <= {None, *map(str, _levels(adata, label))}:
            paths += [(R_TYPES, "obs", "columns", label, part) for part in ("levels", "attrs")]
    for path in paths:
        uns = _without(uns, path)
    return uns


def _levels(adata: AnnData, label: str) -> Sequence[object]:
    return getattr(adata.obs[label].dtype, "categories", ()) if label in adata.obs else ()


def _digest(adata: AnnData) -> str:
    return hashlib.sha256(json.dumps(sorted(adata.obs_names)).encode()).hexdigest()


def _without(entry: Any, path: Path) -> Any:
    """Copy as much as it takes to leave one entry out."""
    key, *rest = path
    if not isinstance(entry, Mapping) or key not in entry:
        return entry
    if rest and key == R_TYPES:
        return {**entry, key: json.dumps(_without(json.loads(entry[key]), tuple(rest)), sort_keys=True)}
    if rest:
        return {**entry, key: _without(entry[key], tuple(rest))}
    order = {_ORDER: [name for name in entry[_ORDER] if name != key]} if _ORDER in entry else {}
    return {name: part for name, part in entry.items() if name != key} | order
