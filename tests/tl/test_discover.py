import anndata
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse, stats
from sklearn.metrics import adjusted_rand_score

import exprclass as ec
from tests.benchmarks import false_classes, traps_discovery


def discovered(adata, **options):
    ec.tl.discover(adata, **{"n_rotations": 99, "rng": 0, "n_jobs": 1} | options)
    return ec.get.result(adata, "discover")


def agreement(adata, known="group"):
    return adjusted_rand_score(adata.obs[known], adata.obs["discover"].cat.codes)


@pytest.fixture(scope="module")
def cohorts():
    """Three classes, discovered in one half of a study."""
    study = ec.datasets.simulate(90, 300, n_classes=3, effect=2.5)
    first = study[::2].copy()
    first.obs["age"] = 50 + 10 * (first.obs["group"] == "A") + np.random.default_rng(0).normal(size=45)
    first.obs["name"] = first.obs_names
    discovered(first)
    return first, study[1::2].copy()


def test_the_leukemias_as_loaded_become_aml_t_and_b():
    adata = ec.datasets.golub_initial()
    result = discovered(adata, n_rotations=500)
    table = pd.crosstab(adata.obs["discover"], adata.obs["subtype"])
    assert sorted(table.idxmax(axis=1)) == ["AML", "B-ALL", "T-ALL"]
    assert table.max(axis=1).sum() >= 36
    assert next(iter(result.attrs["follows"])) == "subtype"
    assert "may be a batch effect" in result.attrs["note"]


def test_b_and_t_are_found_in_linear_intensities(rscript, tmp_path):
    rscript(f'file.copy(system.file("data/ALL.rda", package = "ALL"), "{tmp_path}")', packages=["ALL"])
    adata = ec.read(tmp_path / "ALL.rda")
    adata.X = 2**adata.X
    discovered(adata)
    table = pd.crosstab(adata.obs["discover"], adata.obs["BT"].str[0])
    assert table.max(axis=1).sum() == 128


def test_a_subtype_is_found_on_genes_that_vary_little_beside_the_main_split():
    rng = np.random.default_rng(0)
    x, group = rng.normal(size=(48, 400)), np.repeat([0, 1, 2], 16)
    x[group == 0, :100] += np.resize([6, -6], 100)
    x[group == 1, 100:130] += 3
    adata = anndata.AnnData(x, pd.DataFrame({"group": group}, np.arange(48).astype(str)))
    result = discovered(adata, n_genes=100)
    assert agreement(adata) == 1
    assert result["node_size"].values.tolist() == [48, 32, 16, 16, 16]
    assert result["parent"].values.tolist() == [-1, 0, 1, 1, 0]
    assert "They nest as (0 | 1) | 2" in result.attrs["summary"]


@pytest.mark.parametrize("population", ["gaussian", "heavy tails", "even gradient, floor", "lognormal"])
def test_one_population_is_seldom_split(population):
    assert false_classes.rate(population, "discover", 10) <= 0.2


def test_a_rare_class_is_found():
    adata = anndata.AnnData(false_classes.two_classes((5, 55), 10, np.random.default_rng(0)))
    discovered(adata)
    assert adata.obs["discover"].tolist() == ["1"] * 5 + ["0"] * 55


@pytest.mark.parametrize("values", [false_classes.gaussian(np.random.default_rng(0)), np.full((20, 60), 2.5)])
def test_one_class_is_an_answer_and_has_no_model(values):
    adata = anndata.AnnData(values)
    result = discovered(adata)
    assert (result["n_classes"], set(adata.obs["discover"])) == (1, {"0"})
    assert result["p_value"] > 0.05
    assert "NOT shown" in result.attrs["summary"]
    with pytest.raises(ValueError, match="only one class was found"):
        ec.get.model(adata, "discover")


@pytest.mark.parametrize("tool", ["kmeans", "som", "hclust", "consensus", "discover"])
def test_linear_values_are_clustered_as_their_logs(tool):
    rng = np.random.default_rng(0)
    logs, group = rng.normal(size=(30, 300)) + np.linspace(5, 15, 300), np.arange(30) % 2
    logs[group == 1, :40] += np.resize([3, -3], 40)
    adata = anndata.AnnData(2**logs)
    options = {"hclust": {"linkage": "ward"}, "discover": {"n_rotations": 99, "rng": 0}}.get(tool, {"rng": 0})
    getattr(ec.tl, tool)(adata, **options)
    assert adjusted_rand_score(group, adata.obs[tool]) == 1
    getattr(ec.tl, tool)(adata, recipe=ec.Recipe(), **options)
    assert adjusted_rand_score(group, adata.obs[tool]) < 0.3


def test_brightness_makes_no_class():
    adata = ec.datasets.simulate(40, 200, effect=0)
    adata.X[:20] += 2
    assert discovered(adata)["n_classes"] == 1
    assert discovered(adata, recipe=ec.Recipe())["n_classes"] == 2


@pytest.mark.parametrize("change", [1, 8])
def test_depth_makes_no_class_and_hides_none(change):
    rng = np.random.default_rng(0)
    means = np.exp(rng.normal(2, 2, 1000)) * np.repeat([0.3, 3], 15)[:, None]
    means[15:, :60] *= change
    adata = anndata.AnnData(sparse.csr_matrix(rng.negative_binomial(8, 8 / (8 + means))))
    result = discovered(adata)
    assert "thinned" in result.attrs["summary"]
    assert result["n_classes"] == (1 if change == 1 else 2)


def test_a_patients_like_samples_count_once():
    rng = np.random.default_rng(0)
    x = np.repeat(false_classes.gaussian(rng, 10), 5, axis=0) + rng.normal(0, 0.3, (50, 500))
    adata = anndata.AnnData(x, pd.DataFrame({"patient": np.arange(50) // 5}, np.arange(50).astype(str)))
    assert discovered(adata)["node_size"].values.tolist() == [10]
    assert discovered(adata, patients=None)["n_classes"] > 1
    with pytest.raises(ValueError, match=r"there are 4\..*patients=None"):
        discovered(adata[:20].copy())
    assert discovered(adata[:20].copy(), patients=None)["node_size"][0] == 20


def test_a_patients_tumour_and_normal_sample_both_count():
    adata = ec.datasets.simulate(30, 200, effect=3)
    adata.obs["patient"] = adata.obs.groupby("group", observed=True).cumcount()
    assert discovered(adata)["node_size"][0] == 30
    assert agreement(adata) == 1


def test_a_sample_between_the_classes_has_the_least_confidence():
    adata = ec.datasets.simulate(40, 200, effect=3)
    adata.X[0] = (adata.X[0] + adata.X[(adata.obs["group"] != adata.obs["group"].iloc[0]).argmax()]) / 2
    discovered(adata)
    confidence = adata.obs["discover_confidence"].to_numpy()
    assert confidence[0] < 0.9 < confidence[1:].min()


def test_markers_are_ranked_by_signal_to_noise_without_p_values(cohorts):
    adata = cohorts[0]
    table = ec.get.markers(adata, "discover", groups="1")
    x = adata.to_df() - adata.to_df().mean(axis=1).to_numpy()[:, None]
    inside, outside = x[adata.obs["discover"] == "1"], x[adata.obs["discover"] != "1"]
    expected = ((inside.mean() - outside.mean()) / (inside.std() + outside.std())).sort_values(ascending=False)
    assert table["gene"].tolist()[:10] == expected.index[:10].tolist()
    np.testing.assert_allclose(table["score"], expected, atol=1e-5)
    assert not {"p_value", "fdr"} & set(table)


def test_the_columns_that_the_classes_follow_are_named(cohorts):
    adata, result = cohorts[0], ec.get.result(cohorts[0], "discover")
    assert list(result.attrs["follows"])[:2] == ["group", "age"]
    assert "train" not in result.attrs["follows"]
    assert "name" not in result["column"]
    statistic = stats.kruskal(*(ages for _, ages in adata.obs.groupby("discover", observed=True)["age"])).statistic
    assert result["association"].sel(column="age") == pytest.approx(np.sqrt(statistic / 44))


def test_missing_values_masks_threads_and_files_change_nothing(tmp_path):
    adata = ec.datasets.simulate(45, 200, effect=3, missing=0.05)
    adata.X[1] = np.nan
    kept = np.arange(45) % 9 > 0
    result = discovered(adata, mask_obs=kept, n_rotations=250)
    kept[1] = False
    assert adata.obs["discover"].notna().tolist() == kept.tolist()
    assert agreement(adata[kept]) == 1
    xr.testing.assert_allclose(discovered(adata, mask_obs=np.arange(45) % 9 > 0, n_rotations=250, n_jobs=2), result)
    ec.write(adata, tmp_path / "found.h5ad")
    xr.testing.assert_allclose(ec.get.result(ec.read(tmp_path / "found.h5ad"), "discover"), result)


def test_the_classes_are_found_again_in_another_lab(cohorts, tmp_path):
    first, second = cohorts[0], cohorts[1].copy()
    second.X += np.random.default_rng(0).normal(0, 0.5, second.n_vars).astype(second.X.dtype)
    ec.write(ec.get.model(first, "discover"), tmp_path / "classes.h5ad")
    result = discovered(second, model=ec.read(tmp_path / "classes.h5ad"))
    assert result["n_classes"] == 3
    assert (result["class_p_value"] <= 0.05).all()
    named = first.obs.groupby("group", observed=True)["discover"].first()
    assert second.obs["discover"].tolist() == named[second.obs["group"]].tolist()
    ec.write(second, tmp_path / "second.h5ad")
    xr.testing.assert_equal(ec.get.result(ec.read(tmp_path / "second.h5ad"), "discover"), result)


def test_a_cohort_with_the_same_correlations_and_no_classes_does_not_confirm_them(cohorts):
    model, second, rng = ec.get.model(cohorts[0], "discover"), cohorts[1].copy(), np.random.default_rng(0)
    mean, p_values = cohorts[1].X.mean(axis=0), []
    for _ in range(6):
        second.X = mean + rng.normal(size=(45, 45)) @ (cohorts[1].X - mean) / np.sqrt(45)
        p_values.append(float(discovered(second, model=model)["p_value"]))
        assert second.obs["discover"].nunique() == 3
    assert sorted(p_values)[1] > 0.05


def test_samples_that_get_no_call_leave_no_gap_between_two_classes():
    assert np.mean([traps_discovery.second_cohort(seed, signal=False) <= 0.05 for seed in range(12)]) <= 2 / 12


def test_absent_classes_and_training_samples_confirm_nothing(cohorts):
    first, second = cohorts
    model = ec.get.model(first, "discover")
    result = discovered(second[second.obs["group"] != "C"].copy(), model=model)
    assert (result["n_classes"], result["class_p_value"].isnull().sum()) == (2, 1)
    assert discovered(second[second.obs["group"] == "A"].copy(), model=model)["p_value"] > 0.05
    result = discovered(first.copy(), model=model, key_added="discover")
    assert result["p_value"] == 1
    assert "left out 45 samples that the model was trained on" in result.attrs["summary"]


def test_the_plot_shows_each_class_over_its_markers(cohorts):
    adata = cohorts[0][::-1].copy()
    figure = ec.pl.discover(adata, n_genes=4)
    figure.draw_without_rendering()
    heat, image = figure.axes[0], figure.axes[0].images[0].get_array()
    genes, samples = (
        [axis.get_major_formatter()(at) for at in range(n)]
        for axis, n in zip((heat.yaxis, heat.xaxis), image.shape, strict=True)
    )
    assert genes == ec.get.markers(adata, "discover", n_genes=4)["gene"].tolist()
    assert adata.obs["discover"][samples].tolist() == ["0"] * 15 + ["1"] * 15 + ["2"] * 15
    assert (image.reshape(3, 4, 3, 15).mean(axis=(1, 3)).argmax(axis=1) == [0, 1, 2]).all()
    heights = [bar.get_height() for child in heat.child_axes for bar in child.patches]
    np.testing.assert_allclose(heights, adata.obs["discover_confidence"][samples])
    assert len(figure.axes[1].collections[0].get_offsets()) == 45


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_size": 31}, "need 62 independent samples"),
        ({"n_rotations": 0}, "n_rotations"),
        ({"alpha": 0.001}, "can never reach"),
        ({"model": "discover", "recipe": "counts"}, "its own recipe"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(options, message):
    adata = ec.datasets.simulate()
    with pytest.raises(ValueError, match=message):
        discovered(adata, **options)
    assert "discover" not in adata.uns
