"""Moderated t-tests beside limma's, on Bioconductor's ALL."""

import anndata
import numpy as np
import pandas as pd

import exprclass as ec

from .harness import Race, comparison, in_r

FIT = 'topTable(eBayes(lmFit(x, design)), coef = 2, n = Inf, sort.by = "none")'


def leukemias(quick):
    """The 123 patients whose age and sex are known."""
    setup = "suppressMessages(library(ALL)); data(ALL); e <- ALL[, !is.na(ALL$age) & !is.na(ALL$sex)]"
    flat = in_r(setup, "", 'c(ncol(e), substr(e$BT, 1, 1) == "T", e$age, e$sex == "M", exprs(e))').value
    t_cell, age, male, values = np.split(flat[1:], int(flat[0]) * np.arange(1, 4))
    obs = pd.DataFrame({"lineage": pd.Categorical(np.where(t_cell, "T", "B")), "age": age, "male": male > 0})
    values = values.reshape(len(age), -1)[:, : 2000 if quick else None].copy()
    return anndata.AnnData(values, obs.rename(index=str))


@comparison("`tl.markers`, two covariates, `ALL`", "limma: `lmFit`, `eBayes`, `topTable`", 2, 4)
def markers_limma(quick):
    adata = leukemias(quick)
    arrays = {"x": adata.X.T, "t_cell": adata.obs["lineage"] == "T", "age": adata.obs["age"], "male": adata.obs["male"]}

    def ours():
        ec.tl.markers(adata, "lineage", covariates=["age", "male"])
        return adata

    def agree(stored, theirs):
        result = ec.get.result(stored, "markers").sel(group="T")
        np.testing.assert_allclose([result["score"], result["fdr"]], theirs.reshape(2, -1), rtol=1e-6)

    # R is warmed up by one run, as we are.
    setup = f"suppressMessages(library(limma)); design <- cbind(1, t_cell, age, male); top <- {FIT}"
    return Race(ours, lambda: in_r(setup, f"top <- {FIT}", "c(top$t, top$adj.P.Val)", **arrays), agree)
