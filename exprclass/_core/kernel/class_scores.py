"""Every gene's score for each class against the rest, under any labelling."""

from typing import Any

import numpy as np

from .. import compiled
from ..matrix import Matrix
from ..options import check_choice
from .scores import Moments, Statistic, contrast_scores, moments
from .sums import Kernel, Sums


class ClassScorer:
    """Scores for stacks of labellings. Two classes make one problem, the second class's scores being the negative."""

    def __init__(self, x: Matrix, n_groups: int, statistic: Statistic, center: str = "mean") -> None:
        check_choice("center", center, ("mean", "median"))
        self._kernel, self._statistic = Kernel(x), statistic
        self.n_problems = 1 if n_groups == 2 else n_groups
        self.block_size = max(1, self._kernel.block_rows // self.n_problems)
        self._sorted = None
        if center == "median":
            values = np.ascontiguousarray(x.dense(copies=4).T)
            order = values.argsort(axis=1)
            self._sorted = np.take_along_axis(values, order, axis=1), order

    def __call__(self, labels: np.ndarray, n_jobs: int | None = None, dtype: type = np.float64) -> np.ndarray:
        """Score labellings (labelling, sample): (labelling, problem, gene)."""
        return self._scores(labels, *self._contrasts(labels, n_jobs), dtype)

    def observe(self, labels: np.ndarray, n_jobs: int | None = None) -> tuple[np.ndarray, Moments]:
        """Give one labelling's scores (problem, gene) and moments (problem, side, gene)."""
        sums, contrasts = self._contrasts(labels[None], n_jobs)
        return self._scores(labels[None], sums, contrasts)[0], moments(sums, contrasts)

    def _members(self, labels: np.ndarray) -> np.ndarray:
        return (labels[:, None] == np.arange(self.n_problems)[:, None]).reshape(-1, labels.shape[1])

    def _contrasts(self, labels: np.ndarray, n_jobs: int | None) -> tuple[Sums, np.ndarray]:
        members = self._members(labels)
        # The kernel sums the smaller side, and the other is what remains of all samples.
        flipped = members.mean(axis=1) > 0.5
        none_and_all = np.repeat([[False], [True]], labels.shape[1], axis=1)
        sums = self._kernel(np.concatenate([none_and_all, members ^ flipped[:, None]]), n_jobs)
        contrasts = np.zeros((len(members), 2, 2), dtype=np.int64)
        contrasts[:, 0, 0] = contrasts[:, 1, 1] = 2 + np.arange(len(members))
        contrasts[:, 1, 0] = 1
        contrasts[flipped] = contrasts[flipped, ::-1]
        return sums, contrasts

    def _scores(self, labels: np.ndarray, sums: Sums, contrasts: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        centres = None
        if self._sorted is not None:
            centres = np.zeros((len(contrasts), 2, len(sums.centre)))
            _medians(*self._sorted, self._members(labels), np.empty((2, labels.shape[1])), centres)
        scores = contrast_scores(sums, contrasts, self._statistic, centres, dtype)
        return scores.reshape(len(labels), self.n_problems, -1)


@compiled.loop
def _medians(values: Any, order: Any, members: Any, sides: Any, medians: Any) -> None:
    for gene in range(len(values)):
        for row in range(len(members)):
            n_inside = n_outside = 0
            for place in range(values.shape[1]):
                if np.isnan(values[gene, place]):
                    break
                inside = members[row, order[gene, place]]
                sides[0, n_inside] = sides[1, n_outside] = values[gene, place]
                n_inside, n_outside = n_inside + inside, n_outside + 1 - inside
            for side in range(2):
                if n := n_outside if side else n_inside:
                    medians[row, side, gene] = (sides[side, (n - 1) // 2] + sides[side, n // 2]) / 2
