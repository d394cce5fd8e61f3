"""Templates of stacks of training sets. Class 0 is the good one throughout."""

import numpy as np

from ..._core.kernel.scores import Statistic, moments
from ..._core.kernel.selection import informative_genes
from ..._core.kernel.sums import Kernel, Sums
from ..._core.kernel.templates import template_scores
from ..._core.kernel.training_sets import TrainingSets, binary_problems, fold_contrasts
from ..._core.parallel import spans
from ..._core.positions import distinct_rows
from .._recipe import Prepared

CORRELATION = Statistic("correlation")
_TABLE_VALUES = 2**22
_FITS = 2048


def fit_templates(
    prepared: Prepared, sets: TrainingSets, n_genes: int, n_jobs: int | None = None
) -> tuple[np.ndarray, np.ndarray, tuple[Sums, np.ndarray]]:
    """Give markers and templates, each (labelling, fold, n_genes), and the sums and contrasts that ranked them."""
    ranked = sums, contrasts = fold_contrasts(Kernel(prepared.ranking), sets, binary_problems(2), n_jobs)
    markers = informative_genes(*ranked, n_genes, prepared.usable, CORRELATION, balanced=False)[:, :, 0]
    if prepared.ranking is not prepared.values:
        sums, contrasts = fold_contrasts(Kernel(prepared.values), sets, binary_problems(2), n_jobs)
    return markers, moments(sums, contrasts[:, :, 0, 0], markers).mean, ranked


def inner_scores(
    prepared: Prepared, labels: np.ndarray, train: np.ndarray, counts: np.ndarray, markers: np.ndarray | None = None
) -> np.ndarray:
    """Score each sample of each training set (fold, sample) by the fit on the rest of it: (fold, count, sample).

    Samples outside a set get NaN. A patient is left out whole.
    Genes are ranked again for every fit, unless `markers` fixes them.
    """
    if prepared.units is not None:
        return np.stack(
            [_scores_by_unit(prepared.folds(span), labels, train[span.start], counts) for span in spans(len(train), 1)]
        )
    n_folds, n_samples = train.shape
    scores = np.full((n_folds + 1, len(counts), n_samples), np.nan)
    # Under leave-one-out, the fit without i and j serves i in j's fold, and j in i's. Row n_folds takes the spare.
    left_out, twin = train.argmin(axis=1), np.full(n_samples, n_folds)
    if prepared.usable is None and (train.sum(axis=1) == n_samples - 1).all() and len(set(left_out)) == n_folds:
        twin[left_out] = np.arange(n_folds)
    needed = train & (twin > np.arange(n_folds)[:, None])
    sides, side_of = _distinct_sides(labels, train)
    for span in spans(n_samples, _TABLE_VALUES // max(prepared.values.shape[1], n_samples // 4)):
        alone = np.eye(span.stop - span.start, n_samples, span.start, dtype=bool)
        weights = np.concatenate([np.zeros((1, n_samples), dtype=bool), alone, sides])
        ranking = Kernel(prepared.ranking)(weights)
        values = ranking if prepared.ranking is prepared.values else Kernel(prepared.values)(weights)
        all_folds, all_places = np.nonzero(needed[:, span])
        for fits in spans(len(all_folds), _FITS):
            fold, place = all_folds[fits], all_places[fits]
            sample = span.start + place
            minus = (labels[sample, None] == np.arange(2)) * (1 + place[:, None])
            contrasts = np.stack([1 + len(alone) + side_of[fold], minus], axis=-1)
            if markers is None:
                usable = None if prepared.usable is None else prepared.usable[fold]
                stack = contrasts[None, :, None]
                genes = informative_genes(ranking, stack, counts[-1], usable, CORRELATION, balanced=False)[0, :, 0]
            else:
                genes = np.broadcast_to(markers, (len(fold), len(markers)))
            templates = moments(values, contrasts[:, 0], genes).mean
            both = template_scores(prepared.values, np.c_[sample, left_out[fold]], genes, templates, counts)
            scores[fold, :, sample], scores[twin[sample], :, left_out[fold]] = both[:, 0], both[:, 1]
    return scores[:n_folds]


def _scores_by_unit(prepared: Prepared, labels: np.ndarray, train: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Score one training set's samples (count, sample), each by a fit without its whole unit."""
    assert prepared.units is not None
    samples, scores = np.flatnonzero(train), np.full((len(counts), len(train)), np.nan)
    units, own = np.unique(prepared.units[train], return_inverse=True)
    inside = prepared.part(train, 0)
    for span in spans(len(units), _TABLE_VALUES // (8 * inside.values.shape[1])):
        left_out = own == np.arange(span.start, span.stop)[:, None]
        markers, templates, _ = fit_templates(inside, TrainingSets(labels[None, train], ~left_out, 2), counts[-1])
        fit, tested = np.nonzero(left_out)
        found = template_scores(inside.values, tested[:, None], markers[0, fit], templates[0, fit], counts)
        scores[:, samples[tested]] = found[:, 0].T
    return scores


def _distinct_sides(labels: np.ndarray, train: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the different sets that the folds make of the classes, and which of them each (fold, class) is."""
    sides = (train[:, None] & (labels == np.arange(2)[:, None])).reshape(-1, len(labels))
    first, which = distinct_rows(sides)
    return sides[first], which.reshape(-1, 2)
