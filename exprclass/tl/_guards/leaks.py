"""Find out, from an object's records and from its values, whether the outcome has leaked into what is tested."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..._core.design.confounding import correction_of
from ..._core.design.picking import PANEL_GENES, association
from ..._core.design.preview import preview
from ..._core.matrix import Matrix
from ..._core.messages import counted
from ..._store.reading.expression import Expression
from ..._store.reading.inputs import stored_values
from ..._store.run import Run
from .design import confounded_batches
from .design_columns import batch_names, corrections
from .leak_records import clustering_behind, picked_by, tells_classes

OUTSIDE = "genes chosen outside the folds"
_TESTS_OF_CLUSTERS = ("tl.validate_classes", "tl.discover")
_IF_FIXED = "If they were fixed before these samples' outcomes were seen, say so with fixed_genes=True"


@dataclass(frozen=True)
class Leaks:
    """What stands against a result. Each text is a clause without a full stop."""

    notes: tuple[str, ...] = ()
    """Caveats, which the run has been told. They belong with the model too."""
    withheld: str | None = None
    """Why no verdict or p-value may be given, and how to get a valid one."""

    def __or__(self, other: "Leaks") -> "Leaks":
        return Leaks(self.notes + other.notes, self.withheld or other.withheld)


def find_leaks(
    run: Run,
    data: Expression,
    outcome: np.ndarray,
    *,
    stand_ins: Sequence[np.ndarray] = (),
    tested: np.ndarray | None = None,
    train: np.ndarray | None = None,
    n_chosen: int | None = None,
    fixed_genes: bool = False,
    allow_leak: bool = False,
    predicts: bool = True,
    adjusted: Collection[str] = (),
) -> Leaks:
    """Look for leaks, and add the notes to the run. A tool that `predicts` refuses those that are on record.

    `outcome` holds class codes (-1 for none), or numbers as floats, along the samples of `data`. `tested` masks those
    whose outcome is scored, and `train` those that are learned from: by default all. `n_chosen` is the number of genes
    that the model chooses itself. A batch that the analysis has `adjusted` for cannot leak by its correction.
    `stand_ins` are simpler forms of the outcome, by which genes may have been picked instead.
    """
    known = is_known(outcome)
    tested = known if tested is None else tested & known
    if not tested.any():
        return Leaks()
    train = known if train is None else train & known
    check = _Check(run, data, outcome, stand_ins, tested, train, predicts, allow_leak)
    leaks = check.clusters() | check.corrected_values(adjusted) | check.picked_genes(n_chosen, fixed_genes)
    run.notes += leaks.notes
    return leaks


def is_known(outcome: np.ndarray) -> np.ndarray:
    """Mask the samples that have a class code or a number."""
    return ~np.isnan(outcome) if outcome.dtype.kind == "f" else outcome >= 0


def class_in_combat(run: Run) -> str | None:
    """Name the covariate by which ComBat let the classes into this layer's values, or into those that it copies."""
    layer = run.params.get("layer")
    for correction in corrections(run.adata):
        name = next((name for name in correction.covariates if tells_classes(run, name)), None)
        if name is not None and (correction.layer == layer or _same_values(run, correction.layer, layer)):
            return name
    return None


@dataclass(frozen=True, eq=False)
class _Check:
    run: Run
    data: Expression
    outcome: np.ndarray
    stand_ins: Sequence[np.ndarray]
    tested: np.ndarray
    train: np.ndarray
    predicts: bool
    allow_leak: bool

    def clusters(self) -> Leaks:
        if self.run.function in _TESTS_OF_CLUSTERS or (source := clustering_behind(self.run)) is None:
            return Leaks()
        return Leaks(
            ("the classes are clusters of these same values, which tell them apart even in noise",),
            f"the classes {source}, and clusters always differ in the values that made them. "
            f"ec.tl.validate_classes(adata, {self.run.params['groupby']!r}) tests whether they are real",
        )

    def corrected_values(self, adjusted: Collection[str]) -> Leaks:
        if self.outcome.dtype.kind == "f" or self.run.params.get("groupby") is None:
            return Leaks()
        note = "values corrected with the classes as a covariate, so the results are optimistic"
        uncorrected = "Take an object or a layer with the uncorrected values, and "
        if self.predicts and (covariate := class_in_combat(self.run)) is not None:
            corrected = next(step.batch for step in corrections(self.run.adata) if covariate in step.covariates)
            self._refuse(
                f"These values were corrected by ComBat with {covariate!r} as a covariate, so each sample's class has "
                f"leaked into its own values, and predicting {self.run.params['groupby']!r} from them would flatter "
                f"even noise. {uncorrected}correct inside the folds: recipe=[ec.models.ComBat({corrected!r})]."
            )
            return Leaks((note,))
        if (batch := self._batch_removed_within_classes()) is None or batch in adjusted:
            return Leaks()
        advice = (
            f"{uncorrected}correct inside the folds: recipe=[ec.models.ComBat({batch!r})]"
            if self.predicts
            else f"{uncorrected}adjust in the test: ec.tl.markers(..., covariates={batch!r})"
        )
        reason = (
            f"within each class the batches of obs[{batch!r}] differ less than chance allows, as after a correction "
            f"with the classes as a covariate, which makes even noise follow them. {advice}"
        )
        return Leaks((note,), None if self.allow_leak else reason)

    def picked_genes(self, n_chosen: int | None, fixed_genes: bool) -> Leaks:
        genes = self.data.chosen_genes
        these = f"these {counted(len(genes), 'gene')}" if len(genes) > 1 else "the values of this gene"
        all_genes = "Pass all genes" + (", and let n_genes= choose inside each fold" if self.predicts else "")
        sources = dict(picked_by(self.run, genes))
        tested = self.data.in_object(self.tested)
        if source := next((name for name, used in sources.items() if (used & tested).any()), None):
            if not self.predicts:
                reason = f"{these} are the top of {source}, which ranked them on the same samples. {all_genes}"
                return Leaks((f"genes picked by {source} on the same samples, so their scores are inflated",), reason)
            self._refuse(
                f"{these.capitalize()} are the top of {source}, which ranked them with the outcomes of the very "
                f"samples to be tested, so that even noise would look predictable. {all_genes}. If the genes were "
                "ranked on the training samples alone, score only the others: ec.tl.classify(..., train=..., cv=None)."
            )
            return Leaks((f"{OUTSIDE}, by {source} on the tested samples, so the metrics are optimistic",))
        if fixed_genes:
            self.run.remarks.append("The genes were fixed beforehand, as fixed_genes=True states.")
            return Leaks()
        if self._look_picked(n_chosen):
            note = "the genes look picked by the outcome, which would make the results optimistic"
            reason = f"{these} look picked by the outcome, which lets even noise pass. {all_genes}. {_IF_FIXED}"
            return Leaks((f"{OUTSIDE}: {note}" if self.predicts else note,), None if self.allow_leak else reason)
        chosen = sources or self.run.params.get("mask_var") is not None or len(genes) <= 2 * (n_chosen or PANEL_GENES)
        if chosen and self.predicts:
            return Leaks((f"{OUTSIDE}: the metrics hold only if the tested samples had no part in that choice",))
        return Leaks()

    def _look_picked(self, n_chosen: int | None) -> bool:
        is_panel = len(self.data.chosen_genes) <= max(PANEL_GENES, 2 * (n_chosen or 0))
        for values, outcome in self._views():
            found = association(values, outcome)
            if found.piled_up or (found.none_unrelated and self.predicts):
                return True
            if (found.none_unrelated or (is_panel and found.mostly_significant)) and not found.beyond_picking:
                return True
        return False

    def _views(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the values on each scale, and in each set of samples, on which genes may have been picked."""
        x, genes = self.data.x, self.data.chosen_genes
        seen = preview(x if len(genes) == x.shape[1] else x.take(columns=x.genes.isin(genes)))
        scales = [seen.values] if seen.logs is seen.values else list(seen)
        if self.data.scale.kind == "log_counts" and seen.values.size:
            scales.append(seen.values - preview(x).values.mean(axis=1, keepdims=True))
        own, everyone = self.train & self.tested, self.train | self.tested
        for rows in [everyone] if (own == everyone).all() or not own.any() else [everyone, own]:
            for values in scales:
                for outcome in (self.outcome, *self.stand_ins):
                    yield (values, outcome) if rows.all() else (values[rows], outcome[rows])

    def _batch_removed_within_classes(self) -> str | None:
        rows = self.train | self.tested
        labels = self.outcome[rows]
        confounded = confounded_batches(self.run, batch_names(self.run.adata), self.data.in_object(rows), labels)
        for name, batches in confounded.items():
            if correction_of(preview(self.data.x).values[rows], batches, labels) == "with classes":
                return name
        return None

    def _refuse(self, message: str) -> None:
        if not self.allow_leak:
            offered = "allow_leak" in self.run.params
            raise ValueError(
                message + (" allow_leak=True goes on regardless, and marks the result." if offered else "")
            )


def _same_values(run: Run, first: str | None, second: str | None) -> bool:
    """Tell whether two layers start with the same sample, as copies do."""
    adata = run.adata
    if (adata.X if first is None else adata.layers.get(first)) is None:
        return False
    row = np.arange(adata.n_obs) == 0
    one, other = (Matrix.of(stored_values(adata, layer), rows=row).dense() for layer in (first, second))
    return bool(np.allclose(one, other, rtol=1e-6, equal_nan=True))
