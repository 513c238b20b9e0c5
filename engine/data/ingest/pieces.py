"""A batch of rows on disk, ordered by hash bucket, so that a shard fetches its share with one ranged read.

A piece is a run of blocks. A block is the rows of a few buckets: its part of each section, compressed.
"""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, repeat

import numpy as np
import pyarrow as pa

from engine.data.ingest.codes import taken
from engine.data.ingest.layout import TableLayout
from engine.data.ingest.rows import FILE, LabelledRows
from engine.data.ingest.sections import as_sections, from_sections
from engine.panel.arrays import Ints
from engine.runtime import Store
from engine.runtime.files import writing

BUCKETS = 2048
SHARED = BUCKETS
"""One more bucket, for rows that every shard needs."""
FEWEST_BLOCK_ROWS = 16_384
_CODEC = "lz4_raw"


@dataclass(frozen=True)
class Piece:
    name: str
    files: tuple[str, ...]
    """Where its rows came from. If there are several, each row has its place among them."""
    width: int
    """Buckets in a block."""
    offsets: Ints
    """`(blocks + 1,)`: each block's place in the file."""
    sizes: Ints
    """`(blocks,)`: bytes before compression, and 0 where it has no rows."""


def divide(parts: int) -> list[range]:
    """The buckets of each of so many shards."""
    return [range(first, stop) for first, stop in pairwise(np.linspace(0, BUCKETS, parts + 1).astype(int).tolist())]


@dataclass(frozen=True)
class Target:
    """Where pieces are written, and in what form."""

    store: Store
    folder: str
    layout: TableLayout
    blocks: int
    """In a large piece: a power of two near the number of shards, so that each reads little more than its own."""

    def width(self, rows: int) -> int:
        """Buckets in a block, for a piece of so many rows."""
        return max(BUCKETS // self.blocks, BUCKETS >> (rows // FEWEST_BLOCK_ROWS).bit_length())

    def write(self, name: str, files: tuple[str, ...], parts: Iterable[tuple[LabelledRows, Ints]], width: int) -> Piece:
        """Each part has rows and `(labels,)` buckets. Buckets rise throughout, and no block has rows of two parts."""
        name, firsts = f"{self.folder}/{name}", np.arange(0, SHARED + width + 1, width, dtype=np.int16)
        sizes, stored = np.zeros((2, len(firsts) - 1), int)
        with writing(self.store.folder / name, durable=False) as file:
            for rows, bucket in parts:
                edges = np.searchsorted(bucket, firsts)
                sections = [(values, own.tolist()) for values, own in as_sections(rows, bucket, edges, self.layout)]
                for at in np.flatnonzero(np.diff(edges)).tolist():
                    block = pickle.dumps([values[own[at] : own[at + 1]].tobytes() for values, own in sections])
                    sizes[at], stored[at] = len(block), file.write(pa.compress(block, _CODEC))
        return Piece(name, files, width, np.append(0, stored.cumsum()), sizes)


def read_rows(
    store: Store, pieces: Sequence[Piece], buckets: range, layout: TableLayout, files: Sequence[str] = ()
) -> LabelledRows:
    """The rows of these buckets and of the shared one. Given `files`, each row has its place among them."""
    wanted = (buckets, range(SHARED, SHARED + 1))
    read = [[block for own in wanted for block in _blocks(store, piece, own)] for piece in pieces]
    blocks = [block for own in read for block in own]
    rows, bucket = from_sections(zip(*blocks, strict=True) if blocks else repeat(()), layout, bool(files))
    if files:
        places = {name: place for place, name in enumerate(files)}
        named = np.array([places[name] for piece in pieces for name in piece.files], np.int32)
        firsts = np.cumsum([0, *(len(piece.files) for piece in pieces[:-1])], dtype=np.int32)
        labels = [sum(len(block[0]) for block in own) // bucket.itemsize for own in read]
        file = taken(named, rows.numbers[FILE] + rows.per_row(firsts.repeat(labels)))
        rows = replace(rows, numbers={**rows.numbers, FILE: file})
    inside = (bucket >= buckets.start) & (bucket < buckets.stop) | (bucket == SHARED)
    return rows if inside.all() else rows.take(np.flatnonzero(inside))


def files_of(pieces: Sequence[Piece]) -> tuple[str, ...]:
    return tuple(sorted({name for piece in pieces for name in piece.files}))


def _blocks(store: Store, piece: Piece, buckets: range) -> Iterator[list[bytes]]:
    first, stop = buckets.start // piece.width, (buckets.stop - 1) // piece.width + 1
    start, *_, end = offsets = piece.offsets[first : stop + 1].tolist()
    if start < end:
        data = memoryview(store.folder.fs.cat_file(f"{store.folder.path}/{piece.name}", start=start, end=end))
        for size, (low, high) in zip(piece.sizes[first:stop].tolist(), pairwise(offsets), strict=True):
            if size:
                yield pickle.loads(pa.decompress(data[low - start : high - start], size, _CODEC))
