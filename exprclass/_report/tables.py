"""The tables of the page, as text that is ready to show."""

import json
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .. import get
from .._store.predictions.calls import ROLE_TITLES, role_metrics
from .._store.reading.inputs import column
from .._store.results import stored_entry

_MARKER_ROWS, _FEW_SAMPLES = 20, 10
_ROLES = {**ROLE_TITLES, "permuted": "Permuted classes", "excluded": "Left out"}
_METRICS = {
    "n": "Samples",
    "n_events": "Events",
    "n_called": "Called",
    "n_wrong": "Wrong",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "majority_baseline": "Largest class",
    "auc": "AUC",
    "concordance": "Concordance",
    "brier_score": "Brier score",
}
_BY_CLASS = {"n": "Samples", "n_called": "Called", "sensitivity": "Sensitivity", "specificity": "Specificity"}
_MARKER_COLUMNS = {
    "group": "Class",
    "gene": "Gene",
    "log_fold_change": "Log2 fold change",
    "score": "Score",
    "weight": "Weight",
    "gene_rank": "Rank",
    "p_value": "p",
    "fdr": "FDR",
}


class Table(NamedTuple):
    """Rows of text. `numeric` tells for each column whether it holds numbers."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]

    @classmethod
    def of(cls, caption: str, frame: pd.DataFrame) -> "Table":
        """Spell a frame's cells, without its index and without columns that are empty throughout."""
        cells = frame.astype(object).map(_spelled)
        kept = (cells != "").any().to_numpy()
        numeric = [dtype.kind in "iuf" for dtype in frame.dtypes[kept]]
        return cls(caption, list(map(str, frame.columns[kept])), cells.loc[:, kept].to_numpy().tolist(), numeric)


def tables_of(adata: AnnData, key: str, result: xr.Dataset, symbols: str | None) -> Iterator[Table]:
    """Yield the tables that a result has."""
    function = result.attrs["function"]
    if "role" in result:
        yield from _prediction_tables(adata, key, result)
    has_genes = "model" in stored_entry(adata, key) and result.attrs["params"].get("n_genes") != 0
    if function in ("tl.s2n", "tl.markers", "tl.rfe") or (has_genes and function != "tl.predict"):
        yield from _marker_table(adata, key, symbols)
    if function == "tl.qc" and result["flagged"].any():
        shown = {"reason": "Reason", "depth": "Reads", "n_detected": "Genes detected", "likeness": "Likeness"}
        flagged = result[list(shown)].to_dataframe()[result["flagged"].values].rename(columns=shown)
        yield Table.of("Flagged samples", flagged.rename_axis("Sample").reset_index())
    for name, heading in (("hazard_ratio", "Hazard ratio"), ("odds_ratio", "Odds ratio")):
        if name in result and result[name].dims == ("term",) and result.sizes["term"]:
            terms = result[["comparison", name, f"{name}_lower", f"{name}_upper", "p_value"]].to_dataframe()
            columns = {"Comparison": terms["comparison"], heading: _with_limits(terms, name), "p": terms["p_value"]}
            yield Table.of(f"{heading}s, with 95% limits", pd.DataFrame(columns))


def scored_roles(result: xr.Dataset) -> set[str]:
    """Name the roles of a predictor's result that have samples with a known outcome."""
    known = next((result[name].notnull().values for name in ("truth", "time") if name in result.data_vars), False)
    return set(result["role"].values[known & result["winner"].notnull().values]) - {"excluded", "training"}


def samples_table(adata: AnnData, results: Mapping[str, xr.Dataset], further: Sequence[str]) -> Table:
    """List each sample with its outcomes, and with what each result says of it."""
    params = [result.attrs["params"] for result in results.values()]
    outcomes = [own.get(name) for own in params for name in ("groupby", "time", "event")]
    names = [name for name in [*outcomes, *further] if isinstance(name, str) and name in adata.obs]
    table = {"Sample": adata.obs_names.to_series(), **{name: adata.obs[name] for name in names}}
    for key, result in results.items():
        own = [name for name in json.loads(stored_entry(adata, key)["columns"]).get("obs", ()) if name in adata.obs]
        redundant = f"{key}_strength" if f"{key}_probability" in own else None
        table |= {name: adata.obs[name] for name in own if name != redundant}
        if "role" in result:
            table[key] = pd.Series(_calls(result), adata.obs_names)
            table[f"{key}_role"] = pd.Series(result["role"].values, adata.obs_names).map(_ROLES)
    headings = ["Sample", *(name if name in names else name.replace("_", " ") for name in list(table)[1:])]
    return Table.of("Samples", pd.DataFrame(table).set_axis(headings, axis=1))


def _calls(result: xr.Dataset) -> list[str]:
    by_sample = zip(*(result[name].values for name in ("call", "reason", "role")), strict=True)
    return ["" if role == "excluded" else f"no call ({why})" if why else str(call) for call, why, role in by_sample]


def _prediction_tables(adata: AnnData, key: str, result: xr.Dataset) -> Iterator[Table]:
    is_risk = "survival" in result
    if result.sizes["sample"] <= _FEW_SAMPLES:
        calls = pd.DataFrame({"Sample": result["sample"].values, "Call": _calls(result)})
        for name, heading in (("probability", "Probability of {}"), ("survival", "Survival at {:g}")):
            if name in result:
                by_column: pd.DataFrame = result[name].to_pandas().rename(columns=heading.format)
                calls = pd.concat([calls, by_column.reset_index(drop=True)], axis=1)
        if "probability" not in result:
            calls["Score" if is_risk else "Strength"] = result["score" if is_risk else "strength"].values
        yield Table.of("Calls", calls)
    elif scored_roles(result) and ("survival" in result or role_metrics(result)):
        metrics = get.performance(adata, key)
        shown = {heading: _with_limits(metrics, name) for name, heading in _METRICS.items() if name in metrics}
        caption = "Performance. Accuracy counts every sample's likeliest class, called or not; limits are 95%."
        yield Table.of("Performance" if is_risk else caption, pd.DataFrame({"": metrics.index.map(_ROLES), **shown}))
        if not is_risk:
            by_class = get.performance(adata, key, by_class=True).reset_index()
            shown = {heading: _with_limits(by_class, name) for name, heading in _BY_CLASS.items()}
            leading = {"": by_class["role"].map(_ROLES), "Class": by_class["group"].astype(str)}
            yield Table.of("Performance by class", pd.DataFrame(leading | shown))


def _marker_table(adata: AnnData, key: str, symbols: str | None) -> Iterator[Table]:
    try:
        n_classes = len(get.result(adata, key)["group"])
        markers = get.markers(adata, key, n_genes=max(2, _MARKER_ROWS // n_classes))
    except ValueError:
        return  # The model does not tell which genes it uses.
    if "problem" in markers:
        markers = markers[markers["group"] != "rest"].drop_duplicates(["group", "gene"])
    table = markers[[name for name in _MARKER_COLUMNS if name in markers]].astype({"group": str})
    if symbols is not None:
        table.insert(2, "Symbol", column(adata, symbols, "var").reindex(table["gene"]).to_numpy(object))
    yield Table.of("The leading genes of each class", table.rename(columns=_MARKER_COLUMNS))


def _with_limits(frame: pd.DataFrame, name: str) -> pd.Series:
    """Give a column, as text if any of its values has limits to stand beside it."""
    if f"{name}_lower" not in frame or frame[f"{name}_lower"].isna().all():
        return frame[name]
    value, lower, upper = (frame[name + ending].map(_spelled) for ending in ("", "_lower", "_upper"))
    return value + (" (" + lower + " to " + upper + ")").where(lower != "", "")


def _spelled(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, Real):
        return str(value)
    number = float(value)
    if isinstance(value, Integral) or 1000 <= abs(number) < np.inf:
        return f"{number:,.0f}"
    return f"{number:.1e}" if 0 < abs(number) < 0.001 else f"{number:.3g}" if abs(number) >= 1 else f"{number:.3f}"
