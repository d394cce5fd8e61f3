"""Steps that learn a correction for each batch, and centring as the simplest of them."""

from typing import ClassVar

import numpy as np
import pandas as pd

from ..._core.kernel.scores import set_moments
from ..._core.kernel.sums import Kernel
from ..._core.matrix import Matrix
from ..._core.messages import listed, spelled, suggestion
from .._identifiers import as_names
from .base import Step


class BatchStep(Step):
    """A step that moves and scales each gene within each batch that it has seen, and refuses any other batch."""

    state: ClassVar = {"levels": ("batch",), "factor": ("batch", "gene"), "shift": ("batch", "gene")}
    batch: str
    reference_batch: str | None
    levels_: np.ndarray
    factor_: np.ndarray
    shift_: np.ndarray

    @property
    def obs_columns(self) -> tuple[str, ...]:
        """The batch column."""
        return (self.batch,)

    def _learn_batches(self, obs: pd.DataFrame | None, samples: pd.Index) -> tuple[np.ndarray, int | None]:
        """Note the batches, and give each sample's number and that of the reference."""
        self.levels_, codes = np.unique(self._batches(obs, samples), return_inverse=True)
        if len(self.levels_) < 2:
            raise ValueError(
                f"There is nothing to correct: all {len(codes):,} samples that {self.name} learns from are of batch "
                f"{listed(self.levels_)} in obs[{self.batch!r}]. For new samples from another batch, leave the step "
                "out and see reference= of ec.tl.predict."
            )
        if self.reference_batch is None:
            return codes, None
        if (name := spelled(self.reference_batch)) not in self.levels_:
            raise ValueError(f"reference_batch={name!r} is no batch of these samples. {suggestion(name, self.levels_)}")
        return codes, self.levels_.tolist().index(name)

    def _batches(self, obs: pd.DataFrame | None, samples: pd.Index) -> np.ndarray:
        """Give each sample's batch as text, so that it is the same after a trip through a file."""
        if obs is None or self.batch not in obs:
            raise KeyError(
                f"The step {self.name} needs each sample's batch in obs[{self.batch!r}]. Add that column, or give it "
                "as obs= with a plain table. For a batch that a model has not seen, pass reference= to ec.tl.predict."
            )
        if len(obs) != len(samples):
            raise ValueError(f"obs has {len(obs):,} rows for {len(samples):,} samples.")
        names = as_names(obs[self.batch])
        if (names == "").any():
            raise ValueError(
                f"obs[{self.batch!r}] is missing for the samples {listed(samples[names == ''])}. "
                "Fill it in, or leave them out."
            )
        return names

    def _codes(self, obs: pd.DataFrame | None, samples: pd.Index) -> np.ndarray:
        names = self._batches(obs, samples)
        codes = pd.Index(self.levels_, dtype=object).get_indexer(names)
        if (codes < 0).any():
            raise ValueError(
                f"The step {self.name} has not seen batch {listed(pd.unique(names[codes < 0]))} of obs[{self.batch!r}] "
                f"(samples {listed(samples[codes < 0], 3)}); it knows {listed(self.levels_)}. A correction cannot be "
                "borrowed from other batches. To call a new batch, pass a cohort of it as reference= to "
                "ec.tl.predict; to cross-validate, each batch needs samples in every training set."
            )
        return codes

    def _apply(self, x: Matrix, obs: pd.DataFrame | None) -> Matrix:
        codes, values = self._codes(obs, x.samples), x.dense(copies=2)
        corrected = np.empty_like(values)
        for row, batch in enumerate(codes):
            np.multiply(values[row], self.factor_[batch], out=corrected[row])
            corrected[row] += self.shift_[batch]
        return Matrix(corrected, x.samples, x.genes)


class BatchCenter(BatchStep):
    """Move each batch's mean of each gene onto a common mean.

    This assumes that every batch has the same mix of classes: it takes the class away from a batch of only one.

    Parameters
    ----------
    batch
        The column of ``obs`` that holds the batches.
    reference_batch
        Leave this batch as it is, and move the others onto it. By default all move onto the overall mean.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_batches=2)
    >>> ec.tl.vote(adata, "group", 20, recipe=ec.Recipe([ec.models.BatchCenter("batch")]), cv=5, n_perms=0)
    """

    name = "center_batches"

    def __init__(self, batch: str = "batch", *, reference_batch: str | None = None) -> None:
        self.batch = batch
        self.reference_batch = reference_batch

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        codes, reference = self._learn_batches(obs, x.samples)
        members = codes == np.arange(len(self.levels_))[:, None]
        if (alone := members.sum(axis=1) == 1).any():
            raise ValueError(
                f"Batch {listed(self.levels_[alone])} of obs[{self.batch!r}] has one sample to learn from, and "
                "centring would leave nothing of it. Merge the batch with another, or leave the sample out."
            )
        target = np.ones(len(codes)) if reference is None else members[reference]
        counts, means, _ = set_moments(Kernel(x), np.vstack([target, members]))
        self.shift_ = np.where((counts[0] > 0) & (counts[1:] > 1), means[0] - means[1:], 0)
        self.factor_ = np.ones_like(self.shift_)
