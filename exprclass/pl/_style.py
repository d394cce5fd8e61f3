"""The axes, labels and legends that all plots share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from math import ceil, floor
from typing import Any, ParamSpec, TypeVar
from weakref import WeakSet

import matplotlib as mpl
import matplotlib.pyplot as plt
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure, FigureBase
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, Locator

from .._store.docs import documented
from ._colors import INK

MAX_LEGEND_ENTRIES = 40
Entries = Mapping[Any, Artist] | Iterable[tuple[Any, Artist]]
_LEGEND_LOOK: dict[str, Any] = {
    "frameon": False,
    "fontsize": 8,
    "title_fontsize": 9,
    "alignment": "left",
    "borderaxespad": 0.2,
}
_LEGEND_ROOM = 1.3  # inches that a figure's size is taken to include
_LEGEND_ROWS_AN_INCH = 6
_own_figures: WeakSet[FigureBase] = WeakSet()
Arguments = ParamSpec("Arguments")
Drawn = TypeVar("Drawn", bound=Axes | Figure)


def plot(function: Callable[Arguments, Drawn]) -> Callable[Arguments, Drawn]:
    """Make a public plot: complete its docstring, and act on the `show` that its signature declares."""

    @wraps(function)
    def drawing(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Drawn:
        drawn = function(*args, **kwargs)
        # From here on the figure is the caller's, who may draw into it again.
        _own_figures.discard(drawn.figure)
        if kwargs.get("show"):
            plt.show()
        return drawn

    return documented(drawing)


def is_own(fig: Figure) -> bool:
    """Say whether the plot that is being drawn started this figure, and so may resize it."""
    return fig in _own_figures


def figure(size: tuple[float, float]) -> Figure:
    """Start a figure, sized in inches, that makes room for its labels and legends."""
    fig = plt.figure(figsize=size, layout="constrained")
    _own_figures.add(fig)
    return fig


def axes(ax: Axes | None, size: tuple[float, float] = (5.5, 3.6)) -> Axes:
    """Give the caller's axes as they are, or new ones without the top and right lines."""
    if ax is None:
        return panels(1, size=size)[1][0]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    return ax


def panels(
    n: int, *, size: tuple[float, float] = (3.2, 2.8), n_columns: int = 4, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """Start a figure of `n` panels in rows, each of about this `size`. `shared` takes sharex and sharey."""
    n_columns = min(n, n_columns)
    n_rows = ceil(n / n_columns)
    fig = figure((size[0] * n_columns, size[1] * n_rows))
    grid = list(fig.subplots(n_rows, n_columns, squeeze=False, **shared).flat)
    for position, ax in enumerate(grid):
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(False)
        if position >= n:
            grid[position - n_columns].tick_params(labelbottom=True)
            ax.remove()
    return fig, grid[:n]


def literal(text: object, limit: int = 40) -> str:
    """Make a user's text safe to draw: one line, no math text, and at most `limit` characters.

    It is cut in the middle, since names often differ only at their ends. Apply it once, and to the user's part alone.
    """
    line = " ".join(str(text).split())
    if len(line) > limit:
        tail = (limit - 1) // 3
        line = f"{line[: limit - 1 - tail]}…{line[len(line) - tail :]}"
    return line.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else line


class _Thinned(Locator):
    """Ticks at every k-th whole number, k being the least at which the labels in view do not touch."""

    def __init__(self, n: int, points: float) -> None:
        self.n, self.points = n, points

    def __call__(self) -> Sequence[float]:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        box = axis.axes.bbox
        length = (box.width if axis.axis_name == "x" else box.height) * 72 / axis.axes.figure.dpi
        step = max(1, ceil((high - low) * self.points / max(length, 1)))
        return list(range(max(0, ceil(low)), min(self.n, floor(high) + 1), step))


def name_ticks(axis: Axis, names: Iterable[object], *, size: float = 8, limit: int = 28) -> None:
    """Label the positions 0, 1, ... of ``ax.xaxis`` or ``ax.yaxis`` with users' names, as many as there is room for."""
    labels = [literal(name, limit) for name in names]
    axis.set_major_locator(_Thinned(len(labels), size * 1.1))
    axis.set_major_formatter(FuncFormatter(lambda at, _: labels[round(at)] if 0 <= round(at) < len(labels) else ""))
    axis.set_tick_params(labelsize=size, length=2, labelrotation=90 if axis is axis.axes.xaxis else 0)


def swatches(colors: Mapping[Any, Any]) -> dict[str, Artist]:
    """Give legend entries for classes and their colours."""
    return {str(name): Patch(facecolor=color, linewidth=0) for name, color in colors.items()}


def marker(symbol: str = "o", color: Any = INK, **style: Any) -> Line2D:
    """Give a legend handle that shows one marker."""
    return Line2D([], [], marker=symbol, color=color, linestyle="none", **style)


def legend(on: Axes | Figure, entries: Entries, *, title: object = None, **options: Any) -> Legend:
    """Put a legend of ``{label: handle}`` to the right of the axes or figure. Labels and title are taken literally.

    A figure that was started here grows to hold a wide legend; the caller's own keeps its size.
    """
    shown = list(entries.items() if isinstance(entries, Mapping) else entries)
    if len(shown) > MAX_LEGEND_ENTRIES:
        shown[MAX_LEGEND_ENTRIES - 1 :] = [(f"and {len(shown) - MAX_LEGEND_ENTRIES + 1:,} more", Patch(visible=False))]
    place: dict[str, Any] = (
        {"loc": "upper left", "bbox_to_anchor": (1.01, 1)} if isinstance(on, Axes) else {"loc": "outside right upper"}
    )
    fig: Any = on.figure
    n_rows = max(8, int(on.bbox.height / fig.dpi * _LEGEND_ROWS_AN_INCH))
    made = on.legend(
        [handle for _, handle in shown],
        [""] * len(shown),
        title=None if title is None else literal(title),
        **({} if "loc" in options else place) | _LEGEND_LOOK | {"ncols": max(1, ceil(len(shown) / n_rows))} | options,
    )
    # Set afterwards, because some releases of matplotlib drop a label that starts with an underscore.
    for text, (label, _) in zip(made.get_texts(), shown, strict=True):
        text.set_text(literal(label))
    if is_own(fig) and "loc" not in options:
        fig.set_figwidth(fig.get_figwidth() + max(0, made.get_window_extent().width / fig.dpi - _LEGEND_ROOM))
    return made
