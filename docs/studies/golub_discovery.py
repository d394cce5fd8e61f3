"""Published and obtained figures of class discovery in Golub et al. 1999."""

import pandas as pd
import xarray as xr
from anndata import AnnData

import exprclass as ec

TITLE = "Golub 1999: discovering the classes"
Row = tuple[str, str, str, str]


def rows() -> list[Row]:
    """Give what was measured, the published figure, the obtained one, and any departure from the paper."""
    adata = ec.datasets.golub()
    return [*_two_clusters(adata), *_four_clusters(adata), _one_call()]


def _discover(adata: AnnData, grid: tuple[int, int], known: str) -> tuple[pd.DataFrame, xr.Dataset]:
    ec.tl.som(adata, grid, recipe="golub1999", train="train", rng=0)
    ec.tl.validate_classes(adata, "som", rng=0)
    initial = adata.obs[adata.obs["train"]]
    return pd.crosstab(initial["som"], initial[known]), ec.get.result(adata, "validate_classes")


def _two_clusters(adata: AnnData) -> list[Row]:
    table, result = _discover(adata, (1, 2), "diagnosis")
    pair = result.isel(pair=0)

    def against_random(real: str, random: str) -> str:
        return f"{float(pair[real]):.2f}; reached by {int((pair[random] >= pair[real]).sum())} of 100 random splits"

    return [
        (
            "Two clusters: samples that agree with the diagnosis",
            "34/38",
            f"{table.max(axis=1).sum()}/38",
            "The map is finished to the least-squares split, on log values that are not standardised.",
        ),
        (
            "Their median strength in cross-validation",
            "0.86; reached by 0 of 100 random splits",
            against_random("median_strength", "random_strength"),
            f"Other clusters. The most accurate predictor has {int(pair['best_n_genes'])} genes; the paper's had 20.",
        ),
        (
            "Their median strength on the independent set",
            "0.61; reached by 4 of 100 random splits",
            against_random("held_out_strength", "random_held_out_strength"),
            "",
        ),
        ("Rotation test of the two clusters", "", f"p = {float(result['p_value']):.2g}", "Not in the paper."),
    ]


def _four_clusters(adata: AnnData) -> list[Row]:
    table, result = _discover(adata, (2, 2), "subtype")
    classes = table.idxmax(axis=1).groupby(result["merged_into"].values).agg(" + ".join)
    return [
        ("Four clusters", "AML; T-ALL; B-ALL; B-ALL", _contents(table), ""),
        (
            "Classes after merging",
            "the two B-ALL clusters merge",
            f"{'; '.join(classes)} (p = {float(result['p_value']):.2g})",
            "Merged by the rotation test; the paper judged by the strengths.",
        ),
    ]


def _one_call() -> Row:
    adata = ec.datasets.golub_initial()
    ec.tl.discover(adata, rng=0)
    classes = _contents(pd.crosstab(adata.obs["discover"], adata.obs["subtype"]))
    return ("`tl.discover`, on the values as loaded", "AML; T-ALL; B-ALL", classes, "Not the paper's method.")


def _contents(table: pd.DataFrame) -> str:
    rows = (" with ".join(f"{n} {name}" for name, n in row.nlargest(3).items() if n) for _, row in table.iterrows())
    return "; ".join(rows)
