"""The samples on which a stored predictor can be scored, and the caveats that go with its scores."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import xarray as xr

from ..._core.clinical import survival
from ..._core.messages import listed
from ..._core.metrics import estimates
from ..._core.metrics.estimates import Estimate
from .calls import class_numbers

HELD_OUT = "held_out"
CAVEATS = ("note", "sample_subset")
_ROLES_BY_MERIT = (HELD_OUT, "cv", "resubstitution")


class Scored(NamedTuple):
    """Some samples of a result of calls. Classes are positions in its `group`."""

    truth: np.ndarray
    winner: np.ndarray
    called: np.ndarray
    decision: np.ndarray
    probability: np.ndarray | None
    """None if the result has none."""

    @classmethod
    def of(cls, result: xr.Dataset, rows: np.ndarray) -> "Scored":
        """Take the masked samples."""
        truth, winner, call = (class_numbers(result, name)[rows] for name in ("truth", "winner", "call"))
        probability = result["probability"].values[rows] if "probability" in result else None
        if probability is not None and np.isnan(probability).all():
            probability = None
        return cls(truth, winner, call >= 0, result["decision"].values[rows], probability)

    def probability_metrics(self) -> dict[str, Estimate]:
        """Give the log loss and the Brier score, if there are probabilities."""
        if self.probability is None:
            return {}
        return {
            "log_loss": estimates.log_loss(self.truth, self.probability),
            "brier_score": estimates.brier_score(self.truth, self.probability),
        }


def is_risk_score(result: xr.Dataset) -> bool:
    """Tell a result on censored times from one on classes."""
    return "score" in result and "event" in result


def concordance(result: xr.Dataset, rows: np.ndarray) -> Estimate:
    """Give Harrell's C of a risk score on the masked patients."""
    time, event, score = (result[name].values[rows] for name in ("time", "event", "score"))
    return survival.concordance(survival.merge_near_ties(time), event == 1, score)


def scored_rows(result: xr.Dataset, role: str) -> np.ndarray:
    """Mask the samples of a role whose outcome is known and, if it is a class, one of the model's."""
    if is_risk_score(result):
        known = ~np.isnan(result["time"].values + result["score"].values)
    else:
        known = class_numbers(result, "truth") >= 0
    return known & (result["role"].values == role)


def shared_role(results: Mapping[str, xr.Dataset], role: str | None) -> str:
    """Check that all results have scored samples of a role. By default that is the most independent one they share."""
    roles = {key: [name for name in _ROLES_BY_MERIT if scored_rows(own, name).any()] for key, own in results.items()}
    for key, own in roles.items():
        if not own:
            raise ValueError(f"No sample of {key!r} has a known outcome to check its prediction against.")
        if role is not None and role not in own:
            raise ValueError(f"No sample of {key!r} with a known outcome has the role {role!r}. Use {listed(own)}.")
    shared = [name for name in _ROLES_BY_MERIT if all(name in own for own in roles.values())]
    if not shared:
        each = "; ".join(f"{key!r} has {listed(own)}" for key, own in roles.items())
        raise ValueError(f"The results were scored on samples of different roles: {each}. Use the same train= and cv=.")
    return role or shared[0]


def caveats(results: Mapping[str, xr.Dataset]) -> list[str]:
    """Give what a reader must know of these results. A caveat that not all share names those that have it."""
    holders: dict[str, list[str]] = {}
    for key, result in results.items():
        for name in CAVEATS:
            if text := result.attrs.get(name):
                holders.setdefault(text.rstrip("."), []).append(key)
    return [text if len(keys) == len(results) else f"for {listed(keys)}, {text}" for text, keys in holders.items()]
