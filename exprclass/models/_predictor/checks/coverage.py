"""How many of a model's genes new samples must have."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...._core.matrix import Matrix
from ...._core.messages import counted, listed
from ...._core.options import check_range
from ..frozen import FrozenModel
from .compensation import Compensation, compensate
from .matching import naming_hint

MIN_COVERAGE, _WITH_OFFSETS = 0.75, 0.5
_MANY_GENES = 100
"""So many genes of a model, or of a step that sets a sample's level, stand for all the others."""
_MIN_LEVEL_SHARE, _LARGEST_PANEL = 0.5, 300


@dataclass(frozen=True, eq=False)
class Coverage:
    """A model, and which of its input genes an object has."""

    model: FrozenModel
    present: np.ndarray
    asked: float | None
    """The user's `min_coverage`."""
    has_offsets: bool

    @cached_property
    def share(self) -> float:
        """The share of the model's weight that is present, in its worst binary problem."""
        needed, weights = self.model._weights
        return float((self.present[needed] @ weights).min())

    @cached_property
    def least(self) -> float:
        """The share that a sample needs."""
        if self.asked is not None:
            return check_range("min_coverage", self.asked, 0, 1)
        needed, weights = self.model._weights
        usual = _WITH_OFFSETS if self.has_offsets else MIN_COVERAGE
        many = (
            np.count_nonzero(weights[self.present[needed]], axis=0).min() >= _MANY_GENES
            and not self.model._cuts_a_score
        )
        return MIN_COVERAGE * self.share if many and self.share < MIN_COVERAGE else usual

    @cached_property
    def compensation(self) -> Compensation:
        """What makes up for the absent genes."""
        return compensate(self.model, self.present) if self.share < MIN_COVERAGE else Compensation(self.model)

    def check(self, x: Matrix, var: pd.DataFrame | None) -> None:
        """Refuse an object that lacks too many genes."""
        model, (needed, weights) = self.model, self.model._weights
        if self.share < self.least - 1e-9 or not self.present[needed].any():
            absent = model.genes[needed[~self.present[needed]]]
            where = "the model's weight" if weights.shape[1] == 1 else "the weight in one of the model's problems"
            retrain = "" if model._is_published else "train again on the shared genes (mask_var=), or "
            if self.asked is None and self.share >= _WITH_OFFSETS and model.offsets is None:
                retrain = f"pass a cohort of another platform as reference=, which needs half of it, or {retrain}"
            raise ValueError(
                f"The new samples lack {len(absent):,} of the {counted(len(needed), 'gene')} that the model uses, with "
                f"{1 - self.share:.0%} of {where}: {listed(absent)}. {naming_hint(absent, x.genes, x.samples, var)} "
                f"Otherwise {retrain}lower min_coverage= from {self.least:g}."
            )

    def check_steps(self) -> None:
        """Refuse an object that lacks the genes from which a step reads a sample's level."""
        for step_needs, least, fault in self._step_needs:
            if self.present @ step_needs < least - 1e-9:
                raise ValueError(fault)

    def of_samples(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give each sample's share of the model's weight, and whether it lacks too much."""
        present, (needed, weights) = ~np.isnan(values), self.model._weights
        shares = np.round(present[:, needed] @ weights, 12).min(axis=1)
        incomplete = (shares < self.least) | ~present[:, needed].any(axis=1)
        for step_needs, least, _ in self._step_needs:
            incomplete |= (present @ step_needs < least - 1e-9) | ~((np.abs(values) > 0) @ step_needs > 0)
        genes = self.model.genes
        for step in self.model.recipe.steps_:
            if len(named := step.needed_genes(genes)) and step.get_params().get("linear"):
                # A reference gene without reads cannot be divided by.
                incomplete |= (values[:, self.model.genes.get_indexer(named)] > 0).mean(axis=1) < _MIN_LEVEL_SHARE
            genes = step._genes_out(genes)
        return shares, incomplete

    @cached_property
    def _step_needs(self) -> list[tuple[np.ndarray, float, str]]:
        """For each step that sets a sample's level: the input genes' shares in that, the least sum, and the fault."""
        needs, inputs, genes = [], self.model.genes, self.model.genes
        for step in self.model.recipe.steps_:
            if len(named := step.needed_genes(genes)):
                absent = named.difference(inputs[self.present])
                fault = f"The model needs half of its reference genes, and the new samples lack {listed(absent)}."
                needs.append((inputs.isin(named) / len(named), _MIN_LEVEL_SHARE, fault))
            elif step.sets_level:
                needs.append(
                    self._level_need(step.name, inputs.isin(genes), step.normalizes_depth and not step.any_scale)
                )
            genes = step._genes_out(genes)
        return needs

    def _level_need(self, name: str, entering: np.ndarray, of_reads: bool) -> tuple[np.ndarray, float, str]:
        by_total = name == "normalize_depth" and self.model._read_shares is not None
        shares = entering * (self.model._read_shares if by_total else 1.0)
        shares, least = shares / shares.sum(), _MIN_LEVEL_SHARE
        fault = (
            f"The model's step {name} looks across all its {counted(int(entering.sum()), 'gene')}, and the new samples "
            f"have only {self.present @ shares:.0%} of {'their reads' if of_reads else 'them'}. Pass all genes, "
            "unfiltered. For a panel, train with recipe=[ec.models.ReferenceGeneNormalizer([...])], naming genes of "
            "the panel that do not change."
        )
        # Medians of ratios and ranks hold on any large part of the genes; offsets mend what other steps get wrong.
        if self.has_offsets or name in ("normalize_size_factors", "normalize_ranks"):
            markers = np.zeros(len(shares), dtype=bool)
            markers[self.model._needed_genes] = len(self.model._needed_genes) < min(_LARGEST_PANEL, entering.sum() / 2)
            others = entering & ~markers
            return others / others.sum(), min(least, _MANY_GENES / others.sum()), fault
        return shares, least, fault
