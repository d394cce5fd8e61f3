"""Batches and repeated patients are read by default."""

from functools import partial

import numpy as np
import pytest
import xarray as xr
from sklearn.model_selection import StratifiedKFold

import exprclass as ec
from tests.benchmarks import traps_design as traps

QUICK = {
    "vote": partial(ec.tl.vote, n_genes=20, rng=0),
    "s2n": partial(ec.tl.s2n, n_perms=100, rng=0),
    "neighborhood": partial(ec.tl.neighborhood, n_perms=100, rng=0),
    "markers": ec.tl.markers,
}


def run(adata, tool="vote", **options):
    return ec.get.result(QUICK[tool](adata, "group", copy=True, **options), tool)


def lowest_p(result):
    return float(result.get("fdr", result["p_value"]).min())


def accuracy(result):
    return float((result["winner"] == result["truth"]).mean())


class TestBatches:
    @pytest.mark.parametrize("tool", QUICK)
    def test_a_confounded_batch_sets_the_strata(self, tool):
        adata = traps.confounded(1, n_samples=60)
        result = run(adata, tool)
        xr.testing.assert_allclose(result, run(adata, tool, strata="batch"))
        assert "obs['batch'] follows the classes, and alone predicts 80%" in result.attrs["summary"]
        assert lowest_p(result) > 0.05 > lowest_p(run(adata, tool, strata=None))

    @pytest.mark.parametrize(
        ("name", "is_batch"),
        [("Batch", True), ("seq_run", True), ("Plate ID", True), ("rna.batch.2", True), ("tumor_site", False)],
    )
    def test_names(self, name, is_batch):
        assert ("follows" in run(traps.confounded(0, column=name), "markers").attrs["summary"]) == is_batch

    def test_a_balanced_batch_changes_nothing(self):
        adata = traps.confounded(0, share=0.5)
        assert run(adata, "s2n").attrs["summary"] == run(adata, "s2n", strata=None).attrs["summary"]

    def test_samples_without_a_batch_are_one_more(self):
        adata = traps.confounded(0)
        unknown = adata.copy()
        unknown.obs["batch"] = unknown.obs["batch"].cat.remove_categories("first")
        xr.testing.assert_allclose(run(unknown, "markers"), run(adata, "markers"))

    @pytest.mark.parametrize("tool", ["s2n", "markers"])
    def test_golubs_labs_leave_too_little_to_test_within(self, studies, tool):
        adata = studies.golub()[:, ::10].copy()
        adata.obs["group"] = adata.obs["diagnosis"]
        result = run(adata, tool)
        xr.testing.assert_equal(result, run(adata, tool, strata=None))
        assert "class and batch cannot be told apart: obs['lab']" in result.attrs["note"]

    def test_a_small_study_is_still_adjusted_by_the_linear_model(self):
        adata = traps.confounded(0, n_samples=12, share=5 / 6)
        xr.testing.assert_allclose(run(adata, "markers"), run(adata, "markers", covariates="batch"))

    @pytest.mark.parametrize("on_record", [True, False])
    @pytest.mark.parametrize("correct", [ec.pp.center_batches, ec.pp.combat])
    def test_removing_the_batches_beforehand_is_as_good_as_inside_the_folds(self, correct, on_record):
        adata = traps.confounded(0, True, n_genes=2000)
        options = {"n_genes": 400, "n_perms": 0, "cv": 10}
        inside = run(adata, recipe=[ec.models.BatchCenter("batch")], **options)
        adata = correct(adata, "batch", copy=True)
        if not on_record:
            adata.uns.clear()
        if correct is ec.pp.center_batches:
            np.testing.assert_allclose(run(adata, **options)["decision"], inside["decision"], atol=1e-6)
        assert accuracy(run(adata, strata=None, **options)) >= accuracy(inside) - 0.1 > 0.6

    def test_the_model_of_corrected_values_needs_no_batch(self):
        adata = traps.corrected(ec.pp.center_batches, 0, True)
        ec.tl.vote(adata, "group", 20, n_perms=0, cv=3)
        model = ec.get.model(adata, "vote")
        del adata.obs["batch"]
        ec.tl.predict(adata, model)
        assert accuracy(ec.get.result(adata, "predict")) > 0.9


class TestPatients:
    @pytest.mark.parametrize(
        "options",
        [{}, {"noise": 0}, {"times": 2, "noise": 1}, {"times": (1, 2, 3, 4)}, {"times": (1, 1, 1, 4)}],
        ids=["replicates", "copies", "biopsies", "one to four", "a few with four"],
    )
    def test_twins_give_the_result_of_the_true_patients(self, options):
        named = traps.repeated(0, column="who", **options)
        result = run(named, n_perms=20)
        xr.testing.assert_equal(result, run(named, n_perms=20, cv_groups="who"))
        assert "nearly identical" in result.attrs["summary"]

    def test_twins_are_seen_in_counts_of_different_depth(self):
        adata = traps.repeated(0, noise=0.1)
        rng = np.random.default_rng(0)
        adata.X = rng.poisson(2 ** (adata.X - 3) * rng.uniform(0.3, 3, (adata.n_obs, 1)))
        assert "32 patients in 40 samples" in run(adata, "markers").attrs["summary"]

    @pytest.mark.parametrize("tool", QUICK)
    def test_a_patient_column_is_used_and_none_turns_that_off(self, tool):
        adata = traps.repeated(1, times=4, noise=0.8, column="Patient ID")
        off = {"cv_groups" if tool == "vote" else "patients": None}
        assert lowest_p(result := run(adata, tool)) > 0.05 > lowest_p(run(adata, tool, **off))
        assert "share obs['Patient ID']" in result.attrs["summary"]

    def test_a_column_of_yes_and_no_names_no_patients(self):
        adata, _ = traps.plain(0)
        adata.obs["patient"] = adata.obs["group"] == "b"
        assert "patient" not in run(adata, "s2n").attrs["summary"]

    @pytest.mark.parametrize("n_batches", [1, 4])
    def test_tight_classes_and_batches_are_no_twins(self, n_batches):
        size = 6 if n_batches == 1 else 16
        adata = ec.datasets.simulate(size, 200, n_markers=100, effect=6, n_batches=n_batches, batch_effect=4)
        assert "patient" not in run(adata, "markers").attrs["summary"]

    def test_the_users_own_folds_get_a_note(self):
        result = run(traps.repeated(0), cv=StratifiedKFold(4, shuffle=True), n_perms=0)
        assert "on a model trained with a twin" in result.attrs["note"]

    def test_a_held_out_twin_is_noted(self):
        adata = traps.repeated(0)
        assert "of 1 held-out sample" in run(adata, train=np.arange(40) > 0, n_perms=0).attrs["note"]

    def test_khans_pair_is_found(self, studies):
        adata = studies.khan()
        ec.tl.markers(adata, "tumor_type", mask_obs="train")
        assert "nearly identical ('EWS-C6', 'EWS-C9')" in ec.get.result(adata, "markers").attrs["summary"]
