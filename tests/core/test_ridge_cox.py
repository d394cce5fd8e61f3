import numpy as np
import pytest
from scipy import optimize

from exprclass._core.clinical.ridge_cox import RiskSets, fit_ridge_cox
from exprclass._core.clinical.risk_scores import cutoffs_at, fit_risk_models, winsorized


def cohort(n, n_genes, seed=0):
    rng = np.random.default_rng(seed)
    x, age = rng.normal(size=(n, n_genes)), rng.normal(size=(n, 1))
    time = rng.exponential(np.exp(-x[:, 0] - age[:, 0] / 2)).round(1)
    return x, age, time, rng.random(n) < 0.7


def looped_likelihood(risk, time, event):
    return sum(risk[i] - np.log(np.exp(risk[time >= time[i]]).sum()) for i in np.flatnonzero(event))


def test_each_fit_of_a_stack_is_the_maximum_of_its_own_likelihood():
    x, age, time, event = cohort(30, 8)
    orders = np.array([np.arange(30), np.arange(30)[::-1]])
    used = np.array([np.arange(30) % 4 > 0, np.ones(30, dtype=bool)])
    stack = RiskSets(time[orders], event[orders], used)
    fit = fit_ridge_cox(stack, age.T, np.zeros(1), lambda rows: rows @ x @ x.T, tolerance=1e-14)
    for number, (order, rows) in enumerate(zip(orders, used, strict=True)):

        def loss(coef, order=order, rows=rows):
            risk = np.hstack([x, age]) @ coef
            return coef[:-1] @ coef[:-1] / 2 - looped_likelihood(risk[rows], time[order][rows], event[order][rows])

        expected = optimize.minimize(loss, np.zeros(9)).x
        np.testing.assert_allclose([*fit.dual[number] @ x, *fit.coef[number]], expected, atol=2e-5)
        np.testing.assert_allclose(fit.gene_risk[number], x @ expected[:-1], atol=1e-4)


@pytest.mark.parametrize(("n_all", "n_genes"), [(5, None), (40, None), (300, None), (300, 10)])
def test_labellings_that_share_a_gram_matrix_get_the_models_that_they_get_alone(n_all, n_genes):
    x, age, time, event = cohort(50, n_all)
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(50), (3, 1)), axis=1)
    stack = fit_risk_models(x, age, time[orders], event[orders], n_genes=n_genes)
    for number, order in enumerate(orders):
        alone = fit_risk_models(x, age, time[None, order], event[None, order], n_genes=n_genes)
        np.testing.assert_allclose(stack.weights[number], alone.weights[0], atol=1e-6)
        np.testing.assert_allclose(stack.scores[number], alone.scores[0], atol=1e-6)
    assert (np.count_nonzero(stack.weights, axis=1) == (n_genes or n_all)).all()


def test_gene_space_and_sample_space_agree():
    x, age, time, event = cohort(60, 5)
    tall = fit_risk_models(x, age, time[None], event[None])
    # Constant genes add nothing but width.
    wide = fit_risk_models(np.hstack([x, np.ones((60, 200))]), age, time[None], event[None])
    np.testing.assert_allclose(wide.weights[0, :5], tall.weights[0], atol=1e-4)


def test_the_unit_of_the_values_and_constant_or_empty_genes_change_no_score():
    x, age, time, event = cohort(60, 100)
    x[::7, 3] = np.nan
    other = np.column_stack([1e4 + 30 * x, np.full(60, 0.1), np.full(60, np.nan)])
    scores = []
    for values in (x, other):
        models = fit_risk_models(values, age, time[None], event[None])
        scores.append(winsorized(values, models.mean, models.sd) @ models.weights[0])
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_inner_folds_keep_a_patient_together():
    x, _, time, event = cohort(60, 500)
    twice = np.arange(60).repeat(2)
    arguments = x[twice, 1:], np.empty((120, 0)), time[None, twice], event[None, twice]
    # The genes are noise. Only a twin across the inner folds makes them look worth much.
    assert fit_risk_models(*arguments, units=twice).scores.std() < 0.2 * fit_risk_models(*arguments).scores.std()


def test_cutoffs_fall_between_distinct_scores():
    assert cutoffs_at(np.arange(6.0), np.array([1 / 3, 0.5])).tolist() == [1.5, 2.5]
    assert cutoffs_at(np.array([0, 1, 1, 1, 1.0]), np.array([0.5])).tolist() == [0.5]
