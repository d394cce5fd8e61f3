"""A bounded sample of a matrix's genes, which all guards share."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from .. import matrix
from ..kernel.coordinates import column_means
from ..matrix import Matrix
from ..normalize.scale import LARGEST_LOG
from ..positions import evenly

_MOST_GENES, _FEWEST_GENES = 400, 64
_PREVIEWS: WeakKeyDictionary[Matrix, "Preview"] = WeakKeyDictionary()


class Preview(NamedTuple):
    """All samples, on evenly spaced genes that vary. A missing value stands at its gene's mean."""

    values: np.ndarray
    logs: np.ndarray
    """The same on a log scale: the very same array if the values are small enough to be logs."""


def preview(x: Matrix) -> Preview:
    """Read the sample of genes, once for each matrix."""
    if x not in _PREVIEWS:
        n_genes = int(np.clip(matrix.CHUNK_VALUES // x.shape[0], _FEWEST_GENES, _MOST_GENES))
        values = filled(x.take(columns=evenly(x.shape[1], n_genes)).dense())
        if not (varies := (values != values[0]).any(axis=0)).all():
            values = values[:, varies]
        is_linear = values.size > 0 and values.max() > LARGEST_LOG
        _PREVIEWS[x] = Preview(values, _logs(values) if is_linear else values)
    return _PREVIEWS[x]


def filled(values: np.ndarray) -> np.ndarray:
    """Put each gene's mean in place of its missing values."""
    missing = np.isnan(values)
    return np.where(missing, column_means(values), values) if missing.any() else values


def _logs(values: np.ndarray) -> np.ndarray:
    """Even out the depths, and take logs above a floor, so that the noise of low values does not outweigh the rest."""
    positive = np.maximum(values, 0, dtype=np.float32)
    depths = np.square(np.sqrt(positive).mean(axis=1, keepdims=True))
    positive *= depths.mean() / np.where(depths > 0, depths, 1)
    floor = np.exp(np.log1p(positive.mean(axis=0)).mean()) / 4
    return np.log(positive + floor).astype(np.float64)
