"""Numbers on disk. Most retail values are small whole numbers or repeat the last, and take a few bits each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from engine.data.ingest.bits import GROUP, pack_bits, unpack_group
from engine.data.ingest.codes import encode, narrow, pooled, read_only
from engine.panel.arrays import Flags, Floats, Ints, kernel

_AGAIN, _OTHER, _NAN, _ZERO = range(4)
"""A byte for each value: it repeats the last, it is the next of the `others`, it is NaN, or it is `byte - _ZERO`."""
_ALL = read_only(np.zeros(0, bool), np.bool_)

Section = tuple[Floats, Ints]
"""An array, and the edges of its stretches."""


@dataclass(frozen=True)
class Packed:
    """A float32 array, without loss."""

    shape: tuple[int, ...]
    heads: bytes
    planes: bytes
    others: bytes
    """Compressed."""
    other_count: int

    @classmethod
    def of(cls, array: Floats) -> "Packed":
        values = read_only(array.view(np.uint8), np.uint8) if array.dtype == bool else read_only(array, np.float32)
        _, (heads, _), (planes, _), (others, _) = pack(values.ravel(), np.array([0, array.size]))
        return cls(array.shape, heads.tobytes(), planes.tobytes(), pa.compress(others, "lz4_raw", True), len(others))

    def unpack(self, periods: int | None = None, rows: Ints | None = None) -> Floats:
        """Only the first `periods` along the last axis, and only these `rows`, if given."""
        if rows is not None and not len(rows):
            return np.empty((0, self.shape[1]), np.float32)[:, :periods]
        size, wanted = int(np.prod(self.shape)), _ALL
        if rows is not None:
            wanted, length = np.zeros(size // GROUP + 1, bool), self.shape[1]
            wanted[(rows[:, None] * length + np.arange(0, length + GROUP, GROUP).clip(max=length - 1)) // GROUP] = True
        others = pa.decompress(self.others, 4 * self.other_count, "lz4_raw")
        array = unpack([np.int64(size).tobytes(), self.heads, self.planes, others], wanted).reshape(self.shape)
        return np.ascontiguousarray(array[..., :periods] if wanted is _ALL else array[rows, :periods])


@dataclass(frozen=True)
class PackedFrame:
    """Pickles as the frame that it holds, with each text column as codes. Ids then take a tenth of the room."""

    frame: pl.DataFrame

    def __reduce__(self) -> tuple:
        columns = self.frame.iter_columns()
        return pl.DataFrame, ([_PackedText(column) if column.dtype == pl.String else column for column in columns],)


@dataclass(frozen=True)
class _PackedText:
    column: pl.Series

    def __reduce__(self) -> tuple:
        coded = encode(self.column)
        return _gathered, (coded.words, narrow(coded.codes))


def _gathered(words: pl.Series, codes: Ints) -> pl.Series:
    return words.gather(codes.astype(np.uint32))


def pack(values: Floats, edges: Ints) -> list[Section]:
    """Each stretch on its own, as float32. `values` may be in a narrower type."""
    marks = pooled(len(values), np.uint8)
    has_others = _mark(read_only(values, values.dtype.type), read_only(edges, np.int64), marks)
    others = np.flatnonzero(marks == _OTHER) if has_others else np.zeros(0, int)
    heads, planes, places = pack_bits(marks, edges)
    return [
        (np.diff(edges).astype(np.int64), np.arange(len(edges))),
        (heads, places[0]),
        (planes, places[1]),
        (values[others].astype(np.float32, copy=False), others.searchsorted(edges)),
    ]


def unpack(sections: Sequence[bytes], wanted: Flags = _ALL) -> Floats:
    """From the bytes of some stretches of each section. Groups that are not `wanted` may be left unset."""
    counts, heads, planes, others = (
        read_only(np.frombuffer(section, dtype), dtype)
        for section, dtype in zip(sections, (np.int64, np.uint8, np.uint64, np.float32), strict=True)
    )
    values = pooled(int(counts.sum()), np.float32)
    _unpack(counts, heads, planes, others, read_only(wanted, np.bool_), values)
    return values


@kernel
def _mark(values: Floats, edges: Ints, marks: Ints) -> bool:
    has_others = False
    for place in range(len(values)):
        value = np.float32(values[place])
        whole = np.int32(value if (value >= 0) & (value < 256 - _ZERO) else np.float32(0))
        is_small, is_nan = np.float32(whole) == value, np.isnan(value)
        marks[place] = np.uint8(whole + _ZERO) if is_small else np.uint8(_NAN) if is_nan else np.uint8(_OTHER)
        has_others |= ~(is_small | is_nan)
    for stretch in range(len(edges) - 1 if has_others else 0):
        own, later = values[edges[stretch] : edges[stretch + 1]], marks[edges[stretch] + 1 : edges[stretch + 1]]
        for place in range(len(later)):
            later[place] = (
                np.uint8(_AGAIN) if (later[place] == _OTHER) & (own[place + 1] == own[place]) else later[place]
            )
    return has_others


@kernel
def _unpack(counts: Ints, heads: Ints, planes: Ints, others: Floats, wanted: Flags, values: Floats) -> None:
    words = np.empty(8, np.uint64)
    marks, nan = words.view(np.uint8), np.float32(np.nan)
    group, used, other, last, stop = 0, 0, 0, nan, 0
    for count in counts:
        stop += count
        for first in range(stop - count, stop, GROUP):
            low, width, size = heads[2 * group], heads[2 * group + 1], min(GROUP, stop - first)
            if low == _AGAIN and not width:
                for at in range(size if not len(wanted) or wanted[group] else 0):
                    values[np.uint64(first + at)] = last
            elif low <= _OTHER:
                unpack_group(low, width, planes, used, words)
                for at in range(size):
                    mark = marks[at]
                    if mark == _OTHER:
                        last, other = others[other], other + 1
                    values[np.uint64(first + at)] = last if mark < _NAN else nan if mark == _NAN else mark - _ZERO
            elif not len(wanted) or wanted[group]:
                unpack_group(low, width, planes, used, words)
                for at in range(size):
                    values[np.uint64(first + at)] = (
                        nan if marks[at] == _NAN else np.float32(marks[at]) - np.float32(_ZERO)
                    )
            group, used = group + 1, used + width
