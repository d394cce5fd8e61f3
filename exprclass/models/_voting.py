"""Golub's weighted voting."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from .._core.matrix import Matrix
from .._core.moments import Kernel, Sums
from .._core.scores import PERFECT, describe_contrasts
from .._core.training_sets import TrainingSets, class_decisions, fold_contrasts
from ._binary import BinaryClassifier
from ._classifier import Decisions, Queries
from ._recipe import Prepared


class _Voters(NamedTuple):
    """Each (..., problem, k)."""

    markers: np.ndarray
    scores: np.ndarray
    scales: np.ndarray
    boundaries: np.ndarray


class WeightedVoting(BinaryClassifier):
    """Each informative gene votes for the class on whose side of the boundary the sample lies (Golub 1999).

    A gene's vote is ``weight * (value - boundary)``. A missing value abstains. A problem's margin is the sum of the
    votes over the sum of their sizes: the paper's prediction strength, with a sign.

    Parameters
    ----------
    n_genes
        The informative genes of each binary problem: half high on each side, by signal-to-noise.
    standardize
        Measure each gene in its SD over the training samples.
    strategy
        For more than two classes: ``"one_vs_all"`` or ``"all_pairs"``.

    Attributes
    ----------
    markers_
        (problem, n_genes): the columns of the informative genes.
    scores_
        Their signal-to-noise ratios, positive if high on the problem's first side.
    weights_
        The scores, over the SD if `standardize`.
    boundaries_
        Halfway between the means of the two sides.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> model = ec.models.WeightedVoting(n_genes=20).fit(adata.X[:40], adata.obs["group"][:40])
    >>> model.call(adata.X[40:]).shape
    (20,)
    """

    _state: ClassVar = dict.fromkeys(("markers", "scores", "weights", "boundaries"), ("problem", "top_k"))
    _details: ClassVar = dict.fromkeys(("votes", "voter"), ("problem", "top_k"))

    def __init__(self, n_genes: int = 50, *, standardize: bool = True, strategy: str = "one_vs_all") -> None:
        self.n_genes = n_genes
        self.standardize = standardize
        self.strategy = strategy

    def _fit(self, prepared: Prepared, labels: np.ndarray) -> None:
        voters = self._fit_stack(prepared, TrainingSets.one(labels, self.n_groups_), self.n_genes)
        self.markers_, self.scores_, scales, self.boundaries_ = (values[0, 0] for values in voters)
        self.weights_ = _capped(self.scores_) * scales

    def _decide(self, x: Matrix) -> Decisions:
        markers = np.broadcast_to(self.markers_, (x.shape[0], *self.markers_.shape))
        votes = self.weights_ * (x.at(np.arange(x.shape[0])[:, None, None], markers) - self.boundaries_)
        return self._count(votes, self.n_groups_, x.genes, markers)

    def _validate(
        self, prepared: Prepared, sets: TrainingSets, queries: Queries, n_jobs: int | None, details: bool
    ) -> Decisions:
        markers, scores, distances = self._ballots(prepared, sets, queries, self.n_genes, n_jobs)
        votes = _capped(scores) * distances
        return self._count(votes, sets.n_groups, prepared.values.genes, markers if details else None)

    def _sweep(
        self, prepared: Prepared, sets: TrainingSets, queries: Queries, n_jobs: int | None, counts: Sequence[int]
    ) -> Decisions:
        _, scores, distances = self._ballots(prepared, sets, queries, max(counts), n_jobs)
        votes = (_capped(scores[..., :count]) * distances[..., :count] for count in counts)
        genes = prepared.values.genes
        return Decisions(np.stack([self._count(part, sets.n_groups, genes, None).decision for part in votes], axis=2))

    def _ballots(
        self, prepared: Prepared, sets: TrainingSets, queries: Queries, n_genes: object, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the genes of each query's fold, their scores, and the query's distances from their boundaries."""
        voters = self._fit_stack(prepared, sets, n_genes, n_jobs)
        markers, scores, scales, boundaries = (part[:, queries.fold] for part in voters)
        return markers, scores, scales * (prepared.values.at(queries.sample[:, None, None], markers) - boundaries)

    def _fit_stack(self, prepared: Prepared, sets: TrainingSets, n_genes: object, n_jobs: int | None = None) -> _Voters:
        markers, sums = self._select(prepared, sets, n_genes, n_jobs)
        if prepared.ranking is not prepared.values:
            sums = fold_contrasts(Kernel(prepared.values), sets, self._problems(sets.n_groups), n_jobs)
        return self._weigh(markers, *sums)

    def _weigh(self, markers: np.ndarray, sums: Sums, contrasts: np.ndarray) -> _Voters:
        (n, mean, variance), scores = describe_contrasts(
            sums, contrasts.reshape(-1, 2, 2), markers.reshape(-1, markers.shape[-1])
        )
        scales = np.ones_like(scores)
        if self.standardize:
            with np.errstate(divide="ignore", invalid="ignore"):
                between = (mean[:, 0] - mean[:, 1]) ** 2 * n[:, 0] * n[:, 1] / (n[:, 0] + n[:, 1])
                within = variance[:, 0] * (n[:, 0] - 1) + variance[:, 1] * (n[:, 1] - 1)
                scales = np.where(scores == 0, 0, 1 / np.sqrt((within + between) / (n[:, 0] + n[:, 1] - 1)))
        boundaries = (mean[:, 0] + mean[:, 1]) / 2
        return _Voters(markers, *(values.reshape(markers.shape) for values in (scores, scales, boundaries)))

    def _count(self, votes: np.ndarray, n_groups: int, genes: pd.Index, markers: np.ndarray | None) -> Decisions:
        absent = np.isnan(votes)
        cast = np.where(absent, 0, votes)
        total = np.abs(cast).sum(axis=-1)
        margins = np.where(absent.all(axis=-1), np.nan, cast.sum(axis=-1) / np.where(total > 0, total, 1))
        details = {} if markers is None else {"votes": votes, "voter": np.asarray(genes, dtype=object)[markers]}
        return Decisions(class_decisions(margins, self._problems(n_groups)), details)

    def _cost(self, n_samples: int, n_genes: int, n_groups: int, n_folds: int) -> float:
        n_problems = len(self._problems(n_groups))
        return 3e-9 * n_genes * (n_folds * n_problems + n_samples) + 1e-7 * n_samples * n_problems * (self.n_genes or 0)

    def _markers(self, genes: pd.Index, groups: np.ndarray) -> pd.DataFrame:
        return self._marker_table(
            genes, groups, self.markers_, score=self.scores_, weight=self.weights_, boundary=self.boundaries_
        )


def _capped(scores: np.ndarray) -> np.ndarray:
    """Let a gene without any noise lead the vote, but not be the only one that counts."""
    sizes = np.abs(scores)
    if sizes.max() < PERFECT:
        return scores
    limit = np.maximum(np.where(sizes < PERFECT, sizes, 0).max(axis=-1, keepdims=True), 1)
    return np.clip(scores, -limit, limit)
