"""Find a model's genes among those of new samples, and say why not."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._core.messages import counted, listed, spelled

_ENSEMBL_VERSION = r"^(ENS[A-Z]*\d+)\.\d+"


class Match(NamedTuple):
    """Where each of the model's genes is."""

    positions: np.ndarray
    """Columns of the new values; -1 for an absent gene."""
    notes: list[str]


def as_name(value: object) -> str:
    """Spell an identifier, without the spaces around it."""
    return spelled(value).strip()


def as_names(column: pd.Series) -> np.ndarray:
    """Give identifiers as text, "" for none."""
    codes, levels = pd.factorize(column.to_numpy(dtype=object))
    return np.array([*map(as_name, levels), ""], dtype=object)[codes]


def match_genes(wanted: pd.Index, offered: pd.Index, essential: np.ndarray) -> Match:
    """Match by name, then without Ensembl's version suffixes.

    A name that occurs twice could be either column: that is an error for the `essential` positions in `wanted`, and
    any other such gene counts as absent.
    """
    if offered.equals(wanted):
        return Match(np.arange(len(wanted)), [])
    positions, repeated = _find(wanted, offered)
    notes = []
    if len(absent := np.flatnonzero(positions < 0)) and str(wanted[absent[0]]).startswith("ENS"):
        bare, twice = _find(_unversioned(wanted)[absent], _unversioned(offered))
        positions[absent], repeated[absent] = bare, twice
        if len(found := absent[bare >= 0]):
            notes.append(
                f"{counted(len(found), 'gene')} matched only without Ensembl's version suffix, such as "
                f"{offered[positions[found[0]]]!r} for the model's {wanted[found[0]]!r}."
            )
    if repeated[essential].any():
        raise ValueError(
            f"The model uses {listed(wanted[essential][repeated[essential]])}, and the new samples have several "
            "columns of that name. Keep one of each, or combine them with ec.pp.collapse_probes."
        )
    return Match(positions, notes)


def naming_hint(wanted: pd.Index, offered: pd.Index, samples: pd.Index, annotations: pd.DataFrame | None) -> str:
    """Say where else the `wanted` names are, if most of them are anywhere."""

    def holds(names: pd.Index, keys: pd.Index = wanted) -> bool:
        return bool(keys.isin(names.astype(str)).mean() > 0.5)

    if holds(samples):
        return "Those names are the rows here: transpose the data, so that samples are rows."
    for name, values in () if annotations is None else annotations.items():
        if holds(pd.Index(as_names(values))):
            return f"var[{name!r}] has those names: pass gene_names={name!r}."
    if holds(_folded(offered), _folded(wanted)):
        return "The names differ only in letter case, spaces or punctuation: rename the genes if they are the same."
    return f"The genes here are named like {listed(offered[:3])}; gene_names= can point to another column of var."


def _find(wanted: pd.Index, offered: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    if offered.is_unique:
        return offered.get_indexer(wanted), np.zeros(len(wanted), dtype=bool)
    single = ~offered.duplicated(keep=False)
    places = np.append(np.flatnonzero(single), -1)
    return places[offered[single].get_indexer(wanted)], wanted.isin(offered[~single])


def _unversioned(names: pd.Index) -> pd.Index:
    return names.astype(str).str.replace(_ENSEMBL_VERSION, r"\1", regex=True)


def _folded(names: pd.Index) -> pd.Index:
    return names.astype(str).str.lower().str.replace(r"[\W_]", "", regex=True)
