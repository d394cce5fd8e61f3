"""Find what stands among the expression values and is none: outcomes among genes, statistics among samples.

A usual name is enough to move a line to ``obs`` or ``var``. So are odd values together with an odd name. Where only
the values are odd, the user is asked.
"""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from anndata import AnnData

from ..._core.logging import logger
from ..._core.messages import listed, suggestion
from ..._core.tallies import SUMMARY
from .._orientation import describes_genes, describes_samples, is_gene, is_sample, squeezed, statistic
from .oddities import odd_genes, odd_samples

# These may as well be a gene's symbol, or a sample's initials.
_MAYBE_OF_SAMPLES = re.compile(r"er|pr|her2|msi|pcr|rcb|bmi|y|dead|race|type|dss|dfi|dfs|pfi|pfs|rfs|efs|dmfs|mfs")
_MAYBE_OF_GENES = re.compile(r"[tbfzpq]|lr|fc|sd|se|cv|var|min|max|gc|score|rank|weights?")
_WORD = re.compile(r"\D*[A-Za-z][a-z]{3}\D*")
_MOST_AT_AN_EDGE = 200
_NAMES_TO_JUDGE = 200


@dataclass(frozen=True)
class Claims:
    """What the user has said about the rows and columns of a table."""

    annotations: Sequence[str] = ()
    values: Sequence[str] = ()
    known: Collection[str] = ()
    """The cells of the sample sheet, squeezed."""

    def check(self, source: str, names: Collection[str]) -> None:
        """Refuse a name that the table does not have."""
        if unknown := [name for name in (*self.annotations, *self.values) if name not in names]:
            raise KeyError(f"{source} has no column or row {listed(unknown)}. {suggestion(unknown[0], names)}")


def named_strays(names: Sequence[str], claims: Claims, *, among_genes: bool) -> list[int]:
    """Find the lines whose names show that they hold no expression values."""
    if among_genes:
        # All usual names are words, and most genes have a digit.
        found = {at for at, name in enumerate(names) if not name[-1:].isdigit() and describes_samples(name)}
        timed = {squeezed(re.split(r"[\W_]", names[at])[0]) for at in found}
        found |= {at for at in _near(found, len(names)) if names[at].lower() in timed}
    elif len({statistic(name) for name in names}) == 1 and statistic(names[0]):
        found = set()  # each sample is a mean, or a fold change
    else:
        found = {at for at, name in enumerate(names) if describes_genes(name)}
        found |= {
            at
            for at in range(1, len(names))
            if statistic(names[at - 1]) and _MAYBE_OF_GENES.fullmatch(squeezed(names[at]))
        }
    claimed = {at for at, name in enumerate(names) if name in claims.annotations} if claims.annotations else set()
    return sorted(at for at in found | claimed if names[at] not in claims.values)


def set_aside(adata: AnnData, source: str, claims: Claims, *, genes_in_columns: bool = False) -> AnnData:
    """Move the genes that describe samples to ``obs``, and the samples that describe genes to ``var``."""
    adata = without_summaries(adata, claims.values)
    genes = named_strays(adata.var_names.tolist(), claims, among_genes=True)
    samples = named_strays(adata.obs_names.tolist(), claims, among_genes=False)
    if len(genes) == adata.n_vars or len(samples) == adata.n_obs:
        names = adata.var_names if len(genes) == adata.n_vars else adata.obs_names
        raise ValueError(
            f"{source} holds no expression values, only {listed(names)}. If they are, list them in values=."
        )
    adata = _moved(adata, genes, samples, claims)
    samples = _stray_samples(np.asarray(adata.X), adata.obs_names.tolist(), source, claims)
    adata = _moved(adata, [], samples, claims)
    genes = _stray_genes(np.asarray(adata.X).T, adata.var_names.tolist(), source, claims, genes_in_columns)
    return _moved(adata, genes, [], claims)


def without_summaries(adata: AnnData, kept: Collection[str] = ()) -> AnnData:
    """Move the rows that count or add up reads, and are no genes, to ``obs``. Drop a sample that adds up the others."""
    summary, total = (
        np.array([bool(SUMMARY.fullmatch(name)) and name not in kept for name in names.tolist()], bool)
        for names in (adata.var_names, adata.obs_names)
    )
    if total.any():
        logger.warning("read: %s is taken for a sum, not a sample, and left out.", listed(adata.obs_names[total]))
    if not summary.any() and not total.any():
        return adata
    for name, counts in adata[:, summary].to_df().items():
        adata.obs[str(name).lstrip("_")] = counts.to_numpy()
    return _subset(adata, ~total, ~summary)


def report_moved(names: Sequence[str], claims: Claims, slot: str) -> None:
    """Say which lines of numbers were taken for annotations, unasked."""
    if unasked := [name for name in names if name not in claims.annotations]:
        logger.warning(
            "read: took %s for annotations, and put them in %s. List in values= any that hold expression values.",
            listed(unasked, 20),
            slot,
        )


def _near(places: Collection[int], size: int) -> set[int]:
    return {at + step for at in places for step in (-1, 1) if 0 <= at + step < size}


def _subset(adata: AnnData, rows: np.ndarray, columns: np.ndarray) -> AnnData:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Variable names are not unique")
        return adata[rows, columns].copy()


def _moved(adata: AnnData, genes: list[int], samples: list[int], claims: Claims) -> AnnData:
    if not genes and not samples:
        return adata
    x, rows, columns = np.asarray(adata.X), np.ones(adata.n_obs, bool), np.ones(adata.n_vars, bool)
    rows[samples], columns[genes] = False, False
    rest = _subset(adata, rows, columns)
    for slot, names, lines in (
        ("obs", adata.var_names[genes], x[:, genes][rows].T),
        ("var", adata.obs_names[samples], x[samples][:, columns]),
    ):
        report_moved(list(names), claims, slot)
        for name, line in zip(names, lines, strict=True):
            whole = ((line == np.trunc(line)) & (abs(line) < 2**53)).all()
            getattr(rest, slot)[name] = line.astype(np.int64) if whole else line
    return rest


def _shape(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _stray_samples(x: np.ndarray, names: list[str], source: str, claims: Claims) -> list[int]:
    def recognised(name: str) -> bool:
        return is_sample(name) or squeezed(name) in claims.known

    odd = odd_samples(x)
    usual = [name for at, name in enumerate(names) if at not in odd]
    shapes = set(map(_shape, usual))
    # A sample that failed has odd values too, but is named like the others.
    odd = {
        at: reason
        for at, reason in odd.items()
        if not (names[at] in claims.values or recognised(names[at]) or _shape(names[at]) in shapes)
    }
    alike = len(usual) > len(odd) and all(map(recognised, usual))
    doubtful = {at: why for at, why in odd.items() if not (alike or _MAYBE_OF_GENES.fullmatch(squeezed(names[at])))}
    _ask(doubtful, names, source, "sample")
    return sorted(odd)


def _stray_genes(x: np.ndarray, names: list[str], source: str, claims: Claims, in_columns: bool) -> list[int]:
    stands_out = _name_test(names)

    def odd_name(at: int) -> bool:
        return stands_out(names[at]) or bool(_MAYBE_OF_SAMPLES.fullmatch(squeezed(names[at])))

    def at_edges(test: Callable[[int], bool]) -> set[int]:
        places = range(len(names))
        runs = (takewhile(test, side[:_MOST_AT_AN_EDGE]) for side in (places, places[::-1]))
        return {at for run in runs for at in run if names[at] not in claims.values}

    oddities = odd_genes(x)
    edge = at_edges(lambda at: odd_name(at) or any(oddity.genes[at] for oddity in oddities if oddity.rare))
    strays, doubtful = set(), {}
    for oddity in oddities:
        places = {at for at in np.flatnonzero(oddity.genes).tolist() if names[at] not in claims.values}
        # What a gene in the midst of the table does, one at its edge may do as well.
        natural = not oddity.rare or any(
            is_gene(names[at]) or not (at in edge or odd_name(at) or oddity.telling) for at in places
        )
        for at in places & edge if natural else places:
            if not natural and odd_name(at):
                strays.add(at)
            elif not natural or (odd_name(at) and not re.search(r"\d|RNA", names[at])):
                doubtful[at] = oddity.reason
    words = sorted(at for at in edge - strays if stands_out(names[at]) and _WORD.fullmatch(names[at]))
    if in_columns:
        doubtful = dict.fromkeys(words, "has a word for a name") | doubtful
    _ask({at: reason for at, reason in doubtful.items() if at not in strays}, names, source, "gene")
    if words:
        logger.warning(
            "read: took %s for genes, though they are not named like the others. If they are none, list them in "
            "annotations=.",
            listed(names[at] for at in words),
        )
    return sorted(strays)


def _name_test(names: list[str]) -> Callable[[str], bool]:
    """Give a test for a name that is not in the style of most genes: numbered alike, or symbols in one case."""
    some = names[:: max(1, len(names) // _NAMES_TO_JUDGE)]
    shape = Counter(map(_shape, some)).most_common(1)[0][0]
    styles: list[Callable[[str], object]] = [
        lambda name: "0" in shape and _shape(name) == shape,
        is_gene,
        lambda name: not re.search(r"[a-z]{3}|[ _]", name.replace("orf", "")),
        lambda name: re.match(r"[A-Z\d][^ _]*$|mt-", name),
    ]
    style = next((style for style in styles if 3 * sum(map(bool, map(style, some))) > 2 * len(some)), None)
    return lambda name: style is not None and not style(name) and not is_gene(name)


def _ask(doubtful: dict[int, str], names: list[str], source: str, noun: str) -> None:
    if doubtful:
        first, which = min(doubtful), list(dict.fromkeys(names[at] for at in sorted(doubtful)))
        raise ValueError(
            f"In {source}, {listed(which)} may be no {noun}: unlike the others, {names[first]!r} {doubtful[first]}. "
            f"Pass annotations={which!r} to set that aside, or values={which!r} if it is expression after all."
        )
