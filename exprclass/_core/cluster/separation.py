"""How cleanly a partition parts the samples: on the leading components, or along its own markers.

Both are measured as the gain in classification log-likelihood per sample over one Gaussian class,
``-log(Wilks' lambda) / 2 - entropy(class shares)``. No cut of an even gradient gains more than 0, and the entropy
lets a rare class pass with the little variance that it explains.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import entr

from ..kernel.coordinates import centred, spectrum
from ..parallel import spans
from .kmeans import added_up

N_GENES = 2000
N_MARKERS = 20
TOO_SMALL = -1.0
"""The gain of a partition with too small a class: less than that of any cut through a Gaussian."""
_NEIGHBOUR, _SLACK = 3, 0.25
_RIDGE = 0.25
_ROWS = 1000
_PERFECT = 1e-6


class Components(NamedTuple):
    """The principal components of some samples' most variable genes."""

    variances: np.ndarray
    scores: np.ndarray
    """(sample, component), each of length 1."""
    loadings: np.ndarray
    """(component, gene): ``scores @ loadings`` gives the centred values."""

    @classmethod
    def of(cls, values: np.ndarray, n_genes: int = N_GENES) -> Self:
        """Choose the genes, draw outliers in, and decompose. There are no components if no gene varies."""
        deviations = centred(values)
        squares = np.einsum("ij,ij->j", deviations, deviations)
        varies = np.flatnonzero(np.fmax.reduce(values) > np.fmin.reduce(values))
        if not varies.size:
            return cls(np.empty(0), np.empty((len(values), 0)), np.empty((0, 0)))
        deviations = deviations[:, varies[np.argsort(-squares[varies], kind="stable")[:n_genes]]]
        deviations *= _outlier_weights(deviations)[:, None]
        deviations -= deviations.mean(axis=0)
        if len(deviations) <= deviations.shape[1]:
            variances, scores = spectrum(deviations)
        else:
            variances, axes = spectrum(deviations.T)
            scores = deviations @ axes / np.sqrt(variances)
        loadings = scores.T @ deviations / np.sqrt(variances[0])
        return cls(variances / variances[0], scores, loadings.astype(np.float32))

    def ridge_r2(self, contrasts: np.ndarray) -> np.ndarray:
        """Give the share of each contrast (contrast, component) that ridge regression on all the genes fits."""
        penalty = _RIDGE * self.variances.sum() / (len(self.scores) - 1)
        return np.square(contrasts) @ (self.variances / (self.variances + penalty))

    def marker_direction(self, contrasts: np.ndarray) -> np.ndarray:
        """Sum the standardised markers of each contrast. Both are given as (contrast, component).

        A marker's merit is its correlation with the classes times the root of its SD, which keeps flat genes from
        leading by luck. Its weight is its lead over the first gene that is left out.
        """
        lengths = np.sqrt(np.einsum("ij,ij->j", self.loadings, self.loadings)).clip(np.finfo(np.float32).tiny)
        merits = contrasts.astype(np.float32) @ self.loadings / np.sqrt(lengths)
        sizes, left_out = np.abs(merits), len(lengths) - N_MARKERS - 1
        bar = np.partition(sizes, left_out, axis=1)[:, left_out, None] if left_out >= 0 else 0
        # The slack keeps weight on markers that tie with the bar, as copies of one gene do.
        weights = np.copysign(np.maximum(sizes - 0.9999 * bar, 0), merits) / lengths
        return (weights @ self.loadings.T).astype(float)

    def marker_gain(self, contrasts: np.ndarray, labels: np.ndarray, min_size: int) -> np.ndarray:
        """Give the gain of each row of two-class labels along its markers."""
        direction = self.marker_direction(contrasts)
        explained = (direction * contrasts).sum(axis=1) ** 2 / (direction**2).sum(axis=1).clip(np.finfo(float).tiny)
        sizes = np.stack([(labels == side).sum(axis=1) for side in (0, 1)], axis=1)
        return _gain(1 - explained, sizes, min_size)

    def marker_positions(self, labels: np.ndarray) -> np.ndarray:
        """Place the samples along the markers of two classes, with the classes' means at 0 and 1."""
        if not self.variances.size:
            return np.full(len(labels), 0.5)
        positions = self.scores @ self.marker_direction(unit_contrasts(labels[None]) @ self.scores)[0]
        low, high = (positions[labels == side].mean() for side in (0, 1))
        return (positions - low) / ((high - low) or 1)


def component_gain(scores: np.ndarray, labels: np.ndarray, n_classes: int, min_size: int) -> np.ndarray:
    """Give the gain of labels (set, start, sample) on orthonormal scores (set, sample, component)."""
    sums, sizes = added_up(scores, labels, n_classes)
    sums /= np.sqrt(np.maximum(sizes, 1))
    between = np.square(sums).sum(axis=(2, 3))
    # Two classes, or one component: the scatter between the classes has rank 1, so Wilks' lambda is 1 - its trace.
    return _gain(1 - between, sizes[..., 0], min_size)


def unit_contrasts(labels: np.ndarray) -> np.ndarray:
    """Centre each row of two-class labels, and give it length 1."""
    contrasts = labels - labels.mean(axis=1, keepdims=True)
    return contrasts / np.linalg.norm(contrasts, axis=1, keepdims=True).clip(np.finfo(float).tiny)


def distance_for(gain: float) -> float:
    """Give the distance between two equal classes that has this gain, in SDs within them."""
    return float(2 * np.sqrt(max(4 * np.exp(2 * gain) - 1, 0)))


def _gain(wilks: np.ndarray, sizes: np.ndarray, min_size: int) -> np.ndarray:
    gain = -np.log(np.maximum(wilks, _PERFECT)) / 2 - entr(sizes / sizes.sum(axis=-1, keepdims=True)).sum(axis=-1)
    return np.where(sizes.min(axis=-1) >= min_size, gain, TOO_SMALL)


def _outlier_weights(deviations: np.ndarray) -> np.ndarray:
    """Shrink each sample that is farther from its third neighbour than most, lest it take a component for itself."""
    lengths, reach = np.einsum("ij,ij->i", deviations, deviations), np.empty(len(deviations))
    neighbour = min(_NEIGHBOUR, len(deviations) - 1)
    for rows in spans(len(deviations), _ROWS):
        squares = lengths[rows, None] + lengths - 2 * deviations[rows] @ deviations.T
        reach[rows] = np.partition(squares, neighbour, axis=1)[:, neighbour]
    # With few genes, neighbours are near or far by luck: only a reach that rivals the spread of all samples counts.
    reach = reach.clip(0) + _SLACK * lengths.mean()
    return np.sqrt(np.minimum(np.median(reach) / reach, 1))
