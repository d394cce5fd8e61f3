"""What a lab's samples look like before the recipe: their scale, and which genes go together."""

from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import bdtrc

from ...._core.normalize.ranks import rank_rows, row_quantiles, standard_ranks
from ...._core.normalize.scale import LARGEST_LOG, Kind, Scale, judge
from ...._core.positions import THREE_POINTS, evenly
from ..._base import Estimator

SPREAD_FACTOR = 3.0
FEWEST_GENES = 20
"""Fewer genes have no median or spread to speak of."""
PROFILED_SAMPLES, _N_DIRECTIONS = 32, 5
_SURELY_SOUND, _LIKE_SHUFFLED = 36.0, 9.2
"""Shuffled values give a chi-squared with five degrees of freedom: above these once in a million, and once in ten."""
_LEAST_REACH = 12.0
_LEVELS = np.array([0.05, 0.5, 0.95, 1])
_CLEARLY_LINEAR = 200
_FIRST_CYCLE, _LAST_CYCLE = 18, 40
_KINDS: tuple[Kind, ...] = ("counts", "log_counts", "linear", "logs", "centered")


def sampled_rows(labels: np.ndarray, most: int = PROFILED_SAMPLES) -> np.ndarray:
    """Mask a bounded number of samples, with each class in proportion."""
    rows = np.zeros(len(labels), dtype=bool)
    rows[np.argsort(labels, kind="stable")[evenly(len(labels), most)]] = True
    return rows


def usual_samples(values: np.ndarray) -> np.ndarray:
    """Leave out the odd unlogged sample among logs, which would pass its scale on to them all."""
    large = (values > LARGEST_LOG).any(axis=1)
    return values if large.mean() > 0.5 else values[~large]


def usual_scale(values: np.ndarray) -> Scale:
    """Judge the scale that most samples are on."""
    return judge(usual_samples(values))


class Measures(NamedTuple):
    """Each sample, on the checked genes that it has."""

    median: np.ndarray
    spread: np.ndarray
    """The 95th minus the 5th percentile."""
    peak: np.ndarray
    whole: np.ndarray
    """Whether all values are whole numbers, and none is negative."""
    present: np.ndarray
    scores: np.ndarray
    """(sample, gene): standardised ranks."""

    @classmethod
    def of(cls, values: np.ndarray) -> "Measures":
        """Measure (sample, gene) values."""
        ranked = rank_rows(values)
        low, median, high, peak = row_quantiles(ranked.ordered, ranked.counts, _LEVELS).T
        whole = (ranked.ordered[:, 0] >= 0) & (peak == np.floor(peak))
        whole[whole] = ~(values[whole] > np.floor(values[whole])).any(axis=1)
        return cls(median, high - low, peak, whole, ~np.isnan(values), standard_ranks(ranked))

    @property
    def like_cycles(self) -> np.ndarray:
        """Whose values are those of qPCR cycles. No common log of expression is that high in most genes."""
        return (
            (self.median > _FIRST_CYCLE)
            & (self.median + self.spread / 2 <= _LAST_CYCLE + 5)
            & (self.spread < 25)
            & ~self.whole
        )


class Profile(Estimator):
    """Typical samples, on a bounded set of genes. It holds nothing of any one sample."""

    state: ClassVar = {
        **dict.fromkeys(("mean", "sd"), ("probe",)),
        **dict.fromkeys(("median", "spread", "peak", "whole", "steady", "length", "kind"), ()),
        "directions": ("direction", "probe"),
    }

    def learn(self, values: np.ndarray) -> Self:
        """Learn from (sample, gene) values."""
        seen = Measures.of(values)
        self.mean_, self.sd_ = _mean_and_sd(values, seen.present)
        self.kind_ = _KINDS.index(usual_scale(values).kind)
        measures = np.sort(np.stack([seen.median, seen.spread, seen.peak]), axis=1)
        typical = row_quantiles(measures, (~np.isnan(measures)).sum(axis=1), np.array([0.5]))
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

    @property
    def scale(self) -> Scale:
        """The kind of the values."""
        if self.kind_ is None:
            return Scale("counts" if self.whole_ else "linear" if self.peak_ > LARGEST_LOG else "logs")
        return Scale(_KINDS[self.kind_])

    def expected(self, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the median and the spread to expect of each sample. A panel of some genes has its own."""
        median, spread = np.full(len(present), self.median_), np.full(len(present), self.spread_)
        known = ~np.isnan(self.mean_)
        if (partial := (present & known).sum(axis=1) < 0.9 * known.sum()).any() and self.steady_:
            points = self.mean_ + THREE_POINTS[:, None] * self.sd_
            masks = np.vstack([known, present[partial]])
            pooled = np.sort(np.where(masks[:, None], points, np.nan).reshape(len(masks), -1), axis=1)
            low, middle, high, _ = row_quantiles(pooled, 3 * (masks & known).sum(axis=1), _LEVELS).T
            median[partial] += middle[1:] - middle[0]
            spread[partial] *= (high - low)[1:] / (high - low)[0]
        return median, spread

    def limits_apply(self, seen: Measures) -> np.ndarray:
        """Tell for which samples the median and the spread mean anything."""
        return (seen.present.sum(axis=1) >= FEWEST_GENES) & bool(self.steady_)

    def out_of_limits(self, seen: Measures) -> np.ndarray:
        """Tell whose spread or median is not that of this lab."""
        return self.limits_apply(seen) & _outside(seen, *self.expected(seen.present))

    def other_kind(self, seen: Measures) -> np.ndarray:
        """Tell logs from linear values, whatever a sample's depth or brightness."""
        if self.peak_ < LARGEST_LOG / 2 and not self.whole_:
            return seen.peak > _CLEARLY_LINEAR
        return (seen.peak < LARGEST_LOG) & ~seen.whole & (self.whole_ or self.peak_ > _CLEARLY_LINEAR)

    def runs_backwards(self, seen: Measures, least_contrast: float = 1.0) -> np.ndarray:
        """Tell in whom the genes that should be high are low, as with Ct values.

        That shows if the genes' means differ by `least_contrast` times a gene's SD; otherwise only cycles do.
        """
        known = ~np.isnan(self.mean_)
        if known.sum() < 2 or np.std(self.mean_[known]) <= least_contrast * np.median(self.sd_[known]):
            return seen.like_cycles & (self.median_ < _FIRST_CYCLE - 3)
        order, present = standard_ranks(rank_rows(self.mean_[None]))[0], seen.present & known
        n = np.maximum(present.sum(axis=1), 1)
        variance = present @ np.square(order) / n - np.square(present @ order / n)
        correlation = seen.scores @ order / n / np.sqrt(np.where(variance > 1e-9, variance, np.inf))
        cycles = seen.like_cycles & (self.median_ < _FIRST_CYCLE - 3) & (correlation < 0.2)
        return cycles | ((correlation < -0.4) & (correlation * np.sqrt(n) < -2.4))

    def lengths(self, seen: Measures) -> np.ndarray:
        """Give the squared length of standardised ranks along the directions. NaN where it could not tell."""
        norms = seen.present @ np.square(self.directions_).T
        lengths = (np.square(seen.scores @ self.directions_.T) / np.where(norms > 0, norms, np.inf)).sum(axis=1)
        return np.where(
            (self._reach(seen) >= _LEAST_REACH) & (seen.present.sum(axis=1) >= _SURELY_SOUND), lengths, np.nan
        )

    def least_lengths(self, seen: Measures) -> np.ndarray:
        """Give the length below which a sample is scrambled. Sound log ratios and z-scores can be short too."""
        reach = self._reach(seen)
        return np.clip(reach / 12, np.minimum(reach / 6, _LEAST_REACH), _SURELY_SOUND)

    def _reach(self, seen: Measures) -> np.ndarray:
        """Give the length that three in four sound samples pass, on as many genes."""
        return self.length_ * seen.present.sum(axis=1) / max(1, np.count_nonzero(~np.isnan(self.mean_)))


def scrambled_together(lengths: np.ndarray) -> np.ndarray:
    """Find shuffled samples by their company: if most are as short as shuffled ones, none that is short is trusted."""
    n, short = np.count_nonzero(~np.isnan(lengths)), np.count_nonzero(lengths < _LIKE_SHUFFLED)
    return (lengths < _SURELY_SOUND) & (short > 0.55 * n and bdtrc(short - 1, n, 0.3) < 0.005)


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
