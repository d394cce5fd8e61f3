"""Set the driver up behind the guards: leaks, the study's design, and the samples' overall level."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..._core.messages import counted
from ..._core.normalize.scale import MIN_GENES
from ..._core.positions import padded
from ..._core.testing.permutations import ALPHA
from ..._store.encoding import attributes
from ..._store.reading.expression import Labelled
from ..._store.reading.inputs import categories
from ..._store.results import result_keys
from ..._store.run import Run
from ...models._classifiers.base import StackedClassifier
from ...models._classifiers.foreign import declared
from ...models._covariates import Covariates
from ...models._identifiers import aliases_of
from ...models._predictor.predictor import Predictor
from ...models._recipe import Recipe
from ...models._seeding import seeded
from ...models._steps.depth import SizeFactorNormalizer
from ...models._validation.driver import Validation
from ...models._validation.folds import CVLike, Folds, Splitter
from ...models._validation.outcome import Classes, Outcome
from ...models._validation.verdict import Verdict, find_verdict
from .._guards import level
from .._guards.design import AUTO, Design, read_design
from .._guards.leaks import find_leaks
from .._guards.outcome_columns import without_outcomes
from .covariates import read_covariates

NPerms = int | Literal["auto"]


@dataclass(frozen=True, kw_only=True)
class Options:
    """What every tool that cross-validates takes from the user."""

    cv: CVLike
    cv_groups: str | None
    n_repeats: int
    allow_leak: bool
    fixed_genes: bool
    n_jobs: int | None
    strata: str | None = None


@dataclass(frozen=True, eq=False)
class Guarded:
    """A validation of the training samples, with what the guards found."""

    run: Run
    data: Labelled
    validation: Validation
    design: Design
    covariates: Covariates | None
    withheld: str | None
    """Why no p-value would be valid."""

    @property
    def labels(self) -> np.ndarray:
        """Those of the training samples."""
        return self.data.labels[self.data.train]

    def folds(self) -> Folds:
        """Split the training samples, and note it if the user's own folds part a patient's samples."""
        folds = self.validation.folds(self.labels)
        if self.validation.splitter.may_split_units:
            self.design.note_split(self.run, folds.train, folds.test)
        return folds

    def annotations(self, rows: np.ndarray) -> pd.DataFrame | None:
        """Give the columns that the recipe and the covariates need, for the masked ones of the data's samples."""
        names = dict.fromkeys([*self.data.recipe.obs_columns, *(self.covariates.levels if self.covariates else ())])
        obs: pd.DataFrame = self.run.adata.obs
        return obs.loc[self.data.in_object(rows), list(names)] if names else None

    def fit(self, **facts: Any) -> Predictor:
        """Fit on all training samples. `facts` are further fields of the Predictor."""
        validation, data = self.validation, self.data
        n_genes = self.run.params.get("n_genes")
        by_size_factors = any(isinstance(step, SizeFactorNormalizer) for _, step in data.recipe.named_steps)
        if by_size_factors and isinstance(n_genes, Integral) and 0 < int(n_genes) < MIN_GENES:
            self.run.remarks.append(
                "New samples need most of the genes, for their size factors. For a panel of the model's own genes, "
                "train with recipe=ec.models.ReferenceGeneNormalizer()."
            )
        model = validation.model._with(**validation.final_settings(self.labels))
        return Predictor._trained(
            model,
            seeded(data.recipe, self.run.seed),
            validation.x,
            self.annotations(data.train),
            self.labels,
            validation.outcome,
            self.covariates,
            validation.splitter.units,
            groupby=self.run.params.get("groupby"),
            applied=data.applied,
            aliases=aliases_of(self.run.adata.var, validation.x.genes),
            **facts,
        )

    def verdict(
        self,
        folds: Folds | None,
        n_perms: NPerms,
        min_strength: float | None = None,
        decision: np.ndarray | None = None,
    ) -> tuple[Verdict, str]:
        """Run the permutation test as `find_verdict` does, unless it would not be valid, and word its outcome."""
        if folds is None:
            return Verdict(), "No verdict: the training samples were not cross-validated."
        if self.withheld:
            return Verdict(), f"No verdict: {self.withheld}."
        labels, strata, validation = self.labels, self.design.strata, self.validation
        verdict = find_verdict(
            validation, labels, folds, n_perms=n_perms, strata=strata, min_strength=min_strength, decision=decision
        )
        classes = replace(self.data, labels=padded(validation.outcome.strata(labels), self.data.train))
        for leveled in level.without_depth(classes) if verdict.p_value <= ALPHA else ():
            validation = replace(validation, x=leveled.x.take(leveled.train), recipe=self._recipe_of(leveled))
            again = find_verdict(validation, labels, folds, n_perms=n_perms, strata=strata, min_strength=min_strength)
            verdict = max(verdict, again, key=lambda found: found.p_value)
            if again.p_value > ALPHA:
                self.run.notes.append(level.NOTE)
                break
        # Left to itself, a test fails on under four permutations only where it has run out of arrangements.
        if n_perms == "auto" and ALPHA < verdict.p_value < 4.5 / (verdict.n + 1):
            self.run.remarks.append("So few arrangements leave this test little power. ec.tl.markers has more.")
        return verdict, _verdict_line(verdict)

    def _recipe_of(self, data: Labelled) -> Recipe:
        return seeded(self.design.for_folds(self.run, data).recipe, self.run.seed)


def guarded(
    run: Run,
    data: Labelled,
    model: StackedClassifier,
    options: Options,
    *,
    outcome: Outcome | None = None,
    covariates: str | Sequence[str] | None = None,
    held_out: bool = True,
) -> Guarded:
    """Check the data for leaks, read their design, and set the driver up on the training samples.

    `held_out` says whether the tool also scores the other samples. The outcome is by default the data's classes.
    """
    outcome, known = outcome or Classes(data.groups), data.labels >= 0
    screened = padded(outcome.for_screening(data.labels[known]), known)
    if not options.fixed_genes:
        data = without_outcomes(run, data, screened)
    tested, n_genes = np.where(data.train, options.cv is not None, held_out & known), model._settings().get("n_genes")
    withheld = None
    if tested.any() and n_genes != 0:
        withheld = find_leaks(
            run,
            data,
            screened,
            stand_ins=[padded(values, known) for values in outcome.stand_ins(data.labels[known])],
            tested=tested,
            train=data.train,
            n_chosen=int(n_genes) if isinstance(n_genes, Integral) else None,
            fixed_genes=options.fixed_genes,
            allow_leak=options.allow_leak,
        ).withheld
    classes = padded(outcome.strata(data.labels[known]), known)
    design = read_design(run, data, classes, data.train, strata=options.strata, cv_groups=options.cv_groups)
    run.notes += _shared_groups(run, data, options.cv_groups)
    if covariates is not None and len(covariates) and not model.takes_covariates:
        raise ValueError("Only model='ridge' takes covariates=. Use that model, or leave the covariates out.")
    coding = read_covariates(run, covariates, data.in_object(data.train), classes[data.train])
    splitter = Splitter(options.cv, run.seed, design.units, options.n_repeats, inferred=design.inferred)
    validation = replace(
        validation_of(run, design.for_folds(run, data), model, splitter, options.n_jobs),
        outcome=outcome,
        splitter=splitter.at_most(declared(model).default_cv, classes[data.train]),
        covariates=None if coding is None else coding.encode(run.adata.obs[data.in_object(data.train)]),
    )
    return Guarded(run, data, validation, design, coding, withheld)


def share_seed(run: Run) -> None:
    """Take the seed of the latest other predictor of the same outcome, so that both have the same folds to compare."""
    for key in reversed(result_keys(run.adata)):
        facts = attributes(run.adata.uns[key])
        same = all(facts["params"].get(name) == value for name, value in run.outcome_columns.items())
        if same and key != run.key and "n_train" in facts and facts["params"].get("rng") is not None:
            run.seed = run.params["rng"] = facts["params"]["rng"]
            return


def validation_of(
    run: Run, data: Labelled, model: StackedClassifier, splitter: Splitter, n_jobs: int | None
) -> Validation:
    """Set the driver up on the training samples and their classes, without any guard."""
    recipe: Recipe = seeded(data.recipe, run.seed)
    return Validation(
        model._for_call(data.groups, run.seed),
        recipe,
        data.x.take(data.train),
        None if data.obs is None else data.obs[data.train],
        Classes(data.groups),
        splitter,
        n_jobs,
        run.params.get("groupby"),
    )


def _shared_groups(run: Run, data: Labelled, name: str | None) -> list[str]:
    if name is None or name == AUTO:
        return []
    units = categories(run.adata, name).codes[data.rows]
    n_shared = int(np.isin(units[~data.train], units[data.train]).sum())
    return [f"training samples share their {name!r} with {counted(n_shared, 'held-out sample')}"] if n_shared else []


def _verdict_line(verdict: Verdict) -> str:
    if not verdict.n:
        return "No verdict: the labels were not permuted (n_perms='auto' would). Confidence is no evidence."
    if not verdict.conclusive:
        return (
            f"No verdict: {verdict.n} label permutations are too few to reach p = {ALPHA} (p = {verdict.p_value:.2g})."
        )
    outcome = "Predicts better than chance" if verdict.p_value <= ALPHA else "NOT shown to predict better than chance"
    return f"{outcome} (p = {verdict.p_value:.2g}, {verdict.n:,} label permutations)."
