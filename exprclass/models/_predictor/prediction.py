"""Call new samples a chunk at a time, and say what was checked."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ..._core.matrix import Matrix
from ..._core.messages import counted, listed
from .._classifiers.base import Decisions
from .._steps.batches import BatchStep
from .fitness import MAX_DISTANCE
from .matching import as_names
from .model_card import recorded_step, step_list
from .profile import SPREAD_FACTOR
from .screening import Screened, Screening

_REASONS = {
    "missing genes": "too many missing values in the model's genes",
    "other scale": "on another scale than the training data",
    "genes scrambled": "with values that do not fit their genes, as after a mix-up of rows",
    "far from training": "far from every training class",
}


@dataclass(frozen=True, eq=False)
class Prediction:
    """What a model says of each sample."""

    decided: Decisions
    refused: np.ndarray
    """Why a check forbids a call; "" if none does."""
    in_training: np.ndarray
    figures: dict[str, np.ndarray]
    """`coverage`, `identity` and `distance`; with offsets also `unadjusted_call` and `changed`."""
    notes: list[str]


def predict(screening: Screening, obs: pd.DataFrame | None, applied: list[dict] | None = None) -> Prediction:
    """Check and decide. `applied` are the steps on record for the new values."""
    model, notes = screening.model, list(screening.match.notes)
    _check_verdict(screening)
    _batches(screening, obs)
    parts = [part for chunk in screening.x.each(partial(_chunk, screening, obs)) for part in chunk]
    screened = Screened(*map(np.concatenate, zip(*(part[0] for part in parts), strict=True)))
    decided = Decisions.concatenate([part[1] for part in parts])
    distance, unadjusted = (np.concatenate([part[place] for part in parts]) for place in (2, 3))
    steps = _steps_note(model.applied, applied)
    _check_scale(screening, screened, steps)

    failed = [
        screened.incomplete,
        screened.off_scale == 1,
        screened.scrambled,
        (distance > MAX_DISTANCE) & ("distance" not in screening.skipped),
    ]
    refused = np.select(failed, list(_REASONS), "").astype(object)
    figures = {"coverage": screened.coverage, "identity": screened.identity, "distance": distance}
    notes += _check_notes(screening, screened, refused) + ([steps] if steps and applied is not None else [])
    if model.offsets is not None:
        after = np.where(refused == "", model._call_numbers(decided), -1)
        before = unadjusted
        figures |= {"unadjusted_call": model._names(before), "changed": before != after}
        notes.append(
            f"Adjusted with offsets from a reference cohort of {model.n_reference:,}, which is assumed to have the "
            f"training mix of classes ({model._mix}). That changed {counted(int(np.sum(before != after)), 'call')}: "
            f"{np.sum((before != after) & (before >= 0) & (after >= 0)):,} to another class, "
            f"{np.sum((before < 0) & (after >= 0)):,} gained, {np.sum((before >= 0) & (after < 0)):,} lost."
        )
    return Prediction(decided, refused, screened.in_training == 1, figures, notes)


def _chunk(screening: Screening, obs: pd.DataFrame | None, block: np.ndarray, span: slice) -> list[tuple]:
    return [_part(screening, x, None if obs is None else obs.iloc[rows]) for x, rows in screening.parts(block, span)]


def _part(screening: Screening, x: Matrix, obs: pd.DataFrame | None) -> tuple:
    model, screened = screening.model, screening.screen(x.source)
    fit, genes = screened.fit, model._classifier_genes
    values = np.full((len(fit), len(genes)), np.nan)
    if fit.any():
        values[fit] = screening.prepared(
            x.take(fit), None if obs is None or model.offsets is not None else obs[fit]
        ).dense()
    prepared = Matrix(values, x.samples, genes)
    decided = model._decide_prepared(prepared, obs)
    unadjusted = np.where(fit, model._call_numbers(decided), -1)
    if model.offsets is not None and model.fitness is not None:
        values[:, model.fitness.centres.genes_] += model.offsets.to_numpy()
        decided = model._decide_prepared(prepared, obs)
    distance = np.full(len(fit), np.nan) if model.fitness is None else model.fitness.centres.distances(values)
    return screened, Decisions(np.where(fit[:, None], decided.decision, np.nan), decided.details), distance, unadjusted


def _check_verdict(screening: Screening) -> None:
    if screening.model._failed and "verdict" not in screening.skipped:
        raise ValueError(
            f"This model was not shown to predict better than chance (p = {screening.model.p_value:.2g} in its label "
            "permutation test), so its calls may be noise, however strong they look. "
            "To use it all the same, pass skip_checks='verdict'."
        )


def _batches(screening: Screening, obs: pd.DataFrame | None) -> pd.DataFrame | None:
    """Give the annotations for the batch steps, or None if offsets stand in for those."""
    steps = [step for step in screening.model.recipe.steps_ if isinstance(step, BatchStep)]
    if screening.model.offsets is None:
        for step in steps:
            step._codes(obs, screening.x.samples)
        return obs if steps else None
    for step in steps:
        if obs is not None and step.batch in obs and (seen := np.isin(as_names(obs[step.batch]), step.levels_)).any():
            raise ValueError(
                f"The offsets of a reference cohort are for a new lab, and {listed(screening.x.samples[seen])} are "
                f"from a batch in obs[{step.batch!r}] that the model knows. Predict those without the reference."
            )
    return None


def _check_scale(screening: Screening, screened: Screened, steps: str) -> None:
    off, fitness = screened.off_scale == 1, screening.model.fitness
    if off.sum() <= np.count_nonzero(~screened.incomplete) / 2:
        return
    median, spread = np.median(screened.median[off]), np.median(screened.spread[off])
    found = f"median {median:.3g} and spread {spread:.3g} (95th - 5th percentile)"
    if fitness is None:
        cause = f"they have {found}, and no negative value. The signature is of log ratios: take their log."
    else:
        profile = fitness.profile
        source = "training data" if screening.model.offsets is None else "reference cohort"
        if screened.whole[off].all() and not profile.whole_:
            guess = "They look like raw counts or intensities, and those were no whole numbers."
        elif spread * SPREAD_FACTOR < profile.spread_:
            guess = "They look logged once more than those, or in another unit."
        elif spread > SPREAD_FACTOR * profile.spread_ or (median > 0.5 > profile.spread_ / 2 > abs(profile.median_)):
            guess = "They look linear where those were logged, or in another unit."
        else:
            guess = "They look shifted, centred or normalised in another way."
        own = step_list(screening.model.recipe)
        cause = (
            f"they have {found}, and the {source} {profile.median_:.3g} and {profile.spread_:.3g}. {guess} "
            + " ".join(
                filter(None, [steps, own and f"The model applies {own} itself: pass the values from before that."])
            )
        )
    raise ValueError(
        f"{off.sum():,} of {counted(len(off), 'sample')} {'is' if off.sum() == 1 else 'are'} on another scale than the "
        f"model expects: {cause.strip()}{' For another lab or platform, see reference=.' * (fitness is not None)}"
    )


def _steps_note(trained: list[dict], applied: list[dict] | None) -> str:
    """Compare the steps on record. A filter or a mere note changes no value."""

    def changing(steps: list[dict]) -> list[str]:
        return [recorded_step(step) for step in steps if not step["name"].startswith(("filter", "as_is", "collapse"))]

    before, now = changing(trained), changing(applied or [])
    missing, extra = [step for step in before if step not in now], [step for step in now if step not in before]
    return " ".join(
        [f"Steps that the training data had been through, and that are not on record here: {', '.join(missing)}."]
        * bool(missing)
        + [f"Steps on record here that the training data had not been through: {', '.join(extra)}."] * bool(extra)
    )


def _check_notes(screening: Screening, screened: Screened, refused: np.ndarray) -> list[str]:
    model, notes = screening.model, []
    needed = model._weights[0]
    absent = model.genes[needed[screening.match.positions[needed] < 0]]
    if len(absent):
        notes.append(
            f"Absent: {len(absent):,} of the model's {counted(len(needed), 'gene')} ({listed(absent, 3)}). "
            f"Coverage of its weight: {screened.coverage.max():.0%}."
        )
    notes += [
        f"No call for {counted(int(n), 'sample')}: {text}."
        for reason, text in _REASONS.items()
        if (n := np.sum(refused == reason))
    ]
    if n := int(np.sum(screened.in_training == 1)):
        notes.append(f"Recognised {counted(n, 'training sample')} by the values; kept out of the figures.")
    usable = screened.fit
    blind = {"scale": screened.off_scale, "gene identity": screened.identity, "training samples": screened.in_training}
    limit = {"scale": " (beyond log against linear)" if model.fitness is not None else ""}
    unchecked = [
        name + limit.get(name, "") + ("" if n == usable.sum() else f" for {counted(n, 'sample')}")
        for name, values in blind.items()
        if (n := int(np.isnan(values[usable]).sum())) and name.split()[-1] not in screening.skipped
    ]
    if model.fitness is None:
        notes.append(f"Not checked, since the model has no training data: {', '.join([*unchecked, 'distance'])}.")
    elif unchecked:
        notes.append(f"Not checked, as these genes and training data cannot tell: {', '.join(unchecked)}.")
    if screening.skipped:
        notes.append(f"Skipped as asked: {', '.join(screening.skipped)}.")
    return notes
