"""Recipes: preprocessing that is refitted inside each fold and frozen into the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import clone

from .._core.matrix import Matrix
from .._core.messages import listed, suggestion
from ._base import rebuild
from ._steps.base import ForeignStep, GeneFilter, Step, as_step
from ._steps.basic import Clip, Log, LowCountFilter, VariationFilter
from ._steps.depth import RestoreCounts, SizeFactorNormalizer


@dataclass(frozen=True, eq=False)
class Prepared:
    """All samples after a recipe that was fitted on a stack of training sets."""

    values: Matrix
    ranking: Matrix
    """The same genes, on the scale that ranks them. Often the very same object."""
    usable: np.ndarray | None = None
    """(set, gene): which of these genes each training set's filters keep. None if all."""
    covariates: np.ndarray | None = None
    """(sample, term): clinical columns, which no recipe touches."""
    units: np.ndarray | None = None
    """Codes of what an inner loop must keep together, such as patients."""
    all_train: bool = False
    """Whether these are all training samples of an outer fold, so that what sees no label may be learned from all."""

    @property
    def n_usable(self) -> int:
        """The fewest genes that any training set may use."""
        return self.values.shape[1] if self.usable is None else int(self.usable.sum(axis=1).min())

    def folds(self, span: slice) -> "Prepared":
        """Keep some of the training sets."""
        return self if self.usable is None else replace(self, usable=self.usable[span])

    def part(self, rows: np.ndarray, fold: int) -> "Prepared":
        """Keep the masked samples, and the genes that one training set may use."""
        columns = None if self.usable is None else self.usable[fold]
        values = self.values.take(rows, columns)
        ranking = values if self.ranking is self.values else self.ranking.take(rows, columns)
        covariates, units = (None if part is None else part[rows] for part in (self.covariates, self.units))
        return Prepared(values, ranking, covariates=covariates, units=units)


class Recipe(Step):
    """Preprocessing steps in order. Tools fit them again inside each fold, and freeze them into the model.

    Parameters
    ----------
    steps
        Steps from :mod:`exprclass.models`, or any scikit-learn transformers, each alone or as ``(name, step)``.
        A step's default name is that of its ``pp`` function. Without steps, the values are taken as they are.
    rank_after
        The name of the step whose output ranks the genes; by default the last.

    Examples
    --------
    >>> ec.Recipe([ec.models.Clip(20, 20000), ec.models.Log(2)])
    Recipe(steps=[Clip(high=20000, low=20), Log(base=2)])
    >>> ec.Recipe.named("golub1999").set_params(rank_after="log")
    Recipe(rank_after='log', steps=(Clip(), VariationFilter(), Log()))
    """

    name = "recipe"

    def __init__(self, steps: Sequence[Any] = (), rank_after: str | None = None) -> None:
        self.steps = steps
        self.rank_after = rank_after

    @classmethod
    def named(cls, name: str) -> "Recipe":
        """Give a standard recipe.

        ``"golub1999"`` clips to 100..16,000, filters by variation, ranks the genes there, and takes log10.
        ``"counts"`` divides by DESeq2's size factors, drops genes with few reads, and takes log2 of one more.
        """
        recipes = {
            "golub1999": cls((Clip(), VariationFilter(), Log()), rank_after="filter_variation"),
            "counts": cls((SizeFactorNormalizer(), LowCountFilter(min_samples=2), Log(base=2, offset=1))),
        }
        if name not in recipes:
            raise ValueError(f"There is no recipe {name!r}. {suggestion(name, recipes)}")
        return recipes[name]

    @property
    def named_steps(self) -> list[tuple[str, Step]]:
        """Each step with its name."""
        pairs = []
        for item in self.steps:
            name, step = item if isinstance(item, tuple | list) else (None, item)
            if isinstance(step, Recipe):
                if step.rank_after is not None:
                    raise ValueError("A recipe inside another cannot have rank_after; list its steps instead.")
                pairs += step.named_steps
            elif isinstance(step, Step):
                pairs.append((name or step.name, as_step(step)))
            elif hasattr(step, "fit") and hasattr(step, "transform") and not isinstance(step, type):
                pairs.append((name or type(step).__name__.lower(), ForeignStep(step)))
            else:
                raise TypeError(f"A recipe's step must be a transformer such as ec.models.Log(), not {step!r}.")
        return pairs

    @property
    def obs_columns(self) -> tuple[str, ...]:
        """The sample annotations that any step needs."""
        return tuple(dict.fromkeys(column for _, step in self.named_steps for column in step.obs_columns))

    @property
    def uses_labels(self) -> bool:  # type: ignore[override]
        """Whether any step learns from the labels."""
        return any(step.uses_labels for _, step in self.named_steps)

    @property
    def stacks(self) -> bool:
        """Whether all folds can share one matrix of values, and differ only in the genes that they may use."""
        filtered = False
        for _, step in self.named_steps:
            if isinstance(step, GeneFilter):
                filtered = True
            elif step.learns or (filtered and step.mixes_genes):
                return False
        return True

    def _fit_stack(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None, train: np.ndarray) -> Prepared:
        """Fit on the training sets (set, sample), and apply to all samples. Several sets need `stacks`."""
        pairs = self.named_steps
        ranking_step = self._check(pairs)
        self.steps_ = [clone(step) for _, step in pairs]
        values = ranking = counts = x
        usable = None
        for place, step in enumerate(self.steps_):
            if isinstance(step, GeneFilter):
                usable = step._fit_stack(_on_genes(counts, values) if step.reads_input else values, train, usable)
            else:
                rows = train[0] if step.learns else np.ones(train.shape[1], dtype=bool)
                labels = None if y is None else y[rows]
                step._fit(values.take(rows), labels, obs[rows] if obs is not None and step.obs_columns else None)
            values = step._apply(values, obs)
            counts = values if isinstance(step, RestoreCounts) else counts
            ranking = values if place <= ranking_step else ranking
            usable = usable if len(train) > 1 else None
        return Prepared(values, _on_genes(ranking, values), usable)

    def _check(self, pairs: list[tuple[str, Step]]) -> int:
        """Refuse steps that cannot be meant, and find the one that ranks."""
        if sum(isinstance(step, Log) for _, step in pairs) > 1:
            raise ValueError("The recipe takes a log twice. Leave one out.")
        places = {name: place for place, (name, _) in enumerate(pairs)}
        if self.rank_after is None:
            return len(pairs)
        if self.rank_after not in places:
            raise ValueError(f"rank_after={self.rank_after!r} names no step. The steps are {listed(places)}.")
        return places[self.rank_after]

    def _fit_apply(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> Prepared:
        """Fit on all samples: the stack of one."""
        return self._fit_stack(x, y, obs, np.ones((1, x.shape[0]), dtype=bool))

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        self._fit_apply(x, y, obs)

    def _apply(self, x: Matrix, obs: pd.DataFrame | None) -> Matrix:
        for step in self.steps_:
            x = step._apply(x, obs)
        return x

    def _genes_out(self, genes: pd.Index) -> pd.Index:
        for step in self.steps_:
            genes = step._genes_out(genes)
        return genes

    def _freeze(self, prefix: str = "") -> dict[str, xr.Variable]:
        frozen = (step._freeze(f"{prefix}step{place}_") for place, step in enumerate(self.steps_))
        return {name: variable for state in frozen for name, variable in state.items()}

    def _thaw(self, dataset: xr.Dataset, prefix: str = "") -> None:
        self.steps_ = [clone(step) for _, step in self.named_steps]
        for place, step in enumerate(self.steps_):
            step._thaw(dataset, f"{prefix}step{place}_")


RecipeLike = Recipe | str | Sequence[Any] | Mapping[str, Any] | Step | None


def as_recipe(recipe: RecipeLike) -> Recipe:
    """Give an unfitted Recipe for a name, a Recipe, steps, or what the history recorded of those."""
    if isinstance(recipe, str):
        return Recipe.named(recipe)
    given = rebuild(recipe)
    if isinstance(given, Recipe):
        return clone(given)
    return Recipe(() if given is None else given if isinstance(given, list | tuple) else [given])


def _on_genes(x: Matrix, like: Matrix) -> Matrix:
    if x.genes is like.genes or x.genes.equals(like.genes):
        return x
    positions = x.genes.get_indexer(like.genes)
    if (positions < 0).any():
        raise ValueError(
            "A step that makes new features, such as PCA, cannot follow rank_after or precede a count filter."
        )
    return x.take(columns=positions)
