"""The permutation test of a whole validation, which says whether a model predicts better than chance."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._core.options import check_count
from ..._core.parallel import map_blocks
from ..._core.testing.permutations import Permutations, empirical_p, too_few_to_pass
from .driver import STACK_VALUES, Validation
from .folds import Folds

_FULL_PERMUTATIONS = 100
_FULL_SECONDS = 8.0
_SECONDS_A_BLOCK = 2e-3
_LOOKS = (15, 39, 71, 109)
_ENOUGH_TO_PASS, _ENOUGH_TO_FAIL = 39, 5
"""A test passes if none of the first 39 permutations reaches the real labels, or under 5 of 109 do: 4.8% on noise."""
_QUICK_FOLDS = (5, 10, 20, "loo")
_PLENTY = 1000
"""With more samples than this, three folds leave enough to train on."""


class Verdict(NamedTuple):
    """The validation rerun on permuted labels."""

    p_value: float = np.nan
    """NaN without permutations."""
    permuted: dict[str, np.ndarray] = {}  # noqa: RUF012 (never changed)
    """Each metric, by permutation."""

    @property
    def n(self) -> int:
        """The permutations that were scored."""
        return len(next(iter(self.permuted.values()), ()))

    @property
    def conclusive(self) -> bool:
        """Whether there were permutations, and enough of them to pass."""
        return self.n > 0 and not too_few_to_pass(self.p_value, self.n)


def permutations_of(
    validation: Validation, labels: np.ndarray, n_perms: int | str, strata: np.ndarray | None = None
) -> Permutations:
    """Permute as the folds group: a unit of one class keeps one, and otherwise labels stay inside their unit."""
    count = _LOOKS[-1] if n_perms == "auto" else check_count("n_perms", n_perms, 0)
    return Permutations(labels, count, validation.splitter.seed, strata, validation.splitter.units)


def find_verdict(
    validation: Validation,
    labels: np.ndarray,
    folds: Folds,
    *,
    n_perms: int | str,
    strata: np.ndarray | None = None,
    min_strength: float | None = None,
    decision: np.ndarray | None = None,
) -> Verdict:
    """Compare the real labels with permuted ones. `decision` saves validating the real ones again.

    A model that calls by `min_strength` has its whole validation rerun, if the user has named the number of
    permutations or if that is cheap. Otherwise one loop of folds is scored without a cutoff, for the real and the
    permuted labels alike, and "auto" stops once the answer is plain.

    References
    ----------
    Besag and Clifford (1991), Sequential Monte Carlo p-values. Biometrika 78, 301-304.
    """
    if n_perms == 0:
        return Verdict()
    if min_strength is None or (n_perms == "auto" and not _is_cheap(validation, folds)):
        permutations = permutations_of(validation, labels, n_perms, strata)
        return _quick(validation, labels, folds, permutations, stops_early=n_perms == "auto" and not permutations.exact)
    permutations = permutations_of(validation, labels, _FULL_PERMUTATIONS if n_perms == "auto" else n_perms, strata)
    decision = validation.decide(labels[None], folds).decision[0] if decision is None else decision
    return _full(validation, labels, folds, decision, permutations, min_strength)


def _is_cheap(validation: Validation, folds: Folds) -> bool:
    """Go by a rule on the model and the sizes, so that any machine decides alike."""
    if validation.open_settings:
        return False
    x, recipe, n_folds = validation.x, validation.recipe, len(folds.train)
    seconds = validation.model._cost(*x.shape, len(validation.outcome.groups), n_folds)
    if not validation.splitter.leaves_one_out(x.shape[0]) or validation.recipe_sees_labels:
        seconds += 1e-8 * x.size * (1 + len(recipe.steps) * (1 if recipe.stacks else 5 * n_folds))
    if validation.recipe_sees_labels:
        seconds += _SECONDS_A_BLOCK * n_folds
    return _FULL_PERMUTATIONS * seconds <= _FULL_SECONDS


def _full(
    validation: Validation,
    labels: np.ndarray,
    folds: Folds,
    decision: np.ndarray,
    permutations: Permutations,
    min_strength: float,
) -> Verdict:
    if validation.splitter.leaves_one_out(len(labels)):
        blocks = permutations.blocks(STACK_VALUES // decision.size)
        scored = [_rerun(validation, permutations[span], folds, min_strength) for span in blocks]
    else:
        resplit = partial(_resplit, validation, permutations, min_strength)
        scored = list(map_blocks(resplit, permutations.blocks(1), validation.n_jobs, "Permutations"))
    observed, criterion = validation.metrics(labels, decision, folds, min_strength), validation.outcome.criterion
    permuted = {name: np.concatenate([part.get(name, []) for part in scored]) for name in observed}
    return Verdict(empirical_p(observed[criterion], permuted[criterion]), permuted)


def _resplit(
    validation: Validation, permutations: Permutations, min_strength: float, span: slice
) -> dict[str, np.ndarray]:
    # Folds that were stratified by the real labels would favour those.
    labels = permutations[span]
    return _rerun(validation, labels, validation.splitter.split(validation.outcome.strata(labels[0])), min_strength)


def _rerun(validation: Validation, labels: np.ndarray, folds: Folds, min_strength: float) -> dict[str, np.ndarray]:
    """Score labellings. One that leaves too little to train on is dropped, as the real labels would be refused."""
    if not len(labels := labels[validation.outcome.trainable(labels, folds.train)]):
        return {}
    return validation.metrics(labels, validation.decide(labels, folds).decision, folds, min_strength)


def _quick(
    validation: Validation, labels: np.ndarray, folds: Folds, permutations: Permutations, *, stops_early: bool
) -> Verdict:
    labellings = np.concatenate([labels[None], permutations[slice(0, permutations.n)]])
    for folds in _label_free_folds(validation, folds):  # noqa: B020 (the last are the real labels' own)
        trainable = validation.outcome.trainable(labellings, folds.train)
        if trainable[0] and trainable.mean() >= 0.8:
            break
    labellings, scored = labellings[trainable], []
    looks = _LOOKS if stops_early else (permutations.n,)
    for part in np.split(labellings, [1 + look for look in looks if 1 + look < len(labellings)]):
        scored.append(_score(validation, part, folds))
        real, null = np.split(np.concatenate([own["ranking_score"] for own in scored]), [1])
        n_reached = np.sum(null >= real - 1e-12)
        if n_reached >= _ENOUGH_TO_FAIL or (not n_reached and len(null) >= _ENOUGH_TO_PASS):
            break
    permuted = {name: np.concatenate([own[name] for own in scored])[1:] for name in scored[0]}
    return Verdict(empirical_p(real, null), permuted)


def _label_free_folds(validation: Validation, own: Folds) -> Iterator[Folds]:
    """Yield folds that favour no labelling, so that all can share them; each leaves more to train on."""
    splitter, unlabelled = validation.splitter, np.zeros(own.train.shape[1], dtype=int)
    if splitter.is_given:
        yield splitter.split(unlabelled)
    else:
        n_units = splitter.n_units(len(unlabelled))
        for cv in (3, *_QUICK_FOLDS) if n_units > _PLENTY else _QUICK_FOLDS:
            yield replace(splitter, cv=cv if cv != "loo" and int(cv) < n_units else "loo", n_repeats=1).split(
                unlabelled
            )
    yield own


def _score(validation: Validation, labels: np.ndarray, folds: Folds) -> dict[str, np.ndarray]:
    """Score labellings, each with the settings that suit it best."""
    _, decision = validation.search(labels, folds)
    scores = validation.outcome.ranking_score(labels[:, None, folds.tested], decision[:, :, folds.tested])
    best = np.arange(len(labels)), scores.argmax(axis=1)
    found = validation.metrics(labels, decision[best], folds)
    # No calls were made: their threshold would take an inner loop.
    uncalled = {name: np.full(len(labels), np.nan) for name in found.keys() & {"call_rate", "accuracy_called"}}
    return {**found, **uncalled, "ranking_score": scores[best]}
