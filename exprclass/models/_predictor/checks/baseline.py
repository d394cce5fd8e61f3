"""What a model remembers of its training data, in order to tell whether new samples are like them."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import xarray as xr

from ...._core.matrix import Matrix
from ...._core.positions import evenly
from ..._base import Estimator
from .centers import ClassCenters
from .fingerprints import Fingerprints
from .profile import Profile, sampled_rows

_CHECKED_GENES, _CHECKED_MARKERS = 1200, 200


class CheckedGenes(Estimator):
    """The input genes that the checks look at and, for a model that scales to a total, each gene's share of reads."""

    state: ClassVar = {"genes": ("probe",), "read_shares": ("gene",)}
    genes_: np.ndarray
    read_shares_: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Baseline:
    """What the checks compare new samples with. Only the fingerprints grow with the number of training samples."""

    checked: CheckedGenes
    profile: Profile
    """Of the training samples or, once the model has been carried to another lab, of that lab's."""
    centers: ClassCenters | None = None
    """None for a published model, as are the fingerprints."""
    fingerprints: Fingerprints | None = None

    @classmethod
    def learn(
        cls,
        x: Matrix,
        values: Matrix,
        markers: np.ndarray | None,
        labels: np.ndarray,
        n_groups: int,
        *,
        totals: bool,
        classes: bool,
    ) -> "Baseline":
        """Learn from the training samples before (`x`) and after the recipe. `markers` are columns of `values`.

        `totals` says that the recipe scales samples to a total, and `classes` that the groups are no cuts of a score.
        """
        used = np.arange(values.shape[1]) if markers is None else np.unique(markers)
        # With the model's own genes among them, a panel of only those can still have its scale checked.
        own = used[evenly(len(used), _CHECKED_MARKERS)]
        own = own if values.genes is x.genes else x.genes.get_indexer(values.genes[own])
        checked, rows = CheckedGenes(), sampled_rows(labels)
        checked.genes_ = np.union1d(evenly(x.shape[1], _CHECKED_GENES), own[own >= 0])
        checked.read_shares_ = _read_shares(x.take(rows).dense()) if totals else None
        sample = x.take(rows, checked.genes_).dense()
        profile = Profile().learn(sample)
        varied = np.argsort(-profile.sd_ * np.square((np.abs(sample) > 0).mean(axis=0)))
        fingerprints = Fingerprints().learn(x, labels, checked.genes_[varied])
        return cls(checked, profile, ClassCenters().learn(values, used, labels, n_groups, classes), fingerprints)

    @classmethod
    def unlabelled(cls, values: np.ndarray) -> "Baseline":
        """Learn what typical samples look like, from (sample, gene) values of all the model's genes."""
        checked = CheckedGenes()
        checked.genes_ = evenly(values.shape[1], _CHECKED_GENES)
        return cls(checked, Profile().learn(values[:, checked.genes_]))

    @property
    def parts(self) -> dict[str, Estimator]:
        """The parts that it has, by the prefix of their stored variables."""
        parts = (self.checked, self.profile, self.centers, self.fingerprints)
        return {prefix: part for prefix, part in zip(_STORED, parts, strict=True) if part is not None}

    def freeze(self) -> dict[str, xr.Variable]:
        """Give all parts as variables."""
        return {name: value for prefix, part in self.parts.items() for name, value in part._freeze(prefix).items()}

    @classmethod
    def thaw(cls, dataset: xr.Dataset) -> "Baseline | None":
        """Undo `freeze`. None for a model that has no data behind it."""
        if "probes_genes" not in dataset.variables:
            return None
        labelled = any(str(name).startswith(("centres_", "fingerprints_")) for name in dataset.variables)
        baseline = cls(CheckedGenes(), Profile(), *((ClassCenters(), Fingerprints()) if labelled else ()))
        for prefix, part in baseline.parts.items():
            part._thaw(dataset, prefix)
        return baseline


_STORED = ("probes_", "profile_", "centres_", "fingerprints_")
MAY_BE_MISSING = {
    "probes_read_shares",
    "profile_kind",
    "centres_min_similarity",
    "centres_typical_similarity",
    "centres_spread",
    "centres_n_samples",
}


def _read_shares(counts: np.ndarray) -> np.ndarray:
    counts = np.fmax(counts, 0)
    return (counts / np.maximum(counts.sum(axis=1, keepdims=True), np.finfo(float).tiny)).mean(axis=0)
