"""Conversion without calls: for R functions, and for Jupyter's ``%%R``."""

from typing import Any

import numpy as np
from anndata import AnnData

from .._eset.bioconductor.containers import usual_class
from .._eset.bioconductor.limma import LIMMA_CLASSES
from .._eset.rvalue import NA_INTEGER
from ._convert import from_eset, from_summarized_experiment, to_anndata, to_eset, to_summarized_experiment
from ._session import session


def _to_r(adata: AnnData) -> Any:
    return to_eset(adata) if usual_class(adata) == "ExpressionSet" else to_summarized_experiment(adata)


def _whole_numbers(vector: Any) -> np.ndarray:
    """Convert integers or logicals. They become floats where they have NA, which rpy2 would leave as -2147483648."""
    values = np.array(vector)
    missing = values == NA_INTEGER
    if missing.any():
        return np.where(missing, np.nan, values)
    return values.astype(bool) if vector.typeof == vector.typeof.LGLSXP else values


def _build() -> Any:
    with session():
        from rpy2 import rinterface, robjects
        from rpy2.robjects import numpy2ri, pandas2ri

    rules = robjects.conversion.Converter(
        "exprclass", template=robjects.default_converter + numpy2ri.converter + pandas2ri.converter
    )
    rules.py2rpy.register(AnnData, _to_r)
    rules.rpy2py_nc_map[rinterface.SexpS4].update(
        {"ExpressionSet": from_eset, "SummarizedExperiment": from_summarized_experiment}
    )
    rules.rpy2py_nc_map[rinterface.ListSexpVector].update(dict.fromkeys(LIMMA_CLASSES, to_anndata))
    rules.rpy2py_nc_map[rinterface.IntSexpVector].update({}, default=_whole_numbers)
    rules.rpy2py.register(rinterface.BoolSexpVector, _whole_numbers)
    return rules


converter = _build()
"""rpy2's rules for NumPy and pandas, and ours for AnnData. Use it as ``with ec.r.converter.context():``.

An AnnData goes to R as an ExpressionSet, or as a SummarizedExperiment if it came from one. Both come back as AnnData,
as do a DGEList and an EList. Integers and logicals with NA come back as floats with NaN.
"""


def load_ipython_extension(shell: Any) -> None:
    """Load ``%%R`` and give it :data:`converter`. IPython calls this on ``%load_ext exprclass.r``.

    Parameters
    ----------
    shell
        The IPython shell.
    """
    shell.extension_manager.load_extension("rpy2.ipython")
    options = shell.magics_manager.registry["RMagics"].options
    options.converter = options.converter + converter
