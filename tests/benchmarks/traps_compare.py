"""Gains that `tl.compare` should not find. The planted signal raises the best possible AUC from 0.70 to 0.85."""

import anndata
import numpy as np
import pandas as pd
from scipy.special import ndtri

import exprclass as ec

N_SAMPLES, N_GENES, N_MARKERS = 150, 200, 10
CLINICAL_AUC = 0.7


def distance(auc):
    """How many SDs apart two normal classes are that have this AUC."""
    return np.sqrt(2) * ndtri(auc)


def study(seed, signal):
    """Twenty genes repeat a clinical variable. With `signal`, the last ten share a factor that follows the class."""
    rng, labels = np.random.default_rng(seed), np.arange(N_SAMPLES) % 2
    clinical = rng.normal(size=N_SAMPLES) + distance(CLINICAL_AUC) * labels
    x = rng.normal(size=(N_SAMPLES, N_GENES))
    x[:, :20] += clinical[:, None]
    if signal:
        gain = np.sqrt(distance(CLINICAL_AUC + 0.15) ** 2 - distance(CLINICAL_AUC) ** 2)
        factor = rng.normal(size=N_SAMPLES) + gain * np.sqrt(1 + 1 / N_MARKERS) * labels
        x[:, -N_MARKERS:] += factor[:, None]
    return anndata.AnnData(x, pd.DataFrame({"class": labels, "clinical": clinical}, map(str, range(N_SAMPLES))))


def genes_repeat_the_clinic(seed, signal):
    adata = study(seed, signal)
    for key, n_genes in {"clinical": 0, "both": None}.items():
        options = {"cv": 5, "n_perms": 0, "rng": seed, "n_jobs": 1, "fixed_genes": True, "key_added": f"by_{key}"}
        ec.tl.classify(adata, "class", n_genes=n_genes, covariates=["clinical"], **options)
    ec.tl.compare(adata, ["by_clinical", "by_both"])
    return ec.get.result(adata, "compare")["p_value"].item()


def two_sets_of_noise(seed, signal):
    """Models of noise vary most from one study to the next, so an uncorrected test fails here first."""
    adata = ec.datasets.simulate(80, N_GENES, n_markers=10, effect=0.9 if signal else 0, rng=seed)
    for half in range(2):
        genes = np.arange(N_GENES) // (N_GENES // 2) == half
        options = {"cv": 5, "n_perms": 0, "rng": seed, "n_jobs": 1, "fixed_genes": True, "key_added": f"half_{half}"}
        ec.tl.classify(adata, "group", mask_var=genes, **options)
    ec.tl.compare(adata, ["half_0", "half_1"])
    return ec.get.result(adata, "compare")["p_value"].item()


TRAPS = [
    ("`tl.compare`: the genes only repeat a clinical variable", genes_repeat_the_clinic),
    ("`tl.compare`: two sets of genes, both noise", two_sets_of_noise),
]
