"""Find the expression data among R's objects."""

from collections.abc import Iterator, Mapping

from anndata import AnnData

from ..._core.logging import logger
from ..._core.messages import listed
from ..._eset.bioconductor.containers import container_to_anndata, is_container
from ..._eset.rvalue import RValue
from ..._eset.types.frames import as_frame
from .._strays import Claims
from .tables import Table
from .values import table_to_anndata

_MAX_LEVELS = 3


def objects_to_anndata(
    objects: Mapping[str, RValue],
    name: str | None = None,
    *,
    assay: str | None = None,
    samples: str | None = None,
    claims: Claims | None = None,
) -> AnnData:
    """Convert the one object that holds expression data, or the one called `name`."""
    objects, claims = dict(flattened(objects)), claims or Claims()
    tables = {}
    for label, value in objects.items():
        try:
            if (table := Table.of(label, value)) and table.shape:
                tables[label] = table
        except ValueError as error:
            if name == label or len(objects) == 1:
                raise
            logger.warning("read: %r is passed over. %s", label, error)
    label = _choose(objects, tables, name)
    if is_container(objects[label]):
        if claims.annotations or claims.values or samples == "rows":
            raise ValueError(f"A {_class(objects[label])} needs no samples=, annotations= or values=. Leave them out.")
        return container_to_anndata(objects[label], assay)
    if assay is not None:
        raise ValueError(f"A {_class(objects[label])} has no assays. Leave out assay=.")
    beside = [table for other, table in tables.items() if other != label and _parent(other) == _parent(label)]
    return table_to_anndata(tables[label], beside, samples, claims)


def flattened(objects: Mapping[str, RValue], level: int = 0) -> Iterator[tuple[str, RValue]]:
    """List the elements of lists too, as ``list$element``: GEOquery's ``getGEO`` gives a list of ExpressionSets."""
    for label, value in objects.items():
        if level == _MAX_LEVELS or not _is_collection(value):
            yield label, value
            continue
        names = value.element_names()
        inner: dict[str, RValue] = {}
        for place, (name, element) in enumerate(zip(names, value.data, strict=True), 1):
            prefix = f"{label}$" if label else ""
            # Of a fitted model and the like, only whole data sets count.
            if not value.attr("class") or as_frame(value) is not None or is_container(element):
                inner[f"{prefix}{name if name and f'{prefix}{name}' not in inner else place}"] = element
        yield from flattened(inner, level + 1) if inner else [(label, value)]


def _is_collection(value: RValue) -> bool:
    if value.kind != "list" or is_container(value):
        return False
    if as_frame(value) is None:
        return True
    # As for pls and glm: data.frame(class, x = I(matrix)).
    return any(len(shape := column.attr("dim")) == 2 and shape[1] > len(value.data) + 2 for column in value.data)


def _parent(label: str) -> str:
    return label.rpartition("$")[0]


def _class(value: RValue) -> str:
    return str((value.attr("class") or ["matrix" if len(value.attr("dim")) == 2 else value.kind])[0])


def _candidates(objects: Mapping[str, RValue], tables: Mapping[str, Table]) -> list[str]:
    """Give Bioconductor's containers if there are any, or else the tables of values that describe no other."""
    if containers := [label for label, value in objects.items() if is_container(value)]:
        return containers
    numeric = [table for label, table in tables.items() if label in objects and table.n_values]
    if not numeric:
        return []
    largest = max(numeric, key=lambda table: table.n_values * len(table.numeric) / table.shape[1])
    return [table.label for table in numeric if table is largest or _is_rival(table, largest)]


def _is_rival(table: Table, largest: Table) -> bool:
    if not table.is_mostly_numbers or (_parent(table.label) == _parent(largest.label) and table.can_annotate(largest)):
        return False
    if table.own_names is not None and table.own_names == table.titles:
        return False  # distances or correlations
    return table.n_values > largest.n_values / 100 or bool(set(table.shape) & set(largest.shape))


def _choose(objects: Mapping[str, RValue], tables: Mapping[str, Table], name: str | None) -> str:
    within = {label: value for label, value in objects.items() if name is None or f"{label}$".startswith(f"{name}$")}
    found = _candidates(within, tables)
    if len(found) == 1:
        return found[0]
    if found:
        raise ValueError(f"It holds several data sets. Choose with name=, among {found[:50]}.")
    if name is not None and (others := _candidates(objects, tables)):
        if others == [""]:
            raise ValueError(f"It holds one data set, which has no name. Leave out name={name!r}.")
        raise ValueError(f"It holds no data set named {name!r}. Choose with name=, among {others[:50]}.")
    held = [f"{label} ({_class(value)})".strip() for label, value in objects.items()]
    raise ValueError(
        f"It holds no expression values, only {listed(held)}. A sample table goes in obs=. From another class, take "
        "the matrix out in R and save that."
    )
