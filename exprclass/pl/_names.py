"""Find the classes, columns and gene labels that a plot of a result refers to."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._store.encoding import attributes
from .._store.reading.expression import class_positions
from .._store.reading.inputs import column
from .._store.results import stored_entry
from ..models._identifiers import as_names
from ..models._predictor.checks.matching import match_genes

_LONGEST = 40


def chosen_groups(result: xr.Dataset, groups: Any) -> np.ndarray:
    """Give the positions in the result of one class, of several, or for None of all."""
    known = result.indexes["group"]
    wanted = known if groups is None else groups if pd.api.types.is_list_like(groups) else [groups]
    if not len(wanted):
        raise ValueError("groups is empty. Name at least one class, or leave it out.")
    return class_positions(known, wanted, "The result")


def class_column(adata: AnnData, key: str) -> str | None:
    """Name the column whose classes a result is about: its own `groupby`, or that of the model it applied."""
    entry = stored_entry(adata, key)
    of_model = attributes(entry["model"]).get("groupby") if "model" in entry else None
    return attributes(entry)["params"].get("groupby") or of_model


def object_genes(adata: AnnData, result: xr.Dataset, genes: Iterable[str]) -> pd.Index:
    """Spell a model's genes as ``var_names`` does, matched as ``tl.predict`` did. An absent one keeps its name."""
    wanted, names = pd.Index(list(genes), dtype=object), result.attrs["params"].get("gene_names")
    offered = adata.var_names if names is None else pd.Index(as_names(column(adata, names, "var")), dtype=object)
    positions = match_genes(wanted, offered, np.arange(0)).positions
    return pd.Index(np.where(positions >= 0, adata.var_names.to_numpy(dtype=object)[positions], wanted), dtype=object)


def gene_labels(adata: AnnData, genes: Iterable[str], gene_symbols: str | None) -> list[str]:
    """Give each gene's entry in a column of ``var``, or its name where it has none."""
    symbols = {} if gene_symbols is None else column(adata, gene_symbols, "var").dropna().to_dict()
    labels = (str(symbols.get(gene, "")).strip() or gene for gene in genes)
    # A description, unlike a name, says most at its start.
    return [label if len(label) <= _LONGEST else label[: _LONGEST - 1] + "…" for label in labels]
