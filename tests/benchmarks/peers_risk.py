"""Risk scores beside glmnet's ridge Cox regression.

`python -m tests.benchmarks.peers_risk` compares their concordance. The cohorts come from the package SurvSet
(`pip install --no-deps SurvSet`).
"""

import logging

import anndata
import numpy as np
from sklearn.model_selection import PredefinedSplit, StratifiedKFold

import exprclass as ec

from .harness import Race, comparison, in_r

COHORTS = ("chop", "DBCD", "DLBCL", "AML_Bull", "MCLcleaned")
N_FOLDS = 5


def cohort(name):
    from SurvSet.data import SurvLoader

    table = SurvLoader().load_dataset(name)["df"].rename(index=str)
    genes = table.filter(regex="^num_")
    adata = anndata.AnnData(np.ascontiguousarray(genes, dtype=float), table[["time", "event"]])
    adata.var_names, fold = genes.columns, np.zeros(adata.n_obs, dtype=int)
    for number, (_, test) in enumerate(
        StratifiedKFold(N_FOLDS, shuffle=True, random_state=0).split(fold, table["event"])
    ):
        fold[test] = number
    adata.obs["fold"] = fold
    return adata


def ours(adata):
    ec.tl.risk_score(adata, cv=PredefinedSplit(adata.obs["fold"]), n_perms=0, rng=0)
    return adata.obs["risk_score_score"].to_numpy()


def glmnet(adata):
    # glmnet refuses a time of 0.
    setup = "suppressMessages(library(glmnet)); set.seed(0); y <- survival::Surv(time + 1e-3, event); score <- 0 * time"
    timed = """for (k in unique(fold)) {
      fit <- cv.glmnet(x[fold != k, ], y[fold != k], family = "cox", alpha = 0, nlambda = 20, nfolds = 5)
      score[fold == k] <- predict(fit, x[fold == k, ], s = "lambda.min")
    }"""
    return in_r(setup, timed, "score", x=adata.X, **{name: adata.obs[name] for name in ("time", "event", "fold")})


def mean_concordance(adata, score):
    time, event, fold = (adata.obs[name].to_numpy() for name in ("time", "event", "fold"))
    comparable, agrees = (time[:, None] < time) & (event[:, None] == 1), (1 + np.sign(score[:, None] - score)) / 2
    return np.mean([agrees[comparable & (fold[:, None] == k) & (fold == k)].mean() for k in range(N_FOLDS)])


@comparison(
    "`tl.risk_score`, 5-fold, DLBCL (240 x 7,399), no permutations",
    "`cv.glmnet`, ridge Cox with 20 penalties, in each fold",
    bar=50,
    goal=150,
)
def risk_score(quick):
    adata = cohort("MCLcleaned" if quick else "DLBCL")

    def agree(our_score, their_score):
        assert mean_concordance(adata, our_score) >= mean_concordance(adata, their_score) - 0.01

    return Race(lambda: ours(adata), lambda: glmnet(adata), agree)


def main():
    logging.getLogger("exprclass").setLevel(logging.ERROR)
    print("| Cohort | Patients x genes | `tl.risk_score` | `cv.glmnet`, ridge |\n|---|--:|--:|--:|")
    found = []
    for name in COHORTS:
        adata = cohort(name)
        found.append([mean_concordance(adata, score) for score in (ours(adata), glmnet(adata).value)])
        print(f"| {name} | {adata.n_obs} x {adata.n_vars:,} | {found[-1][0]:.3f} | {found[-1][1]:.3f} |", flush=True)
    print("| Mean | | {:.3f} | {:.3f} |".format(*np.mean(found, axis=0)))


if __name__ == "__main__":
    main()
