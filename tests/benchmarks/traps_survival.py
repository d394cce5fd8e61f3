"""Risk scores, and tests of survival and odds on calls that were trained on the same patients' outcomes."""

import anndata
import numpy as np

import exprclass as ec

N_PERMS = 39


def cohort(seed, signal):
    return ec.datasets.simulate(80, 200, effect=1.5 * signal, hazard_ratio=6, rng=seed)


def with_calls(seed, signal):
    adata = cohort(seed, signal)
    ec.pp.outcome_at(adata, 5, key_added="outcome")
    ec.tl.vote(adata, "outcome", 20, min_strength=0, n_perms=N_PERMS, rng=seed)
    return adata


def smallest_p(adata, key):
    """The smallest p-value of a result, and 0 if any limits exclude a ratio of 1."""
    result = ec.get.result(adata, key)
    ratio = "odds_ratio" if key == "odds_ratio" else "hazard_ratio"
    if ((result[f"{ratio}_lower"] > 1) | (result[f"{ratio}_upper"] < 1)).any():
        return 0.0
    return np.fmin.reduce([*result["p_value"].values, result.get("logrank_p", np.nan)])


def survival_of_calls(seed, signal):
    adata = with_calls(seed, signal)
    ec.tl.survival(adata, "vote")
    return smallest_p(adata, "survival")


def odds_of_calls(seed, signal):
    adata = with_calls(seed, signal)
    if adata.obs["vote"][adata.obs["outcome"].notna()].nunique() < 2:
        return np.nan
    ec.tl.odds_ratio(adata, "vote", "outcome")
    return smallest_p(adata, "odds_ratio")


def survival_of_crossed_calls(seed, signal):
    adata = with_calls(seed, signal)
    adata.obs["clinic"] = np.random.default_rng(seed).choice(["low", "high"], adata.n_obs)
    adata.obs["copy"] = adata.obs["vote"]
    ec.tl.compare_risk(adata, "clinic", "copy")
    ec.tl.survival(adata, "compare_risk")
    return smallest_p(adata, "survival")


def verdict(adata, seed, **options):
    ec.tl.risk_score(adata, rng=seed, n_jobs=1, **options)
    return ec.get.result(adata, "risk_score")["p_value"].item()


def risk_score(seed, signal):
    return verdict(cohort(seed, signal), seed)


def short_signature(seed, signal):
    return verdict(cohort(seed, signal), seed, n_genes=10)


def risk_groups(seed, signal):
    adata = cohort(seed, signal)
    verdict(adata, seed)
    ec.tl.survival(adata, "risk_score")
    return smallest_p(adata, "survival")


def risk_by_batch(seed, signal):
    """One centre's patients fare worse, and its arrays differ."""
    adata, rng = cohort(seed, signal), np.random.default_rng(seed)
    second = rng.random(adata.n_obs) < 0.5
    adata.obs["batch"] = np.where(second, "second", "first")
    adata.obs["time"] *= np.where(second, 0.3, 1)
    adata.X += second[:, None] * rng.normal(0, 0.5, adata.n_vars)
    return verdict(adata, seed)


def risk_of_repeated_patients(seed, signal):
    adata = cohort(seed, signal)
    adata = anndata.concat([adata, adata[::3]], index_unique="_")
    adata.X += np.random.default_rng(seed).normal(0, 0.1, adata.shape)
    return verdict(adata, seed)


def genes_beside_the_clinic(seed, signal):
    """The clinic knows something of its own. A finding is that the genes add to it."""
    adata, rng = (
        ec.datasets.simulate(200, 200, effect=1.5 * signal, hazard_ratio=6, rng=seed),
        np.random.default_rng(seed),
    )
    adata.obs["stage"] = rng.integers(2, size=adata.n_obs)
    adata.obs["time"] *= np.where(adata.obs["stage"], 0.5, 1)
    for key, n_genes in (("clinic", 0), ("both", None)):
        ec.tl.risk_score(adata, covariates="stage", n_genes=n_genes, n_perms=0, key_added=key, rng=seed, n_jobs=1)
    ec.tl.compare(adata, ["clinic", "both"])
    result = ec.get.result(adata, "compare")
    return result["p_value"].item() if result["difference"].item() > 0 else 1.0


TRAPS = [
    ("Genes add to a clinical risk score", genes_beside_the_clinic),
    ("Risk score", risk_score),
    ("Risk score of 10 genes", short_signature),
    ("Survival by a risk score's cross-validated groups", risk_groups),
    ("Risk score, with a batch that follows survival", risk_by_batch),
    ("Risk score, with a third of the patients twice", risk_of_repeated_patients),
    ("Survival by cross-validated calls", survival_of_calls),
    ("Odds of the outcome by cross-validated calls", odds_of_calls),
    ("Survival by a copy of cross-validated calls, crossed with clinical risk", survival_of_crossed_calls),
]
