"""Metrics of predictions with each sample's influence on them, from which limits and paired tests follow."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

Z_95 = float(ndtri(0.975))
_SMALLEST_PROBABILITY = 1e-15


class Estimate(NamedTuple):
    """A metric, and a term for each sample. For independent samples the terms' squares add up to its variance."""

    value: float
    influence: np.ndarray

    def minus(self, other: "Estimate") -> "Estimate":
        """Give the difference from an estimate on the same samples."""
        return Estimate(self.value - other.value, self.influence - other.influence)

    def widened(self, inflation: float, units: np.ndarray | None) -> "Estimate":
        """Multiply the variance by `inflation`, and let the samples of a unit, such as a patient, count as one."""
        if units is None:
            return Estimate(self.value, self.influence * np.sqrt(inflation))
        sums = np.bincount(np.unique(units, return_inverse=True)[1], self.influence)
        return Estimate(self.value, sums * np.sqrt(inflation * len(sums) / max(len(sums) - 1, 1)))

    @property
    def standard_error(self) -> float:
        """NaN if a class has only one sample."""
        return float(np.linalg.norm(self.influence))

    def limits(self, lowest: float = -np.inf, highest: float = np.inf) -> tuple[float, float]:
        """Give normal 95% limits, cut to the values that the metric can take."""
        lower, upper = np.clip(self.value + Z_95 * self.standard_error * np.array([-1, 1]), lowest, highest)
        return float(lower), float(upper)

    def p_value(self, *, one_sided: bool = False) -> float:
        """Test whether it differs from 0, or whether it is above."""
        if abs(self.value) < 1e-12:
            return 1.0
        with np.errstate(divide="ignore"):
            z = self.value / np.float64(self.standard_error)
        return float(ndtr(-z) if one_sided else 2 * ndtr(-abs(z)))


def mean(values: np.ndarray, among: np.ndarray | None = None) -> Estimate:
    """Average the values that are not missing, or those of them that a mask selects."""
    among = ~np.isnan(values) if among is None else among & ~np.isnan(values)
    if (n := int(among.sum())) == 0:
        return Estimate(np.nan, np.full(len(values), np.nan))
    average = float(values[among].mean())
    return Estimate(average, np.where(among, values - average, 0) / (np.sqrt(n * (n - 1)) if n > 1 else np.nan))


def average(estimates: Sequence[Estimate]) -> Estimate:
    """Average estimates on the same samples."""
    return Estimate(float(np.mean([each.value for each in estimates])), np.mean([e.influence for e in estimates], 0))


def auc(member: np.ndarray, score: np.ndarray) -> Estimate:
    """Give the chance that a member scores above a non-member, a tie counting half. Missing scores are left out.

    References
    ----------
    DeLong, DeLong and Clarke-Pearson (1988), Comparing the areas under two or more correlated receiver operating
    characteristic curves: a nonparametric approach. Biometrics 44, 837-845.
    """
    known, score = ~np.isnan(score), score.round(9)
    inside, outside = member & known, ~member & known
    if not (inside.any() and outside.any()):
        return Estimate(np.nan, np.full(len(score), np.nan))
    ranks, placements = np.zeros((2, len(score)))
    ranks[known] = rankdata(score[known])
    placements[inside] = (ranks[inside] - rankdata(score[inside])) / outside.sum()
    placements[outside] = 1 - (ranks[outside] - rankdata(score[outside])) / inside.sum()
    of_members, of_others = mean(placements, inside), mean(placements, outside)
    return Estimate(of_members.value, of_members.influence + of_others.influence)


def mean_auc(truth: np.ndarray, decision: np.ndarray) -> Estimate:
    """Average the AUC of each class that occurs against the rest, by its own decision values (sample, class)."""
    return average([auc(truth == group, decision[:, group]) for group in np.unique(truth)])


def balanced_accuracy(truth: np.ndarray, winner: np.ndarray) -> Estimate:
    """Average the share of right winners over the classes that occur."""
    return average([mean((winner == truth).astype(float), truth == group) for group in np.unique(truth)])


def log_loss(truth: np.ndarray, probability: np.ndarray) -> Estimate:
    """Average minus the natural log of the true class's probability."""
    return mean(-np.log(np.maximum(probability[np.arange(len(truth)), truth], _SMALLEST_PROBABILITY)))


def brier_score(truth: np.ndarray, probability: np.ndarray) -> Estimate:
    """Average the squared error of the probabilities: for two classes that of either, for more the sum over them."""
    n_groups = probability.shape[1]
    errors = (probability - np.eye(n_groups)[truth]) ** 2
    return mean(errors[:, 1] if n_groups == 2 else errors.sum(axis=1))


def added_value(outcome: np.ndarray, smaller: np.ndarray, larger: np.ndarray) -> Estimate:
    """Give the covariance of an outcome with a larger model's scores, beyond a smaller model's. All are (sample, k).

    It is 0 if the larger model's further predictors tell nothing. The gain in a metric is then below 0, by the price
    of fitting them, so a test of that gain misses most real ones.

    References
    ----------
    Clark and West (2007), Approximately normal tests for equal predictive accuracy in nested models. Journal of
    Econometrics 138, 291-311.

    Pepe, Kerr, Longton and Wang (2013), Testing for improvement in prediction model performance. Statistics in
    Medicine 32, 1467-1482.
    """
    terms = np.column_stack([np.ones(len(smaller)), smaller])
    left, added = (values - terms @ np.linalg.lstsq(terms, values, rcond=1e-9)[0] for values in (outcome, larger))
    return mean((left * added).sum(axis=1))


def cross_validation_inflation(fold: np.ndarray) -> float:
    """Give the factor on a variance that allows for the folds' shared training samples: about 2.

    Cross-validated predictions are not independent, since each tested sample trains the other folds' models.

    References
    ----------
    Nadeau and Bengio (2003), Inference for the generalization error. Machine Learning 52, 239-281.
    """
    n_folds = len(np.unique(fold))
    return 1 + n_folds / (n_folds - 1) if n_folds > 1 else 1.0


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjust p-values for their number by Holm's step-down rule."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
