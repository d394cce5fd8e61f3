"""Biobase's ExpressionSet, both ways."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd
from anndata import AnnData

from ..._core.messages import listed
from ..._store.identity.portable import uns_for_r
from ..rvalue import (
    RValue,
    character,
    from_json,
    integer,
    load_json,
    named_list,
    report_loss,
    s4_class,
    s4_object,
    to_json,
)
from ..types.columns import Record
from ..types.frames import as_names, check_rows, frame_from_r, frame_to_r, row_names, without_empty, writable
from ..types.values import entries_from_r, value_to_r
from .experiment import R_TYPES, Experiment, assemble, own_entry, take_apart

KEY = "ExpressionSet"
# EDASeq's SeqExpressionSet and DESeq's CountDataSet have no exprs.
_MAIN = ("exprs", "counts")
_VERSION = ".__classVersion__"
_VERSIONS = {
    KEY: {"R": (4, 2, 2), "Biobase": (2, 58, 0), "eSet": (1, 3, 0), KEY: (1, 0, 0)},
    "AnnotatedDataFrame": {"AnnotatedDataFrame": (1, 1, 0)},
    "MIAME": {"MIAxE": (1, 0, 0), "MIAME": (1, 1, 0)},
}
_TABLES = {"phenoData": "sample", "featureData": "feature", "protocolData": "sample"}
_SLOTS = ("assayData", "experimentData", "annotation", *_TABLES)
_BLANK_DESCRIPTIONS = {"columns": {"labelDescription": {"type": "character"}}}
_MIAME = {
    **dict.fromkeys(("name", "lab", "contact", "title", "abstract", "url", "pubMedIds"), character([""])),
    **dict.fromkeys(("samples", "hybridizations", "normControls", "preprocessing", "other"), RValue("list", [])),
}


def is_eset(value: RValue) -> bool:
    """Tell whether this is an ExpressionSet. Without R, one of a subclass is known by its slots."""
    assays = value.attrs.get("assayData")
    return "phenoData" in value.attrs and assays is not None and any(name in assays.entries() for name in _MAIN)


def eset_to_anndata(eset: RValue, assay: str | None = None) -> AnnData:
    """Convert an ExpressionSet, with `assay` or else ``exprs`` as ``X``."""
    _report_subclass(eset, KEY, _SLOTS)
    store = eset.attrs["assayData"]
    assays = store.entries()
    usual = next(name for name in _MAIN if name in assays)
    assays = {usual: assays[usual]} | (assays if store.kind == "list" else dict(sorted(assays.items())))
    tables = {slot: eset.attrs[slot] for slot in _TABLES if slot in eset.attrs}
    var_names, obs_names = _names(assays, tables)
    data = {slot: table.attrs["data"] for slot, table in tables.items()}
    var = data.get("featureData") or frame_to_r(pd.DataFrame(), {}, "var")[0]
    miame = eset.attrs.get("experimentData") or _biobase("MIAME", _MIAME, {})
    _report_subclass(miame, "MIAME", tuple(_MIAME))
    slots = {slot: miame.attrs.get(slot, default) for slot, default in _MIAME.items()}
    parts = Experiment(assays, data["phenoData"], var, obs_names, var_names, slots["other"])
    adata, _, slots["other"] = assemble(parts, assay, usual)

    # Objects from before protocolData are brought up to date, as updateObject() would.
    r_types: Record = {"MIAME": _version(miame, "MIAME"), KEY: _version(eset, KEY)} if "protocolData" in tables else {}
    if not store.locked:
        r_types["storage"] = list(store.entries()) if store.kind == "list" else "environment"
    descriptions = {}
    for slot, table in tables.items():
        descriptions[slot], r_types[slot] = _describe(table, slot)
    if "protocolData" in tables:
        protocol, r_types["protocol"] = frame_from_r(data["protocolData"], obs_names, {}, "protocolData")
        if protocol.shape[1]:
            adata.obsm["protocolData"] = writable(protocol).set_axis(adata.obs_names)
    filled = {slot: value for slot, value in slots.items() if not _is_blank(value, slot)}
    annotation = {slot: value for slot, value in eset.attrs.items() if slot == "annotation" and len(value.data)}
    entry = entries_from_r(annotation, {}, KEY) | without_empty(
        {
            "experimentData": entries_from_r(filled, {}, "experimentData"),
            "varMetadata": {slot: table for slot, table in descriptions.items() if table is not None},
            R_TYPES: json.dumps(without_empty(r_types), sort_keys=True) if any(r_types.values()) else "",
        }
    )
    if entry:
        adata.uns[KEY] = entry
    return adata


def anndata_to_eset(adata: AnnData) -> RValue:
    """Convert an AnnData. The numeric assays share its memory."""
    _check_unique(adata)
    uns = uns_for_r(adata)
    entry = own_entry(uns, KEY, ("annotation", "experimentData", "varMetadata", R_TYPES))
    r_types = load_json(entry.get(R_TYPES, "{}"))
    miame = _MIAME | _miame_slots(entry.get("experimentData", {}))
    protocol = adata.obsm.get("protocolData")
    placed = [("uns", KEY), *([("obsm", "protocolData")] if isinstance(protocol, pd.DataFrame) else [])]
    parts = take_apart(adata, uns, miame["other"], main="exprs", dense=True, placed=placed)
    protocol = protocol if isinstance(protocol, pd.DataFrame) else pd.DataFrame(index=adata.obs_names)
    protocol_data, _ = frame_to_r(protocol, r_types.get("protocol", {}), "obsm['protocolData']")
    data = {"phenoData": parts.obs, "featureData": parts.var, "protocolData": protocol_data}
    slots = {
        slot: _annotated(data[slot], entry.get("varMetadata", {}).get(slot), r_types.get(slot, {}), slot)
        for slot in _TABLES
    }
    storage = r_types.get("storage")
    if isinstance(storage, list):
        slots["assayData"] = named_list({n: parts.assays[n] for n in storage if n in parts.assays} | parts.assays)
    else:
        slots["assayData"] = RValue("environment", parts.assays, locked=storage is None)
    slots["experimentData"] = _biobase("MIAME", miame | {"other": parts.notes}, r_types.get("MIAME", {}))
    slots["annotation"] = _slot(entry, "annotation", "character") if "annotation" in entry else character([])
    return _biobase(KEY, slots, r_types.get(KEY, {}))


def _names(assays: Mapping[str, RValue], tables: Mapping[str, RValue]) -> list[list[str]]:
    """Give the names of genes and samples, on which all parts must agree."""
    exprs = next(iter(assays.values()))
    shape = exprs.attr("dim") or exprs.attr("Dim")
    if len(shape) != 2 or (exprs.kind != "S4" and shape[0] * shape[1] != len(exprs.data)):
        raise ValueError(f"exprs is not a plain matrix, or does not hold the {shape} values that it declares.")
    agreed = []
    for axis, kind in enumerate(("feature", "sample")):
        check_rows(shape[axis])
        found = {}
        for name, assay in assays.items():
            if (dimnames := assay.attr("dimnames")) and dimnames[axis].data is not None:
                found[name] = as_names(dimnames[axis].data.tolist())
        for slot, table in tables.items():
            if _TABLES[slot] == kind and (table.attrs["data"].data or not found):
                found[slot] = row_names(table.attrs["data"])
        (first, names), *others = found.items() or [("", [str(i + 1) for i in range(shape[axis])])]
        for other, different in others:
            if different != names:
                raise ValueError(
                    f"The {kind} names of {first} and {other} differ, or are in another order, so this ExpressionSet "
                    "is not valid and its annotations cannot be trusted. Mend it in R until validObject() passes."
                )
        agreed.append(names)
    return agreed


def _check_unique(adata: AnnData) -> None:
    for what, labels, remedy in (
        ("obs_names", adata.obs_names, "Call adata.obs_names_make_unique()."),
        ("var_names", adata.var_names, "Call adata.var_names_make_unique(), or ec.pp.collapse_probes."),
        ("columns of obs", adata.obs.columns, "Rename them."),
        ("columns of var", adata.var.columns, "Rename them."),
    ):
        if not labels.is_unique:
            repeated = listed(labels[labels.duplicated()].unique())
            raise ValueError(f"An ExpressionSet needs unique names, and these {what} repeat: {repeated}. {remedy}")


def _describe(table: RValue, slot: str) -> tuple[pd.DataFrame | None, Record]:
    """Give the varMetadata of an AnnotatedDataFrame, unless it is blank, and its R types."""
    labels, metadata = table.attrs["data"].attr("names"), table.attrs["varMetadata"]
    described, r_types = frame_from_r(metadata, labels, {}, f"varMetadata({slot})")
    record = _version(table, "AnnotatedDataFrame")
    if table.attr("dimLabels") != _dim_labels(slot):
        record["dimLabels"] = table.attr("dimLabels")
    if row_names(metadata) != labels:
        record["rows"] = {"labels": labels, "names": to_json(metadata.attrs["row.names"])}
    if r_types != _BLANK_DESCRIPTIONS:
        record["varMetadata"] = r_types
    blank = list(described.columns) == ["labelDescription"] and described["labelDescription"].isna().all()
    return None if blank else writable(described), record


def _annotated(data: RValue, described: pd.DataFrame | None, record: Record, slot: str) -> RValue:
    """Undo :func:`_describe`. Columns added since have no description."""
    labels = data.attr("names")
    r_types = record.get("varMetadata", _BLANK_DESCRIPTIONS)
    described = pd.DataFrame() if described is None else described
    described = described.reindex(labels)
    if "labelDescription" not in described:
        logical = "labelDescription" not in r_types.get("columns", {})
        described["labelDescription"] = pd.Series(index=described.index, dtype="boolean" if logical else object)
    metadata, _ = frame_to_r(described, r_types, f"varMetadata({slot})")
    if record.get("rows", {}).get("labels") == labels:
        metadata.attrs["row.names"] = from_json(record["rows"]["names"])
    slots = {"varMetadata": metadata, "data": data, "dimLabels": character(record.get("dimLabels", _dim_labels(slot)))}
    return _biobase("AnnotatedDataFrame", slots, record)


def _dim_labels(slot: str) -> list[str]:
    return [f"{_TABLES[slot]}Names", f"{_TABLES[slot]}Columns"]


def _miame_slots(filled: Mapping[str, Any]) -> dict[str, RValue]:
    if unknown := sorted(set(filled) - set(_MIAME)):
        raise ValueError(f"experimentData has no place for {unknown}; its fields are {list(_MIAME)}. Use 'other'.")
    return {slot: _slot(filled, slot, _MIAME[slot].kind) for slot in filled}


def _slot(entry: Mapping[str, Any], name: str, kind: str) -> RValue:
    value, _ = value_to_r(entry[name], name)
    if value.kind != kind:
        raise TypeError(f"{name!r} in uns[{KEY!r}] must be {'text' if kind == 'character' else 'a dict'}.")
    return value


def _is_blank(value: RValue, slot: str) -> bool:
    return not value.attrs and list(value.data) == list(_MIAME[slot].data)


def _biobase(name: str, slots: Mapping[str, RValue], record: Record) -> RValue:
    version = dict(record.get("version", _VERSIONS[name]))
    versions = named_list({part: integer(numbers) for part, numbers in version.items()})
    versions.attrs["class"], versions.s4 = s4_class("Versions", "Biobase"), True
    return s4_object(name, "Biobase", {**slots, _VERSION: versions})


def _version(value: RValue, name: str) -> Record:
    if value.attr("class") != [name] or _VERSION not in value.attrs:
        return {}
    version = {part: tuple(numbers.data.tolist()) for part, numbers in value.attrs[_VERSION].entries().items()}
    return {} if version == _VERSIONS[name] else {"version": list(version.items())}


def _report_subclass(value: RValue, name: str, slots: tuple[str, ...]) -> None:
    if (classes := value.attr("class")) != [name]:
        extra = ", ".join(value.attrs_except("class", _VERSION, *slots))
        report_loss(f"the class {classes[0]}" + (f" and its slots {extra}" if extra else ""), f"it is read as {name}")
