"""What the checks on new samples cost and catch: `python -m tests.benchmarks.new_samples [WORD ...]`."""

import logging
import os
import sys
import warnings
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

import exprclass as ec

DATA = Path(os.environ.get("EXPRCLASS_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))
MODELS = ("ridge", "vote")
CHECKED = ("missing genes", "other scale", "genes scrambled", "far from training")


def tasks():
    return (anndata.read_h5ad(path) for path in sorted((DATA / "tasks").glob("*.h5ad")))


def trained(adata, rows, name, groupby="class", **options):
    old = adata[rows].copy()
    ec.tl.classify(old, groupby, name, cv=None, rng=0, **options)
    return ec.get.model(old, "classify")


def called(model, adata, **options):
    found = model.predict(adata.to_df(), **options)
    return found.assign(right=found["winner"].astype(object) == adata.obs[model.groupby].astype(object))


def sound_samples():
    print("| Model | Held-out samples | Lose a call to a check | Right calls lost as unlike |\n|---|--:|--:|--:|")
    for name in MODELS:
        found = pd.concat(
            called(trained(adata, adata.obs["fold_1"] != fold, name), adata[adata.obs["fold_1"] == fold])
            for adata in tasks()
            for fold in adata.obs["fold_1"].unique()
        )
        right = found[found["right"] & found["reason"].isin(["", "unlike its class"])]
        lost = found["reason"].isin(CHECKED).mean()
        print(f"| {name} | {len(found):,} | {lost:.1%} | {right['call'].isna().mean():.1%} |")


def unknown_classes():
    print("| Study | Model | Left-out class called | with the rule | Right calls lost |\n|---|---|--:|--:|--:|")
    khan = ec.datasets.khan()
    studies = {
        "Golub's three subtypes": (ec.datasets.golub(), "subtype", {"recipe": "golub1999"}),
        "Khan's four types": (khan[khan.obs["tumor_type"] != "non-SRBCT"], "tumor_type", {}),
    }
    for title, (adata, groupby, options) in studies.items():
        classes = adata.obs[groupby]
        fold = (classes.groupby(classes, observed=True).cumcount() % 5).to_numpy()
        for name in MODELS:
            unknown, known = [], []
            for left_out in classes.unique():
                rest = (classes != left_out).to_numpy()
                for tested in range(5):
                    model = trained(adata, rest & (fold != tested), name, groupby, **options)
                    unknown.append(called(model, adata[~rest]))
                    known.append(called(model, adata[rest & (fold == tested)]))
            reasons, known = pd.concat(unknown)["reason"], pd.concat(known)
            right = known[known["right"] & known["reason"].isin(["", "unlike its class"])]
            before, after = reasons.isin(["", "unlike its class"]).mean(), (reasons == "").mean()
            print(f"| {title} | {name} | {before:.0%} | {after:.0%} | {right['call'].isna().mean():.1%} |")


def mixes():
    print("| Cohort | Cohorts | Refused | Right: plain means | `reference=` | no shift |\n|---|--:|--:|--:|--:|--:|")
    rng, rows = np.random.default_rng(0), {}
    for adata in tasks():
        classes = adata.obs["class"]
        old = (classes.groupby(classes, observed=True).cumcount() % 2 == 0).to_numpy()
        model, largest = trained(adata, old, "ridge"), (classes == classes.mode()[0]).to_numpy()
        cohorts = {
            "The training mix": ~old,
            "A quarter of all but the largest class": ~old & (largest | (rng.random(len(old)) < 0.25)),
            "One class": ~old & largest,
        }
        for title, chosen in cohorts.items():
            if chosen.sum() < 12:
                continue
            new = adata[chosen].copy()
            unshifted = called(model, new, skip_checks=True)["right"].mean()
            new.X = new.X + rng.normal(size=new.n_vars) * adata.X.std(axis=0)
            centered = anndata.AnnData(new.X - new.X.mean(axis=0) + adata.X[old].mean(axis=0), new.obs, new.var)
            plain = called(model, centered, skip_checks=True)["right"].mean()
            try:
                adapted = called(model.adapt(new.to_df()), new, skip_checks=True)["right"].mean()
            except ValueError:
                plain = adapted = unshifted = np.nan
            rows.setdefault(title, []).append([plain, adapted, unshifted])
    for title, values in rows.items():
        means = " | ".join(f"{mean:.0%}" for mean in np.nanmean(values, axis=0))
        print(f"| {title} | {len(values)} | {np.isnan(values).any(axis=1).sum()} | {means} |")


def absent_genes():
    print("| Genes left | Samples | Called | Calls wrong | Winner right |\n|--:|--:|--:|--:|--:|")
    rng, found = np.random.default_rng(0), {}
    for adata in tasks():
        for fold in adata.obs["fold_1"].unique() if adata.n_vars > 2000 else ():
            model, draws = trained(adata, adata.obs["fold_1"] != fold, "ridge"), rng.random(adata.n_vars)
            for share in (1, 0.5, 0.1):
                found.setdefault(share, []).append(called(model, adata[adata.obs["fold_1"] == fold, draws < share]))
    for share, parts in found.items():
        table = pd.concat(parts)
        calls = table[table["call"].notna()]
        wrong, right = 1 - calls["right"].mean(), table["right"].mean()
        print(f"| {share:.0%} | {len(table):,} | {len(calls) / len(table):.0%} | {wrong:.1%} | {right:.0%} |")


def colorectal():
    tcga, oslo = (ec.read(DATA / "cohorts" / f"{name}subset.rda") for name in ("crcTCGA", "mcrcOSLO"))
    for old, groupby, new, theirs in ((tcga, "CMS.Syn", oslo, "cms_pam"), (oslo, "cms_pam", tcga, "CMS.Syn")):
        ec.tl.classify(old, groupby, rng=0)
        ec.tl.predict(new, ec.get.model(old, "classify"))
        winner = ec.get.result(new, "predict")["winner"].to_series()
        print(f"\n| `{theirs}` | Samples | Same winner | Called | Same call |\n|---|--:|--:|--:|--:|")
        for group, own in new.obs.groupby(theirs, observed=True):
            same = (winner[own.index] == group).sum(), own["predict"].count(), (own["predict"] == group).sum()
            print(f"| {group} | {len(own)} | {' | '.join(map(str, same))} |")


def main():
    logging.getLogger("exprclass").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    for part in (sound_samples, unknown_classes, mixes, absent_genes, colorectal):
        if not sys.argv[1:] or any(word in part.__name__ for word in sys.argv[1:]):
            print(f"\n{part.__name__}")
            part()


if __name__ == "__main__":
    main()
