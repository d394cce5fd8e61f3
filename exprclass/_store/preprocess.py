"""Apply a recipe to an object's own values: the one writer behind the ``pp`` functions."""

from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from .._core.matrix import Matrix
from .._core.messages import counted
from ..models._base import describe
from ..models._recipe import RecipeLike, as_recipe
from ..models._steps.base import GeneFilter
from .expression import AS_IS, expression
from .inputs import stored_values
from .run import Run


def preprocess(run: Run, recipe: RecipeLike, layer: str | None) -> AnnData | None:
    """Fit the recipe on all samples, replace the layer by its output, and drop the genes that it filters out."""
    adata = run.adata
    if adata.isbacked:
        raise ValueError("The values of a file-backed object stay as they are. Pass recipe= to the tool instead.")
    steps = [step for _, step in as_recipe(recipe).named_steps]
    only_filters = all(isinstance(step, GeneFilter) for step in steps)
    data = expression(adata, run=run, layer=layer, recipe=recipe, allow_counts=only_filters)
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
    records = [{"name": step.name, "description": describe(step)} for step in steps]
    records = records or [{"name": AS_IS, "description": None}]
    summary = (
        f"{', '.join(map(repr, steps)) or 'values taken as they are'}; "
        f"kept {kept.sum():,} of {counted(len(kept), 'gene')}."
    )
    target = run.commit({}, summary, steps=records, peak=float(peak), fresh=not data.applied)
    if not kept.all():
        # AnnData has no public way to subset in place; scanpy's filters call this too.
        target._inplace_subset_var(kept)
    if values is not None and layer is None:
        target.X = values
    elif values is not None:
        target.layers[layer] = values
    return run.returned(target)


def _sparse_like(old: Any, x: Matrix) -> Any:
    stacked = sparse.vstack(list(x.each(lambda block, _: sparse.csr_array(block))), format=old.format)
    return getattr(sparse, f"{old.format}_{'array' if isinstance(old, sparse.sparray) else 'matrix'}")(stacked)
