"""A linear classifier as weights on genes, and the ways in which its sums become decision values."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from ..._core.kernel.correlations import CORRELATIONS, correlations
from ..._core.kernel.training_sets import class_decisions


class LinearForm(NamedTuple):
    """Scores that are ``intercept + sum(weight * (value - center))``, in which a missing value adds nothing.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> ec.models.LinearSVM(10).fit(adata.X, adata.obs["group"]).linear_form().weights.shape
    (1, 10)
    """

    genes: np.ndarray
    """(gene,): positions among the columns that the classifier gets."""
    weights: np.ndarray
    """(score, gene): per unit of the gene."""
    centers: np.ndarray
    """(score, gene), or (gene,) for all scores alike."""
    intercepts: np.ndarray
    """(score,)"""
    problems: np.ndarray | None = None
    """(score, side, class): each score is positive for its first side. None if there is a score for each class."""
    link: str = "identity"
    """How scores become decision values: a key of `LINKS`, or ``"vote_share"`` for the sum over that of its sizes.
    With ``"pearson"`` or ``"spearman"`` a score is the correlation with its weights, plus its intercept."""
    scales: np.ndarray | None = None
    """(gene,): the SD of each gene, by which weights compare between genes."""
    covariate_weights: np.ndarray | None = None
    """(score, term): ``weight * value`` of each covariate is added too."""
    limits: np.ndarray | None = None
    """(gene,): how far from its centre a value counts at most."""
    cutoffs: np.ndarray | None = None
    """For one score whose rising ranges are the groups: where each later group begins."""

    @classmethod
    def by_problem(
        cls,
        markers: np.ndarray,
        weights: np.ndarray,
        centers: np.ndarray,
        intercepts: np.ndarray,
        problems: np.ndarray | None,
        link: str = "identity",
    ) -> Self:
        """Join scores that each have their own genes: `markers`, `weights` and `centers` are (score, k)."""
        genes = np.unique(markers)
        tables = np.zeros((2, len(markers), len(genes)))
        tables[:, np.arange(len(markers))[:, None], np.searchsorted(genes, markers)] = np.nan_to_num([weights, centers])
        return cls(genes, tables[0], tables[1], intercepts, problems, link)

    def decide(self, values: np.ndarray, covariates: np.ndarray | None = None) -> np.ndarray:
        """Give decision values (sample, class) for values (sample, one of `genes`). NaN if all of those are missing."""
        if self.link in CORRELATIONS:
            return correlations(values - self.centers, self.weights, self.link) + self.intercepts
        sums, sizes = np.empty((2, len(values), len(self.weights)))
        centers = np.broadcast_to(self.centers, self.weights.shape)
        for score, (weights, center) in enumerate(zip(self.weights, centers, strict=True)):
            deviations = values - center if self.limits is None else np.clip(values - center, -self.limits, self.limits)
            terms = np.nan_to_num(np.ascontiguousarray(deviations * weights), copy=False)
            sums[:, score], sizes[:, score] = terms.sum(axis=1), np.abs(terms, out=terms).sum(axis=1)
        if self.covariate_weights is not None and covariates is not None:
            sums += covariates @ self.covariate_weights.T
        elif len(self.genes):
            sums[np.isnan(values).all(axis=1)] = np.nan
        if self.cutoffs is not None:
            return (sums + self.intercepts - np.append(0, self.cutoffs)).cumsum(axis=1)
        if self.link == "vote_share":
            return _identity(sums / np.where(sizes > 0, sizes, np.inf), self.problems)
        return LINKS[self.link](sums + self.intercepts, self.problems)

    def table(self, genes: pd.Index, groups: np.ndarray) -> pd.DataFrame:
        """List each score's genes by falling weight per SD, with the class that a high value speaks for."""
        weights = self.weights * (1 if self.scales is None else self.scales)
        if self.problems is not None:
            sides = side_names(self.problems, groups)
        elif len(groups) == 2:
            sides, weights = groups[None, ::-1], weights[1:2] - weights[:1]
        else:
            sides = np.column_stack([groups.astype(object), np.full(len(groups), "rest")])
        weights = weights[: len(sides)]
        score, gene = np.nonzero(weights)
        weight = weights[score, gene]
        table = {
            "problem": np.array([f"{first} vs {second}" for first, second in sides], dtype=object)[score],
            "gene": genes[self.genes[gene]],
            "group": sides[score, (weight < 0).astype(int)],
            "weight": weight,
        }
        return pd.DataFrame(table).iloc[np.lexsort((-np.abs(weight), weight < 0, score))].reset_index(drop=True)


def side_names(problems: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Name the (problem, side)s: a class, or "rest"."""
    return np.where(problems.sum(axis=2) == 1, groups.astype(object)[problems.argmax(axis=2)], "rest")


def with_winner(decision: np.ndarray, named: np.ndarray) -> np.ndarray:
    """Where decision values contradict a classifier's own prediction, let the prediction win, with no strength."""
    best_other = np.where(named, -np.inf, decision).max(axis=1, keepdims=True)
    return np.where(named & (decision <= best_other), np.nextafter(best_other, np.inf), decision)


def _identity(scores: np.ndarray, problems: np.ndarray | None) -> np.ndarray:
    return scores if problems is None else class_decisions(scores, problems)


def _logistic(scores: np.ndarray, problems: np.ndarray | None) -> np.ndarray:
    return _identity(2 * expit(scores) - 1, problems)


def _softmax(scores: np.ndarray, _: np.ndarray | None) -> np.ndarray:
    return 2 * softmax(scores, axis=1) - 1


def _logistic_shares(scores: np.ndarray, _: np.ndarray | None) -> np.ndarray:
    return _softmax(-np.logaddexp(0, -scores), None)


def _pair_votes(scores: np.ndarray, problems: np.ndarray | None) -> np.ndarray:
    """Count the pairs won, and break ties by the sum of the margins, as scikit-learn's SVC does."""
    assert problems is not None
    first, second = problems.swapaxes(0, 1).astype(float)
    votes, margins = (scores > 0) @ first + (scores <= 0) @ second, scores @ (first - second)
    return with_winner(votes + margins / (3 * (np.abs(margins) + 1)), _leaders(votes))


def _softmax_and_winner(scores: np.ndarray, _: np.ndarray | None) -> np.ndarray:
    """Take probabilities from the first half of the scores, and the winner from the second."""
    for_probabilities, for_winner = np.split(scores, 2, axis=1)
    return with_winner(_softmax(for_probabilities, None), _leaders(for_winner))


def _leaders(scores: np.ndarray) -> np.ndarray:
    return scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1])


LINKS: dict[str, Callable[[np.ndarray, np.ndarray | None], np.ndarray]] = {
    "identity": _identity,
    "logistic": _logistic,
    "softmax": _softmax,
    "logistic_shares": _logistic_shares,
    "pair_votes": _pair_votes,
    "softmax_and_winner": _softmax_and_winner,
}
"""All but "identity" and "pair_votes" give 2 * probability - 1."""
