import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

import exprclass as ec


@pytest.fixture(scope="module")
def adata():
    adata = ec.datasets.simulate(60, 240, n_classes=3, n_markers=8, effect=0.9)
    adata.obs["group"] = adata.obs["group"].cat.rename_categories([r"$\bad$", "BCR/ABL", "long " * 20])
    ec.tl.vote(adata, "group", 10, train="train", n_perms=0)
    ec.tl.sweep(adata, "group", {r"$\bad$": "vote", "_knn": "knn"}, [4, 40], cv=3, rng=0)
    ec.tl.rfe(adata, "group", step=0.5, cv=3, rng=0)
    return adata


def drawn(ax):
    ax.figure.canvas.draw()
    return ax


def test_confusion_writes_each_count_in_its_cell(adata):
    table = ec.get.confusion(adata, role="cv").to_numpy()
    shown = np.zeros_like(table)
    for text in drawn(ec.pl.confusion(adata, role="cv")).texts:
        shown[text.get_position()[::-1]] = int(text.get_text())
    np.testing.assert_array_equal(shown, table)


def test_sweep_draws_a_line_for_each_model_and_elimination(adata):
    lines = drawn(ec.pl.sweep(adata, ["sweep", "rfe"], figure="call_rate")).lines
    expected = [*ec.get.result(adata, "sweep")["call_rate"], ec.get.result(adata, "rfe")["call_rate"]]
    for line, values in zip(lines, expected, strict=True):
        np.testing.assert_array_equal(line.get_data(), [values["n_genes"], values])


def test_each_point_of_call_rate_is_what_that_threshold_would_give(adata):
    result = ec.get.result(adata, "vote")
    own = result.isel(sample=(result["role"] == "cv").values)
    strength, right = own["strength"].values, (own["winner"] == own["truth"]).values
    expected = [((strength >= cut).mean(), right[strength >= cut].mean()) for cut in np.unique(strength)[::-1]]
    line, dot, *_ = drawn(ec.pl.call_rate(adata)).lines
    np.testing.assert_allclose(line.get_xydata(), expected)
    np.testing.assert_allclose(dot.get_xydata(), [((strength >= 0.3).mean(), right[strength >= 0.3].mean())])


def test_a_result_of_another_tool_is_refused(adata):
    with pytest.raises(ValueError, match=r"needs one of tl\.sweep"):
        ec.pl.sweep(adata, "vote")
    with pytest.raises(ValueError, match=r"needs one of tl\.vote"):
        ec.pl.call_rate(adata, "sweep")


def test_confusion_turns_only_names_that_would_not_fit(adata):
    short = ec.datasets.simulate()
    ec.tl.vote(short, "group", 10, n_perms=0)
    turned = [drawn(ec.pl.confusion(data)).get_xticklabels()[0].get_rotation() for data in (short, adata)]
    assert turned == [0, 90]


def test_call_rate_writes_no_needless_decimals():
    adata = ec.datasets.simulate(effect=3)
    ec.tl.vote(adata, "group", 10, n_perms=0)
    assert "100%" in [label.get_text() for label in drawn(ec.pl.call_rate(adata)).get_yticklabels()]


def test_the_confusion_title_scores_only_the_models_classes():
    adata = ec.datasets.simulate(n_classes=3, effect=3)
    train = adata.obs["train"] & (adata.obs["group"] != "C")
    ec.tl.vote(adata, "group", 10, train=train, n_perms=0)
    n = 40 - train.sum()
    assert (
        ec.pl.confusion(adata).get_title() == f"Held out: {n}/{n} called, 0 wrong\n(and 20 of classes not in the model)"
    )


@pytest.fixture(scope="module")
def two_models():
    adata = ec.datasets.simulate(90, 120, effect=0.5)
    for key, n_genes in {r"$\bad$": 3, "all": None}.items():
        ec.tl.classify(adata, "group", n_genes=n_genes, train="train", cv=5, n_perms=0, rng=0, key_added=key)
    ec.tl.compare(adata, [r"$\bad$", "all"])
    return adata


def of_role(adata, key, role):
    result = ec.get.result(adata, key)
    return result.isel(sample=(result["role"] == role).values)


@pytest.mark.parametrize("role", ["cv", "held_out"])
def test_roc_draws_scikit_learns_curve_for_each_class(adata, role):
    own, curves = of_role(adata, "vote", role), drawn(ec.pl.roc(adata, "vote", role=role)).lines[1::2]
    for group, line in zip(own["group"].values, curves, strict=True):
        expected = roc_curve(own["truth"] == group, own["decision"].sel(group=group).round(9), drop_intermediate=False)
        np.testing.assert_allclose(line.get_data(), expected[:2])


def test_calibration_draws_scikit_learns_bins(two_models):
    own = of_role(two_models, "all", "cv")
    observed, stated = calibration_curve(own["truth"] == "A", own["probability"][:, 0], n_bins=4, strategy="quantile")
    ax = drawn(ec.pl.calibration(two_models, ["all", r"$\bad$"], positive="A", role="cv", n_bins=4))
    np.testing.assert_allclose(ax.lines[1].get_data(), [stated, observed])


def test_compare_draws_the_stored_limits(two_models):
    result, (limits, dots) = ec.get.result(two_models, "compare"), drawn(ec.pl.compare(two_models)).collections
    np.testing.assert_allclose(dots.get_offsets()[:, 0], result["auc"])
    np.testing.assert_allclose(np.array(limits.get_segments())[..., 0].T, [result["auc_lower"], result["auc_upper"]])


def test_a_caveat_reaches_the_tables_and_every_plot():
    adata = ec.datasets.simulate(40, 200, effect=0)
    ec.tl.s2n(adata, "group")
    adata = adata[:, ec.get.markers(adata, "s2n", n_genes=10)["gene"]].copy()
    for key in ("vote", "ridge"):
        ec.tl.classify(adata, "group", key, n_genes=4, cv=5, n_perms=0, rng=0, allow_leak=True, key_added=key)
    ec.tl.sweep(adata, "group", ["vote"], [4], cv=3, rng=0, allow_leak=True)
    ec.tl.compare(adata, ["vote", "ridge"])
    assert "optimistic" in ec.get.performance(adata).to_csv()
    for plot in (ec.pl.confusion, ec.pl.call_rate, ec.pl.sweep, ec.pl.roc, ec.pl.calibration, ec.pl.compare):
        assert "optimistic" in drawn(plot(adata)).figure.texts[0].get_text()
