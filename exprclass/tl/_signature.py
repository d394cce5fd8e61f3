"""A prognostic signature, validated."""

from collections.abc import Sequence
from typing import Any, Literal

import xarray as xr
from anndata import AnnData

from .._core.options import check_choice
from .._store.calls import class_numbers
from .._store.docs import documented
from .._store.expression import labelled
from .._store.inputs import Mask
from .._store.run import Run, SeedLike
from ..models._classifiers.template import CorrelationTemplate
from ..models._predictor.predictor import Predictor
from ..models._recipe import RecipeLike
from ..models._validation.optimistic import OptimisticValidation
from ._shared.prognosis import good_first
from ._shared.training import train_and_store, validation_of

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
    key_added: str = "signature",
    rng: SeedLike = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Build a prognostic signature, test it, and call every sample good or poor (van 't Veer 2002).

    Genes are ranked by their correlation with the outcome. A sample's score is its correlation, over the best genes,
    with their mean in the good class; above the cutoff it is called good. A training sample is called by a signature
    whose genes, size and cutoff were all chosen without it. This is research software, not a diagnostic.

    The score suits log ratios. For other values, end the recipe with :class:`~exprclass.models.Standardize`.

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
    reading = {"recipe": recipe, "layer": layer, "mask_var": mask_var}
    # An inner loop leaves a second sample out.
    min_size = 4 if model._tunes else 3
    data = labelled(
        adata,
        groupby,
        run=run,
        groups=groups,
        mask_obs=mask_obs,
        train=train,
        predict=True,
        min_size=min_size,
        **reading,
    )
    data = good_first(data, good, groupby)
    optimistic = protocol == "vantveer2002"
    if optimistic and (cv not in ("auto", "loo") or cv_groups is not None or n_repeats != 1):
        raise ValueError("protocol='vantveer2002' always leaves one sample out. Drop cv=, cv_groups= and n_repeats=.")
    if optimistic:
        # The protocol is itself a leak, and marks its result as one.
        cv, run.params["allow_leak"] = "loo", True
    validation = validation_of(run, data, model, cv=cv, cv_groups=cv_groups, n_repeats=n_repeats, n_jobs=n_jobs)
    if optimistic:
        validation = OptimisticValidation.of(validation, model, data.labels[data.train])
    return train_and_store(
        run,
        data,
        validation,
        min_strength=min_strength,
        n_perms=n_perms,
        strata=strata,
        role="resubstitution" if optimistic else "cv",
        remarks=_remarks,
    )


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
    if abs(fitted.template_.mean()) > 2 * fitted.template_.std():
        lines.append(
            "These are no log ratios, so the genes' baseline levels dominate the scores. A recipe that ends with "
            "ec.models.Standardize() takes them out."
        )
    if "resubstitution" in role:
        lines.append("This protocol scores the samples that chose the genes and the cutoff: it flatters even noise.")
    return lines
