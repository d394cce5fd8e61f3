import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import exprclass as ec
from tests import loops


def test_golubs_recipe_keeps_the_known_probes(studies):
    adata = studies.golub()[:38].copy()
    raw = adata.to_df()
    ec.pp.recipe(adata, "golub1999")
    assert adata.n_vars == 3051
    np.testing.assert_allclose(adata.X, np.log10(raw[adata.var_names].astype(float).clip(100, 16000)))


def test_clip_and_filter_equal_genepatterns(public_data):
    adata = ec.read(public_data / "formats" / "all_aml_test.gct")
    expected = pd.read_csv(public_data / "reference/all_aml_test.preprocessed.gct", sep="\t", skiprows=2, index_col=0)
    ec.pp.clip(adata, 20, 20000)
    ec.pp.filter_variation(adata, min_fold=3, min_delta=100, inclusive=True)
    assert adata.var_names.tolist() == expected.index.tolist()
    np.testing.assert_array_equal(adata.X.T, expected.iloc[:, 1:])


@pytest.mark.parametrize(("axis", "along"), [("var", 0), ("obs", 1)])
def test_standardize_equals_scipy(axis, along):
    adata = loops.awkward("missing")[:, 2:-1].copy()
    expected = stats.zscore(adata.X, along, ddof=1, nan_policy="omit")
    ec.pp.standardize(adata, axis=axis)
    np.testing.assert_allclose(adata.X, expected)


def test_a_constant_gene_standardizes_to_zero():
    np.testing.assert_allclose(ec.pp.standardize(loops.awkward("float32"), copy=True).X[:, :2], 0, atol=1e-9)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.csc_array])
def test_the_counts_recipe_is_filtered_log_normalised_counts_in_the_same_container(container):
    adata = ec.datasets.simulate(counts=True)
    counts = adata.X.astype(float)
    adata.X = container(adata.X)
    ec.pp.recipe(adata, "counts")
    kept = ec.datasets.simulate(counts=True).var_names.isin(adata.var_names)
    logs = np.log(counts[:, counts.all(axis=0)])
    factors = np.exp(np.median(logs - logs.mean(axis=0), axis=1))
    assert kept[(counts >= 10).mean(axis=0) >= 0.1].all()
    assert not kept[(counts >= 10).sum(axis=0) < 2].any()
    assert type(adata.X) is type(container(counts))
    np.testing.assert_allclose(adata.to_df(), np.log2(counts / factors[:, None] + 1)[:, kept])


def taken_for_counts(adata, **options):
    scored = ec.tl.s2n(adata, "group", copy=True, **options)
    return "look like counts" in ec.get.result(scored, "s2n").attrs["summary"]


def test_scale_is_recorded_by_layer():
    adata = ec.datasets.simulate(counts=True)
    adata.layers["counts"] = adata.X.copy()
    ec.pp.recipe(adata, "counts")
    with pytest.raises(ValueError, match="second log"):
        ec.pp.log(adata, offset=1)
    assert not taken_for_counts(adata)
    assert taken_for_counts(adata, layer="counts")
    ec.pp.recipe(adata, "counts", layer="counts")
    assert adata.layers["counts"].max() < 20


def test_raw_values_put_back_are_raw_again():
    adata = ec.datasets.simulate(counts=True)
    adata.layers["counts"] = adata.X.copy()
    ec.pp.recipe(adata, "counts")
    adata.X = adata.layers["counts"].copy()
    assert taken_for_counts(adata)
    ec.pp.recipe(adata, "counts")
    assert adata.X.max() < 20


def test_counts_put_back_after_depth_normalisation_are_counts_again():
    adata = ec.datasets.simulate(counts=True)
    counts = adata.X.copy()
    ec.pp.normalize_depth(adata)
    adata.X = counts
    assert taken_for_counts(adata)


def test_scanpys_log_is_on_record():
    sc = pytest.importorskip("scanpy")
    adata = ec.datasets.simulate(counts=True)
    adata.X = adata.X.astype(float)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    with pytest.raises(ValueError, match="second log"):
        ec.tl.vote(adata, "group", recipe="counts")


def test_the_empty_recipe_takes_counts_as_they_are():
    adata = ec.datasets.simulate(counts=True)
    assert not taken_for_counts(adata, recipe=ec.Recipe())
    once = ec.tl.s2n(adata, "group", recipe=ec.Recipe(), copy=True)
    ec.pp.recipe(adata, ec.Recipe())
    ec.tl.s2n(adata, "group")
    pd.testing.assert_series_equal(adata.var["s2n"], once.var["s2n"])


def test_a_view_leaves_its_parent_alone():
    parent = ec.datasets.golub_initial()
    view = parent[:10]
    ec.pp.recipe(view, "golub1999")
    assert view.X.max() < 5
    np.testing.assert_array_equal(parent.X, ec.datasets.golub_initial().X)
    assert ec.get.history(parent).empty
