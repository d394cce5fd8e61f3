import io

import anndata
import numpy as np
import pandas as pd
import pytest

import exprclass as ec
from exprclass.datasets._download import read_objects

published = ec.models.NearestCentroids.published
COHORTS = {"vdxs": "cohorts", "expos": "cohorts", "nkis": "studies"}
IN_R = """
args <- commandArgs(TRUE); load(args[1]); load(args[2])
x <- get(paste0("data.", args[3])); ids <- get(paste0("annot.", args[3]))$EntrezGene.ID
wanted <- pam50.robust$centroids.map$EntrezGene.ID; shared <- wanted %in% ids
x <- sapply(wanted[shared], function(id) rowMeans(x[, which(ids == id), drop = FALSE], na.rm = TRUE))
x <- sweep(x, 2, apply(x, 2, args[5], na.rm = TRUE))
write.csv(t(apply(x, 1, cor, pam50.robust$centroids[shared, ], method = args[4], use = "complete.obs")))
"""


@pytest.fixture(scope="module")
def pam50(public_data):
    given = read_objects(public_data / "cohorts" / "pam50.robust.rda")["pam50.robust"]
    return given["centroids"].to_pandas().assign(entrez=given["centroids.map"]["EntrezGene.ID"].to_numpy())


@pytest.fixture(scope="module")
def breast(public_data):
    return {name: ec.read(public_data / folder / f"{name}.rda") for name, folder in COHORTS.items()}


@pytest.fixture(scope="module")
def simulated():
    adata = ec.datasets.simulate(120, 400, n_classes=4)
    old = adata[adata.obs["train"], adata.var["marker_of"].notna()]
    means = old.to_df().groupby(old.obs["group"], observed=True).mean()
    return (means - means.mean()).T, adata[~adata.obs["train"]].copy()


def predicted(adata, model, **options):
    return ec.get.result(ec.tl.predict(adata, model, copy=True, **options), "predict")


@pytest.mark.parametrize(
    ("name", "method", "center"),
    [("vdxs", "spearman", "median"), ("expos", "pearson", "mean"), ("nkis", "spearman", "median")],
)
def test_pam50_equals_a_plain_computation_in_r(name, method, center, pam50, breast, public_data, rscript):
    files = public_data / COHORTS[name] / f"{name}.rda", public_data / "cohorts" / "pam50.robust.rda"
    expected = pd.read_csv(io.StringIO(rscript(IN_R, *files, name, method, center)), index_col=0)
    result = predicted(breast[name], published(pam50, method=method, center=center))
    np.testing.assert_allclose(result["decision"], expected, atol=1e-6)
    np.testing.assert_array_equal(result["call"], result["group"][expected.to_numpy().argmax(axis=1)])
    assert "CAUTION" not in result.attrs["summary"]


def test_symbols_and_entrez_ids_each_find_the_genes(pam50, breast):
    cohort, by_id = breast["vdxs"], pam50.set_index("entrez")
    both = predicted(cohort, published(pam50))
    np.testing.assert_allclose(predicted(cohort, published(by_id))["decision"], both["decision"])
    named = predicted(cohort, published(by_id), gene_names="EntrezGene.ID")
    np.testing.assert_allclose(named["decision"], both["decision"])
    assert (predicted(cohort, published(pam50.drop(columns="entrez")))["call"] == both["call"]).mean() > 0.9


@pytest.mark.parametrize("name", COHORTS)
def test_only_er_positive_tumours_are_refused_and_a_mixed_reference_calls_them(name, pam50, breast):
    cohort, model = breast[name], published(pam50)
    positive = (cohort.obs["er"] == 1).fillna(False).to_numpy(bool)
    with pytest.raises(ValueError, match=r"of one kind.*reference=.*skip_checks='mix'"):
        ec.tl.predict(cohort[positive].copy(), model)
    calls = predicted(cohort[positive], model, reference=cohort)["call"]
    np.testing.assert_array_equal(calls, predicted(cohort, model)["call"][positive])
    assert (
        (calls == "Basal").mean()
        < 0.12
        < (predicted(cohort[positive], model, skip_checks="mix")["call"] == "Basal").mean()
    )


def test_a_stored_reference_calls_one_sample_as_in_its_cohort(simulated, tmp_path):
    table, new = simulated
    expected = predicted(new, published(table))
    assert (expected["call"] == new.obs["group"].to_numpy()).all()
    ec.write(published(table), tmp_path / "bare.h5ad")
    with pytest.raises(ValueError, match=r"1 sample cannot give.*reference="):
        ec.tl.predict(new[0].copy(), ec.read(tmp_path / "bare.h5ad"))
    np.testing.assert_allclose(
        predicted(new[0], ec.read(tmp_path / "bare.h5ad"), reference=new)["decision"], expected["decision"][:1]
    )
    for reference in (new, new.to_df()):
        ec.write(published(table, reference=reference), tmp_path / "model.h5ad")
        alone = ec.read(tmp_path / "model.h5ad").predict(new.to_df().iloc[3])
        assert alone["strength"].item() == pytest.approx(expected["strength"][3].item())


def test_counts_and_linear_values_are_logged_first(simulated):
    table, new = simulated
    depths = np.random.default_rng(0).uniform(0.3, 3, (new.n_obs, 1))
    for values in (2**new.X, np.random.default_rng(0).poisson(2**new.X / 8 * depths)):
        result = predicted(anndata.AnnData(values, var=new.var), published(table))
        assert (result["call"] == new.obs["group"].to_numpy()).all()
        assert "log first" in result.attrs["summary"]


def test_one_class_noise_and_ct_values_are_refused(simulated):
    table, new = simulated
    with pytest.raises(ValueError, match="of one kind"):
        ec.tl.predict(new[new.obs["group"] == "A"].copy(), published(table))
    with pytest.raises(ValueError, match="of one kind"):
        published(table).predict(new.to_df() * 0 + np.random.default_rng(0).normal(8, 1, new.shape))
    with pytest.raises(ValueError, match="Ct values"):
        published(table).predict(35 - new.to_df())


def test_without_centring_the_values_are_correlated_as_they_are(simulated):
    table, new = simulated
    result = predicted(new, published(table + 8, method="pearson", center=None))
    np.testing.assert_allclose(
        result["decision"], np.corrcoef(new[:, table.index].X, table.T)[: new.n_obs, new.n_obs :]
    )


def test_gene_names_may_stand_in_a_column(simulated):
    assert published(simulated[0].rename_axis("probe").reset_index()).genes.equals(simulated[0].index)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda table: table.T, r"table\.T"),
        (lambda table: table[["A"]], "at least two classes"),
        (lambda table: table.iloc[[0, 0, 1, 2, 3]], "more than once"),
        (lambda table: table.mask(table == table.max()), "lacks values"),
        (lambda table: table.assign(A=[*table["A"].iloc[1:], "n/a"]), "text among its numbers"),
        (lambda table: table.assign(A=1.0), "all its values are equal"),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(simulated, damage, message):
    with pytest.raises(ValueError, match=message):
        published(damage(simulated[0]))
