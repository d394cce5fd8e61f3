"""The adaptor that lets the driver validate any scikit-learn classifier."""

import threading
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator

from ..._core.kernel.training_sets import TrainingSets, binary_problems, class_decisions
from ..._core.matrix import Matrix
from ..._core.messages import listed
from .._recipe import Prepared, Recipe
from .._steps.base import ForeignStep
from .base import Decisions
from .binary import BinaryClassifier

# libsvm and liblinear draw from one generator for the whole process, so two fits at once would not repeat.
_SHARED_GENERATOR = threading.Lock()


class ForeignClassifier(BinaryClassifier):
    """A scikit-learn classifier, on all genes or on those chosen by S2N.

    Without a `strategy` it sees all classes at once, on the genes of all one-against-all problems together. With one,
    a copy is fitted to each binary problem on that problem's genes.
    """

    def __init__(self, estimator: Any, n_genes: int | None = None, strategy: Any = None) -> None:
        self.estimator = estimator
        self.n_genes = n_genes
        self.strategy = strategy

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
            self.fits_ = [self._fit_one(x, labels, np.unique(markers))]
        else:
            sides = problems[:, :, labels]
            self.fits_ = [
                self._fit_one(x[first | second], first[first | second].astype(int), np.sort(genes))
                for (first, second), genes in zip(sides, markers, strict=True)
            ]

    def _fit_one(self, x: np.ndarray, labels: np.ndarray, genes: np.ndarray) -> tuple[Any, np.ndarray]:
        parts = _parts(self.estimator)
        draws = any(
            type(p).__module__.startswith("sklearn.svm") or getattr(p, "solver", "") == "liblinear" for p in parts
        )
        with _SHARED_GENERATOR if draws else nullcontext():
            return clone(self.estimator).fit(x.take(genes, axis=1), labels), genes

    def _decide(self, x: Matrix) -> Decisions:
        decided = [_decision(fitted, np.array(x.take(columns=genes).dense(copies=2))) for fitted, genes in self.fits_]
        if len(decided) == 1:
            return Decisions(decided[0])
        margins = np.stack([(decision[:, 1] - decision[:, 0]) / 2 for decision in decided], axis=1)
        return Decisions(class_decisions(margins, self._problems(self.n_groups_)))


def _decision(fitted: Any, x: np.ndarray) -> np.ndarray:
    """Give decision values (sample, class) whose strength is the lead in probability, where there is one."""
    named = np.asarray(fitted.predict(x.copy())).ravel()[:, None] == fitted.classes_
    if hasattr(fitted, "predict_proba"):
        decision = 2 * np.asarray(fitted.predict_proba(x), dtype=float) - 1
    elif hasattr(fitted, "decision_function"):
        decision = np.asarray(fitted.decision_function(x), dtype=float)
        decision = np.stack([-decision, decision], axis=1) if decision.ndim == 1 else decision
    else:
        decision = 2.0 * named - 1
    # Where its scores contradict its own prediction, the prediction wins, with no strength.
    best_other = np.where(named, -np.inf, decision).max(axis=1, keepdims=True)
    return np.where(named & (decision <= best_other), np.nextafter(best_other, np.inf), decision)


def _parts(estimator: Any) -> Iterator[Any]:
    """Yield the estimator, and the estimators and splitters inside it."""
    yield estimator
    yield from (
        part for part in estimator.get_params().values() if hasattr(part, "fit") or hasattr(part, "get_n_splits")
    )


def seeded(estimator: Any, seed: int) -> Any:
    """Give an unfitted copy in which the call's seed drives every part that has none."""
    copied = clone(estimator)
    for part in _parts(copied):
        if isinstance(part, FrozenEstimator):
            raise ValueError("A FrozenEstimator cannot be fitted again inside the folds. Pass the estimator itself.")
        if getattr(part, "random_state", 0) is None and (hasattr(part, "fit") or getattr(part, "shuffle", True)):
            part.random_state = seed % 2**32
    return copied


def seeded_recipe(recipe: Recipe, seed: int) -> Recipe:
    """Do the same for a recipe's foreign steps."""
    if not foreign_steps(recipe):
        return recipe
    steps = [
        (name, seeded(step.transformer, seed) if isinstance(step, ForeignStep) else step)
        for name, step in recipe.named_steps
    ]
    return Recipe(steps, recipe.rank_after)


def foreign_steps(recipe: Recipe) -> list[Any]:
    """Give the transformers of a recipe that are not ours."""
    return [step.transformer for _, step in recipe.named_steps if isinstance(step, ForeignStep)]


def why_not_archived(model: BaseEstimator, recipe: Recipe) -> str | None:
    """Name what keeps a model from being stored as names and numbers, if anything does."""
    foreign = [*foreign_steps(recipe), *([model.estimator] if isinstance(model, ForeignClassifier) else [])]
    if not foreign:
        return None
    return (
        f"it uses {listed(type(part).__name__ for part in foreign)} from outside exprclass, which only a pickle could "
        "keep. To call new samples, put them into the same object without a label"
    )
