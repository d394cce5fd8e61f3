"""Draw the values that a floor hides, and those that are missing."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, ndtri

from ..kernel.coordinates import column_means

_BURN_IN = 9
_RIDGE = 0.1


def completions(values: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield complete, centred versions of samples x genes for ever: one array again and again if nothing is hidden.

    Values tied at a gene's minimum are taken as "this or less". A Gibbs sampler draws each hidden value given the
    other samples' values of that gene, under the covariance between samples that all genes share. Genes must vary.
    """
    floor = np.fmin.reduce(values, axis=0)
    censored, missing = values == floor, np.isnan(values)
    censored &= censored.sum(axis=0) > 1
    means = column_means(values)
    current = np.asfortranarray(np.where(missing, 0, values - means))
    hidden = [(sample, np.flatnonzero(row)) for sample, row in enumerate(censored | missing) if row.any()]
    limits = np.where(missing, np.inf, floor - means)
    for _ in range(_BURN_IN if hidden else 0):
        _sweep(current, hidden, limits, rng)
    while hidden:
        _sweep(current, hidden, limits, rng)
        yield current - current.mean(axis=0)
    while True:
        yield current


def _sweep(
    current: np.ndarray, hidden: list[tuple[int, np.ndarray]], limits: np.ndarray, rng: np.random.Generator
) -> None:
    n_samples, n_genes = current.shape
    deviations = current - current.mean(axis=0)
    covariance = deviations @ deviations.T / n_genes
    # With few genes the covariance is singular, and each value would seem fixed by the others.
    ridge = _RIDGE * np.trace(covariance) / n_genes
    centring = np.eye(n_samples) - 1 / n_samples
    precision = centring @ np.linalg.inv(covariance + ridge * np.eye(n_samples)) @ centring
    for sample, genes in hidden:
        sd = precision[sample, sample] ** -0.5
        few = 20 * len(genes) < n_genes
        pull = current.T.take(genes, axis=0) @ precision[sample] if few else (precision[sample] @ current)[genes]
        mean = current[sample, genes] - pull * sd**2
        limit = (limits[sample, genes] - mean) / sd
        share = np.maximum(ndtr(limit) * rng.random(len(genes)), np.finfo(float).tiny)
        current[sample, genes] = mean + sd * np.minimum(ndtri(share), limit)
