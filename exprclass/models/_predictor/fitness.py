"""What a model remembers of its training data, in order to tell whether new samples are like them."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import xarray as xr

from ..._core.kernel.set_moments import set_moments
from ..._core.kernel.sums import Kernel
from ..._core.matrix import Matrix
from ..._core.spacing import evenly
from .._base import Estimator
from .fingerprints import Fingerprints
from .profile import Profile

MAX_DISTANCE = 2.5
_PROBE_GENES, _PROBE_MARKERS, _PROBE_SAMPLES = 1200, 200, 32


class Centres(Estimator):
    """The training classes on the classifier's genes, after the recipe."""

    state: ClassVar = {
        **dict.fromkeys(("genes", "mean", "sd"), ("gene",)),
        "centres": ("group", "gene"),
        "shares": ("group",),
        "typical": (),
    }

    def learn(self, values: Matrix, genes: np.ndarray, labels: np.ndarray, n_groups: int, rows: np.ndarray) -> Self:
        """Learn from the columns `genes` of all training samples. The masked `rows` give the typical distance."""
        used, members = values.take(columns=genes), labels == np.arange(n_groups)[:, None]
        _, means, variances = set_moments(Kernel(used), np.vstack([np.ones(len(labels)), members]))
        self.genes_, self.mean_, self.centres_, self.shares_ = genes, means[0], means[1:], members.mean(axis=1)
        self.sd_ = np.sqrt(np.where(variances[0] > 0, variances[0], np.nan))
        distances = np.sort(self._distances(used.take(rows).dense()))
        # On genes that were chosen for it, a handful of samples lie far closer to their class than any new one will.
        self.typical_ = np.fmax(distances[np.count_nonzero(~np.isnan(distances)) // 2], 2 / np.sqrt(len(labels)))
        return self

    def distances(self, values: np.ndarray) -> np.ndarray:
        """Give each sample's RMS z-distance to the nearest class, over that of a typical training sample."""
        return self._distances(values[:, self.genes_]) / self.typical_

    def _distances(self, values: np.ndarray) -> np.ndarray:
        z, centres = (values - self.mean_) / self.sd_, (self.centres_ - self.mean_) / self.sd_
        present = ~np.isnan(z)
        z[~present] = centres[np.isnan(centres)] = 0
        squares = np.einsum("ij,ij->i", z, z)[:, None] - 2 * z @ centres.T + present @ np.square(centres).T
        with np.errstate(invalid="ignore"):
            return np.sqrt(np.maximum(squares.min(axis=1), 0) / present.sum(axis=1))


class Probes(Estimator):
    """The input genes that the checks look at and, for a model that normalises depth, each gene's share of reads."""

    state: ClassVar = {"genes": ("probe",), "read_shares": ("gene",)}
    genes_: np.ndarray
    read_shares_: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Fitness:
    """The reference of every check. Its size does not grow with the training data, but for the fingerprints."""

    probes: Probes
    profile: Profile
    centres: Centres
    fingerprints: Fingerprints

    @classmethod
    def learn(
        cls, x: Matrix, values: Matrix, markers: np.ndarray | None, labels: np.ndarray, n_groups: int, counts: bool
    ) -> "Fitness":
        """Learn from the training samples before (`x`) and after the recipe. `markers` are columns of `values`."""
        used = np.arange(values.shape[1]) if markers is None else np.unique(markers)
        # With the model's own genes among the probes, a panel of only those can still have its scale checked.
        own = used[evenly(len(used), _PROBE_MARKERS)]
        own = own if values.genes is x.genes else x.genes.get_indexer(values.genes[own])
        probes = Probes()
        probes.genes_ = np.union1d(evenly(x.shape[1], _PROBE_GENES), own[own >= 0])
        rows = probe_rows(labels)
        probes.read_shares_ = _read_shares(x.take(rows).dense()) if counts else None
        probed = x.take(rows, probes.genes_).dense()
        profile = Profile().learn(probed)
        varied = np.argsort(-profile.sd_ * np.square((np.abs(probed) > 0).mean(axis=0)))
        fingerprints = Fingerprints().learn(x, labels, probes.genes_[varied])
        return cls(probes, profile, Centres().learn(values, used, labels, n_groups, rows), fingerprints)

    def freeze(self) -> dict[str, xr.Variable]:
        """Give all parts as variables."""
        return {name: value for part in PARTS for name, value in getattr(self, part)._freeze(f"{part}_").items()}

    @classmethod
    def thaw(cls, dataset: xr.Dataset) -> "Fitness | None":
        """Undo `freeze`. None for a model that has no training data behind it."""
        if "probes_genes" not in dataset.variables:
            return None
        parts: list = [kind() for kind in PARTS.values()]
        for name, part in zip(PARTS, parts, strict=True):
            part._thaw(dataset, f"{name}_")
        return cls(*parts)


PARTS: dict[str, type[Estimator]] = {
    "probes": Probes,
    "profile": Profile,
    "centres": Centres,
    "fingerprints": Fingerprints,
}


def probe_rows(labels: np.ndarray) -> np.ndarray:
    """Mask a bounded number of samples, with each class in proportion."""
    rows = np.zeros(len(labels), dtype=bool)
    rows[np.argsort(labels, kind="stable")[evenly(len(labels), _PROBE_SAMPLES)]] = True
    return rows


def _read_shares(counts: np.ndarray) -> np.ndarray:
    counts = np.fmax(counts, 0)
    return (counts / np.maximum(counts.sum(axis=1, keepdims=True), np.finfo(float).tiny)).mean(axis=0)
