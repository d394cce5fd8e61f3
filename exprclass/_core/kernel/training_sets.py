"""Stacks of training sets, and their binary problems as contrasts over the kernel's sums."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from .sums import Kernel, Sums

STRATEGIES = ("one_vs_all", "all_pairs")


@dataclass(frozen=True, eq=False)
class TrainingSets:
    """Every labelling of the samples, crossed with every fold."""

    labels: np.ndarray
    """(labelling, sample): class numbers."""
    train: np.ndarray
    """(fold, sample): who is trained on."""
    n_groups: int

    @classmethod
    def one(cls, labels: np.ndarray, n_groups: int) -> "TrainingSets":
        """Give the stack of one: all samples, with their own labels."""
        return cls(labels[None], np.ones((1, len(labels)), dtype=bool), n_groups)

    @property
    def members(self) -> np.ndarray:
        """(labelling, class, sample): who is in which class."""
        return self.labels[:, None, :] == np.arange(self.n_groups)[:, None]

    @property
    def sizes(self) -> np.ndarray:
        """(labelling, class, fold): the size of each class in each training set."""
        return self.members.astype(np.float32) @ self.train.T.astype(np.float32)


def binary_problems(n_groups: int, strategy: str = "one_vs_all") -> np.ndarray:
    """Give (problem, side, class): which classes are on each side. Two classes make one problem."""
    alone = np.eye(n_groups, dtype=bool)
    if strategy == "all_pairs" or n_groups == 2:
        return alone[np.array(list(combinations(range(n_groups), 2)))]
    return np.stack([alone, ~alone], axis=1)


def class_decisions(margins: np.ndarray, problems: np.ndarray) -> np.ndarray:
    """Turn margins (..., problem), positive for the first side, into decision values (..., class).

    A class scores its weakest margin over the problems in which it stands alone. Among all pairs, only a class that
    wins every duel is then positive.
    """
    alone = problems & (problems.sum(axis=2, keepdims=True) == 1)
    signs = alone[:, 0].astype(int) - alone[:, 1]
    return np.stack([np.fmin.reduce(margins[..., sign != 0] * sign[sign != 0], axis=-1) for sign in signs.T], axis=-1)


def fold_contrasts(
    kernel: Kernel, sets: TrainingSets, problems: np.ndarray, n_jobs: int | None = None
) -> tuple[Sums, np.ndarray]:
    """Give sums, and over them the contrasts (labelling, fold, problem, side, 2) of every training set."""
    # In falling order, so that classes that stand alone are in their own order.
    listed = list(map(tuple, problems.reshape(-1, sets.n_groups).tolist()))
    numbers = {side: number for number, side in enumerate(sorted(set(listed), reverse=True))}
    sides, side_of = np.array(list(numbers)), np.array([numbers[side] for side in listed])
    left_out = ~sets.train
    by_rows = _one_left_out if left_out.sum(axis=1).max() <= 1 else _many_left_out
    sums, pairs = by_rows(kernel, sets, sides, n_jobs)
    return sums, pairs[:, :, side_of.reshape(-1, 2)]


def _one_left_out(kernel: Kernel, sets: TrainingSets, sides: np.ndarray, n_jobs: int | None) -> tuple[Sums, np.ndarray]:
    """Subtract the left-out sample's own row, which all labellings share, from its side."""
    left_out = ~sets.train
    n_folds, n_samples = left_out.shape
    on_side = sides[:, sets.labels].transpose(1, 0, 2)
    sums = kernel(np.concatenate([np.zeros((1, n_samples)), left_out, on_side.reshape(-1, n_samples)]), n_jobs)
    whole = 1 + n_folds + np.arange(len(on_side) * len(sides)).reshape(-1, 1, len(sides))
    loses = (on_side[:, :, left_out.argmax(axis=1)] & left_out.any(axis=1)).transpose(0, 2, 1)
    return sums, np.stack(np.broadcast_arrays(whole, loses * (1 + np.arange(n_folds))[:, None]), axis=-1)


def _many_left_out(
    kernel: Kernel, sets: TrainingSets, sides: np.ndarray, n_jobs: int | None
) -> tuple[Sums, np.ndarray]:
    """Sum each class, whole and left out by each fold, and add the classes up to sides."""
    n_samples = sets.train.shape[1]
    # Folds that leave each sample out once add up to the whole, which then need not be summed.
    add_up = bool(((~sets.train).sum(axis=0) == 1).all())
    parts = np.concatenate([np.full((1, n_samples), not add_up), ~sets.train])
    by_class = kernel((sets.members[:, None] & parts[None, :, None]).reshape(-1, n_samples), n_jobs)
    stack = (len(sets.labels), len(parts), sets.n_groups, -1)
    table, sizes = (values.reshape(stack) for values in by_class[:2])
    if not np.array_equal(sides, np.eye(sets.n_groups)):
        table, sizes = sides.astype(float) @ table, sides.astype(float) @ sizes
    for values in (table, sizes) if add_up else ():
        values[:, 0] = values[:, 1:].sum(axis=1)
    rows = np.arange(sizes.size).reshape(len(sets.labels), len(parts), len(sides))
    sums = Sums(table.reshape(-1, *by_class.table.shape[1:]), sizes.ravel(), by_class.centre)
    return sums, np.stack(np.broadcast_arrays(rows[:, :1], rows[:, 1:]), axis=-1)
