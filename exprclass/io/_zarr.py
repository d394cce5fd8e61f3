"""An AnnData in a Zarr folder."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import anndata
import orjson
from anndata import AnnData

from .._core.memory import require_memory
from ._hdf5 import DEEPEST

_DESCRIPTIONS = (".zarray", ".zmetadata", "zarr.json")
_BYTES_A_VALUE = 8


def read_zarr(path: Path) -> AnnData:
    """Check what the folder declares, and then leave it to anndata."""
    if not (path / "obs").is_dir():
        raise ValueError(f"{path.name} is no Zarr folder that holds an AnnData.")
    try:
        require_memory(_declared_bytes(path), f"Reading {path.name}", "Open it with anndata.experimental.read_lazy.")
        return anndata.read_zarr(path)
    except (LookupError, TypeError, RuntimeError, orjson.JSONDecodeError) as error:
        raise ValueError(f"{path.name} is incomplete or damaged ({error!r}). Copy it again.") from error


def _declared_bytes(path: Path) -> int:
    """Add up the arrays. Each may be described twice: by itself, and in a summary at the top."""
    apart, summarised, waiting = 0, 0, [(path, 0)]
    while waiting:
        folder, depth = waiting.pop()
        if depth > DEEPEST:
            raise ValueError(f"{path.name} nests groups more than {DEEPEST} deep, which is the limit.")
        if any(child.is_symlink() and child.is_dir() for child in folder.iterdir()):
            raise ValueError(f"{path.name} links to other folders. Copy them into it.")
        waiting += [(child, depth + 1) for child in folder.iterdir() if child.is_dir()]
        for file in (folder / name for name in _DESCRIPTIONS):
            size = _bytes_in(orjson.loads(file.read_bytes()), path) if file.is_file() else 0
            apart, summarised = (apart + size, summarised) if depth else (apart, summarised + size)
    return max(apart, summarised)


def _bytes_in(description: Any, path: Path) -> int:
    total, waiting = 0, [description]
    while waiting:
        entry = waiting.pop()
        if isinstance(entry, list):
            waiting += entry
        elif isinstance(entry, Mapping):
            if any(re.fullmatch(r"(\w+\.)?pickle", str(entry.get(key))) for key in ("id", "name")):
                raise ValueError(f"{path.name} holds pickled objects, which could run any code, and is not opened.")
            if "shape" in entry and ("chunks" in entry or "chunk_grid" in entry):
                total += _BYTES_A_VALUE * math.prod(entry["shape"])
            waiting += entry.values()
    return total
