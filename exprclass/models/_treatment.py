"""The treatment that values of each scale get by default: steps added to a recipe, or left out of it."""

from typing import Literal, NamedTuple

from sklearn.base import clone

from .._core.normalize.scale import Record, Scale
from ._base import describe
from ._recipe import Recipe
from ._steps.base import GeneFilter, Step
from ._steps.basic import Clip, Log, LowCountFilter, Standardize, VariationFilter
from ._steps.depth import DepthNormalizer, RestoreCounts, SizeFactorNormalizer
from ._steps.normalizers import ChipRescaler
from ._steps.panel import CtValues, ReferenceGeneNormalizer

Needs = Literal["counts", "levels", "comparable", "logs", "centered"]
"""What a caller needs of the values. Each of the last three includes the one before it.

``"counts"``: nothing; counts may stay counts. ``"levels"``: linear counts normalised and logged, without losing a gene.
``"comparable"``: the "counts" recipe for counts. ``"logs"``: skewed values logged. ``"centered"``: genes centred.
"""
NamedSteps = list[tuple[str, Step]]

_FOR_COUNTS = (SizeFactorNormalizer, DepthNormalizer, LowCountFilter)
_VOUCH = "ec.pp.recipe(adata, ec.Recipe())"
_AS_THEY_ARE = "recipe=ec.Recipe() takes them as they are"


class Treatment(NamedTuple):
    """A recipe that suits the values, with sentences on what was changed in it."""

    recipe: Recipe
    remarks: list[str]


def records(steps: NamedSteps) -> list[Record]:
    """Give steps as the history holds them."""
    return [
        {
            "name": step.name,
            "description": describe(step),
            **({"normalizes_depth": True} if step.normalizes_depth else {}),
        }
        for _, step in steps
    ]


def treated(recipe: Recipe, scale: Scale, needs: Needs) -> Treatment:
    """Complete a recipe for values of this scale. One that suits them comes back as it is."""
    given = recipe.named_steps
    remarks: list[str]
    if _has(given, (CtValues, RestoreCounts)):
        # Either says what the values are.
        steps, remarks = given, []
    else:
        steps, remarks = _for_counts(given, scale, needs) if scale.is_counts else _without_second_log(given, scale)
    left = scale.after(records(steps))
    if left.skewed and left.kind == "linear" and (needs in ("logs", "centered") or _wants_logs(steps)):
        log = _named(*([Clip(left.floor, None)] if left.floor or not left.certain else []), Log(2, left.offset))
        place = _place_of_log(steps)
        steps = [*steps[:place], *log, *steps[place:]]
        floor = f", raised to at least {left.floor:g}" if left.floor else " plus 1"
        remarks.append(f"The values are linear and skewed, so this used log2 of them{floor}; {_AS_THEY_ARE}.")
    if needs == "centered" and left.kind != "centered":
        steps = [*steps, *_named(Standardize())]
        remarks.append(f"The genes are not centred, so each was standardised on the training samples; {_AS_THEY_ARE}.")
    if not remarks:
        return Treatment(recipe, [])
    return Treatment(with_steps(recipe, steps), remarks)


def with_steps(recipe: Recipe, steps: NamedSteps) -> Recipe:
    """Give the recipe with other steps. It ranks genes where it did, if that step is still there."""
    dropped = recipe.rank_after in dict(recipe.named_steps) and recipe.rank_after not in dict(steps)
    listed = [step if name == step.name else (name, step) for name, step in steps]
    return Recipe(listed, None if dropped else recipe.rank_after)


def _named(*steps: Step) -> NamedSteps:
    return [(step.name, step) for step in steps]


def _has(steps: NamedSteps, kind: type | tuple[type, ...]) -> bool:
    return any(isinstance(step, kind) for _, step in steps)


def _wants_logs(steps: NamedSteps) -> bool:
    return any(isinstance(step, ReferenceGeneNormalizer) and not step.linear for _, step in steps)


def _place_of_log(steps: NamedSteps) -> int:
    """Find where a log belongs: after the last step that is meant for linear values."""
    linear = (Clip, VariationFilter, ChipRescaler, RestoreCounts, *_FOR_COUNTS)
    places = [
        place
        for place, (_, step) in enumerate(steps)
        if isinstance(step, linear) or (isinstance(step, ReferenceGeneNormalizer) and step.linear)
    ]
    return max(places, default=-1) + 1


def _without_second_log(steps: NamedSteps, scale: Scale) -> tuple[NamedSteps, list[str]]:
    """Leave out what makes sense only before a log. Clip and the variation filter refuse logs by themselves."""
    unfit = [pair for pair in steps if isinstance(pair[1], (Log, *_FOR_COUNTS))]
    if scale.is_linear or not scale.certain or not unfit:
        return steps, []
    if scale.kind == "centered" and not _has(steps, _FOR_COUNTS):
        return steps, []
    return [pair for pair in steps if pair not in unfit], [
        f"The values are {scale} already, so {', '.join(name for name, _ in unfit)} did not run. If they are "
        f"linear after all, say so first with {_VOUCH}."
    ]


def _for_counts(steps: NamedSteps, scale: Scale, needs: Needs) -> tuple[NamedSteps, list[str]]:
    """Add to the steps whatever part of the "counts" recipe they lack."""
    normalized, logged = any(step.normalizes_depth for _, step in steps), _has(steps, Log)
    if not (normalized or logged) and (needs == "counts" or (needs == "levels" and scale.kind == "log_counts")):
        return _without_second_log(steps, scale)
    by_reference = _has(steps, ReferenceGeneNormalizer) and not logged
    whole_recipe = by_reference or not (normalized or logged)
    first: list[Step] = []
    done = []
    if (scale.kind == "log_counts" or scale.offset) and (whole_recipe or logged or _has(steps, _FOR_COUNTS)):
        first.append(RestoreCounts(scale.log_base if scale.kind == "log_counts" else None, scale.offset))
        done.append("turned back into counts")
    if not normalized:
        first.append(SizeFactorNormalizer())
        done.append("divided by size factors")
    if by_reference:
        # Subtracted after a log, the reference genes would write the depth into every zero.
        steps = [
            (name, clone(step).set_params(linear=True) if isinstance(step, ReferenceGeneNormalizer) else step)
            for name, step in steps
        ]
        done.append("divided by the reference genes")
    later: list[Step] = []
    # Ranks and quantiles cannot even out how many of the lowest genes are 0.
    by_rank = any(step.any_scale for _, step in steps) and (scale.is_linear or first)
    if (whole_recipe or by_rank) and needs != "levels" and not _has(steps, GeneFilter):
        (later if whole_recipe else first).append(dict(Recipe.named("counts").named_steps)[LowCountFilter.name])
        done.append("filtered")
    if whole_recipe:
        later.append(Log(2, 1))
        done.append("logged")
    if not done:
        return steps, []
    what = "counts plus 1" if scale.kind == "counts" and scale.offset else scale
    how = " and ".join(filter(None, [", ".join(done[:-1]), done[-1]]))
    named = " (the 'counts' recipe)" if not (normalized or logged) and needs != "levels" else ""
    way_out = _AS_THEY_ARE if needs not in ("counts", "levels") else f"after {_VOUCH} they are taken as they are"
    remark = f"The values look like {what}, so they were {how}{named}; {way_out}."
    place = _place_of_log(steps)
    return [*_named(*first), *steps[:place], *_named(*later), *steps[place:]], [remark]
