"""Marker genes by signal-to-noise."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from .._core.kernel.class_scores import ClassScorer
from .._core.kernel.scores import Moments, Statistic
from .._core.messages import counted
from .._core.normalize.scale import Scale
from .._core.testing.marker_tests import MarkerTests, marker_tests
from .._core.testing.permutations import Permutations
from .._store.docs import documented
from .._store.reading.expression import Labelled, labelled
from .._store.reading.inputs import Mask
from .._store.run import Run, SeedLike
from ..models._recipe import RecipeLike
from ._guards.design import read_design
from ._guards.leaks import find_leaks
from ._marker_tests.table import MarkerTable, holding_without_level, store_markers

_FEW_ARRANGEMENTS = 100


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
    strata: str | None = "auto",
    patients: str | None = "auto",
    fixed_genes: bool = False,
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
    patients
        A column of ``obs`` that names each sample's patient, whose samples are permuted together. ``"auto"`` takes a
        patient-like column, and near-identical samples; None takes neither.

    Returns
    -------
    None, or the copy. Writes ``var[key]`` (the best score), ``var[key + "_group"]`` (its class) and ``uns[key]``,
    which scanpy's marker functions also accept. The result has `score`, the log2 `log_fold_change`, `mean` and `sd` by
    gene and group; with permutations also `p_value`, `fdr` (from a null pooled over the genes) and `fwer` (step-down
    maxT), adjusted within each group.

    References
    ----------
    Golub et al. (1999), Molecular classification of cancer: class discovery and class prediction by gene expression
    monitoring. Science 286, 531-537.

    Westfall and Young (1993), Resampling-Based Multiple Testing. Wiley.

    Storey and Tibshirani (2003), Statistical significance for genomewide studies. PNAS 100, 9440-9445.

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
    withheld = find_leaks(run, data, data.labels, fixed_genes=fixed_genes, predicts=False).withheld
    design = read_design(
        run, data, data.labels, strata=strata, cv_groups=patients, units_parameter="patients", tests=n_perms != 0
    )
    permutations = design.permutations(data.labels, 0 if withheld else n_perms, run.seed)
    formula = Statistic(statistic, min_sd, min_relative_sd)

    def score(prepared: Labelled) -> MarkerTable:
        return _table(prepared, ClassScorer(prepared.x, len(data.groups), formula, center), permutations, n_jobs)

    prepared = data.preprocessed()
    table = score(prepared)
    summary = (
        f"{counted(prepared.x.shape[1], 'gene')} scored for {len(data.groups)} classes on {len(data.labels):,} samples."
    )
    if permutations.n:
        table = holding_without_level(run, data, table, score)
        how = f"all {permutations.n + 1:,} arrangements" if permutations.exact else f"{permutations.n:,} permutations"
        n_fdr, n_fwer = table.n_passing("fdr"), table.n_passing("fwer")
        summary += f" At 5%, {n_fdr:,} pass by false discovery rate and {n_fwer:,} family-wise ({how})."
        if permutations.exact and permutations.n < _FEW_ARRANGEMENTS:
            summary += "\n  So few arrangements leave this test little power. ec.tl.markers has more."
    elif n_perms and withheld:
        table.by_group.update({name: np.full_like(table.by_group["score"], np.nan) for name in MarkerTests._fields})
        summary += f"\n  No p-values: {withheld}."
    return store_markers(run, prepared, table, summary, method=statistic)


def _table(data: Labelled, scorer: ClassScorer, permutations: Permutations, n_jobs: int | None) -> MarkerTable:
    """Score and test each binary problem, and lay that out by class. Two classes are the two sides of one."""
    scores, moments = scorer.observe(data.labels, n_jobs)
    tests = marker_tests(scorer, scores, permutations, n_jobs)._asdict() if permutations.n else {}
    problem, side = ([0, 0], [0, 1]) if len(scores) == 1 else (list(range(len(scores))), [0] * len(scores))
    sign = 1 - 2 * np.array(side)[:, None]
    by_group = {
        "score": scores[problem] * sign + 0.0,
        "log_fold_change": _log_fold_change(moments, data.prepared_scale)[problem] * sign + 0.0,
        "mean": moments.mean[problem, side],
        "sd": np.sqrt(moments.variance[problem, side]),
        **{name: values[problem] for name, values in tests.items()},
    }
    return MarkerTable(data.groups, by_group, attrs={"n_perms": permutations.n, "exact": permutations.exact})


def _log_fold_change(moments: Moments, scale: Scale) -> np.ndarray:
    """Give the log2 ratio of each problem's two sides. Logs of an unknown base count as log2; z-scores have none."""
    inside, outside = moments.mean[:, 0], moments.mean[:, 1]
    if scale.is_linear:
        positive = (inside > 0) & (outside > 0)
        return np.log2(np.divide(inside, outside, out=np.full_like(inside, np.nan), where=positive))
    unknown = scale.kind == "logs" and np.isnan(scale.log_base)
    return (inside - outside) * (1 if unknown else np.log2(scale.log_base))
