"""Faults of a whole set of new samples, each with its likely cause and the way out."""

import numpy as np
import pandas as pd

from ...._core.messages import counted, listed
from ...._core.normalize.scale import Record, Scale
from ...._core.positions import evenly_masked
from ..._identifiers import as_names
from ..._steps.batches import BatchStep
from ..frozen import FrozenModel, Model
from ..model_card import recorded_step, step_list
from .profile import PROFILED_SAMPLES, SPREAD_FACTOR, Profile, usual_scale
from .screening import Screened, Screening

BACKWARDS = (
    "the values run the other way than the model's, as Ct values do, which fall when expression rises. Turn Ct values "
    "around with ec.pp.recipe(adata, [ec.models.CtValues()]), or any others with adata.X = -adata.X, and pass them "
    "with reference=adata."
)


def check_verdict(screening: Screening[Model]) -> None:
    """Refuse a model that failed its permutation test."""
    if screening.model._failed and "verdict" not in screening.skipped:
        raise ValueError(
            f"This model was not shown to predict better than chance (p = {screening.model.p_value:.2g} in its label "
            "permutation test), so its calls may be noise, however strong they look. "
            "To use it all the same, pass skip_checks='verdict'."
        )


def check_batches(screening: Screening[Model], obs: pd.DataFrame | None) -> None:
    """Refuse a batch that the model has not seen or, if offsets stand in for its batch steps, one that it has."""
    for step in screening.model.recipe.steps_:
        if not isinstance(step, BatchStep):
            continue
        if screening.model.offsets is None:
            step._codes(obs, screening.x.samples)
        elif obs is not None and step.batch in obs and (seen := np.isin(as_names(obs[step.batch]), step.levels_)).any():
            raise ValueError(
                f"The offsets of a reference cohort are for a new lab, and {listed(screening.x.samples[seen])} are "
                f"from a batch in obs[{step.batch!r}] that the model knows. Predict those without the reference."
            )


def check_scale(screening: Screening[Model], screened: Screened, steps: str) -> None:
    """Refuse samples of which most are on another scale. `steps` tells how their history differs from the model's."""
    model, off = screening.model, screened.other_scale
    if off.sum() <= np.count_nonzero(~screened.incomplete) / 2:
        return
    fault = f"{off.sum():,} of {counted(len(off), 'sample')} {'is' if off.sum() == 1 else 'are'} on another scale"
    if screened.backwards.sum() > off.sum() / 2:
        raise ValueError(f"{fault} than the model expects: {BACKWARDS}")
    scale = usual_scale(screening.x.take(off).take(evenly_masked(int(off.sum()), PROFILED_SAMPLES)).dense())
    median, spread = np.median(screened.median[off]), np.median(screened.spread[off])
    fault += f" than the model expects: they have median {median:.3g} and spread {spread:.3g} (95th - 5th percentile)"
    if model.fitness is None or (model._is_published and model.offsets is None):
        raise ValueError(
            f"{fault}, and look like {scale}. The model is of log ratios, centred on 0 in each gene. To have them "
            f"{'logged and ' if scale.is_linear else ''}centred, pass a cohort of all classes as reference=, such as "
            "reference=adata."
        )
    profile, source = model.fitness.profile, "training data" if model.offsets is None else "reference cohort"
    sentences = [
        f"{fault}, and the {source} {profile.median_:.3g} and {profile.spread_:.3g}.",
        _likely_cause(scale, spread, profile),
        steps,
        _way_out(model),
    ]
    raise ValueError(" ".join(filter(None, sentences)))


def _likely_cause(scale: Scale, spread: float, profile: Profile) -> str:
    if scale.kind == "counts" and profile.scale.kind != "counts":
        return f"They look like raw counts, and those were {profile.scale}."
    if scale.is_linear and not profile.scale.is_linear:
        return "They look linear where those were logged."
    if spread * SPREAD_FACTOR < profile.spread_:
        return "They look logged once more than those, or in another unit."
    if spread > SPREAD_FACTOR * profile.spread_:
        return "They look linear where those were logged, or in another unit."
    return "They look shifted, centred or normalised in another way."


def _way_out(model: FrozenModel) -> str:
    if model.offsets is not None:
        return "Offsets shift values within one scale: pass the samples in the form that the reference cohort had."
    advice = "For another lab or platform, pass at least 10 of its samples as reference=, such as reference=adata."
    if own := step_list(model.recipe):
        return f"The model applies {own} itself: pass the values from before that. {advice}"
    return advice


def steps_note(trained: list[Record], applied: list[Record] | None) -> str:
    """Compare the steps on record. A filter or a mere note changes no value."""

    def changing(steps: list[Record]) -> list[str]:
        passive = ("filter", "as_is", "collapse", "subset")
        return [recorded_step(step) for step in steps if not step["name"].startswith(passive)]

    before, now, sentences = changing(trained), changing(applied or []), []
    if missing := ", ".join(step for step in before if step not in now):
        sentences.append(f"Steps that the training data had been through, and that are not on record here: {missing}.")
    if extra := ", ".join(step for step in now if step not in before):
        sentences.append(f"Steps on record here that the training data had not been through: {extra}.")
    return " ".join(sentences)
