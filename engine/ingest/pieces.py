"""A batch of rows on disk, ordered by hash bucket, so that a shard fetches its share with one ranged read.

A piece is a compressed Arrow stream with a row per bucket and a list in every cell. Each bucket lists its own words,
so no shard reads the ids of another.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from engine.arrays import Flags, Ints
from engine.ingest.codes import Coded, bounds, encode, number
from engine.ingest.rows import Rows
from engine.runtime import Store
from engine.runtime.files import writing

BUCKETS = 2048
SHARED = BUCKETS
"""One more bucket, for rows that every shard needs."""
BLOCK_ROWS = 32_768


@dataclass(frozen=True)
class Piece:
    name: str
    schema: bytes
    block: int
    """Buckets that are compressed together."""
    offsets: Ints
    """`(blocks + 1,)`: each block's place in the file."""
    filled: Flags
    """`(blocks,)`: whether it has rows."""


def write_piece(store: Store, name: str, rows: Rows, bucket: Ints) -> Piece:
    """`bucket` is `(labels,)`, in rising order."""
    edges = np.arange(SHARED + 2)
    label_bounds = np.searchsorted(bucket, edges)
    row_bounds = rows.bounds[label_bounds]
    lists = {"lengths": (label_bounds, np.diff(rows.bounds).astype(np.int32)), "day": (row_bounds, rows.day)}
    for column, values in rows.numbers.items():
        lists[f"number {column}"] = row_bounds, values
    for column, coded in rows.text.items():
        codes, firsts = number([bucket, coded.codes], rows.labels)
        lists[f"codes {column}"] = label_bounds, codes
        lists[f"words {column}"] = np.searchsorted(firsts, label_bounds), coded.text(firsts).to_arrow()
    table = pa.record_batch({key: pa.LargeListArray.from_arrays(*parts) for key, parts in lists.items()})

    block = min(BUCKETS, 1 << (BUCKETS * BLOCK_ROWS // len(rows.day)).bit_length() >> 1) or 1
    sink, offsets = pa.BufferOutputStream(), []
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as stream:
        stream.write_batch(table.slice(0, 0))  # Flushes the schema, so that offsets point at blocks.
        for first in range(0, SHARED + 1, block):
            offsets.append(sink.tell())
            stream.write_batch(table.slice(first, block))
        offsets.append(sink.tell())
    with writing(store.folder / name) as file:
        file.write(sink.getvalue())
    filled = np.diff(np.append(row_bounds[: SHARED + 1 : block], row_bounds[-1])) > 0
    return Piece(name, table.schema.serialize().to_pybytes(), block, np.array(offsets), filled)


def read_rows(
    store: Store, pieces: Sequence[Piece], buckets: range, text: Sequence[str], numbers: Mapping[str, type]
) -> Rows:
    """The rows of these buckets and of the shared one. `numbers` gives each numeric column's dtype."""
    chunks: dict[str, list[pa.Array]] = defaultdict(list)
    codes: dict[str, list[Ints]] = {column: [] for column in text}
    words_so_far = dict.fromkeys(text, 0)
    for block in _blocks(store, pieces, buckets):
        flat = {name: lists.flatten() for name, lists in zip(block.schema.names, block.columns, strict=True)}
        if not len(flat["lengths"]):
            continue
        for column in text:
            own = flat.pop(f"codes {column}").to_numpy()
            codes[column].append(own + np.int32(words_so_far[column] - own[0]))
            words_so_far[column] += len(flat[f"words {column}"])
        for name, values in flat.items():
            chunks[name].append(values)

    def joined(arrays: list, dtype: type) -> Ints:
        return np.concatenate([np.empty(0, dtype), *map(np.asarray, arrays)], dtype=dtype, casting="unsafe")

    def coded(column: str) -> Coded:
        words = encode(pl.Series(pa.chunked_array(chunks[f"words {column}"], pa.large_string()).combine_chunks()))
        return Coded(words.codes.take(joined(codes.pop(column), np.int32)), words.words)

    return Rows(
        {column: coded(column) for column in text},
        bounds(joined(chunks["lengths"], np.int32)),
        joined(chunks["day"], np.int32),
        {column: joined(chunks[f"number {column}"], dtype) for column, dtype in numbers.items()},
    )


def _blocks(store: Store, pieces: Sequence[Piece], buckets: range) -> Iterator[pa.RecordBatch]:
    """Cut to the wanted buckets."""
    files, folder = store.folder.fs, store.folder.path
    for piece in pieces:
        for wanted in (buckets, range(SHARED, SHARED + 1)):
            first, stop = wanted.start // piece.block, (wanted.stop - 1) // piece.block + 1
            if not piece.filled[first:stop].any():
                continue
            data = files.cat_file(f"{folder}/{piece.name}", int(piece.offsets[first]), int(piece.offsets[stop]))
            stream = pa.ipc.open_stream(piece.schema + data, options=pa.ipc.IpcReadOptions(use_threads=False))
            for place, block in enumerate(stream, start=first):
                skipped = max(0, wanted.start - place * piece.block)
                yield block.slice(skipped, wanted.stop - place * piece.block - skipped)
