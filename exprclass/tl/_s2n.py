"""Marker genes by signal-to-noise."""

from collections.abc import Sequence
from typing import Any, Literal

from anndata import AnnData

from .._core.kernel.class_scores import ClassScorer
from .._core.kernel.scores import Statistic
from .._core.testing.marker_tests import marker_tests
from .._core.testing.permutations import Permutations
from .._store.docs import documented
from .._store.expression import labelled
from .._store.inputs import Mask, level_codes
from .._store.run import Run, SeedLike
from ..models._recipe import RecipeLike
from ._shared.markers import store_markers


@documented
def s2n(
    adata: AnnData,
    groupby: str,
    *,
    statistic: Literal["s2n", "t", "correlation"] = "s2n",
    center: Literal["mean", "median"] = "mean",
    min_sd: float = 0.0,
    min_relative_sd: float = 0.0,
    n_perms: int = 0,
    strata: str | None = None,
    recipe: RecipeLike = None,
    groups: Sequence[Any] | None = None,
    layer: str | None = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    key_added: str = "s2n",
    rng: SeedLike = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Score how well each gene marks each class against the rest.

    The signal-to-noise ratio is the difference of the means over the sum of the sample SDs. Missing values are left
    out gene by gene. A constant gene scores 0, and so does one with fewer than two values on a side.

    Parameters
    ----------
    n_perms
        Label permutations for two-sided p-values. If fewer exist, all are used and the p-values are exact.

    Returns
    -------
    None, or the copy. Writes ``var[key]`` (the best score), ``var[key + "_group"]`` (its class) and ``uns[key]``,
    which scanpy's marker functions also accept. The result has `score`, `mean` and `sd` by gene and group; with
    permutations also `p_value`, `fdr` (Benjamini-Hochberg) and `fwer` (step-down maxT), adjusted within each group.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.s2n(adata, "diagnosis", n_perms=200, rng=0)
    >>> ec.get.markers(adata, "s2n", groups="AML", n_genes=2)["gene"].tolist()
    ['M55150_at', 'X95735_at']
    """
    run = Run("tl.s2n", locals())
    data = labelled(
        adata, groupby, run=run, groups=groups, layer=layer, mask_obs=mask_obs, mask_var=mask_var, recipe=recipe
    )
    permutations = Permutations(data.labels, n_perms, run.seed, level_codes(adata, strata, data.rows, "strata"))
    data = data.preprocessed()
    scorer = ClassScorer(data.x, len(data.groups), Statistic(statistic, min_sd, min_relative_sd), center)
    scores, moments = scorer.observe(data.labels, n_jobs)
    tests = marker_tests(scorer, scores, permutations, n_jobs) if permutations.n else None
    return store_markers(run, data, scores, moments, tests, permutations)
