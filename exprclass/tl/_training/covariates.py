"""Read ``covariates=`` out of ``obs``, and refuse columns that a model cannot use."""

from collections.abc import Sequence

import numpy as np

from ..._core.messages import counted, listed, spelled
from ..._core.options import as_list
from ..._store.reading.clinical import covariate
from ..._store.run import Run
from ...models._covariates import Covariates


def read_covariates(
    run: Run, names: str | Sequence[str] | None, rows: np.ndarray, classes: np.ndarray
) -> Covariates | None:
    """Learn the coding from the masked samples, whose `classes` no covariate may give away."""
    names = as_list(names)
    if not names:
        return None
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"covariates= names {listed(repeated)} twice.")
    coding = Covariates({name: _levels(run, name, rows) for name in names})
    obs, design = run.adata.obs[rows], np.ones((len(classes), 1))
    for name, own in coding.levels.items():
        terms = Covariates({name: own}).encode(obs)
        known = ~np.isnan(terms).any(axis=1)
        if not known.any() or not np.ptp(terms[known], axis=0).any():
            raise ValueError(f"obs[{name!r}] is constant among the training samples. Take it out of covariates=.")
        if _gives_away(terms[known], classes[known]):
            raise ValueError(f"obs[{name!r}] is the outcome itself, under another name. Take it out of covariates=.")
        centered = np.nan_to_num(terms - terms[known].mean(axis=0))
        design = np.hstack([design, centered / np.abs(centered).max(axis=0)])
        if np.linalg.matrix_rank(design) < design.shape[1]:
            raise ValueError(f"obs[{name!r}] is determined by the other covariates. Take it out of covariates=.")
        if not known.all():
            run.remarks.append(
                f"obs[{name!r}] is missing for {counted(int((~known).sum()), 'training sample')}, and counts as its "
                "mean there. A new sample without it gets no call."
            )
    return coding


def _levels(run: Run, name: str, rows: np.ndarray) -> list[str] | None:
    """Give a column's levels, or None for numbers."""
    values = covariate(run.adata, name, rows)
    return None if isinstance(values, np.ndarray) else [spelled(level) for level in values.categories]


def _gives_away(terms: np.ndarray, classes: np.ndarray) -> bool:
    """Tell whether the values are the classes, or a division of them into a few parts."""
    values = np.unique(terms, axis=0, return_inverse=True)[1].ravel()
    n_values, n_pairs = values.max() + 1, np.unique(np.stack([values, classes]), axis=1).shape[1]
    return bool(n_pairs == n_values and np.ptp(classes) > 0 and 3 * n_values <= len(classes))
