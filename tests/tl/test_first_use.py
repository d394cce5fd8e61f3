"""Forms of data that a first study brings, through the default calls."""

import re

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import exprclass as ec


def counts(seed=0, n_samples=60, n_genes=600, fold=1.0, depth=1.0, reads=55):
    """Negative binomial reads. Class "b" has `fold` times the first 20 genes, and `depth` times all."""
    rng, second = np.random.default_rng(seed), np.arange(n_samples) % 2 == 1
    means = np.tile(reads * np.random.default_rng(99).lognormal(0, 1.7, n_genes), (n_samples, 1))
    means[:, :20] = 3 * reads * np.where(second, fold, 1)[:, None]
    means *= (rng.lognormal(0, 0.3, n_samples) * np.where(second, depth, 1))[:, None]
    obs = pd.DataFrame({"group": np.where(second, "b", "a")}, index=[f"s{seed}_{i}" for i in range(n_samples)])
    genes = pd.DataFrame(index=[f"g{i}" for i in range(n_genes)])
    return AnnData(rng.poisson(rng.gamma(6, means / 6)).astype(float), obs=obs, var=genes)


def p_value(adata):
    ec.tl.classify(adata, "group", cv=3, rng=0)
    return float(ec.get.result(adata, "classify")["p_value"])


@pytest.mark.parametrize("kind", [float, int, str])
def test_the_advice_for_a_numeric_outcome_works(kind):
    adata = counts(fold=3, n_genes=200)
    months = np.random.default_rng(0).exponential(np.where(adata.obs["group"] == "b", 10, 60)) + 1
    adata.obs["months"], adata.obs["died"] = months.astype(kind), np.arange(60) % 5 > 0
    with pytest.raises(ValueError, match="a measurement, not classes") as error:
        ec.tl.classify(adata, "months")
    calls = re.findall(r"ec\.tl\.\w+\(.*?\)|adata\.obs\S* = .*?(?:float|'\])\)", str(error.value))
    assert len(calls) == 3 + (kind is str)
    exec("\n".join(calls).replace("...", "'died'"), {"ec": ec, "adata": adata, "pd": pd, "np": np})
    assert int(ec.get.result(adata, "markers")["score"].argmin("gene").item()) < 20
    assert ec.get.result(adata, "risk_score")["concordance"] > 0.6
    ec.tl.classify(adata, "level", rng=0)
    assert ec.get.performance(adata, "classify").loc["cv", "accuracy"] > 0.6


def test_a_class_that_was_only_sequenced_deeper_has_no_neighborhood():
    adata = counts(n_genes=3000, depth=3, reads=2)
    ec.tl.neighborhood(adata, "group", n_perms=100, rng=0)
    assert (ec.get.result(adata, "neighborhood")["p_value"] > 0.05).all()


@pytest.mark.parametrize("picked_by", ["event", "time", "log time", None])
def test_genes_picked_by_a_part_of_survival_get_no_verdict(picked_by):
    rng = np.random.default_rng(0)
    obs = pd.DataFrame({"time": rng.exponential(5, 60), "event": rng.random(60) < 0.6}, index=map(str, range(60)))
    values = rng.normal(8, 1, (60, 2000))
    target = {**obs, "log time": np.log(obs["time"]), None: rng.normal(size=60)}[picked_by]
    closeness = pd.DataFrame(values, obs.index).corrwith(pd.Series(target, obs.index, float)).abs()
    adata = AnnData(values[:, closeness.nlargest(100).index], obs=obs)
    ec.tl.risk_score(adata, rng=0)
    assert bool(ec.get.result(adata, "risk_score")["p_value"].isnull()) == (picked_by is not None)
    ec.tl.markers(adata, time="time", event="event")
    assert bool(ec.get.result(adata, "markers")["p_value"].isnull().all()) == (picked_by is not None)


def test_the_summary_says_when_the_threshold_is_fixed_and_what_a_panel_needs():
    few, many = counts(n_samples=12, n_genes=200, fold=4), counts(n_genes=200, fold=4)
    ec.tl.classify(few, "group", n_genes=10, rng=0)
    summary = ec.get.result(few, "classify").attrs["summary"]
    assert "of 0.90. That is fixed" in summary
    assert "recipe=ec.models.ReferenceGeneNormalizer()" in summary

    ec.tl.classify(many, "group", n_genes=10, recipe=ec.models.ReferenceGeneNormalizer(), rng=0)
    summary = ec.get.result(many, "classify").attrs["summary"]
    assert "of 0.60, so that about 10%" in summary
    assert "For a panel" not in summary
    model, new = ec.get.model(many, "classify"), counts(1, 20, 200, fold=4)
    panel = new[:, new.var_names.isin(model.formula["term"])].copy()
    ec.tl.predict(panel, model)
    assert panel.n_vars == 15
    assert (panel.obs["predict"].astype(str) == panel.obs["group"]).sum() >= 18


@pytest.mark.parametrize("model", ["centroids", "vote", "ridge"])
@pytest.mark.parametrize("n_others", [3, 15])
def test_a_class_of_three_can_be_tuned(model, n_others):
    adata = counts(n_samples=2 * n_others, n_genes=200, fold=8)
    adata = adata[(adata.obs["group"] == "a") | (np.arange(adata.n_obs) < 6)].copy()
    ec.tl.classify(adata, "group", model, n_genes="auto", rng=0)
    result = ec.get.result(adata, "classify")
    assert list(result["winner"].values) == list(adata.obs["group"])
    assert np.allclose(result["probability"].sum("group"), 1)


def test_a_few_donors_are_left_out_in_turn_and_the_test_says_that_it_lacks_power():
    adata = counts(n_samples=24, n_genes=200, fold=4)
    adata.obs["donor"] = np.arange(24) % 6
    ec.tl.classify(adata, "group", cv=10, rng=0)
    result = ec.get.result(adata, "classify")
    assert result.attrs["cv"] == "leave-one-group-out"
    assert result["p_value"] == pytest.approx(2 / 20)
    assert "little power" in result.attrs["summary"]


@pytest.mark.parametrize(("prior_count", "offset", "depth"), [(0.5, 0, 1.5), (0, 1, 3)])
def test_log_cpm_does_not_tell_classes_by_their_zeros(prior_count, offset, depth):
    def study(seed, fold):
        adata = counts(seed, n_genes=1000, fold=fold, depth=depth, reads=3)
        reads = adata.X + prior_count
        adata.X = np.log2(1e6 * reads / reads.sum(axis=1, keepdims=True) + offset)
        return adata

    assert sum(p_value(study(seed, 1)) <= 0.05 for seed in range(4)) <= 1
    planted = study(0, 4)
    assert p_value(planted) <= 0.05
    ec.tl.markers(planted, "group")
    passing = (ec.get.result(planted, "markers")["fdr"].sel(group="b") < 0.05).values
    assert passing[:20].all()
    assert passing[20:].sum() <= 5
