"""The one validation driver: it refits any recipe and any classifier inside each fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..._core.kernel.training_sets import TrainingSets
from ..._core.matrix import Matrix
from ..._core.messages import counted, listed
from ..._core.options import check_count
from ..._core.parallel import map_blocks, spans
from ..._core.testing.calls import make_calls, metrics
from ..._core.testing.permutations import Permutations, empirical_p, varies_within
from .._classifiers.base import Classifier, Decisions, Queries
from .._classifiers.binary import BinaryClassifier
from .._recipe import Prepared, Recipe
from .folds import Folds, Splitter

AUTO_PERMUTATIONS = 100
GENE_COUNTS = (5, 10, 20, 50, 100, 200, 500, 1000)
_AUTO_SECONDS = 8.0
_SECONDS_A_BLOCK = 2e-3
_STACK_VALUES = 2**23
_LABELLINGS = 16

Validate = Callable[[Prepared, TrainingSets, Queries, int | None], Decisions]


class Verdict(NamedTuple):
    """The validation rerun on permuted labels."""

    p_value: float
    """Of the balanced accuracy of the winners. NaN without permutations."""
    permuted: dict[str, np.ndarray]
    """Each figure, by permutation."""

    @property
    def n(self) -> int:
        """The permutations that were scored."""
        return len(self.permuted.get("balanced_accuracy", ()))


@dataclass(frozen=True, eq=False)
class Validation:
    """A classifier and a recipe, on the training samples."""

    model: Classifier
    recipe: Recipe
    x: Matrix
    obs: pd.DataFrame | None
    groups: np.ndarray
    splitter: Splitter
    n_jobs: int | None = None
    groupby: str | None = None
    """The column of the classes. If a step reads it from `obs`, it is permuted with the labels."""

    @property
    def tunes(self) -> bool:
        """Whether the driver chooses the gene count. Other classifiers have their own way."""
        return isinstance(self.model, BinaryClassifier) and str(self.model.n_genes) == "auto"

    def folds(self, labels: np.ndarray) -> Folds:
        """Split, and refuse folds that leave a class too small to train on."""
        folds = self.splitter.split(labels)
        sizes = TrainingSets(labels[None], folds.train, len(self.groups)).sizes[0]
        if sizes.min() < 2:
            group, fold = np.unravel_index(sizes.argmin(), sizes.shape)
            raise ValueError(
                f"Class '{self.groups[group]}' has {counted(int(sizes.min()), 'sample')} left to train on in the fold "
                f"that tests {listed(self.x.samples[folds.test[fold]], 3)}; at least 2 are needed. "
                "Use other folds, or leave the class out with groups=."
            )
        return folds

    def decide(self, labels: np.ndarray, folds: Folds, details: bool = False) -> Decisions:
        """Cross-validate labellings (labelling, sample) on the same folds: (labelling, sample, class).

        A sample that several folds test gets their mean decision values and the details of the first. One that no
        fold tests gets NaN.
        """
        if not self.tunes:
            return self._run(partial(self.model._validate, details=details), labels, folds)
        blocks = list(product(spans(len(labels), 1), spans(len(folds.train), 1)))
        decided = map_blocks(partial(self._tuned_block, labels, folds, details), blocks, self.n_jobs, "Folds")
        return _by_sample(Decisions.tiled(list(decided), len(folds.train)), folds)

    def sweep(self, labels: np.ndarray, folds: Folds, n_genes: Sequence[int], *, clip: bool = False) -> np.ndarray:
        """Do `decide` at several gene counts, from one ranking a fold: (labelling, count, sample, class).

        With `clip`, a count above what the folds' filters leave is lowered to that.
        """
        counts = np.array([check_count("n_genes", count) for count in n_genes])
        return self._run(partial(self._sweep_block, counts, clip), labels, folds).decision.swapaxes(1, 2)

    def prepared(self, labels: np.ndarray) -> Prepared:
        """Fit the recipe on all training samples, and apply it to them."""
        return clone(self.recipe)._fit_apply(self.x, labels, self._annotations(labels))

    def gene_counts(self, labels: np.ndarray) -> list[int]:
        """Give the usual gene counts, up to all the genes that the recipe leaves."""
        available = self.prepared(labels).values.shape[1]
        return sorted({min(count, available) for count in GENE_COUNTS})

    def tuned(self, labels: np.ndarray) -> Classifier:
        """Give the classifier to fit on these samples. For "auto" that has the gene count that does best in them."""
        if not self.tunes:
            return self.model
        counts, folds = self.gene_counts(labels), self.splitter.inner(labels)
        accuracy = fold_metrics(labels, self.sweep(labels[None], folds, counts, clip=True)[0], folds)[
            "balanced_accuracy"
        ]
        # Easy classes tie over a wide range, and the middle of it is the safest.
        best = np.flatnonzero(accuracy >= accuracy.max() - 1e-12)
        return clone(self.model).set_params(n_genes=counts[best[(len(best) - 1) // 2]])

    @property
    def _recipe_sees_labels(self) -> bool:
        return self.recipe.uses_labels or self.groupby in self.recipe.obs_columns

    def _annotations(self, labels: np.ndarray) -> pd.DataFrame | None:
        if self.obs is None or self.groupby is None or self.groupby not in self.obs:
            return self.obs
        obs = self.obs.copy()
        obs[self.groupby] = pd.Categorical.from_codes(labels, self.groups)
        return obs

    def _tuned_block(self, labels: np.ndarray, folds: Folds, details: bool, block: tuple[slice, slice]) -> Decisions:
        rows, units = folds.train[block[1].start], self.splitter.units
        splitter = replace(self.splitter, units=None if units is None else units[rows])
        inner = replace(self, x=self.x.take(rows), obs=None if self.obs is None else self.obs[rows], splitter=splitter)
        model = inner.tuned(labels[block[0].start, rows])
        return self._block(None, labels, folds, partial(model._validate, details=details), block)

    def _sweep_block(
        self,
        counts: np.ndarray,
        clip: bool,
        prepared: Prepared,
        sets: TrainingSets,
        queries: Queries,
        n_jobs: int | None,
    ) -> Decisions:
        rising, places = np.unique(np.minimum(counts, prepared.n_usable) if clip else counts, return_inverse=True)
        return self.model._sweep(prepared, sets, queries, n_jobs, rising.tolist())[:, :, places]

    def _run(self, validate: Validate, labels: np.ndarray, folds: Folds) -> Decisions:
        if self.recipe.stacks:
            shared = clone(self.recipe)._fit_stack(self.x, None, self.obs, folds.train)
            # Folds that stay together add up to the whole, which saves summing that for each few of them.
            room, n_folds = _STACK_VALUES // shared.values.shape[1], len(folds.train)
            rows_a_fit = 0 if (~folds.train).sum(axis=1).max() <= 1 else 3 * len(self.groups)
            by_fold = spans(n_folds, room // max(1, rows_a_fit))
            by_labelling = spans(len(labels), min(_LABELLINGS, room // max(1, rows_a_fit * n_folds)))
        else:
            shared = None
            by_fold = spans(len(folds.train), 1)
            by_labelling = spans(len(labels), 1 if self._recipe_sees_labels else len(labels))
        blocks = list(product(by_labelling, by_fold))
        decided = list(map_blocks(partial(self._block, shared, labels, folds, validate), blocks, self.n_jobs, "Folds"))
        return _by_sample(Decisions.tiled(decided, len(by_fold)), folds)

    def n_permutations(self, n_perms: int | str, folds: Folds) -> int:
        """Resolve "auto" by a rule on the model and the sizes, so that it is the same on any machine."""
        if n_perms != "auto":
            return check_count("n_perms", n_perms, 0)
        if self.tunes:
            return 0
        n_samples, n_folds = self.x.shape[0], len(folds.train)
        seconds = self.model._cost(*self.x.shape, len(self.groups), n_folds)
        if not self.splitter.leaves_one_out(n_samples) or self._recipe_sees_labels:
            seconds += 1e-8 * self.x.size * (1 + len(self.recipe.steps) * (1 if self.recipe.stacks else 5 * n_folds))
        if self._recipe_sees_labels:
            seconds += _SECONDS_A_BLOCK * n_folds
        return AUTO_PERMUTATIONS if AUTO_PERMUTATIONS * seconds <= _AUTO_SECONDS else 0

    def permutations(self, labels: np.ndarray, n_perms: int, strata: np.ndarray | None = None) -> Permutations:
        """Permute as the folds group: units with one class keep one, and otherwise labels stay inside their unit."""
        units = self.splitter.units
        if units is not None and varies_within(labels, units):
            within = units if strata is None else np.unique(np.stack([units, strata]), axis=1, return_inverse=True)[1]
            strata, units = within.ravel(), None
        return Permutations(labels, n_perms, self.splitter.seed, strata, units)

    def verdict(
        self, labels: np.ndarray, folds: Folds, decision: np.ndarray, permutations: Permutations, min_strength: float
    ) -> Verdict:
        """Rerun everything on permuted labels, and compare with the observed decision values (sample, class).

        A permutation that leaves a class too small in some fold is dropped, as the real labels would be refused.
        """
        if not permutations.n:
            return Verdict(np.nan, {})
        if self.splitter.leaves_one_out(len(labels)):
            blocks = permutations.blocks(_STACK_VALUES // (len(labels) * len(self.groups)))
            scored = [self._score(permutations[span], folds, min_strength) for span in blocks]
        else:
            resplit = partial(self._score_resplit, permutations, min_strength)
            scored = list(map_blocks(resplit, permutations.blocks(1), self.n_jobs, "Permutations"))
        observed = fold_metrics(labels, decision, folds, min_strength)
        permuted = {name: np.concatenate([part.get(name, []) for part in scored]) for name in observed}
        return Verdict(empirical_p(observed["balanced_accuracy"], permuted["balanced_accuracy"]), permuted)

    def _score_resplit(self, permutations: Permutations, min_strength: float, span: slice) -> dict[str, np.ndarray]:
        # Folds that were stratified by the real labels would favour those.
        labels = permutations[span]
        return self._score(labels, self.splitter.split(labels[0]), min_strength)

    def _score(self, labels: np.ndarray, folds: Folds, min_strength: float) -> dict[str, np.ndarray]:
        labels = labels[TrainingSets(labels, folds.train, len(self.groups)).sizes.min(axis=(1, 2)) >= 2]
        return fold_metrics(labels, self.decide(labels, folds).decision, folds, min_strength) if len(labels) else {}

    def _block(
        self, shared: Prepared | None, labels: np.ndarray, folds: Folds, validate: Validate, block: tuple[slice, slice]
    ) -> Decisions:
        labels, folds = labels[block[0]], Folds(folds.train[block[1]], folds.test[block[1]])
        if shared is None:
            prepared = clone(self.recipe)._fit_stack(self.x, labels[0], self._annotations(labels[0]), folds.train)
        else:
            prepared = shared.folds(block[1])
        sets = TrainingSets(labels, folds.train, len(self.groups))
        return validate(prepared, sets, folds.queries, self.n_jobs)


def fold_metrics(
    labels: np.ndarray, decision: np.ndarray, folds: Folds, min_strength: float = 0
) -> dict[str, np.ndarray]:
    """Score decision values (..., sample, class) on the samples that the folds test."""
    tested = folds.test.any(axis=0)
    calls = make_calls(decision[..., tested, :], min_strength)
    return metrics(labels[..., tested], calls.winner, calls.call)


def _by_sample(decided: Decisions, folds: Folds) -> Decisions:
    samples, times = folds.queries.sample, folds.test.sum(axis=0)
    first = np.zeros(len(times), dtype=int)
    first[samples[::-1]] = np.arange(len(samples))[::-1]
    once = decided[:, first]
    if (times == 1).all():
        return once
    total = np.zeros_like(once.decision)
    np.add.at(total.swapaxes(0, 1), samples, decided.decision.swapaxes(0, 1))
    for values in once.details.values():
        values[:, times == 0] = np.nan if values.dtype.kind in "fO" else -1
    with np.errstate(invalid="ignore"):
        return Decisions(total / times.reshape(-1, *[1] * (total.ndim - 2)), once.details)
