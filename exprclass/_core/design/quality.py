"""Measures of a sample's quality, and the rules by which it stands out from its cohort."""

import numpy as np

from ..parallel import spans

_BLOCK_VALUES = 2**21
_MADS = 3 * 1.4826


def likeness(values: np.ndarray, twins: np.ndarray) -> np.ndarray:
    """Give each row's correlation with the most similar other row that is no twin of it. NaN for a flat row."""
    centred = (values - values.mean(axis=1, keepdims=True)).astype(np.float32)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    centred /= np.where(lengths > 0, lengths, np.inf)
    best = np.empty(len(values))
    for span in spans(len(values), _BLOCK_VALUES // len(values)):
        best[span] = np.where(twins[span, None] == twins, -np.inf, centred[span] @ centred.T).max(axis=1)
    return np.where((lengths[:, 0] > 0) & np.isfinite(best), best.clip(-1, 1), np.nan)


def lower_limit(values: np.ndarray, *, always: float, at_least: float) -> float:
    """Give the limit under which a positive measure is low: three robust SDs under the median, on a log scale.

    In a mixed cohort that is too lenient, and in an even one too strict. So the limit stays between `always` and
    `at_least` times the median.
    """
    logs = np.log(values[values > 0])
    if not len(logs):
        return np.nan
    median = np.median(logs)
    return float(np.exp(median) * np.clip(np.exp(-_MADS * np.median(np.abs(logs - median))), always, at_least))


def likeness_limit(correlations: np.ndarray) -> float:
    """Give the limit under which a sample is unlike all others.

    That is three robust SDs under the median by Fisher's z, and in any case half the median correlation, or one that
    leaves 2.5 times as much unexplained. In a mixed cohort that could be no limit, so it is at most 0.4 under.
    """
    known = correlations[~np.isnan(correlations)].clip(-0.999999, 0.999999)
    if not len(known):
        return np.nan
    z, median = np.arctanh(known), np.median(known)
    unusual = np.tanh(np.median(z) - _MADS * np.median(np.abs(z - np.median(z))))
    return float(max(min(unusual, max(1 - 2.5 * (1 - median), median / 2)), median - 0.4))


def principal_components(values: np.ndarray, n_components: int) -> tuple[np.ndarray, np.ndarray]:
    """Give scores (row, component) and each component's share of the variance. The largest score is positive."""
    centred = values - values.mean(axis=0)
    wide = len(centred) <= centred.shape[1]
    gram = centred @ centred.T if wide else centred.T @ centred
    n_components = max(1, min(n_components, len(centred) - 1, len(gram)))
    from scipy.linalg import eigh

    sizes, vectors = (part[..., ::-1] for part in eigh(gram, subset_by_index=(len(gram) - n_components, len(gram) - 1)))
    scores = vectors * np.sqrt(sizes.clip(0)) if wide else centred @ vectors
    signs = np.sign(scores[np.abs(scores).argmax(axis=0), np.arange(n_components)])
    return scores * signs, sizes.clip(0) / max(gram.trace(), np.finfo(float).tiny)
