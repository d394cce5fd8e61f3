import os
import subprocess
import sys

import numpy as np
import pytest

from exprclass._core.kernel.sums import Kernel
from exprclass._core.matrix import Matrix


def assert_equals_matrix_products(sums, weights, values):
    gaps = np.isnan(values)
    centred = np.where(gaps, 0, values - sums.centre)
    planes = [centred, centred**2, *([gaps] if gaps.any() else [])]
    expected = np.stack([weights.astype(float) @ plane for plane in planes], axis=1)
    np.testing.assert_allclose(sums.table[..., : values.shape[1]], expected, atol=1e-9)
    assert np.isfinite(sums.table).all()


@pytest.mark.parametrize("shape", [(1, 601), (7, 1), (96, 24), (128, 192), (300, 217)])
@pytest.mark.parametrize("share", [0.02, 0.3, 1])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_skipping_zeros_equals_the_matrix_product(shape, share, missing):
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 4, (9, shape[0])) * (rng.random((9, shape[0])) < share)
    weights[0], weights[1] = 0, 1
    values = np.where(rng.random(shape) < missing, np.nan, rng.normal(5, size=shape))
    for given in (weights, weights > 0):
        assert_equals_matrix_products(Kernel(Matrix.of(values))(given), given, values)


def test_more_holes_than_a_byte_can_count():
    values = np.random.default_rng(0).normal(size=(100, 30))
    values[1:, 7] = np.nan
    weights = np.full((1, 100), 9)
    assert_equals_matrix_products(Kernel(Matrix.of(values))(weights), weights, values)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_matrix_is_summed_where_it_lies_and_its_last_value_may_be_the_only_hole(order, dtype, monkeypatch):
    monkeypatch.setattr("exprclass._core.matrix.RESIDENT_VALUES", 0)
    monkeypatch.setattr("exprclass._core.kernel.weighted_sums._THREAD_VALUES", 1)
    rng = np.random.default_rng(0)
    values, rows = rng.normal(size=(200, 2000)).astype(dtype, order=order), np.arange(200) % 3 > 0
    values[-1, -1] = np.nan
    x, weights = Matrix.of(values, rows=rows), rng.random((5, rows.sum())) < 0.5
    assert x.in_memory[0] is values
    assert_equals_matrix_products(Kernel(x)(weights, n_jobs=2), weights, values[rows])


def test_the_tools_give_the_same_results_without_the_compiler():
    code = (
        "import exprclass as ec, logging; logging.disable()\n"
        "a = ec.datasets.simulate(12, 60, n_markers=5, missing=0.05)\n"
        "for model in ('vote', 'svm', 'ridge'):\n"
        "    ec.tl.classify(a, 'group', model, n_genes=6, cv=3, n_perms=0, rng=0); print(*a.obs['classify_strength'])"
    )
    compiled, plain = (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"NUMBA_DISABLE_JIT": off}, text=True)
        for off in "01"
    )
    np.testing.assert_allclose(np.array(plain.split(), float), np.array(compiled.split(), float), atol=1e-5)
