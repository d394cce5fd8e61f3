"""Steps that bring one sample at a time to a stored reference: quantiles, ranks, chip rescaling and imputation."""

import operator
from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np
import pandas as pd

from ..._core.kernel.scores import gene_moments
from ..._core.matrix import Matrix
from ..._core.normalize.ranks import rank_rows, row_quantiles
from ..._core.options import check_choice, check_count
from ..._core.parallel import map_rows
from ..._core.positions import THREE_POINTS
from ..._core.stages import CellError
from .base import Step

_MIN_REGRESSED = 3
_RANKED_VALUES = 2**17


class QuantileNormalizer(Step):
    """Give every sample the same distribution of values: the mean of the training samples' quantiles.

    Ties and missing values are treated as in ``limma::normalizeQuantiles``. The distribution is stored, so a single
    new sample is normalised to it without changing it.

    Parameters
    ----------
    reference
        The values of a distribution to use instead, in any order and number.

    Attributes
    ----------
    quantiles_
        The distribution, in order.

    References
    ----------
    Bolstad, Irizarry, Åstrand and Speed (2003), A comparison of normalization methods for high density
    oligonucleotide array data based on variance and bias. Bioinformatics 19, 185-193.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> step = ec.models.QuantileNormalizer().fit(adata.X[:40])
    >>> bool((sorted(step.transform(adata.X[40:41])[0]) == step.quantiles_).all())
    True
    """

    name = "normalize_quantiles"
    mixes_genes = True
    normalizes_depth = True
    sets_level = True
    any_scale = True
    state: ClassVar = {"quantiles": ("quantile",)}

    def __init__(self, reference: Sequence[float] | np.ndarray | None = None) -> None:
        self.reference = reference

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        if self.reference is None:
            sums = x.reduce(lambda block, _: np.sum(_by_few_rows(_quantile_sums, block), axis=0), operator.add)
            if not sums[-1]:
                raise ValueError("There are no values to take quantiles of: all are missing.")
            self.quantiles_ = sums[:-1] / sums[-1]
            return
        given = np.asarray(self.reference)
        if given.dtype.kind not in "iuf" or given.ndim != 1 or len(given) < 2 or not np.isfinite(given).all():
            raise ValueError("The reference of quantile normalisation must be a flat list of at least two numbers.")
        self.quantiles_ = np.sort(given.astype(float))

    def _transform(self, block: np.ndarray) -> np.ndarray:
        return np.concatenate(_by_few_rows(self._normalized, block))

    def _normalized(self, block: np.ndarray) -> np.ndarray:
        ranked, last = rank_rows(block), len(self.quantiles_) - 1
        # A lone value has no rank among others, and takes the middle.
        places = np.where(ranked.counts[:, None] > 1, ranked.ranks, ranked.ranks + 0.5)
        places *= (last / np.maximum(ranked.counts - 1, 1))[:, None]
        missing = np.isnan(block)
        places[missing] = 0
        below = places.astype(int)
        values = self.quantiles_[below] + (places - below) * np.diff(self.quantiles_, append=0)[below] * (below < last)
        values[missing] = np.nan
        return values


class RankNormalizer(Step):
    """Replace each value by its rank within the sample, as a share of the genes that the sample has.

    Any rising change of a sample's values leaves its ranks as they are, so a model on ranks takes a single sample
    from another platform: counts, TPM or array logs. Ties share their mean rank. If genes are absent, the ranks are
    moved to where the others stood among all genes in training, so a panel of mostly high genes is not pulled down.

    Attributes
    ----------
    mean_, sd_
        The mean and SD of each gene's rank in the training samples.

    References
    ----------
    Warnat, Eils and Brors (2005), Cross-platform analysis of cancer microarray data improves gene expression based
    classification of phenotypes. BMC Bioinformatics 6, 265. doi:10.1186/1471-2105-6-265

    Examples
    --------
    >>> ec.models.RankNormalizer().fit_transform([[0, 0, 500, 20], [2.5, 3.1, 9.0, 6.2]]).tolist()
    [[0.25, 0.25, 0.875, 0.625], [0.125, 0.375, 0.875, 0.625]]
    """

    name = "normalize_ranks"
    mixes_genes = True
    normalizes_depth = True
    sets_level = True
    any_scale = True
    state: ClassVar = dict.fromkeys(("mean", "sd"), ("gene",))

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        shares = x.map(lambda block: np.concatenate(_by_few_rows(_rank_shares, block)))
        _, self.mean_, variance = gene_moments(shares)
        self.sd_ = np.sqrt(np.nan_to_num(variance))

    def _transform(self, block: np.ndarray) -> np.ndarray:
        shares, known = np.concatenate(_by_few_rows(_rank_shares, block)), ~np.isnan(self.mean_)
        present = ~np.isnan(block) & known
        partial = np.flatnonzero((present != known).any(axis=1) & present.any(axis=1))
        if not len(partial):
            return shares
        # Three points stand for the ranks that a gene takes in training.
        points = (self.mean_[:, None] + self.sd_[:, None] * THREE_POINTS).ravel()
        order = np.argsort(points)[: 3 * known.sum()]
        for row in partial:
            places = np.flatnonzero(present[row, order // 3])
            among_present, among_all = (np.arange(len(places)) + 0.5) / len(places), (places + 0.5) / len(order)
            shares[row] = np.interp(shares[row], among_present, among_all)
        return shares


def _rank_shares(block: np.ndarray) -> np.ndarray:
    ranked = rank_rows(block)
    return (ranked.ranks + 0.5) / np.maximum(ranked.counts, 1)[:, None]


def _by_few_rows(function: Callable[[np.ndarray], np.ndarray], block: np.ndarray) -> list[np.ndarray]:
    """Work on threads, in parts whose many temporary arrays stay in the cache."""
    return map_rows(function, block, _RANKED_VALUES // block.shape[1])


def _quantile_sums(block: np.ndarray) -> np.ndarray:
    """Sum the samples' quantiles; the last number counts the samples."""
    ordered, counts = np.sort(block, axis=1), np.count_nonzero(~np.isnan(block), axis=1)
    if (short := counts < block.shape[1]).any():
        ordered[short] = row_quantiles(ordered[short], counts[short], np.linspace(0, 1, block.shape[1]))
    return np.append(np.nansum(ordered, axis=0), np.count_nonzero(counts))


class ChipRescaler(Step):
    """Multiply each chip so that its overall brightness is that of a baseline, as Golub et al. did.

    A chip's linear intensities are regressed on the baseline's, over the genes that both express, and divided by the
    slope.

    Parameters
    ----------
    baseline
        ``"mean"`` of the training samples, or the ``"first"`` of them, whose values a saved model then holds.
    min_value
        A gene counts as expressed above this. It stands in for the scanner's "present" call.

    Attributes
    ----------
    baseline_
        The baseline's value of each gene.

    Examples
    --------
    >>> values = ec.datasets.golub_initial().X
    >>> step = ec.models.ChipRescaler("first").fit(values)
    >>> bool(abs(step.transform(2 * values[:1]) - values[:1]).max() < 1e-6)
    True
    """

    name = "rescale_chips"
    sets_level = True
    mixes_genes = True
    state: ClassVar = {"baseline": ("gene",)}

    def __init__(self, baseline: str = "mean", *, min_value: float = 0) -> None:
        self.baseline = baseline
        self.min_value = min_value

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        check_choice("baseline", self.baseline, ("mean", "first"))
        self.baseline_ = x.head()[0].copy() if self.baseline == "first" else gene_moments(x).mean

    def _transform(self, block: np.ndarray) -> np.ndarray:
        used = (block > self.min_value) & (self.baseline_ > self.min_value)
        counts = used.sum(axis=1, keepdims=True)
        baseline = np.where(used, self.baseline_, 0)
        with np.errstate(invalid="ignore", divide="ignore"):
            baseline = used * (baseline - baseline.sum(axis=1, keepdims=True) / counts)
            slopes = ((baseline * np.where(used, block, 0)).sum(axis=1) / np.square(baseline).sum(axis=1))[:, None]
        if (unfit := ~(slopes > 0) | (counts < _MIN_REGRESSED)).any():
            raise CellError(
                "A chip cannot be rescaled unless its expressed genes rise with those of the baseline ({where}). "
                "The step needs linear intensities; leave the chip out, or lower min_value.",
                unfit,
            )
        return block / slopes


class Imputer(Step):
    """Fill in missing values from what the training samples show. Genes without any training value are dropped.

    Parameters
    ----------
    method
        The gene's ``"mean"`` or ``"median"``; or ``"svd"``, which adds to the mean what the sample's other genes
        predict, through the leading components of the training samples.
    n_components
        The number of those components.

    Attributes
    ----------
    fill_
        Each gene's mean or median.
    loadings_
        (component, gene): how each gene follows each component.

    Examples
    --------
    >>> adata = ec.datasets.simulate(missing=0.05)
    >>> ec.tl.vote(adata, "group", 20, recipe=ec.Recipe([ec.models.Imputer("svd")]), cv=5, n_perms=0)
    """

    name = "impute"
    state: ClassVar = {"fill": ("gene",), "loadings": ("component", "gene"), "noise": ()}

    def __init__(self, method: str = "mean", *, n_components: int = 10) -> None:
        self.method = method
        self.n_components = n_components

    @property
    def mixes_genes(self) -> bool:  # type: ignore[override]
        """Only the components look across genes."""
        return self.method == "svd"

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        check_choice("method", self.method, ("mean", "median", "svd"))
        if self.method == "median":
            ordered = np.sort(x.dense(copies=2), axis=0).T
            self.fill_ = row_quantiles(ordered, np.count_nonzero(~np.isnan(ordered), axis=1), np.array([0.5]))[:, 0]
        else:
            self.fill_ = gene_moments(x).mean
        if np.isnan(self.fill_).all():
            raise ValueError("There are no values to impute from: all are missing.")
        self.loadings_, self.noise_ = np.empty((0, x.shape[1])), 0.0
        if self.method == "svd":
            self._fit_components(np.nan_to_num(x.dense(copies=3) - self.fill_))

    def _fit_components(self, centred: np.ndarray) -> None:
        """Fit probabilistic PCA on the smaller of the two Gram matrices."""
        wide = centred.shape[0] <= centred.shape[1]
        sizes, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
        kept = min(check_count("n_components", self.n_components), max(len(sizes) - 2, 0))
        leading = vectors[:, len(sizes) - kept :].T
        loadings = leading @ centred if wide else leading * np.sqrt(sizes[len(sizes) - kept :, None].clip(0))
        self.loadings_ = loadings / np.sqrt(len(centred))
        self.noise_ = max(sizes[: len(sizes) - kept].sum(), 1e-9 * sizes.sum(), np.finfo(float).tiny) / centred.size

    def _apply(self, x: Matrix, obs: pd.DataFrame | None) -> Matrix:
        return x.map(self._transform).take(columns=~np.isnan(self.fill_))

    def _transform(self, block: np.ndarray) -> np.ndarray:
        missing = np.isnan(block)
        filled = np.where(missing, self.fill_, block)
        if len(self.loadings_):
            gram = self.loadings_ @ self.loadings_.T + self.noise_ * np.eye(len(self.loadings_))
            for row in np.flatnonzero(missing.any(axis=1)):
                unseen = self.loadings_[:, missing[row]]
                evidence = self.loadings_ @ np.nan_to_num(block[row] - self.fill_)
                filled[row, missing[row]] += np.linalg.solve(gram - unseen @ unseen.T, evidence) @ unseen
        return filled

    def _genes_out(self, genes: pd.Index) -> pd.Index:
        return genes[~np.isnan(self.fill_)]
