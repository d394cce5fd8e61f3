from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import PCA

import exprclass as ec

BARE = {"n_blocks": 0, "n_random": 0, "train_sizes": ()}


@pytest.fixture
def adata():
    return ec.datasets.simulate(30, 60, n_markers=6, effect=1.0, missing=0.02, rng=2)


def run(adata, n_genes=10, **options):
    options = {"n_resamples": 12, "rng": 0} | options
    return ec.get.result(ec.tl.stability(adata, "group", n_genes, copy=True, **options), "stability")


def plain_ranking(table, first):
    return table.assign(first=first).corr()["first"][table.columns].abs().sort_values(ascending=False).index


def plain_calls(table, rows, first, genes, cutoff=None):
    """True for the first class."""
    drawn = table.iloc[rows]
    means = {"near": drawn[first[rows]].mean(), "far": drawn[~first[rows]].mean()}
    r = table[genes].T.assign(**means).corr().loc[table.index]
    near, far = r["near"], r["far"]
    return (near > (far if cutoff is None else cutoff)).to_numpy()


@pytest.mark.parametrize(
    "options", [{}, {"bootstrap": True}, {"good": "B", "cutoff": 0.9}, {"train": "train"}], ids=lambda o: "-".join(o)
)
def test_every_figure_equals_a_pandas_loop_over_the_stored_draws(adata, options):
    own = adata.var_names[5:14]
    result = run(adata, **BARE | {"n_blocks": 3}, genes=own, interval=0.5, **options)
    table, first = adata.to_df().astype(float), (adata.obs["group"] == options.get("good", "A")).to_numpy()
    pool = adata.obs["train"].to_numpy() if "train" in options else np.ones(adata.n_obs, dtype=bool)
    ranks, calls, accuracy = [], [], []
    for weights in result["weight"].values:
        rows = np.repeat(np.arange(adata.n_obs), weights)
        order = plain_ranking(table.iloc[rows].reset_index(drop=True), first[rows])
        lists = [order[:10], order[10:20], order[20:30], own]
        by_list = [plain_calls(table, rows, first, genes, options.get("cutoff")) for genes in lists]
        ranks.append(order.get_indexer(adata.var_names) + 1)
        calls.append(np.where(weights == 0, by_list[0], np.nan))
        accuracy.append([(called == first)[pool & (weights == 0)].mean() for called in by_list])
    ranks, share, accuracy = np.array(ranks), pd.DataFrame(calls).mean(), np.array(accuracy)

    assert not result["weight"].values[:, ~pool].any()
    np.testing.assert_allclose(result["frequency"], (ranks <= 10).mean(axis=0))
    limits = np.quantile(ranks, [0.25, 0.5, 0.75], axis=0, method="inverted_cdf")
    np.testing.assert_array_equal([result[f"rank_{name}"] for name in ("lower", "median", "upper")], limits)
    assert result["overlap"] == pytest.approx(np.mean([(a & b).sum() for a, b in combinations(ranks <= 10, 2)]))
    np.testing.assert_allclose(result["call_share"][:, 0], share)
    np.testing.assert_allclose(result["flip_rate"], np.minimum(share, 1 - share))
    np.testing.assert_allclose(result["accuracy"], accuracy[:, 0])
    np.testing.assert_allclose(result["block_accuracy"], accuracy[:, :3].mean(axis=0))
    assert result["signature_accuracy"] == pytest.approx(accuracy[:, 3].mean())
    assert (result["gene_rank"] == plain_ranking(table[pool], first[pool]).get_indexer(adata.var_names) + 1).all()


@pytest.mark.parametrize("step", [ec.models.VariationFilter(min_fold=1, min_delta=2.3), ec.models.Standardize()])
def test_the_recipe_is_fitted_again_in_each_draw(adata, step):
    result, first = run(adata, recipe=[step], **BARE), (adata.obs["group"] == "A").to_numpy()
    chosen, accuracy = [], []
    for drawn in result["weight"].values > 0:
        table = clone(step).set_output(transform="pandas").fit(adata.to_df()[drawn]).transform(adata.to_df())
        genes = plain_ranking(table[drawn], first[drawn])[:10]
        chosen.append(adata.var_names.isin(genes))
        accuracy.append((plain_calls(table, np.flatnonzero(drawn), first, genes) == first)[~drawn].mean())
    np.testing.assert_allclose(result["frequency"], np.mean(chosen, axis=0))
    np.testing.assert_allclose(result["accuracy"], accuracy)


def test_draws_keep_the_class_shares_and_whole_patients():
    adata = ec.datasets.simulate(40, 50, proportions=[0.75, 0.25])
    weights = run(adata, train_size=20, **BARE)["weight"].values
    assert (weights @ pd.get_dummies(adata.obs["group"]).to_numpy() == [15, 5]).all()
    assert len(np.unique(weights, axis=0)) == len(weights)
    adata.obs["patient"] = np.arange(40) // 2
    weights = run(adata, cv_groups="patient", n_random=5)["weight"].values
    assert (weights[:, ::2] == weights[:, 1::2]).all()
    assert (weights.sum(axis=1) == 32).all()


def test_noise_has_chance_accuracy_and_its_lists_overlap_only_through_shared_samples():
    result = run(ec.datasets.simulate(80, 1000, effect=0), 30, n_resamples=100, n_random=40, train_sizes=[40, 64])
    assert abs(result["accuracy"].mean() - 0.5) < 0.12
    assert abs(result["random_accuracy"].mean() - 0.5) < 0.03
    assert result["overlap_by_chance"] == 0.9
    assert result["disjoint_overlap"].sel(train_size=40) < 2 < result["overlap_by_size"].sel(train_size=40)
    assert np.isnan(result["disjoint_overlap"].sel(train_size=64))
    assert result["overlap_by_size"].sel(train_size=64) == pytest.approx(result["overlap"].item(), abs=1.5)


def test_a_few_true_markers_are_stable_and_special():
    adata = ec.datasets.simulate(60, 1000, n_markers=5, effect=3)
    ec.tl.stability(adata, "group", 10, n_resamples=50, n_random=39, n_blocks=3, rng=0)
    result = ec.get.result(adata, "stability")
    assert ((adata.var["stability"] > 0.9) == adata.var["marker_of"].notna()).all()
    assert result["p_random"] == 1 / 40
    assert result["block_accuracy"][0] > 0.95 > 0.75 > result["block_accuracy"][1:].max()


def test_tied_genes_rank_in_their_own_order(adata):
    adata.X[:, [7, 3, 20]] = (adata.obs["group"] == "A").to_numpy()[:, None] * [1, -1, 2]
    assert run(adata, **BARE, fixed_genes=True)["rank_upper"][[3, 7, 20]].values.tolist() == [1, 2, 3]


def test_threads_blocks_and_sparse_storage_change_nothing(adata, monkeypatch):
    expected = run(adata, n_random=30, n_jobs=1)
    monkeypatch.setattr("exprclass._core.kernel.sums.Kernel.block_rows", 20)
    adata.X = sparse.csr_matrix(adata.X)
    xr.testing.assert_allclose(run(adata, n_random=30, n_jobs=2), expected)


def test_the_result_survives_a_file_and_masked_genes_have_no_frequency(adata, tmp_path):
    ec.tl.stability(adata, "group", 10, n_resamples=10, n_random=5, mask_var=np.arange(60) >= 5, rng=0)
    ec.write(adata, tmp_path / "a.h5ad")
    stored = ec.get.result(ec.read(tmp_path / "a.h5ad"), "stability")
    xr.testing.assert_equal(stored, ec.get.result(adata, "stability"))
    assert adata.var["stability"].isna().tolist() == [True] * 5 + [False] * 55
    assert stored.sizes["block"] == 5


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"n_genes": 61}, ValueError, "there are 60"),
        ({"train_size": 30}, ValueError, "leaves nothing out"),
        ({"train_size": 3}, ValueError, "fewer than 2 of a class"),
        ({"train_size": 1.5}, ValueError, "from 0 to 1"),
        ({"cutoff": 0.4}, ValueError, "Say with good="),
        ({"genes": ["nope", "nor"]}, KeyError, "'nope', 'nor'"),
        ({"protocol": "eindor"}, ValueError, "eindor2005"),
        ({"recipe": [ec.models.Imputer(), PCA(12)]}, ValueError, "new features"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(adata, options, error, message):
    with pytest.raises(error, match=message):
        ec.tl.stability(adata, "group", **{"n_genes": 10} | options)
    assert "stability" not in adata.uns


def test_ein_dors_lists_share_half_their_genes_and_all_blocks_predict_alike(studies):
    adata = studies.vantveer()
    options = {"train": "train", "mask_obs": "eindor", "mask_var": "significant", "n_random": 0, "train_sizes": ()}
    ec.tl.stability(adata, "outcome", protocol="eindor2005", n_resamples=300, rng=0, **options)
    result = ec.get.result(adata, "stability")
    assert (result.attrs["train_size"], result.attrs["n_drawn_from"]) == (77, 96)
    assert result["overlap"] == pytest.approx(34, abs=1.5)
    assert (result["resubstitution_errors"].min(), result["resubstitution_errors"].max()) == (19, 27)
    assert (result["block_accuracy"] < result["resubstitution_accuracy"]).all()
    assert "optimistic" in result.attrs["summary"]
