import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import KFold, PredefinedSplit

import exprclass as ec


def cohort(n=150, n_genes=200, genes=1.0, age=0.0, seed=0):
    """The first 20 genes follow a hidden factor, which raises the hazard by `genes` for each SD."""
    rng = np.random.default_rng(seed)
    x, hidden, years = rng.normal(8, 1, (n, n_genes)), rng.normal(size=n), rng.normal(60, 10, n)
    x[:, :20] += hidden[:, None]
    hazard = 0.1 * np.exp(genes * hidden + age * (years - 60) / 10)
    time, end = rng.exponential(1 / hazard), rng.uniform(3, 15, n)
    obs = pd.DataFrame(
        {"time": np.minimum(time, end), "event": time <= end, "age": years, "stage": rng.choice(list("abc"), n)},
        [f"p{i}" for i in range(n)],
    )
    var = pd.DataFrame(index=[f"g{i}" for i in range(n_genes)])
    return ad.AnnData(x + rng.uniform(-3, 3, n_genes), obs.assign(hazard=hazard, train=np.arange(n) % 3 > 0), var)


def risk(adata, **options):
    ec.tl.risk_score(adata, **{"n_perms": 0, "rng": 0, "n_jobs": 1, **options})
    return ec.get.result(adata, options.get("key_added", "risk_score"))


def harrell(obs, score):
    time, event, score = obs["time"].to_numpy(), obs["event"].to_numpy(), np.asarray(score)
    comparable = (time[:, None] < time) & event[:, None]
    return (1 + np.sign(score[:, None] - score)[comparable].mean()) / 2


def test_each_score_is_that_of_a_model_fitted_without_the_patient():
    adata = cohort()
    result = risk(adata, cv=3, train="train", n_genes=15, at=5)
    fold = np.where(adata.obs["train"], result["fold"], -1)
    for number in range(-1, 3):
        old, new = adata[adata.obs["train"] & (fold != number)], adata[fold == number]
        model = ec.models.RidgeCox(15).fit(old.X, old.obs[["time", "event"]])
        own = result.isel(sample=fold == number)
        np.testing.assert_allclose(own["score"], model.predict_score(new.X), atol=1e-6)
        np.testing.assert_allclose(own["survival"], model.predict_survival(new.X, 5), atol=1e-6)
        assert (own["call"] == np.where(own["score"] > model.cutoffs_[0], "high", "low")).all()
    for name, rows in (("concordance", fold >= 0), ("concordance_held_out", fold < 0)):
        assert result[name] == pytest.approx(harrell(adata.obs[rows], result["score"][rows]))
    assert adata.obs["risk_score_score"].tolist() == result["score"].values.tolist()


def test_the_verdict_finds_a_signal_and_not_noise():
    assert risk(cohort(), n_perms="auto")["p_value"] <= 0.05
    noise = risk(cohort(genes=0), n_perms=39)
    assert noise["p_value"] > 0.05
    assert noise["permuted_concordance"].mean() == pytest.approx(0.5, abs=0.03)


def test_predicted_survival_is_the_true_one_and_groups_have_their_shares():
    adata = cohort(900)
    result = risk(adata, train=np.arange(900) < 400, cv=None, at=5, quantiles=(1 / 3, 2 / 3)).isel(
        sample=slice(400, None)
    )
    error = result["survival"].values[:, 0] - np.exp(-5 * adata.obs["hazard"][400:])
    truth = np.exp(-5 * adata.obs["hazard"][400:])
    assert np.abs(error).mean() < np.abs(truth - truth.mean()).mean() / 2
    assert abs(error.mean()) < 0.04
    shares = adata.obs["risk_score"].value_counts(normalize=True, sort=False)
    assert shares.index.tolist() == ["low", "intermediate", "high"]
    np.testing.assert_allclose(shares, 1 / 3, atol=0.07)


def test_covariates_alone_equal_coxph_and_its_breslow_baseline(rscript, tmp_path):
    adata = cohort(age=0.8)
    adata.obs["time"] = adata.obs["time"].round(1)
    adata.obs.astype({"event": int}).to_csv(tmp_path / "d.csv")
    code = """
    d <- read.csv(commandArgs(TRUE))
    fit <- coxph(Surv(time, event) ~ age + stage, d[d$train == "True", ], ties = "breslow")
    cat(sprintf("%.10g", c(coef(fit), summary(survfit(fit, d[d$train == "False", ]), times = c(2, 5))$surv)))
    """
    in_r = np.array(rscript(code, tmp_path / "d.csv", packages=["survival"]).split(), dtype=float)
    result = risk(adata, covariates=["age", "stage"], n_genes=0, train="train", at=[2, 5])
    assert result["term"].values.tolist() == ["age", "stage=b", "stage=c"]
    ours = [*result["coefficient"].values, *result["survival"].values[~adata.obs["train"]].ravel()]
    np.testing.assert_allclose(ours, in_r, atol=5e-4)


def test_genes_add_to_covariates_only_if_they_know_something():
    gains = []
    for genes in (0, 1):
        adata = cohort(300, genes=genes, age=0.8)
        both, clinic = (risk(adata, covariates="age", n_genes=count) for count in (None, 0))
        assert (both["fold"] == clinic["fold"]).all()
        gains.append(float(both["concordance"] - clinic["concordance"]))
    assert abs(gains[0]) < 0.015
    assert gains[1] > 0.03


def test_a_short_signature_lists_its_genes_and_their_formula():
    adata = cohort(240)
    result = risk(adata, n_genes=10, train="train")
    table = ec.get.markers(adata, "risk_score")
    assert len(table) == 10
    assert set(table["gene"]) <= set(adata.var_names[:20])
    assert (table["group"] == "high").sum() >= 8
    ec.pl.markers(adata, "risk_score")
    new = adata[~adata.obs["train"], table["gene"]]
    by_hand = (
        np.clip(new.X - table["mean"].values, -2 * table["sd"].values, 2 * table["sd"].values) @ table["coefficient"]
    )
    np.testing.assert_allclose(new.obs["risk_score_score"], by_hand)
    assert result["concordance_held_out"] > 0.65


@pytest.mark.parametrize(
    "options", [{}, {"n_genes": 10, "covariates": ["age", "stage"]}, {"n_genes": 0, "covariates": "age"}]
)
def test_a_saved_model_scores_one_new_patient_as_the_study_did(options, tmp_path):
    adata = cohort(age=0.5)
    result = risk(adata, train="train", n_perms="auto", **options)
    ec.write(ec.get.model(adata, "risk_score"), tmp_path / "model.h5ad")
    model, held_out = ec.read(tmp_path / "model.h5ad"), ~adata.obs["train"].to_numpy()
    for rows in (held_out, np.arange(150) == 3):
        new = ad.AnnData(adata[rows].to_df().iloc[:, ::-1], adata.obs.loc[rows, ["age", "stage"]])
        ec.tl.predict(new, model)
        found = ec.get.result(new, "predict")
        for name in ("score", "survival"):
            np.testing.assert_allclose(found[name], result[name][rows], atol=1e-9)
        assert new.obs["predict"].tolist() == adata.obs["risk_score"][rows].tolist()


def test_missing_values_follow_up_and_covariates_leave_no_training_sample_out():
    adata = cohort()
    adata.X[np.random.default_rng(0).random(adata.shape) < 0.05] = np.nan
    adata.obs.loc["p0", "time"], adata.obs.loc["p1", "age"] = np.nan, np.nan
    result = risk(adata, covariates="age")
    assert result["score"].notnull().all()
    assert result["role"].values.tolist() == ["held_out"] + ["cv"] * 149
    assert result["concordance"] > 0.65


def test_sparse_counts_are_normalised_and_equal_dense_ones():
    adata = ec.datasets.simulate(90, counts=True, hazard_ratio=6)
    dense = risk(adata.copy(), cv=3)
    adata.X = sparse.csr_matrix(adata.X)
    np.testing.assert_allclose(risk(adata, cv=3)["score"], dense["score"], atol=1e-5)
    np.testing.assert_allclose(risk(adata, cv=3, recipe="counts")["score"], dense["score"], atol=1e-5)


def test_a_patients_samples_stay_in_one_fold_and_are_permuted_together():
    adata = ad.concat([cohort(60, 400, genes=0)] * 2, index_unique="_")
    adata.X += np.random.default_rng(1).normal(0, 0.3, adata.shape)
    adata.obs["patient"] = np.tile(np.arange(60), 2).astype(str)
    result = risk(adata, n_perms=19)
    assert (result["fold"].values[:60] == result["fold"].values[60:]).all()
    assert result["concordance"] < 0.62
    assert result["permuted_concordance"].std() > 0.03


def test_the_plots_draw_the_groups_with_a_valid_p_value():
    adata = cohort()
    result = risk(adata, train="train", n_perms=39)
    title = ec.pl.survival(adata, "risk_score", role="cv").get_title("left")
    assert f"corrected p = {result['p_value'].item():.2g}" in title
    ec.tl.survival(adata, "risk_score", mask_obs=~adata.obs["train"])
    plain = ec.get.result(adata, "survival")["logrank_p"].item()
    assert f"log-rank p = {plain:.2g}" in ec.pl.survival(adata, "risk_score").get_title("left")
    ec.tl.survival(adata, "risk_score_score")
    assert ec.get.result(adata, "survival")["p_value"].isnull().all()
    risk(adata)
    assert "p =" not in ec.pl.survival(adata, "risk_score").get_title("left")
    with pytest.raises(ValueError, match="Use role='cv'"):
        ec.pl.survival(adata, "risk_score", role="held_out")


def test_the_calibration_plot_sets_kaplan_meier_against_the_mean_prediction():
    adata = cohort(60)
    predicted = risk(adata, at=3)["survival"].values[:, 0]
    points = ec.pl.calibration(adata, "risk_score").lines[1].get_xydata()
    # Nobody is censored before 3, so Kaplan-Meier is the plain share.
    halves = (predicted <= np.median(predicted), predicted > np.median(predicted))
    np.testing.assert_allclose(
        points, [[predicted[half].mean(), (adata.obs["time"][half] > 3).mean()] for half in halves]
    )


FIRST_SIX = np.arange(60) < 6


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"event": False}, {}, "no events"),
        ({"time": 1.0, "event": True}, {}, "outlives"),
        ({"event": FIRST_SIX}, {"cv": KFold(5)}, "fold that tests 'p0'.*no events left to train on"),
        ({"event": FIRST_SIX}, {"cv": 10}, "has no events: there are 6 events for 10 folds"),
        ({"event": FIRST_SIX}, {"cv": PredefinedSplit(np.r_[0, 0, 0, 1, 1, 1, [2] * 54])}, "has no events"),
        ({"months": lambda obs: 12 * obs["age"]}, {"covariates": ["age", "months"]}, "'months'.*determined by"),
        ({"age": 50}, {"covariates": "age"}, "constant"),
        ({"days": lambda obs: 365 * obs["time"]}, {"covariates": "days"}, "outcome itself"),
        ({"status": lambda obs: np.where(obs["event"], "dead", "alive")}, {"covariates": "status"}, "outcome itself"),
        ({}, {"n_genes": 0}, "covariates alone"),
        ({}, {"at": 365}, "beyond the longest follow-up"),
        ({}, {"quantiles": 3}, "quantiles=3"),
        ({}, {"penalty": 0}, "penalty"),
    ],
)
def test_bad_input_is_named_and_the_object_stays_as_it_was(change, options, cause):
    adata = cohort(60)
    adata.obs = adata.obs.assign(**change)
    with pytest.raises(ValueError, match=cause):
        risk(adata, **options)
    assert not adata.uns


def test_the_default_folds_cope_with_few_events():
    adata = cohort(60)
    adata.obs["event"] = FIRST_SIX
    assert risk(adata, n_perms="auto")["score"].notnull().all()


def test_an_object_without_genes_gets_a_clinical_model():
    adata = cohort(age=1)
    options = {"covariates": ["age", "stage"], "n_genes": 0, "n_perms": "auto"}
    bare = ad.AnnData(obs=adata.obs.copy())
    np.testing.assert_allclose(risk(bare, **options)["score"], risk(adata, **options)["score"])


def test_the_time_among_the_genes_is_left_out():
    adata = cohort(90, genes=0)
    expected = risk(adata[:, 1:].copy())["score"]
    adata.X[:, 0] = np.log(adata.obs["time"])
    result = risk(adata)
    np.testing.assert_allclose(result["score"], expected, atol=1e-6)
    assert "stands among the genes: 'g0'" in result.attrs["summary"]


def test_a_new_cohort_with_follow_up_gets_its_concordance_and_its_plots():
    adata = cohort()
    old, new = adata[adata.obs["train"]].copy(), adata[~adata.obs["train"]].copy()
    risk(old, n_perms="auto")
    model = ec.get.model(old, "risk_score")
    ec.tl.predict(new, model)
    scored = new[new.obs["predict"].notna()].obs
    assert len(scored) >= 49
    assert ec.get.result(new, "predict")["concordance"] == pytest.approx(harrell(scored, scored["predict_score"]))
    assert "log-rank p" in ec.pl.survival(new, "predict").get_title("left")
    assert "held-out patients" in ec.pl.calibration(new, "predict").get_title("left")
    np.testing.assert_allclose(model.predict(new.to_df())["score"], new.obs["predict_score"])


def test_repeated_folds_and_two_default_calls_agree_with_what_is_stored():
    adata = cohort(90)
    result = risk(adata, cv=3, n_repeats=2, rng=None)
    assert result["concordance"] == pytest.approx(harrell(adata.obs, adata.obs["risk_score_score"]))
    other = risk(adata, cv=3, n_repeats=2, rng=None, n_genes=0, covariates="age", key_added="clinic")
    assert (other["fold"] == result["fold"]).all()
