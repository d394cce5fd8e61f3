import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import exprclass as ec
from exprclass._core.kernel.extremes import extremes
from exprclass._core.matrix import Matrix
from exprclass.models import Clip, DepthNormalizer, Log, Standardize, VariationFilter, WeightedVoting
from tests import loops


@pytest.mark.parametrize(
    "estimator",
    [
        WeightedVoting(n_genes=2),
        Clip(-200, 200),
        Log(offset=200),
        Standardize(),
        ec.Recipe([Clip(-200, 200), Standardize()]),
    ],
)
def test_scikit_learn_contract(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize(
    "steps",
    [
        [Clip(), VariationFilter(), Log()],
        [Clip(), VariationFilter(3, 300), VariationFilter(6, 100), Log()],
        [Clip(), VariationFilter(), Log(), Standardize("obs")],
        [Clip(), VariationFilter(), DepthNormalizer()],
        [Log(), Standardize(), Clip(-1, 1)],
        [Log(), SelectKBest(k=12)],
        [Log(), PCA(8)],
    ],
)
def test_the_driver_equals_a_scikit_learn_pipeline_refitted_in_each_fold(steps):
    adata = ec.datasets.golub_initial()[18:, :200].copy()
    ec.tl.vote(adata, "diagnosis", 6, recipe=steps, n_perms=0)
    pipeline = make_pipeline(*steps, WeightedVoting(6))
    labels = adata.obs["diagnosis"].cat.codes
    expected = cross_val_predict(pipeline, adata.X.astype(float), labels, cv=LeaveOneOut(), method="decision_function")
    np.testing.assert_allclose(ec.get.result(adata, "vote")["decision"].sel(group="AML"), expected, atol=1e-9)


def test_stacked_extremes_equal_a_loop():
    x = loops.awkward("missing").X[:, :-1]
    train = np.random.default_rng(0).random((9, len(x))) < 0.7
    expected = [[extreme(x[rows], axis=0) for rows in train] for extreme in (np.nanmin, np.nanmax)]
    np.testing.assert_array_equal(extremes(Matrix.of(x), train), expected)


def test_a_recipe_names_the_genes_that_it_keeps():
    adata = ec.datasets.golub_initial()
    table = ec.Recipe.named("golub1999").set_output(transform="pandas").fit_transform(adata.to_df())
    assert table.columns.tolist() == ec.pp.recipe(adata, "golub1999", copy=True).var_names.tolist()


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (ec.Recipe([Log(), Log(2)]), "log twice"),
        (ec.Recipe([Log()], rank_after="clip"), "names no step. The steps are 'log'"),
        (ec.Recipe(["log"]), "must be a transformer"),
        (ec.Recipe([Log(), VariationFilter()]), "No gene passes"),
    ],
)
def test_recipes_that_cannot_be_meant_are_refused(recipe, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ec.tl.vote(ec.datasets.golub_initial(), "diagnosis", recipe=recipe)
