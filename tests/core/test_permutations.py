import numpy as np

from exprclass._core.testing.permutations import Permutations


def everything(permutations, size=1000):
    return np.concatenate([permutations[span] for span in permutations.blocks(size)])


def test_few_arrangements_are_enumerated_once_each():
    labels = np.array([0, 1, 2, 0, 1, 0, 1])
    permutations = Permutations(labels, 100, 0, strata=np.array([0, 0, 0, 0, 1, 1, 1]))
    rows = {tuple(row) for row in everything(permutations)}
    assert permutations.exact
    assert len(rows | {tuple(labels)}) == permutations.n + 1 == 12 * 3


def test_draws_do_not_depend_on_the_blocks():
    permutations = Permutations(np.arange(30) % 3, 150, 4)
    np.testing.assert_array_equal(everything(permutations, 7), everything(permutations, 64))
    assert len(np.unique(everything(permutations), axis=0)) == 150


def test_units_keep_one_label_and_strata_keep_their_counts():
    units, strata = np.arange(48) // 2, np.arange(48) // 24
    labels = (units % 12 < 3 + 4 * strata).astype(int)
    rows = everything(Permutations(labels, 50, 0, strata, units))
    np.testing.assert_array_equal(rows[:, ::2], rows[:, 1::2])
    assert set(rows[:, :24].sum(axis=1)) == {6}
    assert set(rows[:, 24:].sum(axis=1)) == {14}


def test_patients_of_one_class_swap_as_wholes_and_the_others_shuffle_their_own_samples():
    labels, units = np.array([0, 0, 1, 1, 1, 0, 0, 1, 1, 0]), np.array([0, 0, 1, 1, 1, 2, 3, 3, 4, 4])
    permutations = Permutations(labels, 100, 0, units=units)
    drawn = permutations[slice(0, permutations.n)]
    assert len(np.unique(drawn, axis=0)) == permutations.n == 3 * 2 * 2 - 1
    assert (drawn[:, [0, 2, 3]] == drawn[:, [1, 3, 4]]).all()
    assert (drawn[:, [6, 8]] != drawn[:, [7, 9]]).all()
