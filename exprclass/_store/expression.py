"""Take the expression values, and their class labels, out of an AnnData."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.matrix import Matrix
from .._core.messages import counted, listed, spelled, suggestion
from .._core.padding import padded
from ..models._recipe import Recipe, RecipeLike, as_recipe
from ..models._steps.basic import DepthNormalizer, Log
from .history import applied_steps
from .inputs import Mask, categories, check_adata, check_unique, column, mask, stored_values
from .run import Run

AS_IS = "as_is"
"""The recorded step by which the user vouches for values that look like raw counts."""


@dataclass(frozen=True, eq=False)
class Expression:
    """The values that a tool works on."""

    x: Matrix
    rows: np.ndarray
    """Which samples of the object these are, as a mask."""
    recipe: Recipe
    """Checked against the values, and not applied yet."""
    obs: pd.DataFrame | None
    """The annotations that the recipe needs, if any."""
    applied: list[dict[str, Any]]
    """The ``pp`` steps that the values have been through."""

    def in_object(self, chosen: np.ndarray) -> np.ndarray:
        """Turn a mask of these samples into one of all the object's samples."""
        return padded(chosen, self.rows)

    def preprocessed(self, train: np.ndarray | None = None) -> Self:
        """Fit the recipe on the masked samples, by default all, and apply it: for tools that predict nothing."""
        if self.recipe.uses_labels:
            raise ValueError("This recipe learns from the classes, so it belongs inside the folds of a predictor.")
        train = np.ones(self.x.shape[0], dtype=bool) if train is None else train
        return replace(self, x=self.recipe._fit_stack(self.x, None, self.obs, train[None]).values)


@dataclass(frozen=True, eq=False)
class Labelled(Expression):
    """Values with a class for each sample."""

    labels: np.ndarray
    """Positions in `groups`; -1 for a sample without a label."""
    groups: np.ndarray
    """The classes, as the column holds them: text, numbers or booleans."""
    dtype: pd.CategoricalDtype
    """All the column's categories, so that a column of calls compares with it."""
    train: np.ndarray
    """Which of these samples are training samples."""


def expression(
    adata: AnnData,
    *,
    layer: str | None = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    recipe: RecipeLike = None,
    allow_counts: bool = False,
    run: Run | None = None,
) -> Expression:
    """Check and take the values. Raw counts and a second log are refused. The `run` is told what is done to them."""
    values = stored_values(check_adata(adata), layer)
    check_unique(adata.obs_names, "sample")
    check_unique(adata.var_names, "gene")
    rows, columns = mask(adata, mask_obs, "mask_obs"), mask(adata, mask_var, "mask_var", "var")
    x = Matrix.of(values, adata.obs_names, adata.var_names, rows, columns)
    steps = as_recipe(recipe)
    head = x.head()
    applied = applied_steps(adata, layer, head)
    kinds = [step for _, step in steps.named_steps]
    if any(isinstance(step, Log) for step in kinds) and any(step["name"] == "log" for step in applied):
        raise ValueError(
            f"{'X' if layer is None else f'Layer {layer!r}'} has been logged already (see ec.get.history, or "
            "uns['log1p']), and this would take a second log. Leave the log or the recipe out, "
            "or start from the raw values."
        )
    vouched = (recipe is not None and not kinds) or any(step["name"] == AS_IS for step in applied)
    # Normalised values are not whole numbers. If the record says otherwise, the counts were put back since.
    normalized = any(step.normalizes_depth for step in kinds) or any(step["name"] == "log" for step in applied)
    if not (allow_counts or vouched or normalized) and are_counts(head):
        raise ValueError(
            "The values look like raw counts (non-negative integers, with zeros), and no normalisation is on record. "
            "Differences in depth would pass for differences between classes. Pass recipe='counts', or "
            "recipe=ec.Recipe() to take the values as they are; ec.pp.recipe(adata, ...) does either once for all."
        )
    if not columns.all() and any(isinstance(step, DepthNormalizer) for step in kinds):
        raise ValueError(
            "mask_var= would leave depth normalisation only the chosen genes to count. Normalise first, with "
            "ec.pp.normalize_depth(adata), and leave that step out of the recipe."
        )
    needed = {name: column(adata, name)[rows] for name in steps.obs_columns}
    return Expression(x, rows, steps, pd.DataFrame(needed) if needed else None, applied)


def are_counts(block: np.ndarray) -> bool:
    """Tell whether values are non-negative integers, with zeros. Most matrices fail in their first row."""
    whole = all(not ((part < 0) | (part > np.floor(part))).any() for part in (block[:1], block))
    return whole and bool((block == 0).any())


def labelled(
    adata: AnnData,
    groupby: str,
    *,
    groups: Sequence[Any] | None = None,
    mask_obs: Mask = None,
    train: Mask = None,
    predict: bool = False,
    min_size: int = 2,
    **options: Any,
) -> Labelled:
    """Check and take values and classes. `options` go to `expression`.

    The classes are those of the training samples, and each needs `min_size` of them. With `predict`, samples
    without a label, or of a class that no training sample has, stay in with the label -1.
    """
    classes = categories(check_adata(adata), groupby)
    codes, where = classes.codes, f"obs[{groupby!r}]"
    rows = mask(adata, mask_obs, "mask_obs")
    chosen = None if groups is None else class_positions(classes.categories, groups, where)
    if chosen is not None:
        rows = rows & (np.isin(codes, chosen) | (codes < 0))
    training = rows & (codes >= 0) & mask(adata, train, "train")
    sizes = np.bincount(codes[training], minlength=len(classes.categories))
    chosen = np.flatnonzero(sizes) if chosen is None else chosen
    _check_sizes(classes.categories[chosen], sizes[chosen], min_size, where, "training sample" if predict else "sample")
    recoded = np.full(len(sizes) + 1, -1)
    recoded[chosen] = np.arange(len(chosen))
    labels = recoded[codes]
    data = expression(adata, mask_obs=rows if predict else rows & (labels >= 0), **options)
    names = np.array(classes.categories[chosen].tolist())
    names = names if names.dtype.kind in "biuf" else classes.categories[chosen].astype(str).to_numpy(dtype=object)
    dtype = (
        classes.dtype if names.dtype != object else pd.CategoricalDtype(classes.categories.astype(str), classes.ordered)
    )
    return Labelled(**vars(data), labels=labels[data.rows], groups=names, dtype=dtype, train=training[data.rows])


def class_positions(levels: pd.Index, groups: Sequence[Any], where: str) -> np.ndarray:
    """Find the named classes among the levels of a column."""
    wanted = pd.Index([spelled(group) for group in ([groups] if isinstance(groups, str) else groups)]).unique()
    positions = pd.Index([spelled(level) for level in levels]).get_indexer(wanted)
    if (positions < 0).any():
        unknown = wanted[positions < 0]
        raise ValueError(f"{where} has no class {listed(unknown)}. {suggestion(unknown[0], levels)}")
    return positions


def _check_sizes(names: pd.Index, sizes: np.ndarray, min_size: int, where: str, noun: str) -> None:
    if len(names) < 2:
        raise ValueError(
            f"At least two classes are needed, and the {noun}s have {'only one class' if len(names) else 'no class'} "
            f"in {where}: {listed(names)}. Check groups=, mask_obs= and train=."
        )
    small = [f"'{name}' has {counted(size, noun)}" for name, size in zip(names, sizes, strict=True) if size < min_size]
    if small:
        more = f" (and {len(small) - 5} more classes are as small)" if len(small) > 5 else ""
        raise ValueError(
            f"In {where}, class {', '.join(small[:5])}{more}; at least {min_size} are needed"
            f"{' to cross-validate' if min_size > 2 else ''}. Choose the classes with groups=, or merge them."
        )
