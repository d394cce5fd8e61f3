"""The linear SVM and its recursive elimination against scikit-learn."""

import numpy as np
from sklearn.model_selection import LeaveOneOut
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import exprclass as ec
from tests.benchmarks.harness import Race, comparison


@comparison(
    "`tl.rfe`, 14 classes, 144 x 16,063, one fit", '`SVC(kernel="linear")` refitted each round', bar=15, goal=50
)
def rfe(quick):
    adata = ec.datasets.simulate(144, 16063, n_classes=14)
    x, labels = np.asarray(adata.X, dtype=float), adata.obs["group"].cat.codes.to_numpy()

    def ours():
        ec.tl.rfe(adata, "group", cv=None)
        return ec.get.result(adata, "rfe")["gene_rank"].values.T

    def peer():
        scaled = StandardScaler().fit_transform(x)
        ranks = np.empty((3 if quick else 14, adata.n_vars))
        for group, own in enumerate(ranks):
            genes = np.arange(adata.n_vars)
            while len(genes):
                weights = SVC(kernel="linear").fit(scaled[:, genes], labels == group).coef_[0]
                order = genes[np.argsort(-np.abs(weights), kind="stable")]
                own[order] = np.arange(1, len(order) + 1)
                genes = np.sort(order[: len(genes) - max(1, len(genes) // 10)])
        return ranks

    def agree(our_ranks, ranks):
        # Weights that agree to seven digits may change places.
        differences = np.abs(our_ranks[: len(ranks)] - ranks)
        assert differences.max() <= 1
        assert (differences == 0).mean() > 0.99

    return Race(ours, peer, agree)


@comparison(
    "`tl.classify`, SVM, leave-one-out on the 14 tumour types",
    "scikit-learn `StandardScaler` + `OneVsRestClassifier(SVC)`",
    bar=15,
    goal=50,
)
def svm(quick):
    adata = ec.datasets.ramaswamy()
    ec.pp.log(adata)
    x, labels = np.asarray(adata.X, dtype=float), adata.obs["tumor_type"].cat.codes.to_numpy()
    every = slice(None, None, 10 if quick else 1)

    def ours():
        ec.tl.classify(adata, "tumor_type", "svm", cv="loo", n_perms=0)
        return ec.get.result(adata, "classify")["decision"].values

    def peer():
        model = make_pipeline(StandardScaler(), OneVsRestClassifier(SVC(kernel="linear")))
        splits = list(LeaveOneOut().split(x))[every]
        return np.vstack([model.fit(x[train], labels[train]).decision_function(x[test]) for train, test in splits])

    def agree(our_decision, decision):
        # Ours have each class's lean to the large classes taken out: an offset, which folds share in ten sets.
        offsets = our_decision[every] - decision
        assert len(np.unique(offsets[:, 0].round(3))) <= 10
        assert (our_decision[every].argmax(axis=1) == decision.argmax(axis=1)).mean() > 0.85

    return Race(ours, peer, agree)
