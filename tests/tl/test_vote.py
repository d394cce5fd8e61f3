import numpy as np
import pytest
import xarray as xr
from sklearn.model_selection import KFold

import exprclass as ec
from exprclass._core.testing.permutations import Permutations
from tests import loops


def run(adata, groupby="group", **options):
    return ec.get.result(ec.tl.vote(adata, groupby, copy=True, **{"n_perms": 0, "rng": 0, **options}), "vote")


def test_golubs_calls_are_reproduced(studies):
    adata = studies.golub()
    ec.tl.vote(adata, "diagnosis", train="train", recipe="golub1999", rng=0)
    table = ec.get.performance(adata, "vote")
    assert table.loc[["cv", "held_out"], ["n", "n_called", "n_wrong"]].values.tolist() == [[38, 36, 0], [34, 29, 0]]
    assert adata.obs_names[adata.obs["vote"].isna()].tolist() == ["12", "35", "54", "57", "60", "66", "67"]
    assert (adata.obs["vote_strength"] - adata.obs["published_strength"]).abs().mean() < 0.035
    assert table.loc["cv", "p_value"] < 0.01


def test_the_embedded_samples_give_golubs_calls():
    adata = ec.datasets.golub_initial()
    ec.tl.vote(adata, "diagnosis", recipe="golub1999", n_perms=0)
    assert (adata.obs["vote"] == adata.obs["diagnosis"]).sum() == adata.obs["vote"].notna().sum() == 36


@pytest.mark.parametrize("kind", loops.KINDS)
@pytest.mark.parametrize("cv", ["loo", KFold(4)])
def test_each_vote_equals_a_plain_loop(kind, cv):
    adata = loops.awkward(kind, (9, 8))
    result = run(adata, n_genes=10, cv=cv)
    x, first = adata.X.astype(float), (adata.obs["group"] == "A").to_numpy()
    for train, test in (KFold(17) if cv == "loo" else cv).split(x):
        for sample in test:
            cast = loops.votes(x[train], x[train], first[train], x[sample], 10)
            ours = dict(zip(result["voter"].values[sample, 0], result["votes"].values[sample, 0], strict=True))
            assert ours == pytest.approx({f"g{gene}": vote for gene, vote in cast.items()}, abs=1e-7, nan_ok=True)
            assert result["decision"][sample, 0] == pytest.approx(loops.margin(cast), abs=1e-7)


def test_golubs_recipe_is_refitted_in_each_fold_and_ranks_on_linear_values():
    adata = ec.datasets.golub_initial()[20:34, :150].copy()
    adata.obs["train"] = np.arange(14) != 3
    result = run(adata, "diagnosis", n_genes=10, recipe="golub1999", train="train")
    x, first = np.clip(adata.X, 100, 16000).astype(float), (adata.obs["diagnosis"] == "ALL").to_numpy()
    for sample in range(14):
        train = adata.obs["train"].to_numpy() & (np.arange(14) != sample)
        low, high = x[train].min(axis=0), x[train].max(axis=0)
        kept = x[:, (high / low > 5) & (high - low > 500)]
        cast = loops.votes(kept[train], np.log10(kept[train]), first[train], np.log10(kept[sample]), 10)
        assert result["decision"][sample, 0] == pytest.approx(loops.margin(cast))
    assert result["role"].values.tolist() == ["cv"] * 3 + ["held_out"] + ["cv"] * 10


def test_each_permutation_equals_a_validation_of_those_labels():
    adata = ec.datasets.golub_initial()[:, :600].copy()
    result = run(adata, "diagnosis", recipe="golub1999", n_perms=20)
    for number, labels in enumerate(Permutations(adata.obs["diagnosis"].cat.codes.to_numpy(), 20, 0)[slice(0, 20)]):
        adata.obs["shuffled"] = labels
        alone = run(adata, "shuffled", recipe="golub1999")
        assert result["permuted_call_rate"][number] == alone["call"].notnull().mean()
        assert result["permuted_accuracy"][number] == (alone["winner"] == labels).mean()


def test_the_labels_and_values_of_held_out_samples_teach_nothing():
    adata = ec.datasets.golub_initial()
    train = np.arange(38) % 4 > 0
    before = run(adata, "diagnosis", recipe="golub1999", train=train)
    adata.obs.loc[~train, "diagnosis"] = "AML"
    adata.X[0] *= 7
    xr.testing.assert_equal(
        before["decision"][1:], run(adata, "diagnosis", recipe="golub1999", train=train)["decision"][1:]
    )


def noise_sets():
    golub = ec.datasets.golub_initial()[:, :1000].copy()
    ec.pp.recipe(golub, "golub1999")
    for seed in range(90):
        rng = np.random.default_rng(seed)
        x = golub.X if seed % 3 == 0 else rng.normal(size=(38, 300))
        yield loops.annotated(x, rng.permutation(np.repeat(["A", "B"], (19, 19) if seed % 3 == 1 else (27, 11))))


def test_noise_is_not_predicted():
    rows = []
    for seed, adata in enumerate(noise_sets()):
        ec.tl.vote(adata, "group", n_perms=39, rng=seed)
        rows.append(ec.get.performance(adata, "vote").loc["cv", ["balanced_accuracy", "p_value"]].to_numpy(float))
    accuracy, p_value = np.transpose(rows)
    assert accuracy.mean() < 0.5 + 2 * accuracy.std() / np.sqrt(len(rows))
    assert (p_value <= 0.05).mean() <= 0.1


def test_halving_a_samples_depth_keeps_its_call():
    adata = ec.datasets.simulate(counts=True)
    held_out = ~adata.obs["train"].to_numpy()
    before = run(adata, recipe="counts", train="train")
    adata.X[held_out] = np.random.default_rng(0).binomial(adata.X[held_out].astype(int), 0.5)
    assert before["call"][held_out].notnull().mean() > 0.8
    xr.testing.assert_equal(before["call"], run(adata, recipe="counts", train="train")["call"])


def test_depth_does_not_pass_for_a_class():
    accuracy = []
    for seed in range(10):
        adata = ec.datasets.simulate(40, 2000, counts=True, effect=0, rng=seed)
        shallow = (adata.obs["group"] == "A").to_numpy()
        adata.X[shallow] = np.random.default_rng(seed).binomial(adata.X[shallow].astype(int), 0.5)
        result = run(adata, recipe="counts")
        accuracy.append((result["winner"] == result["truth"]).mean())
    assert np.mean(accuracy) < 0.58


def test_masked_and_unlabelled_samples_get_their_roles():
    adata = ec.datasets.simulate(30, n_classes=3)
    unlabelled = adata.obs_names[adata.obs["group"] == "A"][0]
    adata.obs.loc[unlabelled, "group"] = np.nan
    result = run(adata, groups=["A", "B"])
    outside = result.isel(sample=(adata.obs["group"] == "C").to_numpy())
    assert set(outside["role"].values) == {"excluded"}
    assert outside["strength"].isnull().all()
    assert result.sel(sample=unlabelled)[["role", "call"]].to_dataarray().values.tolist() == ["held_out", "A"]


def test_a_sample_without_values_gets_no_call():
    adata = ec.datasets.simulate()
    adata.X[5] = np.nan
    sample = run(adata).isel(sample=5)
    assert sample["call"].isnull()
    assert sample["reason"] == "no evidence"


def test_threads_do_not_change_the_verdict():
    adata = ec.datasets.simulate(30, effect=0.4)
    xr.testing.assert_identical(run(adata, n_perms=50, n_jobs=1), run(adata, n_perms=50, n_jobs=3))
