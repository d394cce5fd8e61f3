"""The contract of a recipe's step, and the adaptor that gives it to any scikit-learn transformer."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from ..._core.matrix import Matrix
from .._base import Estimator, is_built_in


class Step(TransformerMixin, Estimator):
    """The base of a recipe's steps: a transformer that is fitted again in each fold, and stored with the model.

    A step of your own defines scikit-learn's ``fit(X, y)`` and ``transform(X)``, and lists what it learns in `state`.
    One that drops genes also defines ``get_support()``. :func:`check_model` tests it. The built-in steps work on
    chunks of rows instead, through `_fit` and `_transform` or `_apply`.

    Examples
    --------
    >>> import numpy as np
    >>> class SubtractMedian(ec.models.Step):
    ...     state = {"median": ("gene",)}
    ...
    ...     def fit(self, X, y=None):
    ...         self.median_ = np.nanmedian(X, axis=0)
    ...         return self
    ...
    ...     def transform(self, X):
    ...         return X - self.median_
    >>> ec.models.check_model(SubtractMedian())
    """

    name: ClassVar[str]
    """Its `pp` function, and what ``rank_after`` calls it."""
    keeps_zeros: bool = False
    """Whether a sparse matrix stays sparse."""
    mixes_genes: bool = False
    """Whether a gene's new value depends on which other genes are there."""
    normalizes_depth: bool = False
    """Whether it makes raw counts comparable between samples."""
    sets_level: bool = False
    """Whether it sets each sample's overall level, so that the level of its input means nothing."""
    any_scale: bool = False
    """Whether it takes values on any scale alike, as ranks do."""
    uses_labels: bool = False
    """Whether it must be fitted again when the labels are permuted."""

    learns: bool = True
    """Whether the result depends on the training samples. Only a step that says False may leave the folds."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # What a parent says of its own way to fit does not hold for another.
        if {"fit", "_fit"} & vars(cls).keys() and "learns" not in vars(cls):
            cls.learns = True
        if not is_built_in(cls) and "uses_labels" not in vars(cls):
            cls.uses_labels = cls.uses_labels or cls.learns is True
        if not hasattr(cls, "name") and not is_built_in(cls):
            cls.name = cls.__name__.lower()

    @property
    def obs_columns(self) -> tuple[str, ...]:
        """The sample annotations that the step needs."""
        return ()

    def needed_genes(self, genes: pd.Index) -> pd.Index:
        """Name those of the entering genes that it cannot do without, such as reference genes."""
        return genes[:0]

    def fit(self, X: Any, y: Any = None, obs: pd.DataFrame | None = None) -> Self:
        """Learn from the training samples, with their annotations in `obs` if the step needs any."""
        labelled = self.uses_labels and (y is not None or self.__sklearn_tags__().target_tags.required)
        x, y = self._matrix(X, y, reset=True) if labelled else (self._matrix(X, reset=True), None)
        self._fit(x, y, obs)
        return self

    def transform(self, X: Any, obs: pd.DataFrame | None = None) -> np.ndarray:
        """Apply what was learned."""
        return np.array(self._apply(self._matrix(X, reset=False), obs).dense())

    def fit_transform(self, X: Any, y: Any = None, obs: pd.DataFrame | None = None) -> np.ndarray:
        """Learn from the samples and apply it to them."""
        annotations = {} if obs is None else {"obs": obs}
        return self.fit(X, y, **annotations).transform(X, **annotations)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the genes that leave the step."""
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", None) if input_features is None else input_features
        names = [f"x{number}" for number in range(self.n_features_in_)] if names is None else names
        return self._genes_out(pd.Index(names)).to_numpy(dtype=object)

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        """Learn from, or check, the training samples."""

    def _apply(self, x: Matrix, obs: pd.DataFrame | None) -> Matrix:
        return x.map(self._transform, by_value=not (self.learns or self.mixes_genes))

    def _transform(self, block: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _genes_out(self, genes: pd.Index) -> pd.Index:
        return genes


class GeneFilter(Step):
    """A step that drops genes, and judges a whole stack of training sets at once."""

    state: ClassVar = {"keep": ("gene",)}
    keeps_zeros = True
    reads_input: ClassVar[bool] = False
    """Whether, in a recipe, it judges the values that entered the recipe."""
    keep_: np.ndarray

    def _keep(self, x: Matrix, train: np.ndarray) -> np.ndarray:
        """Give the genes (set, gene) that each training set (set, sample) keeps."""
        raise NotImplementedError

    def _fit_stack(self, x: Matrix, train: np.ndarray, usable: np.ndarray | None = None) -> np.ndarray:
        """Keep the genes that any set keeps, and give each set's share of those."""
        keep = self._keep(x, train) if usable is None else self._keep(x, train) & usable
        if not keep.any(axis=1).all():
            raise ValueError(
                f"No gene passes {self!r}. Its limits are for linear values: loosen them, or check that the data "
                "have not been logged already."
            )
        self.keep_ = np.asarray(keep.any(axis=0))
        return keep[:, self.keep_]

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        self._fit_stack(x, np.ones((1, x.shape[0]), dtype=bool))

    def _apply(self, x: Matrix, obs: pd.DataFrame | None) -> Matrix:
        return x.take(columns=self.keep_)

    def _genes_out(self, genes: pd.Index) -> pd.Index:
        return genes[self.keep_]


class ForeignStep(Step):
    """A transformer that is called through scikit-learn's methods. It is taken to learn from the labels."""

    name = "foreign"
    mixes_genes = True
    uses_labels = True

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    @property
    def obs_columns(self) -> tuple[str, ...]:
        """Those that a `Step` asks for."""
        return self.transformer.obs_columns if isinstance(self.transformer, Step) else ()

    def _fit(self, x: Matrix, y: np.ndarray | None, obs: pd.DataFrame | None) -> None:
        self.fitted_ = clone(self.transformer)
        self.fitted_.fit(np.array(x.dense()), y, **self._annotations(obs))

    def _apply(self, x: Matrix, obs: pd.DataFrame | None) -> Matrix:
        transformed = self.fitted_.transform(np.array(x.dense()), **self._annotations(obs))
        values, genes = Matrix.of(np.asarray(transformed), x.samples), self._genes_out(x.genes)
        return Matrix.of(
            values.dense(), x.samples, genes if len(genes) == values.shape[1] else values.genes.astype(str)
        )

    def _annotations(self, obs: pd.DataFrame | None) -> dict[str, pd.DataFrame | None]:
        return {"obs": obs} if self.obs_columns else {}

    def _genes_out(self, genes: pd.Index) -> pd.Index:
        if hasattr(self.fitted_, "get_support"):
            return genes[self.fitted_.get_support()]
        if isinstance(self.fitted_, Step):
            return self.fitted_._genes_out(genes)
        if hasattr(self.fitted_, "get_feature_names_out"):
            return pd.Index(self.fitted_.get_feature_names_out(genes.astype(str).to_numpy(dtype=object)))
        return genes

    def _freeze(self, prefix: str = "") -> dict[str, xr.Variable]:
        return self.fitted_._freeze(prefix) if isinstance(self.fitted_, Estimator) else {}

    def _thaw(self, dataset: xr.Dataset, prefix: str = "") -> None:
        self.fitted_ = clone(self.transformer)
        self.fitted_._thaw(dataset, prefix)


def as_step(transformer: Any) -> Step:
    """Give a step that a recipe can drive. Where a class has its own public methods, those are the ones called."""
    kind = type(transformer)
    plain = isinstance(transformer, Step) and kind.fit is Step.fit and kind.transform is Step.transform
    return transformer if plain or (isinstance(transformer, Step) and is_built_in(kind)) else ForeignStep(transformer)
