"""Rows that are already one to a period are copied into place, which is much quicker than folding them."""

from typing import Any

import numpy as np

from engine.panel.arrays import Floats, Ints, kernel

NO_ROW = -1.0
"""In summed sales, where NaN is a row with an empty target."""
BEFORE, AFTER = -1, -2
"""In place of a period, for a day outside those that are kept."""
_SHORTEST_RUN = 16
unsigned = np.uint32
"""Numba tests a signed index for counting from the end, on every use."""


@kernel
def _copy_run(day: Ints, values: Floats, low: int, period_of: Ints, into: Floats, blank: float, least: float) -> int:
    """Copy the rows that fill one period after another, in loops that vectorise. Gives their number.

    `into` must be `blank` there, and no value below `least`. NaN is blank too, and below every number.
    """
    first = period_of[day[0] - low]
    count = min(len(day), len(into) - first)
    if first < 0 or count < _SHORTEST_RUN or period_of[day[count - 1] - low] != first + count - 1:
        return 0
    own, step, faulty = into[first : first + count], np.int32(day[1] - day[0]), False
    start, floor, none = day[0], np.float32(least), np.float32(blank)
    for row in range(count):
        taken = (own[row] != none) & ~np.isnan(own[row])
        faulty |= taken | (np.int32(day[row] - start) != np.int32(step * np.int32(row))) | ~(values[row] >= floor)
    if faulty or step not in (1, 7):
        return 0
    for row in range(count):
        own[row] = values[row]
    return count


@kernel
def copy_sales(
    labels: Ints, bounds: Ints, day: Ints, target: Floats, low: int, period_of: Ints, sales: Floats, tally: Any
) -> bool:
    """The quick way, for a series with at most one row a period and no return or empty row. False if it is not one."""
    sales[:], copied = NO_ROW, 0
    rows_after = units_after = rows_before = units_before = 0.0
    for label in labels:
        first, stop = bounds[label], bounds[label + 1]
        run = 0
        if stop - first >= _SHORTEST_RUN:
            run = _copy_run(day[first:stop], target[first:stop], low, period_of, sales, NO_ROW, 0.0)
        copied += run
        for row in range(unsigned(first + run), unsigned(stop)):
            period, units = period_of[unsigned(day[row] - low)], target[row]
            if period >= 0:
                if not (units >= 0 and sales[unsigned(period)] == NO_ROW):
                    return False
                sales[unsigned(period)], copied = units, copied + 1
            elif period == AFTER:
                rows_after, units_after = rows_after + 1, units_after + (0 if np.isnan(units) else units)
            else:
                rows_before, units_before = rows_before + 1, units_before + (0 if np.isnan(units) else units)
    tally.rows_summed, tally.rows_after, tally.units_after = copied, rows_after, units_after
    tally.rows_before, tally.units_before = rows_before, units_before
    return True


@kernel
def copy_values(
    labels: Ints, bounds: Ints, day: Ints, values: Floats, low: int, period_of: Ints, folded: Floats
) -> bool:
    """The same, for a group with at most one value a period and none before the first."""
    folded[:] = np.nan
    for label in labels:
        first, stop = bounds[label], bounds[label + 1]
        run = 0
        if stop - first >= _SHORTEST_RUN:
            run = _copy_run(day[first:stop], values[first:stop], low, period_of, folded, np.nan, -np.inf)
        for row in range(unsigned(first + run), unsigned(stop)):
            period = period_of[unsigned(day[row] - low)]
            if period >= 0 and np.isnan(folded[unsigned(period)]):
                folded[unsigned(period)] = values[row]
            elif period != AFTER:
                return False
    return True
