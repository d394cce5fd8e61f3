"""The basic steps: clip, filters, log and standardisation."""

import operator
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pandas as pd

from ..._core.kernel.extremes import extremes
from ..._core.kernel.scores import gene_moments
from ..._core.matrix import Matrix
from ..._core.messages import counted, listed
from ..._core.options import check_choice, check_count, check_range
from ..._core.stages import CellError
from .base import GeneFilter, Step

_FLATTENED = 0.95
_SWITCHED_ON = 5


class Clip(Step):
    """Raise values below a floor and lower those above a ceiling.

    Parameters
    ----------
    low, high
        The floor and the ceiling; None for no limit. The defaults are Golub's, for linear Affymetrix intensities.
        Limits that put over 95% of the values on one of them are refused.

    Examples
    --------
    >>> ec.models.Clip(20, 1000).fit_transform([[-5, 300, 4000]]).tolist()
    [[20.0, 300.0, 1000.0]]
    """

    name = "clip"
    learns = False

    def __init__(self, low: float | None = 100, high: float | None = 16000) -> None:
        self.low = low
        self.high = high

    @property
    def _limits(self) -> tuple[float, float]:
        return -np.inf if self.low is None else self.low, np.inf if self.high is None else self.high

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        low, high = self._limits
        if not low < high:
            raise ValueError(f"The floor of a clip must lie below its ceiling; they are {low:g} and {high:g}.")
        block = x.head()
        flat = max(int((block <= low).sum()), int((block >= high).sum()))
        share = flat / max(1, block.size - int(np.isnan(block).sum()))
        if share > _FLATTENED and ((block < low) | (block > high)).any():
            raise ValueError(
                f"Clipping to {low:g}..{high:g} would flatten the data: {share:.0%} of the values would become equal, "
                f"as they run from {np.nanmin(block):.3g} to {np.nanmax(block):.3g}. If they are logs already, "
                "leave the clip out; otherwise choose limits on their scale."
            )

    def _transform(self, block: np.ndarray) -> np.ndarray:
        return np.clip(block, *self._limits)


class VariationFilter(GeneFilter):
    """Keep the genes that vary enough between the training samples, on a linear scale.

    Parameters
    ----------
    min_fold
        The maximum over the minimum must exceed this; None for no such test, which log values need.
    min_delta
        The maximum minus the minimum must exceed this.
    inclusive
        Also keep a gene that just reaches a limit, as GenePattern's PreprocessDataset does.

    Examples
    --------
    >>> ec.models.VariationFilter().fit([[100, 100], [200, 900]]).keep_.tolist()
    [False, True]
    """

    name = "filter_variation"

    def __init__(self, min_fold: float | None = 5, min_delta: float = 500, inclusive: bool = False) -> None:
        self.min_fold = min_fold
        self.min_delta = min_delta
        self.inclusive = inclusive

    def _keep(self, x: Matrix, train: np.ndarray) -> np.ndarray:
        low, high = extremes(x, train)
        passes = np.greater_equal if self.inclusive else np.greater
        keep = passes(high - low, check_range("min_delta", self.min_delta, 0, np.inf))
        if self.min_fold is None:
            return keep
        if low.min() < 0:
            raise ValueError(
                f"A fold change has no meaning for negative values, and gene '{x.genes[low.min(axis=0).argmin()]}' "
                f"goes down to {low.min():g}. Clip first, or pass min_fold=None."
            )
        with np.errstate(divide="ignore", invalid="ignore"):
            return keep & passes(high / low, check_range("min_fold", self.min_fold, 1, np.inf))


class LowCountFilter(GeneFilter):
    """Keep the genes with enough reads in enough of the training samples.

    In a recipe it judges the counts that entered the recipe, wherever it stands: whether a count is reliable depends
    on its size, not on its share of the library.

    Parameters
    ----------
    min_count
        The reads that a gene needs in a sample.
    min_fraction
        The share of samples in which it needs them.
    min_samples
        So many samples are enough if the gene is switched on in them: if they have five times the mean count of the
        others. That keeps the markers of a small class without a look at the classes. None for no such exception.

    Examples
    --------
    >>> counts = [[50, 0, 3]] * 38 + [[50, 80, 11]] * 2
    >>> ec.models.LowCountFilter(min_samples=2).fit(counts).keep_.tolist()
    [True, True, False]
    """

    name = "filter_low_counts"
    reads_input = True

    def __init__(self, min_count: float = 10, min_fraction: float = 0.1, min_samples: int | None = None) -> None:
        self.min_count = min_count
        self.min_fraction = min_fraction
        self.min_samples = min_samples

    def _keep(self, x: Matrix, train: np.ndarray) -> np.ndarray:
        min_count = check_range("min_count", self.min_count, 0, np.inf)
        needed = check_range("min_fraction", self.min_fraction, 0, 1) * train.sum(axis=1, keepdims=True)
        weights = train.astype(np.float32)

        def count(block: np.ndarray, span: slice) -> np.ndarray:
            if len(train) > 1:
                return weights[:, span] @ (block >= min_count)
            return (block >= min_count)[train[0, span]].view(np.uint8).sum(axis=0, dtype=np.int32)[None]

        reached = x.reduce(count, operator.add)
        keep = reached >= needed - 1e-9
        if self.min_samples is None:
            return keep
        enough = reached >= check_count("min_samples", self.min_samples)
        if (rare := (enough & ~keep).any(axis=0)).any():

            def reads(block: np.ndarray, span: slice) -> np.ndarray:
                return train[:, span] @ np.where([block >= min_count, block < min_count], block, 0)

            high, low = x.take(columns=rare).reduce(reads, operator.add)
            others = train.sum(axis=1, keepdims=True) - reached[:, rare]
            keep[:, rare] |= enough[:, rare] & (high * others >= _SWITCHED_ON * low * reached[:, rare])
        return keep


class GeneSubset(GeneFilter):
    """Keep the named genes. Tools use it for ``mask_var=``, after a step that must see all genes.

    Parameters
    ----------
    genes
        Their names.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> ec.pp.recipe(adata, [ec.models.QuantileNormalizer(), ec.models.GeneSubset(adata.var_names[:20])])
    >>> adata.n_vars
    20
    """

    name = "subset_genes"

    def __init__(self, genes: Sequence[str] = ()) -> None:
        self.genes = genes

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"GeneSubset({counted(len(self.genes), 'gene')})"

    def _keep(self, x: Matrix, train: np.ndarray) -> np.ndarray:
        keep = x.genes.isin(self.genes)
        if not keep.any():
            raise ValueError(f"None of the chosen genes is there: {listed(self.genes)}.")
        return np.tile(keep, (len(train), 1))


class Log(Step):
    """Take logarithms.

    Parameters
    ----------
    base
        The base.
    offset
        Added first: 1 for counts.

    Examples
    --------
    >>> ec.models.Log(2, offset=1).fit_transform([[0, 1, 3]]).tolist()
    [[0.0, 1.0, 2.0]]
    """

    name = "log"
    learns = False

    def __init__(self, base: float = 10, offset: float = 0) -> None:
        self.base = base
        self.offset = offset

    @property
    def keeps_zeros(self) -> bool:  # type: ignore[override]
        """Whether 0 stays 0."""
        return self.offset == 1

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        if not self.base > 1:
            raise ValueError(f"The base of a log must be above 1, not {self.base!r}.")

    def _transform(self, block: np.ndarray) -> np.ndarray:
        shifted = block + self.offset
        if (undefined := shifted <= 0).any():
            raise CellError(
                f"The log of a negative number or of zero is undefined, and the values go down to "
                f"{np.nanmin(block):g}, first at {{where}}. Clip them to a floor first, or add an offset; "
                "if they are log ratios already, leave the log out.",
                undefined,
            )
        return np.divide(np.log(shifted, out=shifted), np.log(self.base), out=shifted)


class Standardize(Step):
    """Give each gene, or each sample, mean 0 and sample SD 1. A constant one becomes 0.

    Parameters
    ----------
    axis
        ``"var"`` for genes, with the mean and SD of the training samples; ``"obs"`` for samples.

    Examples
    --------
    >>> ec.models.Standardize().fit([[1], [3], [5]]).transform([[7]]).tolist()
    [[2.0]]
    """

    name = "standardize"
    state: ClassVar = {"mean": ("gene",), "scale": ("gene",)}

    def __init__(self, axis: str = "var") -> None:
        self.axis = axis

    @property
    def learns(self) -> bool:  # type: ignore[override]
        """Genes take their mean and SD from the training samples; a sample brings its own."""
        return self.axis == "var"

    @property
    def mixes_genes(self) -> bool:  # type: ignore[override]
        """A sample's mean depends on its genes."""
        return self.axis == "obs"

    sets_level = mixes_genes  # type: ignore[assignment]

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        check_choice("axis", self.axis, ("var", "obs"))
        if self.learns:
            self.mean_, self.scale_ = _mean_and_scale(x)

    def _transform(self, block: np.ndarray) -> np.ndarray:
        if self.learns:
            return (block - self.mean_) / self.scale_
        mean, scale = _mean_and_scale(Matrix.of(block.T))
        return (block - mean[:, None]) / scale[:, None]


def _mean_and_scale(x: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Give each gene's mean and sample SD; the SD is 1 where there is none."""
    _, mean, variance = gene_moments(x)
    return mean, np.sqrt(np.where(variance > 0, variance, 1))
