"""R's vectors as memory. This is the one place that uses rpy2's private names, for want of public ones as quick."""

import ctypes
import mmap
from typing import Any

import numpy as np
from rpy2 import rinterface
from rpy2.rinterface_lib import conversion, openrlib

from .._core.memory import require_memory
from .._eset.format.sexp import TYPES
from .._eset.rvalue import DTYPES


def view(vector: Any, kind: str) -> np.ndarray:
    """View R's memory. The caller must hold on to `vector`: the view does not keep it from the garbage collector."""
    pointer = {"double": openrlib.REAL, "integer": openrlib.INTEGER, "logical": openrlib.LOGICAL, "raw": openrlib.RAW}
    dtype = np.dtype(DTYPES[kind])
    return np.frombuffer(
        openrlib.ffi.buffer(pointer[kind](vector.__sexp__._cdata), len(vector) * dtype.itemsize), dtype
    )


def allocate(kind: str, length: int) -> Any:
    """Get a vector that R has not spent time on filling with zeros."""
    size = length * np.dtype(DTYPES[kind]).itemsize
    require_memory(size, "R's copy of the matrix", "Take fewer genes or samples.")
    # Running out of memory inside Rf_allocVector would end the process, so every limit is tried beforehand.
    np.empty(size, np.uint8)
    if np.isfinite(rinterface.baseenv["mem.maxVSize"]()[0]):
        return rinterface.baseenv["vector"](kind, float(length))
    vector = conversion._cdata_to_rinterface(openrlib.rlib.Rf_allocVector(TYPES[kind].value, length))
    if hasattr(mmap, "MADV_HUGEPAGE"):
        # As NumPy does for its own arrays: faulting in small pages costs more than the copy.
        start = view(vector, kind).ctypes.data
        skipped = -start % mmap.PAGESIZE
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start + skipped), ctypes.c_size_t(size - skipped), mmap.MADV_HUGEPAGE)
    return vector
