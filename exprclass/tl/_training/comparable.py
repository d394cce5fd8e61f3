"""Check that stored predictors can be compared: the same outcomes, samples and folds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from ..._core.messages import counted, listed
from ..._core.options import as_list
from ..._store.predictions.calls import ANY_PREDICTING_TOOL
from ..._store.predictions.scored import is_risk_score, scored_rows
from ..._store.results import load
from ..._store.run import Run

Results = Mapping[str, xr.Dataset]


def comparable_results(adata: AnnData, keys: Sequence[str], key_added: str) -> Results:
    """Load results that are all classifiers' or all risk scores'."""
    keys = as_list(keys)
    if len(set(keys)) < max(len(keys), 2):
        raise ValueError(f"keys must name at least two results, each once, and it names {listed(keys)}.")
    if key_added in keys:
        raise ValueError(f"key_added={key_added!r} would replace a result that is compared. Choose another.")
    results = {key: load(adata, key, ["role"], f"tl.risk_score, {ANY_PREDICTING_TOOL}") for key in keys}
    risk_scores = [key for key, result in results.items() if is_risk_score(result)]
    if risk_scores and len(risk_scores) < len(keys):
        raise ValueError(f"Risk scores ({listed(risk_scores)}) cannot be compared with predictors of classes.")
    if not risk_scores:
        results = {key: load(adata, key, ["decision", "truth"], ANY_PREDICTING_TOOL) for key in keys}
    return results


def shared_samples(run: Run, results: Results, role: str) -> np.ndarray:
    """Mask the samples to compare on, and refuse results that differ in them or in their outcomes."""
    (first_key, first), *others = results.items()
    rows, names = scored_rows(first, role), run.adata.obs_names
    for key, result in others:
        if (differ := scored_rows(result, role) != rows).any():
            raise ValueError(
                f"{first_key!r} and {key!r} were not tested on the same samples: only one of them has "
                f"{listed(names[differ], 3)} as {role!r}. Run both with the same train=, groups= and mask_obs=."
            )
        for outcome in ("time", "event") if is_risk_score(first) else ("truth",):
            if (differ := first[outcome].values[rows] != result[outcome].values[rows]).any():
                raise ValueError(
                    f"{first_key!r} and {key!r} predict different outcomes: they disagree on the {outcome} of "
                    f"{listed(names[rows][differ], 3)}. Compare results for the same columns of obs."
                )
    predicted = rows.copy()
    for result in results.values():
        values = result["score" if is_risk_score(result) else "decision"].values
        predicted &= ~np.isnan(values.reshape(len(rows), -1)).any(axis=1)
    if not predicted.any():
        raise ValueError(f"No sample with the role {role!r} has a prediction from all of {listed(results)}.")
    if n_lost := int((rows & ~predicted).sum()):
        run.remarks.append(f"Left out: {counted(n_lost, 'sample')} without a prediction from every result.")
    return predicted


def shared_folds(results: Results, rows: np.ndarray) -> np.ndarray:
    """Give the masked samples' folds, and refuse results that differ in them."""
    folds = {}
    for key, result in results.items():
        if "fold" not in result:
            raise ValueError(f"The result {key!r} does not record its folds. Run {result.attrs['function']} again.")
        folds[key] = pd.factorize(result["fold"].values[rows])[0]
    (first_key, first), *others = folds.items()
    for key, fold in others:
        if not np.array_equal(fold, first):
            params, n_folds = results[first_key].attrs["params"], first.max() + 1
            cv = "'loo'" if n_folds == len(first) else n_folds
            raise ValueError(
                f"{first_key!r} and {key!r} were cross-validated on different folds. Run {key!r} again with cv={cv}, "
                f"rng={params.get('rng')} and the cv_groups= of {first_key!r}, or give both the same splitter."
            )
    return first


def shared_units(results: Results, rows: np.ndarray) -> np.ndarray | None:
    """Give the patients, or whatever else kept samples together in a result's folds."""
    recorded = (result["unit"].values[rows] for result in results.values() if "unit" in result)
    return next((units for units in recorded if (units >= 0).all()), None)


def adds_only_genes(smaller: xr.Dataset, larger: xr.Dataset) -> bool:
    """Tell whether one model has covariates alone, and the other the same covariates and genes."""
    without, with_genes = (result.attrs["params"] for result in (smaller, larger))
    first, second = (set(as_list(params.get("covariates") or None)) for params in (without, with_genes))
    return bool(first) and first == second and _n_genes(without) == 0 and _n_genes(with_genes) != 0


def _n_genes(params: Mapping[str, Any]) -> object:
    model = params.get("model")
    if params.get("n_genes") is None and isinstance(model, Mapping):
        return model["params"].get("n_genes")
    return params.get("n_genes")
