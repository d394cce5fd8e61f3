"""Moving a large matrix to and from R, against rpy2's own conversion."""

import anndata
import numpy as np
import pandas as pd

import exprclass as ec

from .harness import Race, comparison


def _setup(quick):
    from rpy2 import robjects
    from rpy2.robjects import numpy2ri

    n_samples, n_genes = (100, 500) if quick else (2_000, 20_000)
    adata = anndata.AnnData(
        np.random.default_rng(0).normal(size=(n_samples, n_genes)),
        pd.DataFrame(index=[f"sample{i}" for i in range(n_samples)]),
        pd.DataFrame(index=[f"gene{i}" for i in range(n_genes)]),
    )
    build = robjects.r("function(x, genes, samples) Biobase::ExpressionSet(`dimnames<-`(x, list(genes, samples)))")
    rules = robjects.default_converter + numpy2ri.converter

    def to_eset():
        with rules.context():
            return build(adata.X.T, robjects.StrVector(adata.var_names), robjects.StrVector(adata.obs_names))

    return robjects.r, rules, adata, to_eset


@comparison("To R, 20,000 x 2,000", "numpy2ri with ExpressionSet()", bar=8, goal=15)
def to_r(quick):
    r, _, adata, peer = _setup(quick)
    same = r("function(a, b) methods::validObject(a, test = TRUE) && identical(Biobase::exprs(a), Biobase::exprs(b))")

    def agree(ours, theirs):
        assert same(ours, theirs)[0]

    return Race(lambda: ec.r.to_eset(adata), peer, agree)


@comparison("From R, 20,000 x 2,000", "numpy2ri with exprs()", bar=1.7, goal=4)
def from_r(quick):
    r, rules, _, to_eset = _setup(quick)
    eset = to_eset()
    exprs, samples, genes = (r(f"Biobase::{name}") for name in ("exprs", "sampleNames", "featureNames"))

    def peer():
        obs, var = (pd.DataFrame(index=list(names(eset))) for names in (samples, genes))
        with rules.context():
            return anndata.AnnData(exprs(eset).T, obs, var)

    def agree(ours, theirs):
        pd.testing.assert_frame_equal(ours.to_df(), theirs.to_df(), check_exact=True)

    return Race(lambda: ec.r.from_eset(eset), peer, agree)
