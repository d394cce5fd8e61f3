"""Carry new names of samples and genes into the stored results and models."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..encoding import SAMPLE_DIMS, attributes, check_format, is_encoded
from ..results import class_names, result_keys
from .mentions import Mentions

Renaming = Mapping[str, str]
"""From old name to new, for the names that change."""

DISPLACED = " (removed)"
"""Ends the name of a sample or gene that was subset away, once another has taken that name."""
_OF_OBJECT = ("gene", "shown", "some_gene")
_OF_MODEL = ("voter", "genes", "input_genes")
"""With the former, the variables that hold names of genes."""


def renamed_entries(adata: AnnData, samples: Renaming, genes: Renaming) -> dict[str, Any]:
    """Give the entries of ``uns`` that change. The object still has the old names."""
    entries = {key: _renamed_result(adata, adata.uns[key], samples, genes) for key in result_keys(adata)}
    for key, entry in adata.uns.items():
        # scanpy's lists of markers, and our copies in that form.
        ranked = entry.get("names") if isinstance(entry, Mapping) and "params" in entry else None
        if genes and isinstance(ranked, np.ndarray) and ranked.dtype.names:
            table = pd.DataFrame(ranked)
            own = _displacing(genes, pd.unique(table.to_numpy().ravel()), adata.var_names)
            names = np.zeros(len(ranked), [(group, object) for group in ranked.dtype.names])
            for group in ranked.dtype.names:
                names[group] = _replaced(ranked[group], own)
            entries[key] = {**entries.get(key, entry), "names": names}
    experiment = adata.uns.get("SummarizedExperiment")
    if genes and isinstance(experiment, Mapping) and "rangeNames" in experiment:
        names = np.atleast_1d(experiment["rangeNames"])
        entries["SummarizedExperiment"] = {**experiment, "rangeNames": renamed_names(names, genes, adata.var_names)}
    return entries


def renamed_names(stored: np.ndarray, renaming: Renaming, present: pd.Index) -> np.ndarray:
    """Rename a list that may also hold names which are no longer `present`."""
    return _replaced(stored, _displacing(renaming, stored, present))


def _renamed_result(adata: AnnData, entry: Mapping[str, Any], samples: Renaming, genes: Renaming) -> dict[str, Any]:
    check_format(entry)
    parts = {"": entry, **{name: entry[name] for name in ("model", "checksums") if is_encoded(entry.get(name))}}
    # With gene_names=, the model that was applied goes by a column of var.
    of_genes = _OF_OBJECT if attributes(entry)["params"].get("gene_names") else _OF_OBJECT + _OF_MODEL
    of_model = genes if "genes" in of_genes else {}
    renamings: dict[str, Renaming] = {}
    for variables, renaming, present in ((SAMPLE_DIMS, samples, adata.obs_names), (of_genes, genes, adata.var_names)):
        if renaming:
            arrays = [_arrays(part).get(variable, ()) for part in parts.values() for variable in variables]
            stored = [name for array in arrays for name in (array["levels"] if isinstance(array, Mapping) else array)]
            renamings |= dict.fromkeys(variables, _displacing(renaming, stored, present))
    classes = class_names(entry)
    quoted = {old: new for old, new in genes.items() if old not in adata.obs_names and old not in adata.obs}
    quoted |= renamings.get("sample", {})
    mentions = Mentions({old: new for old, new in quoted.items() if old not in classes}, adata.obs_names, quoted=True)
    renamed = {}
    for name, part in parts.items():
        facts = _with_genes(attributes(part), renamings["genes"]) if of_model else attributes(part)
        texts = {field: mentions.replaced(facts[field]) for field in ("summary", "note", "notes") if field in facts}
        renamed[name] = {**part, "attrs": json.dumps(facts | texts)}
        for slot in {"coords", "data"} & part.keys():
            renamed[name][slot] = {
                variable: _replaced(array, renamings[variable]) if variable in renamings else array
                for variable, array in part[slot].items()
            }
    return renamed.pop("") | renamed


def _arrays(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {**entry.get("coords", {}), **entry.get("data", {})}


def _displacing(renaming: Renaming, stored: Any, present: pd.Index) -> Renaming:
    """Add other names for the absent whose names are taken, so that their rows pass to nobody."""
    known = set(stored)
    taken = {new for old, new in renaming.items() if old in known}
    displaced = {}
    for name in sorted((taken & known).difference(present)):
        other = name + DISPLACED
        while other in known or other in taken:
            other += DISPLACED
        displaced[name] = other
    return {**renaming, **displaced}


def _replaced(array: Any, renaming: Renaming) -> Any:
    if isinstance(array, Mapping):
        return {**array, "levels": _replaced(array["levels"], renaming)}
    return np.array([renaming.get(name, name) for name in array], dtype=object) if len(array) else array


def _with_genes(value: Any, genes: Renaming) -> Any:
    """Rename each parameter called `genes`, such as a step's reference genes."""
    if isinstance(value, list):
        return [_with_genes(item, genes) for item in value] if any(isinstance(v, list | dict) for v in value) else value
    if not isinstance(value, dict):
        return value
    renamed = {name: item if name == "applied" else _with_genes(item, genes) for name, item in value.items()}
    if isinstance(value.get("genes"), list):
        renamed["genes"] = [genes.get(gene, gene) for gene in value["genes"]]
    return renamed
