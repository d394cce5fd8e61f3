"""An object's values as one NumPy array, for formats that know nothing else."""

import numpy as np
from anndata import AnnData

from ..._core.matrix import Matrix
from .inputs import stored_values


def dense_values(adata: AnnData, layer: str | None) -> np.ndarray:
    """Give ``X`` or a layer in its own type. Never write into it: it may be the user's memory."""
    values = stored_values(adata, layer)
    if isinstance(values, np.ndarray) and not isinstance(values, np.ma.MaskedArray):
        return np.asarray(values)
    dense = Matrix.of(values, adata.obs_names, adata.var_names).dense()
    return dense if isinstance(values, np.ma.MaskedArray) else dense.astype(values.dtype, copy=False)
