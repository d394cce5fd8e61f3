"""Class-balanced ridge regression on the classes, averaged over sets of genes, for a stack of labellings.

Each fit minimises ``sum(w * (y - U g - Z b) ** 2) + penalty * unit * sum(b ** 2)``. The weights w make the classes
count equally, y is 1 in a class and -1 outside, and the terms U (an intercept and any covariates) are not penalised.
The unit is the samples' mean squared length after U is regressed out, so that one penalty suits any number of genes.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..memory import require_memory
from ..parallel import spans
from .standardized import Standardized

PENALTY_ALL_GENES = 0.2
PENALTY_CHOSEN_GENES = 0.5
GENES_BY_WEIGHT = (15, 50, 150, 500)
"""For each class, so many genes with the largest weights in the fit on all genes."""
GENES_BY_DIFFERENCE = 5
"""For each class, so many genes that differ most by themselves. These carry over best to another cohort."""
GENE_FACTORS = (0.1, 1.5)
"""Beside covariates, the genes' weights are multiplied by a factor in this range."""
INNER_FOLDS = 5
_COLLINEAR = 1e-9
_STACK_VALUES = 2**21


class Problems(NamedTuple):
    """What each labelling asks. Two classes make one problem, for the second class; more make one each."""

    root_weights: np.ndarray
    """(labelling, sample)"""
    basis: np.ndarray
    """(labelling, term, sample): orthonormal rows that span the weighted terms. Collinear terms leave rows of 0."""
    to_terms: np.ndarray
    """(labelling, term, term): turns coordinates in the basis into coefficients of the terms."""
    explained: np.ndarray
    """(labelling, problem, term): the coordinates of the weighted targets in the basis."""
    residuals: np.ndarray
    """(labelling, problem, sample): what the terms leave of the weighted targets."""

    @classmethod
    def of(cls, labels: np.ndarray, n_groups: int, terms: np.ndarray) -> "Problems":
        """Set up labels (labelling, sample) with terms (sample, term) of a like scale."""
        members = labels[:, None] == np.arange(n_groups)[:, None]
        root_weights = np.sqrt(labels.shape[1] / n_groups / np.take_along_axis(members.sum(axis=2), labels, axis=1))
        targets = np.where(members[:, 1:] if n_groups == 2 else members, 1, -1) * root_weights[:, None]
        left, singular, basis = np.linalg.svd(terms.T * root_weights[:, None], full_matrices=False)
        independent = singular > _COLLINEAR * singular[:, :1]
        basis *= independent[..., None]
        to_terms = _transposed(left) / np.where(independent, singular, np.inf)[..., None]
        explained = targets @ _transposed(basis)
        return cls(root_weights, basis, to_terms, explained, targets - explained @ basis)

    def among(self, labellings: slice) -> "Problems":
        """Keep some labellings."""
        return Problems(*(values[labellings] for values in self))


class Fit(NamedTuple):
    """The coefficients of each labelling and problem."""

    genes: np.ndarray
    """(labelling, problem, gene), for the standardised values."""
    terms: np.ndarray
    """(labelling, problem, term)"""


def gene_scale(variance: np.ndarray) -> np.ndarray:
    """Give what each gene is divided by: its SD plus the median SD, or infinity where its variance is 0 or NaN.

    The median keeps genes that hardly vary, which are mostly noise, from counting as much as the others.
    """
    sd = np.sqrt(variance)
    varies = sd > 0
    return np.where(varies, sd + np.median(sd[varies]), np.inf) if varies.any() else np.full(len(sd), np.inf)


def fit_ridge(
    z: Standardized, terms: np.ndarray, labels: np.ndarray, n_groups: int, counts: Sequence[int | None]
) -> Iterator[Fit]:
    """Fit labels (labelling, sample) on genes and terms (sample, term), the first being 1, all of a like scale.

    Yields a fit for each count: for None the average over sets of genes, and otherwise one on that many genes. The
    labellings share Z Z', and the counts share the fit on all genes.
    """
    problems = Problems.of(labels, n_groups, terms)
    if terms.shape[1] == 1 or set(counts) == {0}:
        yield from _fits(z, problems, counts)
        return
    without_genes = problems.explained @ problems.to_terms
    factors = _gene_factors(z, terms, labels, problems, counts, n_groups)[..., None, None]
    for fit, factor in zip(_fits(z, problems, counts), factors, strict=True):
        yield Fit(factor * fit.genes, without_genes + factor * (fit.terms - without_genes))


def _gene_factors(
    z: Standardized,
    terms: np.ndarray,
    labels: np.ndarray,
    problems: Problems,
    counts: Sequence[int | None],
    n_groups: int,
) -> np.ndarray:
    """Find, by (count, labelling), how far the genes' part of a fit holds for samples that it has not seen.

    Genes can fit anything that the covariates leave, so at their face value useless ones would drown good covariates.
    This is pre-validation (Tibshirani and Efron 2002): a regression on the genes' part from inner folds.
    """
    unseen, fold = np.zeros((len(counts), *problems.residuals.shape)), np.arange(len(terms)) % INNER_FOLDS
    for test in (fold == number for number in np.unique(fold)):
        inner, tested = Problems.of(labels[:, ~test], n_groups, terms[~test]), z.among(test)
        for own, fit in zip(unseen, _fits(z.among(~test), inner, counts), strict=True):
            own[..., test] = tested.project(fit.genes) + (fit.terms - inner.explained @ inner.to_terms) @ terms[test].T
    unseen *= problems.root_weights[:, None]
    squares = (unseen**2).sum(axis=(2, 3))
    return np.clip((unseen * problems.residuals).sum(axis=(2, 3)) / np.where(squares > 0, squares, 1), *GENE_FACTORS)


def _fits(z: Standardized, problems: Problems, counts: Sequence[int | None]) -> Iterator[Fit]:
    n_problems = problems.residuals.shape[1]
    sums = z.combine(np.concatenate([problems.residuals, problems.basis], axis=1) * problems.root_weights[:, None])
    differences, gene_coordinates = sums[:, :n_problems], sums[:, n_problems:]
    on_all_genes = _ridge(z, problems, PENALTY_ALL_GENES)
    for count in counts:
        weights = on_all_genes.copy() if count is None else np.zeros_like(on_all_genes)
        for labelling, own in enumerate(weights):
            evidence = on_all_genes[labelling], differences[labelling]
            one = problems.among(slice(labelling, labelling + 1))
            gene_sets = _gene_sets(*evidence) if count is None else _signature(*evidence, count)
            # The sets overlap, so Z is read once for all of them.
            needed = _distinct(np.concatenate([np.empty(0, dtype=int), *gene_sets]))
            chosen = z.subset(needed)
            for genes in gene_sets:
                some = chosen if len(genes) == len(needed) else chosen.subset(np.searchsorted(needed, genes))
                own[:, genes] += _ridge(some, one, PENALTY_CHOSEN_GENES)[0]
            if count is None:
                own /= 1 + len(gene_sets)
        yield Fit(weights, (problems.explained - weights @ _transposed(gene_coordinates)) @ problems.to_terms)


def _gene_sets(weights: np.ndarray, differences: np.ndarray) -> list[np.ndarray]:
    classes_a_problem = 2 if len(weights) == 1 else 1
    by_weight = _ranked(weights, max(GENES_BY_WEIGHT) * classes_a_problem)
    by_difference = _ranked(differences, GENES_BY_DIFFERENCE * classes_a_problem)
    gene_sets = [*(by_weight[:, : count * classes_a_problem] for count in GENES_BY_WEIGHT), by_difference]
    return list(map(_distinct, gene_sets))


def _distinct(genes: np.ndarray) -> np.ndarray:
    """Do as np.unique does, in a fraction of its time."""
    rising = np.sort(genes, axis=None)
    return rising[np.diff(rising, prepend=-1) > 0]


def _signature(weights: np.ndarray, differences: np.ndarray, count: int) -> list[np.ndarray]:
    """Let the problems take turns to name their next gene, until there are `count` different ones."""
    if not count:
        return []
    turns = _ranked(weights * differences, count).T.ravel()
    return [np.sort(turns[np.sort(np.unique(turns, return_index=True)[1])[:count]])]


def _ranked(scores: np.ndarray, count: int) -> np.ndarray:
    """Give the genes (problem, place) with the largest absolute scores.

    Scores are compared in single precision, and tied genes rank in their own order, so that rounding decides nothing.
    """
    ranked = []
    for sizes in np.abs(scores).astype(np.float32):
        last = max(len(sizes) - count, 0)
        candidates = np.flatnonzero(sizes >= np.partition(sizes, last)[last])
        ranked.append(candidates[np.argsort(-sizes[candidates], kind="stable")[:count]])
    return np.array(ranked)


def _ridge(z: Standardized, problems: Problems, penalty: float) -> np.ndarray:
    """Give the weights (labelling, problem, gene), solved among the samples or among the genes, whichever are fewer."""
    n_samples, n_genes = z.shape
    require_memory(
        4 * 8 * min(z.shape) ** 2,
        f"Ridge regression on {n_samples:,} samples and {n_genes:,} genes",
        "Choose fewer genes with mask_var= or fewer samples with mask_obs=.",
    )
    by_sample, solved = n_samples <= n_genes, []
    for span in spans(len(problems.basis), _STACK_VALUES // min(z.shape) ** 2):
        some = problems.among(span)
        root, basis, right = some.root_weights[:, None], some.basis, some.residuals
        if by_sample:
            gram = z.sample_gram * root
            gram *= _transposed(root)
            whole = np.einsum("lii->l", gram)
            # One product takes the terms out of the rows and of the columns.
            half = basis @ gram
            half -= half @ _transposed(basis) @ basis / 2
            gram -= _transposed(np.hstack([basis, half])) @ np.hstack([half, basis])
        else:
            gram = np.array([z.gene_gram(own) for own in some.root_weights])
            whole, coordinates, right = np.einsum("lii->l", gram), z.combine(basis * root), z.combine(right * root)
            gram -= _transposed(coordinates) @ coordinates
        # Where the terms explain the genes wholly, only rounding is left of them.
        rounding = max(_COLLINEAR, 100 * np.finfo(z.values.dtype).eps) * whole
        solved.append(_solve(gram, rounding, right, penalty / n_samples))
    return z.combine(np.concatenate(solved) * problems.root_weights[:, None]) if by_sample else np.concatenate(solved)


def _solve(gram: np.ndarray, rounding: np.ndarray, right: np.ndarray, penalty: float) -> np.ndarray:
    """Solve with `penalty` times the trace on the diagonal. A trace within `rounding` gives 0."""
    diagonal = np.einsum("lii->li", gram)
    trace = diagonal.sum(axis=1)
    informative = trace > rounding
    diagonal += np.where(informative, penalty * trace, 1)[:, None]
    return _transposed(np.linalg.solve(gram, _transposed(right))) * informative[:, None, None]


def _transposed(stack: np.ndarray) -> np.ndarray:
    return stack.swapaxes(-1, -2)
