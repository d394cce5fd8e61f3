"""Recognise training samples by their values, without keeping their names or their profiles."""

from typing import ClassVar, Self

import numpy as np

from ...._core.matrix import Matrix
from ...._core.parallel import spans
from ...._core.positions import distinct_rows, evenly
from ..._base import Estimator

_N_PAIRS, _MIN_PAIRS = 48, 10
_COMPARED = 48
_COMPARED_VALUES, _LEAST_COMPARED = 2**19, 64
_TOLERANCE = 0.15
"""A patient differs from the most similar other one by about 1 in the same units."""
_IN_PROPORTION = 0.25
_SPOILED = 1 / 8
"""The share of pairs that may be off: clipping or imputing changes a few values of a copy."""


class Fingerprints(Estimator):
    """For each training sample, the differences within a few pairs of genes.

    A difference ignores a constant shift, and an absent gene spoils only its own pair.
    """

    state: ClassVar = {"genes": ("side", "pair"), "unit": ("pair",), "prints": ("print", "pair")}

    def learn(self, x: Matrix, labels: np.ndarray, candidates: np.ndarray) -> Self:
        """Learn from all training samples, on some of the first `candidates`: the columns that vary most."""
        values = x.take(columns=candidates[: 4 * _N_PAIRS]).dense()
        complete_first = np.argsort(np.isnan(values).sum(axis=0), kind="stable")
        pairs = complete_first[: 2 * min(_N_PAIRS, len(candidates) // 2)].reshape(-1, 2).T
        self.genes_, differences = candidates[pairs], values[:, pairs[0]] - values[:, pairs[1]]
        self.unit_ = _unit(differences, labels)
        # In the order of their own values, which says nothing of a patient's place in the study.
        self.prints_ = differences[np.argsort(np.nansum(differences, axis=1))].astype(np.float32)
        return self

    def recognise(self, values: np.ndarray) -> np.ndarray:
        """Give 1 for a training sample, up to rounding, a shift and a factor; 0 for another; NaN if it cannot tell."""
        new = (values[:, self.genes_[0]] - values[:, self.genes_[1]]) / self.unit_
        # Zeros agree with zeros in any two sparse samples, so they are no evidence.
        telling, found = (np.abs(new) > 0).sum(axis=1) >= _MIN_PAIRS, np.full(len(values), np.nan)
        if telling.any():
            new = new[telling]
            found[telling] = _is_copy(new, self.prints_[self._nearest(new)] / self.unit_)
        return found

    def _nearest(self, new: np.ndarray) -> np.ndarray:
        """Find the print that a multiple of each new one explains best, on the pairs that both have."""
        has_new, new = ~np.isnan(new), np.nan_to_num(new)
        first, pattern_of = distinct_rows(has_new)
        patterns = has_new[first] * 1.0
        nearest, best, rows = np.zeros(len(new), dtype=int), np.full(len(new), -np.inf), np.arange(len(new))
        for span in spans(len(self.prints_), max(_LEAST_COMPARED, _COMPARED_VALUES // len(new))):
            known = self.prints_[span].T / self.unit_[:, None]
            has_known, known = ~np.isnan(known), np.nan_to_num(known)
            sizes = patterns @ known**2
            scales = 1 / np.sqrt(np.where((patterns @ has_known >= _MIN_PAIRS) & (sizes > 0), sizes, np.inf))
            cosines = new @ (known * scales) if len(patterns) == 1 else new @ known * scales[pattern_of]
            # A new sample's own length matters only beside the prints that lack some of its pairs.
            if (holed := ~has_known[~np.isnan(self.unit_)].all(axis=0)).any():
                shares = new**2 @ has_known[:, holed] / np.square(new).sum(axis=1, keepdims=True)
                cosines[:, holed] /= np.sqrt(np.where(shares > 0, shares, np.inf))
            found = cosines.argmax(axis=1)
            closer = cosines[rows, found] > best
            nearest[closer], best[closer] = span.start + found[closer], cosines[rows, found][closer]
        return nearest


def _unit(differences: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Measure how far apart similar patients are in each pair; NaN if they are not."""
    present, filled = ~np.isnan(differences), np.where(np.isnan(differences), 0, differences)
    members = (labels == np.arange(labels.max() + 1)[:, None]).astype(float)
    deviations = (filled - (members @ filled / np.maximum(members @ present, 1))[labels]) * present
    unit = np.sqrt(np.pi / 2) * np.abs(deviations).sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    usable = unit > 1e-6 * np.abs(filled).max(initial=0)
    # Strong batches or subtypes inflate a class's spread, until two patients of one batch would pass for the same.
    some = deviations[evenly(len(labels), _COMPARED)][:, usable] / unit[usable]
    gram = some @ some.T / max(1, usable.sum())
    squares = gram.diagonal() + gram.diagonal()[:, None] - 2 * gram
    nearest = np.sort(np.where(squares > 1e-9, squares, np.inf).min(axis=1))
    return np.where(usable, unit * np.sqrt(min(1, nearest[len(nearest) // 2])), np.nan)


def _is_copy(new: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Compare rows one to one, after the best factor and without their worst pairs."""
    kept = ~np.isnan(new + known)
    new, known = np.where(kept, new, 0), np.where(kept, known, 0)
    spoiled = (np.count_nonzero(new, axis=1) * _SPOILED).astype(int)
    for trimming in (True, False):
        factor = np.sum(kept * new * known, axis=1) / np.maximum(np.sum(kept * new**2, axis=1), np.finfo(float).tiny)
        squares = kept * np.square(known - np.maximum(factor, 0)[:, None] * new)
        if trimming:
            kept &= np.argsort(np.argsort(-squares, axis=1), axis=1) >= spoiled[:, None]
    evidence, residual = np.count_nonzero(kept * new, axis=1), squares.sum(axis=1)
    # Among linear values, two dim samples are close in any common unit. So most pairs must agree in proportion too.
    agreeing = np.count_nonzero(kept & (squares < np.square(_IN_PROPORTION * known)), axis=1)
    close = (residual <= _TOLERANCE**2 * (evidence - 1)) & (agreeing >= 2 / 3 * evidence)
    return close & (evidence + spoiled >= _MIN_PAIRS)
