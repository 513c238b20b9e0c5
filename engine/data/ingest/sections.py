"""Labelled rows as a list of flat arrays, each cut into blocks. Blocks from any pieces join by joining their bytes.

So a block costs a few slices however small it is, and a shard decodes all of its blocks at once.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from engine.data.ingest.codes import Coded, bounds, pooled, read_only, taken
from engine.data.ingest.layout import TableLayout
from engine.data.ingest.packing import Section, pack, unpack
from engine.data.ingest.rows import FILE, LabelledRows
from engine.panel.arrays import Ints, kernel

_UNEVEN = -128
"""In place of the step of a label whose rows do not all take the same small one."""
_PACKED = 4
"""Sections that `pack` makes."""

Sections = Iterator[Sequence[bytes]]
"""For each section, the bytes of each block."""


def as_sections(rows: LabelledRows, bucket: Ints, edges: Ints, layout: TableLayout) -> list[Section]:
    """`edges` are those of the blocks, in labels."""
    sections = [(bucket.astype(np.int16), edges), (np.diff(rows.bounds), edges)]
    for name in layout.text:
        sections += _text_sections(rows.text[name], edges)
    for name in layout.numbers:
        values, own = rows.numbers[name], rows.bounds[edges]
        # Undated values may be costs, which are worth their full precision.
        sections += pack(values, own) if layout.date else [(values.astype(np.float64), own)]
    day, file = (_step_sections(values, rows.bounds, edges) for values in (rows.day, rows.numbers.get(FILE)))
    return sections + day + file


def from_sections(sections: Sections, layout: TableLayout, with_files: bool) -> tuple[LabelledRows, Ints]:
    """The rows, and each label's bucket."""
    bucket, edges = _joined(sections, np.int16), bounds(_joined(sections, np.int32))
    text = {name: _text(sections) for name in layout.text}
    numbers = {name: _unpacked(sections) if layout.date else _joined(sections, np.float64) for name in layout.numbers}
    day = _stepped(sections, edges)
    return LabelledRows(text, edges, day, numbers | ({FILE: _stepped(sections, edges)} if with_files else {})), bucket


def _joined(sections: Sections, dtype: type) -> Ints:
    return np.frombuffer(bytearray().join(next(sections)), dtype)


def _unpacked(sections: Sections) -> Ints:
    return unpack([b"".join(blocks) for blocks in islice(sections, _PACKED)])


def _text_sections(column: Coded, edges: Ints) -> list[Section]:
    """A block lists its own words, so a shard reads few that it lacks."""
    codes, used, firsts = _renumber(read_only(column.codes, np.int32), read_only(edges, np.int64), len(column.words))
    words = column.arrow.take(used)
    _, offsets, letters = words.buffers()
    lengths = pc.binary_length(words).fill_null(-1).to_numpy().astype(np.int32)
    starts = np.frombuffer(offsets, np.int64, len(words) + 1)[firsts]
    return [(codes, edges), (lengths, firsts), (np.frombuffer(letters or b"", np.uint8), starts)]


def _text(sections: Sections) -> Coded:
    codes, lengths, letters = islice(sections, 3)
    labels, words = (np.fromiter(map(len, blocks), int, len(blocks)) // 4 for blocks in (codes, lengths))
    own, size = (np.frombuffer(b"".join(blocks), np.int32) for blocks in (codes, lengths))
    parts = np.packbits(size >= 0, bitorder="little"), np.append(0, size.clip(0).cumsum()), b"".join(letters)
    listed = pa.Array.from_buffers(pa.large_string(), len(size), list(map(pa.py_buffer, parts)))
    distinct = listed.dictionary_encode(null_encoding="encode")
    places = own + np.repeat(bounds(words)[:-1], labels)
    return Coded(taken(distinct.indices.to_numpy(), places), pl.Series(distinct.dictionary))


def _step_sections(values: Ints | None, rows: Ints, edges: Ints) -> list[Section]:
    """Days and files as each label's first, and its step from row to row. Only uneven steps are kept one by one."""
    labels = len(rows) - 1
    first, step, places = np.zeros(labels, np.int32), np.zeros(labels, np.int8), np.zeros(labels + 1, np.int32)
    uneven = np.empty(0 if values is None else len(values), np.float32)
    if values is not None:
        _find_steps(read_only(values, values.dtype.type), read_only(rows, np.int32), first, step, uneven, places)
    return [(first, edges), (step, edges), *pack(uneven[: places[-1]], places[edges])]


def _stepped(sections: Sections, rows: Ints) -> Ints:
    first, step, values = _joined(sections, np.int32), _joined(sections, np.int8), pooled(int(rows[-1]), np.int32)
    _take_steps(first, step, _unpacked(sections), rows, values)
    return values


@kernel
def _renumber(codes: Ints, edges: Ints, count: int) -> tuple[Ints, Ints, Ints]:
    """The codes within each block, the words that each uses, and each block's place among those."""
    own, used, firsts = np.empty(len(codes), np.int32), np.empty(len(codes), np.int32), np.zeros(len(edges), np.int64)
    place, listed = np.full(count, -1, np.int32), 0
    for block in range(len(edges) - 1):
        for label in range(edges[block], edges[block + 1]):
            code = codes[label]
            if place[code] < firsts[block]:
                place[code], used[listed], listed = listed, code, listed + 1
            own[label] = place[code] - firsts[block]
        firsts[block + 1] = listed
    return own, used[:listed], firsts


@kernel
def _find_steps(values: Ints, rows: Ints, firsts: Ints, steps: Ints, uneven: Ints, places: Ints) -> None:
    kept = 0
    for label in range(len(firsts)):
        start, stop = np.uint32(rows[label]), np.uint32(rows[label + 1] - 1)
        step = np.int32(values[min(start + 1, stop)] - values[start])
        differs = abs(step) >= -_UNEVEN
        for row in range(start, stop):
            differs |= np.int32(values[row + np.uint32(1)] - values[row]) != step
        firsts[label], steps[label] = values[start], _UNEVEN if differs else step
        if differs:
            for row in range(np.uint32(stop - start)):
                uneven[np.uint32(kept) + row] = np.int32(values[start + row + np.uint32(1)] - values[start + row])
            kept += int(stop - start)
        places[label + 1] = kept


@kernel
def _take_steps(firsts: Ints, steps: Ints, uneven: Ints, rows: Ints, values: Ints) -> None:
    kept = 0
    for label in range(len(firsts)):
        start, count = np.uint32(rows[label]), np.uint32(rows[label + 1] - rows[label])
        value, step = firsts[label], steps[label]
        if step != _UNEVEN:
            for row in range(count):
                values[start + row] = value + step * np.int32(row)
        else:
            values[start] = value
            for row in range(np.uint32(1), count):
                value, kept = value + np.int32(uneven[np.uint32(kept)]), kept + 1
                values[start + row] = value
