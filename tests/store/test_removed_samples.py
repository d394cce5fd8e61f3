"""What a file holds of a sample that was subset away before it was written: nothing."""

import gzip

import numpy as np
import pytest

import exprclass as ec

NAME, TIME, PEAK = "Patient-Q7", 3.141592653, 19.87654321


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    adata = ec.datasets.simulate(40, 60, n_markers=10, effect=2.5)
    adata.obs_names = [NAME, *(f"Patient-Q7{number}" for number in range(39))]
    adata.obs.loc[NAME, ["time", "event"]] = TIME, adata.obs["event"].max()
    adata.X[0, 59] = PEAK
    ec.pp.clip(adata, 0, 20)
    folds = {"cv": 3, "n_perms": 0, "rng": 0}
    for model in ("knn", "svm"):
        ec.tl.classify(adata, "group", model, n_genes=6, key_added=model, **folds)
    ec.tl.vote(adata, "group", 6, recipe=[ec.models.ChipRescaler("first")], **folds)
    for model in ("knn", "svm"):
        ec.tl.predict(adata, ec.get.model(adata, model))
    ec.tl.predict(adata, ec.get.model(adata, "knn"), key_added="applied")
    ec.tl.compare(adata, ["knn", "svm"])
    ec.tl.markers(adata, "group")
    ec.tl.discover(adata, rng=0)
    ec.tl.consensus(adata, [2], n_resamples=5, rng=0)
    ec.tl.survival(adata, "group")
    ec.tl.risk_score(adata, time="time", event="event", n_genes=5, **folds)
    return adata


@pytest.fixture(scope="module")
def written(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    for name in ("a.h5ad", "a.rds"):
        ec.write(study[1:], folder / name)
    ec.write(study, folder / "whole.h5ad")
    return folder


def traces(study, content):
    """Count the removed sample's name, time, values, fingerprint and row of kNN's table, as any writer stores them."""
    knn = study.uns["knn"]["model"]["data"]
    first, second = study.X[0, knn["fingerprints_genes"][:, 0]]
    numbers = [TIME, first - second, *study.X[0], *knn["profiles"][0]]
    forms = [np.array(number, kind).tobytes() for number in numbers for kind in ("<f8", ">f8", "<f4", ">f4")]
    forms.append(np.array(np.float32(first - second), ">f8").tobytes())
    names = content.count(NAME.encode()) - sum(content.count(f"{NAME}{digit}".encode()) for digit in range(10))
    return names + sum(form in content for form in [*forms, str(PEAK).encode()[:8]])


def test_no_name_value_or_time_is_left(study, written):
    assert traces(study, (written / "whole.h5ad").read_bytes()) > 60
    assert traces(study, (written / "a.h5ad").read_bytes()) == 0
    content = (written / "a.rds").read_bytes()
    assert traces(study, gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content) == 0


@pytest.mark.parametrize("name", ["a.h5ad", "a.rds"])
def test_models_that_can_do_without_it_give_what_they_gave(study, written, name):
    back = ec.read(written / name)
    for key, variable in [("svm", "decision"), ("discover", "decision"), ("risk_score", "survival")]:
        results = []
        for source in (study, back):
            new = ec.tl.predict(study, ec.get.model(source, key), skip_checks=True, key_added="again", copy=True)
            results.append(ec.get.result(new, "again"))
        np.testing.assert_array_equal(*(result[variable] for result in results))
        assert results[1]["role"].values.tolist() == ["held_out", *["training"] * 39]
    assert ec.get.result(back, "survival")["hazard_ratio"] == ec.get.result(study, "survival")["hazard_ratio"]


def test_what_cannot_do_without_it_is_left_out_and_says_so(study, written, tmp_path, caplog):
    back = ec.read(written / "a.h5ad")
    for key in ("knn", "applied", "vote"):
        with pytest.raises(ValueError, match="left out of the file"):
            ec.get.model(back, key)
    with pytest.raises(ValueError, match=r"curves.*left out.*Run tl.survival again"):
        ec.pl.survival(back)
    models = ec.get.history(back).query("key == 'predict'")["params"].str["model"]
    assert [isinstance(model, ec.models.Predictor) for model in models] == [False, True]
    ec.write(study[1:], tmp_path / "a.h5ad")
    assert "The model of 'knn'" in caplog.text
    assert ec.get.model(study[1:], "knn").estimator.profiles_.shape[0] == 40


def test_a_model_stays_whole_without_its_held_out_samples(tmp_path):
    adata = ec.datasets.simulate(30, 60, effect=2.5)
    ec.tl.classify(adata, "group", "knn", n_genes=6, train="train", n_perms=0)
    ec.write(adata[adata.obs["train"]], tmp_path / "a.h5ad")
    kept = ec.get.model(ec.read(tmp_path / "a.h5ad"), "classify")
    assert kept.to_dataset().identical(ec.get.model(adata, "classify").to_dataset())


def test_geos_fields_and_former_names_go_too(tmp_path, caplog):
    (tmp_path / "series.txt").write_text(
        '!Series_sample_id\t"GSM101 GSM102 GSM1021 "\n!Series_supplementary_file\t"ftp://x/GSM102_a.CEL.gz"\n'
        '!Sample_geo_accession\t"GSM101"\t"GSM102"\t"GSM1021"\n!series_matrix_table_begin\n'
        '"ID_REF"\t"GSM101"\t"GSM102"\t"GSM1021"\n"g1"\t1.5\t2.5\t3.5\n!series_matrix_table_end\n'
    )
    adata = ec.read(tmp_path / "series.txt")
    ec.pp.rename(adata, obs_names=["Ann", "Bob", "Cyd"])
    adata.uns["outliers"] = ["Bob"]
    ec.write(adata[["Ann", "Cyd"]], tmp_path / "a.h5ad")
    back = ec.read(tmp_path / "a.h5ad")
    assert back.uns["geo"]["series"]["sample_id"].split() == ["GSM101", "<removed>", "GSM1021"]
    content = (tmp_path / "a.h5ad").read_bytes()
    assert (content.count(b"GSM102") - content.count(b"GSM1021"), content.count(b"Bob")) == (0, 1)
    assert "Your own entries 'outliers'" in caplog.text


def test_the_names_of_a_removed_samples_files_go_too(tmp_path):
    for number, name in enumerate(["Miller", "Novak", "Okafor"]):
        (tmp_path / f"{name}.counts").write_text(f"g1\t{number}\ng2\t7\n__no_feature\t1\n")
    ec.write(ec.read(tmp_path.glob("*.counts"))[["Miller", "Okafor"]], tmp_path / "a.h5ad")
    assert b"Novak" not in (tmp_path / "a.h5ad").read_bytes()
    assert len(ec.get.history(ec.read(tmp_path / "a.h5ad"))["files"][0]) == 2
