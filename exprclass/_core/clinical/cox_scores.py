"""Each gene's score test in a Cox model that holds the covariates already. Ties are Efron's."""

from typing import NamedTuple

import numpy as np
from scipy import special

from ..parallel import spans
from .cox import NoFiniteFitError, fit_cox, redundant_terms
from .efron import EfronSets

_BLOCK_VALUES = 2**17


class ScoreTests(NamedTuple):
    """By gene: the slope of the log likelihood at a coefficient of 0, and its variance. NaN if there is no test."""

    slope: np.ndarray
    information: np.ndarray
    robust_p_value: np.ndarray
    """From Student's test of the Schoenfeld residuals, whose sum is the slope. A few outliers cannot make it small."""


class NullModel:
    """The fit of the covariates (sample, term) alone."""

    def __init__(self, time: np.ndarray, event: np.ndarray, covariates: np.ndarray) -> None:
        risk = fit_cox(time, event, covariates).risk if covariates.size else np.zeros(len(time))
        self._sets = sets = EfronSets(time, event)
        self._weight = np.exp(risk - risk.max())[sets.order, None]
        self._totals = sets.sums(self._weight)
        self._expected = sets.cumulative(1 / self._totals[:, 0]) * self._weight[:, 0]
        self._residuals = event[sets.order] - self._expected
        self._terms, self._term_means = self._with_means(covariates)

    @property
    def residuals(self) -> np.ndarray:
        """The martingale residuals: each sample's events, less those expected."""
        return self._residuals[np.argsort(self._sets.order)]

    def test(self, values: np.ndarray) -> ScoreTests:
        """Test each column of complete values."""
        centred, means = self._with_means(values)
        weighted_terms = self._terms.T * self._expected
        shared = weighted_terms @ centred - self._term_means.T @ means
        of_terms = weighted_terms @ self._terms - self._term_means.T @ self._term_means
        squares = self._expected @ np.square(centred)
        on_terms = np.linalg.solve(of_terms, shared)
        information = squares - np.square(means).sum(axis=0) - (shared * on_terms).sum(axis=0)
        events, slope = self._sets.events, self._residuals @ centred
        schoenfeld = centred[events] - means - (self._terms[events] - self._term_means) @ on_terms
        df = max(len(events) - 1 - len(on_terms), 0) or np.nan
        with np.errstate(divide="ignore", invalid="ignore"):
            t = slope / np.sqrt(schoenfeld.var(axis=0) * len(events) ** 2 / df)
        testable = information > 1e-10 * squares
        return ScoreTests(*np.where(testable, [slope, information, 2 * special.stdtr(df, -np.abs(t))], np.nan))

    def _with_means(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sort and centre the values, and give their weighted mean among those at risk at each event."""
        centred = values[self._sets.order] - values[0]
        return centred, self._sets.sums(self._weight * centred) / self._totals


def score_tests(values: np.ndarray, time: np.ndarray, event: np.ndarray, covariates: np.ndarray) -> ScoreTests:
    """Test each gene on the samples that have its value. Raises `NoFiniteFitError` if the covariates have no fit."""
    missing = np.isnan(values)
    incomplete = missing.any(axis=0)
    tests = np.full((3, values.shape[1]), np.nan)
    model, complete = NullModel(time, event, covariates), np.flatnonzero(~incomplete)
    for span in spans(len(complete), max(16, _BLOCK_VALUES // len(values))):
        tests[:, complete[span]] = model.test(values[:, complete[span]])
    alike: dict[bytes, list[int]] = {}
    for gene in np.flatnonzero(incomplete):
        alike.setdefault(missing[:, gene].tobytes(), []).append(int(gene))
    for genes in alike.values():
        rows = ~missing[:, genes[0]]
        if event[rows].any():
            terms = covariates[rows][:, ~redundant_terms(covariates[rows])] if covariates.size else covariates[rows]
            try:
                tests[:, genes] = NullModel(time[rows], event[rows], terms).test(values[np.ix_(rows, genes)])
            except NoFiniteFitError:
                continue
    return ScoreTests(*tests)
