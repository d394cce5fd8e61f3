"""Few coordinates for points with many features, so that clustering costs little."""

import numpy as np

from ..parallel import spans

EXACT_UP_TO = 500
"""With no more points, or no more features, than this, all distances are kept."""
N_COMPONENTS = 100
_GRAM_UP_TO = 1500
_TILE_VALUES = 2**19


def column_means(values: np.ndarray) -> np.ndarray:
    """Average each column over the values that it has; 0 if it has none."""
    totals, counts = np.zeros((2, values.shape[1]))
    for rows, columns in _tiles(values):
        tile = values[rows, columns]
        sums, n = tile.sum(axis=0), len(tile)
        if np.isnan(sums).any():
            present = tile == tile
            sums, n = np.where(present, tile, 0).sum(axis=0), np.count_nonzero(present, axis=0)
        totals[columns] += sums
        counts[columns] += n
    return totals / np.maximum(counts, 1)


def centred(values: np.ndarray) -> np.ndarray:
    """Subtract each column's mean, and put missing values at that mean."""
    deviations, means = np.empty_like(values, dtype=np.float64), column_means(values)
    for rows, columns in _tiles(values):
        tile = np.subtract(values[rows, columns], means[columns], out=deviations[rows, columns])
        tile[np.isnan(tile)] = 0
    return deviations


def _tiles(values: np.ndarray) -> list[tuple[slice, slice]]:
    """Cut a matrix into pieces that stay in the cache, along the way it lies in memory."""
    if values.flags.f_contiguous:
        return [(slice(None), span) for span in spans(values.shape[1], _TILE_VALUES // max(1, len(values)))]
    return [(span, slice(None)) for span in spans(len(values), _TILE_VALUES // values.shape[1])]


def spectrum(deviations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the Gram matrix's eigenvalues above rounding, largest first, and its eigenvectors (point, component)."""
    values, vectors = np.linalg.eigh(deviations @ deviations.T)
    kept = np.flatnonzero(values > 1e-12 * values[-1])[::-1]
    return values[kept], vectors[:, kept]


def coordinates(values: np.ndarray) -> np.ndarray:
    """Place the rows in sample space if they are few, else on the features, or on principal components of many."""
    deviations = centred(values)
    n_points, n_features = deviations.shape
    if n_features <= min(n_points, EXACT_UP_TO):
        return deviations
    if n_points <= min(n_features, _GRAM_UP_TO):
        eigenvalues, vectors = spectrum(deviations)
        placed = vectors * np.sqrt(eigenvalues)
        return np.ascontiguousarray(placed if n_points <= EXACT_UP_TO else placed[:, :N_COMPONENTS])
    from sklearn.utils.extmath import randomized_svd

    vectors, lengths, _ = randomized_svd(deviations, N_COMPONENTS, n_iter=3, random_state=0)
    return np.ascontiguousarray(vectors * lengths)


def most_variable(values: np.ndarray, n_columns: int) -> np.ndarray:
    """Give the positions of the columns with the largest sums of squares about their means, largest first."""
    deviations = centred(values)
    return np.argsort(-np.einsum("ij,ij->j", deviations, deviations), kind="stable")[:n_columns]
