"""A frozen model: everything from the recipe to the minimum strength, as arrays and names."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import clone

from ..._core.logging import logger
from ..._core.matrix import Matrix
from ..._core.messages import listed
from ..._core.metrics.calls import make_calls
from .._classifiers.base import StackedClassifier
from .._covariates import Covariates
from .._recipe import Recipe
from .._validation.outcome import Classes, Outcome
from . import archive, model_card, prediction
from .checks.baseline import Baseline
from .checks.notes import offsets_note
from .checks.screening import Screening, SkipChecks
from .formula import formula_table
from .frozen import FrozenModel
from .storable import storable
from .transfer.adaptation import adapt, adapt_if_needed


@dataclass(frozen=True, eq=False, repr=False)
class Predictor(FrozenModel):
    """A fitted recipe and classifier, with the names of their genes and classes.

    Get one from :func:`exprclass.get.model` or :func:`exprclass.read`. Apply it to an AnnData with
    :func:`exprclass.tl.predict`, or to a DataFrame with :meth:`predict`.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.vote(adata, "diagnosis", recipe="golub1999", n_perms=0)
    >>> print(ec.get.model(adata, "vote"))  # doctest: +ELLIPSIS
    Predictor
      classes           'ALL', 'AML' of 'diagnosis'
      classifier        WeightedVoting()
    ...
    """

    def predict(
        self,
        table: pd.DataFrame | pd.Series,
        *,
        obs: pd.DataFrame | None = None,
        min_coverage: float | None = None,
        skip_checks: SkipChecks = (),
    ) -> pd.DataFrame:
        """Call the samples of a plain table, with the checks of :func:`exprclass.tl.predict`.

        Parameters
        ----------
        table
            Samples in rows and named genes in columns, or one sample as a Series.
        obs
            For a model with a batch step: the samples' batch column, with the table's index.
        min_coverage, skip_checks
            As in :func:`exprclass.tl.predict`.

        Returns
        -------
        A row for each sample: `call` (missing for none), `winner`, `runner_up`, `strength`, `reason`, `in_training`,
        `coverage`, `identity`, `distance`, `similarity`, and ``probability_<class>`` for each class. A risk score has
        `score` and ``survival_<horizon>``.

        Examples
        --------
        >>> adata = ec.datasets.simulate()
        >>> ec.tl.vote(adata, "group", 20, train="train", n_perms=0)
        >>> new = adata[~adata.obs["train"]].to_df()
        >>> ec.get.model(adata, "vote").predict(new)[["call", "strength"]].shape
        (20, 2)
        """
        x = _as_matrix(table)
        if obs is not None and not obs.index.equals(x.samples):
            if len(unknown := x.samples.difference(obs.index)):
                raise ValueError(f"obs has no row for {listed(unknown)}. Give it the index of the table.")
            obs = obs.loc[x.samples]
        model, notes = adapt_if_needed(Screening(self, x, min_coverage, skip_checks))
        found = prediction.predict(Screening(model, x, min_coverage, skip_checks), obs)
        _tell("Predictor.predict", [*notes, *found.notes, *(f"Note: {note}." for note in found.caveats)])
        calls = self._calls(found.decided, found.refused)
        frame = pd.DataFrame({**calls, "in_training": found.in_training, **found.checks}, x.samples)
        if "probability" in found.decided.details:
            known = ~np.isnan(found.decided.decision)
            frame[[f"probability_{group}" for group in self.groups]] = np.where(
                known, found.decided.details["probability"], np.nan
            )
        if "survival" in (details := found.decided.details):
            names = ["score", *(f"survival_{at:g}" for at in self.estimator._labels(self.groups)["horizon"])]
            risks = np.column_stack([details["score"], details["survival"]])
            frame[names] = np.where((calls["reason"] == "")[:, None], risks, np.nan)
        classes = frame.columns.intersection(["call", "winner", "runner_up", "unadjusted_call"])
        return frame.astype(dict.fromkeys(classes, pd.CategoricalDtype(self.groups)))

    def adapt(
        self, cohort: pd.DataFrame, *, min_coverage: float | None = None, skip_checks: SkipChecks = ()
    ) -> "Predictor":
        """Give a copy for another lab, as ``reference=`` of :func:`exprclass.tl.predict` does.

        Parameters
        ----------
        cohort
            At least 10 samples of that lab in rows, with named genes in columns.
        min_coverage, skip_checks
            As in :func:`exprclass.tl.predict`.

        Examples
        --------
        >>> adata = ec.datasets.simulate()
        >>> ec.tl.vote(adata, "group", 20, train="train", n_perms=0)
        >>> ec.get.model(adata, "vote").adapt(adata[~adata.obs["train"]].to_df() + 3).n_reference
        20
        """
        adapted, notes = adapt(Screening(self, _as_matrix(cohort), min_coverage, skip_checks))
        _tell("Predictor.adapt", [*notes, offsets_note(adapted)])
        return adapted

    @property
    def formula(self) -> pd.DataFrame:
        """The whole model as one table, for a spreadsheet. See :func:`exprclass.get.formula`."""
        return formula_table(self)

    def to_dataset(self) -> xr.Dataset:
        """Give the model as one Dataset of names and numbers."""
        return archive.freeze(self)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "Predictor":
        """Undo `to_dataset`. A Dataset whose parts do not fit together is a ValueError."""
        return archive.thaw(cls, dataset)

    def __repr__(self) -> str:
        return model_card.as_text(self)

    def _repr_html_(self) -> str:
        return model_card.as_html(self)

    @classmethod
    def _trained(
        cls,
        model: StackedClassifier,
        recipe: Recipe,
        x: Matrix,
        obs: pd.DataFrame | None,
        labels: np.ndarray,
        outcome: Outcome,
        covariates: Covariates | None = None,
        units: np.ndarray | None = None,
        **facts: Any,
    ) -> "Predictor":
        """Fit on all of `x`. `obs` holds the columns that the recipe and the covariates need."""
        recipe, groups = clone(recipe), outcome.groups
        prepared = recipe._fit_apply(x, outcome.strata(labels), obs)
        prepared = replace(prepared, covariates=None if covariates is None else covariates.encode(obs), units=units)
        fitted = clone(model)._fitted(prepared, outcome.targets(labels), len(groups))
        recipe, estimator = storable(recipe, fitted, x, obs, prepared)
        estimator.classes_ = groups
        trained = cls(recipe, estimator, x.genes, groups, covariates=covariates, **facts)
        if not x.shape[1]:
            return trained
        if not isinstance(outcome, Classes):
            labels = make_calls(fitted._decide(prepared.values, prepared.covariates).decision).winner.clip(0)
        totals = any(step.name == "normalize_depth" for step in recipe.steps_)
        baseline = Baseline.learn(
            x,
            prepared.values,
            trained._used_genes,
            labels,
            len(groups),
            totals=totals,
            classes=isinstance(outcome, Classes),
        )
        return replace(trained, fitness=baseline)


def _as_matrix(table: pd.DataFrame | pd.Series) -> Matrix:
    if isinstance(table, pd.Series):
        table = table.to_frame().T.infer_objects()
    if not isinstance(table, pd.DataFrame):
        raise TypeError(
            f"This needs a DataFrame whose columns name the genes, not a {type(table).__name__}. "
            "For an AnnData, use ec.tl.predict."
        )
    numbers = table.select_dtypes("number")
    if numbers.empty:
        raise ValueError("The table holds no numbers: it needs samples in rows, and genes in numeric columns.")
    return Matrix.of(numbers.to_numpy(float, na_value=np.nan), table.index, numbers.columns.astype(str))


def _tell(function: str, notes: list[str]) -> None:
    if notes:
        logger.info("%s: %s", function, "\n  ".join(notes))
