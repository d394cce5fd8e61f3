import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import exprclass as ec
from exprclass._core import matrix
from exprclass.models import BatchCenter, ChipRescaler, ComBat, Imputer, Log, QuantileNormalizer


def split(adata, model="vote", **options):
    """Give the held-out samples, with the calls that training gave them, and the frozen model."""
    ec.tl.classify(adata, "group", model, **{"n_genes": 20, "cv": 3, "n_perms": 0, **options}, train="train", rng=0)
    return adata[~adata.obs["train"]].copy(), ec.get.model(adata, "classify")


def predicted(adata, model, **options):
    return ec.get.result(ec.tl.predict(adata, model, copy=True, **options), "predict")


def with_values(adata, values):
    return anndata.AnnData(values, adata.obs, adata.var)


@pytest.fixture(scope="module")
def trained():
    return split(ec.datasets.simulate(90, 400))


@pytest.fixture
def new(trained):
    return trained[0].copy()


@pytest.fixture
def model(trained):
    return trained[1]


SETUPS = {
    "vote": ({}, {}),
    "knn": ({"n_classes": 3}, {"model": "knn"}),
    "svm": ({"n_classes": 3, "missing": 0.02}, {"model": "svm"}),
    "counts": ({"counts": True}, {"recipe": "counts"}),
    "counts as they are": ({"counts": True}, {"recipe": ec.Recipe()}),
    "combat": ({"n_batches": 2}, {"recipe": [ComBat(covariates=["group"])]}),
    "centred": ({"n_batches": 2}, {"recipe": [BatchCenter()]}),
    "quantiles": ({"missing": 0.03}, {"recipe": [Imputer("svd"), QuantileNormalizer()]}),
    "chips": ({}, {"recipe": [ChipRescaler(), Log()]}),
}


@pytest.mark.parametrize("setup", SETUPS)
def test_a_saved_model_answers_alike_alone_in_a_cohort_and_with_genes_reordered(setup, tmp_path):
    new, model = split(ec.datasets.simulate(60, 300, **SETUPS[setup][0]), **SETUPS[setup][1])
    ec.write(model, tmp_path / "model.h5ad")
    model, expected = ec.read(tmp_path / "model.h5ad"), ec.get.result(new, "classify")
    del new.obs["group"]
    cohort = predicted(new[:, ::-1], model)
    np.testing.assert_allclose(cohort["decision"], expected["decision"], atol=1e-9)
    assert cohort["reason"].values.tolist() == expected["reason"].values.tolist()
    for row in (0, 7):
        alone = predicted(new[row], model)
        for name in ("decision", "distance", "identity", "coverage"):
            np.testing.assert_allclose(alone[name][0], cohort[name][row], atol=1e-9)


@pytest.mark.parametrize("kind", ["sparse", "backed", "dask"])
def test_other_matrices_are_read_in_chunks_with_the_same_answers(kind, tmp_path, monkeypatch):
    new, model = split(ec.datasets.simulate(300, 400, n_batches=2), recipe=[ComBat()])
    expected = predicted(new, model)
    if kind == "backed":
        ec.write(new, tmp_path / "new.h5ad")
        new = anndata.read_h5ad(tmp_path / "new.h5ad", backed="r")
    else:
        new.X = sparse.csc_matrix(new.X) if kind == "sparse" else pytest.importorskip("dask.array").from_array(new.X, 9)
    monkeypatch.setattr(matrix, "CHUNK_VALUES", 7 * 400)
    asked = []
    monkeypatch.setattr(matrix, "require_memory", lambda size, *_: asked.append(size))
    ec.tl.predict(new, model)
    assert max(asked, default=0) < 8 * new.n_obs * new.n_vars / 2
    np.testing.assert_allclose(ec.get.result(new, "predict")["decision"], expected["decision"])


def test_known_classes_score_the_calls_and_masked_samples_get_none(new, model):
    new.obs["group"] = new.obs["group"].cat.add_categories("C").where(np.arange(new.n_obs) > 0, "C")
    ec.tl.predict(new, model, mask_obs=np.arange(new.n_obs) < 20, min_strength=0.8)
    called = new.obs["classify_strength"].iloc[1:20] >= 0.8
    assert ec.get.performance(new, "predict").loc["held_out", ["n", "n_called"]].tolist() == [19, called.sum()]
    assert (new.obs["predict"] == new.obs["group"]).iloc[1:].sum() == called.sum() < 19
    assert (new.obs["predict_role"].iloc[20:] == "excluded").all()


def test_genes_are_found_through_a_column_and_the_error_points_to_it(new, model):
    new.var["symbol"], new.var_names = new.var_names, [f"probe{number}" for number in range(new.n_vars)]
    with pytest.raises(ValueError, match="gene_names='symbol'"):
        ec.tl.predict(new, model)
    np.testing.assert_allclose(predicted(new, model, gene_names="symbol")["strength"], new.obs["classify_strength"])
    new.var["symbol"] = [*new.var["symbol"].iloc[:-1], model.markers["gene"].iloc[0]]
    with pytest.raises(ValueError, match="several columns"):
        ec.tl.predict(new, model, gene_names="symbol")


def test_other_letter_case_and_a_transposed_table_are_named_as_the_cause(new, model):
    with pytest.raises(ValueError, match="transpose"):
        ec.tl.predict(anndata.AnnData(new.to_df().T), model)
    new.var_names = new.var_names.str.swapcase()
    with pytest.raises(ValueError, match="letter case"):
        ec.tl.predict(new, model)


@pytest.mark.parametrize(("old", "suffix"), [(".3", ".12"), (".3", ""), ("", ".12")])
def test_ensembl_versions_may_differ_and_the_summary_says_so(old, suffix):
    adata = ec.datasets.simulate(45, 100)
    adata.var_names = [f"ENSG{number:011}{old}" for number in range(100)]
    new, model = split(adata)
    new.var_names = [f"ENSG{number:011}{suffix}" for number in range(100)]
    result = predicted(new, model)
    np.testing.assert_allclose(result["strength"], new.obs["classify_strength"])
    assert "100 genes matched only without Ensembl's version suffix" in result.attrs["summary"]


def test_a_few_absent_genes_abstain_and_many_are_refused(new, model):
    markers = model.markers.set_index("gene")
    absent, rest = markers.index[[0, 15]], markers.drop(markers.index[[0, 15]])
    result = predicted(new[:, ~new.var_names.isin(absent)], model)
    votes = (new.to_df()[rest.index] - rest["boundary"]) * rest["weight"]
    np.testing.assert_allclose(result["strength"], votes.sum(axis=1).abs() / votes.abs().sum(axis=1))
    np.testing.assert_allclose(result["coverage"], rest["score"].abs().sum() / markers["score"].abs().sum())
    assert "2 of the model's 20 genes" in result.attrs["summary"]
    half = new[:, ~new.var_names.isin(markers.index[::2])]
    with pytest.raises(ValueError, match=f"lack 10 of the 20 genes.*{markers.index[0]}"):
        ec.tl.predict(half, model)
    assert predicted(half, model, min_coverage=0.3)["call"].notnull().any()


def test_one_class_without_its_genes_is_refused_though_most_weight_is_there():
    new, model = split(ec.datasets.simulate(90, 400, n_classes=6), n_genes=10)
    markers = model.markers
    with pytest.raises(ValueError, match="one of the model's problems"):
        ec.tl.predict(new[:, ~new.var_names.isin(markers["gene"][markers["group"] == "A"])], model)


def test_each_unfit_sample_gets_its_reason_and_the_others_their_calls(new, model):
    markers = new.var_names.get_indexer(model.markers["gene"])
    new.X[0, markers[:12]] = np.nan
    new.X[1] = 2 ** new.X[1]
    new.X[2] = np.random.default_rng(0).permutation(new.X[2])
    new.X[3, markers] += 6
    result = predicted(new, model)
    assert result["reason"].values[:4].tolist() == [
        "missing genes",
        "other scale",
        "genes scrambled",
        "far from training",
    ]
    assert result["call"][:4].isnull().all()
    np.testing.assert_allclose(result["strength"][4:], new.obs["classify_strength"].iloc[4:])
    assert set(predicted(new, model, skip_checks=True)["reason"].values[1:]) <= {"", "weak"}


def test_the_distance_is_that_of_a_plain_loop():
    adata = ec.datasets.simulate(45, 200)
    new, model = split(adata)
    values, train = adata.to_df()[model.markers["gene"]], adata.obs["train"]
    z = (values - values[train].mean()) / values[train].std()
    centres = z[train].groupby(adata.obs["group"], observed=True).mean().to_numpy()
    distance = pd.Series([min(np.sqrt(np.mean((row - c) ** 2)) for c in centres) for row in z.to_numpy()], z.index)
    np.testing.assert_allclose(
        predicted(new, model)["distance"], distance[~train] / distance[train].median(), rtol=0.03
    )


def test_another_scale_is_refused_with_the_steps_that_are_missing():
    adata = ec.datasets.simulate(60, 300)
    adata.X = 2**adata.X
    linear = adata[~adata.obs["train"]].copy()
    ec.pp.log(adata, 2)
    new, model = split(adata)
    with pytest.raises(ValueError, match=r"look linear.*not on record here: pp\.log\(base=2"):
        ec.tl.predict(linear, model)
    with pytest.raises(ValueError, match="logged once more"):
        ec.tl.predict(with_values(new, np.log2(new.X.clip(1)))[0], model)
    assert "predict" not in linear.uns


def test_a_panel_of_bright_genes_is_not_taken_for_another_scale():
    adata = ec.datasets.simulate(90, 1000)
    adata.X[:, adata.var["marker_of"].notna()] += 12
    new, model = split(adata, n_genes=30)
    panel = new[:, new.var["marker_of"].notna() | new.var_names.isin(model.markers["gene"])]
    np.testing.assert_allclose(predicted(panel, model)["strength"], new.obs["classify_strength"])
    with pytest.raises(ValueError, match="another scale"):
        ec.tl.predict(with_values(panel, 2**panel.X), model)


def test_genes_without_any_structure_are_not_taken_for_scrambled():
    adata = ec.datasets.simulate(60, 1500)
    adata.X = np.random.default_rng(0).normal(size=adata.shape) + 2 * np.outer(
        adata.obs["group"] == "A", np.arange(1500) < 20
    )
    result = predicted(*split(adata))
    assert set(result["reason"].values) <= {"", "weak"}
    assert "Not checked" in result.attrs["summary"]


@pytest.fixture(scope="module")
def counts():
    return split(ec.datasets.simulate(60, 400, counts=True), recipe="counts")


def test_depth_and_extra_genes_change_nothing_and_logged_counts_are_refused(counts):
    new, model = counts
    deeper = anndata.AnnData(new.to_df().assign(extra=10**6) * 20)
    np.testing.assert_allclose(predicted(deeper, model)["strength"], new.obs["classify_strength"])
    with pytest.raises(ValueError, match="another scale"):
        ec.tl.predict(with_values(new, np.log2(new.X + 1)), model)


def test_absent_reads_do_not_inflate_the_other_genes(counts):
    new, model = counts
    shares = (new.to_df().sum() / new.X.sum()).drop(model.markers["gene"]).sort_values(ascending=False)
    result = predicted(new[:, ~new.var_names.isin(shares.index[shares.cumsum() < 0.4])], model)
    votes = [found["votes"].values for found in (result, ec.get.result(new, "classify"))]
    log_shift = (votes[0] - votes[1]) / model.estimator.weights_
    assert abs(log_shift.mean()) < 0.1 < -np.log2(0.6) / 5
    with pytest.raises(ValueError, match="of their reads"):
        ec.tl.predict(new[:, model.markers["gene"]], model)


def test_a_sample_without_reads_stops_no_other(counts):
    new, model = counts[0].copy(), counts[1]
    new.X[0] = 0
    result = predicted(new, model)
    assert result["call"][0].isnull()
    np.testing.assert_allclose(result["strength"][1:], new.obs["classify_strength"].iloc[1:])


def test_raw_counts_are_refused_by_a_model_of_normalised_ones_at_any_depth():
    adata = ec.datasets.simulate(60, 300, counts=True)
    raw = adata[~adata.obs["train"]].copy()
    ec.pp.normalize_depth(adata, total=float(np.median(adata.X.sum(axis=1))))
    with pytest.raises(ValueError, match=r"raw counts.*pp\.normalize_depth"):
        ec.tl.predict(raw, split(adata)[1])


def test_a_model_that_failed_its_permutation_test_is_refused_unless_the_user_insists():
    new, model = split(ec.datasets.simulate(45, 200, effect=0), n_perms=39)
    with pytest.raises(ValueError, match=r"better than chance.*skip_checks='verdict'"):
        ec.tl.predict(new, model)
    assert "Skipped as asked: verdict" in predicted(new, model, skip_checks="verdict").attrs["summary"]
    with pytest.raises(ValueError, match="is not one of"):
        ec.tl.predict(new, model, skip_checks=["verdicts"])


def test_beating_all_of_too_few_permutations_is_no_failure():
    new, model = split(ec.datasets.simulate(45, 200), n_perms=9)
    assert model.p_value == 0.1
    assert predicted(new, model)["call"].notnull().any()


@pytest.mark.parametrize(
    "change",
    [lambda x: x, lambda x: x.round(1), lambda x: x.astype("float32") + 0.3, lambda x: x * 1.1],
    ids=["same", "rounded", "shifted", "scaled"],
)
def test_training_samples_are_known_by_their_values_and_never_by_name(change):
    adata = ec.datasets.simulate(150, 400, effect=3)
    model, train = split(adata)[1], adata.obs["train"].to_numpy()
    mixed = with_values(adata, change(adata.X))
    mixed = mixed[:, (np.arange(400) % 7 > 0) | adata.var_names.isin(model.markers["gene"])].copy()
    mixed.obs_names = adata.obs_names[::-1]
    ec.tl.predict(mixed, model)
    np.testing.assert_array_equal(mixed.obs["predict_role"] == "training", train)
    assert ec.get.performance(mixed, "predict")["n"].to_dict() == {"held_out": (~train).sum()}


def test_a_copy_with_a_few_changed_values_is_recognised():
    adata = ec.datasets.simulate(90, 400)
    model, clipped = split(adata)[1], with_values(adata, adata.X.clip(np.quantile(adata.X, 0.005)))
    np.testing.assert_array_equal(predicted(clipped, model)["role"] == "training", adata.obs["train"])


def test_a_strong_batch_does_not_make_its_patients_look_like_copies():
    new, model = split(ec.datasets.simulate(150, 400, n_batches=2, batch_effect=30), recipe=[BatchCenter()])
    assert (predicted(new, model)["role"] == "held_out").all()


def test_a_tiny_training_set_does_not_make_every_new_sample_far():
    assert "far from training" not in predicted(*split(ec.datasets.simulate(12, 2000), cv="loo"))["reason"].values


def test_samples_that_were_corrected_with_their_own_class_are_not_scored():
    new, model = split(ec.datasets.simulate(90, 300, n_batches=2))
    ec.pp.combat(new, "batch", covariates="group")
    with pytest.raises(ValueError, match="'group' as a covariate"):
        ec.tl.predict(new, model)


def test_sparse_samples_are_not_taken_for_each_other():
    adata = ec.datasets.simulate(300, 400, counts=True)
    adata.X = sparse.csr_matrix(np.random.default_rng(0).binomial(adata.X.astype(int), 60 / adata.X.sum(axis=1).mean()))
    result = predicted(*split(adata, recipe=ec.Recipe()))
    assert (result["role"] == "held_out").all()
    assert (result["reason"] == "other scale").mean() < 0.2


def test_a_batch_step_refuses_an_unseen_batch_and_a_reference_is_the_way_across():
    new, model = split(ec.datasets.simulate(90, 300, n_batches=2), recipe=[ComBat()])
    with pytest.raises(ValueError, match="that the model knows"):
        ec.tl.predict(new, model, reference=new)
    new.obs["batch"] = "elsewhere"
    with pytest.raises(ValueError, match=r"not seen batch 'elsewhere'.*reference="):
        ec.tl.predict(new, model)
    assert (predicted(new, model, reference=new)["winner"] == new.obs["group"].to_numpy()).mean() > 0.9
    del new.obs["batch"]
    with pytest.raises(KeyError, match="needs each sample's batch"):
        ec.tl.predict(new, model)


@pytest.fixture
def platform(new):
    return with_values(new, new.X + np.random.default_rng(1).normal(5, 3, new.n_vars))


def test_offsets_are_the_difference_of_means_and_mend_another_platform(platform, new, model):
    with pytest.raises(ValueError, match="reference="):
        ec.tl.predict(platform, model)
    ec.tl.predict(platform, model, reference=platform)
    result, adapted = ec.get.result(platform, "predict"), ec.get.model(platform, "predict")
    old = ec.datasets.simulate(90, 400)
    expected = old[old.obs["train"]].to_df().mean() - platform.to_df().mean()
    np.testing.assert_allclose(adapted.offsets, expected[adapted.offsets.index])
    assert (platform.obs["predict"] == new.obs["group"]).mean() > 0.9
    before = predicted(platform, model, skip_checks=True)["call"].fillna("")
    np.testing.assert_array_equal(result["changed"], before != result["call"].fillna(""))
    assert f"changed {int(result['changed'].sum())} calls" in result.attrs["summary"]
    assert "training mix of classes (50% A, 50% B)" in result.attrs["summary"]


def test_offsets_are_kept_with_the_model_for_a_later_single_sample(platform, new, model, tmp_path):
    ec.tl.predict(platform, model, reference=np.arange(platform.n_obs) > 0)
    ec.write(ec.get.model(platform, "predict"), tmp_path / "adapted.h5ad")
    adapted = ec.read(tmp_path / "adapted.h5ad")
    assert predicted(platform[0], adapted)["strength"] == pytest.approx(platform.obs["predict_strength"].iloc[0])
    assert predicted(new, adapted)["call"].isnull().all()
    with pytest.raises(ValueError, match="already"):
        ec.tl.predict(platform, adapted, reference=platform)


def test_an_unfit_sample_has_no_say_in_the_offsets(platform, model):
    clean = model.adapt(platform[1:].to_df())
    platform.X[0] = 2 ** platform.X[0]
    np.testing.assert_allclose(model.adapt(platform.to_df()).offsets, clean.offsets)


def test_a_reference_that_cannot_serve_is_refused(new, model):
    with pytest.raises(ValueError, match="9 samples; at least 10"):
        ec.tl.predict(new, model, reference=new[:9])
    with pytest.raises(ValueError, match="Offsets shift values"):
        ec.tl.predict(new, model, reference=with_values(new, 2**new.X))
    with pytest.raises(ValueError, match="belong to their gene names"):
        ec.tl.predict(new, model, reference=with_values(new, np.random.default_rng(0).permuted(new.X, axis=1)))


def test_a_published_model_checks_what_it_can_and_says_what_it_cannot(new):
    ratios = with_values(new, (new.X - new.X.mean(axis=0)) / 4)
    model = ec.models.CorrelationTemplate.published(new.var_names[:30], ratios.X[0, :30], 0.4)
    result = predicted(ratios, model)
    np.testing.assert_allclose(result["score"], np.corrcoef(ratios.X[:, :30])[0])
    assert "no training data: gene identity, training samples, distance" in result.attrs["summary"]
    with pytest.raises(ValueError, match="log ratios"):
        ec.tl.predict(with_values(new, 10**ratios.X), model)
    levels = ec.models.CorrelationTemplate.published(new.var_names[:30], new.X[0, :30], 0.4)
    with pytest.raises(ValueError, match="published model has none"):
        ec.tl.predict(new, levels, reference=new)


def test_only_a_frozen_model_is_taken(new):
    with pytest.raises(TypeError, match=r"ec\.get\.model"):
        ec.tl.predict(new, "vote")


def test_the_summary_counts_calls_of_classes_that_the_model_lacks():
    adata = ec.datasets.simulate(n_classes=3)
    ec.tl.vote(adata, "group", 10, groups=["A", "B"], n_perms=0)
    ec.tl.predict(adata, ec.get.model(adata, "vote"))
    n_called = adata.obs["predict"][adata.obs["group"] == "C"].count()
    summary = ec.get.result(adata, "predict").attrs["summary"]
    assert f"lacks the class of 20 of them ('C'), and called {n_called} of those" in summary


def test_a_model_with_a_batch_step_says_what_new_samples_need():
    adata = ec.datasets.simulate(n_batches=2)
    ec.tl.vote(adata, "group", 10, recipe=[ec.models.ComBat("batch", covariates=["group"])], cv=3, n_perms=0)
    model = ec.get.model(adata, "vote")
    assert ["needs", "obs['batch']"] in [line.split() for line in repr(model).splitlines()]
    with pytest.raises(KeyError, match="obs= with a plain table"):
        model.predict(adata.to_df())
