"""The methods paragraph, made from the history, and the papers that the methods' docstrings cite."""

import inspect
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import xarray as xr
from anndata import AnnData

from .. import get, pp, tl
from .._core.messages import listed
from ..models._recipe import Recipe, as_recipe

_STEPS = {
    "clip": "clipping",
    "filter_variation": "a variation filter",
    "filter_low_counts": "removal of genes with few reads",
    "log": "a log transform",
    "standardize": "standardisation",
    "normalize_depth": "scaling to a common total",
    "normalize_size_factors": "median-of-ratios size factors",
    "normalize_quantiles": "quantile normalisation",
    "normalize_ranks": "ranks within each sample",
    "combat": "ComBat",
    "center_batches": "centring of each batch",
    "rescale_chips": "rescaling of each chip",
    "impute": "imputation of missing values",
    "collapse_probes": "collapsing of probes to genes",
}
_MODELS = {
    "Ridge": "class-balanced ridge regression, averaged over nested sets of genes",
    "NearestCentroids": "nearest shrunken centroids",
    "WeightedVoting": "weighted voting",
    "KNN": "k nearest neighbours",
    "LinearSVM": "a linear support vector machine",
    "CorrelationTemplate": "correlation with the mean profile of the good outcomes",
    "RidgeCox": "ridge-penalised Cox regression",
}
_SENTENCES = {
    "tl.qc": "Samples were screened for little depth, few detected genes, unusual profiles and duplicates",
    "tl.s2n": "Genes were scored for {subject} by the statistic {statistic!r}",
    "tl.neighborhood": "The genes' scores for {subject} were compared with those for permuted classes",
    "tl.compare": "The predictors {keys} were compared on the same samples by a paired test",
    "tl.sweep": "Accuracy for {subject} was cross-validated at several numbers of genes",
    "tl.rfe": "Genes were ranked for {subject} by recursive elimination with a linear support vector machine",
    "tl.stability": "The stability of the gene list for {subject} was measured on {n_resamples:,} draws of samples",
    "tl.discover": "Classes were sought by repeated splitting, each split tested against {n_rotations:,} rotations",
    "tl.som": "A self-organizing map was fitted",
    "tl.kmeans": "Clusters were found by k-means",
    "tl.hclust": "Clusters were found by {linkage} linkage",
    "tl.consensus": "Consensus clusters were found from {n_resamples:,} subsets of the samples",
    "tl.validate_classes": "The clusters of {subject} were tested against rotations of the data",
    "tl.batch_effect": "The effect of {batch!r} was tested within classes",
    "tl.survival": "Survival was described by Kaplan-Meier curves and compared by Cox regression",
    "tl.odds_ratio": "The odds of {outcome!r} were compared between the classes of {subject}",
    "tl.clinical_risk": "Clinical risk was rated by the rule {rule!r}",
    "tl.compare_risk": "Clinical and genomic risk were crossed into four groups",
}


class Methods(NamedTuple):
    """A paragraph whose numbers in brackets point into `references`."""

    text: str
    references: list[str]
    versions: list[str]


def methods_of(adata: AnnData, results: Mapping[str, xr.Dataset]) -> Methods:
    """Describe the preprocessing and each result."""
    history, references = get.history(adata), dict[str, tuple[int, str]]()

    def cite(*sources: object) -> str:
        # Two docstrings may abbreviate one paper's journal differently.
        papers = {re.sub(r"\W", "", text)[:40]: text for item in sources for text in _references(item)}
        numbers = {references.setdefault(paper, (len(references) + 1, text))[0] for paper, text in papers.items()}
        return f" [{', '.join(map(str, sorted(numbers)))}]" if numbers else ""

    steps = []
    for function, params in zip(history["function"], history["params"], strict=True):
        name = function.removeprefix("pp.")
        if name == "recipe":
            with suppress(ValueError, TypeError):
                steps += _steps(as_recipe(params["recipe"]), cite)
        elif name in _STEPS:
            steps.append(_STEPS[name] + cite(getattr(pp, name, None)))
    sentences = [f"The values went through {_joined(steps)}."] if steps else []
    for key, result in results.items():
        tool = getattr(tl, result.attrs["function"].removeprefix("tl."), None)
        sentences.append(
            _prediction(adata, key, result, cite) if "role" in result else _other(result, cite(tool), cite)
        )
    used = [", ".join(f"{name} {number}" for name, number in versions.items()) for versions in history["versions"]]
    return Methods(
        " ".join(dict.fromkeys(sentences)), [text for _, text in references.values()], list(dict.fromkeys(used))
    )


def _other(result: xr.Dataset, citation: str, cite: Callable[..., str]) -> str:
    facts, params = result.attrs, result.attrs["params"]
    words = {**params, "subject": _subject(params), "keys": listed(params.get("keys") or (), 10)}
    if facts["function"] == "tl.markers":
        test = "a Cox score test" if params.get("time") else "a linear model with empirical Bayes moderation"
        text = f"Each gene was tested for {words['subject']} by {test}{citation}{_adjusted(params)}"
        text += ", and false discovery rates are Benjamini and Hochberg's"
    else:
        text = _SENTENCES.get(facts["function"], f"{facts['function']} was run").format(**words) + citation
    if facts["function"] == "tl.s2n" and facts.get("n_perms"):
        text += f", and tested by {facts['n_perms']:,} label permutations"
    with suppress(ValueError, TypeError):
        steps = _steps(as_recipe(facts.get("recipe", params.get("recipe"))), cite)
        text += f"; the values first went through {_joined(steps)}" if steps else ""
    return text + "."


def _prediction(adata: AnnData, key: str, result: xr.Dataset, cite: Callable[..., str]) -> str:
    facts, params, steps = result.attrs, result.attrs["params"], []
    try:
        model = get.model(adata, key)
        steps, kind = _steps(model.recipe, cite), type(model.estimator)
        method = _MODELS.get(kind.__name__, " ".join(repr(model.estimator).split())) + cite(kind)
    except ValueError:
        method = " ".join(str(params.get("model")).split())
    before = f", after {_joined(steps)}" if steps else ""
    if facts["function"] == "tl.predict":
        adapted = "with offsets from a reference cohort" if params.get("reference") is not None else "to the samples"
        return f"A saved model ({method}{before}) was applied {adapted}."
    genes = {None: "", 0: " without genes", "auto": " on a tuned number of genes"}
    size = params.get("n_genes")
    on_genes = f" on {size} genes" if isinstance(size, list) else genes.get(size, f" on {size} genes")
    text = f"The predictor {key!r} of {_subject(params)} used {method}{on_genes}{_adjusted(params)}{before}."
    if facts.get("cv") != "none":
        text += f" It was cross-validated ({facts.get('cv')}), with every step fitted again inside each fold"
        n_permutations = result.sizes.get("permutation")
        text += f", and tested against {n_permutations:,} permutations." if n_permutations else "."
    return text + (f" The seed was {params['rng']}." if params.get("rng") is not None else "")


def _steps(recipe: Recipe, cite: Callable[..., str]) -> list[str]:
    return [_STEPS.get(name, name.replace("_", " ")) + cite(type(step)) for name, step in recipe.named_steps]


def _subject(params: Mapping[str, Any]) -> str:
    return repr(params["groupby"]) if params.get("groupby") else f"the time to {params.get('event')!r}"


def _adjusted(params: Mapping[str, Any]) -> str:
    names = params.get("covariates")
    return f", with {listed([names] if isinstance(names, str) else names, 20)} as covariates" if names else ""


def _joined(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _references(item: object) -> list[str]:
    """Read the entries of a docstring's References section."""
    text = inspect.cleandoc(getattr(item, "__doc__", None) or "") + "\n"
    section = re.search(r"^References\n-+\n(.*?)(?=^\w[\w ]*\n-{3,}\n|\Z)", text, re.M | re.S)
    return [" ".join(entry.split()) for entry in section[1].split("\n\n") if entry.strip()] if section else []
