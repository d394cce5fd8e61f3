"""A heatmap of genes by samples, under bars that annotate the samples."""

from collections.abc import Mapping, Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.patches import Patch
from matplotlib.transforms import Bbox

from .._core.messages import counted
from ._colors import MISSING, ColumnColors, legend_colors
from ._style import legend, literal, name_ticks, swatches

BAR = 0.14  # inches, like all lengths here
GAP = 0.04
_LETTER, _LEGEND_ROW, _SCALE_HEIGHT = 0.058, 0.175, 1.3
_LONGEST_NAME = 40


def heatmap_size(genes: Sequence[str], samples: Sequence[str] | None, n_bars: int) -> tuple[float, float]:
    """Give a size of figure at which these labels can be read, as far as a page allows."""
    cells = 5.5 if samples is None else np.clip(0.095 * len(samples), 3.5, 9)
    below = 0.2 if samples is None else _LETTER * min(max(map(len, samples)), _LONGEST_NAME)
    width = cells + 2.2 + _LETTER * max(map(len, genes))
    return float(width), float(np.clip(0.115 * len(genes), 2.2, 9.5)) + 0.4 + below + (BAR + GAP) * n_bars


def standardized(values: np.ndarray) -> np.ndarray:
    """Give each row in SDs from its mean. Missing values stay missing, and a constant row is 0."""
    rows = np.ma.masked_invalid(np.asarray(values, dtype=float))
    spread = np.where(np.ma.filled(np.ma.ptp(rows, axis=1), 0) > 0, rows.std(axis=1, ddof=1).filled(1), np.inf)
    return np.ma.filled((rows - rows.mean(axis=1, keepdims=True)) / spread[:, None], np.nan)


def strip(ax: Axes, side: str, start: float, depth: float, span: tuple[float, float] = (0, 1)) -> Axes:
    """Add axes on the "top", "left", "right" or "bottom" of `ax`: `depth` inches deep, `start` inches away.

    They cover the `span` of that side, and follow `ax` wherever the layout moves it.
    """

    def locate(_: Artist, __: RendererBase) -> Bbox:
        box, near, far = ax.bbox, start * ax.figure.dpi, (start + depth) * ax.figure.dpi
        x0, x1 = (box.x0 + share * box.width for share in span)
        y0, y1 = (box.y0 + share * box.height for share in span)
        extents = {
            "top": (x0, box.y1 + near, x1, box.y1 + far),
            "bottom": (x0, box.y0 - far, x1, box.y0 - near),
            "left": (box.x0 - far, y0, box.x0 - near, y1),
            "right": (box.x1 + near, y0, box.x1 + far, y1),
        }
        return Bbox.from_extents(*extents[side]).transformed(ax.figure.transSubfigure.inverted())

    child = ax.inset_axes((0, 0, 1, 1), xticks=[], yticks=[])
    child.set_axes_locator(locate)
    child.spines[:].set_visible(False)
    child.grid(False)
    return child


def bars_depth(bars: Mapping[str, ColumnColors]) -> float:
    """Give the inches that annotation bars take up: a dendrogram above them starts there."""
    return GAP + len(bars) * (BAR + GAP)


def heatmap(
    ax: Axes,
    values: np.ndarray,
    *,
    rows: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    bars: Mapping[str, ColumnColors] | None = None,
    label: str = "SDs from the\ngene's mean",
    cmap: str = "RdBu_r",
    limits: tuple[float, float] = (-3, 3),
) -> None:
    """Draw `values` (rows x samples) with cell (i, j) centred on x=j, y=i, and the first row at the top.

    Names go on the left and below, `bars` above, and the colour scale and the bars' legend on the right.
    """
    colormap = mpl.colormaps[cmap].with_extremes(bad=MISSING)
    image = ax.imshow(values, aspect="auto", origin="upper", cmap=colormap, vmin=limits[0], vmax=limits[1])
    # With more cells than pixels, "nearest" would drop samples instead of blending them.
    image.set_interpolation("nearest" if max(values.shape) <= 400 else "antialiased")
    ax.spines[:].set_visible(False)
    ax.grid(False)
    name_ticks(ax.yaxis, rows or (), size=7, limit=_LONGEST_NAME)
    name_ticks(ax.xaxis, columns or (), size=7 if values.shape[1] <= 30 else 5.5, limit=_LONGEST_NAME)
    if columns is None:
        ax.set_xlabel(counted(values.shape[1], "sample"), fontsize=8)
    height = ax.bbox.height / ax.figure.dpi
    colorbar = ax.figure.colorbar(image, cax=strip(ax, "right", 0.12, 0.12, (0, min(1, _SCALE_HEIGHT / height))))
    colorbar.set_label(label, fontsize=8)
    colorbar.ax.tick_params(labelsize=8, length=2)
    colorbar.outline.set_visible(False)
    if bars:
        # The legend stands above the colour scale where there is room for both.
        n_rows = sum(1 + len(legend_colors(bar)) for bar in bars.values())
        annotation_bars(ax, bars, legend_at=0.03 if n_rows * _LEGEND_ROW + _SCALE_HEIGHT < height else 0.85)


def annotation_bars(ax: Axes, bars: Mapping[str, ColumnColors], *, legend_at: float = 0.1) -> None:
    """Draw a bar for each annotation above `ax`, and one legend for all, `legend_at` inches to its right."""
    entries: list[tuple[str, Artist]] = []
    for position, (name, bar) in enumerate(reversed(list(bars.items()))):
        above = strip(ax, "top", GAP + position * (BAR + GAP), BAR)
        above.imshow(bar.rgba[None], aspect="auto", interpolation="nearest")
        above.set_yticks([0], [literal(name, 28)], fontsize=8)
        above.tick_params(length=0)
    for name, bar in bars.items():
        entries += [(name, Patch(visible=False)), *swatches(legend_colors(bar)).items()]
    made = legend(strip(ax, "right", legend_at, 0.01), entries)
    for text, (_, handle) in zip(made.get_texts(), entries, strict=False):
        text.set_fontweight("normal" if handle.get_visible() else "bold")
