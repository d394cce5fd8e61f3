"""The odds of an outcome by call."""

import warnings
from collections.abc import Sequence
from typing import Literal

import numpy as np
import xarray as xr
from anndata import AnnData

from .._core.clinical import odds
from .._core.messages import counted, listed
from .._core.options import check_choice
from .._store.docs import documented
from .._store.predictions.fitted_calls import fitted_calls
from .._store.reading.clinical import levels, position
from .._store.reading.inputs import Mask, mask
from .._store.run import Run
from ._clinical.hazards import with_limits


@documented
def odds_ratio(
    adata: AnnData,
    groupby: str,
    outcome: str,
    *,
    positive: object = None,
    reference: object = None,
    interval: Literal["exact", "wald"] = "exact",
    groups: Sequence[object] | None = None,
    mask_obs: Mask = None,
    key_added: str = "odds_ratio",
    copy: bool = False,
) -> AnnData | None:
    """Compare the odds of an outcome between classes, such as a predictor's calls.

    It reads only ``obs``. Samples without a call or an outcome are left out. If follow-up differs between patients,
    make the outcome with :func:`exprclass.pp.outcome_at`, or use :func:`survival`.

    Calls that depend on these patients' own outcomes get no limits. If they are cross-validated, the p-value is the
    larger of Fisher's and that of the predictor's permutation test; if they are resubstituted, there is none.

    Parameters
    ----------
    groupby
        The column of ``obs`` that holds the calls.
    outcome
        The column of ``obs`` that holds the outcome, with two classes.
    positive
        The outcome whose odds are compared. By default the second: True, 1, "yes" or "poor".
    reference
        The class of `groupby` against which the others are measured. By default the first.
    interval
        The 95% interval: ``"exact"``, which belongs to Fisher's test, or ``"wald"``, which logistic regression
        gives. A table with an empty cell always gets the exact one.

    Returns
    -------
    Writes ``uns[key_added]``, with `counts` by `group` and `outcome`; by `term` (each class but the reference) the
    cross-product `odds_ratio`, `odds_ratio_lower`, `odds_ratio_upper`, Fisher's `p_value` and `comparison`; and
    `included` by `sample`.

    References
    ----------
    Fisher (1935), The logic of inductive inference, J. R. Stat. Soc. 98, 39-82.

    Examples
    --------
    >>> adata = ec.datasets.simulate(200)
    >>> ec.pp.outcome_at(adata, 5, key_added="outcome")
    >>> ec.tl.odds_ratio(adata, "group", "outcome", positive="poor")
    >>> bool(ec.get.result(adata, "odds_ratio")["odds_ratio_lower"].sel(term="B") > 1)
    True
    """
    run = Run("tl.odds_ratio", locals())
    check_choice("interval", interval, ("exact", "wald"))
    called = levels(adata, groupby, mask(adata, mask_obs, "mask_obs"), groups).codes >= 0
    outcomes = levels(adata, outcome, called)
    used = outcomes.codes >= 0
    classes = levels(adata, groupby, used, groups)
    if len(outcomes.categories) != 2:
        raise ValueError(
            f"An odds ratio needs two outcomes, and the samples in use have {listed(outcomes.categories)} in "
            f"obs[{outcome!r}]. Merge them into two, or check mask_obs=."
        )
    if len(classes.categories) < 2:
        raise ValueError(
            f"An odds ratio compares classes, and the samples in use have only {listed(classes.categories)} in "
            f"obs[{groupby!r}]. Check groups= and mask_obs=."
        )
    base = 0 if reference is None else position(classes, reference, groupby)
    hit = 1 if positive is None else position(outcomes, positive, outcome)
    counts = np.zeros((len(classes.categories), 2), dtype=int)
    np.add.at(counts, (classes.codes[used], outcomes.codes[used]), 1)

    others = [place for place in range(len(counts)) if place != base]
    fits = [odds.odds_ratio(counts[[base, other]][:, [1 - hit, hit]], interval) for other in others]
    fitted = fitted_calls(adata, groupby, used)
    if fitted:
        fits = [odds.OddsRatio(fit.estimate, np.nan, np.nan, fitted.valid_p(fit.p_value)) for fit in fits]
    comparisons = [f"{groupby}: {name} vs {classes.categories[base]}" for name in classes.categories[others]]
    problems = [
        f"The table for {comparison} has an empty cell, so its odds ratio is {fit.estimate:g}."
        + ("" if fitted else " Go by its interval.")
        for comparison, fit in zip(comparisons, fits, strict=True)
        if not 0 < fit.estimate < np.inf
    ]
    for problem in problems:
        warnings.warn(problem, stacklevel=2)
    variables = ("odds_ratio", "odds_ratio_lower", "odds_ratio_upper", "p_value")
    dataset = xr.Dataset(
        {
            **{name: ("term", values) for name, values in zip(variables, np.transpose(fits), strict=True)},
            "comparison": ("term", np.array(comparisons, dtype=object)),
            "counts": (("group", "outcome"), counts),
            "included": ("sample", used),
        },
        {
            "term": classes.categories[others].astype(str).to_numpy(object),
            "group": classes.categories.to_numpy(object),
            "outcome": outcomes.categories.to_numpy(object),
            "sample": adata.obs_names.to_numpy(object),
        },
        {
            "positive": str(outcomes.categories[hit]),
            "problems": problems,
            "caveats": [fitted.caveat] if fitted else [],
            "n_included": int(used.sum()),
        },
    )
    test = "corrected p" if fitted else "Fisher's p"
    lines = [f"Odds of {outcome} = {outcomes.categories[hit]}, in {counted(used.sum(), 'sample')}."] + [
        f"{comparison}: odds ratio {with_limits(fit.estimate, fit.lower, fit.upper)}"
        + ("" if np.isnan(fit.p_value) else f", {test} = {fit.p_value:.2g}")
        for comparison, fit in zip(comparisons, fits, strict=True)
    ]
    if fitted:
        run.remarks.append(fitted.explanation)
    return run.store(dataset, "\n  ".join(lines + problems))
