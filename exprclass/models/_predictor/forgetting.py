"""Take out of a frozen model what it holds of single training samples."""

import json

import numpy as np
import pandas as pd
import xarray as xr

_PRINTS = "fingerprints_print"
_BY_SAMPLE = ("neighbor", "sample")
_FEWER_PRINTS = "samples were removed from its file, and tl.predict no longer recognises those as training samples"


def why_it_needs_samples(model: xr.Dataset, first_removed: bool) -> str | None:
    """Say why a model cannot do without its training samples' own values, if that is so."""
    # Nothing is known of the state of a user's class, whose name has its module, but its shape.
    n_training = model.sizes.get(_PRINTS) if "." in model.attrs["estimator"]["class"] else None
    for dim, size in model.sizes.items():
        own = not str(dim).startswith(("fingerprints_", "probes_", "profile_", "centres_", "input_"))
        if str(dim).rpartition("_")[2] in _BY_SAMPLE or (own and size == n_training):
            return "it consists of the values of its training samples"
    if first_removed and '"baseline": "first"' in json.dumps(model.attrs["recipe"]):
        return "its baseline is the values of its first training sample"
    return None


def fingerprint_genes(model: xr.Dataset) -> pd.Index:
    """Name the genes that `forgetting` needs."""
    positions = model["fingerprints_genes"].values.ravel() if _PRINTS in model.dims else np.arange(0)
    return pd.Index(model["input_genes"].values[positions], dtype=object)


def forgetting(model: xr.Dataset, values: np.ndarray) -> xr.Dataset:
    """Keep the fingerprints of the samples that have these values on `fingerprint_genes`, and nobody's time.

    The model's decisions stay the same, and so does its survival at its own horizons.
    """
    if _PRINTS in model.dims:
        first, second = np.split(values, 2, axis=1)
        known = {row.tobytes() for row in np.nan_to_num((first - second).astype(np.float32))}
        prints = model["fingerprints_prints"]
        kept = np.array([row.tobytes() in known for row in np.nan_to_num(prints.values)])
        # One empty fingerprint, which matches nothing, keeps the array a table.
        model = model.drop_vars("fingerprints_prints").assign(
            fingerprints_prints=prints[kept] if kept.any() else xr.full_like(prints[:1], np.nan)
        )
        if not kept.all():
            model.attrs = model.attrs | {"notes": list(dict.fromkeys([*model.attrs.get("notes", ()), _FEWER_PRINTS]))}
    return _at_horizons(model) if "cumulative_hazard" in model else model


def _at_horizons(model: xr.Dataset) -> xr.Dataset:
    """The baseline hazard has a step at each event. Keep it at the horizons, and make it unknown in between."""
    times, horizons = model["times"].values, np.unique(model["horizon"].values)
    hazard = np.append(0, model["cumulative_hazard"].values)[np.searchsorted(times, horizons, side="right")]
    hazard[horizons > times[-1]] = np.nan
    steps = np.append(0, np.column_stack([horizons, np.nextafter(horizons, np.inf)]))
    known = np.append(np.nan, np.column_stack([hazard, np.full(len(hazard), np.nan)]))
    return model.drop_dims("step").assign(times=("step", steps), cumulative_hazard=("step", known))
