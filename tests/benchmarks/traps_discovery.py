"""Classes that are no classes: libraries of two depths, repeated patients, and a second cohort without them."""

from functools import cache

import anndata
import numpy as np

import exprclass as ec

from .false_classes import gaussian


def p_value(adata, seed, **options):
    ec.tl.discover(adata, n_rotations=39, rng=seed, n_jobs=1, **options)
    return float(ec.get.result(adata, "discover")["p_value"])


def two_depths(seed, signal):
    rng = np.random.default_rng(seed)
    means = np.exp(rng.normal(2, 2, 500) + 0.2 * gaussian(rng, 30)) * np.repeat([0.3, 3], 15)[:, None]
    means[::2, :50] *= 8 if signal else 1
    return p_value(anndata.AnnData(rng.negative_binomial(8, 8 / (8 + means)).astype(float)), seed)


def repeated_patients(seed, signal):
    rng = np.random.default_rng(seed)
    patients = gaussian(rng, 20)
    patients[::2, :50] += 4 * signal
    return p_value(anndata.AnnData(np.repeat(patients, 3, axis=0) + rng.normal(0, 0.4, (60, 500))), seed)


@cache
def first_cohort():
    study = ec.datasets.simulate(400, 200, effect=2)
    first = study[::10].copy()
    ec.tl.discover(first, rng=0)
    return ec.get.model(first, "discover"), study[np.arange(400) % 10 > 0].copy()


def second_cohort(seed, signal):
    (model, others), rng = first_cohort(), np.random.default_rng(seed)
    second = others[rng.choice(others.n_obs, 40, replace=False)].copy()
    if not signal:
        mean = others.X.mean(axis=0)
        second.X = mean + rng.normal(size=(40, others.n_obs)) @ (others.X - mean) / np.sqrt(others.n_obs)
    return p_value(second, seed, model=model)


TRAPS = [
    ("`tl.discover`: half of the libraries are ten times as deep", two_depths),
    ("`tl.discover`: three samples of each patient, and no column that says so", repeated_patients),
    ("`tl.discover(model=)`: a second cohort with the same gene covariance and no classes", second_cohort),
]
