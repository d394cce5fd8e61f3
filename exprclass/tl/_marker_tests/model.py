"""The terms of the model that ``tl.markers`` fits to every gene: the outcome, the covariates and the batches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from ..._core.matrix import Matrix
from ..._core.messages import counted, listed
from ..._core.testing.linear_models import added_rank
from ..._core.testing.permutations import crossed, varies_within
from ..._store.reading.clinical import is_numeric, signed_numbers
from ..._store.reading.inputs import categories, column
from ..._store.run import Run
from .._guards.design import Design
from .._guards.design_columns import batch_names, patient_names

CovariateValues = dict[str, np.ndarray | pd.Categorical]


@dataclass(frozen=True, eq=False)
class MarkerModel:
    """Columns along the rows of the model: samples, or the means of a patient's samples."""

    outcome: np.ndarray
    """An indicator for each class, or the numeric variable, or times and events."""
    nuisance: np.ndarray
    """The intercept, and a basis of the covariates and batches."""
    cells: np.ndarray | None
    """The row into which each sample is averaged. None if each is its own."""

    def rows_of(self, x: Matrix) -> Matrix:
        """Give the values with one row for each row of the model."""
        return x if self.cells is None else Matrix.of(_cell_means(x.dense(copies=3), self.cells), genes=x.genes)


def marker_covariates(run: Run, names: Sequence[str], rows: np.ndarray) -> CovariateValues:
    """Read each covariate, along all samples, as numbers or as levels. Numbered patients and batches are levels."""
    if own := [name for name in names if name in run.outcome_columns.values()]:
        raise ValueError(f"The covariate {listed(own)} is the outcome itself. Take it out of covariates=.")
    numbered = {*batch_names(run.adata), *patient_names(run.adata)} if names else set()
    return {
        name: signed_numbers(run.adata, name, rows)
        if name not in numbered and is_numeric(run.adata, name) and column(run.adata, name).dtype.kind != "b"
        else categories(run.adata, name)
        for name in names
    }


def marker_model(
    run: Run,
    rows: np.ndarray,
    outcome: np.ndarray,
    tested_terms: np.ndarray | None,
    covariates: CovariateValues,
    design: Design,
    classes: np.ndarray | None = None,
) -> MarkerModel:
    """Build the model for the masked samples, or say why it cannot be fitted.

    `tested_terms` are the columns of `outcome` that a linear model estimates beside its intercept; None for survival.
    """
    terms = {name: _terms(values[rows]) for name, values in covariates.items()}
    batches = {name: _terms(categories(run.adata, name)[rows]) for name in design.strata_names if name not in terms}
    cells = _cells(run, design.units, classes, list(terms.values()))
    if cells is not None:
        outcome = _cell_means(outcome, cells)
        terms, batches = (
            {name: _cell_means(part, cells) for name, part in parts.items()} for parts in (terms, batches)
        )
    tested = outcome[:, :0] if tested_terms is None else outcome[:, tested_terms]
    nuisance = np.ones((len(outcome), 1))

    def leaves_testable(basis: np.ndarray) -> bool:
        return added_rank(basis, tested).shape[1] == tested.shape[1]

    groupby = run.params.get("groupby")
    if not leaves_testable(nuisance):
        advice = "" if cells is None else " To compare each patient's own samples, name the patients in covariates=."
        raise ValueError(f"obs[{groupby!r}] is the same for all {'samples' if cells is None else 'patients'}.{advice}")
    for place, (name, columns) in enumerate(terms.items()):
        added = added_rank(nuisance, columns)
        if not added.size or added.shape[1] < columns.shape[1]:
            raise ValueError(_redundant(name, columns, list(terms)[:place]))
        nuisance = np.hstack([nuisance, added])
        if not leaves_testable(nuisance):
            alone = not leaves_testable(np.hstack([nuisance[:, :1], columns]))
            raise ValueError(_confounded(name, groupby, [] if alone else list(terms)[:place]))
    for name, columns in batches.items():
        extended = np.hstack([nuisance, added_rank(nuisance, columns)])
        if leaves_testable(extended) and extended.shape[1] + tested.shape[1] < len(outcome):
            nuisance = extended
            run.remarks.append(f"The model adjusts for obs[{name!r}] (strata=None turns that off).")
        elif run.params["strata"] == name:
            raise ValueError(f"strata={name!r} leaves nothing of obs[{groupby!r}] to test. Pass strata=None.")
        else:
            run.notes.append(f"class and batch cannot be told apart: the test ignores obs[{name!r}]")
    if (n_terms := nuisance.shape[1] + tested.shape[1]) >= len(outcome):
        raise ValueError(
            f"The model has {n_terms} terms for {counted(len(outcome), 'sample' if cells is None else 'patient')}, "
            "which leaves no replicates to estimate the noise from. Use fewer covariates, or add samples."
        )
    return MarkerModel(outcome, nuisance, cells)


def _terms(values: np.ndarray | pd.Categorical) -> np.ndarray:
    if isinstance(values, np.ndarray):
        return (values - values[0])[:, None]
    return (values.codes[:, None] == np.unique(values.codes)[1:]).astype(float)


def _cells(
    run: Run, units: np.ndarray | None, classes: np.ndarray | None, terms: list[np.ndarray]
) -> np.ndarray | None:
    """Number the sets of samples that are averaged: one patient's, in one class. Not if a covariate is the patient."""
    if units is None:
        return None
    patients = _terms(pd.Categorical(units))
    for columns in terms:
        if columns.shape[1] >= patients.shape[1]:
            basis = np.hstack([np.ones((len(units), 1)), columns])
            if not added_rank(basis, patients).size:
                return None
    cells = crossed(units, np.zeros_like(units) if classes is None else classes)
    if classes is not None and varies_within(classes, units):
        run.remarks.append("Some patients are in several classes. For a paired test, name their column in covariates=.")
    if cells.max() + 1 == len(cells):
        return None
    run.remarks.append(f"Each patient's repeated samples are averaged, which leaves {cells.max() + 1:,}.")
    return cells


def _cell_means(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    members = sparse.csr_array((np.ones(len(cells)), (cells, np.arange(len(cells)))))
    present = ~np.isnan(values)
    counts = members @ present
    return members @ np.where(present, values, 0) / np.where(counts > 0, counts, np.nan)


def _redundant(name: str, columns: np.ndarray, earlier: list[str]) -> str:
    if not (columns.size and np.ptp(columns, axis=0).any()):
        return f"The covariate {name!r} is constant among the samples in use. Take it out of covariates=."
    return (
        f"The design is rank-deficient: the covariate {name!r} follows, wholly or in part, from {listed(earlier)}, "
        "so their effects cannot be told apart. Take one of them out of covariates=."
    )


def _confounded(name: str, groupby: str | None, others: list[str]) -> str:
    together = f", together with {listed(others)}," if others else ""
    return (
        f"The design is rank-deficient: the covariate {name!r}{together} is confounded with obs[{groupby!r}]. It "
        "equals the classes or tells them apart by itself, so their effect cannot be told from its own. Take it out of "
        f"covariates=. If it names patients who each belong to one class, pass patients={name!r} instead."
    )
