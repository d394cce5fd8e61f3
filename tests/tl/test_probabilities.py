"""Probabilities, the no-call, covariates and the verdict of tl.classify."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict

import exprclass as ec
from exprclass._core.testing.permutations import Permutations
from exprclass.models._validation.folds import Splitter


@pytest.fixture
def adata():
    rng = np.random.default_rng(0)
    adata = ec.datasets.simulate(60, 200, n_markers=10, effect=0.8)[rng.permutation(60)].copy()
    adata.obs["age"] = rng.normal(60, 8, 60) + 12 * (adata.obs["group"] == "B")
    adata.obs["stage"] = rng.choice(["I", "II", "III"], 60)
    return adata


def classified(adata, model="ridge", **options):
    ec.tl.classify(adata, "group", model, **{"n_perms": 0, "rng": 0} | options)
    return ec.get.result(adata, "classify")


@pytest.mark.parametrize("model", ["ridge", "centroids", LogisticRegression()], ids=str)
def test_the_labels_of_a_fold_have_no_say_in_its_probabilities_or_threshold(adata, model):
    before, tested = classified(adata, model, cv=KFold(4)), slice(15)
    adata.obs["group"] = np.r_[adata.obs["group"][tested].map({"A": "B", "B": "A"}), adata.obs["group"][15:]]
    after = classified(adata, model, cv=KFold(4))
    for name in ("probability", "min_probability", "decision"):
        np.testing.assert_allclose(after[name][tested], before[name][tested], atol=1e-9)
    assert not np.allclose(after["probability"], before["probability"])


@pytest.mark.parametrize("model", ["ridge", "centroids", "vote", "knn", "svm"])
def test_every_model_states_about_the_share_that_it_gets_right(model):
    adata = ec.datasets.simulate(900, 100, n_markers=10, effect=0.5)
    new = np.arange(900) % 4 > 0
    result = classified(adata, model, train=~new, cv=5)
    stated, right = result["probability"].values[new].max(axis=1), (result["winner"] == result["truth"]).values[new]
    assert 0.6 < right.mean() < 0.95
    assert stated.mean() == pytest.approx(right.mean(), abs=0.07)


def test_a_prevalence_moves_the_odds_by_bayes_rule_and_no_call(adata):
    equal, rare = (classified(adata, train="train", prevalence=given) for given in ({"A": 0.5}, {"B": 0.1}))
    odds = [result["probability"].values[:, 1] / result["probability"].values[:, 0] for result in (equal, rare)]
    np.testing.assert_allclose(odds[1], odds[0] / 9)
    assert rare["call"].equals(equal["call"])
    assert "the given prevalence (90% A, 10% B)" in rare.attrs["summary"]


@pytest.mark.parametrize(
    ("prevalence", "message"),
    [({"C": 0.1}, "names 'C'"), ({"A": 0.5, "B": 0.1}, "add up to 0.6"), (0.1, "must name the classes")],
)
def test_a_prevalence_that_cannot_be_meant_is_refused(adata, prevalence, message):
    with pytest.raises((ValueError, TypeError), match=message):
        classified(adata, prevalence=prevalence)


def test_a_call_needs_the_threshold_and_a_stricter_error_makes_fewer(adata):
    usual, strict = classified(adata), classified(adata, max_error=0.02)
    assert (usual["call"].notnull() == (usual["balanced_probability"] >= usual["min_probability"])).all()
    assert usual["min_probability"].min() >= 0.6
    assert 0 < usual["call"].count() > strict["call"].count()
    assert classified(adata, max_error=None)["call"].notnull().all()


def test_min_strength_alone_calls_as_it_does_for_voting(adata):
    result = classified(adata, LogisticRegression(), min_strength=0.3, cv=5)
    assert (result["call"].notnull() == (result["strength"] >= 0.3)).all()
    assert "max_error" not in result.attrs
    assert "max_error" in classified(adata, "vote", max_error=0.1, cv=5).attrs


def test_the_svm_does_not_neglect_a_small_class():
    adata = ec.datasets.simulate(120, 2000, n_markers=60, effect=0.8)
    adata = adata[(adata.obs["group"] == "A") | (np.arange(120) >= 110)].copy()
    small = (adata.obs["group"] == "B").to_numpy()
    plain, mended = (classified(adata, ec.models.LinearSVM(balanced=on), cv=5)["winner"].values for on in (False, True))
    assert (plain[small] == "B").mean() < 0.3
    assert (mended[small] == "B").mean() >= 0.6


def test_the_svm_may_choose_all_genes():
    assert classified(
        ec.datasets.simulate(40, 4000, n_markers=2000, effect=0.15), "svm", n_genes="auto", cv=None
    ).attrs["n_genes"] in (None, 1000)


class TestCovariates:
    def test_alone_they_rank_the_samples_as_least_squares_does(self, adata):
        result = classified(adata, covariates=["age", "stage"], n_genes=0, train="train", cv=None)
        obs, train = adata.obs, adata.obs["train"].to_numpy()
        terms = np.column_stack([np.ones(60), obs["age"], obs["stage"] == "II", obs["stage"] == "III"])
        fitted = terms[~train] @ np.linalg.lstsq(terms[train], (obs["group"] == "B")[train] * 1.0)[0]
        assert np.corrcoef(result["decision"].values[~train, 1], fitted)[0, 1] == pytest.approx(1, abs=1e-4)

    def test_a_saved_model_reads_them_and_calls_no_patient_without_them(self, adata, tmp_path):
        result = classified(adata, covariates=["age", "stage"], train="train")
        ec.write(ec.get.model(adata, "classify"), tmp_path / "model.h5ad")
        new = adata[~adata.obs["train"]].copy()
        new.obs["stage"] = ["IV", None, *new.obs["stage"][2:]]
        ec.tl.predict(new, ec.read(tmp_path / "model.h5ad"))
        found = ec.get.result(new, "predict")
        np.testing.assert_allclose(found["probability"][2:], result["probability"].sel(sample=new.obs_names[2:]))
        assert found["call"][:2].isnull().all()

    @pytest.mark.parametrize(
        ("values", "message"),
        [
            (lambda obs: obs["group"].map({"A": "x", "B": "y"}), "the outcome itself"),
            (lambda obs: 1.0, "constant"),
            (lambda obs: obs["age"] * 12, "determined by the other covariates"),
        ],
    )
    def test_one_that_cannot_be_used_is_named(self, adata, values, message):
        adata.obs["other"] = values(adata.obs)
        with pytest.raises(ValueError, match=f"'other'.* {message}"):
            classified(adata, covariates=["age", "other"])

    def test_a_model_that_cannot_take_them_says_which_can(self, adata):
        with pytest.raises(ValueError, match="model='ridge'"):
            classified(adata, "svm", covariates="age")

    def test_two_default_calls_share_their_folds(self, adata):
        ec.tl.classify(adata, "group", covariates="age", n_genes=0, n_perms=0, key_added="clinic")
        ec.tl.classify(adata, "group", covariates="age", n_perms=0, key_added="both")
        assert ec.get.result(adata, "both")["fold"].equals(ec.get.result(adata, "clinic")["fold"])


class TestVerdict:
    @pytest.mark.parametrize(
        ("model", "options"), [("ridge", {}), ("centroids", {}), ("vote", {"n_genes": "auto", "cv": 5})], ids=str
    )
    def test_it_stops_once_the_answer_is_plain(self, model, options):
        signal, noise = (ec.datasets.simulate(40, 200, effect=effect) for effect in (2, 0))
        found = classified(signal, model, n_perms="auto", **options)
        assert (found["p_value"], found.sizes["permutation"]) == (1 / 40, 39)
        found = classified(noise, model, n_perms="auto", **options)
        assert found["p_value"] > 0.05
        assert found.sizes["permutation"] < 109
        assert "NOT shown" in found.attrs["summary"]

    def test_a_large_svm_gets_one(self):
        assert classified(ec.datasets.simulate(60, 12_625, n_markers=200), "svm", n_perms="auto")["p_value"] == 1 / 40

    def test_a_class_of_three_gets_one(self):
        adata = ec.datasets.simulate(40, 200, effect=3)
        adata = adata[(adata.obs["group"] == "A") | (np.arange(40) >= 37)].copy()
        assert classified(adata, n_perms="auto")["p_value"] <= 0.05

    def test_a_permutation_has_folds_that_are_stratified_by_its_own_labels(self, adata):
        result = classified(adata, "vote", n_genes=10, cv=3, n_perms=4)
        for labels, accuracy in zip(
            Permutations(adata.obs["group"].cat.codes.to_numpy(), 4, 0)[0:4], result["permuted_accuracy"], strict=True
        ):
            folds = [
                (np.flatnonzero(train), np.flatnonzero(test))
                for train, test in zip(*Splitter(3).split(labels), strict=True)
            ]
            assert all(np.bincount(labels[test]).tolist() == [10, 10] for _, test in folds)
            named = cross_val_predict(ec.models.WeightedVoting(10), adata.X.astype(float), labels, cv=folds)
            assert accuracy == pytest.approx(np.mean(named == labels))

    def test_given_folds_that_part_twins_get_a_note(self, adata):
        adata.X[1] = adata.X[3] + np.random.default_rng(0).normal(0, 0.02, 200)
        folds = [(np.arange(3, 60), np.arange(3)), *StratifiedKFold(3).split(adata.X, adata.obs["group"])]
        assert "twin" in classified(adata, cv=folds).attrs["note"]
        assert "twin" in ec.get.model(adata, "classify").notes[-1]
