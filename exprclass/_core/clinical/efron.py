"""Sums over the patients at risk at each event, with Efron's treatment of ties."""

import numpy as np


class EfronSets:
    """Every array of patients runs in `order`, that of falling time, so that each risk set is a running sum."""

    def __init__(self, time: np.ndarray, event: np.ndarray) -> None:
        self.order = np.argsort(-time, kind="stable")
        self.events = np.flatnonzero(event[self.order])
        falling = -time[self.order]
        self._last_at_risk = np.searchsorted(falling, falling[self.events], side="right") - 1
        _, self._first, self._tie, sizes = np.unique(
            self._last_at_risk, return_index=True, return_inverse=True, return_counts=True
        )
        # For the l-th of d events at one time, l / d of each of those patients has left.
        self._left = (np.arange(len(self.events)) - self._first[self._tie]) / sizes[self._tie]

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Sum (patient, column) over those at risk: (event, column)."""
        sums = values.cumsum(axis=0)[self._last_at_risk]
        if self._left.any():
            sums -= self._left[:, None] * np.add.reduceat(values[self.events], self._first)[self._tie]
        return sums

    def cumulative(self, increments: np.ndarray) -> np.ndarray:
        """Sum, for each patient, the increments of the events at which that patient is at risk."""
        totals = np.bincount(self._last_at_risk, increments, len(self.order))[::-1].cumsum()[::-1]
        totals[self.events] -= np.bincount(self._tie, self._left * increments)[self._tie]
        return totals
