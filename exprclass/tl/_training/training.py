"""Validate a classifier, fit it, predict the held-out samples and store all that: the body of each predicting tool."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import xarray as xr
from anndata import AnnData

from ..._core.messages import counted
from ..._core.options import check_count, check_range
from ..._core.positions import padded
from ..._store.predictions.calls import calls_columns, calls_dataset, calls_summary, probability_lines
from ..._store.reading.inputs import categories
from ...models._classifiers.base import Decisions, StackedClassifier
from ...models._classifiers.foreign import declared
from ...models._predictor.archive import why_not_archived
from ...models._predictor.predictor import Predictor
from ...models._validation.calibration import Calibration, fit_calibration
from ...models._validation.folds import Folds
from ...models._validation.probabilities import calibrated, class_shares
from ...models._validation.verdict import Verdict
from .guarded import Guarded, NPerms

MaxError = float | Literal["auto"] | None

_MAX_ERROR = 0.1
_CALIBRATIONS = 10
"""More folds than this share their calibrations."""


@dataclass(frozen=True)
class CallRule:
    """When a winner is called."""

    min_strength: float
    max_error: float | None

    @classmethod
    def of(cls, model: StackedClassifier, min_strength: float | None, max_error: MaxError) -> "CallRule":
        """Take the limits that the user gave; without any, the model's own."""
        own = declared(model).min_strength
        if isinstance(max_error, str) and max_error == "auto":
            error = _MAX_ERROR if own is None and min_strength is None else None
        else:
            error = None if max_error is None else check_range("max_error", max_error, 0.001, 0.5)
        if min_strength is None:
            min_strength = (own or 0.0) if error is None else 0.0
        return cls(check_range("min_strength", min_strength, 0, np.inf), error)


def train_and_store(
    study: Guarded,
    rule: CallRule,
    *,
    n_perms: NPerms,
    prevalence: Mapping[Any, float] | None = None,
    role: str = "cv",
    remarks: Callable[[xr.Dataset, Predictor], list[str]] | None = None,
) -> AnnData | None:
    """Give training samples their cross-validated call, and the others that of the model fitted on all of those.

    `role` is that of the training samples. `remarks` gives further lines for the summary.
    """
    run, data, validation, labels = study.run, study.data, study.validation, study.labels
    shares, folds = class_shares(prevalence, data.groups), check_folds(study, n_perms)
    recenter = validation.model._recenters(labels)
    nested = recenter or rule.max_error is not None

    def calibrate(scores: np.ndarray) -> Calibration:
        return fit_calibration(scores, labels, max_error=rule.max_error, recenter=recenter)

    model = study.fit(min_strength=rule.min_strength, max_error=rule.max_error, prevalence=shares)
    if folds is None:
        raw, decided = None, None
        calibration = calibrate(validation.inner_decisions(labels, np.ones((1, len(labels)), dtype=bool)))
    else:
        found = validation.decide(labels[None], folds, details=True)[0]
        raw, (train, sets) = found.decision, folds.pooled(_CALIBRATIONS)
        # Where calls do not depend on the calibration, the other folds' decision values save an inner loop.
        scores = validation.inner_decisions(labels, train) if nested else np.where(train[..., None], raw, np.nan)
        calibrations = calibrate(np.concatenate([scores, raw[None]]))
        decided, calibration = (
            calibrated(found, calibrations, sets, shares),
            Calibration(*(p[-1:] for p in calibrations)),
        )
    verdict, verdict_line = study.verdict(folds, n_perms, None if nested else rule.min_strength, raw)
    whole = np.bincount(labels)[None] / len(labels)
    model = replace(model, calibration=calibration._replace(shares=whole))
    result, model = results_of(study, model, folds, decided, verdict, role)

    lines = [verdict_line, *calls_summary(result, {"cv": f"Cross-validated ({result.attrs['cv']})"})]
    lines += probability_lines(model) if rule.max_error is not None or prevalence is not None else []
    lines += tuning_lines(study, result)
    lines += remarks(result, model) if remarks else []
    archive = archive_of(study, model, result)
    return run.store(result, "\n  ".join(lines), obs=calls_columns(result, data.dtype), model=archive)


def check_folds(study: Guarded, n_perms: NPerms) -> Folds | None:
    """Give the folds, or None for ``cv=None``."""
    if n_perms != "auto":
        check_count("n_perms", n_perms, 0)
    if study.validation.splitter.cv is not None:
        return study.folds()
    if n_perms not in ("auto", 0):
        raise ValueError("Permutations rerun the cross-validation, and cv=None has none. Drop n_perms=, or give cv=.")
    return None


def results_of(
    study: Guarded,
    model: Predictor,
    folds: Folds | None,
    decided: Decisions | None,
    verdict: Verdict,
    role: str = "cv",
) -> tuple[xr.Dataset, Predictor]:
    """Join the training samples' cross-validated decisions with the model's on the others, and give it its verdict."""
    run, data = study.run, study.data
    model = replace(model, p_value=verdict.p_value, n_perms=verdict.n, notes=list(dict.fromkeys(run.notes)))
    tested = np.zeros(len(data.train), dtype=bool) if folds is None else padded(folds.tested, data.train)
    roles = np.where(tested, role, np.where(data.train, "excluded", "held_out")).astype(object)
    kept = ~data.train if decided is None else np.ones(len(roles), dtype=bool)
    parts = [] if decided is None else [decided]
    if not data.train.all():
        parts.append(model._decide(data.x.take(~data.train), study.annotations(~data.train)))
    elif decided is None:
        # No sample is called. One stands in for the shapes of what would be said of each.
        first = np.arange(len(roles)) == 0
        parts.append(model._decide(data.x.take(first), study.annotations(first))[:0])
    joined = Decisions.concatenate(parts)
    if len(parts) > 1:
        joined = joined[np.argsort(np.argsort(~data.train, kind="stable"))]
    rows, groupby = data.in_object(kept), run.params.get("groupby")
    classes = np.full(rows.sum(), -1) if groupby is None else categories(run.adata, groupby).codes[rows]
    truth = np.append(data.dtype.categories.to_numpy(dtype=object), np.nan)[classes]
    untested = np.where(roles[kept] == "excluded", "in no test fold", "")

    variables = {f"permuted_{name}": xr.Variable("permutation", values) for name, values in verdict.permuted.items()}
    if folds is not None:
        variables["fold"] = xr.Variable("sample", padded(folds.numbers, data.in_object(data.train)))
    if study.design.units is not None:
        variables["unit"] = xr.Variable("sample", padded(study.design.units.astype(int), data.in_object(data.train)))
    if not np.isnan(study.design.batch_accuracy):
        variables["batch_accuracy"] = xr.Variable((), study.design.batch_accuracy)
    result = calls_dataset(run.adata.obs_names, rows, joined, model, roles[kept], truth, untested, **variables)
    if study.withheld:
        result.attrs["withheld"] = study.withheld
    result.attrs["cv"] = study.validation.splitter.describe(len(study.labels))
    result.attrs["n_train"] = len(study.labels)
    return result, model


def tuning_lines(study: Guarded, result: xr.Dataset) -> list[str]:
    """Record what an inner loop chose for the final model, and say it."""
    settings = study.validation.final_settings(study.labels)
    result.attrs |= settings
    chosen = [
        f"{name}={value!r}" if name != "n_genes" else "all genes" if value is None else counted(value, "gene")
        for name, value in settings.items()
    ]
    return (
        [f"An inner loop chose {' and '.join(chosen)} for the model; every fold made its own choice."] if chosen else []
    )


def archive_of(study: Guarded, model: Predictor, result: xr.Dataset) -> xr.Dataset | None:
    """Give the model as it is stored, or note in the result why it cannot be."""
    some = study.data.train & (np.cumsum(study.data.train) <= 8)
    if reason := why_not_archived(model, study.data.x, some, study.annotations(some)):
        result.attrs["no_model"] = f"{reason}. To call new samples, put them into the same object without a label"
        return None
    return model.to_dataset()
