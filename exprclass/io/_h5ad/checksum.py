"""A checksum of a whole HDF5 file, verified before the HDF5 library sees it: on some damage, that never returns.

It stands after the end that the file declares. Other readers ignore it, and the library cuts it off whenever a program
opens the file for writing, so an edited file never passes for a damaged one.
"""

import mmap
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
_HEAP, _HEAP_ENTRY = b"GCOL\x01\x00\x00\x00", struct.Struct("<H6xQ")
_BLOCK, _LARGEST_SEARCHED = 2**20, 2**30


def add_checksum(path: Path) -> None:
    """Append it to a file that has just been written."""
    size = path.stat().st_size
    with path.open("ab+") as file:
        file.write(bytes(_padded(size) - size))
        file.write(_TRAILER.pack(_SIGNATURE, _padded(size), _crc(file, _padded(size))))


def check_damage(path: Path) -> None:
    """Refuse a file that is not as it was written. Without a checksum, only damage to its text can be seen."""
    with path.open("rb") as file:
        matches = _matches_checksum(file, path.stat().st_size - _TRAILER.size)
        if matches is False or (matches is None and 0 < path.stat().st_size <= _LARGEST_SEARCHED and _lacks_text(file)):
            fault = "some of its text is blank" if matches is None else "it does not match its checksum"
            raise ValueError(f"{path.name} is damaged: {fault}. Copy it again from its source or a backup.")


def _matches_checksum(file: IO[bytes], size: int) -> bool | None:
    if size < _PAGE or size % _PAGE:
        return None
    signature, version, end = _SUPERBLOCK.unpack(file.read(_SUPERBLOCK.size))
    file.seek(size)
    trailer = file.read()
    has_room = signature == b"\x89HDF\r\n\x1a\n" and version == 0 and _padded(end) == size
    if not has_room and not trailer.startswith(_SIGNATURE):
        return None
    return trailer == _TRAILER.pack(_SIGNATURE, size, _crc(file, size))


def _lacks_text(file: IO[bytes]) -> bool:
    """Look in the global heaps, which hold the strings, for an entry of no length, which the library never passes."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start = content.find(_HEAP)
        while 0 <= start <= len(content) - _HEAP_ENTRY.size:
            last = min(start + _HEAP_ENTRY.unpack_from(content, start)[1], len(content)) - _HEAP_ENTRY.size
            place = start + _HEAP_ENTRY.size
            while place <= last:
                number, length = _HEAP_ENTRY.unpack_from(content, place)
                if not number and not length:
                    return True
                # Entry 0 is the free space, whose length includes its header.
                place += _HEAP_ENTRY.size + -(-length // 8) * 8 if number else length
            start = content.find(_HEAP, start + 1)
    return False


def _padded(size: int) -> int:
    return -(-size // _PAGE) * _PAGE


def _crc(file: IO[bytes], size: int) -> int:
    file.seek(0)
    crc = 0
    for start in range(0, size, _BLOCK):
        crc = crc32(file.read(min(_BLOCK, size - start)), crc)
    return crc
