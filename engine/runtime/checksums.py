"""Checksums of the files that a piece of work wrote, so that it is reused only while they are undamaged."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from upath import UPath

Checksums = dict[str, tuple[int, int]]
"""Each file's size and CRC-32, by its path."""

_open_records: ContextVar[tuple[Checksums, ...]] = ContextVar("records", default=())


def checksum(path: UPath) -> tuple[int, int]:
    """An object store guards its own bytes, so there the size is enough."""
    if path.protocol:
        return path.stat().st_size, 0
    size = crc = 0
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 18):
            size, crc = size + len(block), zlib.crc32(block, crc)
    return size, crc


@contextmanager
def recording() -> Iterator[Checksums]:
    """Collects the files that this thread writes meanwhile."""
    files: Checksums = {}
    token = _open_records.set((*_open_records.get(), files))
    try:
        yield files
    finally:
        _open_records.reset(token)


def record(files: Mapping[str, tuple[int, int]]) -> None:
    for collected in _open_records.get():
        collected.update(files)


def is_recording() -> bool:
    return bool(_open_records.get())


def record_written(path: UPath) -> None:
    if is_recording():
        record({str(path): checksum(path)})
