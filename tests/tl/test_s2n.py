from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import exprclass as ec
from exprclass._core.testing.permutations import Permutations
from tests import loops


def run(adata, **options):
    return ec.get.result(ec.tl.s2n(adata, "group", copy=True, **options), "s2n")


@pytest.mark.parametrize("kind", loops.KINDS)
@pytest.mark.parametrize("statistic", ["s2n", "t", "correlation"])
@pytest.mark.parametrize("sizes", [(8, 6), (5, 4, 6)])
def test_scores_equal_a_plain_loop(kind, statistic, sizes):
    adata = loops.awkward(kind, sizes)
    result = run(adata, statistic=statistic)
    for group in result["group"].values:
        expected = loops.scores(adata.X, (adata.obs["group"] == group).to_numpy(), statistic=statistic)
        np.testing.assert_allclose(result["score"].sel(group=group), expected, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("kind", ["plain", "missing", "clipped"])
@pytest.mark.parametrize("center", ["mean", "median"])
@pytest.mark.parametrize("floor", [{}, {"min_sd": 90.0}, {"min_relative_sd": 0.9}])
def test_median_and_floors_equal_a_plain_loop(kind, center, floor):
    adata = loops.awkward(kind)
    expected = loops.scores(adata.X, (adata.obs["group"] == "A").to_numpy(), center=getattr(np, center), **floor)
    np.testing.assert_allclose(run(adata, center=center, **floor)["score"].sel(group="A"), expected, atol=1e-9)


def test_a_gene_that_is_constant_within_classes_ranks_first():
    adata = loops.awkward("plain")
    adata.X[:, 7] = np.where(adata.obs["group"] == "B", 0.3, 0.1)
    score = run(adata)["score"].sel(group="B")
    assert np.isfinite(score).all()
    assert score.idxmax() == "g7"
    assert score.sel(gene=["g0", "g1"]).values.tolist() == [0, 0]


@pytest.mark.parametrize("kind", ["missing", "clipped", "float32"])
def test_exact_p_values_equal_an_enumeration(kind):
    adata = loops.awkward(kind, sizes=(5, 3), n_genes=25)
    result = run(adata, n_perms=56).sel(group="A")
    null = np.abs([loops.scores(adata.X, np.isin(range(8), chosen)) for chosen in combinations(range(8), 5)])
    observed = np.abs(loops.scores(adata.X, (adata.obs["group"] == "A").to_numpy()))
    bar = observed * (1 - 1e-6) - 1e-12
    assert result.attrs["exact"]
    np.testing.assert_allclose(result["p_value"], (null >= bar).mean(axis=0))
    pooled = [(null >= each).mean() for each in bar]
    np.testing.assert_allclose(result["fdr"], np.maximum(stats.false_discovery_control(pooled), result["p_value"]))
    order = np.argsort(-observed)
    steps = [(null[:, order[place:]].max(axis=1) >= bar[gene]).mean() for place, gene in enumerate(order)]
    np.testing.assert_allclose(result["fwer"][order], np.maximum.accumulate(steps))


def test_p_values_on_golubs_clipped_values_equal_a_loop():
    adata = ec.datasets.golub_initial()
    ec.pp.recipe(adata, "golub1999")
    adata = adata[:, np.argsort((adata.X > 2).sum(axis=0))[:25]].copy()
    ec.tl.s2n(adata, "diagnosis", n_perms=60, rng=3)
    labels = adata.obs["diagnosis"].cat.codes.to_numpy()
    observed = np.abs(loops.scores(adata.X, labels == 0))
    null = np.abs([loops.scores(adata.X, row == 0) for row in Permutations(labels, 60, 3)[slice(0, 60)]])
    assert np.isclose(null, observed).mean() > 0.1
    expected = ((null >= observed * (1 - 1e-9)).sum(axis=0) + 1) / 61
    np.testing.assert_allclose(ec.get.result(adata, "s2n")["p_value"][:, 0], expected)


def test_maxt_equals_multtest(rscript, tmp_path):
    adata = loops.awkward("plain", sizes=(6, 5))[:, 2:].copy()
    np.savetxt(tmp_path / "x", np.c_[adata.obs["group"].cat.codes, adata.X].T)
    code = """x <- as.matrix(read.table(commandArgs(TRUE)[1]))
        invisible(capture.output(r <- mt.maxT(x[-1, ], x[1, ], B = 0)))
        cat(unlist(r[order(r$index), c("rawp", "adjp")]))"""
    expected = np.array(rscript(code, tmp_path / "x", packages=["multtest"]).split(), float).reshape(2, -1)
    result = run(adata, statistic="t", n_perms=1000).sel(group="A")
    np.testing.assert_allclose([result["p_value"], result["fwer"]], expected, atol=1e-6)


def test_scores_equal_genepatterns(public_data):
    folder = public_data / "reference"
    values = pd.read_csv(folder / "all_aml_train.gct", sep="\t", skiprows=2, index_col=0).iloc[:, 1:].T
    reference = pd.read_csv(folder / "cms_outfile.odf", sep="\t", skiprows=21, header=None, index_col=1)
    result = run(loops.annotated(values.to_numpy(), ["ALL"] * 27 + ["AML"] * 11))
    assert len(reference) == 7129
    for name, group, column in [("score", "ALL", 3), ("mean", "ALL", 13), ("sd", "AML", 16)]:
        np.testing.assert_allclose(result[name].sel(group=group), reference.loc[values.columns, column], atol=1e-6)


def test_the_seed_alone_decides_the_result():
    adata = ec.datasets.simulate(20, 9000)
    one, two, other = (run(adata, n_perms=300, rng=rng, n_jobs=n_jobs) for rng, n_jobs in [(1, 1), (1, 3), (2, 1)])
    xr.testing.assert_identical(one, two)
    assert not one["p_value"].equals(other["p_value"])


def test_strata_keep_a_batch_effect_from_passing_as_a_class():
    batch = np.repeat([0, 1], 20)
    x = np.random.default_rng(0).normal(size=(40, 200)) + 3 * batch[:, None]
    adata = loops.annotated(x, np.repeat(list("ABAB"), [17, 3, 3, 17]))
    adata.obs["batch"] = batch
    assert (run(adata, n_perms=200, rng=0, strata=None, recipe=ec.Recipe())["p_value"] < 0.05).mean() > 0.9
    assert (run(adata, n_perms=200, rng=0, strata="batch")["p_value"] < 0.05).mean() < 0.1


def test_masks_and_groups_equal_subsetting():
    adata = loops.awkward("plain", (5, 4, 6))
    genes = np.arange(40) % 2 == 0
    masked = run(adata, groups=["C", "A"], mask_var=genes)["score"]
    assert masked["group"].values.tolist() == ["C", "A"]
    assert masked[~genes].isnull().all()
    subset = run(adata[adata.obs["group"] != "B", genes])["score"]
    xr.testing.assert_allclose(masked[genes].sel(group=["A", "C"]), subset)


def test_scanpy_reads_the_result():
    sc = pytest.importorskip("scanpy")
    adata = ec.datasets.golub_initial()
    ec.pp.recipe(adata, "golub1999")
    ec.tl.s2n(adata, "diagnosis", n_perms=50, rng=0)
    table = sc.get.rank_genes_groups_df(adata, "AML", key="s2n")
    ours = ec.get.markers(adata, groups="AML")
    assert table["names"].tolist() == ours["gene"].tolist()
    np.testing.assert_allclose(table["pvals_adj"], ours["fdr"])
    means = adata.to_df()[table["names"][0]].groupby(adata.obs["diagnosis"], observed=True).mean()
    assert table["logfoldchanges"][0] == pytest.approx((means["AML"] - means["ALL"]) * np.log2(10))
    assert sc.pl.rank_genes_groups(adata, key="s2n", n_genes=3, show=False)
    for plot in (sc.pl.rank_genes_groups_heatmap, sc.pl.rank_genes_groups_dotplot):
        assert plot(adata, key="s2n", n_genes=3, dendrogram=False, show=False)


def test_the_fdr_has_the_power_of_a_t_test_with_few_permutations():
    adata = ec.datasets.simulate(40, 6000, n_markers=25, effect=1.5)
    first = (adata.obs["group"] == "A").to_numpy()
    by_t = stats.false_discovery_control(stats.ttest_ind(adata.X[first], adata.X[~first]).pvalue) <= 0.05
    found = run(adata, n_perms=300, rng=0)["fdr"].values[:, 0] <= 0.05
    assert by_t.sum() > 25
    assert (found != by_t).sum() <= 4


def test_genes_that_follow_the_strata_are_no_discoveries():
    batch = np.repeat([0, 1], 20)
    x = np.random.default_rng(0).normal(size=(40, 300))
    x[:, :5] += 6 * batch[:, None]
    adata = loops.annotated(x, np.repeat(list("ABAB"), [17, 3, 3, 17]))
    adata.obs["batch"] = batch
    assert (run(adata, n_perms=200, rng=0)["fdr"] > 0.05).all()


class TestFoldChanges:
    @pytest.fixture
    def linear(self):
        """Intensities in which the first gene is exactly 8 times as high in B."""
        half = 2 ** ec.datasets.simulate(10, 200, effect=0).X * 10
        x = np.vstack([half, half * np.r_[8, np.ones(199)]])
        return loops.annotated(x, np.repeat(["A", "B"], 10))

    def fold_change(self, adata):
        ec.tl.s2n(adata, "group")
        ours = ec.get.markers(adata, groups="B").set_index("gene").loc["g0", "log_fold_change"]
        np.testing.assert_equal(adata.uns["s2n"]["logfoldchanges"]["B"][0], ours)
        return ours

    def test_of_linear_values_and_of_logs_that_came_as_such(self, linear):
        assert self.fold_change(linear) == pytest.approx(3)
        assert self.fold_change(loops.annotated(np.log2(linear.X), linear.obs["group"].values)) == pytest.approx(3)

    @pytest.mark.parametrize("base", [2, 10])
    def test_after_our_log(self, linear, base):
        ec.pp.log(linear, base=base)
        assert self.fold_change(linear) == pytest.approx(3)

    def test_after_scanpys_log_but_not_after_its_z_scores(self, linear):
        scanpy = pytest.importorskip("scanpy")
        scanpy.pp.log1p(linear)
        assert self.fold_change(linear) == pytest.approx(3, abs=0.01)
        scanpy.pp.scale(linear)
        assert np.isnan(self.fold_change(linear))
