"""The samples and values that the heatmaps of a result show."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._store.predictions.calls import ROLE_TITLES
from .._store.reading.expression import expression
from ..models._recipe import Recipe, as_recipe
from ..models._steps.base import GeneFilter
from ..models._steps.panel import ReferenceGeneNormalizer


def predicted_samples(result: xr.Dataset, groupby: str | None) -> tuple[str, pd.Categorical, pd.Categorical]:
    """Give the true classes, or the calls if none is known, with their title; and the roles."""
    truth = result["truth"].to_series().dropna() if "truth" in result else pd.Series(dtype=object)
    title, labels = (groupby or "class", truth) if len(truth) else ("call", result["call"].to_series().dropna())
    labels = labels.map(str).reindex(result.indexes["sample"])
    classes = pd.Categorical(labels, list(dict.fromkeys([*map(str, result["group"].values), *sorted(labels.dropna())])))
    roles = result["role"].to_series().map(ROLE_TITLES).where(result["strength"].notnull().values)
    return title, classes, pd.Categorical(roles, list(ROLE_TITLES.values()))


def shown_values(
    adata: AnnData, layer: str | None, rows: np.ndarray, recipe: Recipe, kept: pd.Index, genes: pd.Index
) -> np.ndarray:
    """Put the values (sample, gene) on the recipe's scale. Its filters are not fitted again: they leave `kept`."""
    data = expression(adata, layer=layer, mask_obs=rows, needs="counts")
    logged = any(step["name"] == "log" for step in data.applied) and not data.scale.is_counts
    steps = [
        step
        for _, step in recipe.named_steps
        if isinstance(step, GeneFilter) or not (step.uses_labels or step.obs_columns)
    ]
    if logged and any(step.name == "log" for step in steps):
        # The object has been preprocessed since the tool ran.
        steps = []
    x = data.x
    if not any(step.mixes_genes for step in steps):
        x = x.take(columns=x.genes.isin(genes))
    for place, step in enumerate(steps):
        if not isinstance(step, GeneFilter):
            x = replace(data, x=x, recipe=as_recipe(step)).preprocessed().x
        elif not any(isinstance(later, ReferenceGeneNormalizer) for later in steps[place:]):
            x = x.take(columns=x.genes.isin(kept))
    places = x.genes.get_indexer(genes)
    return np.where(places >= 0, x.take(columns=np.maximum(places, 0)).dense(), np.nan)
