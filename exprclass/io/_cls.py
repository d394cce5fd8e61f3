"""CLS: one class or number for each sample, in the order of the expression file."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from .._core.logging import logger
from .._core.messages import counted, listed
from .._core.options import as_list
from .._store.reading.inputs import categories, column
from ._text.cells import spelled, unescape, write_rows
from ._text.numbers import decimal_mark, number
from ._text.rows import Rows

_SAVED_AS_CSV = re.compile(r"\d+([;,])\d+\1(?:1\1*)?$|#numeric([;,])")
_SIZES = re.compile(r"([0-9]{1,18}) ([0-9]{1,18})( 1)?")


def cls_delimiter(lines: list[str]) -> str:
    """Go by the first line, which a spreadsheet may have saved as CSV. Names such as t(9;22) would mislead."""
    return next((found[1] or found[2] for line in lines[:5] if (found := _SAVED_AS_CSV.match(line))), "\t")


def read_cls(rows: Rows, codes: str | None) -> pd.DataFrame:
    """Read a categorical file into the column "class", or a numeric one into a column for each profile."""
    start = rows.find(lambda cells: _SIZES.fullmatch(" ".join(_words(cells))) or _is_numeric(cells))
    if start is None:
        raise rows.error(
            0, "a CLS file starts with #numeric, or with the numbers of samples and classes, as in '38 2 1'."
        )
    rows = rows[start:]
    if len(rows) < 3:
        raise rows.error(
            -1, "the file ends before its labels. It needs a line that starts with #, and the labels below."
        )
    if not rows.filled(1)[0].startswith("#"):
        raise rows.error(1, "this line should start with # and give the names.")
    return _profiles(rows) if _is_numeric(rows.filled(0)) else pd.DataFrame({"class": _classes(rows, codes)})


def write_cls(adata: AnnData, path: Path, groupby: str | Sequence[str] | None) -> None:
    """Write one column of classes, or any columns of numbers."""
    if not groupby:
        raise ValueError(f"A CLS file holds a column of obs. Name it with groupby=: {listed(adata.obs.columns, 12)}.")
    columns = {name: column(adata, name) for name in as_list(groupby)}
    for name in columns:
        if (gaps := categories(adata, name).isna()).any():
            raise ValueError(
                f"CLS has no missing values, and obs[{name!r}] lacks {listed(adata.obs_names[gaps])}. "
                "Leave these samples out, of the expression file too."
            )
    if all(values.dtype.kind in "iuf" for values in columns.values()):
        rows = [["#numeric"]]
        for name, values in columns.items():
            rows += [["#" + _one_word(name)], spelled(values.to_numpy(float), " ", "nan").split()]
    elif len(columns) == 1:
        # Numbered as they first appear, the codes mean the same to GenePattern and to GSEA.
        codes, classes = pd.factorize(*columns.values())
        names = [_one_word(str(name)) for name in classes]
        if len(set(names)) < len(names):
            raise ValueError(
                f"CLS allows no spaces in a name, and without them these are not distinct: {listed(classes)}."
            )
        rows = [[str(len(codes)), str(len(names)), "1"], ["#", *names], list(map(str, codes))]
    else:
        raise ValueError(f"A CLS file holds one column of classes, or columns of numbers, not {listed(columns)}.")
    write_rows(path, ((cells, None) for cells in rows), " ", "")


def _one_word(name: str) -> str:
    word = re.sub(r"\s+", "_", name)
    if word != name:
        logger.warning("write: CLS allows no spaces in a name, so %r became %r.", name, word)
    return word


def _words(cells: list[str]) -> list[str]:
    return " ".join(cells).split()


def _is_numeric(cells: list[str]) -> bool:
    return "".join(_words(cells)).lower() == "#numeric"


def _classes(rows: Rows, codes: str | None) -> pd.Categorical:
    n_samples, n_classes = map(int, _words(rows.filled(0))[:2])
    # Between tabs, a name may have spaces.
    named = list(filter(None, [rows.filled(1)[0][1:].strip(), *rows.filled(1)[1:]]))
    names = [unescape(name) for name in (named if len(named) == n_classes else _words(named))]
    if len(set(names)) != n_classes or len(names) != n_classes:
        raise rows.error(
            1,
            f"line {rows.lines[0]} declares {counted(n_classes, 'class', 'classes')}, and this one names "
            f"{listed(names)}. Each needs one name of its own, without spaces.",
        )
    labels = [cell for cells in rows[2:] for cell in cells if cell]
    labels = [unescape(label) for label in (labels if len(labels) == n_samples else _words(labels))]
    if len(labels) != n_samples:
        raise rows.error(
            2, f"{counted(len(labels), 'label')}, and line {rows.lines[0]} declares {n_samples:,} samples."
        )
    meaning = _meaning(list(dict.fromkeys(labels)), names, codes, rows)
    return pd.Categorical([meaning[label] for label in labels], names)


def _meaning(labels: list[str], names: list[str], codes: str | None, rows: Rows) -> dict[str, str]:
    """Map each distinct label, listed as they first appear, to its class."""
    spellings = {name.lower(): name for name in names} | {name: name for name in names}
    by_name = {label: name for label in labels if (name := spellings.get(label, spellings.get(label.lower())))}
    by_order = dict(zip(labels, names, strict=True)) if len(labels) == len(names) else None
    by_value = _by_value(labels, names)
    if by_value and by_value == by_order:
        return by_value
    if len(by_name) == len(labels):
        return by_name
    if by_value and by_order and codes is None:
        first = next(label for label in labels if by_value[label] != by_order[label])
        raise rows.error(
            2,
            f"the codes do not first appear in rising order, so {first} means {by_value[first]!r} to most of "
            f"GenePattern and {by_order[first]!r} to GSEA. Pass codes='value' (the lowest code is the first name) or "
            "codes='order' (the first code to appear is the first name).",
        )
    if by_value and codes != "order":
        return by_value
    if by_order and (by_value or not by_name):
        return by_order
    raise rows.error(2, f"the labels {listed(labels)} do not fit the classes {listed(names)}.")


def _by_value(labels: list[str], names: list[str]) -> dict[str, str] | None:
    if not all(re.fullmatch(r"[0-9]{1,9}", label) for label in labels):
        return None
    values = sorted(map(int, labels))
    if len(set(values)) == len(names):
        return {label: names[values.index(int(label))] for label in labels}
    # With a class left unused, only a 0 or the highest code shows where counting starts.
    starts = [start for start in (0, 1) if start <= values[0] and values[-1] < start + len(names)]
    return {label: names[int(label) - starts[0]] for label in labels} if len(starts) == 1 else None


def _profiles(rows: Rows) -> pd.DataFrame:
    heads = [row for row in range(1, len(rows)) if rows.filled(row)[0].startswith("#")]
    mark = rows.decimal or decimal_mark((word for cells in rows for word in _words(cells)), rows.delimiter)
    profiles: list[list[float]] = []
    for row in range(1, len(rows)):
        if row in heads:
            profiles.append([])
            continue
        for word in _words(rows.filled(row)):
            if (value := number(word, mark, certain=rows.decimal is not None)) is None:
                raise rows.error(
                    row, f"{word!r} is not a number with the decimal mark {mark!r}. Correct it, or pass decimal=."
                )
            profiles[-1].append(value)
    size = Counter(map(len, profiles)).most_common(1)[0][0]
    for row, profile in zip(heads, profiles, strict=True):
        if len(profile) != size or not profile:
            raise rows.error(row, f"this profile has {counted(len(profile), 'value')}, and the others {size:,}.")
    names = [" ".join(rows.filled(row))[1:].strip() or "value" for row in heads]
    return pd.DataFrame(np.transpose(profiles), columns=make_index_unique(pd.Index(names)))
