"""Steps that carry a model from the genome to an assay of a few genes: reference genes and Ct values."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pandas as pd

from ..._core.matrix import Matrix
from ..._core.messages import counted, listed, suggestion
from ..._core.normalize.scale import LARGEST_LOG, MIN_GENES
from ..._core.options import as_list, check_count
from ..._core.stages import CellError
from .base import Step

_STEADIEST = 200
"""A sample's level is taken from so many of the steadiest genes, once a first pass has found them."""


class ReferenceGeneNormalizer(Step):
    """Subtract from each sample's logs the mean of its reference genes, as qPCR and NanoString assays do.

    A model with this step needs only its own genes and the reference genes, so it applies to a panel of just those.
    As a tool's ``recipe=`` it takes counts, other linear values or logs; Ct values need :class:`CtValues` before it.
    The reference genes leave the matrix, so that none becomes a marker.

    Parameters
    ----------
    genes
        The names of the reference genes. By default they are chosen in the training samples, in each fold anew:
        of the higher half of the genes, those that vary least about their sample's level. That needs many genes that
        do not change, so on a panel of under 50 they must be named.
    n_genes
        How many to choose.
    linear
        Take counts instead of logs, and divide them by the reference genes' geometric mean over that of the training
        samples. A reference gene without reads counts as missing. Tools set this when they see counts.

    Attributes
    ----------
    reference_
        Which of the genes are the reference.
    means_
        The mean log of each of those in training. A sample that lacks some is normalised by how far the others lie from
        their means; one that lacks over half is refused.

    References
    ----------
    Vandesompele et al. (2002), Accurate normalization of real-time quantitative RT-PCR data by geometric averaging of
    multiple internal control genes. Genome Biology 3, research0034.

    Andersen, Jensen and Ørntoft (2004), Normalization of real-time quantitative reverse transcription-PCR data.
    Cancer Research 64, 5245-5250.

    Examples
    --------
    >>> import pandas as pd
    >>> logs = pd.DataFrame({"ACTB": [10, 12], "GAPDH": [8, 10], "ESR1": [5, 11]})
    >>> ec.models.ReferenceGeneNormalizer(["ACTB", "GAPDH"]).fit_transform(logs).tolist()
    [[-4.0], [0.0]]
    """

    name = "normalize_to_reference_genes"
    mixes_genes = True
    normalizes_depth = True
    sets_level = True
    state: ClassVar = {"reference": ("gene",), "means": ("reference_gene",)}

    def __init__(self, genes: Sequence[str] | None = None, *, n_genes: int = 5, linear: bool = False) -> None:
        self.genes = genes
        self.n_genes = n_genes
        self.linear = linear

    def needed_genes(self, genes: pd.Index) -> pd.Index:
        """Name, among the genes that enter the fitted step, its reference genes."""
        return genes[self.reference_]

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        self.reference_ = self._steadiest(x) if self.genes is None else self._named(x.genes)
        if self.reference_.all():
            raise ValueError("Every gene is a reference gene, which leaves none to normalise. Name fewer.")
        values = self._logs(x.take(columns=self.reference_).dense())
        if (unmeasured := np.isnan(values).all(axis=0)).any():
            raise ValueError(
                f"Reference gene {listed(x.genes[self.reference_][unmeasured])} has no values. Leave it out."
            )
        if np.nanmax(values) > LARGEST_LOG:
            raise ValueError(
                f"Reference genes are subtracted from logs, and theirs go up to {np.nanmax(values):g}. "
                "Pass linear=True, or put ec.models.Log(2) before the step."
            )
        self.means_ = np.nanmean(values, axis=0)

    def _logs(self, values: np.ndarray) -> np.ndarray:
        return np.log2(np.where(values > 0, values, np.nan)) if self.linear else values

    def _named(self, genes: pd.Index) -> np.ndarray:
        wanted = pd.Index(as_list(self.genes))
        if wanted.empty:
            raise ValueError("Name at least one reference gene, or leave genes= out to have them chosen.")
        if len(absent := wanted.difference(genes)):
            raise ValueError(
                f"Reference gene {listed(absent)} is not among the genes that reach the step. "
                f"{suggestion(absent[0], genes)}"
            )
        return genes.isin(wanted)

    def _steadiest(self, x: Matrix) -> np.ndarray:
        n_genes = check_count("n_genes", self.n_genes)
        if x.shape[1] < MIN_GENES:
            raise ValueError(
                f"{counted(x.shape[1], 'gene')} cannot show which do not change: markers that rise together look as "
                "steady. Name the reference genes, as in ec.models.ReferenceGeneNormalizer(['ACTB', 'GAPDH'])."
            )
        means = x.reduce(lambda block, _: block.sum(axis=0), np.add) / x.shape[0]
        complete = means[~np.isnan(means)]
        candidates = np.flatnonzero(means >= (np.median(complete) if len(complete) else np.inf))
        values = self._logs(x.take(columns=candidates).dense(copies=3))
        # A gene at a floor or a ceiling is steady only because it was not measured.
        measured = np.maximum(*((values == end).mean(axis=0) for end in (values.min(axis=0), values.max(axis=0))))
        usable = (measured <= max(0.5, 1 / len(values))) & ~np.isnan(values).any(axis=0)
        if usable.sum() < n_genes:
            raise ValueError(
                f"Only {counted(int(usable.sum()), 'gene')} of the higher half have a value in every sample, and "
                f"{n_genes} reference genes are wanted. Name them{', or lower n_genes' if usable.any() else ''}."
            )
        candidates, values = candidates[usable], (values - values.mean(axis=0))[:, usable]
        steady = values[:, :: max(1, len(candidates) // _STEADIEST)]
        for _ in range(2):
            residuals = values - np.median(steady, axis=1, keepdims=True)
            order = np.argsort(residuals.var(axis=0), kind="stable")
            steady = values[:, order[: max(n_genes, min(_STEADIEST, len(order) // 2))]]
        return np.isin(np.arange(x.shape[1]), candidates[order[:n_genes]])

    def _apply(self, x: Matrix, obs: pd.DataFrame | None) -> Matrix:
        return x.map(self._transform, self._genes_out(x.genes))

    def _transform(self, block: np.ndarray) -> np.ndarray:
        distances = self._logs(block[:, self.reference_]) - self.means_
        if (lacking := np.isnan(distances).mean(axis=1) > 0.5).any():
            raise CellError(
                "A sample needs at least half of the reference genes, and they are missing at {where}. "
                "Measure them, or leave the sample out.",
                lacking[:, None] & self.reference_ & np.isnan(self._logs(block)),
            )
        levels, others = np.nanmean(distances, axis=1, keepdims=True), block.compress(~self.reference_, axis=1)
        return others / 2**levels if self.linear else others - (levels + self.means_.mean())

    def _genes_out(self, genes: pd.Index) -> pd.Index:
        return genes[~self.reference_]


class CtValues(Step):
    """Declare the values to be qPCR cycle thresholds, which fall by one when expression doubles.

    They become ``max_cycles - Ct``: log2 of expression, with 0 for a gene that was not detected. Follow it with
    :class:`ReferenceGeneNormalizer`, which then gives the usual -ΔCt.

    Parameters
    ----------
    max_cycles
        The cycles that were run. A higher value, such as the 999 that some instruments write, means "not detected",
        and so does 0. Missing values stay missing.

    References
    ----------
    Livak and Schmittgen (2001), Analysis of relative gene expression data using real-time quantitative PCR and the
    2(-ΔΔCt) method. Methods 25, 402-408. doi:10.1006/meth.2001.1262

    Examples
    --------
    >>> ec.models.CtValues().fit_transform([[18.5, 30, 999]]).tolist()
    [[21.5, 10.0, 0.0]]
    """

    name = "ct_values"
    learns = False

    def __init__(self, max_cycles: float = 40) -> None:
        self.max_cycles = max_cycles

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        if not 0 < self.max_cycles <= LARGEST_LOG:
            raise ValueError(f"max_cycles must be above 0 and at most {LARGEST_LOG}, not {self.max_cycles!r}.")
        beyond = (block := x.head())[block > self.max_cycles + 10]
        if len(np.unique(beyond)) > 2:
            raise ValueError(
                f"These are no Ct values: they run up to {beyond.max():g}, far beyond {self.max_cycles:g} cycles. "
                "Leave CtValues out."
            )

    def _transform(self, block: np.ndarray) -> np.ndarray:
        if (negative := block < 0).any():
            raise CellError(
                "A Ct value cannot be negative, as at {where}. If these are ΔCt values, leave CtValues out and change "
                "their sign, so that they rise with expression.",
                negative,
            )
        return np.where(block == 0, 0, np.maximum(self.max_cycles - block, 0))
