"""What is predicted. An outcome knows how it is split and scored, and the driver knows nothing else of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from ..._core.kernel.training_sets import TrainingSets
from ..._core.messages import counted
from ..._core.metrics.calls import make_calls, metrics


class Outcome(ABC):
    """The meaning of labels: whole numbers (..., sample), which the driver permutes and subsets."""

    groups: np.ndarray
    """The names of the columns of decision values."""
    criterion: ClassVar[str]
    """The one of `metrics` that tuning and the permutation test go by. Higher is better."""

    def strata(self, labels: np.ndarray) -> np.ndarray:
        """Give the numbers that folds keep in proportion, and that a recipe sees as classes."""
        return labels

    def targets(self, labels: np.ndarray) -> np.ndarray:
        """Give what a model is fitted to, in the shape of the labels."""
        return labels

    def stand_ins(self, labels: np.ndarray) -> list[np.ndarray]:
        """Give simpler forms of the outcome, by which a user may have picked genes."""
        return []

    def for_screening(self, labels: np.ndarray) -> np.ndarray:
        """Give class numbers, or floats, by which a user may have picked the genes beforehand."""
        return labels

    def column(self, labels: np.ndarray) -> Any:
        """Give the labels as ``obs`` holds them, for a step that reads them there."""
        return labels

    @abstractmethod
    def trainable(self, labels: np.ndarray, train: np.ndarray) -> np.ndarray:
        """Tell for labellings (labelling, sample) whether all training sets (set, sample) can be fitted."""

    @abstractmethod
    def why_not_trainable(self, labels: np.ndarray, train: np.ndarray, tested: str) -> str:
        """Word the error for one training set that cannot be fitted. `tested` names the samples that it leaves out."""

    @abstractmethod
    def metrics(self, labels: np.ndarray, decision: np.ndarray, min_strength: float = 0) -> dict[str, np.ndarray]:
        """Score decision values (..., sample, class) along the samples."""

    def ranking_score(self, labels: np.ndarray, decision: np.ndarray) -> np.ndarray:
        """Score them in a way that needs no cutoff and no calibration."""
        return self.metrics(labels, decision)[self.criterion]


@dataclass(frozen=True, eq=False)
class Classes(Outcome):
    """Labels are positions in `groups`."""

    groups: np.ndarray
    criterion = "balanced_accuracy"

    def column(self, labels: np.ndarray) -> pd.Categorical:
        """Give the classes by name."""
        return pd.Categorical.from_codes(labels, self.groups)

    def trainable(self, labels: np.ndarray, train: np.ndarray) -> np.ndarray:
        """Ask for two samples of each class."""
        return TrainingSets(labels, train, len(self.groups)).sizes.min(axis=(1, 2)) >= 2

    def why_not_trainable(self, labels: np.ndarray, train: np.ndarray, tested: str) -> str:
        """Name the smallest class."""
        sizes = np.bincount(labels[train], minlength=len(self.groups))
        return (
            f"Class '{self.groups[sizes.argmin()]}' has {counted(int(sizes.min()), 'sample')} left to train on in the "
            f"fold that tests {tested}; at least 2 are needed. Use other folds, or leave the class out with groups=."
        )

    def metrics(self, labels: np.ndarray, decision: np.ndarray, min_strength: float = 0) -> dict[str, np.ndarray]:
        """Give the call rate, and the accuracy of the calls and of the winners."""
        calls = make_calls(decision, min_strength)
        return metrics(labels, calls.winner, calls.call)

    def ranking_score(self, labels: np.ndarray, decision: np.ndarray) -> np.ndarray:
        """Give the AUC of each class against the rest, averaged over the classes."""
        ranks = rankdata(np.nan_to_num(decision), axis=-2)
        members = labels[..., None] == np.arange(len(self.groups))
        inside, outside = members.sum(axis=-2), (~members).sum(axis=-2)
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.nanmean(((ranks * members).sum(axis=-2) / inside - (inside + 1) / 2) / outside, axis=-1)
