"""``uns`` as it may leave the session: without the names, values and times of samples that were removed."""

import json
from collections.abc import Mapping
from decimal import ROUND_CEILING, Context
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from ..._core.logging import logger
from ..._core.matrix import Matrix
from ..._core.messages import listed
from ...models._predictor.forgetting import fingerprint_genes, forgetting, why_it_needs_samples
from ..encoding import FORMAT_KEY, SAMPLE_DIMS, attributes, decode, encode, encode_arrays, is_encoded, is_remnant
from ..history import HISTORY_KEY, calls, history_entry, seen_samples, with_lines
from ..results import class_names, renamed_error, result_keys
from .checksums import changes
from .mentions import REMOVED, Mentions
from .r_notes import without_stale_notes
from .renaming import DISPLACED

_NOT_TRAINED = ("held_out", "excluded")
_MEDIAN_TIMES = ("median_survival", "median_survival_lower", "median_survival_upper")
_READERS_TEXT = ("geo",)


def portable_uns(adata: AnnData) -> dict[str, Any]:
    """Give ``uns`` for a file. The object stays as it is."""
    uns = without_stale_notes(adata)
    keys = result_keys(adata)
    # What anndata.concat has left of an entry can no longer be read, so nothing tells whose values it holds.
    uns = {key: entry for key, entry in uns.items() if not (is_remnant(entry) and FORMAT_KEY in entry)}
    gone = {key: _removed_from(adata, key) for key in keys}
    history = history_entry(adata) if is_encoded(uns.get(HISTORY_KEY)) else {}
    if history:
        uns[HISTORY_KEY] = {name: part for name, part in history.items() if name != "opened"}
    removed = set().union(*gone.values(), seen_samples(adata) if history else ()).difference(adata.obs_names)
    if not removed and not any(map(len, gone.values())):
        return uns
    records = calls(adata) if history else []
    removed |= _former_names(records, history, removed).difference(adata.obs_names)
    mentions = Mentions(dict.fromkeys(removed.difference(_labels(adata)), REMOVED), adata.obs_names)
    models = _Models(adata, gone)
    for key in keys:
        uns[key] = models.cleared(_cleared(uns[key], gone[key], mentions), key, mentions)
    if history:
        uns[HISTORY_KEY] = _cleared_history(adata, records, mentions, models)
    for key in uns.keys() & _READERS_TEXT:
        uns[key] = mentions.replaced(uns[key])
    if others := [key for key in uns if key not in (*keys, HISTORY_KEY) and mentions.are_in(uns[key])]:
        logger.warning("Your own entries %s of uns name samples that were removed, and are kept.", listed(others))
    return uns


def uns_for_r(adata: AnnData) -> dict[str, Any]:
    """Give ``uns`` for R. An object that was only read goes back as it came, without a history."""
    uns = portable_uns(adata)
    if is_encoded(uns.get(HISTORY_KEY)) and all(call["function"] == "read" for call in calls(adata)):
        del uns[HISTORY_KEY]
    return uns


def _removed_from(adata: AnnData, key: str) -> pd.Index:
    """Name a result's samples that the object no longer has."""
    entry = adata.uns[key]
    by_sample = "sample" in entry["coords"]
    if not by_sample and not is_encoded(entry.get("checksums")):
        return pd.Index([])
    stored = pd.Index((entry if by_sample else entry["checksums"])["coords"]["sample"])
    gone, function = stored.difference(adata.obs_names), attributes(entry)["function"]
    if by_sample and len(gone) and len(unknown := adata.obs_names.difference(stored)):
        raise ValueError(
            f"The result {key!r} does not know the samples {listed(unknown)}, so it cannot tell renamed samples "
            f"from removed ones, whose rows must stay out of the file. Run {function} again, or delete uns[{key!r}]. "
            "To keep results, restore the names and rename with ec.pp.rename."
        )
    renamed = changes(adata, entry).renamed.get("sample")
    if renamed is not None and by_sample:
        raise ValueError(renamed_error(key, function, "sample", renamed))
    return gone if renamed is None else stored


def _former_names(records: list[dict[str, Any]], history: Mapping[str, Any], removed: set[str]) -> set[str]:
    """Follow removed samples back through each ``pp.rename``."""
    names, former = set(removed), set()
    for place, record in reversed(list(enumerate(records))):
        if record["function"] == "pp.rename":
            table = history.get("arguments", {}).get(f"{place} obs_names")
            renaming = attributes(table) if table else record["params"]["obs_names"] or {}
            old_names = {new: old for old, new in renaming.items()}
            names = {old_names.get(name, name.removesuffix(DISPLACED)) for name in names}
            former |= names
    return former


def _labels(adata: AnnData) -> set[object]:
    """Words that parameters use for other things than samples."""
    classes = (name for key in result_keys(adata) for name in class_names(adata.uns[key]))
    return {*classes, *adata.obs.columns, *adata.layers, *adata.uns}


def _cleared(entry: Mapping[str, Any], gone: pd.Index, mentions: Mentions) -> dict[str, Any]:
    facts = mentions.replaced(attributes(entry))
    if not len(gone):
        return {**entry, "attrs": json.dumps(facts)}
    result = decode(entry).assign_attrs(facts)
    if "time" in result.dims and result["included"].values[result.indexes["sample"].isin(gone)].any():
        # Each step of a curve is a patient's time.
        curves = [str(name) for name, variable in result.variables.items() if "time" in variable.dims]
        result = result.drop_vars(curves).assign_attrs(left_out=curves)
        result = result.assign({name: result[name] * np.nan for name in _MEDIAN_TIMES if name in result})
        logger.warning("The curves of %s hold the times of samples that were removed: left out.", facts["function"])
    cleared = {**entry, **encode(_without(result, gone))}
    if is_encoded(taken := cleared.pop("checksums", None)):
        kept = _without(decode(taken), gone)
        if kept.sizes["sample"]:
            cleared["checksums"] = encode(kept.drop_dims([dim for dim, size in kept.sizes.items() if not size]))
    return cleared


def _without(dataset: xr.Dataset, gone: pd.Index) -> xr.Dataset:
    return dataset.isel({dim: ~dataset.indexes[dim].isin(gone) for dim in SAMPLE_DIMS if dim in dataset.dims})


def _cleared_history(
    adata: AnnData, records: list[dict[str, Any]], mentions: Mentions, models: "_Models"
) -> dict[str, Any]:
    lines = []
    for record in records:
        record |= {name: mentions.replaced(record[name]) for name in ("params", "files") if name in record}
        if "peak" in record:
            # The largest value is one sample's, and only serves as a bound.
            record["peak"] = float(Context(3, ROUND_CEILING).create_decimal(repr(record["peak"])))
        lines.append(json.dumps(record))
    arguments = {}
    for label, entry in history_entry(adata).get("arguments", {}).items():
        if label.endswith(" model"):
            # An empty entry says that this call's model is not that of the next.
            arguments[label] = models.cleared({"model": entry}, None, mentions).get("model", {})
        elif is_encoded(entry):
            of_samples = label.endswith((" obs_names", " path"))
            arguments[label] = encode_arrays({}, mentions.replaced(attributes(entry))) if of_samples else entry
    samples = adata.obs_names.to_numpy(dtype=object)
    return with_lines({"samples": samples, **({"arguments": arguments} if arguments else {})}, lines)


class _Models:
    """The stored models that were trained on a removed sample, wherever they have been applied since."""

    def __init__(self, adata: AnnData, gone: Mapping[str, pd.Index]) -> None:
        self.adata = adata
        self.trained_on: dict[bytes, tuple[str | None, bool]] = {}
        """By the model's fingerprints: the layer that it read, and whether its first sample was removed."""
        for key, names in gone.items():
            if len(names) and "model" in adata.uns[key]:
                result = decode(adata.uns[key])
                trained = ~result["role"].isin(_NOT_TRAINED).values if "role" in result else slice(None)
                removed = result.indexes["sample"][trained].isin(names)
                if removed.any():
                    facts = result.attrs["params"].get("layer"), bool(removed[0] or "n_train" not in result.attrs)
                    self.trained_on.setdefault(_identity(adata.uns[key]["model"]), facts)

    def cleared(self, entry: dict[str, Any], key: str | None, mentions: Mentions) -> dict[str, Any]:
        """Give a result whose model holds nothing of removed samples, or that says why it has none."""
        if not is_encoded(entry.get("model")):
            return entry
        model = decode(entry["model"])
        model.attrs |= {"notes": mentions.replaced(model.attrs["notes"])} if "notes" in model.attrs else {}
        if facts := self.trained_on.get(_identity(entry["model"])):
            layer, first_removed = facts
            if reason := why_it_needs_samples(model, first_removed):
                reason = f"it was left out of the file, since {reason}, of which some had been removed"
                if key is None:
                    return {}
                logger.warning("The model of %r: %s. To keep it, write it alone, from ec.get.model.", key, reason)
                entry = {**entry, "attrs": json.dumps(attributes(entry) | {"no_model": reason})}
                return {name: part for name, part in entry.items() if name != "model"}
            model = forgetting(model, self._values(layer, fingerprint_genes(model)))
        return {**entry, "model": encode(model)}

    def _values(self, layer: str | None, genes: pd.Index) -> np.ndarray:
        x = self.adata.X if layer is None else self.adata.layers.get(layer)
        names = self.adata.var_names
        if x is None or not len(genes) or not names.is_unique or not genes.isin(names).all() or not self.adata.n_obs:
            return np.empty((0, len(genes)))
        return Matrix.of(x, columns=names.get_indexer(genes)).dense()


def _identity(model: Mapping[str, Any]) -> bytes:
    return np.asarray(model["data"].get("fingerprints_prints", ()), dtype=np.float32).tobytes()
