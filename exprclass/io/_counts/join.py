"""Join the files of a list, whose genes are matched by name."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._core.logging import logger
from ..._core.memory import require_memory
from ..._core.messages import counted, listed, suggestion
from ..._core.parallel import map_blocks
from .._annotations import assemble
from .._files import extension, unzipped
from .._strays import without_summaries
from .._text import numbers
from .._text.rows import Rows
from .layout import STRANDS, CountFile, read_kallisto_h5, read_one
from .template import Template
from .transcripts import Genes

_STRANDED_SHARE = 0.9


def read_counts(
    paths: Mapping[str, Path], as_rows: Callable[[Path], Rows], strand: str | None, genes: pd.DataFrame | str | None
) -> AnnData:
    """Read each sample's file. `genes` is a table of transcripts and genes, as text, or a column of the files."""
    files = list(paths.values())

    def read_slowly(path: Path) -> CountFile:
        if extension(path) != "h5":
            return read_one(as_rows(path), len(files))
        with unzipped(path) as plain:
            return read_kallisto_h5(plain, str(path))

    first = read_slowly(files[0])
    if strand is not None and first.program != "STAR":
        raise ValueError(f"strand= chooses among STAR's three columns, and {first.source} does not start as STAR's do.")
    summing = _genes(first, genes)
    many = len(files) > 1 and first.values.size * len(files) >= numbers.COMPILED_FROM
    template = Template.of(first, files[0]) if many else None
    are_genes = ~first.var.index.str.startswith("N_") if first.program == "STAR" else None
    advice = set()

    def read(number: int) -> np.ndarray:
        values = first.values if number == 0 else template.read(files[number]) if template else None
        if values is None:
            values = _aligned(read_slowly(files[number]), first)
        if are_genes is not None:
            advice.add(_likely_strand(values[are_genes]))
            values = values[:, [STRANDS.index(strand or "unstranded")]]
        return summing.summed(values) if summing else values.T

    n_quantities, n_genes = read(0).shape
    way_out = "Read fewer at a time" + (", or sum them with genes=." if first.is_estimated and not summing else ".")
    require_memory(16 * n_quantities * n_genes * len(files), f"Reading {counted(len(files), 'file')}", way_out)
    stack = np.empty((n_quantities, len(files), n_genes))
    for number, values in enumerate(map_blocks(read, range(len(files)), None if template else 1, local=True)):
        stack[:, number] = values
    if strand is None and len(advice) == 1 and advice != {None}:
        logger.info("read: took STAR's unstranded counts. The libraries look stranded: consider strand=%r.", *advice)
    obs = pd.DataFrame({"file": {sample: str(path) for sample, path in paths.items()}})
    if not first.is_estimated:
        return without_summaries(assemble(stack[0], obs, first.var))
    counts, tpm, lengths = summing.finished(stack, "genes=") if summing else stack
    var = summing.var if summing else first.var
    return without_summaries(assemble(counts, obs, var, layers={"tpm": tpm, "length": lengths}))


def _genes(first: CountFile, genes: pd.DataFrame | str | None) -> Genes | None:
    if genes is None:
        return None
    if not first.is_estimated:
        raise ValueError(
            f"genes= sums the transcripts of salmon, kallisto or RSEM, and {first.source} is from none of them. "
            "Leave it out, and use ec.pp.collapse_probes."
        )
    if isinstance(genes, str):
        if genes not in first.var:
            columns = f" {suggestion(genes, first.var)}" if first.var.shape[1] else ""
            raise FileNotFoundError(f"genes={genes!r} is neither a file nor a column of {first.source}.{columns}")
        genes = first.var[genes].fillna("").astype(str).reset_index()
    return Genes.of(first.var.index.tolist(), genes, "genes=")


def _aligned(file: CountFile, first: CountFile) -> np.ndarray:
    """Give a file's values in the order of the first file's genes."""
    if file.program != first.program:
        raise ValueError(
            f"{file.source} holds {file.program or 'plain'} counts, and {first.source} {first.program or 'plain'} "
            "counts. The files of a list must come from one program."
        )
    genes, expected = file.var.index, first.var.index
    if genes.equals(expected):
        return file.values
    if len(genes) != len(expected) or set(genes) != set(expected) or not genes.is_unique:
        raise ValueError(
            f"{file.source}{f', line {file.rows.lines[-1]}' if file.rows else ''}: the file ends with other genes than "
            f"{first.source}: it lacks {listed(expected.difference(genes))} and adds "
            f"{listed(genes.difference(expected))}. One of them is cut short, repeats a gene, or was counted with "
            "another annotation."
        )
    return file.values[genes.get_indexer(expected)]


def _likely_strand(counts: np.ndarray) -> str | None:
    """Name the strand that most of STAR's counts lie on, if one does."""
    forward, reverse = counts[:, 1:].sum(axis=0)
    return (
        STRANDS[1 + int(reverse > forward)] if max(forward, reverse) > _STRANDED_SHARE * (forward + reverse) else None
    )
