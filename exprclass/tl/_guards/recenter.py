"""Batch centring that is done again in each fold, on values from which the batches were removed beforehand."""

import numpy as np
import pandas as pd

from ..._core.kernel.scores import set_moments
from ..._core.kernel.sums import Kernel
from ..._core.matrix import Matrix
from ...models._steps.base import Step


class Recenter(Step):
    """Move each batch's training samples back onto the common mean, and its other samples along with them.

    A correction of all samples makes each one the mirror image of the rest of its batch. Where batches follow the
    classes, cross-validation then calls it wrongly. Centring again without it gives the values that a correction
    inside the fold would have. A batch with under two training samples stays where it is. No model keeps this step.
    """

    name = "recenter"

    def __init__(self, batch: str = "batch") -> None:
        self.batch = batch

    @property
    def obs_columns(self) -> tuple[str, ...]:
        """The batch column."""
        return (self.batch,)

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        assert obs is not None
        codes, levels = pd.factorize(obs[self.batch].to_numpy(dtype=object))
        members = codes == np.arange(len(levels))[:, None]
        counts, means, _ = set_moments(Kernel(x), np.vstack([np.ones(len(codes), dtype=bool), members]))
        self.levels_ = pd.Index(levels, dtype=object)
        # The last row serves the batches that were not seen.
        self.shift_ = np.vstack([np.where(counts[1:] > 1, means[0] - means[1:], 0), np.zeros(x.shape[1])])

    def _apply(self, x: Matrix, obs: pd.DataFrame | None) -> Matrix:
        assert obs is not None
        codes = self.levels_.get_indexer(pd.Index(obs[self.batch].to_numpy(dtype=object), dtype=object))
        return Matrix(x.dense(copies=3) + self.shift_[codes], x.samples, x.genes)
