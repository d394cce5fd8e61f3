"""The Cox model of some terms, as a result: hazard ratios, the test that they are constant, early and late ratios."""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from ..._core.clinical import cox
from ..._core.clinical.survival import concordance
from ..._core.messages import counted, listed
from ..._core.metrics.estimates import Z_95
from ..._core.testing.permutations import ALPHA
from .terms import Terms

LIMITS = ("", "_lower", "_upper")
_PERIODS = ("_early", "_late")
_LEAST_SHARE_OF_EVENTS = 0.1


class Cohort(NamedTuple):
    """The follow-up of some patients, and the number of each one's stratum."""

    time: np.ndarray
    event: np.ndarray
    stratum: np.ndarray

    def take(self, rows: np.ndarray) -> "Cohort":
        """Keep the masked patients."""
        return Cohort(self.time[rows], self.event[rows], self.stratum[rows])


def split_time(cohort: Cohort, group: np.ndarray, *candidates: np.ndarray) -> float:
    """Take the time that divides the events most evenly, from the first candidates that leave some on either side.

    Only those events count at which two groups are at risk.
    """
    ends = np.sort(pd.Series(cohort.time).groupby(group).max().to_numpy())
    compared = cohort.event & (cohort.time <= ends[-2:][0])
    event_times = cohort.time[compared if compared.any() else cohort.event]
    for times in filter(len, candidates):
        early = (event_times <= times[:, None]).mean(axis=1)
        smaller = np.minimum(early, 1 - early)
        if smaller.max() >= _LEAST_SHARE_OF_EVENTS:
            return float(times[smaller.argmax()])
    return float(np.median(event_times))


def hazard_ratios(
    cohort: Cohort, terms: Terms, split: float, untested: Collection[str]
) -> tuple[xr.Dataset, list[str]]:
    """Fit the terms that can be fitted, and say why the others cannot. `cohort` has the complete samples.

    The `untested` columns get no test of proportional hazards.
    """
    ratios = [f"hazard_ratio{period}{ending}" for period in ("", *_PERIODS) for ending in LIMITS]
    names = [*ratios, "p_value", "proportional_statistic", "proportional_p", "early_late_p"]
    by_term = {name: np.full(len(terms.names), np.nan) for name in names}
    overall = dict.fromkeys(("concordance", "concordance_se", "proportional_global_p"), np.nan)
    problems, n_cox = list(terms.problems), 0
    rows, estimable = terms.rows[terms.complete], terms.estimable
    fitted = cohort.take(rows)

    def keep(period: str, values: np.ndarray) -> None:
        for ending, by_estimable in zip(LIMITS, values, strict=True):
            by_term[f"hazard_ratio{period}{ending}"][estimable] = by_estimable

    if estimable.any() and (fit := _fit(fitted, terms, problems)):
        keep("", np.array([fit.hazard_ratio, fit.lower, fit.upper]))
        by_term["p_value"][estimable] = fit.p_value
        risk = np.full(len(rows), -np.inf)
        risk[rows], n_cox = fit.risk, len(rows)
        estimate = concordance(cohort.time, cohort.event, risk, cohort.stratum)
        overall["concordance"], overall["concordance_se"] = estimate.value, estimate.standard_error

        column_of, columns = pd.factorize(terms.columns[estimable])
        sets = [np.flatnonzero(column_of == place) for place in range(len(columns))] + [np.arange(len(column_of))]
        tests = cox.proportional_hazards(fitted.time, fitted.event, terms.values, fit, sets, fitted.stratum)
        tests[[*(name in untested for name in columns), bool(untested)]] = np.nan
        statistics, p_values = tests.T
        by_term["proportional_statistic"][estimable] = statistics[column_of]
        by_term["proportional_p"][estimable] = p_values[column_of]
        overall["proportional_global_p"] = p_values[-1]
        periods = (fitted.time <= split, fitted.time > split)
        early, late = (_period_ratios(fitted._replace(event=fitted.event & within), terms.values) for within in periods)
        keep("_early", early)
        keep("_late", late)
        by_term["early_late_p"][estimable] = _differ(early, late)
    variables = {name: ("term", values) for name, values in {**by_term, "comparison": terms.comparisons}.items()}
    return xr.Dataset({**variables, **overall, "split_time": split, "n_cox": n_cox}, {"term": terms.names}), problems


def withhold_tests(ratios: xr.Dataset, terms: np.ndarray) -> None:
    """Take away the limits and p-values of the masked terms, which were not fixed without these outcomes."""
    limits = [f"hazard_ratio{period}{ending}" for period in ("", *_PERIODS) for ending in ("_lower", "_upper")]
    for name in (*limits, "p_value", "early_late_p"):
        ratios[name].values[terms] = np.nan
    if terms.any():
        ratios["concordance_se"] = np.nan


def _fit(cohort: Cohort, terms: Terms, problems: list[str]) -> cox.CoxFit | None:
    names = terms.names[terms.estimable]
    at_risk = cox.at_risk_of_an_event(*cohort)
    if (redundant := cox.redundant_terms(terms.values[at_risk], cohort.stratum[at_risk])).any():
        stratified = np.ptp(cohort.stratum) > 0
        raise ValueError(
            f"The Cox model cannot estimate {listed(names[redundant])}: constant among the samples at risk"
            f"{' in each stratum' if stratified else ''}, or determined by the classes and the other covariates. "
            f"Take it out of covariates={', or leave strata= out' if stratified else ''}."
        )
    try:
        return cox.fit_cox(cohort.time, cohort.event, terms.values, cohort.stratum)
    except cox.NoFiniteFitError as error:
        problems.append(
            f"The Cox model did not converge, so there are no hazard ratios: that of {listed(names[error.terms])} "
            f"runs to 0 or infinity, with {counted(cohort.event.sum(), 'event')} for {counted(len(names), 'term')}. "
            "Merge small classes, or use fewer covariates."
        )
        return None


def _period_ratios(cohort: Cohort, x: np.ndarray) -> np.ndarray:
    """Fit the events of one period: ratios and limits (3, term), NaN for those that it cannot estimate."""
    ratios, rows = np.full((len(LIMITS), x.shape[1]), np.nan), cox.at_risk_of_an_event(*cohort)
    if not rows.any():
        return ratios
    # As in the whole model, a level without events leaves the risk sets.
    is_level = np.isin(x, (0, 1)).all(axis=0)
    rows &= ~x[:, is_level & ~x[cohort.event].any(axis=0)].any(axis=1)
    cohort, x = cohort.take(rows), x[rows]
    if (kept := ~cox.redundant_terms(x, cohort.stratum)).any():
        with suppress(cox.NoFiniteFitError):
            fit = cox.fit_cox(cohort.time, cohort.event, x[:, kept], cohort.stratum)
            ratios[:, kept] = fit.hazard_ratio, fit.lower, fit.upper
    return ratios


def _differ(early: np.ndarray, late: np.ndarray) -> np.ndarray:
    """Give the Wald p-values of the two periods' ratios being equal. They rest on different events."""
    with np.errstate(all="ignore"):
        (log_early, _, early_upper), (log_late, _, late_upper) = np.log(early), np.log(late)
        se = np.hypot(early_upper - log_early, late_upper - log_late) / Z_95
        return 2 * stats.norm.sf(np.abs(log_early - log_late) / se)


def changes_with_time(result: xr.Dataset) -> np.ndarray:
    """Mark the terms whose ratio drifts, or differs between the early and the late period."""
    if "proportional_p" not in result:
        return np.zeros(result.sizes["term"], dtype=bool)
    return (result["proportional_p"].values <= ALPHA) | (result["early_late_p"].values <= ALPHA)


def with_limits(estimate: float, lower: float, upper: float) -> str:
    """Write a ratio, and its limits if it has any."""
    if np.isnan(estimate):
        return "no finite estimate"
    return f"{estimate:.3g}" + ("" if np.isnan(lower) else f" (95% CI {lower:.3g} to {upper:.3g})")


def hazard_lines(result: xr.Dataset, time: str, *, by_period: bool) -> list[str]:
    """Give the summary's lines on the Cox model. `by_period` shows early and late ratios also where they agree."""

    def ratio(period: str, term: int) -> str:
        return with_limits(*(result[f"hazard_ratio{period}{ending}"].values[term] for ending in LIMITS))

    lines, changes, split = [], changes_with_time(result), result["split_time"].item()
    for term in np.flatnonzero(result["hazard_ratio"].notnull()).tolist():
        lines.append(f"Hazard ratio, {result['comparison'].values[term]}: {ratio('', term)}")
        if changes[term] or by_period:
            tests = {"drift": "proportional_p", "early against late": "early_late_p"}
            p_values = {test: result[name].values[term] for test, name in tests.items()}
            evidence = ", ".join(f"{test} p = {p:.2g}" for test, p in p_values.items() if not np.isnan(p))
            lead = f"not constant over time ({evidence}): " if changes[term] else ""
            lines.append(f"  {lead}{ratio('_early', term)} up to {time} = {split:g}, {ratio('_late', term)} after")
    if not changes.any() and not np.isnan(p_value := result["proportional_global_p"].item()):
        finding = "Taken together," if p_value <= ALPHA else "No sign that"
        lines.append(f"{finding} the ratios change with time (proportional hazards: p = {p_value:.2g}).")
    if result["n_cox"]:
        lines.append(f"Concordance {result['concordance'].item():.3f}, on {counted(result['n_cox'].item(), 'sample')}.")
    return lines
