"""Golub's independent set lab by lab, through a frozen model."""

import numpy as np
from anndata import AnnData

import exprclass as ec

TITLE = "Golub 1999: other labs and protocols"


def rows() -> list[tuple[str, str, str, str]]:
    """Give what was measured, the published figure, the obtained one, and any departure from the paper."""
    adata = ec.datasets.golub()
    ec.tl.vote(adata, "diagnosis", train="train", recipe="golub1999", rng=0)
    model, new = ec.get.model(adata, "vote"), adata[~adata.obs["train"]].copy()
    ec.tl.predict(new, model)
    ec.tl.batch_effect(new, "lab", key="predict", recipe="golub1999", rng=0)
    labs = ec.get.result(new, "batch_effect")
    obtained = labs["mean_strength"].to_series().sort_values()
    published = new.obs.groupby("lab", observed=True)["published_strength"].mean()[obtained.index]
    table = [
        ("Independent set, frozen model with all its checks", "29/34 called, 0 wrong", _calls(new), ""),
        (
            f"Mean strength at {', '.join(obtained.index)}",
            ", ".join(f"{mean:.2f}" for mean in published),
            ", ".join(f"{mean:.2f}" for mean in obtained),
            "The published means are those of the authors' strengths for each sample.",
        ),
        (
            "Strength differs between labs, within diagnosis",
            "",
            f"p = {float(labs['p_strength']):.2f}",
            "A permutation test, not in the paper.",
        ),
    ]
    # Nothing is corrected in the initial set, so its model applies to the other labs once their logs are undone.
    adata.obs["source"] = np.where(adata.obs["train"], "initial", adata.obs["lab"])
    ec.pp.recipe(adata, [ec.models.Clip(), ec.models.Log()])
    for name, correct in (("centring", ec.pp.center_batches), ("ComBat", ec.pp.combat)):
        corrected = correct(adata, "source", reference_batch="initial", copy=True)[new.obs_names].copy()
        corrected.X = 10**corrected.X
        ec.tl.predict(corrected, model)
        departure = "Not in the paper. Three of the four labs sent one class, which the correction removes."
        table.append((f"Independent set after {name} by lab", "", _calls(corrected), departure))
    return table


def _calls(adata: AnnData) -> str:
    metrics = ec.get.performance(adata, "predict").loc["held_out"]
    return f"{metrics['n_called']:.0f}/{metrics['n']:.0f} called, {metrics['n_wrong']:.0f} wrong"
