"""A model as one table, from the values as measured to the call."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..._core.kernel.correlations import CORRELATIONS
from ..._core.matrix import Matrix
from .._classifiers.linear_form import LinearForm, side_names
from .._steps.base import GeneFilter, Step
from .checks.compensation import Compensation
from .checks.coverage import Coverage
from .frozen import FrozenModel

_COLUMNS = ["step", "group", "versus", "term", "center", "value", "rule"]
_STRAIGHT = ("standardize", "gene_map", "impute", "select")
"""Steps that, unless they mix genes, only scale and shift each measured value."""
_BY_PARAMETERS = {
    "clip": "x becomes min(max(x, low), high)",
    "log": "x becomes log(x + offset) / log(base)",
    "ct_values": "x becomes max(max_cycles - x, 0), and a Ct of 0 stays 0",
    "restore_counts": "x becomes log_base ^ x - offset (without a log_base: x - offset), and at least 0",
    "normalize_depth": "x becomes x * total / (sum of x over all the model's genes)",
}
_LINEAR = "score = sum of value * (x - center) over the genes, plus the covariates and the intercept"
_SCORES = {
    "vote_share": "score = sum of value * (x - center) over the genes, divided by the sum of abs(value * (x - center))",
    "pearson": "score = Pearson correlation of x - center with value over the genes, plus the intercept",
    "spearman": "score = Spearman correlation of x - center with value over the genes, plus the intercept",
}
_DECISIONS = {
    "identity": "the group's lowest score",
    "logistic": "2 / (1 + exp(-(the group's lowest score))) - 1",
    "softmax": "2 * exp(score) / (sum of exp(score) over the groups) - 1",
    "logistic_shares": "2 * p / (sum of p over the groups) - 1, with p = 1 / (1 + exp(-score))",
}


def formula_table(model: FrozenModel) -> pd.DataFrame:
    """List every number of the model, step by step, with each step's rule in its first row."""
    form = model.estimator.linear_form()
    if form is None or form.link not in (*_SCORES, *_DECISIONS):
        raise ValueError(
            f"{' '.join(repr(model.estimator).split())} does not decide by one score for each class, so it has no "
            "formula. The models 'ridge', 'centroids', 'vote' and 'svm' have one, as has logistic regression."
        )
    if model.center is not None and model.offsets is None:
        raise ValueError(
            "The formula of these centroids needs the genes' centres. Call a cohort with ec.tl.predict(adata, model), "
            "and take ec.get.formula(adata, 'predict')."
        )
    steps = [step for step in model.recipe.steps_ if model.offsets is None or not step.obs_columns]
    n_listed = max((place + 1 for place, step in enumerate(steps) if not _is_straight(step)), default=0)
    parts, genes = [], model.genes
    for step in steps[:n_listed]:
        if not isinstance(step, GeneFilter):
            parts.append(_preparation(step, genes))
        genes = step._genes_out(genes)
    absent = pd.Index([]) if model.offsets is None else model.offsets.index[model.offsets.isna()]
    compensation = (
        Coverage(model, ~model.genes.isin(absent), None, True).compensation if len(absent) else Compensation(model)
    )
    parts += [*_scores(model, form, *_folded(compensation, steps[n_listed:], genes)), *_calls(compensation.model, form)]
    columns = {"group": object, "versus": object, "term": object, "center": float, "value": float}
    return pd.concat([part.reindex(columns=_COLUMNS).astype(columns) for part in parts], ignore_index=True)


def _rows(step: str, rule: str, **columns: object) -> pd.DataFrame:
    rows = pd.DataFrame(columns).assign(step=step, rule="")
    rows.loc[:0, "rule"] = rule
    return rows


def _is_straight(step: Step) -> bool:
    return isinstance(step, GeneFilter) or (step.name in _STRAIGHT and not step.mixes_genes)


def _preparation(step: Step, genes: pd.Index) -> pd.DataFrame:
    if step.name in _BY_PARAMETERS:
        given = {name: value for name, value in step.get_params().items() if value is not None}
        return _rows(step.name, _BY_PARAMETERS[step.name], term=list(given), value=list(given.values()))
    if step.name == "normalize_to_reference_genes":
        named = step.needed_genes(genes)
        if step.get_params()["linear"]:
            rule = "x becomes x / (geometric mean of x / value over these genes)"
            return _rows("divide_by_reference_genes", rule, term=named, value=2 ** vars(step)["means_"])
        return _rows("subtract_reference_genes", "x becomes x - (mean of x over these genes)", term=named)
    if step.name == "normalize_size_factors":
        reference = vars(step)["reference_"]
        rule = "x becomes x / exp(median of log(x / value) over those of these genes whose x is above 0)"
        return _rows(step.name, rule, term=genes[reference > 0], value=reference[reference > 0])
    rule = "x goes through this step of the model's recipe, which a few numbers cannot describe"
    return _rows(step.name, rule, term=[" ".join(repr(step).split())])


def _folded(compensation: Compensation, steps: list[Step], genes: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Give each classifier gene's slope and shift over the last steps and the offsets. NaN for an absent one."""
    x = Matrix.of(np.tile([[0.0], [1.0]], len(genes)), genes=genes)
    for step in steps:
        x = step._apply(x, None)
    zero, one = compensation.stretched(compensation.model._adjusted(x.dense()))
    return one - zero, zero


def _scores(model: FrozenModel, form: LinearForm, slopes: np.ndarray, shifts: np.ndarray) -> Iterator[pd.DataFrame]:
    """Give a score for every class that stands alone on a side, so that a positive weight always speaks for it."""
    slopes, shifts, genes = slopes[form.genes], shifts[form.genes], model._classifier_genes[form.genes]
    if form.link in CORRELATIONS and not np.allclose(slopes[~np.isnan(slopes)], 1):
        rule, measured = "x becomes value * (x - center)", ~np.isnan(slopes)
        yield _rows("scale", rule, term=genes[measured], center=(-shifts / slopes)[measured], value=slopes[measured])
        slopes, shifts = slopes / slopes, 0 * shifts
    centers = (np.broadcast_to(form.centers, form.weights.shape) - shifts) / np.where(slopes == 0, np.nan, slopes)
    if form.limits is not None:
        rule, measured = "x - center counts as at most value, and as at least -value", ~np.isnan(slopes)
        yield _rows("limit", rule, term=genes[measured], value=(form.limits / np.abs(slopes))[measured])
    if form.cutoffs is not None:
        scores = [(0, 1, model.groups[-1], model.groups[0])]
    elif form.problems is None:
        scores = [(score, 1, group, "rest") for score, group in enumerate(model.groups)]
    else:
        names, alone = side_names(form.problems, model.groups), form.problems.sum(axis=2) == 1
        scores = [(at, 1 - 2 * side, names[at, side], names[at, 1 - side]) for at, side in np.argwhere(alone)]
    rules = _SCORES.get(form.link, _LINEAR), "a numeric column's x is its number; column=level is 1 or 0"
    for place, (score, sign, group, versus) in enumerate(scores):
        used = ~np.isnan(centers[score]) & ((form.weights[score] != 0) | (form.link in CORRELATIONS))
        of_genes, of_covariates = ("", "") if place else rules
        own, weights = {"group": group, "versus": versus}, sign * form.weights[score] * slopes
        if used.any():
            yield _rows("gene", of_genes, term=genes[used], center=centers[score, used], value=weights[used], **own)
        if form.covariate_weights is not None and model.covariates is not None:
            weights = sign * form.covariate_weights[score]
            yield _rows("covariate", of_covariates, term=model.covariates.terms, center=0.0, value=weights, **own)
        yield _rows("intercept", "", term=["intercept"], value=sign * form.intercepts[score] + 0.0, **own)


def _calls(model: FrozenModel, form: LinearForm) -> Iterator[pd.DataFrame]:
    groups, calibration = model.groups.astype(object), model.calibration
    if form.cutoffs is not None:
        rule = "call the last group whose value the score exceeds"
        yield _rows("call", rule, group=groups, term="cutoff", value=np.append(-np.inf, form.cutoffs))
        return
    link = form.link if form.link in _DECISIONS else "identity"
    offsets = np.zeros(len(groups)) if calibration is None else calibration.offset[0]
    rule = f"decision = {_DECISIONS[link]}, less value; the group with the highest decision is the winner"
    yield _rows("decision", rule, group=groups, term=link, value=offsets)
    limits = {"min_strength": model.min_strength}
    rule = "call the winner if half its lead in decision over the next group is at least min_strength"
    if calibration is not None:
        slope, shares = calibration.slope[0], calibration.shares[0] if model.prevalence is None else model.prevalence
        values = np.concatenate([np.full(len(groups), slope), calibration.intercept[0] + slope * offsets, shares])
        yield _rows(
            "probability",
            "odds = exp(slope * decision + intercept); balanced = odds / (sum of odds over the groups); "
            "probability = share * odds / (sum of share * odds over the groups)",
            group=np.tile(groups, 3),
            term=np.repeat(["slope", "intercept", "share"], len(groups)),
            value=values,
        )
        if model.max_error is not None:
            limits["min_probability"] = calibration.threshold[0]
            rule += ", and its balanced probability at least min_probability"
    yield _rows("call", rule, term=list(limits), value=list(limits.values()))
