import anndata
import numpy as np
import pandas as pd
import pytest

import exprclass as ec


@pytest.fixture
def adata():
    return ec.datasets.simulate(36, 150, effect=1.0, missing=0.02, rng=3)


@pytest.fixture(scope="module")
def vantveer(studies):
    return studies.vantveer()


def run(adata, groupby="group", **options):
    done = ec.tl.signature(adata, groupby, **{"n_perms": 0, "rng": 0, "recipe": ec.Recipe()} | options, copy=True)
    return done, ec.get.result(done, "signature")


def n_wrong(done, role):
    return ec.get.performance(done, "signature").loc[role, "n_wrong"]


@pytest.mark.parametrize("options", [{}, {"sensitivity": 0.9}, {"n_genes": "auto"}], ids=str)
def test_a_samples_own_outcome_has_no_say_in_its_score_cutoff_or_size(adata, options):
    options = {"good": "A", "n_genes": 20} | options
    before = run(adata, **options)[1]
    adata.obs.loc[adata.obs_names[4], "group"] = "B" if adata.obs["group"].iloc[4] == "A" else "A"
    after = run(adata, **options)[1]
    for name in ("score", "cutoff", "signature_size"):
        assert after[name][4].item() == pytest.approx(before[name][4].item(), abs=1e-9)
    assert not np.allclose(after["score"], before["score"])


def test_the_template_is_the_mean_of_the_good_class_wherever_that_stands(adata):
    done, result = run(adata, good="B", n_genes=20, train="train")
    table, train = ec.get.markers(done, "signature"), adata.obs["train"].to_numpy()
    template = adata.to_df()[train & (adata.obs["group"] == "B")].mean()[table["gene"]]
    np.testing.assert_allclose(table["template"], template, rtol=1e-6)
    np.testing.assert_allclose(result["score"][~train], adata.to_df()[~train].corrwith(template, axis=1), rtol=1e-5)
    assert ((done.obs["signature"] == "B") == (result["score"] > result["cutoff"]).values).all()
    assert ((table["group"] == "B") == (table["weight"] > 0)).all()
    assert done.obs["signature"].dtype == adata.obs["group"].dtype


@pytest.mark.parametrize(
    ("names", "good"), [([True, False], False), ([1, 0], 0), ([1.0, 0.0], 0), (["Bad", "Good"], None)]
)
def test_outcomes_may_be_booleans_numbers_or_called_good(adata, names, good):
    expected = run(adata, good="B", n_genes=20)[1]["score"]
    adata.obs["outcome"] = np.where(adata.obs["group"] == "A", *names)
    np.testing.assert_allclose(run(adata, "outcome", good=good, n_genes=20)[1]["score"], expected)


def test_predict_gives_the_held_out_scores_from_a_saved_model(adata, tmp_path):
    done, result = run(adata, good="B", n_genes=[10, 20], train="train")
    ec.write(ec.get.model(done, "signature"), tmp_path / "model.h5ad")
    new = adata[~adata.obs["train"], ::-1].copy()
    # Only tl.predict asks whether a sample resembles the class that wins.
    ec.tl.predict(new, ec.read(tmp_path / "model.h5ad"), skip_checks="similarity")
    np.testing.assert_allclose(ec.get.result(new, "predict")["score"], result["score"].sel(sample=new.obs_names))
    assert new.obs["predict"].tolist() == done.obs["signature"][new.obs_names].tolist()


def test_scores_near_the_cutoff_get_no_call_on_request(adata):
    done, result = run(adata, good="A", n_genes=20, cutoff=0.8, min_strength=0.05)
    near = abs(result["score"].values - 0.8) < 0.05
    assert 0 < near.sum() < len(near)
    assert (done.obs["signature"].isna() == near).all()


def test_the_sensitivity_asked_for_holds_on_new_samples():
    adata = ec.datasets.simulate(700, 600, effect=0.5)
    done, _ = run(
        adata,
        good="A",
        n_genes=30,
        sensitivity=0.9,
        train=np.arange(700) % 5 == 0,
        cv=3,
        recipe=ec.models.Standardize(),
    )
    new_poor = done.obs.query("signature_role == 'held_out' and group == 'B'")
    assert (new_poor["signature"] == "B").mean() == pytest.approx(0.9, abs=0.07)


def test_the_papers_protocol_flatters_noise_and_says_so():
    noise = ec.datasets.simulate(40, 1000, effect=0)
    noise.X -= noise.X.mean(axis=0)
    nested, _ = run(noise, good="A", n_genes=30)
    flattered, result = run(noise, good="A", n_genes=30, protocol="vantveer2002", n_perms=30)
    assert n_wrong(nested, "cv") >= 12
    assert n_wrong(flattered, "resubstitution") <= 2
    assert set(flattered.obs["signature_role"]) == {"resubstitution"}
    assert "optimistic" in result.attrs["summary"]
    assert "Cross-validated" not in result.attrs["summary"]
    assert result["p_value"] > 0.05


def test_the_papers_protocol_leaves_a_sample_out_of_the_template_only(adata):
    done, result = run(adata, good="A", n_genes=15, protocol="vantveer2002")
    table, good = adata.to_df().astype(float), adata.obs["group"] == "A"
    table = table[table.corrwith(good.astype(float)).abs().nlargest(15).index]
    expected = pd.Series({name: row.corr(table[good & (good.index != name)].mean()) for name, row in table.iterrows()})
    np.testing.assert_allclose(result["score"], expected, rtol=1e-6)
    assert n_wrong(done, "resubstitution") == min(((expected > cut) != good).sum() for cut in expected)
    assert (result["cutoff"] == ec.get.model(done, "signature").estimator.cutoff_).all()


def test_a_real_signal_gets_a_verdict_by_default():
    result = run(ec.datasets.simulate(30, 200), good="A", n_genes=30, n_perms="auto")[1]
    assert result["p_value"] == pytest.approx(1 / 101)


def test_log_intensities_are_centred_so_that_it_does_not_matter_which_class_is_good(adata):
    by_hand = run(adata, good="A", n_genes=20, recipe=[ec.models.Standardize()])[1]
    np.testing.assert_allclose(run(adata, good="A", n_genes=20, recipe=None)[1]["score"], by_hand["score"])
    aucs = [ec.get.performance(run(adata, good=good, n_genes=20, recipe=None)[0])["auc"]["cv"] for good in "AB"]
    assert aucs[0] == pytest.approx(aucs[1], abs=0.02)


def test_the_inner_loop_leaves_a_whole_patient_out():
    adata = anndata.concat([ec.datasets.simulate(16, 120, effect=0.7, rng=2)] * 3, index_unique="-")
    adata.obs["patient"] = np.tile(np.arange(16), 3)
    adata.X += np.random.default_rng(0).normal(0, 0.2, adata.shape).astype(adata.X.dtype)
    x, y, patient = np.asarray(adata.X, float), adata.obs["group"].to_numpy(str), adata.obs["patient"].to_numpy()
    scores = np.empty(48)
    for own in patient == np.arange(16)[:, None]:
        scores[own] = ec.models.CorrelationTemplate(10, cutoff=0).fit(x[~own], y[~own]).score_samples(x[own])
    done, _ = run(adata, good="A", n_genes=10, sensitivity=0.9, cv_groups="patient", cv=4)
    cutoff = ec.get.model(done, "signature").estimator.cutoff_
    assert (scores[y == "B"] <= cutoff).sum() == np.ceil(0.9 * (y == "B").sum())


def test_without_cross_validation_only_held_out_samples_are_called(adata):
    expected = run(adata, good="B", train="train")[1]["score"].where(~adata.obs["train"].to_numpy())
    np.testing.assert_allclose(run(adata, good="B", train="train", cv=None)[1]["score"], expected)


@pytest.mark.parametrize("tool", [ec.tl.signature, ec.tl.stability])
def test_genes_picked_from_a_ranking_of_the_same_samples_are_refused(adata, tool):
    ec.tl.s2n(adata, "group")
    options = {"good": "A", "n_genes": 10, "mask_var": adata.var["s2n"].rank(ascending=False) <= 20, "copy": True}
    with pytest.raises(ValueError, match="allow_leak=True"):
        tool(adata, "group", **options)
    assert "optimistic" in ec.get.result(tool(adata, "group", allow_leak=True, **options), tool.__name__).attrs["note"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"good": None}, "Say with good=.*'A' or 'B'"),
        ({"good": "a"}, "Did you mean 'A'"),
        ({"cutoff": 0.4, "sensitivity": 0.9}, "not both"),
        ({"sensitivity": 90}, "from 0 to 1"),
        ({"cutoff": 4}, "from -1 to 1"),
        ({"n_genes": 1}, "at least 2"),
        ({"n_genes": []}, "n_genes must be"),
        ({"n_genes": 151}, "there are 150"),
        ({"protocol": "vantveer2002", "cv": 5}, "always leaves one sample out"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(adata, options, message):
    with pytest.raises(ValueError, match=message):
        ec.tl.signature(adata, "group", **{"good": "A"} | options)
    assert "signature" not in adata.uns


def test_three_classes_are_refused_until_two_are_chosen():
    adata = ec.datasets.simulate(30, 100, n_classes=3)
    with pytest.raises(ValueError, match="has 3"):
        run(adata, good="C")
    assert set(run(adata, good="C", groups=["A", "C"])[0].obs["signature"].dropna()) == {"A", "C"}


def test_vant_veers_83_percent_needs_her_protocol_and_her_genes(vantveer, studies):
    published = vantveer.var_names.isin(studies.gene70().genes)
    done, _ = run(vantveer, "outcome", train="train", mask_var=published, protocol="vantveer2002")
    assert n_wrong(done, "resubstitution") == 78 - 65


def test_with_genes_chosen_in_each_fold_no_cutoff_gets_more_than_54_of_78(vantveer):
    done, result = run(vantveer, "outcome", train="train", mask_var="significant", cutoff=0.4)
    train = vantveer.obs["train"].to_numpy()
    scores, good = result["score"].values[train], (vantveer.obs["outcome"] == "good").to_numpy()[train]
    assert max(((scores > cut) == good).sum() for cut in scores) == 54
    assert n_wrong(done, "held_out") == 2


def test_the_optimistic_protocol_permutes_the_class_as_a_covariate_too():
    adata = ec.datasets.simulate(12, 60, effect=0, n_batches=2)
    adata.obs["group"] = ["A"] * 6 + ["B"] * 6
    adata.obs["batch"] = ["x", "y"] * 6
    # Only two samples can swap their labels, so the one permutation is known.
    adata.obs["stratum"] = np.arange(12) % 11
    swapped = adata.copy()
    swapped.obs["group"] = ["B", *"AAAAABBBBB", "A"]
    recipe = [ec.models.ComBat("batch", covariates="group")]
    options = {"good": "A", "n_genes": 10, "protocol": "vantveer2002", "recipe": recipe}
    strengths = np.sort(run(swapped, **options)[1]["strength"].values)
    for n_called in (3, 6, 9):
        _, result = run(adata, n_perms=5, strata="stratum", min_strength=strengths[-n_called], **options)
        assert result["permuted_call_rate"].values.tolist() == [n_called / 12]
