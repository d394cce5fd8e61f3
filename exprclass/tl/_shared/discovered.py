"""What an object knows about discovered classes: how they were found, and which batches they follow."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from ..._core.testing.batch_tests import confounding_p, cramers_v, cross_table
from ..._store.history import calls
from ..._store.inputs import categories
from ..._store.results import load, result_keys

CLUSTERING_TOOLS = ("tl.som", "tl.kmeans", "tl.hclust", "tl.consensus")
BATCH_COLUMNS = ("batch", "lab", "site", "center", "centre", "plate", "protocol")
_INHERITED = ("recipe", "layer", "train", "mask_obs")
_STRONG = 0.5
_PERMUTATIONS = 199


def clustering_options(adata: AnnData, groupby: str) -> dict[str, Any]:
    """Give the recipe, layer and samples of the tool that wrote a column of clusters, as far as they still hold."""
    options: dict[str, Any] = {}
    for record in calls(adata):
        key, params = record["key"], record["params"]
        if record["function"].startswith("pp.") and params.get("layer") == options.get("layer"):
            options.pop("recipe", None)
        elif key == groupby or (record["function"] == "tl.consensus" and groupby.rpartition("_k")[0] == key):
            options = {}
            if record["function"] in CLUSTERING_TOOLS and key in result_keys(adata):
                options = {name: params[name] for name in _INHERITED if params.get(name) is not None}
    if "train" in options:
        options["train"] = load(adata, groupby)["train"].values
    if "mask_obs" in options:
        options["mask_obs"] = categories(adata, groupby).codes >= 0
    return options


def batch_columns(adata: AnnData, batch: str | Sequence[str] | None) -> dict[str, np.ndarray]:
    """Give the codes of the columns named, or by default of those whose names say that they hold batches."""
    if batch is None:
        batch = [name for name in adata.obs if str(name).lower() in BATCH_COLUMNS]
    return {name: categories(adata, name).codes for name in ([batch] if isinstance(batch, str) else batch)}


def followed_batches(columns: dict[str, np.ndarray], labels: np.ndarray, seed: int) -> dict[str, float]:
    """Give Cramér's V for each column that the labels follow closely, and beyond chance. -1 is missing in both."""
    followed = {}
    for name, codes in columns.items():
        known = (codes >= 0) & (labels >= 0)
        if known.any():
            batches, classes = codes[known].astype(int), labels[known]
            strength = cramers_v(cross_table(batches, classes, (batches.max() + 1, classes.max() + 1)))
            if strength >= _STRONG and confounding_p(batches, classes, _PERMUTATIONS, seed) <= 0.05:
                followed[name] = strength
    return followed
