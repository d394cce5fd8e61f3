"""How loops are compiled. The first call ever waits for that, so they get no machinery that they do not use.

Without reference counts (``_nrt=False``) a loop cannot allocate: pass it its scratch space.
"""

from numba import njit
from numba.extending import register_jitable

loop = njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, fastmath={"contract"}, _nrt=False)
"""A loop that Python calls. numba's cache notices changes to its own file only, so keep its parts there."""

part = register_jitable(error_model="numpy", forceinline=True, _nrt=False)
"""A function that only loops call; from Python it stays a plain function."""
