"""Checks of the options that users pass."""

from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np


def as_list(given: str | Iterable[str] | None) -> list[str]:
    """Take one name, several, or none."""
    return [given] if isinstance(given, str) else [] if given is None else list(given)


def check_choice(name: str, value: object, choices: Iterable[object]) -> None:
    """Refuse an option that is not among its choices."""
    choices = list(choices)
    if not any(type(value) is type(choice) and value == choice for choice in choices):
        raise ValueError(f"{name}={value!r} is not one of {', '.join(map(repr, choices))}.")


def check_count(name: str, value: object, minimum: int = 1) -> int:
    """Refuse an option that is not a whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def check_counts(name: str, values: object, minimum: int = 1) -> list[int]:
    """Do `check_count` for one number or several, and give them rising, without repeats."""
    given = np.atleast_1d(np.array(values, dtype=object)).tolist() or [values]
    return sorted({check_count(name, value, minimum) for value in given})


def check_range(name: str, value: object, low: float, high: float) -> float:
    """Refuse an option that is not a number from `low` to `high`."""
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)
