"""Each scale gets its treatment by default, and the result is that of the plain computation."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse, stats
from sklearn.metrics import adjusted_rand_score

import exprclass as ec
from exprclass._store.reading.expression import labelled
from exprclass.tl._guards.level import without_level
from tests.benchmarks.traps_scale import FORMS, N_MARKERS, UNCLEAR, in_form, reads


def markers(adata, **options):
    result = ec.get.result(ec.tl.s2n(adata, "group", n_perms=200, rng=0, copy=True, **options), "s2n")
    return np.flatnonzero(result["fwer"].min("group") <= 0.05)


def scores(adata, **options):
    return ec.tl.s2n(adata, "group", n_perms=0, copy=True, **options).var["s2n"]


def summary(adata, key):
    return ec.get.result(adata, key).attrs["summary"]


@pytest.mark.parametrize("name", FORMS | UNCLEAR)
def test_depth_alone_makes_no_marker_and_hides_none(name):
    form = (FORMS | UNCLEAR)[name]
    assert len(markers(in_form(reads(0, depth=2), form))) <= 1
    found = markers(in_form(reads(0, signal=True, n_samples=60), form))
    # Where it is unclear how each gene follows the level, removing that takes some of the difference along.
    assert (found < N_MARKERS).sum() >= N_MARKERS * (0.25 if name in UNCLEAR else 0.9)
    assert (found >= N_MARKERS).sum() <= 1


def test_the_empty_recipe_takes_depth_for_a_difference():
    assert len(markers(reads(0, depth=2), recipe=ec.Recipe())) > 100


@pytest.mark.parametrize("recipe", [None, "counts"])
@pytest.mark.parametrize("form", [lambda x: x + 1, np.log1p, lambda x: np.log2(x + 1).round(4), sparse.csr_array])
def test_counts_in_another_form_give_the_scores_of_the_counts(form, recipe):
    adata = reads(1, signal=True)
    expected = scores(adata, recipe="counts")
    pd.testing.assert_series_equal(scores(in_form(adata, form), recipe=recipe), expected, atol=1e-3)


def test_a_model_keeps_its_treatment_in_a_file(tmp_path):
    adata = in_form(reads(1, signal=True, n_samples=40), np.log1p)
    ec.tl.vote(adata, "group", 10, train=np.arange(40) < 30, mask_var=np.arange(400) < 100, n_perms=0)
    assert "logs of counts that were never normalised" in summary(adata, "vote")
    ec.write(ec.get.model(adata, "vote"), tmp_path / "model.h5ad")
    new = ec.tl.predict(adata[30:31].copy(), ec.read(tmp_path / "model.h5ad"), key_added="new", copy=True)
    np.testing.assert_allclose(ec.get.result(new, "new")["decision"], ec.get.result(adata, "vote")["decision"][30:31])


def test_a_few_genes_that_take_the_reads_make_no_other_marker():
    assert markers(reads(0, n_genes=2000, depth=1, taken=0.3), recipe="counts").tolist() == list(range(1990, 2000))


def test_masked_genes_still_tell_the_depth():
    adata = reads(0, signal=True)
    raised = (np.arange(400) < N_MARKERS) & (np.arange(400) % 2 == 0)
    pd.testing.assert_series_equal(scores(adata, mask_var=raised), scores(adata).where(raised))


def test_the_filter_keeps_the_markers_of_a_small_class():
    adata = reads(0, n_samples=50)
    adata.X[:, :30] = (
        np.random.default_rng(0).poisson(np.where(np.arange(50) < 4, 25, 1)[:, None], (30, 50, 1))[..., 0].T
    )
    low = adata.var_names[(adata.X.mean(axis=0) < 3) & (np.arange(400) >= 30)]
    kept = ec.pp.recipe(adata, "counts", copy=True).var_names
    assert adata.var_names[:30].isin(kept).all()
    assert low.isin(kept).mean() < 0.02


def test_a_panel_of_counts_is_refused_with_advice_that_works():
    adata = reads(0, signal=True)[:, [0, 2, 4, 6, 8, 100, 101, 102]].copy()
    adata.X[:, 5:] = reads(0).X[:, 10:13]
    adata.X[0, 0] = 0
    with pytest.raises(ValueError, match=r"8 genes cannot tell.*ReferenceGeneNormalizer"):
        scores(adata)
    ec.tl.s2n(adata, "group", recipe=ec.models.ReferenceGeneNormalizer(adata.var_names[5:]))
    np.testing.assert_allclose(fold_changes(adata, "s2n")[1:5], 1, atol=0.4)
    assert "erase" in summary(ec.tl.s2n(adata, "group", recipe="counts", copy=True), "s2n")


def test_values_that_arrive_as_logs_are_not_logged_again():
    adata = ec.datasets.simulate()
    pd.testing.assert_series_equal(scores(adata, recipe="counts"), scores(adata))
    for step in (ec.pp.log, ec.pp.filter_low_counts, ec.pp.normalize_depth):
        np.testing.assert_array_equal(step(adata, copy=True).X, adata.X)
    logs = adata.X.copy()
    ec.pp.recipe(adata, ec.Recipe())
    ec.pp.log(adata, 2)
    np.testing.assert_allclose(adata.X, np.log2(logs))


def test_small_linear_values_are_logged_when_asked():
    ratios = np.random.default_rng(0).lognormal(0, 0.5, (20, 300))
    np.testing.assert_allclose(ec.pp.log(AnnData(ratios), 2, copy=True).X, np.log2(ratios))


@pytest.mark.parametrize("form", [lambda x: x, lambda x: np.log2(x + 1)])
def test_transcripts_are_summed_as_counts(form):
    counts = FORMS["estimated counts"](reads(0).X)
    adata = AnnData(form(counts), var=pd.DataFrame({"gene": np.arange(400) // 2}, np.arange(400).astype(str)))
    ec.pp.collapse_probes(adata, "gene")
    np.testing.assert_allclose(adata.X, form(counts[:, ::2] + counts[:, 1::2]), atol=0.02)


def test_a_few_estimated_transcripts_are_summed():
    adata = AnnData(
        np.array([[10.5, 30, 0, 7], [0, 8.25, 4, 9]]), var=pd.DataFrame({"gene": list("AAAB")}, list("wxyz"))
    )
    assert ec.pp.collapse_probes(adata, "gene", copy=True).X.tolist() == [[40.5, 7], [12.25, 9]]


@pytest.mark.parametrize("background", [0, 30])
def test_skewed_values_are_logged_before_clustering(background):
    rng = np.random.default_rng(0)
    adata = ec.datasets.simulate(40, 600, n_markers=60, effect=2)
    brightness = np.where(np.arange(600) < 120, 1, 2 ** rng.uniform(-6, 6, 600))
    adata.X = 2**adata.X * brightness + rng.normal(0, background, adata.shape)
    logged, plain = (ec.tl.kmeans(adata, 2, recipe=recipe, rng=0, copy=True) for recipe in (None, ec.Recipe()))
    assert adjusted_rand_score(adata.obs["group"], logged.obs["kmeans"]) == 1
    assert adjusted_rand_score(adata.obs["group"], plain.obs["kmeans"]) < 0.2


def test_a_template_on_log_intensities_is_that_on_standardised_genes():
    adata = ec.datasets.simulate()
    default, by_hand = (
        ec.get.result(
            ec.tl.signature(adata, "group", good="A", n_genes=20, n_perms=0, recipe=recipe, copy=True), "signature"
        )
        for recipe in (None, ec.models.Standardize())
    )
    np.testing.assert_allclose(default["decision"], by_hand["decision"])


def test_the_level_is_removed_only_where_it_follows_the_classes():
    adata = ec.datasets.simulate(effect=0)
    assert without_level(labelled(adata, "group")) is None
    shifted = adata.copy()
    shifted.X += 0.6 * (adata.obs[["group"]] == "B").to_numpy()
    np.testing.assert_allclose(without_level(labelled(shifted, "group")).x.dense() - 0.3, adata.X, atol=0.2)
    assert without_level(labelled(shifted, "group", recipe=ec.Recipe())) is None


def fold_changes(adata, key):
    entry = adata.uns[key]
    return pd.Series(entry["logfoldchanges"]["b"], entry["names"]["b"]).reindex(adata.var_names).to_numpy(float)


def log2_differences(logs, adata):
    return logs[adata.obs["group"] == "b"].mean(axis=0) - logs[adata.obs["group"] == "a"].mean(axis=0)


@pytest.mark.parametrize("base", [2, 10])
def test_scanpy_reads_our_log(base):
    sc = pytest.importorskip("scanpy")
    adata = reads(0, signal=True, lowest=7)
    ec.pp.normalize_depth(adata)
    expected = log2_differences(np.log2(adata.X), adata)
    ec.pp.log(adata, base, offset=1)
    sc.tl.rank_genes_groups(adata, "group", method="t-test")
    np.testing.assert_allclose(fold_changes(adata, "rank_genes_groups"), expected, atol=0.01)
    ec.pp.standardize(adata)
    assert "log1p" not in adata.uns


@pytest.mark.parametrize("layer", [None, "logs"])
@pytest.mark.parametrize("base", [None, 2])
def test_we_read_scanpys_log(base, layer):
    sc = pytest.importorskip("scanpy")
    adata = reads(0, signal=True)
    sc.pp.normalize_total(adata)
    expected = log2_differences(np.log2(adata.X + 1), adata)
    adata.layers["logs"] = adata.X.copy()
    sc.pp.log1p(adata, base=base, layer=layer)
    if "log1p" not in adata.uns:
        # scanpy 1.13 keeps no record of a log in a layer, so its base is unknown.
        expected = log2_differences(adata.layers[layer], adata)
    ec.tl.s2n(adata, "group", layer=layer)
    np.testing.assert_allclose(fold_changes(adata, "s2n"), expected, atol=1e-6)


@pytest.mark.parametrize("then", ["scale", "log1p"])
def test_there_is_no_fold_change_once_scanpy_has_changed_our_logs(then):
    sc = pytest.importorskip("scanpy")
    adata = ec.pp.recipe(reads(0, signal=True), "counts", copy=True)
    np.testing.assert_allclose(
        fold_changes(ec.tl.s2n(adata, "group", copy=True), "s2n"), log2_differences(adata.X, adata), atol=1e-6
    )
    getattr(sc.pp, then)(adata)
    ec.tl.s2n(adata, "group")
    assert np.isnan(fold_changes(adata, "s2n")).all()


@pytest.mark.parametrize("base", [None, 2])
def test_counts_that_were_put_back_and_logged_by_scanpy_are_normalised_again(base):
    sc = pytest.importorskip("scanpy")
    adata = reads(0, signal=True, lowest=5)
    counts = adata.copy()
    ec.pp.recipe(adata, "counts")
    adata.X = counts.X.copy()
    sc.pp.log1p(adata, base=base)
    pd.testing.assert_series_equal(scores(adata), scores(counts), atol=1e-6)


def as_ct(counts):
    return 38 - np.log2(counts + 0.5)


@pytest.mark.parametrize("genes", [None, ["g30", "g31", "g32"]])
@pytest.mark.parametrize("form", [np.asarray, lambda counts: np.log2(1.37 * counts + 0.3), as_ct])
def test_a_model_applies_to_a_panel_of_its_genes_and_the_reference(form, genes):
    counts = reads(4, signal=True, n_samples=60, lowest=3)
    counts.X[:, 30:33] = np.random.default_rng(0).poisson(stats.trim_mean(counts.X, 0.1, axis=1)[:, None] * [3, 5, 9])
    adata = in_form(counts[:40].copy(), form)
    steps = [*([ec.models.CtValues()] if form is as_ct else []), ec.models.ReferenceGeneNormalizer(genes)]
    ec.tl.vote(adata, "group", 10, recipe=steps, cv=5, n_perms=0)
    model = ec.get.model(adata, "vote")
    step = next(step for step in model.recipe.steps_ if isinstance(step, ec.models.ReferenceGeneNormalizer))
    measured = [*ec.get.markers(adata, "vote")["gene"], *step.needed_genes(model.genes)]
    genome = ec.tl.predict(in_form(counts[40:].copy(), form), model, key_added="new", copy=True)
    # An assay of a few genes reads each of them deeper.
    counts.X *= 8
    panel = ec.tl.predict(in_form(counts[40:, measured].copy(), form), model, key_added="new", copy=True)
    np.testing.assert_allclose(*(ec.get.result(new, "new")["decision"] for new in (panel, genome)), atol=0.05)
    assert (panel.obs["new"] == panel.obs["group"]).mean() >= 0.85
