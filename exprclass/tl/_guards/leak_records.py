"""What an object's records say: that a ranking picked its genes, or that a clustering made its classes."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import bdtrc

from ..._core.messages import spelled
from ..._core.testing.permutations import are_nested, varies_within
from ..._store.encoding import attributes, decode, is_encoded
from ..._store.reading.inputs import categories
from ..._store.results import CLUSTERING_TOOLS
from ..._store.run import Run

# Genes count as picked from a ranking if this share of them lies near its top, and chance cannot explain that.
_MOST, _NEAR, _CHANCE = 0.9, 0.25, 1e-4
_RANKING_TOOLS = (
    "tl.s2n", "tl.markers", "tl.rfe", "tl.stability", "tl.vote", "tl.classify", "tl.signature", "tl.risk_score",
)  # fmt: skip
_CLUSTERING_TOOLS = (*CLUSTERING_TOOLS, "tl.discover", "tl.validate_classes")
_CLUSTER_NAME = re.compile(r"(k_?means|hclust|leiden|louvain|(seurat_)?clusters?)([_. ]?(k|r|res|id|labels?)?[_.0-9]*)")
_ROUNDING = 1e-9


def tells_classes(run: Run, name: object) -> bool:
    """Tell whether a column is the classes under test, a copy of them, or a coarser or finer division."""
    groupby = run.params.get("groupby")
    if groupby is None:
        return False
    if name == groupby or not isinstance(name, str) or name not in run.adata.obs:
        return name == groupby
    return are_nested(categories(run.adata, name).codes, categories(run.adata, groupby).codes, samples_a_level=3)


def picked_by(run: Run, genes: pd.Index) -> Iterator[tuple[str, np.ndarray]]:
    """Name each stored ranking by these classes of which the genes are the top, with the samples that it used."""
    adata = run.adata
    for key, entry in adata.uns.items():
        if is_encoded(entry):
            facts = attributes(entry)
            if facts.get("function") not in _RANKING_TOOLS or facts["n_genes_in_object"] <= len(genes):
                continue
            tool, params, rankings = facts["function"], facts["params"], _rankings(entry)
        elif isinstance(entry, Mapping) and {"names", "scores", "params"} <= entry.keys():
            tool, params, rankings = "rank_genes_groups", {"groupby": entry["params"].get("groupby")}, _scanpys(entry)
        else:
            continue
        if _same_outcome(run, params) and any(_are_top(genes, *ranking) for ranking in rankings):
            yield f"{tool} (uns[{key!r}])", _samples_used(adata, params)


def _same_outcome(run: Run, params: Mapping[str, Any]) -> bool:
    same_times = params.get("time") is not None and params["time"] == run.params.get("time")
    return same_times or tells_classes(run, params.get("groupby"))


def _samples_used(adata: AnnData, params: Mapping[str, Any]) -> np.ndarray:
    """Mask the samples whose class a call is known to have used."""
    used = np.ones(adata.n_obs, dtype=bool)
    for given in (params.get("mask_obs"), params.get("train")):
        values = np.asarray(adata.obs.get(given, ()) if isinstance(given, str) else given)
        if given is not None:
            used &= values.astype(bool) if values.shape == used.shape else False
    if params.get("groups") is not None and params.get("groupby") in adata.obs:
        named = [spelled(group) for group in np.atleast_1d(params["groups"])]
        used &= np.isin([spelled(label) for label in adata.obs[params["groupby"]]], named)
    return used


def _rankings(entry: Mapping[str, Any]) -> Iterator[tuple[pd.Index, int]]:
    """Yield each order, best first, in which a user may have read a result's genes, and how many it chose from.

    Constant genes come last in all of them, and any filter drops those, so they do not count.
    """
    result = decode(entry)
    by_gene = {
        name: pd.DataFrame(variable.values, result.indexes["gene"]).dropna()
        for name, variable in result.items()
        if variable.dims[:1] == ("gene",) and name in ("score", "p_value", "gene_rank", "frequency")
    }
    if "score" in by_gene:
        varies = by_gene["score"].any(axis=1)
        yield from _orders(by_gene["score"][varies], (1, -1))
        if "p_value" in by_gene:
            yield from _orders(by_gene["p_value"][varies], (1,))
    if (ranks := by_gene.get("gene_rank")) is not None:
        yield from _orders(ranks[ranks.min(axis=1) <= result.attrs.get("n_varying_genes", len(ranks))], (1,))
    if (shares := by_gene.get("frequency")) is not None:
        yield shares[0][shares[0] > 0].sort_values(ascending=False).index, len(shares)
    if "model" in entry:
        from ...models._predictor.predictor import Predictor

        try:
            model = Predictor.from_dataset(decode(entry["model"]))
        except ValueError:
            # A model of a class that this session has not defined cannot list its genes.
            return
        if (markers := model.markers) is not None:
            sizes = markers.get("score", markers["weight"]).abs().groupby(markers["gene"].to_numpy()).max()
            varies = sizes > _ROUNDING * sizes.max()
            yield sizes[varies].sort_values(ascending=False).index, len(model._classifier_genes) - (~varies).sum()


def _scanpys(entry: Mapping[str, Any]) -> Iterator[tuple[pd.Index, int]]:
    names, scores = pd.DataFrame(entry["names"]), pd.DataFrame(entry["scores"])
    table = pd.DataFrame({group: scores[group].groupby(names[group]).first() for group in names})
    yield from _orders(table[table.any(axis=1)], (1, -1))


def _orders(table: pd.DataFrame, signs: tuple[int, ...]) -> Iterator[tuple[pd.Index, int]]:
    """Order the genes by each column, by their best value, and by their best place in any column; lowest first."""
    sides = [table * sign for sign in signs]
    for values in [*sides, *([pd.concat(sides, axis=1, ignore_index=True)] if len(sides) > 1 else [])]:
        for keys in (*(values[name] for name in values), values.min(axis=1), values.rank().min(axis=1)):
            yield keys.dropna().sort_values(kind="stable").index, len(table)


def _are_top(genes: pd.Index, order: pd.Index, n_ranked: int) -> bool:
    if len(genes) >= n_ranked:
        return False
    depth = min(len(order), int(_MOST * (len(genes) + _NEAR * (n_ranked - len(genes)))))
    n_near = int(order[:depth].isin(genes).sum())
    return n_near >= _MOST * len(genes) and bdtrc(n_near - 1, len(genes), depth / n_ranked) < _CHANCE


def clustering_behind(run: Run) -> str | None:
    """Say where the classes come from, if they are clusters of the object's own values, or were merged from such."""
    adata, groupby = run.adata, run.params.get("groupby")
    if groupby is None:
        return None
    # A column that stands before the clusters was there before them, however well it agrees with them.
    earlier = set(adata.obs.columns[: adata.obs.columns.get_loc(groupby) + 1])
    for key, entry in adata.uns.items():
        if is_encoded(entry) and "columns" in entry:
            tool = attributes(entry)["function"]
            columns = json.loads(entry["columns"]).get("obs", ()) if tool in _CLUSTERING_TOOLS else ()
        else:
            settings = entry.get("params") if isinstance(entry, Mapping) else None
            tool, columns = "scanpy", [key] if isinstance(settings, Mapping) and "resolution" in settings else []
        if any(name in earlier and (name == groupby or _is_merged_from(run, name)) for name in columns):
            return f"come from {tool} (uns[{key!r}])"
    return f"are clusters, to judge by the name {groupby!r}" if _CLUSTER_NAME.fullmatch(groupby.lower()) else None


def _is_merged_from(run: Run, name: str) -> bool:
    clusters, classes = (categories(run.adata, column).codes for column in (name, run.params["groupby"]))
    known = (clusters >= 0) & (classes >= 0)
    return tells_classes(run, name) and not varies_within(classes[known], clusters[known])
