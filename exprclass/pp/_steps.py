"""A recipe, or one of its basic steps, applied to the object's own values."""

from typing import Literal

from anndata import AnnData

from .._store.docs import documented
from .._store.preprocess import preprocess
from .._store.run import Run
from ..models._recipe import RecipeLike
from ..models._steps.basic import Clip, Log, LowCountFilter, Standardize, VariationFilter
from ..models._steps.depth import DepthNormalizer, SizeFactorNormalizer


@documented
def recipe(adata: AnnData, recipe: RecipeLike, *, layer: str | None = None, copy: bool = False) -> AnnData | None:
    """Apply a recipe to all samples, for exploring. To predict, pass it to the tool as ``recipe=`` instead.

    Parameters
    ----------
    recipe
        ``"golub1999"``, ``"counts"`` or a :class:`~exprclass.Recipe`. The empty ``ec.Recipe()`` changes nothing,
        and records that the values are to be taken as they are from now on, whatever they look like.

    Returns
    -------
    None, or the copy. Replaces ``X`` or the layer, and drops the genes that are filtered out.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.pp.recipe(adata, "golub1999")
    >>> float(adata.X.min())
    2.0
    """
    return preprocess(Run("pp.recipe", locals()), recipe, layer)


@documented
def clip(
    adata: AnnData, low: float | None = 100, high: float | None = 16000, *, layer: str | None = None, copy: bool = False
) -> AnnData | None:
    """Raise values below a floor and lower those above a ceiling.

    Parameters
    ----------
    low, high
        The floor and the ceiling; None for no limit. Limits that put over 95% of the values on one are refused.

    Returns
    -------
    None, or the copy. Replaces ``X`` or the layer.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.pp.clip(adata, 100, 16000)
    >>> float(adata.X.max())
    16000.0
    """
    return preprocess(Run("pp.clip", locals()), Clip(low, high), layer)


@documented
def filter_variation(
    adata: AnnData,
    *,
    min_fold: float | None = 5,
    min_delta: float = 500,
    inclusive: bool = False,
    layer: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Keep the genes that vary enough between samples, on a linear scale.

    Parameters
    ----------
    min_fold
        The maximum over the minimum must exceed this; None for no such test, which log values need.
    min_delta
        The maximum minus the minimum must exceed this.
    inclusive
        Also keep a gene that just reaches a limit, as GenePattern's PreprocessDataset does.

    Returns
    -------
    None, or the copy. Drops genes from ``var``, ``X`` and every layer.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.pp.filter_variation(adata, min_fold=10)
    >>> adata.n_vars < 5000
    True
    """
    return preprocess(Run("pp.filter_variation", locals()), VariationFilter(min_fold, min_delta, inclusive), layer)


@documented
def filter_low_counts(
    adata: AnnData,
    *,
    min_count: float = 10,
    min_fraction: float = 0.1,
    min_samples: int | None = 2,
    layer: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Keep the genes with enough reads in enough samples. Call it on the raw counts.

    Parameters
    ----------
    min_count
        The reads that a gene needs in a sample.
    min_fraction
        The share of samples in which it needs them.
    min_samples
        So many samples are enough if they have five times the mean count of the others, which keeps the markers of
        a small class. None for no such exception.

    Returns
    -------
    None, or the copy. Drops genes from ``var``, ``X`` and every layer.

    Examples
    --------
    >>> adata = ec.datasets.simulate(counts=True)
    >>> ec.pp.filter_low_counts(adata, min_count=20)
    """
    return preprocess(
        Run("pp.filter_low_counts", locals()), LowCountFilter(min_count, min_fraction, min_samples), layer
    )


@documented
def log(
    adata: AnnData, base: float = 10, *, offset: float = 0, layer: str | None = None, copy: bool = False
) -> AnnData | None:
    """Take logarithms. Raw counts are divided by size factors first, and a second log is not taken.

    Parameters
    ----------
    base
        The base.
    offset
        Added first: 1 for normalised counts.

    Returns
    -------
    None, or the copy. Replaces ``X`` or the layer. For ``X`` it writes the base to ``uns["log1p"]``, for scanpy.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.pp.log(adata, 2)
    """
    return preprocess(Run("pp.log", locals()), Log(base, offset), layer)


@documented
def standardize(
    adata: AnnData, *, axis: Literal["var", "obs"] = "var", layer: str | None = None, copy: bool = False
) -> AnnData | None:
    """Give each gene, or each sample, mean 0 and sample SD 1. Predictors do this for genes themselves.

    Parameters
    ----------
    axis
        ``"var"`` for genes, ``"obs"`` for samples.

    Returns
    -------
    None, or the copy. Replaces ``X`` or the layer.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> ec.pp.standardize(adata)
    >>> round(float(adata.X[:, 0].std(ddof=1)), 6)
    1.0
    """
    return preprocess(Run("pp.standardize", locals()), Standardize(axis), layer)


@documented
def normalize_depth(
    adata: AnnData, *, total: float = 1e6, layer: str | None = None, copy: bool = False
) -> AnnData | None:
    """Scale each sample's counts to a common total.

    Parameters
    ----------
    total
        The total: a million gives counts per million.

    Returns
    -------
    None, or the copy. Replaces ``X`` or the layer.

    Examples
    --------
    >>> adata = ec.datasets.simulate(counts=True)
    >>> ec.pp.normalize_depth(adata)
    >>> round(adata.X[0].sum())
    1000000
    """
    return preprocess(Run("pp.normalize_depth", locals()), DepthNormalizer(total), layer)


@documented
def normalize_size_factors(adata: AnnData, *, layer: str | None = None, copy: bool = False) -> AnnData | None:
    """Divide each sample's counts by its size factor, which gives DESeq2's normalised counts.

    Unlike a total, a size factor is not moved by a few genes that take many of the reads. See
    :class:`~exprclass.models.SizeFactorNormalizer`.

    Returns
    -------
    None, or the copy. Replaces ``X`` or the layer.

    Examples
    --------
    >>> adata = ec.datasets.simulate(counts=True)
    >>> ec.pp.normalize_size_factors(adata)
    """
    return preprocess(Run("pp.normalize_size_factors", locals()), SizeFactorNormalizer(), layer)
