"""Move objects between Python's memory and R's. Call these inside ``session()``."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
from rpy2 import rinterface

from .._core.parallel import map_blocks, spans
from .._eset.format.serialize import serialize
from .._eset.format.unserialize import unserialize
from .._eset.rvalue import DTYPES, RValue, missing_from_r, missing_to_r
from ._memory import allocate, view

_SMALL = 1 << 12
# Missing values are looked for while a block is still in the processor's cache.
_BLOCK, _TASK = 1 << 17, 1 << 22


def send(bridge: Any, value: RValue) -> Any:
    """Build the object in R, with one copy of each large vector."""
    buffers = []

    def apart(vector: RValue) -> str | None:
        if vector.kind not in ("double", "integer", "logical") or len(vector.data) < _SMALL or "class" in vector.attrs:
            return None
        buffer = allocate(vector.kind, len(vector.data))
        _copy(vector.data, view(buffer, vector.kind), missing_to_r)
        for name, attr in vector.attrs.items():
            buffer.do_slot_assign(name, send(bridge, attr))
        buffers.append(buffer)
        return str(len(buffers))

    serialize(value, stream := io.BytesIO(), apart)
    return bridge["restore"](
        rinterface.ByteSexpVector.from_memoryview(stream.getbuffer()), rinterface.ListSexpVector(buffers)
    )


def receive(bridge: Any, obj: Any) -> RValue:
    """Copy an object out of R, with one copy of each large matrix. R's memory is not kept."""
    skeleton, buffers = bridge["pack"](obj)
    native = rinterface.baseenv["l10n_info"]()
    encoding = "iso8859-1" if native[list(native.names).index("Latin-1")][0] else "utf-8"
    value = unserialize(io.BytesIO(view(skeleton, "raw").data), encoding)
    holder = value.attrs.get("assayData") or value.attrs.get("assays") or value
    inner = holder.data if holder.kind == "list" else holder.data.values() if holder.kind == "environment" else ()
    for assay in [value, *inner]:
        if assay.attr("class") == ["exprclass_stub"]:
            place, kind, attrs = assay.data
            buffer = buffers[int(place.data[0]) - 1]
            assay.kind, assay.attrs = kind.data[0], attrs.entries()
            assay.data = np.empty(len(buffer), DTYPES[assay.kind])
            _copy(view(buffer, assay.kind), assay.data, missing_from_r)
    return value


def _copy(source: np.ndarray, target: np.ndarray, translate_missing: Callable[[np.ndarray], None]) -> None:
    def copy(task: slice) -> None:
        for block in spans(task.stop - task.start, _BLOCK):
            target[task][block] = source[task][block]
            if target.dtype.kind == "f":
                translate_missing(target[task][block])

    list(map_blocks(copy, spans(len(source), _TASK), local=True))
