"""ComBat (Johnson, Li and Rabinovic 2007) with parametric priors, from each batch's sums."""

from typing import NamedTuple

import numpy as np

from ..matrix import CHUNK_VALUES
from ..parallel import spans

_CONVERGED = 1e-4
_MAX_ROUNDS = 1000
_ROUNDING = 1e-12


class Correction(NamedTuple):
    """A value becomes ``(value - effect) * factor + shift + effect``, with the effect of the sample's covariates."""

    factor: np.ndarray
    """(batch, gene)"""
    shift: np.ndarray
    """(batch, gene)"""
    slopes: np.ndarray
    """(covariate, gene)"""
    adjusted: np.ndarray
    """The genes for which a correction could be estimated. The others stay as they are."""


def fit_combat(
    values: np.ndarray, batches: np.ndarray, covariates: np.ndarray, reference: int | None, mean_only: bool
) -> Correction:
    """Estimate the correction of (sample, gene) values. `covariates` (sample, covariate) must not follow `batches`."""
    members = (batches == np.arange(batches.max() + 1)[:, None]).astype(float)
    sizes = members.sum(axis=1, keepdims=True)
    missing = np.isnan(values)
    holed = missing.any(axis=0)
    counts = sizes - members @ missing if holed.any() else np.broadcast_to(sizes, (len(sizes), values.shape[1]))
    design = np.hstack([members.T, covariates])
    coefficients, solved = _regress(values, design, missing, holed)
    residuals = design @ coefficients
    np.subtract(values, residuals, out=residuals)
    if holed.any():
        residuals[missing] = 0
    squares = members @ np.square(residuals, out=residuals)
    means, slopes = np.vsplit(coefficients, [len(members)])

    adjusted = solved & (counts >= np.minimum(sizes, 2)).all(axis=0) & ~_constant_in_a_batch(values, batches)
    pooled = slice(None) if reference is None else slice(reference, reference + 1)
    adjusted &= squares[pooled].sum(axis=0) > sizes.sum() * (_ROUNDING * np.abs(means).max(axis=0)) ** 2
    factor, shift = np.ones_like(means), np.zeros_like(means)
    if adjusted.sum() >= 2:
        means, counts, squares = (part.compress(adjusted, axis=1) for part in (means, counts, squares))
        centre = (sizes[pooled] * means[pooled]).sum(axis=0) / sizes[pooled].sum()
        # sva divides by n, but by n - 1 as soon as any value is missing.
        sd = np.sqrt(squares[pooled].sum(axis=0) / (counts[pooled].sum(axis=0) - holed[adjusted].any()))
        for batch in range(len(members)):
            if batch != reference:
                estimates = (means[batch] - centre) / sd, squares[batch] / sd**2, counts[batch]
                location, variance = _shrunk_location(estimates[0]) if mean_only else _shrunk(*estimates)
                scale = 1 / np.sqrt(variance)
                factor[batch, adjusted], shift[batch, adjusted] = scale, centre - (centre + location * sd) * scale
    return Correction(factor, shift, np.where(adjusted, slopes, 0), adjusted & (adjusted.sum() >= 2))


def _regress(
    values: np.ndarray, design: np.ndarray, missing: np.ndarray, holed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give least-squares coefficients (term, gene), and the genes that have enough values for them."""
    coefficients = np.linalg.pinv(design) @ values
    solved, n_terms, genes = np.ones(values.shape[1], dtype=bool), design.shape[1], np.flatnonzero(holed)
    for span in spans(len(genes), CHUNK_VALUES // design.size):
        part = genes[span]
        grams = (design.T * ~missing[:, part].T[:, None, :]) @ design
        solved[part] = np.linalg.matrix_rank(grams, hermitian=True) == n_terms
        grams[~solved[part]] = np.eye(n_terms)
        coefficients[:, part] = np.linalg.solve(grams, (np.nan_to_num(values[:, part]).T @ design)[..., None])[..., 0].T
    return coefficients, solved


def _constant_in_a_batch(values: np.ndarray, batches: np.ndarray) -> np.ndarray:
    constant = np.zeros(values.shape[1], dtype=bool)
    for batch in np.flatnonzero(np.bincount(batches) > 1):
        rows = np.flatnonzero(batches == batch)
        # Nearly every gene differs between the first two samples already.
        first, second = values[rows[:2]]
        suspects = np.flatnonzero(~((first < second) | (first > second)))
        block = values[np.ix_(rows, suspects)]
        constant[suspects] |= np.fmin.reduce(block, axis=0) == np.fmax.reduce(block, axis=0)
    return constant


def _shrunk_location(location: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shrink as if from one sample, whatever the size of the batch: sva's mean-only variant does."""
    spread = location.var(ddof=1)
    return (spread * location + location.mean()) / (spread + 1), np.ones_like(location)


def _shrunk(location: np.ndarray, squares: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each gene's posterior location and variance, under a normal and an inverse gamma prior over the genes."""
    variance = squares / (counts - 1)
    typical, scatter = variance.mean(), variance.var(ddof=1)
    if not typical > _ROUNDING:
        return _shrunk_location(location)
    shape = 2 + typical**2 / max(scatter, _ROUNDING * typical**2)
    rate, weight, prior = typical * (shape - 1), location.var(ddof=1) * counts, location.mean()
    shrunk, half = location, counts / 2 + shape - 1
    for _ in range(_MAX_ROUNDS):
        new_shrunk = (weight * location + variance * prior) / (weight + variance)
        new_variance = ((squares + counts * np.square(location - new_shrunk)) / 2 + rate) / half
        with np.errstate(divide="ignore", invalid="ignore"):
            # The signed denominator is sva's; its numbers depend on the round in which it stops.
            moved = (np.abs(new_shrunk - shrunk) / shrunk > _CONVERGED).any()
            moved |= (np.abs(new_variance - variance) / variance > _CONVERGED).any()
        shrunk, variance = new_shrunk, new_variance
        if not moved:
            break
    return shrunk, variance
