"""What ``tl.markers`` tests each gene against: classes, a numeric variable, or survival."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from ..._core.clinical.cox import NoFiniteFitError
from ..._core.clinical.cox_scores import NullModel, score_tests
from ..._core.matrix import Matrix
from ..._core.messages import listed
from ..._core.metrics.estimates import Z_95
from ..._core.testing.linear_models import contrast_correlation, fit_genes
from ..._core.testing.marker_tests import false_discovery_rates
from ..._core.testing.moderation import fit_prior, moderated_f, moderated_t
from .model import MarkerModel
from .table import MarkerTable


class Outcome(Protocol):
    """All arrays run along the samples in use."""

    @property
    def columns(self) -> np.ndarray:
        """What the model holds of the outcome: (sample, column)."""

    @property
    def tested_terms(self) -> np.ndarray | None:
        """Which of those columns a linear model estimates beside its intercept."""

    @property
    def response(self) -> np.ndarray:
        """Class codes, or the numbers that a marker would follow."""

    def test(self, x: Matrix, model: MarkerModel, trend: bool, n_jobs: int | None) -> MarkerTable:
        """Test every gene. Effects are in the units of the values."""


@dataclass(frozen=True, eq=False)
class Classes:
    """Each class against the `reference`, or against the mean of the other classes."""

    response: np.ndarray
    groups: np.ndarray
    reference: int | None

    @property
    def columns(self) -> np.ndarray:
        """An indicator for each class."""
        return (self.response[:, None] == np.arange(len(self.groups))).astype(float)

    @property
    def tested_terms(self) -> np.ndarray:
        """All classes but the one that the intercept stands for."""
        return np.delete(np.arange(len(self.groups)), self.reference or 0)

    def test(self, x: Matrix, model: MarkerModel, trend: bool, n_jobs: int | None) -> MarkerTable:
        """Give moderated t-tests, and the F-test of any difference between the classes."""
        n_groups, terms = len(self.groups), self.tested_terms
        if self.reference is not None:
            return _linear(x, model, terms, self.groups[terms], None, trend, n_jobs)
        if n_groups == 2:
            return _linear(x, model, terms, self.groups[terms], None, trend, n_jobs).mirrored(self.groups)
        against_rest = (n_groups * np.eye(n_groups) - 1) / (n_groups - 1)
        return _linear(x, model, terms, self.groups, against_rest[:, terms], trend, n_jobs)


@dataclass(frozen=True, eq=False)
class Variable:
    """The slope on a numeric variable."""

    response: np.ndarray
    name: str

    @property
    def columns(self) -> np.ndarray:
        """The variable, from its first value on, so that a constant one is exactly 0."""
        return (self.response - self.response[0])[:, None]

    @property
    def tested_terms(self) -> np.ndarray:
        """That one column."""
        return np.array([0])

    def test(self, x: Matrix, model: MarkerModel, trend: bool, n_jobs: int | None) -> MarkerTable:
        """Give moderated t-tests of the slope."""
        return _linear(x, model, self.tested_terms, np.array([self.name], dtype=object), None, trend, n_jobs)


@dataclass(frozen=True, eq=False)
class Survival:
    """Censored times."""

    time: np.ndarray
    event: np.ndarray
    name: str
    covariates: Sequence[str]
    tested_terms = None

    @property
    def columns(self) -> np.ndarray:
        """The times and the events."""
        return np.column_stack([self.time, self.event])

    @property
    def response(self) -> np.ndarray:
        """The martingale residuals."""
        return NullModel(self.time, self.event, np.empty((len(self.time), 0))).residuals

    def test(self, x: Matrix, model: MarkerModel, trend: bool, n_jobs: int | None) -> MarkerTable:
        """Give score tests, and the hazard ratios of one Newton step."""
        # Averaging a patient's equal times may round them, which would break their ties with other patients'.
        time, event = model.outcome[:, 0], model.outcome[:, 1] > 0
        time = time if model.cells is None else np.array([float(f"{value:.12g}") for value in time])
        try:
            slope, information, robust = score_tests(x.dense(copies=1.25), time, event, model.nuisance[:, 1:])
        except NoFiniteFitError:
            raise ValueError(
                f"The Cox model of the covariates {listed(self.covariates)} has no finite fit: one of them has a "
                "level without events, or puts the events in perfect order. Merge that level with another, or take "
                "the column out of covariates= or, for a batch, pass strata=None."
            ) from None
        error = 1 / np.sqrt(information)
        score, estimate = slope * error, slope / information
        p_value = 2 * special.ndtr(-np.abs(score))
        effects = (estimate, estimate - Z_95 * error, estimate + Z_95 * error)
        by_group = dict(zip(("log_fold_change", "lower", "upper"), np.array(effects) / np.log(2), strict=True))
        # The far tail of the score test is too heavy for skewed genes, and the FDR rests on that tail.
        robust = np.fmax(robust, p_value)
        by_group |= {"score": score, "p_value": p_value, "robust_p_value": robust, "fdr": false_discovery_rates(robust)}
        return MarkerTable(np.array([self.name], dtype=object), {name: row[None] for name, row in by_group.items()})


def _linear(
    x: Matrix,
    model: MarkerModel,
    terms: np.ndarray,
    groups: np.ndarray,
    contrasts: np.ndarray | None,
    trend: bool,
    n_jobs: int | None,
) -> MarkerTable:
    """Test these contrasts of the outcome's terms, or else the terms themselves; and all the terms at once."""
    design = np.hstack([model.nuisance, model.outcome[:, terms]])
    own = np.eye(design.shape[1])[-len(terms) :]
    fits = fit_genes(x, design, own if contrasts is None else np.vstack([own, contrasts @ own]), n_jobs)
    prior = fit_prior(fits, trend)
    tests, shown = moderated_t(fits, prior), slice(-len(groups), None)
    estimate, margin, p_value = fits.estimate[shown], tests.margin[shown], tests.p_value[shown]
    by_group = {
        "log_fold_change": estimate,
        "lower": estimate - margin,
        "upper": estimate + margin,
        "score": tests.t[shown],
        "p_value": p_value,
        "fdr": false_discovery_rates(p_value),
    }
    if len(terms) == 1:
        f, f_p_value, f_fdr = tests.t[0] ** 2, p_value[0], by_group["fdr"][0]
    else:
        f, f_p_value = moderated_f(tests.t[: len(terms)], contrast_correlation(design, own), fits.df + prior.df)
        f_fdr = false_discovery_rates(f_p_value)
    by_gene = {"average": fits.average, "f": f, "f_p_value": f_p_value, "f_fdr": f_fdr}
    return MarkerTable(groups, by_group, by_gene, {"prior_df": prior.df, "trend": trend})
