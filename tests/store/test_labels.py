import anndata
import numpy as np
import pandas as pd
import pytest

import exprclass as ec


def follow_the_advice(adata, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        ec.tl.s2n(adata, "label", n_perms=0)
    exec(str(refusal.value).partition("them: " if "case" in cause else "again: ")[2], {"adata": adata})
    ec.tl.s2n(adata, "label", n_perms=0)


@pytest.mark.parametrize("slip", ["luminal a", "Luminal A ", "LuminalA", "Luminal\N{NO-BREAK SPACE}A"])
@pytest.mark.parametrize("kind", [list, pd.Categorical])
def test_labels_that_differ_in_case_or_spaces_are_refused_until_merged(slip, kind):
    adata = ec.datasets.simulate(12, 50)
    adata.obs["label"] = kind([slip] * 2 + ["Luminal A"] * 4 + ["Basal"] * 6)
    follow_the_advice(adata, "differ only in case or spaces")
    assert adata.obs["label"].value_counts().to_dict() == {"Luminal A": 6, "Basal": 6}


def test_a_spelling_that_no_sample_has_does_no_harm():
    adata = ec.datasets.simulate(12, 50)
    adata.obs["label"] = pd.Categorical(["1 12", "11 2", "a"] * 4, ["1 12", "11 2", "a", "A"])
    ec.tl.s2n(adata, "label", n_perms=0)
    assert ec.get.result(adata, "s2n").sizes["group"] == 3


@pytest.mark.parametrize("dtype", ["int32", "float64", "category", "str"])
def test_the_integer_that_stands_for_na_in_r_is_no_class(dtype):
    adata = ec.datasets.simulate(12, 50)
    adata.obs["label"] = pd.Series([0, 1, -(2**31)] * 4, adata.obs_names).astype(dtype)
    follow_the_advice(adata, "-2147483648, which is no class")
    assert adata.obs["label"].isna().sum() == 4


@pytest.mark.filterwarnings("ignore")
def test_an_object_from_read_lazy_gives_the_result_of_one_in_memory(tmp_path):
    adata = ec.datasets.simulate(12, 50)
    adata.copy().write_h5ad(tmp_path / "a.h5ad")
    lazy = anndata.experimental.read_lazy(tmp_path / "a.h5ad")
    for each in (adata, lazy):
        ec.tl.s2n(each, "group", n_perms=0)
    np.testing.assert_allclose(*(ec.get.result(each, "s2n")["score"] for each in (adata, lazy)))
