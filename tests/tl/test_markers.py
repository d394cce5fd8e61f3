import anndata
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse, stats

import exprclass as ec
from exprclass._core import matrix


def run(adata, groupby="group", **options):
    return ec.get.result(ec.tl.markers(adata, groupby, copy=True, **options), "markers")


@pytest.fixture
def adata():
    adata = ec.datasets.simulate(30, 200, n_classes=3, n_markers=5, effect=3, n_batches=2)
    adata.obs["age"] = np.random.default_rng(0).normal(60, 10, 30)
    return adata


def test_fold_changes_equal_least_squares_on_the_values_that_a_gene_has(adata):
    adata.X[np.random.default_rng(0).random(adata.shape) < 0.2] = np.nan
    adata.X[adata.obs["group"] == "C", 0] = adata.X[:, 1] = np.nan
    change = run(adata, covariates="age", reference="A")["log_fold_change"].values
    design = np.c_[np.ones(30), adata.obs["age"], pd.get_dummies(adata.obs["group"])[["B", "C"]]].astype(float)
    expected = np.array([np.linalg.lstsq(design[y == y], y[y == y])[0][2:] for y in adata.X.T])
    expected[0, 1] = expected[1] = np.nan
    np.testing.assert_allclose(change, expected, atol=1e-9)


@pytest.mark.parametrize("counts", [False, True])
def test_three_against_three_finds_markers_and_nothing_in_noise(counts):
    def passing(rng, effect):
        study = ec.datasets.simulate(6, 500, effect=effect, counts=counts, rng=rng)
        return run(study)["fdr"].values[:, 0] <= 0.05

    assert sum(passing(rng, 0).any() for rng in range(40)) <= 4
    found = passing(0, 6)
    assert found[:40].sum() > 30
    assert found[40:].sum() <= 5


def test_genes_at_a_floor_do_not_change_the_others_moderation(adata):
    padded = anndata.AnnData(np.c_[adata.X, np.full(adata.shape, 1.5)], adata.obs)
    np.testing.assert_allclose(run(padded)["score"][:200], run(adata)["score"])


def test_an_outlier_who_dies_first_is_no_discovery():
    adata = ec.datasets.simulate(60, 200, effect=0)
    adata.X[adata.obs["time"].where(adata.obs["event"]).argmin(), 0] += 35
    gene = run(adata, None, time="time", event="event").isel(gene=0, group=0)
    assert gene["p_value"] < 0.05 / adata.n_vars
    assert gene["fdr"] > 0.05


def test_the_robust_p_value_is_students_on_the_schoenfeld_residuals():
    adata = ec.datasets.simulate(60, 120, n_markers=5, effect=3)
    result, time = run(adata, None, time="time", event="event").isel(group=0), adata.obs["time"].to_numpy()
    residuals = [adata.X[row] - adata.X[time >= time[row]].mean(axis=0) for row in np.flatnonzero(adata.obs["event"])]
    expected = np.maximum(stats.ttest_1samp(residuals, 0).pvalue, result["p_value"])
    np.testing.assert_allclose(result["robust_p_value"], expected)
    np.testing.assert_allclose(result["fdr"], stats.false_discovery_control(expected))


def test_two_classes_mirror_each_other(adata):
    result = run(adata, groups=["C", "A"])
    first, second = result.sel(group="C"), result.sel(group="A")
    np.testing.assert_array_equal([first["score"], first["lower"]], [-second["score"], -second["upper"]])
    against = run(adata, groups="C", reference="A")
    xr.testing.assert_allclose(against, result.sel(group=["C"]))


@pytest.mark.parametrize("base", [2, 10])
def test_fold_changes_are_log2_whatever_the_values(adata, base):
    expected, linear = run(adata)["log_fold_change"], adata.copy()
    linear.X = 2**adata.X
    xr.testing.assert_allclose(run(ec.pp.log(linear, base=base, copy=True))["log_fold_change"], expected)
    xr.testing.assert_allclose(run(linear)["log_fold_change"], expected, atol=0.02)


@pytest.mark.parametrize("store", [sparse.csr_array, np.asarray])
def test_chunks_give_the_same_result(adata, store, monkeypatch):
    adata.X[[0, 20], [4, 9]] = np.nan
    expected = run(adata, covariates="age")
    monkeypatch.setattr(matrix, "RESIDENT_VALUES", 0)
    monkeypatch.setattr(matrix, "CHUNK_VALUES", 1500)
    adata.X = store(adata.X)
    xr.testing.assert_allclose(run(adata, covariates="age"), expected)


def test_numbered_classes_are_classes_and_floats_a_slope(adata):
    adata.obs["code"] = adata.obs["group"].cat.codes
    np.testing.assert_allclose(run(adata, "code")["score"], run(adata)["score"])
    adata.obs["dose"] = adata.obs["code"] * 2.0
    slopes = [stats.linregress(adata.obs["dose"], values).slope for values in adata.X.T]
    np.testing.assert_allclose(run(adata, "dose")["log_fold_change"][:, 0], slopes)


def test_samples_without_a_covariate_are_left_out_and_counted(adata):
    adata.obs.loc[adata.obs_names[:2], "age"] = np.nan
    result = run(adata, covariates="age")
    xr.testing.assert_allclose(result, run(adata[2:], covariates="age"))
    assert "lack of a covariate: 2 samples" in result.attrs["summary"]


def test_a_patients_samples_are_averaged(adata):
    again = adata[::3].copy()
    again.X = again.X + np.random.default_rng(1).normal(size=again.shape)
    both = anndata.concat([adata, again], index_unique="-")
    both.obs["Patient ID"] = [*adata.obs_names, *again.obs_names]
    adata.X[::3] = (adata.X[::3] + again.X) / 2
    xr.testing.assert_allclose(run(both, covariates="age"), run(adata, covariates="age"))
    survival = {"groupby": None, "time": "time", "event": "event", "strata": None}
    xr.testing.assert_allclose(run(both, **survival), run(adata, **survival))


class TestErrors:
    @pytest.mark.parametrize(
        ("covariates", "message"),
        [
            ("group", "is the outcome itself"),
            ("copy", "'copy' is confounded with obs.'group'.. It equals the classes"),
            (["age", "months"], "rank-deficient: the covariate 'months' follows.*from 'age'"),
            ("constant", "'constant' is constant"),
            ("unknown", "'unknown' is missing for every sample"),
        ],
    )
    def test_a_covariate_that_cannot_be_fitted_is_named(self, adata, covariates, message):
        obs = adata.obs
        adata.obs = obs.assign(copy=obs["group"].str.lower(), months=obs["age"] * 12, constant=0.1, unknown=np.nan)
        with pytest.raises(ValueError, match=message):
            ec.tl.markers(adata, "group", covariates=covariates)
        assert "markers" not in adata.uns

    def test_the_advice_on_patients_within_classes_works(self, adata):
        adata.obs["who"] = [f"p{number // 2}" for number in range(30)]
        with pytest.raises(ValueError, match="pass patients='who' instead"):
            run(adata, covariates="who")
        assert "averaged, which leaves 15" in run(adata, patients="who").attrs["summary"]

    def test_no_replicates(self, adata):
        with pytest.raises(ValueError, match="4 terms for 4 samples"):
            run(adata[[0, 1, 10, 11]], covariates=["age", "batch"])

    def test_no_events(self, adata):
        adata.obs["event"] = False
        with pytest.raises(ValueError, match="There are no events"):
            run(adata, None, time="time", event="event")

    def test_a_level_without_events(self, adata):
        adata.obs["event"] &= adata.obs["batch"] == "batch1"
        with pytest.raises(ValueError, match="'batch' has no finite fit"):
            run(adata, None, time="time", event="event", covariates="batch")

    @pytest.mark.parametrize("options", [{"groupby": None}, {"time": "time", "event": "event"}, {"event": "event"}])
    def test_one_outcome_is_needed(self, adata, options):
        with pytest.raises(ValueError, match="either groupby=, or both"):
            run(adata, **options)


def test_the_table_leads_with_the_strongest_of_either_sign_against_a_reference(adata):
    ec.tl.markers(adata, "group", reference="A")
    assert set(ec.get.markers(adata, groups="B", n_genes=10)["marker_of"]) == {"A", "B"}


@pytest.mark.parametrize("reference", ["rest", "A"])
def test_scanpy_reads_the_result_also_from_a_file(adata, reference, tmp_path):
    scanpy = pytest.importorskip("scanpy")
    ec.tl.markers(adata, "group", reference=reference)
    ec.write(adata, tmp_path / "study.h5ad")
    adata = ec.read(tmp_path / "study.h5ad")
    theirs = scanpy.get.rank_genes_groups_df(adata, "B", key="markers").set_index("names")
    ours = ec.get.markers(adata, groups="B").set_index("gene").loc[theirs.index]
    np.testing.assert_allclose(theirs, ours[["score", "log_fold_change", "p_value", "fdr"]])
    assert scanpy.pl.rank_genes_groups(adata, key="markers", n_genes=3, show=False)
    assert scanpy.pl.rank_genes_groups_dotplot(adata, key="markers", n_genes=3, dendrogram=False, show=False)
