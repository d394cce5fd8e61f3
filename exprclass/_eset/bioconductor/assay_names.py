"""What to call ``X`` in R, where DESeq2, edgeR and scater look for the assay "counts"."""

from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from ..._store.history import applied_steps
from ..types.columns import Record
from .assays import in_memory

_VALUES_TO_JUDGE = 100_000


def state_of_x(adata: AnnData) -> Record:
    """Tell from the first samples whether ``X`` holds counts, and from the history whether it has been logged."""
    values: Any = adata.X
    head = in_memory(values[: _VALUES_TO_JUDGE // max(adata.n_vars, 1) + 1])
    head = head.toarray() if sparse.issparse(head) else np.asarray(head)
    if head.dtype.kind not in "iuf" or not head.size:
        return {"counts": False, "logged": False}
    return {
        "counts": not ((head < 0) | (head > np.floor(head))).any(),
        "logged": any(step["name"] == "log" for step in applied_steps(adata, None, head)),
    }


def name_of_x(adata: AnnData, former: str | None, former_state: Record | None) -> str:
    """Give the name that ``X`` had in R while that is still true of it; else "counts" for counts, and "X"."""
    if adata.X is None:
        return "X"
    now, then = state_of_x(adata), former_state or {"counts": former == "counts", "logged": False}
    changed = now["logged"] != then["logged"] or (then["counts"] and not now["counts"])
    if former and not changed and former not in adata.layers:
        return former
    return "counts" if now["counts"] and not now["logged"] and "counts" not in adata.layers else "X"
