"""Windows of the year in which sales rise or fall every time: a short season, a feast's run-up, a closing day.

This is binary segmentation over the years laid on top of one another, once by date and once by distance from each
moving feast. The window that explains most is taken if the years agree on it, and the search goes on in what is left.
"""

from dataclasses import dataclass

import numpy as np

from engine.forecasting.seasonality.anchors import Anchors
from engine.forecasting.seasonality.window_grid import WindowGrid, sum_stretches, window_grid
from engine.forecasting.seasonality.window_shapes import Window, fit_shape
from engine.forecasting.seasonality.window_tests import agreement, deviance, swing, window_sums
from engine.forecasting.tuning import Windows
from engine.panel.arrays import Floats, borrowing, kernel
from engine.panel.calendar import Calendar


@dataclass(frozen=True)
class WindowSearch:
    anchors: Anchors
    calendar: Calendar
    tuning: Windows
    grid: WindowGrid

    @classmethod
    def of(cls, anchors: Anchors, calendar: Calendar, history: int, tuning: Windows) -> "WindowSearch":
        shortest = max(tuning.shortest_days / calendar.days, 1.0)
        return cls(anchors, calendar, tuning, window_grid(anchors, history, calendar.periods_in_year, shortest))

    def find(self, sales: Floats, exposure: Floats) -> Floats:
        """`(series, most, Window)`, padded with zeros. The inputs are `(series, history)`, 0 where unobserved."""
        found = np.zeros((len(sales), self.tuning.most, len(Window._fields)), np.float32)
        if sales.shape[1] > self.calendar.year:
            sales, exposure = (np.ascontiguousarray(array, np.float32) for array in (sales, exposure))
            _find(sales, exposure, self.anchors, self.grid, self.calendar.periods_in_year, self.tuning, found)
        return found


@kernel
def _find(
    sales: Floats, exposure: Floats, anchors: Anchors, grid: WindowGrid, year: float, tuning: Windows, found: Floats
) -> None:
    periods = sales.shape[1]
    sold, due, expected, cover = np.zeros(periods + 2), np.zeros(periods + 2), np.zeros(periods), np.zeros(periods)
    e, exposed, totals = np.empty(periods, np.float32), np.zeros(periods + 1), np.zeros((2, len(grid.periods) + 1))
    for row in range(len(sales)):
        y, first, units = sales[row], 0, np.float32(0)
        for t in range(periods):
            e[t], units = exposure[row, t], units + y[t]
        while first < periods and e[first] == 0:
            first += 1
        kept = 0
        for _ in range(tuning.most if periods - first > year else 0):
            noise = min(
                _dispersion(y, e, 1), _dispersion(y, e, round(year)) if periods - first > 1.5 * year else np.inf
            )
            if units < tuning.fewest_sales * noise:
                break
            _round_the_level(y, e, first, round(year), sold, due, exposed)
            spread = (noise, swing(sold, due, first, year, noise))
            sum_stretches(sold, due, grid, totals)
            anchor, start, stop = _best_window(sold, due, first, anchors, grid, totals, year, spread, tuning)
            if anchor < 0:
                break
            at = anchors.positions[anchor]
            trust = 1 - tuning.shrinkage / agreement(sold, due, first, at, start, stop, spread)[0]
            for t in range(periods):
                expected[t] = due[t + 1] - due[t]
            window = fit_shape(y, expected, anchor, at, start, stop, noise, trust, cover)
            least = tuning.least if anchor else tuning.least_short if stop - start < year / 13 else tuning.least_long
            if max(window.inside / window.outside, window.outside / window.inside) ** (1 / trust) > least:
                for field, value in enumerate(window):
                    found[row, kept, field] = value
                kept += 1
            for t in range(periods):
                e[t] *= window.outside + (window.inside - window.outside) * cover[t]


@borrowing
def _dispersion(y: Floats, e: Floats, lag: int) -> float:
    """Variance over mean, from differences. Successive ones do not mind the level, and yearly ones the season."""
    squares = total = np.float32(0)
    later, e_later = y[lag:], e[lag:]
    for t in range(len(later)):
        both, gap = e[t] + e_later[t], later[t] * e[t] - y[t] * e_later[t]
        seen = np.float32(e[t] * e_later[t] > 0)
        squares += seen * np.float32(4) * gap * gap / (both * both + np.float32(1e-20))
        total += seen * (y[t] + later[t])
    return max(float(squares / total), 5e-5 * float(total) / len(later)) if total > 0 else np.inf


@borrowing
def _round_the_level(y: Floats, e: Floats, first: int, year: int, sold: Floats, due: Floats, exposed: Floats) -> None:
    """Fill in running totals of sales, of what a centred moving average of a year expects, and of exposure."""
    periods = len(y)
    units = time = total = 0.0
    for t in range(periods):
        units, time = units + y[t], time + e[t]
        sold[t + 1], exposed[t + 1] = units, time
    stride = max(year // 52, 1)
    for block in range(0, periods, stride):
        begin, start = np.uint64(max(min(max(block - year // 2, first), periods - year), 0)), np.uint64(block)
        end, stop = begin + np.uint64(year), np.uint64(min(block + stride, periods))
        level, before = (sold[end] - sold[begin]) / (exposed[end] - exposed[begin] + 1e-20), exposed[start]
        for t in range(start + np.uint64(1), stop + np.uint64(1)):
            due[t] = total + level * (exposed[t] - before)
        total += level * (exposed[stop] - before)
    sold[-1], due[-1] = sold[-2], due[-2]


@borrowing
def _best_window(
    sold: Floats,
    due: Floats,
    first: int,
    anchors: Anchors,
    grid: WindowGrid,
    totals: Floats,
    year: float,
    spread: tuple[float, float],
    tuning: Windows,
) -> tuple[int, float, float]:
    """Its anchor, or -1, and its edges. Each anchor's best of the grid is trimmed to fit."""
    chosen, most, least, firsts, tried = (-1, 0.0, 0.0), 0.0, tuning.least, grid.firsts, grid.edges
    for anchor in range(len(anchors.grain)):
        at = anchors.positions[anchor, grid.years[anchor, 0] : grid.years[anchor, 1]]
        best, edges = tuning.evidence * spread[0], (0.0, 0.0)
        for window in range(np.uint64(firsts[anchor]), np.uint64(firsts[anchor + 1])):
            begin, end = grid.bounds[window], grid.bounds[window + np.uint64(1)]
            y, e = totals[0, end] - totals[0, begin], totals[1, end] - totals[1, begin]
            # As one comparison, since the processor cannot guess whether the ratio is large enough.
            if min(2 * (y - e) ** 2 - best * e, max(y - least * e, e - least * y)) > 0:
                gain, start, stop = deviance(y, e, sold[-1], due[-1], best), tried[window, 0], tried[window, 1]
                if gain > best and agreement(sold, due, first, at, start, stop, spread)[1] > 0.7 * tuning.evidence:
                    best, edges = gain, (start, stop)
        if edges[1] > edges[0]:
            bounds = (anchors.lowest[anchor] if anchor else -year, anchors.highest[anchor])
            gain, start, stop = _trim(sold, due, at, edges, best, bounds, anchors.grain[anchor], year)
            if agreement(sold, due, first, at, start, stop, spread)[1] < tuning.evidence:
                gain, (start, stop) = best, edges
            if (
                gain > tuning.margin * most
                and agreement(sold, due, first, at, start, stop, spread)[1] >= tuning.evidence
            ):
                chosen, most = (anchor, start, stop), gain
    return chosen


@borrowing
def _trim(
    sold: Floats,
    due: Floats,
    at: Floats,
    edges: tuple[float, float],
    gain: float,
    bounds: tuple[float, float],
    grain: float,
    year: float,
) -> tuple[float, float, float]:
    """Move each edge in turn to where the deviance is greatest. It is `gain` where they are."""
    (start, stop), (low, high) = edges, bounds
    best, reach, narrowest = gain * (1 - 1e-9), round((stop - start) / grain) + 3, min(stop - start, 1.0)
    for turn in range(3):
        moving, old_start, old_stop = turn % 2, start, stop
        for step in range(-reach, reach + 1):
            begin, end = old_start + step * grain * (1 - moving), old_stop + step * grain * moving
            if (
                begin >= low - 1e-6
                and end <= high + 1e-6
                and end - begin >= narrowest - 1e-6
                and end - begin < 0.9 * year
            ):
                y, e = window_sums(sold, due, at, begin, end)
                gain = deviance(y, e, sold[-1], due[-1], best)
                if gain > best:
                    best, start, stop = gain, begin, end
    return best, start, stop
