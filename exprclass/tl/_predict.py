"""Apply a frozen model to new samples."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._core.options import check_range
from .._core.positions import padded
from .._store.docs import documented
from .._store.predictions.calls import calls_columns, calls_dataset, calls_summary, probability_lines
from .._store.reading.expression import Expression, expression, without_genes
from .._store.reading.inputs import Mask, categories, column, mask
from .._store.run import Run
from ..models._identifiers import as_names
from ..models._predictor import prediction
from ..models._predictor.checks.screening import Screening, SkipChecks
from ..models._predictor.predictor import Predictor
from ..models._predictor.transfer.adaptation import adapt, adapt_if_needed
from ..models._risk.cox import RidgeCox
from ..models._validation.probabilities import class_shares
from ._guards.leaks import class_in_combat
from ._training.risk_results import new_patients, risk_lines


@documented
def predict(
    adata: AnnData,
    model: Predictor,
    *,
    reference: AnnData | Mask = "auto",
    groupby: str | None = None,
    gene_names: str | None = None,
    min_strength: float | None = None,
    prevalence: Mapping[Any, float] | None = None,
    min_coverage: float | None = None,
    skip_checks: SkipChecks = (),
    layer: str | None = None,
    mask_obs: Mask = None,
    key_added: str = "predict",
    copy: bool = False,
) -> AnnData | None:
    """Call new samples with a frozen model, after checking that they are fit for it.

    Pass the values as they were when the model was trained: it applies its own recipe, with frozen parameters. Genes
    are matched by name or, across platforms, by the symbols, Entrez ids or Ensembl ids in ``var``. Too many absent
    genes, data on another scale, and a model that failed its permutation test are refused. A single sample that fails
    a check, or is unlike the class that wins, gets no call, and a reason. Training samples are recognised by their
    values, and kept out of the metrics.

    Parameters
    ----------
    model
        From :func:`exprclass.get.model`, :func:`exprclass.read`, :func:`exprclass.datasets.gene70` or
        :meth:`exprclass.models.NearestCentroids.published`.
    reference
        For another lab or platform: at least 10 of its samples, as an AnnData or as a mask of `adata`. Their mix of
        classes is estimated, and each gene is moved to where the training classes would put it in that mix. That
        replaces any batch step. ``ec.get.model(adata, key)`` then gives the model with the offsets, for single samples.
        With ``"auto"`` the samples are their own reference if they are arrays for a model of counts or the reverse,
        if they were centred on themselves and have another mix of classes, or if published centroids need centring.
        None never uses a reference.
    groupby
        The column of ``obs`` with the true classes, which only score the calls. By default the one that the model
        was trained on, if it is there.
    gene_names
        The column of ``var`` that holds the model's gene names, if the index does not.
    min_strength
        Call by this strength instead of by the model's own rule.
    prevalence
        The shares of the classes among these samples, as in ``{"tumour": 0.05}``. They change the probabilities, and
        not the calls.
    min_coverage
        The share of the model's weight that must be on genes that have a value. The others abstain. By default 75%,
        or 50% with a reference; a model of many genes needs only 100 of them.
    skip_checks
        Any of ``"verdict"`` (the permutation test), ``"scale"``, ``"identity"``, ``"distance"``, ``"similarity"`` and
        ``"mix"``; True for all.

    Returns
    -------
    None, or the copy. Writes ``obs[key]`` (the call; missing for none), ``obs[key + "_strength"]``,
    ``obs[key + "_role"]`` ("held_out", or "training" for a recognised sample) and ``uns[key]``. Beside the variables
    of :func:`classify`, the result has by sample `coverage`, `identity` (about 5 if the values are shuffled among the
    genes), `distance` (from the nearest class, in units of a typical training sample's; above 2.5 is too far) and
    `similarity` (the cosine with the winner's centre), each NaN where it could not be measured. With offsets it has
    `unadjusted_call` and `changed`.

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
    found = predicted(
        run,
        model,
        reference=reference,
        groupby=groupby,
        gene_names=gene_names,
        min_strength=min_strength,
        prevalence=prevalence,
        min_coverage=min_coverage,
        skip_checks=skip_checks,
        layer=layer,
        mask_obs=mask_obs,
    )
    columns = calls_columns(found.result, _dtype(adata, run.params["groupby"], model.groups))
    return run.store(found.result, "\n  ".join(found.lines), obs=columns, model=found.model.to_dataset())


class Predicted(NamedTuple):
    """What `predict` stores."""

    result: xr.Dataset
    lines: list[str]
    model: Predictor
    """With any offsets."""


def predicted(
    run: Run,
    model: Predictor,
    *,
    reference: AnnData | Mask = "auto",
    groupby: str | None = None,
    gene_names: str | None = None,
    min_strength: float | None = None,
    prevalence: Mapping[Any, float] | None = None,
    min_coverage: float | None = None,
    skip_checks: SkipChecks = (),
    layer: str | None = None,
    mask_obs: Mask = None,
) -> Predicted:
    """Do all of `predict` for the run's object, but store nothing."""
    adata = run.adata
    if not isinstance(model, Predictor):
        raise TypeError(
            f"model must be a frozen model, not a {type(model).__name__}. Take one from a result with "
            "ec.get.model(adata, key), or from a file with ec.read(path)."
        )
    if min_strength is not None:
        model = replace(model, min_strength=check_range("min_strength", min_strength, 0, np.inf), max_error=None)
    if prevalence is not None:
        if model.calibration is None:
            raise ValueError("prevalence= changes probabilities, and this model gives none. Leave it out.")
        model = replace(model, prevalence=class_shares(prevalence, model.groups))
    if groupby is None and model.groupby in adata.obs and model.groupby != run.key:
        groupby = run.params["groupby"] = model.groupby
    if groupby is not None and (covariate := class_in_combat(run)) is not None:
        raise ValueError(
            f"These values were corrected by ComBat with {covariate!r} as a covariate, so each sample's class has "
            "leaked into its own values. Predict from the uncorrected values; for another lab, see reference=."
        )

    data = (
        _values(adata, gene_names, layer, mask_obs)
        if model._needs_genes
        else without_genes(adata, mask(adata, mask_obs, "mask_obs"))
    )
    screening = Screening(model, data.x, min_coverage, skip_checks, adata.var)
    adjustments: list[str] = []
    if isinstance(reference, str) and reference == "auto":
        model, adjustments = adapt_if_needed(screening)
    elif reference is not None:
        source, rows = (reference, None) if isinstance(reference, AnnData) else (adata, reference)
        model, adjustments = adapt(replace(screening, x=_values(source, gene_names, layer, rows).x, var=source.var))
    table: pd.DataFrame = adata.obs
    needed = table.columns.intersection(model._obs_columns)
    obs = table.loc[data.rows, needed] if len(needed) else None
    found = prediction.predict(replace(screening, model=model), obs, list(data.applied))
    run.notes += found.caveats

    role = np.where(found.in_training, "training", "held_out")
    truth = _truth(adata, groupby, model.groups)[data.rows]
    result = calls_dataset(adata.obs_names, data.rows, found.decided, model, role, truth, found.refused)
    checks = {name: padded(values, data.rows) for name, values in found.checks.items()}
    result.update({name: xr.Variable("sample", values, fastpath=True) for name, values in checks.items()})
    if isinstance(model.estimator, RidgeCox):
        lines = risk_lines(result := new_patients(run, result, model))
    else:
        lines = calls_summary(result)
    return Predicted(result, [*lines, *adjustments, *found.notes, *probability_lines(model)], model)


def _values(adata: AnnData, gene_names: str | None, layer: str | None, rows: Mask) -> Expression:
    # Whether counts are right is for the model's checks to say, sample by sample.
    data = expression(adata, layer=layer, mask_obs=rows, needs="counts")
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
