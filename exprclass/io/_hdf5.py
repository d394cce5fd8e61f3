"""Open an HDF5 file, and refuse one that declares more than can be read."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from .._core.memory import require_memory

DEEPEST = 100
_MOST_ENTRIES = 200_000


def open_hdf5(path: Path) -> h5py.File:
    """Open a file for reading."""
    try:
        return h5py.File(path, "r")
    except OSError as error:
        raise ValueError(f"{path.name} cannot be opened as HDF5, the basis of its format: {error}") from None


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Put the file's name to whatever goes wrong in reading it. h5py and anndata raise errors of every type."""
    try:
        yield
    except (MemoryError, ImportError, Warning):
        raise
    except Exception as error:
        raise ValueError(
            f"{path.name} cannot be read, and may be damaged: copy it again from its source. "
            f"The cause: {type(error).__name__}: {error}"
        ) from error


def require_room(file: h5py.File, way_out: str, on_disk: tuple[str, ...] = ()) -> None:
    """Check that the file's arrays, other than those that stay `on_disk`, fit in memory."""
    name, n_bytes, waiting = Path(file.filename).name, 0, [(file, 0)]
    for _ in range(_MOST_ENTRIES):
        entry, depth = waiting.pop()
        if depth > DEEPEST:
            raise ValueError(f"{name} nests groups more than {DEEPEST} deep, which is the limit.")
        with naming_damage(Path(name)):
            if entry.name not in on_disk and isinstance(entry, h5py.Group):
                waiting += [(child, depth + 1) for child in entry.values() if child is not None]
            elif entry.name not in on_disk and isinstance(entry, h5py.Dataset) and entry.shape is not None:
                n_bytes += math.prod(entry.shape) * entry.dtype.itemsize
        if not waiting:
            return require_memory(n_bytes, f"Reading {name}", way_out)
    raise ValueError(f"{name} has more than {_MOST_ENTRIES:,} entries, which is the limit.")
