"""Voting, kNN, the SVM and the selector against scikit-learn and plain loops."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.feature_selection import RFE
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import exprclass as ec
from exprclass.models import KNN, LinearSVM, S2NSelector, WeightedVoting


@pytest.fixture(scope="module")
def data():
    adata = ec.datasets.simulate(60, 90, n_classes=4, n_markers=6, effect=1.2)
    x, y, train = (
        np.asarray(adata.X, dtype=float),
        adata.obs["group"].cat.codes.to_numpy(),
        adata.obs["train"].to_numpy(),
    )
    return x[train], y[train], x[~train]


def s2n(a, b):
    return (a.mean(axis=0) - b.mean(axis=0)) / (a.std(axis=0, ddof=1) + b.std(axis=0, ddof=1))


def informative(a, b, n_genes):
    order = np.argsort(-s2n(a, b))
    return np.concatenate([order[: n_genes // 2], order[-n_genes // 2 :]])


def by_problems(margin, y, strategy):
    """Decision values from `margin(first, second)`, which takes the masks of the two sides."""
    groups = np.unique(y)
    if strategy == "one_vs_all":
        return np.stack([margin(y == group, y != group) for group in groups], axis=1)
    duels = {(a, b): margin(y == a, y == b) for a, b in combinations(groups[::-1], 2)}
    duels |= {(b, a): -margins for (a, b), margins in duels.items()}
    return np.stack([np.min([duels[a, b] for b in groups if b != a], axis=0) for a in groups], axis=1)


@pytest.mark.parametrize(
    "estimator",
    [
        WeightedVoting(2),
        WeightedVoting(2, strategy="all_pairs"),
        KNN(2),
        KNN(None, weights="distance", strategy="all_pairs"),
        LinearSVM(),
        LinearSVM(2, strategy="all_pairs"),
        LinearSVM(2, selection="rfe"),
        S2NSelector(2),
    ],
    ids=repr,
)
def test_passes_the_checks_of_scikit_learn(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize("strategy", ["one_vs_all", "all_pairs"])
class TestBinaryProblems:
    def test_voting_equals_the_papers_formula_in_each(self, data, strategy):
        x, y, new = data

        def margin(first, second):
            genes = informative(x[first], x[second], 10)
            a, b = x[first][:, genes], x[second][:, genes]
            votes = s2n(a, b) * (new[:, genes] - (a.mean(0) + b.mean(0)) / 2) / np.vstack([a, b]).std(axis=0, ddof=1)
            return votes.sum(axis=1) / np.abs(votes).sum(axis=1)

        ours = WeightedVoting(10, strategy=strategy).fit(x, y).decision_function(new)
        np.testing.assert_allclose(ours, by_problems(margin, y, strategy), atol=1e-9)

    @pytest.mark.parametrize("n_genes", [None, 6])
    def test_the_svm_equals_svc_in_each(self, data, strategy, n_genes):
        x, y, new = data
        scaler = StandardScaler().fit(x)

        def margin(first, second):
            genes = slice(None) if n_genes is None else informative(x[first], x[second], n_genes)
            svc = SVC(kernel="linear", C=0.5).fit(scaler.transform(x)[first | second][:, genes], first[first | second])
            return svc.decision_function(scaler.transform(new)[:, genes])

        ours = LinearSVM(n_genes, C=0.5, strategy=strategy).fit(x, y).decision_function(new)
        np.testing.assert_allclose(ours, by_problems(margin, y, strategy), atol=1e-6)

    @pytest.mark.parametrize("weights", ["uniform", "distance"])
    def test_knn_equals_scikit_learn_in_each(self, data, strategy, weights):
        x, y, new = data
        scaler = StandardScaler().fit(x)

        def margin(first, second):
            genes, knn = informative(x[first], x[second], 8), KNeighborsClassifier(weights=weights)
            knn.fit(scaler.transform(x)[first | second][:, genes], first[first | second])
            return 2 * knn.predict_proba(scaler.transform(new)[:, genes])[:, 1] - 1

        ours = KNN(8, weights=weights, strategy=strategy).fit(x, y).decision_function(new)
        np.testing.assert_allclose(ours, by_problems(margin, y, strategy), atol=1e-9)


def test_the_svm_without_standardising_equals_svc(data):
    x, y, new = data
    theirs = OneVsRestClassifier(SVC(kernel="linear")).fit(x, y).decision_function(new)
    np.testing.assert_allclose(LinearSVM(standardize=False).fit(x, y).decision_function(new), theirs, atol=5e-3)


def test_elimination_one_gene_at_a_time_equals_scikit_learns_rfe(data):
    x, y, new = data
    theirs = make_pipeline(StandardScaler(), RFE(SVC(kernel="linear"), n_features_to_select=7)).fit(x, y == 0)
    ours = LinearSVM(7, selection="rfe", step=0.001).fit(x, y == 0)
    assert sorted(ours.markers_[0]) == theirs[-1].get_support(indices=True).tolist()
    np.testing.assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=1e-6)


def test_the_strength_of_knn_is_the_lead_in_votes_over_k(data):
    x, y, new = data
    shares = np.sort(make_pipeline(StandardScaler(), KNeighborsClassifier()).fit(x, y).predict_proba(new))
    model = KNN(None).fit(x, y)
    np.testing.assert_allclose(model.strength(new), shares[:, -1] - shares[:, -2], atol=1e-9)
    assert (model.call(new, 0.4).notna() == (shares[:, -1] - shares[:, -2] > 0.39)).all()


def test_equal_votes_go_to_the_class_with_the_nearest_sample():
    x, y = np.array([[0.0], [1], [3], [4], [20], [21]]), ["a", "a", "b", "b", "c", "c"]
    model = KNN(None, k=4).fit(x, y)
    assert model.predict([[1.9], [2.1]]).tolist() == ["a", "b"]
    assert model.call([[1.9], [2.1]]).isna().all()


def test_neighbours_at_the_same_distance_share_the_last_vote():
    x, y = np.array([[0.0]] * 4 + [[9.0]] * 2), np.array([0, 0, 0, 1, 1, 1])
    for order in (slice(None), slice(None, None, -1)):
        assert KNN(None, k=2).fit(x[order], y[order]).decision_function([[1.0]]) == pytest.approx(1 / 4 - 3 / 4)


def test_an_identical_sample_takes_the_whole_weighted_vote(data):
    x, y, _ = data
    assert KNN(10, weights="distance").fit(x, y).strength(x) == pytest.approx(1)


def test_knn_leaves_a_missing_gene_out_of_the_distance(data):
    x, y, new = data
    holed = np.where(np.arange(x.shape[1]) < 30, np.nan, new)
    without = KNN(None, weights="distance").fit(x[:, 30:], y).decision_function(new[:, 30:])
    np.testing.assert_allclose(KNN(None, weights="distance").fit(x, y).decision_function(holed), without, atol=1e-9)


def test_the_svm_puts_a_missing_value_at_the_training_mean(data):
    x, y, new = (np.array(part) for part in data)
    x[::7, ::3] = new[::2, ::5] = np.nan
    scaler = StandardScaler().fit(x)
    theirs = OneVsRestClassifier(SVC(kernel="linear")).fit(np.nan_to_num(scaler.transform(x)), y)
    expected = theirs.decision_function(np.nan_to_num(scaler.transform(new)))
    np.testing.assert_allclose(LinearSVM().fit(x, y).decision_function(new), expected, atol=1e-6)


@pytest.mark.parametrize("model", [KNN(10), KNN(None), LinearSVM(), LinearSVM(10)], ids=repr)
def test_a_sample_without_values_gets_no_call_and_the_others_the_same_answer_alone(data, model):
    x, y, new = data
    cohort = np.vstack([new, np.full(x.shape[1], np.nan)])
    assert model.fit(x, y).call(cohort, 0).isna().tolist() == [False] * len(new) + [True]
    np.testing.assert_array_equal(model.decision_function(new[3:4]), model.decision_function(cohort)[3:4])


def test_the_selector_keeps_the_genes_of_every_class(data):
    x, y, new = data
    expected = np.unique([informative(x[y == group], x[y != group], 6) for group in range(4)])
    selector = S2NSelector(6).fit(x, y)
    assert selector.get_support(indices=True).tolist() == expected.tolist()
    np.testing.assert_array_equal(selector.transform(new), new[:, expected])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (KNN(4, k=0), "k must be"),
        (KNN(4, k=400), "Lower k"),
        (KNN(4, weights="near"), "weights="),
        (KNN(4000), "more genes than exist"),
        (LinearSVM(C=0), "C must be"),
        (LinearSVM(4, selection="t"), "selection="),
        (LinearSVM(4, selection="rfe", step=2), "step must be"),
        (LinearSVM(4000, selection="rfe"), "more than there are"),
        (LinearSVM(strategy="ovr"), "strategy="),
    ],
    ids=repr,
)
def test_a_bad_parameter_is_named(data, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*data[:2])


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_knn_among_many_samples_equals_scikit_learn_also_for_copies_of_them(weights):
    adata = ec.datasets.simulate(1500, 12, n_markers=2, effect=0.5)
    x, y = adata.X.astype(float), adata.obs["group"].to_numpy(str)
    train = np.arange(1500) % 5 > 0
    theirs = make_pipeline(StandardScaler(), KNeighborsClassifier(weights=weights, algorithm="kd_tree"))
    expected = 2 * theirs.fit(x[train], y[train]).predict_proba(x[:300])[:, 1] - 1
    ours = ec.models.KNN(None, weights=weights).fit(x[train], y[train])
    np.testing.assert_allclose(ours.decision_function(x[:300]), expected, atol=1e-9)
