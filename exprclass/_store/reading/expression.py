"""Take the expression values, and their class labels, out of an AnnData."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._core.matrix import Matrix
from ..._core.messages import counted, listed, spelled, suggestion
from ..._core.normalize.scale import AS_IS, MIN_GENES, Scale, judge, judged_places
from ..._core.options import as_list
from ..._core.positions import padded
from ...models._recipe import Recipe, RecipeLike, as_recipe
from ...models._steps.basic import GeneSubset, Log
from ...models._steps.depth import SizeFactorNormalizer
from ...models._treatment import Needs, records, treated, with_steps
from ..history import applied_steps
from ..run import Run
from .inputs import Mask, categories, check_adata, check_unique, column, mask, stored_values

_FEW_CLASSES = 5
_FIRST_SAMPLES = 256


@dataclass(frozen=True, eq=False)
class Expression:
    """The values that a tool works on."""

    x: Matrix
    rows: np.ndarray
    """Which samples of the object these are, as a mask."""
    recipe: Recipe
    """The user's, completed for the values' scale, and not applied yet."""
    obs: pd.DataFrame | None
    """The annotations that the recipe needs, if any."""
    applied: list[dict[str, Any]]
    """The ``pp`` steps that the values have been through."""
    scale: Scale
    """Of the values as they are stored."""
    all_genes: Matrix
    """The stored values of these samples, whatever ``mask_var=`` chose."""
    as_is: bool = field(default=False, kw_only=True)
    """Whether the user has said that the values are to be taken as they are."""

    @property
    def prepared_scale(self) -> Scale:
        """The scale that the recipe leaves."""
        return self.scale.after(records(self.recipe.named_steps))

    @property
    def chosen_genes(self) -> pd.Index:
        """The genes that ``mask_var=`` chose. `x` holds the others too if the recipe normalises by them."""
        subsets = [step.genes for _, step in self.recipe.named_steps if isinstance(step, GeneSubset)]
        return self.x.genes[self.x.genes.isin(subsets[-1])] if subsets else self.x.genes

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
    needs: Needs = "comparable",
    train: np.ndarray | None = None,
    run: Run | None = None,
) -> Expression:
    """Check and take the values, judge their scale, and complete the recipe so that it gives what the tool `needs`.

    The scale is judged on the samples that `train` masks, by default all. The `run` is told what is done to them.
    """
    values = stored_values(check_adata(adata), layer)
    check_unique(adata.obs_names, "sample")
    check_unique(adata.var_names, "gene")
    rows, columns = mask(adata, mask_obs, "mask_obs"), mask(adata, mask_var, "mask_var", "var")
    x = Matrix.of(values, adata.obs_names, adata.var_names, rows, columns)
    all_genes = x if columns.all() else _lazily(values, adata, rows)
    judged = judged_rows(all_genes, None if train is None else train[rows])
    applied = applied_steps(adata, layer, judged)
    scale, steps = judge(judged, applied), as_recipe(recipe)
    _refuse_second_log(steps, scale, applied, layer)
    as_is = (recipe is not None and not steps.named_steps) or any(step["name"] == AS_IS for step in applied)
    if as_is:
        scale = replace(scale, level_set=True)
    else:
        given = steps
        steps, remarks = treated(given, scale, needs)
        if adata.n_vars < MIN_GENES:
            remarks += _check_panel(given, steps, adata.n_vars)
        if run is not None:
            run.remarks += remarks
    pairs = steps.named_steps
    normalizing = [place for place, (_, step) in enumerate(pairs) if step.normalizes_depth]
    if normalizing and not columns.all():
        # A sample's depth is read from all its genes, so the mask comes after that.
        pairs.insert(normalizing[-1] + 1, (GeneSubset.name, GeneSubset(x.genes.tolist())))
        x, steps = Matrix.of(values, adata.obs_names, adata.var_names, rows), with_steps(steps, pairs)
    needed = {name: column(adata, name)[rows] for name in steps.obs_columns}
    return Expression(x, rows, steps, pd.DataFrame(needed) if needed else None, applied, scale, all_genes, as_is=as_is)


def _lazily(values: Any, adata: AnnData, rows: np.ndarray) -> Matrix:
    """Wrap all genes. An array is neither copied nor checked, since few of its values will be looked at."""
    if type(values) is np.ndarray:
        return Matrix(values, adata.obs_names[rows], adata.var_names, np.flatnonzero(rows))
    return Matrix.of(values, adata.obs_names, adata.var_names, rows)


def judged_rows(x: Matrix, train: np.ndarray | None = None) -> np.ndarray:
    """Read a few samples. In a file they are among the first, so that it is not read through."""
    places = np.arange(x.shape[0]) if train is None else np.flatnonzero(train)
    if not (isinstance(x.source, np.ndarray) or sparse.issparse(x.source)):
        places = places[:_FIRST_SAMPLES]
    places = places[judged_places(len(places))]
    if stored := x.in_memory:
        return stored[0][stored[1][places]]
    return x.take(np.isin(np.arange(x.shape[0]), places)).dense()


def _refuse_second_log(recipe: Recipe, scale: Scale, applied: list[dict[str, Any]], layer: str | None) -> None:
    asked = any(isinstance(step, Log) for _, step in recipe.named_steps)
    if asked and not (scale.is_linear or scale.is_counts) and any(step["name"] == "log" for step in applied):
        raise ValueError(
            f"{'X' if layer is None else f'Layer {layer!r}'} has been logged already (see ec.get.history, or "
            "uns['log1p']), and this would take a second log. Leave the log or the recipe out, "
            "or start from the raw values."
        )


def _check_panel(given: Recipe, used: Recipe, n_genes: int) -> list[str]:
    """Size factors would erase what a few markers share: take them only when asked to, and say so."""
    asked, taken = (any(isinstance(step, SizeFactorNormalizer) for _, step in r.named_steps) for r in (given, used))
    advice = "Name genes that do not change, with recipe=ec.models.ReferenceGeneNormalizer([...])"
    if taken and not asked:
        raise ValueError(
            f"The values look like raw counts, and {counted(n_genes, 'gene')} cannot tell a sample's depth from its "
            f"class. {advice}; or pass recipe='counts' if most do not, or recipe=ec.Recipe() to take the values as "
            "they are. ec.pp.recipe(adata, ...) does any of these once for all."
        )
    return [f"Size factors from {counted(n_genes, 'gene')} erase a change that most share. {advice}."] if taken else []


def without_genes(adata: AnnData, rows: np.ndarray) -> Expression:
    """Give the masked samples with no values, for a model of clinical columns alone."""
    x = Matrix(np.empty((rows.sum(), 0)), adata.obs_names[rows], adata.var_names[:0])
    return Expression(x, rows, Recipe(), None, [], Scale("logs", level_set=True), x)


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
    if groups is None:
        _refuse_measurement(column(adata, groupby)[training], sizes[chosen], min_size)
    _check_sizes(classes.categories[chosen], sizes[chosen], min_size, where, "training sample" if predict else "sample")
    recoded = np.full(len(sizes) + 1, -1)
    recoded[chosen] = np.arange(len(chosen))
    labels = recoded[codes]
    data = expression(adata, mask_obs=rows if predict else rows & (labels >= 0), train=training, **options)
    names = np.array(classes.categories[chosen].tolist())
    names = names if names.dtype.kind in "biuf" else classes.categories[chosen].astype(str).to_numpy(dtype=object)
    dtype = (
        classes.dtype if names.dtype != object else pd.CategoricalDtype(classes.categories.astype(str), classes.ordered)
    )
    return Labelled(**vars(data), labels=labels[data.rows], groups=names, dtype=dtype, train=training[data.rows])


def class_positions(levels: pd.Index, groups: Sequence[Any], where: str) -> np.ndarray:
    """Find the named classes among the levels of a column."""
    wanted = pd.Index([spelled(group) for group in as_list(groups)]).unique()
    positions = pd.Index([spelled(level) for level in levels]).get_indexer(wanted)
    if (positions < 0).any():
        unknown = wanted[positions < 0]
        raise ValueError(f"{where} has no class {listed(unknown)}. {suggestion(unknown[0], levels)}")
    return positions


def _refuse_measurement(given: pd.Series, sizes: np.ndarray, min_size: int) -> None:
    """Tell a measurement from numbered classes of which a few are too small."""
    if len(sizes) <= _FEW_CLASSES or np.mean(sizes < min_size) <= 1 / 3:
        return
    numbers, name = pd.to_numeric(given.astype(object), errors="coerce"), repr(given.name)
    if numbers.notna().all():
        convert = f"Make it numeric with adata.obs[{name}] = adata.obs[{name}].astype(float). "
        raise ValueError(
            f"obs[{name}] holds {len(sizes)} different numbers, from {numbers.min():.3g} to {numbers.max():.3g}: a "
            f"measurement, not classes. {convert if given.dtype.kind == 'O' else ''}For the genes that follow it, use "
            f"ec.tl.markers(adata, {name}). If it is a time of follow-up, use ec.tl.risk_score(adata, time={name}, "
            "event=...) with the column that marks the events. To predict high against low, cut it at a threshold that "
            f"you chose beforehand, as in adata.obs['level'] = pd.cut(adata.obs[{name}], [-np.inf, "
            f"{numbers.median():.6g}, np.inf], labels=['low', 'high']), and pass 'level'."
        )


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
