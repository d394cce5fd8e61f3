"""The annotated matrix as an xarray Dataset."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._store.docs import documented
from .._store.reading.dense import dense_values
from .._store.reading.inputs import check_adata, stored_values

_DIMS = ("sample", "gene")


@documented
def to_xarray(adata: AnnData) -> xr.Dataset:
    """Give the values and their annotations as an xarray Dataset, to select, group and plot by name.

    Sparse values become dense, and dask arrays stay lazy. Results are not included: :func:`result` gives those.
    :func:`exprclass.io.from_xarray` converts back.

    Returns
    -------
    xarray.Dataset
        ``X`` and each layer, by ``sample`` and ``gene``, with the columns of ``obs`` and ``var`` as coordinates.
        A name that is taken gets ``obs_``, ``var_`` or ``layers_`` in front. It shares no memory with `adata`.

    Examples
    --------
    >>> ds = ec.get.to_xarray(ec.datasets.golub_initial())
    >>> dict(ds["X"].groupby("diagnosis").mean().sizes)
    {'diagnosis': 2, 'gene': 5000}
    """
    names = zip(_DIMS, (check_adata(adata).obs_names, adata.var_names), strict=True)
    coords = {dim: xr.Variable(dim, index.to_numpy(object, copy=True), fastpath=True) for dim, index in names}
    matrices = {"X": _matrix(adata, None)}

    def add(target: dict[Any, xr.Variable], slot: str, name: Any, variable: xr.Variable) -> None:
        free = name
        while free in coords or free in matrices:
            free, variable.attrs["name_in_anndata"] = f"{slot}_{free}", name
        target[free] = variable

    for layer in filter(None, adata.layers):
        add(matrices, "layers", layer, _matrix(adata, layer))
    for slot, dim in zip(("obs", "var"), _DIMS, strict=True):
        for name, column in getattr(adata, slot).items():
            add(coords, slot, name, _annotation(dim, column))
    return xr.Dataset(matrices, coords)


def _matrix(adata: AnnData, layer: str | None) -> xr.Variable:
    stored = stored_values(adata, layer)
    lazy = isinstance(getattr(stored, "_meta", None), np.ndarray)
    return xr.Variable(_DIMS, stored if lazy else dense_values(adata, layer).copy(), fastpath=True)


def _annotation(dim: str, column: pd.Series) -> xr.Variable:
    """Use plain arrays, which all of xarray works with, and note the pandas type beside them."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        attrs = {"categories": dtype.categories.tolist(), "ordered": int(bool(dtype.ordered))}
    else:
        attrs = {} if isinstance(dtype, np.dtype) or dtype == "str" else {"pandas_dtype": str(dtype)}
    return xr.Variable(dim, np.array(column.to_numpy()), attrs, fastpath=True)
