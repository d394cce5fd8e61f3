"""Turn ``model=`` into a classifier."""

from typing import Any

from sklearn.base import clone, is_classifier

from ..._core.messages import suggestion
from .._base import rebuild
from .base import Classifier
from .foreign import ForeignClassifier
from .knn import KNN
from .svm import LinearSVM
from .voting import WeightedVoting

_NAMED = {"vote": WeightedVoting, "knn": KNN, "svm": LinearSVM}


def as_classifier(model: Any, **params: Any) -> Classifier:
    """Give an unfitted classifier for a name, an estimator, or what the history recorded. None keeps a default."""
    if isinstance(model, str):
        if model.lower() not in _NAMED:
            raise ValueError(f"There is no model {model!r}. {suggestion(model, _NAMED)}")
        model = _NAMED[model.lower()]()
    model = rebuild(model)
    if isinstance(model, type):
        raise TypeError(f"model must be an estimator, not its class: pass {model.__name__}().")
    if not isinstance(model, Classifier):
        if not (hasattr(model, "__sklearn_tags__") and is_classifier(model)):
            raise TypeError(
                f"model must be 'vote', 'knn', 'svm', or a scikit-learn classifier or a pipeline that ends in one, "
                f"and this {type(model).__name__} is none of those."
            )
        model = ForeignClassifier(model)
    return clone(model).set_params(**{name: value for name, value in params.items() if value is not None})


def model_name(model: Classifier) -> str:
    """Give the short name of a classifier, for a table or a legend."""
    if isinstance(model, ForeignClassifier):
        return type(getattr(model.estimator, "_final_estimator", model.estimator)).__name__
    return next((name for name, kind in _NAMED.items() if type(model) is kind), type(model).__name__)
