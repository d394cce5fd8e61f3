"""A result stays with its own samples and genes, and says when they are no longer what it was computed on."""

import anndata
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse

import exprclass as ec


@pytest.fixture(scope="module")
def study():
    adata = ec.datasets.simulate(30, 80, effect=2)
    numbered(numbered(adata), "var")
    ec.tl.vote(adata, "group", 10, n_perms=0, recipe=[ec.models.GeneSubset(list(adata.var_names[:70]))])
    ec.tl.s2n(adata, "group")
    ec.tl.hclust(adata)
    ec.tl.survival(adata, "group")
    return adata


def numbered(adata, axis="obs"):
    setattr(adata, f"{axis}_names", [str(number + 1) for number in range(len(getattr(adata, axis)))])
    return adata


def test_golubs_renumbered_aml_samples_get_no_other_patients_calls(tmp_path):
    golub = numbered(ec.datasets.golub_initial())
    ec.tl.vote(golub, "diagnosis", recipe="golub1999", n_perms=0)
    aml = golub[golub.obs["diagnosis"] == "AML"].copy()
    expected, by_hand = ec.get.confusion(aml, "vote"), numbered(aml.copy())
    with pytest.raises(KeyError, match=r"renamed since.*ec.pp.rename"):
        ec.get.confusion(by_hand, "vote")
    with pytest.raises(ValueError, match="renamed since"):
        ec.write(by_hand, tmp_path / "a.h5ad")
    by_hand.obs_names = aml.obs_names
    ec.pp.rename(by_hand, obs_names=range(1, 12))
    ec.write(by_hand, tmp_path / "a.h5ad")
    for adata in (by_hand, ec.read(tmp_path / "a.h5ad")):
        pd.testing.assert_frame_equal(ec.get.confusion(adata, "vote"), expected)
        assert set(ec.get.result(adata, "vote")["truth"].values) == {"AML"}


def logged(adata):
    adata.X = np.log(adata.X)
    return adata


def bare(adata):
    adata.obs = adata.obs[[]]
    return adata


@pytest.mark.parametrize(
    "change",
    [
        lambda adata: adata[10:].copy(),
        lambda adata: adata[::-1].copy(),
        lambda adata: adata[[1, 0, *range(2, 30)]].copy(),
        lambda adata: adata[[7]].copy(),
        lambda adata: bare(adata[10:, ::3].copy()),
        lambda adata: bare(numbered(adata[10:, ::-1].copy(), "var")),
        lambda adata: logged(adata[10:].copy()),
        lambda adata: adata[10:, [1, 3]].copy(),
    ],
    ids=["subset", "reversed", "two swapped", "one left", "fewer genes", "genes too", "logged", "two genes"],
)
@pytest.mark.parametrize("key", ["vote", "hclust"])
def test_renumbered_samples_are_noticed_whatever_else_changed(study, change, key):
    changed = change(study)
    assert ec.get.result(changed, key).indexes["sample"].equals(changed.obs_names)
    with pytest.raises(KeyError, match="renamed since"):
        ec.get.result(numbered(changed), key)


@pytest.mark.parametrize("rows", [slice(None), slice(5, 20), [1, 2]])
def test_renumbered_genes_are_noticed(study, rows):
    with pytest.raises(KeyError, match=r"genes have been renamed.*var_names="):
        ec.get.result(numbered(study[rows, 30:].copy(), "var"), "s2n")


def test_a_file_without_checksums_gets_them_when_it_is_read(study, tmp_path):
    old = study.copy()
    del old.uns["vote"]["checksums"]
    old.write_h5ad(tmp_path / "a.h5ad")
    with pytest.raises(KeyError, match="renamed since"):
        ec.get.result(numbered(ec.read(tmp_path / "a.h5ad")[10:].copy()), "vote")


@pytest.mark.parametrize("form", ["list", "dict", "series", "column"])
def test_rename_keeps_results_and_models(study, form):
    adata = study[::-1].copy()
    adata.raw = adata
    # Each takes the name that another had.
    samples, genes = np.roll(adata.obs_names, 1), np.roll(adata.var_names, 5)
    adata.obs["new"], adata.var["new"] = samples, genes
    given = {
        "list": lambda table: list(table["new"]),
        "dict": lambda table: {int(old): new for old, new in table["new"].items()},
        "series": lambda table: table["new"].sort_values(),
        "column": lambda _: "new",
    }[form]
    renamed = ec.pp.rename(adata, obs_names=given(adata.obs), var_names=given(adata.var), copy=True)
    assert adata.obs_names[0] == "30"
    assert (list(renamed.obs_names), list(renamed.var_names)) == (list(samples), list(genes))
    assert list(renamed.raw.var_names) == list(genes)
    for key, name in [("vote", "strength"), ("s2n", "score"), ("hclust", "expression"), ("survival", "survival")]:
        result = ec.get.result(renamed, key)
        np.testing.assert_array_equal(result[name], ec.get.result(adata, key)[name])
        assert "changed" not in result.attrs
    new_name = adata.var["new"]
    for key, name in [("vote", "voter"), ("hclust", "shown")]:
        before, after = (ec.get.result(one, key)[name].values.ravel() for one in (adata, renamed))
        assert list(after) == list(new_name[before])
    assert list(renamed.uns["s2n"]["names"]["A"]) == list(new_name[adata.uns["s2n"]["names"]["A"]])
    for one in (adata, renamed):
        ec.tl.predict(one, ec.get.model(one, "vote"))
    np.testing.assert_array_equal(renamed.obs["predict_strength"], adata.obs["predict_strength"])


def test_a_gene_that_takes_a_removed_genes_name_does_not_take_its_weight(study):
    best = ec.get.model(study, "vote").markers["gene"].iloc[0]
    part = study[:, study.var_names != best].copy()
    ec.pp.rename(part, var_names={"80": best})
    assert ec.get.model(part, "vote").markers["gene"].iloc[0] == f"{best} (removed)"
    scores = ec.get.result(part, "s2n")["score"].sel(gene=best)
    np.testing.assert_array_equal(scores, ec.get.result(study, "s2n")["score"].sel(gene="80"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give the new names"),
        ({"obs_names": ["a"]}, "1 name, and there are 30 samples"),
        ({"obs_names": {"1": "2"}}, "several samples the name '2'"),
        ({"obs_names": {"x": "1"}}, "knows none of the samples"),
        ({"obs_names": {"1": "x"}, "var_names": "marker_of"}, "collapse_probes"),
    ],
)
def test_a_bad_renaming_changes_nothing(study, options, message):
    adata = study.copy()
    with pytest.raises((TypeError, ValueError), match=message):
        ec.pp.rename(adata, **options)
    assert adata.obs_names.equals(study.obs_names)
    assert len(ec.get.history(adata)) == len(ec.get.history(study))


def test_a_result_says_what_has_changed_since(study, caplog):
    adata = study.copy()
    adata.X[17, 41] += 0.01
    assert ec.get.result(adata, "s2n").attrs["changed"] == "Since this was computed, the values changed."
    assert "Run tl.s2n again" in caplog.text
    assert "changed" not in ec.get.result(adata, "survival").attrs
    adata.obs["group"] = adata.obs["group"].to_numpy()[::-1]
    assert "the values and obs['group'] changed" in ec.get.result(adata[3:], "vote").attrs["changed"]
    adata.obs.loc["4", "time"] += 1
    assert "obs['time']" in ec.get.result(adata, "survival").attrs["changed"]
    ec.tl.s2n(adata, "group")
    assert "changed" not in ec.get.result(adata, "s2n").attrs


def test_the_same_values_in_another_form_are_no_change(study, tmp_path):
    single, thin = study[::-2, ::-1].copy(), study[:, 5:].copy()
    single.X, thin.X = np.asfortranarray(single.X, dtype=np.float32), sparse.csc_matrix(thin.X)
    single.obs["group"] = single.obs["group"].astype(str)
    for name in ("a.h5ad", "a.rds"):
        ec.write(study[4:], tmp_path / name)
    for adata in (single, thin, ec.read(tmp_path / "a.h5ad", backed="r"), ec.read(tmp_path / "a.rds")):
        assert not [key for key in ("vote", "s2n", "survival") if "changed" in ec.get.result(adata, key).attrs]


def analyse(adata):
    ec.pp.clip(adata, 0, 20)
    ec.tl.s2n(adata, "group")
    ec.tl.vote(adata, "group", 6, n_perms=0, rng=0)
    ec.tl.kmeans(adata, train=np.arange(adata.n_obs) > 1, key_added="split", rng=0)
    ec.tl.survival(adata, "group")
    return adata


@pytest.mark.parametrize("uns_merge", [None, "same", "unique", "first", "only"])
@pytest.mark.parametrize("apart", [True, False])
def test_tools_run_after_concat(uns_merge, apart, tmp_path):
    whole = ec.datasets.simulate(32, 60, effect=2)
    halves = [whole[::2].copy(), whole[1::2].copy()] if apart else [analyse(whole.copy())[start::2] for start in (0, 1)]
    joined = anndata.concat(list(map(analyse, halves)) if apart else halves, uns_merge=uns_merge, merge="first")
    ec.write(joined, tmp_path / "a.h5ad")
    ec.tl.validate_classes(joined, "split", n_perms=0, n_rotations=50, n_genes=[4], rng=0)
    clusters = joined.obs["split"].copy()
    analyse(joined)
    if uns_merge is None:
        # Nothing tells a lone column from one of the user's own.
        assert joined.obs["split_earlier"].equals(clusters)
    fresh = analyse(whole[joined.obs_names].copy())
    for key in ("s2n", "vote", "survival"):
        xr.testing.assert_allclose(ec.get.result(joined, key), ec.get.result(fresh, key))
    assert ec.get.history(joined)["function"].iloc[-1] == "tl.survival"


def test_a_summary_follows_the_samples_that_it_names(tmp_path):
    adata = numbered(ec.datasets.simulate(20, 500))
    adata.X[11] = adata.X[6]
    ec.tl.qc(adata)
    part = adata[7:].copy()
    ec.pp.rename(part, obs_names=range(1, 14))
    ec.write(part, tmp_path / "a.h5ad")
    summaries = [ec.get.result(one, "qc").attrs["summary"] for one in (adata, part, ec.read(tmp_path / "a.h5ad"))]
    for summary, names in zip(summaries, ["'7', '12'", "'7 (removed)', '5'", "'<removed>', '5'"], strict=True):
        assert f"Nearly identical to another: {names}." in summary
