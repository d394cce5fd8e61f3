"""R's plain objects: a matrix or data frame of values, and the tables and labels that were saved beside it."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from .._core.logging import logger
from .._core.messages import listed
from .._eset.assays import assay_from_r, matrix_names, matrix_shape
from .._eset.containers import is_container
from .._eset.frames import as_frame, frame_from_r, own_row_names, row_count, row_names
from .._eset.rvalue import DTYPES, RValue, character
from .._eset.vectors import vector_from_r
from ._annotations import assemble
from ._orientation import find_samples, heads_names, is_annotation, squeezed
from ._strays import Claims, set_aside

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
_CHANCE_MATCHES = 0.1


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
            if _are_numbers(column) and not (is_annotation(title) or heads_names(title))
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
        return None if _only_number(names) else list(map(str, names))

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
            if subject := _subject(texts):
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


def table_to_anndata(table: Table, beside: Sequence[Table], samples: str | None, claims: Claims) -> AnnData:
    """Convert the values, either way round."""
    source = table.label or "the table"
    if claims.annotations or claims.values:
        claims.check(source, [*(table.titles or ()), *(table.own_names or ()), *_cells(table)])
    x, corner, by_row, by_column = _split(table, claims)
    axes = [by_row, by_column]
    fitting = [
        (other, axis, rows)
        for other in beside
        if other.shape[0] > 1 and other.can_annotate(table)
        for axis, rows in _fits(other, axes)
    ]
    samples = samples or _find_samples(table, corner, axes, fitting, claims.known)
    for other, axis, rows in fitting:
        axes[axis] = _joined(axes[axis], other, rows)
    by_row, by_column = (_numbered(axis) for axis in axes)
    obs, var = (by_row, by_column) if samples == "rows" else (by_column, by_row)
    if not obs.index.is_unique:
        logger.warning("read: the samples' names repeat, so they are numbered, and kept as they were in obs['name'].")
        obs = obs.assign(name=pd.Categorical(obs.index)).set_axis(make_index_unique(obs.index))
    if not isinstance(x, np.ndarray):
        return assemble(x.T.tocsr() if samples == "rows" else x, obs, var)
    adata = assemble(np.ascontiguousarray(x.T) if samples == "rows" else x, obs, var)
    return set_aside(adata, source, claims, genes_in_columns=samples == "rows")


def _cells(table: Table) -> list[str]:
    """Give the text of a data frame, in which its rows may be named."""
    columns = table.frame.data if table.frame else ()
    return [
        cell for column in columns for cell in (column.data if column.kind == "character" else column.attr("levels"))
    ]


def _are_numbers(column: RValue) -> bool:
    plain = "dim" not in column.attrs and column.attr("class") in ([], ["AsIs"])
    return plain and column.kind in ("integer", "double")


def _subject(texts: Sequence[str]) -> str | None:
    words = [word for text in texts for word in re.split(r"[\W_\d]+", text.lower())]
    of_samples, of_genes = (sum(map(bool, map(pattern.fullmatch, words))) for pattern in (_OF_SAMPLES, _OF_GENES))
    return None if of_samples == of_genes else "samples" if of_samples > of_genes else "genes"


def _split(table: Table, claims: Claims) -> tuple[np.ndarray, str, pd.DataFrame, pd.DataFrame]:
    """Give the values as columns x rows, the title above the names, and the annotations of rows and of columns."""
    titles, annotations = table.titles or [], claims.annotations
    if table.frame is None:
        x, _ = assay_from_r(RValue(table.value.kind, table.value.data, _matrix_attrs(table.value)), {}, "the matrix")
        by_row, by_column = (
            pd.DataFrame(index=pd.Index(names) if names else pd.RangeIndex(length))
            for names, length in zip(matrix_names(table.value), table.shape, strict=True)
        )
        return x, "", by_row, by_column
    claimed = {
        place for place, title in enumerate(titles) if title in claims.values and _are_numbers(table.frame.data[place])
    }
    measured = sorted(place for place in {*table.numeric, *claimed} if titles[place] not in annotations)
    others = sorted(set(range(len(titles))) - set(measured))
    if not measured:
        raise ValueError("No column of expression values is left. If this is a sample table, pass it as obs=.")
    between = [titles[place] for place in others if measured[0] < place < measured[-1]]
    if between := [title for title in between if title not in annotations]:
        raise ValueError(
            f"Its columns {listed(between)} are no expression values, and stand between columns of numbers. If this "
            "is a sample table, pass it as obs=. Otherwise list them in annotations=, or in values= if they are genes."
        )
    x = np.stack([vector_from_r(table.frame.data[place]) for place in measured])
    by_row, corner = table.columns(others), ""
    if not table.own_names and (title := _names_column(by_row)) is not None:
        corner, by_row = title, by_row.drop(columns=title).set_axis(_as_text(by_row[title]))
    elif not table.own_names:
        by_row.index = pd.Index(row_names(table.frame)) if _is_subset(table.frame) else by_row.index
    return x, corner, by_row, pd.DataFrame(index=pd.Index([titles[place] for place in measured]))


def _is_subset(frame: RValue) -> bool:
    """Tell row numbers that subsetting or ``read.csv(row.names = 1)`` has made into names."""
    return row_names(frame) != [str(row + 1) for row in range(row_count(frame))]


def _matrix_attrs(value: RValue) -> dict[str, RValue]:
    return value.attrs if value.kind == "S4" else {"dim": value.attrs["dim"]}


def _as_text(column: pd.Series) -> pd.Index:
    """Spell identifiers, which R often holds as doubles."""
    return pd.Index([f"{cell:.0f}" if isinstance(cell, float) and cell % 1 == 0 else str(cell) for cell in column])


def _names_column(table: pd.DataFrame) -> str | None:
    """Choose the column that can name the rows: by its title, or else as the first of distinct words."""
    complete = {str(title): _as_text(column) for title, column in table.items() if not column.hasnans}
    titled = [title for title in complete if heads_names(title) and complete[title].nunique() > len(table) / 2]
    words = [
        title
        for title, names in complete.items()
        if names.is_unique and not names.str.contains(r"\s|^[-+\d.e]*$").any() and not is_annotation(title)
    ]
    return next(iter([title for title in titled if title in words] or titled or words), None)


def _only_number(names: Iterable[str]) -> bool:
    """Tell R's default names, such as V1, V2, V3, which say no more than the order."""
    return all(name in (f"{place}", f"V{place}", f"X{place}") for place, name in enumerate(names, 1))


def _is_named(axis: pd.DataFrame) -> bool:
    return not isinstance(axis.index, pd.RangeIndex)


def _fits(other: Table, axes: Sequence[pd.DataFrame]) -> list[tuple[int, np.ndarray]]:
    """Find the axis that a table describes, and its row for each place there. Names come before order."""
    lengths = list(map(len, axes))
    could_be_named = other.own_names or other.shape[1] > 1
    if other.shape[0] not in lengths and (not could_be_named or other.shape[0] < min(lengths) / 2):
        return []
    own = [other.described.index] if other.own_names else []
    columns = [_as_text(column) for _, column in other.described.items() if column.is_unique]
    named = [_is_named(axis) and not _only_number(axis.index) for axis in axes]
    # Names that only number the places would match any column of running numbers.
    matches = [
        (place, _rows_by_name(key, axis.index))
        for place, axis in enumerate(axes)
        if _is_named(axis)
        for key in own + [names for names in columns if not _only_number(names) and (named[place] or _permutes(names))]
        if named[place] or len(key) == len(axis)
    ]
    place, rows = max(matches, key=lambda match: (match[1] >= 0).mean(), default=(0, np.array([-1])))
    if (rows >= 0).mean() > 0.5:
        return [(place, rows)]
    places = [place for place, axis in enumerate(axes) if len(axis) == other.shape[0]]
    if not places:
        return []
    if len(places) > 1:
        why = "it has no names to show whether it belongs to the rows or the columns"
    elif named[places[0]] and (other.own_names or (place in places and (rows >= 0).mean() > _CHANCE_MATCHES)):
        why = f"its names do not match {listed(axes[places[0]].index, 3)}"
    else:
        return [(places[0], np.arange(other.shape[0]))]
    logger.warning("read: %r is left out: %s.", other.label, why)
    return []


def _permutes(names: pd.Index) -> bool:
    """Tell V2, V1, V3, which can only be names, from 2, 1, 3, which may be ranks."""
    return bool(names.str.fullmatch(r"[VX]\d+").all())


def _rows_by_name(key: pd.Index, names: pd.Index) -> np.ndarray:
    if key.equals(names):
        return np.arange(len(names))
    rows = np.full(len(names), -1)
    # The second spelling undoes R's make.names.
    for spell in (str, lambda name: re.sub(r"^X(?=\d)", "", re.sub(r"\W", ".", name))):
        if (rows < 0).any() and (spelled := key.map(spell)).is_unique:
            rows = np.where(rows < 0, spelled.get_indexer(names.map(spell)), rows)
    return rows


def _find_samples(
    table: Table,
    corner: str,
    axes: Sequence[pd.DataFrame],
    fitting: Sequence[tuple[Table, int, np.ndarray]],
    known: Collection[str],
) -> str:
    """Go by the names, then by what describes each axis. Where all that is silent, R has its genes in the rows."""
    down, across = (list(axis.index) if _is_named(axis) else [""] for axis in axes)
    if found := find_samples(corner, down, across, set(known) - {squeezed("")}):
        return found
    subjects = [(0, _subject(list(axes[0].columns))), *((axis, other.subject()) for other, axis, _ in fitting)]
    votes = {"rows" if (subject == "samples") == (axis == 0) else "columns" for axis, subject in subjects if subject}
    if len(votes) == 1:
        return votes.pop()
    described = [(0, axes[0]), *((axis, other.described) for other, axis, _ in fitting)]
    labelled = {axis for axis, frame in described if any(1 < n <= len(frame) / 2 for n in frame.nunique())}
    tall = len(axes[0]) >= len(axes[1])
    if not votes and tall and labelled != {0}:
        return "columns"
    if not votes and not tall and 0 in labelled:
        return "rows"
    rows, columns = (listed(axis.index, 3) if _is_named(axis) else f"the {len(axis):,}" for axis in axes)
    raise ValueError(
        f"{table.label or 'It'} does not show which way round it is. Pass samples='columns' if {columns} in the "
        f"columns are the samples, or samples='rows' if {rows} in the rows are."
    )


def _joined(axis: pd.DataFrame, other: Table, rows: np.ndarray) -> pd.DataFrame:
    if (rows < 0).any():
        logger.warning("read: %r has no row for %s.", other.label, listed(axis.index[rows < 0]))
    added = other.described.reset_index(drop=True).reindex(rows)
    if not _is_named(axis) and other.own_names:
        axis = axis.set_axis(other.described.index)
    elif not _is_named(axis) and (title := _names_column(added)) is not None:
        axis = axis.set_axis(_as_text(added[title]))
    added.columns = [f"{other.label}.{title}" if title in axis.columns else title for title in added.columns]
    return pd.concat([axis.reset_index(drop=True), added.reset_index(drop=True)], axis=1).set_axis(axis.index)


def _numbered(axis: pd.DataFrame) -> pd.DataFrame:
    return axis if _is_named(axis) else axis.set_axis(pd.Index([str(row + 1) for row in range(len(axis))]))
