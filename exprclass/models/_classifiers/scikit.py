"""scikit-learn's linear classifiers, scalers, imputers and selectors as arrays, so that no pickle is needed.

Nothing here is taken on trust: a candidate stands only if it repeats the original's values.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..._core.kernel.coordinates import column_means
from ..._core.kernel.training_sets import binary_problems
from ..._core.matrix import Matrix
from .._steps.base import Step
from .base import Decisions, StackedClassifier
from .foreign import ForeignClassifier
from .linear_form import LINKS, LinearForm

_TRIALS = 8


class GeneMap(Step):
    """A fitted transformer that keeps some genes, fills in their missing values, and scales and shifts each."""

    name = "gene_map"
    state: ClassVar = dict.fromkeys(("keep", "fill", "factor", "shift"), ("gene",))

    def __init__(self, source: str = "") -> None:
        self.source = source

    @classmethod
    def of(cls, transformers: list[Any], values: np.ndarray) -> Self | None:
        """Read fitted transformers off what they make of a few rows. None if they mix genes, or are not linear."""

        def through(rows: np.ndarray) -> np.ndarray:
            for transformer in transformers:
                rows = np.asarray(transformer.transform(np.array(rows)), dtype=float)
            return rows

        step, names = cls(", ".join(type(part).__name__ for part in transformers)), _names(values.shape[1])
        kept = names
        for transformer in transformers:
            kept = _kept(transformer, kept)
        step.keep_ = np.isin(names, kept)
        if names[step.keep_].tolist() != list(kept):
            return None
        mean, trials = column_means(values), _trial_rows(values)
        at_mean, above = through(np.stack([mean, mean + 1]))
        if len(at_mean) != len(kept):
            return None
        step.fill_, step.factor_, step.shift_ = np.full(len(names), np.nan), np.ones(len(names)), np.zeros(len(names))
        step.factor_[step.keep_] = above - at_mean
        step.shift_[step.keep_] = at_mean - (above - at_mean) * mean[step.keep_]
        with suppress(ValueError):
            filled = through(np.full((1, len(names)), np.nan))[0] - step.shift_[step.keep_]
            step.fill_[step.keep_] = filled / np.where(above == at_mean, 1, above - at_mean)
            trials[::2, ::3] = np.nan
        return step if _agree(step._transform(trials)[:, step.keep_], through(trials)) else None

    def _apply(self, x: Matrix, obs: pd.DataFrame | None) -> Matrix:
        return x.map(self._transform).take(columns=self.keep_)

    def _transform(self, block: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(block), self.fill_, block) * self.factor_ + self.shift_

    def _genes_out(self, genes: pd.Index) -> pd.Index:
        return genes[self.keep_]


class LinearModel(StackedClassifier):
    """A fitted linear classifier of scikit-learn, with the steps of its pipeline folded into its weights.

    A missing value counts as what its imputer fills in, or else as the gene's training mean.
    """

    state: ClassVar = {
        **dict.fromkeys(("markers", "scales"), ("top_k",)),
        **dict.fromkeys(("weights", "centers"), ("score", "top_k")),
        "intercepts": ("score",),
        "problems": ("score", "side", "group"),
    }

    def __init__(self, source: str = "", link: str = "identity") -> None:
        self.source = source
        self.link = link

    def __repr__(self) -> str:
        return self.source

    @classmethod
    def of(cls, fitted: ForeignClassifier, values: np.ndarray) -> Self | None:
        """Freeze what the adaptor has fitted on these values. None if no linear model repeats its decisions."""
        mean, trials = column_means(values), _trial_rows(values)
        forms = [_scores(estimator, genes, values, mean) for estimator, genes in fitted.fits_]
        if not all(forms):
            return None
        weights, centers, intercepts = (np.concatenate(part) for part in zip(*filter(None, forms), strict=True))
        used = np.flatnonzero(weights.any(axis=0)) if weights.any() else np.arange(1)
        # Far from the boundaries all probabilities are 0 or 1, and any link would fit.
        wanted = 2 * np.sin(np.arange(_TRIALS * len(weights)).reshape(_TRIALS, -1) ** 2 + 1.0)
        at_mean = intercepts + ((mean - centers) * weights).sum(axis=1)
        trials = np.concatenate([trials, mean + (wanted - at_mean) @ np.linalg.pinv(weights, rcond=1e-6).T])
        expected, n_groups = fitted._decide(Matrix.of(trials)).decision, fitted.n_groups_
        layouts: list[np.ndarray | None]
        if len(forms) > 1:
            layouts = [fitted._problems(n_groups)]
        else:
            layouts = [None, binary_problems(2)[:, ::-1] if n_groups == 2 else binary_problems(n_groups, "all_pairs")]
        for link, problems in _links(layouts, len(weights), n_groups):
            model = cls(" ".join(repr(fitted.estimator).split()), link)
            model.markers_, model.weights_, model.centers_ = used, weights[:, used], centers[:, used]
            model.scales_ = np.sqrt(column_means(np.square(values[:, used] - mean[used])))
            model.intercepts_, model.problems_, model.n_groups_ = intercepts, problems, n_groups
            model.n_features_in_ = values.shape[1]
            if _agree(model._decide(Matrix.of(trials)).decision, expected):
                return model
        return None

    def linear_form(self) -> LinearForm:
        """Give the weights per unit of each gene."""
        return LinearForm(
            self.markers_, self.weights_, self.centers_, self.intercepts_, self.problems_, self.link, self.scales_
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give the original's own probabilities."""
        if self.link in ("identity", "pair_votes"):
            raise AttributeError(f"{self.source} has no probabilities of its own. ec.tl.predict gives calibrated ones.")
        return (self._decide(self._matrix(X, reset=False)).decision + 1) / 2

    def _decide(self, x: Matrix, covariates: np.ndarray | None = None) -> Decisions:
        form = self.linear_form()
        return Decisions(np.concatenate(list(x.take(columns=form.genes).each(lambda block, _: form.decide(block)))))


def _links(layouts: list[Any], n_scores: int, n_groups: int) -> Iterator[tuple[str, np.ndarray | None]]:
    """Yield the links and problems that could turn so many scores into decision values."""
    for problems in layouts:
        if problems is not None:
            names = ["identity", "logistic", "pair_votes"] if len(problems) == n_scores else []
        elif n_scores == n_groups:
            names = [name for name in LINKS if name not in ("pair_votes", "softmax_and_winner")]
        else:
            names = ["softmax_and_winner"] if n_scores == 2 * n_groups else []
        yield from ((name, problems) for name in names)


def _scores(
    estimator: Any, genes: np.ndarray, values: np.ndarray, mean: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Give weights and centres (score, gene of `values`) and intercepts for an estimator that was fitted on `genes`."""
    estimator, front = getattr(estimator, "best_estimator_", estimator), []
    while hasattr(estimator, "named_steps"):
        front += [part for _, part in estimator.steps[:-1] if part not in (None, "passthrough")]
        estimator = getattr(estimator[-1], "best_estimator_", estimator[-1])
    if (head := _coefficients(estimator)) is None or (step := GeneMap.of(front, values[:, genes])) is None:
        return None
    (coefficients, intercepts), kept = head, genes[step.keep_]
    if coefficients.shape[1] != len(kept):
        return None
    weights, centers = np.zeros((len(coefficients), len(mean))), np.tile(mean, (len(coefficients), 1))
    weights[:, kept] = coefficients * step.factor_[step.keep_]
    centers[:, genes] = np.where(np.isnan(step.fill_), mean[genes], step.fill_)
    return weights, centers, intercepts + coefficients @ step._transform(centers[0, genes])[step.keep_]


def _coefficients(estimator: Any) -> tuple[np.ndarray, np.ndarray] | None:
    if hasattr(estimator, "centroids_") and hasattr(estimator, "within_class_std_dev_"):
        # NearestCentroid takes its probabilities from standardised distances, and its winner from plain ones.
        spread, centroids, prior = estimator.within_class_std_dev_, estimator.centroids_, estimator.class_prior_
        standardized = centroids / np.where(spread > 0, spread, 1) ** 2
        plain = centroids if np.allclose(prior, 1 / len(prior)) else standardized
        both = np.concatenate([standardized, plain])
        return 2 * both, np.tile(2 * np.log(prior), 2) - (both * np.tile(centroids, (2, 1))).sum(axis=1)
    parts = estimator.estimators_ if type(estimator).__name__ == "OneVsRestClassifier" else [estimator]
    if not all(hasattr(part, "coef_") and hasattr(part, "intercept_") for part in parts):
        return None
    slopes = [np.atleast_2d(part.coef_.toarray() if sparse.issparse(part.coef_) else part.coef_) for part in parts]
    intercepts = [np.broadcast_to(part.intercept_, len(own)) for part, own in zip(parts, slopes, strict=True)]
    return np.concatenate(slopes), np.concatenate(intercepts)


def _names(n_genes: int) -> np.ndarray:
    return np.array([f"x{number}" for number in range(n_genes)], dtype=object)


def _kept(transformer: Any, names: np.ndarray) -> np.ndarray:
    try:
        return (
            names[transformer.get_support()]
            if hasattr(transformer, "get_support")
            else np.asarray(transformer.get_feature_names_out(names))
        )
    except (AttributeError, ValueError):
        return names


def _trial_rows(values: np.ndarray) -> np.ndarray:
    """Give some complete samples, and some that lie between and beyond them."""
    mean = column_means(values)
    rows = values[np.linspace(0, len(values) - 1, _TRIALS).astype(int)]
    rows = np.where(np.isnan(rows), mean, rows)
    return np.concatenate([rows, (rows + rows[::-1]) / 2, rows + np.abs(rows - mean)])


def _agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-7, atol=1e-7, equal_nan=True)
