"""Set predictors side by side, and test whether one is better than another."""

from collections.abc import Sequence
from itertools import combinations, permutations

import numpy as np
import xarray as xr
from anndata import AnnData

from .._core.clinical.cox_scores import NullModel
from .._core.messages import counted, listed
from .._core.metrics import estimates
from .._core.metrics.estimates import Estimate
from .._core.options import check_choice
from .._core.testing.permutations import ALPHA
from .._store.docs import documented
from .._store.predictions.calls import ROLE_TITLES
from .._store.predictions.comparison import ADDED_VALUE, METRICS, pair_outcome, with_limits
from .._store.predictions.scored import HELD_OUT, Scored, caveats, concordance, is_risk_score, shared_role
from .._store.run import Run
from ._training.comparable import adds_only_genes, comparable_results, shared_folds, shared_samples, shared_units


@documented
def compare(
    adata: AnnData,
    keys: Sequence[str],
    *,
    metric: str | None = None,
    role: str | None = None,
    key_added: str = "compare",
    copy: bool = False,
) -> AnnData | None:
    """Set predictors side by side on the same samples, and test whether one is better than another.

    To ask whether genes add anything to clinical variables, fit one model on those alone (``n_genes=0``) and one on
    both, with the same `rng`, so that they get the same folds.

    The test is paired by sample. For the AUC of held-out samples it is DeLong's. Cross-validated predictions are not
    independent, so their variance is about doubled, by Nadeau and Bengio's correction.

    For a cross-validated pair that differs only by the genes, `p_value` tests whether they add information, which finds
    far more real gains than a test of the difference. That can be clear while the difference's limits still include 0.

    Parameters
    ----------
    keys
        Two or more results of classifiers, or of :func:`risk_score`. Put the baseline first: each difference is the
        later result less the earlier.
    metric
        What is tested: ``"auc"`` (the default), ``"balanced_accuracy"``, ``"log_loss"`` or ``"brier_score"``. Risk
        scores have ``"concordance"``.
    role
        ``"cv"`` or ``"held_out"``. By default the held-out samples, if all results have some with a known outcome.

    Returns
    -------
    Writes ``uns[key_added]``. By `result` it has each metric, with 95% limits in ``_lower`` and ``_upper``. By `pair`
    it has the `difference` of `second` less `first`, with its limits and two-sided `p_difference`; the `p_value`, whose
    `test` is ``"difference"`` or ``"added value"``; and `p_adjusted` for the number of pairs, by Holm's rule.
    `included` marks the samples. A perfect score has no limits.

    References
    ----------
    DeLong, DeLong and Clarke-Pearson (1988), Comparing the areas under two or more correlated receiver operating
    characteristic curves: a nonparametric approach. Biometrics 44, 837-845.

    Nadeau and Bengio (2003), Inference for the generalization error. Machine Learning 52, 239-281.

    Clark and West (2007), Approximately normal tests for equal predictive accuracy in nested models. Journal of
    Econometrics 138, 291-311.

    Examples
    --------
    >>> adata = ec.datasets.simulate(100, effect=0.8)
    >>> ec.tl.classify(adata, "group", n_genes=2, n_perms=0, rng=0, key_added="two genes")
    >>> ec.tl.classify(adata, "group", n_perms=0, rng=0, key_added="all genes")
    >>> ec.tl.compare(adata, ["two genes", "all genes"])
    >>> bool(ec.get.result(adata, "compare")["difference_lower"].item() > 0)
    True
    """
    run = Run("tl.compare", locals())
    results = comparable_results(adata, keys, run.key)
    role = shared_role(results, role)
    if role not in ("cv", HELD_OUT):
        raise ValueError("These results were scored on their own training samples. Run them again with a cv=.")
    rows = shared_samples(run, results, role)
    inflation = 1 if role == HELD_OUT else estimates.cross_validation_inflation(shared_folds(results, rows))
    units = shared_units(results, rows)
    scores = {
        key: {name: estimate.widened(inflation, units) for name, estimate in _metrics(result, rows).items()}
        for key, result in results.items()
    }
    names = [name for name in METRICS if all(name in own for own in scores.values())]
    metric = names[0] if metric is None else metric
    check_choice("metric", metric, names)
    if any(np.isnan(own[metric].standard_error) for own in scores.values()):
        raise ValueError(
            f"The {counted(int(rows.sum()), 'sample')} with the role {role!r} are too few to compare by {metric}: "
            "that takes two classes of at least 2 samples each, and no class of 1, or else some events."
        )

    pairs = list(combinations(results, 2))
    differences = [scores[second][metric].minus(scores[first][metric]) for first, second in pairs]
    p_difference = np.array([difference.p_value() for difference in differences])
    p_values, tests = p_difference.copy(), np.full(len(pairs), "difference", dtype=object)
    withheld = [key for key, result in results.items() if result.attrs.get("withheld")]
    for place, pair in enumerate(pairs):
        for smaller, larger in permutations(results[key] for key in pair):
            if role == "cv" and adds_only_genes(smaller, larger):
                added = _added_value(smaller, larger, rows).widened(inflation, units)
                p_values[place], tests[place] = added.p_value(one_sided=True), ADDED_VALUE
        if {*pair} & {*withheld}:
            p_values[place] = p_difference[place] = np.nan
    run.notes += caveats(results)
    if withheld:
        run.notes.append(f"there is no p-value for a pair with {listed(withheld)}, whose own verdict is withheld")

    variables = _variables("difference", "pair", differences, -np.inf, np.inf)
    for name in names:
        variables |= _variables(name, "result", [own[name] for own in scores.values()], 0, METRICS[name].highest)
    firsts, seconds = np.array(pairs, dtype=object).T
    dataset = xr.Dataset(
        {
            **variables,
            "first": ("pair", firsts),
            "second": ("pair", seconds),
            "p_value": ("pair", p_values),
            "test": ("pair", tests),
            "p_difference": ("pair", p_difference),
            "p_adjusted": ("pair", estimates.holm(p_values)),
            "included": ("sample", rows),
        },
        {
            "result": np.array(list(results), dtype=object),
            "pair": seconds + " - " + firsts,
            "sample": adata.obs_names.to_numpy(object),
        },
        {"metric": metric, "role": role, "n_included": int(rows.sum())},
    )
    return run.store(dataset, _summary(dataset))


def _added_value(smaller: xr.Dataset, larger: xr.Dataset, rows: np.ndarray) -> Estimate:
    if is_risk_score(smaller):
        time, event, score = (smaller[name].values[rows] for name in ("time", "event", "score"))
        left = NullModel(time, event == 1, score[:, None] if np.ptp(score) else np.empty(0)).residuals
        return estimates.added_value(left[:, None], score[:, None], larger["score"].values[rows, None])
    scored = Scored.of(smaller, rows)
    members = np.eye(scored.decision.shape[1])[scored.truth]
    with_genes = larger["decision"].sel(group=smaller["group"].values).values[rows]
    return estimates.added_value(members, scored.decision, with_genes)


def _metrics(result: xr.Dataset, rows: np.ndarray) -> dict[str, Estimate]:
    if is_risk_score(result):
        return {"concordance": concordance(result, rows)}
    scored = Scored.of(result, rows)
    return {
        "auc": estimates.mean_auc(scored.truth, scored.decision),
        "balanced_accuracy": estimates.balanced_accuracy(scored.truth, scored.winner),
        **scored.probability_metrics(),
    }


def _variables(
    name: str, dim: str, values: Sequence[Estimate], lowest: float, highest: float
) -> dict[str, tuple[str, np.ndarray]]:
    limits = [each.limits(lowest, highest) if each.standard_error > 0 else (np.nan, np.nan) for each in values]
    lower, upper = np.transpose(limits)
    return {
        name: (dim, np.array([each.value for each in values])),
        f"{name}_lower": (dim, lower),
        f"{name}_upper": (dim, upper),
    }


def _summary(dataset: xr.Dataset) -> str:
    metric, role = dataset.attrs["metric"], dataset.attrs["role"]
    lines = [
        f"{METRICS[metric].title}, {ROLE_TITLES[role].lower()}, on {counted(dataset.attrs['n_included'], 'sample')}."
    ]
    lines += [f"{key}: {with_limits(dataset, metric, place)}" for place, key in enumerate(dataset["result"].values)]
    for place, pair in enumerate(dataset["pair"].values):
        lines.append(f"{pair}: {pair_outcome(dataset, place)}. {_conclusion(dataset.isel(pair=place))}".rstrip())
    return "\n  ".join(lines)


def _conclusion(pair: xr.Dataset) -> str:
    if np.isnan(p_value := pair["p_adjusted"].item()):
        return ""
    if pair["test"].item() == ADDED_VALUE:
        if p_value > ALPHA:
            return "There is no evidence that the genes add to the covariates."
        if pair["p_difference"].item() > ALPHA:
            return "The genes add information to the covariates; how much that gains is still unclear."
        return "The genes add information to the covariates."
    if p_value > ALPHA:
        return "No clear difference."
    second_wins = (pair["difference"].item() > 0) == METRICS[pair.attrs["metric"]].higher_is_better
    return f"{pair['second' if second_wins else 'first'].item()!r} is better."
