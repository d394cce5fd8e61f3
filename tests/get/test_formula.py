"""The formula table, applied by a plain loop as a spreadsheet would."""

import math
import statistics

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr, spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import exprclass as ec
from exprclass.models import Clip, CtValues, ReferenceGeneNormalizer, Standardize

REFERENCES = ["gene0290", "gene0291", "gene0292"]


def prepare(step, numbers, x):
    """Apply one step of the recipe to a sample, which is a dict of its genes' values."""
    if step == "clip":
        return {g: min(max(v, numbers.get("low", -math.inf)), numbers.get("high", math.inf)) for g, v in x.items()}
    if step == "log":
        return {g: math.log(v + numbers["offset"], numbers["base"]) for g, v in x.items()}
    if step == "ct_values":
        return {g: max(numbers["max_cycles"] - v, 0) for g, v in x.items()}
    if step == "subtract_reference_genes":
        level = statistics.mean(x[g] for g in numbers)
        return {g: v - level for g, v in x.items()}
    ratios = [math.log(x[g] / value) for g, value in numbers.items() if x[g] > 0]
    average = {"normalize_size_factors": statistics.median, "divide_by_reference_genes": statistics.mean}[step]
    factor = math.exp(average(ratios))
    return {g: v / factor for g, v in x.items()}


def score_of(rows, rule, x, obs, limits):
    genes = [row for row in rows if row.step == "gene"]
    deviations = [x[row.term] - row.center for row in genes]
    if limits:
        deviations = [
            max(-limits[row.term], min(limits[row.term], d)) for row, d in zip(genes, deviations, strict=True)
        ]
    terms = [row.value * deviation for row, deviation in zip(genes, deviations, strict=True)]
    if "correlation" in rule:
        score = (spearmanr if "Spearman" in rule else pearsonr)(deviations, [row.value for row in genes])[0]
    else:
        score = sum(terms) / (sum(map(abs, terms)) if "divided" in rule else 1)
    for row in rows:
        if row.step == "covariate":
            column, _, level = row.term.partition("=")
            score += row.value * (obs[column] == level if level else obs[column])
    return score + sum(row.value for row in rows if row.step == "intercept")


def spreadsheet(table, x, obs):
    """Give one sample's decision values, probabilities and call."""
    rows, by_step = list(table.itertuples()), {}
    for row in rows:
        by_step.setdefault(row.step, []).append(row)
    for step, own in by_step.items():
        if step in ("gene", "limit", "covariate"):
            break
        if step == "scale":
            x = {row.term: row.value * (x[row.term] - row.center) for row in own}
            continue
        x = prepare(step, {row.term: row.value for row in own}, x)
    rule = by_step["gene"][0].rule if "gene" in by_step else ""
    limits, scores = {row.term: row.value for row in by_step.get("limit", ())}, {}
    for pair in by_step["intercept"]:
        own = [row for row in rows if (row.group, row.versus) == (pair.group, pair.versus)]
        scores[pair.group] = min(scores.get(pair.group, math.inf), score_of(own, rule, x, obs, limits))
    if "decision" not in by_step:
        (score,) = scores.values()
        return score, None, [row.group for row in by_step["call"] if score > row.value][-1]
    total = sum(map(math.exp, scores.values()))
    links = {
        "identity": lambda s: s,
        "logistic": lambda s: math.tanh(s / 2),
        "softmax": lambda s: 2 * math.exp(s) / total - 1,
    }
    decision = {row.group: links[row.term](scores[row.group]) - row.value for row in by_step["decision"]}
    winner, second = sorted(decision, key=decision.get, reverse=True)[:2]
    needs = {row.term: row.value for row in by_step["call"]}
    called, probabilities = (decision[winner] - decision[second]) / 2 >= needs["min_strength"], None
    if "probability" in by_step:
        p = {(row.group, row.term): row.value for row in by_step["probability"]}
        odds = {group: math.exp(p[group, "slope"] * d + p[group, "intercept"]) for group, d in decision.items()}
        called &= odds[winner] / sum(odds.values()) >= needs.get("min_probability", 0)
        weighted = [p[group, "share"] * value for group, value in odds.items()]
        probabilities = [value / sum(weighted) for value in weighted]
    return list(decision.values()), probabilities, winner if called else ""


def assert_reproduces(adata, key):
    table, result = ec.get.formula(adata, key), ec.get.result(adata, key)
    for row in np.flatnonzero(result["role"].values == "held_out")[:12]:
        decision, probabilities, call = spreadsheet(table, adata.to_df().iloc[row].to_dict(), adata.obs.iloc[row])
        np.testing.assert_allclose(decision, result["decision"][row], atol=1e-8)
        if "probability" in result:
            np.testing.assert_allclose(probabilities, result["probability"][row], atol=1e-8)
        if result["reason"].values[row] in ("", "weak", "unsure"):
            assert call == result["call"].fillna("").values[row]


def study(**options):
    adata = ec.datasets.simulate(60, 300, **{"effect": 0.9, **options})
    adata.var_names = [f"gene{number:04}" for number in range(300)]
    rng = np.random.default_rng(0)
    adata.obs["age"], adata.obs["site"] = rng.normal(60, 9, 60), pd.Categorical(rng.choice(["x", "y", "z"], 60))
    return adata


MODELS = {
    "ridge": ({}, {}),
    "three classes": ({"n_classes": 3}, {"prevalence": {"A": 0.1, "B": 0.2}}),
    "covariates": ({}, {"covariates": ["age", "site"]}),
    "covariates alone": ({}, {"covariates": ["age", "site"], "n_genes": 0}),
    "counts": ({"counts": True}, {}),
    "reference genes": ({"counts": True}, {"recipe": [ReferenceGeneNormalizer(REFERENCES)]}),
    "ct": ({}, {"recipe": [CtValues(), ReferenceGeneNormalizer(REFERENCES)]}),
    "standardised": ({}, {"recipe": [Clip(5, 11), Standardize()], "model": "centroids"}),
    "vote": ({}, {"model": "vote"}),
    "pairs": ({"n_classes": 3}, {"model": ec.models.WeightedVoting(10, strategy="all_pairs"), "n_genes": None}),
    "svm": ({"n_classes": 3}, {"model": "svm"}),
    "logistic": ({}, {"model": make_pipeline(StandardScaler(), LogisticRegression())}),
    "softmax": ({"n_classes": 3}, {"model": LogisticRegression()}),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_plain_loop_over_the_table_gives_the_models_decisions_probabilities_and_calls(name):
    adata, options = study(**MODELS[name][0]), {"n_genes": 10, **MODELS[name][1]}
    ec.tl.classify(adata, "group", train="train", cv=None, rng=0, **{k: v for k, v in options.items() if v is not None})
    assert_reproduces(adata, "classify")


def test_a_signature_has_a_formula():
    adata = study()
    ec.tl.signature(adata, "group", good="B", n_genes=20, train="train", cv=3, n_perms=0)
    assert_reproduces(adata, "signature")


def test_a_risk_score_has_a_formula():
    adata = study(effect=1.5)
    ec.tl.risk_score(adata, time="time", event="event", covariates=["age"], train="train", cv=3, n_perms=0, rng=0)
    table, result = ec.get.formula(adata, "risk_score"), ec.get.result(adata, "risk_score")
    for row in np.flatnonzero(~adata.obs["train"])[::4]:
        score, _, call = spreadsheet(table, adata.to_df().iloc[row].to_dict(), adata.obs.iloc[row])
        assert (score, call) == (pytest.approx(result["score"].values[row]), adata.obs["risk_score"].iloc[row])


def test_the_formula_for_another_platform_holds_its_offsets_and_only_its_genes():
    adata = study(counts=True, effect=1.5)
    ec.tl.classify(adata, "group", train="train", cv=None)
    arrays = adata[~adata.obs["train"], ::2].copy()
    arrays.X = np.log2(arrays.X + 1) * 0.6 + np.random.default_rng(0).normal(3, 1, arrays.n_vars)
    ec.tl.predict(arrays, ec.get.model(adata, "classify"))
    assert_reproduces(arrays, "predict")


def test_published_centroids_have_a_formula_once_their_centres_are_known():
    adata = study(n_classes=3, effect=2)
    means = adata[:, adata.var["marker_of"].notna()].to_df().groupby(adata.obs["group"], observed=True).mean()
    model = ec.models.NearestCentroids.published((means - means.mean()).T)
    with pytest.raises(ValueError, match=r"ec\.get\.formula\(adata, 'predict'\)"):
        _ = model.formula
    ec.tl.predict(adata, model)
    assert_reproduces(adata, "predict")


@pytest.mark.parametrize("model", ["ridge", "centroids", "vote", "svm", LogisticRegression()], ids=str)
def test_a_positive_weight_speaks_for_the_class_in_its_row(model):
    adata = study(effect=3)
    ec.tl.classify(adata, "group", model, n_genes=10, cv=None, train="train")
    genes = ec.get.formula(adata).query("step == 'gene'")
    high_in = adata.to_df().groupby(adata.obs["group"], observed=True).mean().idxmax()
    np.testing.assert_array_equal(genes["value"] > 0, genes["group"] == high_in[genes["term"]].to_numpy())


def test_neighbours_have_no_formula():
    adata = study()
    ec.tl.classify(adata, "group", "knn", cv=None, train="train")
    with pytest.raises(ValueError, match="has no formula"):
        ec.get.formula(adata)
