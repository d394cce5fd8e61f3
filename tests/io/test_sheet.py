import numpy as np
import pandas as pd
import pytest

import exprclass as ec

SHEET = """sample,group,dose,day,treated,code
s-3,B,0.5,2020-01-31,TRUE,007
s-1,A,,2021-03-04,false,010
s-2,A,2,,True,011
"""


@pytest.fixture
def read(file):
    def with_sheet(sheet, samples="s-1,s-2,s-3"):
        table = file("x.csv", f",{samples}\ng,1,2,3\n")
        return ec.read(table, obs=file("sheet.csv", sheet) if isinstance(sheet, str) else sheet, samples="columns").obs

    return with_sheet


@pytest.mark.parametrize(
    "text",
    [
        SHEET,
        "\ufeffOur patients\r\n\r\n" + SHEET.replace("\n", ",,\r\n") + ",,,\r\n",
        SHEET.replace(",", ";").replace("0.5", "0,5"),
        SHEET.replace(",", " \t"),
        SHEET.replace(",,", ",N/A,"),
        SHEET.replace("sample,", ""),
        SHEET.replace("s-", "S."),
        SHEET.replace("2020-01-31", "31.01.2020").replace("2021-03-04", "4.3.2021"),
        SHEET.replace("2020-01-31", "1/31/20").replace("2021-03-04", "3/4/21"),
        SHEET.replace("2020-01-31", "31-Jan-2020").replace("2021-03-04", "04-Mar-2021"),
        SHEET + "s-9,C,high,soon,maybe,1\n",
        "".join("{1},{0},{2}\n".format(*line.split(",", 2)) for line in SHEET.splitlines()),
    ],
)
def test_a_sheet_is_matched_by_name_however_it_was_saved(read, text):
    expected = {
        "group": pd.Categorical(["A", "A", "B"]),
        "dose": [None, 2, 0.5],
        "day": pd.to_datetime(["2021-03-04", None, "2020-01-31"]),
        "treated": [False, True, True],
        "code": ["010", "011", "007"],
    }
    pd.testing.assert_frame_equal(read(text), pd.DataFrame(expected, ["s-1", "s-2", "s-3"]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SHEET.replace("s-2", "t-2"), "no row for 1 sample: 's-2'. Its rows that match no sample: 't-2'"),
        (SHEET + "s-1,B,,,,\n", "line 5: duplicate sample names: 's-1'"),
        (SHEET.replace("s-1", "S-1") + "S.1,B,,,,\n", "line 5: duplicate sample names"),
        (SHEET.replace("010", "010,extra"), "line 3: 7 cells"),
        (SHEET[:-12], "line 4: 3 cells.*cut short"),
        ("group\nA\nA\nB\n", "no row for 3 samples"),
        ("left,right\ns-1,s-2\ns-2,s-3\ns-3,s-1\n", "'left', 'right' each name all samples"),
    ],
)
def test_a_sheet_that_does_not_fit_is_refused_with_the_names(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_what_is_doubtful_stays_text_and_is_named(read, caplog):
    obs = read("id,day,type,age\ns-1,01/02/2020,AML,1\ns-2,03/04/2020,aml,2\ns-3,,none,>89\nother\n")
    assert (obs["day"]["s-1"], obs["type"].tolist()) == ("01/02/2020", ["AML", "aml", "none"])
    for phrase in ("day or the month first", "'AML', 'aml' are spelled almost alike", "'>89'", "also lists 'other'"):
        assert phrase in caplog.text


def test_row_numbers_are_never_taken_for_sample_names(read):
    assert read(",sample,group\n1,3,C\n2,1,A\n3,2,B\n", "1,2,3")["group"].tolist() == ["A", "B", "C"]
    with pytest.raises(ValueError, match="no row for 3 samples"):
        read(pd.DataFrame({"group": ["A", "B", "C"]}), "0,1,2")


def test_a_dataframe_or_series_is_matched_by_its_index_or_a_column(read):
    table = pd.DataFrame({"id": ["s-3", "s-1", "s-2"], "n": pd.array([3, None, 2], "Int64")})
    for sheet in (table, table.set_index("id"), table.set_index("id")["n"]):
        pd.testing.assert_frame_equal(read(sheet), table.set_index("id").sort_index().rename_axis(None))


def test_the_sheet_shows_the_orientation(file):
    sheet = file("sheet.csv", "id,group\nb,B\na,A\n")
    for text in (",a,b\nx,1,2\ny,3,4\n", ",x,y\na,1,3\nb,2,4\n"):
        assert ec.read(file("x.csv", text), obs=sheet).X.tolist() == [[1, 3], [2, 4]]


def test_tcgas_words_for_a_missing_value_are_no_class(inputs):
    obs = ec.read(inputs / "tcga_values.txt", obs=inputs / "tcga_samples.txt").obs
    np.testing.assert_array_equal(obs["OS_MONTHS"], [1.5, np.nan, 3, 4])
    assert set(obs["ER"].dropna()) == {"Positive", "Negative"}


@pytest.mark.parametrize(
    "above",
    [
        "PATIENT_ID\tOS_MONTHS\n",
        "#Patient Identifier\tOverall Survival\n#Identifier\tIn months, since diagnosis\n#STRING\tNUMBER\n#1\t1\n"
        "PATIENT_ID\tOS_MONTHS\n",
        "bcr_patient_barcode\tOS_MONTHS\nbcr_patient_barcode\tmonths\nCDE_ID:2003301\tCDE_ID:\n",
    ],
)
def test_patients_are_matched_by_barcode(inputs, file, above):
    sheet = file("a.txt", above + (inputs / "tcga_patients.txt").read_text().partition("\n")[2])
    assert ec.read(inputs / "tcga_values.txt", obs=sheet).obs["OS_MONTHS"].tolist() == [1.5, 2.5, 3.5, 4.5]


def test_a_normal_sample_gets_its_patients_row_but_never_the_tumours(read, caplog):
    samples = "TCGA.AB.0001.01A.11R.A000.07,TCGA.AB.0001.11A.11R.A000.07,TCGA.AB.0002.01B.11R.A000.07"
    assert read("patient,age\ntcga-ab-0002,50\ntcga-ab-0001,60\n", samples)["age"].tolist() == [60, 60, 50]
    assert "1 sample of a patient who has another" in caplog.text
    with pytest.raises(ValueError, match=r"no row for 1 sample: 'TCGA\.AB\.0001\.11A"):
        read("patient,id,type\nTCGA-AB-0001,TCGA-AB-0001-01,tumour\nTCGA-AB-0002,TCGA-AB-0002-01,tumour\n", samples)


@pytest.mark.parametrize("left_out", [[], ["File ID"], ["File Name"]])
def test_gdcs_sheet_is_matched_by_file_name_or_folder(inputs, left_out):
    sheet = inputs / "gdc/sheet.tsv"
    sheet = pd.read_csv(sheet, sep="\t").drop(columns=left_out) if left_out else sheet
    adata = ec.read(sorted(inputs.glob("gdc/*/*"), reverse=True), obs=sheet)
    assert (adata.obs["Sample Type"].tolist(), adata.X[:, 0].tolist()) == (["Normal", "Tumor"], [20, 10])


def test_paths_in_a_sheet_match_the_files_and_their_samples(inputs, read):
    sheet = pd.DataFrame({"path": ["/elsewhere/B/quant.sf", "/elsewhere/A/quant.sf"], "dose": [2, 1]})
    assert ec.read(sorted(inputs.glob("salmon/*/*")), obs=sheet).obs["dose"].tolist() == [1, 2]
    obs = read("id,dose\nGSM2,2\nGSM1,1\nc,3\n", "GSM1_x.CEL.gz,GSM2_y.CEL.gz,bam/c.sorted.bam")
    assert obs["dose"].tolist() == [1, 2, 3]


def test_a_sheet_of_patients_follows_one_of_samples(file):
    sheets = [
        file("s.csv", "PATIENT_ID,SAMPLE_ID\nP1,a\nP2,b\nP1,c\n"),
        file("p.csv", "PATIENT_ID,AGE\nP2,50\nP1,60\n"),
    ]
    assert ec.read(file("x.csv", "gene,a,b,c\ng,1,2,3\n"), obs=sheets).obs["AGE"].tolist() == [60, 50, 60]


def test_a_samples_lanes_are_merged_if_they_agree(inputs, file):
    obs = ec.read(inputs / "transcripts.tsv", obs=inputs / "lanes_sheet.csv").obs
    assert obs.to_dict("list") == {"fastq_1": ["a_L1.fq; a_L2.fq", "b_L1.fq"], "condition": ["t", "c"]}
    torn = file("a.csv", (inputs / "lanes_sheet.csv").read_text().replace("L2.fq,t", "L2.fq,c"))
    with pytest.raises(ValueError, match=r"line 3: .*'sample1' has several rows, which differ in 'condition'"):
        ec.read(inputs / "transcripts.tsv", obs=torn)


def test_numbers_may_name_the_samples_of_a_dataframe(read):
    groups = {"group": ["C", "A", "B"]}
    for sheet in (pd.DataFrame(groups, [103, 101, 102]), pd.DataFrame({"id": [103.0, 101, 102], **groups})):
        assert read(sheet, "101,102,103")["group"].tolist() == ["A", "B", "C"]
    assert read(pd.DataFrame(groups).rename_axis("sample"), "1,2,0")["group"].tolist() == ["A", "B", "C"]


def test_a_sheet_may_have_its_samples_in_the_header(read):
    assert read("REF,s-3,s-1,s-2\nage,30,10,20\nsex,f,m,f\n")["age"].tolist() == [10, 20, 30]


def test_samples_without_a_row_are_kept_or_dropped_on_request(file):
    table, sheet = file("x.csv", "gene,a,b,c\ng,1,2,3\n"), file("s.csv", "id,n,ill\nc,3,true\na,1,false\n")
    with pytest.raises(ValueError, match="unmatched='keep' or unmatched='drop'"):
        ec.read(table, obs=sheet)
    expected = pd.DataFrame({"n": [1, np.nan, 3], "ill": pd.array([False, None, True])}, list("abc"))
    pd.testing.assert_frame_equal(ec.read(table, obs=sheet, unmatched="keep").obs, expected)
    dropped = ec.read(table, obs=sheet, unmatched="drop")
    assert (dropped.X.tolist(), dropped.obs["n"].to_dict()) == ([[1], [3]], {"a": 1, "c": 3})
