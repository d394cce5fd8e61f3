"""Which discovered classes are real."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._core.cluster.merging import Classes, ClassTests, class_labels
from .._core.cluster.rotations import MIN_SIZE
from .._core.kernel.training_sets import STRATEGIES
from .._core.messages import counted, listed
from .._core.options import check_choice, check_count, check_counts
from .._store.docs import documented
from .._store.reading.expression import Labelled, labelled
from .._store.reading.inputs import Mask, column
from .._store.run import Run, SeedLike
from ..models._classifiers.voting import WeightedVoting
from ..models._recipe import RecipeLike
from ..models._validation.folds import CVLike, Splitter
from ..models._validation.random_classes import PairStrengths, pair_strengths
from ._discovery.cohort import at_one_depth, leveled_values, stand_ins
from ._discovery.discovered import batch_columns, clustering_options, not_the_same, note_batches, split_test
from ._guards.leaks import find_leaks
from ._training.guarded import validation_of

GENE_COUNTS = (10, 20, 50, 100)
MAX_CLASSES = 30
_LISTED_PAIRS = 10
_DIMS = {
    **dict.fromkeys(("accuracy", "strength_by_count"), ("pair", "n_genes")),
    **dict.fromkeys(("random_strength", "random_held_out_strength"), ("pair", "draw")),
    **dict.fromkeys(("strength", "side", "position"), ("pair", "sample")),
}


@documented
def validate_classes(
    adata: AnnData,
    groupby: str,
    *,
    train: Mask = None,
    alpha: float = 0.05,
    require_gap: bool = True,
    n_rotations: int = 1000,
    n_perms: int = 100,
    n_genes: int | Sequence[int] | None = None,
    strategy: Literal["all_pairs", "one_vs_all"] = "all_pairs",
    min_size: int | None = None,
    batch: str | Sequence[str] | None = None,
    patients: str | None = "auto",
    recipe: RecipeLike = None,
    cv: CVLike = "auto",
    groups: Sequence[Any] | None = None,
    layer: str | None = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    key_added: str = "validate_classes",
    rng: SeedLike = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Test the clusters of any clustering, and merge those that cannot be told apart.

    The test is that of :func:`discover`, held to splits that keep each cluster whole: clusters stay apart if they
    part more cleanly than pieces of one population with the same gene covariance. Golub's test is reported too: how
    strongly weighted voting predicts them, beside random classes. It passes clusters cut from structureless data, so
    it decides nothing.

    If an exprclass tool made the clusters, `recipe`, `layer`, `train` and `mask_obs` are by default its own.

    Parameters
    ----------
    groupby
        The column of ``obs`` that holds the clusters.
    train
        The samples that were clustered. The others are an independent set, on which strengths are measured too.
    alpha
        The level of the test.
    require_gap
        Also merge classes that could be the two ends of an even gradient.
    n_rotations
        Rotations of sample space for each test. With 0, nothing is tested or merged.
    n_perms
        Random classes of the same sizes for each pair, cross-validated like the real ones.
    n_genes
        The gene counts to try: by default 10, 20, 50 and 100. Real and random classes each take their most accurate.
    strategy
        Report on ``"all_pairs"`` or, with ``"one_vs_all"``, on each class against the rest. Merging goes by pairs.
    min_size
        Smaller clusters are set aside, and their samples get no class. By default 4.
    batch
        Columns of ``obs`` that the classes should not follow; the summary says if they do. By default those with
        names like batch, lab or plate.
    patients
        As in :func:`discover`.

    Returns
    -------
    None, or the copy. Writes the classes after merging, named like ``"0+3"``, to ``obs[key]``, and ``uns[key]``. The
    result has `p_value` (above `alpha`, there is one class) and `n_classes`; `size` and `merged_into` by `group`; and
    by `pair`: `merge_score`, the adjusted p-value (up to `alpha`, the two are in different classes); `p_rotation`
    and, if that passes, `p_gap`, for the two on their own against a Gaussian and against a gradient;
    `median_strength`, `p_random` and each draw's `random_strength`; the same for the independent set, as
    `held_out_strength`, `p_random_held_out` and `random_held_out_strength`; `accuracy` and `strength_by_count` by
    `n_genes`, and `best_n_genes`; and by sample, `strength`, `side` and `position` along the pair's markers.

    References
    ----------
    Golub et al. (1999), Molecular classification of cancer: class discovery and class prediction by gene expression
    monitoring. Science 286, 531-537.

    Langsrud (2005). Rotation tests. Statistics and Computing 15, 53-60.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_samples=40, effect=3)
    >>> ec.tl.som(adata, grid=(2, 2), rng=0)
    >>> ec.tl.validate_classes(adata, "som", rng=0)
    >>> adata.obs["validate_classes"].nunique()
    2
    """
    run = Run("tl.validate_classes", locals())
    check_choice("strategy", strategy, STRATEGIES)
    n_perms = check_count("n_perms", n_perms, 0)
    test = split_test(n_rotations, alpha, MIN_SIZE if min_size is None else min_size, n_jobs, require_gap=require_gap)
    column(adata, groupby)
    given: dict[str, Any] = {"recipe": recipe, "layer": layer, "train": train, "mask_obs": mask_obs}
    inherited = {name: value for name, value in clustering_options(adata, groupby).items() if given[name] is None}
    data = labelled(
        adata,
        groupby,
        run=run,
        groups=groups,
        mask_var=mask_var,
        predict=True,
        min_size=1,
        needs="logs",
        **given | inherited,
    )
    batches = {name: codes[data.rows] for name, codes in batch_columns(adata, batch).items()}
    labels = np.where(data.train, data.labels, -1)
    sizes = np.bincount(labels[data.train])
    validation = validation_of(run, data, WeightedVoting(), Splitter(cv, run.seed), n_jobs)
    if data.recipe.uses_labels or cv is None:
        raise ValueError("Testing classes needs folds (cv=), and a recipe that does not learn from the classes.")
    x = (at_one_depth(run, data, labels) or data).preprocessed(data.train).x
    tested = np.where(stand_ins(run, data, x, patients, labels) == np.arange(len(labels)), labels, -1)
    clusters = _testable(np.bincount(tested[tested >= 0]), test.min_size, groupby)
    counts = _gene_counts(n_genes, x.shape[1])
    find_leaks(run, data, labels, n_chosen=max(counts))

    pairs = _comparisons(clusters, strategy)
    sides = [class_labels(labels, pair) for pair in pairs]
    strengths = [pair_strengths(validation, data.x, data.obs, side, ~data.train, counts, n_perms) for side in sides]
    tests = ClassTests(
        leveled_values(data, x, np.where(np.isin(tested, clusters), tested, -1)), tested, test, alpha, run.seed
    )
    classes, p_value, scores, detectable = tests.merge(clusters)

    by_pair = {name: [getattr(found, name) for found in strengths] for name in PairStrengths._fields} | {
        "merge_score": [max(scores[both] for both in product(*pair)) for pair in pairs],
        "p_rotation": tests.p_values(pairs, gradient=False),
        "p_gap": tests.gaps(pairs),
        "side": sides,
        "position": [tests.positions(pair) for pair in pairs],
    }
    result = _dataset(data, pairs, by_pair, {"n_genes": np.array(counts), "draw": np.arange(n_perms)})
    names = pd.Index(["+".join(str(data.groups[cluster]) for cluster in union) for union in classes], dtype=object)
    merged_into = np.append(names, np.nan)[class_labels(np.arange(len(sizes)), classes)]
    result.update({"size": ("group", sizes), "p_value": p_value, "n_classes": len(classes)})
    result["merged_into"] = xr.Variable("group", merged_into, fastpath=True)
    final = class_labels(labels, classes) if len(classes) > 1 else labels
    result.attrs["follows"] = note_batches(run, batches, final)
    lines = _summary(result, names, alpha)
    if not np.isnan(detectable):
        lines.append(f"Merged clusters are not shown to differ. {not_the_same(detectable)}")
    if inherited:
        lines.append(f"Taken over from the clustering: {', '.join(inherited)}.")
    merged = pd.Categorical.from_codes(class_labels(data.labels, classes), names)
    return run.store(result, "\n  ".join(lines), obs={"": merged})


def _testable(sizes: np.ndarray, least: int, groupby: str) -> list[int]:
    clusters = np.flatnonzero(sizes >= least).tolist()
    if not clusters:
        raise ValueError(
            f"No class in obs[{groupby!r}] is large enough to test: the largest has {counted(sizes.max(), 'sample')}, "
            f"and {least} are needed. Make fewer clusters."
        )
    if len(clusters) > MAX_CLASSES:
        raise ValueError(
            f"obs[{groupby!r}] has {len(clusters)} classes to test pair by pair, and the limit is {MAX_CLASSES}. "
            "Choose some with groups=."
        )
    return clusters


def _gene_counts(n_genes: int | Sequence[int] | None, available: int) -> list[int]:
    if n_genes is None:
        return [count for count in GENE_COUNTS if count <= available] or [available]
    return check_counts("n_genes", n_genes)


def _comparisons(clusters: list[int], strategy: str) -> list[Classes]:
    if strategy == "all_pairs" or len(clusters) <= 2:
        return [((first,), (second,)) for first, second in combinations(clusters, 2)]
    return [((one,), tuple(other for other in clusters if other != one)) for one in clusters]


def _dataset(data: Labelled, pairs: list[Classes], by_pair: dict[str, Any], coords: dict[str, Any]) -> xr.Dataset:
    first, second = (
        np.array([str(data.groups[pair[side][0]]) if len(pair[side]) == 1 else "rest" for pair in pairs], dtype=object)
        for side in (0, 1)
    )
    coords |= {"pair": first + " vs " + second, "group": data.groups, "sample": data.x.samples.to_numpy(dtype=object)}
    variables: dict[str, Any] = {"first": ("pair", first), "second": ("pair", second), "train": ("sample", data.train)}
    for name, values in by_pair.items():
        dims = _DIMS.get(name, ("pair",))
        variables[name] = (dims, np.reshape(values, [len(coords[dim]) for dim in dims]))
    return xr.Dataset(variables, coords)


def _summary(result: xr.Dataset, names: pd.Index, alpha: float) -> list[str]:
    p_value, n_pairs = float(result["p_value"]), result.sizes["pair"]
    if not n_pairs:
        lines = [f"One class: only {listed(names)} is large enough to test."]
    elif np.isnan(p_value):
        lines = ["No verdict: nothing was rotated (n_rotations=0), and strength alone is no evidence."]
    elif len(names) > 1:
        lines = [f"{len(names)} classes hold (p = {p_value:.2g}): {listed(names, MAX_CLASSES)}."]
    else:
        lines = [f"One class: the clusters are NOT shown to be separate (p = {p_value:.2g})."]
    table = {name: values.values for name, values in result.variables.items() if values.dims == ("pair",)}
    for at in range(min(n_pairs, _LISTED_PAIRS)):
        pair = {name: values[at] for name, values in table.items()}
        line = f"{pair['pair']}: merge score {pair['merge_score']:.2g}"
        if pair["p_rotation"] <= alpha < pair["merge_score"]:
            line += " (they differ, but could be the ends of a continuum)"
        line += f"; median strength {pair['median_strength']:.2f}"
        line += "" if np.isnan(pair["p_random"]) else f" (p_random = {pair['p_random']:.2g})"
        line += "" if np.isnan(pair["held_out_strength"]) else f", held out {pair['held_out_strength']:.2f}"
        lines.append(line + ".")
    if n_pairs > _LISTED_PAIRS:
        lines.append(f"The result has {counted(n_pairs - _LISTED_PAIRS, 'more pair')}.")
    if (small := pd.isna(result["merged_into"].values)).any():
        lines.append(f"Too small to test, and left without a class: {listed(result['group'].values[small])}.")
    return lines
