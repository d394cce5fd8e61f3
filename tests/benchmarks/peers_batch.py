"""ComBat beside sva's and scanpy's, on bladderbatch."""

import anndata
import numpy as np
import pandas as pd

import exprclass as ec

from .harness import Race, comparison, in_r

JOB = "`pp.combat`, bladderbatch"


def bladderbatch(quick):
    setup = "suppressMessages(library(bladderbatch)); data(bladderdata)"
    flat = in_r(setup, "", "c(ncol(bladderEset), bladderEset$batch, exprs(bladderEset))").value
    batch, values = np.split(flat[1:], [int(flat[0])])
    values = values.reshape(len(batch), -1)[:, : 3000 if quick else None].copy()
    obs = pd.DataFrame({"batch": pd.Categorical(batch.astype(int))}, index=np.arange(len(batch)).astype(str))
    return anndata.AnnData(values, obs)


def corrected(adata, correct):
    """Correct in place, as both libraries do, and start each run from the same values."""
    values = adata.X

    def call():
        adata.X, adata.uns = values.copy(), {}
        correct(adata, "batch")
        return adata.X

    return call


@comparison(JOB, "`sva::ComBat`", 80, 150)
def combat_sva(quick):
    adata = bladderbatch(quick)
    arrays = {"x": adata.X.T.copy(), "batch": adata.obs["batch"].astype(int)}
    return Race(
        corrected(adata, ec.pp.combat),
        lambda: in_r("suppressMessages(library(sva))", "out <- ComBat(x, batch)", "out", **arrays),
        lambda ours, peer: np.testing.assert_allclose(ours.ravel(), peer, rtol=0, atol=1e-6),
    )


@comparison(JOB, "`scanpy.pp.combat`", 2, 5)
def combat_scanpy(quick):
    import scanpy

    adata = bladderbatch(quick)
    return Race(
        corrected(adata.copy(), ec.pp.combat),
        corrected(adata, scanpy.pp.combat),
        lambda ours, peer: np.testing.assert_allclose(ours, peer, rtol=0, atol=2e-4),
    )
