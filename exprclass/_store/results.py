"""Read stored results back, aligned by name with the object as it is now."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._core.messages import counted, listed, suggestion
from .encoding import attributes, decode, encode, is_encoded
from .history import HISTORY_KEY
from .r_notes import without_stale_notes

SAMPLE_DIMS = ("sample", "other_sample")
GENE_DIMS = ("gene",)


def result_keys(adata: AnnData) -> list[str]:
    """Name the stored results."""
    return [key for key, entry in adata.uns.items() if key != HISTORY_KEY and is_encoded(entry)]


def stored_entry(adata: AnnData, key: str) -> Mapping[str, Any]:
    """Give a result in its stored form."""
    keys = result_keys(adata)
    if key not in keys:
        advice = suggestion(key, keys) if keys else "Run a function of ec.tl first."
        raise KeyError(f"There is no exprclass result under {key!r}. {advice}")
    return adata.uns[key]


def load(adata: AnnData, key: str, needs: Collection[str] = (), made_by: str = "") -> xr.Dataset:
    """Give a result for the samples and genes of `adata`, in their order.

    If it lacks any of the variables in `needs`, the error points to the tool that they are `made_by`.
    """
    dataset = decode(stored_entry(adata, key))
    if any(name not in dataset.variables for name in needs):
        raise ValueError(f"The result {key!r} comes from {dataset.attrs['function']}, and this needs one of {made_by}.")
    for dims, names, noun in ((SAMPLE_DIMS, adata.obs_names, "sample"), (GENE_DIMS, adata.var_names, "gene")):
        for dim in dims:
            if dim in dataset.dims:
                dataset = _aligned(dataset, dim, names, noun, key)
    return dataset


def portable_uns(adata: AnnData) -> dict[str, Any]:
    """Give ``uns`` as it may leave the session: results hold no rows of samples that were subset away."""
    uns = without_stale_notes(adata)
    for key in result_keys(adata):
        entry = uns[key]
        kept = {
            dim: pd.Index(entry["coords"][dim]).isin(adata.obs_names) for dim in SAMPLE_DIMS if dim in entry["coords"]
        }
        if all(mask.all() for mask in kept.values()):
            continue
        if len(unknown := adata.obs_names.difference(pd.Index(entry["coords"]["sample"]))):
            raise ValueError(
                f"The result {key!r} does not know the samples {listed(unknown)}, so it cannot tell renamed samples "
                f"from removed ones, whose rows must stay out of the file. Restore the names, run "
                f"{attributes(entry)['function']} again, or delete uns[{key!r}]."
            )
        uns[key] = {**entry, **encode(decode(entry).isel(kept))}
    return uns


def _aligned(dataset: xr.Dataset, dim: str, names: pd.Index, noun: str, key: str) -> xr.Dataset:
    stored = dataset.indexes[dim]
    if not stored.equals(names):
        positions = stored.get_indexer(names)
        if (positions < 0).any():
            raise KeyError(
                f"The result {key!r} has no {noun} named {listed(names[positions < 0])}. If {noun}s were renamed or "
                f"added since, restore the names or run {dataset.attrs['function']} again."
            )
        dataset = dataset.isel({dim: np.asarray(positions)})
    before = dataset.attrs[f"n_{noun}s_in_object"]
    if len(names) != before:
        dataset.attrs[f"{noun}_subset"] = f"Computed on an object of {counted(before, noun)}; {len(names):,} are shown."
    return dataset
