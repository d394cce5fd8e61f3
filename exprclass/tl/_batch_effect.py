"""How far batch or lab shows in the classes, the genes and a predictor's calls."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._core.matrix import Matrix
from .._core.messages import counted, listed, suggestion
from .._core.options import check_count
from .._core.testing import batch_tests
from .._core.testing.marker_tests import false_discovery_rates
from .._store.docs import documented
from .._store.predictions.calls import ANY_PREDICTING_TOOL, class_numbers
from .._store.reading.expression import expression
from .._store.reading.inputs import Mask, categories, level_codes
from .._store.results import load
from .._store.run import Run, SeedLike
from ..models._recipe import RecipeLike

FDR = 0.05
Variables = dict[str, tuple[Any, Any]]


@documented
def batch_effect(
    adata: AnnData,
    batch: str,
    groupby: str | None = None,
    *,
    key: str | None = None,
    role: str | None = None,
    n_perms: int = 1000,
    recipe: RecipeLike = None,
    layer: str | None = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    key_added: str = "batch_effect",
    rng: SeedLike = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Measure how far batch is confounded with class, how many genes follow it, and whether it weakens calls.

    Batches are compared within classes, so that a lab which sent only one class is not blamed for that class.

    Parameters
    ----------
    batch
        The column of ``obs`` that holds the batches, labs or protocols.
    groupby
        The column of ``obs`` that holds the classes. By default that of `key`, if any.
    key
        The result of a predictor, whose strength and call rate are compared between batches.
    role
        Which of its samples to compare, since roles are never pooled. By default the held-out ones if there are any.
    n_perms
        Permutations of the batches, within classes.

    Returns
    -------
    None, or the copy. Writes ``var[key_added]`` (`explained`) and ``uns[key_added]``. The result has:

    - ``n_samples(batch, group)``, `cramers_v` (0: every batch has the same mix; 1: fully confounded) and
      `p_confounding`.
    - By gene, `explained` (the share of the variance within classes that lies between batches) and the `p_value` and
      `fdr` of its F test; `n_affected` at an FDR of 5%; `explained_by_chance`; and `p_genes`, by permutation.
    - With `key`, by batch: `n_scored`, `mean_strength`, `call_rate`, `n_wrong`, and `p_weaker` for so low a mean
      strength (not adjusted for the number of batches); `p_strength` and `p_call_rate` for any difference.

    What cannot be tested, because no class has samples in two batches, is NaN, and the summary says so.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_batches=3)
    >>> ec.tl.vote(adata, "group", 20, n_perms=0)
    >>> ec.tl.batch_effect(adata, "batch", key="vote", n_perms=200, rng=0)
    >>> bool(ec.get.result(adata, "batch_effect")["p_genes"] < 0.01)
    True
    """
    run, n_perms = Run("tl.batch_effect", locals()), check_count("n_perms", n_perms, 0)
    calls = None if key is None else load(adata, key, ["call"], ANY_PREDICTING_TOOL)
    if calls is None and role is not None:
        raise ValueError("role= chooses among a predictor's samples, so it needs key=.")
    if groupby is None and calls is not None and calls.attrs["params"].get("groupby") in adata.obs:
        groupby = run.params["groupby"] = calls.attrs["params"]["groupby"]
    data = expression(adata, run=run, layer=layer, mask_obs=mask_obs, mask_var=mask_var, recipe=recipe).preprocessed()
    level_codes(adata, batch, data.rows, "batch")
    named = categories(adata, batch)[data.rows].remove_unused_categories()
    if len(named.categories) < 2:
        raise ValueError(f"At least two batches are needed, and obs[{batch!r}] has only {listed(named.categories)}.")
    classes = pd.Categorical(["all"] * len(named)) if groupby is None else categories(adata, groupby)[data.rows]
    classes = classes.remove_unused_categories()
    batches, labels, known = named.codes.astype(int), classes.codes.astype(int), classes.codes >= 0
    if not known.any():
        raise ValueError(f"No sample has a class in obs[{groupby!r}]. Leave groupby= out.")

    table = batch_tests.cross_table(batches[known], labels[known], (len(named.categories), len(classes.categories)))
    variables: Variables = {
        "n_samples": (("batch", "group"), table),
        "cramers_v": ((), batch_tests.cramers_v(table)),
        "p_confounding": ((), batch_tests.confounding_p(batches[known], labels[known], n_perms, run.seed)),
        "sample_batch": ("sample", batches),
        "sample_group": ("sample", labels),
        **_genes(data.x.take(known), batches[known], labels[known], n_perms, run.seed, n_jobs),
    }
    if calls is not None:
        calls = calls.isel(sample=data.rows)
        role = _role(calls, role)
        variables |= _strengths(calls, role, batches, labels, n_perms, run.seed)
    names = {"batch": named.categories, "group": classes.categories}
    coords = {dim: levels.astype(str).to_numpy(dtype=object) for dim, levels in names.items()}
    attrs = {} if calls is None else {"role": role, "min_strength": calls.attrs["min_strength"]}
    result = xr.Dataset(variables, {"sample": data.x.samples, "gene": data.x.genes, **coords}, attrs)
    return run.store(result, "\n  ".join(_summary(result)), var={"": result["explained"].values.copy()})


def _genes(
    x: Matrix, batches: np.ndarray, labels: np.ndarray, n_perms: int, seed: int, n_jobs: int | None
) -> Variables:
    effects = batch_tests.gene_effects(x, batches, labels)
    tested, fdr = ~np.isnan(effects.p_value), np.full(x.shape[1], np.nan)
    overall = [np.nan] * 3
    if tested.any():
        fdr[tested] = false_discovery_rates(effects.p_value[tested])
        p_genes = batch_tests.genes_p(x.take(columns=tested), batches, labels, n_perms, seed, n_jobs)
        overall = [float(np.sum(fdr <= FDR)), effects.by_chance[tested].mean(), p_genes]
    return {
        "explained": ("gene", effects.explained),
        "p_value": ("gene", effects.p_value),
        "fdr": ("gene", fdr),
        **{name: ((), v) for name, v in zip(("n_affected", "explained_by_chance", "p_genes"), overall, strict=True)},
    }


def _role(calls: xr.Dataset, role: str | None) -> str:
    roles = [name for name in ("held_out", "cv", "resubstitution", "training") if name in calls["role"].values]
    if not roles:
        raise ValueError("The predictor scored none of these samples. Check mask_obs=.")
    if role is not None and role not in roles:
        raise ValueError(f"None of these samples has the role {role!r}. {suggestion(role, roles)}")
    return role or roles[0]


def _strengths(
    calls: xr.Dataset, role: str, batches: np.ndarray, labels: np.ndarray, n_perms: int, seed: int
) -> Variables:
    truth, winner, call = (class_numbers(calls, name) for name in ("truth", "winner", "call"))
    rows, n_batches = calls["role"].values == role, batches.max() + 1
    strength = np.where(rows, calls["strength"].values, np.nan)
    measured = ~np.isnan(strength)
    # Classes differ in strength too. Where the true class is unknown, the winner stands in for it.
    strata = np.where((labels >= 0) & (labels.max() > 0), labels, labels.max() + 2 + winner)

    def total(values: np.ndarray, among: np.ndarray) -> np.ndarray:
        return np.bincount(batches[among], values[among], n_batches)

    def tests(values: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, float]:
        return batch_tests.batch_mean_p(values[among], batches[among], strata[among], n_batches, n_perms, seed)

    p_weaker, p_strength = tests(strength, measured) if measured.any() else (np.full(n_batches, np.nan), np.nan)
    with np.errstate(invalid="ignore"):
        return {
            "strength": ("sample", strength),
            "called": ("sample", rows & (call >= 0)),
            "n_scored": ("batch", total(rows, rows).astype(int)),
            "mean_strength": ("batch", total(strength, measured) / total(measured, measured)),
            "call_rate": ("batch", total(call >= 0, rows) / total(rows, rows)),
            "n_wrong": ("batch", total((call >= 0) & (truth >= 0) & (call != truth), rows).astype(int)),
            "p_weaker": ("batch", p_weaker),
            "p_strength": ((), p_strength),
            "p_call_rate": ((), tests((call >= 0) * 1.0, rows)[1]),
        }


def _summary(result: xr.Dataset) -> list[str]:
    def p(name: str) -> str:
        return "not tested" if np.isnan(result[name]) else f"p = {float(result[name]):.2g}"

    lines, table = [], result["n_samples"].values
    if table.shape[1] > 1:
        pure = result["batch"].values[np.count_nonzero(table, axis=1) == 1]
        lines.append(
            f"Batch against class: Cramér's V = {float(result['cramers_v']):.2f} ({p('p_confounding')})."
            + (f" Of one class only: {listed(pure)}; a correction would take the class with it." if len(pure) else "")
        )
    if np.isnan(result["n_affected"]):
        confounded = np.count_nonzero(table, axis=0).max() < 2
        lines.append(
            "No class has samples in two batches: batch and class are fully confounded, and no gene can be tested."
            if confounded
            else "No gene can be tested: none varies, or no batch has two samples of a class."
        )
    else:
        lines.append(
            f"{int(result['n_affected']):,} of {counted(int(result['fdr'].count()), 'gene')} follow the batch"
            f"{' within classes' if table.shape[1] > 1 else ''} (FDR {FDR:.0%}). It explains "
            f"{float(result['explained'].mean()):.0%} of a gene's variance, against "
            f"{float(result['explained_by_chance']):.0%} by chance ({p('p_genes')})."
        )
    if "mean_strength" in result:
        means = result["mean_strength"].to_series().dropna().sort_values()
        shown = ", ".join(f"{mean:.2f} in {name!r}" for name, mean in means.head(8).items())
        if len(means) > 8:
            shown += ", ..."
        role = result.attrs["role"].replace("_", " ")
        lines.append(f"Mean strength ({role}): {shown or 'none'} (within classes: {p('p_strength')}).")
    return lines
