"""The result of marker scoring, with the copy of it that scanpy reads."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from ..._store.reading.expression import Labelled
from ..._store.run import Run
from ...models._base import describe
from .._guards import level

FDR = 0.05
_P_VALUES = ("p_value", "robust_p_value", "fdr", "fwer", "f_p_value", "f_fdr")
_EFFECTS = ("log_fold_change", "lower", "upper")
_HOLDING_SHARE = 2 / 3


@dataclass(frozen=True, eq=False)
class MarkerTable:
    """Statistics (group, gene), and others by gene alone."""

    groups: np.ndarray
    by_group: dict[str, np.ndarray]
    by_gene: dict[str, np.ndarray] = field(default_factory=dict)
    attrs: dict[str, object] = field(default_factory=dict)

    def n_passing(self, name: str = "fdr") -> int:
        """Count the genes that pass at 5% for any group."""
        return int((self.by_group[name] <= FDR).any(axis=0).sum())

    def mirrored(self, groups: np.ndarray) -> "MarkerTable":
        """Turn the second of two classes against the first into each against the other."""
        own = self.by_group
        first = own | {name: 0.0 - own[name] for name in ("score", "log_fold_change")}
        first |= {"lower": -own["upper"], "upper": -own["lower"]}
        return replace(self, groups=groups, by_group={name: np.vstack([first[name], own[name]]) for name in own})

    def rescaled(self, factor: float) -> "MarkerTable":
        """Multiply the fold changes and their limits."""
        return self._changed(_EFFECTS, lambda _, values: values * factor)

    def without_p_values(self) -> "MarkerTable":
        """Put NaN in place of the p-values, and of the limits, which say the same."""
        return self._changed((*_P_VALUES, "lower", "upper"), lambda _, values: np.full_like(values, np.nan))

    def with_larger_p_values(self, other: "MarkerTable") -> "MarkerTable":
        """Take for each gene the larger of two tests' p-values."""
        others = other.by_group | other.by_gene
        return self._changed(_P_VALUES, lambda name, values: np.maximum(values, others[name]))

    def _changed(self, names: tuple[str, ...], change: Callable[[str, np.ndarray], np.ndarray]) -> "MarkerTable":
        by_group, by_gene = (
            {name: change(name, values) if name in names else values for name, values in part.items()}
            for part in (self.by_group, self.by_gene)
        )
        return replace(self, by_group=by_group, by_gene=by_gene)


def holding_without_level(
    run: Run, data: Labelled, table: MarkerTable, test: Callable[[Labelled], MarkerTable]
) -> MarkerTable:
    """If many markers rest on the samples' overall level, ask each gene to pass with that level removed too."""
    cautious = table
    for leveled in filter(None, (level.without_level(data), level.above_floor(data, single_genes=True))):
        cautious = cautious.with_larger_p_values(test(leveled.preprocessed()))
    if cautious is table or cautious.n_passing() > _HOLDING_SHARE * table.n_passing():
        return table
    run.notes.append(f"{level.NOTE}, so each p-value is the larger of those with and without that level")
    return cautious


def store_markers(
    run: Run, data: Labelled, table: MarkerTable, summary: str, *, method: str, reference: object = "rest"
) -> AnnData | None:
    """Write the table for the genes of the preprocessed data. Groups that are no classes mark no gene."""
    variables = {name: xr.Variable(("gene", "group"), values.T.copy()) for name, values in table.by_group.items()}
    variables |= {name: xr.Variable("gene", values) for name, values in table.by_gene.items()}
    result = xr.Dataset(
        variables,
        {"gene": data.x.genes, "group": table.groups},
        {"n_samples": len(data.labels), "recipe": describe(data.recipe), **table.attrs},
    )
    scores = table.by_group["score"]
    columns: dict[str, Any] = {"": np.fmax.reduce(scores)}
    if (codes := data.dtype.categories.get_indexer(table.groups)).min() >= 0:
        marked = np.where(columns[""] > 0, codes[(scores == columns[""]).argmax(axis=0)], -1)
        columns["_group"] = pd.Categorical.from_codes(marked, dtype=data.dtype, validate=False)
    params = {
        "groupby": run.params["groupby"] or run.params["time"],
        "reference": str(reference),
        "method": method,
        "use_raw": False,
        **({} if run.params["layer"] is None else {"layer": run.params["layer"]}),
    }
    return run.store(result, summary, var=columns, extra={**_for_scanpy(data.x.genes, table), "params": params})


def _for_scanpy(genes: pd.Index, table: MarkerTable) -> dict[str, np.ndarray]:
    scores = table.by_group["score"]
    untested = np.full(scores.shape, np.nan)
    fields = {
        "names": np.broadcast_to(np.asarray(genes, dtype=object), scores.shape),
        "scores": scores,
        "logfoldchanges": table.by_group["log_fold_change"],
        "pvals": table.by_group.get("p_value", untested),
        "pvals_adj": table.by_group.get("fdr", untested),
    }
    orders = [_falling(row) for row in scores]
    entry = {}
    for name, values in fields.items():
        entry[name] = np.zeros(len(genes), [(str(group), values.dtype) for group in table.groups])
        for group, row, order in zip(table.groups, values, orders, strict=True):
            entry[name][str(group)] = row[order]
    return entry


def _falling(scores: np.ndarray) -> np.ndarray:
    """Order from the highest down, ties as they stand. A stable sort is much slower, and only ties need one."""
    order = np.argsort(-scores)
    return order if (np.diff(scores[order]) < 0).all() else np.argsort(-scores, kind="stable")
