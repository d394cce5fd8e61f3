"""R's plain objects (vectors, matrices and data frames) as tables that may hold values or annotations."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ..._eset.bioconductor.assays import matrix_names, matrix_shape
from ..._eset.bioconductor.containers import is_container
from ..._eset.rvalue import DTYPES, RValue, character
from ..._eset.types.frames import as_frame, frame_from_r, own_row_names, row_count
from .._orientation import heads_names, is_annotation

# Words in the name of an object or of its columns that tell what its rows are.
_OF_SAMPLES = re.compile(
    r"samples?|patients?|subjects?|pheno\w*|pdata|coldata|clin\w*|demo\w*|targets|design|y|cl|class\w*|labels?|groups?"
    r"|condition|outcome|response|surv\w*|subtype|diagnosis|treatment|tissue|batch|age|sex|gender|stage|grade"
)
_OF_GENES = re.compile(
    r"gene\w*|gnames|probe\w*|features?|fdata|rowdata|symbol|entrez\w*|ensembl\w*|biotype|chr|chrom\w*"
)
_MAX_NUMERIC_ANNOTATIONS = 50
_MAX_TITLES = 200


@dataclass(eq=False)
class Table:
    """A vector, matrix or data frame, under the name that R has for it."""

    label: str
    value: RValue

    @classmethod
    def of(cls, label: str, value: RValue) -> "Table | None":
        """Give ``None`` for any other object."""
        plain = value.kind in DTYPES and len(value.attr("dim")) in (0, 2)
        tabular = plain or as_frame(value) is not None or matrix_shape(value)
        return cls(label, value) if tabular and not is_container(value) else None

    @cached_property
    def frame(self) -> RValue | None:
        """The data frame, if it is one."""
        return as_frame(self.value)

    @cached_property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        if self.frame is not None:
            return row_count(self.frame), len(self.frame.data)
        return matrix_shape(self.value) or (len(self.value.data), 1)

    @cached_property
    def titles(self) -> list[str] | None:
        """The names of the columns."""
        return matrix_names(self.value)[1] if self.frame is None else list(map(str, self.frame.attr("names")))

    @cached_property
    def numeric(self) -> Sequence[int]:
        """The columns that could hold expression values."""
        if self.frame is None:
            numbers = self.value.kind in ("integer", "double", "S4") and matrix_shape(self.value)
            return range(self.shape[1] if numbers and "Surv" not in self.value.attr("class") else 0)
        return [
            place
            for place, (title, column) in enumerate(zip(self.titles or (), self.frame.data, strict=True))
            if are_numbers(column) and not (is_annotation(title) or heads_names(title))
        ]

    @property
    def n_values(self) -> int:
        """How many expression values it could hold. One number among several annotations is one more of them."""
        return 0 if len(self.numeric) == 1 and self.shape[1] > 2 else self.shape[0] * len(self.numeric)

    @property
    def is_mostly_numbers(self) -> bool:
        """Tell a table of measurements from a typical table of annotations."""
        return len(self.numeric) >= max(2, self.shape[1] / 2) and self.shape[0] > 1

    @cached_property
    def own_names(self) -> list[str] | None:
        """The names of the rows, unless R only numbers them."""
        if self.frame is not None:
            return own_row_names(self.frame)
        names = matrix_names(self.value)[0] or self.value.attr("names")
        return None if only_number(names) else list(map(str, names))

    @cached_property
    def described(self) -> pd.DataFrame:
        """All columns, as annotations."""
        return self.columns(range(self.shape[1]))

    def columns(self, places: Sequence[int]) -> pd.DataFrame:
        """Convert these columns. The index holds the rows' own names, or else counts from 0."""
        short = self.label.rpartition("$")[2] or "class"
        if self.frame is not None:
            titles, columns = self.titles or [], [self.frame.data[place] for place in places]
        elif matrix_shape(self.value):
            titles = self.titles or [f"{short}.{place + 1}" if self.shape[1] > 1 else short for place in places]
            columns = [RValue(self.value.kind, column) for column in self.value.data.reshape(self.shape[::-1])]
        else:
            titles, columns = [short], [RValue(self.value.kind, self.value.data, self.value.attrs_except("names"))]
        frame = RValue("list", columns, {"names": character(titles[place] for place in places)})
        names = list(map(str, self.own_names or range(self.shape[0])))
        table, _ = frame_from_r(frame, names, {}, self.label or "the table")
        return table if self.own_names else table.reset_index(drop=True)

    def subject(self) -> str | None:
        """Tell from its name, or else from those of its columns, whether the rows are "samples" or "genes"."""
        titles = [title for place, title in enumerate(self.titles or ()) if place < _MAX_TITLES]
        for texts in ([self.label.rpartition("$")[2]], titles):
            if subject := subject_of(texts):
                return subject
        return None

    def can_annotate(self, values: "Table") -> bool:
        """Tell whether this could describe the rows or columns of `values`, rather than being other values."""
        if self.value.kind == "S4" and self.frame is None:
            return False
        if not self.is_mostly_numbers:
            return True
        if len(self.numeric) > _MAX_NUMERIC_ANNOTATIONS or self.shape == values.shape:
            return False
        if set(self.titles or ()) & set(values.titles or ()):
            return False
        beside_matrix = self.frame is not None and values.frame is None
        return beside_matrix or self.subject() is not None or self.shape[0] == min(values.shape) < max(values.shape) / 2


def only_number(names: Iterable[str]) -> bool:
    """Tell R's default names, such as V1, V2, V3, which say no more than the order."""
    return all(name in (f"{place}", f"V{place}", f"X{place}") for place, name in enumerate(names, 1))


def subject_of(texts: Sequence[str]) -> str | None:
    """Tell from their words whether titles speak of "samples" or of "genes"."""
    words = [word for text in texts for word in re.split(r"[\W_\d]+", text.lower())]
    of_samples, of_genes = (sum(map(bool, map(pattern.fullmatch, words))) for pattern in (_OF_SAMPLES, _OF_GENES))
    return None if of_samples == of_genes else "samples" if of_samples > of_genes else "genes"


def are_numbers(column: RValue) -> bool:
    """Tell a column of plain numbers from one of dates, a factor or a matrix."""
    plain = "dim" not in column.attrs and column.attr("class") in ([], ["AsIs"])
    return plain and column.kind in ("integer", "double")
