"""The caveats of a result, written under its plot."""

from collections.abc import Mapping
from textwrap import wrap
from typing import Any, TypeVar

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._store.predictions.scored import caveats
from ._style import is_own, literal

Drawn = TypeVar("Drawn", Axes, Figure)
_POINTS = 7
_LINES_AN_INCH = 8.5
_LETTERS_AN_INCH = 17
_MARGIN = 0.08  # inches


def with_caveats(drawn: Drawn, results: Mapping[str, xr.Dataset], *, below: float = 0) -> Drawn:
    """Write the caveats of `results` under a finished plot, and give the plot back.

    A figure that was started here grows to hold them. In the caller's axes they go `below` points under the x label.
    """
    fig: Any = drawn.figure
    width = (fig if is_own(fig) else drawn).bbox.width / fig.dpi - 2 * _MARGIN
    letters = max(30, int(width * _LETTERS_AN_INCH))
    lines = [literal(line, letters) for text in caveats(results) for line in wrap(f"Note: {text}.", letters)]
    if not lines:
        return drawn
    text = "\n".join(lines)
    if is_own(fig):
        room = len(lines) / _LINES_AN_INCH + 1.5 * _MARGIN
        fig.set_figheight(height := fig.get_figheight() + room)
        fig.get_layout_engine().set(rect=(0, room / height, 1, 1 - room / height))
        fig.text(_MARGIN, _MARGIN, text, transform=fig.dpi_scale_trans, va="bottom", fontsize=_POINTS)
    elif isinstance(drawn, Axes):
        corner = ("axes fraction", drawn.xaxis.label)
        drawn.annotate(text, (0, 0), (0, -5 - below), corner, "offset points", va="top", fontsize=_POINTS)
    return drawn
