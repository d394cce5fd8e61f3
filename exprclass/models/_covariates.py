"""Clinical columns as the terms of a model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._core.messages import listed, spelled


@dataclass(frozen=True)
class Covariates:
    """How columns of ``obs`` become numbers: a numeric one as it is, any other as 0 or 1 for each later level."""

    levels: Mapping[str, list[str] | None]
    """By column; None for a numeric one."""

    @property
    def terms(self) -> list[str]:
        """Name the columns of `encode`."""
        return [
            term
            for name, levels in self.levels.items()
            for term in ([name] if levels is None else [f"{name}={level}" for level in levels[1:]])
        ]

    def encode(self, obs: pd.DataFrame | None) -> np.ndarray:
        """Give (sample, term). A missing value, or a level that training did not have, is NaN."""
        if obs is None or (absent := [name for name in self.levels if name not in obs]):
            raise KeyError(
                f"The model needs the covariates {listed(self.levels if obs is None else absent)}. Add those columns "
                "to obs, or give them as obs= with a plain table."
            )
        return np.hstack([_terms(obs[name], levels) for name, levels in self.levels.items()])


def _terms(column: pd.Series, levels: list[str] | None) -> np.ndarray:
    if levels is None:
        values = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float)
        return np.where(np.isfinite(values), values, np.nan)[:, None]
    codes = pd.Index(levels).get_indexer([None if pd.isna(value) else spelled(value) for value in column])[:, None]
    return np.where(codes < 0, np.nan, codes == np.arange(1, len(levels)))
