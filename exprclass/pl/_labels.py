"""Labels for the points of a scatter plot, placed so that none covers another."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from ._colors import INK

_SIZE, _PAD, _FIRST_RING, _RING_STEP = 8, 1.5, 7, 6  # points
_N_DIRECTIONS = 16
_COST_OF_A_POINT = 12
"""A label goes so many typographic points farther to uncover one data point."""


def label_points(ax: Axes, points: np.ndarray, labels: Sequence[str], others: np.ndarray) -> None:
    """Label points (point, 2) in turn, each at the nearest free place, and if possible not over the `others`.

    Call it last, since it takes the axes' size and limits as they are. A label for which no place is left is dropped.
    """
    fig = ax.figure.figure
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    fig.draw_without_rendering()
    unit, frame = fig.dpi / 72, ax.bbox
    anchors, dots = ax.transData.transform(points), ax.transData.transform(others)
    angles = np.linspace(0, 2 * np.pi, _N_DIRECTIONS, endpoint=False)
    rings = np.arange(_FIRST_RING, max(frame.size) / unit, _RING_STEP)
    radii = np.repeat(rings, _N_DIRECTIONS)
    directions = np.tile(np.column_stack([np.cos(angles), np.sin(angles)]), (len(rings), 1))
    # What a label may not cover: the labelled points, and then the labels. Each is a centre and a half size.
    centres, halves = anchors, np.full(anchors.shape, _PAD * unit)
    for anchor, label in zip(anchors, labels, strict=True):
        text = ax.text(0, 0, label, fontsize=_SIZE, color=INK, ha="center", va="center", in_layout=False, zorder=5)
        half = np.divide(text.get_window_extent().size, 2) + _PAD * unit
        ends = anchor + unit * radii[:, None] * directions
        places = ends + half * directions / np.abs(directions).max(axis=1, keepdims=True)
        inside = ((places - half >= frame.min) & (places + half <= frame.max)).all(axis=1)
        clear = ~(np.abs(places[:, None] - centres) < half + halves).all(axis=2).any(axis=1)
        if not len(free := np.flatnonzero(inside & clear)[: 10 * _N_DIRECTIONS]):
            text.remove()
            continue
        covered = (np.abs(places[free, None] - dots) < half).all(axis=2).sum(axis=1)
        best = free[np.argmin(radii[free] + _COST_OF_A_POINT * np.minimum(covered, 5))]
        start, end, place = ax.transData.inverted().transform([anchor, ends[best], places[best]])
        text.set_position(place)
        ax.plot(*np.transpose([start, end]), color="0.5", linewidth=0.5, zorder=1.5)
        centres, halves = np.vstack([centres, places[best]]), np.vstack([halves, half])
