"""Bad input gets an error that names the cause, and the object is as it was."""

import numpy as np
import pandas as pd
import pytest

import exprclass as ec


def spoiled(**changes):
    adata = ec.datasets.golub_initial()[:, :300].copy()
    adata.X = adata.X.astype(float)
    adata.obs["rare"] = ["x"] * 37 + ["NUP-98"]
    if "value" in changes:
        adata.X[3, 4] = changes["value"]
    if "x" in changes:
        adata.X = changes["x"](adata.X)
    if "duplicate" in changes:
        setattr(adata, changes["duplicate"], ["twice", "twice", *getattr(adata, changes["duplicate"])[2:]])
    adata.uns["mine"] = {"a": 1}
    return adata


def refused(adata, call, message):
    before = adata.copy()
    with pytest.raises((ValueError, KeyError, TypeError), match=message):
        call()
    np.testing.assert_array_equal(adata.X, before.X)
    pd.testing.assert_frame_equal(adata.obs, before.obs)
    pd.testing.assert_frame_equal(adata.var, before.var)
    assert adata.uns == before.uns


@pytest.mark.filterwarnings("ignore:.* names are not unique")
@pytest.mark.parametrize("tool", ["s2n", "neighborhood", "vote"])
@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"groupby": "Diagnosis"}, "no column 'Diagnosis'. Did you mean 'diagnosis'"),
        ({}, {"groupby": "tissue"}, "only one class"),
        ({}, {"groupby": "rare"}, "'NUP-98' has 1 "),
        ({}, {"groups": ["ALL", "CML"]}, "no class 'CML'"),
        ({}, {"strata": "lab", "n_perms": 10}, "nothing to permute"),
        ({}, {"n_perms": -1}, "n_perms must be a whole number"),
        ({}, {"layer": "logs"}, "no layer 'logs'"),
        ({}, {"mask_obs": "lab"}, "only True and False"),
        ({}, {"mask_var": [True, False]}, "2 values, and var has 300"),
        ({}, {"recipe": "golub"}, "Did you mean 'golub1999'"),
        ({}, {"key_added": "mine"}, "exprclass did not write it"),
        ({}, {"key_added": "a/b"}, "without '/'"),
        ({"value": -np.inf}, {}, "infinite values, first at sample 'ALL_9335_B-cell'"),
        ({"value": -5}, {"recipe": [ec.models.Log()]}, "log of a negative number.*ALL_9335_B-cell"),
        ({"value": np.inf}, {"recipe": "counts"}, "infinite values"),
        ({"x": np.log2}, {"recipe": "golub1999"}, "would flatten"),
        ({"duplicate": "var_names"}, {}, "duplicate gene names: 'twice'"),
        ({"duplicate": "obs_names"}, {}, "duplicate sample names: 'twice'"),
    ],
)
def test_tools_refuse(tool, changes, options, message):
    adata = spoiled(**changes)
    refused(adata, lambda: getattr(ec.tl, tool)(adata, **{"groupby": "diagnosis", **options}), message)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_genes": 301}, "more genes than exist: there are 300"),
        ({"mask_obs": np.arange(38) < 29}, "'AML' has 2 training samples; at least 3 are needed to cross-validate"),
        ({"key_added": "lab"}, r"obs\['lab'\] exists"),
        ({"cv": [(range(38), [0])]}, "would leak"),
    ],
)
def test_voting_refuses(options, message):
    adata = spoiled()
    refused(adata, lambda: ec.tl.vote(adata, "diagnosis", n_perms=0, **options), message)


def test_a_failed_recipe_leaves_the_values():
    adata = spoiled(value=-5)
    refused(adata, lambda: ec.pp.recipe(adata, [ec.models.Clip(None, 500), ec.models.Log()]), "negative number")


def test_a_comparison_with_missing_values_names_the_samples_and_the_way_out():
    adata = ec.datasets.simulate()
    adata.obs["age"] = pd.array([None, *range(59)], dtype="Int64")
    with pytest.raises(TypeError, match=rf"missing for '{adata.obs_names[0]}'\..*fillna"):
        ec.tl.s2n(adata, "group", mask_obs=adata.obs["age"] > 5)
