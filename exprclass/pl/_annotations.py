"""Columns of ``obs`` in colours that mean one thing in a figure."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.colors import to_rgba_array

from .._store.reading.inputs import categories, column
from .._store.results import result_keys, stored_entry
from ._colors import PALETTE, ColumnColors, chosen_colors, column_colors, is_measurement, label_colors
from ._names import class_column

_ALIKE = 0.16
"""Colours that lie closer than this in RGB are taken for one."""


def annotations(
    adata: AnnData,
    names: str | Iterable[str] | None,
    order: Any = slice(None),
    *,
    beside: Mapping[str, ColumnColors] | None = None,
) -> dict[str, ColumnColors]:
    """Colour columns for the samples at the positions `order`, each apart from the others and from the bars `beside`.

    Colours that are set in ``uns`` stand. A predictor's calls take the colours of its classes, if those are shown.
    """
    bars = dict(beside or {})
    wanted = [name for name in dict.fromkeys([names] if isinstance(names, str) else names or ()) if name not in bars]
    # Scales go first, so that the classes can avoid their colours, and calls last, after the classes that they name.
    in_turn = sorted(wanted, key=lambda name: (not is_measurement(column(adata, name)), _holds_calls(adata, name)))
    chosen = {color for name in wanted for color in chosen_colors(adata, name).values()}
    taken: dict[str, set[str]] = {name: set() for name in bars}
    for name in in_turn:
        taken[name] = chosen.union(*map(_in_use, bars.values()))
        truth = class_column(adata, name) if _holds_calls(adata, name) and not chosen_colors(adata, name) else None
        if truth is not None and truth in bars:
            bars[name] = label_colors(adata, truth, categories(adata, name)[order], taken=taken[truth])
        else:
            bars[name] = column_colors(adata, name, order, taken=taken[name])
    return {name: bars[name] for name in wanted}


def _holds_calls(adata: AnnData, name: str) -> bool:
    return name in result_keys(adata) and "call" in stored_entry(adata, name)["data"]


def _in_use(bar: ColumnColors) -> set[str]:
    """Give the colours of a bar's classes; or the name of its scale, and the palette's colours that lie on it."""
    if bar.scale is None:
        return set(bar.classes.values())
    along = bar.scale.cmap(np.linspace(0, 1, 32))
    distances = np.linalg.norm(to_rgba_array(PALETTE)[:, None] - along, axis=2).min(axis=1)
    return {bar.scale.cmap.name, *np.array(PALETTE)[distances < _ALIKE].tolist()}
