"""From probes to genes."""

import re
import warnings
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._core.matrix import Matrix
from .._core.messages import counted, listed
from .._core.normalize.collapse import CHOOSING, COMBINING, Links, agreed, choose, combine
from .._core.normalize.scale import judge
from .._core.options import check_choice
from .._store.docs import documented
from .._store.history import applied_steps
from .._store.preprocess import keep_genes, set_values
from .._store.reading.expression import judged_rows
from .._store.reading.inputs import column, stored_values
from .._store.run import Run
from ..models._identifiers import as_name
from ..models._steps.depth import RestoreCounts

GeneTable: TypeAlias = str | pd.Series | pd.DataFrame | Mapping[Any, Any] | None

_BETWEEN_GENES = re.compile(r"\s*(?:///|;)\s*")
_SYMBOL = re.compile(r"(gene[ _.]?)?symbol", re.IGNORECASE)
_NO_GENE = ("", "-", "--", "---", "NA", "N/A")


@documented
def collapse_probes(
    adata: AnnData,
    by: GeneTable = None,
    *,
    method: Literal["auto", "mean", "sum", "median", "max", "max_mean", "max_variance"] = "auto",
    ambiguous: Literal["drop", "first", "all"] = "drop",
    copy: bool = False,
) -> AnnData | None:
    """Replace the probes by one column for each gene, so that studies on different platforms can be compared.

    Probes without a gene are dropped, and missing values are skipped. Every layer is collapsed too. Do this before
    running tools: their results are kept under the names that the genes had.

    Parameters
    ----------
    by
        Each probe's gene: a column of ``var``, a Series or dictionary keyed by probe, or a table of two columns, probe
        and gene; or a GPL annotation or chip file as ``ec.read`` gives it, whose gene symbols are used. By default,
        columns of the same name are merged.
    method
        ``"mean"``, ``"sum"``, ``"median"`` or ``"max"`` of a gene's probes, within each sample. ``"auto"`` sums what
        comes from reads (counts, whole, estimated or logged, and TPM) and takes the mean of anything else.
        ``"max_mean"`` and ``"max_variance"`` keep the one probe that is highest, or varies most, in ``X``; they look
        at all samples, and may choose another probe in another study.
    ambiguous
        What to do with a probe of several genes, given in several rows or as ``"A /// B"``: ``"drop"`` it, count it for
        the ``"first"``, or for ``"all"``.

    Returns
    -------
    AnnData or None
        Sets ``X``, the layers and ``var_names``. ``var["probes"]`` names the probes that were used, and
        ``var["n_probes"]`` counts those that the gene had. Other annotations are kept where a gene's probes agree.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.pp.collapse_probes(adata, {"M27891_at": "CST3", "M28130_rna1_s_at": "CXCL8", "Y00787_s_at": "CXCL8"})
    >>> adata.var["n_probes"].to_dict()
    {'CXCL8': 2, 'CST3': 1}
    """
    run = Run(
        "pp.collapse_probes", {"adata": adata, "by": None, "method": method, "ambiguous": ambiguous, "copy": copy}
    )
    check_choice("method", method, ("auto", *COMBINING, *CHOOSING))
    check_choice("ambiguous", ambiguous, ("drop", "first", "all"))
    if adata.isbacked:
        raise ValueError("The values of a file-backed object stay as they are. Load it first, with adata.to_memory().")
    if taken := [name for name in ("probes", "n_probes") if name in adata.var]:
        raise ValueError(f"var has {listed(taken)} already, which this would replace. Rename or delete that first.")
    found = _genes_of_probes(adata, by)
    table = {probe: " /// ".join(genes) for probe, genes in zip(adata.var_names, found, strict=True) if genes}
    run.params["by"] = by if isinstance(by, str | None) else table
    names, links = _link(found, ambiguous, adata.var_names)
    x = Matrix.of(stored_values(adata, None), adata.obs_names, adata.var_names)
    used = Links(choose(x, links, method), np.arange(len(names))) if method in CHOOSING else links
    kept = used.probes[used.starts]
    slots = [] if method in CHOOSING else [None, *filter(None, adata.layers)]
    collapsed = {layer: _collapsed(adata, layer, links, method) for layer in slots}
    var = _annotations(adata.var, used, names).assign(n_probes=links.sizes)
    lost = (
        [] if method in CHOOSING else [f"{slot}[{key!r}]" for slot in ("varm", "varp") for key in getattr(adata, slot)]
    )
    n_ambiguous = sum(len(genes) > 1 for genes in found) if ambiguous == "drop" else 0
    dropped = [f"{found.count([]):,} without a gene", f"{n_ambiguous:,} with several", *lost]
    how = collapsed[None][1] if collapsed else method
    summary = f"{counted(adata.n_vars, 'probe')} became {counted(len(names), 'gene')}, by {how}"
    target = run.commit({}, f"{summary}; dropped {', '.join(dropped)}.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Variable names are not unique")
        keep_genes(target, kept)
    if lost:
        target.varm, target.varp = {}, {}
    target.var_names = var.index
    target.var = var
    for layer, (matrix, _) in collapsed.items():
        set_values(target, layer, matrix)
    return run.returned(target)


def _genes_of_probes(adata: AnnData, by: GeneTable) -> list[list[str]]:
    if by is None:
        return [[name] for name in adata.var_names]
    if isinstance(by, str):
        return [_genes_in(entry) for entry in column(adata, by, "var")]
    if isinstance(by, pd.DataFrame):
        by = _by_probe(by, adata.var_names)
    if not isinstance(by, pd.Series | Mapping):
        raise TypeError(f"by= takes a column of var, or a table keyed by probe, not a {type(by).__name__}.")
    table: dict[str, list[str]] = {}
    for probe, entry in by.items():
        table.setdefault(as_name(probe), []).extend(_genes_in(entry))
    if table.keys().isdisjoint(adata.var_names):
        raise ValueError(
            f"by= knows none of the probes: it has {listed(table, 3)}, and the object {listed(adata.var_names, 3)}."
        )
    return [list(dict.fromkeys(table.get(probe, ()))) for probe in adata.var_names]


def _by_probe(table: pd.DataFrame, probes: pd.Index) -> pd.Series:
    symbols = [title for title in table if _SYMBOL.fullmatch(str(title))]
    if symbols and not pd.api.types.is_integer_dtype(table.index) and table.index.isin(probes).any():
        table = table[symbols[:1]]
    if table.shape[1] not in (1, 2):
        raise ValueError(f"by= has the columns {listed(table.columns)}. Pass just two: the probe, and then its gene.")
    return table.iloc[:, -1].set_axis(table.index if table.shape[1] == 1 else table.iloc[:, 0])


def _genes_in(entry: Any) -> list[str]:
    parts = entry if isinstance(entry, list | tuple) else [entry]
    names = (name for part in parts if not pd.isna(part) for name in _BETWEEN_GENES.split(as_name(part)))
    return list(dict.fromkeys(name for name in names if name not in _NO_GENE))


def _link(found: list[list[str]], ambiguous: str, probes: pd.Index) -> tuple[pd.Index, Links]:
    pairs = [
        (probe, gene)
        for probe, genes in enumerate(found)
        if len(genes) == 1 or ambiguous != "drop"
        for gene in (genes if ambiguous == "all" else genes[:1])
    ]
    if not pairs:
        raise ValueError(f"None of the probes ({listed(probes, 3)}) has exactly one gene. Check by= and ambiguous=.")
    positions, genes = zip(*pairs, strict=True)
    codes, names = pd.factorize(pd.Index(genes))
    order = np.argsort(codes, kind="stable")
    return names, Links(np.array(positions)[order], codes[order])


def _collapsed(adata: AnnData, layer: str | None, links: Links, method: str) -> tuple[Any, str]:
    """Give a layer's new values, and the method that made them."""
    old = stored_values(adata, layer)
    if old.dtype.kind not in "biuf":
        labels = np.asarray(old)
        return np.where(agreed(labels, links), labels[:, links.probes[links.starts]], ""), method
    x = Matrix.of(old, adata.obs_names, adata.var_names)
    new, method = (combine(x, links, method), method) if method != "auto" else _by_scale(adata, layer, x, links)
    if sparse.issparse(old):
        new = sparse.csr_matrix(new) if sparse.isspmatrix(old) else sparse.csr_array(new)
    return new, method


def _by_scale(adata: AnnData, layer: str | None, x: Matrix, links: Links) -> tuple[Any, str]:
    """Sum reads and their shares, which a gene's transcripts split among them. Average what each probe measures."""
    if layer == "length":
        return combine(x, links, "mean"), "mean"
    judged = judged_rows(x)
    scale = judge(judged, applied_steps(adata, layer, judged))
    if scale.kind == "log_counts" or (scale.kind == "counts" and scale.offset):
        restore = RestoreCounts(None if scale.is_linear else scale.log_base, scale.offset)
        sums = combine(restore._apply(x, None), links, "sum") + scale.offset
        return sums if scale.is_linear else np.log(sums) / np.log(scale.log_base), "the sum of their counts"
    # Intensities are never exactly 0. The readers of quantifiers' files give the layers "tpm" and "length".
    of_reads = scale.is_linear and np.fmin.reduce(judged, axis=None) == 0
    quantified = layer in (None, "tpm") and "tpm" in adata.layers and not (scale.certain and not scale.is_linear)
    method = "sum" if scale.is_counts or of_reads or quantified else "mean"
    return combine(x, links, method), method


def _annotations(var: pd.DataFrame, links: Links, names: pd.Index) -> pd.DataFrame:
    table = var.iloc[links.probes[links.starts]].set_axis(names)
    for name, values in var.items():
        comparable = values.astype(str) if values.dtype == object else values
        if not (same := agreed(comparable.to_numpy(), links)).all():
            table[name] = (table[name].convert_dtypes() if values.dtype.kind in "biu" else table[name]).where(same)
    probes = var.index.to_numpy(object)[links.probes].tolist()
    table["probes"] = [
        ", ".join(probes[start : start + size]) for start, size in zip(links.starts, links.sizes, strict=True)
    ]
    return table
