"""Sensitivity against specificity."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .._core.metrics.estimates import auc
from .._core.metrics.rates import roc_curve
from .._store.predictions.calls import ROLE_TITLES
from .._store.predictions.scored import HELD_OUT, Scored, scored_rows, shared_role
from ..get._performance import class_number, predictor_results
from ._caveats import with_caveats
from ._colors import class_colors, palette
from ._names import class_column
from ._performance import GUIDE
from ._style import axes, legend, literal, marker, plot


@plot
def roc(
    adata: AnnData,
    key: str | Sequence[str] | None = None,
    *,
    positive: object = None,
    role: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw the ROC curve of a class against the rest, with its AUC and a dot where the model's winners lie.

    Held-out samples get DeLong's 95% limits on the AUC.

    Parameters
    ----------
    key
        A predictor's result, or several. By default the latest.
    positive
        The class to detect. By default the second of two, and each of more.
    role
        ``"cv"`` or ``"held_out"``. By default the held-out samples, if any has a known class.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> adata = ec.datasets.simulate(effect=0.7)
    >>> ec.tl.classify(adata, "group", n_perms=0, rng=0)
    >>> ax = ec.pl.roc(adata)
    """
    results = predictor_results(adata, key)
    role, curves = shared_role(results, role), []
    first_groups = next(iter(results.values()))["group"].values.tolist()
    if positive is None and len(first_groups) == 2:
        positive = first_groups[1]
    for name, result in results.items():
        groups, scored = result["group"].values.tolist(), Scored.of(result, scored_rows(result, role))
        for number in range(len(groups)) if positive is None else [class_number(groups, positive)]:
            member, score = scored.truth == number, scored.decision[:, number]
            if np.isnan((area := auc(member, score)).value):
                continue
            label = (
                name if positive is not None else f"{name}, {groups[number]}" if len(results) > 1 else groups[number]
            )
            text = f"{area.value:.2f}"
            if role == HELD_OUT and area.standard_error > 0:
                text += " ({:.2f} to {:.2f})".format(*area.limits(0, 1))
            won = scored.winner == number
            curves.append((label, text, roc_curve(member, score), (won[~member].mean(), won[member].mean())))
    if not curves:
        raise ValueError(
            f"An ROC curve needs samples in the class and outside it, and those of role {role!r} lack one."
        )

    ax = axes(ax, (5.4, 4.0))
    ax.plot([0, 1], [0, 1], **GUIDE)
    entries = []
    colors = palette(len(curves))
    if positive is None and len(results) == 1:
        colors = list(class_colors(adata, class_column(adata, name), [label for label, *_ in curves]).values())
    for (label, text, points, winners), color in zip(curves, colors, strict=True):
        (line,) = ax.plot(*points, color=color)
        ax.plot(*winners, "o", color=color)
        entries.append((f"{_shortened(label, 39 - len(text))} {text}", line))
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel="1 - specificity", ylabel="Sensitivity")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    detected = "each class" if positive is None else literal(positive, 24)
    ax.set_title(f"{ROLE_TITLES[role]}: {detected} against the rest", fontsize=10)
    legend(ax, [*entries, ("the winners", marker())], title="AUC")
    return with_caveats(ax, results)


def _shortened(name: object, limit: int) -> str:
    """Leave room for the AUC within what a legend shows of a label."""
    text = f"{name}:"
    return text if len(text) <= limit else f"{text[: limit - 2]}…:"
