"""The choice of genes by signal-to-noise, as a step of its own."""

from typing import ClassVar

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..._core.kernel.selection import informative_genes
from ..._core.kernel.sums import Kernel
from ..._core.kernel.training_sets import STRATEGIES, TrainingSets, binary_problems, fold_contrasts
from ..._core.matrix import Matrix
from ..._core.options import check_choice, check_count
from .._base import numbered_classes
from .base import Step


class S2NSelector(Step):
    """Keep the genes that any binary problem chooses by signal-to-noise.

    It learns from the classes. As a step of a :class:`~exprclass.Recipe` or of a scikit-learn pipeline, it chooses
    again inside each fold.

    Parameters
    ----------
    n_genes
        The genes of each binary problem, half high on each side. Problems may share genes.
    strategy
        For more than two classes: ``"one_vs_all"`` or ``"all_pairs"``.

    Attributes
    ----------
    markers_
        (problem, n_genes): the columns that each problem chose, the highest and the lowest in turn.
    keep_
        The mask of the columns that stay.

    References
    ----------
    Golub et al. (1999), Molecular classification of cancer: class discovery and class prediction by gene expression
    monitoring. Science 286, 531-537.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> ec.models.S2NSelector(10).fit_transform(adata.X, adata.obs["group"]).shape
    (60, 10)
    """

    name = "select"
    uses_labels = True
    keeps_zeros = True
    state: ClassVar = {"keep": ("gene",), "markers": ("problem", "top_k")}

    def __init__(self, n_genes: int = 50, *, strategy: str = "one_vs_all") -> None:
        self.n_genes = n_genes
        self.strategy = strategy

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Give the mask of the columns that stay or, with `indices`, their positions."""
        check_is_fitted(self)
        return np.flatnonzero(self.keep_) if indices else self.keep_

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        check_choice("strategy", self.strategy, STRATEGIES)
        groups, labels = numbered_classes(y)
        sets, problems = TrainingSets.one(labels, len(groups)), binary_problems(len(groups), self.strategy)
        count = check_count("n_genes", self.n_genes)
        self.markers_ = informative_genes(*fold_contrasts(Kernel(x), sets, problems), count)[0, 0]
        self.keep_ = np.bincount(self.markers_.ravel(), minlength=x.shape[1]) > 0

    def _apply(self, x: Matrix, obs: pd.DataFrame | None) -> Matrix:
        return x.take(columns=self.keep_)

    def _genes_out(self, genes: pd.Index) -> pd.Index:
        return genes[self.keep_]
