import anndata
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import exprclass as ec
from tests.benchmarks.peers_discovery import assert_within_resampling_error, consensus_in_r


@pytest.mark.parametrize("method", ["kmeans", "som", "hclust"])
def test_planted_classes_are_the_most_stable(method):
    adata = ec.datasets.simulate(n_classes=3, effect=3)
    ec.tl.consensus(adata, range(2, 6), method=method, center=True, n_resamples=50, rng=0)
    assert int(ec.get.result(adata, "consensus")["best"]) == 3
    assert adjusted_rand_score(adata.obs["group"], adata.obs["consensus"]) == 1
    assert adata.obs["consensus_stability"].min() > 0.9
    assert adata.obs["consensus_k5"].nunique() == 5


@pytest.mark.parametrize("method", ["kmeans", "hclust"])
def test_matrices_agree_with_consensus_cluster_plus(rscript, method):
    rscript("", packages=["ConsensusClusterPlus"])
    adata = ec.datasets.simulate(30, 120, n_classes=3, effect=0.7)
    adata.X -= adata.X.mean(axis=0)
    ec.tl.consensus(adata, [2, 3, 4], method=method, n_resamples=400, rng=0)
    result = ec.get.result(adata, "consensus")
    assert result["pac"].min() > 0.1
    assert_within_resampling_error(result["consensus"].values, consensus_in_r(adata.X, method, 4, 400).value, 400)


def test_the_figures_follow_from_the_matrix():
    adata = ec.datasets.simulate(20, 60, effect=0.5)
    ec.tl.consensus(adata, 3, n_resamples=4, fraction=0.5, rng=0)
    result = ec.get.result(adata, "consensus").sel(n_clusters=3)
    matrix, node = result["consensus"].values, result["node"].values
    pairs = matrix[np.triu_indices(20, 1)]
    assert np.isnan(pairs).any(), "some samples should never have been drawn together"
    pairs = pairs[~np.isnan(pairs)]
    assert float(result["pac"]) == np.mean([0.1 < share < 0.9 for share in pairs])
    np.testing.assert_allclose(result["cdf"], [np.mean(pairs <= level / 100) for level in range(101)])
    assert float(result["area"]) == pytest.approx(np.trapezoid(result["cdf"], dx=0.01), abs=0.01)
    together = (node[:, None] == node)[np.triu_indices(20, 1)][~np.isnan(matrix[np.triu_indices(20, 1)])]
    both, first, second, neither = (np.sum(a * b) for a in (pairs, 1 - pairs) for b in (together, ~together))
    kappa = (
        2
        * (both * neither - first * second)
        / ((both + first) * (first + neither) + (both + second) * (second + neither))
    )
    assert float(result["agreement"]) == pytest.approx(kappa)
    for sample in range(20):
        fellows = [matrix[sample, other] for other in range(20) if other != sample and node[other] == node[sample]]
        fellows = [share for share in fellows if not np.isnan(share)]
        np.testing.assert_allclose(result["stability"][sample], np.mean(fellows) if fellows else np.nan)


def test_the_largest_number_does_not_win_just_because_its_clusters_are_small():
    adata = ec.datasets.golub_initial()
    ec.tl.consensus(adata, range(2, 11), recipe="golub1999", rng=0)
    result = ec.get.result(adata, "consensus")
    assert result["pac"].idxmin() >= 8
    assert result["best"] <= 5


def test_threads_change_nothing_and_the_matrix_follows_the_samples(tmp_path):
    one, two = (ec.tl.consensus(ec.datasets.simulate(), mask_obs="train", rng=3, n_jobs=n, copy=True) for n in (1, 2))
    ec.write(two[::-2].copy(), tmp_path / "part.h5ad")
    part = ec.get.result(ec.read(tmp_path / "part.h5ad"), "consensus")
    np.testing.assert_array_equal(part["consensus"], ec.get.result(one, "consensus")["consensus"][:, ::-2, ::-2])


@pytest.mark.parametrize("method", ["kmeans", "som", "hclust"])
def test_identical_samples_stay_one_cluster(method):
    adata = anndata.AnnData(np.tile(np.random.default_rng(0).normal(size=30), (12, 1)))
    ec.tl.consensus(adata, [2, 3], method=method, n_resamples=20, rng=0)
    assert adata.obs["consensus"].nunique() == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": [1, 2]}, "at least 2"),
        ({"n_clusters": []}, "at least 2"),
        ({"n_clusters": 50}, "48 of 60 usable samples, too few for 50"),
        ({"method": "pam"}, "'kmeans'"),
        ({"metric": "correlation"}, "for method='hclust'"),
        ({"fraction": 80}, "from 0 to 1"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ec.tl.consensus(ec.datasets.simulate(), **options)
