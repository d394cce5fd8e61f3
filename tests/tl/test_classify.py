from itertools import combinations

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, ShuffleSplit, StratifiedKFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import exprclass as ec
from exprclass.models import KNN, LinearSVM, S2NSelector, WeightedVoting

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)
MODELS = [
    WeightedVoting(10, strategy="all_pairs"),
    KNN(10),
    KNN(None, weights="distance", strategy="all_pairs"),
    LinearSVM(),
    LinearSVM(strategy="all_pairs"),
    LinearSVM(10, strategy="all_pairs"),
    LinearSVM(10, selection="rfe", step=0.5, strategy="all_pairs"),
]


@pytest.fixture
def adata():
    return ec.datasets.simulate(30, 240, n_classes=3, n_markers=10)


def classified(adata, model, **options):
    ec.tl.classify(adata, "group", model, **{"cv": FOLDS, "n_perms": 0, "rng": 0} | options)
    return ec.get.result(adata, "classify")


def by_hand(adata, model, method="decision_function", cv=FOLDS):
    return cross_val_predict(model, np.asarray(adata.X, float), adata.obs["group"].to_numpy(str), cv=cv, method=method)


@pytest.mark.parametrize("model", MODELS, ids=repr)
class TestOurModels:
    @pytest.mark.parametrize("cv", [FOLDS, KFold(15)], ids=["3-fold", "leave-one-out"])
    def test_validation_equals_a_loop_of_fits(self, model, cv):
        adata = ec.datasets.simulate(15, 60, n_classes=3, n_markers=6, missing=0.02)
        np.testing.assert_allclose(classified(adata, model, cv=cv)["decision"], by_hand(adata, model, cv=cv), atol=1e-6)

    def test_a_filter_is_refitted_in_each_fold(self, adata, model):
        steps = [ec.models.VariationFilter(None, 3.5)]
        expected = by_hand(adata, make_pipeline(*steps, model))
        np.testing.assert_allclose(classified(adata, model, recipe=steps)["decision"], expected, atol=1e-6)

    def test_the_archived_model_repeats_the_held_out_calls(self, adata, model, tmp_path):
        result = classified(adata, model, train="train")
        ec.write(ec.get.model(adata, "classify"), tmp_path / "model.h5ad")
        new = adata[~adata.obs["train"], ::-1].copy()
        ec.tl.predict(new, ec.read(tmp_path / "model.h5ad"))
        np.testing.assert_allclose(
            ec.get.result(new, "predict")["decision"], result["decision"].sel(sample=new.obs_names)
        )
        assert set(ec.get.markers(adata, "classify")["gene"]) <= set(adata.var_names)

    def test_threads_and_sparse_storage_change_nothing(self, adata, model):
        expected = classified(adata, model, n_jobs=1)["decision"]
        np.testing.assert_array_equal(classified(adata, model, n_jobs=3)["decision"], expected)
        adata.X = sparse.csr_matrix(adata.X)
        np.testing.assert_allclose(classified(adata, model)["decision"], expected, atol=1e-6)


def test_the_runner_up_and_the_strength_come_from_the_two_best_decision_values(adata):
    result = classified(adata, "svm")
    decision = by_hand(adata, make_pipeline(StandardScaler(), OneVsRestClassifier(SVC(kernel="linear"))))
    lead = np.diff(np.sort(decision))[:, -1] / 2
    assert result["runner_up"].values.tolist() == np.array(list("ABC"))[np.argsort(decision)[:, 1]].tolist()
    np.testing.assert_allclose(result["strength"], lead, atol=1e-6)
    assert adata.obs["classify"].isna().tolist() == (lead < 0.3).tolist()


def test_the_selector_as_a_step_chooses_inside_each_fold_and_is_archived(adata):
    result = classified(adata, "svm", recipe=[S2NSelector(6)])
    np.testing.assert_allclose(
        result["decision"], by_hand(adata, make_pipeline(S2NSelector(6), LinearSVM())), atol=1e-6
    )
    chosen = S2NSelector(6).fit(adata.to_df(), adata.obs["group"]).get_feature_names_out()
    assert set(ec.get.markers(adata, "classify")["gene"]) == set(chosen)


class TestForeign:
    def test_the_strength_is_the_lead_in_probability(self, adata):
        model = make_pipeline(S2NSelector(4), GaussianNB())
        expected = np.diff(np.sort(by_hand(adata, model, "predict_proba")))[:, -1]
        np.testing.assert_allclose(classified(adata, model)["strength"], expected, atol=1e-9)
        np.testing.assert_allclose(classified(adata, GaussianNB(), n_genes=4)["strength"], expected, atol=1e-9)

    @pytest.mark.parametrize("model", [SVC(decision_function_shape="ovo"), SVC(class_weight={"C": 0.7})], ids=repr)
    def test_the_winner_is_its_own_prediction(self, model):
        adata = ec.datasets.simulate(45, 30, n_classes=3, n_markers=2, effect=0.5)
        y = adata.obs["group"].to_numpy(str)
        expected = np.empty_like(y)
        for train, test in FOLDS.split(y, y):
            expected[test] = clone(model).fit(adata.X[train], y[train]).predict(adata.X[test])
        assert classified(adata, model)["winner"].values.tolist() == expected.tolist()

    @pytest.mark.parametrize("strategy", ["one_vs_all", "all_pairs"])
    def test_a_strategy_fits_a_copy_to_each_problem(self, adata, strategy):
        theirs = classified(adata, SVC(kernel="linear"), n_genes=8, strategy=strategy)["decision"]
        ours = classified(adata, LinearSVM(8, standardize=False, strategy=strategy))["decision"]
        np.testing.assert_allclose(theirs, ours, atol=2e-2)

    @pytest.mark.parametrize(
        ("model", "recipe", "name"),
        [(GaussianNB(), None, "GaussianNB"), ("svm", [PCA(5)], "PCA")],
        ids=["model", "step"],
    )
    def test_results_are_archived_and_the_model_says_why_it_is_not(self, adata, model, recipe, name, tmp_path):
        result = classified(adata, model, recipe=recipe, train="train")
        ec.write(adata, tmp_path / "study.h5ad")
        back = ec.read(tmp_path / "study.h5ad")
        assert ec.get.result(back, "classify").equals(result)
        assert name in result.attrs["no_model"]
        with pytest.raises(ValueError, match=f"holds no model.*{name}"):
            ec.get.model(back, "classify")

    @pytest.mark.parametrize(
        ("model", "recipe"),
        [
            (make_pipeline(StandardScaler(), ExtraTreesClassifier(3)), None),
            ("svm", [PCA(3, svd_solver="randomized", iterated_power=0)]),
        ],
        ids=["model", "step"],
    )
    def test_an_unseeded_estimator_takes_the_seed_of_the_call(self, adata, model, recipe):
        first, again, other = (classified(adata, model, recipe=recipe, rng=rng)["decision"] for rng in (1, 1, 2))
        assert first.equals(again)
        assert not first.equals(other)
        assert (recipe or model)[-1].random_state is None

    def test_its_own_seed_stands(self, adata):
        model = ExtraTreesClassifier(3, random_state=5)
        np.testing.assert_allclose(classified(adata, model)["decision"], 2 * by_hand(adata, model, "predict_proba") - 1)

    @pytest.mark.parametrize(
        ("model", "error", "message"),
        [
            (LogisticRegression, TypeError, r"pass LogisticRegression\(\)"),
            (LinearRegression(), TypeError, "LinearRegression is none of those"),
            ("svn", ValueError, "Did you mean 'svm'"),
            (SVC(class_weight={"Z": 2}), ValueError, "class_weight names 'Z'"),
            (FrozenEstimator(GaussianNB().fit([[0], [1]], [0, 1])), ValueError, "cannot be fitted again"),
        ],
    )
    def test_what_cannot_be_validated_is_refused(self, adata, model, error, message):
        with pytest.raises(error, match=message):
            classified(adata, model)


class TestAuto:
    def test_a_fold_calls_as_if_its_test_samples_had_no_labels(self, adata):
        decision = classified(adata, "vote", n_genes="auto")["decision"].values
        for train, test in FOLDS.split(adata.obs, adata.obs["group"]):
            blind = classified(adata, "vote", n_genes="auto", train=np.isin(np.arange(30), train), cv=None)
            np.testing.assert_allclose(blind["decision"][test], decision[test], atol=1e-9)

    def test_it_follows_the_number_of_informative_genes(self):
        few, many = (
            ec.datasets.simulate(60, 1000, n_markers=2, effect=2),
            ec.datasets.simulate(60, 1000, n_markers=400, effect=0.3),
        )
        chosen = [classified(adata, "knn", n_genes="auto").attrs["n_genes"] for adata in (few, many)]
        assert chosen[0] <= 20 < 100 <= chosen[1]
        assert ec.get.model(many, "classify").estimator.markers_.shape == (1, chosen[1])

    def test_each_sample_keeps_the_votes_of_its_own_fold(self, tmp_path):
        adata = ec.datasets.simulate(36, 300, effect=0.7)
        ec.tl.vote(adata, "group", "auto", train="train", cv=6, rng=0)
        ec.write(adata, tmp_path / "study.h5ad")
        result = ec.get.result(ec.read(tmp_path / "study.h5ad"), "vote")
        votes = result["votes"].values[:, 0]
        assert len(set(pd.notna(result["voter"].values[:, 0]).sum(axis=1))) > 1
        np.testing.assert_allclose(np.nansum(votes, 1) / np.nansum(np.abs(votes), 1), result["decision"][:, 0])

    def test_classes_too_small_for_an_inner_loop_are_refused(self):
        adata = ec.datasets.simulate(12, 50, n_markers=5)
        adata.obs["lab"] = adata.obs["group"]
        with pytest.raises(ValueError, match="too small for n_genes='auto'"):
            ec.tl.vote(adata, "group", "auto", cv=None, cv_groups="lab")


class TestFolds:
    @pytest.fixture
    def twins(self):
        """Noise, with each patient measured twice."""
        adata = ec.datasets.simulate(24, 300, effect=0)
        adata.obs["patient"] = adata.obs_names
        adata = anndata.concat([adata, adata], index_unique="-")
        adata.X += np.random.default_rng(0).normal(0, 0.05, adata.shape).astype(adata.X.dtype)
        return adata

    @pytest.mark.parametrize("cv", ["loo", 4])
    def test_a_patients_samples_stay_together(self, twins, cv):
        apart = classified(twins, "svm", cv="loo", cv_groups=None)
        together = classified(twins, "svm", cv=cv, cv_groups="patient", n_perms=19)
        assert (apart["winner"] == apart["truth"]).all()
        assert (together["winner"] == together["truth"]).mean() < 0.7
        assert together["p_value"] > 0.05

    def test_folds_that_split_a_patient_are_refused(self, twins):
        with pytest.raises(ValueError, match="would leak"):
            classified(twins, "svm", cv=[(np.arange(1, 48), [0])], cv_groups="patient")

    def test_a_patient_on_both_sides_of_train_is_noted(self, twins):
        result = classified(twins, "svm", cv=3, cv_groups="patient", train=np.arange(48) > 0)
        assert "share their 'patient' with 1 held-out sample" in result.attrs["note"]

    def test_leaving_one_lab_out_equals_training_on_the_others(self):
        adata = ec.datasets.simulate(36, 240, n_batches=3)
        result = classified(adata, "knn", cv="loo", cv_groups="batch", n_perms=19)
        assert result["p_value"] == 1 / 20
        for lab in adata.obs["batch"].unique():
            own = (adata.obs["batch"] == lab).to_numpy()
            np.testing.assert_allclose(
                classified(adata, "knn", train=~own, cv=None)["decision"][own], result["decision"][own]
            )

    def test_a_sample_tested_several_times_gets_the_mean_and_one_never_tested_no_call(self, adata):
        cv, x, y = ShuffleSplit(4, test_size=6, random_state=0), np.asarray(adata.X, float), adata.obs["group"]
        decided = np.full((4, 30, 3), np.nan)
        for fold, (train, test) in enumerate(cv.split(x)):
            decided[fold, test] = WeightedVoting().fit(x[train], y.iloc[train]).decision_function(x[test])
        expected = np.ma.masked_invalid(decided).mean(axis=0).filled(np.nan)
        result = classified(adata, "vote", cv=cv)
        np.testing.assert_allclose(result["decision"], expected, atol=1e-9)
        assert (result["reason"] == "in no test fold").values.tolist() == np.isnan(expected[:, 0]).tolist()

    def test_a_generator_of_splits_serves_the_permutations_too(self, adata):
        result = classified(adata, "vote", cv=FOLDS.split(adata.obs, adata.obs["group"]), n_perms=3)
        assert result["decision"].equals(classified(adata, "vote")["decision"])
        assert result.sizes["permutation"] == 3

    def test_repeats_steady_the_decision_values(self, adata):
        def spread(n_repeats):
            return np.std(
                [classified(adata, "vote", cv=3, n_repeats=n_repeats, rng=n)["decision"] for n in range(4)], 0
            )

        assert spread(9).mean() < spread(1).mean() / 2

    def test_a_class_missing_from_a_training_fold_is_named(self, adata):
        adata.obs["lab"] = np.where(adata.obs["group"] == "C", "x", np.resize(["y", "z"], 30))
        with pytest.raises(ValueError, match="Class 'C' has 0 samples left to train on"):
            classified(adata, "svm", cv="loo", cv_groups="lab")
        assert "classify" not in adata.uns

    def test_a_class_of_one_sample_is_named(self, adata):
        adata.obs["group"] = ["rare", *adata.obs["group"][1:]]
        with pytest.raises(ValueError, match="'rare' has 1 training sample"):
            classified(adata, "knn")

    def test_without_cross_validation_only_held_out_samples_are_called(self, adata):
        expected = classified(adata, "svm", train="train")["decision"].where(~adata.obs["train"].to_numpy()[:, None])
        np.testing.assert_array_equal(classified(adata, "svm", train="train", cv=None)["decision"], expected)
        assert ec.get.performance(adata).index.tolist() == ["held_out"]

    def test_without_folds_or_held_out_samples_it_simply_fits(self, adata):
        assert classified(adata, "svm", cv=None)["call"].isnull().all()
        expected = LinearSVM().fit(adata.X, adata.obs["group"]).weights_
        np.testing.assert_allclose(ec.get.model(adata, "classify").estimator.weights_, expected)


@pytest.mark.parametrize("model", [KNN(k=1), LinearSVM()], ids=repr)
def test_a_stack_of_permutations_scores_as_each_would_alone(model):
    adata = ec.datasets.simulate(6, 80)
    result = classified(adata, model, cv="loo", n_perms=100)
    accuracies = []
    for members in combinations(range(6), 3):
        y = np.isin(np.arange(6), members)
        accuracies.append((cross_val_predict(model, np.asarray(adata.X, float), y, cv=KFold(6)) == y).mean())
    ours = [*result["permuted_accuracy"].values, (result["winner"] == result["truth"]).mean()]
    np.testing.assert_allclose(np.sort(ours), np.sort(accuracies))


def test_the_svm_reaches_the_published_accuracy_on_the_14_tumor_types(studies):
    adata = studies.ramaswamy()
    ec.tl.classify(adata, "tumor_type", "svm", recipe=[ec.models.Log()])
    assert ec.get.performance(adata).loc["cv", "accuracy"] >= 0.78


def test_the_svm_names_all_of_khans_test_samples_and_calls_no_foreign_one(studies):
    adata = studies.khan()
    ec.tl.classify(adata, "tumor_type", "svm", train="train", cv=None)
    assert ec.get.performance(adata).loc["held_out", ["n", "accuracy"]].tolist() == [20, 1]
    assert ec.get.confusion(adata).loc["non-SRBCT", "no call"] == 5
