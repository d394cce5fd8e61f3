"""Read a study's design: the batches that follow the classes, and the samples that come from one patient."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from math import log
from typing import TypeVar

import numpy as np
import pandas as pd

from ..._core.design.confounding import association_p, batch_accuracy, correction_of, shared_variance
from ..._core.design.preview import preview
from ..._core.design.twins import FEWEST_PATIENTS, MOST_SAMPLES, joined, twin_groups, without_tight_groups
from ..._core.messages import counted, listed
from ..._core.testing.permutations import Permutations, crossed, log_arrangements
from ..._store.reading.expression import Expression
from ..._store.reading.inputs import categories, level_codes
from ..._store.run import Run
from ...models._recipe import Recipe
from .design_columns import batch_names, corrections, patient_names
from .recenter import Recenter

AUTO = "auto"
FEWEST_ARRANGEMENTS = 1000
# Needless strata cost little power, and missed ones give false findings, so weak evidence is enough.
_CONFOUNDED_P = 0.15
_MOST_SHARED = 0.8

Data = TypeVar("Data", bound=Expression)


@dataclass(frozen=True, eq=False)
class Design:
    """What tests and folds must respect. `strata` and `units` are codes along the training samples."""

    strata: np.ndarray | None = None
    """Labels are permuted within these."""
    units: np.ndarray | None = None
    """Patients: their samples stay in one fold, and are permuted together."""
    inferred: bool = False
    """Whether the user did not name the units. Folds that the user gives may then split them."""
    strata_names: tuple[str, ...] = ()
    batch_accuracy: float = np.nan
    """The leave-one-out accuracy of the confounded batches alone. NaN if there are none."""
    removed: tuple[str, ...] = ()
    """Confounded batch columns whose effects were removed from the values beforehand."""

    def permutations(self, labels: np.ndarray, n_perms: int, seed: int) -> Permutations:
        """Relabel the training samples in the ways that the design allows."""
        return Permutations(labels, n_perms, seed, self.strata, self.units)

    def for_folds(self, run: Run, data: Data) -> Data:
        """Give the data as cross-validation must see it. The final model takes the recipe of `data` itself."""
        names = [name for name in self.removed if name not in data.recipe.obs_columns]
        if not names:
            return data
        run.remarks.append(f"The batches in {_columns(names)} were removed beforehand, so each fold centres them anew.")
        recipe = Recipe([*data.recipe.steps, *map(Recenter, names)], data.recipe.rank_after)
        obs = pd.DataFrame({name: run.adata.obs[name][data.rows] for name in recipe.obs_columns})
        return replace(data, recipe=recipe, obs=obs)

    def note_split(self, run: Run, train: np.ndarray, test: np.ndarray) -> None:
        """Note it if the user's own folds, each (fold, training sample), put a unit on both sides."""
        if self.units is None:
            return
        split = np.zeros(len(self.units), dtype=bool)
        for trained, tested in zip(train, test, strict=True):
            split |= tested & np.isin(self.units, self.units[trained])
        if split.any():
            run.notes.append(
                f"the folds test {counted(int(split.sum()), 'sample')} on a model trained with a twin or another "
                "sample of the same patient, so the metrics are optimistic"
            )


def read_design(
    run: Run,
    data: Expression,
    labels: np.ndarray,
    train: np.ndarray | None = None,
    *,
    strata: str | None = AUTO,
    cv_groups: str | None = AUTO,
    adjusted: Collection[str] = (),
    units_parameter: str = "cv_groups",
    permutes: bool = True,
    tests: bool = True,
) -> Design:
    """Resolve `strata` and `cv_groups`, and tell the run what "auto" found.

    `labels` are class codes along the samples of `data`, and `train` masks those that are tested: by default all.
    Columns that the analysis has `adjusted` for need no warning. A tool that never `permutes` also gets the strata
    that allow few arrangements, and says itself what it does with them. One that `tests` nothing gets only a warning.
    """
    cv_groups = None if cv_groups == AUTO and not tests else cv_groups
    train = np.ones(len(labels), dtype=bool) if train is None else train
    rows = data.in_object(train)
    if cv_groups == AUTO:
        units = _infer_units(run, data, labels, train, adjusted, units_parameter)
    else:
        units = level_codes(run.adata, cv_groups, rows, units_parameter)
    labels = labels[train]
    named = [] if strata is None or strata == AUTO else [strata]
    given = level_codes(run.adata, strata, rows, "strata") if named else None
    candidates = [name for name in dict.fromkeys([*batch_names(run.adata), *named]) if name not in adjusted]
    confounded = confounded_batches(run, candidates, rows, labels)
    recorded = {step.batch for step in corrections(run.adata) if step.layer == run.params.get("layer")}
    removed = tuple(
        name
        for name, codes in confounded.items()
        if name in recorded or correction_of(preview(data.x).values[train], codes, labels) != "none"
    )
    accuracies = [batch_accuracy(codes, labels) for name, codes in confounded.items() if strata in (AUTO, name)]
    design = Design(given, units, cv_groups == AUTO, tuple(named), max(accuracies, default=np.nan), removed)
    if strata != AUTO:
        return design
    if not tests:
        run.notes += [f"obs[{name!r}] follows the classes, so the scores may show its effect" for name in confounded]
        return design
    return _with_strata(run, design, confounded, labels, permutes)


def confounded_batches(run: Run, names: list[str], rows: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """Give the codes of the columns that follow the labels of the masked samples, closest first.

    Samples without a batch count as one more.
    """
    columns = {name: categories(run.adata, name).codes[rows].astype(int) + 1 for name in names}
    p_values = {name: association_p(codes, labels) for name, codes in columns.items()}
    closest = sorted(columns, key=p_values.__getitem__)
    return {name: columns[name] for name in closest if p_values[name] < _CONFOUNDED_P and name != _outcome(run)}


def _outcome(run: Run) -> str | None:
    return run.params.get("groupby")


def _with_strata(
    run: Run, design: Design, confounded: dict[str, np.ndarray], labels: np.ndarray, permutes: bool
) -> Design:
    """Cross the confounded columns into strata, as far as that leaves something to test."""
    for name, codes in confounded.items():
        strata = codes if design.strata is None else crossed(design.strata, codes)
        alone = f"alone predicts {batch_accuracy(codes, labels):.0%} of the samples"
        adjustable = not permutes and shared_variance(strata, labels) < _MOST_SHARED
        if not adjustable and log_arrangements(labels, strata, design.units) < log(FEWEST_ARRANGEMENTS - 0.5):
            run.notes.append(f"class and batch cannot be told apart: obs[{name!r}] {alone}, and the test ignores it")
            if design.strata is None:
                # Strata of a lesser column would cost power, and the result could still be this one's effect.
                break
            continue
        design = replace(design, strata=strata, strata_names=(*design.strata_names, name))
        treated = " Labels are permuted within it (strata=None turns that off)." if permutes else ""
        run.remarks.append(f"obs[{name!r}] follows the classes, and {alone}.{treated}")
    return design


def _infer_units(
    run: Run, data: Expression, labels: np.ndarray, train: np.ndarray, adjusted: Collection[str], parameter: str
) -> np.ndarray | None:
    """Join the samples that share a patient column's value, or that are twins. None if no training samples are."""
    columns = {name: categories(run.adata, name).codes[data.rows] for name in patient_names(run.adata)}
    columns = {name: codes for name, codes in columns.items() if name != _outcome(run) and _holds_patients(codes)}
    named = joined(*columns.values()) if columns else np.arange(len(labels))
    if len(labels) > MOST_SAMPLES:
        run.remarks.append(f"Near-identical samples were not looked for: there are over {MOST_SAMPLES:,} samples.")
    twins = twin_groups(preview(data.x).logs)
    if _repeated(twins).any():
        factors = [name for name in adjusted if run.adata.obs[name].dtype.kind not in "iuf"]
        conditions = [categories(run.adata, name).codes[data.rows] for name in (*batch_names(run.adata), *factors)]
        twins = without_tight_groups(twins, labels, train, conditions)
    if not columns and not _repeated(twins).any():
        return None
    units = joined(named, twins)
    if n_shared := int(np.isin(units[~train], units[train]).sum()):
        run.notes.append(f"training samples include a twin or the patient of {counted(n_shared, 'held-out sample')}")
    if not _repeated(units[train]).any():
        return None
    sources = [f"share {_columns(list(columns))}"] if _repeated(named[train]).any() else []
    if len(np.unique(units[train])) < len(np.unique(named[train])):
        alike = np.flatnonzero(train)[_repeated(twins[train])]
        alike = alike[np.argsort(twins[alike], kind="stable")]
        sources.append(f"are nearly identical ({listed(data.x.samples[alike], 4)})")
    run.remarks.append(
        f"Samples that {' or '.join(sources)} come from one patient: {len(np.unique(units[train])):,} patients in "
        f"{train.sum():,} samples ({parameter}=None turns that off)."
    )
    return units[train]


def _holds_patients(codes: np.ndarray) -> bool:
    """Tell a column of repeated patients from one such as patient or control."""
    known = codes[codes >= 0]
    return FEWEST_PATIENTS <= len(np.unique(known)) < len(known)


def _repeated(codes: np.ndarray) -> np.ndarray:
    return np.bincount(codes)[codes] > 1


def _columns(names: list[str]) -> str:
    return " and ".join(f"obs[{name!r}]" for name in names)
