"""The package as an R user calls it."""

import os
import re
import sys
from pathlib import Path

import pytest

import exprclass as ec


def test_the_manuals_reticulate_session_runs(rscript, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "r.md").read_text()
    session = re.search(r"## Working from R\n.*?```r\n(.*?)```", page, re.S)[1]
    python, is_old = sys.executable, 'cat(packageVersion("reticulate") < "1.35")'
    if sys.version_info >= (3, 12) and rscript(is_old, packages=["reticulate"]) == "TRUE":
        python = os.environ.get("EXPRCLASS_OTHER_PYTHON") or pytest.skip("this reticulate needs Python 3.11")
    monkeypatch.setenv("RETICULATE_PYTHON", python)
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


@pytest.mark.parametrize(("model", "n_classes"), [("ridge", 2), ("ridge", 3), ("centroids", 3)])
def test_the_manuals_plain_r_repeats_a_models_calls_from_its_formula(rscript, tmp_path, monkeypatch, model, n_classes):
    page = (Path(__file__).parents[2] / "docs" / "r.md").read_text()
    code = re.search(r"```r\n(formula <- .*?)```", page, re.S)[1]
    monkeypatch.chdir(tmp_path)
    adata = ec.datasets.simulate(90, 300, n_classes=n_classes, effect=0.8, missing=0.01)
    ec.tl.classify(adata, "group", model, n_genes=12, train="train", cv=3, n_perms=0, rng=0)
    ec.get.formula(adata).to_csv("formula.csv")
    new = adata[~adata.obs["train"]].copy()
    ec.write(new, "new.rds")
    code = f"eset <- readRDS('new.rds')\n{code}cat(call, '\\n'); cat(apply(balanced, 1, max))"
    calls, probabilities = (line.split() for line in rscript(code, packages=["Biobase"]).splitlines())
    assert calls == new.obs["classify"].astype(object).fillna("NA").tolist()
    expected = ec.get.result(new, "classify")["balanced_probability"].values
    assert list(map(float, probabilities)) == pytest.approx(expected, abs=1e-6)
