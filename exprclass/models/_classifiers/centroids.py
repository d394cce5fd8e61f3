"""Nearest shrunken centroids."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from ..._core.kernel.scores import set_moments
from ..._core.kernel.sums import Kernel
from ..._core.options import check_count, check_range
from .._base import numbered_classes
from .._predictor.published import published_centroids
from .contract import GENE_COUNTS, Classifier
from .linear_form import LinearForm


class NearestCentroids(Classifier):
    """Call the class whose centroid is nearest, after shrinking the centroids towards their common mean (PAM).

    A gene whose classes differ by less than the shrinkage drops out. Classes count as equally common, and a missing
    value adds to no distance.

    Parameters
    ----------
    n_genes
        Shrink until so many genes are left; None for no shrinkage. With ``"auto"`` the tools choose by an inner loop,
        while `fit` by itself keeps 200.
    shrinkage
        Shrink by this many standard errors instead: the paper's threshold.

    Attributes
    ----------
    markers_
        The columns of the genes that are left.
    differences_
        (class, marker): each shrunken centroid less the overall mean, in units of `scale_`.
    mean_, scale_
        Each marker's overall mean; and its SD within classes, plus the median of that over all genes.

    References
    ----------
    Tibshirani, Hastie, Narasimhan and Chu (2002), Diagnosis of multiple cancer types by shrunken centroids of gene
    expression. PNAS 99, 6567-6572.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=3)
    >>> len(ec.models.NearestCentroids(20).fit(adata.X, adata.obs["group"]).markers_)
    20
    """

    name = "centroids"
    recenters = True
    needs = "logs"
    default_cv = 10
    state: ClassVar = {**dict.fromkeys(("markers", "mean", "scale"), ("top_k",)), "differences": ("group", "top_k")}
    published = staticmethod(published_centroids)

    def __init__(self, n_genes: int | str | None = "auto", *, shrinkage: float | None = None) -> None:
        self.n_genes = n_genes
        self.shrinkage = shrinkage

    @property
    def tunable(self) -> dict[str, Sequence[int | None]]:  # type: ignore[override]
        """The number of genes, unless the shrinkage is fixed."""
        return {"n_genes": (*GENE_COUNTS, 3000, 10_000)} if self.shrinkage is None else {}

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from samples (rows) and their classes."""
        x, y = self._matrix(X, y, reset=True)
        self.classes_, labels = numbered_classes(y)
        members = labels == np.arange(len(self.classes_))[:, None]
        sizes, means, variances = set_moments(Kernel(x), members)
        with np.errstate(invalid="ignore", divide="ignore"):
            self._mean = np.nansum(sizes * means, axis=0) / sizes.sum(axis=0)
            degrees = np.maximum(sizes - 1, 0)
            within = np.sqrt(np.nansum(degrees * variances, axis=0) / degrees.sum(axis=0).clip(1))
            scale = within + np.median(within)
            self._scale = np.where(scale > 0, scale, 1)
            self._errors = np.sqrt(1 / sizes - 1 / sizes.sum(axis=0)).clip(1e-12, 1)
            self._scores = np.nan_to_num((means - self._mean) / (self._errors * self._scale))
        self._order = np.argsort(-np.abs(self._scores).max(axis=0), kind="stable")
        return self._shrink(200 if self.n_genes == "auto" else self.n_genes)

    def decision_function(self, X: Any) -> np.ndarray:
        """Give each class's log likelihood, less their mean; for two classes, that of the second."""
        decision = self._decide(self._matrix(X, reset=False).take(columns=self.markers_).dense())
        return decision[:, 1] if len(self.classes_) == 2 else decision

    def decision_path(self, X: Any, n_genes: Sequence[int]) -> np.ndarray:
        """Give decision values (sample, count, class) for rising gene counts, of which the last stays."""
        return np.stack([self._shrink(count)._decide(X[:, self.markers_]) for count in n_genes], axis=1)

    def linear_form(self) -> LinearForm:
        """Give the weights that the distances come to."""
        weights, intercepts = self.differences_ / self.scale_, -np.square(self.differences_).sum(axis=1) / 2
        # Correlated genes inflate a sum over many, so it is taken per unit of the centroids' distance.
        unit = max(np.sqrt(-2 * intercepts.mean()), 1e-12)
        weights, intercepts = (weights - weights.mean(axis=0)) / unit, (intercepts - intercepts.mean()) / unit
        return LinearForm(self.markers_, weights, self.mean_, intercepts, scales=self.scale_)

    def _decide(self, values: np.ndarray) -> np.ndarray:
        return self.linear_form().decide(values)

    def _shrink(self, n_genes: object) -> Self:
        sizes = np.append(np.abs(self._scores).max(axis=0)[self._order], 0)
        if self.shrinkage is None:
            count = len(self._order) if n_genes is None else min(check_count("n_genes", n_genes), len(self._order))
            shrinkage = sizes[count]
        else:
            shrinkage = check_range("shrinkage", self.shrinkage, 0, np.inf)
            count = max(1, int(np.sum(sizes > shrinkage)))
        self.markers_ = kept = self._order[:count]
        shrunken = np.sign(self._scores[:, kept]) * np.maximum(np.abs(self._scores[:, kept]) - shrinkage, 0)
        self.differences_ = np.nan_to_num(shrunken * self._errors[:, kept])
        self.mean_, self.scale_ = np.nan_to_num(self._mean[kept]), self._scale[kept]
        return self
