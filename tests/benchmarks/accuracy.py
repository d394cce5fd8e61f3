"""The default predictor on fifty real tasks: `python -m tests.benchmarks.accuracy [--peers [NAME ...]]`.

The tasks are in `tasks/` under EXPRCLASS_TEST_DATA, each with two fixed five-fold splits. Their `tasks.tsv` has the
accuracy of logistic regression and shrunken centroids on those; `accuracy_peers.tsv` here has the peers from R.
`--peers` fits peers again and rewrites that file, which then goes before `tasks.tsv`.
"""

import argparse
import logging
import subprocess
import warnings
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import PredefinedSplit, StratifiedKFold
from sklearn.utils.class_weight import compute_sample_weight

import exprclass as ec
from tests.conftest import PUBLIC_DATA

from .accuracy_peers import PEERS

TASKS = PUBLIC_DATA / "tasks"
PEER_SCORES = Path(__file__).with_name("accuracy_peers.tsv")
TITLES = {
    "ours": "**exprclass, default**",
    "glmnet_ridge": "glmnet, ridge",
    "elastic_net": "glmnet, elastic net",
    "logistic": "Logistic regression",
    "shrunken_centroids": "Shrunken centroids",
    "weighted_forest": "Class-weighted forest",
    "vote": "Weighted voting, 50 genes",
}
BINS = {"0.6 to 0.8": (0.6, 0.8), "0.8 to 0.9": (0.8, 0.9), "Above 0.9": (0.9, 1.01)}
RARE_SHARE, FEWEST_RARE, RARE_DRAWS = 0.08, 5, 4


def read_task(name):
    adata = anndata.read_h5ad(TASKS / f"{name}.h5ad")
    return adata, pd.factorize(adata.obs["class"], sort=True)[0], adata.obs[["fold_1", "fold_2"]].to_numpy(int).T


def scores(labels, winner, balanced, probability):
    weights = compute_sample_weight("balanced", labels)
    return {
        "accuracy": 100 * balanced_accuracy_score(labels, winner),
        "log_loss": log_loss(labels, probability),
        "balanced_log_loss": log_loss(labels, balanced, sample_weight=weights),
    }


def reweighted(probability, priors):
    return probability * priors / (probability * priors).sum(axis=1, keepdims=True)


def training_shares(labels, fold):
    return np.array([np.bincount(labels[fold != own]) / (fold != own).sum() for own in fold])


def fit_peer(peer, task):
    adata, labels, splits = read_task(task)
    rows = []
    for fold in splits:
        balanced = PEERS[peer](np.asarray(adata.X, dtype=float), labels, fold)
        rows.append(scores(labels, balanced.argmax(1), balanced, reweighted(balanced, training_shares(labels, fold))))
    return pd.DataFrame(rows).mean()


def refit_peers(peers, tasks):
    for peer in peers:
        fitted = pd.DataFrame({(peer, task): fit_peer(peer, task) for task in tasks}).T.rename_axis(["peer", "task"])
        kept = [stored_peers().drop(peer, errors="ignore")] if PEER_SCORES.exists() else []
        pd.concat([*kept, fitted]).round(4).to_csv(PEER_SCORES, sep="\t")


def stored_peers():
    return pd.read_csv(PEER_SCORES, sep="\t", index_col=["peer", "task"])


def classify(x, labels, cv):
    """Run the default call, and give its result and a row for each sample."""
    adata = anndata.AnnData(x, pd.DataFrame({"class": labels}, map(str, range(len(x)))))
    ec.tl.classify(adata, "class", cv=cv, n_perms=0, rng=0)
    result = ec.get.result(adata, "classify")
    probability = result["probability"].values
    samples = {
        "stated": probability.max(axis=1),
        "came_true": probability.argmax(axis=1) == labels,
        "called": pd.notna(result["call"].values),
        "wrong": result["winner"].values != labels,
        "stated_second": probability[:, 1],
        "is_second": labels == 1,
    }
    return result, pd.DataFrame(samples)


def run_task(task):
    """Give the task's scores, and its samples: as they are, with permuted labels, and with each class made rare."""
    adata, labels, splits = read_task(task)
    x, sizes, rng = np.asarray(adata.X), np.bincount(labels), np.random.default_rng(0)
    rows, samples = [], []
    for fold in splits:
        result, own = classify(x, labels, PredefinedSplit(fold))
        probability = result["probability"].values
        balanced = reweighted(probability, 1 / training_shares(labels, fold))
        rows.append(scores(labels, result["winner"].values.astype(int), balanced, probability))
        samples.append(own.assign(labels="real"))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    if sizes.max() <= 1.5 * sizes.min():
        samples.append(classify(x, rng.permutation(labels), folds)[1].assign(labels="permuted"))
    for group, size in list(enumerate(sizes)) * RARE_DRAWS:
        if FEWEST_RARE <= (n_rare := round((len(x) - size) * RARE_SHARE / (1 - RARE_SHARE))) <= size:
            kept = labels != group
            kept[rng.choice(np.flatnonzero(labels == group), n_rare, replace=False)] = True
            samples.append(classify(x[kept], (labels[kept] == group).astype(int), folds)[1].assign(labels="rare"))
    return pd.DataFrame(rows).mean(), pd.concat(samples)


def accuracy_table(tasks, ours):
    peers = stored_peers()
    by_task = pd.concat({"ours": ours, **{peer: peers.loc[peer] for peer in peers.index.unique("peer")}}, axis=1)
    accuracy = by_task.xs("accuracy", axis=1, level=1).combine_first(tasks.filter(TITLES))
    regret = accuracy.rsub(accuracy.max(axis=1), axis=0)
    parts = [slice(None), tasks.index[tasks["kind"] == "other"], tasks.index[tasks.index < "n"]]
    yield "| Method | All 50 tasks | The 15 others | The 26 kept out | Worst regret | Log loss | Balanced log loss |"
    yield "|---|--:|--:|--:|--:|--:|--:|"
    for name, title in TITLES.items():
        cells = [f"{accuracy.loc[part, name].mean():.1f}" for part in parts] + [f"{regret[name].max():.1f}"]
        cells += [f"{by_task[name, loss].mean():.3f}" if name in by_task else "" for loss in ours.columns[1:]]
        yield f"| {title} | {' | '.join(cells)} |"
    yield f"\nThe default's worst regret is on {regret['ours'].idxmax()}."


def calibration_table(samples):
    real, rare = (samples[samples["labels"] == kind] for kind in ("real", "rare"))
    claims = {
        "The tasks, likeliest class": real[["stated", "came_true"]],
        "With a class of 8%, likeliest class": rare[["stated", "came_true"]],
        "With a class of 8%, that class": rare[["stated_second", "is_second"]],
    }
    yield f"| Stated / right (predictions) | {' | '.join(BINS)} |\n|---|--:|--:|--:|"
    for title, table in claims.items():
        bins = [table[table.iloc[:, 0].between(*edges, inclusive="left")] for edges in BINS.values()]
        yield (
            f"| {title} | " + " | ".join("{:.1%} / {:.1%} ({:,})".format(*own.mean(), len(own)) for own in bins) + " |"
        )


def call_table(samples):
    yield "| Labels | Predictions | Called | Wrong among calls |\n|---|--:|--:|--:|"
    for kind, title in {"real": "Real", "rare": "With a class of 8%", "permuted": "Permuted"}.items():
        own = samples[samples["labels"] == kind]
        wrong = own.loc[own["called"], "wrong"]
        yield f"| {title} | {len(own):,} | {own['called'].mean():.1%} | {wrong.mean():.1%} ({wrong.sum():,}) |"


def debian_all():
    """The 128 leukemias of Bioconductor's ALL package."""
    path = subprocess.check_output(["Rscript", "-e", 'cat(system.file("data/ALL.rda", package = "ALL"))'], text=True)
    return ec.read(path)


def cohort_table():
    cohorts = {name: read_task(name)[0] for name in ("vdxs_er", "nkis_er", "expos_er", "yeoh-2002-v1")}
    cohorts["ALL"] = debian_all()
    cohorts["ALL"].obs["class"] = cohorts["ALL"].obs["BT"].astype(str).str[0] + "-ALL"
    pairs = [("vdxs_er", "nkis_er"), ("vdxs_er", "expos_er"), ("nkis_er", "expos_er"), ("yeoh-2002-v1", "ALL")]
    rows = {}
    for source, target in (ends for pair in pairs for ends in (pair, pair[::-1])):
        genes = cohorts[source].var_names.intersection(cohorts[target].var_names)
        tables = [cohorts[name].to_df()[genes] for name in (source, target)]
        both = anndata.AnnData(np.vstack([(table - table.mean()) / table.std() for table in tables]))
        both.obs["class"] = np.concatenate([cohorts[name].obs["class"].astype(str) for name in (source, target)])
        train, row = np.arange(both.n_obs) < len(tables[0]), rows.setdefault(f"{source} to {target}", {})
        for model in ("ridge", "vote"):
            ec.tl.classify(both, "class", model, train=train, n_perms=0, rng=0)
            row[model] = 100 * ec.get.performance(both).loc["held_out", "balanced_accuracy"]
    rows["Mean"] = pd.DataFrame(rows).mean(axis=1)
    yield "| Trained on, tested on | Default | Voting |\n|---|--:|--:|"
    yield from (f"| {name} | {row['ridge']:.1f} | {row['vote']:.1f} |" for name, row in rows.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), help="fit these again, or all: half an hour")
    peers = parser.parse_args().peers
    logging.getLogger("exprclass").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    if not TASKS.is_dir():
        print(f"No accuracy benchmark: {TASKS} is not there. Set EXPRCLASS_TEST_DATA.")
        return
    tasks = pd.read_csv(TASKS / "tasks.tsv", sep="\t", index_col="task")
    if peers is not None:
        refit_peers(peers or PEERS, tasks.index)
    ours, samples = zip(*map(run_task, tasks.index), strict=True)
    ours, samples = pd.DataFrame(ours, tasks.index), pd.concat(samples)
    for table in (accuracy_table(tasks, ours), calibration_table(samples), call_table(samples), cohort_table()):
        print(*table, "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
