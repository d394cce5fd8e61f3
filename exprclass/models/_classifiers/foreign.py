"""The adaptor by which the driver calls a classifier through scikit-learn's methods."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from ..._core.kernel.training_sets import TrainingSets, binary_problems, class_decisions
from ..._core.matrix import Matrix
from ..._core.messages import listed
from ..._core.parallel import map_blocks
from .._base import is_built_in
from .._recipe import Prepared
from .._seeding import parts_of, seeded
from .base import Decisions, Queries, StackedClassifier
from .binary import BinaryClassifier
from .contract import GENE_COUNTS, Classifier, decision_values
from .linear_form import with_winner

# libsvm and liblinear draw from one generator for the whole process, so two fits at once would not repeat.
_SHARED_GENERATOR = threading.Lock()


class ForeignClassifier(BinaryClassifier):
    """Any classifier, on all genes or on those chosen by S2N.

    Without a `strategy` it sees all classes at once, on the genes of all one-against-all problems together. With one,
    a copy is fitted to each binary problem on that problem's genes. A `Classifier` that has parameters of those names
    gets them itself.
    """

    def __init__(self, estimator: Any, n_genes: int | None = None, strategy: Any = None) -> None:
        self.estimator = estimator
        self.n_genes = n_genes
        self.strategy = strategy

    @property
    def tunable(self) -> Mapping[str, Sequence[Any]]:  # type: ignore[override]
        """The estimator's own settings, and the number of genes."""
        own = declared(self).tunable
        return own if "n_genes" in self._own_settings() else {"n_genes": GENE_COUNTS, **own}

    def _recenters(self, labels: np.ndarray) -> bool:
        return declared(self)._recenters(labels)

    def _own_settings(self) -> dict[str, Any]:
        return self.estimator.get_params(deep=False) if isinstance(self.estimator, Classifier) else {}

    def _settings(self) -> dict[str, Any]:
        return {"n_genes": self.n_genes, "strategy": self.strategy, **self._own_settings()}

    def _with(self, **settings: Any) -> Self:
        own = self._own_settings()
        return super()._with(**{f"estimator__{name}" if name in own else name: v for name, v in settings.items()})

    def _for_call(self, groups: np.ndarray, seed: int) -> "ForeignClassifier":
        """Give the estimator the call's seed where it has none, and weights by class number instead of by name."""
        estimator, numbers = seeded(self.estimator, seed), {group: n for n, group in enumerate(groups.tolist())}
        for name, value in estimator.get_params().items():
            option = name.rpartition("__")[2]
            if option == "class_weight" and isinstance(value, dict):
                if self.strategy is not None and len(groups) > 2:
                    raise ValueError("Binary problems cannot take class_weight by class. Use 'balanced'.")
                if unknown := [group for group in value if group not in numbers]:
                    raise ValueError(f"class_weight names {listed(unknown)}, and the classes are {listed(numbers)}.")
                estimator.set_params(**{name: {numbers[group]: weight for group, weight in value.items()}})
            elif option == "decision_function_shape":
                estimator.set_params(**{name: "ovr"})
        return ForeignClassifier(estimator, self.n_genes, self.strategy)

    def _problems(self, n_groups: int) -> np.ndarray:
        return binary_problems(n_groups) if self.strategy is None else super()._problems(n_groups)

    def _fit(self, prepared: Prepared, labels: np.ndarray) -> None:
        x, problems = prepared.values.dense(copies=3), self._problems(self.n_groups_)
        if self.n_genes is None:
            markers = np.broadcast_to(np.arange(x.shape[1]), (len(problems), x.shape[1]))
        else:
            markers = self._select(prepared, TrainingSets.one(labels, self.n_groups_), self.n_genes)[0][0, 0]
        if self.strategy is None or len(problems) == 1:
            self.fits_ = [self._fit_one(x, labels, markers[0] if self.n_genes is None else np.unique(markers))]
        else:
            sides = problems[:, :, labels]
            self.fits_ = [
                self._fit_one(x[first | second], first[first | second].astype(int), np.sort(genes))
                for (first, second), genes in zip(sides, markers, strict=True)
            ]

    def _fit_one(self, x: np.ndarray, labels: np.ndarray, genes: np.ndarray) -> tuple[Any, np.ndarray]:
        fitted = clone(self.estimator)
        with _SHARED_GENERATOR if any(map(_draws_from_shared_generator, parts_of(fitted))) else nullcontext():
            # Another library's estimator gets a copy, since it may write into what it is given.
            whole = len(genes) == x.shape[1] and is_built_in(type(fitted))
            fitted.fit(x if whole else x.take(genes, axis=1), labels)
        if not hasattr(fitted, "classes_"):
            raise TypeError(f"{type(fitted).__name__}.fit must set classes_, as in self.classes_ = np.unique(y).")
        return fitted, genes

    def _decide(self, x: Matrix, covariates: np.ndarray | None = None) -> Decisions:
        decided = [public_decisions(fitted, x.take(columns=genes)) for fitted, genes in self.fits_]
        if len(decided) == 1:
            return Decisions(decided[0])
        margins = np.stack([(decision[:, 1] - decision[:, 0]) / 2 for decision in decided], axis=1)
        return Decisions(class_decisions(margins, self._problems(self.n_groups_)))

    def _sweep(
        self, prepared: Prepared, sets: TrainingSets, queries: Queries, n_jobs: int | None, counts: Sequence[int]
    ) -> Decisions:
        if "decision_path" not in vars(type(self.estimator)) or self.strategy is not None:
            return super()._sweep(prepared, sets, queries, n_jobs, counts)
        path = partial(self._with(n_genes=counts[-1])._one_path, prepared, sets, queries, counts)
        fits = list(product(range(len(sets.labels)), range(len(sets.train))))
        return Decisions.tiled(list(map_blocks(path, fits, n_jobs, "Folds")), len(sets.train))

    def _one_path(
        self, prepared: Prepared, sets: TrainingSets, queries: Queries, counts: Sequence[int], fit: tuple[int, int]
    ) -> Decisions:
        fitted, tested = self._fit_fold(prepared, sets, queries, fit)
        return Decisions(fitted.fits_[0][0].decision_path(tested.values.dense(), counts)[None])


def is_stacked(estimator: Any) -> bool:
    """Tell whether the exact class defines the driver's own methods, so that they agree with its public ones."""
    return isinstance(estimator, StackedClassifier) and "_decide" in vars(type(estimator))


def declared(model: Classifier) -> Classifier:
    """Give the classifier whose declarations count: the one inside an adaptor. scikit-learn's have the defaults."""
    if not isinstance(model, ForeignClassifier):
        return model
    return model.estimator if isinstance(model.estimator, Classifier) else Classifier()


def public_decisions(fitted: Any, x: Matrix) -> np.ndarray:
    """Give decision values (sample, class) by scikit-learn's methods. A sample without any value gets NaN."""
    values = x.dense(copies=3)
    known = ~np.isnan(values).all(axis=1)
    decision = np.full((len(values), len(fitted.classes_)), np.nan)
    if known.any():
        decision[known] = decision_values(fitted, values[known])
        known &= ~np.isnan(decision).all(axis=1)
    if known.any() and type(fitted).predict is not Classifier.predict:
        named = np.asarray(fitted.predict(values[known])).reshape(-1, 1) == fitted.classes_
        decision[known] = with_winner(decision[known], named)
    return decision


def _draws_from_shared_generator(part: Any) -> bool:
    return type(part).__module__.startswith("sklearn.svm") or getattr(part, "solver", "") == "liblinear"
