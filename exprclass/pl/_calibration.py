"""Stated probabilities against what happened."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .._core.metrics.rates import exact_interval, probability_bins
from .._core.options import check_count
from .._store.predictions.calls import ROLE_TITLES
from .._store.predictions.scored import HELD_OUT, Scored, scored_rows, shared_role
from ..get._performance import class_number, predictor_results, risk_result
from ._caveats import with_caveats
from ._colors import palette
from ._performance import GUIDE
from ._style import axes, legend, literal, plot
from ._survival_calibration import survival_calibration

_SAMPLES_A_BIN = 25


@plot
def calibration(
    adata: AnnData,
    key: str | Sequence[str] | None = None,
    *,
    positive: object = None,
    role: str | None = None,
    n_bins: int | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw how often a stated probability comes true. Probabilities that can be trusted lie on the diagonal.

    Each dot is a bin of samples with like probabilities, and the ticks at the bottom are the samples. Held-out
    samples get exact 95% limits. For a risk score it draws observed against predicted survival, at each horizon.

    Parameters
    ----------
    key
        A predictor's result, or several. By default the latest.
    positive
        The class whose probability is checked. By default the second of two; of more, each sample's likeliest.
    role
        ``"cv"`` or ``"held_out"``. By default the held-out samples, if any has a known class.
    n_bins
        The number of equally full bins. By default from 2 to 10, with about 25 samples or more in each.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> adata = ec.datasets.simulate(150, effect=0.5)
    >>> ec.tl.classify(adata, "group", n_perms=0, rng=0)
    >>> ax = ec.pl.calibration(adata)
    """
    if n_bins is not None:
        check_count("n_bins", n_bins)
    if (key is None or isinstance(key, str)) and (risk := risk_result(adata, key)) is not None:
        return with_caveats(survival_calibration(risk, role, n_bins, ax), {key or "": risk})
    results = predictor_results(adata, key)
    role = shared_role(results, role)
    first_groups = next(iter(results.values()))["group"].values.tolist()
    if positive is None and len(first_groups) == 2:
        positive = first_groups[1]
    claims = {name: _claims(name, result, role, positive) for name, result in results.items()}

    ax = axes(ax, (5.4, 4.0))
    (diagonal,) = ax.plot([0, 1], [0, 1], **GUIDE)
    entries = []
    for row, ((name, (stated, came_true)), color) in enumerate(zip(claims.items(), palette(len(claims)), strict=True)):
        bins = probability_bins(stated, n_bins or int(np.clip(len(stated) // _SAMPLES_A_BIN, 2, 10)))
        centers = [stated[own].mean() for own in bins]
        (line,) = ax.plot(centers, [came_true[own].mean() for own in bins], "o-", color=color, markersize=5)
        if role == HELD_OUT:
            lower, upper = np.transpose([exact_interval(came_true[own]) for own in bins])
            ax.vlines(centers, lower, upper, color=color, linewidth=0.8)
        ax.plot(stated, np.full(len(stated), -0.05 - 0.035 * row), "|", color=color, alpha=0.5, markersize=5)
        entries.append((name, line))
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.045 - 0.035 * len(claims), 1.02), yticks=np.linspace(0, 1, 6))
    if positive is None:
        ax.set(xlabel="Stated probability of the likeliest class", ylabel="Share that is in that class")
    else:
        ax.set(xlabel=f"Stated probability of {literal(positive, 24)}", ylabel=f"Share that is {literal(positive, 24)}")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.set_title(ROLE_TITLES[role], fontsize=10)
    legend(ax, [*entries, ("as stated", diagonal)])
    return with_caveats(ax, results)


def _claims(key: str, result: xr.Dataset, role: str, positive: object) -> tuple[np.ndarray, np.ndarray]:
    """Give each sample's stated probability, and whether it came true."""
    scored = Scored.of(result, scored_rows(result, role))
    if scored.probability is None:
        raise ValueError(f"The result {key!r} has no probabilities. Fit its model again, with cross-validation.")
    known = ~np.isnan(scored.probability).any(axis=1)
    probability, truth = scored.probability[known], scored.truth[known]
    if positive is None:
        return probability.max(axis=1), probability.argmax(axis=1) == truth
    number = class_number(result["group"].values.tolist(), positive)
    return probability[:, number], truth == number
