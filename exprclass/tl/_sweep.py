"""Accuracy by gene count and model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from anndata import AnnData

from .._core.messages import listed
from .._core.options import check_counts, check_range
from .._store.docs import documented
from .._store.reading.expression import labelled
from .._store.reading.inputs import Mask
from .._store.run import Run, SeedLike
from ..models._classifiers.base import StackedClassifier
from ..models._classifiers.choice import ModelLike, as_classifier, model_name
from ..models._classifiers.foreign import declared
from ..models._recipe import RecipeLike
from ..models._validation.driver import Validation
from ..models._validation.folds import CVLike
from ._classify import Strategy
from ._training.curves import OPTIMISTIC, curve, curve_line, majority_baseline
from ._training.guarded import Options, guarded

_NEEDS = ("comparable", "logs", "centered")


@documented
def sweep(
    adata: AnnData,
    groupby: str,
    model: ModelLike | Sequence[ModelLike] = "vote",
    n_genes: Sequence[int] | None = None,
    *,
    strategy: Strategy | None = None,
    min_strength: float = 0.3,
    recipe: RecipeLike = None,
    train: Mask = None,
    cv: CVLike = "auto",
    cv_groups: str | None = "auto",
    n_repeats: int = 1,
    allow_leak: bool = False,
    fixed_genes: bool = False,
    groups: Sequence[Any] | None = None,
    layer: str | None = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    key_added: str = "sweep",
    rng: SeedLike = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Cross-validate one or several models at several gene counts, all on the same folds.

    Each point is what :func:`classify` would give for the training samples, with calls by `min_strength`; a model
    that is recentred takes its offsets from the curve's own decision values. Held-out samples are not looked at.
    The best point is optimistic, as these samples picked it: ``n_genes="auto"`` in :func:`classify` tests that too.

    Parameters
    ----------
    model
        What :func:`classify` takes, a list of those, or a dict that names them.
    n_genes
        The counts of genes for each binary problem. By default 5, 10, 20, 50, ... 1,000, as far as there are genes.
    strategy
        For more than two classes: ``"one_vs_all"`` or ``"all_pairs"``. None leaves each model's own.

    Returns
    -------
    None, or the copy. Writes ``uns[key]``. The result has `accuracy` and `balanced_accuracy` (of the winners),
    `call_rate`, `accuracy_called` and `median_strength`, by `n_genes`; for a list or dict, by `model` and `n_genes`.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=3)
    >>> ec.tl.sweep(adata, "group", ["vote", "svm"], n_genes=[4, 20, 100], cv=5, rng=0)
    >>> ec.get.result(adata, "sweep")["accuracy"].dims
    ('model', 'n_genes')
    """
    run = Run("tl.sweep", locals())
    min_strength = check_range("min_strength", min_strength, 0, np.inf)
    if cv is None:
        raise ValueError("A sweep consists of cross-validations, so it cannot take cv=None.")
    several = isinstance(model, list | tuple | Mapping) and set(map(str, model)) != {"class", "params"}
    models = _named(model if several else [model], strategy)
    data = labelled(
        adata,
        groupby,
        run=run,
        groups=groups,
        train=train,
        predict=True,
        min_size=3,
        recipe=recipe,
        layer=layer,
        mask_obs=mask_obs,
        mask_var=mask_var,
        needs=max((declared(each).needs for each in models.values()), key=_NEEDS.index),
    )
    options = Options(
        cv=cv, cv_groups=cv_groups, n_repeats=n_repeats, allow_leak=allow_leak, fixed_genes=fixed_genes, n_jobs=n_jobs
    )
    classifiers = list(models.values())
    study = guarded(run, data, classifiers[0], options, held_out=False)
    first, labels, folds = study.validation, study.labels, study.folds()
    validations = [replace(first, model=each._for_call(data.groups, run.seed)) for each in classifiers]
    counts = _counts(first, labels, n_genes)
    decisions = np.concatenate([each.sweep(labels[None], folds, counts, clip=True) for each in validations])
    curves = [curve(each, labels, own, folds, min_strength) for each, own in zip(validations, decisions, strict=True)]
    result = xr.Dataset(
        {name: (("model", "n_genes"), np.stack([metrics[name] for metrics in curves])) for name in curves[0]},
        {"model": np.array(list(models), dtype=object), "n_genes": counts},
        {
            "cv": first.splitter.describe(len(labels)),
            "majority_baseline": majority_baseline(labels, folds),
            "min_strength": min_strength,
            "models": list(models),
        },
    )
    lines = [
        f"Cross-validated ({result.attrs['cv']}; largest class: {result.attrs['majority_baseline']:.0%}).",
        *(curve_line(name, counts, metrics["accuracy"]) for name, metrics in zip(models, curves, strict=True)),
        OPTIMISTIC,
    ]
    result = result if several else result.isel(model=0, drop=True)
    return run.store(result, "\n  ".join(lines))


def _named(models: Sequence[Any] | Mapping[Any, Any], strategy: str | None) -> dict[str, StackedClassifier]:
    if not models:
        raise ValueError("model names no model. Give at least one, such as 'vote'.")
    given = models.values() if isinstance(models, Mapping) else models
    classifiers = [as_classifier(model, strategy=strategy) for model in given]
    names = [str(name) for name in models] if isinstance(models, Mapping) else list(map(model_name, classifiers))
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"Several models would be called {listed(repeated)}. Name them: model={{'name': model, ...}}.")
    return dict(zip(names, classifiers, strict=True))


def _counts(validation: Validation, labels: np.ndarray, n_genes: Sequence[int] | None) -> list[int]:
    if n_genes is None:
        return validation.gene_counts(labels)
    counts = check_counts("Each of n_genes", n_genes)
    if counts[-1] > (available := validation.prepared(labels).values.shape[1]):
        raise ValueError(
            f"n_genes asks for {counts[-1]:,} genes, and there are {available:,} after any mask and filter. Lower it."
        )
    return counts
