"""Let a call's seed drive the scikit-learn objects that have none, so that its result can be repeated."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator


def parts_of(item: Any) -> Iterator[Any]:
    """Yield an estimator, a splitter or a recipe, and the estimators and splitters inside it."""
    if isinstance(item, list | tuple):
        for part in item:
            yield from parts_of(part)
    elif hasattr(item, "fit") or hasattr(item, "get_n_splits"):
        yield item
        if isinstance(item, BaseEstimator):
            yield from parts_of(list(item.get_params(deep=False).values()))


def seeded(item: Any, seed: int) -> Any:
    """Give an unfitted copy in which every part without a seed has this one."""
    copied = clone(item, safe=False)
    for part in parts_of(copied):
        if isinstance(part, FrozenEstimator):
            raise ValueError("A FrozenEstimator cannot be fitted again inside the folds. Pass the estimator itself.")
        if getattr(part, "random_state", 0) is None and (hasattr(part, "fit") or getattr(part, "shuffle", True)):
            part.random_state = seed % 2**32
    return copied
