"""The default classifier: ridge regression on the classes, averaged over sets of genes."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from ..._core.kernel.coordinates import column_means
from ..._core.kernel.ridge import GENES_BY_WEIGHT, fit_ridge, gene_scale
from ..._core.kernel.scores import set_moments
from ..._core.kernel.standardized import Standardized, standardized
from ..._core.kernel.sums import Kernel
from ..._core.kernel.training_sets import TrainingSets
from ..._core.matrix import Matrix
from ..._core.options import check_count
from ..._core.parallel import map_blocks, one_blas_thread, spans
from .._recipe import Prepared
from .base import Decisions, Queries, StackedClassifier
from .contract import GENE_COUNTS
from .linear_form import LinearForm

_STACK_VALUES = 2**21


class Ridge(StackedClassifier):
    """Ridge regression on the classes, averaged over sets of genes: one linear model with nothing to tune.

    Some classes differ in a few genes and some a little in thousands, and a study is seldom large enough to tell
    which. So six fits are averaged: on all genes; on the 500, 150, 50 and 15 a class that weigh most in that fit; and
    on the 5 a class that differ most by themselves. Every class counts equally, whatever its size. A missing value
    counts as the gene's training mean.

    Covariates, which :func:`exprclass.tl.classify` passes, are not penalised. The genes are fitted to what those leave,
    and count only as far as inner folds bear them out.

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

    Tibshirani and Efron (2002), Pre-validation and inference in microarrays. Statistical Applications in Genetics and
    Molecular Biology 1, 1.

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
    _fits_by_fold = True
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
        scaling = _Scaling.of(_held(prepared, [self.n_genes]), everyone, None)
        terms, covariate_mean, covariate_scale = _terms(covariates, everyone)
        with one_blas_thread():
            (fit,) = fit_ridge(scaling.applied(everyone), terms, labels[None], self.n_groups_, [self.n_genes])
        weights, term_weights = (_by_class(values[0], axis=0) for values in fit)
        self.markers_ = np.flatnonzero(weights.any(axis=0))
        self.weights_ = weights[:, self.markers_]
        self.mean_, self.scale_ = scaling.mean[self.markers_], 1 / scaling.factor[self.markers_]
        self.intercepts_ = term_weights[:, 0]
        self.covariate_weights_ = None if covariates is None else term_weights[:, 1:] / covariate_scale
        self.covariate_mean_ = None if covariates is None else covariate_mean

    def linear_form(self) -> LinearForm:
        """Give the weights for each unit of the genes and covariates."""
        intercepts = self.intercepts_
        if self.covariate_weights_ is not None:
            intercepts = intercepts - self.covariate_weights_ @ self.covariate_mean_
        weights = self.weights_ / self.scale_
        return LinearForm(
            self.markers_,
            weights,
            self.mean_,
            intercepts,
            scales=self.scale_,
            covariate_weights=self.covariate_weights_,
        )

    def _decide(self, x: Matrix, covariates: np.ndarray | None = None) -> Decisions:
        form = self.linear_form()
        if self.covariate_mean_ is None:
            known = None
        elif covariates is None:
            raise ValueError("This model was fitted with covariates. Apply it with tl.predict, which reads them.")
        else:
            known = np.where(np.isnan(covariates), self.covariate_mean_, covariates)
        if not len(form.genes):
            return Decisions(form.decide(np.empty((x.shape[0], 0)), known))
        used = x.take(columns=form.genes)
        parts = used.each(lambda block, rows: form.decide(block, None if known is None else known[rows]))
        return Decisions(np.concatenate(list(parts)))

    def _validate(
        self, prepared: Prepared, sets: TrainingSets, queries: Queries, n_jobs: int | None, details: bool
    ) -> Decisions:
        return self._sweep(prepared, sets, queries, n_jobs, [self.n_genes])[:, :, 0]

    def _sweep(
        self, prepared: Prepared, sets: TrainingSets, queries: Queries, n_jobs: int | None, counts: Sequence[int | None]
    ) -> Decisions:
        x, everyone = _held(prepared, counts), np.ones(sets.train.shape[1], dtype=bool)
        shared = _Scaling.of(x, everyone, None).applied(everyone) if prepared.all_train else None
        decide = partial(_decide_fold, x, shared, prepared, sets, queries, counts)
        decided = map_blocks(decide, range(len(sets.train)), n_jobs, "Folds", size=x.size)
        return Decisions(np.concatenate(list(decided), axis=1))

    def _cost(self, n_samples: int, n_genes: int, n_groups: int, n_folds: int) -> float:
        chosen = min(n_genes, sum(GENES_BY_WEIGHT) * n_groups)
        return n_folds * (1e-3 + n_samples * (n_genes + chosen) * (2e-9 + 2e-11 * min(n_samples, n_genes)))


def _held(prepared: Prepared, counts: Sequence[int | None]) -> Matrix:
    """Check the gene counts, and give the values in memory, since every training set reads them several times."""
    x = prepared.values
    for count in counts:
        if count is not None and check_count("n_genes", count, 0) > prepared.n_usable:
            raise ValueError(
                f"n_genes={count:,} asks for more genes than exist: there are {prepared.n_usable:,} "
                f"(n_features={prepared.n_usable}) after any mask and filter. Lower n_genes."
            )
    if 0 in counts and prepared.covariates is None:
        raise ValueError("n_genes=0 leaves nothing to predict from. Give covariates= too, or raise n_genes.")
    if set(counts) == {0}:
        return Matrix.of(np.zeros((x.shape[0], 1)))
    return x if x.in_memory else Matrix(x.dense(), x.samples, x.genes)


class _Scaling(NamedTuple):
    """What standardises the genes of a matrix in memory. A gene that is constant, or may not be used, becomes 0."""

    values: np.ndarray
    rows: np.ndarray
    mean: np.ndarray
    factor: np.ndarray

    @classmethod
    def of(cls, x: Matrix, train: np.ndarray, usable: np.ndarray | None) -> "_Scaling":
        """Learn from the masked samples."""
        assert x.in_memory
        _, (mean,), (variance,) = set_moments(Kernel(x), train[None])
        scale = gene_scale(variance if usable is None else np.where(usable, variance, 0))
        return cls(*x.in_memory, np.nan_to_num(mean), 1 / scale)

    def applied(self, samples: np.ndarray) -> Standardized:
        """Standardise the masked samples."""
        return standardized(self.values, self.rows[samples], self.mean, self.factor)


def _decide_fold(
    x: Matrix,
    shared: Standardized | None,
    prepared: Prepared,
    sets: TrainingSets,
    queries: Queries,
    counts: Sequence[int | None],
    fold: int,
) -> np.ndarray:
    """Give decision values (labelling, test sample, count, class). `shared` holds all samples, standardised."""
    train, test = sets.train[fold], np.zeros(x.shape[0], dtype=bool)
    test[queries.sample[queries.fold == fold]] = True
    decisions = np.empty((len(sets.labels), test.sum(), len(counts), sets.n_groups))
    if not test.any():
        return decisions
    if shared is None:
        scaling = _Scaling.of(
            x, train, None if prepared.usable is None or set(counts) == {0} else prepared.usable[fold]
        )
        z, tested = scaling.applied(train), scaling.applied(test)
    else:
        z, tested = shared.among(train), shared.among(test)
    terms = _terms(prepared.covariates, train)[0]
    measured = None if prepared.covariates is not None else _measured(x, test)
    for span in spans(len(sets.labels), _STACK_VALUES // ((sets.n_groups + terms.shape[1]) * max(z.shape))):
        fits = fit_ridge(z, terms[train], sets.labels[span][:, train], sets.n_groups, counts)
        for place, fit in enumerate(fits):
            decision = tested.project(fit.genes) + fit.terms @ terms[test].T
            if measured is not None:
                used = np.asarray(fit.genes.any(axis=1))
                blank = used.any(axis=1, keepdims=True) & (used.astype(np.float32) @ measured.T == 0)
                decision = np.where(blank[:, None], np.nan, decision)
            decisions[span, :, place] = _by_class(decision, axis=1).swapaxes(1, 2)
    return decisions


def _measured(x: Matrix, samples: np.ndarray) -> np.ndarray | None:
    """Give the masked samples 1 for a value and 0 for a missing one. None if none is missing."""
    assert x.in_memory
    values, rows = x.in_memory
    missing = np.isnan(values[rows[samples]])
    return (~missing).astype(np.float32) if missing.any() else None


def _terms(covariates: np.ndarray | None, train: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give 1 and the covariates of all samples, standardised by the training samples, with the means and scales."""
    covariates = np.empty((len(train), 0)) if covariates is None else covariates
    known = train[:, None] & ~np.isnan(covariates)
    mean = column_means(covariates[train])
    spread = covariates.max(axis=0, where=known, initial=-np.inf) - covariates.min(axis=0, where=known, initial=np.inf)
    scale = np.where(spread > 0, spread, np.inf)
    return np.column_stack([np.ones(len(train)), np.nan_to_num(covariates - mean) / scale]), mean, scale


def _by_class(values: np.ndarray, *, axis: int) -> np.ndarray:
    """Turn an axis of problems into one of classes."""
    return np.concatenate([-values, values], axis) if values.shape[axis] == 1 else values
