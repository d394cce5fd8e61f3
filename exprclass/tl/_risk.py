"""Clinical risk in early breast cancer, and how it compares with genomic risk."""

import inspect
import re
import warnings
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr
from anndata import AnnData

from .._core.clinical.rules import HIGH, LOW, RULES, UNRATED
from .._core.messages import counted, listed, suggestion
from .._core.options import check_choice
from .._store.docs import documented
from .._store.reading.clinical import coded, levels, numbers, position, yes_no
from .._store.reading.inputs import Mask, column, mask
from .._store.run import Run

_RISKS = pd.Index(["low", "high"])
_RISK_WORDS = {"low": LOW, "good": LOW, "low risk": LOW, "high": HIGH, "poor": HIGH, "high risk": HIGH}
_GRADES = {word: grade for grade in (1, 2, 3) for word in (f"{grade}", f"{grade}.0", f"g{grade}", "i" * grade)}
_PR_COLUMN = re.compile(r"pg?r([\W_]?(positive|status))?", re.IGNORECASE)
_MILLIMETRES = {"mm": 1, "cm": 10}
_PLAUSIBLE_MEDIAN = {"mm": (5, np.inf), "cm": (0, 10)}
_ENOUGH_FOR_A_MEDIAN = 10


@documented
def clinical_risk(
    adata: AnnData,
    rule: str,
    *,
    diameter: str = "diameter_mm",
    unit: Literal["mm", "cm"] | None = None,
    nodes: str = "positive_nodes",
    grade: str = "grade",
    er: str = "er_positive",
    pr: str | None = "auto",
    her2: str = "her2_positive",
    age: str = "age",
    mask_obs: Mask = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Rate patients with early breast cancer as low or high risk by a clinical rule. For research only.

    A patient who lacks any value that the rule reads is unrated. Columns that it does not read need not exist.

    Parameters
    ----------
    rule
        Who is at low risk:

        - ``"nih"`` (2000): node-negative, up to 10 mm.
        - ``"st_gallen"`` (2001): node-negative, ER- or PR-positive, grade 1, up to 20 mm, and 35 years or older.
        - ``"mindact"``: node-negative up to 30, 20 or 10 mm for grade 1, 2 or 3; or one to three nodes, grade 1, up to
          20 mm. Only ER-positive, HER2-negative tumours with at most three positive nodes are rated.
    diameter
        The column of ``obs`` with the tumour's diameter.
    unit
        Its unit, ``"mm"`` or ``"cm"``. Needed unless the column's name ends in it, as "diameter_mm" does.
    nodes
        The column with the number of positive lymph nodes. For NIH and St Gallen, yes/no will do.
    grade
        The column with the histological grade: 1, 2 or 3.
    er, her2
        The columns with receptor status: positive/negative, yes/no, True/False or 1/0.
    pr
        For St Gallen, the column with progesterone receptor status. ``"auto"`` takes one that is named "pr" or "pgr",
        alone or followed by "_positive" or "_status", in any letter case. With None or without one, ER alone decides.
    age
        The column with the age in years.
    key_added
        The name under which to store the result; ``risk_<rule>`` by default.

    Returns
    -------
    Writes ``obs[key_added]`` ("low", "high" or missing), and a result with `risk` and, for the unrated, `reason` by
    sample.

    Examples
    --------
    >>> adata = ec.datasets.simulate(3)
    >>> adata.obs["diameter_mm"] = [8, 25, None]
    >>> adata.obs["positive_nodes"] = [0, 0, 0]
    >>> ec.tl.clinical_risk(adata, "nih")
    >>> adata.obs["risk_nih"].tolist()
    ['low', 'high', nan]
    """
    rule = _rule_name(rule)
    key_added = key_added or f"risk_{rule}"
    run = Run("tl.clinical_risk", locals())
    rows = mask(adata, mask_obs, "mask_obs")
    named = {"diameter": diameter, "nodes": nodes, "grade": grade, "er": er, "her2": her2, "age": age}
    inputs = list(inspect.signature(RULES[rule]).parameters)
    needed = {option: named[option] for option in ("er" if name == "receptors" else name for name in inputs)}
    if absent := [f"{parameter}={name!r}" for parameter, name in needed.items() if name not in adata.obs]:
        raise KeyError(
            f"The rule {rule!r} needs columns that obs lacks: {', '.join(absent)}. "
            f"Name yours with these options. obs has {listed(adata.obs.columns, 20)}."
        )
    readers = {
        "diameter": lambda: _millimetres(adata, diameter, unit, rows),
        "nodes": lambda: _nodes(adata, nodes, rows, rule),
        "grade": lambda: coded(adata, grade, rows, _GRADES, "a grade of 1, 2 or 3, or NaN where it is unknown"),
        "er": lambda: yes_no(adata, er, rows),
        "receptors": lambda: _receptors(run, er, pr, rows),
        "her2": lambda: yes_no(adata, her2, rows),
        "age": lambda: numbers(adata, age, rows),
    }
    values = np.array([readers[name]() for name in inputs])
    complete = ~np.isnan(values).any(axis=0)
    codes = np.full(adata.n_obs, UNRATED)
    codes[complete] = RULES[rule](*values[:, complete])

    lacking = np.array([f"no {name}" for name in needed.values()])[np.isnan(values).argmax(axis=0)]
    reason = np.select([~rows, ~complete, codes == UNRATED], ["excluded", lacking, "outside the rule"], "")
    risk = pd.Categorical.from_codes(codes, _RISKS)
    dataset = xr.Dataset(
        {"risk": ("sample", np.asarray(risk, object)), "reason": ("sample", reason.astype(object))},
        {"sample": adata.obs_names.to_numpy(object)},
    )
    summary = f"{rule}: {(codes == LOW).sum():,} low risk, {(codes == HIGH).sum():,} high risk."
    if (codes == UNRATED).any():
        unrated = pd.Series(reason[codes == UNRATED]).value_counts()
        summary += f" Unrated: {', '.join(f'{count:,} ({why})' for why, count in unrated.items())}."
    return run.store(dataset, summary, obs={"": risk})


@documented
def compare_risk(
    adata: AnnData,
    a: str,
    b: str,
    *,
    low: tuple[object, object] | None = None,
    mask_obs: Mask = None,
    key_added: str = "compare_risk",
    copy: bool = False,
) -> AnnData | None:
    """Cross clinical with genomic risk into four groups, as MINDACT did, ready for :func:`survival`.

    Parameters
    ----------
    a
        The column of ``obs`` with the clinical risk: "low" or "high", or "good" or "poor".
    b
        The column with the genomic risk, such as a signature's calls, in the same words.
    low
        If the columns use other words: the class of `a`, and that of `b`, which means low risk.

    Returns
    -------
    Writes ``obs[key_added]``, from "clinical low, genomic low" to "clinical high, genomic high", missing unless both
    risks are known. The result has `counts` by `clinical` and `genomic`; `risk_group` and `discordant` by `sample`;
    `agreement`; and `share_reclassified`, the share of clinically high-risk patients whose genomic risk is low.

    Examples
    --------
    >>> adata = ec.datasets.simulate(4)
    >>> adata.obs["clinical"] = ["low", "high", "high", "high"]
    >>> adata.obs["signature"] = ["good", "good", "poor", None]
    >>> ec.tl.compare_risk(adata, "clinical", "signature")
    >>> float(ec.get.result(adata, "compare_risk")["share_reclassified"])
    0.5
    """
    run = Run("tl.compare_risk", locals())
    if run.key in (a, b):
        raise ValueError(f"key_added={run.key!r} would replace a column that this call reads. Choose another.")
    if low is not None and np.array(low, dtype=object).shape != (2,):
        raise ValueError(f"low={low!r} must be a pair: the low-risk class of obs[{a!r}], and that of obs[{b!r}].")
    rows = mask(adata, mask_obs, "mask_obs")
    clinical, genomic = (
        _risk_codes(adata, name, rows, level)
        for name, level in zip((a, b), (None, None) if low is None else low, strict=True)
    )
    rated = (clinical != UNRATED) & (genomic != UNRATED)
    if not rated.any():
        raise ValueError(f"No sample in use has both obs[{a!r}] and obs[{b!r}].")
    codes = np.where(rated, 2 * clinical + genomic, UNRATED)
    names = pd.Index([f"clinical {first}, genomic {second}" for first in _RISKS for second in _RISKS])
    group = pd.Categorical.from_codes(codes, names)
    counts = np.bincount(codes[rated], minlength=4).reshape(2, 2)
    n_high, n_reclassified = counts[HIGH].sum(), counts[HIGH, LOW]
    dataset = xr.Dataset(
        {
            "counts": (("clinical", "genomic"), counts),
            "risk_group": ("sample", np.asarray(group, object)),
            "discordant": ("sample", rated & (clinical != genomic)),
            "agreement": counts.trace() / counts.sum(),
            "share_reclassified": n_reclassified / n_high if n_high else np.nan,
        },
        {
            "clinical": _RISKS.to_numpy(object),
            "genomic": _RISKS.to_numpy(object),
            "sample": adata.obs_names.to_numpy(object),
        },
    )
    lead = (
        f"{b} calls {n_reclassified:,} of {counted(n_high, 'patient')} at high clinical risk ({a}) low risk: "
        f"{n_reclassified / n_high:.0%}."
        if n_high
        else f"No patient is at high clinical risk ({a})."
    )
    lines = [f"{name}: {count:,}" for name, count in zip(names, counts.ravel(), strict=True)]
    lines += [f"without one of the two: {n_unrated:,}"] if (n_unrated := (rows & ~rated).sum()) else []
    return run.store(dataset, "\n  ".join([lead, *lines]), obs={"": group})


def _rule_name(rule: str) -> str:
    spelled = re.sub("[^a-z]", "", str(rule).lower())
    for name in RULES:
        if name.replace("_", "") == spelled:
            return name
    raise ValueError(f"There is no rule {rule!r}. {suggestion(rule, RULES)}")


def _millimetres(adata: AnnData, name: str, unit: str | None, rows: np.ndarray) -> np.ndarray:
    in_name = re.search(r"(?<![a-z])([cm]m)\W*$", name.lower())
    if unit is None:
        if not in_name:
            raise ValueError(f"Say what obs[{name!r}] is measured in: unit='mm' or unit='cm'.")
        unit = in_name[1]
    check_choice("unit", unit, _MILLIMETRES)
    if in_name and in_name[1] != unit:
        raise ValueError(f"unit={unit!r} contradicts the name of obs[{name!r}]. Correct one of them.")
    values = numbers(adata, name, rows)
    known, (smallest, largest) = values[~np.isnan(values)], _PLAUSIBLE_MEDIAN[unit]
    if len(known) >= _ENOUGH_FOR_A_MEDIAN and not smallest <= np.median(known) <= largest:
        warnings.warn(
            f"The median of obs[{name!r}] is {np.median(known):g} {unit}, unusual for breast tumours. Check unit=.",
            stacklevel=4,
        )
    return values * _MILLIMETRES[unit]


def _nodes(adata: AnnData, name: str, rows: np.ndarray, rule: str) -> np.ndarray:
    given = column(adata, name)
    if (
        pd.api.types.infer_dtype(given) != "boolean"
        and pd.to_numeric(given.astype(object), errors="coerce").notna().any()
    ):
        return numbers(adata, name, rows)
    status = yes_no(adata, name, rows)
    if rule == "mindact" and (status == 1).any():
        raise ValueError(f"obs[{name!r}] holds yes or no, and the rule 'mindact' needs the number of positive nodes.")
    return status


def _receptors(run: Run, er: str, pr: str | None, rows: np.ndarray) -> np.ndarray:
    """Give 1 where either receptor is positive. Where PR is unknown, ER decides."""
    status = yes_no(run.adata, er, rows)
    if pr == "auto":
        found = [str(name) for name in run.adata.obs if _PR_COLUMN.fullmatch(str(name))]
        if len(found) > 1:
            raise ValueError(f"obs has several columns for PR status: {listed(found)}. Name one with pr=.")
        pr = found[0] if found else None
    if pr is None:
        return status
    run.remarks.append(f"A tumour counts as receptor-positive by obs[{er!r}] or obs[{pr!r}].")
    return np.where(yes_no(run.adata, pr, rows) == 1, 1, status)


def _risk_codes(adata: AnnData, name: str, rows: np.ndarray, low: object) -> np.ndarray:
    if low is None:
        expected = "low/high or good/poor. For other words, name each column's low-risk class with low=(..., ...)"
        return np.nan_to_num(coded(adata, name, rows, _RISK_WORDS, expected), nan=UNRATED).astype(int)
    classes = levels(adata, name, np.ones_like(rows))
    if len(classes.categories) > 2:
        raise ValueError(f"obs[{name!r}] holds {listed(classes.categories)}. Merge them into a low and a high risk.")
    return np.select([~rows | classes.isna(), classes.codes == position(classes, low, name)], [UNRATED, LOW], HIGH)
