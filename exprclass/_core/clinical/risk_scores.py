"""Learn a risk score from genes and covariates, for many labellings of one training set.

A ridge Cox model gives the genes their weights. Inner folds then show what their score is worth in patients whom it
has not seen, and a second Cox model weighs it against the covariates by that (pre-validation).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..kernel.coordinates import column_means
from ..parallel import spans
from .ridge_cox import Product, RiskSets, fit_ridge_cox

WINSOR_SDS = 2.0
_WIDEST_SD = 2.0
"""In median SDs. Variable genes count for more up to here, and beyond it alike."""
_RISK_VARIANCE, _MANY_GENES = 1.5, 1000
"""The prior variance of the log hazard between patients. With fewer genes, it falls with the root of their number."""
_COVARIATE_PRECISION = 1e-2
"""Next to no penalty, for each SD. It keeps the coefficient of a level without events finite."""
_LEAST_SLOPE = 0.1
_TIED_SCORES = 1e-9
_ROUNDING = 1e-12
"""The SD that rounding may leave of a constant, as a share of it."""
_INNER_FOLDS, _FEWEST_UNITS = 5, 3
_STACK_VALUES = 2**22


class RiskModels(NamedTuple):
    """A score is ``winsorized(values, mean, sd) @ weights + (covariates - covariate_mean) @ covariate_weights``."""

    mean: np.ndarray
    """(gene,)"""
    sd: np.ndarray
    """(gene,)"""
    weights: np.ndarray
    """(labelling, gene)"""
    covariate_mean: np.ndarray
    """(term,)"""
    covariate_weights: np.ndarray
    """(labelling, term)"""
    scores: np.ndarray
    """(labelling, sample): the training samples' scores from the inner folds, which spread as new patients' do."""


def winsorized(values: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Centre genes and pull outliers in. A missing value is at the mean."""
    centred = np.subtract(values, mean, order="C")
    np.minimum(centred, WINSOR_SDS * sd, out=centred)
    np.maximum(centred, -WINSOR_SDS * sd, out=centred)
    centred[np.isnan(centred)] = 0
    return centred


def cutoffs_at(scores: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Cut midway between two distinct scores, as near to each quantile as ties allow."""
    rising = np.sort(scores)
    gaps = np.flatnonzero(np.diff(rising) > _TIED_SCORES)
    if not len(gaps):
        return np.full(len(quantiles), rising[-1] + _TIED_SCORES)
    nearest = gaps[np.abs((gaps + 1) / len(scores) - quantiles[:, None]).argmin(axis=1)]
    return (rising[nearest] + rising[nearest + 1]) / 2


def fit_risk_models(
    values: np.ndarray,
    covariates: np.ndarray,
    time: np.ndarray,
    event: np.ndarray,
    *,
    n_genes: int | None = None,
    penalty: float = 1.0,
    units: np.ndarray | None = None,
) -> RiskModels:
    """Fit `time` and `event` (labelling, sample) on genes (sample, gene) and covariates (sample, term).

    With `n_genes`, each fit takes those that follow the covariates' residuals most. `units` share an inner fold.
    """
    genes = _Genes(values, n_genes, penalty)
    covariate_mean = column_means(covariates)
    centred = np.nan_to_num(covariates - covariate_mean)
    whitening = _whitening(centred, np.abs(covariate_mean))
    terms = (centred @ whitening).T
    if units is None or len(np.unique(units)) < _FEWEST_UNITS:
        units = np.arange(len(values))
    units = np.unique(units, return_inverse=True)[1]
    blocks = spans(len(time), max(1, _STACK_VALUES // ((1 + _INNER_FOLDS) * genes.values_a_fit)))
    parts = [_fit_block(genes, terms, time[block], event[block], units) for block in blocks]
    weights, coef, scores = (np.concatenate(part) for part in zip(*parts, strict=True))
    return RiskModels(genes.mean, genes.sd, weights, covariate_mean, coef @ whitening.T, scores)


class _Genes:
    """The training values as the penalty sees them: winsorized and scaled, in single precision."""

    def __init__(self, values: np.ndarray, n_genes: int | None, penalty: float) -> None:
        n_samples, n_all = values.shape
        self.mean, self.sd, self.z = _centred(values)
        self.n_varying = int(np.count_nonzero(self.sd))
        self.n_chosen = n_genes if n_genes is not None and n_genes < self.n_varying else None
        self.in_use = bool(self.n_varying and n_genes != 0)
        self.values_a_fit = 16 * n_samples + (0 if self.n_chosen is None else n_all + n_samples * self.n_chosen)
        if not self.in_use:
            return
        spread = np.minimum(self.sd / np.median(self.sd[self.sd > 0]), _WIDEST_SD)
        n_used = self.n_chosen or self.n_varying
        variance = _RISK_VARIANCE / penalty * min(1, np.sqrt(n_used / _MANY_GENES))
        spread *= np.sqrt(variance / n_used / np.mean(spread[self.sd > 0] ** 2))
        self.scale = np.divide(spread, self.sd, out=np.zeros(n_all), where=self.sd > 0)
        limit = (WINSOR_SDS * self.sd).astype(np.float32)
        np.minimum(self.z, limit, out=self.z)
        np.maximum(self.z, -limit, out=self.z)
        self.z *= self.scale.astype(np.float32)
        if self.n_chosen is None:
            self._gram = _gram_product(self.z)

    def for_fits(self, residuals: Callable[[], np.ndarray]) -> tuple[Product, np.ndarray | None]:
        """Give the product with each fit's Gram matrix, and the genes (fit, n_genes) that it has chosen."""
        if self.n_chosen is None:
            return self._gram, None
        evidence = np.abs(residuals().astype(np.float32) @ self.z)
        chosen = np.argpartition(-evidence, self.n_chosen, axis=1)[:, : self.n_chosen]
        own = self.z.T[chosen].astype(float)
        return lambda rows: ((own @ rows[..., None]).swapaxes(1, 2) @ own)[:, 0], chosen

    def weights(self, dual: np.ndarray, chosen: np.ndarray | None) -> np.ndarray:
        """Turn dual coefficients into weights for each unit of the genes."""
        weights = (dual.astype(np.float32) @ self.z) * self.scale
        if chosen is None:
            return weights
        kept = np.zeros(weights.shape, dtype=bool)
        np.put_along_axis(kept, chosen, True, axis=1)
        return np.where(kept, weights, 0)


def _centred(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each gene's mean and SD, and the values less the mean, with 0 for missing ones."""
    n_known = np.full(values.shape[1], len(values))
    total = values.sum(axis=0, dtype=float)
    if len(gappy := np.flatnonzero(np.isnan(total))):
        with_gaps = values[:, gappy]
        total[gappy], n_known[gappy] = np.nansum(with_gaps, axis=0, dtype=float), (~np.isnan(with_gaps)).sum(axis=0)
    mean = total / np.maximum(n_known, 1)
    centred = np.subtract(values, mean, out=np.empty(values.shape, np.float32), casting="same_kind")
    if len(gappy):
        centred[np.isnan(centred)] = 0
    sd = np.sqrt(np.einsum("ij,ij->j", centred, centred) / np.maximum(n_known - 1, 1))
    sd[sd <= _ROUNDING * np.abs(mean)] = 0
    return mean, sd, centred


def _gram_product(z: np.ndarray) -> Product:
    """Multiply in sample space, or through the genes where they are far fewer than the samples."""
    if len(z) > 2 * z.shape[1]:
        tall = z.astype(float)
        return lambda rows: rows @ tall @ tall.T
    # Single precision rounds to slightly negative eigenvalues if the genes are too few to fill sample space.
    wide = z if z.shape[1] > 2 * len(z) else z.astype(float)
    gram = (wide @ wide.T).astype(float)
    return lambda rows: rows @ gram


def _whitening(centred: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Give the map (term, direction) to uncorrelated columns of SD 1. What a fold cannot estimate is left out."""
    sd = centred.std(axis=0)
    varies = sd > _ROUNDING * size
    to_unit = np.divide(1, sd, out=np.zeros(len(sd)), where=varies)
    unit = centred * to_unit
    variances, directions = np.linalg.eigh(unit.T @ unit / len(unit))
    kept = variances > 1e-10
    return to_unit[:, None] * directions[:, kept] / np.sqrt(variances[kept])


def _fit_block(
    genes: _Genes, terms: np.ndarray, time: np.ndarray, event: np.ndarray, units: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the genes' weights, the terms' coefficients and the pre-validated scores of some labellings."""
    n_labellings, n_samples = time.shape
    # The information of a column with an SD of 1 is about the number of events, which is of the order of the samples.
    unit = np.sqrt(2 / n_samples)
    terms, penalties = terms * unit, np.full(len(terms), _COVARIATE_PRECISION * unit**2)
    whole = RiskSets(time, event)
    weights, gene_risk = np.zeros((n_labellings, len(genes.mean))), np.zeros(time.shape)
    if genes.in_use:
        n_fits, fold = 1 + _INNER_FOLDS, _inner_folds(time, event, units)
        # Each labelling's last fit leaves nobody out.
        used = (fold[:, None] != np.arange(n_fits)[:, None]).reshape(-1, n_samples)
        stack = RiskSets(time.repeat(n_fits, axis=0), event.repeat(n_fits, axis=0), used)
        gram, chosen = genes.for_fits(lambda: fit_ridge_cox(stack, terms, penalties).residuals)
        fit, last = fit_ridge_cox(stack, terms, penalties, gram), slice(_INNER_FOLDS, None, n_fits)
        unseen = np.take_along_axis(fit.gene_risk.reshape(n_labellings, n_fits, -1), fold[:, None], axis=1)
        slope = _slope(whole, terms, penalties, unseen)
        weights = slope * genes.weights(fit.dual[last], None if chosen is None else chosen[last])
        gene_risk = slope * unseen[:, 0]
    coef = fit_ridge_cox(whole, terms, penalties, offset=gene_risk, tolerance=1e-12).coef
    return weights, coef * unit, gene_risk + coef @ terms


def _slope(likelihood: RiskSets, terms: np.ndarray, penalties: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """Weigh the genes' risk (labelling, 1, sample), with a prior of 1 and an SD of 1. It never turns the order."""
    columns = np.concatenate([unseen, np.broadcast_to(terms, (len(unseen), *terms.shape))], axis=1)
    change = fit_ridge_cox(likelihood, columns, np.append(1, penalties), offset=unseen[:, 0]).coef[:, :1]
    return np.maximum(1 + change, _LEAST_SLOPE)


def _inner_folds(time: np.ndarray, event: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Deal the units out in the order of their outcomes, so that each fold has its share of early and late events."""
    first = np.unique(units, return_index=True)[1]
    order = np.lexsort((time[:, first], event[:, first]))
    return (np.argsort(order, axis=1) % _INNER_FOLDS)[:, units]
