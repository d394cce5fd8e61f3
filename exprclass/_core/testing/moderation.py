"""Empirical Bayes moderation of the genes' variances, and the tests that follow from it.

References
----------
Smyth (2004), Stat Appl Genet Mol Biol 3:3, doi:10.2202/1544-6115.1027. The trend: Law et al. (2014), Genome Biol
15:R29, doi:10.1186/gb-2014-15-2-r29.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from .linear_models import GeneFits

_LOWEST_VARIANCE = 1e-5
"""As a share of the median. A variance of 0 has no log."""
_VARYING_SHARE = 0.95
_GENES_FOR_SPLINE_DF = (3, 6, 30)


class Prior(NamedTuple):
    """What the other genes say of each gene's variance, and how many degrees of freedom that is worth."""

    variance: np.ndarray
    df: float


class ModeratedT(NamedTuple):
    """Each (contrast, gene)."""

    t: np.ndarray
    p_value: np.ndarray
    margin: np.ndarray
    """Half the width of the 95% confidence interval."""


def fit_prior(fits: GeneFits, trend: bool) -> Prior:
    """Match the moments of the log variances to a scaled F distribution, whose scale may follow the genes' averages."""
    used = fits.df > 0
    if 0 < (varying := used & (fits.variance > 0)).sum() < _VARYING_SHARE * used.sum():
        # So many genes at a floor would drag the prior to 0, and leave the others unmoderated.
        used = varying
    variance, df = fits.variance[used], fits.df[used]
    if len(variance) < 2:
        return Prior(np.full(len(used), variance.sum()), 0.0)
    variance = np.maximum(variance, _LOWEST_VARIANCE * (np.median(variance) or 1))
    logs = np.log(variance) - _by_value(lambda half: special.digamma(half) - np.log(half), df / 2)
    curve = _spline_basis(fits.average, used) if trend else np.ones((len(used), 1))
    if curve.shape[1] > 1:
        coefficients, _, rank, _ = np.linalg.lstsq(curve[used], logs)
        expected = curve @ coefficients
    else:
        expected, rank = np.full(len(used), logs.mean()), np.int32(1)
    spread = np.square(logs - expected[used]).sum() / (len(logs) - rank)
    excess = spread - _by_value(lambda half: special.polygamma(1, half), df / 2).mean()
    if excess <= 0:
        return Prior(np.exp(expected) if curve.shape[1] > 1 else np.full(len(used), variance.mean()), np.inf)
    half = _inverse_trigamma(excess)
    return Prior(np.exp(expected + special.digamma(half) - np.log(half)), 2 * half)


def moderated_t(fits: GeneFits, prior: Prior) -> ModeratedT:
    """Test each contrast against the gene's variance, shrunk towards the prior."""
    with np.errstate(invalid="ignore", divide="ignore"):
        shrunk = (fits.df * fits.variance + prior.df * prior.variance) / (fits.df + prior.df)
        error = fits.unscaled_sd * np.sqrt(shrunk if np.isfinite(prior.df) else prior.variance)
        t = fits.estimate / error
    df = np.minimum(fits.df + prior.df, fits.df.sum())
    margin = error * _by_value(lambda each: special.stdtrit(each, 0.975), df)
    return ModeratedT(t, 2 * special.stdtr(df, -np.abs(t)), margin)


def moderated_f(t: np.ndarray, correlation: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Test independent contrasts (contrast, gene) at once, from their moderated t. Gives F and its p-value."""
    f = np.einsum("cg,cg->g", t, np.linalg.inv(correlation) @ t) / len(t)
    return f, special.fdtrc(len(t), df, f) if np.isfinite(df).all() else special.chdtrc(len(t), len(t) * f)


def _by_value(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """Evaluate a slow function once for each distinct value. Most often there is only one."""
    if (values == values[0]).all():
        return function(values[:1])
    distinct, places = np.unique(values, return_inverse=True)
    return function(distinct)[places]


def _spline_basis(average: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Span the natural cubic splines with up to four knots, at even quantiles of the averages of the genes in use."""
    n_knots = min(1 + int(np.searchsorted(_GENES_FOR_SPLINE_DF, used.sum(), "right")), len(np.unique(average[used])))
    if n_knots < 2:
        return np.ones((len(average), 1))
    knots = np.unique(np.quantile(average[used], np.linspace(0, 1, n_knots)))
    place, knots = ((values - knots[0]) / np.ptp(knots) for values in (average, knots))
    beyond = np.maximum(place[:, None] - knots, 0)
    cubes = beyond * beyond * beyond
    bends = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:-1])
    return np.column_stack([np.ones(len(place)), place, bends[:, :-1] - bends[:, -1:]])


def _inverse_trigamma(value: float) -> float:
    """Run Newton's method on the reciprocal, which is nearly straight (Smyth's appendix)."""
    root = 0.5 + 1 / value
    for _ in range(50):
        trigamma = special.polygamma(1, root)
        step = trigamma * (1 - trigamma / value) / special.polygamma(2, root)
        root += step
        if abs(step) < 1e-10 * root:
            break
    return float(root)
