"""Cox regression with Efron's ties and strata, and its test of proportional hazards."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from ..metrics.estimates import Z_95
from .efron import EfronSets
from .survival import by_stratum, kaplan_meier, risk_table

_MAX_STEPS = 100
_FLAT = 1e-10
_STILL_MOVING = 1e-3


class CoxFit(NamedTuple):
    """Hazard ratios with their 95% limits and Wald p-values, by term; each sample's log relative hazard."""

    hazard_ratio: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    p_value: np.ndarray
    risk: np.ndarray
    coef_per_sd: np.ndarray


class NoFiniteFitError(ArithmeticError):
    """The likelihood has no maximum. ``terms`` are the columns whose coefficients run away."""

    def __init__(self, terms: np.ndarray) -> None:
        super().__init__(terms)
        self.terms = terms


def redundant_terms(x: np.ndarray, strata: np.ndarray | None = None) -> np.ndarray:
    """Mark the columns that are constant in each stratum or follow from the columns before them."""
    shifted = x.astype(float)
    for rows in by_stratum(strata, len(x)):
        shifted[rows] -= x[rows[0]]
    length = np.linalg.norm(shifted, axis=0)
    unit = shifted / np.where(length > 0, length, 1)
    ranks = [np.linalg.matrix_rank(unit[:, : j + 1], tol=1e-7) for j in range(x.shape[1])]
    return np.diff(ranks, prepend=0) == 0


def at_risk_of_an_event(time: np.ndarray, event: np.ndarray, strata: np.ndarray | None = None) -> np.ndarray:
    """Mark who is in any risk set. Whoever left before the stratum's first event tells a Cox model nothing."""
    at_risk = np.zeros(len(time), dtype=bool)
    for rows in by_stratum(strata, len(time)):
        at_risk[rows] = time[rows] >= time[rows][event[rows]].min(initial=np.inf)
    return at_risk


def fit_cox(time: np.ndarray, event: np.ndarray, x: np.ndarray, strata: np.ndarray | None = None) -> CoxFit:
    """Fit the hazard on the columns of ``x``, none of which may be redundant. Each stratum has its own baseline."""
    scale = x.std(axis=0)
    z = (x - x.mean(axis=0)) / scale
    with np.errstate(all="ignore"):
        coef, covariance = _maximize(_Stratified(time, event.astype(bool), z, strata), z.shape[1])
    log_ratio, se = coef / scale, np.sqrt(np.diag(covariance)) / scale
    # Summed row by row: a matrix product may round equal rows differently, which would break their tie.
    risk = (z * coef).sum(axis=1)
    return CoxFit(
        np.exp(log_ratio),
        np.exp(log_ratio - Z_95 * se),
        np.exp(log_ratio + Z_95 * se),
        2 * stats.norm.sf(np.abs(log_ratio / se)),
        risk,
        coef,
    )


def proportional_hazards(
    time: np.ndarray,
    event: np.ndarray,
    x: np.ndarray,
    fit: CoxFit,
    sets: Sequence[np.ndarray],
    strata: np.ndarray | None = None,
) -> np.ndarray:
    """Test, for each set of columns, that their coefficients do not drift with time: (set, [statistic, p-value]).

    This is the score test of Grambsch and Therneau (1994), with time on the scale of the Kaplan-Meier curve.
    """
    table = risk_table(time, event, np.zeros(len(time), dtype=int))
    just_before = np.append(1, kaplan_meier(table)[0, 0])[np.searchsorted(table.times, time)]
    drift = just_before[event].mean() - just_before
    likelihood = _Stratified(time, event, (x - x.mean(axis=0)) / x.std(axis=0), strata)
    _, _, constant = likelihood(fit.coef_per_sd)
    _, score, mixed = likelihood(fit.coef_per_sd, drift)
    _, _, drifting = likelihood(fit.coef_per_sd, drift**2)
    variance = drifting - mixed @ np.linalg.solve(constant, mixed)
    tests = np.full((len(sets), 2), np.nan)
    for place, columns in enumerate(sets):
        own = variance[np.ix_(columns, columns)]
        if np.linalg.eigvalsh(own)[0] > _FLAT:
            statistic = score[columns] @ np.linalg.solve(own, score[columns])
            tests[place] = statistic, stats.chi2.sf(statistic, len(columns))
    return tests


class _Stratified:
    """The sum of the strata's likelihoods."""

    def __init__(self, time: np.ndarray, event: np.ndarray, z: np.ndarray, strata: np.ndarray | None) -> None:
        self._ones = np.ones(len(time))
        self._parts = [
            (rows, _Likelihood(time[rows], event[rows], z[rows]))
            for rows in by_stratum(strata, len(time))
            if event[rows].any()
        ]

    def __call__(self, coef: np.ndarray, weight: np.ndarray | None = None) -> tuple[float, np.ndarray, np.ndarray]:
        weight = self._ones if weight is None else weight
        heights, gradients, informations = zip(*(part(coef, weight[rows]) for rows, part in self._parts), strict=True)
        return sum(heights), np.sum(gradients, axis=0), np.sum(informations, axis=0)


class _Likelihood:
    """Efron's partial likelihood of one stratum."""

    def __init__(self, time: np.ndarray, event: np.ndarray, z: np.ndarray) -> None:
        self._sets = EfronSets(time, event)
        self._z = z[self._sets.order]

    def __call__(self, coef: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Give the log likelihood, its gradient and the information matrix. Each event counts by its `weight`."""
        z, events = self._z, self._sets.events
        weight = weight[self._sets.order[events]]
        risk = z @ coef
        risk -= risk.max()
        weighted = np.exp(risk)[:, None] * np.column_stack([np.ones(len(z)), z])
        sums = self._sets.sums(weighted)
        totals, means = sums[:, 0], sums[:, 1:] / sums[:, :1]
        hazard = self._sets.cumulative(weight / totals)
        information = (z.T * hazard) @ weighted[:, 1:] - (means.T * weight) @ means
        return float(weight @ (risk[events] - np.log(totals))), weight @ (z[events] - means), information


def _maximize(likelihood: _Stratified, n_terms: int) -> tuple[np.ndarray, np.ndarray]:
    """Run Newton's method with step halving, and notice a coefficient that runs away."""
    coef, step, gain = np.zeros(n_terms), np.ones(n_terms), np.inf
    height, slope, information = likelihood(coef)
    for _ in range(_MAX_STEPS):
        if not np.isfinite(information).all() or np.linalg.eigvalsh(information)[0] < _FLAT:
            break
        covariance = np.linalg.inv(information)
        step = covariance @ slope
        rounding = _FLAT * (1 + abs(height))
        if gain < rounding:
            # At a maximum the steps vanish with the gains. On an endless slope only the gains do.
            if np.abs(step).max() > _STILL_MOVING:
                break
            return coef + step, covariance
        for fraction in 0.5 ** np.arange(40):
            reached, slope, information = likelihood(coef + fraction * step)
            if np.isfinite(reached) and reached > height - rounding:
                break
        coef, gain, height = coef + fraction * step, reached - height, reached
    raise NoFiniteFitError(np.flatnonzero(np.abs(step) >= 0.1 * np.abs(step).max()))
