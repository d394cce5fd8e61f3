"""Models and steps from outside the package, and the contract that the built-in ones keep too."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, QuantileTransformer, RobustScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC

import exprclass as ec
from exprclass.models import Classifier, Step, WeightedVoting, check_model

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)


class Inverted(WeightedVoting):
    def decision_function(self, X):
        return -super().decision_function(X)

    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 0).astype(int)]


class Shrunk(Classifier):
    state = {"means": ("group", "column")}  # noqa: RUF012
    tunable = {"sign": (-1, 1)}  # noqa: RUF012

    def __init__(self, sign="auto"):
        self.sign = sign

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.means_ = np.array([X[y == group].mean(axis=0) for group in self.classes_])
        return self

    def decision_function(self, X):
        return -self.sign * np.square(X[:, None] - self.means_).mean(axis=2)


class Forgetful(Step):
    """Learns by the private hooks, and declares nothing."""

    def _fit(self, x, y, obs):
        self.mean_ = x.dense().mean(axis=0)

    def _transform(self, block):
        return np.abs(block - self.mean_)


class Liar(Forgetful):
    learns = False


class SubtractMedian(Step):
    state = {"median": ("gene",)}  # noqa: RUF012

    def fit(self, X, y=None):
        self.median_ = np.median(X, axis=0)
        return self

    def transform(self, X):
        return X - self.median_


@pytest.fixture
def adata():
    adata = ec.datasets.simulate(36, 80, n_markers=10, effect=2)
    adata.X = adata.X.astype(float)
    return adata


def classified(adata, model, **options):
    ec.tl.classify(adata, "group", model, **{"cv": FOLDS, "n_perms": 0, "rng": 0} | options)
    return ec.get.result(adata, "classify")


def predicted_from_a_file(adata, folder):
    ec.write(ec.get.model(adata, "classify"), folder / "model.h5ad")
    new = adata[~adata.obs["train"], ::-1].copy()
    ec.tl.predict(new, model := ec.read(folder / "model.h5ad"), skip_checks=True)
    return model, ec.get.result(new, "predict")


BUILT_IN = [
    kind
    for name in ec.models.__all__
    if isinstance(kind := getattr(ec.models, name), type)
    and issubclass(kind, Classifier | Step)
    and name not in ("Classifier", "Step", "RidgeCox")
]


@pytest.mark.parametrize("kind", BUILT_IN)
def test_every_built_in_model_and_step_keeps_the_contract(kind):
    check_model(kind(["3", "50", "60"]) if kind.__name__ == "GeneSubset" else kind())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (Inverted(), "names the wrong class"),
        (Forgetful(), "cannot be stored.*`state`"),
        (Liar(), "seen while fitting"),
        (GaussianNB(), "cannot be stored.*pickle"),
        (Classifier(), "must define fit"),
    ],
    ids=repr,
)
def test_a_breach_of_the_contract_is_named(model, fault):
    with pytest.raises(AssertionError, match=fault):
        check_model(model)


def test_a_subclass_is_called_through_its_own_methods(adata):
    result = classified(adata, Inverted(10))
    expected = cross_val_score(Inverted(10), adata.X, adata.obs["group"], cv=FOLDS).mean()
    assert (result["winner"] == result["truth"]).mean() == expected == 0


@pytest.mark.parametrize("step", [Forgetful(), SubtractMedian()], ids=repr)
def test_a_step_is_fitted_without_the_tested_samples(adata, step):
    expected = cross_val_predict(
        make_pipeline(step, WeightedVoting(10)), adata.X, adata.obs["group"], cv=FOLDS, method="decision_function"
    )
    np.testing.assert_allclose(classified(adata, WeightedVoting(10), recipe=[step])["decision"][:, 1], expected)


def test_a_users_own_classes_are_tuned_stored_and_applied(adata, tmp_path):
    result = classified(adata, Shrunk(), recipe=[SubtractMedian()], train="train")
    model, again = predicted_from_a_file(adata, tmp_path)
    assert result.attrs["sign"] == model.estimator.sign == 1
    assert type(model.estimator) is Shrunk
    for name in ("decision", "probability"):
        np.testing.assert_allclose(again[name], result[name].sel(sample=again["sample"]))


def test_a_program_without_the_class_is_told_so_and_its_other_tools_run(adata, tmp_path):
    classified(adata, Inverted(10))
    ec.write(adata, tmp_path / "study.h5ad")
    code = (
        "import exprclass as ec; adata = ec.read('study.h5ad')\n"
        "ec.tl.vote(adata[:, ::2].copy(), 'group', 10, n_perms=0); print('voted'); ec.get.model(adata, 'classify')"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.strip() == "voted"
    assert "'Inverted' is a class from outside exprclass" in done.stderr


LINEAR = [
    LogisticRegression(),
    LinearSVC(penalty="l1", random_state=0),
    SVC(kernel="linear"),
    RidgeClassifier(),
    SGDClassifier(loss="log_loss", random_state=0),
    LinearDiscriminantAnalysis(),
    NearestCentroid(shrink_threshold=0.5),
    OneVsRestClassifier(LogisticRegression()),
    GridSearchCV(make_pipeline(StandardScaler(), RidgeClassifier()), {"ridgeclassifier__alpha": [1, 100]}, cv=2),
    make_pipeline(RobustScaler(), VarianceThreshold(), MinMaxScaler(), SelectKBest(k=7), LogisticRegression()),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("estimator", LINEAR, ids=lambda estimator: type(estimator).__name__)
def test_a_linear_model_of_scikit_learn_predicts_from_a_file_as_it_does_itself(estimator, n_classes, tmp_path):
    adata = ec.datasets.simulate(45, 60, n_classes=n_classes, n_markers=4, effect=1)
    adata.X = adata.X - adata.X.mean(axis=0, dtype=float)
    classified(adata, estimator, train="train", cv=None, min_strength=0, recipe=ec.Recipe())
    model, result = predicted_from_a_file(adata, tmp_path)
    train, y = adata.obs["train"].to_numpy(), adata.obs["group"].to_numpy(str)
    fitted, new = estimator.fit(adata.X[train], y[train]), adata.X[~train]
    assert result["call"].values.tolist() == fitted.predict(new).tolist()
    sure = result["strength"].values > 1e-9
    if hasattr(fitted, "predict_proba"):
        np.testing.assert_allclose(model.estimator.predict_proba(new)[sure], fitted.predict_proba(new)[sure], atol=1e-8)
    else:
        decision = result["decision"].values[:, 1] if n_classes == 2 else result["decision"].values
        np.testing.assert_allclose(decision[sure], fitted.decision_function(new)[sure], atol=1e-8)


def test_a_pipeline_fills_in_missing_values_and_lists_the_genes_that_it_selects(tmp_path):
    adata = ec.datasets.simulate(45, 60, n_markers=4, missing=0.05)
    adata.X, train = adata.X.astype(float), adata.obs["train"].to_numpy()
    pipeline = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), SelectKBest(k=6), LogisticRegression())
    classified(adata, pipeline, train="train")
    pipeline.fit(adata.X[train], adata.obs["group"][train])
    model = predicted_from_a_file(adata, tmp_path)[0]
    np.testing.assert_allclose(model.estimator.predict_proba(adata.X), pipeline.predict_proba(adata.X), atol=1e-9)
    markers = ec.get.markers(adata, "classify").set_index("gene")["group"]
    chosen = adata.var_names[pipeline[2].get_support()]
    assert markers.to_dict() == dict(zip(chosen, np.where(pipeline[-1].coef_[0] > 0, "B", "A"), strict=True))


@pytest.mark.parametrize("options", [{"n_genes": 6}, {"n_genes": 6, "strategy": "all_pairs"}], ids=str)
def test_scalers_in_the_recipe_and_a_choice_of_genes_are_stored_too(options, tmp_path):
    adata = ec.datasets.simulate(45, 60, n_classes=3, n_markers=4)
    held_out = np.flatnonzero(~adata.obs["train"])
    options |= {"model": LogisticRegression(), "recipe": [StandardScaler(), SelectKBest(k=30)]}
    expected = classified(adata, **options, cv=[(np.flatnonzero(adata.obs["train"]), held_out)])["decision"][held_out]
    classified(adata, **options, train="train", cv=None)
    np.testing.assert_allclose(predicted_from_a_file(adata, tmp_path)[1]["decision"], expected, atol=1e-9)


@pytest.mark.parametrize("step", [Normalizer(), QuantileTransformer(n_quantiles=9), MinMaxScaler(clip=True)], ids=repr)
def test_a_pipeline_that_is_not_linear_is_never_stored_as_if_it_were(adata, step):
    assert "pickle" in classified(adata, make_pipeline(step, LogisticRegression())).attrs["no_model"]


class TestCentroids:
    def by_the_paper(self, x, y, new, shrinkage):
        means, sizes = np.array([x[y == k].mean(axis=0) for k in range(3)]), np.bincount(y)
        within = np.sqrt(np.square(x - means[y]).sum(axis=0) / (len(y) - 3))
        scale, errors = within + np.median(within), np.sqrt(1 / sizes - 1 / len(y))[:, None]
        d = (means - x.mean(axis=0)) / (errors * scale)
        shrunken = np.sign(d) * np.maximum(np.abs(d) - shrinkage, 0)
        centroids = x.mean(axis=0) + errors * scale * shrunken
        return np.square((new[:, None] - centroids) / scale).sum(axis=2), np.flatnonzero(shrunken.any(axis=0))

    def test_genes_and_distances_are_those_of_the_papers_formulas(self):
        adata = ec.datasets.simulate(50, 200, n_classes=3, n_markers=10, effect=1)
        x, y = adata.X.astype(float), adata.obs["group"].cat.codes.to_numpy()
        distances, genes = self.by_the_paper(x[:35], y[:35], x[35:], 1.0)
        for model in (ec.models.NearestCentroids(shrinkage=1.0), ec.models.NearestCentroids(len(genes))):
            assert sorted(model.fit(x[:35], y[:35]).markers_) == genes.tolist()
        decision = ec.models.NearestCentroids(shrinkage=1.0).fit(x[:35], y[:35]).decision_function(x[35:])
        expected = distances.mean(axis=1, keepdims=True) - distances
        np.testing.assert_allclose(decision / decision.std(), expected / expected.std(), atol=1e-9)

    def test_one_fit_serves_every_gene_count(self, adata):
        ec.tl.sweep(adata, "group", "centroids", [2, 10, 80], cv=FOLDS)
        for count in (2, 10, 80):
            decision = cross_val_predict(
                ec.models.NearestCentroids(count), adata.X, adata.obs["group"], cv=FOLDS, method="decision_function"
            )
            strength = ec.get.result(adata, "sweep")["median_strength"].sel(n_genes=count)
            assert strength == pytest.approx(np.median(np.abs(decision - decision.mean())))


def test_the_example_of_the_manual_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "add_a_model.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec(page.split("```python")[1].split("```")[0], {"__name__": "manual"})
    assert ec.read("model.h5ad").estimator.medians_.shape[0] == 2
