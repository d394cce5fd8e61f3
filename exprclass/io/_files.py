"""Files as such: their format by name, gzip, and replacing one without risk."""

import io
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING

from isal import igzip, isal_zlib

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_ENDINGS = re.compile(
    r"[._-]?(ReadsPerGene|Aligned)\..*$|(^|[._-])(quant(\.genes)?\.sf|abundance\.(tsv|h5)|(rsem\.)?(genes|isoforms)\.results)"
    r"(\.gz)?$|([._-](bam|sam|cram|sorted|htseq|dexseq|counts?|txt|tsv|tab|csv|out|sf|gz))+$",
    re.IGNORECASE,
)
_MOST_EXPANSION = 500
_ALWAYS_UNPACKED = 2**26
_BUFFER_BYTES = 2**18


def is_gzipped(path: Path) -> bool:
    """Tell from the name whether a file is compressed."""
    return path.suffix.lower() == ".gz"


def plain_name(path: Path) -> Path:
    """Give the file's name without its folder and ``.gz``."""
    return Path(path.stem if is_gzipped(path) else path.name)


def extension(path: Path) -> str:
    """Give the extension that names the format, in lower case and without its dot."""
    return plain_name(path).suffix.lower().removeprefix(".")


def stem(file: str) -> str:
    """Give a file's name without its folder, and without the endings that programs add to a sample's name."""
    return _ENDINGS.sub("", re.split(r"[/\\]", file)[-1])


def sample_names(files: Sequence[str]) -> list[str]:
    """Name samples after their files or, where those are named alike or not at all, after their folders."""
    parts = [re.split(r"[/\\]", file) for file in files]
    for names in (list(map(stem, files)), *([["", "", *path][depth] for path in parts] for depth in (-2, -3))):
        if all(names) and len(set(names)) == len(names):
            return names
    return list(files)


class _Unpacked(io.RawIOBase):
    """The content of a gzipped file, up to a size that no real table reaches."""

    def __init__(self, file: IO[bytes], path: Path) -> None:
        self.stream, self.name = igzip.IGzipFile(fileobj=file, mode="rb"), path.name
        self.room = max(_ALWAYS_UNPACKED, _MOST_EXPANSION * path.stat().st_size)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        size = self.stream.readinto(buffer)
        self.room -= size
        if self.room < 0:
            raise ValueError(
                f"{self.name} unpacks to over {_MOST_EXPANSION} times its size, the limit. If that is as it should be, "
                "unpack it first."
            )
        return size


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedReader]:
    """Open a file's content, gzipped or not."""
    try:
        with path.open("rb") as file:
            yield io.BufferedReader(_Unpacked(file, path), _BUFFER_BYTES) if is_gzipped(path) else file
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
def _draft_folder(target: Path) -> Iterator[Path]:
    """Make a folder beside the target. On Windows, a file from a private one stays private wherever it is moved."""
    folder = target.with_name(f".exprclass-{secrets.token_hex(8)}")
    folder.mkdir(0o700 if target.exists() and sys.platform != "win32" else 0o777)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft to write, which takes the place of `path`, gzipped if so named, only once it is whole."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path.name}: the folder {path.parent} does not exist.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"{path} is read-only.")
    with _draft_folder(target) as folder:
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
