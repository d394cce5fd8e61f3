"""A class that was sequenced far deeper."""

import numpy as np
import pytest
from scipy import stats

from exprclass._core.normalize.scale import judge
from exprclass._core.normalize.thinning import reads_behind, thinned
from tests.benchmarks.traps_scale import far_deeper, reads


@pytest.mark.parametrize("normalized", [False, True])
def test_depth_alone_gets_no_verdict_and_markers_beside_it_do(normalized):
    assert np.median([far_deeper(seed, False, normalized) for seed in range(5)]) > 0.1
    assert far_deeper(0, True, normalized) <= 0.05


@pytest.mark.parametrize("form", [np.asarray, np.log1p, lambda values: np.log2(values + 1).round(4)])
def test_counts_are_found_behind_counts_per_million(form):
    counts = reads(0, depth=3).X
    values = form(counts / counts.sum(axis=1, keepdims=True) * 1e6)
    np.testing.assert_allclose(reads_behind(values, judge(values)).counts(values)[0], counts, rtol=1e-3, atol=1e-3)


def test_none_are_found_behind_values_that_were_divided_by_gene_lengths():
    values = reads(0).X / np.random.default_rng(0).uniform(0.5, 5, 400)
    assert reads_behind(np.log2(values + 1) * 1.01, judge(np.log2(values + 1) * 1.01)) is None


def test_thinned_reads_are_distributed_as_those_of_the_shallow_class():
    labels = np.arange(40) % 2
    counts = np.random.default_rng(0).poisson(np.where(labels, 6.0, 1.5)[:, None], (40, 500)).astype(float)
    evened, kept = thinned(counts, np.log(np.where(labels, 6.0, 1.5)), labels)
    np.testing.assert_allclose(kept, np.where(labels, 0.25, 1))
    shares = np.bincount(evened[labels == 1].astype(int).ravel())[:5] / 10_000
    np.testing.assert_allclose(shares, stats.poisson.pmf(np.arange(5), 1.5), atol=0.015)
