"""What every step and model shares: taking arrays in, and freezing to names and arrays instead of a pickle."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.matrix import Matrix
from .._core.whole_numbers import accepts_whole_floats

_DEFINED: dict[str, type["Estimator"]] = {}


class UnknownClassError(ValueError):
    """A stored model names a class that this program does not have."""


class Estimator(BaseEstimator):
    """An estimator that can be stored. Its parameters are JSON types, and `state` lists all that it learns."""

    state: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """The dimensions of each fitted attribute, by its name without the trailing underscore."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _DEFINED[stored_name(cls)] = cls
        if "__init__" in vars(cls) and is_built_in(cls):
            cls.__init__ = accepts_whole_floats(cls.__init__)  # type: ignore[method-assign]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _matrix(self, X: Any, y: Any = "no_validation", *, reset: bool) -> Any:
        """Check scikit-learn's way and wrap. Gives a Matrix, and `y` beside it if `y` is passed."""
        if not reset:
            check_is_fitted(self)
        checked = validate_data(self, X, y, reset=reset, accept_sparse="csr", ensure_all_finite="allow-nan")
        names = getattr(self, "feature_names_in_", None)
        genes = None if names is None else pd.Index(names)
        if isinstance(checked, tuple):
            return Matrix.of(checked[0], genes=genes), checked[1]
        return Matrix.of(checked, genes=genes)

    def _freeze(self, prefix: str = "") -> dict[str, xr.Variable]:
        """Give the fitted state as variables. The prefix keeps the names of several steps apart."""
        return {
            prefix + name: xr.Variable([prefix + dim for dim in dims], np.asarray(value), fastpath=True)
            for name, dims in self.state.items()
            if (value := getattr(self, f"{name}_", None)) is not None
        }

    def _thaw(self, dataset: xr.Dataset, prefix: str = "") -> None:
        """Take the fitted state back."""
        for name in self.state:
            variable = dataset.variables.get(prefix + name)
            setattr(self, f"{name}_", None if variable is None else variable.values[()])


def is_built_in(kind: type) -> bool:
    """Tell whether exprclass itself defines a class."""
    return kind.__module__.partition(".")[0] == "exprclass"


def stored_name(kind: type) -> str:
    """Name a class as a stored model does. A user's class has its module, so that none passes for one of ours."""
    return kind.__name__ if is_built_in(kind) else f"{kind.__module__}.{kind.__qualname__}"


def exported() -> list[type[Estimator]]:
    """Give the estimators that `exprclass.models` exports."""
    models = import_module(__package__)
    items = (getattr(models, name) for name in models.__all__)
    return [item for item in items if isinstance(item, type) and issubclass(item, Estimator)]


def numbered_classes(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Give the classes in scikit-learn's `y`, and each sample's position among them."""
    check_classification_targets(y)
    classes, labels = np.unique(np.asarray(y), return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"At least two classes are needed, and y has only one class: {classes[0]!r}.")
    return classes, labels


def describe(value: Any) -> Any:
    """Turn a parameter into JSON types. Estimators of ours can be rebuilt from that; foreign objects are named."""
    if isinstance(value, Estimator):
        return {"class": stored_name(type(value)), "params": describe(value.get_params(deep=False))}
    if isinstance(value, Mapping):
        return {str(name): describe(item) for name, item in value.items()}
    if isinstance(value, np.generic | np.ndarray | pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        plain = value.tolist()
        return plain if value.dtype.kind in "biuf" and isinstance(value.dtype, np.dtype) else describe(plain)
    if isinstance(value, list | tuple | range):
        return [describe(item) for item in value]
    if value is None or isinstance(value, str | bool | int | float):
        return value
    # The text of a table or an AnnData could name patients.
    return f"<{type(value).__name__}>" if hasattr(value, "shape") else repr(value)


def rebuild(description: Any) -> Any:
    """Undo `describe`. Only estimators of ours, and those that the program has defined, can be named."""
    if isinstance(description, list):
        return [rebuild(item) for item in description]
    if not (isinstance(description, Mapping) and set(description) == {"class", "params"}):
        return description
    kind = _named_class(description["class"])
    return kind(**{name: rebuild(value) for name, value in description["params"].items()})


def _named_class(name: str) -> type[Estimator]:
    """Find a class without importing anything that a file names."""
    models = import_module(__package__)
    if name in models.__all__:
        getattr(models, name)
    if name in _DEFINED:
        return _DEFINED[name]
    module, _, own = name.rpartition(".")
    if module:
        raise UnknownClassError(f"{own!r} is a class from outside exprclass. Import {module!r}, or define it, first.")
    # Format 1 may name a user's class without its module.
    subclasses = [kind for kind in _DEFINED.values() if kind.__name__ == name]
    if len(subclasses) == 1:
        return subclasses[0]
    raise UnknownClassError(
        f"exprclass has no estimator {name!r}. If that is a class of your own, define it first; otherwise upgrade."
    )
