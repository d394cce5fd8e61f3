"""Validate a classifier, fit it, predict the held-out samples and store all that: the body of each predicting tool."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from anndata import AnnData

from ..._core.messages import counted
from ..._core.options import check_range
from ..._store.calls import calls_columns, calls_dataset, calls_summary
from ..._store.expression import Labelled
from ..._store.inputs import categories, level_codes
from ..._store.run import Run
from ...models._classifiers.base import Classifier, Decisions
from ...models._classifiers.foreign import seeded_recipe, why_not_archived
from ...models._predictor.predictor import ALPHA, Predictor
from ...models._validation.driver import Validation, Verdict
from ...models._validation.folds import Splitter
from .leaks import check_leaks


def validation_of(
    run: Run,
    data: Labelled,
    model: Classifier,
    *,
    cv: Any,
    cv_groups: str | None,
    n_repeats: int,
    n_jobs: int | None,
    held_out: bool = True,
) -> Validation:
    """Set the driver up on the training samples, unless the object's records show that the classes have leaked.

    `held_out` says whether the tool also scores the other samples.
    """
    tested = data.in_object(np.where(data.train, cv is not None, held_out & (data.labels >= 0)))
    run.notes += check_leaks(run, data.x.genes, tested, model) if tested.any() else []
    units = level_codes(run.adata, cv_groups, data.in_object(data.train), "cv_groups")
    model = model._for_call(data.groups, run.seed)
    recipe, obs = seeded_recipe(data.recipe, run.seed), None if data.obs is None else data.obs[data.train]
    splitter = Splitter(cv, run.seed, units, n_repeats)
    x, groupby = data.x.take(data.train), run.params["groupby"]
    return Validation(model, recipe, x, obs, data.groups, splitter, n_jobs, groupby)


def train_and_store(
    run: Run,
    data: Labelled,
    validation: Validation,
    *,
    min_strength: float,
    n_perms: int | str,
    strata: str | None,
    role: str = "cv",
    remarks: Callable[[xr.Dataset, Predictor], list[str]] | None = None,
) -> AnnData | None:
    """Give training samples their cross-validated call, and the others that of the model fitted on all of those.

    `role` is that of the training samples. `remarks` gives further lines for the summary.
    """
    min_strength = check_range("min_strength", min_strength, 0, np.inf)
    labels, cross_validates = data.labels[data.train], validation.splitter.cv is not None
    if not cross_validates and data.train.all():
        raise ValueError("With cv=None only held-out samples get a call, and there are none. Choose some with train=.")
    if not cross_validates and n_perms not in ("auto", 0):
        raise ValueError("Permutations rerun the cross-validation, and cv=None has none. Drop n_perms=, or give cv=.")
    if cross_validates:
        folds = validation.folds(labels)
        stratum = level_codes(run.adata, strata, data.in_object(data.train), "strata")
        permutations = validation.permutations(labels, validation.n_permutations(n_perms, folds), stratum)
    estimator = validation.tuned(labels)
    facts = {"min_strength": min_strength, "groupby": run.params["groupby"], "applied": data.applied}
    model = Predictor._trained(estimator, validation.recipe, validation.x, validation.obs, labels, data.groups, **facts)
    parts, verdict, roles = [], Verdict(np.nan, {}), np.where(data.train, "excluded", "held_out").astype(object)
    if cross_validates:
        parts.append(validation.decide(labels[None], folds, details=True)[0])
        verdict = validation.verdict(labels, folds, parts[0].decision, permutations, min_strength)
        roles[np.flatnonzero(data.train)[folds.test.any(axis=0)]] = role
    model = replace(model, p_value=verdict.p_value, n_perms=verdict.n)
    if not data.train.all():
        parts.append(model._decide(data.x.take(~data.train), None if data.obs is None else data.obs[~data.train]))

    result = _result(run, data, model, Decisions.concatenate(parts), roles, cross_validates)
    if permuted := verdict.permuted:
        result.update({f"permuted_{name}": xr.Variable("permutation", values) for name, values in permuted.items()})
    result.attrs["cv"] = validation.splitter.describe(len(labels))
    lines = [
        _verdict_line(verdict) if cross_validates else "No verdict: the training samples were not cross-validated."
    ]
    lines += calls_summary(result, {"cv": f"Cross-validated ({result.attrs['cv']})"})
    if validation.tunes:
        result.attrs["n_genes"] = count = estimator.get_params()["n_genes"]
        lines.append(f"An inner loop chose {counted(count, 'gene')} for the model; every fold made its own choice.")
    if no_model := why_not_archived(estimator, validation.recipe):
        result.attrs["no_model"] = no_model
    lines += remarks(result, model) if remarks else []
    run.notes += _shared_groups(run, data)
    return run.store(
        result,
        "\n  ".join(lines),
        obs=calls_columns(result, data.dtype),
        model=None if no_model else model.to_dataset(),
    )


def _result(
    run: Run, data: Labelled, model: Predictor, decided: Decisions, roles: np.ndarray, cross_validates: bool
) -> xr.Dataset:
    """Build the result from the decisions on the training samples, if there are any, and then on the others."""
    rows = data.rows
    if not cross_validates:
        rows, roles = rows & ~data.in_object(data.train), roles[~data.train]
    elif not data.train.all():
        decided = decided[np.argsort(np.argsort(~data.train, kind="stable"))]
    classes = categories(run.adata, run.params["groupby"]).codes[rows]
    truth = np.append(data.dtype.categories.to_numpy(dtype=object), np.nan)[classes]
    untested = np.where(roles == "excluded", "in no test fold", "")
    return calls_dataset(run.adata.obs_names, rows, decided, model, roles, truth, untested)


def _shared_groups(run: Run, data: Labelled) -> list[str]:
    if (name := run.params.get("cv_groups")) is None:
        return []
    units = categories(run.adata, name).codes[data.rows]
    n_shared = int(np.isin(units[~data.train], units[data.train]).sum())
    return [f"training samples share their {name!r} with {counted(n_shared, 'held-out sample')}"] if n_shared else []


def _verdict_line(verdict: Verdict) -> str:
    if np.isnan(verdict.p_value):
        return "No verdict: the labels were not permuted (n_perms=100 would), and strength alone is no evidence."
    n = verdict.n
    if 1 / (n + 1) > ALPHA:
        return f"No verdict: {n} label permutations are too few to reach p = {ALPHA} (p = {verdict.p_value:.2g})."
    outcome = "Predicts better than chance" if verdict.p_value <= ALPHA else "NOT shown to predict better than chance"
    return f"{outcome} (p = {verdict.p_value:.2g}, {n:,} label permutations)."
