"""Other labs, platforms and mixes of classes."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import exprclass as ec
from exprclass.models import CtValues, RankNormalizer, ReferenceGeneNormalizer


def train(adata, model="ridge", groupby="group", **options):
    adata = adata.copy()
    ec.tl.classify(adata, groupby, model, **{"cv": None, "rng": 0, **options})
    return ec.get.model(adata, "classify")


def tally(adata, model, **options):
    """Give the shares of right and of wrong calls."""
    obs = ec.tl.predict(adata, model, copy=True, **options).obs
    right = obs["predict"].astype(object) == obs[model.groupby].astype(object)
    return right.mean(), (obs["predict"].notna() & ~right).mean()


def with_values(adata, values):
    return anndata.AnnData(values, adata.obs, adata.var)


def z_scored(adata):
    return with_values(adata, (adata.X - np.nanmean(adata.X, axis=0)) / np.nanstd(adata.X, axis=0))


def simulated(n_samples=240, n_genes=600, **options):
    adata = ec.datasets.simulate(n_samples, n_genes, **options)
    return adata[adata.obs["train"]].copy(), adata[~adata.obs["train"]].copy()


def mixed(adata, **sizes):
    return adata[np.concatenate([np.flatnonzero(adata.obs["group"] == name)[:n] for name, n in sizes.items()])].copy()


def as_arrays(counts, rng=0):
    """Measure a part of the genes again, compressed, with each probe's own gain and level."""
    rng = np.random.default_rng(rng)
    logs = np.log2(counts.X / counts.X.sum(axis=1, keepdims=True) * 1e5 + 1)
    logs = (
        logs * rng.uniform(0.3, 0.9, counts.n_vars) + rng.normal(4, 1, counts.n_vars) + rng.normal(0, 0.2, logs.shape)
    )
    return with_values(counts, logs)[:, rng.random(counts.n_vars) < 0.4].copy()


@pytest.fixture(scope="module", params=["vote", "ridge"])
def trained(request):
    old, new = simulated()
    return train(old, request.param), new


@pytest.mark.parametrize("sizes", [{"A": 40, "B": 4}, {"A": 40}, {"B": 15}], ids=str)
@pytest.mark.parametrize("shift", [0, 1])
def test_a_reference_of_another_mix_keeps_the_calls_right(trained, sizes, shift):
    model, cohort = trained[0], mixed(trained[1], **sizes)
    cohort.X += np.random.default_rng(0).normal(2 * shift, shift, cohort.n_vars)
    right, wrong = tally(cohort, model, reference=cohort)
    assert right >= 0.93
    assert wrong == 0
    shares = [sizes.get(group, 0) / cohort.n_obs for group in model.groups]
    np.testing.assert_allclose(model.adapt(cohort.to_df()).reference_shares, shares, atol=0.03)


def test_a_lab_whose_shift_looks_like_a_class_is_still_corrected(trained):
    model, cohort = trained[0], trained[1].copy()
    means = cohort.to_df().groupby(cohort.obs["group"], observed=True).mean()
    cohort.X += (means.loc["A"] - means.loc["B"]).to_numpy() * 0.7
    assert tally(cohort, model, skip_checks=True)[0] < 0.6
    assert tally(cohort, model, reference=cohort)[0] > 0.95


def test_a_reference_may_lack_one_of_several_classes():
    old, new = simulated(n_classes=4)
    cohort = mixed(new, A=20, C=5, D=20)
    cohort.X += np.random.default_rng(0).normal(2, 1, cohort.n_vars)
    assert tally(cohort, train(old), reference=cohort)[0] > 0.95


@pytest.mark.parametrize("reference", [False, True])
@pytest.mark.parametrize("top", [35, 16], ids=["ct", "on the same scale"])
def test_values_that_run_backwards_are_refused_and_the_advice_mends_them(trained, top, reference):
    model, cycles = trained[0], with_values(trained[1], top - trained[1].X)
    with pytest.raises(ValueError, match=r"run the other way.*CtValues.*adata\.X = -adata\.X.*reference=adata"):
        ec.tl.predict(cycles, model, reference=cycles if reference else "auto")
    if top == 35:
        ec.pp.recipe(cycles, [ec.models.CtValues()])
    else:
        cycles.X = -cycles.X
    assert tally(cycles, model, reference=cycles)[0] > 0.95


def test_ct_values_are_refused_by_a_model_of_z_scores_which_has_no_levels_to_compare():
    old, new = simulated()
    cycles = with_values(new, 35 - new.X)
    with pytest.raises(ValueError, match="run the other way"):
        ec.tl.predict(cycles, train(z_scored(old)), reference=cycles)


@pytest.mark.parametrize("name", ["vote", "ridge"])
def test_cohorts_that_were_z_scored_by_themselves(name):
    old, new = simulated()
    model = train(z_scored(old), name)
    alike = ec.tl.predict(z_scored(new), model, copy=True)
    assert ec.get.model(alike, "predict").offsets is None
    assert tally(z_scored(mixed(new, A=40, B=8)), model)[0] > 0.95
    one_class = mixed(new, A=40)
    with pytest.raises(ValueError, match=r"seems to be of one class.*reference=.*before any centring"):
        ec.tl.predict(z_scored(one_class), model)
    assert tally(one_class, model, reference=new)[0] > 0.95
    ec.tl.predict(z_scored(one_class), model, skip_checks="mix")


@pytest.mark.parametrize("name", ["vote", "ridge"])
def test_a_class_that_the_model_never_saw_loses_most_of_its_calls(name):
    old, new = simulated(n_classes=4, effect=2.5)
    model = train(old[old.obs["group"] != "D"], name, min_strength=0)
    unknown, known = new[new.obs["group"] == "D"].copy(), new[new.obs["group"] != "D"].copy()
    unknown.X[:, unknown.var["marker_of"] == "A"] += 0.2
    unguarded = model.predict(unknown.to_df(), skip_checks="similarity")["call"].count()
    guarded = model.predict(unknown.to_df())
    assert guarded["call"].count() <= unguarded / 2
    assert (guarded["reason"] == "unlike its class").sum() == unguarded - guarded["call"].count() > 0
    assert tally(known, model)[0] >= 0.96 * tally(known, model, skip_checks="similarity")[0]


def test_the_similarity_is_the_cosine_of_a_plain_loop():
    old, new = simulated(60, 200)
    model = train(old, "vote", n_genes=20)
    values = old.to_df()[model.markers["gene"]]
    centers = values.groupby(old.obs["group"], observed=True).mean()
    found = model.predict(new.to_df())
    for name, row in new.to_df()[values.columns].iterrows():
        a, b = ((point - values.mean()) / values.std() for point in (row, centers.loc[found["winner"][name]]))
        assert found["similarity"][name] == pytest.approx(a @ b / np.sqrt((a @ a) * (b @ b)))


def test_an_untested_model_says_so_and_a_tested_one_does_not():
    old, new = simulated(60, 200)
    for n_perms, untested in ((0, True), (39, False)):
        ec.tl.predict(new, train(old, cv=3, n_perms=n_perms))
        assert ("untested" in ec.get.result(new, "predict").attrs.get("note", "")) == untested


@pytest.fixture(scope="module")
def sequenced():
    return simulated(n_genes=1000, n_classes=3, counts=True)


def test_counts_go_to_arrays_with_a_part_of_the_genes_and_then_to_one_sample(sequenced, tmp_path):
    arrays = as_arrays(sequenced[1])
    ec.tl.predict(arrays, train(sequenced[0]))
    assert (arrays.obs["predict"] == arrays.obs["group"]).mean() > 0.75
    assert ec.get.performance(arrays, "predict").loc["held_out", "n_wrong"] <= 2
    ec.write(ec.get.model(arrays, "predict"), tmp_path / "arrays.h5ad")
    alone = ec.read(tmp_path / "arrays.h5ad").predict(arrays.to_df().iloc[5])
    assert alone["strength"].item() == pytest.approx(arrays.obs["predict_strength"].iloc[5])


@pytest.mark.parametrize("name", ["ridge", "centroids", "vote"])
def test_arrays_go_to_counts(sequenced, name):
    counts = ec.tl.predict(sequenced[1], train(as_arrays(sequenced[0]), name), copy=True)
    assert ec.get.performance(counts, "predict").loc["held_out", "accuracy"] > 0.9


def test_sparse_counts_are_carried_across_as_dense_ones_are(sequenced):
    model, dense = train(as_arrays(sequenced[0])), sequenced[1]
    found = [ec.tl.predict(with_values(dense, x), model, copy=True) for x in (dense.X, sparse.csr_matrix(dense.X))]
    np.testing.assert_allclose(*(adata.obs["predict_strength"] for adata in found))


def test_probabilities_stay_honest_when_most_genes_are_absent():
    old, new = simulated(600, 1500, n_markers=100, effect=0.4)
    found = train(old).predict(new.to_df().iloc[:, ::10])
    stated = found[["probability_A", "probability_B"]].max(axis=1).mean()
    assert 0.7 < (found["winner"] == new.obs["group"]).mean() == pytest.approx(stated, abs=0.07)


def test_the_advice_for_a_model_of_few_genes_works_to_the_letter(sequenced):
    old, arrays = sequenced[0], as_arrays(sequenced[1])
    with pytest.raises(ValueError, match=r"train again on the shared genes \(mask_var=\)"):
        ec.tl.predict(arrays, train(old, "vote"))
    ec.tl.predict(arrays, train(old, "vote", mask_var=old.var_names.isin(arrays.var_names)))
    assert ec.get.performance(arrays, "predict").loc["held_out", "accuracy"] > 0.95


def test_logs_of_the_very_same_genes_are_refused_and_reference_takes_them(sequenced):
    model, logs = train(sequenced[0]), with_values(sequenced[1], np.log2(sequenced[1].X + 0.7))
    with pytest.raises(ValueError, match=r"another scale.*reference=adata"):
        ec.tl.predict(logs, model)
    assert tally(logs, model, reference=logs)[0] > 0.95


def test_genes_are_found_by_the_ids_in_var_and_probes_are_averaged(sequenced):
    old, arrays = sequenced[0].copy(), as_arrays(sequenced[1])
    old.var["entrez"] = 7000 + np.arange(old.n_vars)
    model = train(old)
    expected = ec.tl.predict(arrays, model, copy=True).obs["predict_strength"]
    ids = np.tile(old.var["entrez"][arrays.var_names].to_numpy(float), 2)
    var = pd.DataFrame({"EntrezGene.ID": ids}, [f"{number}_at" for number in range(len(ids))])
    noise = np.random.default_rng(0).normal(size=arrays.shape)
    probes = anndata.AnnData(np.hstack([arrays.X + noise, arrays.X - noise]), var=var)
    ec.tl.predict(probes, model)
    np.testing.assert_allclose(probes.obs["predict_strength"], expected)
    assert "mostly by var['EntrezGene.ID']" in ec.get.result(probes, "predict").attrs["summary"]


def test_row_numbers_are_not_taken_for_entrez_ids(sequenced):
    old = sequenced[0].copy()
    old.var["entrez"] = np.random.default_rng(0).permutation(old.n_vars)
    with pytest.raises(ValueError, match="The new samples lack"):
        ec.tl.predict(anndata.AnnData(sequenced[1].X), train(old))


def test_ranks_take_single_samples_of_another_kind(sequenced):
    model, new = train(sequenced[0], recipe=[RankNormalizer()]), sequenced[1][:8, ::2]
    found = pd.concat(model.predict(np.log2(row + 0.5) + 3) for _, row in new.to_df().iterrows())
    assert found["winner"].tolist() == new.obs["group"].tolist()
    assert found["call"].count() >= 7


def test_a_small_model_goes_to_a_panel_of_counts_or_of_ct_values(sequenced):
    old, new = sequenced
    steady = old.to_df().loc[:, old.var["marker_of"].isna()].min().nlargest(4).index.tolist()
    plain = train(old, n_genes=12)
    with pytest.raises(ValueError, match=r"train with recipe=\[ec\.models\.ReferenceGeneNormalizer"):
        ec.tl.predict(new[:, [*plain.markers["gene"].unique(), *steady]], plain)
    model = train(old, n_genes=12, recipe=[ReferenceGeneNormalizer(steady)])
    panel = new[:, [*model.markers["gene"].unique(), *steady]].copy()
    np.testing.assert_allclose(model.predict(panel.to_df())["strength"], model.predict(new.to_df())["strength"])
    with pytest.raises(ValueError, match="half of its reference genes"):
        ec.tl.predict(panel[:, :-3], model)
    cycles = with_values(panel, 34 - np.log2(panel.X + 0.5) + np.random.default_rng(0).normal(0, 0.5, panel.n_vars))
    with pytest.raises(ValueError, match="CtValues"):
        ec.tl.predict(cycles, model)
    ec.pp.recipe(cycles, [CtValues()])
    assert tally(cycles, model, reference=cycles)[0] >= tally(panel, model)[0] - 0.05 > 0.75


def test_covariates_alone_need_no_gene_and_a_missing_one_is_named():
    old, new = simulated(90, 100)
    for adata in (old, new):
        adata.obs["age"] = np.random.default_rng(0).normal(50 + 30 * (adata.obs["group"] == "A"), 5)
    new.obs.loc[new.obs_names[0], "age"] = np.nan
    for n_genes, samples in ((0, anndata.AnnData(obs=new.obs)), (10, with_values(new, new.X + 5))):
        ec.tl.predict(
            samples, train(old, n_genes=n_genes, covariates=["age"]), reference=samples if n_genes else "auto"
        )
        assert ec.get.result(samples, "predict")["reason"].values[0] == "missing covariate"
        assert (samples.obs["predict"] == samples.obs["group"]).iloc[1:].all()


def test_prevalence_changes_the_probabilities_by_bayes_rule_and_no_call():
    old, new = simulated(90, 100, effect=0.6)
    model = train(old)
    plain, rare = (
        ec.get.result(ec.tl.predict(new, model, copy=True, prevalence=p), "predict") for p in (None, {"A": 0.1})
    )
    odds = plain["probability"].values * [0.1, 0.9] / old.obs["group"].value_counts(sort=False).to_numpy()
    np.testing.assert_allclose(rare["probability"], odds / odds.sum(axis=1, keepdims=True))
    np.testing.assert_array_equal(rare["reason"], plain["reason"])
    assert "unsure" in plain["reason"].values
    assert (
        "unsure" not in ec.get.result(ec.tl.predict(new, model, copy=True, min_strength=0), "predict")["reason"].values
    )
