"""What describes discovered classes: a predictor of them, each sample's confidence, markers and a map."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from ..._core.cluster.separation import Components
from ..._core.kernel.class_scores import ClassScorer
from ..._core.kernel.coordinates import most_variable
from ..._core.kernel.scores import S2N
from ..._core.matrix import Matrix
from ..._core.messages import counted, listed
from ..._core.positions import padded
from ..._store.reading.expression import Expression, Labelled
from ..._store.run import Run
from ...models._classifiers.ridge import Ridge
from ...models._predictor.predictor import Predictor
from ...models._validation.calibration import fit_calibration
from ...models._validation.folds import Splitter
from .._guards.design import Design
from .._training.guarded import Guarded, validation_of

_FOLDS = 10
_MAX_ERROR = 0.1
_SHOWN_A_CLASS, _SHOWN_OF_ONE = 25, 50
_NAMED_MARKERS, _NAMED_COLUMNS, _NAMED_CLASSES = 3, 5, 12
_DOUBTFUL = 0.8


def class_predictor(
    run: Run, data: Expression, labels: np.ndarray, names: np.ndarray, units: np.ndarray, n_jobs: int | None
) -> tuple[Predictor, np.ndarray]:
    """Fit ridge regression to the classes. Also give probabilities (sample, class) from folds that keep units whole."""
    train = labels >= 0
    classes = Labelled(**vars(data), labels=labels, groups=names, dtype=pd.CategoricalDtype(names), train=train)
    labels, units = labels[train], units[train]
    splitter = Splitter("auto", run.seed, units if len(np.unique(units)) < len(units) else None)
    validation = validation_of(run, classes, Ridge(), splitter.at_most(_FOLDS, labels), n_jobs)
    decision = validation.decide(labels[None], validation.folds(labels)).decision
    calibration = fit_calibration(decision, labels, max_error=_MAX_ERROR, recenter=True)
    model = Guarded(run, classes, validation, Design(), None, None).fit(
        min_strength=0.0, max_error=_MAX_ERROR, calibration=calibration
    )
    notes = [f"where they were discovered, {note}" for note in run.notes]
    return replace(model, notes=notes), padded(calibration.balanced(decision)[0], train)


def portrait(x: Matrix, labels: np.ndarray, names: np.ndarray, log_base: float) -> xr.Dataset:
    """Score each gene for each class, and keep what a plot shows: the best markers, and two principal components."""
    values, known = x.dense(), labels >= 0
    present = np.unique(labels[known])
    mapped = known if known.any() else ~known
    scores, changes = np.full((2, len(names), x.shape[1]), np.nan)
    if len(present) > 1:
        scorer = ClassScorer(x.take(known), len(present), S2N)
        score, moments = scorer.observe(np.searchsorted(present, labels[known]))
        change = (moments.mean[:, 0] - moments.mean[:, 1]) * np.log2(log_base)
        scores[present], changes[present] = (np.vstack([v, -v]) if len(v) == 1 else v for v in (score, change))
        best = np.nanargmax(scores, axis=0)
        ranked = (np.argsort(-scores[label], kind="stable") for label in present)
        shown = np.concatenate(
            [genes[best[genes] == label][:_SHOWN_A_CLASS] for label, genes in zip(present, ranked, strict=True)]
        )
    else:
        shown = most_variable(values, _SHOWN_OF_ONE)
    components = Components.of(values[mapped])
    variances = components.variances[:2]
    places = np.zeros((mapped.sum(), 2))
    places[:, : len(variances)] = components.scores[:, :2] * np.sqrt(variances)
    shares = np.append(variances / (components.variances.sum() or 1), [0, 0])[:2]
    genes = x.genes.to_numpy(dtype=object)
    return xr.Dataset(
        {
            "score": (("gene", "group"), scores.T),
            "log_fold_change": (("gene", "group"), changes.T),
            "label": ("sample", labels),
            "size": ("group", np.bincount(labels[known], minlength=len(names))),
            "expression": (("sample", "shown"), values[:, shown].astype(np.float32)),
            "marks": ("shown", np.nan_to_num(scores[:, shown], nan=-np.inf).argmax(axis=0)),
            "coordinates": (("sample", "component"), padded(places, mapped)),
            "variance_share": ("component", shares),
        },
        {
            "sample": x.samples.to_numpy(dtype=object),
            "gene": genes,
            "group": names,
            "shown": genes[shown],
            "component": [1, 2],
        },
    )


def described(result: xr.Dataset) -> list[str]:
    """Give a summary's lines on each class, on doubtful samples, and on the columns that the classes follow."""
    if np.count_nonzero(result["size"].values) < 2:
        return []
    lines = []
    for label, (name, size) in enumerate(
        zip(result["group"].values[:_NAMED_CLASSES], result["size"].values, strict=False)
    ):
        markers = result["shown"].values[result["marks"].values == label][:_NAMED_MARKERS]
        lines.append(f"{name}: {counted(size, 'sample')}" + (f", high in {listed(markers)}." if len(markers) else "."))
    if len(doubtful := result["sample"].values[result["confidence"].values < _DOUBTFUL]):
        lines.append(f"Confidence is under {_DOUBTFUL} for {counted(len(doubtful), 'sample')}: {listed(doubtful)}.")
    if follows := list(result.attrs["follows"].items()):
        columns = ", ".join(f"obs[{name!r}] ({strength:.2f})" for name, strength in follows[:_NAMED_COLUMNS])
        more = f" and {len(follows) - _NAMED_COLUMNS} more" if len(follows) > _NAMED_COLUMNS else ""
        lines.append(f"The classes follow {columns}{more}; 1 would be a perfect match.")
    elif result.sizes["column"]:
        lines.append("The classes follow no column of obs.")
    return lines
