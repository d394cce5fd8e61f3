import ast
import gzip
import json
import warnings

import h5py
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import exprclass as ec


def test_another_encoding_is_asked_for_and_then_read(file):
    path = file("a.csv", "gene,a\nx,1\ncafé,2\n", "cp1252")
    with pytest.raises(ValueError, match=r"line 3: this is not utf-8 text.*encoding='cp1252'"):
        ec.read(path)
    assert list(ec.read(path, encoding="cp1252").var_names) == ["x", "café"]


@pytest.mark.parametrize("content", [gzip.compress(b"gene,a\n" + b"x,1\n" * 99, mtime=0)[:-12], b"gene,a\nx,1\n"])
def test_a_broken_gzip_is_refused(tmp_path, content):
    (tmp_path / "a.csv.gz").write_bytes(content)
    with pytest.raises(ValueError, match="cut short, damaged or not gzipped"):
        ec.read(tmp_path / "a.csv.gz")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.pkl", {}, "Known extensions: h5ad"),
        ("a.csv", {"backed": "r"}, "backed= does not apply"),
        ("a.csv", {"samples": "cols"}, "not one of"),
        ("a.xlsx", {}, "no workbook"),
        ("a.gctx", {}, "cannot be opened as HDF5"),
    ],
)
def test_a_wrong_extension_or_option_is_refused(file, name, options, message):
    with pytest.raises(ValueError, match=message):
        ec.read(file(name, "gene,a\nx,1\n"), **options)


def test_an_h5ad_of_absurd_size_or_nesting_is_refused(tmp_path):
    path = tmp_path / "a.h5ad"
    ec.write(AnnData(np.eye(2)), path)
    with h5py.File(path, "r+") as file:
        file["layers"].create_dataset("huge", (10**9, 10**9), "f8", chunks=(10, 10))
    with pytest.raises(MemoryError, match=r"Reading a\.h5ad needs"):
        ec.read(path)
    with h5py.File(path, "r+") as file:
        file["uns/loop"] = file["uns"]
    with pytest.raises(ValueError, match="more than 100 deep"):
        ec.read(path)


@pytest.mark.parametrize("name", ["a.gct", "a.csv.gz"])
def test_a_write_that_fails_halfway_leaves_the_old_file(tmp_path, name):
    (tmp_path / name).write_text("old")
    adata = AnnData(np.eye(2), var=pd.DataFrame(index=pd.Index(["a", "\ud800"], dtype=object)))
    with pytest.raises(UnicodeError):
        ec.write(adata, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_results_come_back_without_the_rows_of_removed_samples(tmp_path):
    adata = ec.datasets.simulate(24, 60)
    ec.tl.vote(adata, "group", n_genes=4, n_perms=0)
    ec.write(adata[:10], tmp_path / "a.h5ad")
    assert adata.obs_names[-1].encode() not in (tmp_path / "a.h5ad").read_bytes()
    assert ec.get.result(ec.read(tmp_path / "a.h5ad"), "vote").identical(ec.get.result(adata[:10], "vote"))


def test_a_saved_model_comes_back_and_needs_h5ad(tmp_path):
    adata = ec.datasets.simulate(24, 60)
    ec.tl.vote(adata, "group", n_genes=4, n_perms=0)
    model = ec.get.model(adata, "vote")
    ec.write(model, tmp_path / "model.h5ad")
    assert ec.read(tmp_path / "model.h5ad").to_dataset().identical(model.to_dataset())
    with pytest.raises(ValueError, match=r"saved as \.h5ad"):
        ec.write(model, tmp_path / "model.gct")


def test_excels_unicode_text_opens_as_it_is(inputs):
    assert ec.read(inputs / "utf8_greek.csv", obs=inputs / "utf16_sheet.txt").obs["y"].tolist() == ["a"] * 6


@pytest.mark.parametrize("odd", ["x.csv", "s.csv"])
def test_the_advised_encoding_is_for_the_one_file_that_needs_it(file, odd):
    texts = {"x.csv": "gene,a\nµ1,1\n", "s.csv": "id,site\na,Zürich\n"}
    table, sheet = (file(name, text, "cp1252" if name == odd else "utf-8") for name, text in texts.items())
    with pytest.raises(ValueError, match=f"{odd}, line 2: this is not utf-8") as refusal:
        ec.read(table, obs=sheet)
    adata = ec.read(table, obs=sheet, encoding=ast.literal_eval(str(refusal.value).rpartition("encoding=")[2]))
    assert (adata.var_names[0], adata.obs["site"]["a"]) == ("µ1", "Zürich")


def test_a_greek_gene_survives_a_windows_sheet(inputs):
    adata = ec.read(inputs / "utf8_greek.csv", obs=inputs / "cp1252_sheet.csv", encoding={"cp1252_sheet.csv": "cp1252"})
    assert ("TNF-\N{GREEK SMALL LETTER ALPHA}" in adata.var_names, adata.obs["site"]["P1"]) == (True, "Zürich")


@pytest.mark.parametrize("name", ["quant.sf.gz", "a.soft.gz", "a.chip.gz"])
def test_a_gzip_that_unpacks_without_end_is_refused(tmp_path, name, monkeypatch):
    monkeypatch.setattr("exprclass.io._files._ALWAYS_UNPACKED", 0)
    (tmp_path / name).write_bytes(gzip.compress(b"a" * 10**6))
    with pytest.raises(ValueError, match="over 500 times its size"):
        ec.read(tmp_path / name)


@pytest.fixture
def zarr_folder(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        AnnData(np.eye(2)).write_zarr(tmp_path / "a.zarr")
    return tmp_path / "a.zarr"


def test_a_zarr_folder_is_read(zarr_folder):
    np.testing.assert_array_equal(ec.read(zarr_folder).X, np.eye(2))


@pytest.mark.parametrize(
    ("place", "description", "error", "message"),
    [
        ("layers/huge", {"shape": [10**9, 10**9], "chunks": [9, 9]}, MemoryError, r"Reading a\.zarr needs"),
        ("uns/object", {"filters": [{"id": "pickle"}]}, ValueError, "pickled objects"),
        ("uns" + "/a" * 101, {}, ValueError, "more than 100 deep"),
    ],
    ids=["size", "pickle", "nesting"],
)
def test_a_zarr_folder_past_the_limits_is_refused(zarr_folder, place, description, error, message):
    (zarr_folder / place).mkdir(parents=True)
    (zarr_folder / place / ".zarray").write_text(json.dumps(description))
    with pytest.raises(error, match=message):
        ec.read(zarr_folder)


def test_files_that_would_not_fit_in_memory_together_are_refused_before_they_are_read(file, monkeypatch):
    def at_most_100_kb(n_bytes, what, way_out):
        if n_bytes > 100_000:
            raise MemoryError(f"{what}: {way_out}")

    for module in ("_counts.join", "_geo.soft"):
        monkeypatch.setattr(f"exprclass.io.{module}.require_memory", at_most_100_kb)
    rows = "".join(f"t{number}\t9\t1\t1\n" for number in range(1000))
    first, empty = file("a.sf", "Name\tEffectiveLength\tTPM\tNumReads\n" + rows), file("b.sf", "")
    with pytest.raises(MemoryError, match=r"Reading 3 files: .*genes="):
        ec.read({"a": first, "b": empty, "c": empty})
    sample = "^SAMPLE = GSM{0}\n!sample_table_begin\nID_REF\tVALUE\nprobe{0}\t1\n!sample_table_end\n"
    with pytest.raises(MemoryError, match="Joining 200 samples"):
        ec.read(file("a.soft", "".join(map(sample.format, range(200)))))
