"""The sums of a dense matrix, and of its squares, for each row of a stack of whole-number weights.

A class holds half of the samples or fewer, and a fold leaves out fewer still. BLAS cannot skip those zeros, and needs
centred copies of the values, their squares and their gaps. This loop reads the matrix as it is, centres one tile of
it in the cache, and adds up each row's own samples. They are added in one order, whatever the rows beside it.
"""

from functools import partial
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from .. import compiled
from ..matrix import read_only
from ..parallel import map_blocks, spans

TOTAL, SQUARES, MISSING = 0, 1, 2
_VECTOR_BYTES, _VECTORS = 32, 6
_PANEL = _VECTORS * _VECTOR_BYTES
"""The genes of a tile: their flags for missing values, at a byte each, fill the vector registers."""
_STRIP = _PANEL // 8
"""The genes whose totals and squares fill them. A table's rows are padded to whole strips."""
_RUN = 256
"""The samples of a tile."""
_MOST_IN_A_BYTE = 255
_THREAD_VALUES = 2**22


def weighted_sums(
    weights: np.ndarray,
    centre: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray | None = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Give the table (row, plane, padded gene) of `values` less their `centre`; the samples are `rows` of them.

    A missing value adds to the plane MISSING alone, which is there only if it is needed.
    """
    rows = np.arange(len(values), dtype=np.uint64) if rows is None else rows.astype(np.uint64)
    places, starts = _listed(weights)
    parts = spans(len(centre), _PANEL * max(4, _THREAD_VALUES // (_PANEL * (1 + len(rows) + len(places) // 8))))

    def fill(table: np.ndarray, genes: slice) -> bool:
        # With one strip to spare, a strip's rows fall into different sets of the cache. Padding is summed too.
        tile, missing = _aligned((_RUN, _PANEL + _STRIP), np.float64), _aligned((_RUN + 1, _PANEL), np.uint8)
        tile[: len(rows)] = 0
        return _fill(places, starts, read_only(values), rows, centre, genes.start, genes.stop, tile, missing, table)

    # The first missing value stops a pass that has no plane for it, so one that is made in vain is nearly always short.
    for n_planes in (MISSING, MISSING + 1):
        table = empty_table(len(weights), n_planes, len(centre))
        if all(map_blocks(partial(fill, table), parts, n_jobs, local=True)):
            break
    return table


def empty_table(n_rows: int, n_planes: int, n_genes: int) -> np.ndarray:
    """Make room for sums (row, plane, padded gene)."""
    return _aligned((n_rows, n_planes, -(-n_genes // _STRIP) * _STRIP), np.float64)


def _listed(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List the samples of each run and row by their places in the run, and give where each list starts.

    A sample with the weight 2 stands twice.
    """
    by_run = np.zeros((len(weights), -(-weights.shape[1] // _RUN) * _RUN), weights.dtype)
    by_run[:, : weights.shape[1]] = weights
    flat = by_run.reshape(len(weights), -1, _RUN).swapaxes(0, 1).ravel()
    found = np.flatnonzero(flat != 0)
    found = found if weights.dtype == bool else found.repeat(flat[found].astype(np.intp))
    return (found % _RUN).astype(np.uint8), np.searchsorted(found, np.arange(0, len(flat) + 1, _RUN))


def _aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Make an empty array that starts at a cache line."""
    size = prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


@compiled.loop
def _fill(
    places: Any, starts: Any, x: Any, rows: Any, centre: Any, start: int, stop: int, tile: Any, missing: Any, table: Any
) -> bool:
    n_rows, n_planes, n_padded = table.shape
    for gene in range(start, stop, _PANEL):
        first, width = np.uint64(gene), np.uint64(min(_PANEL, stop - gene))
        for run in range((len(rows) + _RUN - 1) // _RUN):
            any_missing = False
            for place in range(min(_RUN, len(rows) - run * _RUN)):
                sample = rows[run * _RUN + place]
                for at in range(width):
                    value = x[sample, first + at] - centre[first + at]
                    tile[place, at], missing[place, at] = value if value == value else 0.0, value != value
                    any_missing |= value != value
            if any_missing and n_planes <= MISSING:
                return False
            for strip in range(0, np.int64(width), _STRIP):
                for row in range(n_rows):
                    low, high = starts[np.uint64(run * n_rows + row)], starts[np.uint64(run * n_rows + row + 1)]
                    if high > low or not run:
                        out = row * n_planes * n_padded + gene + strip
                        _add_up(tile, strip, places, low, high, table, (out, out + SQUARES * n_padded), run > 0)
            for row in range(n_rows if n_planes > MISSING else 0):
                for at in range(np.uint64(0 if run else min(_PANEL, n_padded - gene))):
                    table[row, MISSING, first + at] = 0
                high = starts[run * n_rows + row + 1]
                for low in range(starts[run * n_rows + row], high if any_missing else 0, _MOST_IN_A_BYTE):
                    _add_up(missing, 0, places, low, min(low + _MOST_IN_A_BYTE, high), missing, (_RUN * _PANEL,), False)
                    for at in range(width):
                        table[row, MISSING, first + at] += missing[_RUN, at]
    return True


def _add_up_slowly(
    tile: Any, column: int, places: Any, low: int, high: int, out: Any, offsets: Any, adds: bool
) -> None:
    """Do what `_add_up_in_vectors` does, where nothing is compiled (``NUMBA_DISABLE_JIT=1``)."""
    values, flat = tile[places[low:high], column : column + _PANEL // tile.itemsize], out.reshape(-1)
    for power, offset in enumerate(map(int, offsets), 1):
        sums = flat[offset : offset + values.shape[1]]
        sums[:] = (values**power).sum(axis=0) + (sums if adds else 0)


@intrinsic
def _add_up_in_vectors(
    _: Any, tile: Any, column: Any, places: Any, low: Any, high: Any, out: Any, offsets: Any, adds: Any
) -> Any:
    """Sum the rows ``places[low:high]`` of a tile, from `column` on, as far as the vectors reach.

    The sums go to the first of the flat `offsets` in `out`, and those of the squares to any second. numba keeps no
    array in registers from one sample to the next, so the vectors are spelled out here; LLVM fits them to the CPU.
    """

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        def vectors(array: Any, offset: Any) -> list[Any]:
            first = builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())
            return [builder.gep(first, [cgutils.intp_t(number)]) for number in range(_VECTORS)]

        # The outer arguments are numba's types, and these are their values.
        tile_value, column_value, places_value, low_value, high_value, out_value, offsets_value, adds_value = given
        values, listed, sums = (
            context.make_array(kind)(context, builder, array)
            for kind, array in ((tile, tile_value), (places, places_value), (out, out_value))
        )
        vector = ir.VectorType(context.get_value_type(tile.dtype), 8 * _VECTOR_BYTES // tile.dtype.bitwidth)
        add = builder.add if tile.dtype in types.integer_domain else lambda a, b: builder.fadd(a, b, flags=["contract"])
        stored = [
            pointer for offset in cgutils.unpack_tuple(builder, offsets_value) for pointer in vectors(sums, offset)
        ]
        # The rows of a table lie too far apart for the processor to foresee them.
        for pointer in stored[::2] if len(offsets) > 1 else ():
            _prefetch(builder, builder.gep(pointer, [cgutils.intp_t(_VECTORS)]))
        running = [cgutils.alloca_once_value(builder, vector(None)) for _ in stored]
        with builder.if_then(adds_value):
            for pointer, total in zip(stored, running, strict=True):
                builder.store(builder.load(pointer, align=1), total)
        with cgutils.for_range(builder, high_value, start=low_value) as loop:
            place = builder.zext(builder.load(builder.gep(listed.data, [loop.index])), cgutils.intp_t)
            offset = builder.add(builder.mul(place, builder.extract_value(values.shape, 1)), column_value)
            for number, pointer in enumerate(vectors(values, offset)):
                value = builder.load(pointer, align=1)
                for power, total in enumerate(running[number::_VECTORS]):
                    term = builder.fmul(value, value, flags=["contract"]) if power else value
                    builder.store(add(builder.load(total), term), total)
        for pointer, total in zip(stored, running, strict=True):
            builder.store(builder.load(total), pointer, align=1)

    return types.void(tile, types.intp, places, types.intp, types.intp, out, offsets, types.boolean), generate


_add_up: Any = _add_up_slowly if config.DISABLE_JIT else _add_up_in_vectors


def _prefetch(builder: Any, pointer: Any) -> None:
    """Ask for a line of data that will be written soon."""
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    prefetch = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
    builder.call(prefetch, [builder.bitcast(pointer, cgutils.voidptr_t), *map(cgutils.int32_t, (1, 3, 1))])
