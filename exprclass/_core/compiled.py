"""How loops are compiled. The first call ever waits for that, so they get no machinery that they do not use.

Without reference counts (``_nrt=False``) a loop cannot allocate: pass it its scratch space.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.extending import register_jitable


def loop(function: Callable[..., Any]) -> Any:
    """Compile a loop that Python calls. numba's cache notices changes to its own file only, so keep its parts there."""
    compiled = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, fastmath={"contract"}, _nrt=False)(function)
    # With a read-only install and no home there is nowhere to cache, and each process compiles anew.
    if compiled is not function:
        with suppress(RuntimeError):
            compiled.enable_caching()
    return compiled


part = register_jitable(error_model="numpy", forceinline=True, _nrt=False)
"""A function that only loops call; from Python it stays a plain function."""
summing_part = register_jitable(fastmath={"reassoc", "contract"}, _nrt=False)
"""One that may add up in any order, so that its sum runs in vectors."""
