"""From a file's bytes, packed or not and in any encoding, to blocks of whole UTF-8 lines."""

import bz2
import codecs
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache, partial
from typing import IO, Any

import pyarrow as pa

from engine import InputError
from engine.data.readers import limits
from engine.data.readers.files import File

FIRST_BLOCK_BYTES = 2**18
HIGH_BYTES = bytes(range(128, 256))
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
"""Among all code pages, a few accents are too little to choose by."""


def line_blocks(file: File, encoding: str | None) -> Iterator[bytes]:
    """The first block is small, since many callers want only a look at the top."""
    rest = b""
    for block, last in _utf8(file, encoding):
        if b"\n" not in block and block.count(b"\r") > 1 - last:
            block = block.replace(b"\r", b"\n")  # lines as old Macs ended them
        end = len(block) if last else _last_row_end(block, rest.count(b'"'))
        if end or last:
            yield rest + memoryview(block)[:end]
            rest = b""
        rest += block[end:]
        if len(rest) > limits.MAX_LINE_BYTES:
            raise InputError(f"{file.name}: a line is longer than {limits.MAX_LINE_BYTES >> 20} MiB. Is it a table?")


def _last_row_end(block: bytes, quotes: int) -> int:
    """After the last line break outside quotes, of which `quotes` came before the block. 0 if there is none.

    An inch mark can leave the count odd for good, so the search gives up in time.
    """
    last = end = block.rfind(b"\n") + 1
    quotes += block.count(b'"', 0, end) if b'"' in block else 0
    while quotes % 2 and end and last - end < 2**17:
        start = block.rfind(b"\n", 0, end - 1) + 1
        quotes -= block.count(b'"', start, end)
        end = start
    return last if quotes % 2 else end


def _utf8(file: File, encoding: str | None) -> Iterator[tuple[bytes, bool]]:
    """Each block, and whether it is the last. UTF-8 passes through unread: its parser checks it."""
    codec, size, last = codecs.lookup(encoding or _encoding(file)), FIRST_BLOCK_BYTES, False
    decoder = codec.incrementaldecoder()
    with _unpacked(file) as stream:
        while not last:
            block = stream.read(size)
            last, size = len(block) < size, limits.BLOCK_BYTES
            utf8 = block if codec.name == "utf-8" else decoder.decode(block, last).encode()
            yield utf8.removeprefix(codecs.BOM_UTF8), last


@lru_cache(maxsize=1024)  # A file is opened for its header, and again for its rows.
def _encoding(file: File) -> str:
    from charset_normalizer import from_bytes

    with _unpacked(file) as stream:
        sample = stream.read(limits.ENCODING_BYTES)
    whole_letters = sample if len(sample) < limits.ENCODING_BYTES else sample.rstrip(HIGH_BYTES)
    if match := from_bytes(whole_letters, cp_isolation=ENCODINGS, threshold=100).best():
        return match.encoding
    raise UnicodeError("its encoding is not a usual one")


@contextmanager
def _unpacked(file: File) -> Iterator[IO[bytes]]:
    with file.path.open("rb") as packed, UNPACKERS.get(file.path.suffix.lower(), nullcontext)(packed) as stream:
        yield stream


def _only_member(packed: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(packed)
    members = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if len(members) != 1:
        raise ValueError(f"it holds {len(members)} files: unpack it, and give the folder or one file")
    return archive.open(members[0])


UNPACKERS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.input_stream, compression="zstd"),
    ".zip": _only_member,
}
