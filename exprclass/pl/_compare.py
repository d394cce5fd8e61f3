"""Predictors side by side."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .._core.messages import counted
from .._store.predictions.calls import ROLE_TITLES
from .._store.predictions.comparison import METRICS, pair_outcome
from .._store.results import load
from ._caveats import with_caveats
from ._colors import palette
from ._performance import GUIDE
from ._style import axes, literal, name_ticks, plot

_MOST_PAIRS = 6


@plot
def compare(adata: AnnData, key: str = "compare", *, ax: Axes | None = None, show: bool | None = None) -> Axes:
    """Draw each predictor's metric with its 95% limits, under the paired differences.

    Limits may overlap although the paired difference is clear, since the predictors stumble on the same samples.

    Parameters
    ----------
    key
        A result of :func:`exprclass.tl.compare`. The plot shows the metric that it tested.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> adata = ec.datasets.simulate(effect=0.7)
    >>> for model in ("vote", "ridge"):
    ...     ec.tl.classify(adata, "group", model, cv=5, n_perms=0, rng=0, key_added=model)
    >>> ec.tl.compare(adata, ["vote", "ridge"])
    >>> ax = ec.pl.compare(adata)
    """
    result = load(adata, key, ["difference", "first"], "tl.compare")
    metric, names = result.attrs["metric"], result["result"].values
    pairs = list(zip(result["first"].values, result["second"].values, strict=True))
    lines = [
        f"{literal(second, 16)} - {literal(first, 16)}: {pair_outcome(result, place)}"
        for place, (first, second) in enumerate(pairs[:_MOST_PAIRS])
    ]
    if len(pairs) > _MOST_PAIRS:
        lines.append(f"and {counted(len(pairs) - _MOST_PAIRS, 'more pair')}")

    ax = axes(ax, (6.6, 1.0 + 0.35 * len(names) + 0.15 * len(lines)))
    places, colors = np.arange(len(names)), palette(len(names))
    ax.hlines(places, result[f"{metric}_lower"].values, result[f"{metric}_upper"].values, colors=colors)
    ax.scatter(result[metric].values, places, c=colors, zorder=3)
    if metric in ("auc", "concordance"):
        ax.axvline(0.5, **GUIDE)
    name_ticks(ax.yaxis, names, size=9)
    better = "higher" if METRICS[metric].higher_is_better else "lower"
    samples = f"{ROLE_TITLES[result.attrs['role']].lower()}, {counted(result.attrs['n_included'], 'sample')}"
    ax.set(ylim=(len(names) - 0.5, -0.5), xlabel=f"{METRICS[metric].title} ({samples}; {better} is better)")
    ax.set_title("\n".join(lines), loc="left", fontsize=8)
    return with_caveats(ax, {key: result})
