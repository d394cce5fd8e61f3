"""Ridge Cox regression, with risk groups as its classes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..._core.clinical.ridge_cox import RiskSets
from ..._core.clinical.risk_scores import WINSOR_SDS, RiskModels, cutoffs_at, fit_risk_models, winsorized
from ..._core.clinical.survival import concordance
from ..._core.kernel.training_sets import TrainingSets
from ..._core.matrix import Matrix
from ..._core.options import check_count, check_range
from ..._core.parallel import map_blocks
from .._classifiers.base import Decisions, Queries, StackedClassifier
from .._classifiers.contract import GENE_COUNTS
from .._classifiers.linear_form import LinearForm
from .._recipe import Prepared
from .outcome import read_follow_up

_NAMED_GROUPS = {2: ["low", "high"], 3: ["low", "intermediate", "high"]}


class RidgeCox(StackedClassifier):
    """A risk score by Cox regression with a ridge penalty on the genes, and risk groups at fixed cutoffs.

    Genes are winsorized at 2 SDs, and a missing value counts as the gene's mean. Five inner folds show how much the
    genes' score is worth in unseen patients. That sets its scale, its weight beside any covariates, the baseline hazard
    and the cutoffs. Ties and the baseline are Breslow's. :func:`exprclass.tl.risk_score` validates it.

    Parameters
    ----------
    n_genes
        Use only so many genes: those that follow the outcome most, beyond what the covariates explain. None uses all.
    penalty
        The ridge penalty, relative to the default, which follows the number of genes.
    quantiles
        Where to cut the training samples' scores into risk groups: 0.5 for halves, ``(1 / 3, 2 / 3)`` for thirds.
    at
        The horizons at which a tool reports survival.
    follow_up
        The names of the columns of time and event: those that `fit` takes from a table, and those against which
        :func:`exprclass.tl.predict` sets the scores of new patients.

    References
    ----------
    Verweij and van Houwelingen (1994), Penalized likelihood in Cox regression, Stat. Med. 13, 2427-2436.

    Tibshirani and Efron (2002), Pre-validation and inference in microarrays, Stat. Appl. Genet. Mol. Biol. 1, 1.

    Examples
    --------
    >>> adata = ec.datasets.simulate(200, hazard_ratio=6)
    >>> old, new = adata[adata.obs["train"]], adata[~adata.obs["train"]]
    >>> model = ec.models.RidgeCox().fit(old.X, old.obs[["time", "event"]])
    >>> model.score(new.X, new.obs[["time", "event"]]) > 0.6
    True
    >>> model.predict_survival(new.X, [2, 5]).shape
    (66, 2)
    """

    needs = "logs"
    default_cv = 10
    takes_covariates = True
    _fits_by_fold = True
    tunable = {"n_genes": (*GENE_COUNTS, None)}  # noqa: RUF012
    state = {  # noqa: RUF012
        "markers": ("marker",),
        "weights": ("marker",),
        "mean": ("marker",),
        "sd": ("marker",),
        "covariate_weights": ("term",),
        "covariate_mean": ("term",),
        "cutoffs": ("cutoff",),
        "times": ("step",),
        "cumulative_hazard": ("step",),
    }
    _details = {"score": (), "survival": ("horizon",)}  # noqa: RUF012

    def __init__(
        self,
        n_genes: int | Literal["auto"] | None = None,
        *,
        penalty: float = 1.0,
        quantiles: float | Sequence[float] = 0.5,
        at: float | Sequence[float] = (),
        follow_up: Sequence[str] = (),
    ) -> None:
        self.n_genes = n_genes
        self.penalty = penalty
        self.quantiles = quantiles
        self.at = at
        self.follow_up = follow_up

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from samples (rows) and their follow-up: two columns, the time and whether it ended in the event."""
        x, self.classes_ = self._matrix(X, reset=True), self._groups()
        return self._fitted(Prepared(x, x), read_follow_up(y, x.shape[0], self.follow_up), len(self.classes_))

    def predict_score(self, X: Any) -> np.ndarray:
        """Give the log hazard, relative to the average training sample."""
        return self._scores(self._matrix(X, reset=False), None)

    def predict_survival(self, X: Any, at: float | Sequence[float]) -> np.ndarray:
        """Give the probability (sample, horizon) of being free of the event. NaN beyond the training follow-up."""
        return self._survival(self.predict_score(X), at)

    def decision_function(self, X: Any) -> np.ndarray:
        """Give values (sample, risk group) of which the largest names the group. The first is the score."""
        return _decision(self.predict_score(X), self.cutoffs_)

    def score(self, X: Any, y: Any) -> float:
        """Give Harrell's concordance."""
        scores = self.predict_score(X)
        known, followed = ~np.isnan(scores), read_follow_up(y, len(scores), self.follow_up)
        return float(concordance(followed["time"][known], followed["event"][known], scores[known]).value)

    def linear_form(self) -> LinearForm:
        """Give the score's weights, the limits on each gene, and the cutoffs between the risk groups."""
        return LinearForm(
            self.markers_,
            self.weights_[None],
            self.mean_,
            np.array([-self.covariate_weights_ @ self.covariate_mean_]),
            scales=self.sd_,
            covariate_weights=self.covariate_weights_[None] if len(self.covariate_weights_) else None,
            limits=WINSOR_SDS * self.sd_,
            cutoffs=self.cutoffs_,
        )

    def list_markers(self, genes: pd.Index, groups: np.ndarray) -> pd.DataFrame:
        """List the genes by the `weight` of one SD, with the risk group that a high value speaks for.

        A gene adds ``coefficient * clip(value - mean, -2 * sd, 2 * sd)`` to the score.
        """
        weight = self.weights_ * self.sd_
        table = {"gene": genes[self.markers_], "group": np.where(weight > 0, groups[-1], groups[0]), "weight": weight}
        table |= {"coefficient": self.weights_, "mean": self.mean_, "sd": self.sd_}
        return pd.DataFrame(table).iloc[np.lexsort((-np.abs(weight), weight < 0))].reset_index(drop=True)

    def _groups(self) -> np.ndarray:
        n_groups = len(self._quantiles()) + 1
        return np.array(_NAMED_GROUPS.get(n_groups, [f"risk {rank + 1}" for rank in range(n_groups)]), dtype=object)

    def _quantiles(self) -> np.ndarray:
        shares = np.atleast_1d(self.quantiles)
        if shares.dtype.kind != "f" or shares.ndim != 1 or not len(shares) or not (np.diff([0, *shares, 1]) > 0).all():
            raise ValueError(
                f"quantiles={self.quantiles!r} must rise between 0 and 1: 0.5 for halves, (1 / 3, 2 / 3) for thirds."
            )
        return shares

    def _labels(self, groups: np.ndarray) -> dict[str, np.ndarray]:
        return {"horizon": np.atleast_1d(self.at).astype(float)}

    def _fit(self, prepared: Prepared, labels: np.ndarray) -> None:
        self._adopt(self._models(prepared, labels[None]), 0, labels)

    def _models(self, prepared: Prepared, followed: np.ndarray) -> RiskModels:
        """Fit labellings (labelling, sample) of one training set."""
        n_genes = None if self.n_genes is None else check_count("n_genes", self.n_genes, 0)
        x, covariates = prepared.values, prepared.covariates
        if n_genes == 0 and covariates is None:
            raise ValueError("n_genes=0 fits the covariates alone, and there are none. Name some with covariates=.")
        return fit_risk_models(
            np.empty((x.shape[0], 0)) if n_genes == 0 else x.dense(copies=2),
            np.empty((x.shape[0], 0)) if covariates is None else covariates,
            followed["time"],
            followed["event"],
            n_genes=n_genes,
            penalty=check_range("penalty", self.penalty, 1e-3, 1e6),
            units=prepared.units,
        )

    def _adopt(self, models: RiskModels, labelling: int, followed: np.ndarray) -> Self:
        """Take one labelling's model as the fitted state."""
        self.markers_ = np.flatnonzero(models.weights[labelling])
        self.weights_ = models.weights[labelling, self.markers_]
        self.mean_, self.sd_ = models.mean[self.markers_], models.sd[self.markers_]
        self.covariate_weights_, self.covariate_mean_ = models.covariate_weights[labelling], models.covariate_mean
        self.cutoffs_ = cutoffs_at(models.scores[labelling], self._quantiles())
        risk_sets = RiskSets(followed["time"][None], followed["event"][None])
        hazard = risk_sets.baseline(models.scores[labelling][None])[0, ::-1]
        # The last time marks the end of follow-up.
        self.times_ = np.union1d(followed["time"][followed["event"]], followed["time"].max())
        self.cumulative_hazard_ = hazard[np.searchsorted(risk_sets.times[0, ::-1], self.times_)]
        return self

    def _scores(self, x: Matrix, covariates: np.ndarray | None) -> np.ndarray:
        scores = np.zeros(x.shape[0])
        if len(self.markers_):
            values = x.take(columns=self.markers_).dense(copies=3)
            # Summed row by row, so that a patient's score does not depend on who else is scored.
            scores += (winsorized(values, self.mean_, self.sd_) * self.weights_).sum(axis=1)
            scores[np.isnan(values).all(axis=1)] = np.nan
        if len(self.covariate_weights_):
            if covariates is None:
                raise ValueError("This model needs covariates. Apply it with ec.tl.predict.")
            scores += ((covariates - self.covariate_mean_) * self.covariate_weights_).sum(axis=1)
        return scores

    def _survival(self, scores: np.ndarray, at: float | Sequence[float]) -> np.ndarray:
        horizons = np.atleast_1d(at).astype(float)
        hazard = np.append(0, self.cumulative_hazard_)[np.searchsorted(self.times_, horizons, side="right")]
        hazard[horizons > self.times_[-1]] = np.nan
        return np.exp(-np.exp(np.minimum(scores, 200))[:, None] * hazard)

    def _decide(self, x: Matrix, covariates: np.ndarray | None = None) -> Decisions:
        scores = self._scores(x, covariates)
        return Decisions(
            _decision(scores, self.cutoffs_), {"score": scores, "survival": self._survival(scores, self.at)}
        )

    def _validate(
        self, prepared: Prepared, sets: TrainingSets, queries: Queries, n_jobs: int | None, details: bool
    ) -> Decisions:
        one_fold = partial(self._validate_fold, prepared, sets, queries, details)
        decided = map_blocks(one_fold, range(len(sets.train)), n_jobs, "Folds", size=prepared.values.size)
        return Decisions.concatenate(list(decided), axis=1)

    def _validate_fold(
        self, prepared: Prepared, sets: TrainingSets, queries: Queries, details: bool, fold: int
    ) -> Decisions:
        """Fit all labellings on the fold's one Gram matrix."""
        train, test = sets.train[fold], np.isin(np.arange(sets.train.shape[1]), queries.sample[queries.fold == fold])
        followed, tested = sets.labels[:, train], prepared.part(test, fold)
        models = self._models(prepared.part(train, fold), followed)
        if tested.covariates is not None:
            filled = np.where(np.isnan(tested.covariates), models.covariate_mean, tested.covariates)
            tested = replace(tested, covariates=filled)
        if details:
            fits = (clone(self)._adopt(models, labelling, own) for labelling, own in enumerate(followed))
            return Decisions.concatenate([fit._decide(tested.values, tested.covariates)[None] for fit in fits])
        scores = np.zeros((len(followed), test.sum()))
        if len(models.mean):
            values = tested.values.dense(copies=2)
            scores += models.weights @ winsorized(values, models.mean, models.sd).T
            scores[:, np.isnan(values).all(axis=1)] = np.nan
        if tested.covariates is not None:
            scores += ((tested.covariates - models.covariate_mean) * models.covariate_weights[:, None]).sum(axis=2)
        cutoffs = (cutoffs_at(own, self._quantiles()) for own in models.scores)
        return Decisions(np.array([_decision(*pair) for pair in zip(scores, cutoffs, strict=True)]))


def _decision(scores: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
    """Let each group lead the one before it by as much as the score exceeds the cutoff between them."""
    return (scores[:, None] - np.append(0, cutoffs)).cumsum(axis=1)
