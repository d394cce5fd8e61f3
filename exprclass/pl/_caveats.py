"""Axes that carry their results' caveats."""

from collections.abc import Mapping
from textwrap import wrap

import xarray as xr
from matplotlib.axes import Axes

from .._store.scored import caveats
from ._style import axes, literal

_POINTS = 7
_LINES_AN_INCH = 8.5
_LETTERS_AN_INCH = 13


def axes_with_caveats(ax: Axes | None, size: tuple[float, float], results: Mapping[str, xr.Dataset]) -> Axes:
    """Do `axes`, and write the caveats under the label of the x axis. New axes are made taller to hold them."""
    width = int(size[0] * _LETTERS_AN_INCH)
    lines = [line for text in caveats(results) for line in wrap(f"Note: {literal(text, 600)}.", width)]
    ax = axes(ax, (size[0], size[1] + len(lines) / _LINES_AN_INCH))
    if lines:
        below = ("axes fraction", ax.xaxis.label)
        ax.annotate("\n".join(lines), (0, 0), (0, -5), below, "offset points", va="top", fontsize=_POINTS)
    return ax
