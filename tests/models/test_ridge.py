import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.linear_model import Ridge as PlainRidge
from sklearn.utils.class_weight import compute_sample_weight

import exprclass as ec
from exprclass._core.kernel import standardized
from exprclass._core.kernel.training_sets import TrainingSets
from exprclass._core.matrix import Matrix
from exprclass.models._classifiers.base import Queries
from exprclass.models._recipe import Prepared


def study(n_samples, n_genes, n_classes=2, missing=0.0):
    rng = np.random.default_rng(0)
    y = np.minimum(np.arange(n_samples) % (n_classes + 1), n_classes - 1)
    x = 8 + rng.normal(size=(n_samples, n_genes)) * rng.uniform(0.3, 2, n_genes)
    x[:, :n_classes] += 3 * np.eye(n_classes)[y]
    x[rng.random(x.shape) < missing] = np.nan
    return x, y


def standardized_by(x, values):
    sd = np.nanstd(x, axis=0, ddof=1)
    return np.nan_to_num((values - np.nanmean(x, axis=0)) / (sd + np.median(sd)))


def six_fits(z, y, terms):
    """Fit the first len(y) rows by scikit-learn. Gives what the terms alone predict for all, and what genes add."""
    n, n_classes, weights = len(y), y.max() + 1, compute_sample_weight("balanced", y)
    targets = 2 * np.eye(n_classes)[y] - 1
    z = z - LinearRegression().fit(terms[:n], z[:n], weights).predict(terms)
    baseline = LinearRegression().fit(terms[:n], targets, weights).predict(terms)
    targets = targets - baseline[:n]

    def fit(genes, penalty):
        alpha = penalty * (weights @ z[:n, genes] ** 2).sum() / n
        model = PlainRidge(alpha, fit_intercept=False).fit(z[:n, genes], targets, weights)
        return model.coef_, model.predict(z[:, genes])

    def best(scores, count):
        return np.unique(np.argsort(-np.abs(scores))[:, : count * (2 if n_classes == 2 else 1)])

    coefficients, whole = fit(slice(None), 0.2)
    gene_sets = [best(coefficients, count) for count in (15, 50, 150, 500)] + [best(targets.T * weights @ z[:n], 5)]
    return baseline, np.mean([whole, *(fit(genes, 0.5)[1] for genes in gene_sets)], axis=0)


@pytest.mark.parametrize(
    ("tile", "double_up_to", "error"), [(2**22, 2**22, 1e-9), (700, 2**22, 1e-9), (700, 700, 1e-5)]
)
@pytest.mark.parametrize(
    ("shape", "n_classes", "missing"), [((40, 1200), 2, 0), ((45, 300), 4, 0.1), ((200, 40), 3, 0.05)]
)
def test_decision_values_equal_scikit_learns_six_fits(
    shape, n_classes, missing, tile, double_up_to, error, monkeypatch
):
    monkeypatch.setattr(standardized, "_DOUBLE_UP_TO", double_up_to)
    monkeypatch.setattr(standardized, "_TILE_VALUES", tile)
    x, y = study(*shape, n_classes, missing)
    expected = sum(six_fits(standardized_by(x[:-5], x), y[:-5], np.zeros((len(x), 1))))[-5:]
    decision = ec.models.Ridge().fit(x[:-5], y[:-5]).decision_function(x[-5:])
    np.testing.assert_allclose(decision, expected[:, 1] if n_classes == 2 else expected, atol=error)


def validated(model, x, labels, train, **more):
    matrix, sets = Matrix.of(x), TrainingSets(labels, train, labels.max() + 1)
    return model._validate(Prepared(matrix, matrix, **more), sets, Queries(*np.nonzero(~train)), 1, False).decision


@pytest.mark.parametrize("shape", [(40, 300), (120, 20)])
def test_covariates_are_not_penalised_whatever_their_units_and_repeats(shape):
    x, y = study(*shape, n_classes=3)
    rng, train = np.random.default_rng(1), np.arange(len(y))[None] < len(y) - 6
    age, male = rng.normal(size=len(y)) + y, rng.random(len(y)) < 0.5
    n, z, terms = len(y) - 6, standardized_by(x[:-6], x), np.column_stack([age, male])
    baseline, from_genes = six_fits(z, y[:n], terms)
    unseen = np.empty((n, 3))
    for test in np.arange(n) % 5 == np.arange(5)[:, None]:
        order = np.argsort(test, kind="stable")
        unseen[test] = six_fits(z[order], y[:n][~test], terms[order])[1][-test.sum() :]
    left, weights = 2 * np.eye(3)[y[:n]] - 1 - baseline[:n], compute_sample_weight("balanced", y[:n]).repeat(3)
    (factor,) = LinearRegression(fit_intercept=False).fit(unseen.reshape(-1, 1), left.ravel(), weights).coef_
    expected = (baseline + np.clip(factor, 0.1, 1.5) * from_genes)[n:]
    awkward = np.column_stack([1e9 + 1e7 * age, male, ~male, np.full(len(y), 0.1)])
    np.testing.assert_allclose(
        validated(ec.models.Ridge(), x, y[None], train, covariates=awkward)[0], expected, atol=1e-8
    )


def test_no_genes_is_least_squares_on_the_covariates():
    x, y = study(30, 10)
    train, age = np.arange(30)[None] >= 6, x[:, :1]
    plain = LinearRegression().fit(age[6:], 2 * y[6:] - 1, compute_sample_weight("balanced", y[6:]))
    decision = validated(ec.models.Ridge(0), x * np.nan, y[None], train, covariates=age)
    np.testing.assert_allclose(decision[0, :, 1], plain.predict(age[:6]))
    with pytest.raises(ValueError, match="covariates="):
        ec.models.Ridge(0).fit(x, y)


@pytest.mark.parametrize("n_genes", [None, 7])
def test_a_stack_equals_a_loop_of_fits_on_each_folds_own_genes(n_genes):
    x, y = study(36, 200, 3, missing=0.05)
    x[4] = np.nan
    rng = np.random.default_rng(2)
    labels, train = np.stack([y, rng.permutation(y)]), np.arange(36) % 5 != np.arange(3, 5)[:, None]
    usable = rng.random((2, 200)) < 0.7
    looped = [
        np.vstack(
            [
                ec.models.Ridge(n_genes).fit(x[rows][:, genes], own[rows]).decision_function(x[~rows][:, genes])
                for rows, genes in zip(train, usable, strict=True)
            ]
        )
        for own in labels
    ]
    stacked = validated(ec.models.Ridge(n_genes), x, labels, train, usable=usable)
    np.testing.assert_allclose(stacked, looped, atol=1e-9)
    assert np.isnan(stacked).any(axis=2).sum(axis=1).tolist() == [1, 1]


def test_a_signature_has_so_many_genes_and_serves_every_class():
    x, y = study(100, 300, 4)
    assert ec.models.Ridge(4).fit(x, y).markers_.tolist() == [0, 1, 2, 3]
    assert len(ec.models.Ridge(11).fit(x, y).markers_) == 11
    with pytest.raises(ValueError, match="more genes than exist"):
        ec.models.Ridge(301).fit(x, y)


def test_constant_and_unmeasured_genes_change_nothing():
    x, y = study(30, 100)
    padded = np.column_stack([np.full(30, 16000.1), x, np.zeros((30, 150)), np.full(30, np.nan)])
    expected = ec.models.Ridge().fit(x, y).decision_function(x)
    model = ec.models.Ridge().fit(padded, y)
    np.testing.assert_allclose(model.decision_function(padded), expected, atol=1e-9)
    assert len(model.markers_) == 100


def test_sparse_values_give_the_dense_result():
    x, y = study(30, 100)
    x[x < 8] = 0
    decision = ec.models.Ridge().fit(sparse.csr_array(x), y).decision_function(sparse.csr_array(x))
    np.testing.assert_allclose(decision, ec.models.Ridge().fit(x, y).decision_function(x), atol=1e-9)


@pytest.mark.parametrize("n_genes", [None, 5])
def test_it_keeps_the_contract_of_a_model(n_genes):
    ec.models.check_model(ec.models.Ridge(n_genes))


def test_a_sweep_equals_each_count_alone():
    x, y = study(40, 100, 3)
    matrix, train, counts = Matrix.of(x), np.arange(40)[None] >= 6, [2, 7, 40]
    sets, queries = TrainingSets(y[None], train, 3), Queries(*np.nonzero(~train))
    swept = ec.models.Ridge()._sweep(Prepared(matrix, matrix), sets, queries, 1, counts).decision[0]
    alone = [ec.models.Ridge(count).fit(x[6:], y[6:]).decision_function(x[:6]) for count in counts]
    np.testing.assert_allclose(swept, np.stack(alone, axis=1), atol=1e-9)


@pytest.mark.parametrize("n_genes", [None, 0])
def test_the_fit_on_a_training_set_decides_as_its_fold_does_with_missing_covariates(n_genes):
    x, y = study(40, 60, 3)
    covariates, train = 50 + x[:, :2] * 10, np.arange(40) >= 6
    covariates[[1, 20], 0] = np.nan
    matrix = Matrix.of(x[train])
    model = ec.models.Ridge(n_genes)._fitted(Prepared(matrix, matrix, covariates=covariates[train]), y[train], 3)
    expected = validated(ec.models.Ridge(n_genes), x, y[None], train[None], covariates=covariates)[0]
    np.testing.assert_allclose(model._decide(Matrix.of(x[:6]), covariates[:6]).decision, expected, atol=1e-9)
