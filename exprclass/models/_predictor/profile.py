"""What a lab's samples look like before the recipe: their scale, and which genes go together."""

from typing import ClassVar, NamedTuple, Self

import numpy as np

from ..._core.normalize.ranks import rank_rows, row_quantiles, standard_ranks
from .._base import Estimator

SPREAD_FACTOR = 3.0
MIN_LENGTH = 36.0
"""Shuffled values give a chi-squared with five degrees of freedom, which passes this once in a million."""
MIN_PROBES = 20
_N_DIRECTIONS = 5
_LEVELS = np.array([0.05, 0.5, 0.95, 1])
LARGEST_LOG = 50
"""No log of an expression value is above this."""
_CLEARLY_LINEAR = 200
_THREE_POINTS = np.sqrt(1.5) * np.array([-1, 0, 1])


class Measures(NamedTuple):
    """Each sample, on the probe genes that it has."""

    median: np.ndarray
    spread: np.ndarray
    """The 95th minus the 5th percentile."""
    peak: np.ndarray
    whole: np.ndarray
    """Whether all values are whole numbers, and none is negative."""
    present: np.ndarray
    scores: np.ndarray
    """(sample, probe): standardised ranks."""

    @classmethod
    def of(cls, values: np.ndarray) -> "Measures":
        """Measure (sample, probe) values."""
        ranked = rank_rows(values)
        low, median, high, peak = row_quantiles(ranked.ordered, ranked.counts, _LEVELS).T
        whole = (ranked.ordered[:, 0] >= 0) & (peak == np.floor(peak))
        whole[whole] = ~(values[whole] > np.floor(values[whole])).any(axis=1)
        return cls(median, high - low, peak, whole, ~np.isnan(values), standard_ranks(ranked))


class Profile(Estimator):
    """Typical samples, on a bounded set of probe genes. It holds nothing of any one sample."""

    state: ClassVar = {
        **dict.fromkeys(("mean", "sd"), ("probe",)),
        **dict.fromkeys(("median", "spread", "peak", "whole", "steady", "length"), ()),
        "directions": ("direction", "probe"),
    }

    def learn(self, values: np.ndarray) -> Self:
        """Learn from (sample, probe) values."""
        seen = Measures.of(values)
        self.mean_, self.sd_ = _mean_and_sd(values, seen.present)
        figures = np.sort(np.stack([seen.median, seen.spread, seen.peak]), axis=1)
        typical = row_quantiles(figures, (~np.isnan(figures)).sum(axis=1), np.array([0.5]))
        self.median_, self.spread_, self.peak_ = typical[:, 0]
        self.whole_ = seen.whole.mean() > 0.5
        # Very sparse values, or a handful of genes, have no spread that their own samples would keep to.
        agreed = ~_outside(seen, self.median_, self.spread_)
        self.steady_ = self.spread_ > 0 and agreed.mean() >= 0.8
        gram = seen.scores @ seen.scores.T
        self.directions_ = _leading(gram).T @ seen.scores
        # What sound samples reach is measured on half of them, with the directions of the other half.
        lengths = np.square(gram[1::2, ::2] @ _leading(gram[::2, ::2])).sum(axis=1)
        self.length_ = np.sort(lengths)[len(lengths) // 4] if len(lengths) else 0.0
        return self

    def expected(self, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the median and the spread to expect of each sample. A panel of some genes has its own."""
        median, spread = np.full(len(present), self.median_), np.full(len(present), self.spread_)
        known = ~np.isnan(self.mean_)
        if (partial := (present & known).sum(axis=1) < 0.9 * known.sum()).any() and self.steady_:
            points = self.mean_ + _THREE_POINTS[:, None] * self.sd_
            masks = np.vstack([known, present[partial]])
            pooled = np.sort(np.where(masks[:, None], points, np.nan).reshape(len(masks), -1), axis=1)
            low, middle, high, _ = row_quantiles(pooled, 3 * (masks & known).sum(axis=1), _LEVELS).T
            median[partial] += middle[1:] - middle[0]
            spread[partial] *= (high - low)[1:] / (high - low)[0]
        return median, spread

    def limits_apply(self, seen: Measures) -> np.ndarray:
        """Tell for which samples the median and the spread mean anything."""
        return (seen.present.sum(axis=1) >= MIN_PROBES) & bool(self.steady_)

    def out_of_limits(self, seen: Measures) -> np.ndarray:
        """Tell whose spread or median is not that of this lab."""
        return self.limits_apply(seen) & _outside(seen, *self.expected(seen.present))

    def other_kind(self, seen: Measures) -> np.ndarray:
        """Tell logs from linear values, whatever a sample's depth or brightness."""
        if self.peak_ < LARGEST_LOG / 2 and not self.whole_:
            return seen.peak > _CLEARLY_LINEAR
        return (seen.peak < LARGEST_LOG) & ~seen.whole & (self.whole_ or self.peak_ > _CLEARLY_LINEAR)

    def lengths(self, scores: np.ndarray, present: np.ndarray) -> np.ndarray:
        """Give the squared length of standardised ranks along the directions. NaN where it could not tell."""
        norms = present @ np.square(self.directions_).T
        lengths = (np.square(scores @ self.directions_.T) / np.where(norms > 0, norms, np.inf)).sum(axis=1)
        reach = self.length_ * present.sum(axis=1) / max(1, np.count_nonzero(~np.isnan(self.mean_)))
        return np.where(reach >= 1.5 * MIN_LENGTH, lengths, np.nan)


def _outside(seen: Measures, median: np.ndarray, spread: np.ndarray) -> np.ndarray:
    other_spread = (seen.spread > SPREAD_FACTOR * spread) | (SPREAD_FACTOR * seen.spread < spread)
    return other_spread | (np.abs(seen.median - median) > spread / 2)


def _leading(gram: np.ndarray) -> np.ndarray:
    """Give the weights (sample, direction) that combine the samples into the leading unit directions."""
    sizes, vectors = (part[..., -_N_DIRECTIONS:] for part in np.linalg.eigh(gram))
    return vectors / np.sqrt(np.where(sizes > 1e-6, sizes, np.inf))


def _mean_and_sd(values: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    counts, deviations = present.sum(axis=0), np.where(present, values, 0)
    with np.errstate(invalid="ignore"):
        mean = deviations.sum(axis=0) / counts
        np.subtract(deviations, mean, out=deviations, where=present)
        return mean, np.sqrt(np.einsum("ij,ij->j", deviations, deviations) / counts)
