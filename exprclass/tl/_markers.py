"""Marker genes by linear models, adjusted for covariates."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.messages import counted, listed, spelled
from .._core.options import as_list, check_choice
from .._store.docs import documented
from .._store.reading.clinical import follow_up, signed_numbers
from .._store.reading.expression import Labelled, class_positions, expression, labelled
from .._store.reading.inputs import Mask, categories, column, mask
from .._store.run import Run
from ..models._recipe import RecipeLike
from ..models._risk.outcome import simpler_forms
from ._guards.design import read_design
from ._guards.leaks import find_leaks
from ._marker_tests.model import CovariateValues, marker_covariates, marker_model
from ._marker_tests.outcomes import Classes, Outcome, Survival, Variable
from ._marker_tests.table import FDR, MarkerTable, holding_without_level, store_markers

_MOST_NUMBERED_CLASSES = 10
_COUNT_STEPS = ("normalize_size_factors", "normalize_depth")


@documented
def markers(
    adata: AnnData,
    groupby: str | None = None,
    *,
    covariates: str | Sequence[str] | None = None,
    groups: Sequence[Any] | None = None,
    reference: object = "rest",
    time: str | None = None,
    event: str | None = None,
    trend: bool | Literal["auto"] = "auto",
    strata: str | None = "auto",
    patients: str | None = "auto",
    fixed_genes: bool = False,
    recipe: RecipeLike = None,
    layer: str | None = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    key_added: str = "markers",
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Test each gene for a difference between classes, a slope on a variable, or a link with survival.

    Each gene gets a linear model on the log scale, and its variance is moderated by those of all genes, as in limma.
    That gives power even at 3 samples against 3. Counts are normalised and skewed linear values logged first. Missing
    values are left out gene by gene.

    Parameters
    ----------
    groupby
        The column of ``obs`` that holds the classes, or a numeric variable. Floats are a variable; integers are
        classes if there are at most 10 and each repeats. A categorical column is always classes.
    covariates
        Columns of ``obs`` to adjust for. A numeric column is a slope; any other, and a patient or batch column, is a
        factor. Name the patient column for a paired design. Samples that lack a covariate are left out.
    reference
        The class to compare the others with. ``"rest"`` compares each class with the mean of the others' means.
    time, event
        In place of `groupby`: the columns with the follow-up time, and whether it ended in the event. Each gene then
        gets the score test of a Cox model.
    trend
        Whether the prior variance follows a gene's average. ``"auto"`` says yes for counts.
    strata
        A batch column to adjust for. ``"auto"`` takes the batch-like columns that follow the outcome; None takes none.
    patients
        A column of ``obs`` that names each sample's patient, whose samples in one class are averaged. ``"auto"`` takes
        a patient-like column, and near-identical samples; None takes neither.

    Returns
    -------
    None, or the copy. Writes ``var[key]`` (the best score), for classes ``var[key + "_group"]``, and ``uns[key]``,
    which scanpy's marker functions also accept. By gene and group the result has the log2 `log_fold_change`, its 95%
    limits `lower` and `upper`, the moderated t as `score`, `p_value` and `fdr`. By gene it has the `average`, and `f`,
    `f_p_value` and `f_fdr` for any difference between the classes. For a variable the fold change is that for one unit.
    For survival, `score` is the signed z, and `log_fold_change` the one-step estimate of the log2 hazard ratio for one
    unit of the values; `fdr` comes from `robust_p_value`, which a few outliers cannot make small.

    References
    ----------
    Smyth (2004), Linear models and empirical Bayes methods for assessing differential expression in microarray
    experiments. Stat. Appl. Genet. Mol. Biol. 3, 3. doi:10.2202/1544-6115.1027

    Law et al. (2014), voom: precision weights unlock linear model analysis tools for RNA-seq read counts. Genome
    Biology 15, R29. doi:10.1186/gb-2014-15-2-r29

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_batches=2, counts=True)
    >>> ec.tl.markers(adata, "group", covariates="batch")
    >>> ec.get.markers(adata, "markers", groups="B", n_genes=3)["marker_of"].tolist()
    ['B', 'B', 'B']
    >>> ec.tl.markers(adata, time="time", event="event", key_added="prognostic")
    """
    run = Run("tl.markers", locals())
    check_choice("trend", trend, ("auto", True, False))
    if (groupby is None) == (time is None and event is None) or (time is None) != (event is None):
        raise ValueError("Give either groupby=, or both time= and event=.")
    names = list(dict.fromkeys(as_list(covariates)))
    rows = mask(adata, mask_obs, "mask_obs")
    adjusted = marker_covariates(run, names, rows)
    if lacking := [name for name, values in adjusted.items() if pd.isna(values).all()]:
        raise ValueError(f"The covariate {listed(lacking)} is missing for every sample. Take it out of covariates=.")
    complete = np.logical_and.reduce([rows, *map(pd.notna, adjusted.values())])
    if not complete.any():
        raise ValueError(f"No sample has all of the covariates {listed(names)}. Use fewer.")

    outcome: Outcome
    if groupby is not None and not _is_variable(adata, groupby, groups, reference):
        data = labelled(
            adata, groupby, groups=_with_reference(groups, reference), mask_obs=complete,
            needs="logs", run=run, layer=layer, mask_var=mask_var, recipe=recipe,
        )  # fmt: skip
        outcome = _classes(data, groupby, reference)
        wanted = rows & np.isin(categories(adata, groupby).codes, data.dtype.categories.get_indexer(data.groups))
    else:
        if groups is not None or reference != "rest":
            raise ValueError("groups= and reference= choose among classes, and survival has none. Use mask_obs=.")
        wanted, outcome = _numbers(run, rows, complete, names)
        values = expression(
            adata, mask_obs=wanted & complete, needs="logs", run=run, layer=layer, mask_var=mask_var, recipe=recipe
        )
        # The guards ask whether batches, or the samples' level, follow classes. Thirds of the outcome serve as those.
        edges = np.quantile(outcome.response, [1 / 3, 2 / 3])
        thirds = np.unique(np.searchsorted(edges, outcome.response), return_inverse=True)[1]
        everyone, no_classes = np.ones(len(thirds), dtype=bool), pd.CategoricalDtype([])
        data = Labelled(**vars(values), labels=thirds, groups=np.unique(thirds), dtype=no_classes, train=everyone)
    if n_lacking := int((wanted & ~complete).sum()):
        run.remarks.append(f"Left out, for lack of a covariate: {counted(n_lacking, 'sample')}.")

    forms = simpler_forms(outcome.time, outcome.event) if isinstance(outcome, Survival) else ()
    leaks = find_leaks(
        run, data, outcome.response, stand_ins=forms, fixed_genes=fixed_genes, predicts=False, adjusted=names
    )
    design = read_design(
        run, data, data.labels, strata=strata, cv_groups=patients, adjusted=names, units_parameter="patients",
        permutes=False,
    )  # fmt: skip
    classes = data.labels if isinstance(outcome, Classes) else None
    model = marker_model(run, data.rows, outcome.columns, outcome.tested_terms, adjusted, design, classes)
    follows_average = _is_sequenced(data) if trend == "auto" else bool(trend)
    test = partial(outcome.test, model=model, trend=follows_average, n_jobs=n_jobs)
    prepared = data.preprocessed()
    table = test(model.rows_of(prepared.x))
    if leaks.withheld:
        table = table.without_p_values()
    else:
        table = holding_without_level(run, data, table, lambda leveled: test(model.rows_of(leveled.x)))
    if not isinstance(outcome, Survival):
        table = table.rescaled(_log2_factor(run, data))
    table.attrs["classes"] = None if classes is None else data.groups.tolist()
    summary = _summary(table, outcome, len(data.labels), adjusted, leaks.withheld)
    method = "cox" if isinstance(outcome, Survival) else "moderated t"
    return store_markers(run, prepared, table, summary, method=method, reference=reference)


def _is_variable(adata: AnnData, groupby: str, groups: Sequence[Any] | None, reference: object) -> bool:
    values = column(adata, groupby)
    if values.dtype.kind not in "iuf" or groups is not None or reference != "rest":
        return False
    sizes = values.value_counts()
    many = len(sizes) > _MOST_NUMBERED_CLASSES or sizes.min() < 2
    return len(sizes) > 2 and (values.dtype.kind == "f" or many)


def _with_reference(groups: Sequence[Any] | None, reference: object) -> list[Any] | None:
    if groups is None:
        return None
    named = list(groups) if pd.api.types.is_list_like(groups) else [groups]
    return named if reference == "rest" or spelled(reference) in map(spelled, named) else [*named, reference]


def _classes(data: Labelled, groupby: str, reference: object) -> Classes:
    if reference == "rest":
        return Classes(data.labels, data.groups, None)
    where = f"Among the samples in use, obs[{groupby!r}]"
    return Classes(data.labels, data.groups, int(class_positions(pd.Index(data.groups), [reference], where)[0]))


def _numbers(run: Run, rows: np.ndarray, complete: np.ndarray, names: list[str]) -> tuple[np.ndarray, Outcome]:
    """Mask the samples that have the variable or the follow-up, and give that for those with all covariates."""
    groupby, time, event = run.outcome_columns.values()
    followed = follow_up(run.adata, time, event, rows) if groupby is None else None
    values = signed_numbers(run.adata, groupby, rows) if followed is None else followed.time
    known = ~np.isnan(values)
    if not (used := known & complete).any():
        raise ValueError(f"None of the samples in use has obs[{groupby or time!r}] and all covariates.")
    if followed is None:
        return known, Variable(values[used], groupby)
    if not (events := followed.event[used]).any():
        raise ValueError(
            f"There are no events: obs[{event!r}] is no for all {counted(len(events), 'sample')} in use, and "
            "censored times alone say nothing of risk. Check that it is 1 or True where the event happened."
        )
    return known, Survival(values[used], events, time, names)


def _is_sequenced(data: Labelled) -> bool:
    steps = [*(step["name"] for step in data.applied), *(step.name for _, step in data.recipe.named_steps)]
    return data.scale.is_counts or any(name in _COUNT_STEPS for name in steps)


def _log2_factor(run: Run, data: Labelled) -> float:
    """Give what turns a difference of the values into a log2 fold change, and say so where none is known."""
    scale = data.prepared_scale
    if scale.log_base > 1:
        return float(np.log2(scale.log_base))
    taken = "logs whose base is not on record" if scale.kind == "logs" else str(scale)
    run.remarks.append(f"These are {taken}, so log_fold_change is their plain difference.")
    return 1.0


def _summary(
    table: MarkerTable, outcome: Outcome, n_samples: int, covariates: CovariateValues, withheld: str | None
) -> str:
    if isinstance(outcome, Classes):
        against = "" if outcome.reference is None else f" against {str(outcome.groups[outcome.reference])!r}"
        subject = f"{counted(len(table.groups), 'class', 'classes')}{against}"
    else:
        subject = f"{'survival' if isinstance(outcome, Survival) else 'a slope'} in obs[{table.groups[0]!r}]"
    scores = table.by_group["score"]
    terms = [f"{name!r} (a slope)" if isinstance(each, np.ndarray) else repr(name) for name, each in covariates.items()]
    adjusted = f", adjusted for {', '.join(terms)}" if terms else ""
    line = f"{counted(scores.shape[1], 'gene')} tested for {subject} on {n_samples:,} samples{adjusted}."
    if withheld:
        return f"{line}\n  No p-values: {withheld}."
    passing = table.by_group["fdr"] <= FDR
    up, down = ((passing & (sign * scores > 0)).sum(axis=1) for sign in (1, -1))
    counts = [f"{group}: {high:,} up, {low:,} down" for group, high, low in zip(table.groups, up, down, strict=True)]
    return f"{line} At 5%, {table.n_passing():,} pass by false discovery rate.\n  {'; '.join(counts[:20])}."
