"""Steps for read counts: undoing a log, and evening out the samples' depths."""

from typing import ClassVar

import numpy as np
import pandas as pd

from ..._core.matrix import Matrix
from ..._core.normalize.size_factors import median_ratios, reference_counts
from ..._core.stages import CellError
from .base import Step

_NO_READS = "A sample without any reads cannot be normalised; leave it out ({where})."


class SizeFactorNormalizer(Step):
    """Divide each sample's counts by its size factor: the median of its ratios to a reference sample.

    A few genes that take many of a sample's reads, such as globins, do not move it. The reference is the geometric
    mean of the training samples, whose size factors are therefore DESeq2's. It is stored, so the step works on one
    new sample, and on any large part of the genes. Most genes must not differ between the samples: for a panel of
    markers use :class:`ReferenceGeneNormalizer`.

    Attributes
    ----------
    reference_
        Each gene's geometric mean; NaN for a gene with a zero, which takes no part. If under ten genes are free of
        zeros, the means are over the positive counts of the genes that most samples have.

    References
    ----------
    Anders and Huber (2010), Differential expression analysis for sequence count data. Genome Biology 11, R106.
    doi:10.1186/gb-2010-11-10-r106

    Examples
    --------
    >>> counts = ec.datasets.simulate(counts=True).X
    >>> step = ec.models.SizeFactorNormalizer().fit(counts)
    >>> once, thrice = step.size_factors([counts[0], 3 * counts[0]])
    >>> round(float(thrice / once), 6)
    3.0
    """

    name = "normalize_size_factors"
    keeps_zeros = True
    mixes_genes = True
    normalizes_depth = True
    sets_level = True
    state: ClassVar = {"reference": ("gene",)}

    def size_factors(self, X: np.ndarray) -> np.ndarray:
        """Give each sample's size factor. Genes that were not measured are NaN in `X`."""
        x = self._matrix(X, reset=False)
        return np.concatenate(list(x.each(lambda block, _: median_ratios(block, self.reference_))))

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        self.reference_ = reference_counts(x)

    def _transform(self, block: np.ndarray) -> np.ndarray:
        _refuse_negative(block)
        factors = median_ratios(block, self.reference_)[:, None]
        if np.isnan(factors).any():
            raise CellError(_NO_READS, np.isnan(factors))
        return block / factors


class DepthNormalizer(Step):
    """Scale each sample's counts to a common total. It needs no other sample, so it works on a single new one.

    A few very high genes lower all the others; :class:`SizeFactorNormalizer` withstands that.

    Parameters
    ----------
    total
        The total: a million gives counts per million.

    Examples
    --------
    >>> ec.models.DepthNormalizer(100).fit_transform([[1, 3], [10, 10]]).tolist()
    [[25.0, 75.0], [50.0, 50.0]]
    """

    name = "normalize_depth"
    learns = False
    keeps_zeros = True
    mixes_genes = True
    normalizes_depth = True
    sets_level = True

    def __init__(self, total: float = 1e6) -> None:
        self.total = total

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        if not self.total > 0:
            raise ValueError(f"total must be above 0, not {self.total!r}.")

    def _transform(self, block: np.ndarray) -> np.ndarray:
        _refuse_negative(block)
        depth = block.sum(axis=1, keepdims=True)
        depth = np.nansum(block, axis=1, keepdims=True) if np.isnan(depth).any() else depth
        if not depth.all():
            raise CellError(_NO_READS, depth == 0)
        return block * (self.total / depth)


class RestoreCounts(Step):
    """Get back the counts from values that had a number added, or were logged, without being normalised.

    Tools put it before the ``"counts"`` recipe when they see such values.

    Parameters
    ----------
    log_base
        The base of the log; None if none was taken.
    offset
        What had been added to the counts.

    Examples
    --------
    >>> ec.models.RestoreCounts(2).fit_transform([[0, 1, 3]]).tolist()
    [[0.0, 1.0, 7.0]]
    """

    name = "restore_counts"
    learns = False

    def __init__(self, log_base: float | None = None, offset: float = 1) -> None:
        self.log_base = log_base
        self.offset = offset

    @property
    def keeps_zeros(self) -> bool:  # type: ignore[override]
        """Whether 0 stays 0."""
        return self.log_base is None or self.offset >= 1

    def _transform(self, block: np.ndarray) -> np.ndarray:
        if self.log_base is None:
            return np.maximum(block - self.offset, 0)
        with np.errstate(over="ignore"):
            # Rounding removes what a file's few decimals left, which would decide whether a count reaches a limit.
            counts = np.round(np.exp(block * np.log(self.log_base)) - self.offset, 2)
        if (endless := np.isinf(counts)).any():
            raise CellError("Logs of counts are expected, and the value at {where} is too large for one.", endless)
        return np.maximum(counts, 0)


def _refuse_negative(block: np.ndarray) -> None:
    if (negative := block < 0).any():
        raise CellError("Depth normalisation needs counts, and there is a negative value at {where}.", negative)
