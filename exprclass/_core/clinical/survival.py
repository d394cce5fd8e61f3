"""Kaplan-Meier curves, the log-rank test and concordance, with the conventions of R's survival package."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from ..metrics.estimates import Z_95, Estimate

_TOLERANCE = np.sqrt(np.finfo(float).eps)


class RiskTable(NamedTuple):
    """Counts of each group (rows) at time 0 and at every observed time (columns)."""

    times: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray
    censored: np.ndarray


class LogRank(NamedTuple):
    """The log-rank test, and the events that each group would have if all were alike."""

    expected: np.ndarray
    statistic: float
    df: int
    p_value: float


def merge_near_ties(time: np.ndarray) -> np.ndarray:
    """Make times equal that differ only by rounding, such as 0.1 + 0.2 and 0.3."""
    distinct = np.unique(time)
    apart = np.diff(distinct, prepend=-np.inf) > _TOLERANCE * max(1, distinct.mean())
    kept = distinct[apart]
    return kept[np.searchsorted(kept, time, side="right") - 1]


def by_stratum(strata: np.ndarray | None, n_samples: int) -> list[np.ndarray]:
    """Give the positions of each stratum's samples. Without strata, all samples are one."""
    if strata is None:
        return [np.arange(n_samples)]
    order = np.argsort(strata, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(strata[order])) + 1)


def risk_table(time: np.ndarray, event: np.ndarray, group: np.ndarray, n_groups: int | None = None) -> RiskTable:
    """Count who is at risk, has the event or is censored, for groups numbered from 0."""
    times = np.union1d(time, [0])
    leaving = np.zeros((2, n_groups or group.max() + 1, len(times)), dtype=int)
    np.add.at(leaving, (event.astype(int), group, np.searchsorted(times, time)), 1)
    at_risk = leaving.sum(axis=0)[:, ::-1].cumsum(axis=1)[:, ::-1]
    return RiskTable(times, at_risk, events=leaving[1], censored=leaving[0])


def kaplan_meier(table: RiskTable) -> np.ndarray:
    """Give survival and its lower and upper 95% limit, stacked, from Greenwood's variance on the log scale.

    A curve is NaN after its group's last patient has left, unless it has reached 0.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        survival = np.cumprod(1 - table.events / table.at_risk, axis=1)
        log_variance = np.cumsum(table.events / table.at_risk / (table.at_risk - table.events), axis=1)
    ended = np.logical_or.accumulate(survival == 0, axis=1)
    survival[ended] = 0
    factor = np.exp(Z_95 * np.sqrt(np.where(ended, np.nan, log_variance)))
    return np.stack([survival, survival / factor, np.minimum(survival * factor, 1)])


def at_risk_at(times: np.ndarray, at_risk: np.ndarray, horizons: np.ndarray) -> np.ndarray:
    """Count the patients of each group who are followed up to each horizon or beyond."""
    return np.pad(at_risk, ((0, 0), (0, 1)))[:, np.searchsorted(times, horizons)]


def survival_at(table: RiskTable, curves: np.ndarray, horizons: np.ndarray) -> np.ndarray:
    """Read curves at the horizons. Beyond a group's follow-up nothing is known, unless its curve has reached 0."""
    values = curves[..., np.searchsorted(table.times, horizons, side="right") - 1]
    known = (at_risk_at(table.times, table.at_risk, horizons) > 0) | (values[0] == 0)
    return np.where(known, values, np.nan)


def median_time(times: np.ndarray, curve: np.ndarray) -> float:
    """Find where a curve falls to one half: the middle of the stretch, if it stays exactly there for a while."""
    reached, passed = times[curve <= 0.5 + _TOLERANCE], times[curve < 0.5 - _TOLERANCE]
    if not len(reached):
        return np.nan
    return (reached[0] + (passed[0] if len(passed) else reached[-1])) / 2


def log_rank(time: np.ndarray, event: np.ndarray, group: np.ndarray, strata: np.ndarray | None = None) -> LogRank:
    """Test whether the groups share one curve in each stratum. With nothing to compare, the test is NaN."""
    n_groups = group.max() + 1
    expected, covariance = np.zeros(n_groups), np.zeros((n_groups, n_groups))
    for rows in by_stratum(strata, len(time)):
        table = risk_table(time[rows], event[rows], group[rows], n_groups)
        at_risk, events = table.at_risk.sum(axis=0), table.events.sum(axis=0)
        share = table.at_risk / at_risk
        spread = share * (events * (at_risk - events) / np.maximum(at_risk - 1, 1))
        expected += share @ events
        covariance += np.diag(spread.sum(axis=1)) - spread @ share.T
    variances, contrasts = np.linalg.eigh(covariance)
    compared = variances > _TOLERANCE
    if not compared.any():
        return LogRank(expected, np.nan, 0, np.nan)
    excess = (np.bincount(group, event, n_groups) - expected) @ contrasts[:, compared]
    statistic, df = float(np.sum(excess**2 / variances[compared])), int(compared.sum())
    return LogRank(expected, statistic, df, stats.chi2.sf(statistic, df))


def concordance(time: np.ndarray, event: np.ndarray, risk: np.ndarray, strata: np.ndarray | None = None) -> Estimate:
    """Give Harrell's C from the pairs within each stratum, with influences by the infinitesimal jackknife."""
    net, pairs = np.zeros((2, len(time)))
    for rows in by_stratum(strata, len(time)):
        rows = rows[np.lexsort((~event[rows], time[rows]))]
        net[rows], pairs[rows] = _pairs(time[rows], event[rows], risk[rows])
    if not pairs.any():
        return Estimate(np.nan, np.full(len(time), np.nan))
    somers = net.sum() / pairs.sum()
    return Estimate((1 + somers) / 2, (net - somers * pairs) / pairs.sum())


def _pairs(time: np.ndarray, event: np.ndarray, risk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Count each patient's concordant less discordant pairs, and all pairs. Times rise, and events come first.

    A patient censored at the time of an event outlived it; two events at one time are not compared.
    """
    ranks = np.unique(risk, return_inverse=True)[1]
    # An event is compared with all who come after the last event at its time.
    ends = np.flatnonzero(event)[np.searchsorted(time[event], time[event], side="right") - 1] + 1
    n_later, pairs = len(time) - ends, np.searchsorted(ends, np.arange(len(time)), side="right")
    net = -_net_below(ranks[event], pairs, ranks)
    net[event] += _net_below(ranks[::-1], n_later, ranks[event])
    pairs[event] += n_later
    return net, pairs


def _net_below(ranks: np.ndarray, lengths: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Count, among the first so many `ranks`, those below each `own` rank less those above it."""
    net, width = np.zeros(len(own)), max(ranks.max(initial=0), own.max(initial=0)) + 1
    # Each length is a sum of powers of two, and so of stretches that are sorted once for all.
    for power in range(len(ranks).bit_length()):
        keys = np.sort((np.arange(len(ranks)) >> power) * width + ranks)
        stretch = (lengths >> power) - 1
        below, not_above = (np.searchsorted(keys, stretch * width + own, side=side) for side in ("left", "right"))
        net += (lengths >> power & 1) * (below + not_above - ((2 * stretch + 1) << power))
    return net


def event_by(time: np.ndarray, event: np.ndarray, horizon: float) -> np.ndarray:
    """Give 1 for an event up to the horizon, 0 for reaching it without one, and -1 where that is unknown."""
    return np.select([(event == 1) & (time <= horizon), time >= horizon], [1, 0], -1)
