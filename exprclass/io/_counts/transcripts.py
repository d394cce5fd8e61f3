"""Sum transcripts to genes, as tximport does (Soneson, Love and Robinson 2015, F1000Research 4:1521)."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..._core.logging import logger
from ..._core.messages import counted, listed
from .._annotations import frame
from .._orientation import heads_names, squeezed
from .._text.numbers import MISSING_TEXT

_VERSION = re.compile(r"\.\d+(?=(_PAR_Y)?$)")
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    lambda name: name.partition("|")[0],  # GENCODE's FASTA headers go on after the name
    lambda name: _VERSION.sub("", name.partition("|")[0]),
)
_NAMES_TO_JUDGE = 200


@dataclass(frozen=True, eq=False)
class Genes:
    """Which gene each transcript of the files belongs to."""

    var: pd.DataFrame
    codes: np.ndarray
    """Positions in `var`. A transcript without a gene has the one past its end."""

    @classmethod
    def of(cls, transcripts: list[str], table: pd.DataFrame, source: str) -> Self:
        """Look the transcripts up in a table of text, in whichever column names them."""
        columns = [cells.tolist() for _, cells in table.items()]
        if len(columns) < 2:
            raise ValueError(f"{source} needs a column of transcripts and one of their genes.")
        some = transcripts[:: max(1, len(transcripts) // _NAMES_TO_JUDGE)]
        key, spell = _key_column(some, columns, source)
        titles, others = list(map(str, table.columns)), [at for at in range(len(columns)) if at != key]
        named = [
            at for at in others if squeezed(titles[at]).startswith(("gene", "ensemblgene")) and heads_names(titles[at])
        ]
        gene = (named or others)[0]
        pairs = pd.DataFrame({"transcript": list(map(spell, columns[key])), "gene": columns[gene]}, dtype=object)
        pairs = pairs[[name.lower() not in MISSING_TEXT for name in columns[gene]]]
        twice = pairs["transcript"].duplicated()
        if twice.any() and (torn := pairs["transcript"][twice & ~pairs.duplicated()]).size:
            if pairs["gene"].is_unique:
                raise ValueError(f"The files hold genes already, such as {listed(torn.unique(), 3)}. Leave genes= out.")
            logger.warning("read: %s gives several genes for %s. The first counts.", source, listed(torn.unique()))
        pairs = pairs[~twice]
        found = pd.Index(pairs["transcript"]).get_indexer(pd.Index(list(map(spell, transcripts)), dtype=object))
        if (found < 0).all():
            raise ValueError(f"{source} gives no gene for any transcript, such as {listed(transcripts, 3)}.")
        rows = pairs.index.to_numpy()[found[found >= 0]]
        inner, names = pd.factorize(np.array(columns[gene], object)[rows], sort=True)
        codes = np.full(len(transcripts), len(names))
        codes[found >= 0] = inner
        about = []
        for at in others:
            if at != gene:
                cells, of_gene = np.array(columns[at], object)[rows], np.empty(len(names), object)
                of_gene[inner] = cells
                if (of_gene[inner] == cells).all():
                    about.append((titles[at], of_gene.tolist()))
        return cls(frame(names.tolist(), about, classes=False), codes)

    def summed(self, values: np.ndarray) -> np.ndarray:
        """Sum one sample's counts and TPM, its lengths weighted by TPM, and its plain lengths. Last is the rest."""
        counts, tpm, lengths = values.T
        return np.array(
            [np.bincount(self.codes, part, len(self.var) + 1) for part in (counts, tpm, tpm * lengths, lengths)]
        )

    def finished(self, sums: np.ndarray, source: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Turn all samples' sums (quantity, sample, gene) into counts, TPM and effective lengths."""
        sizes = np.bincount(self.codes, minlength=len(self.var) + 1)
        if sizes[-1]:
            logger.warning(
                "read: left out %s with no gene in %s, and with them %.1f%% of the reads.",
                counted(sizes[-1], "transcript"),
                source,
                100 * sums[0, :, -1].sum() / (sums[0].sum() or 1),
            )
        counts, tpm, weighted, plain = sums[..., :-1]
        seen = tpm > 0
        lengths = np.divide(weighted, tpm, out=np.ones(tpm.shape), where=seen)
        # Without reads, a gene has its geometric mean length in the other samples, or else its transcripts' mean.
        with np.errstate(divide="ignore", invalid="ignore"):
            usual = np.exp(np.log(lengths).sum(axis=0) / seen.sum(axis=0))
        usual = np.where(seen.any(axis=0), usual, plain.mean(axis=0) / sizes[:-1])
        return counts.copy(), tpm.copy(), np.where(seen, lengths, usual)


def _key_column(some: list[str], columns: list[list[str]], source: str) -> tuple[int, Callable[[str], str]]:
    """Find the column that has most of these transcripts, under the strictest spelling that finds as many."""
    best, most = None, 0
    for spell in _SPELLINGS:
        wanted = set(map(spell, some))
        for at, cells in enumerate(columns):
            if (n := len(wanted.intersection(map(spell, cells)))) > most:
                best, most = (at, spell), n
            if best and most == len(wanted):
                return best
    if best is None:
        raise ValueError(
            f"{source} has none of the files' names: they list {listed(some, 3)}, and it starts with "
            f"{listed(cells[0] for cells in columns if cells)}. Use the table of the annotation that the index was "
            "built from. If the files hold genes already, leave genes= out."
        )
    return best
