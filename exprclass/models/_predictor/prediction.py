"""Call new samples a chunk at a time."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._core.matrix import Matrix
from ..._core.metrics.calls import make_calls
from ..._core.normalize.scale import Record
from .._classifiers.base import Decisions
from .checks.centers import MAX_DISTANCE
from .checks.coverage import MIN_COVERAGE
from .checks.notes import REASONS, caveats, changes_note, check_notes, no_calls, offsets_note
from .checks.profile import scrambled_together
from .checks.refusals import check_batches, check_scale, check_verdict, steps_note
from .checks.screening import Screened, Screening
from .frozen import Model


@dataclass(frozen=True, eq=False)
class Prediction:
    """What a model says of each sample."""

    decided: Decisions
    refused: np.ndarray
    """Why a check forbids a call; "" if none does."""
    in_training: np.ndarray
    checks: dict[str, np.ndarray]
    """`coverage`, `identity`, `distance` and `similarity`; with offsets also `unadjusted_call` and `changed`."""
    notes: list[str]
    caveats: list[str]


class _Placed(NamedTuple):
    """Where each sample lies after the recipe."""

    distance: np.ndarray
    similarity: np.ndarray
    """To the winning class."""
    unlike: np.ndarray
    unadjusted: np.ndarray
    """The call without any offsets."""


class _Part(NamedTuple):
    screened: Screened
    decided: Decisions
    placed: _Placed


def predict(screening: Screening[Model], obs: pd.DataFrame | None, applied: list[Record] | None = None) -> Prediction:
    """Check and decide. `applied` are the steps on record for the new values."""
    model, skipped = screening.model, screening.skipped
    check_verdict(screening)
    if not model._needs_genes:
        return _from_covariates(screening, obs)
    screening.coverage.check(screening.x, screening.var)
    screening.coverage.check_steps()
    check_batches(screening, obs)
    parts = [part for chunk in screening.x.each(partial(_chunk, screening, obs, _markers(screening))) for part in chunk]
    screened = Screened(*map(np.concatenate, zip(*(part.screened for part in parts), strict=True)))
    placed = _Placed(*map(np.concatenate, zip(*(part.placed for part in parts), strict=True)))
    decided = Decisions.concatenate([part.decided for part in parts])
    steps = steps_note(list(model.applied), applied) if model.offsets is None else ""
    check_scale(screening, screened, steps)

    calls = model._call_numbers(decided)
    failed = {
        "missing genes": screened.incomplete,
        "missing covariate": _lacks_covariates(screening, obs),
        "other scale": screened.other_scale,
        "genes scrambled": (screened.scrambled | scrambled_together(screened.identity)) & ("identity" not in skipped),
        "far from training": (placed.distance > MAX_DISTANCE) & ("distance" not in skipped),
        "unlike its class": placed.unlike & (calls >= 0) & ("similarity" not in skipped),
    }
    refused = np.select([failed[reason] for reason in REASONS], list(REASONS), "").astype(object)
    checks = {"coverage": screened.coverage, "identity": screened.identity}
    checks |= {"distance": placed.distance, "similarity": placed.similarity}
    notes = check_notes(screening, screened, refused)
    if steps and applied is not None:
        notes.append(steps)
    if model.offsets is not None:
        notes.append(offsets_note(model))
        if not model._is_published:
            calls = np.where(refused == "", calls, -1)
            checks |= {"unadjusted_call": model._names(placed.unadjusted), "changed": placed.unadjusted != calls}
            notes[-1] += f" {changes_note(placed.unadjusted, calls)}"
    return Prediction(decided, refused, screened.in_training == 1, checks, notes, caveats(model))


def _lacks_covariates(screening: Screening[Model], obs: pd.DataFrame | None) -> np.ndarray:
    covariates = screening.model.covariates
    return np.zeros(screening.x.shape[0], dtype=bool) if covariates is None else np.isnan(covariates.encode(obs)).any(1)


def _from_covariates(screening: Screening[Model], obs: pd.DataFrame | None) -> Prediction:
    """Decide with a model that uses no gene."""
    model, samples = screening.model, screening.x.samples
    genes = model._classifier_genes
    decided = model._decide_prepared(Matrix(np.broadcast_to(np.nan, (len(samples), len(genes))), samples, genes), obs)
    refused = np.where(_lacks_covariates(screening, obs), "missing covariate", "").astype(object)
    notes = ["The model uses no gene, so the values were not checked, nor training samples recognised."]
    return Prediction(
        decided, refused, np.zeros(len(samples), dtype=bool), {}, notes + no_calls(refused), caveats(model)
    )


def _markers(screening: Screening[Model]) -> np.ndarray | None:
    """Give the genes on which samples are compared with their class. None if no limit is known for those at hand."""
    model, centers = screening.model, screening.model._centers
    if centers is None or centers.min_similarity_ is None:
        return None
    present = model._classifier_genes[centers.genes_].isin(model.genes[screening.coverage.present])
    if model.offsets is not None:
        return centers.markers(present)
    markers = centers.markers()
    return markers if len(markers) and present[markers].mean() >= MIN_COVERAGE else None


def _chunk(
    screening: Screening[Model], obs: pd.DataFrame | None, markers: np.ndarray | None, block: np.ndarray, span: slice
) -> list[_Part]:
    parts = screening.parts(block, span)
    return [_part(screening, x, None if obs is None else obs.iloc[rows], markers) for x, rows in parts]


def _part(screening: Screening[Model], x: Matrix, obs: pd.DataFrame | None, markers: np.ndarray | None) -> _Part:
    model, screened, centers = screening.model, screening.screen(x.source), screening.model._centers
    usable, genes = screened.usable, model._classifier_genes
    values = np.full((len(usable), len(genes)), np.nan)
    if usable.any():
        batches = None if obs is None or model.offsets is not None else obs[usable]
        values[usable] = screening.prepared(x.take(usable), batches).dense()
    unadjusted = np.full(len(usable), -1)
    if model.offsets is not None:
        unadjusted[usable] = model._call_numbers(model._decide_prepared(Matrix(values, x.samples, genes), obs))[usable]
        values = model._adjusted(values)
    compensation = screening.coverage.compensation
    decided = compensation.model._decide_prepared(Matrix(compensation.stretched(values), x.samples, genes), obs)
    decided = Decisions(np.where(usable[:, None], decided.decision, np.nan), decided.details)

    distance = similarity = np.full(len(usable), np.nan)
    unlike = np.zeros(len(usable), dtype=bool)
    if centers is not None:
        distance = centers.distances(values)
        if markers is not None:
            own = np.arange(len(usable)), make_calls(decided.decision).winner
            marked = values[:, centers.genes_[markers]]
            similarity, unlike = centers.similarities(marked, markers)[own], centers.unlike(marked, markers)[own]
    return _Part(screened, decided, _Placed(distance, similarity, unlike, unadjusted))
