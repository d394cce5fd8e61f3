"""Build the terms of a Cox model from the classes and columns of ``obs``."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._core.messages import listed
from ..._store.clinical import levels, position, signed_numbers
from ..._store.inputs import column


class Terms(NamedTuple):
    """All terms by name; the `values` of the `estimable` ones for the samples in `rows`; why the others are not.

    `complete` marks the samples with every covariate: `rows`, and those of levels without events.
    """

    names: np.ndarray
    comparisons: np.ndarray
    estimable: np.ndarray
    complete: np.ndarray
    rows: np.ndarray
    values: np.ndarray
    problems: list[str]


def cox_terms(
    adata: AnnData,
    groupby: str | None,
    classes: pd.Categorical,
    reference: object,
    covariates: str | Sequence[str] | None,
    had_event: np.ndarray,
) -> Terms:
    """Give a term for each class but the reference, each numeric covariate, and each further level of the others.

    The likelihood is highest when a level without events has no hazard at all, which takes its samples out of every
    risk set. So they are left out, and the other terms get the values to which R's fit tends.
    """
    rows = classes.codes >= 0
    names = [covariates] if isinstance(covariates, str) else [] if covariates is None else list(covariates)
    if repeated := {name for name in names if [groupby, *names].count(name) > 1}:
        raise ValueError(f"{listed(sorted(repeated))} is given twice, in groupby or covariates=.")
    columns = {name: _covariate(adata, name, rows) for name in names}
    for values in columns.values():
        rows = rows & pd.notna(values)
    if not had_event[rows].any():
        raise ValueError(f"No sample with an event has all of the covariates {listed(names)}. Use fewer.")
    if groupby is not None:
        columns = {groupby: classes, **columns}

    found: list[tuple[str, str, np.ndarray, bool]] = []
    problems, complete, has_references = [], rows, True
    for name, values in columns.items():
        if isinstance(values, np.ndarray):
            found.append(
                (
                    name,
                    name if pd.api.types.infer_dtype(column(adata, name)) == "boolean" else f"{name}, per unit",
                    values,
                    True,
                )
            )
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
                term = str(level) if name == groupby and str(level) not in names else f"{name}={level}"
                comparison = f"{name}: {level} vs {factor.categories[base]}"
                found.append((term, comparison, factor.codes == code, eventful[code] and eventful[base]))
    estimable = np.array([has_references and term[3] for term in found], dtype=bool)
    design = np.array([term[2][rows] for term in found], dtype=float).reshape(len(found), rows.sum()).T
    term_names, comparisons = (np.array([term[part] for term in found], dtype=object) for part in (0, 1))
    return Terms(term_names, comparisons, estimable, complete, rows, design[:, estimable], problems)


def _covariate(adata: AnnData, name: str, rows: np.ndarray) -> np.ndarray | pd.Categorical:
    """Read a column as numbers or as levels. Text that is mostly numbers was meant as numbers."""
    given = column(adata, name)
    if given.dtype.kind == "O":
        is_categorical = isinstance(given.dtype, pd.CategoricalDtype)
        if is_categorical or pd.to_numeric(given.dropna(), errors="coerce").notna().mean() <= 0.5:
            return levels(adata, name, rows)
    return signed_numbers(adata, name, rows)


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
