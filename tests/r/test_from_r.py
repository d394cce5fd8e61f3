"""The package as an R user calls it."""

import re
import sys
from pathlib import Path

import pytest

import exprclass as ec


def test_the_manuals_reticulate_session_runs(rscript, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "r.md").read_text()
    session = re.search(r"## Working from R\n.*?```r\n(.*?)```", page, re.S)[1]
    monkeypatch.setenv("RETICULATE_PYTHON", sys.executable)
    monkeypatch.chdir(tmp_path)
    printed = rscript(session + "cat('\\n', as.character(eset$vote))", packages=["Biobase", "reticulate"])
    adata = ec.read("study.rds")
    ec.tl.vote(adata, "sex", n_genes=10, cv=5, n_perms=0, rng=1, key_added="again")
    assert printed.splitlines()[-1].split() == adata.obs["again"].astype(object).fillna("NA").tolist()


def test_whole_floats_count_as_integers():
    adata = ec.datasets.simulate(12.0, 40.0, rng=1.0)
    ec.tl.som(adata, grid=[2.0, 1.0], n_init=2.0, rng=0.0, key_added="floats")
    ec.tl.som(adata, grid=[2, 1], n_init=2, rng=0, key_added="integers")
    assert adata.obs["floats"].tolist() == adata.obs["integers"].tolist()
    model = ec.models.WeightedVoting(n_genes=4.0).fit(adata.X, adata.obs["group"])
    assert type(model.n_genes) is int
    with pytest.raises(ValueError, match=r"n_genes must be a whole number.*4\.5"):
        ec.tl.vote(adata, "group", n_genes=4.5)
