"""Let a part of a linear model's genes stand for all of them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...._core.kernel.correlations import CORRELATIONS
from ..frozen import FrozenModel

_KEPT_DISTANCE = 0.5
"""New samples of two classes are taken to lie this share as far apart as those that the weights were fitted to."""


class Compensation(NamedTuple):
    """The genes that are left count more, and the probabilities are less sure."""

    model: FrozenModel
    """With those probabilities."""
    stretch: float = 1.0

    def stretched(self, values: np.ndarray) -> np.ndarray:
        """Apply the stretch to values that are ready for the classifier."""
        if self.stretch == 1 or (centers := self.model._centers) is None:
            return values
        values = values.copy()
        values[:, centers.genes_] = centers.mean_ + self.stretch * (values[:, centers.genes_] - centers.mean_)
        return values


def compensate(model: FrozenModel, present: np.ndarray) -> Compensation:
    """Stretch the `present` input genes until the training classes' scores lie as far apart as with all genes."""
    form, centers = model.estimator.linear_form(), model._centers
    if form is None or centers is None or form.link in ("vote_share", *CORRELATIONS) or form.limits is not None:
        return Compensation(model)
    own = np.searchsorted(centers.genes_, form.genes)
    classes = np.nan_to_num(centers.centres_ - centers.centres_.mean(axis=0))[:, own]
    left = model._classifier_genes[form.genes].isin(model.genes[present])
    whole, part = classes @ form.weights.T, classes * left @ form.weights.T
    stretch = max(1.0, float(np.sum(whole * part) / max(np.sum(part**2), 1e-300)))
    if (calibration := model.calibration) is None or stretch == 1:
        return Compensation(model, stretch)
    # The slope of a softmax is the classes' distance over the scores' variance, to which a part of the genes adds.
    added = np.nansum(np.square((stretch * left - 1) * form.weights * centers.sd_[own]), axis=1).mean()
    kept = 1 / (1 + calibration.slope * added / (_KEPT_DISTANCE * np.ptp(whole, axis=0).mean()))
    flatter = calibration._replace(slope=calibration.slope * kept, intercept=calibration.intercept * kept)
    return Compensation(replace(model, calibration=flatter), stretch)
