"""Replace the parts of a fit that come from outside exprclass by arrays, where those do the same."""

import numpy as np
import pandas as pd

from ..._core.matrix import Matrix
from ..._core.messages import listed
from .._base import Estimator
from .._classifiers.base import StackedClassifier
from .._classifiers.contract import Classifier
from .._classifiers.foreign import ForeignClassifier
from .._classifiers.scikit import GeneMap, LinearModel
from .._recipe import Prepared, Recipe
from .._steps.base import ForeignStep, Step


def storable(
    recipe: Recipe, fitted: StackedClassifier, x: Matrix, obs: pd.DataFrame | None, prepared: Prepared
) -> tuple[Recipe, Classifier]:
    """Give the fitted recipe and classifier as a frozen model holds them. What cannot be replaced stays as it is."""
    if any(map(_is_foreign, recipe.steps_)):
        recipe = _with_gene_maps(recipe, x, obs)
    if not isinstance(fitted, ForeignClassifier):
        return recipe, fitted
    estimator, genes = fitted.fits_[0]
    if isinstance(estimator, Classifier) and len(fitted.fits_) == 1 and len(genes) == prepared.values.shape[1]:
        return recipe, estimator
    return recipe, LinearModel.of(fitted, prepared.values.dense(copies=3)) or fitted


def why_only_a_pickle(recipe: Recipe, estimator: Classifier) -> str | None:
    """Name the parts that `storable` had to leave, if there are any."""
    parts = [step.transformer for step in recipe.steps_ if isinstance(step, ForeignStep) and _is_foreign(step)]
    if isinstance(estimator, ForeignClassifier):
        parts.append(estimator.estimator)
    if not parts:
        return None
    return (
        f"it uses {listed(type(part).__name__ for part in parts)} from outside exprclass, which is not linear in each "
        "gene, so that only a pickle could keep it"
    )


def _is_foreign(step: Step) -> bool:
    return isinstance(step, ForeignStep) and not isinstance(step.transformer, Estimator)


def _with_gene_maps(recipe: Recipe, x: Matrix, obs: pd.DataFrame | None) -> Recipe:
    fitted = []
    for step in recipe.steps_:
        replaced = (
            isinstance(step, ForeignStep) and _is_foreign(step) and GeneMap.of([step.fitted_], np.array(x.dense()))
        )
        fitted.append(replaced or step)
        x = step._apply(x, obs)
    steps = [step.transformer if isinstance(step, ForeignStep) else step for step in fitted]
    frozen = Recipe(
        [(name, step) for (name, _), step in zip(recipe.named_steps, steps, strict=True)], recipe.rank_after
    )
    frozen.steps_ = fitted
    return frozen
