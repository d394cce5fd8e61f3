"""What a cohort's own means and SDs stand for, given that its mix of classes may be unlike the model's."""

from typing import NamedTuple

import numpy as np

from ...._core.matrix import Matrix
from ...._core.positions import evenly
from ..frozen import FrozenModel
from .mix import Mix, class_spread, estimate_mix

_MIN_VALUES, _MIX_MARKERS, _LOOKED_AT = 5, 50, 100
_LIKE_SPREAD = 1.5
"""Genes that vary up to so many times as much or as little as in training are only shifted."""
_LEAST_WITHIN = 0.05
_GAIN_PRIOR = 10
"""A gene's own gain counts as much as the common one in a cohort of this size."""
_USUAL_SPREAD, _LIKE_TRAINING, _ONE_CLASS = 1.5, 0.8, 0.4
"""Of `class_spread`: its training value where that was not stored, and two limits as shares of that value."""
_LEAST_AXIS_SHARE, _MOSTLY_NOISE = 0.5, 0.4
_ANOTHER_COHORT = (
    "Pass as reference= a cohort of the same platform that has all classes, with the values from before any centring; "
    "to go on all the same, pass skip_checks='mix'."
)


class Moved(NamedTuple):
    """A cohort's value of a gene becomes ``value * gain + offset``."""

    offsets: np.ndarray
    """NaN for a gene that the cohort does not measure."""
    gains: np.ndarray
    shares: np.ndarray
    """The classes' shares of the cohort."""


def centered_on_itself(x: Matrix) -> bool:
    """Tell whether the genes' means, or medians, lie far nearer to 0 than those of any draw of samples would."""
    values = x.take(columns=evenly(x.shape[1], _LOOKED_AT)).dense()
    mean, sd = _mean_and_sd(values)
    if not (varies := sd > 0).any():
        return False
    middles = np.abs([mean[varies], np.nanmedian(values[:, varies], axis=0)]) / sd[varies]
    return bool(np.median(middles, axis=1).min() < 0.1 / np.sqrt(len(values)))


def match_classes(model: FrozenModel, values: np.ndarray, *, self_centered: bool, rescale: bool, check: bool) -> Moved:
    """Move each gene's mean onto what the training classes would give in the cohort's mix.

    With `rescale`, or if the cohort proves to be on another scale, the SDs are matched too.
    """
    centers, rescale = model._centers, rescale or self_centered
    assert centers is not None
    mean, sd = _mean_and_sd(values)
    classes, trained = centers.standardized, centers.shares_
    shares, known = _mix(model, values, self_centered=self_centered, rescale=rescale)
    within = np.maximum(1 - trained @ np.square(classes), _LEAST_WITHIN)
    ratios = (
        centers.sd_ * np.sqrt(within + shares @ np.square(classes - shares @ classes)) / np.where(sd > 0, sd, np.nan)
    )
    if not rescale and is_other_spread(ratios):
        return match_classes(model, values, self_centered=self_centered, rescale=True, check=check)
    if check and not known:
        raise ValueError(
            "The cohort seems to be of one class, or nearly, and its values do not tell which: centring it on itself "
            f"would spread it over all the classes. {_ANOTHER_COHORT}"
        )
    gains = _shrunk(ratios, len(values)) if rescale and (ratios > 0).any() else np.ones(len(mean))
    target = centers.mean_ + np.nan_to_num((shares - trained) @ classes * centers.sd_)
    # A gene without any training value has no say in the classifier, and needs no offset.
    return Moved(np.where(np.isnan(centers.mean_), 0, target - gains * mean), gains, shares)


def is_other_spread(ratios: np.ndarray) -> bool:
    """Tell from the ratios of two labs' SDs, gene by gene, whether shifting alone would not do."""
    ratios = ratios[np.isfinite(ratios)]
    return bool(len(ratios)) and not 1 / _LIKE_SPREAD < np.median(ratios) < _LIKE_SPREAD


def _mix(model: FrozenModel, values: np.ndarray, *, self_centered: bool, rescale: bool) -> Mix:
    """Estimate the cohort's mix of classes, on the markers that it measures."""
    centers = model._centers
    assert centers is not None
    (mean, sd), trained = _mean_and_sd(values), centers.shares_
    markers = centers.markers(sd > 0, _MIX_MARKERS)
    if model._cuts_a_score or not len(markers):
        return Mix(trained, True)
    mean, sd, trained_mean, trained_sd, classes = (
        part[..., markers] for part in (mean, sd, centers.mean_, centers.sd_, centers.standardized)
    )
    classes = classes * _reliability(classes, trained, model._n_trained, len(model._classifier_genes))
    deviations = (values[:, markers] - mean) / (sd if rescale else trained_sd)
    gain = np.median(trained_sd / sd) if rescale else 1.0
    levels = None if self_centered else (gain * mean - trained_mean) / trained_sd
    nuisance = np.column_stack([1 / trained_sd, trained_mean / trained_sd])
    shares, known = estimate_mix(deviations, classes, trained, levels, nuisance)
    if self_centered:
        # Centring took the levels away, but not how little the classes' markers vary together within one class.
        spread = class_spread(deviations, classes, trained) / (centers.spread_ or _USUAL_SPREAD)
        known &= spread > (_LIKE_TRAINING - 1 / np.sqrt(len(values)) if shares is trained else _ONE_CLASS)
    return Mix(trained if shares is trained else _rounded(shares, len(values)), known)


def published_centers(model: FrozenModel, values: np.ndarray, check: bool) -> tuple[np.ndarray, list[str]]:
    """Give the offsets that centre a cohort for a published model, unless the cohort is of one kind."""
    mean, sd = _mean_and_sd(values)
    known, middle = ~np.isnan(mean), mean.copy()
    if model.center == "median":
        middle[known] = np.nanmedian(values[:, known], axis=0)
    profiles = model._profiles
    assert profiles is not None
    if not check or model.center is None or np.sum(sd > 0) <= len(profiles):
        return -middle, []
    found, expected, mostly_noise = _axis_shares(np.nan_to_num(values - mean)[:, sd > 0], profiles[:, sd > 0])
    if found >= _LEAST_AXIS_SHARE * expected or mostly_noise:
        return -middle, []
    doubt = (
        f"the contrast that holds {expected:.0%} of the centroids' variation holds only {found:.0%} of the cohort's. "
        "Centring a cohort of one kind, such as only ER-positive tumours, spreads it over all the classes."
    )
    if found + 0.2 / np.sqrt(len(values)) >= _LEAST_AXIS_SHARE * expected:
        return -middle, [f"CAUTION: the cohort may lack some classes: {doubt}"]
    raise ValueError(f"The cohort seems to be of one kind: {doubt} {_ANOTHER_COHORT}")


def _axis_shares(deviations: np.ndarray, profiles: np.ndarray) -> tuple[float, float, bool]:
    """Give the shares of the cohort's and of the centroids' variance that lie along the centroids' main axis.

    Also tells whether the cohort's share is only low because each gene has much noise of its own.
    """
    deviations, profiles = (part - part.mean(axis=1, keepdims=True) for part in (deviations, profiles))
    _, sizes, axes = np.linalg.svd(profiles - profiles.mean(axis=0), full_matrices=False)
    expected, (n, n_genes) = sizes[0] ** 2 / np.sum(sizes**2), deviations.shape
    along, total = np.var(deviations @ axes[0]), np.var(deviations, axis=0).sum()
    spectrum = np.square(np.linalg.svd(deviations, compute_uv=False))[: min(n, n_genes) - 1] / n
    n_common = min(len(profiles) + 2, len(spectrum) // 2)
    noise = spectrum[n_common:].sum() / (n_genes - 1 - n_common) * (n - 1) / (n - 1 - n_common)
    stands_out = along > noise * (1 + np.sqrt(n_genes / n)) ** 2
    in_proportion = (
        along > _LEAST_AXIS_SHARE * expected * np.var(deviations @ axes[: len(profiles) - 1].T, axis=0).sum()
    )
    return along / total, expected, stands_out and in_proportion and n_genes * noise > _MOSTLY_NOISE * total


def _reliability(classes: np.ndarray, shares: np.ndarray, n_trained: int, n_candidates: int) -> float:
    """Estimate how much of the classes' distance new samples keep: the best of many genes differ by chance too."""
    if not classes.size:
        return 1.0
    between = np.mean(shares @ np.square(classes))
    chance = (len(shares) - 1 + 2 * np.log(max(1, n_candidates / _MIX_MARKERS))) * (1 - between) / n_trained
    return float(np.sqrt(np.clip(1 - chance / max(between, 1e-12), 0.05, 1)))


def _rounded(shares: np.ndarray, n_samples: int) -> np.ndarray:
    sizes = np.round(shares * n_samples)
    return sizes / sizes.sum() if sizes.any() else shares


def _shrunk(gains: np.ndarray, n_samples: int) -> np.ndarray:
    """Pull each gene's gain towards the common one, as far as a cohort of this size leaves it uncertain."""
    common = np.nanmedian(gains)
    return common * np.nan_to_num(gains / common, nan=1.0) ** (n_samples / (n_samples + _GAIN_PRIOR))


def _mean_and_sd(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Describe each gene; NaN for one with too few values."""
    mean, sd = np.full((2, values.shape[1]), np.nan)
    enough = np.count_nonzero(~np.isnan(values), axis=0) >= _MIN_VALUES
    mean[enough], sd[enough] = np.nanmean(values[:, enough], axis=0), np.nanstd(values[:, enough], axis=0, ddof=1)
    return mean, np.where(sd > 1e-9 * np.abs(mean), sd, 0 * sd)
