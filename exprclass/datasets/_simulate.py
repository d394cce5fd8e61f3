"""Simulated expression with planted classes, batches and survival."""

from collections.abc import Sequence
from string import ascii_uppercase

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.whole_numbers import accepts_whole_floats

_BASELINE_HAZARD = 0.05
_FOLLOW_UP_YEARS = (4.0, 16.0)


@accepts_whole_floats
def simulate(
    n_samples: int = 60,
    n_genes: int = 500,
    *,
    n_classes: int = 2,
    n_markers: int = 20,
    effect: float = 1.5,
    proportions: Sequence[float] | None = None,
    n_batches: int = 1,
    batch_effect: float = 1.0,
    hazard_ratio: float = 3.0,
    missing: float = 0.0,
    counts: bool = False,
    rng: int | np.random.Generator | None = 0,
) -> AnnData:
    """Simulate a study in which the truth is known.

    Genes are independent, each with its own mean and SD. ``effect=0`` gives pure noise.

    Parameters
    ----------
    n_samples, n_genes
        Size of the study. Samples are ordered by class, and the markers are the first genes.
    n_classes
        Number of classes, named "A", "B", ... (26 at most).
    n_markers
        Number of genes raised in each class.
    effect
        How far a marker is raised in its class, in SDs of that gene.
    proportions
        Relative size of each class; equal by default.
    n_batches
        Number of batches. Each class is spread evenly over them.
    batch_effect
        SD of the shift that a batch adds to each gene, in SDs of that gene.
    hazard_ratio
        Hazard of the last class against the first; those between are spaced evenly on the log scale.
    missing
        Chance that a value is missing.
    counts
        Give RNA-seq-like integer counts instead of log2-like values: negative binomial, with zeros, and with a
        depth that varies between samples. ``effect`` and ``batch_effect`` then apply to the log of the mean.
    rng
        Seed or generator.

    Returns
    -------
    AnnData
        ``obs`` has ``group``, ``batch`` ("batch1", ...), ``time`` (years), ``event`` and ``train`` (two thirds of
        each class). ``var["marker_of"]`` names the class in which a gene is raised, and is missing for the others.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=3, n_batches=2)
    >>> adata.obs["group"].value_counts().to_dict()
    {'A': 20, 'B': 20, 'C': 20}
    """
    sizes = _class_sizes(n_samples, n_classes, proportions)
    if n_genes < 1 or not 0 <= n_markers * n_classes <= n_genes:
        raise ValueError(
            f"{n_classes} classes with n_markers={n_markers} each do not fit in n_genes={n_genes}. "
            "Ask for more genes or fewer markers."
        )
    if not 1 <= n_batches <= n_samples:
        raise ValueError(f"n_batches must be between 1 and n_samples={n_samples}, not {n_batches}.")
    if not 0 <= missing < 1:
        raise ValueError(f"missing is a share of the values, at least 0 and below 1, not {missing}.")
    if not hazard_ratio > 0:
        raise ValueError(f"hazard_ratio must be above 0, not {hazard_ratio}.")

    # A stream for each part, so that changing one option leaves the other parts as they were.
    for_values, for_batches, for_survival, for_split, for_gaps = np.random.default_rng(rng).spawn(5)
    group = np.repeat(np.arange(n_classes), sizes)
    batch = np.arange(n_samples) % n_batches
    marker_of = np.full(n_genes, -1)
    marker_of[: n_markers * n_classes] = np.repeat(np.arange(n_classes), n_markers)

    shift = float(effect) * (group[:, None] == marker_of)
    if n_batches > 1:
        shift += batch_effect * for_batches.standard_normal((n_batches, n_genes))[batch]
    x = _counts(shift, marker_of >= 0, for_values) if counts else _log_values(shift, for_values)
    if missing:
        x = np.where(for_gaps.random(x.shape) < missing, np.nan, x)

    hazard = _BASELINE_HAZARD * hazard_ratio ** (group / max(n_classes - 1, 1))
    event_time = for_survival.exponential(1 / hazard)
    follow_up = for_survival.uniform(*_FOLLOW_UP_YEARS, n_samples)
    classes = pd.Index(list(ascii_uppercase[:n_classes]))
    obs = pd.DataFrame(
        {
            "group": pd.Categorical.from_codes(group, classes),
            "batch": pd.Categorical.from_codes(batch, pd.Index([f"batch{i + 1}" for i in range(n_batches)])),
            "time": np.minimum(event_time, follow_up),
            "event": event_time <= follow_up,
            "train": np.concatenate([for_split.permutation(size) < round(2 * size / 3) for size in sizes]),
        },
        index=[f"sample{i + 1}" for i in range(n_samples)],
    )
    var = pd.DataFrame(
        {"marker_of": pd.Categorical.from_codes(marker_of, classes)}, index=[f"gene{i + 1}" for i in range(n_genes)]
    )
    return AnnData(x, obs=obs, var=var)


def _class_sizes(n_samples: int, n_classes: int, proportions: Sequence[float] | None) -> np.ndarray:
    if not 1 <= n_classes <= len(ascii_uppercase):
        raise ValueError(f"n_classes must be between 1 and {len(ascii_uppercase)}, not {n_classes}.")
    shares = np.ones(n_classes) if proportions is None else np.asarray(proportions, dtype=float)
    if shares.shape != (n_classes,) or not (np.isfinite(shares) & (shares > 0)).all():
        raise ValueError(f"proportions needs one positive number for each of the {n_classes} classes: {proportions}.")
    sizes = np.diff(np.round(n_samples * np.cumsum(shares) / shares.sum()).astype(int), prepend=0)
    if sizes.min() < 1:
        raise ValueError(f"n_samples={n_samples} leaves a class empty. Ask for more samples or fewer classes.")
    return sizes


def _log_values(shift: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    n_genes = shift.shape[1]
    mean, sd = rng.uniform(6, 11, n_genes), rng.uniform(0.4, 1.0, n_genes)
    return mean + sd * (shift + rng.standard_normal(shift.shape))


def _counts(shift: np.ndarray, is_marker: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    n_samples, n_genes = shift.shape
    # Markers are well expressed, so that a low-count filter keeps them.
    log2_mean = np.where(is_marker, rng.uniform(5, 9, n_genes), rng.uniform(-2, 10, n_genes))
    variation = rng.uniform(0.25, 0.5, n_genes)
    depth = rng.lognormal(0, 0.4, (n_samples, 1))
    mean = depth * 2**log2_mean * np.exp(variation * shift)
    size = variation**-2
    return rng.negative_binomial(size, size / (size + mean))
