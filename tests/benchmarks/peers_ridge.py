"""The default predictor against glmnet's elastic net, tuned in each fold."""

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

import exprclass as ec
from tests.benchmarks.accuracy import debian_all
from tests.benchmarks.accuracy_peers import GLMNET, in_folds
from tests.benchmarks.harness import Race, comparison

PEER = "`cv.glmnet(alpha=0.5, nfolds=5)` in each of 10 folds, no verdict"


def bcr_abl(quick):
    adata = debian_all()
    adata = adata[adata.obs["BT"].astype(str).str.startswith("B") & adata.obs["mol.biol"].isin(["BCR/ABL", "NEG"])]
    adata = adata[:, :: 6 if quick else 1].copy()
    adata.obs = (adata.obs["mol.biol"] == "BCR/ABL").to_frame("group")
    return adata


def race(adata, **options):
    x, labels = np.asarray(adata.X, dtype=float), np.unique(adata.obs["group"], return_inverse=True)[1]
    fold = np.empty(len(x))
    for number, (_, test) in enumerate(StratifiedKFold(10, shuffle=True, random_state=0).split(x, labels)):
        fold[test] = number

    def ours():
        ec.tl.classify(adata, "group", rng=0, **options)
        return ec.get.result(adata, "classify")["probability"].values

    def agree(our_probability, probability):
        # Other folds alone move an AUC on so few samples by this much.
        assert roc_auc_score(labels, our_probability[:, 1]) > roc_auc_score(labels, probability[:, 1]) - 0.03

    return Race(ours, lambda: in_folds("glmnet", GLMNET.format(alpha=0.5), x, labels, fold), agree)


@comparison("`tl.classify`, default, 10-fold, BCR/ABL in ALL (79 x 12,625), `n_perms=0`", PEER, bar=10, goal=30)
def ridge(quick):
    return race(bcr_abl(quick), cv=10, n_perms=0)


@comparison("`tl.classify`, default, verdict included, 79 x 12,625", PEER, bar=0.5, goal=1)
def ridge_verdict(quick):
    return race(bcr_abl(quick))


@comparison("`tl.classify`, default, verdict included, 200 x 20,000", PEER, bar=0.5, goal=1)
def ridge_verdict_large(quick):
    return race(ec.datasets.simulate(*((60, 500) if quick else (200, 20000)), effect=0.8))
