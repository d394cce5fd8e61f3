"""Each model's default verdict on correlated noise, and the inner loop with several samples a patient."""

from functools import partial

import anndata
import numpy as np
import pandas as pd

import exprclass as ec


def study(seed, signal, sizes=(20, 20), n_genes=400):
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    values = rng.normal(size=(len(labels), 3)) @ rng.normal(0, 0.4, (3, n_genes)) + rng.normal(
        size=(len(labels), n_genes)
    )
    values[:, :20] += 1.5 * signal * (labels == len(sizes) - 1)[:, None]
    obs = pd.DataFrame({"group": labels.astype(str)}, [f"s{number}" for number in range(len(labels))])
    return anndata.AnnData(values + rng.uniform(5, 12, n_genes), obs)


def verdict(seed, signal, model="ridge", sizes=(20, 20), n_genes=400, **options):
    adata = study(seed, signal, sizes, n_genes)
    ec.tl.classify(adata, "group", model, rng=seed, **options)
    return ec.get.result(adata, "classify")["p_value"].item()


def signature(seed, signal):
    patients = study(seed, signal, (10, 10))
    adata = anndata.concat([patients] * 3, index_unique="-")
    adata.X += np.random.default_rng([seed, 1]).normal(0, 0.5, adata.shape)
    adata.obs["patient"] = np.tile(patients.obs_names, 3)
    ec.tl.signature(adata, "group", good="0", n_genes=20, cutoff=0, cv=5, n_perms=39, rng=seed)
    return ec.get.result(adata, "signature")["p_value"].item()


TRAPS = [
    ("Ridge on correlated noise", verdict),
    ("Ridge, classes of 4 and 40", partial(verdict, sizes=(40, 4))),
    ("Ridge, three unequal classes", partial(verdict, sizes=(25, 12, 8))),
    ("Centroids, tuned", partial(verdict, model="centroids", cv=3)),
    ("The SVM, classes of 10 and 30", partial(verdict, model="svm", sizes=(30, 10))),
    ("Voting with `max_error`", partial(verdict, model="vote", max_error=0.1)),
    ("`tl.signature`, three samples a patient", signature),
]
