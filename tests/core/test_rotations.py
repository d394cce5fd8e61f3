import numpy as np
import pytest
from scipy import stats

from exprclass._core.cluster.rotations import SplitTest
from exprclass._core.cluster.separation import Components, component_gain, distance_for, unit_contrasts


def least_squares_split(x):
    splits = (np.arange(1, 2 ** (len(x) - 1))[:, None] >> np.arange(len(x))) & 1
    sizes = splits.sum(axis=1)
    return splits[np.argmax(((splits @ (x - x.mean(axis=0))) ** 2).sum(axis=1) / (sizes * (len(x) - sizes)))]


def ridge_r2(x, labels):
    gram = (x - x.mean(axis=0)) @ (x - x.mean(axis=0)).T
    hat = gram @ np.linalg.inv(gram + 0.25 * np.trace(gram) / (len(x) - 1) * np.eye(len(x)))
    return sum(hat[np.ix_(labels == side, labels == side)].sum() / (labels == side).sum() for side in (0, 1))


@pytest.mark.parametrize("n_genes", [4, 40])
def test_the_rotation_test_equals_rotating_the_matrix_itself(n_genes):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(9, 3)) @ rng.normal(size=(3, n_genes)) + rng.normal(size=(9, n_genes))
    components = Components.of(x)
    x = components.scores @ components.loadings
    labels = least_squares_split(x)
    basis = np.linalg.svd(np.eye(9) - 1 / 9)[0][:, :8]
    rotated = basis @ stats.ortho_group.rvs(8, 1500, rng) @ basis.T @ x
    expected = np.mean([ridge_r2(null, least_squares_split(null)) >= ridge_r2(x, labels) for null in rotated])
    assert 0.05 < expected < 0.95
    p_value = SplitTest(1500, 1, require_gap=False)(components, 1, rng, labels).p_value
    assert p_value == pytest.approx(expected, abs=0.06)


def test_p_values_of_the_search_are_no_smaller_than_uniform_along_a_gradient():
    rng = np.random.default_rng(0)
    sets = (np.outer(rng.random(24), rng.normal(0, 3, 40)) + rng.normal(size=(24, 40)) for _ in range(60))
    p_values = [SplitTest(39, n_jobs=1)(Components.of(x), 1, rng).p_value for x in sets]
    assert stats.kstest(p_values, "uniform", alternative="greater").pvalue > 0.01
    assert 0.35 < np.mean(p_values) < 0.7


def test_the_gain_is_that_of_two_gaussians_with_one_covariance():
    rng = np.random.default_rng(0)
    labels = (np.arange(50) < 12).astype(int)
    x = rng.normal(size=(50, 3)) + np.outer(labels, [3, 1, 0])

    def likelihood(residuals):
        return stats.multivariate_normal(cov=residuals.T @ residuals / 50).logpdf(residuals).mean()

    residuals = x - np.array([x[labels == side].mean(axis=0) for side in (0, 1)])[labels]
    expected = likelihood(residuals) - stats.entropy([12, 38]) - likelihood(x - x.mean(axis=0))
    scores = np.linalg.qr(x - x.mean(axis=0))[0]
    assert component_gain(scores[None], labels[None, None], 2, 4).item() == pytest.approx(expected)


def test_the_best_cut_of_an_even_gradient_gains_nothing():
    scores = unit_contrasts(np.arange(1000.0)[None])[..., None]
    cuts = np.arange(1000) < np.arange(10, 1000, 10)[:, None]
    assert component_gain(scores, cuts[None], 2, 4).max() == pytest.approx(0, abs=1e-4)


def test_a_gain_gives_back_the_distance_between_equal_classes():
    labels = np.arange(40) // 20
    scores = unit_contrasts((5 * labels + np.resize([-1, 1], 40))[None])[..., None]
    assert distance_for(component_gain(scores, labels[None, None], 2, 4).item()) == pytest.approx(5)


def test_positions_follow_the_marker_and_put_the_means_at_0_and_1():
    rng = np.random.default_rng(0)
    labels, x = np.arange(30) % 2, rng.normal(size=(30, 100))
    x[:, 5] -= 20 * labels
    positions = Components.of(x).marker_positions(labels)
    assert np.corrcoef(positions, x[:, 5])[0, 1] < -0.97
    assert [positions[labels == side].mean() for side in (0, 1)] == pytest.approx([0, 1])
