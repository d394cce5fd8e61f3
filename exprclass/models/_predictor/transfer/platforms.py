"""Bring values of another kind, such as array logs for a model of counts, to the logs that a classifier expects."""

from dataclasses import replace

import numpy as np

from ...._core.matrix import Matrix
from ...._core.normalize.scale import MIN_GENES, Scale
from ..._recipe import Recipe
from ..._steps.base import GeneFilter, Step
from ..._steps.basic import GeneSubset
from ..._steps.panel import ReferenceGeneNormalizer
from ..._treatment import treated
from ..frozen import FrozenModel, Model


def is_other_kind(model: FrozenModel, scale: Scale) -> bool:
    """Tell whether values of this scale cannot go through the model's own recipe."""
    if model._is_published or model.fitness is None:
        return model._expects_centered and (scale.is_linear or scale.is_counts)
    if model._takes_any_scale:
        return False
    trained = model.fitness.profile.scale
    on_panel = any(step.name == "normalize_to_reference_genes" for step in model.recipe.steps_)
    return trained.is_linear != scale.is_linear or (
        scale.certain and not on_panel and trained.is_counts != scale.is_counts
    )


def for_other_kind(model: Model, cohort: Matrix, scale: Scale) -> tuple[Model, str]:
    """Give the model a recipe that begins by making logs of the cohort's kind of values, and say what changed.

    It replaces the steps up to the model's own log, of which only the choice of genes stays.
    """
    own, genes = model.recipe.steps_, model.genes
    n_replaced = max((place + 1 for place, step in enumerate(own) if step.name in ("log", "ct_values")), default=0)
    references: list[str] = []
    for step in own[:n_replaced]:
        references += step.needed_genes(genes).tolist()
        genes = step._genes_out(genes)
    # On a panel, size factors would take the markers' common change for depth.
    measured = model.genes[~np.isnan(cohort.source).all(axis=0)]
    panel = len(measured) < MIN_GENES and not model._is_published
    wanted = [step for _, step in treated(Recipe(), scale, "logs").recipe.named_steps]
    wanted = [step for step in wanted if not (isinstance(step, GeneFilter) or (panel and step.sets_level))]
    first = Recipe(
        [*wanted, ReferenceGeneNormalizer(measured.intersection(references).tolist())] if references else wanted
    )
    prepared = first._fit_apply(cohort, None, None).values
    steps: list[Step] = list(first.steps_)
    if len(genes) < prepared.shape[1]:
        steps.append(GeneSubset(genes.tolist()))
        steps[-1]._fit(prepared, None, None)
    recipe = Recipe([*steps, *own[n_replaced:]])
    recipe.steps_ = list(recipe.steps)
    done = ", ".join(step.name for step in first.steps_)
    skipped = ", ".join(
        step.name for step in own[:n_replaced] if not isinstance(step, GeneFilter) and step.name not in done
    )
    changes = [f"they go through {done} first" if done else "", f"the model's {skipped} did not run" if skipped else ""]
    change = " and ".join(filter(None, changes)) or "each gene is rescaled"
    return replace(model, recipe=recipe, applied=[]), f"The values are {scale}, unlike the model's, so {change}."
