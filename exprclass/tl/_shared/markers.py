"""The result of marker scoring, with the copy of it that scanpy reads."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from ..._core.kernel.scores import Moments
from ..._core.messages import counted
from ..._core.testing.marker_tests import MarkerTests
from ..._core.testing.permutations import Permutations
from ..._store.expression import Labelled
from ..._store.run import Run
from ...models._base import describe


def store_markers(
    run: Run,
    data: Labelled,
    scores: np.ndarray,
    moments: Moments,
    tests: MarkerTests | None,
    permutations: Permutations,
) -> AnnData | None:
    """Write scores and tests, each (problem, gene), by gene and class."""
    problem, side = ([0, 0], [0, 1]) if len(scores) == 1 else (list(range(len(scores))), [0] * len(scores))
    sign = 1 - 2 * np.array(side)[:, None]
    by_group = {
        "score": scores[problem] * sign + 0.0,
        "mean": moments.mean[problem, side],
        "sd": np.sqrt(moments.variance[problem, side]),
        **({name: values[problem] for name, values in tests._asdict().items()} if tests else {}),
    }
    result = xr.Dataset(
        {name: (("gene", "group"), np.ascontiguousarray(values.T)) for name, values in by_group.items()},
        {"gene": data.x.genes, "group": data.groups},
        {"n_samples": len(data.labels), "n_perms": permutations.n, "exact": permutations.exact},
    )
    best = by_group["score"].max(axis=0)
    marked = np.where(best > 0, data.dtype.categories.get_indexer(data.groups)[by_group["score"].argmax(axis=0)], -1)
    summary = f"{counted(len(best), 'gene')} scored for {len(data.groups)} classes on {len(data.labels):,} samples."
    if tests:
        n_fdr, n_fwer = (int((values <= 0.05).any(axis=0).sum()) for values in (tests.fdr, tests.fwer))
        how = f"all {permutations.n + 1:,} arrangements" if permutations.exact else f"{permutations.n:,} permutations"
        summary += f" At 5%, {n_fdr:,} pass by false discovery rate and {n_fwer:,} family-wise ({how})."
        if n_fdr < n_fwer and not permutations.exact:
            floor = 1 / (permutations.n + 1)
            summary += f"\n  No p-value can be below {floor:.2g}, which keeps the FDR high: raise n_perms."
    log_fold = (moments.mean[:, 0] - moments.mean[:, 1])[problem] * sign * np.log2(_log_base(data))
    return run.store(
        result,
        summary,
        var={"": best, "_group": pd.Categorical.from_codes(marked, dtype=data.dtype)},
        extra=_for_scanpy(run, data, by_group, log_fold),
    )


def _log_base(data: Labelled) -> float:
    """Give the base of the log on record, or NaN if the values are not known to be plain logs."""
    last = np.nan
    for step in [*(step["description"] for step in data.applied), *(describe(s) for _, s in data.recipe.named_steps)]:
        if isinstance(step, dict) and step["class"] in ("Log", "Standardize"):
            last = step["params"].get("base", np.nan)
    return last


def _for_scanpy(run: Run, data: Labelled, by_group: dict[str, np.ndarray], log_fold: np.ndarray) -> dict[str, Any]:
    order = np.argsort(-by_group["score"], axis=1, kind="stable")
    untested = np.full(order.shape, np.nan)
    fields = {
        "names": np.broadcast_to(np.asarray(data.x.genes, dtype=object), order.shape),
        "scores": by_group["score"],
        "logfoldchanges": log_fold,
        "pvals": by_group.get("p_value", untested),
        "pvals_adj": by_group.get("fdr", untested),
    }
    entry: dict[str, Any] = {}
    for name, values in fields.items():
        entry[name] = np.zeros(order.shape[1], [(str(group), values.dtype) for group in data.groups])
        for group, row, ranked in zip(data.groups, values, order, strict=True):
            entry[name][str(group)] = row[ranked]
    params = {
        "groupby": run.params["groupby"],
        "reference": "rest",
        "method": run.params["statistic"],
        "use_raw": False,
    }
    return {**entry, "params": params}
