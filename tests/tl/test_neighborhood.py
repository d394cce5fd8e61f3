import numpy as np
import pytest
import xarray as xr

import exprclass as ec
from exprclass._core.testing import curve_quantiles
from exprclass._core.testing.permutations import Permutations
from tests import loops


def run(adata, **options):
    return ec.get.result(ec.tl.neighborhood(adata, "group", copy=True, **options), "neighborhood")


@pytest.mark.parametrize("kind", ["missing", "clipped", "integer"])
@pytest.mark.parametrize("sizes", [(8, 6), (5, 4, 6)])
def test_curves_equal_a_plain_loop(kind, sizes):
    adata = loops.awkward(kind, sizes, n_genes=20)
    result = run(adata, n_perms=30, rng=5)
    labels = adata.obs["group"].cat.codes.to_numpy()
    stack = [labels, *Permutations(labels, 30, 5)[slice(0, 30)]]
    for number in range(len(sizes)):
        observed, *null = (np.sort(loops.scores(adata.X, row == number))[::-1] for row in stack)
        levels = np.quantile(null, [0.99, 0.95, 0.5], axis=0)
        curves = result.isel(group=number)
        np.testing.assert_allclose(curves["observed"], observed, atol=1e-9)
        np.testing.assert_allclose(curves["null"], levels, rtol=1e-6, atol=1e-7)
        assert curves["n_significant"] == np.argmin(observed > levels[0] + 1e-6)
        radius = float(curves["radius"][30])
        assert curves["n_within"][30] == (observed >= radius).sum()
        assert curves["null_n_within"].sel(level=0.05)[30] == (levels[1] >= radius).sum()


def test_histograms_agree_with_exact_levels_to_their_stated_precision(monkeypatch):
    adata = ec.datasets.simulate(30, 300)
    exact = run(adata, n_perms=6000, rng=0)
    monkeypatch.setattr(curve_quantiles, "_KEPT_VALUES", 2**19)
    binned = run(adata, n_perms=6000, rng=0)
    assert exact.attrs["level_precision"] == 0
    assert 0 < binned.attrs["level_precision"] < 0.01
    assert abs(binned["null"] - exact["null"]).max() < 2 * binned.attrs["level_precision"]
    xr.testing.assert_equal(binned["p_value"], exact["p_value"])


def test_the_global_p_value_holds_its_level_on_correlated_noise():
    p_values = []
    for seed in range(120):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(20, 60)) + rng.normal(size=(20, 2)) @ rng.normal(size=(2, 60))
        adata = loops.annotated(x, ["A"] * 14 + ["B"] * 6)
        p_values.append(run(adata, n_perms=99, fixed_genes=True, rng=seed)["p_value"][0])
    assert np.mean(np.array(p_values) <= 0.05) <= 0.1
    assert 0.4 < np.mean(p_values) < 0.6


def test_a_few_strong_markers_are_found():
    assert (run(ec.datasets.simulate(40, 2000, n_markers=3, effect=3), rng=0)["p_value"] < 0.01).all()


def test_threads_do_not_change_the_result():
    adata = ec.datasets.simulate(20, 9000)
    xr.testing.assert_identical(run(adata, rng=0, n_jobs=1), run(adata, rng=0, n_jobs=3))


@pytest.mark.parametrize("decimals", [1, 6])
def test_quantiles_of_many_rising_curves_equal_numpys(decimals):
    curves = np.sort(np.random.default_rng(0).normal(size=(3001, 2, 300)).round(decimals).astype(np.float32))
    levels = np.array([0.99, 0.5, 0.0137, 0.5])
    found, _ = curve_quantiles.curve_quantiles(iter(np.array_split(curves, 7)), curves.shape, levels, None)
    np.testing.assert_allclose(found, np.quantile(curves.astype(float), levels, axis=0), atol=1e-12)
