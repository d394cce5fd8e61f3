"""What the summary of a prediction says about its checks."""

import numpy as np

from ...._core.messages import counted, listed
from ..frozen import FrozenModel, Model
from .screening import Screened, Screening

REASONS = {
    "missing genes": "too many missing values in the model's genes",
    "missing covariate": "with a covariate that is missing, or of a level that the training samples did not have",
    "other scale": "on another scale than the training data",
    "genes scrambled": "with values that do not fit their genes, as after a mix-up of rows",
    "far from training": "far from every training class (for another lab or platform, see reference=)",
    "unlike its class": "unlike the training samples of the winning class, and perhaps of a class that the model lacks",
}


def check_notes(screening: Screening[Model], screened: Screened, refused: np.ndarray) -> list[str]:
    """Say which genes are absent, who got no call, and what could not be checked."""
    model, notes = screening.model, list(screening.match.notes)
    needed = model._needed_genes
    absent = model.genes[needed[screening.match.positions[needed] < 0]]
    if len(absent):
        notes.append(
            f"Absent: {len(absent):,} of the model's {counted(len(needed), 'gene')} ({listed(absent, 3)}). "
            f"Coverage of its weight: {screened.coverage.max():.0%}."
        )
    if (stretch := screening.coverage.compensation.stretch) > 1:
        notes.append(
            f"The genes that are left count {stretch:.1f} times as much, and probabilities allow for their noise. "
            "A model that is trained on the shared genes (mask_var=) can do better."
        )
    notes += no_calls(refused)
    if n := int(np.sum(screened.in_training == 1)):
        notes.append(f"Recognised {counted(n, 'training sample')} by the values; kept out of the metrics.")
    usable = screened.usable
    blind = {"scale": screened.off_scale, "gene identity": screened.identity, "training samples": screened.in_training}
    limit = {"scale": "" if model._is_published else " (beyond log against linear)"}
    unchecked = [
        name + limit.get(name, "") + ("" if n == usable.sum() else f" for {counted(n, 'sample')}")
        for name, values in blind.items()
        if (n := int(np.isnan(values[usable]).sum())) and name.split()[-1] not in screening.skipped
    ]
    if model._is_published:
        notes.append(f"Not checked, since the model has no training data: {', '.join([*unchecked, 'distance'])}.")
    elif unchecked:
        notes.append(f"Not checked, as these genes and training data cannot tell: {', '.join(unchecked)}.")
    if screening.skipped:
        notes.append(f"Skipped as asked: {', '.join(screening.skipped)}.")
    return notes


def no_calls(refused: np.ndarray) -> list[str]:
    """Count the samples that lost their call to each check."""
    counts = {text: int(np.sum(refused == reason)) for reason, text in REASONS.items()}
    return [f"No call for {counted(n, 'sample')}: {text}." for text, n in counts.items() if n]


def offsets_note(model: FrozenModel) -> str:
    """Say where the offsets come from, and which mix of classes they stand on."""
    cohort = f"a reference cohort of {model.n_reference:,}"
    if model._centers is None:
        return f"Each gene is centred on its {model.center or 'mean'} in {cohort}."
    trained, found = model._centers.shares_, model.reference_shares
    done = f"Adjusted with {'offsets' if model.gains is None else 'gains and offsets'} from {cohort}"
    if found is None or np.allclose(found, trained):
        return f"{done}, which is taken to have the training mix of classes ({model._mix(trained)})."
    return f"{done}, which seems to hold {model._mix(found)}, where training had {model._mix(trained)}."


def changes_note(before: np.ndarray, after: np.ndarray) -> str:
    """Count the calls that the offsets changed. Calls are class numbers, -1 for none."""
    return (
        f"That changed {counted(int(np.sum(before != after)), 'call')}: "
        f"{np.sum((before != after) & (before >= 0) & (after >= 0)):,} to another class, "
        f"{np.sum((before < 0) & (after >= 0)):,} gained, {np.sum((before >= 0) & (after < 0)):,} lost."
    )


def caveats(model: FrozenModel) -> list[str]:
    """Give what every reader of the calls should know, as clauses."""
    found = list(model.notes)
    # Without a column of known classes, as with discovered ones, there are no labels to permute.
    if np.isnan(model.p_value) and (model.groupby is not None or model._cuts_a_score):
        found.append(
            "the model is untested: no label permutations showed that it predicts better than chance, and a model of "
            "noise makes confident calls too"
        )
    return found
