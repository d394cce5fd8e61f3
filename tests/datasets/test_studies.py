import io

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import exprclass as ec
from exprclass.datasets._sources import SOURCES


@pytest.fixture(scope="module")
def golub(studies):
    return studies.golub()


@pytest.fixture(scope="module")
def vantveer(studies):
    return studies.vantveer()


def counts(frame, *columns):
    return frame.groupby(list(columns), observed=True).size().to_dict()


def assert_plain_h5ad_keeps(adata, folder):
    adata.copy().write_h5ad(folder / "study.h5ad")
    back = ad.read_h5ad(folder / "study.h5ad")
    np.testing.assert_array_equal(back.X, adata.X)
    assert back.obs.to_csv() == adata.obs.to_csv()
    assert back.var.to_csv() == adata.var.to_csv()
    assert adata.obs_names.is_unique
    assert adata.var_names.is_unique


@pytest.mark.parametrize("name", ["simulate", "golub_initial"])
def test_plain_h5ad_keeps_the_offline_sets(name, tmp_path):
    assert_plain_h5ad_keeps(getattr(ec.datasets, name)(), tmp_path)


def test_plain_h5ad_keeps_the_downloaded_sets(studies, golub, vantveer, tmp_path):
    others = studies.ramaswamy(), studies.khan(), studies.vandevijver(), studies.vandevijver(expression=True)
    for adata in golub, vantveer, *others:
        assert_plain_h5ad_keeps(adata, tmp_path)


def test_addresses_and_checksums_are_those_of_the_public_data(public_data):
    listed = pd.read_csv(public_data / "studies.tsv", sep="\t")
    ours = {(name, source.folder + name, source.sha256) for name, source in SOURCES.items()}
    unlisted = ours ^ set(listed[["file", "url", "sha256"]].itertuples(index=False, name=None))
    assert [name for name, *_ in unlisted] == ["crcTCGAsubset.rda"], "which lies among the cohorts"


def test_the_embedded_set_has_the_patients_of_the_paper():
    adata = ec.datasets.golub_initial()
    assert adata.shape == (38, 5000)
    assert counts(adata.obs, "diagnosis", "subtype", "lab") == {
        ("ALL", "B-ALL", "DFCI"): 19,
        ("ALL", "T-ALL", "DFCI"): 8,
        ("AML", "AML", "CALGB"): 11,
    }
    assert "Zyxin" in adata.var.loc["X95735_at", "description"]


def test_each_embedded_sample_is_one_of_the_full_study_floored_at_20_within_one_percent(golub):
    initial = ec.datasets.golub_initial()
    floored = np.maximum(golub[:38, initial.var_names].X, 20)
    same = np.array([np.isclose(floored, sample, rtol=0.01, atol=1).all(axis=1) for sample in initial.X])
    assert (same.sum(axis=0) == 1).all()
    assert initial.obs.to_numpy().tolist() == golub.obs[initial.obs.columns].to_numpy()[same.argmax(axis=1)].tolist()


def test_golub_has_the_values_of_the_original_table(golub, public_data):
    original = pd.read_csv(public_data / "studies" / "data_set_ALL_AML_train.tsv", sep="\t", index_col=False)
    assert list(golub.obs_names) == [str(number) for number in range(1, 73)]
    assert list(golub.var_names) == original["Gene Accession Number"].tolist()
    np.testing.assert_array_equal(golub.X[:38], original[golub.obs_names[:38]].T)


def test_golub_has_the_labs_tissues_and_outcomes_of_the_paper(golub):
    independent = golub.obs[~golub.obs["train"]]
    assert counts(independent, "diagnosis", "lab", "protocol") == {
        ("ALL", "DFCI", "Ficoll"): 17,
        ("ALL", "SJCRH", "hypotonic lysis"): 3,
        ("AML", "CALGB", "Ficoll"): 4,
        ("AML", "CCG", "Ficoll"): 5,
        ("AML", "SJCRH", "hypotonic lysis"): 5,
    }
    assert counts(independent, "tissue") == {"bone marrow": 24, "peripheral blood": 10}
    assert counts(golub.obs, "outcome") == {"failure": 8, "success": 7}
    assert list(golub.obs_names[golub.obs["published_strength"] < 0.3]) == ["12", "35", "54", "57", "60", "66", "67"]
    assert golub.obs.loc["1", "date"] == "1996-09-04"


def test_ramaswamy_has_14_named_types(studies):
    adata = studies.ramaswamy()
    sizes = adata.obs["tumor_type"].value_counts()
    assert (adata.shape, len(sizes), sizes.sum()) == ((190, 1363), 14, 190)
    assert sizes.head(3).to_dict() == {"leukemia": 30, "lymphoma": 22, "CNS": 20}


def test_khan_has_five_foreign_test_samples_and_one_copy(studies):
    adata = studies.khan()
    assert adata.shape == (88, 2308)
    assert counts(adata.obs[adata.obs["train"]], "tumor_type") == {"BL": 8, "EWS": 23, "NB": 12, "RMS": 20}
    assert counts(adata.obs[~adata.obs["train"]], "tumor_type")["non-SRBCT"] == 5
    assert np.std(adata["TEST-21"].X - adata["EWS-T13"].X) < 0.001


def test_vantveer_has_the_cohorts_and_gene_sets_of_the_paper(vantveer):
    assert vantveer.shape == (117, 24481)
    assert counts(vantveer.obs, "cohort", "outcome") == {
        ("training", "good"): 44,
        ("training", "poor"): 34,
        ("validation", "good"): 7,
        ("validation", "poor"): 12,
    }
    assert counts(vantveer.obs[vantveer.obs["cohort"] == "BRCA"], "brca") == {"BRCA1": 18, "BRCA2": 2}
    assert vantveer.obs[["train", "eindor"]].sum().tolist() == [78, 96]
    assert (vantveer.var["significant"].sum(), vantveer.var["published_correlation"].count()) == (4948, 231)
    assert np.isnan(vantveer["54"].X).sum() == 10896


def test_vantveer_pairs_each_array_with_its_patient(vantveer):
    """The receptor's transcript follows its staining in every cohort, which wrong rows or columns would not."""
    table = vantveer.obs.assign(esr1=vantveer.to_df()["NM_000125"])
    for _, cohort in table.groupby("cohort", observed=True):
        assert cohort["esr1"].corr(cohort["er_percent"]) > 0.6


def test_vandevijver_has_the_groups_and_events_of_the_paper(studies):
    adata = studies.vandevijver()
    assert adata.shape == (295, 0)
    assert counts(adata.obs, "published_signature") == {"good": 115, "poor": 180}
    assert adata.obs[["metastasis", "first_study"]].sum().tolist() == [88, 61]
    assert (adata.obs["positive_nodes"] == 0).sum() == 151


def test_vandevijver_expression_is_what_r_reads(studies, public_data, rscript):
    adata = studies.vandevijver(expression=True)
    printed = rscript("load(commandArgs(TRUE)); write.csv(data.nkis)", public_data / "studies" / "nkis.rda")
    in_r = pd.read_csv(io.StringIO(printed), index_col=0)
    assert adata.shape == (129, 922)
    np.testing.assert_allclose(adata.X, in_r.loc["NKI_" + adata.obs_names, adata.var_names])


def test_gene70_has_the_leading_genes_of_the_paper_with_their_signs(studies, vantveer):
    markers = studies.gene70().markers.set_index("gene")
    published = vantveer.var["published_correlation"]
    assert set(markers.index) == set(published.abs().nlargest(70).index)
    np.testing.assert_allclose(markers["weight"], published[markers.index], atol=1e-6)


def test_gene70_miscalls_2_of_the_19_validation_tumours(studies, vantveer):
    validation = vantveer[vantveer.obs["cohort"] == "validation"]
    obs = ec.tl.predict(validation, studies.gene70(), copy=True).obs
    assert obs["predict"].count() == 19
    assert (obs["predict"].astype(str) != obs["outcome"].astype(str)).sum() == 2


def test_colorectal_holds_the_counts_and_annotations_that_r_reads(studies, public_data, rscript, tmp_path):
    code = """
    load(commandArgs(TRUE)[1]); e <- crcTCGAsubset
    write.csv(data.frame(pData(e)[c("MSI", "age")], MLH1 = exprs(e)["4292", ], total = colSums(exprs(e))))
    """
    printed = rscript(code, public_data / "cohorts" / "crcTCGAsubset.rda", packages=["Biobase"])
    adata, in_r = studies.colorectal(), pd.read_csv(io.StringIO(printed), index_col=0)
    assert adata.to_df()["MLH1"].tolist() == in_r["MLH1"].tolist()
    assert adata.to_df().sum(axis=1).to_dict() == in_r["total"].to_dict()
    assert adata.obs["age"].tolist() == in_r["age"].tolist()
    assert (adata.obs["status"] == "MSI").tolist() == (in_r["MSI"] == "MSIH").tolist()
    assert adata.obs["status"].isna().tolist() == (in_r["MSI"] == "INDETERMINATE").tolist()
    assert_plain_h5ad_keeps(adata, tmp_path)
