"""Distances between samples, and the votes of the nearest."""

from typing import Any

import numpy as np

from .. import compiled

_SAME_DISTANCE = 1e-9
# Below what a call notices: it only decides between classes with equal votes.
_TIE_BREAK = 4e-13
_FEW_SAMPLES = 1000


def squared_distances(test: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Give (test, train) over the columns that each test row has. `train` is complete, and both are about centred."""
    present = ~np.isnan(test)
    whole, test = present.all(axis=1), np.where(present, test, 0)
    if len(train) <= _FEW_SAMPLES:
        from scipy.spatial.distance import cdist

        squares = np.empty((len(test), len(train)))
        squares[whole] = cdist(test[whole], train, "sqeuclidean")
        for row in np.flatnonzero(~whole):
            squares[row] = cdist(test[row, None], train, "sqeuclidean", w=present[row] * 1.0)
        return squares
    # One product is far quicker than differences, but leaves rounding where two samples are the same.
    own, others = np.square(test).sum(axis=1, keepdims=True), np.square(train)
    if whole.all():
        present, others = present[:, :1], others.sum(axis=1, keepdims=True)
    squares = np.hstack([-2 * test, present, own]) @ np.hstack([train, others, np.ones((len(train), 1))]).T
    squares[squares < 1e-12 * own] = 0
    return squares


def neighbor_margins(squares: np.ndarray, signs: np.ndarray, k: int, *, by_distance: bool) -> np.ndarray:
    """Give each row's votes for side 1 less those for side -1, as a share. A column with the sign 0 has no vote.

    Columns that tie for the last place share its vote. With `by_distance` a vote weighs 1 / distance.
    """
    margins, nearest = np.empty(len(squares)), np.empty(min(k, int(np.count_nonzero(signs))))
    _vote(np.ascontiguousarray(squares), np.ascontiguousarray(signs, dtype=np.int8), by_distance, nearest, margins)
    return margins


@compiled.loop
def _vote(squares: Any, signs: Any, by_distance: bool, nearest: Any, margins: Any) -> None:
    k = len(nearest)
    for row in range(len(squares)):
        first = second = np.inf
        for place in range(k):
            nearest[place] = np.inf
        for column in range(len(signs)):
            square, place = squares[row, column], k - 1
            first = min(first, square if signs[column] > 0 else np.inf)
            second = min(second, square if signs[column] < 0 else np.inf)
            if square < nearest[place] and signs[column]:
                while place and nearest[place - 1] > square:
                    nearest[place] = nearest[place - 1]
                    place -= 1
                nearest[place] = square
        low, high = nearest[k - 1] * (1 - _SAME_DISTANCE) ** 2, nearest[k - 1] * (1 + _SAME_DISTANCE) ** 2
        n_nearer = n_tied = nearer_lead = nearer_total = tied_lead = tied_total = 0.0
        for column in range(len(signs)):
            square = squares[row, column]
            if square <= high and signs[column]:
                # In shares of the nearest distance, so that an identical sample takes the whole vote.
                vote = np.sqrt(nearest[0] / square) if by_distance and square > 0 else 1.0
                if square < low:
                    n_nearer, nearer_total = n_nearer + 1, nearer_total + vote
                    nearer_lead += vote * signs[column]
                else:
                    n_tied, tied_total = n_tied + 1, tied_total + vote
                    tied_lead += vote * signs[column]
        share, first, second = (k - n_nearer) / max(n_tied, 1), np.sqrt(first), np.sqrt(second)
        lead = (nearer_lead + share * tied_lead) / (nearer_total + share * tied_total)
        margins[row] = lead * (1 - _TIE_BREAK) + _TIE_BREAK * (second - first) / max(second + first, 1e-300)
