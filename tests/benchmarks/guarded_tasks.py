"""The real tasks whose result a guard of the design or of leaks changes: `python -m tests.benchmarks.guarded_tasks`."""

import logging

import anndata

import exprclass as ec
from tests.conftest import PUBLIC_DATA

UNGUARDED = {"cv_groups": None, "strata": None, "fixed_genes": True}


def classified(adata, **options):
    ec.tl.classify(adata, "class", n_perms=0, rng=0, n_jobs=1, **options)
    return ec.get.result(adata, "classify"), ec.get.performance(adata, "classify").loc["cv", "balanced_accuracy"]


def main():
    logging.getLogger("exprclass").setLevel(logging.ERROR)
    paths = sorted((PUBLIC_DATA / "tasks").glob("*.h5ad"))
    print(f"| Task, of {len(paths)} | What a guard did | Balanced accuracy | Without guards |\n|---|---|--:|--:|")
    for path in paths:
        adata = anndata.read_h5ad(path)
        result, accuracy = classified(adata)
        signs = ("patient", "follows the classes", "Left out", "look picked", "covariate")
        if lines := [line.strip() for line in result.attrs["summary"].splitlines() if any(map(line.count, signs))]:
            print(f"| {path.stem} | {' '.join(lines)} | {accuracy:.1%} | {classified(adata, **UNGUARDED)[1]:.1%} |")


if __name__ == "__main__":
    main()
