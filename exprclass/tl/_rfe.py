"""Recursive feature elimination."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from anndata import AnnData

from .._core.kernel.extremes import extremes
from .._core.kernel.svm import elimination_counts
from .._core.messages import counted
from .._core.options import check_range
from .._store.docs import documented
from .._store.reading.expression import labelled
from .._store.reading.inputs import Mask
from .._store.run import Run, SeedLike
from ..models._classifiers.svm import LinearSVM
from ..models._recipe import RecipeLike
from ..models._validation.folds import CVLike
from ._training.curves import OPTIMISTIC, curve, curve_line, majority_baseline
from ._training.guarded import Options, guarded


@documented
def rfe(
    adata: AnnData,
    groupby: str,
    *,
    step: float = 0.1,
    C: float = 1.0,
    standardize: bool = True,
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
    key_added: str = "rfe",
    rng: SeedLike = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Rank the genes by recursive elimination with a linear SVM, and test each round (Ramaswamy 2001).

    For each class against the rest, an SVM is fitted, the genes with the smallest absolute weights are dropped, and
    that is repeated down to one gene. The accuracy comes from a whole elimination inside each fold, so it takes as
    many times longer as there are folds; ``cv=None`` only ranks. To predict with such genes, give :func:`classify`
    the model ``ec.models.LinearSVM(n_genes, selection="rfe")``.

    Parameters
    ----------
    step
        The share of the remaining genes that each round drops: rounded down, but at least one gene.
    C, standardize
        As in :class:`~exprclass.models.LinearSVM`.

    Returns
    -------
    None, or the copy. Writes ``var[key]`` (a gene's best rank in any class) and ``uns[key]``. The result has
    ``gene_rank(gene, group)``: 1 for the gene that lasts longest, NaN for one that the recipe or mask left out. Unless
    ``cv=None``, it also has the metrics of :func:`sweep` by `n_genes`, the genes left for each class.

    References
    ----------
    Ramaswamy et al. (2001), Multiclass cancer diagnosis using tumor gene expression signatures. PNAS 98, 15149-15154.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=3)
    >>> ec.tl.rfe(adata, "group", step=0.3, cv=5, rng=0)
    >>> ranks = ec.get.result(adata, "rfe")["gene_rank"].to_pandas()
    >>> adata.var.loc[ranks.idxmin(), "marker_of"].tolist()
    ['A', 'B', 'C']
    """
    run = Run("tl.rfe", locals())
    min_strength = check_range("min_strength", min_strength, 0, np.inf)
    data = labelled(
        adata,
        groupby,
        run=run,
        groups=groups,
        train=train,
        predict=True,
        min_size=2 if cv is None else 3,
        recipe=recipe,
        layer=layer,
        mask_obs=mask_obs,
        mask_var=mask_var,
    )
    options = Options(
        cv=cv, cv_groups=cv_groups, n_repeats=n_repeats, allow_leak=allow_leak, fixed_genes=fixed_genes, n_jobs=n_jobs
    )
    model = LinearSVM(C=C, standardize=standardize, selection="rfe", step=step)
    study = guarded(run, data, model, options, held_out=False)
    validation, labels, folds = study.validation, study.labels, None if cv is None else study.folds()
    prepared = validation.prepared(labels)
    genes = prepared.values.genes
    if not genes.isin(adata.var_names).all():
        raise ValueError("This recipe makes new features, such as principal components, and tl.rfe ranks genes.")
    ranks = model._ranks(prepared, labels, len(data.groups), n_jobs).astype(float)
    by_group = np.broadcast_to(ranks, (len(data.groups), len(genes))).T.copy()
    result = xr.Dataset({"gene_rank": (("gene", "group"), by_group)}, {"gene": genes, "group": data.groups})
    result.attrs["n_varying_genes"] = int(np.less(*extremes(prepared.values, np.ones((1, len(labels)), bool))).sum())
    counts = elimination_counts(len(genes), step)[::-1]
    lines = [f"{counted(len(genes), 'gene')} ranked for {len(data.groups)} classes in {counted(len(counts), 'round')}."]
    if folds is not None:
        metrics = curve(validation, labels, validation.sweep(labels[None], folds, counts)[0], folds, min_strength)
        result = result.assign({name: ("n_genes", values) for name, values in metrics.items()})
        result = result.assign_coords(n_genes=counts).assign_attrs(
            cv=validation.splitter.describe(len(labels)),
            majority_baseline=majority_baseline(labels, folds),
            min_strength=min_strength,
        )
        title = f"Cross-validated ({result.attrs['cv']}; largest class: {result.attrs['majority_baseline']:.0%})"
        lines += [curve_line(title, counts, metrics["accuracy"]), OPTIMISTIC]
    return run.store(result, "\n  ".join(lines), var={"": ranks.min(axis=0)})
