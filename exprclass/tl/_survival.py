"""Survival by class: Kaplan-Meier curves, the log-rank test and Cox regression."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._core.clinical import survival as core
from .._core.clinical.cox import NoFiniteFitError, fit_cox, redundant_terms
from .._core.messages import counted, listed
from .._store import clinical
from .._store.docs import documented
from .._store.inputs import Mask, mask
from .._store.run import Run
from ._shared.terms import Terms, cox_terms

_LIMITS = ("", "_lower", "_upper")


@documented
def survival(
    adata: AnnData,
    groupby: str | None,
    *,
    time: str = "time",
    event: str = "event",
    at: float | Sequence[float] = (5, 10),
    reference: object = None,
    covariates: str | Sequence[str] | None = None,
    groups: Sequence[object] | None = None,
    mask_obs: Mask = None,
    key_added: str = "survival",
    copy: bool = False,
) -> AnnData | None:
    """Compare the survival of classes: Kaplan-Meier curves, the log-rank test, and Cox hazard ratios.

    It reads only ``obs``, so the object needs no genes. Figures and 95% intervals are those of R's survival package
    with its defaults. Samples without a class, a time or an event are left out; so are, from the Cox model alone,
    those without a covariate. A hazard ratio that has no finite estimate, as for a class without events, is NaN,
    and a warning says why.

    Parameters
    ----------
    groupby
        The column of ``obs`` that holds the classes, such as a predictor's calls. None gives one curve for all.
    time
        The column of ``obs`` with the time to the event, or to the end of follow-up.
    event
        The column of ``obs`` that says whether the event happened: yes/no, True/False or 1/0.
    at
        The horizons at which to report survival, in the unit of `time`. Beyond a class's follow-up it is NaN.
    reference
        The class against which the others' hazards are measured. By default the first, passing over any
        without events.
    covariates
        Columns of ``obs`` to adjust the hazard ratios for. A number gets a ratio for each unit, and a categorical
        or text column one for each level against its first. Curves and the log-rank test are never adjusted.

    Returns
    -------
    Writes ``uns[key_added]``, with these variables. Those marked † also have the endings ``_lower`` and ``_upper``.

    - by `group`: `n_samples`, `n_events`, `n_expected`, `median_survival` †
    - by `group` and `time`: `survival` †, `at_risk`, `events`, `censored`
    - by `group` and `horizon`: `survival_at` †, `at_risk_at`
    - by `term`: `hazard_ratio` †, `p_value` (Wald), `comparison`. A term is the name of a class, of a numeric
      covariate, or "covariate=level".
    - `logrank_statistic`, `logrank_df`, `logrank_p`; the Cox model's `concordance`, `concordance_se` and `n_cox`
    - by `sample`: `included`

    Examples
    --------
    >>> adata = ec.datasets.simulate(200, hazard_ratio=3)
    >>> ec.tl.survival(adata, "group", time="time", event="event", reference="A")
    >>> result = ec.get.result(adata, "survival")
    >>> bool(result["hazard_ratio_lower"].sel(term="B") > 1)
    True
    """
    run = Run("tl.survival", locals())
    horizons = clinical.horizons(at)
    rows = mask(adata, mask_obs, "mask_obs")
    if groupby is None and (groups is not None or reference is not None):
        raise ValueError("groups= and reference= name classes, and groupby is None.")
    followed = clinical.follow_up(adata, time, event, rows)
    known = ~np.isnan(followed.time)
    if groupby is None:
        classes = pd.Categorical.from_codes(np.where(known, 0, -1), pd.Index(["all"]))
    else:
        classes = clinical.levels(adata, groupby, known, groups)
    used = classes.codes >= 0
    times, events = core.merge_near_ties(followed.time[used]), followed.event[used] == 1
    if not events.any():
        raise ValueError(f"obs[{event!r}] marks no event among the {used.sum():,} samples in use: all are censored.")

    dataset = _curves(core.risk_table(times, events, classes.codes[used].astype(int)), horizons)
    terms = cox_terms(adata, groupby, classes, reference, covariates, followed.event == 1)
    ratios, problems = _hazard_ratios(times[terms.complete[used]], events[terms.complete[used]], terms)
    if len(classes.categories) > 1 and not dataset["logrank_df"]:
        problems.append("There is no log-rank test: at no event were two classes at risk, with anyone left after it.")
    dataset = dataset.assign(ratios | {"included": ("sample", used)}).assign_coords(
        group=classes.categories.to_numpy(object), term=terms.names, sample=adata.obs_names.to_numpy(object)
    )
    dataset.attrs = {
        "problems": problems,
        "caveats": clinical.call_caveats(adata, groupby, used),
        "n_included": int(used.sum()),
    }
    for problem in problems:
        warnings.warn(problem, stacklevel=2)
    return run.store(dataset, _summary(dataset, time, n_left_out=int((rows & ~used).sum())))


def _curves(table: core.RiskTable, horizons: np.ndarray) -> xr.Dataset:
    curves, test = core.kaplan_meier(table), core.log_rank(table)
    variables: dict[str, Any] = {
        "n_samples": ("group", table.at_risk[:, 0]),
        "n_events": ("group", table.events.sum(axis=1)),
        "n_expected": ("group", test.expected),
        "at_risk": (("group", "time"), table.at_risk),
        "events": (("group", "time"), table.events),
        "censored": (("group", "time"), table.censored),
        "at_risk_at": (("group", "horizon"), core.at_risk_at(table.times, table.at_risk, horizons)),
        "logrank_statistic": test.statistic,
        "logrank_df": test.df,
        "logrank_p": test.p_value,
    }
    for ending, by_time, by_horizon in zip(_LIMITS, curves, core.survival_at(table, curves, horizons), strict=True):
        variables[f"survival{ending}"] = ("group", "time"), by_time
        variables[f"survival_at{ending}"] = ("group", "horizon"), by_horizon
        variables[f"median_survival{ending}"] = "group", [core.median_time(table.times, curve) for curve in by_time]
    return xr.Dataset(variables, {"time": table.times, "horizon": horizons})


def _hazard_ratios(times: np.ndarray, events: np.ndarray, terms: Terms) -> tuple[dict[str, Any], list[str]]:
    """Fit the terms that can be fitted, and say why the others cannot."""
    names, problems = terms.names[terms.estimable], list(terms.problems)
    by_term = np.full((4, len(terms.names)), np.nan)
    concordance, concordance_se, n_cox = np.nan, np.nan, 0
    if len(names):
        fitted = terms.rows[terms.complete]
        # Whoever left before the first event is in no risk set, and so cannot tell two terms apart.
        if (redundant := redundant_terms(terms.values[times[fitted] >= times[events].min()])).any():
            raise ValueError(
                f"The Cox model cannot estimate {listed(names[redundant])}: constant among the samples at risk, or "
                "determined by the classes and the other covariates. Take it out of covariates=."
            )
        try:
            fit = fit_cox(times[fitted], events[fitted], terms.values)
        except NoFiniteFitError as error:
            problems.append(
                f"The Cox model did not converge, so there are no hazard ratios: that of {listed(names[error.terms])} "
                f"runs to 0 or infinity, with {counted(events.sum(), 'event')} for {counted(len(names), 'term')}. "
                "Merge small classes, or use fewer covariates."
            )
        else:
            by_term[:, terms.estimable] = fit.hazard_ratio, fit.lower, fit.upper, fit.p_value
            risk = np.full(len(times), -np.inf)
            risk[fitted] = fit.risk
            (concordance, concordance_se), n_cox = core.concordance(times, events, risk), len(times)
    variables = (*(f"hazard_ratio{ending}" for ending in _LIMITS), "p_value")
    return {
        **{name: ("term", values) for name, values in zip(variables, by_term, strict=True)},
        "comparison": ("term", terms.comparisons),
        "concordance": concordance,
        "concordance_se": concordance_se,
        "n_cox": n_cox,
    }, problems


def _summary(result: xr.Dataset, time: str, n_left_out: int) -> str:
    lines = [f"{counted(int(result['n_samples'].sum()), 'sample')}, {counted(int(result['n_events'].sum()), 'event')}"]
    lines[0] += f" ({n_left_out:,} more lack a class or follow-up)." if n_left_out else "."
    if result["logrank_df"]:
        lines[0] += f" Log-rank p = {result['logrank_p'].item():.2g}."
    for place in range(result.sizes["group"]):
        group = result.isel(group=place)
        lines.append(
            f"{group['group'].item()}: {group['n_events'].item():,} of {group['n_samples'].item():,} had the event"
        )
        for horizon, value in zip(group["horizon"].values, group["survival_at"].values, strict=True):
            lines[-1] += f"; {'beyond follow-up' if np.isnan(value) else f'{value:.1%} free'} at {time} = {horizon:g}"
    columns = (result[name].values for name in ("comparison", *(f"hazard_ratio{ending}" for ending in _LIMITS)))
    lines += [
        f"Hazard ratio, {comparison}: {ratio:.3g} (95% CI {lower:.3g} to {upper:.3g})"
        for comparison, ratio, lower, upper in zip(*columns, strict=True)
        if not np.isnan(ratio)
    ]
    if result["n_cox"]:
        lines.append(f"Concordance {result['concordance'].item():.3f}, on {counted(result['n_cox'].item(), 'sample')}.")
    return "\n  ".join(lines + result.attrs["problems"] + result.attrs["caveats"])
