"""What changes, and what does not, when a signature is fitted on other patients."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._core.metrics.calls import majority_share
from ..._core.parallel import generator, spans
from ..._core.testing.permutations import empirical_p
from ..._core.testing.resampling import disjoint_draws, draw, mean_overlap, rank_quantiles, ranks_of, stratum_sizes
from .draws import Fits, Resampling

Variables = dict[str, tuple[tuple[str, ...], np.ndarray | float]]

COMPARED_DRAWS = 100
"""Gene lists and training sizes are compared on at most so many draws."""
_COMPARED_SAMPLES = 400
"""And gene lists on at most so many of the samples that each draw leaves out."""
_KEPT_RANKS = 2**27
_LISTS_AT_ONCE = 25
_MAIN, _SIZES, _RANDOM = range(3)


@dataclass(frozen=True, eq=False)
class Pool:
    """The samples that training sets are drawn from, in units that stay together."""

    members: np.ndarray
    """A mask over all samples."""
    unit: np.ndarray
    """The unit of each member."""
    strata: np.ndarray
    """By unit: 0 or 1 if it holds that class only, 2 if both."""

    @classmethod
    def of(cls, members: np.ndarray, labels: np.ndarray, units: np.ndarray | None) -> "Pool":
        """Pool the masked samples. `units` holds a code for each of them; by default each is its own."""
        unit = np.arange(members.sum()) if units is None else np.unique(units, return_inverse=True)[1]
        first, second = (np.bincount(unit, labels[members] == group) > 0 for group in range(2))
        return cls(members, unit, first + 2 * second - 1)

    def __len__(self) -> int:
        return len(self.strata)

    def trains(self, size: int) -> bool:
        """Tell whether sets of this many units have two of each class."""
        first, second, both = np.append(stratum_sizes(self.strata, size), [0, 0])[:3]
        return bool(min(first, second) + both >= 2)

    def spread(self, by_unit: np.ndarray) -> np.ndarray:
        """Turn weights (draw, unit) into weights (draw, sample)."""
        weights = np.zeros((len(by_unit), len(self.members)), dtype=by_unit.dtype)
        weights[:, self.members] = by_unit[:, self.unit]
        return weights


@dataclass(frozen=True, eq=False)
class Stability:
    """The analyses of :func:`exprclass.tl.stability`. Each gives variables as ``name: (dimensions, values)``."""

    job: Resampling
    pool: Pool
    n_genes: int
    seed: int
    replace: bool

    def weights(self, size: int, n_draws: int) -> np.ndarray:
        """Draw the training sets (draw, sample)."""
        return self.pool.spread(draw(self.pool.strata, size, n_draws, generator(self.seed, _MAIN), self.replace))

    def genes_and_calls(self, whole: Fits, weights: np.ndarray, interval: float) -> Variables:
        """Follow each gene's rank and each sample's call over the draws. `whole` is the fit on the training set."""
        n_all = self.job.x.shape[1]
        tops, calls, ranks = zip(*self.job.each(self._follow, weights), strict=True)
        top, call = np.concatenate(tops), np.concatenate(calls)
        shares = np.array([1 - interval, 1, 1 + interval]) / 2
        limits = rank_quantiles([block for block in ranks if block is not None], shares, self.job.n_jobs)
        lower, median, upper = limits.astype(float)
        score = np.full(n_all, np.nan)
        score[whole.genes] = whole.scores[0]
        votes = np.stack([(call == group).sum(axis=0) for group in range(2)], axis=1)
        with np.errstate(invalid="ignore"):
            share = votes / votes.sum(axis=1, keepdims=True)
        by_gene = {
            "frequency": np.bincount(top.ravel(), minlength=n_all) / len(weights),
            "score": score,
            "gene_rank": ranks_of(whole.order, n_all)[0].astype(float),
            "rank_lower": lower,
            "rank_median": median,
            "rank_upper": upper,
        }
        return {
            **{name: (("gene",), values) for name, values in by_gene.items()},
            "overlap": ((), mean_overlap(top)),
            "overlap_by_chance": ((), self.n_genes**2 / len(whole.genes)),
            "weight": (("draw", "sample"), weights),
            "accuracy": (("draw",), self._accuracy(call[:, None], self._left_out(weights))[:, 0]),
            "majority_baseline": ((), majority_share(self.job.labels[self.pool.members])),
            "n_calls": (("sample",), votes.sum(axis=1)),
            "call_share": (("sample", "group"), share),
            "flip_rate": (("sample",), share.min(axis=1)),
        }

    def blocks(self, weights: np.ndarray, n_blocks: int) -> Variables:
        """Test each draw's consecutive blocks of genes on the samples that it left out."""
        accuracy = np.concatenate(list(self.job.each(partial(self._test_blocks, n_blocks), weights[:COMPARED_DRAWS])))
        return {
            "block_accuracy": (("block",), np.nanmean(accuracy, axis=0)),
            "block_accuracy_sd": (("block",), np.nanstd(accuracy, axis=0, ddof=1)),
        }

    def resubstituted_blocks(self, whole: Fits, n_blocks: int) -> Variables:
        """Test the training set's blocks on all samples, its own among them, as Ein-Dor did."""
        members = self.pool.members
        calls = whole.calls(self._blocks_of(whole, n_blocks), members[None])[0]
        wrong = (calls != self.job.labels)[:, members]
        return {
            "resubstitution_errors": (("block",), wrong.sum(axis=1)),
            "resubstitution_accuracy": (("block",), 1 - wrong.mean(axis=1)),
        }

    def against_random(self, whole: Fits, weights: np.ndarray, n_random: int, given: np.ndarray | None) -> Variables:
        """Test random gene lists beside the `given` one, or beside each draw's best genes, on the same draws."""
        rng, size = generator(self.seed, _RANDOM), self.n_genes if given is None else len(given)
        lists = np.array([rng.choice(np.sort(whole.genes), size, replace=False) for _ in range(n_random)], dtype=int)
        tested = self.job.each(partial(self._test_lists, given, lists), weights[:COMPARED_DRAWS])
        accuracy = np.nanmean(np.concatenate(list(tested)), axis=0)
        variables: Variables = {"signature_accuracy": ((), accuracy[0])}
        if n_random:
            variables["random_accuracy"] = (("random_signature",), accuracy[1:])
            variables["p_random"] = ((), empirical_p(accuracy[0], accuracy[1:]))
        return variables

    def by_size(self, sizes: Sequence[int]) -> Variables:
        """Measure the overlap at each training size: of any two sets, and of two that share no sample."""
        overlap, apart = np.full((2, len(sizes)), np.nan)
        for place, size in enumerate(sizes):
            rng = generator(self.seed, _SIZES, size)
            overlap[place] = mean_overlap(self._tops(draw(self.pool.strata, size, COMPARED_DRAWS, rng, self.replace)))
            if (pairs := disjoint_draws(self.pool.strata, size, COMPARED_DRAWS // 2, rng)) is not None:
                first, second = np.split(self._tops(np.concatenate(pairs)), 2)
                apart[place] = np.mean([np.isin(a, b).sum() for a, b in zip(first, second, strict=True)])
        return {"overlap_by_size": (("train_size",), overlap), "disjoint_overlap": (("train_size",), apart)}

    def _tops(self, by_unit: np.ndarray) -> np.ndarray:
        return np.concatenate(list(self.job.each(lambda fits, _: fits.top(self.n_genes), self.pool.spread(by_unit))))

    def _follow(self, fits: Fits, span: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        top, n_all = fits.top(self.n_genes), self.job.x.shape[1]
        ranks = ranks_of(fits.order, n_all) if span.start * n_all < _KEPT_RANKS else None
        return top, fits.calls(top[:, None], fits.weights == 0)[:, 0], ranks

    def _blocks_of(self, fits: Fits, n_blocks: int) -> np.ndarray:
        genes = fits.order[:, : n_blocks * self.n_genes]
        lacking = n_blocks * self.n_genes - genes.shape[1]
        return np.pad(genes, [(0, 0), (0, lacking)], constant_values=-1).reshape(-1, n_blocks, self.n_genes)

    def _test_blocks(self, n_blocks: int, fits: Fits, _: slice) -> np.ndarray:
        return self._test(fits, self._blocks_of(fits, n_blocks))

    def _test_lists(self, given: np.ndarray | None, lists: np.ndarray, fits: Fits, _: slice) -> np.ndarray:
        n_draws = len(fits.weights)
        own = fits.top(self.n_genes)[:, None] if given is None else np.tile(given, (n_draws, 1, 1))
        others = (np.tile(lists[span], (n_draws, 1, 1)) for span in spans(len(lists), _LISTS_AT_ONCE))
        return np.hstack([self._test(fits, own), *(self._test(fits, part) for part in others)])

    def _test(self, fits: Fits, lists: np.ndarray) -> np.ndarray:
        tested = self._left_out(fits.weights)
        step = -(-tested.sum(axis=1, keepdims=True) // _COMPARED_SAMPLES)
        tested &= tested.cumsum(axis=1) % np.maximum(step, 1) == 0
        return self._accuracy(fits.calls(lists, tested), tested)

    def _left_out(self, weights: np.ndarray) -> np.ndarray:
        return (weights == 0) & self.pool.members

    def _accuracy(self, calls: np.ndarray, tested: np.ndarray) -> np.ndarray:
        """Score calls (draw, list, sample) on each draw's masked samples. No call is a miss."""
        left_out = tested[:, None]
        with np.errstate(invalid="ignore"):
            return ((calls == self.job.labels) & left_out).sum(axis=2) / left_out.sum(axis=2)
