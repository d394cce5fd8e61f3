import io

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import exprclass as ec

R_FIGURES = r"""
options(warn = -1)
arguments <- commandArgs(TRUE)
for (path in arguments[-1]) {
  d <- read.csv(path, na.strings = "", stringsAsFactors = TRUE)
  say <- function(name, values) cat(paste0(basename(path), ",", name, ",", sprintf("%.15g", values), "\n"), sep = "")
  fit <- survfit(Surv(time, event) ~ group, d)
  say("survival", fit$surv); say("survival_lower", fit$lower); say("survival_upper", fit$upper)
  say("at_risk", fit$n.risk); say("events", fit$n.event); say("censored", fit$n.censor)
  at <- summary(fit, times = c(1, 2.5, 4), extend = TRUE)
  say("survival_at", at$surv); say("survival_at_lower", at$lower); say("survival_at_upper", at$upper)
  say("at_risk_at", at$n.risk)
  middle <- summary(fit)$table
  say("median_survival", middle[, "median"])
  say("median_survival_lower", middle[, "0.95LCL"]); say("median_survival_upper", middle[, "0.95UCL"])
  within <- if (arguments[1] == "stratified") "+ strata(site)" else ""
  test <- survdiff(as.formula(paste("Surv(time, event) ~ group", within)), d)
  say("logrank_statistic", test$chisq); say("n_expected", rowSums(as.matrix(test$exp)))
  say("logrank_p", pchisq(test$chisq, length(test$n) - 1, lower.tail = FALSE))
  terms <- c(plain = "", adjusted = "+ age + site + smoker", stratified = "+ age + smoker")[arguments[1]]
  model <- coxph(as.formula(paste("Surv(time, event) ~ group", terms, within)), d, eps = 1e-12, toler.chol = 1e-13)
  cox <- summary(model)
  zph <- cox.zph(model)$table
  by_term <- rep(seq_len(nrow(zph) - 1), head(zph[, "df"], -1))
  say("proportional_statistic", zph[by_term, "chisq"]); say("proportional_p", zph[by_term, "p"])
  say("proportional_global_p", zph["GLOBAL", "p"])
  say("hazard_ratio", cox$conf.int[, 1]); say("p_value", cox$coefficients[, 5]); say("n_cox", cox$n)
  say("hazard_ratio_lower", cox$conf.int[, 3]); say("hazard_ratio_upper", cox$conf.int[, 4])
  say("concordance", cox$concordance[1]); say("concordance_se", cox$concordance[2])
}
"""


def patients(**columns):
    obs = pd.DataFrame(columns)
    return ad.AnnData(obs=obs.set_axis([f"p{i}" for i in range(len(obs))]))


def cohort(seed=0, n=120, decimals=1):
    rng = np.random.default_rng(seed)
    group, age = rng.integers(3, size=n), rng.normal(60, 10, n)
    time = rng.exponential(6 * np.exp(-0.5 * group - 0.03 * (age - 60)))
    end = rng.uniform(0, 12, n)
    return patients(
        group=np.array(["a", "b/c", "d"])[group],
        time=np.minimum(time, end).round(decimals),
        event=time <= end,
        age=np.where(rng.random(n) < 0.05, np.nan, age),
        site=rng.choice(["x", "y", "z"], n),
        smoker=rng.random(n) < 0.3,
    )


def survival(adata, groupby="group", **options):
    return ec.get.result(ec.tl.survival(adata, groupby, copy=True, **options), "survival")


MODELS = {
    "plain": {},
    "adjusted": {"covariates": ["age", "site", "smoker"]},
    "stratified": {"covariates": ["age", "smoker"], "strata": "site"},
}


@pytest.mark.parametrize("model", MODELS)
def test_every_figure_equals_r_with_ties_near_ties_and_events_at_time_zero(model, rscript, tmp_path):
    cohorts = [cohort(seed, n, decimals) for seed, n in enumerate([40, 60, 120, 400]) for decimals in (0, 1, 9)]
    cohorts[-2].obs["time"] *= 1 + 1e-12 * (np.arange(400) % 3 - 1) * ~cohorts[-2].obs["time"].isin([1, 2.5, 4])
    paths = [tmp_path / f"{number}.csv" for number in range(len(cohorts))]
    for adata, path in zip(cohorts, paths, strict=True):
        adata.obs.astype({"event": int}).to_csv(path)
    printed = rscript(R_FIGURES, model, *paths, packages=["survival"])
    in_r = pd.read_csv(io.StringIO(printed), names=["file", "name", "value"])
    assert in_r["name"].nunique() == 26
    for adata, path in zip(cohorts, paths, strict=True):
        result = survival(adata, at=(1, 2.5, 4), **MODELS[model])
        for name, expected in in_r[in_r["file"] == path.name].groupby("name")["value"]:
            ours, expected = result[name].values.ravel(), expected.to_numpy()
            if "time" in result[name].dims:
                ours = ours[(result["events"] + result["censored"]).values.ravel() > 0]
            if "horizon" in result[name].dims:
                # R was asked to extend each curve beyond its follow-up.
                followed = result["at_risk_at"].values.ravel() > 0
                ours, expected = ours[followed], expected[followed]
            np.testing.assert_allclose(ours, expected, rtol=1e-6, atol=1e-12, err_msg=f"{name} of {path.name}")


def test_a_small_curve_equals_the_product_worked_by_hand():
    adata = patients(time=[1, 2, 2, 3, 4], event=[1, 1, 0, 1, 0])
    result = survival(adata, None, at=[0.5, 2, 4, 4.5]).isel(group=0)
    np.testing.assert_allclose(result["survival_at"], [1, 4 / 5 * 3 / 4, 4 / 5 * 3 / 4 / 2, np.nan])
    assert result["at_risk_at"].values.tolist() == [5, 4, 1, 0]
    assert result["median_survival"] == 3
    assert "beyond follow-up" in result.attrs["summary"]


def test_a_curve_that_reached_zero_stays_there_and_its_median_splits_a_flat_half():
    result = survival(patients(time=[1, 2, 4, 5], event=[1, 1, 1, 1]), None, at=9)
    assert (result["survival_at"].item(), result["median_survival"].item()) == (0, 3)


def test_van_de_vijver_figures_are_reproduced(studies):
    adata = studies.vandevijver()
    overall = survival(adata, "published_signature", time="survival_years", event="died")
    distant = survival(adata, "published_signature", time="metastasis_years", event="metastasis")
    np.testing.assert_allclose(overall["survival_at"].sel(horizon=10), [0.9451, 0.5456], atol=5e-5)
    np.testing.assert_allclose(distant["survival_at"].sel(horizon=10), [0.8522, 0.5062], atol=5e-5)
    ratio = [distant[f"hazard_ratio{ending}"].sel(term="poor") for ending in ("", "_lower", "_upper")]
    np.testing.assert_allclose(ratio, [5.088, 2.820, 9.181], atol=5e-4)
    assert distant["early_late_p"] < 0.05
    assert distant["split_time"] == 5
    assert [round(distant[f"hazard_ratio_{period}"].item(), 1) for period in ("early", "late")] == [8.8, 1.8]
    assert "not constant over time" in distant.attrs["summary"]


def test_early_and_late_ratios_and_the_ratio_for_each_sd_equal_r(rscript, tmp_path):
    adata = cohort(n=300)
    adata.obs.astype({"event": int}).to_csv(tmp_path / "d.csv")
    code = """
    d <- na.omit(read.csv(commandArgs(TRUE))); d$age <- d$age / sd(d$age)
    d$to <- d$time + 1
    d <- survSplit(Surv(to, event) ~ age + smoker + site, d, cut = 3, episode = "period", start = "from")
    fit <- function(rows) summary(coxph(Surv(from, to, event) ~ age + smoker + strata(site), d[rows, ]))
    for (rows in list(TRUE, d$period == 1, d$period == 2)) cat(sprintf("%.12g ", fit(rows)$conf.int[, -2]))
    """
    in_r = np.array(rscript(code, tmp_path / "d.csv", packages=["survival"]).split(), dtype=float)
    result = survival(adata, "age", covariates="smoker", strata="site", split=2)
    names = [f"hazard_ratio{period}{end}" for period in ("", "_early", "_late") for end in ("", "_lower", "_upper")]
    np.testing.assert_allclose(np.ravel([result[name] for name in names]), in_r, rtol=1e-6)
    (early, _, early_upper), (late, _, late_upper) = np.log(in_r.reshape(3, 3, 2)[1:])
    z = 1.959964 * (early - late) / np.hypot(early_upper - early, late_upper - late)
    np.testing.assert_allclose(result["early_late_p"], stats.chi2.sf(z**2, 1), rtol=1e-5)
    assert result["n_samples"].values.tolist() == [(n := adata.obs["age"].count()) - n // 2, n // 2]


def test_the_summary_splits_only_a_ratio_that_changes():
    assert "up to" not in survival(cohort()).attrs["summary"]
    rng = np.random.default_rng(0)
    crossing = patients(group=np.repeat(["a", "b"], 80), time=rng.weibull(np.repeat([0.6, 2], 80)), event=True)
    result = survival(crossing)
    assert result["hazard_ratio_early"] < 1 < result["hazard_ratio_late"]
    assert "not constant over time" in result.attrs["summary"]


def test_a_class_without_late_events_loses_only_its_late_ratio():
    adata = cohort(n=300)
    adata.obs["event"] &= (adata.obs["group"] != "d") | (adata.obs["time"] <= 2)
    result, others = survival(adata, split=2), survival(adata, groups=["a", "b/c"], split=2)
    np.testing.assert_allclose(result["hazard_ratio_late"], [others["hazard_ratio_late"].item(), np.nan])
    assert result["hazard_ratio_early"].notnull().all()


@pytest.mark.parametrize(
    ("name", "factor", "expected"),
    [
        ("time", 1, [5, 10]),
        ("time", 365.25, [1000, 2000]),
        ("time", 0.01, [0.05, 0.1]),
        ("OS_MONTHS", 12, [60, 120]),
        ("days_to_event", 365.25, [1826, 3652]),
        ("days", 10, [50, 100]),
        ("years", 5, [5, 10]),
    ],
)
def test_default_horizons_follow_the_data(name, factor, expected):
    adata = patients(**{name: np.linspace(0, 13, 50) * factor}, event=np.arange(50) % 2)
    assert survival(adata, None, time=name)["horizon"].values.tolist() == expected


def test_numbered_classes_stay_classes_and_a_score_may_be_typed_as_text():
    adata = cohort()
    adata.obs["cluster"], adata.obs["typed"] = np.arange(120) % 8, adata.obs["age"].map(repr)
    assert survival(adata, "cluster").sizes["term"] == 7
    assert survival(adata, "typed")["hazard_ratio"].item() == pytest.approx(
        survival(adata, "age")["hazard_ratio"].item()
    )


def test_another_reference_inverts_the_ratio():
    forward, backward = survival(cohort()), survival(cohort(), reference="d")
    assert backward["comparison"].values.tolist() == ["group: a vs d", "group: b/c vs d"]
    assert backward["hazard_ratio"].sel(term="a") * forward["hazard_ratio"].sel(term="d") == pytest.approx(1)


def test_masks_groups_no_calls_and_missing_follow_up_equal_leaving_samples_out():
    adata = cohort()
    adata.obs.loc["p0", "group"], adata.obs.loc["p1", "time"], adata.obs.loc["p2", "time"] = None, np.nan, -1
    kept = adata.obs["group"].isin(["d", "a"]) & (adata.obs["time"] >= 0)
    masked = survival(adata, groups=["d", "a"], mask_obs=adata.obs_names != "p2")
    subset = survival(adata[kept], groups=["d", "a"])
    xr.testing.assert_equal(masked.drop_dims("sample"), subset.drop_dims("sample"))
    assert masked["included"].values.tolist() == kept.tolist()
    assert masked["term"].values.tolist() == ["a"]


@pytest.mark.parametrize("words", [("Yes", " no"), ("TRUE", "FALSE"), (1.0, 0.0), ("1", "0")])
def test_events_and_times_as_people_type_them_give_the_same_result(words):
    adata = cohort()
    expected = survival(adata, covariates="age")
    adata.obs["event"] = pd.Categorical(np.where(adata.obs["event"], *words))
    adata.obs["time"] = adata.obs["time"].astype(str)
    adata.obs["age"] = [f"{age!r}" if age == age else "NA" for age in adata.obs["age"]]
    xr.testing.assert_allclose(survival(adata, covariates="age"), expected)


def test_the_unit_and_origin_of_a_covariate_do_not_matter():
    adata = cohort()
    adata.obs["seconds"] = 1e9 + adata.obs["age"] * 3e7
    np.testing.assert_allclose(
        survival(adata, covariates="seconds")["p_value"], survival(adata, covariates="age")["p_value"], rtol=1e-6
    )


def test_a_group_without_events_keeps_its_curve_and_gets_no_ratio():
    adata = cohort()
    adata.obs["event"] &= adata.obs["group"] != "a"
    with pytest.warns(UserWarning, match="no events in 'a'"):
        result = survival(adata, covariates="age")
    others = survival(adata, groups=["b/c", "d"], covariates="age")
    np.testing.assert_allclose(result["hazard_ratio"], [np.nan, *others["hazard_ratio"].values])
    assert result["survival_at"].sel(group="a", horizon=5) == 1
    assert result["logrank_p"] < 0.001
    assert "no events in 'a'" in result.attrs["summary"]


def test_beside_a_group_without_events_the_other_figures_are_those_to_which_r_tends(rscript, tmp_path):
    adata = cohort()
    adata.obs["event"] &= adata.obs["group"] != "d"
    adata.obs.astype({"event": int}).to_csv(tmp_path / "d.csv")
    code = """
    fit <- coxph(Surv(time, event) ~ group + age, read.csv(commandArgs(TRUE)))
    cat(sprintf("%.12g", c(exp(coef(fit)[-2]), fit$concordance[c("concordance", "std")], fit$n)))
    """
    in_r = np.array(rscript(code, tmp_path / "d.csv", packages=["survival"]).split(), dtype=float)
    with pytest.warns(UserWarning, match="no events in 'd'"):
        result = survival(adata, covariates="age")
    ours = [
        *result["hazard_ratio"].drop_sel(term="d"),
        result["concordance"],
        result["concordance_se"],
        result["n_cox"],
    ]
    np.testing.assert_allclose(ours, in_r, rtol=1e-6)


@pytest.mark.parametrize("options", [{"reference": "a"}, {"groups": ["a", "d"]}])
def test_a_reference_without_events_gives_no_ratio(options):
    adata = cohort()
    adata.obs["event"] &= adata.obs["group"] != "a"
    with pytest.warns(UserWarning, match="against 'a' are NaN"):
        result = survival(adata, **options)
    assert result["hazard_ratio"].isnull().all()


@pytest.mark.parametrize("column", ["event", "early", "minus_time"])
def test_a_fit_that_does_not_converge_names_the_term_and_gives_no_number(column):
    adata = cohort(decimals=9)
    adata.obs["early"], adata.obs["minus_time"] = adata.obs["time"] < 1, -adata.obs["time"]
    with pytest.warns(UserWarning, match=f"did not converge.*'{column}'"):
        result = survival(adata, covariates=["age", column])
    assert result[["hazard_ratio", "p_value", "concordance"]].to_dataarray().isnull().all()


@pytest.mark.parametrize(
    ("change", "options", "error", "cause"),
    [
        ({"time": lambda obs: obs["time"].where(obs.index != "p3", -1)}, {}, ValueError, "negative.*'p3'"),
        ({"time": np.inf}, {}, ValueError, "finite"),
        ({"time": "2,5"}, {}, ValueError, "'2,5'"),
        ({"time": np.nan}, {}, ValueError, "has both"),
        ({"time": pd.Timedelta(days=3)}, {}, TypeError, "durations"),
        ({"event": lambda obs: obs["event"] + 1}, {}, ValueError, "holds '2'.*yes/no"),
        ({"event": "dead"}, {}, ValueError, "'dead'"),
        ({"event": False}, {}, ValueError, "no event"),
        ({}, {"time": "event", "event": "time"}, TypeError, "swapped"),
        ({}, {"time": "tim"}, KeyError, "Did you mean 'time'"),
        ({"id": lambda obs: obs.index}, {"groupby": "id"}, ValueError, "different values"),
        ({}, {"strata": "group"}, ValueError, "cannot estimate 'b/c', 'd'.*in each stratum"),
        ({"site": None}, {"strata": "site"}, ValueError, "has a level of strata"),
        ({}, {"split": -1}, ValueError, "split"),
        ({}, {"reference": "e"}, ValueError, "no class 'e'"),
        ({}, {"at": -1}, ValueError, "at=-1"),
        ({}, {"covariates": ["group"]}, ValueError, "twice"),
        ({"age": 50.1}, {"covariates": "age"}, ValueError, "cannot estimate 'age'"),
        ({"age": np.nan}, {"covariates": "age"}, ValueError, "all of the covariates"),
        ({"site": "x"}, {"covariates": "site"}, ValueError, "constant"),
        ({"twin": lambda obs: obs["group"] == "a"}, {"covariates": "twin"}, ValueError, "cannot estimate 'twin'"),
    ],
)
def test_bad_input_is_named_and_the_object_stays_as_it_was(change, options, error, cause):
    adata = cohort()
    adata.obs = adata.obs.assign(**change)
    with pytest.raises(error, match=cause):
        ec.tl.survival(adata, **{"groupby": "group", **options})
    assert not adata.uns


@pytest.mark.parametrize("groupby", ["group", "smoker", None])
def test_the_result_survives_plain_h5ad(groupby, tmp_path):
    adata = ec.tl.survival(cohort(), groupby, copy=True)
    adata.write_h5ad(tmp_path / "a.h5ad")
    back = ad.read_h5ad(tmp_path / "a.h5ad")
    xr.testing.assert_identical(ec.get.result(back, "survival"), ec.get.result(adata, "survival"))
