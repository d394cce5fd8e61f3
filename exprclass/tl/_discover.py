"""From the values as loaded to tested classes."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from anndata import AnnData

from .._core.cluster.nesting import Divider, Node, leaf_labels
from .._core.cluster.rotations import MIN_SIZE, SplitTest
from .._core.cluster.separation import N_GENES
from .._core.matrix import Matrix
from .._core.messages import counted
from .._core.options import check_count
from .._core.positions import padded
from .._store.docs import documented
from .._store.reading.expression import Expression, expression
from .._store.reading.inputs import Mask
from .._store.run import Run, SeedLike
from ..models._predictor.archive import why_not_archived
from ..models._predictor.predictor import Predictor
from ..models._recipe import RecipeLike
from ._discovery.again import discover_again
from ._discovery.associations import associations, followed
from ._discovery.clusters import cluster_column
from ._discovery.cohort import at_one_depth, leveled_values, stand_ins
from ._discovery.discovered import batch_columns, not_the_same, note_batches, split_test
from ._discovery.discovered_classes import class_predictor, described, portrait


@documented
def discover(
    adata: AnnData,
    *,
    model: Predictor | None = None,
    n_genes: int = N_GENES,
    alpha: float = 0.05,
    min_size: int = MIN_SIZE,
    n_rotations: int = 1000,
    batch: str | Sequence[str] | None = None,
    patients: str | None = "auto",
    recipe: RecipeLike = None,
    layer: str | None = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    key_added: str = "discover",
    rng: SeedLike = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Find the classes of samples that the values support. One class is an answer too.

    Counts are normalised, and skewed values logged. The samples are split where their most variable genes part them
    most cleanly, if that is cleaner than the same search finds in one population with the same gene covariance, even
    one spread along a gradient. Each part is then tried again, with its own most variable genes.

    Parameters
    ----------
    model
        The classes of another cohort, from :func:`exprclass.get.model`. The samples are then assigned to those, as by
        :func:`predict` with the cohort as its own reference, and the test is whether the same classes exist here.
    n_genes
        Each split looks at so many of the genes that vary most among its samples.
    alpha
        The chance of any false split.
    min_size
        The fewest samples in a class.
    n_rotations
        Rotations of sample space for each test.
    batch
        Columns of ``obs`` that the classes should not follow; a note says if they do. By default those with names
        like batch, lab or plate.
    patients
        A column of ``obs`` that names each sample's patient, whose like samples count once in the test. ``"auto"``
        takes a patient-like column, and near-identical samples; None takes neither.

    Returns
    -------
    None, or the copy. Writes the classes, ``"0"``, ``"1"`` and so on, to ``obs[key]``, ``obs[key + "_confidence"]``
    and ``uns[key]``. The result has `p_value` (above `alpha`, there is one class) and `n_classes`; by sample,
    `confidence`, the probability of its class under a predictor that was trained without it; by gene and group, the
    signal-to-noise `score` and the log2 `log_fold_change`, which have no p-values since the genes made the classes;
    `association` and `association_fdr` for each `column` of ``obs``; and the tree, by `node`: `parent`, `node_size`,
    `node_group`, the `split_p_value` and the `detectable` distance. :func:`exprclass.get.markers` lists the markers,
    and :func:`exprclass.get.model` gives a predictor of the classes.

    With `model`, an unsure sample gets no class, and `n_classes` counts those that hold. In place of the tree, the
    result has the variables of :func:`predict`, a `class_p_value` by group, and `p_rotation`, which asks for no gap.

    References
    ----------
    Liu, Hayes, Nobel and Marron (2008). Statistical significance of clustering for high-dimension, low-sample size
    data. JASA 103, 1281-1293.

    Langsrud (2005). Rotation tests. Statistics and Computing 15, 53-60.

    Meinshausen (2008). Hierarchical testing of variable importance. Biometrika 95, 265-278.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=3, effect=3)
    >>> ec.tl.discover(adata, rng=0)
    >>> adata.obs["discover"].value_counts().tolist()
    [20, 20, 20]
    >>> first, second = adata[::2].copy(), adata[1::2].copy()
    >>> ec.tl.discover(first, rng=0)
    >>> ec.tl.discover(second, model=ec.get.model(first, "discover"), rng=0)
    >>> int(ec.get.result(second, "discover")["n_classes"])
    3
    """
    run = Run("tl.discover", locals())
    test = split_test(check_count("n_rotations", n_rotations), alpha, min_size, n_jobs)
    n_genes = check_count("n_genes", n_genes)
    if model is not None and (recipe is not None or mask_var is not None):
        raise ValueError("A model brings its own recipe and genes. Leave recipe= and mask_var= out.")
    # With a model, these values serve only the markers, so what is done to them is not worth a remark.
    told = run if model is None else None
    data = expression(adata, run=told, layer=layer, mask_obs=mask_obs, mask_var=mask_var, recipe=recipe, needs="logs")
    batches = {name: codes[data.rows] for name, codes in batch_columns(adata, batch).items()}
    if model is not None:
        return discover_again(run, data, model, test, alpha=alpha, layer=layer, patients=patients, batches=batches)
    x = data.preprocessed().x
    values = leveled_values(data, x)
    units = stand_ins(run, data, x, patients, np.isnan(values).all(axis=1))
    rows = _tested(values, units, test)
    nodes = Divider(values, test, alpha, run.seed, n_genes=n_genes).tree(rows)
    if thinned := at_one_depth(run, data, leaf_labels(nodes, len(values))):
        x = thinned.preprocessed().x
        values = leveled_values(thinned, x)
        nodes = Divider(values, test, alpha, run.seed, n_genes=n_genes).tree(rows)
    labels = leaf_labels(nodes, len(values))[units]
    column = cluster_column(labels, labels.max() + 1)
    names = column.categories.to_numpy(dtype=object)

    result = portrait(Matrix(values, x.samples, x.genes), labels, names, data.prepared_scale.log_base)
    result.update(_tree(nodes, names))
    result.update(associations(adata, data.rows, labels, run.seed))
    result.attrs["follows"] = followed(result)
    note_batches(run, batches, labels)
    if len(names) == 1:
        confidence, archive = np.full(len(labels), np.nan), None
        result.attrs["no_model"] = "only one class was found"
    else:
        predictor, probability = class_predictor(run, data, labels, names, units, n_jobs)
        confidence, archive = probability[np.arange(len(labels)), labels], _archive(predictor, data, result)
    result.update({"confidence": ("sample", confidence), "p_value": nodes[0].p_value, "n_classes": len(names)})
    lines = _verdict(nodes, result) + described(result)
    return run.store(result, "\n  ".join(lines), obs={"": column, "_confidence": confidence}, model=archive)


def _tested(values: np.ndarray, units: np.ndarray, test: SplitTest) -> np.ndarray:
    """Give the positions of the samples that have values and repeat no other."""
    rows = np.unique(units[~np.isnan(values).all(axis=1)])
    if len(rows) < 2 * test.min_size:
        advice = " If each is a patient of its own, pass patients=None." if len(values) >= 2 * test.min_size else ""
        raise ValueError(
            f"Two classes of min_size={test.min_size} need {2 * test.min_size} independent samples with values, "
            f"and there are {len(rows)}.{advice}"
        )
    return rows


def _tree(nodes: list[Node], names: np.ndarray) -> xr.Dataset:
    is_class = np.array([node.is_class for node in nodes])
    return xr.Dataset(
        {
            "parent": ("node", [node.parent for node in nodes]),
            "node_size": ("node", [len(node.rows) for node in nodes]),
            "node_group": ("node", padded(names, is_class, "")),
            "split_p_value": ("node", [node.p_value for node in nodes]),
            "detectable": ("node", [node.detectable for node in nodes]),
        },
        {"node": np.arange(len(nodes))},
    )


def _archive(predictor: Predictor, data: Expression, result: xr.Dataset) -> xr.Dataset | None:
    some = np.arange(data.x.shape[0]) < 8
    if reason := why_not_archived(predictor, data.x, some, None if data.obs is None else data.obs[some]):
        result.attrs["no_model"] = reason
        return None
    return predictor.to_dataset()


def _verdict(nodes: list[Node], result: xr.Dataset) -> list[str]:
    root, sizes = nodes[0], result["size"].values
    if root.is_class:
        line = f"One class: the {sizes[0]:,} samples are NOT shown to differ in kind (p = {root.p_value:.2g})."
        return [line] if np.isnan(root.detectable) else [line, not_the_same(root.detectable)]

    def nesting(place: int) -> str:
        parts = [nesting(at) for at, node in enumerate(nodes) if node.parent == place]
        return f"({' | '.join(parts)})" if parts else result["node_group"].values[place]

    lines = [f"{len(sizes)} classes among {counted(sizes.sum(), 'sample')} (p = {root.p_value:.2g})."]
    if len(sizes) > 2:
        weakest = max(node.p_value for node in nodes if not node.is_class)
        lines[0] += f" They nest as {nesting(0)[1:-1]}; the weakest split has p = {weakest:.2g}."
    return lines
