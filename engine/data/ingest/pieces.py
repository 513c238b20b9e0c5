"""A batch of rows on disk, ordered by hash bucket, so that a shard fetches its share with one ranged read.

A piece is a compressed Arrow stream of blocks. A block covers a few buckets, and is one row with a list in every cell.
It lists its own words, so a shard reads few ids that are not its own.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
import pyarrow as pa

from engine.data.ingest.codes import Coded, bounds, encode, number
from engine.data.ingest.layout import Layout
from engine.data.ingest.rows import Rows
from engine.panel.arrays import Flags, Floats, Ints
from engine.runtime import Store
from engine.runtime.files import writing

BUCKETS = 2048
SHARED = BUCKETS
"""One more bucket, for rows that every shard needs."""
BLOCKS = 256
"""In a large piece. About the number of shards of a large job, each of which then reads little more than its own."""
FEWEST_BLOCK_ROWS = 16_384


@dataclass(frozen=True)
class Piece:
    name: str
    schema: bytes
    width: int
    """Buckets in a block."""
    offsets: Ints
    """`(blocks + 1,)`: each block's place in the file."""
    filled: Flags
    """`(blocks,)`: whether it has rows, and so is in the file."""


def divide(parts: int) -> list[range]:
    """The buckets of each of so many shards."""
    return [range(first, stop) for first, stop in pairwise(np.linspace(0, BUCKETS, parts + 1).astype(int).tolist())]


def narrow(values: Floats) -> Floats:
    """In a smaller dtype, if that loses nothing: most units and codes fit one byte, and dates two."""
    low, high = values.min(initial=0), values.max(initial=0)
    for dtype in (np.uint8, np.int16):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            small = values.astype(dtype, copy=False)
            return small if values.dtype.kind != "f" or np.array_equal(small, values) else values
    return values


def write_piece(store: Store, name: str, rows: Rows, bucket: Ints, span: int = BUCKETS) -> Piece:
    """`bucket` is `(labels,)`, in rising order, and lies within `span` neighbouring buckets."""
    width = max(BUCKETS // BLOCKS, span >> (len(rows.day) // FEWEST_BLOCK_ROWS // 2).bit_length())
    label_edges = np.searchsorted(bucket, np.arange(BUCKETS + width + 1, dtype=bucket.dtype))
    labels = label_edges[::width]
    lists = {
        "labels": (np.arange(0, len(label_edges), width), np.diff(label_edges).astype(np.int32)),
        "lengths": (labels, narrow(np.diff(rows.bounds))),
        "day": (rows.bounds[labels], rows.day),
        **{f"number {column}": (rows.bounds[labels], values) for column, values in rows.numbers.items()},
    }
    for column, coded in rows.text.items():
        codes, firsts = number([bucket // width, coded.codes], rows.labels)
        words = np.searchsorted(firsts, labels)
        lists[f"codes {column}"] = labels, narrow(codes - np.repeat(words[:-1].astype(np.int32), np.diff(labels)))
        lists[f"words {column}"] = words, coded.text(firsts).to_arrow()
    table = pa.record_batch({key: pa.LargeListArray.from_arrays(*parts) for key, parts in lists.items()})

    sink, offsets, filled = pa.BufferOutputStream(), [], np.diff(labels) > 0
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as stream:
        stream.write_batch(table.slice(0, 0))  # Flushes the schema, so that offsets point at blocks.
        for block in range(len(table)):
            offsets.append(sink.tell())
            if filled[block]:
                stream.write_batch(table.slice(block, 1))
        offsets.append(sink.tell())
    with writing(store.folder / name) as file:
        file.write(sink.getvalue())
    return Piece(name, table.schema.serialize().to_pybytes(), width, np.array(offsets), filled)


def read_rows(store: Store, pieces: Sequence[Piece], buckets: range, layout: Layout) -> Rows:
    """The rows of these buckets and of the shared one."""
    blocks = list(_blocks(store, pieces, buckets))

    def joined(name: str, dtype: type) -> Ints:
        return np.concatenate(
            [np.empty(0, dtype), *(block.pop(name) for block in blocks)], dtype=dtype, casting="unsafe"
        )

    edges = bounds(joined("lengths", np.int32))

    def coded(column: str) -> Coded:
        listed = [block.pop(f"words {column}") for block in blocks]
        words = encode(pl.Series(pa.chunked_array(listed, pa.large_string()).combine_chunks()))
        codes, label, word = np.empty(len(edges) - 1, np.int32), 0, 0
        for block, own_words in zip(blocks, listed, strict=True):
            own = block.pop(f"codes {column}")
            words.codes[word:].take(own, out=codes[label : label + len(own)], mode="clip")
            label, word = label + len(own), word + len(own_words)
        return Coded(codes, words.words)

    precision = np.float32 if layout.date else np.float64
    values = {column: joined(f"number {column}", precision) for column, kind in layout.values.items() if kind != "id"}
    return Rows({column: coded(column) for column in layout.text}, edges, joined("day", np.int32), values)


def _blocks(store: Store, pieces: Sequence[Piece], buckets: range) -> Iterator[dict[str, Ints]]:
    files, folder = store.folder.fs, store.folder.path
    options = pa.ipc.IpcReadOptions(use_threads=False)
    for piece in pieces:
        for wanted in (buckets, range(SHARED, SHARED + 1)):
            first, stop = wanted.start // piece.width, (wanted.stop - 1) // piece.width + 1
            if places := (first + np.flatnonzero(piece.filled[first:stop])).tolist():
                start, end = piece.offsets[[first, stop]].tolist()
                data = files.cat_file(f"{folder}/{piece.name}", start=start, end=end)
                stream = pa.ipc.open_stream(piece.schema + data, options=options)
                names = stream.schema.names
                for place, block in zip(places, stream, strict=True):
                    lists = {name: cell.values for name, cell in zip(names, block.columns, strict=True)}
                    yield _cut(lists, max(0, wanted.start - place * piece.width), wanted.stop - place * piece.width)


def _cut(lists: Mapping[str, pa.Array], first: int, stop: int) -> dict[str, Ints]:
    """What a block holds of its buckets from `first` up to `stop`. Its words stay whole, and in Arrow."""
    block = {name: values if name.startswith("words") else values.to_numpy() for name, values in lists.items()}
    if first or stop < len(block["labels"]):
        labels = slice(block["labels"][:first].sum(), block["labels"][:stop].sum())
        rows = slice(block["lengths"][: labels.start].sum(), block["lengths"][: labels.stop].sum())
        cuts = {"lengths": labels, "codes": labels, "day": rows, "number": rows}
        for name, values in block.items():
            if cut := cuts.get(name.partition(" ")[0]):
                block[name] = values[cut].copy()
    return block
