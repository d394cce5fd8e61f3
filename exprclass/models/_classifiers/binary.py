"""Classifiers that split the classes into binary problems, each with its own genes."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..._core.kernel.selection import informative_genes
from ..._core.kernel.sums import Kernel, Sums
from ..._core.kernel.training_sets import STRATEGIES, TrainingSets, binary_problems, fold_contrasts
from ..._core.options import check_choice, check_count
from .._recipe import Prepared
from .base import StackedClassifier
from .contract import GENE_COUNTS
from .linear_form import side_names


class BinaryClassifier(StackedClassifier):
    """One problem for two classes; for more, each class against all others, or all pairs."""

    min_strength = 0.3
    tunable: ClassVar[Mapping[str, Sequence[Any]]] = {"n_genes": GENE_COUNTS}

    n_genes: int | None
    strategy: str

    def _problems(self, n_groups: int) -> np.ndarray:
        check_choice("strategy", self.strategy, STRATEGIES)
        return binary_problems(n_groups, self.strategy)

    def _side_names(self, groups: np.ndarray) -> np.ndarray:
        """Name the (problem, side)s: a class, or "rest"."""
        return side_names(self._problems(len(groups)), groups)

    def _labels(self, groups: np.ndarray) -> dict[str, np.ndarray]:
        return {"problem": np.array([f"{a} vs {b}" for a, b in self._side_names(groups)], dtype=object)}

    def _select(
        self, prepared: Prepared, sets: TrainingSets, n_genes: object, n_jobs: int | None = None
    ) -> tuple[np.ndarray, tuple[Sums, np.ndarray]]:
        """Choose genes (labelling, fold, problem, k) by S2N, half high on each side. Also gives what ranked them."""
        ranked = fold_contrasts(Kernel(prepared.ranking), sets, self._problems(sets.n_groups), n_jobs)
        return informative_genes(*ranked, check_count("n_genes", n_genes), prepared.usable), ranked

    def _marker_table(
        self, genes: pd.Index, groups: np.ndarray, markers: np.ndarray, **columns: np.ndarray
    ) -> pd.DataFrame:
        """List markers (problem, k) with columns of that shape. The sign of `weight` tells the side they mark."""
        side = np.take_along_axis(self._side_names(groups), (columns["weight"] < 0).astype(int), axis=1)
        table = {
            "problem": np.repeat(self._labels(groups)["problem"], markers.shape[1]),
            "gene": genes[markers.ravel()],
            "group": side.ravel(),
            **{name: values.ravel() for name, values in columns.items()},
        }
        lead = columns.get("score", columns["weight"])
        order = np.lexsort((-np.abs(lead), columns["weight"] < 0)) + markers.shape[1] * np.arange(len(markers))[:, None]
        return pd.DataFrame(table).iloc[order.ravel()].reset_index(drop=True)
