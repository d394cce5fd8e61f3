"""What a study has not done, as far as its results and history show."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import xarray as xr
from anndata import AnnData

from .. import get
from .._core.messages import listed
from .._store.results import CLUSTERING_TOOLS
from .tables import scored_roles

_TRAINING_TOOLS = ("tl.classify", "tl.vote", "tl.signature", "tl.risk_score")


def not_done(adata: AnnData, results: Mapping[str, xr.Dataset]) -> list[str]:
    """Give a sentence for each step that a careful reader would look for in vain."""
    history = get.history(adata)
    done = set(history["function"])
    tested = {params.get("groupby") for params in history["params"][history["function"] == "tl.validate_classes"]}
    made_by = {key: result.attrs["function"] for key, result in results.items()}
    trained = {key: results[key] for key, function in made_by.items() if function in _TRAINING_TOOLS}
    gaps = {
        "No independent samples tested {}: cross-validation cannot show that a predictor holds in another cohort.": [
            key for key, result in trained.items() if "held_out" not in scored_roles(result)
        ],
        "No permutation test shows that {} predicts better than chance.": [
            key for key, result in results.items() if "role" in result and np.isnan(result["p_value"].item())
        ],
        "The calls of {} were not checked against known outcomes.": [
            key for key, function in made_by.items() if function == "tl.predict" and not scored_roles(results[key])
        ],
        "The genes of {} were ranked, but not tested.": [
            key for key, function in made_by.items() if function == "tl.s2n" and "p_value" not in results[key]
        ],
        "The clusters of {} were not tested, and clustering finds some in any data.": [
            key for key, function in made_by.items() if function in CLUSTERING_TOOLS and key not in tested
        ],
    }
    lines = [text.format(listed(keys, 10)) for text, keys in gaps.items() if keys]
    if trained and not any(result.attrs["params"].get("covariates") for result in trained.values()):
        lines.append(
            "No model had clinical covariates, so it is not shown that the genes add to what the clinic knows."
        )
    with_genes = [result.attrs["params"] for result in trained.values() if result.attrs["params"].get("n_genes") != 0]
    if (most := max(Counter(params.get("groupby") for params in with_genes).values(), default=0)) > 1:
        lines.append(f"No allowance was made for having tried {most} predictors: the best one's score flatters it.")
    if "tl.qc" not in done and done != {"tl.predict"} and adata.n_obs > 1:
        lines.append("The quality of the samples was not checked here.")
    return lines
