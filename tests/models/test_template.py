import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import LeaveOneOut, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import exprclass as ec
from exprclass._core.kernel.templates import best_cutoffs
from exprclass.models import CorrelationTemplate


@pytest.fixture(scope="module")
def adata():
    return ec.datasets.simulate(26, 80, effect=0.8, missing=0.04, rng=1)


def plain_fit(x, good, n_genes):
    table = pd.DataFrame(x)
    r = table.assign(good=good).corr()["good"][table.columns]
    genes = r.abs().nlargest(n_genes).index
    return r[genes], table[good].mean()[genes]


def plain_score(row, template):
    return pd.Series(row)[template.index].corr(template)


def plain_inner_scores(x, good, n_genes):
    rest = ~np.eye(len(x), dtype=bool)
    return np.array([plain_score(x[i], plain_fit(x[rest[i]], good[rest[i]], n_genes)[1]) for i in range(len(x))])


def fewest_errors(scores, good):
    return min(((scores > cut) != good).sum() for cut in [-2, *scores])


def test_it_passes_the_checks_of_scikit_learn():
    checks = check_estimator(CorrelationTemplate(n_genes=2), on_skip=None, on_fail=None)
    assert [check["check_name"] for check in checks if check["status"] == "failed"] == []


@pytest.mark.parametrize("good", ["A", "B"])
def test_genes_template_and_scores_equal_pandas_with_missing_values(adata, good):
    x, y = adata.X, adata.obs["group"].to_numpy(dtype=object)
    model = CorrelationTemplate(12, good=good, cutoff=0.9).fit(x, y)
    r, template = plain_fit(x, y == good, 12)
    scores = np.array([plain_score(row, template) for row in x])
    assert model.markers_.tolist() == r.index.tolist()
    np.testing.assert_allclose(model.correlations_, r, rtol=1e-6)
    np.testing.assert_allclose(model.template_, template, rtol=1e-6)
    np.testing.assert_allclose(model.score_samples(x), scores, rtol=1e-6)
    np.testing.assert_allclose(model.strength(x), abs(scores - 0.9), atol=1e-6)
    assert ((model.predict(x) == good) == (scores > 0.9)).all()


def test_count_and_cutoff_make_the_fewest_errors_when_genes_are_ranked_without_each_sample(adata):
    x, good = adata.X, (adata.obs["group"] == "A").to_numpy()
    inner = {count: plain_inner_scores(x, good, count) for count in (5, 10, 30)}
    best = min(inner, key=lambda count: fewest_errors(inner[count], good))
    model = CorrelationTemplate([30, 5, 10], good=True).fit(x, good)
    assert len(model.markers_) == best
    assert ((inner[best] > model.cutoff_) != good).sum() == fewest_errors(inner[best], good)
    sensitive = CorrelationTemplate(10, good=True, sensitivity=0.9).fit(x, good)
    assert (inner[10][~good] <= sensitive.cutoff_).sum() == np.ceil(0.9 * (~good).sum())


@pytest.mark.parametrize(
    ("scores", "good", "sensitivity", "expected"),
    [
        ([0.1, 0.2, 0.6, 0.8], [0, 0, 1, 1], None, 0.4),
        ([0.8, np.nan, 0.2, 0.6], [1, 1, 0, 1], None, 0.4),
        ([0.1, 0.3, 0.5, 0.7], [0, 1, 0, 1], None, 0.6),
        ([0.1, 0.5, 0.5, 0.5, 0.9], [0, 0, 1, 1, 1], None, 0.3),
        ([0.1, 0.5, 0.5, 0.5, 0.9], [0, 0, 1, 1, 1], 1, 0.7),
        ([0.1, 0.3, 0.5, 0.7], [0, 1, 0, 1], 0.5, 0.2),
    ],
)
def test_a_cutoff_lies_between_two_different_scores(scores, good, sensitivity, expected):
    assert best_cutoffs(np.array(scores), np.array(good, dtype=bool), sensitivity) == pytest.approx(expected)


@pytest.mark.parametrize("cv", [LeaveOneOut(), StratifiedKFold(3)], ids=["loo", "3-fold"])
@pytest.mark.parametrize("filtered", [False, True])
@pytest.mark.parametrize(
    "options", [{"n_genes": 10, "cutoff": 0.8}, {"n_genes": [5, 15]}, {"n_genes": 8, "sensitivity": 0.8}]
)
def test_the_stacked_folds_equal_a_loop_of_fits(adata, cv, filtered, options):
    adata, y = adata.copy(), adata.obs["group"].to_numpy(dtype=object)
    steps = [ec.models.VariationFilter(min_fold=1, min_delta=2.3)] if filtered else []
    ec.pp.recipe(adata, ec.Recipe())
    ec.tl.classify(adata, "group", CorrelationTemplate(**options), recipe=steps, cv=cv, n_perms=0)
    result = ec.get.result(adata, "classify")
    for train, test in cv.split(adata.X, y):
        pipeline = make_pipeline(*steps, CorrelationTemplate(**options)).fit(adata.X[train], y[train])
        assert (pipeline[-1].n_features_in_ < adata.n_vars) == filtered
        np.testing.assert_allclose(result["score"][test], pipeline.score_samples(adata.X[test]), atol=1e-9)
        np.testing.assert_allclose(result["cutoff"][test], pipeline[-1].cutoff_, atol=1e-9)


def test_small_blocks_give_the_same_cutoffs(adata, monkeypatch):
    def cutoffs():
        done = ec.tl.classify(adata, "group", CorrelationTemplate(10), n_perms=0, copy=True)
        return ec.get.result(done, "classify")["cutoff"]

    whole = cutoffs()
    monkeypatch.setattr("exprclass.models._classifiers.template_fits._TABLE_VALUES", 7 * adata.n_vars)
    monkeypatch.setattr("exprclass.models._classifiers.template_fits._FITS", 11)
    monkeypatch.setattr("exprclass.models._validation.driver.STACK_VALUES", 9 * adata.n_vars)
    np.testing.assert_allclose(cutoffs(), whole)


def test_sparse_values_give_the_same_scores(adata):
    x, y = np.nan_to_num(adata.X), adata.obs["group"]
    dense, stored = (CorrelationTemplate(10).fit(values, y) for values in (x, sparse.csr_array(x)))
    np.testing.assert_allclose(stored.score_samples(sparse.csr_array(x)), dense.score_samples(x), atol=1e-9)
    assert stored.cutoff_ == pytest.approx(dense.cutoff_)


def test_a_large_common_level_costs_no_digits(adata):
    x, y = adata.X.astype(float), adata.obs["group"]
    low, high = (CorrelationTemplate(10).fit(values, y).score_samples(values) for values in (x, x + 1e7))
    np.testing.assert_allclose(high, low, atol=1e-6)


def test_flat_and_mostly_missing_samples_get_no_call_and_are_never_predicted_good(adata):
    model = CorrelationTemplate(12, good="B").fit(adata.X, adata.obs["group"])
    rows = np.full((2, adata.n_vars), np.nan)
    rows[0], rows[1, model.markers_[:3]] = 0.1, model.template_[:3]
    assert model.call(rows).isna().all()
    assert model.predict(rows).tolist() == ["A", "A"]


def test_a_published_template_scores_by_name_and_survives_a_file(adata, tmp_path):
    template = pd.Series(np.random.default_rng(0).normal(size=15), adata.var_names[40:10:-2])
    ec.write(CorrelationTemplate.published(template.index, template, 0.1, groups=("low", "high")), tmp_path / "m.h5ad")
    new = ec.tl.predict(adata, ec.read(tmp_path / "m.h5ad"), copy=True)
    expected = adata.to_df().corrwith(template, axis=1)
    np.testing.assert_allclose(ec.get.result(new, "predict")["score"], expected, atol=1e-6)
    assert new.obs["predict"].tolist() == np.where(expected > 0.1, "low", "high").tolist()


def test_a_score_right_on_the_cutoff_is_poor():
    model = CorrelationTemplate.published(list("abc"), [1, 2, 3], 0).estimator
    assert model.call([[1.0, 2, 1]]).tolist() == ["poor"]


@pytest.mark.parametrize(
    ("genes", "template", "cutoff", "message"),
    [
        ("aba", [1, 2, 3], 0.4, "'a' more than once"),
        ("abc", [1, 2], 0.4, "each of the 3 genes"),
        ("abc", [1, np.nan, 3], 0.4, "no value for 'b'"),
        ("abc", [1, 1, 1], 0.4, "all the same"),
        ("abc", [1, 2, 3], 40, "from -1 to 1"),
    ],
)
def test_a_faulty_published_template_is_refused(genes, template, cutoff, message):
    with pytest.raises(ValueError, match=message):
        CorrelationTemplate.published(list(genes), template, cutoff)


def test_a_tool_never_takes_the_wrong_class_for_the_template(adata):
    with pytest.raises(ValueError, match=r"groups=\['B', 'A'\]"):
        ec.tl.classify(adata, "group", CorrelationTemplate(10, good="B"), n_perms=0, copy=True)
    done = ec.tl.classify(adata, "group", CorrelationTemplate(10, good="B"), groups=["B", "A"], n_perms=0, copy=True)
    table = ec.get.markers(done, "classify")
    standardized = (adata.to_df() - adata.to_df().mean()) / adata.to_df().std()
    np.testing.assert_allclose(table["template"], standardized[adata.obs["group"] == "B"].mean()[table["gene"]], 1e-5)


def test_a_model_used_without_any_tool_still_says_what_it_did_not_check():
    script = (
        "import pandas as pd, exprclass as ec\n"
        "model = ec.models.CorrelationTemplate.published(list('abc'), [1, 0, -1], 0.4)\n"
        "model.predict(pd.DataFrame([[1, 0, -2]], columns=list('abc')))"
    )
    assert (
        "Not checked"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr
    )
