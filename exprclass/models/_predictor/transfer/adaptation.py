"""Carry a model to another lab or platform: each gene's offset, and if need be its gain, from a cohort of that lab."""

from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ...._core.kernel.coordinates import column_means
from ...._core.matrix import Matrix
from ...._core.messages import counted
from ...._core.positions import evenly_masked
from ..checks.baseline import Baseline
from ..checks.centers import ClassCenters
from ..checks.profile import PROFILED_SAMPLES, Measures, Profile, scrambled_together, usual_samples, usual_scale
from ..checks.refusals import BACKWARDS
from ..checks.screening import Screening
from ..frozen import Model
from .cohorts import centered_on_itself, is_other_spread, match_classes, published_centers
from .platforms import for_other_kind, is_other_kind

MIN_COHORT = 10
_LEAST_READ, _MOST_VALUES = 500, 2**23
_SHARED_GENES = 0.9
_UNLIKE_MIX = 0.15


def adapt(screening: Screening[Model]) -> tuple[Model, list[str]]:
    """Give the model with offsets that move the cohort's classes onto the training classes, and what was done.

    From then on, scale and gene identity are checked against the cohort.
    """
    screening, notes = replace(screening, is_reference=True), []
    model = screening.model
    if model.offsets is not None:
        raise ValueError("This model has the offsets of a reference cohort already. Start from the trained model.")
    if not model._needs_genes:
        return model, []
    if model._is_published and not model._expects_centered:
        raise ValueError(
            "reference= moves a cohort onto the training means, and this published model has none: its values are not "
            "centred. Leave reference= out."
        )
    _check_size(screening.x.shape[0], "has")
    screening.coverage.check(screening.x, screening.var)
    own_genes = usual_samples(_some(screening))
    some = Matrix.of(screening.match.take(own_genes), genes=model.genes)
    _check_cohort(screening, some.source)
    if other_kind := is_other_kind(model, scale := usual_scale(own_genes)):
        model, note = for_other_kind(model, some, scale)
        notes.append(note)
    rescale = other_kind
    if model.fitness is None:
        baseline = Baseline.unlabelled(some.source)
    else:
        baseline = replace(model.fitness, profile=Profile().learn(some.source[:, model.fitness.checked.genes_]))
        if not (scale.is_linear or any(step.any_scale for step in model.recipe.steps_)):
            # Most of these genes are no markers, so their spread does not depend on the cohort's mix of classes.
            rescale |= is_other_spread(
                model.fitness.profile.sd_ / np.where(baseline.profile.sd_ > 0, baseline.profile.sd_, np.nan)
            )
    used = np.arange(len(model.genes)) if baseline.centers is None else baseline.centers.genes_
    genes = model._classifier_genes[used]
    model = replace(model, fitness=baseline, offsets=pd.Series(0.0, genes))
    values = _prepared_cohort(replace(screening, model=model), used)
    _check_size(len(values), "has, after the checks,")
    check_mix = "mix" not in screening.skipped
    if baseline.centers is None:
        offsets, remarks = published_centers(model, values, check_mix)
        return replace(model, offsets=pd.Series(offsets, genes), n_reference=len(values)), notes + remarks
    self_centered = scale.kind == "centered" and centered_on_itself(screening.x)
    moved = match_classes(model, values, self_centered=self_centered, rescale=rescale, check=check_mix)
    centers = _with_cohorts_similarity(baseline.centers, values * moved.gains + moved.offsets)
    return replace(
        model,
        fitness=replace(baseline, centers=centers),
        offsets=pd.Series(moved.offsets, genes),
        gains=None if np.all(moved.gains == 1) else pd.Series(moved.gains, genes),
        n_reference=len(values),
        reference_shares=moved.shares.tolist(),
    ), notes


def adapt_if_needed(screening: Screening[Model]) -> tuple[Model, list[str]]:
    """Let the samples be their own reference where nothing else can be meant. Otherwise give the model as it is."""
    model, n_samples = screening.model, screening.x.shape[0]
    if model.offsets is not None or not model._needs_genes:
        return model, []
    if model.center is not None:
        if n_samples < MIN_COHORT:
            raise ValueError(
                f"These centroids need each gene centred, and {counted(n_samples, 'sample')} cannot give its centre. "
                f"Pass at least {MIN_COHORT} samples of the same platform, of all classes, as reference=."
            )
        return adapt(screening)
    if model._is_published or n_samples < MIN_COHORT or "scale" in screening.skipped:
        return model, []
    assert model.fitness is not None
    assert model.fitness.centers is not None
    trained, scale = model.fitness.profile.scale, usual_scale(_some(screening))
    if trained.is_counts != scale.is_counts and is_other_kind(model, scale) and _is_other_platform(screening):
        adapted, notes = adapt(screening)
        return adapted, ["The samples are from another platform, so they are their own reference cohort.", *notes]
    if scale.kind == "centered" and "mix" not in screening.skipped and _fits_as_centered(screening):
        adapted, notes = adapt(screening)
        if np.abs(np.array(adapted.reference_shares) - model.fitness.centers.shares_).sum() / 2 > _UNLIKE_MIX:
            return adapted, ["The samples were centred on themselves, with another mix of classes than in training."]
    return model, []


def _some(screening: Screening[Model]) -> np.ndarray:
    return screening.x.take(evenly_masked(screening.x.shape[0], PROFILED_SAMPLES)).dense()


def _is_other_platform(screening: Screening[Model]) -> bool:
    """Tell another platform, which has other genes, from the same values in the wrong form."""
    shared = int(np.count_nonzero(replace(screening, is_reference=True).match.positions >= 0))
    return not screening.model.applied and shared < _SHARED_GENES * max(
        screening.x.shape[1], len(screening.model.genes)
    )


def _fits_as_centered(screening: Screening[Model]) -> bool:
    """Tell whether the samples were centred on themselves, and would otherwise pass the checks."""
    if screening.model.recipe.obs_columns or not centered_on_itself(screening.x):
        return False
    screened = screening.screen(screening.match.take(_some(screening)))
    return np.sum(screened.usable & ~screened.scrambled & ~scrambled_together(screened.identity)) >= MIN_COHORT


def _prepared_cohort(screening: Screening[Model], used: np.ndarray) -> np.ndarray:
    """Give the `used` columns after the recipe, for the samples that pass the checks; of a huge cohort, for a part."""
    x = screening.x
    rows = evenly_masked(x.shape[0], max(_LEAST_READ, _MOST_VALUES // len(used)))
    screening = replace(screening, x=x.take(rows))
    screening.coverage.check_steps()
    try:
        chunks = screening.x.each(partial(_prepared_chunk, screening, used))
        values = np.vstack([np.empty((0, len(used))), *(part for chunk in chunks for part in chunk)])
    except ValueError as error:
        raise ValueError(f"The reference cohort does not go through the model's recipe. {error}") from None
    # An imputer has filled in the genes that the platform lacks.
    absent = screening.model.genes[screening.match.positions < 0]
    values[:, screening.model._classifier_genes[used].isin(absent)] = np.nan
    return values


def _prepared_chunk(screening: Screening[Model], used: np.ndarray, block: np.ndarray, span: slice) -> list[np.ndarray]:
    parts = []
    for x, _ in screening.parts(block, span):
        screened = screening.screen(x.source)
        if (sound := screened.usable & ~screened.scrambled).any():
            parts.append(screening.prepared(x.take(sound), None).dense()[:, used])
    return parts


def _with_cohorts_similarity(centers: ClassCenters, adjusted: np.ndarray) -> ClassCenters:
    """Lower the limits of similarity by as much as the platform makes all samples less like their class."""
    if centers.min_similarity_ is None or centers.typical_similarity_ is None:
        return centers
    markers = centers.markers(~np.isnan(adjusted).all(axis=0))
    best = np.nan_to_num(centers.similarities(adjusted[:, markers], markers)).max(axis=1)
    lowered = copy(centers)
    lowered.min_similarity_ = centers.min_similarity_ * min(1, np.median(best) / max(centers.typical_similarity_, 1e-9))
    return lowered


def _check_size(size: int, verb: str) -> None:
    if size < MIN_COHORT:
        raise ValueError(
            f"The reference cohort {verb} {counted(size, 'sample')}; at least {MIN_COHORT} are needed, or the offsets "
            "would be those of the patients and not of their lab."
        )


def _check_cohort(screening: Screening[Model], values: np.ndarray) -> None:
    """Refuse what no offset mends: values that run backwards, or that do not belong to their genes."""
    baseline = screening.model.fitness
    values = values if baseline is None else values[:, baseline.checked.genes_]
    means = Measures.of(np.where(np.isnan(values).all(axis=0), np.nan, column_means(values))[None])
    backwards = means.like_cycles if baseline is None else baseline.profile.runs_backwards(means, least_contrast=0.6)
    if backwards[0] and "scale" not in screening.skipped:
        raise ValueError(f"In the reference cohort, {BACKWARDS}")
    if baseline is None or "identity" in screening.skipped:
        return
    # A platform has its own levels, so the training directions may show only in the samples' variation.
    raw, centered = Measures.of(values), Measures.of(values - column_means(values))
    lengths = np.fmax(baseline.profile.lengths(raw), baseline.profile.lengths(centered))
    if np.mean(lengths < np.maximum(baseline.profile.least_lengths(raw) / 2, 11)) > 0.6:
        raise ValueError(
            "The genes of the reference cohort neither lie nor vary together as in the training data. Check that the "
            "values belong to their gene names; to go on all the same, pass skip_checks='identity'."
        )
