"""Series side by side, so that a recursion over periods runs as a few vector instructions for each period."""

import numpy as np

from engine.panel.arrays import Floats, borrowing

LANES = 64
"""Series that advance together. They lie along the innermost axis."""
ROWS_AT_ONCE = 16
"""A cache line of the tile. With more, the rows that are read would evict one another."""


@borrowing
def to_lanes(values: Floats, tile: Floats) -> None:
    """Transpose up to `LANES` rows of `values` into `tile`, `(periods, LANES)`. The last row fills any lanes left."""
    for first in range(0, LANES, ROWS_AT_ONCE):
        for period in range(len(tile)):
            for row in range(ROWS_AT_ONCE):
                tile[period, np.uint64(first + row)] = values[np.uint64(min(first + row, len(values) - 1)), period]
