import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

import exprclass as ec

pytestmark = pytest.mark.filterwarnings("error:constrained_layout")


@pytest.fixture
def adata():
    return ec.tl.survival(ec.datasets.simulate(90, n_classes=3), "group", copy=True)


def curves(ax):
    return [line for line in ax.lines if line.get_drawstyle() == "steps-post"]


def test_a_curve_steps_down_at_events_and_ends_with_its_last_patient():
    obs = pd.DataFrame({"time": [0, 1, 2, 3, 9], "event": [1, 0, 1, 0, 1], "arm": list("aaaab")}, index=list("vwxyz"))
    ax = ec.pl.survival(ec.tl.survival(ad.AnnData(obs=obs), "arm", groups=["a"], copy=True))
    np.testing.assert_allclose(curves(ax)[0].get_xydata(), [[0, 1], [0, 0.75], [1, 0.75], [2, 0.375], [3, 0.375]])
    assert ax.lines[1].get_xdata().tolist() == [1, 3]


def test_numbers_at_risk_count_the_patients_followed_to_each_tick(adata):
    ax = ec.pl.survival(adata, max_time=20)
    expected = [
        (tick, (times >= tick).sum())
        for _, times in adata.obs.groupby("group", observed=True)["time"]
        for tick in ax.get_xticks()
    ]
    assert [(text.xy[0], int(text.get_text())) for text in ax.texts if text.get_text().isdigit()] == expected
    assert not ec.pl.survival(adata, at_risk=False).texts


def test_curves_take_the_colours_of_the_column(adata):
    adata.uns["group_colors"] = ["#ff0000", "#00ff00", "#0000ff"]
    assert [to_hex(line.get_color()) for line in curves(ec.pl.survival(adata))] == adata.uns["group_colors"]


def test_forest_draws_each_ratio_and_interval(adata):
    result, ax = ec.get.result(adata, "survival"), ec.pl.forest(adata)
    np.testing.assert_allclose(ax.lines[1].get_xdata(), result["hazard_ratio"])
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(ends.T, [result["hazard_ratio_lower"], result["hazard_ratio_upper"]])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["group: B vs A", "group: C vs A"]


def test_ratios_without_a_finite_estimate_are_written_as_such(adata):
    adata.obs["event"] &= adata.obs["group"] != "B"
    with pytest.warns(UserWarning, match="no events"):
        ec.tl.survival(adata, "group")
    with pytest.warns(UserWarning, match="empty cell"):
        ec.tl.odds_ratio(adata, "group", "event", reference="B")
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3), layout="constrained")
    assert ec.pl.forest(adata, ax=left).texts[0].get_text() == "no finite estimate"
    assert ec.pl.forest(adata, "odds_ratio", ax=right).texts[0].get_text().startswith("∞ (")
    figure.canvas.draw()


@pytest.mark.parametrize("plot", ["survival", "forest"])
def test_many_long_names_with_dollars_stay_inside_the_figure(plot):
    adata = ec.datasets.simulate(420, n_classes=14)
    adata.obs["$a_$"] = adata.obs["group"].cat.rename_categories(lambda name: f"$_^$ {'long ' * 12}{name}")
    ax = getattr(ec.pl, plot)(ec.tl.survival(adata, "$a_$", copy=True))
    ax.figure.canvas.draw()
    assert all(ax.figure.bbox.contains(*corner) for corner in ax.get_tightbbox().corners())


def test_a_plot_says_when_it_shows_more_than_the_subset_or_cross_validated_calls(adata):
    assert "90 samples; 10 are shown" in ec.pl.survival(adata[:10]).figure.texts[0].get_text()
    ec.tl.vote(adata, "group", groups=["A", "C"], train="train", n_perms=0)
    titles = [
        ec.pl.forest(ec.tl.survival(adata, "vote", mask_obs=rows, copy=True)).get_title("left")
        for rows in (None, "train", ~adata.obs["train"])
    ]
    assert "held-out calls together" in titles[0]
    assert "Cross-validated calls: no valid test" in titles[1]
    assert "calls" not in titles[2]


def test_a_result_with_nothing_to_draw_is_refused(adata):
    ec.pp.outcome_at(adata)
    with pytest.raises(ValueError, match=r"needs one of tl\.survival"):
        ec.pl.survival(adata, "outcome_at")
    with pytest.raises(ValueError, match="no ratio to draw"):
        ec.pl.forest(ec.tl.survival(adata, None, copy=True))
