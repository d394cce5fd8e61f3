"""Apply a recipe to an object's own values: the one writer behind the ``pp`` functions."""

from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from .._core.matrix import Matrix
from .._core.messages import counted
from .._core.normalize.scale import AS_IS, Scale
from ..models._recipe import RecipeLike, as_recipe
from ..models._steps.base import GeneFilter
from ..models._treatment import Needs, records
from .history import log1p_entry
from .reading.expression import expression
from .reading.inputs import stored_values
from .run import Run


def preprocess(run: Run, recipe: RecipeLike, layer: str | None) -> AnnData | None:
    """Fit the recipe on all samples, replace the layer by its output, and drop the genes that it filters out."""
    adata = run.adata
    if adata.isbacked:
        raise ValueError("The values of a file-backed object stay as they are. Pass recipe= to the tool instead.")
    asked = [step for _, step in as_recipe(recipe).named_steps]
    keeps_scale = all(isinstance(step, GeneFilter) or step.name in ("clip", "impute") for step in asked)
    needs: Needs = "counts" if keeps_scale else "levels"
    data = expression(adata, run=run, layer=layer, recipe=recipe, needs=needs)
    steps = [step for _, step in data.recipe.named_steps]
    only_filters = all(isinstance(step, GeneFilter) for step in steps)
    x = data.preprocessed().x
    kept = adata.var_names.isin(x.genes)
    if kept.sum() != x.shape[1]:
        raise ValueError(
            "This recipe makes new features, which cannot replace the genes. Pass it to a tool as recipe=."
        )
    old = stored_values(adata, layer)
    stays_sparse = sparse.issparse(old) and all(step.keeps_zeros for step in steps)
    values = None if only_filters else _sparse_like(old, x) if stays_sparse else x.dense()
    if values is None:
        peak = x.reduce(lambda block, _: np.fmax.reduce(block, axis=None), np.fmax)
    else:
        peak = np.fmax.reduce(values.data if stays_sparse else values, axis=None, initial=-np.inf)
    done = records(data.recipe.named_steps) if asked else [{"name": AS_IS, "description": None}]
    # From now on our record holds scanpy's log too, in its place among the steps.
    by_scanpy = [{"name": step["name"], "description": step["description"]} for step in data.applied if "by" in step]
    log1p = log1p_entry(adata)
    if layer is None and not only_filters:
        log1p = _for_scanpy(data.prepared_scale, log1p if data.prepared_scale.log_base == data.scale.log_base else None)
    summary = (
        f"{', '.join(map(repr, steps)) or 'values left as they are'}; "
        f"kept {kept.sum():,} of {counted(len(kept), 'gene')}."
    )
    fresh = len(data.applied) == len(by_scanpy)
    target = run.commit({}, summary, steps=[*by_scanpy, *done], peak=float(peak), fresh=fresh, log1p=log1p)
    if log1p is None:
        target.uns.pop("log1p", None)
    elif log1p != log1p_entry(target):
        target.uns["log1p"] = log1p
    if not kept.all():
        keep_genes(target, kept)
    if values is not None:
        set_values(target, layer, values)
    return run.returned(target)


def keep_genes(adata: AnnData, kept: np.ndarray) -> None:
    """Subset the genes in place. AnnData has no public way to do so; scanpy's filters use this one too."""
    adata._inplace_subset_var(kept)


def set_values(adata: AnnData, layer: str | None, values: Any) -> None:
    """Replace ``X`` or a layer."""
    if layer is None:
        adata.X = values  # type: ignore[misc]
    else:
        adata.layers[layer] = values


def _for_scanpy(scale: Scale, standing: dict[str, float | None] | None) -> dict[str, float | None] | None:
    """Give the ``uns["log1p"]`` by which scanpy's fold changes are right, or None if the values are no plain logs."""
    return standing or ({"base": float(scale.log_base)} if scale.log_base > 1 else None)


def _sparse_like(old: Any, x: Matrix) -> Any:
    stacked = sparse.vstack(list(x.each(lambda block, _: sparse.csr_array(block))), format=old.format)
    return getattr(sparse, f"{old.format}_{'array' if isinstance(old, sparse.sparray) else 'matrix'}")(stacked)
