"""Fetch study files into the cache, and read the R files among them.

The R readers are imported on use, so that the embedded data load without them.
"""

import os
import time
from http import HTTPStatus
from pathlib import Path
from typing import Any

import pooch
from anndata import AnnData

from ._sources import SOURCES

_TIMEOUT = 30
"""Seconds without an answer."""
_PAUSES = (0.5, 2)
"""Seconds before each further try."""
_TRY_LATER = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


def fetch(*names: str) -> list[Path]:
    """Give the path of each file in the cache, downloading those that are absent or damaged.

    The cache may be several folders, which are searched in turn. Only a download writes, and into the first.
    """
    named = filter(None, os.environ.get("EXPRCLASS_DATA", "").split(os.pathsep))
    folders = [Path(folder).expanduser().absolute() for folder in named] or [pooch.os_cache("exprclass")]
    found = {name: next(filter(_is_sound, (folder / name for folder in folders)), None) for name in names}
    cache, wanted = folders[0], [name for name in names if found[name] is None]
    for done, name in enumerate(wanted):
        source = SOURCES[name]
        for pause in (*_PAUSES, None):
            try:
                pooch.retrieve(source.folder + name, source.sha256, fname=name, path=cache, downloader=_download)
                break
            # pooch reports a download with the wrong checksum as a ValueError.
            except (OSError, ValueError) as error:
                if pause is None or not _may_pass(error):
                    raise OSError(_by_hand(wanted[done:], cache, error)) from error
                time.sleep(pause)
    return [found[name] or cache / name for name in names]


def read_objects(path: Path) -> dict[str, Any]:
    """Read the matrices, lists and data frames of an R workspace."""
    import rdata

    return rdata.read_rda(path, default_encoding="utf-8")


def read_eset(path: Path) -> AnnData:
    """Read the ExpressionSet of an R workspace."""
    from ..io._rdata import read_rdata

    return read_rdata(path)


def _download(url: str, draft: str, registry: object) -> None:
    # pooch's draft is private. A new file has the permissions that the user gives any other, so a cache can be shared.
    Path(draft).unlink(missing_ok=True)
    pooch.HTTPDownloader(progressbar=True, timeout=_TIMEOUT)(url, draft, registry)


def _may_pass(error: Exception) -> bool:
    """Tell a fault that another try may not meet: not a page that is gone, or a cache that cannot be written."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status is None:
        return getattr(error, "errno", None) is None
    return status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _TRY_LATER


def _is_sound(path: Path) -> bool:
    return path.is_file() and pooch.file_hash(str(path)) == SOURCES[path.name].sha256


def _by_hand(names: list[str], cache: Path, error: Exception) -> str:
    lines = [
        f"  {SOURCES[name].folder}{name}\n    as {cache / name}"
        + (" (the file now there has the wrong checksum)" if (cache / name).exists() else "")
        for name in names
    ]
    return "\n".join(
        [
            f"Could not download {names[0]} into {cache}. To work offline, save",
            *lines,
            "or set the environment variable EXPRCLASS_DATA to a folder that holds the files.",
            f"Cause: {error}",
        ]
    )
