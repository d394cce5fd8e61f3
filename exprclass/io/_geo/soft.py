"""SOFT, in which GEO serves data sets (GDS), whole series (GSE), samples (GSM) and platforms (GPL)."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._core.logging import logger
from ..._core.memory import require_memory
from ..._core.messages import counted, listed
from .._annotations import assemble, check_names, frame
from .._text.numbers import read_numbers
from .._text.rows import Rows
from .fields import About, Fields, described
from .platform import read_platform

_ENTITY = re.compile(r"\^(database|dataset|subset|series|platform|sample|annotation)\b", re.IGNORECASE)
_MARKER = re.compile(r'"?![a-z]+_table_(begin|end)', re.IGNORECASE)
_VALUE_LEGEND = re.compile(r"Value for GSM\d+: (?P<title>.*?)(?:; src: (?P<source_name>.*))?", re.DOTALL)


@dataclass
class _Entity:
    """A part of the file, which starts with ^KIND = name."""

    kind: str
    name: str
    start: Rows
    fields: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    legend: dict[str, str] = field(default_factory=dict)
    """What each column of the table holds."""
    table: Rows | None = None

    def text(self, name: str) -> str:
        return "\n".join(self.fields.get(name, ()))


def is_soft(rows: Rows) -> bool:
    """Tell a SOFT file, whatever its name."""
    return any(_ENTITY.match(text.lstrip(' "')) for text in rows.texts[:5])


def read_soft(files: Iterable[Rows], platform: str | None) -> AnnData | pd.DataFrame:
    """Read the samples of one or more files, or else the table of a platform."""
    entities = [entity for rows in files for entity in _entities(rows)]
    if datasets := _of_kind(entities, "dataset"):
        if len(datasets) > 1:
            raise datasets[1].start.error(0, "this is a second data set. Read one at a time.")
        return _dataset(datasets[0], _of_kind(entities, "subset"))
    platforms = {entity.name: entity.table for entity in _of_kind(entities, "platform", "annotation") if entity.table}
    if samples := _of_kind(entities, "sample"):
        return _series(entities, samples, platforms, platform)
    if len(platforms) != 1:
        raise entities[0].start.error(0, "there is no table of values or probes. Download the full SOFT file.")
    return read_platform(platforms.popitem()[1])


def read_soft_samples(rows: Rows) -> pd.DataFrame:
    """Read only the samples' annotations."""
    entities = _entities(rows)
    samples = _of_kind(entities, "sample")
    adata = None if samples else read_soft([rows], None)
    if isinstance(adata, pd.DataFrame):
        raise rows.error(0, "this file describes probes, not samples. Give it to ec.pp.collapse_probes.")
    return _described(entities, samples)[0] if adata is None else adata.obs


def _of_kind(entities: Sequence[_Entity], *kinds: str) -> list[_Entity]:
    return [entity for entity in entities if entity.kind in kinds]


def _entities(rows: Rows) -> list[_Entity]:
    entities: list[_Entity] = []
    datasets: dict[str, _Entity] = {}
    current = None
    marked = (row for row, text in enumerate(rows.texts) if text[0] in '^!#" ')
    for row in marked:
        text = rows.texts[row].rstrip(f"\n {rows.delimiter}").strip()
        key, _, value = map(
            str.strip, (text[1:-1].replace('""', '"') if text[0] == text[-1] == '"' else text).partition("=")
        )
        if _ENTITY.match(key):
            entity = _Entity(key[1:].lower(), value, rows[row : row + 1])
            # A data set is opened a second time, after its subsets.
            current = datasets.setdefault(value, entity) if entity.kind == "dataset" else entity
            if current is entity:
                entities.append(entity)
        elif current is None:
            continue
        elif (marker := _MARKER.match(key)) and marker[1].lower() == "begin":
            end = next((later for later in marked if _MARKER.match(rows.texts[later].lstrip())), None)
            if end is None or "_table_end" not in rows.texts[end].lower():
                raise rows.error(row, "this table has no end. The file seems cut short.")
            current.table = rows[row + 1 : end]
        elif key.startswith("!") and value:
            current.fields[key.lower().partition("_")[2]].append(value)
        elif key.startswith("#"):
            current.legend[key[1:]] = value
    if not entities:
        raise rows.error(0, "a SOFT file starts with a line such as ^SERIES = GSE1.")
    return entities


def _table(entity: _Entity, declared: str) -> tuple[list[str], Rows, list[str]]:
    """Give the header, the rows and the probes."""
    if entity.table is None or len(entity.table) < 2:
        files = [file for name, files in entity.fields.items() if name.startswith("supplementary") for file in files]
        raise entity.start.error(
            0,
            f"{entity.name} has no table of values, as in most sequencing studies. They are in the supplementary files"
            f"{f' ({listed(files)})' if files else ''}. Read those, with this file as obs=.",
        )
    header, body = entity.table.filled(0), entity.table[1:]
    (probes,) = body.columns([0])
    check_names(probes, "gene", body)
    if (number := entity.text(declared)).isdigit() and int(number) != len(probes):
        logger.warning("read: %s declares %s rows of values, and its table has %d.", entity.name, number, len(probes))
    return header, body, probes


def _dataset(dataset: _Entity, subsets: Sequence[_Entity]) -> AnnData:
    header, body, probes = _table(dataset, "feature_count")
    measured = [column for column, title in enumerate(header) if re.fullmatch(r"GSM\d+", title, re.IGNORECASE)]
    if not measured:
        raise body.error(0, "no column of the table is headed by a sample's accession, such as GSM1.")
    samples, others = [header[column] for column in measured], sorted(set(range(1, len(header))) - set(measured))
    check_names(samples, "sample", dataset.table or body, 0)
    values = read_numbers(body, header, measured, fractional=True)
    factors: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for subset in subsets:
        for sample in re.findall(r"\w+", subset.text("sample_id")):
            factors[subset.text("type")][sample].append(subset.text("description"))
    columns = {name: ["; ".join(levels[sample]) for sample in samples] for name, levels in factors.items()}
    legends = [found for sample in samples if (found := _VALUE_LEGEND.fullmatch(dataset.legend.get(sample, "")))]
    if len(legends) == len(samples):
        columns |= {name: [found[name] or "" for found in legends] for name in ("title", "source_name")}
    var = frame(
        probes, zip((header[column] for column in others), body.columns(others), strict=True), body, classes=False
    )
    about = {"dataset": {name: dataset.text(name) for name in dataset.fields}}
    return assemble(values.T, frame(samples, columns.items(), body, classes=True), var, uns={"geo": about})


def _described(entities: Sequence[_Entity], samples: Sequence[_Entity]) -> tuple[pd.DataFrame, About]:
    names = [sample.name for sample in samples]
    if (twice := pd.Index(names).duplicated()).any():
        raise samples[twice.argmax()].start.error(0, f"duplicate sample names: {listed(pd.Index(names)[twice])}.")
    titles = dict.fromkeys(title for sample in samples for title in sample.fields if title != "geo_accession")
    require_memory(100 * len(titles) * len(samples), f"Reading the fields of {samples[0].start.source}", "Split it.")
    fields: Fields = {title: [sample.fields.get(title, []) for sample in samples] for title in titles}
    series = next((entity.fields for entity in _of_kind(entities, "series")), {})
    return described(names, fields, series, samples[0].start)


def _series(
    entities: Sequence[_Entity], samples: list[_Entity], tables: dict[str, Rows], platform: str | None
) -> AnnData:
    start = samples[0].start
    promised = {name for series in _of_kind(entities, "series") for name in series.fields.get("sample_id", ())}
    if lacking := sorted(promised - {sample.name for sample in samples}):
        raise samples[-1].start.error(0, f"the series lists {listed(lacking)} too. The file seems cut short.")
    platforms = list(dict.fromkeys(sample.text("platform_id") for sample in samples))
    if platform not in platforms and (platform is not None or len(platforms) > 1):
        raise ValueError(f"The samples of {start.source} are on {listed(platforms, 20)}. Choose one with name=.")
    platform = platform or platforms[0]
    samples = [sample for sample in samples if sample.text("platform_id") == platform]
    obs, about = _described(entities, samples)
    probes, values = _joined(samples)
    var = read_platform(tables[platform]) if len(tables.get(platform, ())) > 1 else frame([], [], classes=False)
    return assemble(values, obs, var[~var.index.duplicated()].reindex(probes), uns={"geo": about})


def _joined(samples: Sequence[_Entity]) -> tuple[pd.Index, np.ndarray]:
    """Put each sample's VALUE column in a row. A probe that it lacks is missing."""
    probes, parts = pd.Index([], dtype=str), []
    last: list[str] = []
    places = np.empty(0, int)
    for sample in samples:
        header, body, names = _table(sample, "data_row_count")
        titles = list(map(str.upper, header))
        if "VALUE" not in titles:
            raise body.error(0, f"the table of {sample.name} has no column VALUE, only {listed(header)}.")
        if names != last:
            own = pd.Index(names, dtype=str)
            if (twice := own.duplicated()).any():
                raise body.error(int(twice.argmax()), f"{sample.name} has a second value for {own[twice][0]!r}.")
            probes = probes.append(own.difference(probes, sort=False))
            last, places = names, probes.get_indexer(own)
            require_memory(8 * len(samples) * len(probes), f"Joining {counted(len(samples), 'sample')}", "Read fewer.")
        parts.append((places, read_numbers(body, header, [titles.index("VALUE")], len(samples), fractional=True)))
    values = np.full((len(samples), len(probes)), np.nan)
    for row, (places, column) in enumerate(parts):
        values[row, places] = column[:, 0]
    return probes, values
