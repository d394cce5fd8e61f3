"""What the driver works with: classifiers that take stacks of training sets, with scikit-learn's methods on top."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from ..._core.kernel.training_sets import TrainingSets
from ..._core.matrix import Matrix
from ..._core.parallel import map_blocks
from .._base import numbered_classes
from .._recipe import Prepared
from .contract import Classifier


class Queries(NamedTuple):
    """Which sample is predicted by which fold's fit, ordered by fold."""

    fold: np.ndarray
    sample: np.ndarray


@dataclass(frozen=True)
class Decisions:
    """Decision values (..., class), and whatever else the classifier tells about each sample."""

    decision: np.ndarray
    details: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def concatenate(cls, parts: list["Decisions"], axis: int = 0) -> "Decisions":
        """Join along a leading axis. Fits with fewer genes than others have their details padded with NaN."""
        details = {
            name: np.concatenate(_as_wide([part.details[name] for part in parts], axis), axis)
            for name in parts[0].details
        }
        return cls(np.concatenate([part.decision for part in parts], axis), details)

    @classmethod
    def tiled(cls, parts: list["Decisions"], n_across: int) -> "Decisions":
        """Join blocks (labelling, query, ...), of which `n_across` in a row share their labellings."""
        rows = range(0, len(parts), n_across)
        return cls.concatenate([cls.concatenate(parts[start : start + n_across], axis=1) for start in rows])

    def __getitem__(self, index: Any) -> "Decisions":
        return Decisions(self.decision[index], {name: values[index] for name, values in self.details.items()})


def _as_wide(arrays: list[np.ndarray], axis: int) -> list[np.ndarray]:
    width = max(array.shape[-1] for array in arrays)
    return [
        array
        if array.ndim == axis + 1 or array.shape[-1] == width
        else np.concatenate([array, np.full((*array.shape[:-1], width - array.shape[-1]), np.nan, array.dtype)], -1)
        for array in arrays
    ]


class StackedClassifier(Classifier):
    """A built-in classifier.

    It implements `_fit` and `_decide`. If it can fit a stack of training sets at once, it also overrides `_validate`,
    and its `_fit` is the stack of one. Classes are numbered from 0 throughout. The driver uses these methods only for
    the exact class that defines `_decide`: a subclass may have changed the public ones, and is called through those.
    """

    takes_covariates: ClassVar[bool] = False
    """Whether it reads `Prepared.covariates`, and the `covariates` of `_decide`."""

    _fits_by_fold: ClassVar[bool] = False
    """Whether it works a fold at a time, on something that all labellings share, so that it wants many at once."""

    n_groups_: int

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from samples (rows) and their classes."""
        x, y = self._matrix(X, y, reset=True)
        self.classes_, labels = numbered_classes(y)
        return self._fitted(Prepared(x, x), labels, len(self.classes_))

    def decision_function(self, X: Any) -> np.ndarray:
        """Give each class's decision value; for two classes, that of the second."""
        decision = self._decide(self._matrix(X, reset=False)).decision
        return decision[:, 1] if len(self.classes_) == 2 else decision

    def _for_call(self, groups: np.ndarray, seed: int) -> "StackedClassifier":
        """Give the classifier that a tool should fit, now that the names of the classes and the seed are known."""
        return self

    def _with(self, **settings: Any) -> Self:
        """Give an unfitted copy with other settings."""
        return clone(self).set_params(**settings)

    def _settings(self) -> dict[str, Any]:
        """Give the parameters that `_with` can change."""
        return self.get_params(deep=False)

    def _fitted(self, prepared: Prepared, labels: np.ndarray, n_groups: int) -> Self:
        self.n_groups_ = n_groups
        self._fit(prepared, labels)
        return self

    def _fit(self, prepared: Prepared, labels: np.ndarray) -> None:
        """Learn from all rows."""
        raise NotImplementedError

    def _decide(self, x: Matrix, covariates: np.ndarray | None = None) -> Decisions:
        """Decide (sample, class) on values with the genes of the fit. NaN where the sample gives no evidence."""
        raise NotImplementedError

    def _cost(self, n_samples: int, n_genes: int, n_groups: int, n_folds: int) -> float:
        """Estimate the seconds of one cross-validation on one ordinary core, from the sizes alone."""
        return np.inf

    def _validate(
        self, prepared: Prepared, sets: TrainingSets, queries: Queries, n_jobs: int | None, details: bool
    ) -> Decisions:
        """Fit every training set and decide its queries: (labelling, query, class). This adaptor loops."""
        fits = list(product(range(len(sets.labels)), range(len(sets.train))))
        decided = map_blocks(partial(self._one_fold, prepared, sets, queries), fits, n_jobs, "Folds")
        parts = [(part if details else Decisions(part.decision))[None] for part in decided]
        return Decisions.tiled(parts, len(sets.train))

    def _sweep(
        self, prepared: Prepared, sets: TrainingSets, queries: Queries, n_jobs: int | None, counts: Sequence[int]
    ) -> Decisions:
        """Do `_validate` at each rising `n_genes`: (labelling, query, count, class). Override it to rank only once."""
        models = (self._with(n_genes=count) for count in counts)
        return Decisions(np.stack([m._validate(prepared, sets, queries, n_jobs, False).decision for m in models], 2))

    def _one_fold(self, prepared: Prepared, sets: TrainingSets, queries: Queries, fit: tuple[int, int]) -> Decisions:
        fitted, tested = self._fit_fold(prepared, sets, queries, fit)
        return fitted._decide(tested.values, tested.covariates)

    def _fit_fold(
        self, prepared: Prepared, sets: TrainingSets, queries: Queries, fit: tuple[int, int]
    ) -> tuple[Self, Prepared]:
        """Fit a copy for one labelling and fold, and give the samples that it is to decide."""
        labelling, fold = fit
        train, test = sets.train[fold], np.zeros(sets.train.shape[1], dtype=bool)
        test[queries.sample[queries.fold == fold]] = True
        fitted = clone(self)._fitted(prepared.part(train, fold), sets.labels[labelling, train], sets.n_groups)
        return fitted, prepared.part(test, fold)
