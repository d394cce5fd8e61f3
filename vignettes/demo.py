"""Repeat Golub et al. 1999 on the 38 leukemias that come with exprclass: `python vignettes/demo.py FOLDER`."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from anndata import AnnData
from matplotlib.figure import Figure

import exprclass as ec


def analyse() -> AnnData:
    """Find markers, predict the diagnosis, and discover the classes without it."""
    adata = ec.datasets.golub_initial()
    # Any plot takes a class's colour from here: AML keeps that of the diagnosis.
    adata.uns["subtype_colors"] = ["#e69f00", "#56b4e9", "#332288"]
    options = {"recipe": "golub1999", "rng": 0}
    ec.tl.qc(adata)
    ec.tl.s2n(adata, "diagnosis", n_perms=1000, **options)
    ec.tl.neighborhood(adata, "diagnosis", **options)
    ec.tl.vote(adata, "diagnosis", **options)
    ec.tl.som(adata, grid=(1, 2), key_added="som_2", **options)
    ec.tl.som(adata, grid=(2, 2), key_added="som_4", **options)
    ec.tl.validate_classes(adata, "som_4", **options)
    return adata


def beside_the_paper(adata: AnnData) -> pd.DataFrame:
    """Set the results beside the published ones."""
    cv = next(ec.get.performance(adata, "vote").loc[["cv"]].itertuples())
    n_genes = ec.get.result(adata, "neighborhood")["n_significant"].sum().item()
    agreeing = pd.crosstab(adata.obs["som_2"], adata.obs["diagnosis"]).max(axis=1).sum()
    rows = {
        "Genes above the 1% level": ("about 1,100", f"{n_genes:,}"),
        "Leave-one-out calls": ("36/38", f"{cv.n_called}/{cv.n}"),
        "Wrong calls": ("0", f"{cv.n_wrong}"),
        "Median strength": ("0.77", f"{cv.median_strength:.2f}"),
        "Two clusters match the diagnosis": ("34/38", f"{agreeing}/{adata.n_obs}"),
        "Four clusters, mostly": ("AML, B-ALL, B-ALL, T-ALL", _majorities(adata, "som_4")),
        "Classes that hold up": ("AML, B-ALL, T-ALL", _majorities(adata, "validate_classes")),
    }
    return pd.DataFrame.from_dict(rows, orient="index", columns=["Golub 1999", "exprclass"])


def _majorities(adata: AnnData, clusters: str) -> str:
    return ", ".join(sorted(pd.crosstab(adata.obs[clusters], adata.obs["subtype"]).idxmax(axis=1)))


def overview(adata: AnnData) -> Figure:
    """Draw finding, predicting and discovering side by side."""
    figure = plt.figure(figsize=(12, 3.7), layout="constrained")
    parts = figure.subfigures(1, 3, width_ratios=(1.1, 0.85, 1))
    ec.pl.neighborhood(adata, groups="AML", ax=parts[0].subplots())
    ec.pl.vote(adata, color="diagnosis", ax=parts[1].subplots())
    ec.pl.som(adata, "som_4", color="subtype", ax=parts[2].subplots())
    for part, title in zip(parts, ("Find markers", "Predict, or make no call", "Discover classes"), strict=True):
        part.suptitle(title, fontweight="bold", x=0.02, ha="left")
        part.axes[0].spines[["top", "right"]].set_visible(False)
    return figure


def figures(adata: AnnData) -> dict[str, Figure]:
    """Draw the paper's figures."""
    weakest = adata.obs["vote_strength"].idxmin()
    return {
        "overview": overview(adata),
        "neighborhood": ec.pl.neighborhood(adata),
        "strengths": ec.pl.vote(adata, color="subtype").figure,
        "markers": ec.pl.markers(adata, "vote", color="subtype", gene_symbols="description").figure,
        "weakest_sample": ec.pl.sample_votes(adata, sample=weakest, gene_symbols="description").figure,
        "som_2": ec.pl.som(adata, "som_2", color="diagnosis").figure,
        "som_4": ec.pl.som(adata, "som_4", color="subtype").figure,
    }


def main() -> None:
    """Run the analysis, print the comparison, and save the figures and the object."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to save the figures and leukemia.h5ad")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    plt.switch_backend("agg")
    adata = analyse()
    print(f"\n{beside_the_paper(adata).to_string()}\n")
    print(f"These are {adata.n_vars:,} of the paper's probes; ec.datasets.golub() has all, and the independent set.")
    for name, figure in figures(adata).items():
        figure.savefig(folder / f"{name}.png", dpi=150, bbox_inches="tight")
    ec.write(adata, folder / "leukemia.h5ad")
    ec.report(adata, folder / "leukemia.html", title="Golub's leukemias", gene_symbols="description")
    print(f"The figures, leukemia.h5ad and the report leukemia.html are in {folder}.")


if __name__ == "__main__":
    main()
