"""Golub's weighted voting."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from ..._core.kernel.scores import PERFECT, describe_contrasts
from ..._core.kernel.sums import Kernel, Sums
from ..._core.kernel.training_sets import TrainingSets, class_decisions, fold_contrasts
from ..._core.kernel.votes import count_votes
from ..._core.matrix import Matrix
from .._recipe import Prepared
from .base import Decisions, Queries
from .binary import BinaryClassifier
from .linear_form import LinearForm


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

    References
    ----------
    Golub et al. (1999), Molecular classification of cancer: class discovery and class prediction by gene expression
    monitoring. Science 286, 531-537.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> model = ec.models.WeightedVoting(n_genes=20).fit(adata.X[:40], adata.obs["group"][:40])
    >>> model.call(adata.X[40:]).shape
    (20,)
    """

    name = "vote"
    state: ClassVar = dict.fromkeys(("markers", "scores", "weights", "boundaries"), ("problem", "top_k"))
    _details: ClassVar = dict.fromkeys(("votes", "voter"), ("problem", "top_k"))

    def __init__(self, n_genes: int = 50, *, standardize: bool = True, strategy: str = "one_vs_all") -> None:
        self.n_genes = n_genes
        self.standardize = standardize
        self.strategy = strategy

    def _fit(self, prepared: Prepared, labels: np.ndarray) -> None:
        voters = self._fit_stack(prepared, TrainingSets.one(labels, self.n_groups_), self.n_genes)
        self.markers_, self.scores_, scales, self.boundaries_ = (values[0, 0] for values in voters)
        self.weights_ = _capped(self.scores_) * scales

    def _decide(self, x: Matrix, covariates: np.ndarray | None = None) -> Decisions:
        markers, weights, boundaries = (part[None, None] for part in (self.markers_, self.weights_, self.boundaries_))
        everyone = Queries(np.zeros(x.shape[0], dtype=int), np.arange(x.shape[0]))
        return self._count(x, everyone, self.n_groups_, markers, weights, boundaries, details=True)[0]

    def _validate(
        self, prepared: Prepared, sets: TrainingSets, queries: Queries, n_jobs: int | None, details: bool
    ) -> Decisions:
        markers, scores, scales, boundaries = self._fit_stack(prepared, sets, self.n_genes, n_jobs)
        weights = _capped(scores) * scales
        return self._count(prepared.values, queries, sets.n_groups, markers, weights, boundaries, details=details)

    def _sweep(
        self, prepared: Prepared, sets: TrainingSets, queries: Queries, n_jobs: int | None, counts: Sequence[int]
    ) -> Decisions:
        markers, scores, scales, boundaries = self._fit_stack(prepared, sets, max(counts), n_jobs)
        margins = []
        # A cap depends on the genes that vote beside it. Without one, each count adds to the one before.
        for some in [counts] if np.abs(scores).max() < PERFECT else [[count] for count in counts]:
            own = np.s_[..., : some[-1]]
            fits = markers[own], _capped(scores[own]) * scales[own], boundaries[own]
            margins.append(count_votes(prepared.values, queries, *fits, some)[0])
        return Decisions(class_decisions(np.concatenate(margins, axis=2), self._problems(sets.n_groups)))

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

    def _count(
        self,
        x: Matrix,
        queries: Queries,
        n_groups: int,
        markers: np.ndarray,
        weights: np.ndarray,
        boundaries: np.ndarray,
        details: bool,
    ) -> Decisions:
        margins, votes = count_votes(x, queries, markers, weights, boundaries, markers.shape[-1:], details)
        decision = class_decisions(margins[:, :, 0], self._problems(n_groups))
        if votes is None:
            return Decisions(decision)
        voters = np.asarray(x.genes, dtype=object)[markers]
        return Decisions(decision, {"votes": votes, "voter": voters[:, queries.fold]})

    def _cost(self, n_samples: int, n_genes: int, n_groups: int, n_folds: int) -> float:
        n_problems = len(self._problems(n_groups))
        return 3e-9 * n_genes * (n_folds * n_problems + n_samples) + 1e-7 * n_samples * n_problems * (self.n_genes or 0)

    def linear_form(self) -> LinearForm:
        """Give the votes, whose sum is taken as a share of the sum of their sizes."""
        problems, zeros = self._problems(self.n_groups_), np.zeros(len(self.markers_))
        return LinearForm.by_problem(self.markers_, self.weights_, self.boundaries_, zeros, problems, "vote_share")

    def list_markers(self, genes: pd.Index, groups: np.ndarray) -> pd.DataFrame:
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
