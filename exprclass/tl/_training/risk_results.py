"""What the result of a risk score has in the place of accuracy."""

import numpy as np
import pandas as pd
import xarray as xr

from ..._core.clinical.survival import concordance, merge_near_ties
from ..._core.metrics.estimates import Z_95
from ..._store.reading.clinical import FollowUp, follow_up
from ..._store.run import Run
from ...models._predictor.predictor import Predictor
from ...models._risk.cox import RidgeCox


def tied_follow_up(run: Run, time: str, event: str, rows: np.ndarray) -> FollowUp:
    """Give the follow-up of the masked samples, with times that differ only by rounding made equal."""
    followed = follow_up(run.adata, time, event, rows)
    known = ~np.isnan(followed.time)
    followed.time[known] = merge_near_ties(followed.time[known])
    return followed


def with_follow_up(result: xr.Dataset, model: Predictor, followed: FollowUp) -> xr.Dataset:
    """Add the follow-up, the concordance, and the model's cutoffs and covariates."""
    estimator = model.estimator
    assert isinstance(estimator, RidgeCox)
    scores, roles, found = result["score"].values, result["role"].values, {}
    for role in ("cv", "held_out"):
        own = (roles == role) & ~np.isnan(scores + followed.time)
        found[role] = concordance(followed.time[own], followed.event[own] == 1, scores[own])
    variables = {
        "time": ("sample", followed.time),
        "event": ("sample", followed.event),
        "concordance": found["cv" if "cv" in roles else "held_out"].value,
        "concordance_held_out": found["held_out"].value,
        "concordance_held_out_se": found["held_out"].standard_error,
        "cutoffs": ("cutoff", estimator.cutoffs_),
        "coefficient": ("term", estimator.covariate_weights_),
        "term": np.array(model.covariates.terms if model.covariates else [], dtype=object),
    }
    return result.drop_vars(["truth", "permuted_ranking_score"], errors="ignore").assign(variables)


def new_patients(run: Run, result: xr.Dataset, model: Predictor) -> xr.Dataset:
    """Complete the result of a frozen risk score, with follow-up if ``obs`` has the columns that it was trained on."""
    assert isinstance(model.estimator, RidgeCox)
    names, obs, rows = list(model.estimator.follow_up), run.adata.obs, result["role"].values != "excluded"
    followed = FollowUp(*np.full((2, len(rows)), np.nan))
    if names and set(names) <= set(obs):
        time, event = names
        try:
            followed = tied_follow_up(run, time, event, rows)
        except (ValueError, TypeError) as error:
            run.remarks.append(f"The scores are not set against follow-up: {error}")
        else:
            run.params |= {"time": time, "event": event}
    return with_follow_up(result, model, followed)


def risk_lines(result: xr.Dataset) -> list[str]:
    """Give a line for each role: its concordance, and the patients and events of each risk group."""
    lines, calls, events = [], result["call"].values, result["event"].values
    held_out, se = result["concordance_held_out"].item(), result["concordance_held_out_se"].item()
    limits = f" (95% CI {max(0, held_out - Z_95 * se):.3f} to {min(1, held_out + Z_95 * se):.3f})"
    for role, title, estimate, interval in (
        ("cv", f"Cross-validated ({result.attrs.get('cv')})", result["concordance"].item(), ""),
        ("held_out", "Held out", held_out, limits),
        ("training", "Training samples (not scored)", np.nan, ""),
    ):
        if (own := result["role"].values == role).any():
            parts = [] if np.isnan(estimate) else [f"concordance {estimate:.3f}{interval}"]
            for group in result["group"].values:
                members = events[own & (calls == group)]
                with_event = "" if np.isnan(members).all() else f", {np.nansum(members):,.0f} with the event"
                parts.append(f"{group}: {len(members):,}{with_event}")
            if n_uncalled := int(pd.isna(calls[own]).sum()):
                parts.append(f"no score: {n_uncalled:,}")
            lines.append(f"{title}: {'; '.join(parts)}.")
    return lines
