import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from scipy import sparse
from scipy.stats import zscore

import exprclass as ec

PLOTS = {
    "neighborhood": lambda adata, **options: ec.pl.neighborhood(adata, groups=["BCR/ABL"], **options),
    "vote": lambda adata, **options: ec.pl.vote(adata, color="batch", **options),
    "s2n markers": lambda adata, **options: ec.pl.markers(adata, n_genes=3, color=["batch", "time"], **options),
    "vote markers": lambda adata, **options: ec.pl.markers(adata, "vote", **options),
    "sample votes": lambda adata, **options: ec.pl.sample_votes(adata, sample=adata.obs_names[0], **options),
}


@pytest.fixture(scope="module")
def awkward():
    adata = ec.datasets.simulate(45, 80, n_classes=3, n_markers=4, effect=1.2, n_batches=2, missing=0.02)
    adata.obs["group"] = adata.obs["group"].cat.rename_categories(["BCR/ABL", "_hidden", "$x^$"])
    adata.obs_names = [f"${name}^$" for name in adata.obs_names]
    adata.var_names = [f"${name}^$" for name in adata.var_names]
    adata.uns["group_colors"] = ["#ff0000", "#00ff00", "#0000ff"]
    ec.tl.s2n(adata, "group")
    ec.tl.neighborhood(adata, "group", n_perms=100, rng=0)
    ec.tl.vote(adata, "group", 6, train="train", min_strength=0.15, n_perms=0, rng=0)
    return adata


@pytest.fixture(scope="module")
def golub():
    adata = ec.datasets.golub_initial()
    ec.tl.s2n(adata, "diagnosis", recipe="golub1999")
    ec.tl.vote(adata, "diagnosis", recipe="golub1999", n_perms=0)
    return adata


def pixels(drawn):
    drawn.figure.canvas.draw()
    return np.array(drawn.figure.canvas.buffer_rgba())


def names(ax, axis):
    formatter, n = getattr(ax, f"{axis}axis").get_major_formatter(), round(np.ptp(getattr(ax, f"get_{axis}lim")()))
    return [formatter(place).replace(r"\$", "$") for place in range(n)]


def points(ax, outcome):
    return next((np.asarray(dots.get_offsets()) for dots in ax.collections if dots.get_label() == outcome), None)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("plot", PLOTS)
def test_a_plot_is_the_same_after_writing_and_reading_and_changes_nothing(awkward, plot, tmp_path):
    before, settings = awkward.copy(), dict(mpl.rcParams)
    ec.write(awkward, tmp_path / "a.h5ad")
    drawn = pixels(PLOTS[plot](awkward))
    assert (drawn != 255).any()
    np.testing.assert_array_equal(pixels(PLOTS[plot](ec.read(tmp_path / "a.h5ad"))), drawn)
    assert dict(mpl.rcParams) == settings
    assert list(awkward.uns) == list(before.uns)
    pd.testing.assert_frame_equal(awkward.obs, before.obs)
    np.testing.assert_array_equal(awkward.X, before.X)


@pytest.mark.parametrize("plot", PLOTS)
def test_a_plot_goes_into_the_callers_axes(awkward, plot):
    figure, (left, right) = plt.subplots(1, 2)
    assert PLOTS[plot](awkward, ax=right).figure is figure
    assert (left.has_data(), right.has_data(), len(plt.get_fignums())) == (False, True, 1)


def test_neighborhood_draws_the_ranked_scores_and_each_level(awkward):
    result, figure = ec.get.result(awkward, "neighborhood"), ec.pl.neighborhood(awkward)
    scores = ec.get.result(awkward, "s2n")["score"].values
    for number, (ax, color) in enumerate(zip(figure.axes, awkward.uns["group_colors"], strict=True)):
        observed, *levels = ax.lines
        np.testing.assert_allclose(observed.get_xdata(), np.sort(scores[:, number])[::-1], rtol=1e-6)
        np.testing.assert_array_equal(observed.get_ydata(), np.arange(1, 81))
        np.testing.assert_array_equal([line.get_xdata() for line in levels], result["null"][number])
        assert observed.get_color() == color
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["Observed", "1% level", "5% level", "Median"]


def test_vote_sets_each_sample_at_its_strength_in_its_role_and_marks_the_outcome(awkward):
    ax, obs = ec.pl.vote(awkward), awkward.obs
    called = obs["vote"].notna()
    right = obs["vote"] == obs["group"]
    for outcome, own in {"Called": right, "No call": ~called, "Wrong call": called & ~right}.items():
        drawn = sorted((round(x), y) for x, y in points(ax, outcome))
        assert drawn == sorted(zip(1 - obs["train"][own], obs["vote_strength"][own], strict=True))
    assert list(ax.lines[0].get_ydata()) == [0.15, 0.15]
    held_out = ~obs["train"]
    counts = f"{(called & held_out).sum()}/{held_out.sum()} called, {(called & ~right & held_out).sum()} wrong"
    assert ax.get_xticklabels()[1].get_text() == f"Held out\n{counts}"


def test_vote_colours_each_sample_by_the_column(awkward):
    dots = next(dots for dots in ec.pl.vote(awkward, color="group").collections if dots.get_label() == "Called")
    called = awkward.obs[awkward.obs["vote"] == awkward.obs["group"]]
    expected = zip(
        called["vote_strength"], np.take(awkward.uns["group_colors"], called["group"].cat.codes), strict=True
    )
    assert sorted(zip(dots.get_offsets()[:, 1], map(to_hex, dots.get_facecolors()), strict=True)) == sorted(expected)


def test_vote_ignores_the_order_of_the_samples_and_says_when_some_are_gone(awkward):
    np.testing.assert_array_equal(pixels(ec.pl.vote(awkward[::-1])), pixels(ec.pl.vote(awkward)))
    assert "45 samples; 10 are shown" in ec.pl.vote(awkward[:10]).figure.texts[0].get_text()


def test_vote_carries_the_warning_about_genes_chosen_outside_the_folds():
    adata = ec.datasets.simulate(20, 100)
    ec.tl.vote(adata, "group", 6, mask_var=adata.var["marker_of"].notna(), n_perms=0)
    assert ec.get.result(adata, "vote").attrs["note"] in " ".join(ec.pl.vote(adata).figure.texts[0].get_text().split())


def test_a_call_of_a_class_that_the_model_lacks_is_not_drawn_as_right():
    adata = ec.datasets.simulate(45, 60, n_classes=3)
    foreign = adata.obs["group"] == "C"
    ec.tl.vote(adata, "group", 10, train=~foreign, min_strength=0, n_perms=0)
    assert len(points(ec.pl.vote(adata), "Called, class not in the model")) == foreign.sum()


def test_predictions_without_labels_are_drawn_with_the_models_recipe(golub):
    new = ec.datasets.golub_initial()
    del new.obs["diagnosis"]
    new.var["probe"], new.var_names = new.var_names, new.var_names + "!"
    ec.tl.predict(new, ec.get.model(golub, "vote"), gene_names="probe", skip_checks="verdict")
    assert len(points(ec.pl.vote(new, "predict"), "Called")) == new.obs["predict"].notna().sum()
    ours, trained = (ec.pl.markers(*given) for given in ((new, "predict"), (golub, "vote")))
    assert heat(ours).rename(lambda name: name[:-1]).sub(heat(trained)).abs().max(axis=None, skipna=False) < 1e-9
    assert sorted(names(ec.pl.sample_votes(new, "predict", sample=new.obs_names[0]), "y")) == sorted(heat(ours).index)


def test_a_classifier_without_votes_shows_strengths_and_decision_values():
    adata = ec.datasets.simulate(30, 60, n_classes=3)
    ec.tl.classify(adata, "group", "svm", cv=3, n_perms=0, min_strength=0, rng=0)
    assert len(points(ec.pl.vote(adata, "classify"), "Called")) == (adata.obs["classify"] == adata.obs["group"]).sum()
    bars = ec.pl.sample_votes(adata, "classify", sample=adata.obs_names[3]).patches
    assert [bar.get_width() for bar in bars] == sorted(ec.get.result(adata, "classify")["decision"].values[3])[::-1]


@pytest.mark.parametrize("groups", [["x", "y"], [1, 2], [False, True]])
def test_a_samples_bars_add_up_to_its_strength_in_the_winners_colour(groups):
    adata = ec.datasets.simulate(30, 60, effect=0.8)
    adata.obs["group"] = np.take(groups, adata.obs["group"].cat.codes)
    adata.uns["group_colors"] = ["#ff0000", "#0000ff"]
    ec.tl.vote(adata, "group", 20, min_strength=0, n_perms=0)
    sample = adata.obs.iloc[4]
    ax = ec.pl.sample_votes(adata, sample=sample.name)
    totals = pd.Series({place: abs(bar.get_width()) for place, bar in enumerate(ax.patches)})
    totals = totals.groupby([to_hex(bar.get_facecolor()) for bar in ax.patches]).sum()
    assert np.ptp(totals.values) / totals.sum() == pytest.approx(sample["vote_strength"])
    assert totals.idxmax() == adata.uns["group_colors"][groups.index(sample["vote"])]
    assert f"called {sample['vote']}\n" in ax.get_title()
    assert ec.pl.markers(adata, "vote", n_genes=2).images[0].get_array().shape == (4, 30)


@pytest.mark.parametrize("strategy", ["one_vs_all", "all_pairs"])
def test_among_many_classes_the_votes_are_the_winners(strategy):
    adata = ec.datasets.simulate(40, 100, n_classes=4, effect=3)
    ec.tl.vote(adata, "group", 8, strategy=strategy, n_perms=0)
    sample = adata.obs_names[adata.obs["group"] == "D"][0]
    one = ec.get.result(adata, "vote").sel(sample=sample)
    problem = one.sel(problem="D vs rest" if strategy == "one_vs_all" else f"{one['runner_up'].item()} vs D")
    ax = ec.pl.sample_votes(adata, sample=sample)
    drawn = {names(ax, "y")[round(bar.get_center()[1])]: bar.get_width() for bar in ax.patches}
    assert drawn == dict(zip(problem["voter"].values, problem["votes"].values, strict=True))
    assert names(ax.child_axes[0], "y")[0] == "D"
    rows = names(ec.pl.markers(adata, "vote", n_genes=3), "y")
    assert adata.var.loc[rows, "marker_of"].tolist() == sorted("ABCD" * 3)


def test_a_fold_that_chose_fewer_genes_shows_only_those():
    adata = ec.datasets.simulate(24, 200, effect=0.7)
    ec.tl.vote(adata, "group", "auto", cv=6, n_perms=0, rng=0)
    counts = ec.get.result(adata, "vote")["voter"].notnull().sum(["problem", "top_k"]).to_series()
    assert len(names(ec.pl.sample_votes(adata, sample=counts.idxmin()), "y")) == counts.min() < counts.max()


def heat(ax):
    return pd.DataFrame(ax.images[0].get_array().filled(np.nan), names(ax, "y"), names(ax, "x"))


@pytest.mark.parametrize("key", ["s2n", "vote"])
def test_markers_shows_the_best_genes_on_the_recipes_scale(golub, key):
    drawn = heat(ec.pl.markers(golub[::-1], key))
    assert list(drawn.index) == ec.get.markers(golub, key, n_genes=25)["gene"].tolist()
    assert golub.obs.loc[drawn.columns, "diagnosis"].tolist() == ["ALL"] * 27 + ["AML"] * 11
    logs = np.log10(np.clip(golub[drawn.columns, drawn.index].X, 100, 16000))
    np.testing.assert_allclose(drawn, zscore(logs, ddof=1).T)


def test_markers_takes_no_second_log_of_an_object_preprocessed_since(golub):
    later = ec.pp.recipe(golub, "golub1999", copy=True)
    pd.testing.assert_frame_equal(heat(ec.pl.markers(later, "vote")), heat(ec.pl.markers(golub, "vote")))


def test_markers_keeps_its_genes_in_a_subset_that_the_filter_would_empty(golub):
    assert heat(ec.pl.markers(golub[:3], "vote")).shape == (50, 3)


def test_markers_normalises_sparse_counts_by_all_genes_of_the_tools_layer():
    adata = ec.datasets.simulate(20, 200, counts=True)
    counts = adata.to_df()
    adata.layers["counts"], adata.X = sparse.csr_matrix(adata.X), np.zeros(adata.shape)
    ec.tl.s2n(adata, "group", layer="counts", recipe="counts")
    drawn = heat(ec.pl.markers(adata, n_genes=4))
    complete = np.log(counts.loc[:, counts.all()])
    logs = np.log2(1 + counts.div(np.exp((complete - complete.mean()).median(axis=1)), axis=0)).loc[
        drawn.columns, drawn.index
    ]
    np.testing.assert_allclose(drawn, zscore(logs.to_numpy(float), ddof=1).T, atol=1e-5)


def test_markers_keeps_held_out_samples_apart_under_bars_that_follow_them(awkward):
    ax = ec.pl.markers(awkward, "vote")
    obs = awkward.obs.loc[names(ax, "x")]
    assert obs["train"].is_monotonic_decreasing
    bar = next(child for child in ax.child_axes if [t.get_text() for t in child.get_yticklabels()] == ["group"])
    expected = np.take(awkward.uns["group_colors"], obs["group"].cat.codes)
    assert [to_hex(color) for color in bar.images[0].get_array()[0]] == list(expected)


def test_markers_leaves_out_the_samples_that_the_tool_did():
    adata = ec.datasets.simulate(45, 60, n_classes=3)
    ec.tl.s2n(adata, "group", groups=["C", "A"], mask_obs="train")
    used = adata.obs.query("train and group != 'B'").sort_values("group", ascending=False, kind="stable")
    assert names(ec.pl.markers(adata), "x") == list(used.index)


@pytest.mark.parametrize(
    ("plot", "options", "error", "message"),
    [
        ("vote", {"key": "s2n"}, ValueError, "comes from tl.s2n, and this needs one of tl.vote"),
        ("vote", {"color": "bach"}, KeyError, "Did you mean 'batch'"),
        ("vote", {"ax": [None]}, TypeError, "one matplotlib Axes"),
        ("neighborhood", {"groups": "BCR"}, ValueError, "no class 'BCR'"),
        ("neighborhood", {"ax": []}, ValueError, "0 axes, for 3 classes"),
        ("markers", {"key": "neighborhood"}, ValueError, "needs one of tl.s2n"),
        ("markers", {"n_genes": 0}, ValueError, "n_genes must be"),
        ("markers", {"gene_symbols": "symbol"}, KeyError, "var has no column 'symbol'"),
        ("sample_votes", {"sample": "nobody"}, KeyError, "no sample named 'nobody'"),
        ("sample_votes", {"sample": "$sample1^$", "problem": "x"}, ValueError, "no problem 'x'"),
    ],
)
def test_bad_input_is_named_and_leaves_no_figure_open(awkward, plot, options, error, message):
    with pytest.raises(error, match=message):
        getattr(ec.pl, plot)(awkward, **options)
    assert not plt.get_fignums()
