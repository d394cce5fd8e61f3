import numpy as np
import pytest

import exprclass as ec
from exprclass._core.matrix import Matrix
from exprclass.models._validation.driver import Validation
from exprclass.models._validation.folds import Splitter
from exprclass.models._validation.outcome import Classes
from exprclass.models._validation.verdict import permutations_of


@pytest.mark.parametrize("cv", ["loo", 4])
def test_a_sweep_over_labellings_equals_a_fit_for_each_count_and_fold(cv):
    adata = ec.datasets.simulate(24, 80, n_classes=3, n_markers=5)
    x, labels = np.asarray(adata.X, dtype=float), adata.obs["group"].cat.codes.to_numpy()
    labellings, counts = np.stack([labels, np.roll(labels, 5)]), [1, 5, 12]
    validation = Validation(
        ec.models.WeightedVoting(), ec.Recipe(), Matrix.of(x), None, Classes(np.arange(3)), Splitter(cv)
    )
    folds = validation.folds(labels)
    swept = validation.sweep(labellings, folds, counts)
    for y, by_count in zip(labellings, swept, strict=True):
        for count, decision in zip(counts, by_count, strict=True):
            for train, test in zip(*folds, strict=True):
                model = ec.models.WeightedVoting(count).fit(x[train], y[train])
                np.testing.assert_allclose(decision[test], model.decision_function(x[test]), atol=1e-9)


def grouped(labels, units):
    x = Matrix.of(np.zeros((len(labels), 1)))
    validation = Validation(
        ec.models.WeightedVoting(), ec.Recipe(), x, None, Classes(np.arange(2)), Splitter("loo", 0, units)
    )
    return permutations_of(validation, labels, 30)[0:30]


def test_a_patient_of_one_class_keeps_one_class_in_every_permutation():
    units = np.repeat(np.arange(12), 2)
    permuted = grouped(units % 2, units)
    assert (permuted[:, 0::2] == permuted[:, 1::2]).all()
    assert len(np.unique(permuted, axis=0)) > 25


def test_labs_with_both_classes_keep_their_own_labels_in_every_permutation():
    units, labels = np.repeat([0, 1], 10), np.array([0] * 8 + [1] * 2 + [0] * 3 + [1] * 7)
    permuted = grouped(labels, units)
    assert (permuted.reshape(30, 2, 10).sum(axis=2) == [2, 7]).all()
    assert len(np.unique(permuted, axis=0)) > 25


def test_the_inner_loop_keeps_groups_together_and_two_of_each_class_to_train_on():
    units = np.repeat(np.arange(11), 2)
    labels = np.where(units == 10, 2, units % 2)
    train, test = Splitter("loo", 0, units).inner(labels)
    assert (test[:, 0::2] == test[:, 1::2]).all()
    assert test.sum(axis=0).tolist() == [1] * 20 + [0] * 2
    assert (train == ~test).all()
