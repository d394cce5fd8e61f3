"""New samples on their way to the classifier: matched by gene, checked, and put through the frozen recipe."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pandas as pd

from ..._core.matrix import CHUNK_VALUES, Matrix
from ..._core.messages import counted, listed
from ..._core.options import check_choice, check_range
from ..._core.parallel import spans
from .._steps.base import GeneFilter, Step
from .._steps.basic import DepthNormalizer, Standardize
from .._steps.batches import BatchStep
from .._steps.normalizers import ChipRescaler, QuantileNormalizer
from .matching import Match, match_genes, naming_hint
from .profile import MIN_LENGTH, MIN_PROBES, Measures

if TYPE_CHECKING:
    from .predictor import Predictor

CHECKS = ("verdict", "scale", "identity", "distance")
MIN_COVERAGE = 0.75
_MIN_LEVEL_SHARE = 0.5
SkipChecks = Collection[Literal["verdict", "scale", "identity", "distance"]] | str | bool


class Screened(NamedTuple):
    """Each sample, before the recipe. A check that could not be made is NaN."""

    coverage: np.ndarray
    incomplete: np.ndarray
    off_scale: np.ndarray
    identity: np.ndarray
    scrambled: np.ndarray
    in_training: np.ndarray
    median: np.ndarray
    spread: np.ndarray
    whole: np.ndarray

    @property
    def fit(self) -> np.ndarray:
        """Who goes on. The others stay out of the recipe, where one negative value under a log would stop everyone."""
        return ~self.incomplete & (self.off_scale != 1) & ~self.scrambled


@dataclass(frozen=True, eq=False)
class Screening:
    """A model, and samples with their own genes."""

    model: "Predictor"
    x: Matrix
    min_coverage: float = MIN_COVERAGE
    skip_checks: SkipChecks = ()
    annotations: pd.DataFrame | None = None
    """Other names of the genes, for an error to point to."""

    @cached_property
    def skipped(self) -> tuple[str, ...]:
        """The checks that the user does not want."""
        given = self.skip_checks
        names = (CHECKS if given else ()) if isinstance(given, bool) else [given] if isinstance(given, str) else given
        for name in names:
            check_choice("skip_checks", name, CHECKS)
        return tuple(names)

    @cached_property
    def match(self) -> Match:
        """Where the model's genes are. Too few of them are refused."""
        model, (needed, weights) = self.model, self.model._weights
        match = match_genes(model.genes, self.x.genes, needed)
        if model.offsets is not None:
            match.positions[model.genes.isin(model.offsets.index[model.offsets.isna()])] = -1
        present = match.positions >= 0
        coverage = (present[needed] @ weights).min()
        if coverage < check_range("min_coverage", self.min_coverage, 0, 1) - 1e-9 or not present[needed].any():
            absent = model.genes[needed[~present[needed]]]
            where = "the model's weight" if weights.shape[1] == 1 else "the weight in one of the model's problems"
            hint = naming_hint(absent, self.x.genes, self.x.samples, self.annotations)
            raise ValueError(
                f"The new samples lack {len(absent):,} of the {counted(len(needed), 'gene')} that the model uses, with "
                f"{1 - coverage:.0%} of {where}: {listed(absent)}. {hint} Otherwise train again on the shared genes "
                f"(mask_var=), or lower min_coverage= from {self.min_coverage:g}."
            )
        if self._leveller is not None and (share := self._level_share(present[None])[0]) < _MIN_LEVEL_SHARE:
            raise ValueError(
                f"The model's step {self._leveller.name} looks across all its {counted(len(present), 'gene')}, and the "
                f"new samples have only {share:.0%} of {'them' if self._read_shares is None else 'their reads'}. "
                "Pass all genes, unfiltered, or train again on the shared ones."
            )
        return match

    def parts(self, block: np.ndarray, span: slice) -> Iterator[tuple[Matrix, slice]]:
        """Give a chunk on the model's genes, in pieces of bounded size: a small panel grows on the way."""
        positions = self.match.positions
        for part in spans(len(block), CHUNK_VALUES // len(positions)):
            values = block[part].take(positions, axis=1)
            values[:, positions < 0] = np.nan
            rows = slice(span.start + part.start, span.start + part.stop)
            yield Matrix(values, self.x.samples[rows], self.model.genes), rows

    def screen(self, values: np.ndarray) -> Screened:
        """Check each sample by itself."""
        fitness, (needed, weights) = self.model.fitness, self.model._weights
        present = ~np.isnan(values)
        coverage = np.round(present[:, needed] @ weights, 12).min(axis=1)
        incomplete = (coverage < self.min_coverage) | ~present[:, needed].any(axis=1)
        if self._leveller is not None:
            incomplete |= (self._level_share(present) < _MIN_LEVEL_SHARE) | ~(np.abs(values) > 0).any(axis=1)
        seen = Measures.of(values[:, needed if fitness is None else fitness.probes.genes_])
        unknown = np.full(len(values), np.nan)
        if fitness is None:
            off_scale, identity, in_training = self._unlike_template(values), unknown, unknown
        else:
            off_scale, identity = self._off_scale(seen), fitness.profile.lengths(seen.scores, seen.present)
            in_training = fitness.fingerprints.recognise(values)
        off_scale = unknown if "scale" in self.skipped else np.where(incomplete, np.nan, off_scale)
        scrambled = (identity < MIN_LENGTH) & ("identity" not in self.skipped)
        return Screened(
            coverage, incomplete, off_scale, identity, scrambled, in_training, seen.median, seen.spread, seen.whole
        )

    def prepared(self, x: Matrix, obs: pd.DataFrame | None) -> Matrix:
        """Apply the frozen recipe. Without `obs`, its batch steps are passed over."""
        for step in self.model.recipe.steps_:
            if isinstance(step, BatchStep) and obs is None:
                continue
            x = step._apply(x, obs)
            if isinstance(step, DepthNormalizer) and self._read_shares is not None:
                # The reads of absent genes are missing from the total, which would inflate all the others.
                shares = self._read_shares[self.model.genes.get_indexer(x.genes)]
                held = 1 - np.isnan(x.source) @ shares / shares.sum()
                x = Matrix(x.source * held[:, None], x.samples, x.genes)
        return x

    @cached_property
    def _leveller(self) -> Step | None:
        """The first step that sets a sample's level from all its genes."""
        kinds = (DepthNormalizer, ChipRescaler, QuantileNormalizer, Standardize)
        return next((step for step in self.model.recipe.steps_ if isinstance(step, kinds) and step.mixes_genes), None)

    @property
    def _read_shares(self) -> np.ndarray | None:
        return None if self.model.fitness is None else self.model.fitness.probes.read_shares_

    @cached_property
    def _level_weights(self) -> np.ndarray:
        genes, steps = self.model.genes, self.model.recipe.steps_
        for step in steps[: steps.index(self._leveller)]:
            genes = step._genes_out(genes)
        weights = self.model.genes.isin(genes) * (1.0 if self._read_shares is None else self._read_shares)
        return weights / weights.sum()

    def _level_share(self, present: np.ndarray) -> np.ndarray:
        return np.ones(len(present)) if present.all() else present @ self._level_weights

    def _off_scale(self, seen: Measures) -> np.ndarray:
        assert self.model.fitness is not None
        profile = self.model.fitness.profile
        first = next((step for step in self.model.recipe.steps_ if not isinstance(step, GeneFilter)), None)
        if isinstance(first, QuantileNormalizer):
            return np.zeros(len(seen.peak))
        if self._leveller is not None:
            return profile.other_kind(seen) * 1.0
        normalized = self.model.offsets is None and any(
            step["name"] == "normalize_depth" for step in self.model.applied
        )
        wrong = profile.out_of_limits(seen) | (seen.whole & (normalized and not profile.whole_))
        return np.where(profile.limits_apply(seen), wrong, np.where(wrong | profile.other_kind(seen), 1, np.nan))

    def _unlike_template(self, values: np.ndarray) -> np.ndarray:
        """All that a published signature tells of its scale: log ratios have both signs, and other values do not."""
        template = getattr(self.model.estimator, "template_", None)
        if template is None or len(template) < MIN_PROBES or not 0.2 <= np.mean(template < 0) <= 0.8:
            return np.full(len(values), np.nan)
        return (np.mean(values > 0, axis=1) > 0.5) & ~(values < 0).any(axis=1)
