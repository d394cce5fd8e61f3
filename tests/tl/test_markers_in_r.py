"""tl.markers beside limma and coxph."""

import anndata
import numpy as np
import pandas as pd
import pytest

import exprclass as ec

# One R process serves all cases: each is a call of `report`, which writes its table under its name.
LIMMA = """
setwd(commandArgs(TRUE)[1])
report <- function(name, x, formula, obs, coef, trend = FALSE, contrast = NULL) {
    design <- model.matrix(formula, obs)
    fit <- suppressWarnings(lmFit(x[, as.integer(rownames(design))], design))
    if (!is.null(contrast)) fit <- contrasts.fit(fit, contrast)
    fit <- suppressWarnings(eBayes(fit, trend = trend))
    one <- topTable(fit, coef = tail(coef, 1), n = Inf, sort.by = "none", confint = TRUE)
    all <- if (length(coef) > 1) topTable(fit, coef = coef, n = Inf, sort.by = "none") else cbind(one, F = one$t^2)
    table <- cbind(one[c("logFC", "CI.L", "CI.R", "t", "P.Value", "adj.P.Val", "AveExpr")], all[c("F", "P.Value")])
    writeBin(as.double(as.matrix(table)), name)
}
holed <- function(x) { set.seed(1); x[runif(length(x)) < 0.08] <- NA; x }
keep <- function(name, x, obs) {
    writeBin(as.double(x), name)
    write.csv(obs, paste0(name, ".csv"), row.names = FALSE)
}
data(ALL)
x <- exprs(ALL)[seq(1, 12625, 25), ]
obs <- data.frame(lineage = substr(ALL$BT, 1, 1), age = ALL$age, sex = ALL$sex,
                  kind = ifelse(ALL$mol.biol %in% c("BCR/ABL", "NEG"), as.character(ALL$mol.biol), "Other"))
keep("all", x, obs); keep("all_missing", holed(x), obs)
report("plain", x, ~ lineage, obs, 2)
report("trend", x, ~ lineage, obs, 2, TRUE)
report("covariates", x, ~ lineage + age + sex, obs, 2)
report("missing", holed(x), ~ lineage + age + sex, obs, 2, TRUE)
report("reference", x, ~ kind + age, obs, 2:3, TRUE)
report("reference_missing", holed(x), ~ kind + age, obs, 2:3)
report("rest", x, ~ 0 + kind + sex, obs, 1:2, contrast = cbind(c(-0.5, 1, -0.5, 0), c(-0.5, -0.5, 1, 0)))
report("variable", x, ~ age + lineage, obs, 2)

load(commandArgs(TRUE)[2])
counts <- as.matrix(cervical)
obs <- data.frame(tissue = substr(colnames(counts), 1, 1), patient = rep(1:29, 2))
x <- log2(t(t(counts) / colSums(counts)) * 1e6 + 1)
keep("cervical", x, obs); keep("cervical_missing", holed(x), obs); keep("counts", counts, obs)
report("unpaired", x, ~ tissue, obs, 2)
report("paired", x, ~ tissue + factor(patient), obs, 2, TRUE)
report("paired_missing", holed(x), ~ tissue + factor(patient), obs, 2, TRUE)
"""
COLUMNS = ["log_fold_change", "lower", "upper", "score", "p_value", "fdr", "average", "f", "f_p_value"]
CASES = {
    "plain": ("all", "lineage", {}),
    "trend": ("all", "lineage", {"trend": True}),
    "covariates": ("all", "lineage", {"covariates": ["age", "sex"]}),
    "missing": ("all_missing", "lineage", {"covariates": ["age", "sex"], "trend": True}),
    "reference": ("all", "kind", {"covariates": "age", "reference": "BCR/ABL", "trend": True}),
    "reference_missing": ("all_missing", "kind", {"covariates": "age", "reference": "BCR/ABL"}),
    "rest": ("all", "kind", {"covariates": "sex"}),
    "variable": ("all", "age", {"covariates": "lineage"}),
    "unpaired": ("cervical", "tissue", {}),
    "paired": ("cervical", "tissue", {"covariates": "patient", "trend": True}),
    "paired_missing": ("cervical_missing", "tissue", {"covariates": "patient", "trend": True}),
}


@pytest.fixture(scope="module")
def folder(rscript, public_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("limma")
    rscript(LIMMA, folder, public_data / "cohorts" / "cervical.rda", packages=["limma", "ALL"])
    return folder


def study(folder, name):
    obs = pd.read_csv(folder / f"{name}.csv").rename(index=str)
    return anndata.AnnData(np.fromfile(folder / name).reshape(len(obs), -1), obs)


@pytest.mark.parametrize("case", CASES)
def test_the_table_equals_limmas(folder, case):
    name, groupby, options = CASES[case]
    result = ec.get.result(ec.tl.markers(study(folder, name), groupby, copy=True, **options), "markers").isel(group=-1)
    for column, expected in zip(COLUMNS, np.fromfile(folder / case).reshape(len(COLUMNS), -1), strict=True):
        atol = 0 if column in ("p_value", "fdr", "f_p_value") else 1e-9
        np.testing.assert_allclose(result[column], expected, rtol=1e-6, atol=atol, err_msg=column)


def test_counts_get_their_recipe_and_the_trend(folder):
    counts = study(folder, "counts")
    logs = anndata.AnnData(ec.pp.recipe(counts, "counts", copy=True).to_df(), counts.obs)
    ec.tl.markers(counts, "tissue", covariates="patient")
    ec.tl.markers(logs, "tissue", covariates="patient", trend=True, recipe=ec.Recipe())
    pd.testing.assert_frame_equal(ec.get.markers(counts), ec.get.markers(logs))


def test_cox_scores_equal_coxphs(rscript, tmp_path):
    adata = ec.datasets.simulate(80, 12, n_markers=2, n_batches=3)
    adata.obs["time"], adata.obs["age"] = np.ceil(adata.obs["time"]), np.random.default_rng(0).normal(60, 9, 80)
    adata.X[[3, 40, 41], 0] = adata.X[7, 5] = np.nan
    adata.obs.join(adata.to_df()).astype({"event": int}).to_csv(tmp_path / "study.csv")
    code = """d <- read.csv(commandArgs(TRUE)[1])
        for (gene in paste0("gene", 1:12)) {
            e <- d[!is.na(d[[gene]]), ]; e$g <- e[[gene]]
            start <- c(coef(coxph(Surv(time, event) ~ age + batch, e)), 0)
            alone <- coxph(Surv(time, event) ~ g, e)
            adjusted <- coxph(Surv(time, event) ~ age + batch + g, e, init = start)
            step <- suppressWarnings(coxph(Surv(time, event) ~ g, e, iter.max = 0))
            cat(format(c(alone$score, summary(alone)$sctest[3], adjusted$score,
                         sum(residuals(step, "score")) * step$var), digits = 12), "")
        }"""
    expected = np.array(rscript(code, tmp_path / "study.csv", packages=["survival"]).split(), float).reshape(-1, 4).T
    alone, adjusted = (
        ec.get.result(ec.tl.markers(adata, time="time", event="event", covariates=names, copy=True), "markers")
        for names in (None, ["age", "batch"])
    )
    ours = [alone["score"] ** 2, alone["p_value"], adjusted["score"] ** 2, alone["log_fold_change"] * np.log(2)]
    np.testing.assert_allclose(np.squeeze(ours), expected, rtol=1e-6)
