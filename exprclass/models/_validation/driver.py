"""The one validation driver: it refits any recipe and any model inside each fold, for any outcome."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..._core.kernel.training_sets import TrainingSets
from ..._core.matrix import Matrix
from ..._core.messages import listed
from ..._core.options import check_count
from ..._core.parallel import map_blocks, spans
from .._classifiers.base import Decisions, Queries, StackedClassifier
from .._classifiers.contract import GENE_COUNTS
from .._recipe import Prepared, Recipe
from .folds import Folds, Splitter
from .outcome import Outcome

STACK_VALUES = 2**23
_LABELLINGS, _LABELLINGS_A_FOLD = 16, 128

Validate = Callable[[Prepared, TrainingSets, Queries, int | None], Decisions]


class Tuned(NamedTuple):
    """What an inner loop chose."""

    settings: dict[str, Any]
    decision: np.ndarray
    """(sample, class): its decision values with those settings."""


@dataclass(frozen=True, eq=False)
class Validation:
    """A model and a recipe, on the training samples."""

    model: StackedClassifier
    recipe: Recipe
    x: Matrix
    obs: pd.DataFrame | None
    outcome: Outcome
    splitter: Splitter
    n_jobs: int | None = None
    groupby: str | None = None
    """The column of the classes. If a step reads it from `obs`, it is permuted with the labels."""
    covariates: np.ndarray | None = None
    """(sample, term)"""
    _tuned: dict[bytes, Tuned] = field(default_factory=dict, init=False, repr=False)

    def among(self, rows: np.ndarray) -> Self:
        """Keep the masked samples."""
        return replace(
            self,
            x=self.x.take(rows),
            obs=None if self.obs is None else self.obs[rows],
            splitter=self.splitter.among(rows),
            covariates=None if self.covariates is None else self.covariates[rows],
        )

    def folds(self, labels: np.ndarray) -> Folds:
        """Split, and refuse folds that leave too little to train on."""
        folds = self.splitter.split(self.outcome.strata(labels))
        if not self.outcome.trainable(labels[None], folds.train)[0]:
            train, test = next(
                f for f in zip(*folds, strict=True) if not self.outcome.trainable(labels[None], f[0][None])[0]
            )
            cause = self.outcome.why_not_trainable(labels, train, listed(self.x.samples[test], 3))
            if self.splitter.inferred and self.splitter.units is not None:
                cause += (
                    " Samples that seem to come from one patient were kept together. With cv_groups=None they are not, "
                    "and the test then only shows whether these patients differ."
                )
            raise ValueError(cause)
        return folds

    def prepared(self, labels: np.ndarray) -> Prepared:
        """Fit the recipe on all training samples, and apply it to them."""
        return self._prepare(labels, np.ones((1, len(labels)), dtype=bool))

    def decide(self, labels: np.ndarray, folds: Folds, details: bool = False) -> Decisions:
        """Cross-validate labellings (labelling, sample) on the same folds: (labelling, sample, class).

        A sample that several folds test gets their mean decision values and the details of the first. One that no
        fold tests gets NaN.
        """
        if not self.open_settings:
            return _by_sample(self._run(partial(self.model._validate, details=details), labels, folds), folds)
        blocks = list(product(spans(len(labels), 1), spans(len(folds.train), 1)))
        decided = map_blocks(partial(self._tuned_block, labels, folds, details), blocks, self.n_jobs, "Folds")
        return _by_sample(Decisions.tiled(list(decided), len(folds.train)), folds)

    def sweep(self, labels: np.ndarray, folds: Folds, n_genes: Sequence[int], *, clip: bool = False) -> np.ndarray:
        """Do `decide` at several gene counts, from one ranking a fold: (labelling, count, sample, class).

        With `clip`, a count above what the folds' filters leave is lowered to that.
        """
        counts = np.array([check_count("n_genes", count) for count in n_genes])
        swept = self._run(partial(self._sweep_block, counts, clip), labels, folds)
        return _by_sample(swept, folds).decision.swapaxes(1, 2)

    def metrics(
        self, labels: np.ndarray, decision: np.ndarray, folds: Folds, min_strength: float = 0
    ) -> dict[str, np.ndarray]:
        """Score decision values (..., sample, class) on the samples that the folds test."""
        return self.outcome.metrics(labels[..., folds.tested], decision[..., folds.tested, :], min_strength)

    def recentered(self, labels: np.ndarray, decision: np.ndarray) -> np.ndarray:
        """Take the lean to large classes out of decision values (..., sample, class), if the model's calls will."""
        if not self.model._recenters(labels):
            return decision
        known = ~np.isnan(decision)
        weights = known / np.bincount(labels)[labels, None]
        lean = np.sum(weights * np.where(known, decision, 0), axis=-2) / weights.sum(axis=-2)
        return decision - lean[..., None, :]

    @property
    def open_settings(self) -> dict[str, Sequence[Any]]:
        """The candidates of each setting that is "auto"."""
        given = self.model._settings()
        return {name: values for name, values in self.model.tunable.items() if str(given.get(name)) == "auto"}

    def gene_counts(self, labels: np.ndarray, counts: Sequence[int | None] = GENE_COUNTS) -> list[int]:
        """Give gene counts, up to all the genes that the recipe leaves."""
        available = self.prepared(labels).values.shape[1]
        return sorted({min(count, available) for count in counts if count is not None})

    def search(self, labels: np.ndarray, folds: Folds) -> tuple[list[dict[str, Any]], np.ndarray]:
        """Cross-validate every choice of the open settings: those, and (labelling, choice, sample, class)."""
        candidates = self.open_settings
        counts = candidates.pop("n_genes", None)
        swept = [] if counts is None else self.gene_counts(labels[0], counts)
        choices, decided = [], []
        for values in product(*candidates.values()):
            others = dict(zip(candidates, values, strict=True))
            if swept:
                choices += [{**others, "n_genes": count} for count in swept]
                decided.append(self._with(others).sweep(labels, folds, swept, clip=True))
            if counts is None or None in counts:
                choices.append(others if counts is None else {**others, "n_genes": None})
                decided.append(self._with(choices[-1]).decide(labels, folds).decision[:, None])
        return choices, np.concatenate(decided, axis=1)

    def tune(self, labels: np.ndarray, train: np.ndarray) -> Tuned:
        """Choose the open settings by an inner loop over the masked samples."""
        if (key := labels.tobytes() + train.tobytes()) not in self._tuned:
            inner, own = self.among(train), labels[train]
            decision = np.full((len(labels), len(self.outcome.groups)), np.nan)
            if (folds := inner.splitter.inner(self.outcome.strata(own))) is None:
                if train.all():
                    names = " and ".join(f"{name}='auto'" for name in self.open_settings)
                    raise ValueError(
                        f"The classes, or the groups of cv_groups=, are too small for {names} to hold samples back. "
                        "Give a number."
                    )
                # The fold has left a class two samples. Nothing tells the candidates apart, so all of them tie.
                candidates = self.open_settings
                if "n_genes" in candidates:
                    candidates["n_genes"] = inner.gene_counts(own, candidates["n_genes"])
                return Tuned({name: _middle(values) for name, values in candidates.items()}, decision)
            choices, (decided,) = inner.search(own[None], folds)
            scores = inner.metrics(own, inner.recentered(own, decided), folds)[self.outcome.criterion]
            best = _middle(np.flatnonzero(scores >= scores.max() - 1e-12).tolist())
            decision[train] = decided[best]
            self._tuned[key] = Tuned(choices[best], decision)
        return self._tuned[key]

    def final_settings(self, labels: np.ndarray) -> dict[str, Any]:
        """Choose the open settings of the model that is fitted on all training samples."""
        return self.tune(labels, np.ones(len(labels), dtype=bool)).settings if self.open_settings else {}

    def inner_decisions(self, labels: np.ndarray, train: np.ndarray) -> np.ndarray:
        """Cross-validate within each training set (set, sample): (set, sample, class), NaN outside it."""
        if self.open_settings:
            return np.stack([self.tune(labels, rows).decision for rows in train])
        within = partial(self._within, labels)
        return np.stack(list(map_blocks(within, list(train), self.n_jobs, "Inner folds", size=self.x.size)))

    @property
    def recipe_sees_labels(self) -> bool:
        """Whether the recipe must be fitted again for each permutation."""
        return self.recipe.uses_labels or self.groupby in self.recipe.obs_columns

    def _within(self, labels: np.ndarray, train: np.ndarray) -> np.ndarray:
        """Cross-validate the masked samples. That only calibrates, so steps that see no label or batch are shared."""
        decision = np.full((len(train), len(self.outcome.groups)), np.nan)
        inner, own, strata = self.among(train), labels[train], self.outcome.strata(labels)
        complete = np.bincount(strata[train], minlength=strata.max() + 1)[strata].min() >= 2
        if complete and (folds := inner.splitter.inner(strata[train])) is not None:
            shares = not (self.recipe.uses_labels or self.recipe.obs_columns)
            shared = replace(inner.prepared(own), all_train=True) if shares else None
            (decided,) = inner._run(partial(self.model._validate, details=False), own[None], folds, shared).decision
            decision[np.flatnonzero(train)[folds.queries.sample]] = decided
        return decision

    def _with(self, settings: Mapping[str, Any]) -> Self:
        return replace(self, model=self.model._with(**settings))

    def _prepare(self, labels: np.ndarray, train: np.ndarray) -> Prepared:
        obs = self.obs
        if obs is not None and self.groupby is not None and self.groupby in obs:
            obs = obs.copy()
            obs[self.groupby] = self.outcome.column(labels)
        prepared = clone(self.recipe)._fit_stack(self.x, self.outcome.strata(labels), obs, train)
        return replace(prepared, covariates=self.covariates, units=self.splitter.units)

    def _tuned_block(self, labels: np.ndarray, folds: Folds, details: bool, block: tuple[slice, slice]) -> Decisions:
        labelling, fold = (span.start for span in block)
        model = self.model._with(**self.tune(labels[labelling], folds.train[fold]).settings)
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

    def _run(self, validate: Validate, labels: np.ndarray, folds: Folds, shared: Prepared | None = None) -> Decisions:
        """Decide (labelling, query, ...), in blocks of labellings and folds that share what they can."""
        n_folds = len(folds.train)
        if shared is None and self.recipe.stacks and not self.recipe_sees_labels:
            shared = self._prepare(labels[0], folds.train)
        if shared is None:
            by_fold, by_labelling = spans(n_folds, 1), spans(len(labels), 1 if self.recipe_sees_labels else len(labels))
        elif self.model._fits_by_fold:
            by_fold, by_labelling = spans(n_folds, n_folds), spans(len(labels), _LABELLINGS_A_FOLD)
        else:
            # Folds that stay together add up to the whole, which saves summing that for each few of them.
            room = STACK_VALUES // max(1, shared.values.shape[1])
            rows_a_fit = 0 if (~folds.train).sum(axis=1).max() <= 1 else 3 * len(self.outcome.groups)
            by_fold = spans(n_folds, room // max(1, rows_a_fit))
            by_labelling = spans(len(labels), min(_LABELLINGS, room // max(1, rows_a_fit * n_folds)))
        blocks = list(product(by_labelling, by_fold))
        decide = partial(self._block, shared, labels, folds, validate)
        decided = map_blocks(decide, blocks, self.n_jobs, "Folds", size=self.x.size if shared is None else 1)
        return Decisions.tiled(list(decided), len(by_fold))

    def _block(
        self, shared: Prepared | None, labels: np.ndarray, folds: Folds, validate: Validate, block: tuple[slice, slice]
    ) -> Decisions:
        by_labelling, by_fold = block
        labels, folds = labels[by_labelling], Folds(folds.train[by_fold], folds.test[by_fold])
        prepared = self._prepare(labels[0], folds.train) if shared is None else shared.folds(by_fold)
        sets = TrainingSets(self.outcome.targets(labels), folds.train, len(self.outcome.groups))
        return validate(prepared, sets, folds.queries, self.n_jobs)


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


def _middle(tied: Sequence[Any]) -> Any:
    """Easy classes tie over a wide range of a setting, and the middle of it is the safest."""
    return tied[(len(tied) - 1) // 2]
