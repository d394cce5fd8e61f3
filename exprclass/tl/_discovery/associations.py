"""Which columns of ``obs`` some classes or components follow."""

import json

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData
from scipy import stats

from ..._core.testing.batch_tests import confounding_p, cramers_v, cross_table
from ..._store.results import result_keys

FDR, NOTABLE = 0.05, 0.3
_FEWEST_KNOWN, _MOST_NUMBERED_LEVELS, _PERMUTATIONS = 8, 6, 199


def annotations_of(adata: AnnData, rows: np.ndarray) -> dict[str, pd.Series]:
    """Give the masked samples' columns, but for those that exprclass wrote, which come from the same values."""
    ours = {name for key in result_keys(adata) for name in json.loads(adata.uns[key]["columns"]).get("obs", ())}
    return {str(name): values for name, values in adata.obs[rows].items() if name not in ours}


def associations(adata: AnnData, rows: np.ndarray, labels: np.ndarray, seed: int) -> xr.Dataset:
    """Measure every annotation of the masked samples, closest first: Cramér's V, or the correlation ratio of ranks."""
    measured = {
        name: found
        for name, values in annotations_of(adata, rows).items()
        if (found := _association(values, labels, seed)) is not None
    }
    names = sorted(measured, key=lambda name: -measured[name][0])
    strength, p_value = np.reshape([measured[name] for name in names], (-1, 2)).T
    fdr = stats.false_discovery_control(p_value) if names else p_value
    return xr.Dataset(
        {"association": ("column", strength), "association_fdr": ("column", fdr)},
        {"column": np.array(names, dtype=object)},
    )


def score_associations(columns: dict[str, pd.Series], scores: np.ndarray) -> xr.Dataset:
    """Measure columns against scores (sample, component): Spearman's correlation, or the correlation ratio of ranks."""
    measured = {name: found for name, values in columns.items() if (found := _explained(values, scores)) is not None}
    strength, p_value = np.reshape(list(measured.values()), (-1, 2, scores.shape[1])).swapaxes(0, 1)
    fdr = stats.false_discovery_control(p_value, axis=None).reshape(p_value.shape) if measured else p_value
    dims = ("column", "component")
    return xr.Dataset(
        {"association": (dims, strength), "association_fdr": (dims, fdr)},
        {"column": np.array(list(measured), dtype=object)},
    )


def followed(measured: xr.Dataset) -> dict[str, float]:
    """Give the strength of each association that is notable, and beyond chance."""
    names, strength, fdr = (measured[name].values for name in ("column", "association", "association_fdr"))
    kept = (strength >= NOTABLE) & (fdr <= FDR)
    return dict(zip(names[kept], strength[kept].tolist(), strict=True))


def _coded(values: pd.Series) -> tuple[np.ndarray, bool] | None:
    """Number known values in their order, and tell a quantity from levels. None if they tell nothing, as names do."""
    is_number = values.dtype.kind in "iufmM"
    codes, levels = pd.factorize(values if is_number else values.astype(str), sort=True)
    is_quantity = is_number and len(levels) > _MOST_NUMBERED_LEVELS
    if len(codes) < _FEWEST_KNOWN or len(levels) < 2 or (not is_quantity and 3 * len(levels) > len(codes)):
        return None
    return codes, is_quantity


def _explained(values: pd.Series, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    known = values.notna().to_numpy()
    if (coded := _coded(values[known])) is None:
        return None
    codes, is_quantity = coded
    ranks = stats.rankdata(scores[known], axis=0) - (known.sum() + 1) / 2
    terms = (stats.rankdata(codes) - (len(codes) + 1) / 2)[None] if is_quantity else codes == np.unique(codes)[:, None]
    between = (np.square(terms @ ranks) / np.square(terms * 1.0).sum(axis=1, keepdims=True)).sum(axis=0)
    share = between / np.maximum(np.square(ranks).sum(axis=0), 1e-300)
    return np.sqrt(share), stats.chi2.sf((len(codes) - 1) * share, max(1, len(terms) - 1))


def _association(values: pd.Series, labels: np.ndarray, seed: int) -> tuple[float, float] | None:
    known = values.notna().to_numpy() & (labels >= 0)
    values, (classes, labels) = values[known], np.unique(labels[known], return_inverse=True)
    if len(classes) < 2 or (coded := _coded(values)) is None:
        return None
    codes, is_quantity = coded
    if is_quantity:
        statistic, p_value = stats.kruskal(*(codes[labels == label] for label in range(len(classes))))
        return float(np.sqrt(statistic / (len(labels) - 1))), float(p_value)
    table = cross_table(codes, labels, (codes.max() + 1, len(classes)))
    p_value = stats.chi2_contingency(table, correction=False).pvalue
    # In a sparse table the chi-squared p-value is too small, so permutations have the say wherever they can tell.
    if p_value <= FDR and (permuted := confounding_p(codes, labels, _PERMUTATIONS, seed)) > 1.5 / _PERMUTATIONS:
        p_value = max(p_value, permuted)
    return cramers_v(table), float(p_value)
