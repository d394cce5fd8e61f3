"""ComBat as a step: learned on the training samples, and frozen for each of their batches."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..._core.logging import logger
from ..._core.matrix import Matrix
from ..._core.messages import counted, listed
from ..._core.normalize.combat import Correction, fit_combat
from ..._core.options import as_list
from .batches import BatchStep


class ComBat(BatchStep):
    """Remove each batch's shift and scale from each gene, shrunk by empirical Bayes (Johnson et al. 2007).

    The estimates are those of ``sva::ComBat`` with parametric priors, and suit log values. Covariates are read only
    while fitting. A sample is transformed by its batch alone, as if it had that batch's average covariates, so the
    class can be a covariate inside a :class:`~exprclass.Recipe` without leaking.

    Parameters
    ----------
    batch
        The column of ``obs`` that holds the batches.
    covariates
        Columns of ``obs`` whose effects are to be kept. A numeric column is a slope; any other is a factor.
    reference_batch
        Leave this batch as it is, and move the others onto it.
    mean_only
        Correct shifts, not scales. A batch of one sample has no scale, and turns this on.

    Attributes
    ----------
    levels_
        The batches.
    factor_, shift_
        (batch, gene): a value becomes ``value * factor + shift``. A gene that is constant within a batch, or has too
        few values there, stays as it is.

    References
    ----------
    Johnson, Li and Rabinovic (2007), Adjusting batch effects in microarray expression data using empirical Bayes
    methods. Biostatistics 8, 118-127.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_batches=2)
    >>> recipe = ec.Recipe([ec.models.ComBat("batch", covariates=["group"])])
    >>> ec.tl.vote(adata, "group", 20, recipe=recipe, cv=5, n_perms=0)
    """

    name = "combat"

    def __init__(
        self,
        batch: str = "batch",
        *,
        covariates: str | Sequence[str] | None = None,
        reference_batch: str | None = None,
        mean_only: bool = False,
    ) -> None:
        self.batch = batch
        self.covariates = covariates
        self.reference_batch = reference_batch
        self.mean_only = mean_only

    @property
    def obs_columns(self) -> tuple[str, ...]:
        """The batch column and, for fitting, the covariates."""
        return (self.batch, *as_list(self.covariates))

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        self._estimate(x, obs)

    def _estimate(self, x: Matrix, obs: pd.DataFrame | None) -> tuple[Correction, np.ndarray]:
        """Fit. Also gives the estimates, and how far each sample's covariates are from its batch's average."""
        codes, reference = self._learn_batches(obs, x.samples)
        assert obs is not None
        members = codes[:, None] == np.arange(len(self.levels_))
        design, sizes = self._design(obs, members, x.samples), members.sum(axis=0)
        mean_only = bool(self.mean_only) or sizes.min() == 1
        found = fit_combat(x.dense(copies=3), codes, design, reference, mean_only)
        if not found.adjusted.any():
            raise ValueError(
                "ComBat needs at least two genes that vary within every batch (and within the reference batch, which "
                f"needs two samples), beyond the covariates. The largest batch has {sizes.max():,}."
            )
        averages = members.T @ design / sizes[:, None]
        self.factor_, self.shift_ = found.factor, found.shift + (1 - found.factor) * (averages @ found.slopes)
        return found, design - averages[codes]

    def _design(self, obs: pd.DataFrame, members: np.ndarray, samples: pd.Index) -> np.ndarray:
        """Code the covariates, and refuse any that the batches and the earlier ones explain."""
        design = members.astype(float)
        for name in self.obs_columns[1:]:
            if name not in obs:
                raise KeyError(f"ComBat needs the covariate obs[{name!r}].")
            terms = _terms(obs[name], samples)
            if _follows(terms, members):
                raise ValueError(
                    f"obs[{name!r}] is confounded with the batches in obs[{self.batch!r}]: these samples cannot tell "
                    "its effect from theirs, and a correction without the covariate would remove both. "
                    "ec.tl.batch_effect shows the table; only batches that mix its values can break the tie."
                )
            if _follows(terms, design):
                raise ValueError(f"The covariate {name!r} is confounded with the batches and the other covariates.")
            design = np.hstack([design, terms])
        return design[:, members.shape[1] :]


class InSampleComBat(ComBat):
    """ComBat for the very samples that it is fitted on, each with its own covariates, as in sva."""

    def __repr__(self) -> str:
        return repr(ComBat(**self.get_params()))

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        found, self.deviations_ = self._estimate(x, obs)
        self.slopes_ = found.slopes
        if len(alone := self.levels_[np.bincount(self._codes(obs, x.samples)) == 1]) and not self.mean_only:
            logger.warning("pp.combat: Batch %s has one sample, so only means are corrected.", listed(alone))
        if n := int(np.sum(~found.adjusted)):
            logger.warning("pp.combat: Left as is: %s, constant or missing within a batch.", counted(n, "gene"))

    def _apply(self, x: Matrix, obs: pd.DataFrame | None) -> Matrix:
        corrected = super()._apply(x, obs)
        if self.slopes_.size:
            codes = self._codes(obs, x.samples)
            for batch, factor in enumerate(self.factor_):
                corrected.source[codes == batch] += self.deviations_[codes == batch] @ (self.slopes_ * (1 - factor))
        return corrected


def _terms(column: pd.Series, samples: pd.Index) -> np.ndarray:
    numeric = column.dtype.kind in "iuf"
    values = column.to_numpy(float, na_value=np.nan) if numeric else pd.factorize(column.to_numpy(dtype=object))[0]
    unknown = ~np.isfinite(values) if numeric else (values < 0) | (column.astype(str).str.strip() == "").to_numpy()
    if unknown.any():
        raise ValueError(
            f"The covariate {column.name!r} is missing for the samples {listed(samples[unknown])}. "
            "Fill it in, or leave them out."
        )
    if np.ptp(values) == 0:
        return np.empty((len(values), 0))
    if numeric:
        return ((values - values.mean()) / values.std())[:, None]
    return (values[:, None] == np.arange(1, values.max() + 1)).astype(float)


def _follows(terms: np.ndarray, others: np.ndarray) -> bool:
    both = np.hstack([others, terms])
    return bool(terms.size) and np.linalg.matrix_rank(both) < both.shape[1]
