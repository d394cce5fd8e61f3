"""Discovery, self-organizing maps, consensus clustering and random classes, beside their peers."""

import numpy as np
from sklearn.metrics import adjusted_rand_score

import exprclass as ec
from exprclass._core.cluster.consensus import stability
from exprclass._core.testing.permutations import Permutations

from .harness import Race, Timed, comparison, golub_size, in_r
from .peers_engine import golub, pipeline_winners, tool

N_STARTS = 20


def som_race(quick, peer):
    """Both sides keep the best of as many starts, so the ratio is that of one start."""
    adata, n_starts = golub_size(), 2 if quick else N_STARTS

    def agree(ours, theirs):
        nodes = np.reshape(theirs, (n_starts, -1))
        groups = ([adata.X[start == node] for node in np.unique(start)] for start in nodes)
        least = min(sum(len(rows) * rows.var(axis=0).sum() for rows in start) for start in groups)
        assert ec.get.result(ours, "som")["inertia"] <= least * (1 + 1e-9)

    return Race(tool("som", adata, (2, 2), n_init=N_STARTS, rng=0), lambda: peer(adata.X, n_starts), agree)


@comparison("`tl.som`, 2 x 2, per start, error no worse", "`kohonen::som`", 10, 50)
def som_kohonen(quick):
    def peer(x, n_starts):
        starts = f"nodes <- replicate({n_starts}, som(x, somgrid(2, 2))$unit.classif)"
        return in_r("library(kohonen); set.seed(1)", starts, "nodes", x=x)

    return som_race(quick, peer)


@comparison("`tl.som`, 2 x 2, per start, error no worse", "MiniSom", 10, 50)
def som_minisom(quick):
    from minisom import MiniSom

    def start(x, seed):
        som = MiniSom(2, 2, x.shape[1], random_seed=seed)
        som.random_weights_init(x)
        som.train(x, 100 * len(x), random_order=True)  # as many presentations as kohonen's default
        return [np.ravel_multi_index(som.winner(row), (2, 2)) for row in x]

    return som_race(quick, lambda x, n_starts: [start(x, seed) for seed in range(n_starts)])


def consensus_in_r(x, method, most, n_resamples):
    """Give the matrices for 2 to `most` clusters. This is the package's resampling alone, without its plots."""
    algorithm = {"kmeans": '"km", distance = "euclidean"', "hclust": '"hc", distance = "pearson"'}[method]
    run = (
        f"found <- ConsensusClusterPlus:::ccRun(x, {most}, {n_resamples}, FALSE, pItem = 0.8, pFeature = 1, "
        f'innerLinkage = "average", clusterAlg = {algorithm}, verbose = FALSE, corUse = "everything")'
    )
    done = in_r('loadNamespace("ConsensusClusterPlus"); set.seed(1)', run, f"unlist(found[2:{most}])", x=x.T)
    return Timed(done.seconds, done.value.reshape(most - 1, len(x), len(x)))


def least_ambiguous(matrices):
    """Cut the matrix, of those for 2 clusters and up, with the lowest PAC: the package makes no choice."""
    found = [stability(matrix, count) for count, matrix in enumerate(matrices, 2)]
    return min(found, key=lambda one: one.pac).labels


def assert_within_resampling_error(ours, theirs, n_resamples):
    """Each entry is a binomial share of the 64% of draws that hold both samples, in two independent runs."""
    share = (ours + theirs) / 2
    variance = 2 * share * (1 - share) / (0.64 * n_resamples)
    ratios = ((ours - theirs) ** 2).sum(axis=(1, 2)) / np.maximum(variance.sum(axis=(1, 2)), 1e-9)
    assert ratios.mean() < 2, ratios


def consensus_race(method, n_resamples):
    adata = golub_size()
    return Race(
        tool("consensus", adata, range(2, 7), method=method, n_resamples=n_resamples, rng=0),
        lambda: consensus_in_r(adata.X, method, 6, n_resamples),
        lambda ours, theirs: assert_within_resampling_error(
            ec.get.result(ours, "consensus")["consensus"].values, theirs, n_resamples
        ),
    )


@comparison("`tl.consensus`, k-means, k 2 to 6, 100 draws", "ConsensusClusterPlus", 250, 500)
def consensus_kmeans(quick):
    return consensus_race("kmeans", 30 if quick else 100)


@comparison("`tl.consensus`, hierarchical, 1,000 draws", "ConsensusClusterPlus", 5, 15)
def consensus_hclust(quick):
    return consensus_race("hclust", 200 if quick else 1000)


@comparison("`tl.discover`, test included, 190 x 1,363", "ConsensusClusterPlus, k-means, k 2 to 16, 100 draws", 3, 10)
def discover(quick):
    n_samples, n_classes, most, n_resamples = (48, 3, 4, 10) if quick else (190, 14, 16, 100)
    adata = ec.datasets.simulate(n_samples, 1363, n_classes=n_classes, effect=3)

    def agree(ours, theirs):
        found = adjusted_rand_score(adata.obs["group"], ours.obs["discover"])
        assert found >= adjusted_rand_score(adata.obs["group"], least_ambiguous(theirs)) - 0.05

    return Race(tool("discover", adata, rng=0), lambda: consensus_in_r(adata.X, "kmeans", most, n_resamples), agree)


@comparison(
    "`tl.validate_classes`, 100 random classes, no rotations", "`SelectKBest` + `NearestCentroid` 100 times", 50, 150
)
def random_classes(quick):
    adata, labels = golub()
    n_perms = 5 if quick else 100
    labellings = [labels, *Permutations(labels, n_perms, 0)[slice(0, n_perms)]]

    def agree(ours, theirs):
        # The peer has no strength, so the two are compared on the real accuracy and on the outcome.
        result = ec.get.result(ours, "validate_classes")
        assert abs(result["accuracy"].item() - theirs[0]) < 0.05
        assert result["p_random"].item() == np.mean(np.array(theirs) >= theirs[0])

    return Race(
        tool("validate_classes", adata, "diagnosis", n_perms=n_perms, n_genes=50, n_rotations=0, rng=0),
        lambda: [np.mean(pipeline_winners(adata, row) == row) for row in labellings],
        agree,
    )
