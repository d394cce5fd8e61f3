"""Neighborhood analysis."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import xarray as xr
from anndata import AnnData

from .._core.kernel.class_scores import ClassScorer
from .._core.kernel.scores import Statistic
from .._core.options import check_count
from .._core.testing import neighborhood as core
from .._core.testing.permutations import ALPHA
from .._store.docs import documented
from .._store.reading.expression import Labelled, labelled
from .._store.reading.inputs import Mask
from .._store.run import Run, SeedLike
from ..models._recipe import RecipeLike
from ._guards import level
from ._guards.design import read_design
from ._guards.leaks import find_leaks


@documented
def neighborhood(
    adata: AnnData,
    groupby: str,
    *,
    n_perms: int = 400,
    strata: str | None = "auto",
    patients: str | None = "auto",
    fixed_genes: bool = False,
    statistic: Literal["s2n", "t", "correlation"] = "s2n",
    center: Literal["mean", "median"] = "mean",
    min_sd: float = 0.0,
    min_relative_sd: float = 0.0,
    recipe: RecipeLike = None,
    groups: Sequence[Any] | None = None,
    layer: str | None = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    key_added: str = "neighborhood",
    rng: SeedLike = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Test whether more genes follow the classes than chance allows (Golub 1999).

    For each class against the rest, the k-th best score is compared with the k-th best under permuted labels. The
    levels hold rank by rank; `p_value` judges the whole curve.

    Parameters
    ----------
    n_perms
        Label permutations. If fewer exist, all are used.
    patients
        A column of ``obs`` that names each sample's patient, whose samples are permuted together. ``"auto"`` takes a
        patient-like column, and near-identical samples; None takes neither.

    Returns
    -------
    None, or the copy. Writes ``uns[key]``. The result has ``observed(group, top_k)``; ``null(group, level, top_k)``,
    which 1%, 5% and 50% of permutations exceed; `n_significant`, the leading ranks above the 1% level; `p_value`; and
    the number of genes that score at least a radius, ``n_within(group, radius)`` and `null_n_within`.

    References
    ----------
    Golub et al. (1999), Molecular classification of cancer: class discovery and class prediction by gene expression
    monitoring. Science 286, 531-537.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.neighborhood(adata, "diagnosis", recipe="golub1999", rng=0)
    >>> bool((ec.get.result(adata, "neighborhood")["p_value"] < 0.01).all())
    True
    """
    run = Run("tl.neighborhood", locals())
    data = labelled(
        adata, groupby, run=run, groups=groups, layer=layer, mask_obs=mask_obs, mask_var=mask_var, recipe=recipe
    )
    withheld = find_leaks(run, data, data.labels, fixed_genes=fixed_genes, predicts=False).withheld
    design = read_design(run, data, data.labels, strata=strata, cv_groups=patients, units_parameter="patients")
    permutations = design.permutations(data.labels, check_count("n_perms", n_perms), run.seed)
    formula = Statistic(statistic, min_sd, min_relative_sd)

    def curves_of(values: Labelled) -> core.Neighborhood:
        scorer = ClassScorer(values.preprocessed().x, len(data.groups), formula, center)
        return core.neighborhood(scorer, data.labels, permutations, n_jobs)

    curves = curves_of(data)
    if withheld:
        curves = curves._replace(n_significant=0 * curves.n_significant, p_value=np.nan * curves.p_value)
    for leveled in () if withheld else level.without_depth(data):
        without = curves_of(leveled)
        if ((curves.p_value <= ALPHA) & (without.p_value > ALPHA)).any():
            run.notes.append(f"{level.NOTE}, and without that level the finding does not hold")
            curves = curves._replace(n_significant=np.minimum(curves.n_significant, without.n_significant))
        curves = curves._replace(p_value=np.maximum(curves.p_value, without.p_value))
    ranks = np.arange(curves.observed.shape[1]) + 1
    result = xr.Dataset(
        {
            "observed": (("group", "top_k"), curves.observed),
            "null": (("group", "level", "top_k"), curves.null),
            "n_significant": ("group", curves.n_significant),
            "p_value": ("group", curves.p_value),
            "n_within": (("group", "radius"), curves.n_within),
            "null_n_within": (("group", "level", "radius"), curves.null_n_within),
        },
        {"group": data.groups, "level": core.LEVELS, "top_k": ranks, "radius": curves.radius},
        {"n_samples": len(data.labels), "n_perms": permutations.n, "level_precision": curves.precision},
    )
    found = zip(data.groups, curves.n_significant, curves.p_value, strict=True)
    lines = [f"{group}: {n:,} genes above the 1% level (p = {p_value:.2g})." for group, n, p_value in found]
    lines = [f"No p-value: {withheld}."] if withheld else lines
    return run.store(result, "\n  ".join([f"{permutations.n:,} permutations.", *lines]))
