import datetime
from decimal import Decimal
from types import SimpleNamespace

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import exprclass as ec
from exprclass.io import _files
from exprclass.io._h5ad import checksum as _h5ad_checksum

DATES = pd.to_datetime(["2020-01-31", None, "2021-07-01 12:30:00.000005"], format="ISO8601")
COLUMNS = {
    "dates": pd.Series(DATES),
    "seconds": pd.Series(np.array(["1500-01-01", "NaT", "3000-01-01"], "datetime64[s]")),
    "zoned": pd.Series(DATES.tz_localize("Europe/Paris")),
    "no dates": pd.Series([pd.NaT] * 3),
    "durations": pd.Series(pd.to_timedelta([1.5, None, -2], "D")),
    "months": pd.Series(DATES.to_period("M")),
    "Float64": pd.Series([0.1, None, np.inf], dtype="Float64"),
    "Float32": pd.Series([0.1, None, 2], dtype="Float32"),
    "Int64": pd.Series([2**62 + 1, None, 2], dtype="Int64"),
    "boolean": pd.Series([True, None, False], dtype="boolean"),
    "string": pd.Series(["NA", None, ""], dtype="string"),
    "default text": pd.Series(["nan", np.nan, "é"]),
    "whole text": pd.Series(["a", "a", "b"]),
    "objects": pd.Series(["None", None, np.nan], dtype=object),
    "nothing": pd.Series([None] * 3, dtype=object),
    "mixed": pd.Series([1, "1", True], dtype=object),
    "more mixed": pd.Series([0.1, pd.NA, Decimal("1.10")], dtype=object),
    "calendar": pd.Series([datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2, 3), datetime.time(4)]),
    "factor": pd.Series(pd.Categorical(["b", None, "b"], ["c", "b", "a"], ordered=True)),
    "dated factor": pd.Series(pd.Categorical(DATES)),
    "mixed factor": pd.Series(pd.Categorical([1, "1", None])),
    "binned": pd.cut(pd.Series([1.0, np.nan, 70.0]), [0, 50, 100]),
    "intervals": pd.Series([pd.Interval(0, 0.5), None, pd.Interval(0.5, 2)], dtype="interval"),
    "BCR/ABL": pd.Series([1.0, 2.0, 3.0]),
    "BCR|ABL": pd.Series([4, 5, 6]),
    "_index": pd.Series([7, 8, 9]),
}


@pytest.fixture
def adata():
    frame = pd.DataFrame(COLUMNS).set_axis(["a", "b", "c"])
    adata = AnnData(np.arange(9.0).reshape(3, 3), obs=frame.copy(), var=frame.copy())
    adata.layers["counts/1e6"] = sparse.csr_matrix(np.eye(3))
    adata.obsm["table"] = frame.copy()
    adata.uns["nested"] = {"BCR/ABL": {"table": frame.copy()}, "n": 3}
    adata.raw = adata.copy()
    return adata


def frames(adata):
    return [adata.obs, adata.var, adata.obsm["table"], adata.uns["nested"]["BCR/ABL"]["table"], adata.raw.var]


def assert_same_frames(obtained, expected):
    for left, right in zip(frames(obtained), frames(expected), strict=True):
        pd.testing.assert_frame_equal(left, right, check_exact=True)
        for name in ("objects", "mixed", "more mixed", "calendar"):
            assert list(map(repr, left[name])) == list(map(repr, right[name]))


@pytest.mark.parametrize("name", ["a.h5ad", "A.H5AD.GZ"])
def test_columns_of_every_type_come_back_as_they_were(adata, tmp_path, name):
    ec.write(adata, tmp_path / name)
    back = ec.read(tmp_path / name)
    assert_same_frames(back, adata)
    np.testing.assert_array_equal(back.X, adata.X)
    np.testing.assert_array_equal(back.layers["counts/1e6"].toarray(), np.eye(3))


def test_writing_leaves_the_object_and_a_view_of_it_unchanged(adata, tmp_path):
    before, view = adata.copy(), adata[[2, 0]]
    ec.write(adata, tmp_path / "a.h5ad")
    ec.write(view, tmp_path / "view.h5ad")
    assert view.is_view
    assert_same_frames(adata, before)
    np.testing.assert_array_equal(ec.read(tmp_path / "view.h5ad").X, before.X[[2, 0]])


def test_anndata_alone_opens_the_file_and_finds_usable_columns(adata, tmp_path):
    ec.write(adata, tmp_path / "a.h5ad")
    plain = anndata.read_h5ad(tmp_path / "a.h5ad")
    assert plain.obs["dates"]["a"] == "2020-01-31 00:00:00"
    assert plain.obs["string"].isna().tolist() == [False, True, False]
    assert set(plain.uns) == {"nested"}


@pytest.mark.parametrize("matrix", [np.array, sparse.csr_matrix])
def test_a_backed_file_gets_its_types_and_can_be_written_again(adata, tmp_path, matrix):
    adata.X = matrix(np.eye(3))
    ec.write(adata, tmp_path / "a.h5ad")
    backed = ec.read(tmp_path / "a.h5ad", backed="r")
    assert backed.isbacked
    ec.write(backed, tmp_path / "b.h5ad")
    again = ec.read(tmp_path / "b.h5ad")
    assert_same_frames(again, adata)
    np.testing.assert_array_equal(sparse.csr_matrix(again.X).toarray(), np.eye(3))


def test_an_index_named_like_a_column_keeps_its_name(tmp_path):
    obs = pd.DataFrame({"id": [1, 2]}, index=pd.Index(["a", "b"], name="id"))
    ec.write(AnnData(obs=obs), tmp_path / "a.h5ad")
    pd.testing.assert_frame_equal(ec.read(tmp_path / "a.h5ad").obs, obs)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(adata, tmp_path):
    path = tmp_path / "a.h5ad"
    ec.write(adata, path)
    old = path.read_bytes()
    adata.uns["zzz"] = object()
    with pytest.raises(Exception, match="zzz"):
        ec.write(adata, path)
    assert path.read_bytes() == old
    assert list(tmp_path.iterdir()) == [path]


def test_overwriting_keeps_the_permissions_and_follows_a_link(adata, tmp_path):
    path, link = tmp_path / "a.h5ad", tmp_path / "link.h5ad"
    path.touch(0o600)
    link.symlink_to(path)
    ec.write(adata, link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert ec.read(path).shape == (3, 3)


def test_a_column_of_lists_is_refused_by_name(adata, tmp_path):
    adata.obs["visits"] = [[1], [2, 3], []]
    with pytest.raises(TypeError, match=r"'visits' holds \[1\], a list"):
        ec.write(adata, tmp_path / "a.h5ad")


def test_a_truncated_or_foreign_file_is_refused(adata, tmp_path):
    path = tmp_path / "a.h5ad"
    ec.write(adata, path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ValueError, match="truncated"):
        ec.read(path)
    h5py.File(path, "w").close()
    with pytest.raises(ValueError, match="holds no AnnData"):
        ec.read(path)


def test_ordinary_contents_of_uns_come_back(tmp_path):
    day = datetime.date(2020, 1, 2)
    exact = {
        "day": day,
        "moment": pd.Timestamp("2020-01-02 03:04", tz="UTC"),
        "wait": datetime.timedelta(days=2),
        "visits": [{"on": day, "dose": 1.5}, {"on": None, "by": "BCR/ABL"}],
        "mixed": [1, "1", None, [day]],
        "tags": {"a", "b"},
        "seed": 2**100,
        "by number": {1: "x", 2: day},
    }
    series = [
        pd.Series([1.5, np.nan], ["a", "b"], name="dose"),
        pd.Series(["x", None], DATES[[0, 2]]),
        pd.Series([3, 4], pd.MultiIndex.from_tuples([("a", 1), ("b", 2)], names=["arm", "week"])),
        pd.Series(pd.Categorical(["a", "b", "a"])).value_counts(),
    ]
    arrays = [np.array([["a", None]], object), np.array(["2020-01-02", "NaT"], "datetime64[D]"), np.eye(2), np.ones(3)]
    uns = {**exact, "series": series, "arrays": arrays, "index": DATES, "file": tmp_path, "plain": [[1, 2], [3, 4]]}
    ec.write(AnnData(np.eye(2), uns=uns), tmp_path / "a.h5ad")
    back = ec.read(tmp_path / "a.h5ad").uns
    assert {name: back[name] for name in exact} == exact
    for obtained, expected in zip(back["series"], series, strict=True):
        pd.testing.assert_series_equal(obtained, expected)
    for obtained, expected in zip(back["arrays"], arrays, strict=True):
        np.testing.assert_array_equal(obtained, expected, strict=True)
    pd.testing.assert_index_equal(back["index"], DATES)
    assert (back["file"], back["plain"].tolist()) == (str(tmp_path), [[1, 2], [3, 4]])
    assert anndata.read_h5ad(tmp_path / "a.h5ad").uns["day"] == "2020-01-02"


def test_scanpys_filtered_markers_come_back(tmp_path):
    import scanpy

    adata = ec.datasets.simulate(20, 50, n_markers=5, effect=3)
    scanpy.tl.rank_genes_groups(adata, "group")
    scanpy.tl.filter_rank_genes_groups(adata, max_out_group_fraction=2)
    ec.write(adata, tmp_path / "a.h5ad")
    names = [
        pd.DataFrame(one.uns["rank_genes_groups_filtered"]["names"]) for one in (adata, ec.read(tmp_path / "a.h5ad"))
    ]
    assert 0 < names[0]["A"].count() < 50
    pd.testing.assert_frame_equal(*names)


@pytest.mark.parametrize("compression", ["gzip", "lzf"])
def test_compression(adata, tmp_path, compression):
    ec.write(adata, tmp_path / "a.h5ad", compression=compression)
    back = ec.read(tmp_path / "a.h5ad", backed="r")
    assert back.X.compression == compression
    assert_same_frames(back, adata)


@pytest.fixture
def archive(tmp_path):
    adata = ec.datasets.simulate(30, 400)
    ec.tl.s2n(adata, "group")
    ec.write(adata, tmp_path / "study.h5ad")
    return tmp_path / "study.h5ad"


@pytest.mark.parametrize("backed", [None, "r"])
def test_any_zeroed_page_or_flipped_bit_is_an_error_that_names_the_file(archive, backed):
    sound = archive.read_bytes()
    pages = [(start, bytes(len(sound[start : start + 4096]))) for start in range(0, len(sound), 4096)]
    bits = [(start, bytes([sound[start] ^ 1])) for start in range(0, len(sound), 4999)]
    assert len(pages) >= 45
    for start, damage in [*pages, *bits, (8192, bytes(len(sound) - 8192))]:
        if sound[start : start + len(damage)] != damage:
            archive.write_bytes(sound[:start] + damage + sound[start + len(damage) :])
            with pytest.raises(ValueError, match=r"study\.h5ad is damaged"):
                ec.read(archive, backed=backed)


def test_a_file_that_another_program_has_edited_is_not_damaged(archive):
    with h5py.File(archive, "r+") as file:
        file["X"][0, 0] = 123
    assert ec.read(archive).X[0, 0] == 123


def test_without_a_checksum_the_error_still_names_the_file(archive):
    with h5py.File(archive, "r+") as file:
        start = h5py.h5o.get_info(file["obs/time"].id).addr
    content = archive.read_bytes()
    archive.write_bytes(content[:start] + bytes(16) + content[start + 16 :])
    with pytest.raises(ValueError, match=r"study\.h5ad cannot be read, and may be damaged"):
        ec.read(archive)


def test_on_windows_the_draft_is_not_in_a_private_folder(tmp_path, monkeypatch):
    modes = []
    (tmp_path / "a").touch()
    (tmp_path / "usual").mkdir()
    for platform in ("win32", "linux"):
        monkeypatch.setattr(_files, "sys", SimpleNamespace(platform=platform))
        with _files.replacing(tmp_path / "a") as draft:
            draft.touch()
            modes.append(draft.parent.stat().st_mode & 0o777)
    # Python gives a folder a private access list there if, and only if, its mode is 0o700.
    assert modes == [(tmp_path / "usual").stat().st_mode & 0o777, 0o700]


def test_an_object_from_read_lazy_can_be_written(archive, tmp_path):
    ec.write(anndata.experimental.read_lazy(archive), tmp_path / "again.h5ad")
    again, first = ec.read(tmp_path / "again.h5ad"), ec.read(archive)
    pd.testing.assert_frame_equal(again.to_df(), first.to_df())
    assert ec.get.result(again, "s2n").identical(ec.get.result(first, "s2n"))


def test_blank_text_in_a_file_without_a_checksum_is_refused_before_it_can_hang(archive):
    anndata.read_h5ad(archive).write_h5ad(archive)
    assert ec.read(archive).shape == (30, 400)
    content = archive.read_bytes()
    start = content.index(b"GCOL") + 1024
    archive.write_bytes(content[:start] + bytes(512) + content[start + 512 :])
    with pytest.raises(ValueError, match=r"study\.h5ad is damaged"):
        _h5ad_checksum.check_damage(archive)
