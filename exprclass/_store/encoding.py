"""The stored form of a Dataset: nested dicts of arrays and text, which h5ad and R lists both hold."""

import json
from collections.abc import Container, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

FORMAT = 1
FORMAT_KEY = "exprclass_format"
SAMPLE_DIMS = ("sample", "other_sample")
GENE_DIMS = ("gene",)
_OPTIONAL_FIELDS: dict[str, type] = {
    **dict.fromkeys(("coords", "data", "model", "checksums", "arguments"), dict),
    "samples": np.ndarray,
    "opened": str,
}


def is_encoded(entry: object) -> bool:
    """Tell whether exprclass wrote this entry of ``uns``, and it is whole."""
    if not isinstance(entry, Mapping) or FORMAT_KEY not in entry:
        return False
    if int(entry[FORMAT_KEY]) > FORMAT:
        return True
    if "attrs" not in entry or "dims" not in entry:
        return False
    arrays = {**entry.get("coords", {}), **entry.get("data", {})}
    return (
        arrays.keys() >= json.loads(entry["dims"]).keys()
        and all(array.keys() >= {"codes", "levels"} for array in arrays.values() if isinstance(array, dict))
        and ("model" not in entry or is_encoded(entry["model"]))
    )


def is_remnant(entry: object) -> bool:
    """Tell what ``anndata.concat`` leaves of an entry: with `uns_merge`, it keeps or drops each field by itself."""
    if not isinstance(entry, Mapping) or is_encoded(entry):
        return False
    # Of an entry that several objects had, "only" leaves the parts that one alone had.
    optional = all(isinstance(part, _OPTIONAL_FIELDS.get(name, ())) for name, part in entry.items())
    return FORMAT_KEY in entry or (bool(entry) and optional)


def check_format(entry: Mapping[str, Any]) -> None:
    """Refuse an entry from a later release."""
    if int(entry[FORMAT_KEY]) > FORMAT:
        raise ValueError(
            f"This was stored in format {int(entry[FORMAT_KEY])}, and this release of exprclass reads formats up to "
            f"{FORMAT}. Upgrade exprclass."
        )


def encode(dataset: xr.Dataset) -> dict[str, Any]:
    """Turn a Dataset, whose attributes are JSON types, into its stored form."""
    arrays = {name: (variable.dims, variable.values) for name, variable in dataset.variables.items()}
    return encode_arrays(arrays, dataset.attrs, dataset.coords)


def encode_arrays(
    arrays: Mapping[Any, tuple[Sequence[Hashable], np.ndarray]], attrs: Mapping[Any, Any], coords: Container[Any] = ()
) -> dict[str, Any]:
    """Do the same for arrays with their dimensions, of which `coords` names the coordinates, without a Dataset."""
    return {
        FORMAT_KEY: FORMAT,
        "attrs": json.dumps(attrs),
        "dims": json.dumps({str(name): dims for name, (dims, _) in arrays.items()}),
        "coords": {str(name): _encode_values(values) for name, (_, values) in arrays.items() if name in coords},
        "data": {str(name): _encode_values(values) for name, (_, values) in arrays.items() if name not in coords},
    }


def decode(entry: Mapping[str, Any]) -> xr.Dataset:
    """Rebuild the Dataset from its stored form. It shares no memory with the entry."""
    check_format(entry)
    dims = json.loads(entry["dims"])

    def variables(stored: Mapping[str, Any]) -> dict[Hashable, xr.Variable]:
        return {name: _decode_variable(dims[name], stored[name]) for name in dims if name in stored}

    return xr.Dataset(variables(entry["data"]), variables(entry["coords"]), attributes(entry))


def attributes(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Read the attributes alone."""
    return json.loads(entry["attrs"])


def _encode_values(values: np.ndarray) -> Any:
    if values.dtype.kind not in "OUT":
        return values if values.ndim else values.item()
    values = values.astype(object, copy=False)
    if values.ndim == 1 and pd.api.types.infer_dtype(values, skipna=False) == "string":
        return values
    # h5ad has no missing text, and labels that are numbers must stay numbers beside a missing one.
    codes, levels = pd.factorize(values.ravel())
    plain = np.array(levels.tolist())
    return {
        "codes": _encode_values(codes.astype(np.int32).reshape(values.shape)),
        "levels": plain.astype(object) if plain.dtype.kind == "U" else plain,
    }


def _decode_variable(dims: list[str], stored: Any) -> xr.Variable:
    if isinstance(stored, Mapping):
        levels = np.append(np.asarray(stored["levels"]).astype(object), np.nan)
        values = np.asarray(levels[np.asarray(stored["codes"])], dtype=object)
    else:
        values = np.array(stored)
    # fastpath keeps text as objects: xarray would otherwise ask pandas to infer another type for it.
    return xr.Variable(dims, values.astype(object) if values.dtype.kind in "UT" else values, fastpath=True)
