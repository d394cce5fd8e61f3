"""Reading a GCT, against pandas, and salmon files, against tximport."""

import tempfile
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

import exprclass as ec

from .harness import Race, comparison, in_r


def race(quick, decimals):
    values = np.random.default_rng(0).normal(8, 2, (1_000, 2_000 if quick else 20_000))
    values = values if decimals is None else values.round(decimals)
    folder = tempfile.TemporaryDirectory()
    ec.write(anndata.AnnData(values), Path(folder.name, "values.gct"))

    def agree(ours, theirs):
        np.testing.assert_array_equal(ours.X, values)
        # The default parser of pandas may be off in the last digits.
        np.testing.assert_allclose(theirs.iloc[:, 1:].T, values, rtol=1e-11)

    return Race(
        lambda: ec.read(Path(folder.name, "values.gct")),
        lambda: pd.read_csv(Path(folder.name, "values.gct"), sep="\t", skiprows=2, index_col=0),
        agree,
    )


@comparison("Reading a 20,000 x 1,000 GCT, 4 decimals", "pandas.read_csv", bar=3, goal=5)
def gct(quick):
    return race(quick, 4)


@comparison("Reading a 20,000 x 1,000 GCT, 17 digits", "pandas.read_csv", bar=1, goal=3)
def gct_all_digits(quick):
    return race(quick, None)


@comparison("100 salmon files of 200,000 transcripts, summed to genes", "`tximport`", bar=3, goal=10)
def salmon(quick):
    n_files, n_transcripts = (4, 30_000) if quick else (100, 200_000)
    rng, folder = np.random.default_rng(0), tempfile.TemporaryDirectory()
    names = [f"ENST{number:011}.{1 + number % 9}" for number in range(n_transcripts)]
    genes = [f"ENSG{number:011}" for number in rng.integers(n_transcripts // 4, size=n_transcripts)]
    pd.DataFrame({"TXNAME": names, "GENEID": genes}).to_csv(Path(folder.name, "tx2gene.csv"), index=False)
    lengths, means = rng.integers(300, 9000, n_transcripts), rng.lognormal(0, 3, n_transcripts)
    for number in range(n_files):
        effective = lengths - rng.uniform(100, 250, n_transcripts)
        reads = rng.poisson(means) * rng.uniform(0.8, 1.2, n_transcripts)
        tpm = 1e6 * reads / effective / (reads / effective).sum()
        lines = map(
            "{}\t{}\t{:.3f}\t{:.6f}\t{:.3f}\n".format, names, *(x.tolist() for x in (lengths, effective, tpm, reads))
        )
        Path(folder.name, f"{number:03}.sf").write_text(
            "Name\tLength\tEffectiveLength\tTPM\tNumReads\n" + "".join(lines)
        )

    def ours():
        return ec.read(sorted(Path(folder.name).glob("*.sf")), genes=Path(folder.name, "tx2gene.csv"))

    def peer():
        return in_r(
            f"library(tximport); folder <- {folder.name!r}",
            """txi <- tximport(Sys.glob(file.path(folder, "*.sf")), "salmon", dropInfReps = TRUE,
                               tx2gene = read.csv(file.path(folder, "tx2gene.csv")))""",
            "c(txi$counts, txi$abundance, txi$length)",
        )

    def agree(adata, theirs):
        np.testing.assert_allclose(np.ravel([adata.X, adata.layers["tpm"], adata.layers["length"]]), theirs, rtol=1e-10)

    return Race(ours, peer, agree)
