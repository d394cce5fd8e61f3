"""One call of a tool: record its parameters, and write its result only when nothing can fail any more."""

import json
import secrets
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._core.logging import logger
from .._core.options import check_count
from ..models._base import describe
from .encoding import GENE_DIMS, SAMPLE_DIMS, attributes, encode, is_encoded, is_remnant
from .history import HISTORY_KEY, new_record, with_call
from .identity.checksums import checksums
from .reading.inputs import check_adata, check_unique
from .repeating import with_applied_model

SeedLike = int | np.random.Generator | np.random.SeedSequence | None

_UNRECORDED = ("adata", "copy", "n_jobs")
_MASKS = ("mask_obs", "mask_var", "train", "reference")
_EARLIER = "_earlier"
_PADDING = {"f": np.nan, "i": -1, "u": 0, "b": False, "O": np.nan, "U": ""}


class Run:
    """A call in progress. Open it in the tool's first line, as ``Run("tl.som", locals())``."""

    def __init__(self, function: str, arguments: Mapping[str, Any]) -> None:
        self.function = function
        self.adata: AnnData = check_adata(arguments["adata"])
        self.copy = bool(arguments.get("copy"))
        self.key: str = arguments.get("key_added") or function.rpartition(".")[2]
        self.seed = _as_seed(arguments["rng"]) if "rng" in arguments else 0
        recorded = {name: value for name, value in arguments.items() if name not in _UNRECORDED}
        self.params = describe({name: self._in_order(name, value) for name, value in recorded.items()})
        if "rng" in arguments:
            self.params["rng"] = self.seed
        self.remarks: list[str] = []
        """Sentences for the summary on what was done by default, such as a recipe that was applied."""
        self.notes: list[str] = []
        """Caveats, as clauses without a full stop. They stay with the result, in ``attrs["note"]``."""
        if function.startswith("tl."):
            self._earlier_columns()

    @property
    def outcome_columns(self) -> dict[str, Any]:
        """The columns of ``obs`` that hold the outcome, by parameter; None for those that the call does not use."""
        return {name: self.params.get(name) for name in ("groupby", "time", "event")}

    def store(
        self,
        dataset: xr.Dataset,
        summary: str,
        *,
        obs: Mapping[str, Any] | None = None,
        var: Mapping[str, Any] | None = None,
        model: xr.Dataset | None = None,
        extra: Mapping[str, Any] | None = None,
    ) -> AnnData | None:
        """Write the result, log its summary, and give what the tool returns.

        `obs` and `var` map a suffix of the key ("" or "_strength") to floats or a Categorical along the dataset's
        samples or genes. The dataset is padded to all samples and genes of the object: with NaN, -1 or False.
        `extra` goes into the entry as it is, for other libraries.
        """
        columns = {
            "obs": self._columns(obs or {}, dataset, "sample", self.adata.obs_names),
            "var": self._columns(var or {}, dataset, "gene", self.adata.var_names),
        }
        earlier = self._earlier_columns() or self._orphaned_columns(columns)
        set_aside = self._make_way(columns, earlier)
        padded = self._padded(dataset)
        padded.attrs = {
            **describe(dataset.attrs),
            "function": self.function,
            "params": {name: value for name, value in self.params.items() if name != "key_added"},
            "summary": self._completed(summary),
            **({"note": "; ".join(dict.fromkeys(self.notes))} if self.notes else {}),
            "n_samples_in_object": self.adata.n_obs,
            "n_genes_in_object": self.adata.n_vars,
        }
        entry = {**encode(padded), **(extra or {})}
        entry["columns"] = json.dumps({axis: list(new) for axis, new in columns.items()})
        if model is not None:
            entry["model"] = encode(model)
        entry["checksums"] = checksums(self.adata, self.params, columns, by_gene="gene" in padded.dims)
        target = self.commit({self.key: entry}, summary, key=self.key)
        for axis, new in columns.items():
            frame = getattr(target, axis)
            for name in set_aside[axis]:
                frame[name + _EARLIER] = frame[name]
            for name in earlier.get(axis, ()):
                if name in frame and name not in new:
                    del frame[name]
            for name, values in new.items():
                frame[name] = values
        return self.returned(target)

    def commit(self, entries: Mapping[str, Any], summary: str, **record: Any) -> AnnData:
        """Add the call to the history, and give the object to write the rest into: a copy if one was asked for."""
        history = with_call(self.adata, new_record(self.function, self.params, **record))
        for key, entry in entries.items():
            history = with_applied_model(history, self.adata, key, entry.get("model"))
        if self.adata.isbacked and (self.copy or self.adata.is_view):
            raise ValueError(
                "An object backed by a file cannot be copied, and a view of one cannot be written to. "
                "Pass the whole object with mask_obs= or mask_var=, and leave copy= out."
            )
        target = self.adata.copy() if self.copy else self.adata
        # Assigning turns a view into an object of its own; writing into its uns would change the parent.
        target.uns = {**target.uns, **entries, HISTORY_KEY: history}
        logger.info("%s: %s", self.function, self._completed(summary))
        return target

    def returned(self, target: AnnData) -> AnnData | None:
        """Give the copy, if one was asked for."""
        return target if self.copy else None

    def _completed(self, summary: str) -> str:
        return "\n  ".join(dict.fromkeys([summary, *self.remarks, *(f"Note: {note}." for note in self.notes)]))

    def _earlier_columns(self) -> dict[str, list[str]]:
        """Check that the key is ours to write, and name the columns of the result that it replaces."""
        if not isinstance(self.key, str) or "/" in self.key or self.key in (HISTORY_KEY, ".", "_index"):
            raise ValueError(f"key_added={self.key!r} cannot be stored: use text without '/', other than 'exprclass'.")
        entry = self.adata.uns.get(self.key)
        if entry is None or is_remnant(entry):
            return {}
        if not is_encoded(entry):
            raise ValueError(f"uns[{self.key!r}] exists, and exprclass did not write it. Choose another key_added=.")
        if self.params.get("groupby") == self.key:
            raise ValueError(
                f"key_added={self.key!r} would replace the classes that this call reads, which come from "
                f"{attributes(entry)['function']}. Choose another."
            )
        return json.loads(entry["columns"])

    def _orphaned_columns(self, columns: Mapping[str, Mapping[str, Any]]) -> dict[str, list[str]]:
        """Recognise the columns of a result that ``anndata.concat`` has dropped: all are there, and no lone one."""
        found = {axis: [name for name in new if name in getattr(self.adata, axis)] for axis, new in columns.items()}
        whole = any(len(found[axis]) == len(new) > 1 for axis, new in columns.items())
        ours = whole or is_remnant(self.adata.uns.get(self.key)) or f"{self.key}_role" in found["obs"]
        return found if ours and self.params.get("groupby") != self.key else {}

    def _make_way(
        self, columns: Mapping[str, Mapping[str, Any]], earlier: Mapping[str, list[str]]
    ) -> dict[str, list[str]]:
        """Refuse to write over a column that is not ours. Name those that may be, to be kept under another name."""
        set_aside: dict[str, list[str]] = {axis: [] for axis in columns}
        for axis, new in columns.items():
            frame = getattr(self.adata, axis)
            for name in (name for name in new if name in frame and name not in earlier.get(axis, ())):
                replaceable = self.function.startswith("tl.") and self.params.get("groupby") != name
                if not replaceable or name + _EARLIER in frame or not _have_like_categories(frame[name], new[name]):
                    raise ValueError(
                        f"{axis}[{name!r}] exists, and is no part of a stored exprclass result. "
                        "Choose another key_added=, or delete the column."
                    )
                set_aside[axis].append(name)
                self.remarks.append(f"{axis}[{name!r}] was there, without a result. It is now {name + _EARLIER!r}.")
        return set_aside

    def _in_order(self, name: str, value: Any) -> Any:
        """A mask that is a Series is matched by name, and recorded by position."""
        if not isinstance(value, pd.Series) or name not in _MASKS or isinstance(value.index, pd.RangeIndex):
            return value
        names = self.adata.var_names if name == "mask_var" else self.adata.obs_names
        return value.reindex(names) if value.index.is_unique else value

    def _columns(self, columns: Mapping[str, Any], dataset: xr.Dataset, dim: str, names: pd.Index) -> dict[str, Any]:
        if not columns:
            return {}
        own = dataset.indexes[dim]
        if own.equals(names):
            return {self.key + suffix: values for suffix, values in columns.items()}
        return {self.key + suffix: pd.Series(values, own).reindex(names).values for suffix, values in columns.items()}

    def _padded(self, dataset: xr.Dataset) -> xr.Dataset:
        axes = dict.fromkeys(SAMPLE_DIMS, self.adata.obs_names) | dict.fromkeys(GENE_DIMS, self.adata.var_names)
        axes = {dim: names for dim, names in axes.items() if dim in dataset.dims}
        for dim, names in axes.items():
            check_unique(names, "gene" if dim in GENE_DIMS else "sample")
        short = {
            dim: names.to_numpy(dtype=object) for dim, names in axes.items() if not dataset.indexes[dim].equals(names)
        }
        if not short:
            return dataset.copy()
        fill = {name: _PADDING[variable.dtype.kind] for name, variable in dataset.variables.items()}
        return dataset.reindex(short, fill_value=fill)


def _have_like_categories(first: Any, second: Any) -> bool:
    if not all(isinstance(getattr(column, "dtype", None), pd.CategoricalDtype) for column in (first, second)):
        return False
    fewer, more = sorted((set(first.dtype.categories), set(second.dtype.categories)), key=len)
    return len(fewer) > 1 and fewer <= more


def _as_seed(rng: SeedLike) -> int:
    if rng is None:
        return secrets.randbits(31)
    if isinstance(rng, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(rng).integers(2**31))
    return check_count("rng", rng, 0)
