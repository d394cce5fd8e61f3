"""Scores, neighborhoods and voting beside their peers."""

import numpy as np
from scipy import sparse
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline

import exprclass as ec
from exprclass._core.testing.permutations import Permutations
from tests.loops import annotated

from .harness import Race, comparison, golub_size, in_r


def golub():
    adata = golub_size()
    return adata, adata.obs["diagnosis"].cat.codes.to_numpy()


def tool(name, adata, *arguments, **options):
    def call():
        getattr(ec.tl, name)(adata, *arguments, **options)
        return adata

    return call


@comparison("`tl.s2n`, 10,000 permutations with step-down maxT", "`multtest::mt.maxT`", 80, 200)
def max_t(quick):
    adata, labels = golub()
    n_perms = 500 if quick else 10_000

    def agree(ours, theirs):
        result, (statistic, adjusted) = ec.get.result(ours, "s2n").isel(group=1), theirs.reshape(2, -1)
        np.testing.assert_allclose(result["score"], statistic, atol=1e-4)
        np.testing.assert_allclose(result["fwer"], adjusted, atol=3 / np.sqrt(n_perms))

    return Race(
        tool("s2n", adata, "diagnosis", statistic="t", n_perms=n_perms, rng=0),
        lambda: in_r(
            "suppressMessages(library(multtest))",
            f"r <- mt.maxT(x, labels, B = {n_perms})",
            'unlist(r[order(r$index), c("teststat", "adjp")])',
            x=adata.X.T,
            labels=labels,
        ),
        agree,
    )


@comparison("`tl.neighborhood`, 10,000 permutations", "NumPy loop that scores and sorts", 20, 50)
def neighborhood(quick):
    adata, labels = golub()
    n_perms = 100 if quick else 10_000
    shuffled = Permutations(labels, n_perms, 0)[slice(0, n_perms)]

    def loop():
        curves = np.empty((n_perms, adata.n_vars))
        for curve, row in zip(curves, shuffled, strict=True):
            a, b = adata.X[row == 0], adata.X[row == 1]
            curve[:] = np.sort((a.mean(axis=0) - b.mean(axis=0)) / (a.std(axis=0, ddof=1) + b.std(axis=0, ddof=1)))
        return np.quantile(curves, [0.99, 0.95, 0.5, 0.01, 0.05, 0.5], axis=0)

    def agree(ours, theirs):
        null = ec.get.result(ours, "neighborhood")["null"]
        np.testing.assert_allclose(null, [theirs[:3, ::-1], -theirs[3:]], atol=1e-6)

    return Race(tool("neighborhood", adata, "diagnosis", n_perms=n_perms, rng=0), loop, agree)


def pipeline_winners(adata, labels):
    return cross_val_predict(make_pipeline(SelectKBest(k=50), NearestCentroid()), adata.X, labels, cv=LeaveOneOut())


@comparison("`tl.vote`, leave-one-out", "`SelectKBest` + `NearestCentroid`", 35, 100)
def vote(quick):
    adata, labels = golub()

    def agree(ours, theirs):
        # The peer is the nearest relative in scikit-learn, not the same formula.
        assert np.mean((ec.get.result(ours, "vote")["winner"] == "AML") == theirs) > 0.95

    return Race(tool("vote", adata, "diagnosis", n_perms=0), lambda: pipeline_winners(adata, labels), agree)


@comparison("`tl.vote`, 100 permutations, each cross-validated", "that pipeline 100 times", 230, 600)
def vote_permutations(quick):
    adata, labels = golub()
    n_perms = 10 if quick else 100
    shuffled = Permutations(labels, n_perms, 0)[slice(0, n_perms)]

    def agree(ours, theirs):
        accuracy = ec.get.result(ours, "vote")["permuted_accuracy"]
        assert np.corrcoef(accuracy, theirs)[0, 1] > 0.4
        assert abs(accuracy.mean() - np.mean(theirs)) < 0.06

    return Race(
        tool("vote", adata, "diagnosis", n_perms=n_perms, rng=0),
        lambda: [np.mean(pipeline_winners(adata, row) == row) for row in shuffled],
        agree,
    )


@comparison("`tl.s2n`, sparse 100,000 x 20,000, 4% filled, 20 groups", "scanpy's t-test", 2, 4)
def sparse_scores(quick):
    import scanpy as sc

    rng, n_samples = np.random.default_rng(0), 2_000 if quick else 100_000
    genes = (np.arange(800) * 25 + rng.integers(25, size=(n_samples, 800), dtype=np.int8)).astype(np.int32)
    values = rng.random(genes.size, dtype=np.float32) + 0.5
    x = sparse.csr_matrix((values, genes.ravel(), np.arange(n_samples + 1) * 800), shape=(n_samples, 20_000))
    adata = annotated(x, rng.integers(20, size=n_samples).astype(str))

    def agree(ours, theirs):
        table = sc.get.rank_genes_groups_df(ours, "7").set_index("names")
        score = ec.get.result(ours, "s2n")["score"].sel(group="7")
        np.testing.assert_allclose(score, table.loc[ours.var_names, "scores"], atol=1e-3)

    return Race(
        tool("s2n", adata, "group", statistic="t"),
        lambda: sc.tl.rank_genes_groups(adata, "group", method="t-test"),
        agree,
    )
