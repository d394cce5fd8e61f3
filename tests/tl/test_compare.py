import re

import anndata
import numpy as np
import pytest
from scipy.stats import norm, ttest_1samp
from sklearn import metrics

import exprclass as ec
from tests.benchmarks.traps_compare import study

KEYS = ["few", "all"]


def fitted(adata, keys=KEYS, **options):
    for key, n_genes in zip(keys, (2, None, 10), strict=False):
        ec.tl.classify(adata, "group", n_genes=n_genes, key_added=key, **{"cv": 5, "n_perms": 0, "rng": 0} | options)
    return adata


@pytest.fixture(scope="module")
def adata():
    return fitted(ec.datasets.simulate(120, 150, effect=0.55), [*KEYS, "ten"], train="train")


def compared(adata, keys=KEYS, **options):
    return ec.get.result(ec.tl.compare(adata, keys, copy=True, **options), "compare")


def predictions(adata, key, role):
    result = ec.get.result(adata, key)
    own = result.isel(sample=(result["role"] == role).values)
    return own["truth"].values == "B", own["decision"].values[:, 1], own["probability"].values[:, 1]


def test_held_out_limits_and_test_equal_procs(adata, rscript):
    (truth, first, _), (_, second, _) = (predictions(adata, key, "held_out") for key in KEYS)
    code = """
        v <- lapply(strsplit(commandArgs(TRUE), ","), as.numeric)
        curves <- lapply(v[2:3], function(score) roc(v[[1]], score, direction = "<", quiet = TRUE))
        cat(format(c(sapply(curves, ci.auc), roc.test(curves[[1]], curves[[2]])$p.value), digits = 15))
    """
    vectors = [",".join(map(str, values.astype(float))) for values in (truth, first, second)]
    *limits, p_value = map(float, rscript(code, *vectors, packages=["pROC"]).split())
    result, names = compared(adata), ["auc_lower", "auc", "auc_upper"]
    np.testing.assert_allclose(result[names].to_dataframe().to_numpy().ravel(), limits)
    assert result["p_value"].item() == pytest.approx(p_value)
    assert ec.get.performance(adata, "few").loc["held_out", names].tolist() == pytest.approx(limits[:3])


def test_the_cross_validated_test_is_nadeau_and_bengios(adata):
    (truth, _, first), (_, _, second) = (predictions(adata, key, "cv") for key in KEYS)
    gains = (second - truth) ** 2 - (first - truth) ** 2
    error = np.sqrt(gains.var(ddof=1) * (1 / len(gains) + 1 / (0.8 * len(gains))))
    result = compared(adata, role="cv", metric="brier_score")
    assert result["difference"].item() == pytest.approx(gains.mean())
    assert result["difference_upper"].item() == pytest.approx(gains.mean() + norm.ppf(0.975) * error)
    assert result["p_value"].item() == pytest.approx(2 * norm.sf(abs(gains.mean()) / error))


@pytest.mark.parametrize("role", ["cv", "held_out"])
def test_the_metrics_equal_scikit_learns_here_and_in_performance(adata, role):
    truth, decision, probability = predictions(adata, "all", role)
    expected = {
        "auc": metrics.roc_auc_score(truth, decision),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, decision > 0),
        "log_loss": metrics.log_loss(truth, probability),
        "brier_score": metrics.brier_score_loss(truth, probability),
    }
    result = compared(adata, role=role).sel(result="all")
    assert {name: result[name].item() for name in expected} == pytest.approx(expected)
    assert ec.get.performance(adata, "all").loc[role, list(expected)].to_dict() == pytest.approx(expected)


def test_several_pairs_are_adjusted_by_holms_rule_and_survive_a_file(adata, tmp_path):
    ec.write(ec.tl.compare(adata, [*KEYS, "ten"], copy=True), tmp_path / "study.h5ad")
    result = ec.get.result(ec.read(tmp_path / "study.h5ad"), "compare")
    assert result["pair"].values.tolist() == ["all - few", "ten - few", "ten - all"]
    expected = np.maximum.accumulate(np.sort(result["p_value"]) * [3, 2, 1]).clip(max=1)
    np.testing.assert_allclose(np.sort(result["p_adjusted"]), expected)


def test_a_model_does_not_differ_from_itself_with_its_classes_in_another_order(adata):
    both = fitted(adata.copy(), ["turned"], train="train", groups=["B", "A"])
    assert compared(both, ["few", "turned"])["difference"].item() == pytest.approx(0)
    assert compared(both, ["few", "turned"])["p_value"].item() == 1


def test_copies_of_a_patient_do_not_narrow_the_limits():
    once = ec.datasets.simulate(40, 60, effect=0.5)
    once.obs["patient"] = once.obs_names
    four = anndata.concat([once] * 4, index_unique="-")
    results = [compared(fitted(each, cv_groups="patient")) for each in (once, four)]
    single, repeated = ((result["auc"] - result["auc_lower"]).mean().item() for result in results)
    assert repeated > 0.75 * single


def test_other_folds_are_refused_with_advice_that_works():
    adata = fitted(ec.datasets.simulate(40, 60), rng=None, cv="auto")
    ec.tl.classify(adata, "group", cv=4, n_perms=0, key_added="all")
    with pytest.raises(ValueError, match="different folds") as refusal:
        ec.tl.compare(adata, KEYS)
    assert "compare" not in adata.uns
    cv, rng = map(int, re.search(r"Run 'all' again with cv=(\d+), rng=(\d+)", str(refusal.value)).groups())
    ec.tl.classify(adata, "group", "svm", cv=cv, rng=rng, n_perms=0, key_added="all")
    assert compared(adata).attrs["n_included"] == 40


def test_what_cannot_be_compared_is_named(adata):
    adata = fitted(adata.copy(), ["everyone"])
    adata.obs["other"] = np.roll(adata.obs["group"], 1)
    ec.tl.classify(adata, "other", train="train", cv=5, n_perms=0, key_added="shifted")
    ec.tl.s2n(adata, "group")
    for keys, options, message in [
        ("few", {}, "at least two results"),
        (["few", "few"], {}, "each once"),
        (["few", "everyone"], {}, "not tested on the same samples"),
        (["few", "everyone"], {"role": "held_out"}, "No sample of 'everyone'"),
        (["few", "shifted"], {"role": "cv"}, "different outcomes"),
        (["few", "s2n"], {}, r"comes from tl\.s2n"),
        (KEYS, {"metric": "concordance"}, "not one of 'auc'"),
        (KEYS, {"key_added": "few"}, "would replace"),
    ]:
        with pytest.raises(ValueError, match=message):
            ec.tl.compare(adata, keys, **options)


@pytest.mark.parametrize("signal", [False, True])
def test_genes_that_repeat_a_covariate_add_nothing_and_do_little_harm(signal):
    adata = study(0, signal)
    for key, model in {"alone": ec.models.Ridge(0), "both": "ridge"}.items():
        ec.tl.classify(
            adata, "class", model, covariates="clinical", cv=5, n_perms=0, rng=0, fixed_genes=True, key_added=key
        )
    result = compared(adata, ["alone", "both"])
    assert result["test"].item() == "added value"
    assert ("The genes add information" in result.attrs["summary"]) == signal
    assert result["difference"].item() > -0.03
    assert compared(adata, ["both", "alone"])["p_value"].item() == result["p_value"].item()

    truth, (alone, both) = (
        adata.obs["class"],
        (ec.get.result(adata, key)["decision"].values[:, 1] for key in ("alone", "both")),
    )
    left, added = (values - np.polyval(np.polyfit(alone, values, 1), alone) for values in (truth, both))
    assert result["p_value"].item() == pytest.approx(norm.sf(ttest_1samp(left * added, 0).statistic / np.sqrt(2.25)))


def test_risk_scores_are_compared_by_concordance_as_in_r(rscript):
    adata = ec.datasets.simulate(150, 100, hazard_ratio=6)
    adata.obs["age"] = np.random.default_rng(0).normal(size=150)
    for key, n_genes in zip(KEYS, (0, None), strict=True):
        ec.tl.risk_score(adata, covariates="age", n_genes=n_genes, train="train", cv=3, n_perms=0, key_added=key)
    first, second = (ec.get.result(adata, key) for key in KEYS)
    rows = (first["role"] == "held_out").values
    columns = (first["time"], first["event"], first["score"], second["score"])
    code = """
        v <- lapply(strsplit(commandArgs(TRUE), ","), as.numeric)
        fits <- lapply(v[3:4], function(score) coxph(Surv(v[[1]], v[[2]]) ~ score, init = 1, iter.max = 0))
        both <- concordance(fits[[1]], fits[[2]])
        cat(format(c(diff(coef(both)), sqrt(c(-1, 1) %*% vcov(both) %*% c(-1, 1))), digits = 15))
    """
    printed = rscript(code, *(",".join(map(str, column.values[rows])) for column in columns), packages=["survival"])
    difference, error = map(float, printed.split())
    result = compared(adata)
    assert result["difference"].item() == pytest.approx(difference)
    assert result["p_value"].item() == pytest.approx(2 * norm.sf(abs(difference) / error))
    assert compared(adata, role="cv")["p_value"].item() < 0.01
    stored = [second[name].item() for name in ("concordance", "concordance_held_out")]
    assert ec.get.performance(adata)["concordance"].tolist() == pytest.approx(stored)
    assert "Kaplan-Meier" in ec.pl.calibration(adata).get_ylabel()
    with pytest.raises(ValueError, match="holds risk scores"):
        ec.pl.roc(adata, "all")
