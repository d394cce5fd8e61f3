"""Van 't Veer's own validation, which chooses genes, their number and the cutoff on the samples that it scores."""

from dataclasses import dataclass, fields

import numpy as np

from ..._core.kernel.training_sets import TrainingSets
from .._classifiers.base import Decisions
from .._classifiers.template import CorrelationTemplate, template_decisions
from .._classifiers.template_fits import fit_templates, inner_scores
from .driver import Validation
from .folds import Folds


@dataclass(frozen=True, eq=False, kw_only=True)
class OptimisticValidation(Validation):
    """Leave a sample out of the template, and of nothing else. `model` has the count and cutoff that this chose."""

    chooser: CorrelationTemplate
    """The model as it was asked for: each permutation chooses again."""

    @classmethod
    def of(cls, honest: Validation, chooser: CorrelationTemplate, labels: np.ndarray) -> "OptimisticValidation":
        """Take over the samples and the recipe of a validation."""
        details = _decide(honest, chooser, labels).details
        cutoff = float(np.clip(details["cutoff"][0], -1, 1))
        chosen = CorrelationTemplate(int(details["signature_size"][0]), cutoff=cutoff)
        settings = {field.name: getattr(honest, field.name) for field in fields(Validation) if field.init}
        return cls(**settings | {"model": chosen}, chooser=chooser)

    def inner_decisions(self, labels: np.ndarray, train: np.ndarray) -> np.ndarray:
        """Give the same decision values for every training set: this protocol holds nothing back."""
        return np.where(train[..., None], _decide(self, self.chooser, labels).decision, np.nan)

    def decide(self, labels: np.ndarray, folds: Folds, details: bool = False) -> Decisions:
        """Decide (labelling, sample, class)."""
        return Decisions.concatenate([_decide(self, self.chooser, own)[None] for own in labels])


def _decide(validation: Validation, chooser: CorrelationTemplate, labels: np.ndarray) -> Decisions:
    prepared = validation.prepared(labels)
    sets, counts = TrainingSets.one(labels, 2), chooser._counts(prepared)
    markers = fit_templates(prepared, sets, counts[-1])[0][0, 0]
    scores = inner_scores(prepared, labels, sets.train, counts, markers)
    (step,), (cutoff,) = chooser._choose(scores, labels == 0)
    return template_decisions(scores[0, step], cutoff, counts[step])
