import anndata as ad
import numpy as np
import pandas as pd
import pytest

import exprclass as ec

MILDEST = {"diameter_mm": 5, "positive_nodes": 0, "grade": 1, "er_positive": True, "her2_positive": False, "age": 50}


def patients(*changes):
    return ad.AnnData(obs=pd.DataFrame([MILDEST | change for change in changes]).rename(index=str))


def rated(adata, rule, **options):
    risk = ec.tl.clinical_risk(adata, rule, key_added="risk", copy=True, **options).obs["risk"]
    return [None if pd.isna(value) else value for value in risk]


@pytest.mark.parametrize(
    ("rule", "change", "risk"),
    [
        ("nih", {"diameter_mm": 10, "grade": None}, "low"),
        ("nih", {"diameter_mm": 10.5}, "high"),
        ("nih", {"positive_nodes": 1}, "high"),
        ("nih", {"positive_nodes": 1, "diameter_mm": None}, None),
        ("st_gallen", {"diameter_mm": 20, "age": 35}, "low"),
        ("st_gallen", {"diameter_mm": 21}, "high"),
        ("st_gallen", {"age": 34}, "high"),
        ("st_gallen", {"grade": 2}, "high"),
        ("st_gallen", {"er_positive": False}, "high"),
        ("st_gallen", {"positive_nodes": 1}, "high"),
        ("st_gallen", {"er_positive": None}, None),
        *(("mindact", {"grade": grade, "diameter_mm": mm}, "low") for grade, mm in [(1, 30), (2, 20), (3, 10)]),
        *(("mindact", {"grade": grade, "diameter_mm": mm}, "high") for grade, mm in [(1, 31), (2, 21), (3, 11)]),
        ("mindact", {"positive_nodes": 3, "diameter_mm": 20}, "low"),
        ("mindact", {"positive_nodes": 1, "diameter_mm": 21}, "high"),
        ("mindact", {"positive_nodes": 1, "grade": 2}, "high"),
        ("mindact", {"positive_nodes": 4}, None),
        ("mindact", {"her2_positive": True}, None),
        ("mindact", {"er_positive": False}, None),
        ("mindact", {"grade": None}, None),
    ],
)
def test_each_rule_at_its_boundaries(rule, change, risk):
    assert rated(patients({}, change), rule) == ["low", risk]


@pytest.mark.parametrize(("rule", "n_low"), [("nih", 11), ("st_gallen", 22)])
def test_rules_equal_the_flags_of_van_de_vijver_for_all_295(studies, rule, n_low):
    obs = ec.tl.clinical_risk(studies.vandevijver(), rule, copy=True).obs
    assert obs[f"risk_{rule}"].tolist() == obs[f"published_{rule}"].tolist()
    assert (obs[f"risk_{rule}"] == "low").sum() == n_low


def test_a_sheet_in_other_words_and_centimetres_is_rated_alike():
    columns = {"Size (cm)": [2.0, 2.1, 1.0], "N": ["neg", "Neg", "POS"], "G": ["I", "G1", "1"], "ER": ["+", "yes", "+"]}
    adata = ad.AnnData(obs=pd.DataFrame({**columns, "age": "40"}, index=list("abc")))
    assert rated(adata, "St. Gallen", diameter="Size (cm)", nodes="N", grade="G", er="ER") == ["low", "high", "high"]


def test_the_result_says_why_a_patient_is_unrated():
    adata = patients({}, {"grade": None}, {"her2_positive": True}, {"grade": 9})
    ec.tl.clinical_risk(adata, "mindact", mask_obs=[True, True, True, False])
    reasons = ec.get.result(adata, "risk_mindact")["reason"].values.tolist()
    assert reasons == ["", "no grade", "outside the rule", "excluded"]


def test_centimetres_passed_as_millimetres_are_noticed():
    with pytest.warns(UserWarning, match="median.*2.2 mm"):
        rated(patients(*[{"diameter_mm": 2.2}] * 10), "nih")


@pytest.mark.parametrize(
    ("change", "options", "error", "cause"),
    [
        ({"size": 2}, {"diameter": "size"}, ValueError, "unit='mm' or unit='cm'"),
        ({}, {"unit": "cm"}, ValueError, "contradicts"),
        ({"diameter_mm": -9}, {}, ValueError, "negative"),
        ({"grade": 4}, {}, ValueError, "1, 2 or 3"),
        ({"er_positive": 80}, {}, ValueError, "holds '80'"),
        ({"positive_nodes": True}, {}, ValueError, "number of positive nodes"),
        ({}, {"her2": "HER2"}, KeyError, "her2='HER2'"),
        ({}, {"rule": "nhi"}, ValueError, "no rule 'nhi'"),
        ({"risk_mindact": "mine"}, {}, ValueError, "exists"),
    ],
)
def test_bad_clinical_input_is_named_and_nothing_is_written(change, options, error, cause):
    adata = patients(change)
    with pytest.raises(error, match=cause):
        ec.tl.clinical_risk(adata, **{"rule": "mindact", **options})
    assert not adata.uns


@pytest.fixture
def two_risks():
    adata = ec.datasets.simulate(200)
    adata.obs["clinical"] = np.random.default_rng(0).choice(["Low", "high", "high", None], 200)
    adata.obs["genomic"] = adata.obs["group"].map({"A": "good", "B": "poor"})
    return adata


def test_four_groups_equal_a_cross_table_and_go_into_survival(two_risks):
    ec.tl.compare_risk(two_risks, "clinical", "genomic")
    result, obs = ec.get.result(two_risks, "compare_risk"), two_risks.obs
    expected = pd.crosstab(obs["clinical"], obs["genomic"]).loc[["Low", "high"], ["good", "poor"]].to_numpy()
    np.testing.assert_array_equal(result["counts"], expected)
    assert result["share_reclassified"] == (obs["genomic"][obs["clinical"] == "high"] == "good").mean()
    assert result["discordant"].sum() == expected[0, 1] + expected[1, 0]
    spared = (obs["clinical"] == "high") & (obs["genomic"] == "good")
    assert (obs["compare_risk"] == "clinical high, genomic low").equals(spared)
    ec.tl.survival(two_risks, "compare_risk")
    np.testing.assert_array_equal(ec.get.result(two_risks, "survival")["n_samples"], expected.ravel())


def test_other_words_need_the_low_risk_classes_named(two_risks):
    with pytest.raises(ValueError, match=r"holds 'A', 'B'.*low="):
        ec.tl.compare_risk(two_risks, "clinical", "group")
    named = ec.tl.compare_risk(two_risks, "clinical", "group", low=("Low", "A"), copy=True)
    plain = ec.tl.compare_risk(two_risks, "clinical", "genomic", copy=True)
    assert named.obs["compare_risk"].equals(plain.obs["compare_risk"])


@pytest.mark.parametrize("name", ["pr_positive", "PgR", "PR status"])
def test_st_gallen_takes_either_receptor(name):
    adata = ec.datasets.simulate(6)
    adata.obs = adata.obs.assign(diameter_mm=10, positive_nodes=0, grade=1, age=50)
    adata.obs["er_positive"] = ["pos", "pos", "neg", "neg", "neg", None]
    adata.obs[name] = ["neg", None, "pos", "neg", None, "pos"]
    ec.tl.clinical_risk(adata, "st_gallen")
    assert adata.obs["risk_st_gallen"].tolist() == ["low", "low", "low", "high", "high", "low"]
    ec.tl.clinical_risk(adata, "st_gallen", pr=None)
    assert adata.obs["risk_st_gallen"].tolist() == ["low", "low", "high", "high", "high", np.nan]
