"""Add a sheet's columns to ``obs``."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._core.logging import logger
from ..._core.messages import counted, listed
from ..._store.reading.inputs import respellings
from .._annotations import frame
from .._orientation import squeezed
from .._text.numbers import MISSING_TEXT
from .._text.rows import Rows
from .matching import BY_NAME, BY_PATIENT, Match, best_match
from .parse import Sheet, columns_of, parsed

# What differs between a sample's lanes in nf-core's and SRA's sheets, and between a patient's rows in GDC's.
_OF_A_ROW = re.compile(
    r".*(fastq|fq|file|path|lane|flowcell|md5|url|ftp).*|(bam|r|read|index)\d?|(run|experiment)(id|accession|alias)?"
    r"|(m?bytes|m?bases|spots|avgspotlen|readcount|basecount|readgroup|releasedate|createdate|version)"
    r"|treatments[a-z]+|treatment(type|ortherapy|id|submitterid)"
)


def attach_sheet(adata: AnnData, sheets: Sequence[Sheet], unmatched: str) -> AnnData:
    """Add the columns of the one sheet, among a workbook's, that names the samples."""
    samples = adata.obs_names
    tables = [parsed(sheet, samples.tolist(), alone=len(sheets) == 1) for sheet in sheets]
    matches = [best_match(adata.obs, table) for table in tables]
    best = max(match.quality for match in matches)
    chosen, *rivals = (place for place, match in enumerate(matches) if match.quality == best)
    sheet, table, match = sheets[chosen], tables[chosen], matches[chosen]
    source = sheet.source if isinstance(sheet, Rows) else "obs="
    _check_match(match, samples, sheet, source, unmatched)
    if rivals:
        raise ValueError(f"{source} is not the only sheet that names the samples. Save the one you mean by itself.")
    found = np.array(list(map(bool, match.rows)))
    if match.by == BY_NAME or (match.by == BY_PATIENT and table.columns[match.column] in adata.obs):
        table = table.iloc[:, np.arange(table.shape[1]) != match.column]
    table = _one_row_each(table, match, source, by_line=isinstance(sheet, Rows))
    if isinstance(sheet, Rows):
        columns = [(str(title) or "unnamed", list(cells)) for title, cells in table.items() if title or any(cells)]
        table = frame(list(samples[found]), columns, sheet, classes=True)
    table = table.set_axis(np.flatnonzero(found))
    if unmatched == "drop" and not found.all():
        adata = adata[found] if adata.isbacked else adata[found].copy()
    elif not found.all():
        table = table.astype(dict.fromkeys(table.select_dtypes(bool), "boolean")).reindex(range(len(found)))
    attach_in_order(adata, table, source)
    return adata


def attach_in_order(adata: AnnData, table: pd.DataFrame, source: str) -> None:
    """Add columns that have a row for each sample."""
    if len(table) != adata.n_obs:
        raise ValueError(
            f"{source} has {counted(len(table), 'label')}, and there are {counted(adata.n_obs, 'sample')}."
        )
    if replaced := [name for name in table if name in adata.obs]:
        logger.warning("read: %s replaces the file's own %s.", source, listed(replaced))
    for name, values in table.items():
        if values.dtype.kind == "O" and (alike := respellings(values)):
            labels = dict.fromkeys(label for slip, meant in alike.items() for label in (meant, slip))
            logger.warning("read: in %r, %s are spelled almost alike, and count as different.", name, listed(labels))
    obs: pd.DataFrame = adata.obs
    adata.obs = pd.concat([obs.drop(columns=replaced), table.set_axis(adata.obs_names)], axis=1)


def _one_row_each(table: pd.DataFrame, match: Match, source: str, *, by_line: bool) -> pd.DataFrame:
    """Give a row for each sample that has any. A sample's several rows must agree, but in what describes the row."""
    groups = [rows for rows in match.rows if rows]
    if all(len(rows) == 1 for rows in groups):
        return table.iloc[[rows[0] for rows in groups]]
    merged = {}
    for at, (title, cells) in enumerate(zip(table.columns, columns_of(table), strict=True)):
        filled = [[row for row in rows if cells[row].lower() not in MISSING_TEXT] or rows[:1] for rows in groups]
        texts = [list(dict.fromkeys(cells[row] for row in rows)) for rows in filled]
        torn = next((place for place, distinct in enumerate(texts) if len(distinct) > 1), None)
        if torn is None:
            merged[at] = table.iloc[[rows[0] for rows in filled], at].reset_index(drop=True)
        elif not title or _OF_A_ROW.fullmatch(squeezed(str(title))):
            merged[at] = pd.Series(["; ".join(distinct) for distinct in texts], dtype=object)
        else:
            row = next(row for row in filled[torn] if cells[row] == texts[torn][1])
            raise ValueError(
                f"{source}{f', line {table.index[row]}' if by_line else ''}: duplicate sample names: "
                f"{match.names[row]!r} has several rows, which differ in {title!r} ({listed(texts[torn])}). Keep one "
                "row for each sample, or delete that column."
            )
    logger.info("read: merged the rows of %s in %s.", counted(sum(len(rows) > 1 for rows in groups), "sample"), source)
    return pd.DataFrame(merged, pd.RangeIndex(len(groups))).set_axis(table.columns, axis=1)


def _check_match(match: Match, samples: pd.Index, sheet: Sheet, source: str, unmatched: str) -> None:
    used = {row for rows in match.rows for row in rows}
    others = [name for row, name in enumerate(match.names) if name and row not in used]
    absent = [sample for sample, rows in zip(samples, match.rows, strict=True) if not rows]
    if absent and (unmatched == "error" or not used):
        way_out = "Samples are matched by name, below a header: correct the names"
        if used:
            way_out += ", or pass unmatched='keep' or unmatched='drop'. List in annotations= any that is no sample"
        elif isinstance(sheet, pd.DataFrame) and pd.api.types.is_integer_dtype(sheet.index):
            way_out += ". If the numbers in its index are the names, pass it as .rename_axis('sample')"
        raise ValueError(
            f"{source} has no row for {counted(len(absent), 'sample')}: {listed(absent, 20)}. Its rows that match no "
            f"sample: {listed(others, 20)}. {way_out}."
        )
    if absent:
        fate = "dropped" if unmatched == "drop" else "kept, with missing annotations"
        logger.warning(
            "read: %s without a row in %s, %s: %s.", counted(len(absent), "sample"), source, fate, listed(absent)
        )
    pairs = [(sample, match.names[rows[0]]) for sample, rows in zip(samples, match.rows, strict=True) if rows]
    inexact = [pair for pair in pairs if pair[0] != pair[1]]
    if match.by != BY_NAME:
        logger.info("read: matched the samples by %s, such as %r with %r.", match.by, *pairs[0])
    elif inexact:
        logger.warning(
            "read: %s matched in spite of case or punctuation, such as %r with %r.",
            counted(len(inexact), "name"),
            *inexact[0],
        )
    if match.by == BY_PATIENT and (n_shared := len(pairs) - len({name for _, name in pairs})):
        logger.warning(
            "read: %s of a patient who has another, such as normal tissue or a relapse, got the same annotations.",
            counted(n_shared, "sample"),
        )
    if others:
        logger.warning("read: %s also lists %s, which match no sample.", source, listed(others, 20))
