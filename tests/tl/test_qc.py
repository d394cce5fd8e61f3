import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.decomposition import PCA

import exprclass as ec


@pytest.fixture
def counts():
    rng, batch = np.random.default_rng(0), np.arange(40) % 2
    means = 2 ** (rng.normal(3, 3, 1500) + rng.normal(0, 0.4, (40, 1500)) + np.outer(batch, rng.normal(0, 0.6, 1500)))
    obs = pd.DataFrame({"plate": batch.astype(str), "age": rng.normal(60, 9, 40)}, [f"s{n}" for n in range(40)])
    return anndata.AnnData(rng.poisson(means * rng.uniform(0.6, 1.6, (40, 1))).astype(float), obs)


def checked(adata, **options):
    ec.tl.qc(adata, **options)
    return ec.get.result(adata, "qc")


def test_a_sound_cohort_has_no_flag_and_its_measures_are_plain_sums(counts):
    result = checked(counts)
    assert (counts.obs["qc"] == "pass").all()
    np.testing.assert_array_equal(result["depth"], counts.X.sum(axis=1))
    np.testing.assert_array_equal(result["n_detected"], (counts.X > 0).sum(axis=1))


def test_each_fault_is_flagged_with_its_reason_and_nothing_is_removed(counts):
    rng = np.random.default_rng(1)
    counts.X[0] = rng.binomial(counts.X[0].astype(int), 0.08)
    counts.X[1, rng.random(1500) < 0.6] = 0
    counts.X[2] = rng.permutation(counts.X[2])
    counts.X[3] = counts.X[4]
    counts.X[5] = 0
    flags = checked(counts)["flag"].to_pandas()
    assert counts.n_obs == 40
    assert counts.obs_names[counts.obs["qc"] == "flagged"].tolist() == ["s0", "s1", "s2", "s3", "s4", "s5"]
    assert flags["little depth"][["s0", "s5"]].all()
    assert flags["few genes"][["s1", "s5"]].all()
    assert counts.obs["qc_reason"][["s2", "s3", "s4"]].tolist() == ["unlike all others", "has a twin", "has a twin"]


def test_components_likeness_and_associations_equal_other_libraries():
    adata = ec.datasets.simulate(50, 300, n_batches=3)
    result, x = checked(adata, n_components=3), adata.X.astype(float)
    pca = PCA(3, svd_solver="full")
    np.testing.assert_allclose(np.abs(result["pca"]), np.abs(pca.fit_transform(x)), atol=1e-6)
    np.testing.assert_allclose(result["variance_share"], pca.explained_variance_ratio_)
    np.testing.assert_allclose(result["likeness"], np.sort(np.corrcoef(x))[:, -2], atol=1e-5)
    first, found = result["pca"].values[:, 0], result["association"].sel(component=1)
    assert found.sel(column="time") == pytest.approx(abs(stats.spearmanr(first, adata.obs["time"]).statistic))
    kruskal = stats.kruskal(*(first[adata.obs["batch"] == batch] for batch in adata.obs["batch"].unique()))
    assert found.sel(column="batch") == pytest.approx(np.sqrt(kruskal.statistic / 49))


def test_the_summary_names_the_column_that_a_component_follows(counts):
    summary = checked(counts).attrs["summary"]
    assert "follows obs['plate']" in summary
    assert "age" not in summary


@pytest.mark.parametrize("form", [sparse.csr_matrix, np.log1p], ids=["sparse", "logged"])
def test_depth_is_the_same_from_other_forms_of_the_counts(counts, form):
    expected = counts.X.sum(axis=1)
    counts.X = form(counts.X)
    np.testing.assert_allclose(checked(counts)["depth"], expected, rtol=1e-6)


def test_the_plot_colours_by_that_column_and_names_the_flagged_sample(counts):
    counts.X[2] = counts.X[2, ::-1].copy()
    checked(counts, mask_obs=np.arange(40) < 39)
    fig = ec.pl.qc(counts)
    assert fig.legends[0].get_title().get_text() == "plate"
    assert [text.get_text() for text in fig.axes[1].texts] == ["s2"]
    assert not ec.pl.qc(counts, show_names=False).axes[1].texts


def test_the_shallow_libraries_of_the_cervical_study_are_flagged(public_data):
    adata = ec.read(public_data / "cohorts" / "cervical.rda")
    result = checked(adata)
    assert result["depth"].min() == 1322
    assert result["flag"].sel(check="little depth")[result["depth"].argmin("sample")]
    assert result["flagged"].mean() < 0.25
