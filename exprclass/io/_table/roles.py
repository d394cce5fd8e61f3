"""Which columns of a table are names and annotations, which are values, and which are layers."""

from dataclasses import dataclass, field, replace

from ..._core.messages import counted, listed
from .._files import stem
from .._orientation import heads_names, is_annotation, is_gene, is_sample
from .._strays import Claims, named_strays, report_moved
from .header import Parts, glance, is_text
from .quantities import by_quantity


@dataclass(frozen=True)
class Roles:
    """The columns of a table by their jobs."""

    described: list[int]
    measured: list[int]
    names: list[str]
    """Of the measured columns."""
    text: list[int]
    """The described columns that hold words under no usual title."""
    calls: list[int]
    named: bool
    """Whether any column names the rows."""
    layers: dict[str, list[int]] = field(default_factory=dict)


def sort_columns(parts: Parts, claims: Claims) -> Roles:
    """Sort the columns into names and annotations, numbers, and calls."""
    header, body = parts.header, parts.body
    for row in (0, len(body) - 1):
        body.exactly(row, len(header))
    seen = glance(body, len(header))
    used = [column for column, cells in enumerate(seen) if header[column] or any(cells)]
    titled = [column for column in used if header[column] and heads_names(header[column]) and is_text(seen[column])]
    names_later = titled and not heads_names(header[used[0]]) and not is_text(seen[used[0]])
    corner = header[used[0]]
    named = bool(titled) or is_text(seen[used[0]]) or not (is_gene(corner) or is_sample(corner))
    # A column that looks blank is read with the annotations, so that nothing in it goes unseen.
    declared = set(range(len(header))) - set(used)
    if named:
        declared.add(titled[0] if names_later else used[0])
    declared |= {
        column
        for column in used
        if header[column] in claims.annotations
        or (is_annotation(header[column]) and header[column] not in claims.values)
    }
    text = [column for column in used if column not in declared and is_text(seen[column])]
    measured = sorted(set(used) - declared - set(text))
    if not measured:
        raise body.error(
            0,
            f"no column of numbers among {listed(header)}. If this is a sample sheet, pass it as obs= with the "
            "expression file.",
        )
    calls = [column for column in text if column > measured[0] and set(seen[column]) <= {"P", "M", "A", ""}]
    if len(calls) < 2 and calls != [column + 1 for column in measured]:
        calls = []
    text = sorted(set(text) - set(calls))
    if parts.kinds:
        # Text that every sample repeats, such as its genes' transcripts, is kept once.
        kinds = parts.kinds
        first = {kinds[column]: column for column in reversed(text) if column > measured[0]}
        for kind, column in first.items():
            header[column] = kind
        declared, text = declared | set(first.values()), [column for column in text if column < measured[0]]
    return Roles(sorted({*declared, *text}), measured, [header[column] for column in measured], text, calls, named)


def with_layers(roles: Roles, parts: Parts, claims: Claims) -> Roles:
    """Keep one column for each sample among the measured ones."""
    header = parts.header
    found = by_quantity(
        header, parts.kinds, [column for column in roles.measured if header[column] not in claims.values]
    )
    if not found:
        return roles
    main = found.pop(next(iter(found)))
    layers = {kind or "values": [columns[sample] for sample in main] for kind, columns in found.items()}
    others = {column for columns in layers.values() for column in columns}
    measured = [column for column in roles.measured if column not in others]
    names = {column: sample or stem(parts.top.source) or header[column] for sample, column in main.items()}
    return replace(roles, measured=measured, names=[names.get(at, header[at]) for at in measured], layers=layers)


def without_strays(roles: Roles, parts: Parts, claims: Claims, in_rows: bool) -> Roles:
    """Count the columns that are named as annotations among those, whose cells need not all be numbers."""
    header, body = parts.header, parts.body
    strays = named_strays(roles.names, claims, among_genes=in_rows)
    if len(strays) < len(roles.names):
        report_moved([roles.names[at] for at in strays], claims, "obs" if in_rows else "var")
        kept = sorted(set(range(len(roles.names))) - set(strays))
        roles = replace(
            roles,
            described=sorted([*roles.described, *(roles.measured[at] for at in strays)]),
            measured=[roles.measured[at] for at in kept],
            names=[roles.names[at] for at in kept],
        )
    if len(roles.calls) != len(roles.measured):
        roles = replace(
            roles, described=sorted(roles.described + roles.calls), text=sorted(roles.text + roles.calls), calls=[]
        )
    if between := [column for column in roles.text if roles.measured[0] < column < roles.measured[-1]]:
        before = [header[column] for column in roles.measured if column < between[0]]
        word = max(glance(body, len(header))[between[0]])
        raise body.error(
            0,
            f"the column {header[between[0]]!r} holds text, such as {word!r:.40}, between columns of numbers. Correct "
            f"it, or list in annotations= the columns that are no values: this one or the "
            f"{counted(len(before), 'column')} before it ({listed(before)}).",
        )
    if any(len(columns) != len(roles.measured) for columns in roles.layers.values()):
        spare = [name for at, name in zip(roles.measured, roles.names, strict=True) if name == header[at]]
        raise parts.top.error(
            0,
            f"most samples have columns for {listed(roles.layers)}, and some among {listed(spare)} have not. List in "
            "annotations= the columns that are no samples.",
        )
    return roles
