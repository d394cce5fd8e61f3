"""A model as one Dataset, and back. What comes back may be anyone's file, so nothing in it is taken on trust."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..._core.matrix import Matrix
from ..._core.messages import listed
from .._base import Estimator, UnknownClassError, describe, is_built_in, rebuild
from .._classifiers import correlation as _correlation  # noqa: F401 (a stored model may name its class)
from .._classifiers.contract import Classifier
from .._covariates import Covariates
from .._recipe import Recipe
from .._seeding import parts_of
from .._validation.calibration import Calibration
from .checks.baseline import MAY_BE_MISSING, Baseline
from .frozen import FrozenModel, Model
from .model_card import as_text
from .storable import why_only_a_pickle

_FACTS: dict[str, Any] = {
    "min_strength": Real,
    "p_value": Real,
    "groupby": str | None,
    "applied": list,
    "n_perms": int,
    "n_reference": int,
}
_OPTIONAL_FACTS: dict[str, Any] = {
    "max_error": Real | None,
    "prevalence": list | None,
    "notes": list,
    "reference_shares": list | None,
    "center": str | None,
}
_MAX_CLASS_TABLE = 2**24


def freeze(model: FrozenModel) -> xr.Dataset:
    """Give names and numbers only."""
    variables = {**model.recipe._freeze(), **model.estimator._freeze()}
    variables["input_genes"] = xr.Variable("input_gene", np.asarray(model.genes, dtype=object), fastpath=True)
    if (markers := variables.get("markers")) is not None:
        names = np.asarray(model._classifier_genes, dtype=object)
        variables["genes"] = xr.Variable(markers.dims, names[markers.values], fastpath=True)
    if model.fitness is not None:
        variables |= model.fitness.freeze()
    for name, values in {"offsets": model.offsets, "gains": model.gains}.items():
        if values is not None:
            variables[name] = xr.Variable("centres_gene", values.to_numpy())
    if model.aliases is not None:
        variables["aliases"] = xr.Variable(("alias", "input_gene"), model.aliases, fastpath=True)
    if model.calibration is not None:
        for name, (values,) in model.calibration._asdict().items():
            variables[f"calibration_{name}"] = xr.Variable(("group",) * values.ndim, values)
    attrs = {name: describe(getattr(model, name)) for name in ("recipe", "estimator", *_FACTS, *_OPTIONAL_FACTS)}
    if model.covariates is not None:
        attrs["covariates"] = describe(list(model.covariates.levels.items()))
    labels = model.estimator._labels(model.groups)
    return xr.Dataset(variables, {"group": model.groups, **labels}, attrs)


def thaw(kind: type[Model], dataset: xr.Dataset) -> Model:
    """Undo `freeze`, and refuse parts that do not fit together."""
    try:
        model = _rebuilt(kind, dataset)
        _check(model, dataset)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        advice = "" if isinstance(error, UnknownClassError) else " Save it again from its source."
        raise ValueError(f"This is no usable exprclass model: {cause}.{advice}") from error
    return model


def why_not_archived(model: FrozenModel, x: Matrix, rows: np.ndarray, obs: pd.DataFrame | None) -> str | None:
    """Say what keeps a model from being stored, if anything does. A user's parts are tried on the masked samples."""
    if reason := why_only_a_pickle(model.recipe, model.estimator):
        return reason
    own = [type(part).__name__ for part in parts_of([model.recipe, model.estimator]) if not is_built_in(type(part))]
    if not own:
        return None
    try:
        again = thaw(type(model), freeze(model))._decide(x.take(rows), obs).decision
        cause = "gives other decision values"
        if np.allclose(again, model._decide(x.take(rows), obs).decision, equal_nan=True):
            return None
    except (ValueError, TypeError, AttributeError) as error:
        cause = f"fails ({error.__cause__ or error})"
    return f"once stored, it {cause}. {listed(own)} must list in `state` all that fit learns, and have plain parameters"


def _rebuilt(kind: type[Model], dataset: xr.Dataset) -> Model:
    facts = {name: dataset.attrs[name] for name in _FACTS}
    facts |= {name: dataset.attrs[name] for name in _OPTIONAL_FACTS if name in dataset.attrs}
    for name, value in facts.items():
        _require(isinstance(value, (_FACTS | _OPTIONAL_FACTS)[name]), f"its {name} is a {type(value).__name__}")
    if "covariates" in dataset.attrs:
        facts["covariates"] = Covariates(dict(dataset.attrs["covariates"]))
    if "calibration_slope" in dataset.variables:
        parts = (dataset.variables[f"calibration_{name}"].values.astype(float)[None] for name in Calibration._fields)
        facts["calibration"] = Calibration(*parts)
    _require(facts.get("max_error") is None or "calibration" in facts, "it has no threshold for its calls")
    if "aliases" in dataset.variables:
        _require(dataset.variables["aliases"].dims == ("alias", "input_gene"), "aliases has the wrong form")
        facts["aliases"] = dataset.variables["aliases"].values
    recipe, estimator = (rebuild(dataset.attrs[name]) for name in ("recipe", "estimator"))
    _require(isinstance(recipe, Recipe) and isinstance(estimator, Classifier), "it names no recipe or no classifier")
    groups, genes = dataset.variables["group"].values, pd.Index(dataset.variables["input_genes"].values)
    recipe._thaw(dataset)
    estimator._thaw(dataset)
    estimator.classes_, estimator.n_groups_ = groups, len(groups)
    model = kind(recipe, estimator, genes, groups, **facts, fitness=Baseline.thaw(dataset))
    estimator.n_features_in_ = len(model._classifier_genes)
    if "offsets" not in dataset.variables:
        return model
    used = model._classifier_genes[slice(None) if model._centers is None else model._centers.genes_]
    offsets, gains = (dataset.variables.get(name) for name in ("offsets", "gains"))
    return replace(
        model,
        offsets=pd.Series(np.asarray(offsets, dtype=float), used),
        gains=None if gains is None else pd.Series(np.asarray(gains, dtype=float), used),
    )


def _check(model: FrozenModel, dataset: xr.Dataset) -> None:
    _require(model.min_strength >= 0 and not (model.p_value < 0 or model.p_value > 1), "its limits are out of range")
    _require(model.genes.is_unique and pd.Index(model.groups).is_unique, "a gene or a class occurs twice")
    _require(len(model.groups) >= 2, "it has fewer than two classes")
    _require(all(isinstance(step["name"], str) for step in model.applied), "a step of its history has no name")
    _require(all(isinstance(name, str) for name in model.recipe.obs_columns), "a step names no column")
    power = 3 if model.estimator.get_params().get("strategy") == "all_pairs" else 2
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
    if (calibration := model.calibration) is not None:
        shapes = {part.shape[1:] for part in (calibration.offset, calibration.intercept, calibration.shares)}
        sound = all(np.isfinite(part).all() for part in calibration) and calibration.slope.shape == (1,)
        _require(sound and shapes == {model.groups.shape}, "its probabilities do not fit its classes")
        _require(
            calibration.shares.min() > 0 and 0 <= calibration.threshold.item() <= 1,
            "its probabilities are out of range",
        )
    for shares in (model.prevalence, model.reference_shares):
        _require(
            shares is None or np.array(shares, float).shape == model.groups.shape, "its shares do not fit its classes"
        )
    if model.fitness is not None:
        _check_baseline(model, model.fitness, dataset)
    # Each classifier knows its own shapes best: one made-up sample finds a state that does not fit them.
    levels = model.covariates.levels if model.covariates else {}
    obs = pd.DataFrame({name: [0 if own is None else own[0]] for name, own in levels.items()})
    trial = model._decide_prepared(Matrix(np.linspace(1, 2, len(genes))[None], pd.RangeIndex(1), genes), obs)
    _require(trial.decision.shape == (1, len(model.groups)), "its classifier does not fit its classes")
    as_text(model)


def _check_baseline(model: FrozenModel, baseline: Baseline, dataset: xr.Dataset) -> None:
    sizes = {"probe": len(baseline.checked.genes_), "group": len(model.groups), "side": 2}
    for prefix, part in baseline.parts.items():
        genes = baseline.centers.genes_ if baseline.centers is not None and part is baseline.centers else model.genes
        _check_state(part, dataset, prefix, {**sizes, "gene": len(genes)})
    _positions(baseline.checked.genes_, len(model.genes))
    _require(baseline.profile.scale, "its values are of no known kind")
    if baseline.centers is not None and baseline.fingerprints is not None:
        _positions(baseline.fingerprints.genes_, len(model.genes))
        _positions(baseline.centers.genes_, len(model._classifier_genes))


def _check_state(part: Estimator, dataset: xr.Dataset, prefix: str, sizes: dict[str, int]) -> None:
    for name, dims in part.state.items():
        if prefix + name in MAY_BE_MISSING and prefix + name not in dataset.variables:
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
