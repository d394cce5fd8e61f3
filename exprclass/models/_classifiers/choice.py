"""Turn ``model=`` into a classifier."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeAlias

from sklearn.base import BaseEstimator, is_classifier

from ..._core.messages import listed, suggestion
from .._base import exported, rebuild
from .._risk.cox import RidgeCox
from .base import StackedClassifier
from .contract import Classifier
from .foreign import ForeignClassifier, is_stacked

ModelLike: TypeAlias = str | BaseEstimator | Mapping[str, Any]


def as_classifier(
    model: ModelLike, *, n_genes: int | str | None = None, strategy: str | None = None
) -> StackedClassifier:
    """Give an unfitted classifier for a name, an estimator, or what the history recorded. None keeps a default."""
    estimator = _named(model) if isinstance(model, str) else rebuild(model)
    if isinstance(estimator, type):
        raise TypeError(f"model must be an estimator, not its class: pass {estimator.__name__}().")
    if isinstance(estimator, RidgeCox):
        raise TypeError("RidgeCox learns from censored times, not from classes. Use ec.tl.risk_score.")
    if not (hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator)):
        raise TypeError(
            f"model must be one of {listed(_by_name())}, or a scikit-learn classifier or a pipeline that ends in one, "
            f"and this {type(estimator).__name__} is none of those."
        )
    classifier = estimator if is_stacked(estimator) else ForeignClassifier(estimator)
    given = {name: value for name, value in (("n_genes", n_genes), ("strategy", strategy)) if value is not None}
    if unknown := given.keys() - classifier._settings().keys():
        raise ValueError(f"The model {model_name(classifier)!r} takes no {unknown.pop()}=. Leave it out.")
    return classifier._with(**given)


def model_name(model: StackedClassifier) -> str:
    """Give the short name of a classifier, for a table or a legend."""
    estimator = model.estimator if isinstance(model, ForeignClassifier) else model
    kind = type(estimator[-1] if hasattr(estimator, "named_steps") else estimator)
    return vars(kind).get("name") or kind.__name__


def _named(name: str) -> Classifier:
    kinds = _by_name()
    if name.lower() not in kinds:
        raise ValueError(f"There is no model {name!r}. {suggestion(name, kinds)}")
    return kinds[name.lower()]()


@cache
def _by_name() -> dict[str, type[Classifier]]:
    return {kind.name: kind for kind in exported() if issubclass(kind, Classifier) and kind.name}
