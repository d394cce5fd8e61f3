"""Colours for classes: colour-blind safe, and the same in every plot."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, is_color_like, to_hex, to_rgba_array

from .._core.messages import listed, spelled
from .._core.positions import scattered
from .._store.reading.inputs import categories, column

INK = "#222222"
MISSING = "#d9d9d9"
# Okabe and Ito's seven, then each time the colour farthest from all before it under three kinds of colour blindness.
# Black and grey are kept for marks and for missing values.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"),
    *("#774422", "#223399", "#99dd77", "#880066", "#9988ff", "#999955", "#55eeaa"),
    *("#992244", "#665588", "#006655", "#ee7788", "#ffbbee", "#663388"),
)
SCALES = ("viridis", "copper_r", "RdPu", "bone_r", "YlGn")
MAX_NUMBERED_CLASSES = 12


class ColumnColors(NamedTuple):
    """A column in colour: an RGBA row for each sample, and either its classes' colours or its colour scale."""

    rgba: np.ndarray
    classes: dict[str, str]
    scale: ScalarMappable | None


def palette(n: int) -> list[str]:
    """Give `n` different colours. Past the safe ones, they step through a rainbow by the golden ratio."""
    steps = scattered(n - len(PALETTE) + 1)[1:].tolist()
    return [*PALETTE[:n], *(to_hex(mpl.colormaps["turbo"](step)) for step in steps)]


def class_colors(
    adata: AnnData, name: str | None, classes: Iterable[object] | None = None, *, taken: Collection[str] = ()
) -> dict[str, str]:
    """Give ``{str(class): colour}`` for `classes`, by default for all those of ``obs[name]``.

    A class takes the colour of its place among the column's categories, from ``uns[f"{name}_colors"]`` if that is
    there. Classes that the column lacks, or all if there is no such column, take the next unused colours.
    Colours that are `taken` by other columns of the figure count as used.
    """
    known = [spelled(level) for level in categories(adata, name).categories] if name in adata.obs and name else []
    wanted = known if classes is None else list(classes)
    colors = chosen_colors(adata, name) if name and known else {}
    lacking = [level for level in dict.fromkeys([*known, *map(spelled, wanted)]) if level not in colors]
    used = {*taken, *colors.values()}
    unused = [color for color in palette(len(used) + len(lacking)) if color not in used]
    colors |= zip(lacking, unused, strict=False)
    return {str(level): colors[spelled(level)] for level in wanted}


def column_colors(adata: AnnData, name: str, rows: Any = slice(None), *, taken: Collection[str] = ()) -> ColumnColors:
    """Colour the samples at `rows` by a column of ``obs``: by class, or on a scale if it holds measurements.

    The colours and the scales, by name, that are `taken` by other columns of the figure are passed over.
    """
    values = column(adata, name)
    if is_measurement(values):
        numbers = np.ma.masked_invalid(values.to_numpy(dtype=float, na_value=np.nan))
        colormap = mpl.colormaps[next((scale for scale in SCALES if scale not in taken), SCALES[-1])].with_extremes(
            bad=MISSING
        )
        scale = ScalarMappable(Normalize(numbers.min(), numbers.max()), colormap)
        return ColumnColors(np.asarray(scale.to_rgba(numbers))[rows], {}, scale)
    return label_colors(adata, name, categories(adata, name)[rows], taken=taken)


def label_colors(
    adata: AnnData, name: str | None, labels: pd.Categorical, *, taken: Collection[str] = ()
) -> ColumnColors:
    """Colour labels, such as calls, like the same classes in ``obs[name]``."""
    classes = labels.remove_unused_categories()
    colors = class_colors(adata, name, classes.categories, taken=taken)
    rgba = to_rgba_array([*colors.values(), MISSING])[classes.codes]
    return ColumnColors(rgba, colors | ({"(missing)": MISSING} if classes.isna().any() else {}), None)


def legend_colors(colored: ColumnColors) -> Mapping[str, Any]:
    """Give the classes' colours, or those of the lowest, middle and highest value of a scale."""
    if colored.scale is None:
        return colored.classes
    low, high = colored.scale.get_clim()
    return {f"{value:.3g}": colored.scale.to_rgba(np.array(value)) for value in (low, (low + high) / 2, high)}


def is_measurement(values: pd.Series) -> bool:
    """Say whether a column gets a colour scale: it holds numbers, and more than a few whole ones."""
    if values.dtype.kind not in "iuf":
        return False
    present = values.dropna()
    return present.nunique() > MAX_NUMBERED_CLASSES or bool((present % 1 != 0).any())


def chosen_colors(adata: AnnData, name: str) -> dict[str, str]:
    """Give the colours that ``uns[f"{name}_colors"]`` sets for the classes of a column."""
    if (chosen := adata.uns.get(f"{name}_colors")) is None:
        return {}
    pairs = chosen.items() if hasattr(chosen, "items") else zip(_levels(adata, name), chosen, strict=False)
    colors = {spelled(level): color for level, color in pairs}
    if wrong := [color for color in colors.values() if not is_color_like(color)]:
        raise ValueError(f"uns[{name + '_colors'!r}] holds {listed(wrong)}: not colours. Mend it, or delete it.")
    return {level: to_hex(color) for level, color in colors.items()}


def _levels(adata: AnnData, name: str) -> pd.Index:
    # As scanpy counts them, blank ones included.
    return pd.Categorical(adata.obs[name]).categories
