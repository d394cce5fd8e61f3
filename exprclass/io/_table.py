"""A plain table of values, with a header and any columns of annotations. featureCounts writes one."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from anndata import AnnData

from .._core.logging import logger
from .._core.messages import counted, listed, suggestion
from ._annotations import assemble, check_names, frame
from ._gct import read_calls
from ._orientation import find_samples, heads_names, is_annotation, numbers_rows, squeezed
from ._text.cells import write_rows
from ._text.numbers import MISSING_NUMBER, is_number, read_numbers
from ._text.rows import Rows

_FEATURECOUNTS = ["chr", "start", "end", "strand", "length"]
_SUMMARY = re.compile(r"__\w+|N_(unmapped|multimapping|noFeature|ambiguous)|(?i:(grand )?totals?|sum)")
_OLD_HTSEQ = ("no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique")
_SPREADSHEET_DATE = re.compile(
    r"\d\d?[-. ]+(mar|sep|dec|oct|feb|nov|apr)|(mar|sep|dec|oct)-\d\d|\d{4}-\d\d-\d\d.*", re.I
)
_ROWS_TO_JUDGE = 40


def read_table(
    rows: Rows, samples: str | None, annotations: Sequence[str] = (), known: Collection[str] = ()
) -> AnnData:
    """Read a table either way round. `known` are the sample sheet's cells, which may show where the samples are."""
    rows = _without_footnotes(rows[rows.header(_has_numbers) :])
    if len(rows) < 2:
        raise rows.error(0, "there are no values below this header.")
    header, body = _header(rows), rows[1:]
    described, measured, called = _roles(header, body, annotations)
    values = read_numbers(body, header, measured)
    labels = [body.cells(row, described[-1] + 1) for row in range(len(body))]
    columns = [(header[column], [cells[column] for cells in labels]) for column in described]
    corner, down = columns.pop(_names_column(columns))
    columns = [(title or "unnamed", cells) for title, cells in columns if title or any(cells)]
    across = [header[column] for column in measured]
    counted_features = [squeezed(title) for title in header[1:6]] == _FEATURECOUNTS
    samples = samples or ("columns" if counted_features or called else find_samples(corner, down, across, known))
    if samples is None:
        raise ValueError(
            f"{rows.source} does not show which way round it is. Pass samples='columns' if {listed(across, 3)} are the "
            f"samples, or samples='rows' if {listed(down, 3)} are."
        )
    check_names(across, "sample" if samples == "columns" else "gene", rows, 0)
    check_names(down, "gene" if samples == "columns" else "sample", body)
    by_row, by_column = frame(down, columns, rows, classes=samples == "rows"), frame(across, [], classes=False)
    layers = {"calls": read_calls(body, called)} if called else {}
    if samples == "rows":
        adata = assemble(values, by_row, by_column, layers=layers)
    else:
        adata = assemble(values.T, by_column, by_row, layers={name: layer.T for name, layer in layers.items()})
    if counted_features:
        adata.obs["file"] = adata.obs_names
        adata.obs_names = sample_names(adata.obs_names)
    if dated := list(filter(_SPREADSHEET_DATE.fullmatch, adata.var_names)):
        logger.warning("read: a spreadsheet seems to have turned these gene names into dates: %s.", listed(dated))
    return without_summaries(adata)


def write_table(adata: AnnData, values: np.ndarray, path: Path, delimiter: str) -> None:
    """Write genes in rows, and say so in the corner."""
    if left_out := [*adata.obs.columns, *adata.var.columns]:
        logger.warning("write: a plain table has no place for the annotations %s. GCT has.", listed(left_out, 20))
    rows = zip(([gene] for gene in adata.var_names), values.T, strict=True)
    write_rows(path, [(["gene", *adata.obs_names], None), *rows], delimiter, "NA")


def without_summaries(adata: AnnData) -> AnnData:
    """Move the rows that count or add up reads, and are no genes, to ``obs``. Drop a sample that adds up the others."""
    summary = np.array([name in _OLD_HTSEQ or bool(_SUMMARY.fullmatch(name)) for name in adata.var_names])
    total = np.array([bool(_SUMMARY.fullmatch(name)) for name in adata.obs_names])
    if total.any():
        logger.warning("read: %s is taken for a sum, not a sample, and left out.", listed(adata.obs_names[total]))
    if not summary.any() and not total.any():
        return adata
    for gene in np.flatnonzero(summary):
        adata.obs[adata.var_names[gene].lstrip("_")] = adata.X[:, gene]
    return adata[~total, ~summary].copy()


def sample_names(files: Sequence[str]) -> list[str]:
    """Name samples after their files or, where those are named alike, after their folders."""
    parts = [re.split(r"[/\\]", file) for file in files]
    endings = (
        r"(?i)([._-]?(ReadsPerGene|Aligned)\..*|([._-](bam|sam|cram|sorted|htseq|counts?|txt|tsv|tab|csv|out|gz))+)$"
    )
    for names in ([re.sub(endings, "", path[-1]) for path in parts], [["", *path][-2] for path in parts]):
        if all(names) and len(set(names)) == len(names):
            return names
    return list(files)


def _has_numbers(cells: list[str]) -> bool:
    return any(map(is_number, cells[1:]))


def _without_footnotes(rows: Rows) -> Rows:
    """Drop remarks below the table: a comment, or a sentence alone in its row."""
    end = len(rows)
    while end > 2 and len(cells := rows.filled(end - 1)) == 1 and (cells[0].startswith("#") or cells[0].count(" ") > 1):
        end -= 1
    if end < len(rows):
        logger.warning("read: line %d and below are taken for remarks: %s.", rows.lines[end], listed(rows.filled(end)))
    return rows[:end]


def _header(rows: Rows) -> list[str]:
    header = rows.filled(0)
    if len(rows.cells(0)) == len(header) == rows[1:].usual_width() - 1 and not heads_names(header[0]):
        return ["", *header]
    if header[0] and not any(map(heads_names, filter(None, header[:2]))):
        below = rows.cells(1)
        numeric = [cell for cell, under in zip(header[1:], below[1:], strict=False) if is_number(under)]
        if numeric and all(is_number(cell) or cell.lower() in MISSING_NUMBER for cell in numeric):
            raise rows.error(
                0,
                "this looks like values, not a header. Add a line that names the columns or, if these are their names, "
                f"write 'gene' or 'sample_id' in place of {header[0]!r}.",
            )
    return header


def _roles(header: list[str], body: Rows, annotations: Sequence[str]) -> tuple[list[int], list[int], list[int]]:
    """Sort the columns into names and annotations, values, and calls."""
    if unknown := [title for title in annotations if title not in header]:
        raise KeyError(f"{body.source} has no column {listed(unknown)}. {suggestion(unknown[0], header)}")
    chosen = np.unique(np.linspace(0, len(body) - 1, _ROWS_TO_JUDGE).astype(int))
    seen = list(zip(*(body.exactly(row, len(header)) for row in chosen), strict=True))
    used = [column for column, cells in enumerate(seen) if header[column] or any(cells)]
    titled = [column for column in used if header[column] and heads_names(header[column])]
    names_later = titled and header[used[0]] and not _is_text(seen[used[0]]) and _is_text(seen[titled[0]])
    # A column that looks blank is read with the annotations, so that nothing in it goes unseen.
    declared = {titled[0] if names_later else used[0]} | (set(range(len(header))) - set(used))
    declared |= {column for column in used if header[column] in annotations or is_annotation(header[column])}
    text = {column for column in used if column not in declared and _is_text(seen[column])}
    measured = [column for column in used if column not in declared and column not in text]
    if not measured:
        raise body.error(
            0,
            f"no column of numbers among {listed(header)}. If this is a sample sheet, pass it as obs= with the "
            "expression file.",
        )
    called = [column + 1 for column in measured]
    if not all(column in text and set(seen[column]) <= {"P", "M", "A", ""} for column in called):
        called = []
    if between := [column for column in sorted(text - set(called)) if measured[0] < column < measured[-1]]:
        before = [header[column] for column in measured if column < between[0]]
        raise body.error(
            0,
            f"the column {header[between[0]]!r} holds text, such as {max(seen[between[0]])!r:.40}, between columns of "
            f"numbers. Correct it, or list in annotations= the columns that are no values: this one or the "
            f"{counted(len(before), 'column')} before it ({listed(before)}).",
        )
    return sorted((declared | text) - set(called)), measured, called


def _is_text(cells: Sequence[str]) -> bool:
    """Tell a column of words from one of numbers, some of which may be mistyped."""
    if all(map(is_number, cells[:3])):
        return False
    known = [cell for cell in cells if cell.lower() not in MISSING_NUMBER]
    if not known:
        return any(cell in ("-", "---", ".") for cell in cells)
    words = (not is_number(cell) and any(map(str.isalpha, cell)) and not cell.startswith("#") for cell in known)
    return 2 * sum(words) > len(known)


def _names_column(columns: list[tuple[str, list[str]]]) -> int:
    """Choose the first column that can name the rows: not a description, a row number, or one with gaps."""
    for place, (title, cells) in enumerate(columns):
        fits = heads_names(title) or (place == 0 and not is_annotation(title))
        if fits and all(cells) and not numbers_rows(title, cells) and "description" not in title.lower():
            return place
    return next((place for place, (_, cells) in enumerate(columns) if any(cells)), 0)
