"""A model as one Dataset, and back. What comes back may be anyone's file, so nothing in it is taken on trust."""

from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ..._core.matrix import Matrix
from .._base import Estimator, describe, rebuild
from .._classifiers.base import Classifier
from .._recipe import Recipe
from .fitness import PARTS, Fitness
from .model_card import as_text

if TYPE_CHECKING:
    from .predictor import Predictor

_FACTS: dict[str, Any] = {
    "min_strength": Real,
    "p_value": Real,
    "groupby": str | None,
    "applied": list,
    "n_perms": int,
    "n_reference": int,
}
_MAX_CLASS_TABLE = 2**24
_MAY_BE_MISSING = {"probes_read_shares"}


def freeze(model: "Predictor") -> xr.Dataset:
    """Give names and numbers only."""
    variables = {**model.recipe._freeze(), **model.estimator._freeze()}
    variables["input_genes"] = xr.Variable("input_gene", np.asarray(model.genes, dtype=object), fastpath=True)
    if (markers := variables.get("markers")) is not None:
        names = np.asarray(model._classifier_genes, dtype=object)
        variables["genes"] = xr.Variable(markers.dims, names[markers.values], fastpath=True)
    if model.fitness is not None:
        variables |= model.fitness.freeze()
    if model.offsets is not None:
        variables["offsets"] = xr.Variable("centres_gene", model.offsets.to_numpy())
    attrs = {name: describe(getattr(model, name)) for name in ("recipe", "estimator", *_FACTS)}
    return xr.Dataset(variables, {"group": model.groups, **model.estimator._labels(model.groups)}, attrs)


def thaw(kind: type["Predictor"], dataset: xr.Dataset) -> "Predictor":
    """Undo `freeze`, and refuse parts that do not fit together."""
    try:
        model = _rebuilt(kind, dataset)
        _check(model, dataset)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(f"This is no usable exprclass model: {cause}. Save it again from its source.") from error
    return model


def _rebuilt(kind: type["Predictor"], dataset: xr.Dataset) -> "Predictor":
    facts = {name: dataset.attrs[name] for name in _FACTS}
    for name, allowed in _FACTS.items():
        _require(isinstance(facts[name], allowed), f"its {name} is a {type(facts[name]).__name__}")
    recipe, estimator = (rebuild(dataset.attrs[name]) for name in ("recipe", "estimator"))
    _require(isinstance(recipe, Recipe) and isinstance(estimator, Classifier), "it names no recipe or no classifier")
    groups, genes = dataset.variables["group"].values, pd.Index(dataset.variables["input_genes"].values)
    recipe._thaw(dataset)
    estimator._thaw(dataset)
    estimator.classes_, estimator.n_groups_ = groups, len(groups)
    model = kind(recipe, estimator, genes, groups, **facts, fitness=Fitness.thaw(dataset))
    estimator.n_features_in_ = len(model._classifier_genes)
    if "offsets" not in dataset.variables:
        return model
    used = model._classifier_genes[dataset.variables["centres_genes"].values]
    return replace(model, offsets=pd.Series(dataset.variables["offsets"].values.astype(float), used))


def _check(model: "Predictor", dataset: xr.Dataset) -> None:
    _require(model.min_strength >= 0 and not (model.p_value < 0 or model.p_value > 1), "its limits are out of range")
    _require(model.genes.is_unique and pd.Index(model.groups).is_unique, "a gene or a class occurs twice")
    _require(len(model.groups) >= 2, "it has fewer than two classes")
    _require(all(isinstance(step["name"], str) for step in model.applied), "a step of its history has no name")
    _require(all(isinstance(name, str) for name in model.recipe.obs_columns), "a step names no column")
    power = 3 if getattr(model.estimator, "strategy", None) == "all_pairs" else 2
    most = _MAX_CLASS_TABLE ** (1 / power)
    _require(len(model.groups) <= most, f"it has {len(model.groups):,} classes, and the limit is {int(most):,}")
    genes = model.genes
    for place, step in enumerate(model.recipe.steps_):
        if step.learns:
            _check_state(step, dataset, f"step{place}_", {"gene": len(genes)})
        else:
            # Its parameters are all there is to it, and fitting checks those.
            step._fit(Matrix(np.empty((0, len(genes))), pd.RangeIndex(0), genes), None, None)
        genes = step._genes_out(genes)
    for name in model.estimator.state:
        values = getattr(model.estimator, f"{name}_")
        _require(np.asarray(values).dtype.kind != "f" or not np.isinf(values).any(), f"its {name} are infinite")
    if "markers" in dataset.variables:
        markers = _positions(dataset.variables["markers"].values, len(genes))
        named = np.asarray(genes, dtype=object)[markers] == dataset.variables["genes"].values
        _require(named.all(), "the positions of its genes do not match their names")
    if (fitness := model.fitness) is not None:
        sizes = {"probe": len(fitness.probes.genes_), "group": len(model.groups), "side": 2}
        for name in PARTS:
            n_genes = len(fitness.centres.genes_ if name == "centres" else model.genes)
            _check_state(getattr(fitness, name), dataset, f"{name}_", {**sizes, "gene": n_genes})
        _positions(fitness.probes.genes_, len(model.genes))
        _positions(fitness.fingerprints.genes_, len(model.genes))
        _positions(fitness.centres.genes_, len(genes))
    # Each classifier knows its own shapes best: one made-up sample finds a state that does not fit them.
    trial = model.estimator._decide(Matrix(np.linspace(1, 2, len(genes))[None], pd.RangeIndex(1), genes))
    _require(trial.decision.shape == (1, len(model.groups)), "its classifier does not fit its classes")
    as_text(model)


def _check_state(part: Estimator, dataset: xr.Dataset, prefix: str, sizes: dict[str, int]) -> None:
    for name, dims in part.state.items():
        if prefix + name in _MAY_BE_MISSING and prefix + name not in dataset.variables:
            continue
        variable = dataset.variables[prefix + name]
        fits = variable.dims == tuple(prefix + dim for dim in dims) and all(
            sizes.get(dim, size) == size for dim, size in zip(dims, variable.shape, strict=True)
        )
        _require(fits and (variable.dtype.kind in "biuf" or name == "levels"), f"{prefix}{name} has the wrong form")


def _positions(values: np.ndarray, size: int) -> np.ndarray:
    _require(values.dtype.kind in "iu" and ((values >= 0) & (values < size)).all(), "it points to genes that it lacks")
    return values


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
