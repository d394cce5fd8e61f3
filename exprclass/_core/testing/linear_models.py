"""One linear model for every gene, by least squares. Missing values are left out gene by gene."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..matrix import CHUNK_VALUES, Matrix
from ..parallel import spans

_CACHED_VALUES = 2**16
_ROUNDING = 1e-9


class GeneFits(NamedTuple):
    """Contrasts (contrast, gene), NaN where a gene's values cannot estimate one; and residuals, by gene."""

    estimate: np.ndarray
    unscaled_sd: np.ndarray
    """The standard error, in residual SDs."""
    variance: np.ndarray
    """0 where no degree of freedom is left."""
    df: np.ndarray
    average: np.ndarray


class _Sums(NamedTuple):
    """What chunks of samples add up to. The values are centred, and a missing one counts as 0."""

    projections: np.ndarray
    squares: np.ndarray
    missing: list[np.ndarray]
    """(2, value): the samples and genes of missing values."""


def fit_genes(x: Matrix, design: np.ndarray, contrasts: np.ndarray, n_jobs: int | None = None) -> GeneFits:
    """Fit a design (sample, term) of full rank, whose first term is the intercept, and estimate (contrast, term)."""
    basis, triangle = np.linalg.qr(design)
    directions = np.linalg.solve(triangle.T, contrasts.T).T
    centre = _first_values(x.head())
    sums = x.reduce(partial(_chunk_sums, basis, centre), _add, n_jobs)
    n_samples, n_genes = x.shape

    estimate = directions @ sums.projections
    unscaled = np.repeat(np.square(directions).sum(axis=1)[:, None], n_genes, axis=1)
    residual = sums.squares - np.einsum("ij,ij->j", sums.projections, sums.projections)
    n_values, rank = np.full(n_genes, n_samples), np.full(n_genes, design.shape[1])
    # Without some rows, the basis shrinks only along the singular vectors of those rows, so only they need undoing.
    for genes, rows in _missing_rows(sums.missing, design.shape[1]):
        _, lengths, vectors = np.linalg.svd(basis[rows], full_matrices=False)
        lost = lengths**2 > 1 - _ROUNDING
        gain = np.where(lost, 0, lengths**2 / np.maximum(1 - lengths**2, _ROUNDING))
        of_values, of_contrasts = np.einsum("gkt,tg->gk", vectors, sums.projections[:, genes]), vectors @ directions.T
        aliased = np.einsum("gk,gkc->cg", lost, of_contrasts**2) > _ROUNDING * unscaled[:, genes]
        estimate[:, genes] += np.where(aliased, np.nan, np.einsum("gk,gkc->cg", gain * of_values, of_contrasts))
        unscaled[:, genes] += np.where(aliased, np.nan, np.einsum("gk,gkc->cg", gain, of_contrasts**2))
        residual[genes] -= (gain * of_values**2).sum(axis=1)
        n_values[genes] -= rows.shape[1]
        rank[genes] -= lost.sum(axis=1)

    df = n_values - rank
    variance = np.where((df > 0) & (residual > 1e-13 * sums.squares), residual / np.maximum(df, 1), 0)
    totals = sums.projections[0] / basis[0, 0]
    average = centre + totals / np.where(n_values > 0, n_values, np.nan)
    return GeneFits(estimate, np.sqrt(unscaled), variance, df.astype(float), average)


def contrast_correlation(design: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    """Give the correlation between the estimates of the contrasts, for a gene without missing values."""
    directions = np.linalg.solve(np.linalg.qr(design)[1].T, contrasts.T)
    directions /= np.linalg.norm(directions, axis=0)
    return directions.T @ directions


def added_rank(design: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Give an orthonormal basis of what the terms add to a design of full rank. Their scale does not matter."""
    basis = np.linalg.qr(design)[0]
    terms = terms / np.maximum(np.linalg.norm(terms, axis=0), np.finfo(float).tiny)
    added, lengths, _ = np.linalg.svd(terms - basis @ (basis.T @ terms), full_matrices=False)
    return added[:, lengths > 1e-7]


def _first_values(block: np.ndarray) -> np.ndarray:
    """Give a value of each gene to centre on. Unlike the mean, it leaves a constant gene exactly 0."""
    centre = block[0].copy()
    if (missing := np.isnan(centre)).any():
        centre[missing] = np.nan_to_num(np.fmax.reduce(block[:, missing]))
    return centre


@np.errstate(invalid="ignore")  # R's NA is a signalling NaN
def _chunk_sums(basis: np.ndarray, centre: np.ndarray, block: np.ndarray, span: slice) -> _Sums:
    weights = np.ascontiguousarray(basis[span].T)
    sums = _Sums(np.empty((len(weights), len(centre))), np.empty(len(centre)), [])
    for genes in spans(len(centre), max(64, _CACHED_VALUES // len(block))):
        centred = block[:, genes] - centre[genes]
        squares = np.einsum("ij,ij->j", centred, centred)
        if np.isnan(squares).any():
            missing = np.isnan(centred)
            sums.missing.append(np.array(np.nonzero(missing)) + np.array([[span.start], [genes.start]]))
            centred[missing] = 0
            squares = np.einsum("ij,ij->j", centred, centred)
        sums.projections[:, genes], sums.squares[genes] = weights @ centred, squares
    return sums


def _add(first: _Sums, second: _Sums) -> _Sums:
    return _Sums(first.projections + second.projections, first.squares + second.squares, first.missing + second.missing)


def _missing_rows(missing: list[np.ndarray], n_terms: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield genes that lack equally many values, with the samples (gene, value) that lack them."""
    if not missing:
        return
    samples, genes = np.concatenate(missing, axis=1)
    samples, counts = samples[np.argsort(genes, kind="stable")], np.bincount(genes)
    starts = np.cumsum(counts) - counts
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for span in spans(len(alike), CHUNK_VALUES // (count * n_terms)):
            yield alike[span], samples[starts[alike[span], None] + np.arange(count)]
