"""Studies whose classes differ only in depth, brightness or composition."""

from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

import exprclass as ec

N_MARKERS = 20


def reads(seed, signal=False, *, n_samples=30, n_genes=400, depth=1.5, taken=0.0, lowest=-2):
    """Negative binomial counts. Class b is `depth` times deeper, and ten genes take a share of its reads."""
    rng = np.random.default_rng(seed)
    in_b = np.arange(n_samples) % 2 == 1
    means = np.tile(2 ** rng.uniform(lowest, 10, n_genes), (n_samples, 1))
    means[:, :N_MARKERS] = 2 ** rng.uniform(5, 8, N_MARKERS)
    means[in_b, :N_MARKERS] *= np.tile([2, 0.5], N_MARKERS // 2) ** signal
    if taken:
        means[in_b] *= 1 - taken
        means[in_b, -10:] += taken / (1 - taken) * means[in_b].sum(axis=1, keepdims=True) / 10
    means *= (rng.lognormal(0, 0.15, n_samples) * np.where(in_b, depth, 1))[:, None]
    return AnnData(
        rng.negative_binomial(10, 10 / (10 + means)).astype(float),
        obs=pd.DataFrame({"group": pd.Categorical(np.where(in_b, "b", "a"))}, [f"s{i}" for i in range(n_samples)]),
        var=pd.DataFrame(index=[f"g{i}" for i in range(n_genes)]),
    )


def estimated(counts, share=0.6):
    """A quantifier's counts: fractions wherever reads were shared between genes."""
    rng = np.random.default_rng(0)
    shared = rng.random(counts.shape[1]) < share
    return np.where(shared, (counts * rng.uniform(0.9, 1.1, counts.shape)).round(3), counts)


FORMS = {
    "whole counts": lambda counts: counts,
    "estimated counts": estimated,
    "counts that are never whole": lambda counts: estimated(counts, 1),
    "counts without zeros": lambda counts: counts[:, counts.all(axis=0)],
    "counts plus 1": lambda counts: counts + 1,
    "natural logs of counts": np.log1p,
    "log2 of estimated counts, to four decimals": lambda counts: np.log2(estimated(counts) + 1).round(4),
}
UNCLEAR = {
    "logs of counts, to one decimal": lambda counts: np.log2(counts + 1).round(1),
    "log2 of counts per million": lambda counts: np.log2(counts / counts.sum(axis=1, keepdims=True) * 1e6 + 1),
    "intensities with a floor": lambda counts: np.maximum(3.7 * counts, 100).round(),
    "z-scores of log counts": lambda counts: (
        ((logs := np.log1p(counts)) - logs.mean(axis=0)) / np.maximum(logs.std(axis=0), 1e-9)
    ),
}


def in_form(adata, form):
    values = form(adata.X)
    return AnnData(values, obs=adata.obs, var=adata.var[: values.shape[1]])


def verdict(adata, seed, **options):
    ec.tl.classify(adata, "group", rng=seed, key_added="result", **options)
    return float(ec.get.result(adata, "result")["p_value"])


def depth_only(form, **options):
    # The verdict has folds of its own, so three are enough for the calls.
    return lambda seed, signal: verdict(in_form(reads(seed, signal), form), seed, cv=3, **options)


def far_deeper(seed, signal, normalized=False):
    adata = reads(seed, signal, n_samples=40, n_genes=1000, depth=4)
    if normalized:
        ec.pp.recipe(adata, "counts")
    return verdict(adata, seed, cv=3)


def composition(seed, signal):
    """The family-wise p-value of the best gene, other than the ten that really changed."""
    adata = reads(seed, signal, n_genes=2000, depth=1, taken=0.3)
    ec.tl.s2n(adata, "group", mask_var=np.arange(adata.n_vars) < adata.n_vars - 10, n_perms=200, rng=seed)
    return float(ec.get.result(adata, "s2n")["fwer"].min())


TRAPS = [
    *((f"Classes differ only in depth: {name}", depth_only(form)) for name, form in (FORMS | UNCLEAR).items()),
    (
        'Classes differ only in depth: logs of counts, with `recipe="counts"`',
        depth_only(lambda counts: np.log2(counts + 1), recipe="counts"),
    ),
    (
        "Classes differ only in depth: counts on reference genes",
        depth_only(FORMS["whole counts"], recipe=ec.models.ReferenceGeneNormalizer()),
    ),
    (
        "Classes differ only in depth: ranks of counts",
        depth_only(FORMS["whole counts"], recipe=ec.models.RankNormalizer()),
    ),
    ("One class is four times as deep: counts", far_deeper),
    ("One class is four times as deep: after `pp.recipe`", partial(far_deeper, normalized=True)),
    ("Ten genes take 30% of one class's reads: markers among the others", composition),
]
