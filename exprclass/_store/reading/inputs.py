"""Take columns, masks and names out of an AnnData, with errors that say what is wrong."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._core.messages import counted, listed, suggestion

Axis = Literal["obs", "var"]
Mask: TypeAlias = str | np.ndarray | pd.Series | Sequence[bool] | None

_R_MISSING_INTEGER = -(2**31)
_IDLE = re.compile(r"(?<!\d)\s+|\s+(?!\d)|(?<=\w\w)\.\s*$")


def check_adata(adata: object) -> AnnData:
    """Refuse anything but an AnnData. One from ``read_lazy`` gets its annotations loaded; its values stay on disk."""
    if not isinstance(adata, AnnData):
        raise TypeError(
            f"This needs an AnnData with samples in rows, not a {type(adata).__name__}. "
            "Use ec.read for a file, or anndata.AnnData(table) for a DataFrame."
        )
    if not isinstance(adata.obs, pd.DataFrame) and "dask" in sys.modules:
        (adata.uns,) = sys.modules["dask"].compute(dict(adata.uns))
    for axis in ("obs", "var"):
        if not isinstance(table := getattr(adata, axis), pd.DataFrame):
            setattr(adata, axis, table.to_memory())
    return adata


def check_unique(names: pd.Index, noun: str) -> None:
    """Refuse duplicate sample or gene names: results are aligned by name."""
    if not names.is_unique:
        way_out = (
            "adata.var_names_make_unique() or ec.pp.collapse_probes"
            if noun == "gene"
            else "adata.obs_names_make_unique()"
        )
        raise ValueError(
            f"There are duplicate {noun} names: {listed(names[names.duplicated()].unique())}. "
            f"Results are kept by name, so each must be unique. Use {way_out}."
        )


def column(adata: AnnData, name: str, axis: Axis = "obs") -> pd.Series:
    """Give a column of ``obs`` or ``var``."""
    frame = getattr(check_adata(adata), axis)
    if not isinstance(name, str):
        raise TypeError(f"This needs the name of a column of {axis}, not a {type(name).__name__}.")
    if name not in frame:
        raise KeyError(f"{axis} has no column {name!r}. {suggestion(name, frame.columns)}")
    return frame[name]


def mask(adata: AnnData, given: Mask, parameter: str, axis: Axis = "obs") -> np.ndarray:
    """Give a boolean array for a column name, an array, or a Series (matched by name). None selects everything."""
    names = getattr(adata, f"{axis}_names")
    if given is None:
        return np.ones(len(names), dtype=bool)
    values: Any = column(adata, given, axis) if isinstance(given, str) else given
    if isinstance(values, pd.Series) and not isinstance(values.index, pd.RangeIndex) and not values.index.equals(names):
        if len(absent := names.difference(values.index)):
            raise ValueError(f"{parameter} is a Series that lacks the names {listed(absent)}.")
        values = values.loc[names]
    values = np.asarray(values)
    if (
        values.dtype == object
        and values.shape == names.shape
        and pd.api.types.infer_dtype(values) == "boolean"
        and (gaps := pd.isna(values)).any()
    ):
        raise TypeError(
            f"{parameter} must hold only True and False, and it is missing for {listed(names[gaps])}. "
            "Say which they are, as with .fillna(False)."
        )
    if values.dtype == object and pd.api.types.infer_dtype(values, skipna=False) == "boolean":
        values = values.astype(bool)
    if values.dtype != bool:
        found = listed(pd.unique(values.ravel()), 4)
        raise TypeError(f"{parameter} must hold only True and False, and it holds {found}. Pass a comparison instead.")
    if values.shape != (len(names),):
        raise ValueError(f"{parameter} has {counted(values.size, 'value')}, and {axis} has {len(names):,} rows.")
    if not values.any():
        raise ValueError(f"{parameter} selects nothing: it is False throughout.")
    return values


def categories(adata: AnnData, name: str) -> pd.Categorical:
    """Give a column of ``obs`` as classes. Blank text is missing, whole numbers are integers, and slips are refused."""
    values = column(adata, name)
    classes = pd.Categorical(values if isinstance(values.dtype, pd.CategoricalDtype) else values.to_numpy(dtype=object))
    _check_labels(classes, name)
    if values.dtype.kind == "f" and all(
        level.is_integer() and abs(level) < 2**53 for level in map(float, classes.categories)
    ):
        return classes.rename_categories(classes.categories.astype(np.int64))
    blank = [level for level in classes.categories if isinstance(level, str) and not level.strip()]
    return classes.remove_categories(blank) if blank else classes


def respellings(labels: Iterable[object]) -> dict[str, str]:
    """Map each label that differs from an earlier one only in case, spaces or a full stop to that one."""
    first: dict[str, str] = {}
    usual = {
        label: first.setdefault(_IDLE.sub("", unicodedata.normalize("NFKC", label).casefold()), label)
        for label in labels
        if isinstance(label, str) and label.strip()
    }
    return {label: meant for label, meant in usual.items() if label != meant}


def _check_labels(classes: pd.Categorical, name: str) -> None:
    sizes = np.bincount(classes.codes[classes.codes >= 0], minlength=len(classes.categories))
    used = classes.categories.to_numpy(object)[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]].tolist()
    where = f"adata.obs[{name!r}]"
    if lost := [label for label in used if label in (_R_MISSING_INTEGER, str(_R_MISSING_INTEGER))]:
        raise ValueError(
            f"obs[{name!r}] holds {_R_MISSING_INTEGER}, which is no class: it is what R's NA becomes on its way to "
            f"Python. Make it missing again: {where} = {where}.where({where} != {lost[0]!r})"
        )
    if slips := respellings(used):
        raise ValueError(
            f"In obs[{name!r}], the labels {listed(dict.fromkeys(label for pair in slips.items() for label in pair))} "
            "differ only in case or spaces. If they are different, give them names that differ more. Otherwise merge "
            f"them: {where} = {where}.astype(object).replace({slips!r})"
        )


def level_codes(adata: AnnData, name: str | None, rows: np.ndarray, parameter: str) -> np.ndarray | None:
    """Give the codes of a column that each of the masked samples must have, such as its stratum."""
    if name is None:
        return None
    codes = categories(adata, name).codes[rows]
    if (codes < 0).any():
        raise ValueError(
            f"{parameter}={name!r} is missing for the samples {listed(adata.obs_names[rows][codes < 0])}. "
            "Fill it in, or leave them out with mask_obs=."
        )
    return codes


def stored_values(adata: AnnData, layer: str | None) -> Any:
    """Give ``X`` or a layer as the object holds it."""
    if layer is not None and layer not in adata.layers:
        raise KeyError(f"There is no layer {layer!r}. {suggestion(layer, filter(None, adata.layers))}")
    values = adata.X if layer is None else adata.layers[layer]
    if values is None or 0 in adata.shape:
        raise ValueError(
            f"The object holds no expression values: it has {adata.n_obs} samples and {adata.n_vars} genes."
        )
    return values
