"""A stored model as one table."""

import pandas as pd
from anndata import AnnData

from .._store.docs import documented
from ._result import model


@documented
def formula(adata: AnnData, key: str = "classify") -> pd.DataFrame:
    """Give a model's whole formula as one table, from which a spreadsheet reproduces its calls.

    Read it from the top. It starts from a sample's values `x` as the model takes them, and each step's first row
    states its rule in words. In every model a positive weight speaks for the class in its row, and the class with the
    highest decision value wins. The checks of :func:`exprclass.tl.predict` are no part of it.

    Returns
    -------
    A row for each number of the model:

    `step`
        The steps of the recipe, such as "log"; then "gene", "covariate" and "intercept" for each score; then
        "decision", "probability" and "call". Standardisation and a reference cohort's offsets are in the weights.
    `group`, `versus`
        The class that a score speaks for, and the class that it is set against, or "rest".
    `term`
        The gene, covariate or parameter.
    `center`, `value`
        What is subtracted from a gene, and its weight. Any other number is in `value`.
    `rule`
        How to use the step's rows.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> ec.tl.classify(adata, "group", n_genes=5, n_perms=0)
    >>> ec.get.formula(adata)["step"].unique().tolist()
    ['gene', 'intercept', 'decision', 'probability', 'call']
    """
    return model(adata, key).formula
