"""Signature stability beside a NumPy loop."""

import numpy as np

import exprclass as ec

from .harness import Race, comparison

N_GENES = 70


def correlations(a, b):
    """Pearson's r along the last axis, leaving missing values out pair by pair."""
    present = ~(np.isnan(a) | np.isnan(b))
    n = present.sum(axis=-1, keepdims=True)
    a, b = np.where(present, a, 0), np.where(present, b, 0)
    a, b = ((values - values.sum(axis=-1, keepdims=True) / n) * present for values in (a, b))
    return np.einsum("ij,ij->i", a, b) / np.sqrt(np.einsum("ij,ij->i", a, a) * np.einsum("ij,ij->i", b, b))


def numpy_loop(x, good, draws):
    ranks, accuracy = np.empty((len(draws), x.shape[1]), dtype=int), np.empty(len(draws))
    for number, drawn in enumerate(draws):
        order = np.argsort(-np.abs(correlations(x[drawn].T, good[drawn].astype(float))))
        ranks[number, order] = np.arange(1, x.shape[1] + 1)
        top = x[:, order[:N_GENES]]
        near, far = (correlations(top[~drawn], np.nanmean(top[drawn & side], axis=0)) for side in (good, ~good))
        accuracy[number] = np.mean((near > far) == good[~drawn])
    limits = np.quantile(ranks, [0.025, 0.5, 0.975], axis=0, method="inverted_cdf")
    return (ranks <= N_GENES).mean(axis=0), limits, accuracy


@comparison(
    "`tl.stability`, 1,000 draws on 96 x 4,948: selection, rank intervals and left-out calls",
    "NumPy loop with pairwise missing values",
    bar=20,
    goal=50,
)
def stability(quick):
    adata = ec.datasets.vantveer()
    adata = adata[adata.obs["eindor"], adata.var["significant"]].copy()
    x, good = np.asarray(adata.X), (adata.obs["outcome"] == "good").to_numpy()

    def ours():
        # The peer tests no blocks, random lists or other training sizes either.
        n_resamples = 50 if quick else 1000
        ec.tl.stability(
            adata, "outcome", N_GENES, n_resamples=n_resamples, n_blocks=0, n_random=0, train_sizes=(), rng=0
        )
        return ec.get.result(adata, "stability")

    def agree(result, theirs):
        frequency, limits, accuracy = theirs
        np.testing.assert_allclose(result["frequency"], frequency)
        np.testing.assert_allclose(result["accuracy"], accuracy)
        # Scores that are equal in single precision may swap places.
        np.testing.assert_allclose([result[f"rank_{name}"] for name in ("lower", "median", "upper")], limits, atol=1)

    draws = ours()["weight"].values > 0
    return Race(ours, lambda: numpy_loop(x, good, draws), agree)
