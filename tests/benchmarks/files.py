"""Write a cohort in the formats that exprclass only reads, with values rounded as such files have them."""

import gzip
import zipfile
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import orjson
from openpyxl.utils import get_column_letter


def _rows(adata, decimals=4):
    for gene, values in zip(adata.var_names, np.ascontiguousarray(adata.X.T).round(decimals), strict=True):
        yield gene, orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY).decode()[1:-1].split(",")


def _line(*cells):
    return "\t".join(cells) + "\n"


def gctx(adata, path):
    with h5py.File(path, "w") as file:
        file["0/DATA/0/matrix"] = adata.X.astype("f4")
        for axis, table in (("COL", adata.obs[["group", "batch"]]), ("ROW", adata.var[["symbol"]])):
            for name, column in table.reset_index(names="id").items():
                file[f"0/META/{axis}/{name}"] = column.to_numpy(dtype="S")


def res(adata, path):
    with Path(path).open("w") as file:
        file.write(_line("Description", "Accession", "\t\t".join(adata.obs_names)) + f"\n{adata.n_vars}\n")
        for gene, cells in _rows(adata, 1):
            file.write(_line("na", gene, *(f"{cell}\t{'P' if cell > '7' else 'A'}" for cell in cells)))


def series_matrix(adata, path):
    with gzip.open(path, "wt", compresslevel=1) as file:
        names = [f'"{name}"' for name in adata.obs_names]
        file.write(_line("!Series_title", '"Simulated"') + _line("!Sample_geo_accession", *names))
        for name in ("group", "batch", "time"):
            file.write(_line("!Sample_characteristics_ch1", *(f'"{name}: {value}"' for value in adata.obs[name])))
        file.write(_line("!series_matrix_table_begin") + _line('"ID_REF"', *names))
        file.writelines(_line(f'"{gene}"', *cells) for gene, cells in _rows(adata))
        file.write(_line("!series_matrix_table_end"))


def workbook(adata, path):
    """Put a sheet of our own making into an empty workbook: openpyxl would take ten minutes over the largest."""
    openpyxl.Workbook().save("empty.xlsx")
    first, *letters = (get_column_letter(number + 1) for number in range(adata.n_obs + 1))
    sheet, text = "xl/worksheets/sheet1.xml", '<c r="{}{}" t="inlineStr"><is><t>{}</t></is></c>'.format
    with zipfile.ZipFile("empty.xlsx") as empty, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, True, 1) as book:
        for name in set(empty.namelist()) - {sheet}:
            book.writestr(name, empty.read(name))
        with book.open(sheet, "w") as file:
            header = "".join(map(text, [first, *letters], [1] * (adata.n_obs + 1), ["gene", *adata.obs_names]))
            file.write(f'<worksheet><sheetData><row r="1">{header}</row>'.encode())
            for row, (gene, cells) in enumerate(_rows(adata), 2):
                pairs = zip(letters, cells, strict=True)
                numbers = "".join([f'<c r="{at}{row}"><v>{cell}</v></c>' for at, cell in pairs if cell != "null"])
                file.write(f'<row r="{row}">{text(first, row, gene)}{numbers}</row>'.encode())
            file.write(b"</sheetData></worksheet>")


def quantifications(adata, tool):
    """Write one file a sample, as salmon, kallisto or RSEM would, and list them."""
    header, row = {
        "salmon": ("Name Length EffectiveLength TPM NumReads", "{}\t2000\t{:.3f}\t{:.6f}\t{:.3f}\n"),
        "kallisto": ("target_id length eff_length est_counts tpm", "{0}\t2000\t{1:g}\t{3:g}\t{2:g}\n"),
        "rsem": ("gene_id length effective_length expected_count TPM", "{0}\t2000.00\t{1:.2f}\t{3:.2f}\t{2:.2f}\n"),
    }[tool]
    paths, names = [f"{name}.{tool}.tsv" for name in adata.obs_names], adata.var_names.tolist()
    for path, values in zip(paths, np.nan_to_num(adata.X), strict=True):
        lengths, reads = 1800 + values, 2**values
        tpm = 1e6 * reads / lengths / (reads / lengths).sum()
        lines = map(row.format, names, lengths.tolist(), tpm.tolist(), reads.tolist())
        Path(path).write_text(_line(*header.split()) + "".join(lines))
    return paths


def soft(adata, path):
    """Write a series' family file, which has a table for each sample."""
    with gzip.open(path, "wt", compresslevel=1) as file:
        file.write("^SERIES = GSE1\n")
        for number, values in enumerate(adata.X.round(4)):
            file.write(
                f"^SAMPLE = GSM{number}\n!Sample_characteristics_ch1 = group: {adata.obs['group'].iloc[number]}\n"
            )
            rows = "".join(map("{}\t{}\n".format, adata.var_names.tolist(), values.tolist()))
            file.write(f"!sample_table_begin\nID_REF\tVALUE\n{rows}!sample_table_end\n")


def counts(adata, tool):
    """Write one file a sample, as HTSeq or STAR would, and list them."""
    paths, genes = [f"{name}.counts" for name in adata.obs_names], adata.var_names.tolist()
    for path, values in zip(paths, (2 ** np.nan_to_num(adata.X)).astype(int), strict=True):
        pairs = zip(genes, values.tolist(), strict=True)
        if tool == "star":
            text = "N_unmapped\t9\t9\t9\n" + "".join([f"{gene}\t{n}\t{n // 2}\t{n // 2}\n" for gene, n in pairs])
        else:
            text = "".join([f"{gene}\t{n}\n" for gene, n in pairs]) + "__alignment_not_unique\t9\n"
        Path(path).write_text(text)
    return paths
