"""Whether a gene list is special."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._core.kernel.scores import Statistic
from .._core.matrix import Matrix
from .._core.messages import counted, listed
from .._core.options import as_list, check_choice, check_count, check_range
from .._store.docs import documented
from .._store.reading.expression import labelled
from .._store.reading.inputs import Mask
from .._store.run import Run, SeedLike
from ..models._classifiers.template import check_cut
from ..models._recipe import RecipeLike
from ..models._validation.draws import Resampling
from ..models._validation.stability import Pool, Stability
from ._guards.design import read_design
from ._guards.leaks import find_leaks
from ._guards.outcome_columns import without_outcomes
from ._training.prognosis import good_first

_SUBSAMPLE = 0.8
_AUTO_SIZES = (0.2, 0.35, 0.5, 0.65, 0.8)


@documented
def stability(
    adata: AnnData,
    groupby: str,
    n_genes: int = 70,
    *,
    n_resamples: int = 1000,
    train_size: float | None = None,
    bootstrap: bool = False,
    statistic: Literal["correlation", "s2n", "t"] = "correlation",
    interval: float = 0.95,
    good: Any = None,
    cutoff: float | None = None,
    n_blocks: int = 11,
    n_random: int = 200,
    genes: Sequence[str] | None = None,
    train_sizes: Sequence[float] | Literal["auto"] = "auto",
    protocol: Literal["left_out", "eindor2005"] = "left_out",
    recipe: RecipeLike = None,
    train: Mask = None,
    cv_groups: str | None = "auto",
    allow_leak: bool = False,
    fixed_genes: bool = False,
    groups: Sequence[Any] | None = None,
    layer: str | None = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    key_added: str = "stability",
    rng: SeedLike = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Test how much a gene list owes to the patients it was found in, and whether other genes predict as well.

    Each draw takes a random part of the training samples, ranks all genes on it, and calls the samples that it left
    out: each goes to the class with whose mean, over the list's genes, it correlates best. The same is done with
    blocks of genes further down the ranking (Ein-Dor 2005), and with random genes. The matrix must fit in memory.

    Parameters
    ----------
    groupby
        The column of ``obs`` that holds the two classes.
    n_genes
        The size of the list: the genes with the largest absolute scores.
    n_resamples
        The number of draws. Blocks and random lists are tested on the first 100, and on up to 400 samples in each.
    train_size
        The samples in a draw, as a number or a share. By default 80%, or all for the bootstrap. The classes keep
        their proportions.
    bootstrap
        Draw with replacement.
    interval
        The share of the draws that a gene's rank interval covers.
    good, cutoff
        Call as :func:`signature` does instead: `good`, if the correlation with that class's mean is above `cutoff`.
    n_blocks
        Test so many consecutive blocks of `n_genes` genes, as far as the genes last.
    n_random
        Test so many random lists.
    genes
        A list of your own to hold against random ones of its size, instead of each draw's best genes. If it was
        chosen on these samples, the comparison flatters it.
    train_sizes
        Measure the overlap of the lists at these sizes too: numbers or shares. ``"auto"`` takes 20% to 80%.
    protocol
        ``"left_out"`` tests only on samples that a draw left out. ``"eindor2005"`` adds the paper's optimistic test:
        blocks fitted on the `train` samples, scored on all with a class. Its draws come from all of those too, and
        are by default as large as the training set.
    cv_groups
        A column of ``obs``, such as the patient, whose samples are drawn together. Sizes then count these.

    Returns
    -------
    None, or the copy. Writes ``var[key]``, the share of the draws that select each gene, and ``uns[key]``:

    - by `gene`: `frequency`, `rank_median`, `rank_lower`, `rank_upper`; `score` and `gene_rank` on all training
      samples
    - `overlap`: the genes that two draws share, on average; `overlap_by_chance`
    - by `train_size`: `overlap_by_size`, and `disjoint_overlap` for two sets without a common sample
    - by `sample`, over the `n_calls` draws that called it: `call_share` (also by `group`), and `flip_rate`, the share
      of calls that differ from its usual one
    - by `draw`: `accuracy`, and the `weight` of each sample; `majority_baseline`
    - by `block`: `block_accuracy`, `block_accuracy_sd`, `first_rank`; under Ein-Dor's protocol also
      `resubstitution_errors` and `resubstitution_accuracy`
    - `signature_accuracy`; `random_accuracy` by `random_signature`; `p_random`, the share of lists that do as well

    References
    ----------
    Ein-Dor, Kela, Getz, Givol and Domany (2005), Outcome signature genes in breast cancer: is there a unique set?
    Bioinformatics 21, 171-178.

    Examples
    --------
    >>> adata = ec.datasets.simulate(effect=2)
    >>> ec.tl.stability(adata, "group", 40, n_resamples=200, rng=0)
    >>> steady = adata.var["stability"] > 0.9
    >>> bool(adata.var.loc[steady, "marker_of"].notna().all())
    True
    """
    run = Run("tl.stability", locals())
    n_genes, n_resamples = check_count("n_genes", n_genes, 2), check_count("n_resamples", n_resamples, 2)
    n_blocks, n_random = check_count("n_blocks", n_blocks, 0), check_count("n_random", n_random, 0)
    check_range("interval", interval, 0, 1)
    check_choice("protocol", protocol, ("left_out", "eindor2005"))
    check_cut(cutoff, None)
    reading = {"recipe": recipe, "layer": layer, "mask_var": mask_var}
    data = labelled(
        adata, groupby, run=run, groups=groups, mask_obs=mask_obs, train=train, predict=True, min_size=3, **reading
    )
    data = good_first(data, good, groupby, required=cutoff is not None)

    members = data.labels >= 0 if protocol == "eindor2005" else data.train
    data = data if fixed_genes else without_outcomes(run, data, data.labels)
    find_leaks(
        run,
        data,
        data.labels,
        tested=members,
        train=members,
        n_chosen=n_genes,
        fixed_genes=fixed_genes,
        allow_leak=allow_leak,
    )
    design = read_design(run, data, data.labels, members, strata=None, cv_groups=cv_groups)
    pool = Pool.of(members, data.labels, design.units)
    if train_size is None:
        train_size = 1.0 if bootstrap else _SUBSAMPLE
        train_size = train_size if (members == data.train).all() else data.train.sum() / members.sum()
    size, sizes = _size(pool, train_size, bootstrap), _sizes(pool, train_sizes, bootstrap)
    given = None if genes is None else _positions(genes, data.x.genes)

    x = Matrix(data.x.dense(copies=5), data.x.samples, data.x.genes)
    job = Resampling(data.recipe, x, data.obs, data.labels, Statistic(statistic), cutoff, n_jobs)
    study = Stability(job, pool, n_genes, run.seed, bootstrap)
    whole, weights = job.one(data.train), study.weights(size, n_resamples)
    variables = study.genes_and_calls(whole, weights, interval)
    coords: dict[str, Any] = {"gene": x.genes, "sample": x.samples, "group": data.groups}
    if n_blocks := min(n_blocks, len(whole.genes) // n_genes):
        coords["block"] = np.arange(n_blocks)
        variables |= {"first_rank": (("block",), 1 + n_genes * coords["block"]), **study.blocks(weights, n_blocks)}
        variables |= study.resubstituted_blocks(whole, n_blocks) if protocol == "eindor2005" else {}
    if n_random or given is not None:
        variables |= study.against_random(whole, weights, n_random, given)
    if sizes:
        coords["train_size"] = sizes
        variables |= study.by_size(sizes)
    result = xr.Dataset(variables, coords, {"n_genes": n_genes, "train_size": size, "n_drawn_from": len(pool)})
    summary = "\n  ".join(_summary(result, given is not None))
    return run.store(result, summary, var={"": result["frequency"].values.copy()})


def _size(pool: Pool, given: float, bootstrap: bool) -> int:
    share = not isinstance(given, Integral)
    size = round(check_range("A share for train_size", given, 0, 1) * len(pool)) if share else int(given)
    if size > len(pool) - (not bootstrap):
        raise ValueError(f"A draw of {size:,} from {len(pool):,} leaves nothing out to test on. Lower train_size.")
    if size < 1 or not pool.trains(size):
        raise ValueError(f"A draw of {size:,} from {len(pool):,} has fewer than 2 of a class. Raise train_size.")
    return size


def _sizes(pool: Pool, given: Sequence[float] | str, bootstrap: bool) -> list[int]:
    if isinstance(given, str):
        check_choice("train_sizes", given, ("auto",))
        # Rounded down, so that two halves can be disjoint.
        sizes = {int((np.bincount(pool.strata) * share).astype(int).sum()) for share in _AUTO_SIZES}
        return sorted(filter(pool.trains, sizes))
    return sorted({_size(pool, size, bootstrap) for size in np.atleast_1d(np.array(given, dtype=object))})


def _positions(genes: Sequence[str], known: pd.Index) -> np.ndarray:
    names = pd.Index(as_list(genes)).unique()
    positions = known.get_indexer(names)
    if (positions < 0).any():
        raise KeyError(
            f"genes= names {listed(names[positions < 0])}, which are not in var_names, or are outside mask_var=. "
            "Leave them out."
        )
    if len(names) < 2:
        raise ValueError(f"genes= has {counted(len(names), 'gene')}, and a correlation needs at least 2.")
    return positions


def _summary(result: xr.Dataset, own_list: bool) -> list[str]:
    values, facts = {name: variable.values for name, variable in result.variables.items()}, result.attrs
    called = values["flip_rate"][values["n_calls"] > 0]
    lines = [
        f"Two of {result.sizes['draw']:,} draws of {facts['train_size']:,} from {facts['n_drawn_from']:,} share "
        f"{values['overlap']:.1f} of their top {facts['n_genes']:,} genes (by chance: {values['overlap_by_chance']:.1f}"
        f"). Chosen in 90% of the draws: {counted(int((values['frequency'] >= 0.9).sum()), 'gene')}.",
        f"Left-out samples: {np.nanmean(values['accuracy']):.0%} right (largest class: "
        f"{values['majority_baseline']:.0%}); {(called > 0.1).sum():,} of {len(called):,} get the other call in over "
        "10% of their draws.",
    ]
    if len(apart := np.flatnonzero(np.isfinite(values.get("disjoint_overlap", [])))):
        size, shared = values["train_size"][apart[-1]], values["disjoint_overlap"][apart[-1]]
        lines.append(f"Two sets of {size:,} without a common sample share {shared:.1f} genes.")
    if "block" in values and len(blocks := values["block_accuracy"]) > 1:
        last = len(blocks) * facts["n_genes"]
        lines.append(
            f"Blocks down to rank {last:,}: the first is {blocks[0]:.0%} right, the others {blocks[1:].min():.0%} to "
            f"{blocks[1:].max():.0%}."
        )
    if (wrong := values.get("resubstitution_errors")) is not None:
        lines.append(f"Resubstitution (optimistic): the blocks make {wrong.min():,} to {wrong.max():,} errors.")
    if "signature_accuracy" in values:
        line = f"{'Your list is' if own_list else 'The top genes are'} {values['signature_accuracy']:.0%} right"
        if (random := values.get("random_accuracy")) is not None:
            line += (
                f"; {counted(len(random), 'random list')} average {random.mean():.0%} (p = {values['p_random']:.2g})"
            )
        lines.append(line + (". If these samples chose the list, that flatters it." if own_list else "."))
    return lines
