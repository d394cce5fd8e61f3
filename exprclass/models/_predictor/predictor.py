"""A frozen model: everything from the recipe to the minimum strength, as arrays and names."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import clone

from ..._core.logging import logger
from ..._core.matrix import Matrix
from ..._core.messages import listed
from ..._core.testing.calls import make_calls
from .._classifiers.base import Decisions, StackedClassifier
from .._classifiers.contract import Classifier
from .._classifiers.foreign import is_stacked, public_decisions
from .._covariates import Covariates
from .._recipe import Recipe
from .._validation.calibration import Calibration
from .._validation.outcome import Classes, Outcome
from .._validation.probabilities import calibrated
from .._validation.verdict import ALPHA
from . import adaptation as _adaptation
from . import archive as _archive
from . import model_card as _model_card
from . import prediction as _prediction
from .fitness import Fitness
from .screening import MIN_COVERAGE, Screening, SkipChecks
from .storable import storable


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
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

    recipe: Recipe
    """The fitted preprocessing."""
    estimator: Classifier
    """The fitted classifier."""
    genes: pd.Index
    """The genes that enter the recipe."""
    groups: np.ndarray
    """The classes."""
    min_strength: float = 0.3
    """Below this strength there is no call."""
    p_value: float = np.nan
    """Of the label-permutation test; NaN if there was none."""
    groupby: str | None = None
    """The column that held the training classes."""
    applied: list[dict[str, Any]] = field(default_factory=list)
    """The ``pp`` steps that the training data had been through."""
    n_perms: int = 0
    """The permutations behind `p_value`."""
    fitness: Fitness | None = None
    """What the checks know of the training data. None for a published model."""
    offsets: pd.Series | None = None
    """For another lab: what is added to each of the classifier's genes, after the recipe."""
    n_reference: int = 0
    """The size of the cohort that gave the offsets."""
    calibration: Calibration | None = None
    """What turns decision values into probabilities, and the probability that a call needs."""
    max_error: float | None = None
    """The share of wrong calls that the threshold on the probability was set for."""
    prevalence: list[float] | None = None
    """The shares of the classes that the probabilities assume; by default those of the training samples."""
    covariates: Covariates | None = None
    """The columns of ``obs`` that the classifier reads beside the genes."""
    notes: list[str] = field(default_factory=list)
    """The caveats of the result that the model comes from."""

    def predict(
        self,
        table: pd.DataFrame | pd.Series,
        *,
        obs: pd.DataFrame | None = None,
        min_coverage: float = MIN_COVERAGE,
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
        `coverage`, `identity`, `distance`, and ``probability_<class>`` for each class.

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
        found = _prediction.predict(Screening(self, x, min_coverage, skip_checks), obs)
        _tell("Predictor.predict", found.notes)
        calls = self._calls(found.decided, found.refused)
        frame = pd.DataFrame({**calls, "in_training": found.in_training, **found.figures}, x.samples)
        if "probability" in found.decided.details:
            known = ~np.isnan(found.decided.decision)
            frame[[f"probability_{group}" for group in self.groups]] = np.where(
                known, found.decided.details["probability"], np.nan
            )
        classes = frame.columns.intersection(["call", "winner", "runner_up", "unadjusted_call"])
        return frame.astype(dict.fromkeys(classes, pd.CategoricalDtype(self.groups)))

    def adapt(
        self, cohort: pd.DataFrame, *, min_coverage: float = MIN_COVERAGE, skip_checks: SkipChecks = ()
    ) -> "Predictor":
        """Give a copy for another lab, as ``reference=`` of :func:`exprclass.tl.predict` does.

        Parameters
        ----------
        cohort
            At least 10 samples of that lab in rows, with named genes in columns. They must have about the training
            mix of classes: offsets from a cohort of one class make wrong calls.
        min_coverage, skip_checks
            As in :func:`exprclass.tl.predict`.

        Examples
        --------
        >>> adata = ec.datasets.simulate()
        >>> ec.tl.vote(adata, "group", 20, train="train", n_perms=0)
        >>> ec.get.model(adata, "vote").adapt(adata[~adata.obs["train"]].to_df() + 3).n_reference
        20
        """
        adapted, notes = _adaptation.adapt(Screening(self, _as_matrix(cohort), min_coverage, skip_checks))
        _tell("Predictor.adapt", [f"The cohort is assumed to have the training mix of classes ({self._mix}).", *notes])
        return adapted

    @property
    def markers(self) -> pd.DataFrame | None:
        """The genes that the classifier uses, with their weights. None if it cannot tell."""
        return self.estimator.list_markers(self._classifier_genes, self.groups)

    def to_dataset(self) -> xr.Dataset:
        """Give the model as one Dataset of names and numbers."""
        return _archive.freeze(self)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "Predictor":
        """Undo `to_dataset`. A Dataset whose parts do not fit together is a ValueError."""
        return _archive.thaw(cls, dataset)

    def __repr__(self) -> str:
        return _model_card.as_text(self)

    def _repr_html_(self) -> str:
        return _model_card.as_html(self)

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
        if not isinstance(outcome, Classes):
            labels = make_calls(fitted._decide(prepared.values, prepared.covariates).decision).winner.clip(0)
        counts = any(step.name == "normalize_depth" for step in recipe.steps_)
        fitness = Fitness.learn(x, prepared.values, trained._used_genes, labels, len(groups), counts)
        return replace(trained, fitness=fitness)

    @property
    def _obs_columns(self) -> list[str]:
        """The columns of ``obs`` that the recipe and the covariates need."""
        return list(dict.fromkeys([*self.recipe.obs_columns, *(self.covariates.levels if self.covariates else ())]))

    @property
    def _used_genes(self) -> np.ndarray | None:
        """The positions of the classifier's genes among those that the recipe gives. None for all, or for none."""
        used = getattr(self.estimator, "markers_", None) if "markers" in self.estimator.state else None
        return None if used is None or not np.size(used) else np.unique(used)

    def _decide(self, x: Matrix, obs: pd.DataFrame | None) -> Decisions:
        """Decide on values of the training study, whose genes are `genes`, without any check."""
        return self._decide_prepared(self.recipe._apply(x, obs), obs)

    def _decide_prepared(self, values: Matrix, obs: pd.DataFrame | None = None) -> Decisions:
        """Decide on values that have been through the recipe. The details hold the probabilities."""
        terms = None if self.covariates is None else self.covariates.encode(obs)
        if isinstance(self.estimator, StackedClassifier) and is_stacked(self.estimator):
            decided = self.estimator._decide(values, terms)
        else:
            decided = Decisions(public_decisions(self.estimator, values))
        if terms is not None:
            decided.decision[np.isnan(terms).any(axis=1)] = np.nan
        if self.calibration is None:
            return decided
        return calibrated(decided, self.calibration, np.zeros(values.shape[0], dtype=int), self.prevalence)

    def _call_numbers(self, decided: Decisions) -> np.ndarray:
        """Give each sample's call as a position in `groups`, and -1 where it is too weak or too unsure."""
        call = make_calls(decided.decision, self.min_strength).call
        if self.max_error is None:
            return call
        return np.where(decided.details["balanced_probability"] >= decided.details["min_probability"], call, -1)

    def _calls(self, decided: Decisions, refused: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """Name each sample's call, or the reason for none. `refused` holds reasons, "" for none, that come first."""
        calls = make_calls(decided.decision)._replace(call=self._call_numbers(decided))
        reason = np.where(calls.call >= 0, "", np.where(np.isnan(calls.strength), "no evidence", "weak")).astype(object)
        reason = reason if refused is None else np.where(refused != "", refused, reason)
        return {
            "call": self._names(np.where(reason == "", calls.call, -1)),
            "winner": self._names(calls.winner),
            "runner_up": self._names(calls.runner_up),
            "strength": calls.strength,
            "reason": reason,
        }

    def _names(self, numbers: np.ndarray) -> np.ndarray:
        return np.append(self.groups.astype(object), np.nan)[numbers]

    @cached_property
    def _classifier_genes(self) -> pd.Index:
        return self.recipe._genes_out(self.genes)

    @cached_property
    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the input genes that the classifier needs, and their shares (gene, problem) of each problem's weight."""
        table = self.markers
        table = table if table is not None and len(table) else None
        positions = self.genes.get_indexer(self._classifier_genes if table is None else pd.Index(table["gene"]))
        sizes, problems = np.ones(len(positions)), np.zeros(len(positions), dtype=int)
        if table is not None:
            # A vote's weight is per unit of its gene; its score compares between genes.
            sizes = np.nan_to_num(np.abs(table["score" if "boundary" in table else "weight"].to_numpy(float)), nan=1.0)
            problems = pd.factorize(table["problem"])[0] if "problem" in table else problems
        needed, places = np.unique(positions, return_inverse=True)
        weights = np.zeros((len(needed), problems.max() + 1))
        np.add.at(weights, (places, problems), sizes + np.finfo(float).tiny)
        return needed, weights / weights.sum(axis=0)

    @property
    def _failed(self) -> bool:
        """Whether the permutation test went against it. Beating all of too few permutations is no failure."""
        return self.p_value > ALPHA and not (self.n_perms and self.p_value < 1.5 / (self.n_perms + 1))

    @property
    def _mix(self) -> str:
        shares = () if self.fitness is None else self.fitness.centres.shares_
        return ", ".join(f"{share:.0%} {group}" for group, share in zip(self.groups, shares, strict=False))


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
