"""How well a predictor did."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._core.messages import listed, suggestion
from .._core.metrics.estimates import Estimate, auc, mean_auc
from .._core.metrics.rates import class_outcomes, exact_interval
from .._store.docs import documented
from .._store.history import calls
from .._store.predictions.calls import ANY_PREDICTING_TOOL, PREDICTING_TOOLS, class_numbers, role_metrics
from .._store.predictions.scored import CAVEATS, HELD_OUT, Scored, concordance, is_risk_score, scored_rows
from .._store.results import load, result_keys

NO_CALL = "no call"


def latest_key(adata: AnnData, key: str | None, tools: Collection[str] = (*PREDICTING_TOOLS, "tl.risk_score")) -> str:
    """Give the key, or else that of the latest result of these tools."""
    if key is not None:
        return key
    keys = [call["key"] for call in calls(adata) if call["function"] in tools]
    return next((name for name in reversed(keys) if name in result_keys(adata)), "classify")


def predictor_result(adata: AnnData, key: str | None) -> tuple[str, xr.Dataset]:
    """Load the calls of classes under a key, or else the latest ones."""
    key = latest_key(adata, key, PREDICTING_TOOLS)
    result = load(adata, key, ["call"], ANY_PREDICTING_TOOL)
    if is_risk_score(result):
        raise ValueError(
            f"The result {key!r} holds risk scores, and this needs classes. See pl.survival for its groups."
        )
    return key, result


def risk_result(adata: AnnData, key: str | None) -> xr.Dataset | None:
    """Load the result under a key, or else the latest predictor's, if it holds risk scores with their outcomes."""
    key = latest_key(adata, key)
    return result if is_risk_score(result := load(adata, key)) else None


def predictor_results(adata: AnnData, key: str | Sequence[str] | None) -> dict[str, xr.Dataset]:
    """Do `predictor_result` for one key or several."""
    keys = [key] if key is None or isinstance(key, str) else list(key)
    if not keys:
        raise ValueError("key names no result. Give at least one.")
    return dict(predictor_result(adata, name) for name in keys)


def scored_roles(key: str, result: xr.Dataset) -> dict[str, dict[str, float]]:
    """Give the metrics of each role, and refuse a result that has none."""
    if not (rows := role_metrics(result)):
        raise _unscored(key)
    return rows


@documented
def performance(
    adata: AnnData, key: str | None = None, *, by_class: bool = False, positive: Any = None
) -> pd.DataFrame:
    """Give a predictor's metrics, a row for each role. Roles are never pooled.

    Parameters
    ----------
    key
        The name under which the result is stored. By default the latest predictor's.
    by_class
        Give a row for each role and class, with that class's metrics against the rest.
    positive
        Add the metrics of this class against the rest.

    Returns
    -------
    The rows ``cv`` and ``held_out``, on the samples of the model's classes, and ``permuted``: the mean over the
    cross-validations with permuted labels. `accuracy`, `balanced_accuracy`, `sensitivity`, `specificity` and
    `precision` count every sample's winner; names that end in ``_called`` count only the calls. `majority_baseline`
    is the accuracy of always naming the largest class. `auc` is that of a class's decision value against the rest;
    without `positive`, the mean over the classes. `log_loss` and `brier_score` judge the probabilities; lower is
    better. Names that end in ``_lower`` and ``_upper`` are 95% limits: DeLong's for the AUC, and otherwise exact. Only
    held-out samples get those: cross-validated calls are not independent of each other.

    A risk score has `n`, `n_events` and Harrell's `concordance` instead.

    If the result has a caveat, the column `note` holds it, so that it stays with the table when that is saved.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.vote(adata, "diagnosis", recipe="golub1999", rng=0)
    >>> ec.get.performance(adata, "vote")[["n", "n_called", "n_wrong"]].loc["cv"].astype(int).tolist()
    [38, 36, 0]
    >>> float(ec.get.performance(adata, "vote", positive="AML").loc["cv", "sensitivity_called"])
    1.0
    """
    if (risk := risk_result(adata, key)) is not None:
        if by_class or positive is not None:
            raise ValueError("A risk score has no classes: leave by_class= and positive= out.")
        return _table(risk, _risk_rows(risk), "role")
    key, result = predictor_result(adata, key)
    rows: dict[Any, dict[str, float]] = scored_roles(key, result)
    groups = result["group"].values.tolist()
    numbers = range(len(groups)) if positive is None else [class_number(groups, positive)]
    roles = {role: _Role(result, role) for role in rows}
    if by_class:
        rows = {(role, groups[n]): own.counts(n) | own.rates(n) for role, own in roles.items() for n in numbers}
    else:
        for role, own in roles.items():
            rows[role] |= own.overall() | ({} if positive is None else own.rates(numbers[0]))
        rows |= _permuted(result, rows)
    return _table(result, rows, ["role", "group"] if by_class else "role")


def _table(result: xr.Dataset, rows: dict[Any, dict[str, float]], index: str | list[str]) -> pd.DataFrame:
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows)).set_names(index))
    limits = table.columns.str.endswith(("_lower", "_upper"))
    table = table[[*table.columns[~limits], *table.columns[limits]]]
    if "note" in result.attrs:
        table = table.assign(note=result.attrs["note"])
    table.attrs = _caveats(result)
    return table.astype({name: "Int64" for name in ("n", "n_called", "n_wrong", "n_events") if name in table})


def _risk_rows(result: xr.Dataset) -> dict[str, dict[str, float]]:
    rows: dict[str, dict[str, float]] = {}
    for role in ("cv", HELD_OUT):
        if (own := scored_rows(result, role)).any():
            estimate = concordance(result, own)
            rows[role] = {"n": own.sum(), "n_events": result["event"].values[own].sum(), "concordance": estimate.value}
            if role == HELD_OUT:
                rows[role] |= zip(("concordance_lower", "concordance_upper"), estimate.limits(0, 1), strict=True)
    if not rows:
        raise ValueError("This risk score was tested on no patient. Fit it with a cv=, or hold some out with train=.")
    return rows | _permuted(result, rows)


@documented
def confusion(
    adata: AnnData, key: str | None = None, *, role: str | None = None, winners: bool = False
) -> pd.DataFrame:
    """Count a predictor's calls by true class, for the samples of one role.

    Parameters
    ----------
    key
        The name under which the result is stored. By default the latest predictor's.
    role
        ``"cv"`` or ``"held_out"``. By default the held-out samples, if any has a known class.
    winners
        Count each sample's winner, however weak, instead of its call.

    Returns
    -------
    A row for each true class, and a column for each of the model's classes and for ``"no call"``. Classes that the
    model has never seen come last. The name of the columns says which role was counted.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.vote(adata, "diagnosis", recipe="golub1999", n_perms=0)
    >>> ec.get.confusion(adata, "vote").loc["AML"].to_dict()
    {'ALL': 0, 'AML': 10, 'no call': 1}
    """
    key, result = predictor_result(adata, key)
    truth, roles = result["truth"].values, result["role"].values
    known = pd.notna(truth) & ~np.isin(roles, ("excluded", "training"))
    if not (present := sorted(set(roles[known]))):
        raise _unscored(key)
    role = role or (HELD_OUT if HELD_OUT in present else present[0])
    if role not in present:
        raise ValueError(f"No sample of {key!r} with a known class has the role {role!r}. Use {listed(present)}.")
    counted, groups = known & (roles == role), result["group"].values.tolist()
    classes = pd.Index([*groups, *sorted(set(truth[counted]) - set(groups), key=str)], dtype=object, name="truth")
    counts, what = np.zeros((len(classes), len(groups) + 1), dtype=int), "winner" if winners else "call"
    np.add.at(counts, (classes.get_indexer(truth[counted]), class_numbers(result, what)[counted]), 1)
    last = f"({NO_CALL})" if NO_CALL in groups else NO_CALL
    table = pd.DataFrame(counts, classes, pd.Index([*groups, last], dtype=object, name=f"{what} ({role})"))
    table.attrs = {"role": role, **_caveats(result)}
    return table


def _caveats(result: xr.Dataset) -> dict[Hashable, str]:
    return {name: result.attrs[name] for name in CAVEATS if name in result.attrs}


def _unscored(key: str) -> ValueError:
    return ValueError(
        f"No sample of {key!r} has a known class to check its call against. Training samples are tested only by "
        "cross-validation, which cv=None leaves out."
    )


class _Role:
    """The samples of one role whose class is one of the model's."""

    def __init__(self, result: xr.Dataset, role: str) -> None:
        self.scored, self.independent = Scored.of(result, scored_rows(result, role)), role == HELD_OUT
        self.truth, self.winner, self.called = self.scored.truth, self.scored.winner, self.scored.called

    def overall(self) -> dict[str, float]:
        right = self.winner == self.truth
        return {
            **self._auc(mean_auc(self.truth, self.scored.decision)),
            **{name: estimate.value for name, estimate in self.scored.probability_metrics().items()},
            **self._limits({"accuracy": right, "accuracy_called": right[self.called]}),
        }

    def counts(self, number: int) -> dict[str, float]:
        member = self.truth == number
        masks = {
            "n": member,
            "n_called": member & self.called,
            "n_wrong": member & self.called & (self.winner != number),
        }
        return {name: int(mask.sum()) for name, mask in masks.items()}

    def rates(self, number: int) -> dict[str, float]:
        member = self.truth == number
        outcomes = class_outcomes(member, self.winner == number, self.called)
        shares = {name: float(hits.mean()) if len(hits) else np.nan for name, hits in outcomes.items()}
        return {**shares, **self._auc(auc(member, self.scored.decision[:, number])), **self._limits(outcomes)}

    def _auc(self, area: Estimate) -> dict[str, float]:
        if not self.independent:
            return {"auc": area.value}
        lower, upper = area.limits(0, 1)
        return {"auc": area.value, "auc_lower": lower, "auc_upper": upper}

    def _limits(self, outcomes: dict[str, np.ndarray]) -> dict[str, float]:
        return {
            f"{name}_{end}": limit
            for name, hits in (outcomes.items() if self.independent else ())
            for end, limit in zip(("lower", "upper"), exact_interval(hits), strict=True)
        }


def class_number(groups: list[Any], positive: Any) -> int:
    """Find the class that a user means by `positive`."""
    names = [str(group) for group in groups]
    if positive not in groups and str(positive) not in names:
        raise ValueError(f"positive={positive!r} is not one of the model's classes. {suggestion(positive, names)}")
    return groups.index(positive) if positive in groups else names.index(str(positive))


def _permuted(result: xr.Dataset, rows: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    """Give the p-value to the role that the permutations reran, and their mean metrics a row."""
    if (role := next((name for name in ("cv", "resubstitution") if name in rows), None)) is None:
        return {}
    tested: dict[str, dict[str, float]] = {role: {**rows[role], "p_value": float(result["p_value"])}}
    if not result.sizes.get("permutation"):
        return tested
    means = {
        str(name).removeprefix("permuted_"): values.to_series().mean()
        for name, values in result.items()
        if values.dims == ("permutation",)
    }
    if "ranking_score" in means:
        means.setdefault("concordance" if is_risk_score(result) else "auc", means.pop("ranking_score"))
    return tested | {"permuted": means}
