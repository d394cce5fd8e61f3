"""Tests of clusters against rotations of sample space, which keep the genes' covariance and are clustered afresh."""

from collections.abc import Callable

import numpy as np

from ..kernel.coordinates import centred, spectrum
from ..parallel import spans
from .censoring import completions
from .kmeans import best_partitions, kmeans_schedule

N_MARKERS = 20
_RIDGE = 0.25
_STARTS = 10
_BLOCK = 50
_PLAINLY_ABOVE = 20


def rotation_p(
    values: np.ndarray, labels: np.ndarray, n_rotations: int, alpha: float, rng: np.random.Generator
) -> float:
    """Test classes against one Gaussian population, by the ridge R^2 of the labels. Genes must vary."""
    n_classes, complete = labels.max() + 1, completions(values, rng)

    def block(size: int) -> tuple[np.ndarray, np.ndarray]:
        eigenvalues, vectors = spectrum(next(complete))
        shrinkage = eigenvalues / (eigenvalues + _RIDGE * eigenvalues.sum() / (len(values) - 1))
        frames = _orthonormal(rng.standard_normal((size, *vectors.shape)))
        null = _ridge_r2(frames, shrinkage, _clustered(frames, eigenvalues, n_classes, rng), n_classes)
        return null, _ridge_r2(vectors[None], shrinkage, labels[None], n_classes)

    return _sequential_p(block, n_rotations, alpha)


def gap_p(values: np.ndarray, labels: np.ndarray, n_rotations: int, alpha: float, rng: np.random.Generator) -> float:
    """Test two classes against the ends of a continuum, by how cleanly their best markers part them.

    In the null, the samples are uniform along the leading component: the flattest spread that has no dip.
    """
    deviations = centred(values)
    eigenvalues, vectors = spectrum(deviations)
    loadings = (vectors.T @ deviations).astype(np.float32)
    observed = _separation(vectors[None], loadings, labels[None])

    def block(size: int) -> tuple[np.ndarray, np.ndarray]:
        draws = rng.standard_normal((size, *vectors.shape))
        draws[..., 0] = rng.random(draws.shape[:2])
        frames = _orthonormal(draws)
        return _separation(frames, loadings, _clustered(frames, eigenvalues, 2, rng)), observed

    return _sequential_p(block, n_rotations, alpha)


def marker_positions(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Place the samples along the direction that `gap_p` judges, with the classes' means at 0 and 1."""
    positions = _positions(np.eye(len(values))[None], centred(values), _contrasts(labels[None]))[0]
    low, high = (positions[labels == side].mean() for side in (0, 1))
    return (positions - low) / ((high - low) or 1)


def _sequential_p(block: Callable[[int], tuple[np.ndarray, np.ndarray]], n_rotations: int, alpha: float) -> float:
    """Count null statistics that reach the observed one, and stop once p is sure to end above alpha."""
    n_reached = 0
    for span in spans(n_rotations, _BLOCK):
        null, observed = block(span.stop - span.start)
        n_reached += int(np.sum(null >= observed * (1 - 1e-6)))
        if n_reached + 1 > alpha * (n_rotations + 1) or n_reached >= max(_PLAINLY_ABOVE, 3 * alpha * span.stop):
            break
    return (n_reached + 1) / (span.stop + 1)


def _orthonormal(draws: np.ndarray) -> np.ndarray:
    """Turn draws (rotation, sample, component) into frames that keep the mean, and the first column's direction."""
    frames, triangles = np.linalg.qr(draws - draws.mean(axis=1, keepdims=True))
    return frames * np.sign(np.diagonal(triangles, axis1=1, axis2=2))[:, None]


def _clustered(frames: np.ndarray, eigenvalues: np.ndarray, n_classes: int, rng: np.random.Generator) -> np.ndarray:
    draws = rng.random((len(frames), _STARTS, n_classes))
    return best_partitions(frames * np.sqrt(eigenvalues), kmeans_schedule(n_classes), draws)[0]


def _ridge_r2(frames: np.ndarray, shrinkage: np.ndarray, labels: np.ndarray, n_classes: int) -> np.ndarray:
    members = (labels[:, None] == np.arange(n_classes)[:, None]).astype(float)
    return ((members @ frames) ** 2 @ shrinkage / np.maximum(members.sum(axis=2), 1)).sum(axis=1)


def _contrasts(labels: np.ndarray) -> np.ndarray:
    contrasts = labels - labels.mean(axis=1, keepdims=True)
    return contrasts / np.linalg.norm(contrasts, axis=1, keepdims=True)


def _positions(frames: np.ndarray, loadings: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    """Sum the standardised markers of each data set ``frames @ loadings``, without forming it.

    A marker's merit is its correlation with the classes times the root of its SD, which keeps flat genes from
    leading by luck. Its weight is its lead over the first gene that is left out.
    """
    lengths = np.sqrt(np.einsum("ij,ij->j", loadings, loadings))
    merits = (contrasts[:, None] @ frames)[:, 0].astype(loadings.dtype) @ loadings / np.sqrt(lengths)
    sizes, left_out = np.abs(merits), len(lengths) - N_MARKERS - 1
    bar = np.partition(sizes, left_out, axis=1)[:, left_out, None] if left_out >= 0 else 0
    # The slack keeps weight on markers that tie with the bar, as copies of one gene do.
    weights = np.copysign(np.maximum(sizes - 0.9999 * bar, 0), merits) / lengths
    return (frames @ (weights @ loadings.T)[..., None])[..., 0]


def _separation(frames: np.ndarray, loadings: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give the correlation of the labels with the positions along their markers."""
    contrasts = _contrasts(labels)
    positions = _positions(frames, loadings, contrasts)
    return (positions * contrasts).sum(axis=1) / np.maximum(np.linalg.norm(positions, axis=1), np.finfo(float).tiny)
