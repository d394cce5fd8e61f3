"""The self-organizing map as a scikit-learn clusterer."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import check_random_state

from .._core.cluster.centroids import centre_distances, check_grid, fit_centres, nearest
from ._base import Estimator


class SelfOrganizingMap(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, Estimator):
    """Cluster rows onto a grid whose neighbouring nodes are alike.

    Each start is a batch map whose radius shrinks to 0, finished by moving single rows while that lowers the sum of
    squares. Missing values are left out of means and distances.

    Parameters
    ----------
    grid
        Rows and columns of nodes. Nodes are numbered row by row.
    n_init
        The number of starts. The one with the least sum of squares is kept.
    random_state
        A seed, as in scikit-learn.
    n_jobs
        The number of threads; the result is the same for any.

    Attributes
    ----------
    cluster_centers_
        (node, gene). NaN for a node that stays empty.
    labels_
        The node of each training row; -1 for a row without any value.
    inertia_
        The sum of squared distances to the nearest node.
    quantization_error_
        The mean distance to the nearest node.

    Examples
    --------
    >>> adata = ec.datasets.simulate(effect=3)
    >>> som = ec.models.SelfOrganizingMap((1, 2), random_state=0).fit(adata.X[:40])
    >>> som.predict(adata.X[40:]).shape
    (20,)
    """

    state: ClassVar = {"cluster_centers": ("node", "gene")}

    def __init__(
        self, grid: tuple[int, int] = (1, 2), *, n_init: int = 20, random_state: Any = None, n_jobs: int | None = None
    ) -> None:
        self.grid = grid
        self.n_init = n_init
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the map from the rows of `X`."""
        values = self._matrix(X, reset=True).dense(copies=2)
        state = self.random_state
        seed = int(state if isinstance(state, int | np.integer) else check_random_state(state).randint(2**31))
        fitted = fit_centres(values, check_grid(self.grid), self.n_init, seed, self.n_jobs)
        self.cluster_centers_, self.labels_ = fitted.centres, fitted.labels
        self.inertia_ = float(np.nansum(fitted.distances**2))
        self.quantization_error_ = float(np.nanmean(fitted.distances))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Give each row's nearest node; -1 for a row without any value."""
        return nearest(self._matrix(X, reset=False).dense(), self.cluster_centers_)[0]

    def transform(self, X: Any) -> np.ndarray:
        """Give each row's distance to each node."""
        return centre_distances(self._matrix(X, reset=False).dense(), self.cluster_centers_)

    def score(self, X: Any, y: Any = None) -> float:
        """Give minus the sum of squared distances to the nearest node."""
        return -float(np.nansum(np.fmin.reduce(self.transform(X), axis=1) ** 2))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)
