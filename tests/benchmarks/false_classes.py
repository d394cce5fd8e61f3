"""How often do classes survive in one population? `python -m tests.benchmarks.false_classes [--sets N] [NAME ...]`."""

import argparse
import logging
from functools import partial

import anndata
import numpy as np
from scipy import special

import exprclass as ec

N_SAMPLES, N_GENES = 40, 500
N_ROTATIONS = 199  # a Monte Carlo test has the same level as with the default number
FACTOR_SDS = np.array([0.5, 0.4, 0.3, 0.25, 0.2])


def gaussian(rng, n_samples=N_SAMPLES):
    """Unit noise, and five factors that correlate the genes."""
    factors = rng.normal(size=(n_samples, len(FACTOR_SDS))) * FACTOR_SDS
    return factors @ rng.normal(size=(len(FACTOR_SDS), N_GENES)) + rng.normal(size=(n_samples, N_GENES))


def gamma(rng):
    values = gaussian(rng)
    return special.gammaincinv(2, special.ndtr(values / np.sqrt(1 + FACTOR_SDS @ FACTOR_SDS)))


def floored(rng, population=gaussian):
    values = population(rng) + rng.normal(size=N_GENES)
    return np.maximum(values, np.quantile(values, rng.uniform(0.3, 0.5)))


def outliers(rng):
    values = gaussian(rng)
    values[: rng.integers(1, 3)] *= 3
    return values


def heavy_tails(rng):
    """Multivariate t with 5 degrees of freedom."""
    return gaussian(rng) / np.sqrt(rng.chisquare(5, (N_SAMPLES, 1)) / 5)


def along(places, rng, sd=0.7):
    """Add a factor of this SD, on which the samples have the given places."""
    return gaussian(rng, len(places)) + sd * np.outer((places - places.mean()) / places.std(), rng.normal(size=N_GENES))


def two_classes(sizes, distance, rng):
    """Classes so many SDs apart along that factor."""
    return along(np.repeat([0, distance], sizes) + rng.normal(size=sum(sizes)), rng)


even_gradient = partial(along, np.arange(N_SAMPLES))

POPULATIONS = {
    "gaussian": gaussian,
    "gamma": gamma,
    "floor": floored,
    "outliers": outliers,
    "heavy tails": heavy_tails,
    "even gradient": even_gradient,
    "random gradient": lambda rng: along(rng.random(N_SAMPLES), rng),
    "even gradient, floor": partial(floored, population=even_gradient),
    "lognormal": lambda rng: np.exp(gaussian(rng) / np.sqrt(1 + FACTOR_SDS @ FACTOR_SDS)),
    "two classes": partial(along, np.arange(N_SAMPLES) % 2),
    "30 and 30, 5 SD": partial(two_classes, (30, 30), 5),
    "12 and 48, 5 SD": partial(two_classes, (12, 48), 5),
    "5 and 55, 10 SD": partial(two_classes, (5, 55), 10),
}
CLUSTERINGS = {
    "discover": None,
    "SOM 1 x 2": lambda adata, **options: ec.tl.som(adata, (1, 2), **options),
    "SOM 2 x 2": lambda adata, **options: ec.tl.som(adata, (2, 2), **options),
    "hclust": lambda adata, rng, **options: ec.tl.hclust(adata, 3, center=True, **options),
    "consensus": lambda adata, **options: ec.tl.consensus(adata, [2, 3, 4], **options),
}


def survives(population, clustering, seed, **options):
    """Tell whether more than one class is left of one simulated set."""
    adata = anndata.AnnData(POPULATIONS[population](np.random.default_rng([2024, seed])))
    if clustering == "discover":
        ec.tl.discover(adata, n_rotations=N_ROTATIONS, rng=seed, n_jobs=1)
        return adata.obs["discover"].nunique() > 1
    CLUSTERINGS[clustering](adata, key_added="clusters", rng=seed)
    ec.tl.validate_classes(
        adata, "clusters", n_rotations=N_ROTATIONS, n_perms=0, n_genes=10, rng=seed, n_jobs=1, **options
    )
    return adata.obs["validate_classes"].nunique() > 1


def rate(population, clustering, n_sets, **options):
    return np.mean([survives(population, clustering, seed, **options) for seed in range(n_sets)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"populations, of: {'; '.join(POPULATIONS)}")
    parser.add_argument("--sets", type=int, default=400)
    parser.add_argument("--clusterings", nargs="+", choices=CLUSTERINGS, default=list(CLUSTERINGS))
    parser.add_argument("--no-gap", action="store_true", help="run with require_gap=False")
    given = parser.parse_args()
    logging.getLogger("exprclass").setLevel(logging.WARNING)
    print(f"| Population | {' | '.join(given.clusterings)} |\n|---|{'--:|' * len(given.clusterings)}")
    for population in given.names or POPULATIONS:
        rates = (rate(population, name, given.sets, require_gap=not given.no_gap) for name in given.clusterings)
        print(f"| {population} | {' | '.join(f'{share:.1%}' for share in rates)} |", flush=True)


if __name__ == "__main__":
    main()
