"""A matrix as kernels read it, without copying a view that is cut at an earlier origin or is one row for all."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from engine.panel.arrays import Floats, inlined


class Rows(NamedTuple):
    """It has one type for every layout, so a kernel compiles once, and its loops over a row vectorise."""

    cells: Floats
    """Read-only float32, from the first cell to the last."""
    stride: int
    """Cells from one row to the next: 0 where all series share one."""
    shape: tuple[int, int]


def as_rows(values: Floats) -> Rows:
    """From `(series, periods)` or `(1, periods)`."""
    if values.dtype != np.float32 or values.strides[1] != 4 or values.strides[0] < 0:
        values = np.array(values, np.float32, order="C")
    series, periods = values.shape
    stride = values.strides[0] // 4 if series > 1 else 0
    size = (series - 1) * stride + periods if values.size else 0
    return Rows(as_strided(values, (size,), (4,), writeable=False), stride, (series, periods))


@inlined
def row_of(values: Rows, row: int) -> Floats:
    return values.cells[row * values.stride : row * values.stride + values.shape[1]]
