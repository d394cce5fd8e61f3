"""Refuse a job that would not fit in memory, before it starts."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_ALWAYS_FITS = 2**25
_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
}
"""By controller, for versions 2 and 1: the limit, the use, and the part of the use that is only cached files."""


def require_memory(n_bytes: float, what: str, way_out: str) -> None:
    """Raise a MemoryError that gives the figure and a way out, if `n_bytes` are not free."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := free_memory()):
        raise MemoryError(f"{what} needs {_spelled(n_bytes)} of memory, and {_spelled(free)} is free. {way_out}")


def free_memory() -> int:
    """Give the bytes that this process can still take: on its machine, in its container or job, under its ulimit."""
    return max(0, min([psutil.virtual_memory().available, *_left_in_cgroups(), *_left_under_ulimits()]))


def _left_in_cgroups() -> Iterator[int]:
    try:
        memberships = [line.split(":", 2) for line in _OWN_CGROUPS.read_text().splitlines()]
    except OSError:
        return
    for _, controllers, path in memberships:
        for controller in _CGROUP_FILES.keys() & controllers.split(","):
            limit, used, cached = _CGROUP_FILES[controller]
            own = Path(path.lstrip("/"))
            # A scheduler sets the limit on a parent, and a container sees its own group as the root.
            for folder in (_CGROUP_ROOT / controller / group for group in (own, *own.parents)):
                # Without a limit there is no such file, or it says "max".
                with suppress(OSError, ValueError):
                    left = int((folder / limit).read_text()) - int((folder / used).read_text())
                    yield left + _counted_in(folder / "memory.stat", cached)


def _counted_in(statistics: Path, names: tuple[str, ...]) -> int:
    lines = statistics.read_text().splitlines() if statistics.exists() else []
    return sum(int(count) for name, count in map(str.split, lines) if name in names)


def _left_under_ulimits() -> Iterator[int]:
    if sys.platform == "linux":
        import resource

        used = psutil.Process().memory_info()
        for kind, n_bytes in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data)):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield limit - n_bytes


def _spelled(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e8 else f"{n_bytes / 1e6:.0f} MB"
