"""Notice that samples or genes were renamed, or values or labels changed, after a result was computed.

A result keeps a few 32-bit numbers for each name. If a name's numbers are no longer its own, but are those that
another name had, it has passed to another sample. If they are nobody's, values have changed. Values count in single
precision, whatever holds them, and the work is bounded for a matrix of any size.
"""

import json
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._core.parallel import spans
from ..._core.positions import evenly
from ..encoding import attributes, encode_arrays, is_encoded

_N_GENES, _N_SAMPLES, _N_COLUMNS = 32, 8, 3
_SUMMED_VALUES, _BLOCK_VALUES = 2**21, 2**17
_NOT_TAKEN = -1
_LABELS = (
    "groupby", "time", "event", "outcome", "covariates", "strata", "batch", "patients", "cv_groups", "train",
    "mask_obs", "a", "b", "diameter", "nodes", "grade", "er", "pr", "her2", "age",
)  # fmt: skip
"""The parameters that name columns of ``obs``."""
_MIXERS = np.random.SeedSequence(0).generate_state(_N_GENES, np.uint64) | np.uint64(1)


class Changes(NamedTuple):
    """What has happened to an object since a result was stored."""

    renamed: dict[str, pd.Index]
    """For "sample" and "gene", the names that have passed to others."""
    changed: list[str]
    """What else differs, in words."""


class _Comparison(NamedTuple):
    """Checksums (name, number) as stored, and as they are now for the object's `rows`, stored at `places`."""

    stored: np.ndarray
    now: np.ndarray
    rows: np.ndarray
    places: np.ndarray

    @property
    def differing(self) -> np.ndarray:
        return self.rows[(self.stored[self.places] != self.now).any(axis=1)]

    @property
    def is_rearranged(self) -> bool:
        """Whether nearly all that differ have what another name had."""
        if not (n_differing := len(self.differing)):
            return False
        now, stored = (pd.Series(_mixed(table)).value_counts() for table in (self.now, self.stored))
        n_new = now.sub(stored, fill_value=0).clip(lower=0).sum()
        return bool(n_new <= n_differing / 10)

    @property
    def confirms(self) -> bool:
        """Whether all are the same, and most could have been told from others."""
        return not len(self.differing) and 2 * len(np.unique(_mixed(self.stored))) > len(self.stored)


def checksums(
    adata: AnnData, params: Mapping[str, Any], columns: Mapping[str, Mapping[str, Any]], *, by_gene: bool
) -> dict[str, Any]:
    """Take the checksums for a call with these parameters, which writes these `columns` of ``obs`` and ``var``."""
    given = [name for parameter in _LABELS for name in _texts(params.get(parameter))]
    read = {name: adata.obs[name] for name in given if name in adata.obs and name not in columns["obs"]}
    written = {axis: dict(list(new.items())[:_N_COLUMNS]) for axis, new in columns.items()}
    samples = adata.obs_names.to_numpy(dtype=object, copy=True)
    arrays: dict[str, tuple[tuple[str, ...], np.ndarray]] = {"sample": (("sample",), samples)}
    for name, dim, table in (
        ("read", "sample", read),
        ("obs", "sample", written["obs"]),
        ("var", "gene", written["var"]),
    ):
        if table:
            arrays[name] = (dim, f"{name}_column"), np.column_stack([_of_column(values) for values in table.values()])
    if (x := _matrix(adata, params.get("layer"))) is not None:
        rows, sums = evenly(adata.n_obs, _n_summed(x)), np.full(adata.n_obs, _NOT_TAKEN, dtype=np.int32)
        sums[rows] = _sums(x, rows)
        arrays["sums"] = ("sample",), sums
        if _in_memory(x):
            genes = evenly(adata.n_vars, _N_GENES)
            arrays["some_gene"] = ("some_gene",), adata.var_names[genes].to_numpy(dtype=object)
            arrays["by_sample"] = ("sample", "some_gene"), _bits(x[:, genes])
        if by_gene:
            rows = evenly(adata.n_obs, _N_SAMPLES)
            arrays["other_sample"] = ("other_sample",), samples[rows]
            arrays["by_gene"] = ("other_sample", "gene"), _bits(x[rows])
    names = {"read": list(read), "obs": list(written["obs"]), "var": list(written["var"])}
    return encode_arrays(arrays, names, coords=("sample", "other_sample", "some_gene"))


def with_checksums(adata: AnnData, entry: Mapping[str, Any]) -> Mapping[str, Any]:
    """Give them to a result that was stored without, as of now, if it has the object's samples and genes."""
    axes = {"sample": adata.obs_names, "gene": adata.var_names}
    fits = all(names.equals(pd.Index(entry["coords"][dim])) for dim, names in axes.items() if dim in entry["coords"])
    if "checksums" in entry or "columns" not in entry or not fits:
        return entry
    columns = {
        axis: {name: frame[name] for name in json.loads(entry["columns"]).get(axis, ()) if name in frame}
        for axis, frame in (("obs", adata.obs), ("var", adata.var))
    }
    taken = checksums(adata, attributes(entry)["params"], columns, by_gene="gene" in entry["coords"])
    return {**entry, "checksums": taken}


def changes(adata: AnnData, entry: Mapping[str, Any]) -> Changes:
    """Compare a stored result's checksums with the object."""
    if not is_encoded(entry.get("checksums")):
        return Changes({}, [])
    stored = {**entry["checksums"]["coords"], **entry["checksums"].get("data", {})}
    columns, facts = attributes(entry["checksums"]), attributes(entry)
    x = _matrix(adata, facts["params"].get("layer"))
    samples = _common(stored["sample"], adata.obs_names)
    by_value = {"sample": list(_by_sample(adata, x, stored, samples, facts["n_genes_in_object"]))}
    by_column = {"sample": _by_columns(adata.obs, columns["obs"], stored.get("obs"), samples)}
    if "gene" in entry["coords"]:
        genes = _common(entry["coords"]["gene"], adata.var_names)
        by_value["gene"] = list(_by_gene(adata, x, stored, genes))
        by_column["gene"] = _by_columns(adata.var, columns["var"], stored.get("var"), genes)
    renamed = {}
    for noun, compared in by_value.items():
        # The columns that the tool wrote travel with their rows, whatever has been done to the values.
        evidence = [*compared, *(() if any(own.confirms for own in compared) else by_column[noun])]
        if moved := next((own for own in evidence if own.is_rearranged), None):
            renamed[noun] = (adata.obs_names if noun == "sample" else adata.var_names)[moved.differing]
    differ = any(len(own.differing) for compared in by_value.values() for own in compared)
    changed = ["the values"] if differ and "layer" in facts["params"] else []
    for place, name in enumerate(columns["read"]):
        if any(len(own.differing) for own in _by_columns(adata.obs, [name], stored["read"][:, [place]], samples)):
            changed.append(f"obs[{name!r}]")
    return Changes(renamed, changed)


def _by_sample(
    adata: AnnData, x: Any, stored: Mapping[str, Any], samples: tuple[np.ndarray, np.ndarray], n_genes: int
) -> Iterator[_Comparison]:
    rows, places = samples
    if x is not None and "sums" in stored and adata.n_vars == n_genes:
        taken = np.flatnonzero(stored["sums"][places] != _NOT_TAKEN)
        if len(taken):
            taken = taken[evenly(len(taken), _n_summed(x))]
            yield _Comparison(stored["sums"][:, None], _sums(x, rows[taken])[:, None], rows[taken], places[taken])
    if _in_memory(x) and "by_sample" in stored:
        genes, columns = _common(stored["some_gene"], adata.var_names)
        if len(genes):
            yield _Comparison(stored["by_sample"][:, columns], _bits(x[:, genes])[rows], rows, places)


def _by_gene(
    adata: AnnData, x: Any, stored: Mapping[str, Any], genes: tuple[np.ndarray, np.ndarray]
) -> Iterator[_Comparison]:
    if x is not None and "by_gene" in stored:
        rows, places = _common(stored["other_sample"], adata.obs_names)
        if len(rows):
            yield _Comparison(stored["by_gene"][places].T, _bits(x[rows]).T[genes[0]], *genes)


def _by_columns(
    frame: pd.DataFrame, names: list[str], stored: Any, common: tuple[np.ndarray, np.ndarray]
) -> Iterator[_Comparison]:
    if kept := [place for place, name in enumerate(names) if name in frame]:
        now = np.column_stack([_of_column(frame[names[place]]) for place in kept])
        yield _Comparison(stored[:, kept], now[common[0]], *common)


def _common(stored: np.ndarray, names: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Give the positions, in the object and as stored, of the names that occur once in both."""
    if np.array_equal(stored, names.to_numpy(dtype=object)):
        return np.arange(len(names)), np.arange(len(names))
    once = np.flatnonzero(~pd.Index(stored).duplicated(keep=False))
    places = pd.Index(stored[once]).get_indexer(names)
    rows = np.flatnonzero((places >= 0) & ~names.duplicated(keep=False))
    return rows, once[places[rows]]


def _matrix(adata: AnnData, layer: str | None) -> Any:
    """Give the values, if some rows can be had cheaply: not from dask, a CSC file, or a view of a file."""
    if 0 in adata.shape or (adata.isbacked and adata.is_view and layer is None):
        return None
    x: Any = adata.X if layer is None else adata.layers.get(layer)
    if x is None or x.dtype.kind not in "biuf" or hasattr(x, "__dask_graph__"):
        return None
    if isinstance(x, np.ndarray):
        return x if isinstance(x, np.ma.MaskedArray) else np.asarray(x)
    return x if _in_memory(x) or (adata.isbacked and getattr(x, "format", None) != "csc") else None


def _in_memory(x: Any) -> bool:
    return isinstance(x, np.ndarray) or (sparse.issparse(x) and x.format in ("csr", "csc"))


def _n_summed(x: Any) -> int:
    return max(_N_SAMPLES, _SUMMED_VALUES // x.shape[1] if _in_memory(x) else 0)


def _sums(x: Any, rows: np.ndarray) -> np.ndarray:
    """Add up the bits of each sample's values, which neither the names nor the order of the genes change."""
    whole = len(rows) == x.shape[0]
    if sparse.issparse(x):
        # A zero adds nothing.
        part = sparse.csr_array(x if whole else x[rows], copy=whole)
        part.sum_duplicates()
        sums = np.diff(np.append(0, np.cumsum(_bits(part.data), dtype=np.int64))[part.indptr])
    else:
        blocks = (x[span if whole else rows[span]] for span in spans(len(rows), _BLOCK_VALUES // x.shape[1]))
        sums = np.concatenate([_bits(block).sum(axis=1, dtype=np.int32) for block in blocks])
    return (sums & np.iinfo(np.int32).max).astype(np.int32)


def _bits(values: Any) -> np.ndarray:
    """Give the same integers for the same numbers, with one zero and one NaN."""
    values = values.toarray() if sparse.issparse(values) else values
    values = np.ma.filled(values.astype(float), np.nan) if isinstance(values, np.ma.MaskedArray) else values
    with np.errstate(all="ignore"):
        single = np.array(values, dtype=np.float32)
        single += 0
    single[np.isnan(single)] = np.nan
    return single.view(np.int32)


def _of_column(column: Any) -> np.ndarray:
    values = getattr(column, "array", column)
    if isinstance(values, pd.Categorical):
        codes, levels = values.codes, values.categories
    elif np.asarray(values).dtype.kind in "biuf":
        return _bits(np.asarray(values))
    else:
        codes, levels = pd.factorize(np.asarray(values, dtype=object))
    numbers = _bits([level if _is_number(level) else np.nan for level in levels] + [np.nan])
    for place, level in enumerate(levels):
        if not _is_number(level):
            numbers[place] = zlib.crc32(str(level).encode(errors="replace")) >> 1
    return numbers[codes]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | np.number | np.bool_)


def _texts(value: object) -> list[str]:
    return [value] if isinstance(value, str) else value if isinstance(value, list) and _are_texts(value) else []


def _are_texts(values: list[object]) -> bool:
    return all(isinstance(value, str) for value in values)


def _mixed(table: np.ndarray) -> np.ndarray:
    return (table.astype(np.uint64) * np.resize(_MIXERS, table.shape[1])).sum(axis=1)
