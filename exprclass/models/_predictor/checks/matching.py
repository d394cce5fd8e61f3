"""Find a model's genes among those of new samples, and say why not."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...._core.messages import counted, listed
from ..._identifiers import as_keys, as_names, identifier_columns, unversioned

_MOST_PROBES = 50


class Match(NamedTuple):
    """Where each of the model's genes is."""

    positions: np.ndarray
    """Columns of the new values; -1 for an absent gene."""
    notes: list[str]
    further: np.ndarray = np.empty((2, 0), dtype=int)
    """Pairs of a gene and a further column that measures it."""

    def take(self, block: np.ndarray) -> np.ndarray:
        """Give the values of the model's genes: NaN for an absent one, and the mean of several columns."""
        values = block.take(self.positions, axis=1)
        if self.further.size:
            genes, places = np.unique(self.further[0], return_inverse=True)
            sums, counts = np.nan_to_num(values[:, genes]), 1.0 - np.isnan(values[:, genes])
            further = block[:, self.further[1]]
            np.add.at(sums.T, places, np.nan_to_num(further).T)
            np.add.at(counts.T, places, ~np.isnan(further).T)
            values[:, genes] = sums / np.where(counts > 0, counts, np.nan)
        values[:, self.positions < 0] = np.nan
        return values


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
        bare, twice = _find(unversioned(wanted)[absent], unversioned(offered))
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


def match_across(wanted: pd.Index, aliases: np.ndarray | None, offered: pd.Index, var: pd.DataFrame | None) -> Match:
    """Match genes of another platform, by their names or by any symbols or ids that both sides have.

    The pair of identifiers that finds most genes comes first, and the others fill in. Probes of one gene are averaged.
    """
    ours = [as_keys(names) for names in (wanted, *(() if aliases is None else aliases))]
    theirs = {"their names": as_keys(offered)}
    theirs |= {f"var[{name!r}]": as_keys(as_names(values)) for name, values in identifier_columns(var).items()}
    joins = [(source, _join(keys, theirs[source])) for keys, source in product(ours, theirs)]
    joins.sort(key=lambda join: -join[1]["gene"].nunique())
    pairs = pd.concat([join.assign(order=order) for order, (_, join) in enumerate(joins)])
    pairs = pairs[pairs["order"] == pairs.groupby("gene")["order"].transform("min")]
    first = ~pairs["gene"].duplicated().to_numpy()
    genes, columns = pairs["gene"].to_numpy(), pairs["column"].to_numpy()
    positions = np.full(len(wanted), -1)
    positions[genes[first]] = columns[first]
    note = f"Matched {counted(int(first.sum()), 'gene')}, mostly by {joins[0][0]}"
    if not first.all():
        note += f"; {len(np.unique(genes[~first])):,} of them as the mean of several probes"
    return Match(positions, [note + "."], np.stack([genes[~first], columns[~first]]))


def _join(ours: pd.Index, theirs: pd.Index) -> pd.DataFrame:
    left = pd.DataFrame({"key": ours.astype(object), "gene": np.arange(len(ours))}).dropna()
    right = pd.DataFrame({"key": theirs.astype(object), "column": np.arange(len(theirs))}).dropna()
    # A word that stands for "no gene" would join every probe with every other.
    return left.merge(right[right.groupby("key")["column"].transform("size") <= _MOST_PROBES], on="key")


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


def _folded(names: pd.Index) -> pd.Index:
    return names.astype(str).str.lower().str.replace(r"[\W_]", "", regex=True)
