"""From a file's bytes, packed or not and in any encoding, to blocks of whole UTF-8 lines."""

import bz2
import codecs
import gzip
import lzma
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any

import pyarrow as pa

from engine.errors import InputError
from engine.readers import limits
from engine.readers.files import File

FIRST_BLOCK_BYTES = 2**18
HIGH_BYTES = bytes(range(128, 256))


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
    """Each block, and whether it is the last."""
    decoder, size, last = None, FIRST_BLOCK_BYTES, False
    with ExitStack() as stack:
        stream = _unpacked(file, stack)
        while not last:
            block = stream.read(size)
            last, size = len(block) < size, limits.BLOCK_BYTES
            if decoder is None and (encoding or not block.isascii()):
                # A block may end in the middle of a character.
                sample = block if last else block.rstrip(HIGH_BYTES)
                decoder = codecs.getincrementaldecoder(encoding or _encoding(sample))()
            try:
                yield (decoder.decode(block, last).removeprefix("\ufeff").encode() if decoder else block), last
            except UnicodeError as error:
                raise InputError(f"{file.name}: {error}. Set data.encoding, or save the file as UTF-8.") from None


def _encoding(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    # Among all code pages, a few accents are too little to choose by.
    match = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"], threshold=100).best()
    return match.encoding if match else "utf_8"


def _unpacked(file: File, stack: ExitStack) -> IO[bytes]:
    stream: Any = stack.enter_context(file.path.open("rb"))
    magic = stream.read(10)
    stream.seek(0)
    if magic.startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=stream)
    elif magic.startswith(b"BZh") and magic.endswith(b"1AY&SY"):
        stream = bz2.BZ2File(stream)
    elif magic.startswith(b"\xfd7zXZ"):
        stream = lzma.LZMAFile(stream)  # noqa: SIM115
    elif magic.startswith(b"\x28\xb5\x2f\xfd"):
        stream = pa.CompressedInputStream(stream, "zstd")
    elif magic.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(stream)
        members = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(members) != 1:
            raise InputError(f"{file.name}: holds {len(members)} files. Unpack it, and give the folder or one file.")
        stream = archive.open(members[0])
    return stack.enter_context(stream)
