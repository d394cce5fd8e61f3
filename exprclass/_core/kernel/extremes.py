"""Each gene's smallest and largest value in each of a stack of training sets."""

from functools import partial

import numpy as np

from ..matrix import CHUNK_VALUES, Matrix
from ..parallel import spans
from ..positions import distinct_rows


def extremes(x: Matrix, train: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the minima and maxima (set, gene). Without values, they are +inf and -inf."""
    negated_low, high = x.reduce(partial(_in_chunk, train), lambda a, b: np.maximum(a, b))
    return -negated_low, high


def _in_chunk(train: np.ndarray, block: np.ndarray, span: slice) -> np.ndarray:
    # Samples that are in the same sets, as those of one fold are, count only by their joint extremes.
    train, low, high = train[:, span], block, block
    first, kind = distinct_rows(train.T)
    if 2 * len(first) <= len(block):
        parts = (block[kind == number] for number in range(len(first))) if len(first) > 1 else [block]
        low, high = np.stack([(np.fmin.reduce(part), np.fmax.reduce(part)) for part in parts], axis=1)
        train = train[:, first]
    return np.stack([_maxima(np.negative(low.T, order="C"), train), _maxima(high.T.copy(), train)])


def _maxima(values: np.ndarray, train: np.ndarray) -> np.ndarray:
    values[np.isnan(values)] = -np.inf
    leader = values.argmax(axis=1)
    maxima = np.tile(values[np.arange(len(values)), leader], (len(train), 1))
    # Only a set that leaves out a gene's leading sample has another maximum.
    sets, genes = np.nonzero(~train[:, leader])
    for part in spans(len(sets), CHUNK_VALUES // values.shape[1]):
        maxima[sets[part], genes[part]] = np.where(train[sets[part]], values[genes[part]], -np.inf).max(axis=1)
    return maxima
