"""How well are known classes found, without their number? `python -m tests.benchmarks.known_classes FOLDER [NAME ...]`.

The folder holds de Souto's sets as h5ad files with `obs["class"]`, and a `tasks.tsv` with their `task` and `kind`.
"""

import argparse
import logging
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score

import exprclass as ec
from exprclass._core.kernel.coordinates import coordinates

from .peers_discovery import consensus_in_r, least_ambiguous


def most_clusters(adata):
    return min(10, adata.n_obs // 4)


def discover(adata):
    return ec.tl.discover(adata, rng=0, copy=True).obs["discover"].cat.codes


def consensus(adata):
    return ec.tl.consensus(adata, range(2, most_clusters(adata) + 1), rng=0, copy=True).obs["consensus"].cat.codes


def kmeans(adata):
    found = (KMeans(k, n_init=10, random_state=0).fit_predict(adata.X) for k in range(2, most_clusters(adata) + 1))
    return max(found, key=lambda labels: silhouette_score(adata.X, labels))


def consensus_cluster_plus(adata):
    # All the principal components keep the distances, and spare R most of its time.
    return least_ambiguous(
        consensus_in_r(coordinates(np.asarray(adata.X, float)), "kmeans", most_clusters(adata), 100).value
    )


METHODS = {method.__name__: method for method in (discover, consensus, kmeans, consensus_cluster_plus)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"methods, of: {', '.join(METHODS)}")
    given = parser.parse_args()
    logging.getLogger("exprclass").setLevel(logging.WARNING)
    tasks = pd.read_csv(given.folder / "tasks.tsv", sep="\t").query("kind == 'de_souto'")["task"]
    table = pd.DataFrame(index=tasks, columns=given.names or list(METHODS), dtype=float)
    for task in tasks:
        adata = anndata.read_h5ad(given.folder / f"{task}.h5ad")
        table.loc[task] = [adjusted_rand_score(adata.obs["class"], METHODS[name](adata)) for name in table]
    studies = tasks.str.partition("-")[0]
    half = np.where(pd.factorize(studies, sort=True)[0] % 2, "other studies", "every second study")
    print(pd.concat([table, table.groupby(half).mean(), table.mean().to_frame("all").T]).round(3).to_string())


if __name__ == "__main__":
    main()
