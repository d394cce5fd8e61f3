"""Record in an object's history which files it was read from."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from anndata import AnnData

from .._store.encoding import FORMAT, FORMAT_KEY, is_encoded, is_remnant
from .._store.history import HISTORY_KEY, new_record, with_reading
from .._store.identity.checksums import with_checksums
from .._store.results import result_keys

Reader = TypeVar("Reader", bound=Callable[..., Any])

_FILE_OPTIONS = ("path", "obs", "genes")
_LARGEST_BACKED = 2**30
"""A larger file that is left on disk is not read through once more."""
_BLOCK = 2**24


def recorded(read: Reader) -> Reader:
    """Give what `read` returns a row in its history, with the SHA-256 of each file, which a second thread works out."""

    @wraps(read)
    def recording(path: Any, **options: Any) -> Any:
        if isinstance(path, Iterable) and not isinstance(path, str | bytes | Mapping | pd.DataFrame):
            # A generator can be gone through only once.
            path = path if hasattr(path, "read") else list(path)
        params = {name: _plain(value, name) for name, value in {"path": path, **options}.items()}
        files = [file for name in _FILE_OPTIONS for file in _files(params.get(name))]
        pool = ThreadPoolExecutor(1)
        try:
            digests = {file: pool.submit(_sha256, Path(file), bool(options.get("backed"))) for file in files}
            loaded = read(path, **options)
            if isinstance(loaded, AnnData):
                _record(loaded, new_record("read", params, files={file: job.result() for file, job in digests.items()}))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return loaded

    return cast("Reader", recording)


def _record(adata: AnnData, record: dict[str, Any]) -> None:
    history = adata.uns.get(HISTORY_KEY)
    if history is None or is_remnant(history) or (is_encoded(history) and history[FORMAT_KEY] <= FORMAT):
        results = [key for key in result_keys(adata) if adata.uns[key][FORMAT_KEY] <= FORMAT]
        entries = {key: with_checksums(adata, adata.uns[key]) for key in results}
        adata.uns = {**adata.uns, **entries, HISTORY_KEY: with_reading(adata, record)}


def _plain(value: Any, option: str) -> Any:
    """Give an argument in JSON types, and a file by its whole path. A table of samples is only named by its type."""
    if option in _FILE_OPTIONS and isinstance(value, str | PathLike):
        file = Path(value).expanduser()
        # genes= may name a column.
        return str(value) if option == "genes" and not file.exists() else str(file.absolute())
    if option == "genes" and isinstance(value, pd.DataFrame) and value.shape[1] == 2:
        value = value.set_index(value.columns[0]).iloc[:, 0]
    if option == "genes" and isinstance(value, Mapping | pd.Series):
        return {str(transcript): str(gene) for transcript, gene in value.items() if pd.notna(gene)}
    if isinstance(value, Mapping):
        return {str(name): _plain(item, option) for name, item in value.items()}
    if isinstance(value, list | tuple | pd.Index | np.ndarray):
        return [_plain(item, option) for item in value]
    return value if value is None or isinstance(value, str | int | float) else f"<{type(value).__name__}>"


def _files(value: Any) -> list[str]:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str) and Path(item).is_absolute()]


def _sha256(path: Path, backed: bool) -> str | None:
    if not path.is_file() or (backed and path.stat().st_size > _LARGEST_BACKED):
        return None
    digest = hashlib.sha256()
    with path.open("rb") as file:
        # Large blocks, since after each this thread must wait for the reader to let go of the interpreter.
        while block := file.read(_BLOCK):
            digest.update(block)
    return digest.hexdigest()
