import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import exprclass as ec
from exprclass.models import BatchCenter, Clip, Imputer, Predictor, Standardize


@pytest.fixture(scope="module")
def adata():
    adata = ec.datasets.simulate(60, 300, n_batches=2)
    adata.obs_names = [f"patient-{number}" for number in range(60)]
    recipe = [Clip(0, 20), Imputer(), BatchCenter(), Standardize("obs")]
    ec.tl.vote(adata, "group", 20, recipe=recipe, train="train", cv=3, n_perms=0)
    return adata


@pytest.fixture
def model(adata):
    return ec.get.model(adata, "vote")


def test_a_plain_table_gets_the_calls_of_the_tool(adata, model):
    new = adata[~adata.obs["train"]]
    calls = model.predict(new.to_df().assign(note="text"), obs=new.obs[::-1])
    pd.testing.assert_series_equal(calls["call"], new.obs["vote"], check_names=False, check_categorical=False)
    np.testing.assert_allclose(calls["strength"], new.obs["vote_strength"])
    pd.testing.assert_frame_equal(model.predict(new.to_df().iloc[3], obs=new.obs), calls.iloc[[3]], check_dtype=False)
    with pytest.raises(TypeError, match="columns name the genes"):
        model.predict(new.X)
    with pytest.raises(ValueError, match="obs has no row"):
        model.predict(new.to_df(), obs=new.obs.iloc[1:])


def test_a_saved_model_holds_no_names_and_no_values_of_patients(adata, model, tmp_path):
    ec.write(model, tmp_path / "model.h5ad")
    assert b"patient-" not in (tmp_path / "model.h5ad").read_bytes()
    for name, variable in ec.read(tmp_path / "model.h5ad").to_dataset().variables.items():
        if variable.dtype.kind == "f":
            assert not np.isin(variable.values, adata.X).any(), name


def test_a_model_survives_the_trip_through_r(adata, model, rscript, tmp_path):
    ec.write(adata, tmp_path / "out.rds")
    code = "paths <- commandArgs(TRUE); saveRDS(readRDS(paths[1])[, 1:5], paths[2])"
    rscript(code, tmp_path / "out.rds", tmp_path / "back.rds", packages=["Biobase"])
    back = ec.get.model(ec.read(tmp_path / "back.rds"), "vote")
    pd.testing.assert_frame_equal(*(one.predict(adata.to_df(), obs=adata.obs) for one in (back, model)))


def test_a_foreign_estimator_leaves_results_and_says_that_it_leaves_no_model(tmp_path):
    adata = ec.datasets.simulate(30, 60)
    ec.tl.classify(adata, "group", GaussianNB(), cv=3, n_perms=0)
    ec.write(adata, tmp_path / "a.h5ad")
    back = ec.read(tmp_path / "a.h5ad")
    assert ec.get.performance(back, "classify").loc["cv", "n"] == 30
    with pytest.raises(ValueError, match="holds no model"):
        ec.get.model(back, "classify")


def test_names_are_shown_as_text():
    adata = ec.datasets.simulate(30, 60)
    adata.obs["<i>"] = adata.obs["group"].cat.rename_categories(["<script>", "\x1b[2J"])
    ec.tl.vote(adata, "<i>", 10, n_perms=0)
    model = ec.get.model(adata, "vote")
    assert "uses 10 of 60" in repr(model)
    assert "\x1b" not in repr(model)
    assert "&lt;script&gt;" in model._repr_html_()
    assert "<script>" not in model._repr_html_()
    assert "<i>" not in model._repr_html_()


def _clip(low):
    def damage(dataset):
        dataset.attrs["recipe"]["params"]["steps"][0]["params"]["low"] = low
        return dataset

    return damage


DAMAGES = {
    "no weights": lambda d: d.drop_vars("weights"),
    "no batch levels": lambda d: d.drop_vars("step2_levels"),
    "half a reference": lambda d: d.drop_vars("profile_directions"),
    "no attributes": lambda d: d.drop_attrs(),
    "negative genes": lambda d: d.assign(markers=-d["markers"] - 1),
    "moved genes": lambda d: d.assign(markers=(d["markers"] + 1) % 300),
    "probes beyond the genes": lambda d: d.assign(probes_genes=d["probes_genes"] + 1000),
    "infinite weights": lambda d: d.assign(weights=d["weights"] * np.inf),
    "too few weights": lambda d: d.assign(weights=(("problem", "few"), d["weights"].values[:, :3])),
    "text for numbers": lambda d: d.assign(step2_shift=d["step2_shift"].astype(str)),
    "a short step": lambda d: d.isel(step2_gene=slice(5)),
    "one class": lambda d: d.isel(group=[0]),
    "endless classes": lambda d: d.isel(group=np.arange(10**4) % 2).assign_coords(group=np.arange(10**4)),
    "an unknown scale": lambda d: d.assign(profile_kind=17),
    "a slope for each class": lambda d: d.assign(calibration_slope=d["calibration_shares"]),
    "a missing threshold": lambda d: d.assign(calibration_threshold=np.nan),
    "too many shares": lambda d: d.assign_attrs(prevalence=[0.2, 0.3, 0.5]),
    "text for a strength": lambda d: d.assign_attrs(min_strength="0.3"),
    "a history of numbers": lambda d: d.assign_attrs(applied=[1]),
    "a step for a classifier": lambda d: d.assign_attrs(estimator={"class": "Log", "params": {}}),
    "an unknown class": lambda d: d.assign_attrs(estimator={"class": "os.system", "params": {}}),
    "an unknown parameter": lambda d: d.assign_attrs(estimator={"class": "WeightedVoting", "params": {"x": 1}}),
    "text for a floor": _clip("low"),
    "a floor above the ceiling": _clip(99),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_model_is_refused_when_it_is_read(model, damage):
    with pytest.raises(ValueError, match="no usable exprclass model"):
        Predictor.from_dataset(DAMAGES[damage](model.to_dataset()))
