"""Assign a second cohort to known classes, and test whether they exist there too."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from ..._core.cluster.merging import ClassTests, Merged
from ..._core.cluster.rotations import SplitTest
from ..._core.matrix import Matrix
from ..._core.messages import counted, listed
from ..._core.positions import padded
from ..._store.reading.expression import Expression
from ..._store.run import Run
from ...models._predictor.predictor import Predictor
from .._predict import Predicted, predicted
from .associations import associations, followed
from .cohort import leveled_values, stand_ins
from .discovered import not_the_same, note_batches
from .discovered_classes import described, portrait


def discover_again(
    run: Run,
    data: Expression,
    model: Predictor,
    test: SplitTest,
    *,
    alpha: float,
    layer: str | None,
    patients: str | None,
    batches: dict[str, np.ndarray],
) -> AnnData | None:
    """Do what `discover` does with ``model=``.

    The decision values are a fixed view of the genes, so rotating them rotates the cohort, and keeps its correlations.
    """
    found = _assigned(run, model, layer, data.rows)
    result, names = found.result.isel(sample=np.flatnonzero(data.rows)), model.groups
    calls, winners = (pd.Index(names).get_indexer(result[name].values) for name in ("call", "winner"))
    # Samples without a call stay in the test: they lie between the classes, so leaving them out would make a gap.
    labels = np.where(result["role"].values == "held_out", winners, -1)
    x = data.preprocessed().x
    labels[stand_ins(run, data, x, patients, labels) != np.arange(len(labels))] = -1
    sizes = np.bincount(labels[labels >= 0], minlength=len(names))
    testable = sizes >= test.min_size
    merged, p_rotation = _tests(result["decision"].values, labels, testable, test, alpha, run.seed)
    by_class = padded(np.fmax.reduce(merged.scores[np.ix_(testable, testable)], axis=1, initial=np.nan), testable)

    leveled = Matrix(leveled_values(data, x), x.samples, x.genes)
    result.update(portrait(leveled, calls, names, data.prepared_scale.log_base))
    result.update(associations(run.adata, data.rows, calls, run.seed))
    result.attrs["follows"] = followed(result)
    note_batches(run, batches, calls)
    confidence = np.where(calls >= 0, result.get("balanced_probability", np.nan), np.nan)
    result.update(
        {
            "confidence": ("sample", confidence),
            "p_value": merged.p_value,
            "p_rotation": p_rotation,
            "n_classes": len(merged.classes),
            "class_p_value": ("group", by_class),
        }
    )
    lines = [*_verdict(result, merged, testable, alpha), *described(result), *found.lines]
    if n_known := int(np.sum(result["role"].values == "training")):
        lines.append(f"The test left out {counted(n_known, 'sample')} that the model was trained on.")
    columns = {"": pd.Categorical.from_codes(calls, pd.Index(names)), "_confidence": confidence}
    return run.store(result, "\n  ".join(lines), obs=columns, model=found.model.to_dataset())


def _assigned(run: Run, model: Predictor, layer: str | None, rows: np.ndarray) -> Predicted:
    """Predict with the cohort as its own reference, or without one if it is too small or of one class."""
    try:
        return predicted(run, model, reference=rows, layer=layer, mask_obs=rows)
    except ValueError:
        pass
    try:
        return predicted(run, model, layer=layer, mask_obs=rows)
    except ValueError as error:
        raise ValueError(
            f"{error} For such options, call ec.tl.predict, and then ec.tl.validate_classes(adata, 'predict')."
        ) from None


def _tests(
    decision: np.ndarray, labels: np.ndarray, testable: np.ndarray, test: SplitTest, alpha: float, seed: int
) -> tuple[Merged, float]:
    """Merge the classes that have no gap between them. Also give the p-value against a Gaussian population."""
    clusters, scores = np.flatnonzero(testable).tolist(), np.full((len(testable),) * 2, np.nan)
    if len(clusters) < 2:
        return Merged((tuple(clusters),), 1.0, scores, np.nan), 1.0
    # What tells of an absent class would only give the null more to search.
    decision = decision[:, testable] - decision[:, testable].mean(axis=1, keepdims=True)
    merged, without_gap = (
        ClassTests(decision, labels, replace(test, require_gap=gap), alpha, seed).merge(clusters)
        for gap in (True, False)
    )
    scores[: len(merged.scores), : len(merged.scores)] = merged.scores
    return merged._replace(scores=scores), without_gap.p_value


def _verdict(result: xr.Dataset, merged: Merged, testable: np.ndarray, alpha: float) -> list[str]:
    names = result["group"].values
    if testable.sum() < 2:
        lines = ["The model's classes are NOT shown to exist here: fewer than two have enough new samples to test."]
    elif len(merged.classes) == 1:
        lines = [f"The model's classes are NOT shown to exist here (p = {merged.p_value:.2g})."]
        if result["p_rotation"] <= alpha:
            lines.append("They differ more than in a Gaussian population, but could be the ends of a continuum.")
    else:
        held = ["+".join(str(names[label]) for label in union) for union in merged.classes]
        how_many = f"All {len(held)}" if len(held) == len(names) > 2 else len(held)
        lines = [f"{how_many} classes exist here too (p = {merged.p_value:.2g}): {listed(held, len(held))}."]
    if not np.isnan(merged.detectable):
        lines.append(f"Joined classes are not shown to differ. {not_the_same(merged.detectable)}")
    if not testable.all():
        lines.append(f"Too few samples to test: {listed(names[~testable])}.")
    return lines
