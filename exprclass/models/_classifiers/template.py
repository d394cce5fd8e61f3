"""Van 't Veer's signature: correlation with the mean profile of the good outcomes."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from ..._core.kernel.scores import contrast_scores
from ..._core.kernel.templates import best_cutoffs, errors, template_scores
from ..._core.kernel.training_sets import TrainingSets
from ..._core.matrix import Matrix
from ..._core.messages import listed, spelled, suggestion
from ..._core.options import check_counts, check_range
from .._predictor.predictor import Predictor
from .._recipe import Prepared, Recipe
from .base import Decisions, Queries, StackedClassifier
from .linear_form import LinearForm
from .template_fits import CORRELATION, fit_templates, inner_scores

AUTO_COUNTS = range(5, 231, 5)
"""The paper adds five genes at a time, from a list of 231."""


class CorrelationTemplate(StackedClassifier):
    """Call a sample good if it correlates well enough with the mean good profile (van 't Veer 2002).

    Genes are ranked by their absolute Pearson correlation with the outcome. A sample's score is its correlation,
    over the leading genes, with their means in the good class. Missing values are left out pair by pair. The cutoff
    and the gene count are chosen on leave-one-out scores of the training samples, with the genes ranked again each
    time. There must be two classes.

    Parameters
    ----------
    n_genes
        The size of the signature, several sizes to choose from, or ``"auto"`` for 5, 10, ... 230.
    good
        The class whose mean is the template; by default the first.
    cutoff
        A score above this is good. None chooses the cutoff with the fewest errors.
    sensitivity
        Choose the lowest cutoff that catches this share of the poor class instead.

    Attributes
    ----------
    markers_
        The columns of the signature's genes, best first.
    correlations_
        Their correlations with the outcome, positive if high in the good class.
    template_
        Their means in the good class.
    cutoff_
        The cutoff in use.

    References
    ----------
    van 't Veer et al. (2002), Gene expression profiling predicts clinical outcome of breast cancer. Nature 415,
    530-536.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> model = ec.models.CorrelationTemplate(20, good="B").fit(adata.X[:40], adata.obs["group"][:40])
    >>> model.score_samples(adata.X[40:]).shape
    (20,)
    """

    min_strength = 0.0
    needs = "centered"
    state: ClassVar = {
        **dict.fromkeys(("markers", "correlations", "template"), ("top_k",)),
        **dict.fromkeys(("cutoff", "good"), ()),
    }
    _details: ClassVar = dict.fromkeys(("score", "cutoff", "signature_size"), ())

    def __init__(
        self,
        n_genes: int | Sequence[int] | str = 70,
        *,
        good: Any = None,
        cutoff: float | None = None,
        sensitivity: float | None = None,
    ) -> None:
        self.n_genes = n_genes
        self.good = good
        self.cutoff = cutoff
        self.sensitivity = sensitivity

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        # Over the two features of scikit-learn's test data, every correlation is 1 or -1.
        tags.classifier_tags.poor_score = True
        return tags

    @classmethod
    def published(
        cls,
        genes: Sequence[str],
        template: Sequence[float],
        cutoff: float,
        *,
        groups: Sequence[str] = ("good", "poor"),
        correlations: Sequence[float] | None = None,
    ) -> Predictor:
        """Build a model for :func:`exprclass.tl.predict` from a published signature.

        Parameters
        ----------
        genes
            The names of the signature's genes.
        template
            Their mean values in the good class, on the scale of the samples to be called.
        cutoff
            A sample whose correlation with the template is above this is good.
        groups
            The names of the good and of the poor class.
        correlations
            Each gene's correlation with the outcome, positive if high in the good class. It only orders tables
            and plots.

        Examples
        --------
        >>> model = ec.models.CorrelationTemplate.published(["ESR1", "CCNE2", "MMP9"], [0.3, -0.2, -0.1], 0.4)
        >>> model.markers["gene"].tolist()
        ['ESR1', 'CCNE2', 'MMP9']
        """
        names, classes = pd.Index([str(gene) for gene in genes]), np.array(list(groups), dtype=object)
        values = np.array(template, dtype=float)
        weights = np.full(len(names), np.nan) if correlations is None else np.array(correlations, dtype=float)
        if not names.is_unique:
            raise ValueError(f"genes names {listed(names[names.duplicated()].unique())} more than once.")
        if not values.shape == weights.shape == names.shape:
            raise ValueError(f"template and correlations need one value for each of the {len(names):,} genes.")
        if not np.isfinite(values).all():
            raise ValueError(f"The template has no value for {listed(names[~np.isfinite(values)])}. Leave those out.")
        if len(np.unique(values)) < 2:
            raise ValueError("Nothing can be correlated with a template whose values are all the same.")
        if len(classes) != 2 or classes[0] == classes[1]:
            raise ValueError(f"groups must name the good class and then the poor one, not {listed(classes)}.")
        model = cls(len(names), good=classes[0], cutoff=check_range("cutoff", cutoff, -1, 1))
        model.classes_, model.n_groups_, model.n_features_in_, model.good_ = classes, 2, len(names), 0
        model.markers_, model.template_, model.correlations_ = np.arange(len(names)), values, weights
        model.cutoff_ = float(cutoff)
        recipe = Recipe()
        recipe.steps_ = []
        return Predictor(recipe, model, names, classes, min_strength=0.0)

    def score_samples(self, X: Any) -> np.ndarray:
        """Give each sample's correlation with the template; NaN if it is flat or lacks over 2/3 of the genes."""
        return self._decide(self._matrix(X, reset=False)).details["score"]

    def decision_function(self, X: Any) -> np.ndarray:
        """Give the distance from the cutoff toward the second class. A sample without a score counts as poor."""
        decision = super().decision_function(X)
        return np.where(np.isnan(decision), np.spacing(1.0) * (1 - 2 * self.good_), decision)

    def strength(self, X: Any) -> np.ndarray:
        """Give the distance of the score from the cutoff; NaN without a score."""
        return np.abs(self.score_samples(X) - self.cutoff_)

    def _fitted(self, prepared: Prepared, labels: np.ndarray, n_groups: int) -> Self:
        _check_two(n_groups)
        # Only scikit-learn's `fit` knows the names by now. Tools put the good class first; `_for_call` checks that.
        self.good_ = self._position(self.classes_) if hasattr(self, "classes_") else 0
        return super()._fitted(prepared, (labels != self.good_).astype(int), n_groups)

    def _fit(self, prepared: Prepared, labels: np.ndarray) -> None:
        sets, counts = TrainingSets.one(labels, 2), self._counts(prepared)
        markers, templates, (sums, contrasts) = fit_templates(prepared, sets, counts[-1])
        (step,), (cutoff,) = self._tune(prepared, labels, sets.train, counts)
        self.markers_, self.template_ = markers[0, 0, : counts[step]], templates[0, 0, : counts[step]]
        self.correlations_ = contrast_scores(sums, contrasts[0, 0], CORRELATION)[0, self.markers_]
        self.cutoff_ = float(cutoff)

    def _decide(self, x: Matrix, covariates: np.ndarray | None = None) -> Decisions:
        scores = template_scores(x, np.arange(x.shape[0]), self.markers_[None], self.template_[None])[0, :, 0]
        return template_decisions(scores, self.cutoff_, len(self.markers_), self.good_)

    def _validate(
        self, prepared: Prepared, sets: TrainingSets, queries: Queries, n_jobs: int | None, details: bool
    ) -> Decisions:
        _check_two(sets.n_groups)
        counts = self._counts(prepared)
        markers, templates, _ = fit_templates(prepared, sets, counts[-1], n_jobs)
        parts = []
        for labelling, labels in enumerate(sets.labels):
            steps, cutoffs = (chosen[queries.fold] for chosen in self._tune(prepared, labels, sets.train, counts))
            fits = markers[labelling, queries.fold], templates[labelling, queries.fold]
            scores = template_scores(prepared.values, queries.sample[:, None], *fits, counts)
            parts.append(template_decisions(scores[np.arange(len(steps)), 0, steps], cutoffs, counts[steps])[None])
        return Decisions.concatenate(parts)

    def _tune(
        self, prepared: Prepared, labels: np.ndarray, train: np.ndarray, counts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Choose each training set's place in `counts`, and its cutoff, on its own samples alone."""
        if not self._tunes:
            return np.zeros(len(train), dtype=int), np.full(len(train), self.cutoff, dtype=float)
        return self._choose(inner_scores(prepared, labels, train, counts), labels == 0)

    def _choose(self, scores: np.ndarray, good: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Take the smallest count with the fewest errors, and its cutoff, from scores (fold, count, sample)."""
        if self.cutoff is None:
            cutoffs = best_cutoffs(scores, good, self.sensitivity)
        else:
            cutoffs = np.full(scores.shape[:-1], self.cutoff, dtype=float)
        steps = errors(scores, good, cutoffs).sum(axis=-1).argmin(axis=-1)
        return steps, cutoffs[np.arange(len(steps)), steps]

    @property
    def _tunes(self) -> bool:
        return self.cutoff is None or not isinstance(self.n_genes, Integral)

    def _counts(self, prepared: Prepared) -> np.ndarray:
        """Check the parameters, and give the rising gene counts to choose from."""
        check_cut(self.cutoff, self.sensitivity)
        if isinstance(self.n_genes, str) and self.n_genes == "auto":
            available = prepared.n_usable
            return np.array([count for count in AUTO_COUNTS if count <= available] or AUTO_COUNTS[:1])
        return np.array(check_counts("n_genes", self.n_genes, 2))

    def _position(self, groups: np.ndarray) -> int:
        return 0 if self.good is None else good_position(self.good, groups)

    def _for_call(self, groups: np.ndarray, seed: int) -> Self:
        if self._position(groups) != 0:
            raise ValueError(
                f"The template is the mean of the first class, '{groups[0]}', and good={self.good!r} names the other. "
                f"Use ec.tl.signature, or pass groups={groups[::-1].tolist()}."
            )
        return self

    def _cost(self, n_samples: int, n_genes: int, n_groups: int, n_folds: int) -> float:
        n_inner = n_folds * n_samples / (2 if n_folds == n_samples else 1) if self._tunes else 0
        size = int(self.n_genes) if isinstance(self.n_genes, Integral) else AUTO_COUNTS[-1]
        return (n_folds + n_samples + n_inner) * (3e-9 * n_genes + 6e-8 * size)

    def linear_form(self) -> LinearForm:
        """Give the template as the good class's weights, and its negative as the poor class's."""
        signs = np.array([1.0, -1.0]) * (1 - 2 * self.good_)
        weights = signs[:, None] * self.template_
        return LinearForm(self.markers_, weights, np.zeros(len(self.markers_)), -signs * self.cutoff_, link="pearson")

    def list_markers(self, genes: pd.Index, groups: np.ndarray) -> pd.DataFrame:
        group = pd.Series(groups[np.where(self.correlations_ < 0, 1 - self.good_, self.good_)])
        return pd.DataFrame(
            {
                "gene": genes[self.markers_],
                "group": group.where(~np.isnan(self.correlations_)),
                "weight": self.correlations_,
                "template": self.template_,
            }
        )


def good_position(good: object, groups: np.ndarray) -> int:
    """Find the class that ``good=`` names."""
    names = [spelled(group) for group in groups]
    found = [name == spelled(good) or group == good for name, group in zip(names, groups.tolist(), strict=True)]
    if not any(found):
        raise ValueError(f"good={good!r} is not one of the classes. {suggestion(good, names)}")
    return found.index(True)


def check_cut(cutoff: float | None, sensitivity: float | None) -> None:
    """Refuse a cutoff that is no correlation, a sensitivity that is no share, and both at once."""
    if cutoff is not None and sensitivity is not None:
        raise ValueError("Give cutoff= or sensitivity=, not both: a sensitivity is a way to choose the cutoff.")
    if cutoff is not None:
        check_range("cutoff", cutoff, -1, 1)
    if sensitivity is not None:
        check_range("sensitivity", sensitivity, 0, 1)


def template_decisions(scores: np.ndarray, cutoffs: Any, sizes: Any, good: int = 0) -> Decisions:
    """Decide by the distance from the cutoff. A score right on it is poor."""
    margin = np.where(scores == cutoffs, -np.spacing(1.0), scores - cutoffs) * (1 - 2 * good)
    details = {"score": scores, "cutoff": cutoffs, "signature_size": sizes}
    return Decisions(
        np.stack([margin, -margin], axis=-1),
        {name: np.broadcast_to(values, scores.shape).astype(float) for name, values in details.items()},
    )


def _check_two(n_groups: int) -> None:
    if n_groups != 2:
        raise ValueError(
            f"Only binary classification is supported: a signature tells two outcomes apart, and there are {n_groups}. "
            "Choose two with groups=, or merge some."
        )
