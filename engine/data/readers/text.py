"""From a file's bytes, packed or not and in any encoding, to blocks of whole UTF-8 lines."""

import bz2
import codecs
import gzip
import lzma
import re
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache, partial
from typing import IO, Any

import numpy as np
import pyarrow as pa

from engine import InputError
from engine.data.readers import limits
from engine.data.readers.files import File

FIRST_BLOCK_BYTES = 2**18
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp874", "cp932", "cp949", "cp950"]
ENCODINGS += ["ascii", "gb18030", *(f"cp{page}" for page in range(1250, 1258))]
"""Unicode and the code pages of Windows. Among all code pages, a few accents are too little to choose by."""
LEAST_CONFIDENCE = 0.025
"""Below this a file has no words to judge by, only signs such as £, and is taken as Western European."""
BACKSLASHED = re.compile(rb'"(?<![^,;|\t\n]")(?:[^"\\\n]|\\[^"])*\\"(?:[^"\\\n]|\\.)*"(?![^,;|\t\r\n])')
"""A quoted cell as Spark and MySQL write it, with a backslash before each quote inside it."""


def line_blocks(file: File, encoding: str | None) -> Iterator[bytes]:
    """The first block is small, since many callers want only a look at the top."""
    rest = b""
    for block, last in _utf8(file, encoding):
        if b"\n" not in block and block.count(b"\r") > 1 - last:
            block = block.replace(b"\r", b"\n")  # lines as old Macs ended them
        end = len(block) if last else _last_row_end(block, rest.count(b'"'))
        if end or last:
            yield _with_quotes_doubled(rest + memoryview(block)[:end])
            rest = b""
        rest += block[end:]
        if len(rest) > limits.MAX_LINE_BYTES:
            raise InputError(f"{file.name}: a line is longer than {limits.MAX_LINE_BYTES >> 20} MiB. Is it a table?")


def _with_quotes_doubled(lines: bytes) -> bytes:
    def doubled(cell: re.Match[bytes]) -> bytes:
        return re.sub(rb'\\(["\\])', lambda escaped: b'""' if escaped[1] == b'"' else b"\\", cell[0])

    return BACKSLASHED.sub(doubled, lines) if b"\\" in lines and b'\\"' in lines else lines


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
    codec, size, last = codecs.lookup(encoding or encoding_of(file)), FIRST_BLOCK_BYTES, False
    decoder = codec.incrementaldecoder()
    with _unpacked(file) as stream:
        left = file.span[1] - stream.seek(file.span[0]) if file.span else sys.maxsize
        while not last:
            block = stream.read(min(size, left))
            last, size, left = len(block) < size, limits.BLOCK_BYTES, left - len(block)
            utf8 = block if codec.name.startswith("utf-8") else decoder.decode(block, last).encode()
            yield utf8.removeprefix(codecs.BOM_UTF8), last


@lru_cache(maxsize=1024)  # A file is opened for its header, and again for its rows.
def encoding_of(file: File) -> str:
    with _unpacked(file) as stream:
        sample = stream.read(limits.ENCODING_BYTES)
    if sample.isascii():
        return "utf-8"
    import chardet

    words = sample if b"\0" in sample[:FIRST_BLOCK_BYTES] else _accented_cells(sample)
    found = chardet.detect(words, include_encodings=ENCODINGS)
    name = codecs.lookup(found["encoding"] or "cp1252").name.replace("ascii", "utf-8")
    return name if found["confidence"] >= LEAST_CONFIDENCE else "cp1252"


def _accented_cells(sample: bytes) -> bytes:
    """Each once. Among the numbers and dates of a table, the library would find too few letters to judge by."""
    start = sample.rfind(b"\n", 0, int(np.argmax(np.frombuffer(sample, np.uint8) > 127))) + 1
    cells = re.split(rb"[,;\t\r\n]", sample[start : start + FIRST_BLOCK_BYTES])
    whole = cells if len(sample) < min(start + FIRST_BLOCK_BYTES, limits.ENCODING_BYTES) else cells[:-1]
    return b" ".join(cell for cell in dict.fromkeys(whole) if not cell.isascii()) or b"none"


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
    ".gzip": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.input_stream, compression="zstd"),
    ".zstd": partial(pa.input_stream, compression="zstd"),
    ".lz4": partial(pa.input_stream, compression="lz4"),
    ".zip": _only_member,
}
