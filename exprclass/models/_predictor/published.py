"""A model from a published table of centroids, such as PAM50's."""

from typing import Any, Literal, Protocol

import numpy as np
import pandas as pd

from ..._core.kernel.correlations import CORRELATIONS
from ..._core.matrix import Matrix
from ..._core.messages import listed
from ..._core.options import check_choice, check_range
from .._classifiers.correlation import CentroidCorrelation
from .._identifiers import aliases_of, as_names, identifier_columns
from .._recipe import Recipe
from .checks.screening import Screening
from .predictor import Predictor
from .transfer.adaptation import adapt

_MIN_GENES = 3


class _Annotated(Protocol):
    """An AnnData, which this layer does not import."""

    X: Any
    obs_names: pd.Index
    var_names: pd.Index
    var: pd.DataFrame


def published_centroids(
    table: pd.DataFrame,
    *,
    method: Literal["pearson", "spearman"] = "spearman",
    center: Literal["median", "mean"] | None = "median",
    reference: _Annotated | pd.DataFrame | None = None,
    min_strength: float = 0,
) -> Predictor:
    """Build a model for :func:`exprclass.tl.predict` from published centroids, such as PAM50's.

    Each gene is centred on the cohort, and a sample is called the class whose centroid it correlates with best. Genes
    are found by name, symbol, Entrez id or Ensembl id, and several probes of a gene are averaged. Half of the genes
    are enough. Counts and other linear values are logged first. A cohort that seems to be of one kind, such as only
    ER-positive tumours, is refused, since centring would spread it over all the classes.

    Parameters
    ----------
    table
        Genes in rows, and a numeric column for each class. Columns whose names speak of symbols, Entrez ids or Ensembl
        ids name the genes, as the index does.
    method
        The correlation.
    center
        What a cohort's genes are centred on; None to take the values as they are.
    reference
        At least 10 samples of the platform, of all classes, as an AnnData or a DataFrame. The model keeps their
        centres, and then calls single samples, and cohorts of any mix.
    min_strength
        No call unless half the lead of the best correlation over the second reaches this.

    Returns
    -------
    The model. Its decision values are the correlations.

    References
    ----------
    Parker et al. (2009), Supervised risk predictor of breast cancer based on intrinsic subtypes. Journal of Clinical
    Oncology 27, 1160-1167.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=3)
    >>> means = adata[:, adata.var["marker_of"].notna()].to_df().groupby(adata.obs["group"], observed=True).mean()
    >>> model = ec.models.NearestCentroids.published((means - means.mean()).T)
    >>> ec.tl.predict(adata, model)
    >>> bool((adata.obs["predict"] == adata.obs["group"]).all())
    True
    """
    check_choice("method", method, CORRELATIONS)
    if center is not None:
        check_choice("center", center, ("median", "mean"))
    genes, aliases, centroids = _read(table)
    groups = np.array(centroids.columns.tolist())
    groups = groups if groups.dtype.kind in "biuf" else centroids.columns.astype(str).to_numpy(dtype=object)
    estimator, recipe = CentroidCorrelation(method), Recipe()
    estimator.centroids_, recipe.steps_ = np.ascontiguousarray(centroids.to_numpy(float).T), []
    estimator.classes_, estimator.n_groups_, estimator.n_features_in_ = groups, len(groups), len(genes)
    least = check_range("min_strength", min_strength, 0, 1)
    model = Predictor(recipe, estimator, genes, groups, min_strength=least, center=center, aliases=aliases)
    if reference is None:
        return model
    if center is None:
        raise ValueError("reference= gives the centres of the genes, and center=None wants none. Leave one out.")
    if isinstance(reference, pd.DataFrame):
        return model.adapt(reference)
    x = Matrix.of(reference.X, reference.obs_names, reference.var_names)
    return adapt(Screening(model, x, var=reference.var))[0]


def _read(table: pd.DataFrame) -> tuple[pd.Index, np.ndarray | None, pd.DataFrame]:
    """Give the genes' names, their other identifiers, and the centroids."""
    if not isinstance(table, pd.DataFrame):
        raise TypeError(
            f"table must be a DataFrame with genes in rows, not a {type(table).__name__}. Read a file with "
            "pandas.read_csv(path, index_col=0)."
        )
    identifiers = identifier_columns(table)
    rest = table.drop(columns=identifiers.columns)
    centroids, words = rest.select_dtypes("number"), rest.select_dtypes(exclude="number")
    for name, column in words.items():
        if (numbers := pd.to_numeric(column, errors="coerce")).notna().mean() > 0.5:
            raise ValueError(f"The column {name!r} has text among its numbers: {listed(column[numbers.isna()], 3)}.")
    if centroids.shape[1] < 2 or not centroids.columns.is_unique:
        raise ValueError(
            f"The table needs a numeric column for each of at least two classes, and has {listed(centroids.columns)}."
        )
    if len(table) < max(_MIN_GENES, centroids.shape[1]):
        raise ValueError(
            f"The table has {len(table)} rows and {centroids.shape[1]} numeric columns. It needs genes in rows, "
            f"at least {_MIN_GENES}, and classes in columns: is it table.T that you mean?"
        )
    names = pd.Series(table.index)
    if table.index.equals(pd.RangeIndex(len(table))) and identifiers.shape[1] + words.shape[1]:
        names = pd.concat([identifiers, words], axis=1).iloc[:, 0]
    genes = pd.Index(as_names(names), dtype=object)
    if not genes.is_unique:
        raise ValueError(f"The table names {listed(genes[genes.duplicated()].unique())} more than once. Keep one row.")
    if (unknown := ~np.isfinite(centroids.to_numpy(float, na_value=np.nan)).all(axis=1)).any():
        raise ValueError(f"The table lacks values for {listed(genes[unknown])}. Leave those rows out.")
    if (flat := centroids.nunique() < 2).any():
        raise ValueError(f"Nothing can be correlated with {listed(centroids.columns[flat])}: all its values are equal.")
    return genes, aliases_of(table, table.index), centroids
