"""The options of ``ec.read``, and text files opened according to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal

import pandas as pd

from ._cls import cls_delimiter
from ._files import extension
from ._text.rows import Rows, as_rows, read_lines

File = str | PathLike[str]

_FOR_SOME_FORMATS = ("samples", "annotations", "values", "genes", "name", "assay", "strand", "backed")


@dataclass(frozen=True, eq=False)
class Options:
    """The arguments of ``ec.read``."""

    samples: str | None
    annotations: Sequence[str]
    values: Sequence[str]
    genes: File | pd.DataFrame | pd.Series | Mapping[str, str] | None
    name: str | None
    assay: str | None
    strand: str | None
    codes: str | None
    decimal: str | None
    encoding: str | Mapping[str, str]
    backed: Literal["r", "r+"] | None
    one_file: bool

    def encoding_of(self, path: Path) -> str:
        """Give a file's encoding."""
        if isinstance(self.encoding, str):
            return self.encoding
        return next((name for file, name in self.encoding.items() if Path(file).name == path.name), "utf-8")

    def rows(self, path: Path, source: str | None = None) -> Rows:
        """Open a text file. Errors call it `source`, or else by its name."""
        # One encoding for several files could garble the others.
        named = {} if isinstance(self.encoding, str) else {str(file): name for file, name in self.encoding.items()}
        lines = read_lines(
            path, self.encoding_of(path), repr("cp1252" if self.one_file else named | {path.name: "cp1252"})
        )
        delimiter = cls_delimiter(lines) if extension(path) == "cls" else None
        return as_rows(source or path.name, lines, self.decimal, delimiter)

    def allow(self, what: str, *allowed: str) -> None:
        """Refuse an option that would have no effect."""
        for option in _FOR_SOME_FORMATS:
            value = getattr(self, option)
            if option not in allowed and value is not None and not (isinstance(value, list) and not value):
                raise ValueError(f"{option}= does not apply to {what}. Leave it out.")


def existing(file: File) -> Path:
    """Give the path of a file, or of a Zarr folder."""
    path = Path(file).expanduser()
    if path.is_dir() and extension(path) != "zarr":
        example = next((f"*/{name}" for name in ("quant.sf", "abundance.tsv") if any(path.glob(f"*/{name}"))), "*.txt")
        raise IsADirectoryError(
            f"{path} is a folder. For the files in it, pass sorted(Path(folder).glob({example!r}))."
        )
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path.absolute()}.")
    return path
