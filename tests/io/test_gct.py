import csv
import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import exprclass as ec
from exprclass.io._text import numbers as _numbers

GCT = "#1.2\n2\t3\nName\tDescription\ta\tb\tc\ng1\tone\t1.5\t\t3\nNA\ttwo\t-4\t5e-3\t6\n"
VALUES = [[1.5, -4], [np.nan, 0.005], [3, 6]]
RES = "Description\tAccession\ta\t\tb\t\n\tfirst\t\tsecond\t\n2\none\tg1\t1\tP\t2\tA\ntwo\tg2\t3\tM\t-4\tP\n"
FORMULAS = ["=1+1", "+A1", "-cmd|' /C calc'!A0", "@SUM(A1)", "'=1", "''-x", "=", "'quoted", "-/-", 'a;=1,"b"']


@pytest.fixture(params=["plain", "compiled"])
def _either_parser(request, monkeypatch):
    if request.param == "compiled":
        monkeypatch.setattr(_numbers, "COMPILED_FROM", 0)
        monkeypatch.setattr(_numbers, "_BLOCK_VALUES", 1)


@pytest.mark.usefixtures("_either_parser")
@pytest.mark.parametrize(
    "text",
    [
        GCT,
        GCT.rstrip(),
        "\ufeff" + GCT.replace("\n", "\t\t\r\n") + "\t\t\r\n",
        GCT.replace("\n", "\r"),
        "My study\n\n" + GCT.replace("\n", "\n\n"),
        GCT.replace("\t", ";").replace(".", ","),
        GCT.replace("\t\t", "\t#N/A\t").replace("\t3\nNA", "\t 3 \nNA").replace("-4", "\N{MINUS SIGN}4"),
        GCT.replace("2\t3\n", "2 3\n"),
    ],
)
def test_a_gct_reads_the_same_however_it_was_saved(file, text):
    adata = ec.read(file("a.gct", text))
    np.testing.assert_array_equal(adata.X, VALUES)
    assert list(adata.obs_names) == ["a", "b", "c"]
    assert adata.var["description"].to_dict() == {"g1": "one", "NA": "two"}


@pytest.mark.usefixtures("_either_parser")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GCT[: GCT.index("NA\t")], "line 2: the file declares 2 genes, and has 1 up to line 4. It is cut short"),
        (GCT[:-4], "line 5: 4 cells, where the header calls for 5. The file seems cut short"),
        (GCT + "g3\tx\t1\t2\t3\n", "declares 2 genes, and has 3"),
        (GCT.replace("2\t3\n", "2\t4\n"), "line 3: the header names 3 samples, and line 2 declares 4"),
        (GCT.replace("2\t3\n", "999999999999\t3\n"), "declares 999,999,999,999 genes"),
        (GCT.replace("2\t3\n", "two\t3\n"), "line 2: this line should give the number"),
        (GCT.replace("\tc\n", "\ta\n"), "line 3: duplicate sample names: 'a'"),
        (GCT.replace("\t6\n", "\t6\t7\n"), "line 5: 6 cells"),
        (GCT.replace("5e-3", "high"), "line 5: 'high' in column 'b' is not a number"),
        (GCT.replace("5e-3", "1_0"), "line 5: '1_0' in column 'b' is not a number"),
        (GCT.replace("5e-3", "é"), "line 5: 'é' in column 'b' is not a number"),
        (GCT.replace("5e-3", "0,5"), "line 5: '0,5' in column 'b' does not have the decimal mark"),
        (GCT.replace("g1", ""), "line 4: this gene has no name"),
        (GCT.replace("#1.2", "#1.4"), "line 1: GCT 1.4 is unknown"),
        (GCT.replace("#1.2\n", ""), "line 1: a GCT file starts with"),
        ("#1.2\n", "cut short"),
        ("\n", "is empty"),
    ],
)
def test_a_faulty_gct_is_refused_with_its_line(file, text, message):
    with pytest.raises(ValueError, match=message):
        ec.read(file("a.gct", text))


def test_stray_quotation_marks_do_not_swallow_rows(file):
    adata = ec.read(file("a.gct", GCT.replace("one", '"open').replace("two", 'B" subunit')))
    assert adata.var["description"].tolist() == ['"open', 'B" subunit']


@pytest.mark.usefixtures("_either_parser")
@pytest.mark.parametrize("name", ["a.gct", "a.gct.gz", "a.csv", "a.tsv"])
@pytest.mark.parametrize("kind", [np.float64, np.float32, np.int64, sparse.csr_matrix])
def test_written_values_come_back_exactly(tmp_path, name, kind):
    values = np.random.default_rng(0).normal(size=(4, 30)) * 1e3
    if kind in (np.float64, np.float32):
        values[0, :3] = np.nan, np.inf, 1e-30
    values = kind(values)
    ec.write(AnnData(values), tmp_path / name)
    expected = values.toarray() if sparse.issparse(values) else values
    np.testing.assert_array_equal(ec.read(tmp_path / name).X.astype(expected.dtype), expected)


def test_annotations_choose_version_1_3_and_come_back(tmp_path):
    obs = pd.DataFrame(
        {
            "class": pd.Categorical(["BCR/ABL", "BCR/ABL", None]),
            "age": [3, 40, 51],
            "dose": [0.5, np.nan, -1.25],
            "train": [True, False, True],
            "day": pd.to_datetime(["2020-01-31", None, "2021-03-04"]),
        },
        index=["a", "b", "c"],
    )
    adata = AnnData(np.array(VALUES), obs, pd.DataFrame({"symbol": ["X\tY", np.nan]}, index=["1", "02"]))
    ec.write(adata, tmp_path / "a.gct")
    assert (tmp_path / "a.gct").read_text().startswith("#1.3\n2\t3\t1\t5\nid\tsymbol\ta\tb\tc\n")
    back = ec.read(tmp_path / "a.gct")
    pd.testing.assert_frame_equal(back.obs, adata.obs)
    pd.testing.assert_frame_equal(back.var, adata.var)


def test_version_1_2_names_what_it_leaves_out(tmp_path, caplog):
    adata = AnnData(np.eye(2), {"age": [1, 2]}, layers={"twice": 2 * np.eye(2)})
    ec.write(adata, tmp_path / "a.gct", version="1.2", layer="twice")
    assert (tmp_path / "a.gct").read_text() == "#1.2\n2\t2\nName\tDescription\t0\t1\n0\tna\t2\t0\n1\tna\t0\t2\n"
    assert "no place for the annotations 'age'" in caplog.text


@pytest.mark.parametrize(("name", "delimiter"), [("a.gct", "\t"), ("a.csv", ",")])
def test_text_never_becomes_a_formula_and_comes_back_whole(tmp_path, caplog, name, delimiter):
    frame = pd.DataFrame({"=title": FORMULAS}, index=FORMULAS)
    ec.write(AnnData(-np.ones((10, 10)), frame, frame), tmp_path / name)
    with (tmp_path / name).open(newline="") as file:
        cells = {cell for row in csv.reader(file, delimiter=delimiter) for cell in row}
    assert {cell for cell in cells if cell.startswith(tuple("=+-@"))} == {"-1", "=", "-/-"}
    assert "apostrophe" in caplog.text
    back = ec.read(tmp_path / name)
    assert list(back.obs_names) == list(back.var_names) == FORMULAS
    assert name == "a.csv" or back.obs["=title"].tolist() == back.var["=title"].tolist() == FORMULAS


@given(
    st.lists(
        st.text("a1é \t,;\"'=-#", max_size=6).map(lambda text: f"{text}z".strip()), min_size=1, max_size=4, unique=True
    )
)
def test_any_names_survive_a_gct(tmp_path_factory, names):
    path, frame = tmp_path_factory.mktemp("gct") / "a.gct", pd.DataFrame(index=names)
    ec.write(AnnData(np.eye(len(names)), frame, frame), path)
    back = ec.read(path)
    assert list(back.obs_names) == list(back.var_names) == names


@pytest.mark.parametrize("text", [RES, RES.replace("\t\n", "\n"), RES.replace("\tfirst\t\tsecond", "")])
def test_a_res_gives_values_and_calls(file, tmp_path, text):
    ec.write(ec.read(file("a.res", text)), tmp_path / "a.h5ad")
    adata = ec.read(tmp_path / "a.h5ad")
    assert adata.to_df().to_dict("index") == {"a": {"g1": 1, "g2": 3}, "b": {"g1": 2, "g2": -4}}
    assert adata.layers["calls"].tolist() == [["P", "M"], ["A", "P"]]
    assert list(adata.obs.get("description", [])) == (["first", "second"] if "first" in text else [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RES.replace("\n2\n", "\n3\n"), "line 3: the file declares 3 genes"),
        (RES.replace("\tM", "\t7"), "line 5: '7' is not one of the calls"),
        (RES.replace("a\t\tb", "a\tb"), "line 1: a RES header is"),
        (RES[:-3], "line 5: 5 cells"),
    ],
)
def test_a_faulty_res_is_refused_with_its_line(file, text, message):
    with pytest.raises(ValueError, match=message):
        ec.read(file("a.res", text))


def write_gctx(path, samples, shape, values=None):
    with h5py.File(path, "w") as file:
        file.create_dataset("0/DATA/0/matrix", shape, "f4", values, chunks=True)
        file["0/META/COL/id"], file["0/META/ROW/id"] = np.array(samples, "S"), [7157, 4609, 1956]
        file["0/META/COL/dose"] = [-666.0, 0.1]
    return path


def test_a_gzipped_gctx_keeps_samples_in_rows(tmp_path):
    plain = write_gctx(tmp_path / "a.gctx", ["a", "b"], (2, 3), [[1, 2, 3], [4, 5, 6]])
    (tmp_path / "a.gctx.gz").write_bytes(gzip.compress(plain.read_bytes()))
    adata = ec.read(tmp_path / "a.gctx.gz")
    assert adata["b", "7157"].X.item() == 4
    np.testing.assert_array_equal(adata.obs["dose"], [np.nan, 0.1])


@pytest.mark.parametrize(
    ("samples", "shape", "message"),
    [("ab", (10**9, 10**9), "names 2 samples and 3 genes"), ("aa", (2, 3), "duplicate")],
)
def test_a_faulty_gctx_is_refused(tmp_path, samples, shape, message):
    with pytest.raises(ValueError, match=message):
        ec.read(write_gctx(tmp_path / "a.gctx", list(samples), shape))


def test_public_gct_and_res_files_hold_what_pandas_finds(public_data):
    paths = [path for path in sorted(public_data.glob("*/*")) if path.suffix in (".gct", ".res")]
    assert len(paths) == 9
    for path in paths:
        adata, lines = ec.read(path), path.read_text().splitlines()
        first, names, step, skipped = (2, 1, 2, 3) if path.suffix == ".res" else (2, 0, 1, 3)
        first, skipped = (6, 8) if lines[0] == "#1.3" else (first, skipped)
        table = pd.read_csv(
            path, sep="\t", header=None, skiprows=skipped, dtype=str, usecols=range(first + step * adata.n_obs)
        )
        np.testing.assert_array_equal(adata.X.T, table.iloc[:, first::step].to_numpy(float))
        assert list(adata.var_names) == list(table[names])
        assert list(adata.obs_names) == lines[0 if step == 2 else 2].rstrip().split("\t")[first::step]
        assert step == 1 or np.array_equal(adata.layers["calls"].T, table.iloc[:, 3::2])


def test_the_public_gctx_equals_its_gct(public_data):
    text, binary = (ec.read(public_data / f"formats/mini_gctoo_for_testing.{kind}") for kind in ("gct", "gctx"))
    np.testing.assert_allclose(binary.X, text.X, rtol=1e-6)
    pd.testing.assert_frame_equal(binary.obs, text.obs)
    pd.testing.assert_frame_equal(binary.var, text.var)


def test_our_gct_of_the_preprocessed_test_set_equals_genepatterns(public_data, tmp_path):
    adata = ec.read(public_data / "formats/all_aml_test.gct")
    ec.pp.clip(adata, low=20, high=20000)
    ec.pp.filter_variation(adata, min_fold=3, min_delta=100, inclusive=True)
    ec.write(adata, tmp_path / "ours.gct")
    ours, theirs = (
        pd.read_csv(path, sep="\t", skiprows=2, index_col=0)
        for path in (tmp_path / "ours.gct", public_data / "reference/all_aml_test.preprocessed.gct")
    )
    assert ec.read(tmp_path / "ours.gct").var["description"].tolist() == theirs["Description"].str.strip().tolist()
    assert len(ours) == 5951
    pd.testing.assert_frame_equal(ours.iloc[:, 1:], theirs.iloc[:, 1:], check_dtype=False, check_exact=True)
