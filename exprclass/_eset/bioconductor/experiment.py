"""What ExpressionSet and SummarizedExperiment have in common: assays, two tables, and a list for everything else."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._core.messages import suggestion
from ..._store.identity.r_notes import R_TYPES
from ..rvalue import NotCarriedError, RValue, character, load_json, named_list, report_loss
from ..types.columns import Record
from ..types.frames import frame_from_r, frame_to_r, without_empty
from ..types.values import entries_from_r, value_to_r
from .assays import assay_from_r, assay_to_r, in_memory

NOTE, _PYTHON_TYPES, _ALIGNED = "exprclass", ".python_types", ".aligned"
_ALIGNED_SLOTS = ("obsm", "obsp", "varm", "varp")


@dataclass
class Experiment:
    """The parts of either R class. ``notes`` is ``notes()`` or ``metadata()``."""

    assays: dict[str, RValue]
    obs: RValue
    var: RValue
    obs_names: list[str]
    var_names: list[str]
    notes: RValue


def take_apart(
    adata: AnnData,
    uns: Mapping[str, Any],
    notes: RValue,
    *,
    main: str,
    dense: bool,
    placed: Collection[tuple[str, str]],
    order: Sequence[str] = (),
) -> Experiment:
    """Convert an AnnData, all but the ``(slot, key)`` pairs that the caller has ``placed`` elsewhere.

    ``X`` becomes the assay `main`. Assays named in `order` come first.
    """
    if adata.X is None:
        raise ValueError("adata.X is empty. Set it to the matrix that R should see, such as one of adata.layers.")
    if adata.raw is not None:
        report_loss("adata.raw", "convert adata.raw.to_adata() separately")
    r_types = load_json(uns.get(R_TYPES, "{}"))
    python_types: Record = {}
    obs, python_types["obs"] = frame_to_r(adata.obs, r_types.get("obs", {}), "obs")
    var, python_types["var"] = frame_to_r(adata.var, r_types.get("var", {}), "var")
    obs_names, var_names = (list(map(str, names.tolist())) for names in (adata.obs_names, adata.var_names))
    names = [character(var_names), character(obs_names)] if dense else None
    assays = {}
    assays[main], python_types["X"] = assay_to_r(adata.X, r_types.get("X", {}), names, "X")
    layers = [layer for layer in adata.layers if layer is not None]
    python_types["layers"] = {}
    for layer in layers:
        name, where = layer, f"layers[{layer!r}]"
        while name in (main, "") or (name != layer and name in layers):
            name += "_layer"
        try:
            assays[name], record = assay_to_r(
                adata.layers[layer], r_types.get("layers", {}).get(layer, {}), names, where
            )
        except NotCarriedError as error:
            report_loss(where, str(error))
            continue
        python_types["layers"] |= without_empty({name: record})
        if name != layer:
            python_types.setdefault("renamed", {})[name] = layer
    carried = {key: value for key, value in uns.items() if key != R_TYPES and ("uns", key) not in placed}
    entries, record = value_to_r(carried | _aligned(adata, placed), "uns")
    python_types = without_empty(python_types | {"uns": record.get("of")})
    assays = {name: assays[name] for name in order if name in assays} | assays
    # Results belong to X, so it must be X again on its return.
    if next(iter(assays)) != main and (python_types or main not in order):
        python_types["main"] = main
    if python_types:
        ours = named_list(entries.entries() | {_PYTHON_TYPES: character([json.dumps(python_types, sort_keys=True)])})
        labels = notes.element_names()
        notes = RValue("list", [*notes.data, ours], notes.attrs | {"names": character([*labels, NOTE])})
    return Experiment(assays, obs, var, obs_names, var_names, notes)


def assemble(parts: Experiment, assay: str | None, usual: str | None = None) -> tuple[AnnData, str, RValue]:
    """Convert to an AnnData. Also gives the name of the assay in ``X``, and the notes that are not ours.

    ``X`` is `assay`, or else the assay that was ``X`` before, the `usual` one, or the first.
    """
    entries, notes = split_notes(parts.notes)
    python_types = load_json(entries.pop(_PYTHON_TYPES).data[0]) if _PYTHON_TYPES in entries else {}
    r_types: Record = {}
    if assay is not None and assay not in parts.assays:
        raise KeyError(f"There is no assay {assay!r}. {suggestion(assay, parts.assays)}")
    main = next(name for name in (assay, python_types.get("main"), usual, *parts.assays) if name in parts.assays)
    others = [(name, value) for name, value in parts.assays.items() if name != main]
    try:
        x, r_types["X"] = assay_from_r(parts.assays[main], python_types.get("X", {}), f"the assay {main}")
    except NotCarriedError as error:
        raise ValueError(f"The assay {main!r} cannot become X: {error}. Apply as.matrix() to it in R.") from None
    obs, r_types["obs"] = frame_from_r(parts.obs, parts.obs_names, python_types.get("obs", {}), "obs")
    var, r_types["var"] = frame_from_r(parts.var, parts.var_names, python_types.get("var", {}), "var")
    adata = AnnData(x, obs=obs, var=var)
    r_types["layers"] = {}
    for name, value in others:
        layer = python_types.get("renamed", {}).get(name, name)
        try:
            adata.layers[layer], record = assay_from_r(
                value, python_types.get("layers", {}).get(name, {}), f"the assay {name}"
            )
            r_types["layers"] |= without_empty({layer: record})
        except NotCarriedError as error:
            report_loss(f"the assay {name!r}", str(error))
    uns = entries_from_r(entries, python_types.get("uns", {}), NOTE)
    _realign(adata, uns.pop(_ALIGNED, {}))
    adata.uns.update(uns)
    if r_types := without_empty(r_types):
        adata.uns[R_TYPES] = json.dumps(r_types, sort_keys=True)
    return adata, main, notes


def own_entry(uns: Mapping[str, Any], key: str, known: Collection[str]) -> Mapping[str, Any]:
    """Give the entry of ``uns`` that holds what is particular to one R class."""
    entry = uns.get(key, {})
    if not isinstance(entry, Mapping) or set(entry) - set(known):
        raise ValueError(f"uns[{key!r}] must be a dict with keys among {sorted(known)}. Move anything else elsewhere.")
    return entry


def positions(former: np.ndarray, names: pd.Index) -> np.ndarray | None:
    """Find each name among the former ones; ``None`` unless all are there, and once."""
    if former.tolist() == names.tolist():
        return np.arange(len(names))
    rows = pd.Index(former).get_indexer_for(names)
    return rows if len(rows) == len(names) and (rows >= 0).all() else None


def split_notes(notes: RValue) -> tuple[dict[str, RValue], RValue]:
    """Give the entries of our own note, and the other notes."""
    labels = notes.attr("names")
    ours = [i for i, label in enumerate(labels) if label == NOTE and notes.data[i].kind == "list"]
    if not ours:
        return {}, notes
    if len(ours) > 1:
        report_loss(f"all but the first of {len(ours)} notes named {NOTE!r}", "they come from combined objects")
    rest = [i for i in range(len(labels)) if i not in ours]
    names = {"names": character(labels[i] for i in rest)} if any(labels[i] for i in rest) else {}
    others = RValue("list", [notes.data[i] for i in rest], notes.attrs_except("names") | names)
    return notes.data[ours[0]].entries(), others


def _aligned(adata: AnnData, placed: Collection[tuple[str, str]]) -> dict[str, Any]:
    """Gather embeddings and graphs with the names of their rows, so that they can follow subsetting in R."""
    aligned: dict[str, Any] = {}
    for slot in _ALIGNED_SLOTS:
        if entries := {k: in_memory(v) for k, v in getattr(adata, slot).items() if (slot, k) not in placed}:
            aligned |= {slot: entries, slot[:3]: getattr(adata, slot[:3]).index.to_numpy(object)}
    return {_ALIGNED: aligned} if aligned else {}


def _realign(adata: AnnData, aligned: Mapping[str, Any]) -> None:
    for slot in (slot for slot in _ALIGNED_SLOTS if slot in aligned):
        names = getattr(adata, slot[:3]).index
        rows = positions(aligned[slot[:3]], names)
        for key, value in aligned[slot].items():
            if rows is None:
                report_loss(f"{slot}[{key!r}]", f"R has {slot[:3]}_names that it has no row for")
            elif isinstance(value, pd.DataFrame):
                getattr(adata, slot)[key] = value.iloc[rows].set_axis(names)
            else:
                getattr(adata, slot)[key] = value[rows][:, rows] if slot.endswith("p") else value[rows]
