from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pytest

import exprclass as ec


@pytest.fixture(scope="module")
def adata():
    adata = ec.datasets.simulate(n_markers=40, effect=2)
    adata.var["symbol"] = [f"${name}$ of a long name" for name in adata.var_names]
    ec.tl.markers(adata, "group")
    return adata


def test_points_are_fold_changes_and_p_values_coloured_by_the_limits(adata):
    ax = ec.pl.volcano(adata, min_log_fold_change=1.2)
    table = ec.get.markers(adata, groups="B").query("fdr <= 0.05 and log_fold_change >= 1.2")
    np.testing.assert_allclose(
        ax.collections[2].get_offsets(), np.c_[table["log_fold_change"], -np.log10(table["p_value"])]
    )
    assert sum(len(points.get_offsets()) for points in ax.collections) == adata.n_vars
    assert ax.get_title() == "B against A"


@pytest.mark.parametrize("own_axes", [False, True])
def test_labels_stay_apart_and_inside(adata, own_axes):
    ax = ec.pl.volcano(adata, n_genes=20, gene_symbols="symbol", ax=plt.subplots()[1] if own_axes else None)
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) == 20
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max) for box in boxes)


def test_chosen_genes_are_labelled_and_unknown_ones_named(adata):
    assert {text.get_text() for text in ec.pl.volcano(adata, genes=["gene1", "gene300"]).texts} == {"gene1", "gene300"}
    with pytest.raises(ValueError, match="'TP53'"):
        ec.pl.volcano(adata, genes="TP53")


def test_scores_stand_in_for_missing_p_values(adata):
    assert ec.pl.volcano(ec.tl.s2n(adata, "group", copy=True), "s2n").get_ylabel() == "Absolute score"


@pytest.mark.parametrize(
    "options", [{"groupby": "group", "reference": "A"}, {"groupby": "time"}, {"time": "time", "event": "event"}]
)
def test_every_kind_of_result_is_drawn_with_all_samples(adata, options):
    tested = ec.tl.markers(adata, copy=True, **options)
    assert ec.pl.markers(tested, n_genes=7).images[0].get_array().shape == (7, 60)
    assert "log2" in ec.pl.volcano(tested).get_xlabel()
