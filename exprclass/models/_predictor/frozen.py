"""The parts of a frozen model, and how they decide on values that need no check."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..._core.kernel.correlations import CORRELATIONS
from ..._core.matrix import Matrix
from ..._core.metrics.calls import make_calls
from ..._core.testing.permutations import ALPHA, too_few_to_pass
from .._classifiers.base import Decisions, StackedClassifier
from .._classifiers.contract import Classifier
from .._classifiers.foreign import is_stacked, public_decisions
from .._covariates import Covariates
from .._recipe import Recipe
from .._steps.base import GeneFilter
from .._validation.calibration import Calibration
from .._validation.probabilities import calibrated
from .checks.baseline import Baseline
from .checks.centers import ClassCenters


@dataclass(frozen=True, eq=False, repr=False)
class FrozenModel:
    """All that a `Predictor` holds. The checks, the offsets and the archive need no more of it."""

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
    fitness: Baseline | None = None
    """What the checks compare new samples with. None for a model that has seen no samples."""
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
    gains: pd.Series | None = None
    """For a platform on another scale: what each of those genes is multiplied by, before its offset is added."""
    reference_shares: list[float] | None = None
    """The mix of classes that the cohort behind the offsets was found to have."""
    center: str | None = None
    """For published centroids: whether genes are centred on a cohort's ``"median"`` or ``"mean"``."""
    aliases: np.ndarray | None = None
    """(kind, gene): the symbols and ids by which `genes` are also found."""

    @property
    def markers(self) -> pd.DataFrame | None:
        """The genes that the classifier uses, with their weights. None if it cannot tell."""
        return self.estimator.list_markers(self._classifier_genes, self.groups)

    @property
    def _centers(self) -> ClassCenters | None:
        """The training classes. None for a published model."""
        return None if self.fitness is None else self.fitness.centers

    @property
    def _is_published(self) -> bool:
        return self._centers is None

    @property
    def _n_trained(self) -> int:
        if self._centers is not None and self._centers.n_samples_:
            return int(self._centers.n_samples_)
        prints = None if self.fitness is None else self.fitness.fingerprints
        return 0 if prints is None else len(prints.prints_)

    @property
    def _read_shares(self) -> np.ndarray | None:
        return None if self.fitness is None else self.fitness.checked.read_shares_

    @cached_property
    def _profiles(self) -> np.ndarray | None:
        """(class, gene): what a model that calls by correlation correlates samples with."""
        form = self.estimator.linear_form()
        return form.weights if form is not None and form.link in CORRELATIONS else None

    @cached_property
    def _cuts_a_score(self) -> bool:
        """Whether the groups are ranges of one score, such as a risk, and no classes of their own."""
        form = self.estimator.linear_form()
        return form is not None and form.cutoffs is not None

    @property
    def _expects_centered(self) -> bool:
        """Whether it is a published model of centred values, which have both signs."""
        if not self._is_published or self._profiles is None:
            return False
        return self.center is not None or 0.2 <= np.mean(self._profiles[0] < 0) <= 0.8

    @property
    def _takes_any_scale(self) -> bool:
        """Whether the first step that changes values makes their scale irrelevant, as ranks do."""
        return next((step.any_scale for step in self.recipe.steps_ if not isinstance(step, GeneFilter)), False)

    def _adjusted(self, values: np.ndarray) -> np.ndarray:
        """Apply the gains and offsets to values that have been through the recipe."""
        if self.offsets is None:
            return values
        columns = np.arange(len(self.offsets)) if self._centers is None else self._centers.genes_
        gains, adjusted = 1.0 if self.gains is None else self.gains.to_numpy(), values.copy()
        adjusted[:, columns] = values[:, columns] * gains + self.offsets.to_numpy()
        return adjusted

    @property
    def _obs_columns(self) -> list[str]:
        """The columns of ``obs`` that the recipe and the covariates need."""
        return list(dict.fromkeys([*self.recipe.obs_columns, *(self.covariates.levels if self.covariates else ())]))

    @property
    def _used_genes(self) -> np.ndarray | None:
        """The positions of the classifier's genes among those that the recipe gives. None for all, or for none."""
        used: np.ndarray | None
        if (form := self.estimator.linear_form()) is not None:
            used = form.genes
        else:
            used = vars(self.estimator)["markers_"] if "markers" in self.estimator.state else None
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
        doubt = np.where(calls.strength < self.min_strength, "weak", "weak" if self.max_error is None else "unsure")
        reason = np.where(calls.call >= 0, "", np.where(np.isnan(calls.strength), "no evidence", doubt)).astype(object)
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
        form, centers = self.estimator.linear_form(), self._centers
        if form is not None and centers is not None and form.link not in CORRELATIONS:
            # Weights compare between genes once they are per SD. Two classes' scores mirror each other.
            sizes = np.nan_to_num(np.abs(form.weights) * centers.sd_[np.searchsorted(centers.genes_, form.genes)]).T
            sizes = sizes[:, sizes.any(axis=0)] if sizes.any() else np.ones_like(sizes)
            sizes = sizes.sum(axis=1, keepdims=True) if len(self.groups) == 2 else sizes
            return self.genes.get_indexer(self._classifier_genes[form.genes]), sizes / sizes.sum(axis=0).clip(1e-300)
        table = self.markers
        table = pd.DataFrame({"gene": self._classifier_genes, "weight": 1.0}) if table is None or table.empty else table
        needed, places = np.unique(self.genes.get_indexer(pd.Index(table["gene"])), return_inverse=True)
        problems = pd.factorize(table["problem"])[0] if "problem" in table else np.zeros(len(table), dtype=int)
        weights = np.zeros((len(needed), problems.max() + 1))
        sizes = np.nan_to_num(np.abs(table["weight"].to_numpy(float)), nan=1.0)
        np.add.at(weights, (places, problems), sizes + np.finfo(float).tiny)
        return needed, weights / weights.sum(axis=0)

    @property
    def _needed_genes(self) -> np.ndarray:
        """The positions in `genes` of those that the classifier needs."""
        needed, _ = self._weights
        return needed

    @property
    def _needs_genes(self) -> bool:
        """False for a model of covariates alone."""
        return self.covariates is None or (len(self.genes) > 0 and len(self._needed_genes) > 0)

    @property
    def _failed(self) -> bool:
        """Whether the permutation test went against it. Beating all of too few permutations is no failure."""
        return self.p_value > ALPHA and not too_few_to_pass(self.p_value, self.n_perms)

    def _mix(self, shares: np.ndarray | list[float]) -> str:
        return ", ".join(f"{share:.0%} {group}" for group, share in zip(self.groups, shares, strict=False))


Model = TypeVar("Model", bound=FrozenModel)
