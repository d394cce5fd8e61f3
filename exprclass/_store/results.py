"""Read stored results back, aligned by name with the object as it is now."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._core.logging import logger
from .._core.messages import counted, listed, suggestion
from .encoding import GENE_DIMS, SAMPLE_DIMS, decode, is_encoded, is_remnant
from .history import HISTORY_KEY
from .identity.checksums import changes

CLUSTERING_TOOLS = ("tl.som", "tl.kmeans", "tl.hclust", "tl.consensus")
"""Those that make clusters without testing them."""


def result_keys(adata: AnnData) -> list[str]:
    """Name the stored results."""
    return [key for key, entry in adata.uns.items() if key != HISTORY_KEY and is_encoded(entry)]


def stored_entry(adata: AnnData, key: str) -> Mapping[str, Any]:
    """Give a result in its stored form."""
    keys = result_keys(adata)
    if key not in keys:
        advice = suggestion(key, keys) if keys else "Run a function of ec.tl first."
        if is_remnant(adata.uns.get(key)):
            advice = "Only parts of one are left, as after anndata.concat. Run the tool again."
        raise KeyError(f"There is no exprclass result under {key!r}. {advice}")
    return adata.uns[key]


def load(adata: AnnData, key: str, needs: Collection[str] = (), made_by: str = "") -> xr.Dataset:
    """Give a result for the samples and genes of `adata`, in their order.

    If it lacks any of the variables in `needs`, the error points to the tool that they are `made_by`.
    """
    entry = stored_entry(adata, key)
    dataset = decode(entry)
    function = dataset.attrs["function"]
    if missing := {name for name in needs if name not in dataset.variables}:
        if missing <= set(dataset.attrs.get("left_out", ())):
            raise ValueError(
                f"The curves of {key!r} were left out of its file, since they held the times of samples that had been "
                f"removed. Run {function} again."
            )
        raise ValueError(f"The result {key!r} comes from {function}, and this needs one of {made_by}.")
    found = changes(adata, entry)
    for dims, names, noun in ((SAMPLE_DIMS, adata.obs_names, "sample"), (GENE_DIMS, adata.var_names, "gene")):
        for dim in dims:
            if dim in dataset.dims:
                dataset = _aligned(dataset, dim, names, noun, key)
                if noun in found.renamed:
                    raise KeyError(renamed_error(key, function, noun, found.renamed[noun]))
    if found.changed:
        dataset.attrs["changed"] = f"Since this was computed, {' and '.join(found.changed)} changed."
        logger.warning("%r: %s Run %s again to bring it up to date.", key, dataset.attrs["changed"], function)
    return dataset


def is_current(adata: AnnData, key: str) -> bool:
    """Tell whether a result knows all the samples of `adata`, under their present names."""
    entry = adata.uns[key]
    known = "sample" not in entry["coords"] or adata.obs_names.isin(entry["coords"]["sample"]).all()
    return bool(known) and "sample" not in changes(adata, entry).renamed


def class_names(entry: Mapping[str, Any]) -> set[str]:
    """Name a result's classes, which its summary quotes as it does samples."""
    groups = entry["coords"].get("group", ())
    return set(map(str, groups["levels"] if isinstance(groups, Mapping) else groups))


def renamed_error(key: str, function: str, noun: str, names: pd.Index) -> str:
    """Say that names have passed to other samples or genes, and what to do."""
    axis = "obs_names" if noun == "sample" else "var_names"
    return (
        f"The {noun}s {listed(names)} are not those that had these names when {key!r} was computed: {noun}s have been "
        f"renamed since. Run {function} again, or delete uns[{key!r}]. To keep results, restore the names and rename "
        f"with ec.pp.rename(adata, {axis}=...)."
    )


def _aligned(dataset: xr.Dataset, dim: str, names: pd.Index, noun: str, key: str) -> xr.Dataset:
    stored = dataset.indexes[dim]
    if not stored.equals(names):
        positions = stored.get_indexer(names)
        if (positions < 0).any():
            raise KeyError(
                f"The result {key!r} has no {noun} named {listed(names[positions < 0])}. If {noun}s were renamed or "
                f"added since, restore the names or run {dataset.attrs['function']} again. ec.pp.rename keeps results."
            )
        dataset = dataset.isel({dim: np.asarray(positions)})
    before = dataset.attrs[f"n_{noun}s_in_object"]
    if len(names) != before:
        dataset.attrs[f"{noun}_subset"] = f"Computed on an object of {counted(before, noun)}; {len(names):,} are shown."
    return dataset
