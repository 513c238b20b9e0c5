"""Bytes in as few bits as their neighbours need: frame-of-reference bit packing.

Sales are noisy small numbers, which LZ4 takes ten times as long to compress, and leaves nearly twice as large.
"""

import numpy as np

from engine.data.ingest.codes import pooled, read_only
from engine.panel.arrays import Ints, inlined, kernel

GROUP = 64
"""Bytes that share their lowest value and their width in bits. Each of those bits is a plane of one 64-bit word."""
_ONES = np.uint64(0x0101010101010101)


def pack_bits(values: Ints, edges: Ints) -> tuple[Ints, Ints, Ints]:
    """Each stretch of `values` between two `edges` on its own, so that any of them can be joined end to end.

    Gives the `(groups, 2)` lowest values and widths, the planes, and `(2, len(edges))` each stretch's place in those.
    """
    groups = len(values) // GROUP + len(edges)
    heads, planes, places = pooled((groups, 2), np.uint8), pooled(8 * groups, np.uint64), np.zeros((2, len(edges)), int)
    _pack(read_only(values, np.uint8), read_only(edges, np.int64), heads, planes, places)
    return heads[: places[0, -1]], planes[: places[1, -1]], places


@inlined
def unpack_group(low: int, width: int, planes: Ints, first: int, words: Ints) -> None:
    """From the planes that begin at `first`. The bytes of the eight `words` become the group's values."""
    for word in range(8):
        words[word] = np.uint64(low) * _ONES
    for bit in range(np.uint64(width)):
        plane = planes[np.uint64(first) + bit]
        for word in range(8):
            words[word] += ((plane >> np.uint64(word)) & _ONES) << bit


@kernel
def _pack(values: Ints, edges: Ints, heads: Ints, planes: Ints, places: Ints) -> None:
    words = np.empty(8, np.uint64)
    own, group, used = words.view(np.uint8), 0, 0
    for stretch in range(len(edges) - 1):
        stop = edges[stretch + 1]
        for first in range(edges[stretch], stop, GROUP):
            if first + GROUP <= stop:
                for at in range(GROUP):
                    own[at] = values[np.uint64(first + at)]
            else:
                for at in range(GROUP):
                    own[at] = values[min(first + at, stop - 1)]
            low, high = np.uint8(255), np.uint8(0)
            for at in range(GROUP):
                low, high = min(low, own[at]), max(high, own[at])
            width, floor = 0, np.uint64(low) * _ONES
            while (high - low) >> width:
                plane = np.uint64(0)
                for word in range(8):
                    plane |= (((words[word] - floor) >> np.uint64(width)) & _ONES) << np.uint64(word)
                planes[np.uint64(used + width)] = plane
                width += 1
            heads[group, 0], heads[group, 1] = low, width
            group, used = group + 1, used + width
        places[0, stretch + 1], places[1, stretch + 1] = group, used
