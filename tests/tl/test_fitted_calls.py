"""Tests on calls that depend on the patients' own outcomes."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import exprclass as ec

LIMITS = ["hazard_ratio_lower", "hazard_ratio_upper", "survival_lower", "survival_at_upper", "median_survival_lower"]


def trained(effect=0.0, rng=0, **options):
    adata = ec.datasets.simulate(80, 200, effect=effect, hazard_ratio=5, rng=rng)
    ec.pp.outcome_at(adata, 5, key_added="outcome")
    ec.tl.vote(adata, "outcome", 20, **{"min_strength": 0, "n_perms": 39, "rng": 0, **options})
    return adata


@pytest.fixture(scope="module")
def noise():
    return trained()


def survival(adata, groupby, **options):
    return ec.get.result(ec.tl.survival(adata, groupby, copy=True, **options), "survival")


def bare(adata, *columns):
    return ad.AnnData(obs=adata.obs[["time", "event", *columns]])


@pytest.mark.parametrize("effect", [0, 2])
def test_p_is_the_larger_of_the_plain_test_and_the_permutation_test(effect):
    adata = trained(effect)
    permutation_p = ec.get.result(adata, "vote")["p_value"].item()
    result, plain = survival(adata, "vote"), survival(bare(adata, "vote"), "vote")
    assert result["logrank_p"] == max(plain["logrank_p"], permutation_p)
    assert (result["logrank_p"] <= 0.05) == bool(effect)
    assert result["hazard_ratio"] == plain["hazard_ratio"]
    assert all(result[name].isnull().all() for name in [*LIMITS, "p_value", "proportional_p", "concordance_se"])
    assert "CI" not in result.attrs["summary"]
    assert f"corrected p = {result['logrank_p'].item():.2g}" in ec.pl.survival(
        ec.tl.survival(adata, "vote", copy=True)
    ).get_title("left")

    odds = ec.get.result(ec.tl.odds_ratio(adata, "vote", "outcome", copy=True), "odds_ratio")
    assert odds["p_value"] == max(stats.fisher_exact(odds["counts"]).pvalue, permutation_p)
    assert odds["odds_ratio_lower"].isnull().all()


def derived(adata, kind):
    calls, lead = adata.obs["vote"], ec.get.result(adata, "vote")["decision"].values[:, 1]
    clinic = np.where(np.arange(adata.n_obs) % 2, "low", "high")
    if kind == "compared":
        adata.obs["clinic"] = clinic
        return ec.tl.compare_risk(adata, "clinic", "vote", copy=True).obs["compare_risk"]
    return {
        "copied": calls,
        "renamed": calls.map({"good": "x", "poor": "y"}),
        "boolean": calls == "poor",
        "crossed": calls.astype(str) + clinic,
        "score": 3 * lead + 1,
        "tertiles": pd.qcut(lead, 3, labels=list("abc")),
    }[kind]


@pytest.mark.parametrize("kind", ["copied", "renamed", "boolean", "crossed", "compared", "score", "tertiles"])
def test_a_derived_column_is_known_by_its_values(noise, kind):
    adata = noise.copy()
    adata.obs["mine"] = derived(adata, kind)
    result = survival(adata, "mine")
    assert result["p_value"].isnull().all()
    assert result["logrank_p"] >= ec.get.result(adata, "vote")["p_value"]
    assert "follows the calls of 'vote'" in result.attrs["summary"]


def test_calls_as_a_covariate_or_within_strata_get_no_test(noise):
    assert survival(noise, "group", covariates="vote")["p_value"].isnull().values.tolist() == [False, True]
    assert survival(noise, "vote", strata="group")["logrank_p"].isnull()


def test_the_column_of_roles_is_enough(noise):
    assert survival(bare(noise, "vote", "vote_role"), "vote")["logrank_p"].isnull()


def test_true_classes_keep_their_tests_beside_a_perfect_predictor():
    adata = ec.datasets.simulate(80, effect=3)
    ec.tl.vote(adata, "group", n_perms=0)
    assert (adata.obs["vote"] == adata.obs["group"]).all()
    adata.obs["subtype"] = adata.obs["group"].astype(str) + np.where(np.arange(80) % 2, "1", "2")
    for name in ("group", "subtype", "train"):
        assert survival(adata, name)["p_value"].notnull().all()
    assert survival(adata, "vote")["p_value"].isnull().all()


def test_resubstituted_calls_get_no_p_value():
    adata = trained(2)
    ec.tl.predict(adata, ec.get.model(adata, "vote"))
    assert survival(adata, "predict")["logrank_p"].isnull()


def test_the_advice_leads_to_a_p_value():
    adata = trained(2, n_perms=0, train=None)
    summary = survival(adata, "vote").attrs["summary"]
    assert "p =" not in summary
    assert "run tl.vote with n_perms=100" in summary
    assert survival(trained(2, n_perms=100), "vote")["logrank_p"] < 0.05

    adata = ec.datasets.simulate(90, effect=2)
    ec.tl.vote(adata, "group", train="train", n_perms=0)
    assert "mask_obs=adata.obs['vote_role'] == 'held_out'" in survival(adata, "vote").attrs["summary"]
    held_out = adata.obs["vote_role"] == "held_out"
    assert (
        survival(adata, "vote", mask_obs=held_out)["p_value"]
        == survival(bare(adata[held_out], "vote"), "vote")["p_value"]
    )


def test_discovered_classes_and_columns_beside_a_risk_score_keep_their_tests():
    adata = ec.datasets.simulate(80, effect=3, n_batches=2)
    ec.tl.discover(adata, rng=0)
    ec.tl.risk_score(adata, covariates="batch", n_genes=0, n_perms=0, rng=0)
    for name in ("discover", "group", "batch"):
        assert survival(adata, name)["p_value"].notnull().all()
