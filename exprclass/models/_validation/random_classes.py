"""Golub's test of two discovered classes: their prediction strength beside that of random classes of the same sizes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._core.kernel.training_sets import TrainingSets
from ..._core.matrix import Matrix
from ..._core.metrics.calls import make_calls
from ..._core.testing.permutations import Permutations, empirical_p
from .driver import Validation
from .folds import Folds
from .outcome import Classes


class PairStrengths(NamedTuple):
    """The real classes, and random ones, each at the gene count that predicts it best."""

    accuracy: np.ndarray
    """(count)"""
    strength_by_count: np.ndarray
    """(count): the median."""
    best_n_genes: int
    strength: np.ndarray
    """(sample): cross-validated within the pair, by the whole pair's predictor if held out, and otherwise NaN."""
    median_strength: float
    random_strength: np.ndarray
    """(draw): the median of each random split. NaN past the number that could be made."""
    p_random: float
    held_out_strength: float
    random_held_out_strength: np.ndarray
    p_random_held_out: float


def pair_strengths(
    validation: Validation,
    x: Matrix,
    obs: pd.DataFrame | None,
    sides: np.ndarray,
    held_out: np.ndarray,
    counts: Sequence[int],
    n_random: int,
) -> PairStrengths:
    """Cross-validate the samples whose side is 0 or 1, and predict the `held_out` ones, with the validation's model."""

    def among(rows: np.ndarray) -> Validation:
        return replace(
            validation, x=x.take(rows), obs=None if obs is None else obs[rows], outcome=Classes(np.arange(2))
        )

    inside = sides >= 0
    real = sides[inside]
    # Folds that were stratified by the real classes would favour those over the random ones.
    folds = validation.splitter.split(np.zeros_like(real))
    random = Permutations(real, n_random, validation.splitter.seed)
    labels = np.concatenate([real[None], *(random[span] for span in random.blocks(random.n))])
    trainable = TrainingSets(labels, folds.train, 2).sizes.min(axis=(1, 2)) >= 2
    if not trainable[0]:
        raise ValueError("Some fold leaves a class fewer than 2 samples to train on. Use cv='loo', or more folds.")
    labels = labels[trainable]
    calls = make_calls(among(inside).sweep(labels, folds, counts))
    accuracy = (calls.winner == labels[:, None])[..., folds.test.any(axis=0)].mean(axis=2)
    chosen = np.arange(len(labels)), accuracy.argmax(axis=1)
    by_count = _medians(calls.strength)
    strength, outside = np.full(len(sides), np.nan), np.full(len(labels), np.nan)
    strength[inside] = calls.strength[chosen][0]
    if held_out.any():
        rows = inside | held_out
        padded = np.zeros((len(labels), rows.sum()), dtype=labels.dtype)
        padded[:, inside[rows]] = labels
        decision = among(rows).sweep(padded, Folds(inside[None, rows], held_out[None, rows]), counts)
        predicted = make_calls(decision[chosen][:, held_out[rows]]).strength
        strength[held_out], outside = predicted[0], _medians(predicted)
    return PairStrengths(
        accuracy[0],
        by_count[0],
        counts[chosen[1][0]],
        strength,
        *_against_random(by_count[chosen], n_random),
        *_against_random(outside, n_random),
    )


def _medians(strengths: np.ndarray) -> np.ndarray:
    return np.ma.median(np.ma.masked_invalid(strengths), axis=-1).filled(np.nan)


def _against_random(medians: np.ndarray, n_random: int) -> tuple[float, np.ndarray, float]:
    real, random = medians[0], medians[1:]
    p_value = empirical_p(real, random) if len(random) and not np.isnan(real) else np.nan
    return real, np.append(random, np.full(n_random - len(random), np.nan)), p_value
