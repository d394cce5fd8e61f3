"""Frozen models on the published studies."""

import subprocess
import sys

import anndata
import numpy as np
import pandas as pd
import pytest

import exprclass as ec


@pytest.fixture(scope="module")
def golub(studies):
    adata = studies.golub()
    ec.tl.vote(adata, "diagnosis", train="train", recipe="golub1999", rng=0)
    return adata[~adata.obs["train"]].copy(), ec.get.model(adata, "vote")


@pytest.fixture(scope="module")
def vantveer(studies):
    adata = studies.vantveer()
    ec.tl.signature(adata, "outcome", good="good", cutoff=0.4, train="train", mask_var="significant", n_perms=0)
    return adata[adata.obs["cohort"] == "validation"].copy(), ec.get.model(adata, "signature")


def test_a_model_loaded_in_a_new_process_gives_golubs_29_of_34(golub, tmp_path):
    new, model = golub
    ec.write(model, tmp_path / "model.h5ad")
    ec.write(new, tmp_path / "new.h5ad")
    code = (
        "import exprclass as ec; new = ec.read('new.h5ad'); ec.tl.predict(new, ec.read('model.h5ad')); "
        "ec.write(new, 'called.h5ad')"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    obs = ec.read(tmp_path / "called.h5ad").obs
    assert obs.index[obs["predict"].isna()].tolist() == ["54", "57", "60", "66", "67"]
    assert (obs["predict"] == obs["diagnosis"]).sum() == 29
    np.testing.assert_allclose(obs["predict_strength"], new.obs["vote_strength"], atol=1e-12)
    assert (obs["predict_role"] == "held_out").all()


def test_the_checks_pass_van_t_veers_19(vantveer, studies):
    for model in (vantveer[1], studies.gene70()):
        new = ec.tl.predict(vantveer[0], model, groupby="outcome", copy=True)
        assert ec.get.performance(new, "predict").loc["held_out", ["n_called", "n_wrong"]].tolist() == [19, 2]


def test_golubs_logged_and_van_t_veers_unlogged_are_refused(golub, vantveer, studies):
    logged, unlogged = np.log10(golub[0].to_df().clip(100, 16000)), 10 ** vantveer[0].to_df()
    for table, model in ((logged, golub[1]), (unlogged, vantveer[1]), (unlogged, studies.gene70())):
        with pytest.raises(ValueError, match="another scale"):
            ec.tl.predict(anndata.AnnData(table), model)


def test_no_sample_with_shuffled_genes_is_called(golub, vantveer):
    for new, model in (golub, vantveer):
        shuffled = anndata.AnnData(np.random.default_rng(0).permuted(np.tile(new.X, (5, 1)), axis=1), var=new.var)
        ec.tl.predict(shuffled, model)
        assert shuffled.obs["predict"].isna().all()


def test_khans_test_21_is_recognised_as_a_training_sample(studies):
    adata = studies.khan()
    ec.tl.classify(adata, "tumor_type", "svm", train="train", cv=3, n_perms=0)
    new = adata[~adata.obs["train"]].copy()
    ec.tl.predict(new, ec.get.model(adata, "classify"))
    assert new.obs_names[new.obs["predict_role"] == "training"].tolist() == ["TEST-21"]
    assert ec.get.performance(new, "predict").loc["held_out", "n"] == 19


def test_the_embedded_copy_of_the_initial_set_is_recognised_in_the_download_and_back(golub, studies):
    initial, whole = studies.golub_initial(), studies.golub()
    assert (ec.tl.predict(initial, golub[1], copy=True).obs["predict_role"] == "training").all()
    ec.tl.vote(initial, "diagnosis", recipe="golub1999", n_perms=0)
    ec.tl.predict(whole, ec.get.model(initial, "vote"))
    assert (whole.obs["predict_role"] == "training").equals(whole.obs["train"])


def test_dim_chips_are_not_taken_for_each_other(studies):
    adata = studies.ramaswamy()
    for start in range(3):
        train = (np.arange(adata.n_obs) + start) % 3 > 0
        ec.tl.classify(adata, "tumor_type", recipe=[ec.models.Log()], train=train, cv=None)
        np.testing.assert_array_equal(ec.get.model(adata, "classify").predict(adata.to_df())["in_training"], train)


def test_sjcrh_has_the_lowest_mean_strength(golub):
    new = ec.tl.predict(*golub, copy=True)
    ec.tl.batch_effect(new, "lab", key="predict", recipe="golub1999", n_perms=0)
    means = ec.get.result(new, "batch_effect")["mean_strength"].to_series().round(2)
    assert means.to_dict() == {"SJCRH": 0.50, "CCG": 0.55, "DFCI": 0.75, "CALGB": 0.88}


@pytest.mark.parametrize(("correct", "expected"), [("center_batches", [26, 9]), ("combat", [22, 2])])
def test_correcting_labs_of_one_class_makes_wrong_calls(golub, studies, correct, expected):
    adata = studies.golub()
    adata.obs["source"] = np.where(adata.obs["train"], "initial", adata.obs["lab"])
    ec.pp.recipe(adata, [ec.models.Clip(), ec.models.Log()])
    getattr(ec.pp, correct)(adata, "source", reference_batch="initial")
    new, markers = adata[~adata.obs["train"]], golub[1].markers.set_index("gene")
    votes = (new.to_df()[markers.index] - markers["boundary"]) * markers["weight"]
    margin = votes.sum(axis=1) / votes.abs().sum(axis=1)
    called = margin.abs() >= 0.3
    assert [called.sum(), (called & ((margin > 0) != (new.obs["diagnosis"] == "ALL"))).sum()] == expected


@pytest.fixture(scope="module")
def breast(public_data):
    """Give expO and NKI on their shared genes, with the ER status."""
    cohorts = []
    for path in ("cohorts/expos.rda", "studies/nkis.rda"):
        adata = ec.read(public_data / path)
        adata = adata[adata.obs["er"].notna()]
        table = adata.to_df().T.groupby(adata.var["EntrezGene.ID"].to_numpy(float)).mean().T.rename(columns=str)
        cohorts.append((table, adata.obs["er"].astype(int).astype("category")))
    shared = cohorts[0][0].columns.intersection(cohorts[1][0].columns)
    return [anndata.AnnData(table[shared], er.to_frame()) for table, er in cohorts]


def z_scored(adata):
    values = adata.to_df()
    return anndata.AnnData((values - values.mean()) / values.std(), adata.obs)


@pytest.mark.parametrize("name", ["vote", "ridge"])
def test_a_z_scored_breast_cohort_is_sound_unless_it_is_all_er_positive(breast, name):
    expo, nki = z_scored(breast[0]), z_scored(breast[1])
    ec.tl.classify(expo, "er", name, cv=None)
    model = ec.get.model(expo, "classify")
    ec.tl.predict(nki, model)
    assert (ec.get.result(nki, "predict")["reason"] == "genes scrambled").mean() < 0.04
    assert ec.get.performance(nki, "predict").loc["held_out", "accuracy"] > 0.9
    with pytest.raises(ValueError, match="seems to be of one class"):
        ec.tl.predict(z_scored(breast[1][breast[1].obs["er"] == 1]), model)


@pytest.mark.parametrize("name", ["vote", "ridge"])
def test_er_status_goes_from_affymetrix_logs_to_agilent_ratios_by_the_ids_in_var(public_data, name):
    vdx, nki = (ec.read(public_data / path) for path in ("cohorts/vdxs.rda", "studies/nkis.rda"))
    ec.tl.classify(vdx, "er", name, cv=None, rng=0)
    with pytest.raises(ValueError, match="as reference="):
        ec.tl.predict(nki, ec.get.model(vdx, "classify"))
    ec.tl.predict(nki, ec.get.model(vdx, "classify"), reference=nki)
    assert ec.get.performance(nki, "predict").loc["held_out", "accuracy"] > 0.9


def test_gene70_calls_neither_noise_nor_shuffled_genes_and_centres_log_cpm_as_it_advises(studies):
    model, rng = studies.gene70(), np.random.default_rng(0)
    ratios = studies.vantveer()[:, model.genes].to_df().fillna(0)
    expected = model.predict(ratios)["call"]
    assert expected.count() >= 116
    for values in (rng.normal(0, 0.25, ratios.shape), rng.permuted(ratios, axis=1), ratios.to_numpy()[:, ::-1]):
        assert model.predict(0 * ratios + values)["call"].isna().mean() > 0.98
    logs = anndata.AnnData(ratios * np.log2(10) + rng.normal(5, 2.5, 70))
    with pytest.raises(ValueError, match=r"look like logs.*To have them centred.*reference=adata"):
        ec.tl.predict(logs, model)
    for adata in (logs, anndata.AnnData(2 ** logs.to_df())):
        ec.tl.predict(adata, model, reference=adata)
        assert (adata.obs["predict"] == expected).mean() > 0.85


@pytest.mark.parametrize("name", ["vote", "ridge"])
def test_calls_on_a_leukemia_subtype_that_was_left_out_are_at_least_halved(studies, name):
    adata, n_called = studies.golub(), np.zeros(2)
    for subtype in adata.obs["subtype"].cat.categories:
        known = (adata.obs["subtype"] != subtype).to_numpy()
        ec.tl.classify(adata, "subtype", name, recipe="golub1999", mask_obs=known, cv=None, rng=0)
        model, unknown = ec.get.model(adata, "classify"), adata[~known].to_df()
        n_called += [model.predict(unknown, skip_checks=skipped)["call"].count() for skipped in ("similarity", ())]
    assert n_called[1] <= n_called[0] / 2


def test_colorectal_subtypes_go_from_tcga_counts_to_the_oslo_arrays_in_two_calls(public_data):
    tcga, oslo = (ec.read(public_data / "cohorts" / f"{name}subset.rda") for name in ("crcTCGA", "mcrcOSLO"))
    ec.tl.classify(tcga, "CMS.Syn", cv=None, rng=0)
    ec.tl.predict(oslo, ec.get.model(tcga, "classify"))
    table = pd.crosstab(oslo.obs["cms_pam"], oslo.obs["predict"])
    assert table.idxmax(axis=1).tolist() == ["CMS1", "CMS2", "CMS3", "CMS4"]
