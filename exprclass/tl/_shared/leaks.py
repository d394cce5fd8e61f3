"""Find out from an object's own records whether its classes have leaked into its values or its genes."""

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import bdtrc

from ..._core.messages import counted, spelled
from ..._store.encoding import attributes, decode, is_encoded
from ..._store.history import preprocessing_calls
from ..._store.inputs import categories
from ..._store.run import Run
from ...models._classifiers.base import Classifier
from ...models._predictor.predictor import Predictor

OUTSIDE = "genes chosen outside the folds"
_FEW_GENES = 100
# Genes count as picked from a ranking if this share of them lies near its top, and chance cannot explain that.
_MOST, _NEAR, _CHANCE = 0.9, 0.25, 1e-4
_RANKING_TOOLS = ("tl.s2n", "tl.rfe", "tl.stability", "tl.vote", "tl.classify", "tl.signature")
_ROUNDING = 1e-9


def check_leaks(run: Run, genes: pd.Index, tested: np.ndarray, model: Classifier) -> list[str]:
    """Refuse figures on the masked samples that the records show to be flattered, and note those that might be."""
    notes = []
    if (covariate := class_in_combat(run)) is not None:
        _refuse(
            run,
            f"These values were corrected by ComBat with {covariate!r} as a covariate, so each sample's class has "
            f"leaked into its own values, and predicting {run.params['groupby']!r} from them would flatter even noise. "
            "Take an object or a layer with the uncorrected values, and correct inside the folds: "
            "recipe=[ec.models.ComBat(batch)].",
        )
        notes.append("values corrected with the classes outside the folds, so the figures are optimistic")
    sources = dict(_picked_by(run, genes))
    if source := next((name for name, used in sources.items() if (used & tested).any()), None):
        _refuse(
            run,
            f"These {counted(len(genes), 'gene')} are the top of {source}, which ranked them with the classes of "
            "the very samples to be tested, so that even noise would look predictable. Pass all genes, and let "
            "n_genes= choose inside each fold. If the genes were ranked on the training samples alone, score only "
            "the others: ec.tl.classify(..., train=..., cv=None).",
        )
        notes.append(f"{OUTSIDE}, by {source} on the tested samples, so the figures are optimistic")
    elif sources or run.params.get("mask_var") is not None or len(genes) <= 2 * _n_chosen(model):
        notes.append(f"{OUTSIDE}: the figures hold only if the tested samples' classes had no part in that choice")
    return notes


def _refuse(run: Run, message: str) -> None:
    if not run.params.get("allow_leak"):
        anyway = " allow_leak=True goes on regardless, and marks the result." if "allow_leak" in run.params else ""
        raise ValueError(message + anyway)


def _n_chosen(model: Classifier) -> int:
    count = getattr(model, "n_genes", None)
    return int(count) if isinstance(count, Integral) else _FEW_GENES


def _tells_classes(run: Run, name: Any) -> bool:
    """Tell whether a column is the classes under test, a copy of them, or a coarser or finer division."""
    groupby = run.params["groupby"]
    if name == groupby or not isinstance(name, str) or name not in run.adata.obs:
        return name == groupby
    codes = np.stack([categories(run.adata, column).codes for column in (name, groupby)])
    codes = codes[:, (codes >= 0).all(axis=0)]
    levels = [len(np.unique(row)) for row in codes]
    return min(levels) > 1 and 3 * max(levels) <= codes.shape[1] and np.unique(codes, axis=1).shape[1] == max(levels)


def class_in_combat(run: Run) -> str | None:
    """Name the covariate by which ComBat let the classes into this layer's values, if it did."""
    for call in preprocessing_calls(run.adata):
        if call["params"].get("layer") != run.params.get("layer"):
            continue
        steps = [step["description"] for step in call.get("steps", ()) if isinstance(step["description"], Mapping)]
        corrections = [step["params"] for step in steps if step["class"] == "ComBat"]
        for params in corrections + ([call["params"]] if call["function"] == "pp.combat" else []):
            given = params.get("covariates") or []
            for name in [given] if isinstance(given, str) else given:
                if _tells_classes(run, name):
                    return name
    return None


def _picked_by(run: Run, genes: pd.Index) -> Iterator[tuple[str, np.ndarray]]:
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
        if _tells_classes(run, params["groupby"]) and any(_are_top(genes, *ranking) for ranking in rankings):
            yield f"{tool} (uns[{key!r}])", _samples_used(adata, params)


def _samples_used(adata: AnnData, params: Mapping[str, Any]) -> np.ndarray:
    """Mask the samples whose class a call is known to have used."""
    used = np.ones(adata.n_obs, dtype=bool)
    for given in (params.get("mask_obs"), params.get("train")):
        values = np.asarray(adata.obs.get(given, ()) if isinstance(given, str) else given)
        if given is not None:
            used &= values.astype(bool) if values.shape == used.shape else False
    if params.get("groups") is not None:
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
        model = Predictor.from_dataset(decode(entry["model"]))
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
