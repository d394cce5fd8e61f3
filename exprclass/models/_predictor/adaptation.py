"""Carry a model to another lab: per-gene offsets from a cohort of that lab."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..._core.kernel.coordinates import column_means
from ..._core.messages import counted
from .fitness import probe_rows
from .profile import MIN_LENGTH, SPREAD_FACTOR, Measures, Profile
from .screening import Screening

if TYPE_CHECKING:
    from .predictor import Predictor

MIN_COHORT = 10
_MIN_VALUES = 5
_UNLIKE_MIX = 0.25


def adapt(screening: Screening) -> tuple["Predictor", list[str]]:
    """Give the model with offsets that move the cohort's mean of each gene onto the training mean, and warnings.

    From then on, scale and gene identity are checked against the cohort.
    """
    model, fitness = screening.model, screening.model.fitness
    if fitness is None:
        raise ValueError("reference= moves a cohort onto the training means, and a published model has none.")
    if model.offsets is not None:
        raise ValueError("This model has the offsets of a reference cohort already. Start from the trained model.")
    _check_size(screening.x.shape[0], "has")
    some = screening.x.take(probe_rows(np.zeros(screening.x.shape[0], dtype=int))).dense()
    probed = np.vstack([x.source[:, fitness.probes.genes_] for x, _ in screening.parts(some, slice(0, len(some)))])
    if "identity" not in screening.skipped:
        _check_identity(fitness.profile, probed)
    moved = replace(model, fitness=replace(fitness, profile=Profile().learn(probed)))
    own = replace(screening, model=moved)
    try:
        (counts, total, squares), calls = own.x.reduce(partial(_sums, own), _add)
    except ValueError as error:
        raise ValueError(f"The reference cohort does not go through the model's recipe. {error}") from None
    _check_size(int(calls.sum()), "has, after the checks,")
    counts = np.where(counts >= _MIN_VALUES, counts, np.nan)
    shift = total / counts
    if "scale" not in screening.skipped:
        _check_spread(np.sqrt(np.maximum(squares - total * shift, 0) / (counts - 1)) / fitness.centres.sd_)
    # A gene without any training value has no say in the classifier, and needs no offset.
    offsets = pd.Series(
        np.where(np.isnan(fitness.centres.mean_), 0, -shift), model._classifier_genes[fitness.centres.genes_]
    )
    adapted = replace(moved, offsets=offsets, n_reference=int(calls.sum()))
    return adapted, _mix_warning(model, calls[:-1])


def _sums(screening: Screening, block: np.ndarray, span: slice) -> tuple[np.ndarray, np.ndarray]:
    """Sum the fit samples' deviations from the training mean, and count their unadjusted calls, none last."""
    model = screening.model
    assert model.fitness is not None
    centres = model.fitness.centres
    sums, calls = np.zeros((3, len(centres.genes_))), np.zeros(len(model.groups) + 1, dtype=int)
    for x, _ in screening.parts(block, span):
        if (fit := screening.screen(x.source).fit).any():
            values = screening.prepared(x.take(fit), None)
            deviations = values.dense()[:, centres.genes_] - centres.mean_
            sums += [np.sum(~np.isnan(deviations), 0), np.nansum(deviations, 0), np.nansum(deviations**2, 0)]
            np.add.at(calls, model._call_numbers(model._decide_prepared(values)), 1)
    return sums, calls


def _add(first: tuple[np.ndarray, ...], second: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
    return first[0] + second[0], first[1] + second[1]


def _check_size(size: int, verb: str) -> None:
    if size < MIN_COHORT:
        raise ValueError(
            f"The reference cohort {verb} {counted(size, 'sample')}; at least {MIN_COHORT} are needed, or the offsets "
            "would be those of the patients and not of their lab."
        )


def _check_identity(profile: Profile, probed: np.ndarray) -> None:
    """Look for the training directions in the samples or, since a platform has its own levels, in their variation."""
    present = ~np.isnan(probed)
    centred = probed - column_means(probed)
    lengths = np.fmax(*(profile.lengths(Measures.of(values).scores, present) for values in (probed, centred)))
    if np.mean(lengths < MIN_LENGTH / 2) > 0.5:
        raise ValueError(
            "The genes of the reference cohort neither lie nor vary together as in the training data. Check that the "
            "values belong to their gene names; to go on all the same, pass skip_checks='identity'."
        )


def _check_spread(ratios: np.ndarray) -> None:
    ratios = ratios[~np.isnan(ratios)]
    if len(ratios) and not 1 / SPREAD_FACTOR <= (ratio := np.median(ratios)) <= SPREAD_FACTOR:
        raise ValueError(
            f"The reference cohort is on another scale than the training data: after the recipe, the model's genes "
            f"vary {ratio:.2g} times as much. Offsets shift values and cannot mend that. Take the same log as for the "
            "training data, or undo one too many."
        )


def _mix_warning(model: "Predictor", calls: np.ndarray) -> list[str]:
    assert model.fitness is not None
    shares = calls / max(1, calls.sum())
    if not calls.any() or np.abs(shares - model.fitness.centres.shares_).sum() / 2 <= _UNLIKE_MIX:
        return []
    return [
        f"CAUTION: without offsets, {shares.max():.0%} of the cohort's calls are '{model.groups[shares.argmax()]}'. "
        "If that is its real mix and not the lab's effect, the offsets turn right calls into wrong ones."
    ]
