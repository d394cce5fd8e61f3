"""The contract of a classifier: scikit-learn's methods, and what it declares beside them."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from ..._core.metrics.calls import make_calls
from .._base import Estimator
from .._treatment import Needs
from .linear_form import LinearForm

GENE_COUNTS = (5, 10, 20, 50, 100, 200, 500, 1000)


class Classifier(ClassifierMixin, Estimator):
    """The base of a classifier that the tools can validate, tune, store and apply to new samples.

    Define ``fit(X, y)``, which sets ``classes_``, and ``decision_function(X)`` or ``predict_proba(X)``. List what
    `fit` learns in `state`. :func:`check_model` tests the result.

    Attributes
    ----------
    state
        The dimensions of each fitted array, by its name without the trailing underscore.
    tunable
        The candidates of each parameter that may be ``"auto"``. An inner loop then chooses among them.
    name
        What tables and legends call it.
    min_strength
        The strength that a call needs by default. With None, calls need a probability instead (``max_error=``).
    recenters
        Whether the tools take the lean towards large classes out of its decision values, by an inner loop.
    needs
        ``"logs"`` if the tools are to log skewed values for it, ``"centered"`` if they are also to centre the genes.
    default_cv
        What ``cv="auto"`` means for it: a number of folds, or ``"auto"`` for leave-one-out in a small study.

    Examples
    --------
    >>> import numpy as np
    >>> class NearestMean(ec.models.Classifier):
    ...     state = {"means": ("group", "column")}
    ...
    ...     def fit(self, X, y):
    ...         self.classes_ = np.unique(y)
    ...         self.means_ = np.array([X[y == group].mean(axis=0) for group in self.classes_])
    ...         return self
    ...
    ...     def decision_function(self, X):
    ...         return X @ self.means_.T - (self.means_**2).sum(axis=1) / 2
    >>> ec.models.check_model(NearestMean())
    """

    name: ClassVar[str | None] = None
    tunable: ClassVar[Mapping[str, Sequence[Any]]] = {}
    min_strength: ClassVar[float | None] = None
    recenters: ClassVar[bool] = False
    needs: ClassVar[Needs] = "comparable"
    default_cv: ClassVar[int | str] = "auto"
    _details: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """The dimensions, after the sample's, of each detail that a built-in model gives."""

    classes_: np.ndarray

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from samples (rows) and their classes."""
        raise NotImplementedError(f"{type(self).__name__} must define fit(X, y).")

    def predict(self, X: Any) -> np.ndarray:
        """Name the winning class, however weak its lead. Use `call` to decline."""
        winner = make_calls(decision_values(self, X)).winner
        if (winner < 0).any():
            raise ValueError(
                f"Row {np.argmin(winner)} has no value for any of the model's genes. Use call() to skip it."
            )
        return self.classes_[winner]

    def strength(self, X: Any) -> np.ndarray:
        """Give half the lead of the best decision value over the second: agreement, not probability."""
        return make_calls(decision_values(self, X)).strength

    def call(self, X: Any, min_strength: float | None = None) -> pd.Categorical:
        """Name the winning class where the strength reaches `min_strength`, by default the model's own."""
        least = (self.min_strength or 0) if min_strength is None else min_strength
        winner = make_calls(decision_values(self, X)).winner
        return pd.Categorical.from_codes(np.where(self.strength(X) >= least - 1e-12, winner, -1), self.classes_)

    def linear_form(self) -> LinearForm | None:
        """Give the fit as weights on the genes, if it is linear. That is its formula, and lists its markers."""
        return None

    def list_markers(self, genes: pd.Index, groups: np.ndarray) -> pd.DataFrame | None:
        """List the genes of the fit, with at least the columns `gene` and `weight`. None if it cannot tell."""
        form = self.linear_form()
        return None if form is None else form.table(genes, groups)

    def decision_path(self, X: Any, n_genes: Sequence[int]) -> np.ndarray | None:
        """Give decision values (sample, count, class) for fewer genes than the fit has, if that needs no new fit."""
        return None

    def _recenters(self, labels: np.ndarray) -> bool:
        """Tell whether `recenters` holds for a study with these class numbers."""
        return self.recenters

    def _labels(self, groups: np.ndarray) -> dict[str, np.ndarray]:
        """Give the coordinates of the dimensions that its state and details use."""
        return {}


def decision_values(fitted: Any, X: Any) -> np.ndarray:
    """Give any classifier's decision values (sample, class). From probabilities, the strength is the lead in those.

    A scikit-learn classifier's probabilities come first, since its scores have no common scale.
    """
    has_scores = hasattr(fitted, "decision_function")
    if hasattr(fitted, "predict_proba") and not (has_scores and isinstance(fitted, Classifier)):
        return 2 * np.asarray(fitted.predict_proba(X), dtype=float) - 1
    if has_scores:
        decision = np.asarray(fitted.decision_function(X), dtype=float)
        return np.stack([-decision, decision], axis=1) if decision.ndim == 1 else decision
    if type(fitted).predict is Classifier.predict:
        raise TypeError(f"{type(fitted).__name__} must define decision_function(X) or predict_proba(X).")
    return 2.0 * (np.asarray(fitted.predict(X)).reshape(-1, 1) == fitted.classes_) - 1
