"""The ways in which one line of a matrix can differ from all true genes, or from all true samples."""

from dataclasses import dataclass

import numpy as np

_SAMPLES_SEEN, _GENES_SEEN = 64, 400
_FEWEST_SAMPLES, _FEWEST_GENES, _FEWEST_TO_CORRELATE = 6, 8, 50
_MOST_LEVELS = 5
_LOG_SCALE = 30
"""No logged or standardised value is larger."""


@dataclass(frozen=True, eq=False)
class Oddity:
    """A trait of a clinical variable, and a mask of the genes that have it."""

    reason: str
    genes: np.ndarray
    rare: bool = True
    """Whether it is unusual for a gene in such data."""
    telling: bool = False
    """Whether no gene could have it."""


def odd_genes(x: np.ndarray) -> list[Oddity]:
    """Find the rows of a genes x samples matrix that look like outcomes or classes."""
    if x.shape[1] < _FEWEST_SAMPLES or len(x) < 4:
        return []
    x, known = _seen(x, _SAMPLES_SEEN)
    low, high = np.where(known, x, np.inf).min(axis=1), np.where(known, x, -np.inf).max(axis=1)
    varies = (low < high) & (known.sum(axis=1) >= _FEWEST_SAMPLES)
    whole = (x == np.trunc(x)).all(axis=1)
    at_lowest = ((x == low[:, None]) & known).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    coded = varies & whole & (abs(low) <= 1) & (high <= _MOST_LEVELS) & (at_lowest < 0.9)
    # Logged counts of 0, 1 and 3 are whole numbers too.
    with_zeros = ((x == 0) & known)[~coded].sum() > 0.01 * known.sum()
    size = np.maximum(abs(low), abs(high), where=varies, out=np.zeros(len(x)))
    bound = np.quantile(size, 2 / 3)
    traits = [
        Oddity("holds only a few small whole numbers", coded, rare=not with_zeros, telling=x.shape[1] >= 20),
        Oddity("holds only whole numbers", varies & whole & ~(with_zeros & (high <= _MOST_LEVELS))),
        Oddity("holds fractions", varies & ~whole),
        Oddity("holds negative numbers", varies & (low < 0) & (np.quantile(low, 1 / 3) >= 0) & with_zeros),
        Oddity("holds far larger numbers", (size > 2 * _LOG_SCALE) & (np.quantile(size, 1 / 6) > bound / 3)),
    ]
    if not 0 < bound < _LOG_SCALE:
        traits.pop()
    return [trait for trait in traits if 0 < 3 * trait.genes.sum() <= varies.sum() or not trait.rare]


def odd_samples(x: np.ndarray) -> dict[int, str]:
    """Find the rows of a samples x genes matrix that look like statistics or positions, each with the reason."""
    if x.shape[1] < _FEWEST_GENES or len(x) < 3:
        return {}
    x, known = _seen(x, _GENES_SEEN)
    used = (x != 0).any(axis=1)
    zeros = ((x == 0) & known).mean(axis=1)
    whole = (x == np.trunc(x)).all(axis=1)
    size = np.quantile(abs(x), 0.9, axis=1)
    usual = np.median(size)
    shallow = (zeros > 0.5) & (x >= 0).all(axis=1)
    factor = 4 if usual < _LOG_SCALE and np.median(zeros) < 0.1 else 50
    traits = {
        "is the same for all genes": (x == x[:, :1]).all(axis=1),
        "lies between 0 and 1": ((x >= 0) & (x <= 1)).all(axis=1) & ~shallow & (np.quantile(size, 0.75) > 2),
        "holds only whole numbers": whole,
        "holds fractions": ~whole,
        "holds negative numbers": ((x < 0).mean(axis=1) > 0.1) & (2 * (x >= 0).all(axis=1).sum() > len(x)),
        "is the mean or the sum of the others": _derived(x),
    }
    if x.shape[1] >= _FEWEST_TO_CORRELATE:
        likeness = _likeness(x)
        typical = np.median(likeness)
        traits |= {
            "is on another scale": (usual > 0) & ((size > factor * usual) | ((size < usual / factor) & ~shallow)),
            "has no zeros": (zeros == 0) & (np.median(zeros) > 0.15),
            "does not rise and fall with them": (typical > 0.7) & (likeness < typical / 3) & ~shallow,
        }
    found: dict[int, str] = {}
    for reason, trait in traits.items():
        places = np.flatnonzero(trait & used).tolist()
        # Detection p-values come one for each sample.
        if 2 * len(places) < used.sum() + (reason == "lies between 0 and 1"):
            found = dict.fromkeys(places, reason) | found
    return found


def _seen(x: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Give some columns from all over, with 0 where there is no finite value, and a mask of the finite ones."""
    x = x[:, np.unique(np.linspace(0, x.shape[1] - 1, most).astype(int))]
    known = np.isfinite(x)
    return np.where(known, x, 0.0), known


def _derived(x: np.ndarray) -> np.ndarray:
    others = x.sum(axis=0) - x
    close = [(abs(x - guess) <= 1e-3 * abs(guess)).all(axis=1) for guess in (others, others / (len(x) - 1))]
    return np.logical_or(*close)


def _likeness(x: np.ndarray) -> np.ndarray:
    """Correlate each row's ranks with the mean ranks of the other rows."""
    ranks = np.array([np.searchsorted(np.sort(row), row) for row in x], float)
    ranks -= ranks.mean(axis=1, keepdims=True)
    others = ranks.sum(axis=0) - ranks
    spread = np.linalg.norm(ranks, axis=1) * np.linalg.norm(others, axis=1)
    return np.divide((ranks * others).sum(axis=1), spread, out=np.zeros(len(x)), where=spread > 0)
