"""Count files of one sample each, from HTSeq, STAR or featureCounts."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.logging import logger
from .._core.messages import listed
from ._annotations import assemble, check_names, frame
from ._orientation import heads_names, is_annotation
from ._table import read_table, without_summaries
from ._text.numbers import is_number, read_numbers
from ._text.rows import Rows

STRANDS = ("unstranded", "forward", "reverse")
_GDC_STRANDS = ("unstranded", "stranded_first", "stranded_second")
_STRANDED_SHARE = 0.9
_DAMAGED_COUNT = re.compile(r"#.*|\W*\d[\W\d]*(?: .*)?|(?i:n/?a|nan)")


def is_count_file(rows: Rows) -> bool:
    """Tell HTSeq's and STAR's output, by its summary rows, from a table with a header."""
    first = _from_the_top(rows).filled(0)
    from_htseq = _ends_as_htseq(rows) and _is_htseq_row(first, damaged=True)
    return from_htseq or first[0] == "N_unmapped" or _is_gdc_header(first)


def read_counts(files: Iterable[tuple[str, str, Rows]], n_files: int, strand: str | None) -> AnnData:
    """Join files, each given as its sample's name, its path and its rows. Genes are matched by name."""
    paths, counts, var, advice = {}, np.empty(0), None, set()
    layout = None
    for number, (sample, path, rows) in enumerate(files):
        if layout is None or (values := layout.read_alike(rows, n_files)) is None:
            layout, values = _read_one(rows, strand)
        genes = layout.var.index
        advice.add(_likely_strand(values[layout.are_genes]) if values.shape[1] > 1 else None)
        values = values[:, STRANDS.index(strand or "unstranded")]
        if var is None:
            var, first, counts = layout.var, rows.source, np.empty((n_files, len(genes)))
        elif not genes.equals(var.index):
            _check_same_genes(genes, var.index, rows, first)
            values = values[genes.get_indexer(var.index)]
        paths[sample], counts[number] = path, values
    if var is None:
        raise ValueError("The list of count files is empty. If it comes from a pattern, check the folder.")
    if strand is None and len(advice) == 1 and advice != {None}:
        logger.info("read: took STAR's unstranded counts. The libraries look stranded: consider strand=%r.", *advice)
    return without_summaries(assemble(counts, pd.DataFrame({"file": paths}), var))


@dataclass(frozen=True, eq=False)
class _Layout:
    """A file that has been read. The next one of a list mostly differs from it in nothing but its numbers."""

    rows: Rows
    """From its header or its first gene on."""
    header: list[str]
    columns: list[int]
    """Where the counts stand; none if the genes are not simply the last rows."""
    var: pd.DataFrame

    @cached_property
    def are_genes(self) -> np.ndarray:
        """A mask of the rows that are not STAR's summaries."""
        return ~self.var.index.str.startswith("N_")

    @cached_property
    def _labels(self) -> list[str] | None:
        """The text before the counts, in the rows of the genes and any header above them."""
        if not self.columns:
            return None
        mark, texts = self.rows.delimiter, self.rows.texts[-len(self.var) - 1 :]
        labels = [text.removesuffix(text.split(mark, self.columns[0])[-1]) for text in texts]
        # A delimiter inside quotation marks would have cut a label short.
        return None if any(label.count('"') % 2 for label in labels) else labels

    def read_alike(self, rows: Rows, n_files: int) -> np.ndarray | None:
        """Give the counts of a file with the same labels. None if it is in any way different, or doubtful."""
        rows, labels = _from_the_top(rows), self._labels
        if labels is None or len(rows) != len(labels) or not all(map(str.startswith, rows.texts, labels)):
            return None
        if len(rows) > len(self.var) and (header := rows.filled(0)) != self.header:
            renamed = len(self.columns) == 1 and header[:-1] == self.header[:-1]
            if not renamed or is_annotation(header[-1]) or is_number(header[-1]):
                return None
        body = replace(rows, texts=list(map(str.removeprefix, rows.texts, labels)))[-len(self.var) :]
        first = self.columns[0]
        try:
            values = read_numbers(body, self.header[first:], [column - first for column in self.columns], n_files)
        except ValueError:
            return None
        return values if (values >= 0).all() else None


def _from_the_top(rows: Rows) -> Rows:
    """Skip titles and comments."""
    return rows[rows[:5].find(lambda cells: len(cells) > 1 and not cells[0].startswith("#")) or 0 :]


def _is_gdc_header(cells: list[str]) -> bool:
    return set(_GDC_STRANDS) <= set(cells)


def _ends_as_htseq(rows: Rows) -> bool:
    return rows.filled(len(rows) - 1)[0].lstrip("_") == "alignment_not_unique"


def _is_htseq_row(cells: list[str], *, damaged: bool) -> bool:
    """Tell a gene and its count from a header. Taking a `damaged` count for a sample's name would lose the gene."""
    numbers = list(map(is_number, cells[1:]))
    if damaged and cells[0] and numbers and _DAMAGED_COUNT.fullmatch(cells[-1]):
        numbers[-1] = True
    return sum(numbers) == 1 and numbers[-1] and not (cells[0] and heads_names(cells[0]))


def _read_one(rows: Rows, strand: str | None) -> tuple[_Layout, np.ndarray]:
    """Give a file's layout, and its counts (gene, strand)."""
    rows = _from_the_top(rows)
    first = rows.filled(0)
    if _is_gdc_header(first):
        header, body = first, rows[1:]
        columns = [header.index(title) for title in _GDC_STRANDS]
    elif first[0] == "N_unmapped":
        header, body, columns = ["gene", *STRANDS], rows, [1, 2, 3]
    elif strand is not None:
        raise rows.error(0, "strand= chooses among STAR's three columns, and this file does not start as STAR's do.")
    elif _is_htseq_row(first, damaged=_ends_as_htseq(rows)):
        header = ["gene", *["name"] * (len(first) - 2), "count"]
        body, columns = rows, [len(first) - 1]
    else:
        table = read_table(rows, "columns")
        if table.n_obs != 1:
            raise rows.error(0, f"each file of a list holds one sample, and this has {listed(table.obs_names)}.")
        summaries = table.obs.select_dtypes("number").iloc[0]
        names = [*table.var_names, *(f"__{name}" for name in summaries.index)]
        var = table.var.reindex(names) if len(summaries) else table.var
        layout, values = _Layout(rows, first, [len(first) - 1], var), np.append(table.X[0], summaries)[:, None]
        in_last_column = np.array_equal(layout.read_alike(rows, 1), values)  # type: ignore[arg-type]
        return layout if in_last_column else replace(layout, columns=[]), values
    values = read_numbers(body, header, columns)
    if (faulty := ~(values >= 0).all(axis=1)).any():
        raise body.error(int(faulty.argmax()), "a count is missing or negative.")
    genes, *about = zip(*(body.cells(row, columns[0]) for row in range(len(body))), strict=True)
    check_names(genes, "gene", body)
    var = frame(genes, zip(header[1:], about, strict=False), rows, classes=False)
    return _Layout(rows, header, columns, var), values


def _likely_strand(counts: np.ndarray) -> str | None:
    """Name the strand that most of STAR's counts lie on, if one does."""
    forward, reverse = counts[:, 1:].sum(axis=0)
    return (
        STRANDS[1 + int(reverse > forward)] if max(forward, reverse) > _STRANDED_SHARE * (forward + reverse) else None
    )


def _check_same_genes(genes: pd.Index, expected: pd.Index, rows: Rows, first: str) -> None:
    if len(genes) != len(expected) or set(genes) != set(expected) or not genes.is_unique:
        raise rows.error(
            -1,
            f"the file ends with other genes than {first}: it lacks {listed(expected.difference(genes))} and adds "
            f"{listed(genes.difference(expected))}. One of them is cut short, repeats a gene, or was counted with "
            "another annotation.",
        )
