import numpy as np
import pytest
from matplotlib.colors import to_hex

import exprclass as ec


@pytest.fixture(scope="module")
def found():
    adata = ec.datasets.simulate(36, 150, n_classes=3, effect=3)
    adata.obs["group"] = adata.obs["group"].cat.rename_categories({"A": r"$\nonsense$"})
    adata.uns["group_colors"] = ["#ff0000", "#00ff00", "#0000ff"]
    ec.tl.som(adata, (1, 3), train="train", rng=0)
    ec.tl.som(adata, (2, 2), axis="var", key_added="genes", rng=0)
    ec.tl.hclust(adata, 3, center=True)
    ec.tl.hclust(adata, 3, axis="var", key_added="gene_tree")
    ec.tl.consensus(adata, [2, 3], n_resamples=30, rng=0)
    ec.tl.validate_classes(adata, "group", train="train", n_rotations=50, n_perms=10, rng=0)
    return adata


def drawn(ax):
    ax.figure.draw_without_rendering()
    return ax


def test_each_sample_is_a_dot_in_its_node_in_the_colour_of_its_class(found):
    ax = drawn(ec.pl.som(found, color="group"))
    colors = dict(zip(found.obs["group"].cat.categories, found.uns["group_colors"], strict=True))
    for node, (dots, rings) in enumerate(zip(ax.collections[::2], ax.collections[1::2], strict=True)):
        members = found.obs[found.obs["som"] == str(node)]
        assert sorted(map(to_hex, dots.get_facecolor())) == sorted(colors[group] for group in members["group"])
        assert (np.floor(dots.get_offsets()) == (node, 0)).all()
        assert len(rings.get_offsets()) == (~members["train"]).sum()


def test_profiles_are_the_centres_in_the_order_of_the_classes(found):
    figure = ec.pl.som_profiles(found, "genes", groupby="group")
    order = np.argsort(found.obs["group"].cat.codes.to_numpy(), kind="stable")
    for ax, centre in zip(figure.axes, ec.get.result(found, "genes")["centers"].values, strict=True):
        np.testing.assert_array_equal(ax.lines[0].get_ydata(), centre[order])


@pytest.mark.parametrize("key", ["hclust", "gene_tree"])
def test_the_heatmap_matches_its_labels_after_subsetting(found, key):
    part = found[::-2, 100:10:-3].copy()
    ax = drawn(ec.pl.hclust(part, key, color="group"))
    image = ax.images[0].get_array()
    genes, samples = (
        [axis.get_major_formatter()(at) for at in range(n)]
        for axis, n in zip((ax.yaxis, ax.xaxis), image.shape, strict=True)
    )
    values = part[samples, genes].X.T
    expected = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, ddof=1, keepdims=True)
    np.testing.assert_allclose(image, expected, atol=1e-4)
    forks = [len(child.collections[0].get_segments()) for child in ax.child_axes[-2:]]
    assert forks == [part.n_obs - 1, part.n_vars - 1]


def test_the_consensus_matrix_shows_blocks(found):
    image = drawn(ec.pl.consensus(found, color="group")).images[0].get_array()
    np.testing.assert_allclose(image, np.kron(np.eye(3), np.ones((12, 12))), atol=0.2)
    shares = ec.pl.consensus_cdf(found).axes[1].lines[0].get_ydata()
    np.testing.assert_array_equal(shares, ec.get.result(found, "consensus")["pac"])


def test_bars_mark_the_stored_medians(found):
    result = ec.get.result(found, "validate_classes")
    bars = [lines.get_segments()[0][0, 1] for lines in drawn(ec.pl.pair_strengths(found)).collections[1::2]]
    np.testing.assert_allclose(bars, np.column_stack([result["median_strength"], result["held_out_strength"]]).ravel())
    random = drawn(ec.pl.random_classes(found, pair=("C", "B"))).collections[2].get_offsets()[:, 1]
    np.testing.assert_array_equal(random, np.sort(result["random_strength"].sel(pair="B vs C")))


def test_separate_classes_show_a_gap(found):
    for ax in drawn(ec.pl.class_gap(found).axes[0]).figure.axes:
        positions = ax.collections[0].get_offsets()[:, 1]
        assert len(positions) == 16
        assert np.diff(positions).max() > 0.5


@pytest.mark.parametrize(
    ("plot", "options", "message"),
    [
        ("som", {"key": "genes"}, "som_profiles"),
        ("som_profiles", {}, "clusters samples"),
        ("hclust", {"key": "som"}, "tl.hclust"),
        ("consensus", {"n_clusters": 9}, "not one of 2, 3"),
        ("random_classes", {}, "Choose one with pair="),
        ("class_gap", {"pair": ("B", "Z")}, "There is no pair"),
    ],
)
def test_the_wrong_result_gets_advice(found, plot, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(ec.pl, plot)(found, **options)
