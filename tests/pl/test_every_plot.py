"""What all plots have in common: show=, caveats, and colours and names that are fit for print."""

import inspect

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text

import exprclass as ec
from exprclass._store.encoding import decode, encode
from exprclass.pl._colors import PALETTE
from exprclass.pl._sample_names import shortened

NOTE = "the $labs$ and the classes cannot be told apart, " * 3 + "the end"
PLOTS = [
    *((name, "classify") for name in ("vote", "sample_votes", "confusion", "roc", "calibration", "call_rate")),
    *((name, "validate_classes") for name in ("random_classes", "pair_strengths", "class_gap")),
    *((name, name) for name in ("batch_effect", "compare", "consensus", "discover", "hclust", "markers", "qc")),
    *((name, name) for name in ("neighborhood", "signature", "som", "stability", "survival", "sweep")),
    ("consensus_cdf", "consensus"),
    ("som_profiles", "genes"),
    ("forest", "survival"),
    ("volcano", "markers"),
    ("survival", "risk_score"),
    ("calibration", "risk_score"),
]


@pytest.fixture(scope="module")
def study():
    adata = ec.datasets.simulate(40, 100, effect=0.8, rng=0)
    adata.obs_names = [f"TCGA-A{number % 3}-{1000 + number}-01A-{number % 7:02}R" for number in range(40)]
    adata.obs["sex"], adata.obs["site"] = np.resize(["f", "f", "m"], 40), np.resize(list("vwxyz"), 40)
    for model in ("ridge", "vote"):
        key = "classify" if model == "ridge" else model
        ec.tl.classify(adata, "group", model, cv=4, n_perms=0, rng=0, key_added=key)
    ec.tl.compare(adata, ["classify", "vote"])
    ec.tl.batch_effect(adata, "site", key="classify", n_perms=10, rng=0)
    ec.tl.som(adata, rng=0)
    ec.tl.som(adata, axis="var", key_added="genes", rng=0)
    ec.tl.validate_classes(adata, "som", n_perms=5, n_rotations=20, rng=0)
    ec.tl.consensus(adata, n_resamples=10, rng=0)
    ec.tl.discover(adata, rng=0)
    ec.tl.hclust(adata, 2)
    ec.tl.markers(adata, "group")
    ec.tl.qc(adata)
    ec.tl.neighborhood(adata, "group", n_perms=100, rng=0)
    ec.tl.signature(adata, "group", good="A", n_genes=10, cv=4, n_perms=0, rng=0)
    ec.tl.stability(adata, "group", 10, n_resamples=10, rng=0)
    ec.tl.survival(adata, "group", time="time", event="event")
    ec.tl.risk_score(adata, time="time", event="event", cv=3, n_perms=0, rng=0)
    ec.tl.sweep(adata, "group", n_genes=[4, 10], cv=3, rng=0)
    return adata


def noted(adata, key):
    adata, result = adata.copy(), decode(adata.uns[key])
    adata.uns[key] |= encode(result.assign_attrs(note=NOTE))
    return adata


def the_note(figure):
    (note,) = (text for text in figure.findobj(Text) if text.get_text().startswith("Note:"))
    assert " ".join(note.get_text().replace("\\$", "$").split()) == f"Note: {NOTE}."
    return note


def bar_colors(ax):
    """Each annotation bar's name, with the colour of each sample."""
    bars = (child for child in ax.child_axes if child.images and child.get_yticklabels())
    return {
        bar.get_yticklabels()[0].get_text(): [to_hex(color) for color in bar.images[0].get_array()[0]] for bar in bars
    }


def test_the_list_holds_every_plot():
    assert {name for name, _ in PLOTS} == set(ec.pl.__all__)


@pytest.mark.parametrize(("name", "key"), PLOTS)
def test_a_plot_shows_on_request_and_writes_the_caveat_clear_of_all_else(study, name, key, monkeypatch):
    shown, function = [], getattr(ec.pl, name)
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.get_fignums()))
    options = {"sample": study.obs_names[0]} if name == "sample_votes" else {}
    drawn = function(noted(study, key), key, show=True, **options)
    assert isinstance(drawn, Axes | Figure)
    figure = drawn.figure
    assert shown == [[figure.number]]
    assert inspect.signature(function).parameters["show"].default is None
    figure.draw_without_rendering()
    box = the_note(figure).get_window_extent()
    assert 0 <= box.x0 < box.x1 <= figure.bbox.x1
    assert 0 <= box.y0 < box.y1 <= min(ax.get_tightbbox().y0 for ax in figure.axes)


@pytest.mark.parametrize("show", [None, False])
def test_nothing_is_shown_unasked(study, show, monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("shown"))
    assert isinstance(ec.pl.confusion(study, "classify", show=show), Axes)


def test_in_the_callers_axes_the_caveat_goes_under_the_numbers_at_risk(study):
    figure, ax = plt.subplots(figsize=(7, 5), layout="constrained")
    ec.pl.survival(noted(study, "survival"), ax=ax)
    figure.draw_without_rendering()
    note = the_note(figure)
    assert figure.get_size_inches().tolist() == [7, 5]
    lowest = min(text.get_window_extent().y0 for text in ax.texts if text is not note)
    assert 0 <= note.get_window_extent().y0 < note.get_window_extent().y1 <= lowest


@pytest.mark.parametrize(("name", "main"), [("markers", "group"), ("signature", "group"), ("hclust", "hclust")])
def test_no_colour_is_in_two_bars_and_the_main_column_keeps_its_own(study, name, main):
    bars = bar_colors(getattr(ec.pl, name)(study, color=["sex", "site", "time"]))
    assert set(bars[main]) == set(PALETTE[:2])
    assert sum(len(set(bar)) for bar in bars.values()) == len(set().union(*bars.values()))
    assert [len(set(bars[column])) for column in ("sex", "site")] == [2, 5]


def test_chosen_colours_stand_and_earlier_bars_avoid_them(study):
    adata = study.copy()
    adata.uns["sex_colors"] = list(PALETTE[2:4])
    bars = bar_colors(ec.pl.markers(adata, color=["site", "sex"]))
    assert set(bars["sex"]) == set(PALETTE[2:4])
    assert not set(bars["site"]) & set(PALETTE[:4])


def test_calls_take_the_colours_of_their_classes(study):
    ax = ec.pl.markers(study, color=["sex", "classify"], show_names=True)
    calls = study.obs.loc[[ax.xaxis.get_major_formatter()(place) for place in range(40)], "classify"]
    pairs = {(call, color) for call, color in zip(calls, bar_colors(ax)["classify"], strict=True) if pd.notna(call)}
    assert pairs == {("A", PALETTE[0]), ("B", PALETTE[1])}


@pytest.mark.parametrize(
    ("names", "short"),
    [
        (["TCGA-A6-5657-01A-01R", "TCGA-A6-6780-01A-11R", "TCGA-4N-A93T-01A-11R"], ["A6-5657", "A6-6780", "4N-A93T"]),
        (["TCGA-A6-5657-01A-01R", "TCGA-A6-5657-11A-01R"], ["01A", "11A"]),
        (["study_2024_patient", "study_2024_patient_again"], ["patient", "patient_again"]),
        (["run_1_a", "run_2_a"], ["run_1_a", "run_2_a"]),
        (["x" * 30, "y" * 30], ["x" * 30, "y" * 30]),
    ],
)
def test_long_names_keep_what_tells_them_apart(names, short):
    assert shortened(names) == short


def test_barcodes_leave_the_heatmap_its_room(study):
    ax = ec.pl.markers(study)
    ax.figure.draw_without_rendering()
    assert {label.get_text() for label in ax.get_xticklabels()} == {name[5:12] for name in study.obs_names}
    assert ax.bbox.y0 < 0.5 * ax.figure.dpi
    hidden = ec.pl.markers(study, show_names=False)
    assert (hidden.get_xticklabels(), hidden.get_xlabel()) == ([], "40 samples")


def test_a_model_that_calls_by_probability_is_drawn_by_it(study):
    ax, result = ec.pl.vote(study, "classify"), ec.get.result(study, "classify")
    heights = {dots.get_label(): dots.get_offsets()[:, 1] for dots in ax.collections if dots.get_label()[0] != "_"}
    np.testing.assert_allclose(np.sort(np.concatenate(list(heights.values()))), np.sort(result["balanced_probability"]))
    assert ax.lines[0].get_ydata()[0] == np.median(result["min_probability"])
    assert not ec.pl.batch_effect(study).axes[2].lines


def test_the_call_rate_curve_goes_on_past_the_unsure_samples():
    adata = ec.datasets.simulate(40, 100, effect=0.2, rng=0)
    ec.tl.classify(adata, "group", cv=4, n_perms=0, rng=0)
    assert adata.obs["classify"].isna().any()
    assert ec.pl.call_rate(adata).lines[0].get_xdata().max() == 1


@pytest.mark.parametrize("tool", ["s2n", "markers", "classify"])
def test_counts_are_shown_as_the_tool_saw_them(tool):
    adata = ec.datasets.simulate(20, 300, counts=True, rng=0)
    getattr(ec.tl, tool)(adata, "group", **({"cv": 2, "n_perms": 0, "rng": 0} if tool == "classify" else {}))
    ax = ec.pl.markers(adata, tool, n_genes=3)
    counts = adata.to_df().astype(float)
    logs = np.log(counts.loc[:, (counts > 0).all()])
    expected = np.log2(counts.div(np.exp((logs - logs.mean()).median(axis=1)), axis=0) + 1)
    genes, samples = ([label.get_text() for label in axis.get_ticklabels()] for axis in (ax.yaxis, ax.xaxis))
    expected = ((expected - expected.mean()) / expected.std()).loc[samples, genes]
    np.testing.assert_allclose(ax.images[0].get_array(), expected.T, atol=0.02)
