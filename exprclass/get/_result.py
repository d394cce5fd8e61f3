"""Stored results, models and the history of calls."""

from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr
from anndata import AnnData

from .._store.docs import documented
from .._store.encoding import attributes, decode
from .._store.repeating import repeatable_calls
from .._store.results import load, stored_entry

if TYPE_CHECKING:
    from ..models._predictor.predictor import Predictor


@documented
def result(adata: AnnData, key: str) -> xr.Dataset:
    """Give a stored result, whole, for the samples and genes that the object has now.

    Returns
    -------
    The result, aligned by name. Its ``attrs`` hold the `function`, its `params` and the `summary`. After subsetting,
    `sample_subset` or `gene_subset` says what it was computed on, and `changed` says if values or labels have
    changed since. Names that it does not know, or that have passed to other samples or genes, are an error.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> ec.tl.s2n(adata, "group")
    >>> ec.get.result(adata, "s2n")["score"].dims
    ('gene', 'group')
    """
    return load(adata, key)


@documented
def model(adata: AnnData, key: str) -> "Predictor":
    """Give the model that a tool fitted on all training samples, frozen from its recipe to its minimum strength.

    Returns
    -------
    The model, for :func:`exprclass.tl.predict` and :func:`exprclass.write`. Subsetting the object does not change it.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.vote(adata, "diagnosis", recipe="golub1999", n_perms=0)
    >>> list(ec.get.model(adata, "vote").groups)
    ['ALL', 'AML']
    """
    from ..models._predictor.predictor import Predictor

    entry = stored_entry(adata, key)
    if "model" not in entry:
        attrs = attributes(entry)
        raise ValueError(
            f"The result {key!r} holds no model: {attrs.get('no_model', attrs['function'] + ' fits none')}."
        )
    return Predictor.from_dataset(decode(entry["model"]))


@documented
def history(adata: AnnData) -> pd.DataFrame:
    """List the file that the object was read from, and every ``pp`` and ``tl`` call that it has been through.

    Returns
    -------
    A row for each call, oldest first: `function`, `key`, `params`, `seed`, `versions`, `time`, and `files`,
    which gives the SHA-256 of each file that was read. The parameters hold the seed, model or table that was used, so
    ``function(adata, **params)`` repeats a call, and ``ec.read(**params)`` a reading. Foreign objects, such as a
    scikit-learn splitter, are recorded as text.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> ec.tl.s2n(adata, "group", n_perms=100, rng=7)
    >>> ec.get.history(adata)[["function", "key", "seed"]]
      function  key  seed
    0   tl.s2n  s2n     7
    """
    records = [{"files": {}, **record} for record in repeatable_calls(adata)]
    table = pd.DataFrame(records, columns=["function", "key", "params", "seed", "versions", "time", "files"])
    seeds = [record["seed"] for record in records]
    return table.assign(seed=pd.array(seeds, dtype="Int64" if all((seed or 0) < 2**63 for seed in seeds) else object))
