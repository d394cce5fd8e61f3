"""The one judge of a matrix's scale. It reads values and recorded steps, and never the labels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from .count_signs import count_offset, logged_counts, mostly_whole, shows_counting_noise

Kind = Literal["counts", "log_counts", "linear", "logs", "centered", "scores"]
Record = Mapping[str, Any]
"""A step as the history holds it: its `name`, a `description` with its `params`, and `normalizes_depth` if it does."""

AS_IS = "as_is"
"""The recorded step by which the user says that the values are to be taken as they are."""
LARGEST_LOG = 50
"""No log of an expression value is above this."""
MIN_GENES = 50
"""Fewer genes are a panel: their values tell little of the scale, and nothing of a sample's level."""
JUDGED_SAMPLES, _JUDGED_GENES = 32, 300

_GOLDEN = (5**0.5 - 1) / 2
_SKEWED, _TOO_SKEWED_FOR_LOGS = 3, 12
_WORDS = {
    "counts": "counts",
    "log_counts": "logs of counts that were never normalised",
    "linear": "linear values",
    "logs": "logs",
    "centered": "centred values",
    "scores": "ranks or other scores",
}


@dataclass(frozen=True)
class Scale:
    """What kind of values a matrix holds."""

    kind: Kind
    """Raw ``"counts"``, whole or estimated; ``"log_counts"``, their logs; other ``"linear"`` values, such as TPM or
    intensities; ``"logs"``; or values that are ``"centered"`` by gene, such as log ratios and z-scores. Only the
    records show ``"scores"``, whose differences are no fold changes: ranks, z-scores by sample, logs of logs."""
    log_base: float = np.nan
    """The base that turns a difference into a fold change. NaN if unknown, and for linear values and z-scores."""
    certain: bool = False
    """Whether the records or plain signs in the values show the kind. Otherwise it is the likeliest."""
    level_set: bool = False
    """Whether the samples are known to share one overall level, or the user vouches for them."""
    offset: float = 0
    """What was added to the counts. For skewed linear values, what to add before a log."""
    floor: float | None = None
    """For skewed linear values, what to raise them to before a log."""

    def __str__(self) -> str:
        return _WORDS[self.kind]

    @property
    def is_counts(self) -> bool:
        """Whether the samples still differ in depth."""
        return self.kind in ("counts", "log_counts")

    @property
    def is_linear(self) -> bool:
        """Whether samples differ by factors, and not by shifts."""
        return self.kind in ("counts", "linear")

    @property
    def skewed(self) -> bool:
        """Whether a few large values would outweigh all the others."""
        return self.kind == "counts" or (self.kind == "linear" and self.floor is not None)

    def after(self, steps: Iterable[Record]) -> "Scale":
        """Give the scale that these steps would leave."""
        scale = self
        for step in steps:
            # Totals follow composition; and once counts are logged, their zeros do not move with the others.
            evened = step.get("normalizes_depth") and step["name"] != "normalize_depth" and scale.kind != "log_counts"
            level_set = bool(scale.level_set or evened or step["name"] == AS_IS)
            scale = replace(scale._after(step), level_set=level_set)
        return scale

    def _after(self, step: Record) -> "Scale":
        name, params = step["name"], _params(step)
        if name == "log":
            if self.certain and not self.is_linear:
                return Scale("scores", certain=True)
            return Scale("log_counts" if self.kind == "counts" else "logs", params.get("base", np.e), certain=True)
        if name == "restore_counts":
            return Scale("counts", certain=True)
        if name == "ct_values":
            return Scale("logs", 2.0, certain=True)
        if name == "normalize_ranks":
            return Scale("scores", certain=True)
        if name == "standardize":
            by_gene = params.get("axis", "var") == "var" or self.kind == "centered"
            return Scale("centered" if by_gene else "scores", certain=True)
        if step.get("normalizes_depth") and self.kind == "counts":
            return Scale("linear", certain=True, offset=1, floor=0)
        if step.get("normalizes_depth") and self.kind == "log_counts":
            return Scale("logs", self.log_base, certain=True)
        return self


def judge(values: np.ndarray, steps: Iterable[Record] = ()) -> Scale:
    """Judge (sample, gene) values that have been through these steps. It looks at a bounded block of them."""
    steps = list(steps)
    names, normalized = {step["name"] for step in steps}, any(step.get("normalizes_depth") for step in steps)
    rows = values if len(values) <= JUDGED_SAMPLES else values[judged_places(len(values))]
    block = np.array(rows[:, :: max(1, values.shape[1] // _JUDGED_GENES)], dtype=float)
    block[np.isinf(block)] = np.nan
    ordered = np.sort(block[block == block])
    recorded = Scale("linear").after(steps)
    if not len(ordered):
        return recorded
    if recorded.kind == "linear":
        scale = _of_values(rows, block, ordered, normalized=normalized)
        return replace(scale, level_set=AS_IS in names or (recorded.level_set and not scale.is_counts))
    if recorded.kind == "centered" or _are_z_scores(block, ordered):
        return replace(recorded, kind="centered", log_base=np.nan)
    if "log" in names and recorded.log_base > 1:
        offset = _params(next(step for step in steps if step["name"] == "log")).get("offset", 1)
        if logged_counts(ordered, [recorded.log_base], [offset]) or (
            offset == 1 and ordered[0] == 0 and not normalized and shows_counting_noise(rows, block, recorded.log_base)
        ):
            return replace(recorded, kind="log_counts", offset=offset, level_set=AS_IS in names)
    return replace(recorded, kind="centered") if _are_centered(block, ordered) else recorded


def judged_places(n_samples: int) -> np.ndarray:
    """Choose the samples to look at, at uneven steps: at even ones, a paired design would show one class alone."""
    if n_samples <= JUDGED_SAMPLES:
        return np.arange(n_samples)
    return np.unique((np.arange(JUDGED_SAMPLES) * _GOLDEN % 1 * n_samples).astype(int))


def _params(step: Record) -> Record:
    description = step.get("description")
    return description["params"] if isinstance(description, Mapping) else {}


def _of_values(rows: np.ndarray, block: np.ndarray, ordered: np.ndarray, *, normalized: bool) -> Scale:
    """Judge values whose record holds no log."""
    many = block.shape[1] >= MIN_GENES
    low, peak = ordered[0], ordered[-1]
    if low >= 0:
        # Normalised values are not whole. If the record says otherwise, the counts were put back since.
        if low == 0 and peak > 0 and (ordered == np.floor(ordered)).all():
            return Scale("counts", certain=True)
        if low == 0 and not normalized and mostly_whole(ordered):
            return Scale("counts", certain=many)
        if many and peak > LARGEST_LOG and not normalized:
            if (offset := count_offset(block, ordered)) is not None:
                return Scale("counts", certain=True, offset=offset)
            if low == 0 and shows_counting_noise(rows, block):
                return Scale("counts", certain=True)
    if _are_centered(block, ordered):
        return Scale("centered", certain=many)
    # Neither a pile of values at a floor nor a constant gene says anything of the shape of the others.
    constant = (block == block[0]).all(axis=0)
    varying = (block == block) & ~constant
    shaped = np.sort(block[varying]) if constant.any() and varying.any() else ordered
    above = shaped[min(np.searchsorted(shaped, shaped[0], side="right"), len(shaped) - 1) :]
    bottom, middle, top = (above[int(share * (len(above) - 1))] for share in (0.005, 0.5, 0.995))
    skew = (top - middle) / (middle - bottom) if middle > bottom else 0
    large = top > LARGEST_LOG or (low >= 0 and peak > 2 * LARGEST_LOG)
    if large or (low >= 0 and skew > _TOO_SKEWED_FOR_LOGS):
        linear = Scale("linear", certain=many and large)
        return _with_floor(linear, ordered) if skew > _SKEWED and middle > 0 else linear
    if many and not normalized and (found := logged_counts(ordered)):
        return Scale("log_counts", found[0], certain=True, offset=found[1])
    # Fractions, and ratios around 1, are as small as logs.
    return Scale("logs", certain=many and top > 2.5 and (low <= 0 or middle > 1.5))


def _with_floor(scale: Scale, ordered: np.ndarray) -> Scale:
    """Choose the floor and the offset of a log, in round numbers that hardly depend on the samples."""
    negative, positive = ordered[ordered < 0], ordered[ordered > 0]
    if len(negative) > 0.01 * len(ordered):
        # Negative intensities are pure noise, and show how far it reaches.
        return replace(scale, floor=_rounded(-negative[len(negative) // 2]))
    if ordered[0] >= 1:
        return replace(scale, floor=1.0)
    if positive[int(0.9 * len(positive))] > 5:
        return replace(scale, floor=0.0, offset=1)
    return replace(scale, floor=_rounded(positive[len(positive) // 100]))


def _rounded(value: float) -> float:
    """Round down to 1, 2 or 5 times a power of ten."""
    power = 10.0 ** np.floor(np.log10(value))
    return float(power * max(digit for digit in (1, 2, 5) if digit == 1 or digit * power <= value))


def _gene_moments(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the means and variances of the genes that have two values."""
    present = block == block
    sizes = present.sum(axis=0)
    mean = np.where(present, block, 0).sum(axis=0) / np.maximum(sizes, 1)
    variance = np.square(np.where(present, block - mean, 0)).sum(axis=0) / np.maximum(sizes - 1, 1)
    return mean[sizes > 1], variance[sizes > 1]


def _are_centered(block: np.ndarray, ordered: np.ndarray) -> bool:
    """Tell whether the genes' means lie nearer to 0 than their values lie to them."""
    if np.searchsorted(ordered, 0) < 0.2 * len(ordered):
        return False
    mean, variance = _gene_moments(block)
    if not len(mean):
        return bool(abs(ordered.mean()) < ordered.std() / 2 and ordered[-1] < LARGEST_LOG)
    # Among intensities the dim genes are many and look centred, so the bright ones must count.
    return bool(np.square(mean).mean() <= variance.mean() and abs(ordered.mean()) < ordered.std() / 3)


def _are_z_scores(block: np.ndarray, ordered: np.ndarray) -> bool:
    """Tell whether logs have been scaled by gene since their record was made."""
    if not _are_centered(block, ordered):
        return False
    variance = _gene_moments(block)[1]
    return bool(variance.any() and 0.6 < variance[variance > 0].mean() < 1.5)
