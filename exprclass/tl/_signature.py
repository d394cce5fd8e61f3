"""A prognostic signature, validated."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import xarray as xr
from anndata import AnnData

from .._core.options import check_choice
from .._store.docs import documented
from .._store.predictions.calls import class_numbers
from .._store.reading.expression import labelled
from .._store.reading.inputs import Mask
from .._store.run import Run, SeedLike
from ..models._classifiers.template import CorrelationTemplate
from ..models._predictor.predictor import Predictor
from ..models._recipe import RecipeLike
from ..models._validation.folds import CVLike
from ..models._validation.optimistic import OptimisticValidation
from ._training.guarded import NPerms, Options, guarded
from ._training.prognosis import good_first
from ._training.training import CallRule, train_and_store

_ROLES = {"cv": "cross-validated", "resubstitution": "optimistic", "held_out": "held out"}


@documented
def signature(
    adata: AnnData,
    groupby: str,
    *,
    good: Any = None,
    n_genes: int | Sequence[int] | Literal["auto"] = 70,
    cutoff: float | None = None,
    sensitivity: float | None = None,
    protocol: Literal["nested", "vantveer2002"] = "nested",
    min_strength: float = 0.0,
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
    key_added: str = "signature",
    rng: SeedLike = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Build a prognostic signature, test it, and call every sample good or poor (van 't Veer 2002).

    Genes are ranked by their correlation with the outcome. A sample's score is its correlation, over the best genes,
    with their mean in the good class; above the cutoff it is called good. A training sample is called by a signature
    whose genes, size and cutoff were all chosen without it. This is research software, not a diagnostic.

    The score suits log ratios, so other values are logged and their genes standardised, inside the folds.

    Parameters
    ----------
    groupby
        The column of ``obs`` that holds the two outcomes.
    good
        The good outcome. It can be left out if a class is called "good".
    n_genes
        The size of the signature, several sizes to choose from, or ``"auto"`` for 5, 10, ... 230.
    cutoff
        A score above this is good. None chooses the cutoff with the fewest errors.
    sensitivity
        Choose the lowest cutoff that catches this share of the poor outcomes instead. The paper takes 0.9.
    protocol
        ``"nested"`` chooses everything inside the folds. ``"vantveer2002"`` is the paper's, and optimistic: genes,
        size and cutoff are chosen on all training samples, and only the template leaves one out. Those samples then
        have the role "resubstitution", and `allow_leak` is implied.
    min_strength
        A sample whose score is closer than this to the cutoff gets no call.

    Returns
    -------
    None, or the copy. Writes ``obs[key]`` (the call), ``obs[key + "_strength"]`` (the distance from the cutoff),
    ``obs[key + "_role"]`` and ``uns[key]``. The result has what that of :func:`classify` has and, by sample, the
    `score`, and the `cutoff` and `signature_size` of the fit that called it. :func:`exprclass.get.markers` lists the
    genes and the template.

    References
    ----------
    van 't Veer et al. (2002), Gene expression profiling predicts clinical outcome of breast cancer. Nature 415,
    530-536.

    Examples
    --------
    >>> adata = ec.datasets.simulate()
    >>> ec.tl.signature(adata, "group", good="A", n_genes=30, sensitivity=0.9, train="train", rng=0)
    >>> ec.get.result(adata, "signature")["score"].dims
    ('sample',)
    >>> len(ec.get.markers(adata, "signature"))
    30
    """
    run = Run("tl.signature", locals())
    check_choice("protocol", protocol, ("nested", "vantveer2002"))
    model = CorrelationTemplate(n_genes, cutoff=cutoff, sensitivity=sensitivity)
    optimistic = protocol == "vantveer2002"
    if optimistic:
        if cv not in ("auto", "loo") or cv_groups not in (None, "auto") or n_repeats != 1:
            raise ValueError(
                "protocol='vantveer2002' always leaves one sample out. Drop cv=, cv_groups= and n_repeats=."
            )
        # The protocol is itself a leak, and marks its result as one.
        cv, cv_groups, allow_leak = "loo", None, True
    data = labelled(
        adata,
        groupby,
        run=run,
        groups=groups,
        train=train,
        predict=True,
        min_size=4 if model._tunes else 3,
        recipe=recipe,
        layer=layer,
        mask_obs=mask_obs,
        mask_var=mask_var,
        needs=model.needs,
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
    study = guarded(run, good_first(data, good, groupby), model, options)
    if optimistic:
        study = replace(study, validation=OptimisticValidation.of(study.validation, model, study.labels))
    rule, role = CallRule.of(model, min_strength, None), "resubstitution" if optimistic else "cv"
    return train_and_store(study, rule, n_perms=n_perms, role=role, remarks=_remarks)


def _remarks(result: xr.Dataset, model: Predictor) -> list[str]:
    fitted: Any = model.estimator
    (good, poor), role = model.groups, result["role"].values
    truth, call = class_numbers(result, "truth"), class_numbers(result, "call")
    lines = [f"{len(fitted.markers_):,} genes; a correlation above {fitted.cutoff_:.2f} is '{good}'."]
    for name, title in _ROLES.items():
        of_good, of_poor = (call[(role == name) & (truth == group)] == group for group in range(2))
        if len(of_good) or len(of_poor):
            lines.append(
                f"Called right, {title}: {of_poor.sum()}/{len(of_poor)} '{poor}' (sensitivity) and "
                f"{of_good.sum()}/{len(of_good)} '{good}' (specificity)."
            )
    if "resubstitution" in role:
        lines.append("This protocol scores the samples that chose the genes and the cutoff: it flatters even noise.")
    return lines
