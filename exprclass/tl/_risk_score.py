"""A risk score from censored survival, validated."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.clinical.survival import concordance
from .._core.messages import counted, listed
from .._core.options import as_list
from .._core.positions import evenly
from .._store.docs import documented
from .._store.predictions.calls import calls_columns
from .._store.reading import clinical
from .._store.reading.expression import Expression, Labelled, expression, without_genes
from .._store.reading.inputs import Mask, column, mask
from .._store.run import Run, SeedLike
from ..models._recipe import RecipeLike
from ..models._risk.cox import RidgeCox
from ..models._risk.outcome import FEWEST_EVENTS, CensoredTimes
from ..models._validation.folds import CVLike, Folds
from ._training.guarded import Guarded, NPerms, Options, guarded, share_seed
from ._training.risk_results import risk_lines, tied_follow_up, with_follow_up
from ._training.training import archive_of, check_folds, results_of, tuning_lines

_TIMES_SEEN = 16
"""No gene of a genome rises or falls along so many times by chance."""


@documented
def risk_score(
    adata: AnnData,
    *,
    time: str = "time",
    event: str = "event",
    covariates: str | Sequence[str] | None = None,
    n_genes: int | Literal["auto"] | None = None,
    quantiles: float | Sequence[float] = 0.5,
    at: float | Sequence[float] | None = None,
    penalty: float = 1.0,
    recipe: RecipeLike = None,
    train: Mask = None,
    cv: CVLike = "auto",
    cv_groups: str | None = "auto",
    n_repeats: int = 1,
    n_perms: NPerms = "auto",
    strata: str | None = "auto",
    allow_leak: bool = False,
    fixed_genes: bool = False,
    layer: str | None = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    key_added: str = "risk_score",
    rng: SeedLike = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Learn a risk score from censored survival by ridge Cox regression, test it, and score every patient.

    Training samples get their cross-validated score and risk group: the recipe, the genes, the model and the cutoffs
    are all fitted again without them. The other samples, those without follow-up among them, are scored by the
    :class:`~exprclass.models.RidgeCox` model of all training samples, which :func:`predict` applies to new patients.

    Parameters
    ----------
    time
        The column of ``obs`` with the time to the event, or to the end of follow-up.
    event
        The column of ``obs`` that says whether the event happened: yes/no, True/False or 1/0.
    covariates
        Clinical columns of ``obs``, which enter the model without a penalty. The verdict is then on the whole model;
        :func:`compare` tells whether the genes add to the covariates.
    n_genes
        The length of a short signature, chosen anew in each fold; ``"auto"`` lets an inner loop find it. None uses all
        genes, which is usually the most accurate. 0 fits the covariates alone.
    quantiles
        Where to cut the training samples' scores: 0.5 gives the groups "low" and "high", ``(1 / 3, 2 / 3)`` adds
        "intermediate", and more cuts give "risk 1", "risk 2", ...
    at
        The horizons at which to predict survival, in the unit of `time`. By default as in :func:`survival`.
    penalty
        The ridge penalty, relative to the default.
    train
        The training samples: a boolean column of ``obs``, or a boolean array. By default all with follow-up.
    cv
        ``"auto"`` (10 folds, each with its share of early and late events), ``"loo"``, a number of such folds, or
        any scikit-learn splitter. None skips cross-validation.

    Returns
    -------
    None, or the copy. Writes ``obs[key]`` (the risk group), ``obs[key + "_score"]``, ``obs[key + "_role"]`` and
    ``uns[key]``, which also holds the model. The result has:

    - by `sample`: `score` (the log hazard, relative to the average training sample), `call`, `role`, `fold`, `time`
      and `event`; by `sample` and `horizon`, `survival`
    - `concordance`: Harrell's C of the cross-validated scores, or of the held-out ones if ``cv=None``
    - `concordance_held_out` with `concordance_held_out_se`
    - `p_value`, of the permutation test, and `permuted_concordance`
    - `cutoffs` between the groups, and by `term` the covariates' `coefficient`, both of the stored model

    References
    ----------
    Simon et al. (2011), Using cross-validation to evaluate predictive accuracy of survival risk classifiers based on
    high-dimensional data, Brief. Bioinform. 12, 203-214.

    Examples
    --------
    >>> adata = ec.datasets.simulate(120, hazard_ratio=6)
    >>> ec.tl.risk_score(adata, time="time", event="event", rng=0)
    >>> result = ec.get.result(adata, "risk_score")
    >>> bool(result["concordance"] > 0.6 and result["p_value"] < 0.05)
    True
    """
    run = Run("tl.risk_score", locals())
    if rng is None:
        share_seed(run)
    rows = mask(adata, mask_obs, "mask_obs")
    times, events = followed = tied_follow_up(run, time, event, rows)
    training = ~np.isnan(times) & mask(adata, train, "train")
    n_events = int(events[training].sum())
    _check_follow_up(times[training], events[training] == 1, time, event)
    _check_covariates(adata, as_list(covariates), training, {time: times, event: events})
    horizons = clinical.round_horizons(times[training], time) if at is None else clinical.horizons(at)
    if horizons.max(initial=0) > (longest := times[training].max()):
        raise ValueError(
            f"at={at!r} lies beyond the longest follow-up, {longest:g}. Give it in the unit of obs[{time!r}]."
        )

    estimator = RidgeCox(n_genes, penalty=penalty, quantiles=quantiles, at=horizons.tolist(), follow_up=[time, event])
    groups = estimator._groups()
    outcome, labels = CensoredTimes.of(times, events, training, groups)
    if n_genes == 0 and not adata.n_vars:
        values = without_genes(adata, rows)
    else:
        values = expression(
            adata, layer=layer, mask_obs=rows, mask_var=mask_var, recipe=recipe, needs="logs", train=training, run=run
        )
        values = values if fixed_genes else _without_times(run, values, times[rows])
    data = Labelled(
        **vars(values), labels=labels[rows], groups=groups, dtype=pd.CategoricalDtype(groups), train=training[rows]
    )
    options = Options(
        cv=cv,
        cv_groups=cv_groups,
        n_repeats=n_repeats,
        allow_leak=allow_leak,
        fixed_genes=fixed_genes or n_genes == 0,
        n_jobs=n_jobs,
        strata=strata,
    )
    study = guarded(run, data, estimator, options, outcome=outcome, covariates=covariates)
    folds = check_folds(study, n_perms)
    if folds is not None and not isinstance(cv, str):
        _check_test_folds(study, folds, events[training] == 1)

    model = study.fit(min_strength=0.0)
    decided = None if folds is None else study.validation.decide(study.labels[None], folds, details=True)[0]
    verdict, verdict_line = study.verdict(folds, n_perms)
    result, model = results_of(study, model, folds, decided, verdict)
    result = with_follow_up(result, model, followed)
    lines = [verdict_line, f"Trained on {counted(int(training.sum()), 'sample')} with {counted(n_events, 'event')}."]
    lines += risk_lines(result) + tuning_lines(study, result)
    if covariates is not None and n_genes != 0:
        lines.append("That is for genes and covariates together. tl.compare sets it against a run with n_genes=0.")
    archive = archive_of(study, model, result)
    return run.store(result, "\n  ".join(lines), obs=calls_columns(result, data.dtype), model=archive)


def _without_times(run: Run, data: Expression, times: np.ndarray) -> Expression:
    """Leave out the time itself, if it stands among the genes under any name and in any unit."""
    distinct, first = np.unique(times, return_index=True)
    first = first[~np.isnan(distinct)]
    if len(first) < _TIMES_SEEN:
        return data
    seen = np.isin(np.arange(len(times)), first[evenly(len(first), _TIMES_SEEN)])
    steps = np.diff(data.x.take(seen).dense()[np.argsort(times[seen])], axis=0)
    is_time = np.abs(np.sign(steps).sum(axis=0)) == len(steps)
    if not is_time.any() or is_time.all():
        return data
    run.remarks.append(f"Left out, as the time that stands among the genes: {listed(data.x.genes[is_time])}.")
    return replace(data, x=data.x.take(columns=~is_time))


def _check_follow_up(times: np.ndarray, events: np.ndarray, time: str, event: str) -> None:
    if (n_events := int(events.sum())) <= FEWEST_EVENTS:
        raise ValueError(
            f"obs[{event!r}] marks {counted(n_events, 'event') if n_events else 'no events'} among the "
            f"{counted(len(events), 'training sample')}, and a risk score needs at least {FEWEST_EVENTS + 1}."
        )
    if np.isnan(concordance(times, events, np.zeros(len(times))).value):
        raise ValueError(f"No training sample outlives another's event: all events are at the end of obs[{time!r}].")


def _check_covariates(adata: AnnData, names: list[str], rows: np.ndarray, outcomes: dict[str, np.ndarray]) -> None:
    """Refuse the time or the event, also in other units or words."""
    for name in names:
        given = column(adata, name)[rows]
        codes = pd.factorize(given, sort=given.dtype.kind in "biuf")[0]
        for source, values in outcomes.items():
            ranks = np.unique(values[rows][codes >= 0], return_inverse=True)[1]
            own = codes[codes >= 0]
            if ranks.any() and (np.array_equal(own, ranks) or np.array_equal(own, ranks.max() - ranks)):
                raise ValueError(f"obs[{name!r}] is the outcome itself, obs[{source!r}]. Take it out of covariates=.")


def _check_test_folds(study: Guarded, folds: Folds, events: np.ndarray) -> None:
    """Refuse folds that are meant to hold several patients, if one has no event."""
    without = ~(folds.test & events).any(axis=1)
    if without.any() and not study.validation.splitter.leaves_one_out(len(events)):
        samples = study.validation.x.samples[folds.test[without.argmax()]]
        raise ValueError(
            f"The fold that tests {listed(samples, 3)} has no events: there are {counted(int(events.sum()), 'event')} "
            f"for {counted(len(without), 'fold')}. Use fewer folds, or cv='auto'."
        )
