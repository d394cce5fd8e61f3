"""What the page says and shows of each result."""

import base64
import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import pl
from .._core.testing.permutations import ALPHA, too_few_to_pass
from .._store.predictions.calls import PREDICTING_TOOLS, role_metrics
from .._store.results import stored_entry
from .tables import Table, scored_roles, tables_of

_DPI, _PIXELS_AN_INCH = 150, 85
_FEWEST_FOR_A_FIGURE = 4
_HEADLINE = re.compile(
    r"^(Cross-validated|Held out|Resubstitution|Hazard ratio)| is better\.$|^\S+ - \S+: | genes above the "
)
_TITLES = {
    "tl.qc": "Quality of the samples",
    "tl.s2n": "Marker genes",
    "tl.markers": "Marker genes",
    "tl.neighborhood": "Neighborhood analysis",
    "tl.classify": "Prediction",
    "tl.vote": "Prediction by weighted voting",
    "tl.signature": "Prognostic signature",
    "tl.risk_score": "Risk score",
    "tl.predict": "Calls of a saved model",
    "tl.compare": "Comparison of predictors",
    "tl.sweep": "Accuracy by number of genes",
    "tl.rfe": "Recursive elimination of genes",
    "tl.stability": "Stability of the gene list",
    "tl.discover": "Discovered classes",
    "tl.som": "Self-organizing map",
    "tl.kmeans": "k-means clusters",
    "tl.hclust": "Hierarchical clusters",
    "tl.consensus": "Consensus clusters",
    "tl.validate_classes": "Test of the clusters",
    "tl.batch_effect": "Batch effects",
    "tl.survival": "Survival",
    "tl.odds_ratio": "Odds ratio",
    "tl.clinical_risk": "Clinical risk",
    "tl.compare_risk": "Clinical against genomic risk",
}

Draw = Callable[[], Axes | Figure]


class Image(NamedTuple):
    """A figure as a data address, with its size in pixels of the page."""

    caption: str
    address: str
    width: int
    height: int


class Section(NamedTuple):
    """One result."""

    key: str
    title: str
    verdict: str
    """"passed", "failed", "untested", or "" for a result that claims nothing."""
    lines: list[str]
    caveats: list[str]
    images: list[Image]
    tables: list[Table]

    @property
    def headlines(self) -> list[str]:
        """The verdict, and the scores behind it."""
        return self.lines[:1] + [line for line in self.lines[1:] if _HEADLINE.search(line)]


def section_of(adata: AnnData, key: str, result: xr.Dataset, symbols: str | None) -> Section:
    """Gather a result's text, figures and tables."""
    facts, function = result.attrs, result.attrs["function"]
    subject = facts["params"].get("groupby")
    lines = [line.strip() for line in facts["summary"].splitlines()]
    caveats = [line.removeprefix("Note: ") for line in lines if line.startswith("Note: ")]
    caveats += [facts[name] for name in ("sample_subset", "gene_subset", "changed") if name in facts]
    images = []
    for caption, draw in _figures(adata, key, result, symbols) if adata.n_obs >= _FEWEST_FOR_A_FIGURE else ():
        try:
            images.append(_image(caption, draw))
        except (ValueError, KeyError) as error:
            lines.append(f"A figure is left out ({caption.rstrip('.')}): {error.args[0]}")
    return Section(
        key,
        _TITLES.get(function, function) + (f": {subject}" if isinstance(subject, str) else ""),
        _verdict(result),
        [_plain(line) for line in lines if not line.startswith("Note: ")],
        [_plain(caveat[0].upper() + caveat[1:]) for caveat in caveats],
        images,
        list(tables_of(adata, key, result, symbols)),
    )


def _plain(line: str) -> str:
    """Spell a column as a reader without Python would."""
    return re.sub(r"\bobs\[('[^']*')\]", r"\1", line)


def _verdict(result: xr.Dataset) -> str:
    if "p_value" not in result or result["p_value"].ndim:
        return ""
    p_value, n_permutations = result["p_value"].item(), result.sizes.get("permutation")
    if np.isnan(p_value) or too_few_to_pass(p_value, n_permutations or 0):
        return "untested"
    return "passed" if p_value <= result.attrs["params"].get("alpha", ALPHA) else "failed"


def _figures(adata: AnnData, key: str, result: xr.Dataset, symbols: str | None) -> Iterator[tuple[str, Draw]]:
    """Yield the caption of each figure that the result has, and how to draw it."""
    function = result.attrs["function"]

    def of(plot: Callable[..., Axes | Figure], **options: object) -> Draw:
        return partial(plot, adata, key, **options)

    heatmap = "The leading genes in each sample, from low (blue) to high (red).", of(pl.markers, gene_symbols=symbols)
    if function in (*PREDICTING_TOOLS, "tl.risk_score") and "survival" in result:
        if scored_roles(result):
            yield "Survival of the risk groups.", of(pl.survival)
            yield "Predicted against observed survival.", of(pl.calibration)
    elif function in PREDICTING_TOOLS:
        if role_metrics(result):
            yield "Calls by true class.", of(pl.confusion)
            yield "Sensitivity against specificity, over all cutoffs.", of(pl.roc)
            if "probability" in result:
                yield "Stated probabilities against the share that came true.", of(pl.calibration)
        if function == "tl.signature":
            yield "The signature's genes, and each sample's score.", of(pl.signature, gene_symbols=symbols)
        elif (
            function != "tl.predict" and "model" in stored_entry(adata, key) and result.attrs["params"]["n_genes"] != 0
        ):
            yield heatmap
    elif function in ("tl.markers", "tl.s2n"):
        if function == "tl.markers" and result.sizes["group"] <= 2:
            yield "Each gene's effect against its p-value.", of(pl.volcano, gene_symbols=symbols)
        yield heatmap
    elif function == "tl.survival":
        yield "Kaplan-Meier curves.", of(pl.survival)
        if result.sizes.get("term"):
            yield "Hazard ratios with their 95% limits.", of(pl.forest)
    elif function in ("tl.som", "tl.kmeans") and "sample" in result["node"].dims:
        yield "The samples in each cluster.", of(pl.som)
    elif function == "tl.discover":
        yield "The classes, their markers, and the tests behind them.", of(pl.discover, gene_symbols=symbols)
    elif function in _ONE_FIGURE and (function != "tl.rfe" or "accuracy" in result):
        caption, name = _ONE_FIGURE[function]
        yield caption, of(getattr(pl, name))


_ONE_FIGURE = {
    "tl.qc": ("Depth, likeness and principal components. Crosses are flagged samples.", "qc"),
    "tl.neighborhood": ("The genes' scores against those for permuted classes.", "neighborhood"),
    "tl.compare": ("Each predictor's score and their differences, with 95% limits.", "compare"),
    "tl.sweep": ("Cross-validated accuracy by number of genes.", "sweep"),
    "tl.rfe": ("Cross-validated accuracy by number of genes.", "sweep"),
    "tl.stability": ("How the gene list changes with the patients that it is found in.", "stability"),
    "tl.hclust": ("The tree, and the most variable genes.", "hclust"),
    "tl.consensus": ("How often each two samples share a cluster.", "consensus"),
    "tl.validate_classes": ("How well each pair of clusters is told apart.", "pair_strengths"),
    "tl.batch_effect": ("The batches' classes, and the genes that follow the batches.", "batch_effect"),
    "tl.odds_ratio": ("Odds ratios with their 95% limits.", "forest"),
}


def _image(caption: str, draw: Draw) -> Image:
    before, content = set(plt.get_fignums()), io.BytesIO()
    try:
        with plt.ioff():
            figure = draw().figure
            assert isinstance(figure, Figure)
            figure.savefig(content, format="png", dpi=_DPI, facecolor="white")
    finally:
        for number in set(plt.get_fignums()) - before:
            plt.close(number)
    width, height = (round(_PIXELS_AN_INCH * inches) for inches in figure.get_size_inches())
    return Image(caption, f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}", width, height)
