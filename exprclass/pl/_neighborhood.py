"""The curves of neighborhood analysis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from .._core.messages import counted
from .._store.results import load
from ._caveats import with_caveats
from ._colors import INK, class_colors
from ._names import chosen_groups
from ._style import legend, literal, marker, panels, plot

_LEVEL_STYLES = ("-", "--", ":")
_STATISTICS = {"s2n": "Signal-to-noise", "t": "Welch's t", "correlation": "Correlation with the class"}


@plot
def neighborhood(
    adata: AnnData,
    key: str = "neighborhood",
    *,
    groups: Any | Sequence[Any] | None = None,
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
) -> Figure:
    """Plot how many genes follow each class, against how many follow permuted labels (Golub's Fig. 2).

    A point is a gene: its score, and the number of genes that score at least as high. The lines are what 1%, 5% and
    half of the permutations exceed. Where the points lie above the 1% line, more genes mark the class than by chance.

    Parameters
    ----------
    groups
        Show only this class, or these.
    ax
        Draw into these axes, one for each class.

    Returns
    -------
    The figure, with a panel for each class.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.neighborhood(adata, "diagnosis", recipe="golub1999", rng=0)
    >>> ec.pl.neighborhood(adata).savefig("neighborhood.png")
    """
    result = load(adata, key, ["observed", "null"], "tl.neighborhood")
    params, shown = result.attrs["params"], chosen_groups(result, groups)
    colors = class_colors(adata, params["groupby"], result["group"].values)
    if ax is None:
        size = (3.8, 3.4) if len(shown) <= 3 else (2.9, 2.4)
        grid = panels(len(shown), size=size, sharex=True, sharey=True)[1]
    elif len(grid := list(np.ravel(np.asarray(ax, dtype=object)))) != len(shown):
        raise ValueError(
            f"ax holds {len(grid)} axes, for {counted(len(shown), 'class', 'classes')}. "
            "Pass one for each, or choose with groups=."
        )
    reach = 1.06 * max(float(result[name].isel(group=shown).max()) for name in ("observed", "null"))
    for panel, number in zip(grid, shown, strict=True):
        curves = result.isel(group=number)
        _draw(panel, curves, colors[str(curves["group"].item())])
        panel.set_xlim(reach or 1, 0)
        if ax is not None or panel.get_xticklabels():
            panel.set_xlabel(_STATISTICS[params["statistic"]])
        if ax is not None or panel.yaxis.get_tick_params()["labelleft"]:
            panel.set_ylabel("Number of genes")
    levels = ["Median" if level == 0.5 else f"{level:.0%} level" for level in result["level"].values]
    entries = {"Observed": marker(markersize=4), **dict(zip(levels, grid[0].lines[1:], strict=False))}
    fig: Any = grid[0].figure
    legend(fig if ax is None else grid[-1], entries, title=counted(result.attrs["n_perms"], "permutation"))
    with_caveats(grid[0], {key: result})
    return fig


def _draw(ax: Axes, curves: xr.Dataset, color: str) -> None:
    ranks, observed = curves["top_k"].values, curves["observed"].values
    # On a log axis most ranks fall on one another, and would only swell a vector file.
    kept = np.unique(np.geomspace(1, len(ranks), 1000).round().astype(int)) - 1
    ax.plot(observed[kept], ranks[kept], "o", color=color, markersize=3, markeredgewidth=0, zorder=3)
    for level, style in zip(curves["null"].values, _LEVEL_STYLES, strict=True):
        ax.plot(level[kept], ranks[kept], style, color=INK, linewidth=1)
    ax.set(yscale="log", ylim=(0.8, 1.2 * len(ranks)))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.yaxis.set_minor_formatter(NullFormatter())
    ax.set_title(f"High in {literal(curves['group'].item(), 24)}", fontsize=10)
    found = f"{counted(int(curves['n_significant']), 'gene')}\nabove the 1% level\np = {float(curves['p_value']):.2g}"
    found = "No p-value:\nsee the summary" if np.isnan(curves["p_value"]) else found
    ax.text(0.03, 0.98, found, transform=ax.transAxes, va="top", fontsize=8)
