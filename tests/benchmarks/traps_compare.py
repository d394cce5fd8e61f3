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


def p_value(tool, adata, seed, first, second, **shared):
    for key, options in {"first": first, "second": second}.items():
        tool(adata, **options, **shared, cv=5, n_perms=0, fixed_genes=True, rng=seed, n_jobs=1, key_added=key)
    ec.tl.compare(adata, ["first", "second"])
    return ec.get.result(adata, "compare")["p_value"].item()


def genes_repeat_the_clinic(seed, signal):
    return p_value(
        ec.tl.classify, study(seed, signal), seed, {"n_genes": 0}, {}, groupby="class", covariates="clinical"
    )


def genes_repeat_a_stage(seed, signal):
    """A model of two levels has only two scores a fold, which pooling over the folds ranks against it."""
    adata = ec.datasets.simulate(100, 100, n_markers=10, effect=0.6 if signal else 0, rng=seed)
    late = np.random.default_rng([seed, 1]).random(100) < np.where(adata.obs["group"] == "B", 0.7, 0.3)
    adata.obs["stage"], adata.X[:, -20:] = np.where(late, "late", "early"), adata.X[:, -20:] + late[:, None]
    return p_value(ec.tl.classify, adata, seed, {"n_genes": 0}, {}, groupby="group", covariates="stage")


def genes_repeat_a_risk_factor(seed, signal):
    adata = ec.datasets.simulate(150, 100, rng=seed)
    noise = np.random.default_rng([seed, 1]).normal(size=150)
    adata.obs["clinical"] = noise if signal else adata.obs["group"]
    return p_value(ec.tl.risk_score, adata, seed, {"n_genes": 0}, {}, covariates="clinical")


def two_sets_of_noise(seed, signal):
    """Models of noise vary most from one study to the next, so an uncorrected test fails here first."""
    adata = ec.datasets.simulate(80, N_GENES, n_markers=10, effect=0.9 if signal else 0, rng=seed)
    half = np.arange(N_GENES) < N_GENES // 2
    return p_value(ec.tl.classify, adata, seed, {"mask_var": ~half}, {"mask_var": half}, groupby="group")


TRAPS = [
    ("`tl.compare`: the genes only repeat a clinical variable", genes_repeat_the_clinic),
    ("`tl.compare`: the genes only repeat a stage of two levels", genes_repeat_a_stage),
    ("`tl.compare`: the genes of a risk score only repeat a risk factor", genes_repeat_a_risk_factor),
    ("`tl.compare`: two sets of genes, both noise", two_sets_of_noise),
]
