"""Censored times, as the driver splits, permutes and scores them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..._core.clinical.ridge_cox import RiskSets
from ..._core.clinical.survival import concordance
from ..._core.messages import counted
from .._validation.outcome import Outcome

FOLLOW_UP = np.dtype([("time", float), ("event", bool)])
FEWEST_EVENTS = 2


def simpler_forms(time: np.ndarray, event: np.ndarray) -> list[np.ndarray]:
    """Give what else genes are picked by: the event without its time, and the time and its rank without the event."""
    return [event.astype(float), time, pd.Series(time).rank().to_numpy()]


@dataclass(frozen=True, eq=False)
class CensoredTimes(Outcome):
    """Labels are rows of `table`. The first decision value is the risk score."""

    groups: np.ndarray
    table: np.ndarray
    """The distinct pairs of time and event. A patient's samples share one, and so are permuted together."""
    middle: float
    """The median time of the training samples' events."""
    criterion = "concordance"

    @classmethod
    def of(cls, time: np.ndarray, event: np.ndarray, train: np.ndarray, groups: np.ndarray) -> tuple[Self, np.ndarray]:
        """Give the outcome and each sample's label, which is -1 where its time is NaN."""
        known, labels = ~np.isnan(time), np.full(len(time), -1)
        table, labels[known] = np.unique(as_follow_up(time[known], event[known]), return_inverse=True)
        return cls(groups, table, float(np.median(time[train & (event == 1)]))), labels

    def strata(self, labels: np.ndarray) -> np.ndarray:
        """Tell early events (0), late events and censored patients apart."""
        kinds = np.where(self.table["event"], self.table["time"] > self.middle, 2)
        return np.unique(kinds, return_inverse=True)[1][labels]

    def targets(self, labels: np.ndarray) -> np.ndarray:
        """Give the fields `time` and `event`."""
        return self.table[labels]

    def for_screening(self, labels: np.ndarray) -> np.ndarray:
        """Give the events less those expected, which is what a Cox score test correlates a gene with."""
        own = self.table[labels][None]
        _, (residuals,), _ = RiskSets(own["time"], own["event"])(np.zeros(own.shape))
        return residuals

    def stand_ins(self, labels: np.ndarray) -> list[np.ndarray]:
        """Give the times and events apart."""
        return simpler_forms(self.table["time"][labels], self.table["event"][labels])

    def trainable(self, labels: np.ndarray, train: np.ndarray) -> np.ndarray:
        """Ask for two events."""
        return (self.table["event"][labels].astype(float) @ train.T).min(axis=1) >= FEWEST_EVENTS

    def why_not_trainable(self, labels: np.ndarray, train: np.ndarray, tested: str) -> str:
        """Count the events."""
        n_events = int(self.table["event"][labels[train]].sum())
        return (
            f"The fold that tests {tested} has {counted(n_events, 'event') if n_events else 'no events'} left to "
            f"train on; at least {FEWEST_EVENTS} are needed. Use folds that spread the events, as cv='auto' does."
        )

    def metrics(self, labels: np.ndarray, decision: np.ndarray, min_strength: float = 0) -> dict[str, np.ndarray]:
        """Give Harrell's C."""
        labels, scores = np.broadcast_arrays(labels, decision[..., 0])
        found = np.empty(scores.shape[:-1])
        for place in np.ndindex(found.shape):
            known = ~np.isnan(scores[place])
            own = self.table[labels[place][known]]
            found[place] = concordance(own["time"], own["event"], scores[place][known]).value
        # Without a pair to compare, nothing speaks for the score or against it.
        return {"concordance": np.nan_to_num(found, nan=0.5)}


def as_follow_up(time: np.ndarray, event: np.ndarray) -> np.ndarray:
    """Join times and events into one array with those two fields."""
    joined = np.empty(time.shape, FOLLOW_UP)
    joined["time"], joined["event"] = time, event
    return joined


def read_follow_up(y: Any, n_samples: int, names: Sequence[str] = ()) -> np.ndarray:
    """Take two columns, time and event, or two fields of which the event is boolean, as scikit-survival has them."""
    if len(names) and isinstance(y, pd.DataFrame):
        y = y[list(names)]
    elif fields := getattr(getattr(y, "dtype", None), "names", None):
        y = np.transpose([y[name] for name in sorted(fields, key=lambda name: y.dtype[name].kind == "b")])
    table = np.asarray(y)
    if table.shape != (n_samples, 2):
        raise ValueError(f"y must have {n_samples} rows and two columns, time and event, not the shape {table.shape}.")
    time, event = table.astype(float).T
    if not (np.isfinite(time) & (time >= 0)).all() or not np.isin(event, (0, 1)).all():
        raise ValueError(
            "y must hold times from 0 up in its first column, and 1 (event) or 0 (censored) in its second."
        )
    if event.sum() < FEWEST_EVENTS:
        raise ValueError(f"At least {FEWEST_EVENTS} events are needed, and y has {event.sum():.0f}.")
    return as_follow_up(time, event)
