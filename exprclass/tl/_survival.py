"""Survival by class: Kaplan-Meier curves, the log-rank test and Cox regression."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._core.clinical.survival import merge_near_ties
from .._core.messages import counted
from .._core.options import as_list, check_range
from .._store.docs import documented
from .._store.predictions.fitted_calls import FittedCalls, fitted_calls
from .._store.reading import clinical
from .._store.reading.inputs import Mask, categories, mask
from .._store.run import Run
from ._clinical.hazards import Cohort, hazard_lines, hazard_ratios, split_time, withhold_tests
from ._clinical.kaplan_meier import curve_lines, survival_curves, withhold_curve_tests
from ._clinical.terms import cox_terms


@documented
def survival(
    adata: AnnData,
    groupby: str | None,
    *,
    time: str = "time",
    event: str = "event",
    at: float | Sequence[float] | None = None,
    reference: object = None,
    covariates: str | Sequence[str] | None = None,
    strata: str | Sequence[str] | None = None,
    split: float | None = None,
    groups: Sequence[object] | None = None,
    mask_obs: Mask = None,
    key_added: str = "survival",
    copy: bool = False,
) -> AnnData | None:
    """Compare the survival of classes, or along a score: Kaplan-Meier curves, the log-rank test, and Cox hazard ratios.

    It reads only ``obs``, so the object needs no genes. Estimates and 95% intervals are those of R's survival package
    with its defaults. Samples without a class, a time or an event are left out; so are, from the Cox model alone,
    those without a covariate. A hazard ratio that has no finite estimate, as for a class without events, is NaN,
    and a warning says why. Hazards are tested for being proportional; where they are not, early and late ratios follow.

    A predictor's calls that depend on these patients' own outcomes get no limits and no Wald test. If they are
    cross-validated, `logrank_p` is the larger of the log-rank test's and the predictor's permutation test's.

    Parameters
    ----------
    groupby
        The column of ``obs`` that holds the classes, such as a predictor's calls. None gives one curve for all.
        A numeric score gets a hazard ratio for each SD, and curves for the halves on either side of its median.
    time
        The column of ``obs`` with the time to the event, or to the end of follow-up.
    event
        The column of ``obs`` that says whether the event happened: yes/no, True/False or 1/0.
    at
        The horizons at which to report survival, in the unit of `time`. Beyond a class's follow-up it is NaN.
        By default two round times that 5% of the patients reach, such as 5 and 10 years.
    reference
        The class against which the others' hazards are measured. By default the first, passing over any
        without events.
    covariates
        Columns of ``obs`` to adjust the hazard ratios for. A number gets a ratio for each unit, and a categorical
        or text column one for each level against its first. Curves and the log-rank test are never adjusted.
    strata
        Columns of ``obs``, such as the centre, whose levels each have their own baseline hazard. The log-rank test,
        the Cox model and its concordance then compare patients within a stratum only.
    split
        The time that parts early from late hazard ratios. By default the horizon that divides the events most evenly.

    Returns
    -------
    Writes ``uns[key_added]``, with these variables. Those marked † also have the endings ``_lower`` and ``_upper``.

    - by `group`: `n_samples`, `n_events`, `n_expected`, `median_survival` †
    - by `group` and `time`: `survival` †, `at_risk`, `events`, `censored`
    - by `group` and `horizon`: `survival_at` †, `at_risk_at`
    - by `term`: `hazard_ratio` †, `p_value` (Wald), `comparison`. A term is the name of a class, of a numeric
      covariate, or "covariate=level".
    - by `term`: `proportional_statistic` and `proportional_p`, the test of proportional hazards for the term's column;
      `proportional_global_p` is that for all terms together
    - by `term`: `hazard_ratio_early` † up to `split_time`, `hazard_ratio_late` † after it, and `early_late_p`
    - `logrank_statistic`, `logrank_df`, `logrank_p`; the Cox model's `concordance`, `concordance_se` and `n_cox`
    - by `sample`: `included`

    References
    ----------
    Cox (1972), Regression models and life-tables, J. R. Stat. Soc. B 34, 187-220.

    Grambsch and Therneau (1994), Proportional hazards tests and diagnostics based on weighted residuals,
    Biometrika 81, 515-526.

    Examples
    --------
    >>> adata = ec.datasets.simulate(200, hazard_ratio=3)
    >>> ec.tl.survival(adata, "group", time="time", event="event", reference="A")
    >>> result = ec.get.result(adata, "survival")
    >>> bool(result["hazard_ratio_lower"].sel(term="B") > 1)
    True
    """
    run = Run("tl.survival", locals())
    rows = mask(adata, mask_obs, "mask_obs")
    names_classes = groups is not None or reference is not None
    if groupby is None and names_classes:
        raise ValueError("groups= and reference= name classes, and groupby is None.")
    covariates, strata = as_list(covariates), as_list(strata)
    followed, stratum = clinical.follow_up(adata, time, event, rows), _stratum_codes(adata, strata)
    known = ~np.isnan(followed.time) & (stratum >= 0)
    if not known.any():
        raise ValueError(f"None of the samples with follow-up has a level of strata={strata!r}.")
    exposure: pd.Categorical | np.ndarray
    if groupby is None:
        exposure = classes = pd.Categorical.from_codes(np.where(known, 0, -1), pd.Index(["all"]))
    elif not names_classes and clinical.is_score(adata, groupby, known):
        exposure = clinical.signed_numbers(adata, groupby, known)
        classes = _halves(exposure)
        run.remarks.append(f"obs[{groupby!r}] is taken as a score. The curves and the log-rank test are of its halves.")
    else:
        exposure = classes = clinical.levels(adata, groupby, known, groups)
    used = classes.codes >= 0
    cohort = Cohort(merge_near_ties(followed.time[used]), followed.event[used] == 1, stratum[used])
    if not cohort.event.any():
        raise ValueError(f"obs[{event!r}] marks no event among the {used.sum():,} samples in use: all are censored.")

    usual = clinical.round_horizons(cohort.time, time)
    horizons = usual if at is None else clinical.horizons(at)
    parting = split_time(cohort, classes.codes[used], horizons, usual) if split is None else split
    parting = check_range("split", parting, 0, np.inf)
    terms = cox_terms(adata, groupby, exposure, reference, covariates, followed.event == 1)
    fitted = {
        name: found
        for name in as_list(groupby) + covariates
        if (found := fitted_calls(adata, name, used if name == groupby else terms.complete))
    }
    ratios, problems = hazard_ratios(cohort.take(terms.complete[used]), terms, parting, set(fitted))
    curves = survival_curves(cohort, classes[used], horizons)
    if len(classes.categories) > 1 and not curves["logrank_df"]:
        problems.append("There is no log-rank test: at no event were two classes at risk, with anyone left after it.")
    if groupby in fitted:
        # The predictor's permutation test says nothing of what its calls add to the strata.
        calls = fitted[groupby] = fitted[groupby].adjusted() if strata else fitted[groupby]
        withhold_curve_tests(curves, calls)
    withhold_tests(ratios, np.isin(terms.columns, list(fitted)))

    dataset = curves.merge(ratios).assign(included=("sample", used))
    dataset = dataset.assign_coords(sample=adata.obs_names.to_numpy(object))
    dataset.attrs = {
        "problems": problems,
        "caveats": _explain(run, fitted, groupby, adjusts=bool(covariates)),
        "n_included": int(used.sum()),
        "is_score": isinstance(exposure, np.ndarray),
        "test": "corrected p" if groupby in fitted else "stratified log-rank p" if strata else "log-rank p",
    }
    for problem in problems:
        warnings.warn(problem, stacklevel=2)
    lines = [_overview(dataset, int((rows & ~used).sum())), *curve_lines(dataset, time)]
    lines += hazard_lines(dataset, time, by_period=split is not None)
    return run.store(dataset, "\n  ".join(lines + problems))


def _stratum_codes(adata: AnnData, names: list[str]) -> np.ndarray:
    """Number each combination of the columns' levels, with -1 where one is missing."""
    if not names:
        return np.zeros(adata.n_obs, dtype=int)
    codes = np.array([categories(adata, name).codes for name in names])
    return np.where((codes >= 0).all(axis=0), np.unique(codes, axis=1, return_inverse=True)[1].ravel(), -1)


def _halves(score: np.ndarray) -> pd.Categorical:
    middle = np.nanmedian(score)
    high = score > middle if (score > middle).any() else score == middle
    return pd.Categorical.from_codes(np.where(np.isnan(score), -1, high), pd.Index(["lower half", "upper half"]))


def _explain(run: Run, fitted: dict[str, FittedCalls], groupby: str | None, *, adjusts: bool) -> list[str]:
    """Say in the summary why tests are withheld, and give the short form for the plots."""
    told = [calls if name == groupby else calls.adjusted() for name, calls in fitted.items()]
    run.remarks += [calls.explanation for calls in told]
    if told and adjusts:
        run.remarks.append("tl.compare tests whether genes add to covariates, on two results of tl.risk_score.")
    return list(dict.fromkeys(calls.caveat for calls in told))


def _overview(result: xr.Dataset, n_left_out: int) -> str:
    text = f"{counted(int(result['n_samples'].sum()), 'sample')}, {counted(int(result['n_events'].sum()), 'event')}"
    text += f" ({n_left_out:,} more lack a class or follow-up)." if n_left_out else "."
    p_value, test = result["logrank_p"].item(), result.attrs["test"].capitalize()
    return text if np.isnan(p_value) else f"{text} {test} = {p_value:.2g}."
