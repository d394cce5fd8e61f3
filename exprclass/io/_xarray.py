"""An AnnData from xarray's labelled arrays."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._core.logging import logger
from .._core.messages import listed, suggestion
from .._store.reading.inputs import check_unique
from ._annotations import assemble


def from_xarray(
    data: xr.Dataset | xr.DataArray, *, x: str | None = None, sample_dim: str = "sample", gene_dim: str = "gene"
) -> AnnData:
    """Make an AnnData from an xarray Dataset or DataArray, whichever way round its dimensions are.

    Parameters
    ----------
    data
        Variables along both dimensions become ``X`` and layers; those along one become columns of ``obs`` or ``var``.
    x
        The variable that becomes ``X``. By default the only matrix, or the one named "X".
    sample_dim, gene_dim
        The names of the two dimensions.

    Returns
    -------
    AnnData
        It shares no memory with `data`. Dask arrays stay lazy.

    Examples
    --------
    >>> ds = ec.get.to_xarray(ec.datasets.golub_initial())
    >>> ec.io.from_xarray(ds.sel(sample=ds["diagnosis"] == "AML")).shape
    (11, 5000)
    """
    if not isinstance(data, xr.Dataset | xr.DataArray):
        raise TypeError(f"This needs an xarray Dataset or DataArray, not a {type(data).__name__}.")
    dataset = data.to_dataset(name=x or "X") if isinstance(data, xr.DataArray) else data
    dims = (sample_dim, gene_dim)
    if sample_dim == gene_dim or not set(dims) <= set(dataset.dims):
        raise ValueError(
            f"The dimensions are {listed(dataset.dims)}. Say which are which with sample_dim= and gene_dim=."
        )
    variables = {name: variable for name, variable in dataset.variables.items() if name not in dims}
    matrices = {name: variable for name, variable in variables.items() if set(variable.dims) == set(dims)}
    main: Any = x or (next(iter(matrices)) if len(matrices) == 1 else "X")
    if main not in matrices:
        raise KeyError(
            f"There is no matrix {main!r} by {sample_dim} and {gene_dim}. Name it with x=. {suggestion(main, matrices)}"
        )
    obs, var = (_annotations(dataset, dim) for dim in dims)
    check_unique(obs.index, "sample")
    if left_out := [
        name for name, one in variables.items() if name not in matrices and one.dims not in [dims[:1], dims[1:]]
    ]:
        logger.warning("from_xarray: left out %s, which lie along neither samples nor genes alone.", listed(left_out))
    values = matrices.pop(main).transpose(*dims).data.copy()
    layers = {_name(name, matrix): matrix.transpose(*dims).data.copy() for name, matrix in matrices.items()}
    return assemble(values, obs, var, layers=layers)


def _name(name: Any, variable: xr.Variable) -> Any:
    return variable.attrs.get("name_in_anndata", name)


def _annotations(dataset: xr.Dataset, dim: str) -> pd.DataFrame:
    table = pd.DataFrame(index=pd.RangeIndex(dataset.sizes[dim]))
    for name, variable in dataset.variables.items():
        if variable.dims == (dim,) and name != dim:
            table[_name(name, variable)] = _column(variable)
    return table.set_axis(pd.Index(list(map(str, dataset[dim].values)), dtype=str))


def _column(variable: xr.Variable) -> pd.Series:
    column, attrs = pd.Series(variable.compute().data, copy=True), variable.attrs
    if "categories" in attrs:
        noted = pd.Index(np.atleast_1d(np.array(attrs["categories"], dtype=object)).tolist())
        # Values that were assigned since become categories too.
        added = pd.Index(column.dropna().unique()).difference(noted, sort=False)
        return column.astype(pd.CategoricalDtype(noted.append(added) if len(added) else noted, bool(attrs["ordered"])))
    return column.astype(attrs["pandas_dtype"]) if "pandas_dtype" in attrs else column
