"""Dense arrays on disk. Most retail values are small whole numbers, which take a byte each before compression."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from engine.data.ingest.codes import pooled, read_only
from engine.panel.arrays import Floats, Ints, kernel

_AGAIN, _NAN, _OTHER = 253, 254, 255


@dataclass(frozen=True)
class Packed:
    """A float32 array, without loss."""

    shape: tuple[int, ...]
    small: pa.Buffer
    """A byte per value: the value itself, or a mark for NaN, or one for the next of `others` or the last again."""
    others: pa.Buffer
    other_count: int

    @classmethod
    def of(cls, array: Floats) -> "Packed":
        small, others = pooled(array.size, np.uint8), pooled(array.size, np.float32)
        count = _pack(read_only(array, np.float32).ravel(), small, others)
        return cls(array.shape, pa.compress(small, "lz4_raw"), pa.compress(others[:count], "lz4_raw"), count)

    def unpack(self, periods: int | None = None) -> Floats:
        """Only the first `periods` along the last axis, if given."""
        array = pooled(self.shape, np.float32)
        small = np.frombuffer(pa.decompress(self.small, array.size, "lz4_raw"), np.uint8)
        others = np.frombuffer(pa.decompress(self.others, 4 * self.other_count, "lz4_raw"), np.float32)
        _unpack(read_only(small, np.uint8), read_only(others, np.float32), array.ravel())
        return np.ascontiguousarray(array[..., :periods])


@kernel
def _pack(values: Floats, small: Ints, others: Floats) -> int:
    unusual = 0
    for place in range(len(values)):
        value = values[place]
        whole = np.int32(value if (value >= 0) & (value < _AGAIN) else np.float32(0))
        small[place] = whole if whole == value else (_NAN if np.isnan(value) else _OTHER)
        unusual += small[place] == _OTHER
    count, last = 0, np.float32(0)
    for place in range(len(values) if unusual else 0):
        if small[place] == _OTHER and values[place] == last:
            small[place] = _AGAIN
        elif small[place] == _OTHER:
            others[count] = last = values[place]
            count += 1
    return count


@kernel
def _unpack(small: Ints, others: Floats, values: Floats) -> None:
    for place in range(len(values)):
        values[place] = np.float32(np.nan) if small[place] == _NAN else np.float32(small[place])
    if len(others):
        count, last = 0, np.float32(0)
        for place in range(len(values)):
            if small[place] == _OTHER:
                last, count = others[count], count + 1
            if small[place] == _OTHER or small[place] == _AGAIN:
                values[place] = last
