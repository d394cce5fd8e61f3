"""Marker genes as a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._core.messages import listed, spelled
from .._core.options import check_count
from .._store.docs import documented
from .._store.results import load, result_keys
from ._result import model


@documented
def markers(
    adata: AnnData, key: str | None = None, *, groups: Any | Sequence[Any] | None = None, n_genes: int | None = None
) -> pd.DataFrame:
    """List the markers of each class, best first: those of a marker tool or ``tl.rfe``, or a predictor's genes.

    Parameters
    ----------
    key
        The name under which the result is stored. By default ``"s2n"``, or else ``"markers"``.
    groups
        List only this class, or these.
    n_genes
        List only so many genes for each class.

    Returns
    -------
    A row for each class and gene, with the text columns of ``var``. From ``tl.markers`` and ``tl.s2n``: the
    `score`, the log2 `log_fold_change`, any p-values, and the rest of the result. The genes that are highest in the
    class come first; against a reference, a variable or survival, the strongest in either direction. From ``tl.rfe``:
    `gene_rank`. From a predictor: the `problem`, and the `weight` in the model fitted on all training samples.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.vote(adata, "diagnosis", recipe="golub1999", n_perms=0)
    >>> ec.get.markers(adata, "vote").groupby("group").size().to_dict()
    {'ALL': 25, 'AML': 25}
    """
    key = marker_key(adata, key)
    result = load(adata, key)
    by_gene = (name for name in ("score", "gene_rank") if name in result and result[name].dims == ("gene", "group"))
    if by := next(by_gene, None):
        own = result.drop_dims(set(result.dims) - {"gene", "group"})
        own = own.drop_vars([name for name, variable in own.data_vars.items() if "gene" not in variable.dims])
        parts = (own.isel(group=[number]).to_dataframe(["group", "gene"]) for number in range(own.sizes["group"]))
        size = np.abs if is_two_sided(result) else None
        table = pd.concat(
            part.dropna(subset=by).sort_values(by, ascending=by == "gene_rank", kind="stable", key=size)
            for part in parts
        ).reset_index()
    elif (table := model(adata, key).markers) is None:
        raise ValueError(f"The model of {key!r} does not tell which genes it uses.")
    if groups is not None:
        wanted = pd.Index(groups if pd.api.types.is_list_like(groups) else [groups]).map(spelled)
        if len(unknown := wanted.difference(result.indexes["group"].map(spelled))):
            raise ValueError(
                f"The result {key!r} has no class {listed(unknown)}; it has {listed(result['group'].values)}."
            )
        table = table[table["group"].map(spelled).isin(wanted)]
    if n_genes is not None:
        within = table.columns.intersection(["problem", "group"]).tolist()
        table = table.groupby(within, sort=False).head(check_count("n_genes", n_genes))
    var: pd.DataFrame = adata.var
    text = var.select_dtypes(exclude=["number", "bool"])
    copies = [f"{name}_group" for name in result_keys(adata)]
    return table.join(text.drop(columns=[*table, *copies], errors="ignore"), on="gene").reset_index(drop=True)


def is_two_sided(result: xr.Dataset) -> bool:
    """Tell whether a group's low genes count as much as its high ones, since they lead no other group's list."""
    return "classes" in result.attrs and len(result.attrs["classes"] or ()) != result.sizes["group"]


def marker_key(adata: AnnData, key: str | None, defaults: tuple[str, ...] = ("s2n", "markers")) -> str:
    """Give the key, or for None the first of the defaults under which a result is stored."""
    return key if key is not None else next((name for name in defaults if name in result_keys(adata)), defaults[0])
