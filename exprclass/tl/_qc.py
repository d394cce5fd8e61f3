"""Quality control of the samples."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._core.design import quality
from .._core.design.preview import filled, preview
from .._core.design.twins import twin_groups
from .._core.kernel.scores import gene_moments
from .._core.messages import counted, listed
from .._core.normalize.scale import Scale
from .._core.options import check_count
from .._core.positions import padded
from .._store.docs import documented
from .._store.reading.expression import Expression, expression
from .._store.reading.inputs import Mask
from .._store.run import Run
from ..models._recipe import RecipeLike
from ._discovery.associations import FDR, NOTABLE, annotations_of, score_associations

CHECKS = ("little depth", "few genes", "unlike all others", "has a twin")
_FEWEST_SAMPLES = 4


@documented
def qc(
    adata: AnnData,
    *,
    n_genes: int = 2000,
    n_components: int = 5,
    recipe: RecipeLike = None,
    layer: str | None = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    key_added: str = "qc",
    copy: bool = False,
) -> AnnData | None:
    """Flag samples that stand out, and say which annotations the main differences between samples follow.

    A sample is flagged for little depth, for few detected genes, for a profile unlike all others, or for having a
    near-identical twin. Each limit comes from the cohort itself. Nothing is removed: to leave the flagged samples out
    of a later call, pass it ``mask_obs=adata.obs["qc"] == "pass"``.

    Parameters
    ----------
    n_genes
        Likeness and components are taken over so many of the most variable genes, on a log scale.
    n_components
        The number of principal components.

    Returns
    -------
    None, or the copy. Writes ``obs[key]`` ("pass" or "flagged"), ``obs[key + "_reason"]`` and ``uns[key]``. The result
    has:

    - by `sample`: `depth` (the reads; NaN unless the values are counts), `n_detected`, `likeness` (the correlation
      with the most similar other sample), `twin_group` (shared by twins; -1 for none), `flagged` and `reason`
    - ``flag(sample, check)``, and ``limit(check)``, under which a measure is flagged
    - ``pca(sample, component)`` and ``variance_share(component)``
    - ``association(column, component)``, the correlation of ranks or their correlation ratio, and `association_fdr`

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_batches=2)
    >>> adata.X[0] = adata.X[0, ::-1].copy()
    >>> ec.tl.qc(adata)
    >>> adata.obs["qc_reason"].dropna().tolist()
    ['unlike all others']
    """
    run = Run("tl.qc", locals())
    n_genes, n_components = check_count("n_genes", n_genes, 2), check_count("n_components", n_components)
    data = expression(adata, run=run, layer=layer, mask_obs=mask_obs, mask_var=mask_var, recipe=recipe, needs="logs")
    depth, n_detected = _depth_and_genes(data)
    measured = n_detected > 0
    if measured.sum() < _FEWEST_SAMPLES:
        raise ValueError(
            f"Samples are judged against their cohort, which needs {_FEWEST_SAMPLES} samples with values, and there "
            f"are {measured.sum()}. To check single samples against a model's training data, use ec.tl.predict."
        )
    present = replace(data, x=data.x.take(measured), obs=None if data.obs is None else data.obs[measured])
    values, twins = _most_variable(present, n_genes), twin_groups(preview(present.x).logs)
    likeness = padded(quality.likeness(values, twins), measured)
    scores, shares = quality.principal_components(values, n_components)
    twin_group = padded(pd.factorize(pd.Series(twins).where(np.bincount(twins)[twins] > 1))[0], measured)

    least_depth, least_detected, least_likeness = limits = [
        quality.lower_limit(depth, always=0.1, at_least=1 / 3),
        quality.lower_limit(n_detected, always=0.5, at_least=0.8),
        quality.likeness_limit(likeness),
    ]
    unlike = ~(likeness >= least_likeness) & measured & ~np.isnan(least_likeness)
    flag = np.column_stack([depth < least_depth, n_detected < least_detected, unlike, twin_group >= 0])
    reason = np.array([", ".join(np.compress(row, CHECKS)) for row in flag], dtype=object)
    columns = annotations_of(adata, data.in_object(measured))
    if data.scale.is_counts:
        columns["(depth)"] = pd.Series(depth[measured])
    by_sample = {"depth": depth, "n_detected": n_detected, "likeness": likeness, "twin_group": twin_group}
    result = xr.Dataset(
        {
            **{name: ("sample", own) for name, own in by_sample.items()},
            "flagged": ("sample", flag.any(axis=1)),
            "reason": ("sample", reason),
            "flag": (("sample", "check"), flag),
            "limit": ("check", [*limits, np.nan]),
            "pca": (("sample", "component"), padded(scores, measured)),
            "variance_share": ("component", shares),
            **score_associations(columns, scores).variables,
        },
        {"sample": data.x.samples, "check": np.array(CHECKS, dtype=object), "component": np.arange(len(shares)) + 1},
        {"scale": str(data.scale)},
    )
    status = pd.Categorical.from_codes(flag.any(axis=1).astype(int), pd.Index(["pass", "flagged"], dtype=object))
    obs = {"": status, "_reason": pd.Categorical(np.where(reason == "", np.array(None), reason))}
    return run.store(result, "\n  ".join([*_sample_lines(result), *_component_lines(result)]), obs=obs)


def _depth_and_genes(data: Expression) -> tuple[np.ndarray, np.ndarray]:
    depth, n_detected = np.concatenate(list(data.all_genes.each(partial(_count, data.scale))), axis=1)
    return depth if data.scale.is_counts else np.full(len(depth), np.nan), n_detected.astype(int)


def _count(scale: Scale, block: np.ndarray, _: slice) -> np.ndarray:
    """Give each row's total, and its number of values that are neither missing nor a zero that stands for no reads."""
    if scale.kind == "log_counts":
        block = np.round(scale.log_base**block, 6)
    block = block - scale.offset if scale.is_counts else block
    detected = block > 0 if scale.is_counts or scale.is_linear else (block == block) & (block != 0)
    return np.stack([np.nansum(block, axis=1), np.count_nonzero(detected, axis=1)])


def _most_variable(data: Expression, n_genes: int) -> np.ndarray:
    x = data.preprocessed().x
    variance = gene_moments(x).variance
    chosen = np.sort(np.argsort(-np.nan_to_num(variance), kind="stable")[:n_genes])
    return filled(x.take(columns=chosen).dense(copies=3))


def _sample_lines(result: xr.Dataset) -> list[str]:
    names, depth, n_flagged = result["sample"].values, result["depth"].values, int(result["flagged"].sum())
    lines = [f"{n_flagged:,} of {counted(len(names), 'sample')} flagged; none was removed."]
    if not np.isnan(depth).all():
        lines[0] += f" Depth runs from {depth.min():,.0f} to {depth.max():,.0f} reads (median {np.median(depth):,.0f})."
    least_depth, least_genes, least_likeness, _ = result["limit"].values
    rules = (
        f"Little depth (under {least_depth:,.0f} reads)",
        f"Few genes (under {least_genes:,.0f} detected)",
        f"Unlike all others (no correlation of {least_likeness:.2f} with any)",
        "Nearly identical to another",
    )
    order = np.argsort(result["twin_group"].values, kind="stable")
    flags = zip(rules, result["flag"].values[order].T, strict=True)
    return lines + [f"{rule}: {listed(names[order][own], 6)}." for rule, own in flags if own.any()]


def _component_lines(result: xr.Dataset) -> list[str]:
    lines = []
    for number, share in zip(result["component"].values, result["variance_share"].values, strict=True):
        own = result.sel(component=number)
        strengths = own["association"].to_series()[own["association_fdr"].values <= FDR]
        if len(followed := strengths[strengths >= NOTABLE].nlargest(3)):
            columns = (
                f"{'depth' if name == '(depth)' else f'obs[{name!r}]'} ({r:.2f})" for name, r in followed.items()
            )
            lines.append(f"Component {number} ({share:.1%} of the variance) follows {', '.join(columns)}.")
    return lines or ["The leading components follow no column of obs."]
