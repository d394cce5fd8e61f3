"""Batch correction, normalisation between samples and imputation, applied to the object's own values."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from anndata import AnnData

from .._store.docs import documented
from .._store.preprocess import preprocess
from .._store.reading.expression import expression
from .._store.run import Run
from ..models._steps.batches import BatchCenter
from ..models._steps.combat import InSampleComBat
from ..models._steps.normalizers import ChipRescaler, Imputer, QuantileNormalizer


@documented
def combat(
    adata: AnnData,
    batch: str,
    *,
    covariates: str | Sequence[str] | None = None,
    reference_batch: str | None = None,
    mean_only: bool = False,
    layer: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Remove batch effects from log values by ComBat (Johnson et al. 2007), as ``sva::ComBat`` does.

    This is for exploring. To predict, put :class:`~exprclass.models.ComBat` in the tool's ``recipe=``: a class that
    was a covariate here has shaped every sample's values, and cross-validating it is refused.

    Parameters
    ----------
    batch
        The column of ``obs`` that holds the batches.
    covariates
        Columns of ``obs`` whose effects are to be kept. A numeric column is a slope; any other is a factor.
        One that is confounded with the batches is refused.
    reference_batch
        Leave this batch as it is, and move the others onto it.
    mean_only
        Correct shifts, not scales. A batch of one sample has no scale, and turns this on.

    Returns
    -------
    None, or the copy. Replaces ``X`` or the layer. A gene that is constant within a batch, or has too few values
    there, stays as it is; the log counts them.

    References
    ----------
    Johnson, Li and Rabinovic (2007), Adjusting batch effects in microarray expression data using empirical Bayes
    methods. Biostatistics 8, 118-127.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_batches=3)
    >>> ec.pp.combat(adata, "batch")
    """
    run = Run("pp.combat", locals())
    step = InSampleComBat(batch, covariates=covariates, reference_batch=reference_batch, mean_only=mean_only)
    return preprocess(run, step, layer)


@documented
def center_batches(
    adata: AnnData, batch: str, *, reference_batch: str | None = None, layer: str | None = None, copy: bool = False
) -> AnnData | None:
    """Move each batch's mean of each gene onto a common mean. Every batch must have the same mix of classes.

    Parameters
    ----------
    batch
        The column of ``obs`` that holds the batches. Each needs at least two samples.
    reference_batch
        Leave this batch as it is, and move the others onto it. By default all move onto the overall mean.

    Returns
    -------
    None, or the copy. Replaces ``X`` or the layer.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_batches=2)
    >>> ec.pp.center_batches(adata, "batch")
    >>> means = adata.to_df().groupby(adata.obs["batch"], observed=True).mean()
    >>> bool(means.std().max() < 1e-9)
    True
    """
    return preprocess(Run("pp.center_batches", locals()), BatchCenter(batch, reference_batch=reference_batch), layer)


@documented
def normalize_quantiles(
    adata: AnnData,
    *,
    reference: AnnData | Sequence[float] | np.ndarray | None = None,
    layer: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Give every sample the same distribution of values, as ``limma::normalizeQuantiles`` does.

    Parameters
    ----------
    reference
        The distribution to give them: that of another object's ``X``, such as the training set, or a list of values.
        By default the mean of the samples' own quantiles.

    Returns
    -------
    None, or the copy. Replaces ``X`` or the layer.

    References
    ----------
    Bolstad, Irizarry, Åstrand and Speed (2003), A comparison of normalization methods for high density
    oligonucleotide array data based on variance and bias. Bioinformatics 19, 185-193.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> new = adata[:1].copy()
    >>> ec.pp.normalize_quantiles(adata)
    >>> ec.pp.normalize_quantiles(new, reference=adata)
    >>> bool(abs(new.X - adata.X[:1]).max() < 1e-9)
    True
    """
    run = Run("pp.normalize_quantiles", locals())
    if isinstance(reference, AnnData):
        learned = QuantileNormalizer()
        learned._fit(expression(reference, needs="counts").x, None, None)
        reference = learned.quantiles_
    return preprocess(run, QuantileNormalizer(reference), layer)


@documented
def rescale_chips(
    adata: AnnData,
    *,
    baseline: Literal["mean", "first"] = "mean",
    min_value: float = 0,
    layer: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Divide each chip's linear intensities by the slope of their regression on a baseline, as Golub et al. did.

    Parameters
    ----------
    baseline
        The ``"mean"`` of the samples, or the ``"first"`` of them.
    min_value
        The regression uses the genes above this in both the chip and the baseline.

    Returns
    -------
    None, or the copy. Replaces ``X`` or the layer.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.pp.rescale_chips(adata, min_value=100)
    """
    return preprocess(Run("pp.rescale_chips", locals()), ChipRescaler(baseline, min_value=min_value), layer)


@documented
def impute(
    adata: AnnData,
    *,
    method: Literal["mean", "median", "svd"] = "mean",
    n_components: int = 10,
    layer: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Fill in missing values. The tools of exprclass do not need this; other libraries may.

    Parameters
    ----------
    method
        The gene's ``"mean"`` or ``"median"``; or ``"svd"``, which adds to the mean what the sample's other genes
        predict, through the leading components.
    n_components
        The number of those components.

    Returns
    -------
    None, or the copy. Replaces ``X`` or the layer, and drops the genes that have no value in any sample.

    Examples
    --------
    >>> adata = ec.datasets.simulate(missing=0.05)
    >>> ec.pp.impute(adata)
    >>> int(adata.to_df().isna().sum().sum())
    0
    """
    return preprocess(Run("pp.impute", locals()), Imputer(method, n_components=n_components), layer)
