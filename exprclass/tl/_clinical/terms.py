"""Build the terms of a Cox model from the classes and columns of ``obs``."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._core.messages import listed
from ..._store.reading.clinical import covariate, levels, position
from ..._store.reading.inputs import column


class Terms(NamedTuple):
    """All terms by name; the `values` of the `estimable` ones for the samples in `rows`; why the others are not.

    `columns` names each term's column of ``obs``. `complete` marks the samples with every covariate: `rows`, and
    those of levels without events.
    """

    names: np.ndarray
    columns: np.ndarray
    comparisons: np.ndarray
    estimable: np.ndarray
    complete: np.ndarray
    rows: np.ndarray
    values: np.ndarray
    problems: list[str]


class _Term(NamedTuple):
    name: str
    column: str
    comparison: str
    values: np.ndarray
    estimable: bool = True


def cox_terms(
    adata: AnnData,
    groupby: str | None,
    exposure: pd.Categorical | np.ndarray,
    reference: object,
    covariates: list[str],
    had_event: np.ndarray,
) -> Terms:
    """Give a term for each class but the reference, each numeric covariate, and each further level of the others.

    `exposure` holds the classes of `groupby`, or its score, and is missing outside the samples in use.

    The likelihood is highest when a level without events has no hazard at all, which takes its samples out of every
    risk set. So they are left out, and the other terms get the values to which R's fit tends.
    """
    rows = pd.notna(exposure)
    if repeated := {name for name in covariates if [groupby, *covariates].count(name) > 1}:
        raise ValueError(f"{listed(sorted(repeated))} is given twice, in groupby or covariates=.")
    columns = {name: covariate(adata, name, rows) for name in covariates}
    for values in columns.values():
        rows = rows & pd.notna(values)
    if not had_event[rows].any():
        raise ValueError(f"No sample with an event has all of the covariates {listed(covariates)}. Use fewer.")
    if groupby is not None:
        columns = {groupby: exposure, **columns}

    found: list[_Term] = []
    problems, complete, has_references = [], rows, True
    for name, values in columns.items():
        if isinstance(values, np.ndarray):
            found.append(_numeric_term(adata, name, values, complete, per_sd=name == groupby))
            continue
        factor = values if name == groupby else _factor(adata, name, complete)
        eventful = np.isin(np.arange(len(factor.categories)), factor.codes[complete & had_event])
        base = int(eventful.argmax()) if eventful.sum() > 1 else 0
        if name == groupby and reference is not None:
            base = position(factor, reference, name)
        rows = rows & eventful[factor.codes]
        has_references &= eventful[base] or eventful.sum() == 1
        if not eventful.all():
            problems.append(_without_events(name, factor, eventful, base))
        for code, level in enumerate(factor.categories):
            if code != base:
                term = str(level) if name == groupby and str(level) not in covariates else f"{name}={level}"
                comparison = f"{name}: {level} vs {factor.categories[base]}"
                found.append(_Term(term, name, comparison, factor.codes == code, eventful[code] and eventful[base]))
    estimable = np.array([has_references and term.estimable for term in found], dtype=bool)
    design = np.array([term.values[rows] for term in found], dtype=float).reshape(len(found), rows.sum()).T
    return Terms(
        np.array([term.name for term in found], dtype=object),
        np.array([term.column for term in found], dtype=object),
        np.array([term.comparison for term in found], dtype=object),
        estimable,
        complete,
        rows,
        design[:, estimable],
        problems,
    )


def _numeric_term(adata: AnnData, name: str, values: np.ndarray, rows: np.ndarray, *, per_sd: bool) -> _Term:
    if per_sd and np.ptp(values[rows]) > 0:
        sd = values[rows].std(ddof=1)
        return _Term(name, name, f"{name}, per SD ({sd:.3g})", values / sd)
    is_yes_no = pd.api.types.infer_dtype(column(adata, name)) == "boolean"
    return _Term(name, name, name if is_yes_no else f"{name}, per unit", values)


def _factor(adata: AnnData, name: str, rows: np.ndarray) -> pd.Categorical:
    factor = levels(adata, name, rows)
    if len(factor.categories) < 2:
        raise ValueError(f"obs[{name!r}] is constant among the samples in use. Take it out of covariates=.")
    return factor


def _without_events(name: str, factor: pd.Categorical, eventful: np.ndarray, base: int) -> str:
    cause = f"The Cox model has no events in {listed(factor.categories[~eventful])} of obs[{name!r}]"
    if eventful[base]:
        return f"{cause}: without events, a hazard ratio has no finite estimate and is NaN."
    return f"{cause}, so hazard ratios against {str(factor.categories[base])!r} are NaN." + (
        " Choose another reference=." if eventful.sum() > 1 else ""
    )
