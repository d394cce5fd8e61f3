"""Find the column of a sheet that names the samples: by their names, their files, or their patients."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd

from ..._core.messages import listed
from .._files import stem
from .._orientation import heads_names, heads_samples, numbers_rows, squeezed
from .parse import columns_of

# A patient, and then the sample, the vial and further parts. R writes dots for the hyphens.
_BARCODE = re.compile(
    r"((?:tcga|target)\.\w\w\.\w+|gtex\.\w+)(?:\.(\d+)([a-z])?((?:\.\w+)*))?", re.IGNORECASE | re.ASCII
)
_ACCESSION = re.compile(r"(GSM|[SED]R[RXS])\d+", re.IGNORECASE)

BY_NAME, BY_FILE, BY_BARCODE, BY_PATIENT = "name", "file", "barcode", "patient"
_WAYS = (BY_PATIENT, BY_BARCODE, BY_FILE, BY_NAME)


@dataclass(frozen=True)
class Match:
    """How well one column of a sheet names the samples."""

    column: int
    names: list[str]
    rows: list[list[int]]
    """For each sample its rows."""
    by: str = BY_NAME
    exact: int = 0
    titled: bool = False
    """Whether its title is one for names."""

    @property
    def n_matched(self) -> int:
        """The number of samples that have a row."""
        return sum(map(bool, self.rows))

    @property
    def quality(self) -> tuple[int, bool, int, int]:
        """What makes one match better than another, most important first."""
        return self.n_matched, self.titled, _WAYS.index(self.by), self.exact


def best_match(obs: pd.DataFrame, table: pd.DataFrame) -> Match:
    """Choose among all columns, and all ways to match."""
    titles, columns = list(map(str, table.columns)), columns_of(table)
    has_names = any(title and heads_names(title) for title in titles)
    usable = [at for at, cells in enumerate(columns) if not (has_names and numbers_rows(titles[at], cells))]
    samples, matches = obs.index.tolist(), []
    for at in usable:
        exact = _rows_by(str, samples, columns[at])
        rows = [same or alike for same, alike in zip(exact, _rows_by(_loosely, samples, columns[at]), strict=True)]
        matches.append(Match(at, columns[at], rows, BY_NAME, sum(map(bool, exact)), heads_names(titles[at])))
    if not any(match.exact == len(samples) for match in matches):
        matches += [
            Match(at, columns[at], rows, by, 0, heads_names(titles[at]))
            for at in usable
            for by, rows in _other_ways(obs, titles[at], columns[at])
        ]
    matches = [match for match in matches if match.n_matched]
    # In a sheet of samples, a patient's normal tissue must not get the row of the tumour.
    if any(match.by != BY_PATIENT for match in matches):
        matches = [match for match in matches if match.by != BY_PATIENT]
    named = next((at for at in usable if heads_names(titles[at])), 0)
    nothing = Match(named, columns[named] if columns else [], [[] for _ in samples])
    best = max(matches, key=lambda match: match.quality, default=nothing)
    rivals = [match for match in matches if match.quality == best.quality and match.rows != best.rows]
    if rivals and best.n_matched == len(samples):
        raise ValueError(
            f"The sheet's columns {listed(titles[match.column] for match in [best, *rivals])} each name all samples, "
            "in different orders. Call the right one 'sample', and the others something else."
        )
    return best


def _loosely(name: str) -> str:
    """Ignore letter case, and what R's ``make.names`` does to a header."""
    return re.sub(r"^x(?=\d)", "", re.sub(r"[\W_]", ".", unicodedata.normalize("NFKC", name).lower()))


def _rows_by(
    key: Callable[[str], str], samples: list[str], names: list[str], *, shared: bool = False
) -> list[list[int]]:
    """Give each sample the rows with its key. Unless rows may be `shared`, that key must be its own."""
    places = defaultdict(list)
    for row, name in enumerate(names):
        places[key(name)].append(row)
    wanted = list(map(key, samples))
    uses = Counter(wanted)
    return [places.get(name, []) if name and (shared or uses[name] == 1) else [] for name in wanted]


def _other_ways(obs: pd.DataFrame, title: str, names: list[str]) -> Iterator[tuple[str, list[list[int]]]]:
    samples = obs.index.tolist()
    if "file" in obs:
        files = obs["file"].astype(str).tolist()
        for depth in (1, 2, 3):
            yield BY_FILE, _rows_by(_last_parts(depth), files, names)
        folders = [["", *re.split(r"[/\\]", file)][-2] for file in files]
        yield BY_FILE, _rows_by(_last_parts(1), folders, names)
    yield BY_FILE, _rows_by(_bare, samples, names)
    ours, theirs = ([len(parts) for parts in map(_barcode, cells) if parts] for cells in (samples, names))
    if ours and theirs:
        depth = min(Counter(lengths).most_common(1)[0][0] for lengths in (ours, theirs))
        rows = _rows_by(lambda name: ".".join(_barcode(name)[:depth]), samples, names, shared=True)
        yield BY_PATIENT if depth == 1 else BY_BARCODE, rows
    if heads_samples(title):
        # An earlier sheet has told each sample's patient.
        for cells in columns_of(obs[[name for name in obs if squeezed(str(name)) == squeezed(title)]]):
            yield BY_PATIENT, _rows_by(str, cells, names, shared=True)


def _last_parts(depth: int) -> Callable[[str], str]:
    return lambda path: "/".join(re.split(r"[/\\]", path.removesuffix(".gz").rstrip("/\\"))[-depth:])


def _bare(file: str) -> str:
    """Give the sample's name or accession in a file's name."""
    name = re.sub(r"(?i)\.(cel|idat)$", "", stem(file))
    return _loosely(found[0] if (found := _ACCESSION.match(name)) else name)


def _barcode(name: str) -> list[str]:
    found = _BARCODE.fullmatch(re.sub(r"[-_]", ".", name.lower()))
    if not found:
        return []
    patient, sample, vial, rest = found.groups("")
    return [part for part in (patient, sample, vial, *rest.split(".")) if part]
