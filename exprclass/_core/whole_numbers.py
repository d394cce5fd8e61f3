"""R writes ``50`` for a double, so that is what ``n_genes = 50`` passes through reticulate."""

import inspect
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast, get_args, get_origin

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


def accepts_whole_floats(function: Function) -> Function:
    """Pass 50.0 on as 50, also in a list, to each parameter that takes integers and no floats."""

    @cache
    def counts() -> dict[str, bool]:
        # cv takes a number of folds, or any object that splits.
        parameters = inspect.signature(function).parameters
        return {name: name == "cv" or _takes_only_integers(p.annotation) for name, p in parameters.items()}

    @wraps(function)
    def converting(*args: Any, **kwargs: Any) -> Any:
        is_count = counts()
        by_place = [_whole(arg) if count else arg for arg, count in zip(args, is_count.values(), strict=False)]
        by_name = {name: _whole(arg) if is_count.get(name) else arg for name, arg in kwargs.items()}
        return function(*by_place, *args[len(by_place) :], **by_name)

    return cast("Function", converting)


def _takes_only_integers(annotation: object) -> bool:
    types = _leaves(annotation)
    return int in types and float not in types


def _leaves(annotation: object) -> list[object]:
    parts = () if get_origin(annotation) is np.ndarray else get_args(annotation)
    return [leaf for part in parts for leaf in _leaves(part)] if parts else [annotation]


def _whole(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if type(value) in (list, tuple) and any(isinstance(item, float) for item in value):
        return type(value)(map(_whole, value))
    return value
