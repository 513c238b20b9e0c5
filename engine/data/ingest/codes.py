"""Text as integer codes, so that hundreds of millions of rows are grouped without comparing a string."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import DTypeLike

from engine.panel.arrays import Floats, Ints, kernel


@dataclass(frozen=True)
class Coded:
    """A text column whose value in row `i` is `words[codes[i]]`. Words are distinct, and one may be null."""

    codes: Ints
    words: pl.Series

    @cached_property
    def arrow(self) -> pa.Array:
        return self.words.to_arrow()

    def used(self) -> pl.Series:
        """The words that some row has."""
        return self.text(factorize([self.codes], len(self.codes))[1])

    def text(self, rows: Ints) -> pl.Series:
        return self.words.gather(self.codes[rows])


def encode(column: pl.Series) -> Coded:
    distinct = column.cast(pl.String).to_arrow().dictionary_encode(null_encoding="encode")
    return Coded(distinct.indices.to_numpy(), pl.Series(column.name, distinct.dictionary))


def pooled(shape: int | tuple[int, ...], dtype: DTypeLike) -> Floats:
    """Like `np.empty`. Arrow's pool keeps freed pages, whereas NumPy's large arrays cost a page fault for each."""
    size = shape if isinstance(shape, int) else math.prod(shape)
    return np.frombuffer(pa.allocate_buffer(size * np.dtype(dtype).itemsize), dtype, size).reshape(shape)


def taken(values: Floats, places: Ints) -> Floats:
    """Like `values[places]`, without first widening the places to 64 bits."""
    return pa.array(values).take(places).to_numpy()


def factorize(columns: Sequence[Ints], rows: int) -> tuple[Ints, Ints]:
    """Number the distinct tuples of codes in order of appearance: each row's number, and each number's first row."""
    numbers, firsts = pooled(rows, np.int32), np.zeros(min(rows, 1), np.int32)
    numbers.fill(0)
    for column in columns if rows else ():
        width = int(column.max()) - (low := int(column.min())) + 1
        if len(firsts) * width > 16 * rows:  # A slot for every pair would take too much room.
            pairs = pa.array(numbers * np.int64(width) + column).dictionary_encode()
            numbers, column, low, width = np.zeros(rows, np.int32), pairs.indices.to_numpy(), 0, len(pairs.dictionary)
            firsts = firsts[:1]
        if width > 1:
            firsts = _renumber(
                numbers, read_only(column, np.int32), low, width, np.zeros(len(firsts) * width, np.int32)
            )
    return numbers, firsts


def stable_order(codes: Ints, count: int) -> tuple[Ints, Ints]:
    """A counting sort of the codes below `count`: the order of the rows, and the `bounds` of each code in it."""
    order, edges = pooled(len(codes), np.int32), np.zeros(count + 2, np.int32)
    _counting_sort(read_only(codes, np.int32), order, edges)
    return order, edges[:-1]


def narrow(values: Floats) -> Floats:
    """In a smaller dtype, if that loses nothing: most units and codes fit one byte, and dates two."""
    if values.dtype.kind == "f" and (values[:256] % 1).any():
        return values
    low, high = values.min(initial=0), values.max(initial=0)
    for dtype in (np.uint8, np.int16):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            small = values.astype(dtype, copy=False)
            return small if values.dtype.kind != "f" or np.array_equal(small, values) else values
    return values


def bounds(counts: Ints) -> Ints:
    """`(len(counts) + 1,)` int32: where each run starts, then where the last ends."""
    edges = pooled(len(counts) + 1, np.int32)
    edges[0], edges[1:] = 0, counts
    return np.cumsum(edges, dtype=np.int32, out=edges)


def read_only(array: Ints, dtype: type) -> Ints:
    """Numba compiles again for a read-only array, so kernels are given all their inputs that way."""
    view: Ints = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@kernel
def _renumber(numbers: Ints, codes: Ints, low: int, width: int, slots: Ints) -> Ints:
    firsts, count = np.empty(len(numbers), np.int32), 0
    for row in range(len(numbers)):
        slot = np.uint64(numbers[row] * width + codes[row] - low)
        if not slots[slot]:
            firsts[count] = row
            slots[slot] = count = count + 1
        numbers[row] = slots[slot] - 1
    return firsts[:count]


@kernel
def _counting_sort(codes: Ints, order: Ints, edges: Ints) -> None:
    for code in codes:
        edges[code + 2] += 1
    edges[:] = np.cumsum(edges)
    for row, code in enumerate(codes):
        order[edges[code + 1]] = row
        edges[code + 1] += 1
