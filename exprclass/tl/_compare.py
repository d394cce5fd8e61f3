"""Set predictors side by side, and test whether one is better than another."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._core.messages import counted, listed
from .._core.options import check_choice
from .._core.testing import estimates
from .._core.testing.estimates import Estimate
from .._store.calls import ANY_PREDICTING_TOOL, ROLE_TITLES
from .._store.comparison import METRICS, pair_outcome, with_limits
from .._store.docs import documented
from .._store.results import load
from .._store.run import Run
from .._store.scored import HELD_OUT, Scored, caveats, concordance, is_risk_score, scored_rows, shared_role

Results = Mapping[str, xr.Dataset]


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
    it has the `difference` of `second` less `first`, its limits, the two-sided `p_value`, and `p_adjusted` for the
    number of pairs by Holm's rule. `included` marks the samples. A perfect score has no limits.

    References
    ----------
    DeLong, DeLong and Clarke-Pearson (1988), Comparing the areas under two or more correlated receiver operating
    characteristic curves: a nonparametric approach. Biometrics 44, 837-845.

    Nadeau and Bengio (2003), Inference for the generalization error. Machine Learning 52, 239-281.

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
    results = _results(adata, keys, run.key)
    role = shared_role(results, role)
    if role not in ("cv", HELD_OUT):
        raise ValueError("These results were scored on their own training samples. Run them again with a cv=.")
    rows = _shared_samples(run, results, role)
    inflation = 1 if role == HELD_OUT else estimates.cross_validation_inflation(_shared_folds(results, rows))
    units = _units(results, rows)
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
    withheld = [key for key, result in results.items() if result.attrs.get("withheld")]
    p_values = np.array(
        [np.nan if {*pair} & {*withheld} else d.p_value() for pair, d in zip(pairs, differences, strict=True)]
    )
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


def _results(adata: AnnData, keys: Sequence[str], key_added: str) -> Results:
    keys = [keys] if isinstance(keys, str) else list(keys)
    if len(set(keys)) < max(len(keys), 2):
        raise ValueError(f"keys must name at least two results, each once, and it names {listed(keys)}.")
    if key_added in keys:
        raise ValueError(f"key_added={key_added!r} would replace a result that is compared. Choose another.")
    results = {key: load(adata, key, ["role"], f"tl.risk_score, {ANY_PREDICTING_TOOL}") for key in keys}
    risk_scores = [key for key, result in results.items() if is_risk_score(result)]
    if risk_scores and len(risk_scores) < len(keys):
        raise ValueError(f"Risk scores ({listed(risk_scores)}) cannot be compared with predictors of classes.")
    if not risk_scores:
        results = {key: load(adata, key, ["decision", "truth"], ANY_PREDICTING_TOOL) for key in keys}
    return results


def _shared_samples(run: Run, results: Results, role: str) -> np.ndarray:
    """Mask the samples to compare on, and refuse results that differ in them or in their outcomes."""
    (first_key, first), *others = results.items()
    rows, names = scored_rows(first, role), run.adata.obs_names
    for key, result in others:
        if (differ := scored_rows(result, role) != rows).any():
            raise ValueError(
                f"{first_key!r} and {key!r} were not tested on the same samples: only one of them has "
                f"{listed(names[differ], 3)} as {role!r}. Run both with the same train=, groups= and mask_obs=."
            )
        for outcome in ("time", "event") if is_risk_score(first) else ("truth",):
            if (differ := first[outcome].values[rows] != result[outcome].values[rows]).any():
                raise ValueError(
                    f"{first_key!r} and {key!r} predict different outcomes: they disagree on the {outcome} of "
                    f"{listed(names[rows][differ], 3)}. Compare results for the same columns of obs."
                )
    predicted = rows.copy()
    for result in results.values():
        values = result["score" if is_risk_score(result) else "decision"].values
        predicted &= ~np.isnan(values.reshape(len(rows), -1)).any(axis=1)
    if not predicted.any():
        raise ValueError(f"No sample with the role {role!r} has a prediction from all of {listed(results)}.")
    if n_lost := int((rows & ~predicted).sum()):
        run.remarks.append(f"Left out: {counted(n_lost, 'sample')} without a prediction from every result.")
    return predicted


def _shared_folds(results: Results, rows: np.ndarray) -> np.ndarray:
    folds = {}
    for key, result in results.items():
        if "fold" not in result:
            raise ValueError(f"The result {key!r} does not record its folds. Run {result.attrs['function']} again.")
        folds[key] = pd.factorize(result["fold"].values[rows])[0]
    (first_key, first), *others = folds.items()
    for key, fold in others:
        if not np.array_equal(fold, first):
            params, n_folds = results[first_key].attrs["params"], first.max() + 1
            cv = "'loo'" if n_folds == len(first) else n_folds
            raise ValueError(
                f"{first_key!r} and {key!r} were cross-validated on different folds. Run {key!r} again with cv={cv}, "
                f"rng={params.get('rng')} and the cv_groups= of {first_key!r}, or give both the same splitter."
            )
    return first


def _units(results: Results, rows: np.ndarray) -> np.ndarray | None:
    """Give the patients, or whatever else kept samples together in a result's folds."""
    recorded = (result["unit"].values[rows] for result in results.values() if "unit" in result)
    return next((units for units in recorded if (units >= 0).all()), None)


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
        line, p_value = f"{pair}: {pair_outcome(dataset, place)}", dataset["p_adjusted"].values[place]
        if p_value <= 0.05:
            second_wins = (dataset["difference"].values[place] > 0) == METRICS[metric].higher_is_better
            line += f". {dataset['second' if second_wins else 'first'].values[place]!r} is better."
        elif p_value > 0.05:
            line += ". No clear difference."
        lines.append(line)
    return "\n  ".join(lines)
