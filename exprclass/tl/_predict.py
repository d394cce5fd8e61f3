"""Apply a frozen model to new samples."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._core.options import check_range
from .._core.padding import padded
from .._store.calls import calls_columns, calls_dataset, calls_summary
from .._store.docs import documented
from .._store.expression import Expression, expression
from .._store.inputs import Mask, categories, column
from .._store.run import Run
from ..models._predictor import adaptation as _adaptation
from ..models._predictor import prediction as _prediction
from ..models._predictor.matching import as_names
from ..models._predictor.predictor import Predictor
from ..models._predictor.screening import MIN_COVERAGE, Screening, SkipChecks
from ._shared.leaks import class_in_combat


@documented
def predict(
    adata: AnnData,
    model: Predictor,
    *,
    reference: AnnData | Mask = None,
    groupby: str | None = None,
    gene_names: str | None = None,
    min_strength: float | None = None,
    min_coverage: float = MIN_COVERAGE,
    skip_checks: SkipChecks = (),
    layer: str | None = None,
    mask_obs: Mask = None,
    key_added: str = "predict",
    copy: bool = False,
) -> AnnData | None:
    """Call new samples with a frozen model, after checking that they are fit for it.

    Pass the values as they were when the model was trained: it applies its own recipe, with frozen parameters, so a
    sample gets the same answer alone or in a cohort. Genes are matched by name, without Ensembl's version suffixes
    if need be. Too many absent genes, data on another scale, and a model that failed its permutation test are
    refused. A single sample that fails a check gets no call, and a reason. Training samples are recognised by their
    values, and kept out of the performance figures.

    Parameters
    ----------
    model
        From :func:`exprclass.get.model`, :func:`exprclass.read` or :func:`exprclass.datasets.gene70`.
    reference
        For another lab or platform: at least 10 of its samples, as an AnnData or as a mask of `adata`. Offsets move
        their mean of each gene onto the training mean, and replace any batch step. This assumes that they have the
        training mix of classes. ``ec.get.model(adata, key)`` then gives the model with the offsets.
    groupby
        The column of ``obs`` with the true classes, which only score the calls. By default the one that the model
        was trained on, if it is there.
    gene_names
        The column of ``var`` that holds the model's gene names, if the index does not.
    min_strength
        Use this instead of the model's own.
    min_coverage
        The share of the model's weight that must be on genes that have a value. The others abstain.
    skip_checks
        Any of ``"verdict"`` (the permutation test), ``"scale"``, ``"identity"`` and ``"distance"``; True for all.

    Returns
    -------
    None, or the copy. Writes ``obs[key]`` (the call; missing for none), ``obs[key + "_strength"]``,
    ``obs[key + "_role"]`` ("held_out", or "training" for a recognised sample) and ``uns[key]``. Beside the variables
    of :func:`classify`, the result has by sample `coverage`, `identity` (below 36 the values do not fit their genes)
    and `distance` (from the nearest class, in units of a typical training sample's; above 2.5 is too far), each NaN
    where it could not be measured. With offsets it has `unadjusted_call` and `changed`.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> old, new = adata[adata.obs["train"]].copy(), adata[~adata.obs["train"]].copy()
    >>> ec.tl.vote(old, "group", 20, rng=0)
    >>> ec.tl.predict(new, ec.get.model(old, "vote"))
    >>> int(ec.get.performance(new, "predict").loc["held_out", "n_wrong"])
    0
    """
    run = Run("tl.predict", locals())
    if not isinstance(model, Predictor):
        raise TypeError(
            f"model must be a frozen model, not a {type(model).__name__}. Take one from a result with "
            "ec.get.model(adata, key), or from a file with ec.read(path)."
        )
    if min_strength is not None:
        model = replace(model, min_strength=check_range("min_strength", min_strength, 0, np.inf))
    if groupby is None and model.groupby in adata.obs and model.groupby != run.key:
        groupby = run.params["groupby"] = model.groupby
    if groupby is not None and (covariate := class_in_combat(run)) is not None:
        raise ValueError(
            f"These values were corrected by ComBat with {covariate!r} as a covariate, so each sample's class has "
            "leaked into its own values. Predict from the uncorrected values; for another lab, see reference=."
        )

    data = _values(adata, gene_names, layer, mask_obs)
    warnings: list[str] = []
    if reference is not None:
        source, rows = (reference, None) if isinstance(reference, AnnData) else (adata, reference)
        cohort = _values(source, gene_names, layer, rows)
        model, warnings = _adaptation.adapt(Screening(model, cohort.x, min_coverage, skip_checks, source.var))
    needed = adata.obs.columns.intersection(model._obs_columns)
    obs = adata.obs.loc[data.rows, needed] if len(needed) else None
    found = _prediction.predict(Screening(model, data.x, min_coverage, skip_checks, adata.var), obs, data.applied)

    role = np.where(found.in_training, "training", "held_out")
    truth = _truth(adata, groupby, model.groups)[data.rows]
    result = calls_dataset(adata.obs_names, data.rows, found.decided, model, role, truth, found.refused)
    figures = {name: padded(values, data.rows) for name, values in found.figures.items()}
    result.update({name: xr.Variable("sample", values, fastpath=True) for name, values in figures.items()})
    summary = "\n  ".join([*calls_summary(result), *found.notes, *warnings])
    columns = calls_columns(result, _dtype(adata, groupby, model.groups))
    return run.store(result, summary, obs=columns, model=model.to_dataset())


def _values(adata: AnnData, gene_names: str | None, layer: str | None, rows: Mask) -> Expression:
    # Whether counts are right is for the model's checks to say, sample by sample.
    data = expression(adata, layer=layer, mask_obs=rows, allow_counts=True)
    if gene_names is None:
        return data
    names = pd.Index(as_names(column(adata, gene_names, "var")), dtype=object)
    return replace(data, x=replace(data.x, genes=names))


def _truth(adata: AnnData, groupby: str | None, groups: np.ndarray) -> np.ndarray:
    """Give the known classes, in the model's own type where the text is the same."""
    if groupby is None:
        return np.full(adata.n_obs, np.nan, dtype=object)
    classes, own = categories(adata, groupby), {str(group): group for group in groups.tolist()}
    levels = [own.get(str(level), level) for level in classes.categories.tolist()]
    # A file cannot hold text and numbers in one variable, and a class that the model lacks is not scored anyway.
    levels = [str(level) if groups.dtype == object else np.nan if isinstance(level, str) else level for level in levels]
    return np.array([*levels, np.nan], dtype=object)[classes.codes]


def _dtype(adata: AnnData, groupby: str | None, groups: np.ndarray) -> pd.CategoricalDtype | None:
    """Give the calls the categories of the true classes if those can hold them, so that the columns compare."""
    dtype = None if groupby is None else categories(adata, groupby).dtype
    return dtype if dtype is not None and set(groups.tolist()) <= set(dtype.categories.tolist()) else None
