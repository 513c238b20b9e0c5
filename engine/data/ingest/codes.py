"""Text as integer codes, so that hundreds of millions of rows are grouped without comparing a string."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.panel.arrays import Ints, kernel


@dataclass(frozen=True)
class Coded:
    """A text column whose value in row `i` is `words[codes[i]]`. Words are distinct, and one may be null."""

    codes: Ints
    words: pl.Series

    def text(self, rows: Ints) -> pl.Series:
        return self.words.gather(self.codes[rows])


def raw_codes(column: pl.Series) -> Ints:
    """`(rows,)` int32, equal where the text is equal. They are not consecutive, and hold for this column only."""
    codes = (column.cast(pl.Categorical) if column.dtype == pl.String else column).to_physical().cast(pl.UInt32)
    return (codes + 1).fill_null(0).to_numpy().view(np.int32) if codes.has_nulls() else codes.to_numpy().view(np.int32)


def encode(column: pl.Series) -> Coded:
    codes, firsts = number([raw_codes(column)], len(column))
    return Coded(codes, column.gather(firsts).cast(pl.String))


def number(columns: Sequence[Ints], rows: int) -> tuple[Ints, Ints]:
    """Number the distinct tuples of codes in order of appearance: each row's number, and each number's first row."""
    numbers, firsts = np.zeros(rows, np.int32), np.zeros(min(rows, 1), np.int64)
    if not rows:
        return numbers, firsts
    ranges = ((column, int(column.min()), int(column.max())) for column in columns)
    varying, count = [(column, low, high - low + 1) for column, low, high in ranges if low < high], 1
    if len(varying) > 1:  # The first column's codes can stand for its numbers, which saves a pass.
        column, low, count = varying.pop(0)
        np.subtract(column, low, out=numbers, dtype=np.int32)
    for column, low, width in varying:
        slots = np.zeros(min(count * width, 1 << (2 * rows).bit_length()), np.int32)
        firsts, keys = np.empty(rows, np.int64), np.empty(rows, np.int64)
        roomy = len(slots) == count * width
        count = _refine(numbers, read_only(column, np.int32), low, width, roomy, slots, keys, firsts)
        firsts = firsts[:count]
    return numbers, firsts


def tally(codes: Ints, size: int, low: int = 0) -> Ints:
    """`(size,)`: how often each code from `low` on occurs."""
    counts = np.zeros(size, np.int64)
    _tally(read_only(codes, np.int32), low, counts)
    return counts


def arrange(codes: Ints, starts: Ints) -> Ints:
    """A stable counting sort: the order of rows that puts those of code `c` together, from `starts[c]` on."""
    order = np.empty(len(codes), np.intp)
    _arrange(read_only(codes, np.int32), starts.astype(np.int32), order)
    return order


def bounds(counts: Ints) -> Ints:
    """`(len(counts) + 1,)` int32: where each run starts, then where the last ends."""
    edges = np.zeros(len(counts) + 1, np.int32)
    edges[1:] = counts
    return np.cumsum(edges, dtype=np.int32, out=edges)


def read_only(array: Ints, dtype: type) -> Ints:
    """Numba compiles again for a read-only array, so kernels are given all their inputs that way."""
    view: Ints = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@kernel
def _refine(
    numbers: Ints, codes: Ints, low: int, width: int, roomy: bool, slots: Ints, keys: Ints, firsts: Ints
) -> int:
    """Renumber by (number, code). Unless `slots` has room for every pair, it is a hash table with linear probing."""
    count, mask, previous, found = 0, len(slots) - 1, -1, 0
    for row in range(len(numbers)):
        key = np.int64(numbers[row]) * width + (codes[row] - low)
        if key != previous:
            slot = key if roomy else (key * 0x2545F4914F6CDD1D >> 29) & mask
            while not roomy and slots[slot] and keys[slots[slot] - 1] != key:
                slot = (slot + 1) & mask
            if not slots[slot]:
                keys[count], firsts[count] = key, row
                count += 1
                slots[slot] = count
            previous, found = key, slots[slot] - 1
        numbers[row] = found
    return count


@kernel
def _tally(codes: Ints, low: int, counts: Ints) -> None:
    for code in codes:
        counts[code - low] += 1


@kernel
def _arrange(codes: Ints, places: Ints, order: Ints) -> None:
    for row in range(len(codes)):
        order[places[codes[row]]] = row
        places[codes[row]] += 1
