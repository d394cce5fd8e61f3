"""Class prediction, validated."""

from collections.abc import Sequence
from typing import Any, Literal

from anndata import AnnData

from .._store.docs import documented
from .._store.expression import labelled
from .._store.inputs import Mask
from .._store.run import Run, SeedLike
from ..models._classifiers.choice import as_classifier
from ..models._recipe import RecipeLike
from ._shared.training import train_and_store, validation_of

Strategy = Literal["one_vs_all", "all_pairs"]


@documented
def classify(
    adata: AnnData,
    groupby: str,
    model: Any = "vote",
    *,
    n_genes: int | Literal["auto"] | None = None,
    strategy: Strategy | None = None,
    min_strength: float = 0.3,
    recipe: RecipeLike = None,
    train: Mask = None,
    cv: Any = "auto",
    cv_groups: str | None = None,
    n_repeats: int = 1,
    n_perms: int | Literal["auto"] = "auto",
    strata: str | None = None,
    allow_leak: bool = False,
    groups: Sequence[Any] | None = None,
    layer: str | None = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    key_added: str = "classify",
    rng: SeedLike = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Train a predictor of the classes, test it, and call every sample.

    Training samples get their cross-validated call: the recipe, the choice of genes and the model are all fitted
    again without them. The other samples get the call of the model fitted on all training samples.

    Parameters
    ----------
    model
        ``"vote"``, ``"knn"``, ``"svm"``, an estimator from :mod:`exprclass.models`, or any scikit-learn classifier.
        A foreign classifier's results are stored, but its model is not. If it has no seed, it takes the call's.
    n_genes
        The genes of each binary problem, chosen by signal-to-noise. None leaves the model's own number: 50 for
        voting and kNN, and otherwise all. ``"auto"`` chooses among 5 to 1,000 by an inner loop, in each fold anew.
    strategy
        For more than two classes: ``"one_vs_all"`` or ``"all_pairs"``. None leaves the model's own.

    Returns
    -------
    None, or the copy. Writes ``obs[key]`` (the call; missing for none), ``obs[key + "_strength"]``,
    ``obs[key + "_role"]`` and ``uns[key]``, which also holds the model. The result has `call`, `winner`,
    `runner_up`, `strength`, `role`, `reason` and `truth` by sample, ``decision(sample, group)``, `p_value`, and the
    figures of each permutation. Its ``attrs`` hold any `note` on leaks, and the `n_genes` that ``"auto"`` chose.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=3)
    >>> ec.tl.classify(adata, "group", "vote", n_genes=20, train="train", rng=0)
    >>> list(ec.get.performance(adata, "classify").index)
    ['cv', 'held_out', 'permuted']
    """
    return _classify(Run("tl.classify", arguments := locals()), **arguments)


@documented
def vote(
    adata: AnnData,
    groupby: str,
    n_genes: int | Literal["auto"] = 50,
    *,
    strategy: Strategy = "one_vs_all",
    min_strength: float = 0.3,
    recipe: RecipeLike = None,
    train: Mask = None,
    cv: Any = "auto",
    cv_groups: str | None = None,
    n_repeats: int = 1,
    n_perms: int | Literal["auto"] = "auto",
    strata: str | None = None,
    allow_leak: bool = False,
    groups: Sequence[Any] | None = None,
    layer: str | None = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    key_added: str = "vote",
    rng: SeedLike = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Predict the classes by the weighted votes of informative genes (Golub 1999).

    This is :func:`classify` with :class:`~exprclass.models.WeightedVoting`. A sample's strength is the margin of
    victory of its vote, from 0 to 1.

    Parameters
    ----------
    n_genes
        The informative genes of each binary problem, half high on each side. ``"auto"`` chooses the number by an
        inner loop, in each fold anew.
    strategy
        For more than two classes: ``"one_vs_all"`` or ``"all_pairs"``.

    Returns
    -------
    None, or the copy. Writes ``obs[key]``, ``obs[key + "_strength"]``, ``obs[key + "_role"]`` and ``uns[key]``, as
    :func:`classify` does. The result also has ``votes(sample, problem, top_k)``, positive for the problem's first
    side, and `voter`, the gene that cast each: every fold has its own genes.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.vote(adata, "diagnosis", recipe="golub1999", rng=0)
    >>> int(adata.obs["vote"].notna().sum())
    36
    """
    return _classify(Run("tl.vote", arguments := locals()), **arguments, model="vote")


def _classify(
    run: Run,
    *,
    model: Any,
    n_genes: int | str | None,
    strategy: str | None,
    min_strength: float,
    n_perms: int | str,
    strata: str | None,
    **arguments: Any,
) -> AnnData | None:
    reading = ("adata", "groupby", "recipe", "train", "groups", "layer", "mask_obs", "mask_var")
    splitting = ("cv", "cv_groups", "n_repeats", "n_jobs")
    data = labelled(**{name: arguments[name] for name in reading}, run=run, predict=True, min_size=3)
    classifier = as_classifier(model, n_genes=n_genes, strategy=strategy)
    validation = validation_of(run, data, classifier, **{name: arguments[name] for name in splitting})
    return train_and_store(run, data, validation, min_strength=min_strength, n_perms=n_perms, strata=strata)
