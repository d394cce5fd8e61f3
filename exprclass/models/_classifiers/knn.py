"""The k nearest neighbours."""

from collections.abc import Iterable
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd

from ..._core.kernel.neighbors import neighbor_margins, squared_distances
from ..._core.kernel.scores import describe_contrasts
from ..._core.kernel.sums import Kernel
from ..._core.kernel.training_sets import TrainingSets, class_decisions, fold_contrasts
from ..._core.matrix import CHUNK_VALUES, Matrix
from ..._core.options import check_choice, check_count
from ..._core.parallel import map_rows
from .._recipe import Prepared
from .base import Decisions
from .sample_space import Fold, SampleSpaceClassifier, require_table

_LEAST_ROWS = 256


class KNN(SampleSpaceClassifier):
    """The nearest training samples vote, in each binary problem on that problem's own genes.

    Distances are Euclidean. A sample's strength is the winner's votes minus the runner-up's, over `k`. Samples
    that tie for the last place share its vote, and equal votes go to the class with the nearest sample, so the
    order of the samples and classes never matters. A gene that the tested sample lacks is left out of its
    distances; a missing training value counts as the gene's mean.

    The fitted model holds the training samples' values on its genes, without their names.

    Parameters
    ----------
    n_genes
        The genes of each binary problem: half high on each side, by signal-to-noise. None uses all.
    k
        The number of neighbours. A problem with fewer samples uses them all.
    weights
        ``"uniform"``, or ``"distance"`` for votes in proportion to 1 / distance.
    standardize
        Measure each gene in its SD over the training samples.
    strategy
        For more than two classes: ``"one_vs_all"`` or ``"all_pairs"``.

    Attributes
    ----------
    markers_
        (problem, n_genes): the columns of the genes.
    scores_
        Their signal-to-noise ratios, positive if high on the problem's first side.
    profiles_, labels_
        The training samples' values on those columns, in rising order of column, and their class numbers.
    mean_, scale_
        What standardises the columns of `profiles_`.

    References
    ----------
    Ramaswamy et al. (2001), Multiclass cancer diagnosis using tumor gene expression signatures. PNAS 98, 15149-15154.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=3)
    >>> model = ec.models.KNN(20, k=3, weights="distance").fit(adata.X[::2], adata.obs["group"][::2])
    >>> model.decision_function(adata.X[1::2]).shape
    (30, 3)
    """

    name = "knn"
    state: ClassVar = {
        "markers": ("problem", "top_k"),
        "scores": ("problem", "top_k"),
        "profiles": ("neighbor", "column"),
        "labels": ("neighbor",),
        "mean": ("column",),
        "scale": ("column",),
    }

    def __init__(
        self,
        n_genes: int | None = 50,
        *,
        k: int = 5,
        weights: str = "uniform",
        standardize: bool = True,
        strategy: str = "one_vs_all",
    ) -> None:
        self.n_genes = n_genes
        self.k = k
        self.weights = weights
        self.standardize = standardize
        self.strategy = strategy

    def _problems(self, n_groups: int) -> np.ndarray:
        check_count("k", self.k)
        check_choice("weights", self.weights, ("uniform", "distance"))
        return super()._problems(n_groups)

    def _scaling(self, kernel: Kernel, train: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.k >= (size := int(train.sum())):
            raise ValueError(f"k={self.k} neighbours would be all {size} samples of a training set. Lower k.")
        return super()._scaling(kernel, train)

    def _fit(self, prepared: Prepared, labels: np.ndarray) -> None:
        sets, problems = TrainingSets.one(labels, self.n_groups_), self._problems(self.n_groups_)
        ranked, x = self._ranked(prepared, sets, self.n_genes), prepared.values
        self.markers_ = np.tile(np.arange(x.shape[1]), (len(problems), 1)) if ranked is None else ranked[0, 0]
        sums, contrasts = fold_contrasts(Kernel(prepared.values), sets, problems)
        self.scores_ = describe_contrasts(sums, contrasts[0, 0], self.markers_)[1]
        used = np.unique(self.markers_)
        self.profiles_, self.labels_ = np.array(x.take(columns=used).dense()), labels
        self.mean_, self.scale_ = (part[used] for part in self._scaling(Kernel(prepared.values), sets.train[0]))

    def _decide(self, x: Matrix, covariates: np.ndarray | None = None) -> Decisions:
        used, height = np.unique(self.markers_), max(_LEAST_ROWS, CHUNK_VALUES // len(self.profiles_))
        decide = partial(self._decide_block, used)
        chunks = x.take(columns=used).each(lambda block, _: map_rows(decide, block, height))
        margins = np.concatenate([part for chunk in chunks for part in chunk])
        return Decisions(class_decisions(margins, self._problems(self.n_groups_)))

    def _decide_block(self, used: np.ndarray, block: np.ndarray) -> np.ndarray:
        values, problems = np.concatenate([self.profiles_, block]), self._signs(self.labels_, self.n_groups_)
        train, test = np.split(np.arange(len(values)), [len(self.profiles_)])
        fold = Fold(values, self.mean_, self.scale_, train, test, np.arange(len(used)))
        if self.n_genes is None:
            return np.concatenate(self._from_all_genes(fold, problems, [None])).T
        pairs = zip(problems, np.searchsorted(used, self.markers_), strict=True)
        return np.concatenate([self._from_markers(fold, signs, genes, [None]) for signs, genes in pairs]).T

    def _compare(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        require_table(len(test), len(train))
        return squared_distances(test, train)

    def _margins(self, tables: Iterable[np.ndarray], signs: np.ndarray) -> np.ndarray:
        by_distance = self.weights == "distance"
        return np.array([neighbor_margins(table, signs, self.k, by_distance=by_distance) for table in tables])

    def _cost(self, n_samples: int, n_genes: int, n_groups: int, n_folds: int) -> float:
        n_problems, table = len(self._problems(n_groups)), n_samples * (1e-8 * n_folds + 1e-9 * n_samples)
        if self.n_genes is None:
            return n_problems * (1e-4 * n_folds + 3e-8 * n_samples**2) + table * n_genes / 8
        return n_problems * (n_folds * (2e-4 + 3e-9 * n_genes) + 3e-8 * n_samples**2 + table * self.n_genes)

    def list_markers(self, genes: pd.Index, groups: np.ndarray) -> pd.DataFrame:
        # Every gene counts the same in a distance.
        weight = np.where(self.scores_ < 0, -1.0, 1.0)
        return self._marker_table(genes, groups, self.markers_, score=self.scores_, weight=weight)
