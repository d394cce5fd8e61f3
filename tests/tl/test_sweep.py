import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import exprclass as ec

FIGURES = ["accuracy", "balanced_accuracy", "call_rate", "accuracy_called", "median_strength"]


@pytest.fixture
def adata():
    return ec.datasets.simulate(45, 240, n_classes=3, n_markers=8, effect=1)


def test_each_point_is_what_classify_gives(adata):
    eliminating = ec.models.LinearSVM(selection="rfe", step=0.5)
    models = {"vote": "vote", "k/NN": "knn", "svm": "svm", "rfe": eliminating, "bayes": GaussianNB()}
    options = {"cv": 3, "train": "train", "rng": 3}
    ec.tl.sweep(adata, "group", models, n_genes=[30, 3], **options)
    result = ec.get.result(adata, "sweep")
    assert result["n_genes"].values.tolist() == [3, 30]
    for name, model in models.items():
        for count in (3, 30):
            ec.tl.classify(adata, "group", model, n_genes=count, min_strength=0.3, n_perms=0, **options)
            point = result.sel(model=name, n_genes=count)
            expected = ec.get.performance(adata).loc["cv", FIGURES].to_numpy(float)
            np.testing.assert_allclose([point[figure] for figure in FIGURES], expected, atol=1e-6)


def test_one_model_has_no_model_dimension_and_the_counts_end_at_all_genes(adata):
    ec.tl.sweep(adata, "group")
    accuracy = ec.get.result(adata, "sweep")["accuracy"]
    assert accuracy.dims == ("n_genes",)
    assert accuracy["n_genes"].values.tolist() == [5, 10, 20, 50, 100, 200, 240]


def test_the_counts_end_at_what_the_recipe_leaves(adata):
    step = ec.models.VariationFilter(None, 4.5)
    ec.tl.sweep(adata, "group", "knn", recipe=[step], cv=3)
    assert ec.get.result(adata, "sweep")["n_genes"].max() == (np.ptp(adata.X, axis=0) > 4.5).sum()


def test_the_history_repeats_a_sweep_after_the_archive(adata, tmp_path):
    ec.tl.sweep(adata, "group", ["vote", ec.models.KNN(k=3)], [4, 8], cv=3)
    ec.write(adata, tmp_path / "study.h5ad")
    back = ec.read(tmp_path / "study.h5ad")
    ec.tl.sweep(back, **ec.get.history(back)["params"].iloc[-1])
    assert ec.get.result(back, "sweep").equals(ec.get.result(adata, "sweep"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_genes": [10, 5000]}, "asks for 5,000 genes, and there are 240"),
        ({"n_genes": []}, "whole number"),
        ({"n_genes": [2.5]}, "whole number"),
        ({"model": ["knn", ec.models.KNN(k=3)]}, "Several models would be called 'knn'"),
        ({"model": []}, "names no model"),
        ({"cv": None}, "cv=None"),
    ],
)
def test_bad_options_are_named(adata, options, message):
    with pytest.raises(ValueError, match=message):
        ec.tl.sweep(adata, "group", **options)
