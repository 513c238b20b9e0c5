"""Recent, lasting steps in the level. Smoothing would take months to follow one, so the past is rescaled to it."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.forecasting.seasonality.groups import Grouping, Groups, sum_rows
from engine.forecasting.tuning import SHIFTS, ShiftTest
from engine.models.features.history import at_mean_rate
from engine.panel.arrays import Floats, Ints, borrowing, kernel
from engine.panel.timeline import Timeline


@dataclass(frozen=True)
class GroupShifts:
    grouping: Grouping
    dates: list[dt.date]
    factors: Floats
    """`(groups + 1,)`: the old level over the new one, which began on each of `dates`."""

    def apply(self, ids: pl.DataFrame, timeline: Timeline, index: Floats) -> None:
        rows, starts = self.grouping.locate(ids), timeline.dates.search_sorted(pl.Series(self.dates)).to_numpy()
        rescale_past(starts[rows].astype(np.int64), self.factors[rows], index)


def find_shifts(timeline: Timeline, sales: Floats, exposure: Floats) -> tuple[Ints, Floats]:
    """Each row's first period at its new level, and the old level over the new. 0 and 1 with no shift."""
    sales, exposure = (np.ascontiguousarray(array, np.float32) for array in (sales, exposure))
    return _find(sales, exposure, timeline.calendar.periods(14, at_least=2), SHIFTS)


def find_group_shifts(
    groups: Sequence[Groups], timeline: Timeline, sales: Floats, exposure: Floats, season: Floats
) -> list[GroupShifts]:
    """From the chain down. Together, slow movers show a step that none of them could alone."""
    found, span = [], timeline.calendar.periods(14, at_least=2) * (SHIFTS.blocks + 4)
    first = max(timeline.history - span, 0)
    sales, exposure = np.ascontiguousarray(sales[:, first:]), exposure[:, first:] * season[:, first : timeline.history]
    expected = at_mean_rate(sales, exposure)
    for grouping, rows in groups:
        starts, factors = find_shifts(
            timeline, *(sum_rows(each, rows, len(grouping) + 1) for each in (sales, expected))
        )
        if starts.any():
            found.append(GroupShifts(grouping, timeline.dates.gather(first + starts).to_list(), factors))
            rescale_past(starts[rows], factors[rows], expected)
    return found


@kernel
def rescale_past(starts: Ints, factors: Floats, index: Floats) -> None:
    for row in range(len(index)):
        for period in range(starts[row] if factors[row] != 1 else 0):
            index[row, period] *= factors[row]


@borrowing
def _rate(y: Floats, e: Floats, first: int, stop: int) -> tuple[float, float]:
    """Sales over exposure, and the exposure."""
    sold = time = np.float32(0)
    for period in range(max(first, 0), stop):
        sold, time = sold + y[np.uint64(period)], time + e[np.uint64(period)]
    return float(sold) / (float(time) + 1e-9), float(time)


@kernel
def _find(sales: Floats, exposure: Floats, block: int, test: ShiftTest) -> tuple[Ints, Floats]:
    """The likeliest change point of the last four blocks, if it dwarfs the earlier changes from block to block."""
    starts, factors, end = np.zeros(len(sales), np.int64), np.ones(len(sales), np.float32), sales.shape[1]
    for row in range(len(sales) if end >= (test.fewest_blocks + 1) * block else 0):
        y, e = sales[row], exposure[row]
        mean, total = _rate(y, e, end - 8 * block, end)
        start, best, sold, time = 0, 0.0, 0.0, 0.0
        for period in range(end - 1, end - 4 * block - 1, -1):
            sold, time = sold + y[period], time + e[period]
            gain = (sold - mean * time) ** 2 / (time * (total - time))
            start, best = (period, gain) if (gain > best) & (time > 0) & (time < 0.9 * total) else (start, best)
        (new, seen), old = _rate(y, e, start, end), _rate(y, e, start - 4 * block, start)[0]
        if end - start < 0.7 * block or start < test.fewest_blocks * block or min(new, old) <= 0:
            continue
        step, latest = np.sqrt(new / old) - 1, np.sqrt(_rate(y, e, (start + end) // 2, end)[0] / old) - 1
        if max(new / old, old / new) < test.least or latest * step < 0.7 * step**2 or seen < 0.03 * total:
            continue
        squares, largest, count, later = 0.0, 0.0, 0, _rate(y, e, start - block, start)
        for stop in range(start - block, max(start - test.blocks * block, block - 1), -block):
            earlier = _rate(y, e, stop - block, stop)
            if min(earlier[1], later[1]) > 0.01 * total:
                change = abs(np.sqrt(later[0] / old) - np.sqrt(earlier[0] / old))
                squares, largest, count = squares + change**2, max(largest, change), count + 1
            later = earlier
        if count + 1 >= test.fewest_blocks and abs(step) > max(
            test.deviations * np.sqrt(squares / count), test.records * largest
        ):
            starts[row], factors[row] = start, min(max(old / new, 0.1), 10)
    return starts, factors
