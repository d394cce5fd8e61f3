"""Give cross-validated decision values their probabilities, each from a calibration that its sample had no part in."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._core.messages import listed, spelled
from ..._core.options import check_range
from .._classifiers.base import Decisions
from .calibration import Calibration

DETAILS = {"probability": ("group",), "balanced_probability": (), "min_probability": ()}


def calibrated(
    decided: Decisions, calibration: Calibration, sets: np.ndarray, prevalence: list[float] | None
) -> Decisions:
    """Apply to each sample the calibration of one of the `sets`. The winner's balanced probability decides its call."""
    own = Calibration(*(part[sets] for part in calibration))
    decision = decided.decision - own.offset
    balanced = np.take_along_axis(own.balanced(decided.decision), decision.argmax(axis=1)[:, None], axis=1)[:, 0]
    details = {
        "probability": own.probabilities(decided.decision, None if prevalence is None else np.array(prevalence)),
        "balanced_probability": balanced,
        "min_probability": own.threshold,
    }
    return Decisions(decision, {**decided.details, **details})


def class_shares(prevalence: Mapping[Any, float] | None, groups: np.ndarray) -> list[float] | None:
    """Turn ``prevalence=`` into a share for each class. One class may be left out, and gets the rest."""
    if prevalence is None:
        return None
    names = [spelled(group) for group in groups]
    if not hasattr(prevalence, "items"):
        raise TypeError(f"prevalence= must name the classes, as in {{{names[-1]!r}: 0.1}}.")
    given = {spelled(name): check_range("A prevalence", share, 1e-9, 1 - 1e-9) for name, share in prevalence.items()}
    if unknown := [name for name in given if name not in names]:
        raise ValueError(f"prevalence= names {listed(unknown)}, and the classes are {listed(names)}.")
    if len(absent := [name for name in names if name not in given]) > 1:
        raise ValueError(
            f"prevalence= lacks the classes {listed(absent)}. Give a share for all classes, or all but one."
        )
    total = sum(given.values())
    if total >= 1 - 1e-9 if absent else abs(total - 1) > 0.02:
        raise ValueError(f"The shares of prevalence= add up to {total:.3g}. Those of all classes must add up to 1.")
    return [given[name] / (1 if absent else total) if name in given else 1 - total for name in names]
