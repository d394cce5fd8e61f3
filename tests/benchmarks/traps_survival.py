"""Tests of survival and odds on calls that were trained on the same patients' outcomes."""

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


TRAPS = [
    ("Survival by cross-validated calls", survival_of_calls),
    ("Odds of the outcome by cross-validated calls", odds_of_calls),
    ("Survival by a copy of cross-validated calls, crossed with clinical risk", survival_of_crossed_calls),
]
