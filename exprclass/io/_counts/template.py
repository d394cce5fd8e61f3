"""Read the files of a list that differ from the first in nothing but their numbers, without splitting them up."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from .._files import opened
from .._orientation import describes_genes, is_annotation
from .._text.numbers import is_number
from .layout import CountFile


@dataclass(frozen=True, eq=False)
class Template:
    """The text that the files share."""

    first: CountFile
    delimiter: str
    header: str | None
    labels: bytes
    """The start of each gene's line, up to the numbers that vary."""
    whole: bool
    """Whether fractions would be a surprise, and perhaps thousands separators."""

    @classmethod
    def of(cls, file: CountFile, path: Path) -> Self | None:
        """Make the template, if it reads the file itself rightly."""
        rows = file.rows
        if rows is None or len(rows) - len(file.var) not in (0, 1) or file.n_labels > min(file.columns):
            return None
        mark = rows.delimiter
        labels = [text.removesuffix(text.split(mark, file.n_labels)[-1]) for text in rows.texts[-len(file.var) :]]
        header = rows.texts[0].rstrip("\n") if len(rows) > len(file.var) else None
        whole = not file.is_estimated and bool((file.values == np.trunc(file.values)).all())
        template = cls(file, mark, header, "\n".join([*labels, ""]).encode(), whole)
        values = template.read(path)
        return template if values is not None and np.array_equal(values, file.values) else None

    def read(self, path: Path) -> np.ndarray | None:
        """Give a file's values. None if it is in any other way different, or doubtful."""
        from .._text.decimals import parse_labelled

        with opened(path) as stream:
            while stream.peek(1).startswith(b"#"):
                stream.readline()
            if self.header is not None and not self._fits(stream.readline().decode(errors="replace").rstrip("\r\n")):
                return None
            content = stream.read()
        content = content.replace(b"\r\n", b"\n") if content.endswith(b"\r\n") else content
        columns = np.array(self.first.columns) - self.first.n_labels
        rising = np.sort(columns)
        values = parse_labelled(content, self.labels, rising, self.first.width - self.first.n_labels, self.delimiter)
        if values is None or not (values >= 0).all() or (self.whole and (values != np.trunc(values)).any()):
            return None
        return values[:, np.searchsorted(rising, columns)]

    def _fits(self, header: str) -> bool:
        """Tell whether a header is the first file's, but for the name of its one sample."""
        start, _, title = header.rpartition(self.delimiter)
        renamed = len(self.first.columns) == 1 and start == (self.header or "").rpartition(self.delimiter)[0]
        title = title.strip('" ')
        return header == self.header or (
            renamed and not (is_annotation(title) or describes_genes(title) or is_number(title))
        )
