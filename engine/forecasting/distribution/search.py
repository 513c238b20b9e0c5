"""One root search for many falling functions at once, over whole or real numbers."""

from collections.abc import Callable

import numpy as np

from engine.panel.arrays import Flags, Floats, Ints

Falling = Callable[[Ints, Floats], Floats]
"""The values of the chosen rows' functions, each at its own point."""


def first_crossing(function: Falling, guess: Floats, stride: Floats, whole: Flags) -> Floats:
    """For each row, the least x >= 0 at which its function is no longer positive.

    Steps out from `guess` in doubling strides, then closes in by the Illinois method. Rows never affect each other.
    """
    x = np.maximum(np.where(whole, np.round(guess), guess), 0)
    stride = np.where(whole, np.maximum(np.round(stride), 1), np.maximum(stride, 1e-9 * x + 1e-12))
    precision = np.where(whole, 1, 1e-4 * stride)
    low, high = np.full(len(x), -np.inf), np.full(len(x), np.inf)
    at_low, at_high, rose = np.ones(len(x)), np.zeros(len(x)), np.zeros(len(x), bool)
    rows = np.arange(len(x))
    for step in range(200):
        value = function(rows, x)
        short = value > 0
        up, down = rows[short], rows[~short]
        at_high[up[rose[up]]] /= 2
        at_low[down[~rose[down]]] /= 2
        low[up], at_low[up], high[down], at_high[down] = x[short], value[short], x[~short], value[~short]
        rose[rows] = short
        rows = rows[(high[rows] > 0) & (high[rows] - low[rows] > precision[rows])]
        if not len(rows):
            break
        # Every fourth step halves the bracket, in case the function is flat or has a jump.
        share = 0.5 if step % 4 == 3 else at_low[rows] / (at_low[rows] - at_high[rows])
        x = _next_point(low[rows], high[rows], share, stride[rows] * 2.0**step, precision[rows], whole[rows])
    return np.where(np.isfinite(high), high, low)


def _next_point(
    low: Floats, high: Floats, share: Floats | float, stride: Floats, precision: Floats, whole: Flags
) -> Floats:
    with np.errstate(invalid="ignore"):
        inside = np.clip(low + share * (high - low), low + 0.9 * precision, high - 0.9 * precision)
    inside = np.where(whole, np.round(inside), inside)
    return np.where(np.isinf(high), low + stride, np.where(np.isinf(low), np.maximum(high - stride, 0), inside))
