import numpy as np
import pytest
from scipy import stats

from exprclass._core.cluster.censoring import completions
from exprclass._core.cluster.rotations import gap_p, marker_positions, rotation_p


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
    labels = least_squares_split(x)
    basis = np.linalg.svd(np.eye(9) - 1 / 9)[0][:, :8]
    rotated = basis @ stats.ortho_group.rvs(8, 1500, rng) @ basis.T @ x
    expected = np.mean([ridge_r2(null, least_squares_split(null)) >= ridge_r2(x, labels) for null in rotated])
    assert 0.05 < expected < 0.95
    assert rotation_p(x, labels, 1500, 1, rng) == pytest.approx(expected, abs=0.06)


def test_gap_p_values_are_uniform_along_a_gradient():
    rng = np.random.default_rng(0)
    sets = (np.outer(rng.random(10), rng.normal(0, 8, 40)) + rng.normal(size=(10, 40)) for _ in range(150))
    p_values = [gap_p(x, least_squares_split(x), 50, 1, rng) for x in sets]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_positions_follow_the_marker_and_put_the_means_at_0_and_1():
    rng = np.random.default_rng(0)
    labels, x = np.arange(30) % 2, rng.normal(size=(30, 100))
    x[:, 5] -= 20 * labels
    positions = marker_positions(x, labels)
    assert np.corrcoef(positions, x[:, 5])[0, 1] < -0.97
    assert [positions[labels == side].mean() for side in (0, 1)] == pytest.approx([0, 1])


def test_hidden_values_are_drawn_below_the_floor_and_near_the_truth():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(20, 3)) @ rng.normal(size=(3, 1500)) + 0.5 * rng.normal(size=(20, 1500))
    hidden = truth < np.quantile(truth, 0.3, axis=0)
    seen = np.maximum(truth, np.quantile(truth, 0.3, axis=0))
    drawn = next(completions(seen, rng))
    drawn += seen.max(axis=0) - drawn.max(axis=0)
    np.testing.assert_allclose(drawn[~hidden], seen[~hidden])
    assert (drawn <= seen + 1e-9).all()
    assert np.abs(drawn - truth)[hidden].mean() < 0.7 * np.abs(seen - truth)[hidden].mean()
