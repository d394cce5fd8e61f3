"""Gene identifiers: their spelling, and the columns of ``var`` that hold them."""

import re

import numpy as np
import pandas as pd

from .._core.messages import spelled

_IDENTIFIER_COLUMN = re.compile(
    r"(?!.*(alt|alias|synonym|prev|trans|prot))(.*(symbol|entrez|ensembl)|(ensg|hugo|gene(name|id)?s?)$)"
)
_MOST_COLUMNS = 4
_ENSEMBL_VERSION = r"^(ENS[A-Z]*\d+)\.\d+"
_NO_NAME = ("", "NA", "nan", "None", "-", "---")


def as_name(value: object) -> str:
    """Spell an identifier, without the spaces around it."""
    return spelled(value).strip()


def as_names(column: pd.Series) -> np.ndarray:
    """Give identifiers as text, "" for none."""
    codes, levels = pd.factorize(column.to_numpy(dtype=object))
    return np.array([*map(as_name, levels), ""], dtype=object)[codes]


def identifier_columns(var: pd.DataFrame | None) -> pd.DataFrame:
    """Keep the columns whose names say that they hold symbols, Entrez ids or Ensembl ids."""
    if var is None:
        return pd.DataFrame()
    chosen = [bool(_IDENTIFIER_COLUMN.match(re.sub(r"[\W_]", "", str(name).lower()))) for name in var.columns]
    return var.iloc[:, np.flatnonzero(chosen)[:_MOST_COLUMNS]]


def aliases_of(var: pd.DataFrame | None, genes: pd.Index) -> np.ndarray | None:
    """Give (kind, gene) the other identifiers that `var` has for these genes. None if it has none."""
    columns = identifier_columns(var)
    if columns.empty:
        return None
    columns = columns if columns.index.equals(genes) else columns.loc[genes]
    return np.stack([as_names(values) for _, values in columns.items()])


def unversioned(names: pd.Index) -> pd.Index:
    """Drop Ensembl's version suffixes."""
    return names.astype(str).str.replace(_ENSEMBL_VERSION, r"\1", regex=True)


def as_keys(names: np.ndarray | pd.Index) -> pd.Index:
    """Prepare identifiers for a join: missing where there is none, and throughout if they only number the rows."""
    keys = unversioned(pd.Index(names, dtype=object))
    numbered = any(keys[:20].tolist() == [str(start + row) for row in range(len(keys[:20]))] for start in (0, 1))
    return keys.where(~keys.isin(_NO_NAME) & (not numbered))
