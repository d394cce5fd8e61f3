import anndata
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.metrics import adjusted_rand_score

import exprclass as ec
from tests.benchmarks import false_classes

QUICK = {"n_rotations": 99, "n_perms": 0, "rng": 0}


def validated(adata, groupby, **options):
    ec.tl.validate_classes(adata, groupby, **QUICK | options)
    return ec.get.result(adata, "validate_classes")


@pytest.mark.parametrize("seed", range(2))
def test_the_leukemia_map_becomes_aml_t_and_b(seed):
    adata = ec.datasets.golub_initial()
    ec.tl.som(adata, (2, 2), recipe="golub1999", rng=seed)
    ec.tl.validate_classes(adata, "som", n_perms=0, rng=seed)
    table = pd.crosstab(adata.obs["validate_classes"], adata.obs["subtype"])
    assert sorted(table.idxmax(axis=1)) == ["AML", "B-ALL", "T-ALL"]
    assert table.max(axis=1).sum() == 37
    assert "+" in table["B-ALL"].idxmax()


def test_the_two_leukemia_clusters_hold_and_beat_all_random_classes():
    adata = ec.datasets.golub_initial()
    ec.tl.som(adata, recipe="golub1999", rng=0)
    result = validated(adata, "som", n_rotations=1000, n_perms=100)
    assert int(result["n_classes"]) == 2
    assert float(result["p_value"]) <= 0.05
    assert result["median_strength"].item() > result["random_strength"].values.max()
    assert result["p_random"].item() == 1 / 101
    assert list(result.attrs["follows"]) == ["lab"]
    assert "follow obs['lab']" in result.attrs["summary"]


@pytest.mark.parametrize("population", ["gaussian", "floor", "heavy tails", "even gradient"])
def test_classes_cut_from_one_population_seldom_survive(population):
    assert false_classes.rate(population, "SOM 1 x 2", 12) <= 2 / 12


def test_it_is_the_gap_that_stops_a_steep_gradient():
    rng, kept = np.random.default_rng(0), {True: 0, False: 0}
    for _ in range(8):
        adata = anndata.AnnData(false_classes.along(np.arange(40), rng, sd=3)[:, :200])
        adata.obs["half"] = np.arange(40) < 20
        for require_gap in kept:
            kept[require_gap] += int(validated(adata, "half", require_gap=require_gap, alpha=0.1)["n_classes"]) > 1
    assert kept[True] == 0
    assert kept[False] >= 6
    assert "ends of a continuum" in validated(adata, "half", alpha=0.1).attrs["summary"]


def test_the_papers_test_alone_would_pass_one_population():
    adata = anndata.AnnData(false_classes.gaussian(np.random.default_rng(0)))
    ec.tl.som(adata, rng=0)
    result = validated(adata, "som", n_perms=100)
    assert result["p_random"].item() < 0.05 < float(result["p_value"])
    assert adata.obs["validate_classes"].unique().tolist() == ["0+1"]


@pytest.mark.parametrize(
    "design",
    [{}, {"n_classes": 3}, {"missing": 0.1}, {"n_samples": 400, "n_genes": 30, "n_markers": 5}],
    ids=str,
)
def test_planted_classes_are_put_together_again(design):
    adata = ec.datasets.simulate(effect=3, **design)
    ec.tl.kmeans(adata, adata.obs["group"].nunique() + 1, rng=0)
    validated(adata, "kmeans", min_size=3)
    kept = adata.obs.dropna(subset="validate_classes")
    assert len(kept) >= adata.n_obs - 2
    assert adjusted_rand_score(kept["group"], kept["validate_classes"]) == 1


def test_strengths_are_those_of_vote_on_the_pair():
    adata = ec.datasets.simulate(45, 200, n_classes=3, effect=0.8)
    result = validated(adata, "group", train="train", n_genes=[4, 30], n_rotations=0).sel(pair="A vs C")
    adata.obs["pair"] = adata.obs["group"].where(adata.obs["group"] != "B")
    shown = adata.obs["pair"].notna() | ~adata.obs["train"]
    for count in 4, 30:
        ec.tl.vote(adata, "pair", count, train="train", mask_obs=shown, n_perms=0)
        vote = ec.get.result(adata, "vote")
        tested = (vote["role"] == "cv").values
        at = result.sel(n_genes=count)
        assert float(at["accuracy"]) == pytest.approx(np.mean((vote["winner"] == vote["truth"])[tested]))
        assert float(at["strength_by_count"]) == pytest.approx(np.median(vote["strength"][tested]))
        if count == result["best_n_genes"]:
            np.testing.assert_allclose(result["strength"], vote["strength"])
            assert float(result["held_out_strength"]) == pytest.approx(np.median(vote["strength"][~result["train"]]))
    assert result["accuracy"].sel(n_genes=result["best_n_genes"]) == result["accuracy"].max()
    assert np.isnan(result["p_value"])


def test_random_classes_choose_their_gene_count_as_the_real_ones_do():
    adata = ec.datasets.simulate(6, 50, n_markers=5)
    options = {"n_genes": [2, 20], "min_size": 3, "n_rotations": 0}
    random = validated(adata, "group", n_perms=100, **options)["random_strength"].values[0]
    expected = []
    for code in range(64):
        adata.obs["split"] = list(f"{code:06b}")
        if code.bit_count() == 3:
            expected.append(validated(adata, "split", **options)["median_strength"].item())
    assert np.isfinite(random).sum() == 19
    np.testing.assert_array_less(np.abs(random[:19, None] - expected).min(axis=1), 1e-9)


def test_held_out_samples_do_not_touch_the_verdict():
    adata = ec.datasets.simulate(effect=3)
    ec.tl.kmeans(adata, 3, train="train", rng=0)
    before = validated(adata, "kmeans", min_size=3)
    adata.X[~adata.obs["train"].to_numpy()] *= 1.5
    after = validated(adata, "kmeans", min_size=3)
    xr.testing.assert_equal(before[["merge_score", "median_strength"]], after[["merge_score", "median_strength"]])
    assert not np.allclose(before["held_out_strength"], after["held_out_strength"])
    assert adjusted_rand_score(adata.obs["group"], adata.obs["validate_classes"]) == 1


def test_the_clusterings_recipe_is_taken_over_until_it_is_applied_to_the_object():
    adata = ec.datasets.simulate(30, counts=True, effect=3)
    ec.tl.consensus(adata, [2, 3], n_resamples=20, recipe="counts", rng=0)
    inherited = validated(adata, "consensus_k2")
    xr.testing.assert_equal(inherited, validated(adata, "consensus_k2", recipe="counts"))
    ec.pp.recipe(adata, "counts")
    assert "Taken over" not in validated(adata, "consensus_k2").attrs["summary"]


def test_samples_masked_in_the_clustering_are_no_independent_set():
    adata = ec.datasets.simulate(30, effect=3)
    ec.tl.som(adata, mask_obs="train", rng=0)
    assert np.isnan(validated(adata, "som")["held_out_strength"]).all()


def test_each_class_can_be_set_against_the_rest(tmp_path):
    adata = ec.datasets.simulate(30, n_classes=3, effect=3)
    adata.obs["group"] = adata.obs["group"].cat.rename_categories({"A": "BCR/ABL"})
    result = validated(adata, "group", strategy="one_vs_all", n_perms=10, n_jobs=1)
    assert result["pair"].values.tolist() == ["BCR/ABL vs rest", "B vs rest", "C vs rest"]
    assert int(result["n_classes"]) == 3
    ec.write(adata, tmp_path / "classes.h5ad")
    xr.testing.assert_identical(ec.get.result(ec.read(tmp_path / "classes.h5ad"), "validate_classes"), result)
    xr.testing.assert_equal(validated(adata, "group", strategy="one_vs_all", n_perms=10, n_jobs=2), result)


def test_only_batches_that_the_classes_follow_are_named():
    adata = ec.datasets.simulate(40, n_batches=2, effect=3)
    adata.obs["day"] = adata.obs["group"].map({"A": 1, "B": 2})
    assert validated(adata, "group").attrs["follows"] == {}
    assert validated(adata, "group", batch=["batch", "day"]).attrs["follows"] == {"day": pytest.approx(1)}


def test_a_one_sample_cluster_and_an_empty_node_are_set_aside(tmp_path):
    adata = ec.datasets.simulate(30, effect=3)
    adata.obs["node"] = pd.Categorical(["alone", *adata.obs["group"][1:]], ["A", "empty", "B", "alone"])
    result = validated(adata, "node")
    assert adata.obs["validate_classes"].isna().tolist() == [True] + [False] * 29
    assert int(result["n_classes"]) == 2
    assert "Too small to test, and left without a class: 'alone'" in result.attrs["summary"]
    result = validated(adata, "node", groups=["A", "alone"])
    assert (int(result["n_classes"]), float(result["p_value"])) == (1, 1)
    ec.write(adata, tmp_path / "one.h5ad")
    assert ec.get.result(ec.read(tmp_path / "one.h5ad"), "validate_classes").sizes["pair"] == 0


@pytest.mark.parametrize("n_distinct", [1, 2])
def test_identical_samples_are_one_class(n_distinct):
    adata = anndata.AnnData(np.random.default_rng(0).normal(size=(2, 60))[np.arange(20) % n_distinct])
    adata.obs["half"] = np.arange(20) % 2
    assert int(validated(adata, "half")["n_classes"]) == n_distinct


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"groupby": "grup"}, KeyError, "Did you mean 'group'"),
        ({"groupby": "time"}, ValueError, "the largest has 1 sample"),
        ({"groupby": "batch"}, ValueError, "only one class"),
        ({"batch": "lab"}, KeyError, "no column 'lab'"),
        ({"alpha": 0.001}, ValueError, "can never reach"),
        ({"n_genes": 900}, ValueError, "more genes than exist"),
        ({"cv": None}, ValueError, "needs folds"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(options, error, message):
    adata = ec.datasets.simulate()
    with pytest.raises(error, match=message):
        ec.tl.validate_classes(adata, **{"groupby": "group"} | QUICK | options)
    assert "validate_classes" not in adata.uns


def in_a_row(places, seed=0):
    rng = np.random.default_rng(seed)
    return anndata.AnnData(false_classes.along(places, rng)[:, :200])


def test_the_ends_of_a_gradient_are_not_shown_apart_and_not_called_the_same():
    adata = in_a_row(np.arange(60))
    adata.obs["third"] = np.repeat(["low", "middle", "high"], 20)
    result = validated(adata, "third")
    assert result["n_classes"] == 1
    assert (result["merge_score"] > 0.05).all()
    assert "could be the ends of a continuum" in result.attrs["summary"]
    assert "That does not make them the same" in result.attrs["summary"]


@pytest.mark.parametrize("between", [np.linspace(3, 7, 10), np.linspace(4, 6, 25)], ids=["a bridge", "a third class"])
def test_clusters_stay_apart_although_a_third_lies_between_them(between):
    ends = np.random.default_rng(0).normal(0, 0.7, 50) + np.repeat([0, 10], 25)
    adata = in_a_row(np.append(ends, between))
    adata.obs["cluster"] = np.repeat(["low", "high", "middle"], [25, 25, len(between)])
    result = validated(adata, "cluster")
    final = dict(zip(result["group"].values, result["merged_into"].values, strict=True))
    assert final["low"] != final["high"]
    for first, second, score in zip(*(result[name].values for name in ("first", "second", "merge_score")), strict=True):
        assert score > 0.05 or final[first] != final[second]


@pytest.mark.parametrize("name", ["12 and 48, 5 SD", "5 and 55, 10 SD"])
def test_unequal_and_rare_classes_survive(name):
    assert false_classes.rate(name, "SOM 1 x 2", 8) >= 6 / 8


def test_clusters_that_differ_only_in_brightness_are_one_class():
    adata = ec.datasets.simulate(40, effect=0)
    adata.X[:20] += 1
    ec.tl.kmeans(adata, rng=0)
    assert adata.obs["kmeans"][:20].nunique() == 1
    assert validated(adata, "kmeans")["n_classes"] == 1
