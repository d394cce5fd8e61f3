"""Files as such: their format by name, gzip, and replacing one without risk."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, cast

from isal import igzip, isal_zlib


def is_gzipped(path: Path) -> bool:
    """Tell from the name whether a file is compressed."""
    return path.suffix.lower() == ".gz"


def plain_name(path: Path) -> Path:
    """Give the file's name without its folder and ``.gz``."""
    return Path(path.stem if is_gzipped(path) else path.name)


def extension(path: Path) -> str:
    """Give the extension that names the format, in lower case and without its dot."""
    return plain_name(path).suffix.lower().removeprefix(".")


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Open a file's content, gzipped or not."""
    try:
        with igzip.open(path) if is_gzipped(path) else path.open("rb") as stream:
            yield cast("IO[bytes]", stream)
    except (EOFError, igzip.BadGzipFile, isal_zlib.error) as error:
        raise ValueError(
            f"{path.name} is cut short, damaged or not gzipped ({error}). Copy it again, or drop .gz from its name if "
            "it is already unpacked."
        ) from None


@contextmanager
def unzipped(path: Path) -> Iterator[Path]:
    """Give a file that holds the content uncompressed, for readers that jump about in it."""
    if not is_gzipped(path):
        yield path
        return
    with TemporaryDirectory() as folder:
        plain = folder / plain_name(path)
        with opened(path) as source, plain.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield plain


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft to write, which takes the place of `path`, gzipped if so named, only once it is whole."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path.name}: the folder {path.parent} does not exist.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"{path} is read-only.")
    with TemporaryDirectory(dir=target.parent, prefix=".exprclass-") as folder:
        draft = folder / plain_name(path)
        yield draft
        if is_gzipped(path):
            plain, draft = draft, Path(folder, path.name)
            with plain.open("rb") as source, igzip.IGzipFile(draft, "wb", mtime=0) as packed:
                shutil.copyfileobj(source, packed)
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
