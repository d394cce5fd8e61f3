"""Turn follow-up into classes."""

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._core.clinical.survival import event_by
from .._store.docs import documented
from .._store.reading.clinical import follow_up, horizons
from .._store.reading.inputs import Mask, mask
from .._store.run import Run


@documented
def outcome_at(
    adata: AnnData,
    at: float = 5,
    *,
    time: str = "time",
    event: str = "event",
    mask_obs: Mask = None,
    key_added: str = "outcome_at",
    copy: bool = False,
) -> AnnData | None:
    """Label each patient by whether the event had happened at a horizon, to train a predictor on.

    An event up to and at the horizon is "poor". Reaching the horizon without one is "good", whatever happens later.
    A patient censored earlier stays unlabelled: the outcome is unknown.

    Parameters
    ----------
    at
        The horizon, in the unit of `time`.
    time
        The column of ``obs`` with the time to the event, or to the end of follow-up.
    event
        The column of ``obs`` that says whether the event happened: yes/no, True/False or 1/0.

    Returns
    -------
    Writes ``obs[key_added]`` ("good", "poor" or missing), and a result with `outcome` by sample.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> ec.pp.outcome_at(adata, 5, time="time", event="event", key_added="outcome")
    >>> list(adata.obs["outcome"].cat.categories)
    ['good', 'poor']
    """
    run = Run("pp.outcome_at", locals())
    if np.ndim(at):
        raise ValueError(f"at={at!r} must be one time. Call this once for each horizon, with its own key_added=.")
    (horizon,) = horizons(at)
    times, events = follow_up(adata, time, event, mask(adata, mask_obs, "mask_obs"))
    codes = event_by(times, events, horizon)
    if not (codes == 0).any():
        raise ValueError(
            f"No patient reaches at={at:g} without the event: obs[{time!r}] ends at {np.nanmax(times):g}. "
            "Give an earlier horizon, in the unit of that column."
        )
    outcome = pd.Categorical.from_codes(codes, pd.Index(["good", "poor"]))
    unknown = np.isnan(times)
    summary = (
        f"At {time} = {at:g}: {(codes == 0).sum():,} good, {(codes == 1).sum():,} poor. Unlabelled: "
        f"{((codes < 0) & ~unknown).sum():,} censored earlier, {unknown.sum():,} masked or without follow-up."
    )
    dataset = xr.Dataset(
        {"outcome": ("sample", np.asarray(outcome, object))}, {"sample": adata.obs_names.to_numpy(object)}
    )
    return run.store(dataset, summary, obs={"": outcome})
