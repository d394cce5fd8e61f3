import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from exprclass.models._validation.calibration import fit_calibration


def called(fitted, scores):
    winner = (scores - fitted.offset).argmax(-1)
    return np.take_along_axis(fitted.balanced(scores), winner[..., None], -1)[..., 0] >= fitted.threshold


def two_classes(n, share, distance, seed=0):
    labels = (np.arange(n) < share * n).astype(int)
    score = np.random.default_rng(seed).normal(size=n) + distance * labels - 3
    return np.stack([-score, score], axis=-1)[None], labels


@pytest.mark.parametrize("recenter", [False, True])
def test_probabilities_follow_bayes_rule_for_a_rare_class_and_any_prevalence(recenter):
    scores, labels = two_classes(20000, 0.08, 2)
    fitted, evidence = fit_calibration(scores, labels, max_error=None, recenter=recenter), 2 * (scores[0, :, 1] + 2)
    for probability, odds in [
        (fitted.probabilities(scores), 8 / 92),
        (fitted.balanced(scores), 1),
        (fitted.probabilities(scores, np.array([0.7, 0.3])), 3 / 7),
    ]:
        np.testing.assert_allclose(probability[0, :, 1], expit(evidence + np.log(odds)), atol=0.03)
    np.testing.assert_allclose(fitted.offset[0], [2, -2] if recenter else 0, atol=0.05)


def test_skewed_scores_get_the_probabilities_of_logistic_regression():
    scores, labels = two_classes(5000, 0.2, 2)
    scores = np.tanh(scores + np.array([-1, 1]))
    expected = LogisticRegression(C=1e9).fit(scores[0, :, 1:], labels).predict_proba(scores[0, :, 1:])
    fitted = fit_calibration(scores, labels, max_error=None, recenter=False)
    np.testing.assert_allclose(fitted.probabilities(scores)[0], expected, atol=0.01)


def test_a_stack_equals_its_sets_alone():
    rng, labels = np.random.default_rng(0), np.arange(60) % 3
    scores = rng.normal(size=(4, 60, 3)) + np.array([0, 1, 3, 30])[:, None, None] * np.eye(3)[labels]
    inside = rng.random((4, 60)) < 0.8
    stacked = fit_calibration(np.where(inside[..., None], scores, np.nan), labels, max_error=0.1, recenter=True)
    for place, rows in enumerate(inside):
        alone = fit_calibration(scores[None, place, rows], labels[rows], max_error=0.1, recenter=True)
        for together, single in zip(stacked, alone, strict=True):
            np.testing.assert_allclose(together[place], single[0], atol=1e-9)


@pytest.mark.parametrize("max_error", [0.05, 0.1])
def test_new_calls_are_wrong_about_as_often_as_allowed(max_error):
    fitted = fit_calibration(*two_classes(10000, 0.5, 1.5), max_error=max_error, recenter=True)
    new, labels = two_classes(10000, 0.5, 1.5, seed=1)
    wrong = (new - fitted.offset).argmax(-1) != labels
    assert wrong[called(fitted, new)].mean() == pytest.approx(max_error, abs=0.015)


@pytest.mark.parametrize(("n", "distance", "expected"), [(100, 20, 0.6), (12, 20, 0.9), (100, -1, 0.9)])
def test_the_threshold_has_a_floor_and_is_fixed_without_evidence(n, distance, expected):
    assert fit_calibration(*two_classes(n, 0.5, distance), max_error=0.1, recenter=True).threshold == expected


@pytest.mark.parametrize("factor", [0, 1e-16, -1])
def test_constant_or_reversed_scores_give_the_class_shares(factor):
    scores, labels = two_classes(50, 0.3, 2)
    fitted = fit_calibration(factor * scores, labels, max_error=0.1, recenter=True)
    np.testing.assert_allclose(fitted.probabilities(factor * scores)[0], [[0.7, 0.3]] * 50)
    assert not called(fitted, scores).any()


def test_classes_that_never_overlap_are_not_certain():
    scores, labels = two_classes(20, 0.5, 1000)
    probability = fit_calibration(scores, labels, max_error=None, recenter=True).probabilities(scores)[0]
    np.testing.assert_allclose(probability.max(axis=1), 1 - 0.15 / 10, atol=0.002)
