"""A checksum of a whole HDF5 file, verified before the HDF5 library sees it: on some damage, that never returns.

It stands after the end that the file declares. Other readers ignore it, and the library cuts it off whenever a program
opens the file for writing, so an edited file never passes for a damaged one.
"""

import struct
from pathlib import Path
from typing import IO

from isal.isal_zlib import crc32

_TRAILER = struct.Struct("<16sQI")
"""A signature, the number of bytes before the trailer, and their CRC-32."""
_SIGNATURE = b"exprclass crc32\n"
_PAGE = 4096
"""The trailer starts a page of its own, so that the file's length alone tells that there was one."""
_SUPERBLOCK = struct.Struct("<8sB31xQ")
"""HDF5's signature, the superblock's version and, in version 0, the end of the file."""
_BLOCK = 2**20


def add_checksum(path: Path) -> None:
    """Append it to a file that has just been written."""
    size = path.stat().st_size
    with path.open("ab+") as file:
        file.write(bytes(_padded(size) - size))
        file.write(_TRAILER.pack(_SIGNATURE, _padded(size), _crc(file, _padded(size))))


def verify_checksum(path: Path) -> None:
    """Refuse a file that is not as it was written. One that has no checksum passes."""
    size = path.stat().st_size - _TRAILER.size
    if size < _PAGE or size % _PAGE:
        return
    with path.open("rb") as file:
        signature, version, end = _SUPERBLOCK.unpack(file.read(_SUPERBLOCK.size))
        file.seek(size)
        trailer = file.read()
        has_room = signature == b"\x89HDF\r\n\x1a\n" and version == 0 and _padded(end) == size
        if (has_room or trailer.startswith(_SIGNATURE)) and trailer != _TRAILER.pack(
            _SIGNATURE, size, _crc(file, size)
        ):
            raise ValueError(
                f"{path.name} is damaged: it does not match the checksum that was written with it. Copy it again from "
                "its source or a backup."
            )


def _padded(size: int) -> int:
    return -(-size // _PAGE) * _PAGE


def _crc(file: IO[bytes], size: int) -> int:
    file.seek(0)
    crc = 0
    for start in range(0, size, _BLOCK):
        crc = crc32(file.read(min(_BLOCK, size - start)), crc)
    return crc
