from itertools import permutations

import numpy as np
import pytest

from exprclass._core.clinical.survival import concordance


@pytest.mark.parametrize("n", [2, 7, 32, 65])
def test_concordance_equals_a_loop_over_pairs_with_ties_in_time_and_risk(n):
    rng = np.random.default_rng(n)
    time, event, risk = rng.integers(0, 6, n), rng.random(n) < 0.6, rng.integers(0, 5, n) / 2
    time[0], event[0] = -1, True
    agreements = [
        (1 + np.sign(risk[first] - risk[second])) / 2
        for first, second in permutations(range(n), 2)
        if event[first] and (time[first] < time[second] or (time[first] == time[second] and not event[second]))
    ]
    assert concordance(time, event, risk)[0] == pytest.approx(np.mean(agreements))
