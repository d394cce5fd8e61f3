"""Match the tables and labels that were saved beside an R matrix with its rows or its columns."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..._core.logging import logger
from ..._core.messages import listed
from .._orientation import heads_names, is_annotation
from .tables import Table, only_number

_CHANCE_MATCHES = 0.1


def fits(other: Table, axes: Sequence[pd.DataFrame]) -> list[tuple[int, np.ndarray]]:
    """Find the axis that a table describes, and its row for each place there. Names come before order."""
    lengths = list(map(len, axes))
    could_be_named = other.own_names or other.shape[1] > 1
    if other.shape[0] not in lengths and (not could_be_named or other.shape[0] < min(lengths) / 2):
        return []
    own = [other.described.index] if other.own_names else []
    columns = [as_text(column) for _, column in other.described.items() if column.is_unique]
    named = [is_named(axis) and not only_number(axis.index) for axis in axes]
    # Names that only number the places would match any column of running numbers.
    matches = [
        (place, _rows_by_name(key, axis.index))
        for place, axis in enumerate(axes)
        if is_named(axis)
        for key in own + [names for names in columns if not only_number(names) and (named[place] or _permutes(names))]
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


def joined(axis: pd.DataFrame, other: Table, rows: np.ndarray) -> pd.DataFrame:
    """Add the columns of a table, whose `rows` :func:`fits` has found. An axis without names takes them from it."""
    if (rows < 0).any():
        logger.warning("read: %r has no row for %s.", other.label, listed(axis.index[rows < 0]))
    added = other.described.reset_index(drop=True).reindex(rows)
    if not is_named(axis) and other.own_names:
        axis = axis.set_axis(other.described.index)
    elif not is_named(axis) and (title := names_column(added)) is not None:
        axis = axis.set_axis(as_text(added[title]))
    added.columns = [f"{other.label}.{title}" if title in axis.columns else title for title in added.columns]
    return pd.concat([axis.reset_index(drop=True), added.reset_index(drop=True)], axis=1).set_axis(axis.index)


def is_named(axis: pd.DataFrame) -> bool:
    """Tell whether the rows or columns that a table describes have names."""
    return not isinstance(axis.index, pd.RangeIndex)


def as_text(column: pd.Series) -> pd.Index:
    """Spell identifiers, which R often holds as doubles."""
    return pd.Index([f"{cell:.0f}" if isinstance(cell, float) and cell % 1 == 0 else str(cell) for cell in column])


def names_column(table: pd.DataFrame) -> str | None:
    """Choose the column that can name the rows: by its title, or else as the first of distinct words."""
    complete = {str(title): as_text(column) for title, column in table.items() if not column.hasnans}
    titled = [title for title in complete if heads_names(title) and complete[title].nunique() > len(table) / 2]
    words = [
        title
        for title, names in complete.items()
        if names.is_unique and not names.str.contains(r"\s|^[-+\d.e]*$").any() and not is_annotation(title)
    ]
    return next(iter([title for title in titled if title in words] or titled or words), None)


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
