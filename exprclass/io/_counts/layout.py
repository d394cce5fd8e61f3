"""Read one file of counts, and learn its layout."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._core.logging import logger
from ..._core.messages import listed
from ..._core.tallies import SUMMARY
from .._annotations import assemble, check_names, frame
from .._files import sample_names, stem
from .._hdf5 import open_hdf5, require_room
from .._orientation import heads_names, squeezed
from .._strays import Claims, without_summaries
from .._table import read_table
from .._text.numbers import is_number, read_numbers
from .._text.rows import Rows

STRANDS = ("unstranded", "forward", "reverse")
_GDC_STRANDS = ("unstranded", "stranded_first", "stranded_second")
# The titles of the counts, the TPM and the effective lengths.
_ESTIMATES = {
    "salmon": ("numreads", "tpm", "effectivelength"),
    "kallisto": ("estcounts", "tpm", "efflength"),
    "RSEM": ("expectedcount", "tpm", "effectivelength"),
}
_NAMES = ("name", "targetid", "transcriptid", "geneid", "transcriptids")
_LAST_SUMMARIES = ("alignment_not_unique", "notaligned")
_N_SUMMARIES = 5
_DAMAGED_COUNT = re.compile(r"#.*|\W*\d[\W\d]*(?: .*)?|(?i:n/?a|nan)")


@dataclass(frozen=True, eq=False)
class CountFile:
    """A file that has been read."""

    source: str
    program: str
    """"STAR", a key of `_ESTIMATES`, or "" for plain counts."""
    var: pd.DataFrame
    values: np.ndarray
    """By gene: the count, STAR's three counts, or the estimated count, TPM and effective length."""
    rows: Rows | None = None
    """From its header or its first gene on, if the genes are simply its last rows."""
    columns: tuple[int, ...] = ()
    """Where the values stand in those."""
    n_labels: int = 0
    """How many columns at the start hold the genes' names and annotations."""
    width: int = 0

    @property
    def is_estimated(self) -> bool:
        """Whether it has TPM and lengths."""
        return self.program in _ESTIMATES


def is_count_file(rows: Rows) -> bool:
    """Tell a program's output for one sample, by its titles or summary rows, from a table with a header."""
    first = _from_the_top(rows).filled(0)
    summary = _last_summary(rows)
    from_htseq = summary is not None and _is_htseq_row(first, summary)
    return from_htseq or first[0] == "N_unmapped" or _is_gdc_header(first) or _estimator(first) is not None


def is_htseq_table(rows: Rows) -> bool:
    """Tell HTSeq's own table, which has no header or none above the genes, if it has several columns."""
    first, summary = _from_the_top(rows).cells(0), _last_summary(rows)
    if summary is None or len(summary) < 3:
        return False
    if not first[0]:
        return not first[1] or all(map(_is_alignment, filter(None, first)))
    counts = [cell for cell, total in zip(first[1:], summary[1:], strict=False) if total]
    return len(counts) > 1 and any(map(is_number, counts)) and not heads_names(first[0])


def read_htseq_table(rows: Rows) -> AnnData:
    """Read HTSeq's table for several samples. Its summary rows are empty under any extra attributes."""
    rows, summary = _from_the_top(rows), _last_summary(rows) or []
    columns = [column for column, cell in enumerate(summary) if column and cell]
    if rows.cells(0)[0]:
        names = [f"{stem(rows.source) or 'sample'}_{number + 1}" for number in range(len(columns))]
        obs = frame(names, [], classes=True)
        logger.warning(
            "read: %s names no samples. In the order of its columns, they are %s.", rows.source, listed(names)
        )
    else:
        files = rows.exactly(0, len(summary))[columns[0] :]
        check_names(files, "sample", rows, 0)
        obs, rows = frame(sample_names(files), [("file", files)], classes=False), rows[1:]
    file = _read_columns("", rows, rows, ["gene", *["name"] * (columns[0] - 1), *obs.index], columns)
    return without_summaries(assemble(file.values.T, obs, file.var))


def read_one(rows: Rows, n_files: int) -> CountFile:
    """Read the file of one sample."""
    whole, rows = rows, _from_the_top(rows)
    first = rows.filled(0)
    if program := _estimator(first):
        titles = list(map(squeezed, first))
        return _read_columns(program, rows, rows[1:], first, list(map(titles.index, _ESTIMATES[program])), n_files)
    if _is_gdc_header(first):
        return _read_columns("STAR", rows, rows[1:], first, list(map(first.index, _GDC_STRANDS)), n_files)
    if first[0] == "N_unmapped":
        return _read_columns("STAR", rows, rows, ["gene", *STRANDS], [1, 2, 3], n_files)
    if _is_htseq_row(first, _last_summary(rows)):
        return _read_columns("", rows, rows, ["gene", *["name"] * (len(first) - 2), "count"], [len(first) - 1], n_files)
    table = read_htseq_table(rows) if is_htseq_table(rows) else read_table(whole, "columns", Claims())
    if table.n_obs != 1:
        raise rows.error(0, f"each file of a list holds one sample, and this has {listed(table.obs_names)}.")
    obs: pd.DataFrame = table.obs
    summaries = obs.select_dtypes("number").iloc[0]
    names = [*table.var_names, *(f"__{name}" for name in summaries.index)]
    var = table.var.reindex(names) if len(summaries) else table.var
    values = np.append(np.asarray(table.X)[0], summaries)[:, None]
    return CountFile(rows.source, "", var, values, rows, (len(first) - 1,), len(first) - 1, len(first))


def read_kallisto_h5(path: Path, source: str) -> CountFile:
    """Read abundance.h5, which has no TPM of its own."""
    parts = ("aux/ids", "est_counts", "aux/eff_lengths")
    with open_hdf5(path) as file:
        require_room(file, "Read abundance.tsv instead.", on_disk=("/bootstrap",))
        if not all(part in file for part in parts) or len({file[part].shape for part in parts}) > 1:
            raise ValueError(f"{source} is not kallisto's abundance.h5, the only .h5 file that can be read.")
        ids, counts, lengths = (file[part] for part in parts)
        names, counts, lengths = ids.asstr()[:], counts[:], lengths[:]
    rates = np.divide(counts, lengths, out=np.zeros(len(counts)), where=lengths > 0)
    values = np.column_stack([counts, rates * 1e6 / (rates.sum() or 1), lengths])
    return CountFile(source, "kallisto", frame(names, [], classes=False), values)


def _read_columns(
    program: str, rows: Rows, body: Rows, header: list[str], columns: list[int], n_files: int = 1
) -> CountFile:
    if not len(body):
        raise rows.error(0, "there are no values below this header.")
    rising, estimated = sorted(columns), program in _ESTIMATES
    values = read_numbers(body, header, rising, n_files, fractional=estimated)[:, np.searchsorted(rising, columns)]
    if (faulty := ~(values >= 0).all(axis=1)).any():
        raise body.error(int(faulty.argmax()), f"a {'value' if estimated else 'count'} is missing or negative.")
    labels = list(range(rising[0]))
    if estimated:
        # RSEM's plain length depends on the sample, so it is no annotation of a gene.
        titles = list(map(squeezed, header))
        labels = [titles.index(title) for title in _NAMES if title in titles] or labels[:1]
    if not labels:
        raise rows.error(0, "no column names the genes or transcripts.")
    genes, *about = body.columns(labels)
    genes = [gene.replace('"', "") for gene in genes]  # DEXSeq writes "gene":"001"
    check_names(genes, "gene", body)
    var = frame(genes, zip((header[column] for column in labels[1:]), about, strict=True), rows, classes=False)
    return CountFile(rows.source, program, var, values, rows, tuple(columns), max(labels) + 1, len(header))


def _from_the_top(rows: Rows) -> Rows:
    """Skip titles and comments."""
    titled = rows[:5].find(lambda cells: _estimator(cells) or _is_gdc_header(cells))
    if titled is not None:
        return rows[titled:]
    return rows[rows[:20].find(lambda cells: len(cells) > 1 and not cells[0].startswith("#")) or 0 :]


def _estimator(header: list[str]) -> str | None:
    titles = set(map(squeezed, header))
    return next((program for program, needed in _ESTIMATES.items() if titles.issuperset(needed)), None)


def _is_gdc_header(cells: list[str]) -> bool:
    return set(_GDC_STRANDS) <= set(cells)


def _is_alignment(title: str) -> bool:
    return title.lower().endswith((".bam", ".sam", ".cram"))


def _last_summary(rows: Rows) -> list[str] | None:
    """Give the last of HTSeq's or DEXSeq's summary rows, which sorting may have moved to the top."""
    ends = (*rows[-_N_SUMMARIES:], *rows[: _N_SUMMARIES + 1])
    return next(
        (cells for cells in ends if cells and SUMMARY.fullmatch(cells[0]) and cells[0].lstrip("_") in _LAST_SUMMARIES),
        None,
    )


def _is_htseq_row(cells: list[str], summary: list[str] | None) -> bool:
    """Tell a gene and its count from a header. Taking a damaged count for a sample's name would lose the gene."""
    if summary and len(summary) == len(cells) and not any(summary[1:-1]):
        cells = [cells[0], cells[-1]]  # the others are attributes
    numbers = list(map(is_number, cells[1:]))
    if summary and cells[0] and numbers and _DAMAGED_COUNT.fullmatch(cells[-1]):
        numbers[-1] = True
    return sum(numbers) == 1 and numbers[-1] and not (cells[0] and heads_names(cells[0]))
