"""The linear support vector machine."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import takewhile
from typing import ClassVar

import numpy as np
import pandas as pd

from ..._core.kernel.smo import solve
from ..._core.kernel.svm import Round, eliminate, elimination_counts, elimination_order
from ..._core.kernel.training_sets import TrainingSets, class_decisions
from ..._core.matrix import CHUNK_VALUES, Matrix
from ..._core.options import check_choice, check_count, check_range
from ..._core.parallel import map_blocks, spans
from .._recipe import Prepared
from .base import Decisions
from .contract import GENE_COUNTS
from .linear_form import LinearForm
from .sample_space import Fold, SampleSpaceClassifier, at_mean, require_table


class LinearSVM(SampleSpaceClassifier):
    """A linear support vector machine for each binary problem; the largest decision value wins (Ramaswamy 2001).

    It gives the decision values of scikit-learn's ``StandardScaler`` and ``SVC(kernel="linear")``, by the same
    algorithm. A missing value counts as the gene's training mean, so that gene abstains.

    Parameters
    ----------
    n_genes
        The genes of each binary problem. None uses all.
    C
        The cost of a training sample inside the margin. With more genes than samples it seldom matters.
    standardize
        Measure each gene in its SD over the training samples.
    strategy
        For more than two classes: ``"one_vs_all"`` or ``"all_pairs"``.
    selection
        How `n_genes` are chosen: ``"s2n"``, half high on each side, or ``"rfe"``, by recursive elimination.
    step
        The share of the remaining genes that each round of elimination drops.
    balanced
        With many genes, new samples lean to the large classes. Where one class is over twice as large as another, the
        tools then take that lean out of the decision values, by an inner loop. `fit` by itself never does.

    Attributes
    ----------
    markers_
        (problem, n_genes): the columns of the genes.
    weights_
        Their weights on the standardised values, positive for the problem's first side: of two classes, the later.
    intercepts_
        One for each problem.
    mean_, scale_
        What standardises each column.

    References
    ----------
    Ramaswamy et al. (2001), Multiclass cancer diagnosis using tumor gene expression signatures. PNAS 98, 15149-15154.

    Guyon, Weston, Barnhill and Vapnik (2002), Gene selection for cancer classification using support vector machines.
    Machine Learning 46, 389-422.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=3)
    >>> model = ec.models.LinearSVM(10, selection="rfe").fit(adata.X, adata.obs["group"])
    >>> model.markers_.shape
    (3, 10)
    """

    name = "svm"
    tunable: ClassVar = {"n_genes": (*GENE_COUNTS, None)}
    state: ClassVar = {
        "markers": ("problem", "top_k"),
        "weights": ("problem", "top_k"),
        "intercepts": ("problem",),
        "mean": ("column",),
        "scale": ("column",),
    }

    def __init__(
        self,
        n_genes: int | None = None,
        *,
        C: float = 1.0,
        standardize: bool = True,
        strategy: str = "one_vs_all",
        selection: str = "s2n",
        step: float = 0.1,
        balanced: bool = True,
    ) -> None:
        self.n_genes = n_genes
        self.C = C
        self.standardize = standardize
        self.strategy = strategy
        self.selection = selection
        self.step = step
        self.balanced = balanced

    def _recenters(self, labels: np.ndarray) -> bool:
        sizes = np.bincount(labels)
        return bool(self.balanced and sizes.max() > 2 * sizes.min())

    def _problems(self, n_groups: int) -> np.ndarray:
        check_choice("selection", self.selection, ("s2n", "rfe"))
        check_range("C", self.C, 1e-12, 1e12)
        check_range("step", self.step, 0.001, 0.999)
        problems = super()._problems(n_groups)
        # The solver stops within a tolerance, at a point that depends on which side is positive. Of two classes SVC
        # takes the later, and an elimination repeats SVC's only if it does the same.
        return problems[:, ::-1] if problems[0].sum() == 2 else problems

    def _fit(self, prepared: Prepared, labels: np.ndarray) -> None:
        fold, problems = self._whole(prepared), self._signs(labels, self.n_groups_)
        markers = self._ranked(prepared, TrainingSets.one(labels, self.n_groups_), self.n_genes)
        if markers is not None:
            fits = [self._fit_genes(fold, *pair) for pair in zip(problems, markers[0, 0], strict=True)]
        elif self.n_genes is None:
            fits = self._fit_all(fold, problems)
        elif check_count("n_genes", self.n_genes) > len(fold.genes):
            raise ValueError(f"n_genes={self.n_genes:,} is more than there are (n_features={len(fold.genes)}).")
        else:
            start = _start(fold)
            fits = [self._eliminated(fold, start, signs, [self.n_genes])[0] for signs in problems]
        self.markers_, self.weights_, self.intercepts_ = (np.array(part) for part in zip(*fits, strict=True))
        self.mean_, self.scale_ = fold.mean, fold.scale

    def _fit_genes(self, fold: Fold, signs: np.ndarray, genes: np.ndarray) -> Round:
        block = at_mean(fold.scaled(fold.train[signs != 0], genes))
        coefficients, intercept = solve(block @ block.T, signs[signs != 0] > 0, self.C)
        return Round(genes, coefficients @ block, intercept)

    def _fit_all(self, fold: Fold, problems: np.ndarray) -> list[Round]:
        (gram,) = self._tables(fold, fold.train, fold.genes, [None])
        coefficients, intercepts = zip(*(self._solve(gram, signs) for signs in problems), strict=True)
        parts = (fold.genes[span] for span in spans(len(fold.genes), CHUNK_VALUES // len(fold.train)))
        weights = np.hstack([np.array(coefficients) @ at_mean(fold.scaled(fold.train, genes)) for genes in parts])
        return [Round(fold.genes, *pair) for pair in zip(weights, intercepts, strict=True)]

    def _solve(self, gram: np.ndarray, signs: np.ndarray) -> tuple[np.ndarray, float]:
        if signs.all():
            return solve(gram, signs > 0, self.C)
        members, coefficients = np.flatnonzero(signs), np.zeros(len(signs))
        coefficients[members], intercept = solve(gram[members[:, None], members], signs[members] > 0, self.C)
        return coefficients, intercept

    def _decide(self, x: Matrix, covariates: np.ndarray | None = None) -> Decisions:
        margins = np.concatenate(list(x.each(lambda block, _: self._decide_block(block))))
        return Decisions(class_decisions(margins, self._problems(self.n_groups_)))

    def _decide_block(self, block: np.ndarray) -> np.ndarray:
        scaled = (block - self.mean_) / self.scale_
        fits = zip(self.markers_, self.weights_, self.intercepts_, strict=True)
        return np.stack([_margin(scaled.take(genes, axis=1), w, b) for genes, w, b in fits], axis=1)

    def _compare(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        require_table(len(train) + len(test), len(train))
        return np.concatenate([train @ train.T, at_mean(test) @ train.T])

    def _margins(self, tables: Iterable[np.ndarray], signs: np.ndarray) -> np.ndarray:
        margins = []
        for table in tables:
            coefficients, intercept = self._solve(table[: len(signs)], signs)
            margins.append(table[len(signs) :] @ coefficients + intercept)
        return np.array(margins)

    def _ranked(
        self, prepared: Prepared, sets: TrainingSets, n_genes: int | None, n_jobs: int | None = None
    ) -> np.ndarray | None:
        return None if self.selection == "rfe" else super()._ranked(prepared, sets, n_genes, n_jobs)

    def _from_all_genes(self, fold: Fold, problems: np.ndarray, counts: Sequence[int | None]) -> list[np.ndarray]:
        if not (wanted := [check_count("n_genes", count) for count in counts if count is not None]):
            return super()._from_all_genes(fold, problems, counts)
        start, test = _start(fold), fold.scaled(fold.test, fold.genes)
        eliminated = (self._eliminated(fold, start, signs, wanted) for signs in problems)
        return [
            np.array([_margin(test[:, np.searchsorted(fold.genes, genes)], w, b) for genes, w, b in fits])
            for fits in eliminated
        ]

    def _rounds(self, start: tuple[np.ndarray, np.ndarray], signs: np.ndarray) -> Iterable[Round]:
        profiles, gram = start
        if not signs.all():
            members = np.flatnonzero(signs)
            profiles, gram = profiles.take(members, axis=1), gram[members[:, None], members]
        return eliminate(profiles, gram, signs[signs != 0] > 0, self.C, self.step)

    def _eliminated(
        self, fold: Fold, start: tuple[np.ndarray, np.ndarray], signs: np.ndarray, counts: Sequence[int]
    ) -> list[Round]:
        """Give the SVM at each of rising counts. One between two rounds takes the best genes of the larger."""
        counts = [min(count, len(fold.genes)) for count in counts]
        rounds = list(takewhile(lambda fit: len(fit.genes) >= counts[0], self._rounds(start, signs)))[::-1]
        larger = (rounds[place] for place in np.searchsorted([len(fit.genes) for fit in rounds], counts))
        return [
            fit._replace(genes=fold.genes[fit.genes])
            if len(fit.genes) == count
            else self._fit_genes(fold, signs, fold.genes[fit.best(count)])
            for count, fit in zip(counts, larger, strict=True)
        ]

    def _ranks(self, prepared: Prepared, labels: np.ndarray, n_groups: int, n_jobs: int | None) -> np.ndarray:
        """Rank (problem, gene) by elimination on all samples: 1 for the gene that lasts longest."""
        rank = partial(self._rank, _start(self._whole(prepared)))
        return np.array(list(map_blocks(rank, list(self._signs(labels, n_groups)), n_jobs, "Classes")))

    def _rank(self, start: tuple[np.ndarray, np.ndarray], signs: np.ndarray) -> np.ndarray:
        order = elimination_order(list(self._rounds(start, signs)))
        ranks = np.empty_like(order)
        ranks[order] = np.arange(1, len(order) + 1)
        return ranks

    def _cost(self, n_samples: int, n_genes: int, n_groups: int, n_folds: int) -> float:
        problems = self._problems(n_groups)
        size = n_samples * problems.sum(axis=(1, 2)).mean() / n_groups
        # Permuted labels on few genes cannot be separated, which takes the solver far longer.
        fit = 4e-5 + 4e-8 * size**2 * (1 if (self.n_genes or n_genes) > 2 * size else 10)
        if self.n_genes is None:
            return n_folds * (len(problems) * fit + n_genes * n_samples * (1e-8 + 5e-11 * n_samples) / 8)
        if self.selection == "rfe":
            return n_folds * len(problems) * (fit * len(elimination_counts(n_genes, self.step)) + 2e-8 * n_genes * size)
        return n_folds * len(problems) * (fit + 1e-4 + 3e-9 * n_genes + 1e-8 * n_samples * self.n_genes)

    def linear_form(self) -> LinearForm:
        """Give the weights per unit of each gene."""
        weights, centers = self.weights_ / self.scale_[self.markers_], self.mean_[self.markers_]
        return LinearForm.by_problem(self.markers_, weights, centers, self.intercepts_, self._problems(self.n_groups_))

    def list_markers(self, genes: pd.Index, groups: np.ndarray) -> pd.DataFrame:
        return self._marker_table(genes, groups, self.markers_, weight=self.weights_)


def _start(fold: Fold) -> tuple[np.ndarray, np.ndarray]:
    """Give what every elimination in a fold starts from: the values (gene, sample) and their Gram matrix."""
    require_table(len(fold.train), len(fold.train))
    profiles = np.ascontiguousarray(at_mean(fold.scaled(fold.train, fold.genes)).T)
    return profiles, profiles.T @ profiles


def _margin(scaled: np.ndarray, weights: np.ndarray, intercept: float) -> np.ndarray:
    # einsum sums each row in one order, however many rows there are; BLAS does not.
    margins = np.einsum("ij,j->i", np.ascontiguousarray(at_mean(scaled)), weights) + intercept
    return np.where(np.isnan(scaled).all(axis=1), np.nan, margins)
