"""The result that every predicting tool writes, and its metrics by role."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..._core.messages import listed
from ..._core.metrics.calls import majority_share, metrics
from ..._core.positions import padded
from ...models._classifiers.base import Decisions
from ...models._predictor.predictor import Predictor
from ...models._validation.calibration import LOWEST_THRESHOLD
from ...models._validation.probabilities import DETAILS

PREDICTING_TOOLS = ("tl.vote", "tl.classify", "tl.signature", "tl.predict")
ANY_PREDICTING_TOOL = f"{', '.join(PREDICTING_TOOLS[:-1])} or {PREDICTING_TOOLS[-1]}"
ROLES = ("cv", "held_out", "excluded", "resubstitution", "training")
ROLE_TITLES = {
    "cv": "Cross-validated",
    "held_out": "Held out",
    "resubstitution": "Resubstitution (optimistic)",
    "training": "Training samples (not scored)",
}


def calls_dataset(
    samples: pd.Index,
    rows: np.ndarray,
    decided: Decisions,
    model: Predictor,
    role: np.ndarray,
    truth: np.ndarray,
    refused: np.ndarray | None = None,
    **further: xr.Variable,
) -> xr.Dataset:
    """Build the result for all `samples` from arrays along the masked `rows`.

    `truth` holds the known classes, NaN for none. `refused` holds reasons, "" for none, that override a call.
    """
    by_sample = {**model._calls(decided, refused), "role": role.astype(object), "truth": truth.astype(object)}
    arrays: dict[str, tuple[tuple[str, ...], np.ndarray]] = {
        name: ((), padded(values, rows, "excluded" if name in ("role", "reason") else np.nan))
        for name, values in by_sample.items()
    }
    arrays["decision"] = (("group",), padded(decided.decision, rows))
    details, dims_of = dict(decided.details), {**model.estimator._details, **DETAILS}
    if "probability" in details:
        details["probability"] = np.where(np.isnan(decided.decision), np.nan, details["probability"])
        details["balanced_probability"] = np.where(
            np.isnan(by_sample["strength"]), np.nan, details["balanced_probability"]
        )
    if "survival" in details:
        # A risk score is the first decision value, which unlike a detail is the mean over repeated folds.
        called = by_sample["reason"] == ""
        details["score"] = np.where(called, decided.decision[:, 0], np.nan)
        details["survival"] = np.where(called[:, None], details["survival"], np.nan)
    if model.max_error is None:
        details.pop("min_probability", None)
    arrays |= {name: (dims_of[name], padded(values, rows)) for name, values in details.items()}
    variables = {name: xr.Variable(("sample", *dims), values, fastpath=True) for name, (dims, values) in arrays.items()}
    used = {dim for dims, _ in arrays.values() for dim in dims}
    labels = {dim: values for dim, values in model.estimator._labels(model.groups).items() if dim in used}
    return xr.Dataset(
        {**variables, "p_value": xr.Variable((), np.array(model.p_value)), **further},
        {"sample": samples, "group": model.groups, **labels},
        {"min_strength": model.min_strength, **({} if model.max_error is None else {"max_error": model.max_error})},
    )


def calls_columns(result: xr.Dataset, dtype: pd.CategoricalDtype | None = None) -> dict[str, Any]:
    """Give the copies for ``obs``."""
    variables = result.variables
    dtype = pd.CategoricalDtype(variables["group"].values) if dtype is None else dtype
    role = variables["role"].values
    measure = "score" if "survival" in variables else "strength"
    columns = {
        "": pd.Categorical(variables["call"].values, dtype=dtype),
        f"_{measure}": variables[measure].values.copy(),
        "_role": pd.Categorical(role, [name for name in ROLES if name in role]),
    }
    if "max_error" in result.attrs:
        columns["_probability"] = variables["probability"].values[np.arange(len(role)), class_numbers(result, "winner")]
    return columns


def class_numbers(result: xr.Dataset, name: str) -> np.ndarray:
    """Give a variable of classes as positions in `group`, -1 for none or for a class that the model lacks."""
    numbers = {group: number for number, group in enumerate(result.variables["group"].values.tolist())}
    return np.array([numbers.get(value, -1) for value in result.variables[name].values], dtype=int)


def role_metrics(result: xr.Dataset) -> dict[str, dict[str, float]]:
    """Score each role's samples whose true class is one of the model's. Roles are never pooled."""
    truth, winner, call = (class_numbers(result, name) for name in ("truth", "winner", "call"))
    role, strength = (result.variables[name].values for name in ("role", "strength"))
    scored = {}
    for name in ROLE_TITLES:
        if name != "training" and (known := (role == name) & (truth >= 0)).any():
            called, measured = call[known] >= 0, strength[known & ~np.isnan(strength)]
            # A sample that a check kept from the classifier is not called, and neither right nor wrong.
            decided = known & (winner >= 0) if (winner[known] >= 0).any() else known
            found = metrics(truth[decided], winner[decided], call[decided]) | {"call_rate": called.mean()}
            scored[name] = {
                "n": int(known.sum()),
                "n_called": int(called.sum()),
                "n_wrong": int((called & (call[known] != truth[known])).sum()),
                **{metric: float(value) for metric, value in found.items()},
                "majority_baseline": majority_share(truth[known]),
                "median_strength": float(np.median(measured)) if len(measured) else np.nan,
            }
    return scored


def calls_summary(result: xr.Dataset, titles: Mapping[str, str] | None = None) -> list[str]:
    """Give a line for each role."""
    role, called = result.variables["role"].values, result.variables["reason"].values == ""
    scored, lines = role_metrics(result), []
    truth = result.variables["truth"].values
    foreign = pd.notna(truth) & (class_numbers(result, "truth") < 0)
    alone = result.variables.get("batch_accuracy")
    batch = {} if alone is None else {"cv": f"; batch alone: {float(alone.values):.0%}"}
    for name, title in {**ROLE_TITLES, **(titles or {})}.items():
        n, n_called = int((role == name).sum()), int((called & (role == name)).sum())
        if known := scored.get(name):
            lines.append(
                f"{title}: {known['n_called']}/{known['n']} called, {known['n_wrong']} wrong; the winner is right in "
                f"{known['accuracy']:.0%} (largest class: {known['majority_baseline']:.0%}{batch.get(name, '')})"
                + ("." if "max_error" in result.attrs else f"; median strength {known['median_strength']:.2f}.")
            )
            n, n_called = n - int(known["n"]), n_called - int(known["n_called"])
        if n:
            unscored = "" if name == "training" else ", without a class to check against"
            lines.append(f"{title}{unscored}: {n_called}/{n} called.")
            if name != "training" and (own := foreign & (role == name)).any():
                lines[-1] += (
                    f" The model lacks the class of {own.sum()} of them ({listed(pd.unique(truth[own]))}), "
                    f"and called {(own & called).sum()} of those."
                )
    return lines


def probability_lines(model: Predictor) -> list[str]:
    """Say what the probabilities assume, and what a call needs."""
    if model.calibration is None:
        return []
    shares = model.calibration.shares[0] if model.prevalence is None else model.prevalence
    mix = ", ".join(f"{share:.0%} {group}" for group, share in zip(model.groups[:5], shares, strict=False))
    mix += ", ..." if len(shares) > 5 else ""
    source = "the training shares of the classes" if model.prevalence is None else "the given prevalence"
    lines = [f"Probabilities assume {source} ({mix}); calls count the classes as equally common."]
    if model.max_error is not None:
        threshold, bound = model.calibration.threshold[0], f"{model.max_error:.0%} of calls"
        why = (
            f". That is fixed: the training samples were too few, or too often wrong, to set one for errors in {bound}"
            if threshold == 1 - model.max_error > LOWEST_THRESHOLD
            else f", so that about {bound} at most are wrong"
        )
        lines.append(f"A call by the model needs a balanced probability of {threshold:.2f}{why}.")
    return lines
