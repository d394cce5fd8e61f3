"""Which columns of ``obs`` some classes follow."""

import json

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData
from scipy import stats

from ..._core.testing.batch_tests import confounding_p, cramers_v, cross_table
from ..._store.results import result_keys

_FDR, _NOTABLE = 0.05, 0.3
_FEWEST_KNOWN, _MOST_NUMBERED_LEVELS, _PERMUTATIONS = 8, 6, 199


def associations(adata: AnnData, rows: np.ndarray, labels: np.ndarray, seed: int) -> xr.Dataset:
    """Measure every annotation of the masked samples, closest first: Cramér's V, or the correlation ratio of ranks.

    Columns that exprclass wrote come from the same values, and names of samples tell nothing, so both are left out.
    """
    ours = {name for key in result_keys(adata) for name in json.loads(adata.uns[key]["columns"]).get("obs", ())}
    measured = {
        str(name): found
        for name, values in adata.obs[rows].items()
        if name not in ours and (found := _association(values, labels, seed)) is not None
    }
    names = sorted(measured, key=lambda name: -measured[name][0])
    strength, p_value = np.reshape([measured[name] for name in names], (-1, 2)).T
    fdr = stats.false_discovery_control(p_value) if names else p_value
    return xr.Dataset(
        {"association": ("column", strength), "association_fdr": ("column", fdr)},
        {"column": np.array(names, dtype=object)},
    )


def followed(measured: xr.Dataset) -> dict[str, float]:
    """Give the strength of each association that is notable, and beyond chance."""
    names, strength, fdr = (measured[name].values for name in ("column", "association", "association_fdr"))
    kept = (strength >= _NOTABLE) & (fdr <= _FDR)
    return dict(zip(names[kept], strength[kept].tolist(), strict=True))


def _association(values: pd.Series, labels: np.ndarray, seed: int) -> tuple[float, float] | None:
    known = values.notna().to_numpy() & (labels >= 0)
    values, (classes, labels) = values[known], np.unique(labels[known], return_inverse=True)
    codes, levels = pd.factorize(values if values.dtype.kind in "iufmM" else values.astype(str), sort=True)
    if len(labels) < _FEWEST_KNOWN or len(classes) < 2 or len(levels) < 2:
        return None
    if values.dtype.kind in "iufmM" and len(levels) > _MOST_NUMBERED_LEVELS:
        statistic, p_value = stats.kruskal(*(codes[labels == label] for label in range(len(classes))))
        return float(np.sqrt(statistic / (len(labels) - 1))), float(p_value)
    if 3 * len(levels) > len(labels):
        return None
    table = cross_table(codes, labels, (len(levels), len(classes)))
    p_value = stats.chi2_contingency(table, correction=False).pvalue
    # In a sparse table the chi-squared p-value is too small, so permutations have the say wherever they can tell.
    if p_value <= _FDR and (permuted := confounding_p(codes, labels, _PERMUTATIONS, seed)) > 1.5 / _PERMUTATIONS:
        p_value = max(p_value, permuted)
    return cramers_v(table), float(p_value)
