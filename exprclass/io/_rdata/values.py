"""An R matrix or data frame of expression values, either way round."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from ..._core.logging import logger
from ..._core.messages import listed
from ..._eset.bioconductor.assays import assay_from_r, matrix_names
from ..._eset.rvalue import RValue
from ..._eset.types.frames import row_count, row_names
from ..._eset.types.vectors import vector_from_r
from .._annotations import assemble
from .._orientation import find_samples, squeezed
from .._strays import Claims, set_aside
from .beside import as_text, fits, is_named, joined, names_column
from .tables import Table, are_numbers, subject_of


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
        for axis, rows in fits(other, axes)
    ]
    samples = samples or _find_samples(table, corner, axes, fitting, claims.known)
    for other, axis, rows in fitting:
        axes[axis] = joined(axes[axis], other, rows)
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
        place for place, title in enumerate(titles) if title in claims.values and are_numbers(table.frame.data[place])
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
    if not table.own_names and (title := names_column(by_row)) is not None:
        corner, by_row = title, by_row.drop(columns=title).set_axis(as_text(by_row[title]))
    elif not table.own_names:
        by_row.index = pd.Index(row_names(table.frame)) if _is_subset(table.frame) else by_row.index
    return x, corner, by_row, pd.DataFrame(index=pd.Index([titles[place] for place in measured]))


def _is_subset(frame: RValue) -> bool:
    """Tell row numbers that subsetting or ``read.csv(row.names = 1)`` has made into names."""
    return row_names(frame) != [str(row + 1) for row in range(row_count(frame))]


def _matrix_attrs(value: RValue) -> dict[str, RValue]:
    return value.attrs if value.kind == "S4" else {"dim": value.attrs["dim"]}


def _find_samples(
    table: Table,
    corner: str,
    axes: Sequence[pd.DataFrame],
    fitting: Sequence[tuple[Table, int, np.ndarray]],
    known: Collection[str],
) -> str:
    """Go by the names, then by what describes each axis. Where all that is silent, R has its genes in the rows."""
    down, across = (list(axis.index) if is_named(axis) else [""] for axis in axes)
    if found := find_samples(corner, down, across, set(known) - {squeezed("")}):
        return found
    subjects = [(0, subject_of(list(axes[0].columns))), *((axis, other.subject()) for other, axis, _ in fitting)]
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
    rows, columns = (listed(axis.index, 3) if is_named(axis) else f"the {len(axis):,}" for axis in axes)
    raise ValueError(
        f"{table.label or 'It'} does not show which way round it is. Pass samples='columns' if {columns} in the "
        f"columns are the samples, or samples='rows' if {rows} in the rows are."
    )


def _numbered(axis: pd.DataFrame) -> pd.DataFrame:
    return axis if is_named(axis) else axis.set_axis(pd.Index([str(row + 1) for row in range(len(axis))]))
