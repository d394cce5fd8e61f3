"""The nearest centroid by correlation."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..._core.kernel.correlations import CORRELATIONS
from ..._core.options import check_choice
from .contract import Classifier
from .linear_form import LinearForm


class CentroidCorrelation(Classifier):
    """Call the class whose centroid a sample correlates with best. It is behind `NearestCentroids.published`."""

    name = "correlation"
    min_strength = 0.0
    state: ClassVar = {"centroids": ("group", "top_k")}
    centroids_: np.ndarray

    def __init__(self, method: str = "spearman") -> None:
        self.method = method

    def decision_function(self, X: Any) -> np.ndarray:
        """Give the correlations (sample, class)."""
        return self.linear_form().decide(self._matrix(X, reset=False).dense())

    def linear_form(self) -> LinearForm:
        """Give the centroids as weights."""
        n_groups, n_genes = self.centroids_.shape
        check_choice("method", self.method, CORRELATIONS)
        return LinearForm(np.arange(n_genes), self.centroids_, np.zeros(n_genes), np.zeros(n_groups), link=self.method)

    def list_markers(self, genes: pd.Index, groups: np.ndarray) -> pd.DataFrame:
        """List each gene under the class that is highest in it, with the range of its centroids as its weight."""
        highest = groups[self.centroids_.argmax(axis=0)]
        return pd.DataFrame({"gene": genes, "group": highest, "weight": np.ptp(self.centroids_, axis=0)})
