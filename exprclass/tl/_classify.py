"""Class prediction, validated."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from anndata import AnnData

from .._store.docs import documented
from .._store.reading.expression import labelled
from .._store.reading.inputs import Mask
from .._store.run import Run, SeedLike
from ..models._classifiers.choice import ModelLike, as_classifier
from ..models._classifiers.foreign import declared
from ..models._classifiers.voting import WeightedVoting
from ..models._recipe import RecipeLike
from ..models._validation.folds import CVLike
from ._training.guarded import NPerms, Options, guarded, share_seed
from ._training.training import CallRule, MaxError, train_and_store

Strategy = Literal["one_vs_all", "all_pairs"]


@documented
def classify(
    adata: AnnData,
    groupby: str,
    model: ModelLike = "ridge",
    *,
    n_genes: int | Literal["auto"] | None = None,
    strategy: Strategy | None = None,
    covariates: str | Sequence[str] | None = None,
    max_error: MaxError = "auto",
    min_strength: float | None = None,
    prevalence: Mapping[Any, float] | None = None,
    recipe: RecipeLike = None,
    train: Mask = None,
    cv: CVLike = "auto",
    cv_groups: str | None = "auto",
    n_repeats: int = 1,
    n_perms: NPerms = "auto",
    strata: str | None = "auto",
    allow_leak: bool = False,
    fixed_genes: bool = False,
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
        ``"ridge"``, ``"centroids"``, ``"vote"``, ``"knn"``, ``"svm"``, an estimator from :mod:`exprclass.models`, or
        any scikit-learn classifier. One without a seed takes the call's. Of scikit-learn's, the linear ones are stored.
    n_genes
        The genes of the model: in all for ridge and centroids, and otherwise for each binary problem, by
        signal-to-noise. None leaves the model's own number, and 0 gives ridge the covariates alone. ``"auto"``
        chooses by an inner loop, in each fold anew.
    strategy
        For more than two classes: ``"one_vs_all"`` or ``"all_pairs"``. None leaves the model's own.
    covariates
        Columns of ``obs``, numeric or categorical, that ridge takes beside the genes, unpenalised.
    max_error
        Set the probability that a call needs, inside the folds, so that about this share of calls at most is wrong.
        ``"auto"`` is 0.1, but for voting, kNN and the SVM, and wherever `min_strength` is given. None sets none.
    min_strength
        A sample whose strength is below this gets no call. By default 0.3 for voting, kNN and the SVM.
    rng
        A seed or a NumPy generator. None takes the seed of another stored predictor of these classes, so that
        :func:`compare` finds both on the same folds, and otherwise draws one. The history records it.

    Returns
    -------
    None, or the copy. Writes ``obs[key]`` (the call; missing for none), ``obs[key + "_strength"]``,
    ``obs[key + "_role"]``, with `max_error` ``obs[key + "_probability"]`` (the winner's), and ``uns[key]``, which
    also holds the model. The result has `call`, `winner`, `runner_up`, `strength`, `role`, `fold`, `reason`, `truth`,
    the winner's `balanced_probability` and the `min_probability` that it needed, by sample; `decision` and
    `probability` by sample and group; `p_value`, and the metrics of each permutation. Its ``attrs`` hold any `note`,
    and the settings that ``"auto"`` chose.

    Examples
    --------
    >>> adata = ec.datasets.simulate(n_classes=3)
    >>> ec.tl.classify(adata, "group", train="train", rng=0)
    >>> list(ec.get.performance(adata, "classify").index)
    ['cv', 'held_out', 'permuted']
    """
    run = Run("tl.classify", locals())
    if rng is None:
        share_seed(run)
    classifier = as_classifier(model, n_genes=n_genes, strategy=strategy)
    rule = CallRule.of(classifier, min_strength, max_error)
    data = labelled(
        adata,
        groupby,
        run=run,
        groups=groups,
        train=train,
        predict=True,
        min_size=3,
        recipe=recipe,
        layer=layer,
        mask_obs=mask_obs,
        mask_var=mask_var,
        needs=declared(classifier).needs,
    )
    options = Options(
        cv=cv,
        cv_groups=cv_groups,
        n_repeats=n_repeats,
        strata=strata,
        allow_leak=allow_leak,
        fixed_genes=fixed_genes,
        n_jobs=n_jobs,
    )
    study = guarded(run, data, classifier, options, covariates=covariates)
    return train_and_store(study, rule, n_perms=n_perms, prevalence=prevalence)


@documented
def vote(
    adata: AnnData,
    groupby: str,
    n_genes: int | Literal["auto"] = 50,
    *,
    strategy: Strategy = "one_vs_all",
    min_strength: float = 0.3,
    prevalence: Mapping[Any, float] | None = None,
    recipe: RecipeLike = None,
    train: Mask = None,
    cv: CVLike = "auto",
    cv_groups: str | None = "auto",
    n_repeats: int = 1,
    n_perms: NPerms = "auto",
    strata: str | None = "auto",
    allow_leak: bool = False,
    fixed_genes: bool = False,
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

    References
    ----------
    Golub et al. (1999), Molecular classification of cancer: class discovery and class prediction by gene expression
    monitoring. Science 286, 531-537.

    Examples
    --------
    >>> adata = ec.datasets.golub_initial()
    >>> ec.tl.vote(adata, "diagnosis", recipe="golub1999", rng=0)
    >>> int(adata.obs["vote"].notna().sum())
    36
    """
    run = Run("tl.vote", locals())
    if rng is None:
        share_seed(run)
    classifier = as_classifier(WeightedVoting(), n_genes=n_genes, strategy=strategy)
    rule = CallRule.of(classifier, min_strength, None)
    data = labelled(
        adata,
        groupby,
        run=run,
        groups=groups,
        train=train,
        predict=True,
        min_size=3,
        recipe=recipe,
        layer=layer,
        mask_obs=mask_obs,
        mask_var=mask_var,
    )
    options = Options(
        cv=cv,
        cv_groups=cv_groups,
        n_repeats=n_repeats,
        strata=strata,
        allow_leak=allow_leak,
        fixed_genes=fixed_genes,
        n_jobs=n_jobs,
    )
    return train_and_store(guarded(run, data, classifier, options), rule, n_perms=n_perms, prevalence=prevalence)
