"""SummarizedExperiment and its subclasses, both ways."""

import json
from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from ..._store.identity.portable import uns_for_r
from ..rvalue import NotCarriedError, RValue, character, load_json, named_list, report_loss, s4_object
from ..types.columns import Record
from ..types.frames import as_names, row_count, without_empty
from ..types.values import entries_from_r, value_to_r
from .assay_names import name_of_x, state_of_x
from .experiment import NOTE, R_TYPES, Experiment, assemble, own_entry, positions, split_notes, take_apart
from .s4vectors import NULL_SLOT, data_frame, names_of, plain_frame, s4_vector, slot, take, with_names, with_slots
from .single_cell import SINGLE_CELL, SINGLE_CELL_SLOTS, read_embeddings, single_cell_slots

KEY = "SummarizedExperiment"
_RANGED = "RangedSummarizedExperiment"
_KEPT = ("metadata", "rowRanges", "rangeNames", "colDescriptions", "rowDescriptions")
_SLOTS = ("class", "assays", "colData", "NAMES", "elementMetadata", "metadata", "rowRanges", "exptData", "rowData")


def is_summarized(value: RValue) -> bool:
    """Tell whether this is a SummarizedExperiment, of whatever subclass or age."""
    return {"assays", "colData"} <= set(value.attrs)


def summarized_to_anndata(se: RValue, assay: str | None) -> AnnData:
    """Convert, with `assay` as ``X``: by default the one that was ``X`` before, or else the first."""
    # Before Bioconductor 3.2, the slots rowRanges and metadata were called rowData and exptData.
    ranges = slot(se, "rowRanges") or slot(se, "rowData")
    metadata = slot(se, "metadata") or se.attrs["exptData"].attrs["listData"]
    stored = _stored_assays(se.attrs["assays"])
    if not stored.data:
        raise ValueError("This SummarizedExperiment has no assay, so there is nothing to put in X.")
    labels = (name or str(place) for place, name in enumerate(stored.element_names(), 1))
    assays = dict(zip(make_index_unique(pd.Index(labels), "."), stored.data, strict=True))
    samples, genes = se.attrs["colData"], (ranges or se).attrs["elementMetadata"]
    obs, var = plain_frame(samples, "colData"), plain_frame(genes, "rowData")
    names = {"columns": slot(samples, "rownames"), "rows": names_of(ranges) if ranges else slot(se, "NAMES")}
    obs_names, var_names = _spelled(names["columns"], obs), _spelled(names["rows"], var)
    obs, var = with_slots(obs, **{"row.names": character([])}), with_slots(var, **{"row.names": character([])})
    from_eset = "exprs" in assays and "experimentData" in metadata.entries()
    parts = Experiment(assays, obs, var, obs_names, var_names, _with_esets_notes(metadata))
    adata, main, notes = assemble(parts, assay, usual="exprs" if from_eset else None)

    kept = {"metadata": notes} if notes.data else {}
    for name, table in (("colDescriptions", samples), ("rowDescriptions", genes)):
        if (described := slot(table, "elementMetadata")) and described.attrs["listData"].data:
            kept[name] = with_slots(described, rownames=character(table.attrs["listData"].attr("names")))
    if ranges and "listData" in ranges.attrs:
        report_loss("rowRanges", f"only R can subset a {ranges.attr('class')[0]}")
    elif ranges:
        kept["rowRanges"] = with_slots(ranges, elementMetadata=data_frame({}, len(var_names)))
        kept["rangeNames"] = character(var_names)
    r_types: Record = {
        "assays": list(assays),
        "unnamed": [part for part, known in ({"assays": stored.attr("names")} | names).items() if not known],
    }
    if set(SINGLE_CELL_SLOTS) <= set(se.attrs):
        r_types[SINGLE_CELL] = read_embeddings(se, adata)
    _report_subclass(se, SINGLE_CELL if SINGLE_CELL in r_types else _RANGED if ranges else KEY)
    remember(adata, main, r_types, kept)
    return adata


def remember(adata: AnnData, main: str, r_types: Record, kept: Mapping[str, RValue]) -> None:
    """Store what :func:`anndata_to_summarized` needs beside the AnnData's own parts."""
    record = json.dumps(without_empty(r_types) | {"X": state_of_x(adata)})
    adata.uns[KEY] = {"X": main, R_TYPES: record, **entries_from_r(kept, {}, KEY)}


def anndata_to_summarized(adata: AnnData) -> RValue:
    """Convert. Sparse matrices stay sparse, and dense numeric ones share the AnnData's memory."""
    uns = uns_for_r(adata)
    entry = own_entry(uns, KEY, ("X", R_TYPES, *_KEPT))
    r_types = load_json(entry.get(R_TYPES, "{}"))
    kept = {name: value_to_r(entry[name], f"uns[{KEY!r}][{name!r}]")[0] for name in _KEPT if name in entry}
    metadata = kept.get("metadata", named_list({}))
    if metadata.kind != "list":
        raise TypeError(f"'metadata' in uns[{KEY!r}] must be a dict.")
    ranges = _ranges(kept, adata.var_names)
    single_cell, embeddings = single_cell_slots(adata, r_types.get(SINGLE_CELL)) if ranges else ({}, [])
    main = name_of_x(adata, entry.get("X"), r_types.get("X"))
    placed = [("uns", KEY), *(("obsm", name) for name in embeddings)]
    order = r_types.get("assays", [])
    # DESeq2 takes the first assay for the counts, whatever its name.
    order = order if "counts" in order else ["counts", *order]
    parts = take_apart(adata, uns, metadata, main=main, dense=False, placed=placed, order=order)

    def names(labels: list[str], part: str) -> RValue:
        """Numbers that stood in for names go again, unless subsetting has made them informative."""
        numbered = part in r_types.get("unnamed", ()) and labels == [str(i + 1) for i in range(len(labels))]
        return NULL_SLOT if numbered else character(labels)

    listed = named_list(parts.assays)
    if names(list(parts.assays), "assays") is NULL_SLOT:
        listed.attrs.clear()
    data = s4_vector("SimpleList", "S4Vectors", listData=listed, elementType=character(["ANY"]))
    genes, gene_names = _described(parts.var, kept.get("rowDescriptions")), names(parts.var_names, "rows")
    slots = {
        "assays": s4_object("SimpleAssays", KEY, {"data": data}),
        "colData": with_slots(
            _described(parts.obs, kept.get("colDescriptions")), rownames=names(parts.obs_names, "columns")
        ),
        "metadata": parts.notes,
    }
    if ranges is None:
        return s4_object(KEY, KEY, slots | {"NAMES": gene_names, "elementMetadata": genes})
    slots |= {
        "rowRanges": with_slots(with_names(ranges, gene_names), elementMetadata=genes),
        "NAMES": NULL_SLOT,
        "elementMetadata": data_frame({}, adata.n_vars),
    }
    return s4_object(SINGLE_CELL, SINGLE_CELL, slots | single_cell) if single_cell else s4_object(_RANGED, KEY, slots)


def _stored_assays(holder: RValue) -> RValue:
    """Find the list of assays. Before Bioconductor 3.10 it was the field of a reference class."""
    if holder.kind == "list":
        return holder
    if "listData" in holder.attrs or "data" in holder.attrs:
        return _stored_assays(holder.attrs.get("listData") or holder.attrs["data"])
    fields = holder.attrs.get(".xData", holder).entries()
    return (fields.get(".->data") or fields["data"]).attrs["listData"]


def _spelled(names: RValue | None, table: RValue) -> list[str]:
    return as_names(range(1, row_count(table) + 1) if names is None else names.data.tolist())


def _with_esets_notes(metadata: RValue) -> RValue:
    """Move our note out of the MIAME in which ``as(eset, "SummarizedExperiment")`` leaves it."""
    miame = metadata.entries().get("experimentData")
    if miame is None or "other" not in miame.attrs or split_notes(metadata)[0]:
        return metadata
    ours, others = split_notes(miame.attrs["other"])
    if not ours:
        return metadata
    data = [with_slots(miame, other=others) if part is miame else part for part in metadata.data]
    return RValue("list", [*data, named_list(ours)], {"names": character([*metadata.attr("names"), NOTE])})


def _report_subclass(se: RValue, base: str) -> None:
    if (name := se.attr("class")[0]) not in (base, KEY):
        extra = ", ".join(se.attrs_except(*_SLOTS, *SINGLE_CELL_SLOTS))
        report_loss(f"the class {name}" + (f" and its slots {extra}" if extra else ""), f"it is read as {base}")


def _ranges(kept: Mapping[str, RValue], genes: pd.Index) -> RValue | None:
    if "rowRanges" not in kept:
        return None
    try:
        if (rows := positions(kept["rangeNames"].data, genes)) is None:
            raise NotCarriedError("some var_names are new or repeated")
        return take(kept["rowRanges"], rows)
    except NotCarriedError as error:
        report_loss("rowRanges", str(error))
        return None


def _described(frame: RValue, descriptions: RValue | None) -> RValue:
    """Make a DataFrame with the descriptions of its columns. Those added since have none."""
    table = data_frame(frame, row_count(frame))
    if descriptions is None:
        return table
    places = {label: row for row, label in enumerate(descriptions.attr("rownames"))}
    rows = np.array([places.get(label, -1) for label in frame.attr("names")], dtype=int)
    return with_slots(table, elementMetadata=take(with_slots(descriptions, rownames=NULL_SLOT), rows))
