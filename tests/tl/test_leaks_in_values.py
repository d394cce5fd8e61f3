"""What the records cannot show, the values do; and a p-value that is not valid is not given."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import exprclass as ec
from tests.benchmarks import traps_design as traps
from tests.tl.test_design import QUICK, accuracy, run


def withheld(result):
    return bool(result["p_value"].isnull().all())


class TestPickedGenes:
    @pytest.mark.parametrize(
        "options",
        [
            {"n_best": 1},
            {"n_best": 270},
            {"n_best": 2500},
            {"n_best": 1000, "test": stats.mannwhitneyu},
            {"n_best": 16, "n_others": 5},
            {"n_best": 50, "n_others": 100},
        ],
    )
    def test_the_verdict_is_withheld(self, options):
        result = run(traps.picked(0, **options), n_genes=min(10, options["n_best"]))
        assert withheld(result)
        assert "look picked" in result.attrs["note"]

    @pytest.mark.parametrize("tool", QUICK)
    def test_every_tool_withholds_until_the_genes_are_said_to_be_fixed(self, tool):
        adata = traps.picked(0)
        assert withheld(result := run(adata, tool))
        assert "fixed_genes=True" in result.attrs["summary"]
        assert not withheld(stated := run(adata, tool, fixed_genes=True))
        assert "note" not in stated.attrs

    def test_fixed_genes_does_not_overrule_the_records(self):
        adata = ec.tl.markers(traps.plain(0)[0], "group", copy=True)
        top = adata[:, adata.var["markers"].nlargest(40).index]
        with pytest.raises(ValueError, match=r"top of tl\.markers"):
            run(top, fixed_genes=True)
        assert withheld(run(top, "s2n", fixed_genes=True))

    def test_a_ranking_that_was_run_again_on_its_top_does_not_hide_it(self):
        adata = ec.tl.s2n(traps.plain(0, n_genes=3000)[0], "group", copy=True)
        top = ec.tl.s2n(adata[:, adata.var["s2n"].nlargest(300).index], "group", copy=True)
        assert withheld(run(top))

    def test_a_mask_on_counts_is_seen(self):
        adata = ec.datasets.simulate(40, 4000, effect=0, counts=True)
        scores = ec.tl.s2n(adata, "group", copy=True).var["s2n"]
        assert withheld(run(adata, mask_var=scores >= scores.nlargest(270).min()))

    def test_genes_picked_by_survival_are_seen(self):
        adata, survival = ec.datasets.simulate(80, 3000, effect=0), {"time": "time", "event": "event"}
        scores = ec.tl.markers(adata, copy=True, **survival).var["markers"].abs()
        top = ec.tl.markers(adata[:, scores.nlargest(200).index], copy=True, **survival)
        assert withheld(ec.get.result(top, "markers"))

    @pytest.mark.parametrize("n_classes", [2, 4, 12])
    @pytest.mark.parametrize("effect", [0, 1, 3])
    def test_honest_genes_pass(self, n_classes, effect):
        for rng in range(3):
            assert not withheld(run(ec.datasets.simulate(n_classes=n_classes, effect=effect, rng=rng), "markers"))


class TestCorrectedWithTheClasses:
    def test_a_copy_in_a_layer_is_refused_and_the_advice_works(self):
        adata = traps.confounded(0, column="run")
        adata.layers["raw"] = adata.X.copy()
        ec.pp.combat(adata, "run", covariates="group")
        adata.layers["corrected"] = adata.X.copy()
        with pytest.raises(ValueError, match=r"recipe=\[ec.models.ComBat\('run'\)\]"):
            run(adata, layer="corrected")
        assert run(adata, layer="raw", recipe=[ec.models.ComBat("run")], cv=4, n_perms=20)["p_value"] > 0.05

    @pytest.mark.parametrize("batch_effect", [True, False])
    def test_without_a_record_noise_gets_no_verdict_and_no_accuracy(self, batch_effect):
        adata = traps.confounded(0, share=0.9, n_genes=3000)
        if not batch_effect:
            adata.X = traps.plain(0, n_genes=3000)[0].X
        adata.X = ec.pp.combat(adata, "batch", covariates="group", copy=True).X
        assert withheld(result := run(adata, n_genes=200, cv=10))
        assert accuracy(result) < 0.7

    def test_marker_tests_name_the_adjustment_that_is_valid(self):
        adata = traps.corrected_elsewhere(0)
        assert withheld(result := run(adata, "s2n"))
        assert "ec.tl.markers(..., covariates='batch')" in result.attrs["summary"]
        assert run(adata, "markers", covariates="batch")["fdr"].min() > 0.05


class TestClusters:
    @pytest.mark.parametrize("tool", QUICK)
    def test_renamed_clusters_get_their_scores_and_no_p_value(self, tool):
        result = run(traps.clustered(0), tool)
        assert withheld(result)
        assert "ec.tl.validate_classes(adata, 'group')" in result.attrs["summary"]
        assert result[{"vote": "strength", "neighborhood": "observed"}.get(tool, "score")].notnull().all()

    def test_the_call_that_is_named_finds_real_clusters(self):
        assert traps.validated(0) <= 0.05

    def test_a_diagnosis_that_the_clusters_recover_keeps_its_verdict(self):
        adata = traps.plain(0, True, effect=4)[0]
        ec.tl.kmeans(adata, 2, rng=0)
        assert adata.obs.groupby("group", observed=True)["kmeans"].nunique().max() == 1
        assert run(adata)["p_value"] < 0.05

    def test_clusters_from_another_library_are_known_by_their_name(self):
        adata = traps.plain(0)[0]
        adata.obs["leiden_0.5"] = adata.obs["group"]
        assert withheld(ec.get.result(ec.tl.markers(adata, "leiden_0.5", copy=True), "markers"))


@pytest.mark.parametrize("name", ["OS", "relapse", "target", "pfs_months", "column_301"])
def test_an_outcome_among_the_genes_is_left_out(name):
    adata = traps.with_outcome(0, name=name)
    result = run(adata, n_perms=20)
    xr.testing.assert_equal(result["decision"], run(adata[:, :-1], n_perms=20)["decision"])
    assert f"outcomes that stand among the genes: {name!r}" in result.attrs["summary"]
    assert accuracy(run(adata, n_perms=0, fixed_genes=True)) > 0.8


def test_a_tally_of_reads_among_counts_is_left_out():
    adata = ec.datasets.simulate(40, 300, effect=0, counts=True)
    adata.var_names = [*adata.var_names[:-1], "__no_feature"]
    adata.X[:, -1] = np.where(adata.obs["group"] == "A", 90_000, 10_000) + np.arange(40)
    result = run(adata, n_perms=0)
    xr.testing.assert_equal(result["decision"], run(adata[:, :-1], n_perms=0)["decision"])
    assert "tallies of reads that stand among the genes: '__no_feature'" in result.attrs["summary"]


def test_a_gene_that_is_on_in_one_class_stays():
    adata = traps.plain(0)[0]
    adata.X[:20, 0] = 0
    adata.var_names = ["EFS", *adata.var_names[1:]]
    assert accuracy(run(adata, n_perms=0, n_genes=2)) > 0.9
