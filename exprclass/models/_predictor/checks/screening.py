"""New samples on their way to the classifier: matched by gene, checked, and put through the frozen recipe."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from ...._core.matrix import CHUNK_VALUES, Matrix
from ...._core.options import as_list, check_choice
from ...._core.parallel import spans
from ..frozen import Model
from .coverage import Coverage
from .matching import Match, match_across, match_genes
from .profile import FEWEST_GENES, Measures

Check = Literal["verdict", "scale", "identity", "distance", "similarity", "mix"]
CHECKS = get_args(Check)
SkipChecks = Collection[Check] | str | bool
_LEAST_NEGATIVE = 0.1


class Screened(NamedTuple):
    """Each sample, before the recipe. A check that could not be made is NaN."""

    coverage: np.ndarray
    incomplete: np.ndarray
    off_scale: np.ndarray
    backwards: np.ndarray
    identity: np.ndarray
    scrambled: np.ndarray
    in_training: np.ndarray
    median: np.ndarray
    spread: np.ndarray

    @property
    def other_scale(self) -> np.ndarray:
        """Who is known to be on another scale, or to run the other way."""
        return (self.off_scale == 1) | self.backwards

    @property
    def usable(self) -> np.ndarray:
        """Who goes on. The others stay out of the recipe, where one negative value under a log would stop everyone."""
        return ~self.incomplete & ~self.other_scale


@dataclass(frozen=True, eq=False)
class Screening(Generic[Model]):
    """A model, and samples with their own genes."""

    model: Model
    x: Matrix
    min_coverage: float | None = None
    skip_checks: SkipChecks = ()
    var: pd.DataFrame | None = None
    """The samples' gene annotations."""
    is_reference: bool = False
    """Whether the samples are a cohort that is to give offsets."""

    @cached_property
    def skipped(self) -> tuple[str, ...]:
        """The checks that the user does not want."""
        given = self.skip_checks
        names = (CHECKS if given else ()) if isinstance(given, bool) else as_list(given)
        for name in names:
            check_choice("skip_checks", name, CHECKS)
        return tuple(names)

    @property
    def has_offsets(self) -> bool:
        """Whether each gene's level comes from a cohort, so that any measure of the gene will do."""
        return self.is_reference or self.model.offsets is not None

    @cached_property
    def match(self) -> Match:
        """Where the model's genes are."""
        model = self.model
        essential = np.empty(0, dtype=int) if self.has_offsets else model._needed_genes
        match = match_genes(model.genes, self.x.genes, essential)
        n_named = np.count_nonzero(match.positions >= 0)
        wanted = len(model.genes) if self.has_offsets else len(model.genes) / 2 if model.aliases is not None else 0
        if n_named < wanted:
            other = match_across(model.genes, model.aliases, self.x.genes, self.var)
            # Another probe of a gene is no stand-in for one that this platform merely lacks.
            if np.count_nonzero(other.positions >= 0) > n_named * (1 if self.has_offsets else 2):
                match = other
        if model.offsets is not None:
            match.positions[model.genes.isin(model.offsets.index[model.offsets.isna()])] = -1
        return match

    @cached_property
    def coverage(self) -> Coverage:
        """What a sample needs of the model's genes."""
        return Coverage(self.model, self.match.positions >= 0, self.min_coverage, self.has_offsets)

    def parts(self, block: np.ndarray, span: slice) -> Iterator[tuple[Matrix, slice]]:
        """Give a chunk on the model's genes, in pieces of bounded size: a small panel grows on the way."""
        for part in spans(len(block), CHUNK_VALUES // len(self.model.genes)):
            rows = slice(span.start + part.start, span.start + part.stop)
            yield Matrix(self.match.take(block[part]), self.x.samples[rows], self.model.genes), rows

    def screen(self, values: np.ndarray) -> Screened:
        """Check each sample by itself."""
        baseline, nobody = self.model.fitness, np.zeros(len(values), dtype=bool)
        coverage, incomplete = self.coverage.of_samples(values)
        seen = Measures.of(values if baseline is None else values[:, baseline.checked.genes_])
        identity = in_training = unknown = np.full(len(values), np.nan)
        scrambled = backwards = nobody
        if baseline is not None:
            identity = baseline.profile.lengths(seen)
            scrambled = nobody if "identity" in self.skipped else identity < baseline.profile.least_lengths(seen)
            in_training = unknown if baseline.fingerprints is None else baseline.fingerprints.recognise(values)
        if "scale" in self.skipped:
            off_scale = unknown
        elif baseline is None or (self.model._is_published and self.model.offsets is None):
            off_scale = self._uncentered(values)
        else:
            off_scale, backwards = self._off_scale(seen), baseline.profile.runs_backwards(seen) & ~incomplete
        off_scale = np.where(incomplete, np.nan, off_scale)
        return Screened(
            coverage, incomplete, off_scale, backwards, identity, scrambled, in_training, seen.median, seen.spread
        )

    def prepared(self, x: Matrix, obs: pd.DataFrame | None) -> Matrix:
        """Apply the frozen recipe. Without `obs`, its batch steps are passed over."""
        shares = self.model._read_shares
        for step in self.model.recipe.steps_:
            if step.obs_columns and obs is None:
                continue
            x = step._apply(x, obs)
            if shares is not None and step.name == "normalize_depth":
                # The reads of absent genes are missing from the total, which would inflate all the others.
                own = shares[self.model.genes.get_indexer(x.genes)]
                x = Matrix(x.source * (1 - np.isnan(x.source) @ own / own.sum())[:, None], x.samples, x.genes)
        return x

    def _off_scale(self, seen: Measures) -> np.ndarray:
        assert self.model.fitness is not None
        profile, steps = self.model.fitness.profile, self.model.recipe.steps_
        if self.model._takes_any_scale:
            return np.zeros(len(seen.peak))
        if any(step.sets_level for step in steps):
            return profile.other_kind(seen) * 1.0
        normalized = self.model.offsets is None and any(
            step["name"] in ("normalize_depth", "normalize_size_factors") for step in self.model.applied
        )
        wrong = profile.out_of_limits(seen) | (seen.whole & (normalized and not profile.whole_))
        return np.where(profile.limits_apply(seen), wrong, np.where(wrong | profile.other_kind(seen), 1, np.nan))

    def _uncentered(self, values: np.ndarray) -> np.ndarray:
        """Check all that a correlation with centred profiles asks of the scale: that values have both signs."""
        if not self.model._expects_centered or len(self.model.genes) < FEWEST_GENES:
            return np.full(len(values), np.nan)
        negative, positive = (values < 0).sum(axis=1), (values > 0).sum(axis=1)
        return np.minimum(negative, positive) < _LEAST_NEGATIVE * (negative + positive)
