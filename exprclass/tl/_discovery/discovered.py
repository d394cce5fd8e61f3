"""What the tools that test classes share: the test's settings, how clusters were found, and the batches they follow."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from ..._core.cluster.rotations import SplitTest
from ..._core.options import check_count, check_range
from ..._core.testing.batch_tests import confounding_p, cramers_v, cross_table
from ..._store.history import calls
from ..._store.reading.inputs import categories
from ..._store.results import CLUSTERING_TOOLS, is_current, load, result_keys
from ..._store.run import Run
from .._guards.design_columns import batch_names

_FINDING_TOOLS = (*CLUSTERING_TOOLS, "tl.discover")
_INHERITED = ("recipe", "layer", "train", "mask_obs")
_STRONG = 0.5
_PERMUTATIONS = 199


def split_test(
    n_rotations: int, alpha: float, min_size: int, n_jobs: int | None, *, require_gap: bool = True
) -> SplitTest:
    """Check the settings of the test."""
    check_range("alpha", alpha, 0, 1)
    if check_count("n_rotations", n_rotations, 0) and alpha * (n_rotations + 1) < 1:
        raise ValueError(f"{n_rotations} rotations can never reach alpha={alpha:g}. Raise n_rotations or alpha.")
    return SplitTest(n_rotations, check_count("min_size", min_size, 3), require_gap, n_jobs)


def not_the_same(detectable: float) -> str:
    """Say what a test that found no split could have missed."""
    return f"That does not make them the same: classes under about {detectable:.1f} SD apart would mostly be missed."


def clustering_options(adata: AnnData, groupby: str) -> dict[str, Any]:
    """Give the recipe, layer and samples of the tool that wrote a column of clusters, as far as they still hold."""
    options: dict[str, Any] = {}
    for record in calls(adata):
        key, params = record["key"], record["params"]
        if record["function"].startswith("pp.") and params.get("layer") == options.get("layer"):
            options.pop("recipe", None)
        elif key == groupby or (record["function"] == "tl.consensus" and groupby.rpartition("_k")[0] == key):
            options = {}
            if record["function"] in _FINDING_TOOLS and key in result_keys(adata) and is_current(adata, key):
                options = {name: params[name] for name in _INHERITED if params.get(name) is not None}
    if "train" in options:
        options["train"] = load(adata, groupby)["train"].values
    if "mask_obs" in options:
        options["mask_obs"] = categories(adata, groupby).codes >= 0
    return options


def batch_columns(adata: AnnData, batch: str | Sequence[str] | None) -> dict[str, np.ndarray]:
    """Give the codes of the columns named, or by default of those whose names say that they hold batches."""
    if batch is None:
        batch = batch_names(adata)
    return {name: categories(adata, name).codes for name in ([batch] if isinstance(batch, str) else batch)}


def note_batches(run: Run, columns: dict[str, np.ndarray], labels: np.ndarray) -> dict[str, float]:
    """Note each column that the labels follow closely and beyond chance, and give its Cramér's V. -1 is missing."""
    followed = {}
    for name, codes in columns.items():
        known = (codes >= 0) & (labels >= 0)
        if known.any():
            batches, classes = codes[known].astype(int), labels[known]
            strength = cramers_v(cross_table(batches, classes, (batches.max() + 1, classes.max() + 1)))
            if strength >= _STRONG and confounding_p(batches, classes, _PERMUTATIONS, run.seed) <= 0.05:
                followed[name] = strength
                run.notes.append(
                    f"the classes follow obs[{name!r}] (Cramér's V {strength:.2f}), so they may be a batch effect"
                )
    return followed
