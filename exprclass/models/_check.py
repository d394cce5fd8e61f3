"""Hold a classifier or a step to the contract."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier

from .._core.matrix import Matrix
from ._base import numbered_classes
from ._classifiers.choice import as_classifier
from ._classifiers.foreign import public_decisions
from ._classifiers.svm import LinearSVM
from ._predictor.archive import why_not_archived
from ._predictor.predictor import Predictor
from ._recipe import Recipe
from ._seeding import seeded
from ._steps.base import Step
from ._validation.driver import Validation
from ._validation.folds import Folds, Splitter
from ._validation.outcome import Classes


def check_model(
    model: BaseEstimator, X: pd.DataFrame | np.ndarray | None = None, y: Any = None, obs: pd.DataFrame | None = None
) -> None:
    """Test that a classifier or a step keeps the contract, and raise an AssertionError that lists each breach.

    - The tools' cross-validation equals a plain loop of its public methods.
    - No tested sample is seen while fitting: changing one changes no other in its fold.
    - Once stored and read again, it gives the same decision values.
    - A classifier names the right class of samples that are far apart, and the same class by each of its methods.

    Parameters
    ----------
    model
        An unfitted classifier or transformer: a :class:`Classifier`, a :class:`Step`, or one of scikit-learn's.
    X, y
        Samples in rows, and their classes, which must be easy to tell apart. By default made-up values.
    obs
        The annotations that a step needs. The made-up samples have a column "batch".

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> ec.models.check_model(LogisticRegression())
    >>> ec.models.check_model(ec.models.Standardize())
    """
    case = _Case.of(model, X, y, obs)
    checks: list[Callable[[], str | None]] = [case.against_a_loop, case.for_leaks, case.after_storing]
    faults = []
    for check in [*checks, case.on_easy_classes] if is_classifier(model) else checks:
        try:
            faults.append(check())
        except (ValueError, TypeError, AttributeError, LookupError, NotImplementedError) as error:
            faults.append(f"It raises {type(error).__name__}: {error}")
    if found := list(dict.fromkeys(filter(None, faults))):
        raise AssertionError("\n- ".join([f"{type(model).__name__} breaks the contract:", *found]))


@dataclass(frozen=True, eq=False)
class _Case:
    """A step before a classifier, of which one is on trial."""

    step: Any
    classifier: Any
    validation: Validation
    labels: np.ndarray
    folds: Folds

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, obs: pd.DataFrame | None) -> "_Case":
        if X is None:
            X, y, obs = _made_up(model)
        groups, labels = numbered_classes(y)
        table, model = pd.DataFrame(X), seeded(model, 0)
        step, classifier = (None, model) if is_classifier(model) else (model, LinearSVM())
        x = Matrix.of(table.to_numpy(float), table.index, table.columns.astype(str))
        recipe, splitter = Recipe([] if step is None else [step]), Splitter(3)
        validation = Validation(as_classifier(classifier), recipe, x, obs, Classes(groups), splitter)
        if settings := validation.final_settings(labels):
            classifier = clone(classifier).set_params(**settings)
            validation = replace(validation, model=as_classifier(classifier))
        return cls(step, classifier, validation, labels, splitter.split(labels))

    def against_a_loop(self) -> str | None:
        decision = self._validated(self.validation, self.labels)
        for train, test in zip(*self.folds, strict=True):
            fitted, tested = self._by_hand(train, test)
            if not np.allclose(decision[test], public_decisions(fitted, Matrix.of(tested)), atol=1e-4):
                return (
                    "Its cross-validation differs from a loop of its own methods. Does it learn, and say it does not?"
                )
        return None

    def for_leaks(self) -> str | None:
        x, (changed, *others) = self.validation.x, np.flatnonzero(self.folds.test[0])
        values, labels = np.array(x.dense()), self.labels.copy()
        values[changed], labels[changed] = 2 * values[changed, ::-1], (labels[changed] + 1) % (labels.max() + 1)
        after = self._validated(replace(self.validation, x=Matrix(values, x.samples, x.genes)), labels)
        if np.allclose(self._validated(self.validation, self.labels)[others], after[others], atol=1e-4):
            return None
        return "A tested sample changes the decision values of the others in its fold: it is seen while fitting."

    def after_storing(self) -> str | None:
        given, everyone = self.validation, np.ones(len(self.labels), dtype=bool)
        model = Predictor._trained(given.model, given.recipe, given.x, given.obs, self.labels, given.outcome)
        if reason := why_not_archived(model, given.x, everyone, given.obs):
            return f"It cannot be stored: {reason}."
        stored = model.to_dataset()
        reloaded = Predictor.from_dataset(stored.assign_attrs(json.loads(json.dumps(stored.attrs))))
        fitted, values = self._by_hand(everyone, everyone)
        if np.allclose(
            reloaded._decide(given.x, given.obs).decision, public_decisions(fitted, Matrix.of(values)), atol=1e-4
        ):
            return None
        return "Once stored and read again, it gives other decision values."

    def on_easy_classes(self) -> str | None:
        fitted, tested = self._by_hand(self.folds.train[0], self.folds.test[0])
        named = np.asarray(fitted.predict(tested))
        if np.mean(named == self.labels[self.folds.test[0]]) < 0.75:
            return "It names the wrong class for samples that are far apart."
        scores = fitted.decision_function(tested) if hasattr(fitted, "decision_function") else None
        if scores is not None and np.mean((scores > 0 if scores.ndim == 1 else scores.argmax(axis=1)) == named) < 0.75:
            return "predict does not name the class that decision_function puts first."
        return None

    def _validated(self, validation: Validation, labels: np.ndarray) -> np.ndarray:
        return validation.decide(labels[None], self.folds).decision[0]

    def _by_hand(self, train: np.ndarray, test: np.ndarray) -> tuple[Any, np.ndarray]:
        """Fit by the public methods alone, and give the classifier with the tested samples as it must get them."""
        x, obs = self.validation.x, self.validation.obs
        trained, tested = x.dense()[train], x.dense()[test]
        if self.step is not None:
            step, needs_obs = clone(self.step), isinstance(self.step, Step) and self.step.obs_columns
            own = [{"obs": obs[rows]} if needs_obs and obs is not None else {} for rows in (train, test)]
            if isinstance(step, Step) and type(step).fit is Step.fit:
                trained, tested = (pd.DataFrame(values, columns=x.genes) for values in (trained, tested))
            step.fit(trained, self.labels[train], **own[0])
            trained, tested = step.transform(trained, **own[0]), step.transform(tested, **own[1])
        return clone(self.classifier).fit(trained, self.labels[train]), np.asarray(tested, dtype=float)


def _made_up(model: Any) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    """Give 36 samples of two classes: centred logs for a classifier, and for a step the first scale that it takes."""
    rng, labels = np.random.default_rng(0), np.arange(36) % 2
    effects = np.outer(labels - 0.5, np.pad(np.resize([3.0, -3.0], 40), (0, 200)))
    centered = effects + rng.normal(0, 0.5, effects.shape)
    obs, logs = pd.DataFrame({"batch": np.repeat(["first", "second"], 18)}), centered + rng.uniform(7, 11, 240)
    if is_classifier(model):
        return centered, labels, obs
    counts = np.round(2**logs)
    for values in (counts, logs, 35 - logs):
        with suppress(ValueError, TypeError, AttributeError, NotImplementedError):
            Recipe([model])._fit_apply(
                Matrix.of(values, genes=pd.RangeIndex(240).astype(str)), labels, obs
            ).values.dense()
            return values, labels, obs
    return counts, labels, obs
