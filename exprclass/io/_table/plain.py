"""A plain table of values, with a header and any rows and columns of annotations. featureCounts writes one."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from anndata import AnnData

from ..._core.logging import logger
from ..._core.messages import listed
from .._annotations import assemble, check_names, frame
from .._files import sample_names
from .._gct import read_calls
from .._orientation import (
    describes_samples,
    find_samples,
    heads_names,
    heads_samples,
    is_annotation,
    is_sample,
    numbers_rows,
    squeezed,
)
from .._strays import Claims, set_aside
from .._text.cells import write_rows
from .._text.numbers import read_numbers
from .._text.rows import Rows
from .header import Parts, cut
from .roles import Roles, sort_columns, with_layers, without_strays

_FEATURECOUNTS = ["chr", "start", "end", "strand", "length"]
_EXTRA_ATTRIBUTES = re.compile(r"""--extraAttributes[\s"=]+([^\s"]+)""")
_ALIGNMENTS = re.compile(r"\.(bam|sam|cram)$", re.IGNORECASE)
_SPREADSHEET_DATE = re.compile(
    r"\d\d?[-. ]+(mar|sep|dec|oct|feb|nov|apr)|(mar|sep|dec|oct)-\d\d|\d{4}-\d\d-\d\d.*", re.I
)
_NO_NAME = frozenset({"", "NA", "N/A", "#N/A", "NaN", "-", "--", "---"})


def read_table(rows: Rows, samples: str | None, claims: Claims) -> AnnData:
    """Read a table either way round."""
    parts = cut(rows, claims)
    header, body = parts.header, parts.body
    counted_features = [squeezed(title) for title in header[1:6]] == _FEATURECOUNTS
    if counted_features:
        claims = replace(claims, annotations=[*claims.annotations, *_extra_attributes(rows, header)])
    roles = sort_columns(parts, claims)
    cells = _cells(body, roles.described)
    corner, down, named_by = _row_names(header, cells) if roles.named else _row_numbers(body)
    claims.check(rows.source, {*header, *down, *(title for title, _ in parts.notes)})
    if not samples and (counted_features or roles.calls or parts.kinds):
        samples = "columns"
    by_sample = roles if samples == "rows" else with_layers(roles, parts, claims)
    samples = samples or find_samples(corner, down, by_sample.names, claims.known) or _last_clue(by_sample, parts)
    if samples is None:
        raise ValueError(
            f"{rows.source} does not show which way round it is. Pass samples='columns' if {listed(roles.names, 3)} "
            f"are the samples, or samples='rows' if {listed(down, 3)} are."
        )
    in_rows = samples == "rows"
    roles = without_strays(roles if in_rows else by_sample, parts, claims, in_rows)
    cells |= _cells(body, [column for column in roles.described if column not in cells])
    values, layers = _values(parts, roles)
    about_rows = [
        (header[column] or "unnamed", cells[column])
        for column in roles.described
        if column != named_by and (header[column] or any(cells[column]))
    ]
    across, about_columns = roles.names, [(title, [line[at] for at in roles.measured]) for title, line in parts.notes]
    if in_rows and not heads_samples(corner) and _are_classes(down, claims):
        down, about_rows = _numbered(down), [(corner or "class", down), *about_rows]
    elif not in_rows and _are_classes(across, claims):
        across, about_columns = _numbered(across), [("class", across), *about_columns]
    check_names(across, "gene" if in_rows else "sample", parts.top, 0)
    check_names(down, "sample" if in_rows else "gene", body)
    by_row, by_column = (
        frame(down, about_rows, rows, classes=in_rows),
        frame(across, about_columns, rows, classes=not in_rows),
    )
    if in_rows:
        adata = assemble(values, by_row, by_column, layers=layers)
    else:
        adata = assemble(values.T, by_column, by_row, layers={name: layer.T for name, layer in layers.items()})
    if counted_features:
        adata.obs["file"] = adata.obs_names
        adata.obs_names = sample_names(adata.obs_names)
    if dated := list(filter(_SPREADSHEET_DATE.fullmatch, adata.var_names.tolist())):
        logger.warning("read: a spreadsheet seems to have turned these gene names into dates: %s.", listed(dated))
    return set_aside(adata, rows.source, claims, genes_in_columns=in_rows)


def write_table(adata: AnnData, values: np.ndarray, path: Path, delimiter: str) -> None:
    """Write genes in rows, and say so in the corner."""
    if left_out := [*adata.obs.columns, *adata.var.columns]:
        logger.warning("write: a plain table has no place for the annotations %s. GCT has.", listed(left_out, 20))
    rows = zip(([gene] for gene in adata.var_names), values.T, strict=True)
    write_rows(path, [(["gene", *adata.obs_names], None), *rows], delimiter, "NA")


def _extra_attributes(rows: Rows, header: list[str]) -> list[str]:
    """Find the attributes that featureCounts' command names, or that stand before its first alignment file."""
    named = [name for text in rows.texts[:3] for names in _EXTRA_ATTRIBUTES.findall(text) for name in names.split(",")]
    start = 1 + len(_FEATURECOUNTS)
    files = [column for column, title in enumerate(header) if _ALIGNMENTS.search(title)]
    return [title for title in header[start:] if title in named or (files and title in header[start : files[0]])]


def _last_clue(roles: Roles, parts: Parts) -> str | None:
    """Take further quantities, or a row of classes, as a sign that the samples are the columns."""
    return "columns" if roles.layers or any(is_annotation(title) for title, _ in parts.notes) else None


def _values(parts: Parts, roles: Roles) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    layers = {"calls": read_calls(parts.body, roles.calls)} if roles.calls else {}
    columns = sorted([*roles.measured, *(column for columns in roles.layers.values() for column in columns)])
    values = read_numbers(parts.body, parts.header, columns)
    if not roles.layers:
        return values, layers
    layers |= {kind: values[:, np.searchsorted(columns, places)] for kind, places in roles.layers.items()}
    return values[:, np.searchsorted(columns, roles.measured)], layers


def _cells(body: Rows, columns: list[int]) -> dict[int, list[str]]:
    return dict(zip(columns, body.columns(columns), strict=True))


def _row_names(header: list[str], cells: dict[int, list[str]]) -> tuple[str, list[str], int]:
    """Choose the first column that can name the rows: not a description, a row number, or one that is mostly empty.

    Give its title, the names and its place. A row that has no name there takes it from the next such column.
    """
    fitting = [
        column
        for place, (column, names) in enumerate(cells.items())
        if (heads_names(header[column]) or (place == 0 and not is_annotation(header[column])))
        and not numbers_rows(header[column], names)
        and "description" not in header[column].lower()
    ]
    filled = [column for column in fitting if 2 * sum(map(_NO_NAME.__contains__, cells[column])) <= len(cells[column])]
    chosen = next((column for column in (*filled, *cells) if any(cells[column])), next(iter(cells)))
    names = list(cells[chosen])
    gaps = [row for row, name in enumerate(names) if name in _NO_NAME]
    # In a CDT file, the row of weights has its title among the tree's leaves.
    others = [*fitting, *(column for column in cells if squeezed(header[column]) == "gid")]
    for row in gaps:
        names[row] = next((cells[other][row] for other in others if cells[other][row] not in _NO_NAME), names[row])
    if renamed := [names[row] for row in gaps if names[row] not in _NO_NAME and not describes_samples(names[row])]:
        logger.warning("read: rows with no %r are named from another column: %s.", header[chosen], listed(renamed))
    return header[chosen], names, chosen


def _row_numbers(body: Rows) -> tuple[str, list[str], int]:
    logger.warning("read: no column of %s names its rows, so they are numbered.", body.source)
    return "", [str(row + 1) for row in range(len(body))], -1


def _are_classes(names: Sequence[str], claims: Claims) -> bool:
    """Tell classes that stand in place of the samples' names from a sample that is there twice."""
    distinct = set(names)
    named = any(is_sample(name) or squeezed(name) in claims.known for name in distinct)
    return 1 < len(distinct) <= len(names) / 2 and "" not in distinct and not named


def _numbered(classes: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for label in classes:
        seen[label] += 1
        names.append(f"{label}_{seen[label]}")
    logger.warning(
        "read: %s repeat, and are taken for classes. The samples are named %s.", listed(seen), listed(names, 3)
    )
    return names
