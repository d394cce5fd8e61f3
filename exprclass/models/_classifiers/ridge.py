"""The default classifier: ridge regression on the classes, averaged over sets of genes."""

from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd

from ..._core.kernel.ridge import GENES_BY_WEIGHT, Problems, fit_ridge, gene_scale
from ..._core.kernel.set_moments import set_moments
from ..._core.kernel.standardized import Standardized
from ..._core.kernel.sums import Kernel
from ..._core.kernel.training_sets import TrainingSets
from ..._core.matrix import Matrix
from ..._core.options import check_count
from ..._core.parallel import map_blocks, one_blas_thread, spans
from .._recipe import Prepared
from .base import Decisions, Queries, StackedClassifier
from .contract import GENE_COUNTS

_STACK_VALUES = 2**21


class Ridge(StackedClassifier):
    """Ridge regression on the classes, averaged over sets of genes: one linear model with nothing to tune.

    Some classes differ in a few genes and some a little in thousands, and a study is seldom large enough to tell
    which. So six fits are averaged: on all genes; on the 500, 150, 50 and 15 a class that weigh most in that fit; and
    on the 5 a class that differ most by themselves. Every class counts equally, whatever its size. A missing value
    counts as the gene's training mean. Covariates, which :func:`exprclass.tl.classify` passes, are not penalised.

    Give it values on a log scale. It ranks genes on the values that it fits, whatever a recipe's `rank_after` says.

    Parameters
    ----------
    n_genes
        None uses all genes, as above. A number gives a signature of that many genes in all, which the classes choose
        in turns, by weight times difference. 0 uses the covariates alone.

    Attributes
    ----------
    markers_
        The columns of the genes that the model uses.
    weights_
        (class, marker): their weights on the standardised values. Decision values aim at 1 in a class and -1 outside.
    mean_, scale_
        What standardises each marker. The scale is its SD plus the median SD of all genes.
    intercepts_
        Each class's decision value where all genes and covariates are at their means.
    covariate_weights_, covariate_mean_
        (class, term) on the covariates' own scale, and their means. None without covariates.

    References
    ----------
    Hoerl and Kennard (1970), Ridge regression: biased estimation for nonorthogonal problems. Technometrics 12, 55-67.

    Hastie and Tibshirani (2004), Efficient quadratic regularization for expression arrays. Biostatistics 5, 329-340.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=3)
    >>> model = ec.models.Ridge(n_genes=12).fit(adata.X, adata.obs["group"])
    >>> model.weights_.shape
    (3, 12)
    """

    name = "ridge"
    needs = "logs"
    recenters = True
    takes_covariates = True
    default_cv = 10
    tunable: ClassVar = {"n_genes": (*GENE_COUNTS, None)}
    state: ClassVar = {
        "markers": ("top_k",),
        "weights": ("problem", "top_k"),
        "mean": ("top_k",),
        "scale": ("top_k",),
        "intercepts": ("problem",),
        "covariate_weights": ("problem", "term"),
        "covariate_mean": ("term",),
    }

    def __init__(self, n_genes: int | None = None) -> None:
        self.n_genes = n_genes

    def _fit(self, prepared: Prepared, labels: np.ndarray) -> None:
        covariates, everyone = prepared.covariates, np.ones(len(labels), dtype=bool)
        z = _standardized(self._held(prepared), everyone, None)
        terms, covariate_mean, covariate_scale = _terms(covariates, everyone)
        with one_blas_thread():
            fit = fit_ridge(z, Problems.of(labels[None], self.n_groups_, terms), self.n_genes)
        weights, term_weights = (_by_class(values[0], axis=0) for values in fit)
        self.markers_ = np.flatnonzero(weights.any(axis=0))
        self.weights_ = weights[:, self.markers_]
        self.mean_, self.scale_ = z.mean[self.markers_], 1 / z.factor[self.markers_]
        self.intercepts_ = term_weights[:, 0]
        self.covariate_weights_ = None if covariates is None else term_weights[:, 1:] / covariate_scale
        self.covariate_mean_ = None if covariates is None else covariate_mean

    def _decide(self, x: Matrix, covariates: np.ndarray | None = None) -> Decisions:
        decision = np.tile(self.intercepts_, (x.shape[0], 1))
        if len(self.markers_):
            decision += np.concatenate(list(x.take(columns=self.markers_).each(self._from_genes)))
        if self.covariate_weights_ is not None:
            if covariates is None:
                raise ValueError("This model was fitted with covariates. Apply it with tl.predict, which reads them.")
            decision += np.nan_to_num(covariates - self.covariate_mean_) @ self.covariate_weights_.T
        return Decisions(decision)

    def _from_genes(self, block: np.ndarray, _: slice) -> np.ndarray:
        scaled = np.ascontiguousarray((block - self.mean_) / self.scale_)
        missing = np.isnan(scaled)
        scaled[missing] = 0
        # einsum sums each row in one order, however many rows there are; BLAS does not.
        decision = np.einsum("sg,cg->sc", scaled, np.ascontiguousarray(self.weights_))
        return np.where(missing.all(axis=1, keepdims=True), np.nan, decision)

    def _validate(
        self, prepared: Prepared, sets: TrainingSets, queries: Queries, n_jobs: int | None, details: bool
    ) -> Decisions:
        decide = partial(self._decide_fold, self._held(prepared), prepared, sets, queries)
        return Decisions(np.concatenate(list(map_blocks(decide, range(len(sets.train)), n_jobs, "Folds")), axis=1))

    def _decide_fold(
        self, x: Matrix, prepared: Prepared, sets: TrainingSets, queries: Queries, fold: int
    ) -> np.ndarray:
        """Give decision values (labelling, test sample, class)."""
        train, test = sets.train[fold], queries.sample[queries.fold == fold]
        if not len(test):
            return np.empty((len(sets.labels), 0, sets.n_groups))
        z = _standardized(x, train, None if prepared.usable is None else prepared.usable[fold])
        tested = replace(z, rows=_stored(x)[1][test])
        terms = _terms(prepared.covariates, train)[0]
        values_a_labelling = max(min(z.shape) ** 2, (sets.n_groups + terms.shape[1]) * max(z.shape))
        parts = []
        for span in spans(len(sets.labels), _STACK_VALUES // values_a_labelling):
            fit = fit_ridge(z, Problems.of(sets.labels[span][:, train], sets.n_groups, terms[train]), self.n_genes)
            decision = tested.project(fit.genes) + fit.terms @ terms[test].T
            if z.has_missing:
                used = fit.genes.any(axis=1)
                blank = used.any(axis=1, keepdims=True) & ~tested.measured(used)
                decision = np.where(blank[:, None], np.nan, decision)
            parts.append(_by_class(decision, axis=1).swapaxes(1, 2))
        return np.concatenate(parts)

    def _held(self, prepared: Prepared) -> Matrix:
        """Check `n_genes`, and give the values in memory, since every training set reads them several times."""
        x = prepared.values
        if self.n_genes is not None and check_count("n_genes", self.n_genes, 0) > prepared.n_usable:
            raise ValueError(
                f"n_genes={self.n_genes:,} asks for more genes than exist: there are {prepared.n_usable:,} "
                f"(n_features={prepared.n_usable}) after any mask and filter. Lower n_genes."
            )
        if self.n_genes == 0:
            if prepared.covariates is None:
                raise ValueError("n_genes=0 leaves nothing to predict from. Give covariates= too, or raise n_genes.")
            return Matrix.of(np.zeros((x.shape[0], 1)))
        return x if x.in_memory else Matrix(x.dense(), x.samples, x.genes)

    def _cost(self, n_samples: int, n_genes: int, n_groups: int, n_folds: int) -> float:
        chosen = min(n_genes, sum(GENES_BY_WEIGHT) * n_groups)
        return n_folds * (1e-3 + n_samples * (n_genes + chosen) * (2e-9 + 2e-11 * min(n_samples, n_genes)))

    def list_markers(self, genes: pd.Index, groups: np.ndarray) -> pd.DataFrame:
        """List each gene once, heaviest first, under the class that a high value of it speaks for most."""
        table = {
            "gene": genes[self.markers_],
            "group": groups[self.weights_.argmax(axis=0)],
            "weight": self.weights_.max(axis=0),
        }
        order = np.argsort(-np.abs(self.weights_).max(axis=0), kind="stable")
        return pd.DataFrame(table).iloc[order].reset_index(drop=True)


def _stored(x: Matrix) -> tuple[np.ndarray, np.ndarray]:
    assert x.in_memory
    return x.in_memory


def _standardized(x: Matrix, train: np.ndarray, usable: np.ndarray | None) -> Standardized:
    """Standardise the masked samples by themselves. A gene that is constant, or may not be used, becomes 0."""
    n, mean, variance = set_moments(Kernel(x), np.stack([train, ~train]))
    scale = gene_scale(variance[0] if usable is None else np.where(usable, variance[0], 0))
    values, rows = _stored(x)
    has_missing = bool((n.sum(axis=0) < len(train)).any())
    return Standardized(values, rows[train], np.nan_to_num(mean[0]), 1 / scale, has_missing)


def _terms(covariates: np.ndarray | None, train: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give 1 and the covariates of all samples, standardised by the training samples, with the means and scales."""
    covariates = np.empty((len(train), 0)) if covariates is None else covariates
    known = train[:, None] & ~np.isnan(covariates)
    mean = covariates.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
    spread = covariates.max(axis=0, where=known, initial=-np.inf) - covariates.min(axis=0, where=known, initial=np.inf)
    scale = np.where(spread > 0, spread, np.inf)
    return np.column_stack([np.ones(len(train)), np.nan_to_num(covariates - mean) / scale]), mean, scale


def _by_class(values: np.ndarray, *, axis: int) -> np.ndarray:
    """Turn an axis of problems into one of classes."""
    return np.concatenate([-values, values], axis) if values.shape[axis] == 1 else values
