"""Give samples or genes other names, and keep what has been computed."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.messages import counted, listed, spelled
from .._store.docs import documented
from .._store.history import HISTORY_KEY
from .._store.identity.renaming import renamed_entries, renamed_names
from .._store.reading.inputs import Axis, column
from .._store.run import Run

Names: TypeAlias = str | Mapping[Any, Any] | Sequence[Any] | np.ndarray | pd.Index | pd.Series | None


@documented
def rename(adata: AnnData, *, obs_names: Names = None, var_names: Names = None, copy: bool = False) -> AnnData | None:
    """Rename samples or genes, in the object and in all its results and stored models.

    Results are kept by name, so assigning to ``adata.obs_names`` or ``adata.var_names`` cuts them off.

    Parameters
    ----------
    obs_names, var_names
        The new names: a list of all, in order; a dictionary or Series from old name to new; or the name of a column of
        ``obs`` or ``var``. A name without a new one stays. The history records the old names beside the new.

    Returns
    -------
    AnnData or None
        Sets ``obs_names``, ``var_names`` and the results in ``uns``. A stored model then expects the new gene names.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.vote(adata, "diagnosis", recipe="golub1999", n_perms=0)
    >>> aml = adata[adata.obs["diagnosis"] == "AML"].copy()
    >>> ec.pp.rename(aml, obs_names=range(1, 12), var_names={"M27891_at": "CST3"})
    >>> ec.get.result(aml, "vote")["truth"].sel(sample="1").item()
    'AML'
    >>> "CST3" in ec.get.model(aml, "vote").genes
    True
    """
    run = Run("pp.rename", {"adata": adata, "copy": copy})
    if obs_names is None and var_names is None:
        raise TypeError("Give the new names, as obs_names= or var_names=.")
    samples, genes = _renaming(adata, obs_names, "obs"), _renaming(adata, var_names, "var")
    run.params = {
        "obs_names": None if obs_names is None else samples,
        "var_names": None if var_names is None else genes,
    }
    summary = f"{counted(len(samples), 'sample')} and {counted(len(genes), 'gene')} renamed."
    target = run.commit(renamed_entries(adata, samples, genes), summary)
    history = target.uns[HISTORY_KEY]
    history["samples"] = renamed_names(history["samples"], samples, target.obs_names)
    if samples:
        target.obs_names = _replaced(target.obs_names, samples)
    if genes and target.raw is not None:
        names = renamed_names(target.raw.var_names.to_numpy(dtype=object), genes, target.var_names)
        target.raw.var.index = pd.Index(names)
    if genes:
        target.var_names = _replaced(target.var_names, genes)
    return run.returned(target)


def _renaming(adata: AnnData, given: Names, axis: Axis) -> dict[str, str]:
    """Map each name that changes to the new one."""
    if given is None:
        return {}
    old, parameter, noun = getattr(adata, axis).index, f"{axis}_names", "sample" if axis == "obs" else "gene"
    if not old.is_unique:
        raise ValueError(
            f"Several {noun}s are named {listed(old[old.duplicated()].unique())}, so no result can tell them apart. "
            f"Assign the new names to adata.{parameter}."
        )
    new: Any = column(adata, given, axis) if isinstance(given, str) else given
    if isinstance(new, Mapping) or (isinstance(new, pd.Series) and not isinstance(new.index, pd.RangeIndex)):
        table: dict[str, Any] = {}
        for name, other in new.items():
            if spelled(table.setdefault(spelled(name), other)) != spelled(other) and spelled(name) in old:
                raise ValueError(f"{parameter} gives {spelled(name)!r} more than one new name.")
        if table and table.keys().isdisjoint(old):
            raise ValueError(
                f"{parameter} knows none of the {noun}s: it has {listed(table, 3)}, and the object {listed(old, 3)}. "
                "It must lead from the old names to the new."
            )
        new = [table.get(name) for name in old]
    elif np.ndim(new) != 1:
        raise TypeError(f"{parameter} takes a list, a dictionary or a column's name, not a {type(new).__name__}.")
    elif len(new) != len(old):
        raise ValueError(f"{parameter} has {counted(len(new), 'name')}, and there are {counted(len(old), noun)}.")
    names = pd.Index(
        [
            name if pd.isna(other) or not spelled(other).strip() else spelled(other)
            for name, other in zip(old, new, strict=True)
        ]
    )
    if not names.is_unique:
        merging = " To merge the probes of a gene, use ec.pp.collapse_probes." if axis == "var" else ""
        raise ValueError(
            f"{parameter} would give several {noun}s the name {listed(names[names.duplicated()].unique())}. "
            f"Results are kept by name, so each must be unique.{merging}"
        )
    return {name: other for name, other in zip(old, names, strict=True) if name != other}


def _replaced(names: pd.Index, renaming: Mapping[str, str]) -> pd.Index:
    return pd.Index([renaming.get(name, name) for name in names])
