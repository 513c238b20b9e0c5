"""Windows of the year in which sales rise or fall every time: a short season, a feast's run-up, a closing day.

This is binary segmentation over the years laid on top of one another, once by date and once by distance from each
moving feast. The window that explains most is taken if the years agree on it, and the search goes on in what is left.
"""

from typing import NamedTuple

import numpy as np

from engine.forecasting.seasonality.anchors import Anchors
from engine.forecasting.seasonality.window_tests import agreement, deviance, swing, window_sums
from engine.forecasting.tuning import Windows
from engine.panel.arrays import Floats, kernel
from engine.panel.calendar import Calendar


class Window(NamedTuple):
    """In periods from an anchor. Each edge is a ramp, one period long where it is sharp."""

    anchor: float
    start: float
    stop: float
    rise: float
    fall: float
    inside: float
    outside: float
    """The factors on demand."""


def find_windows(sales: Floats, exposure: Floats, anchors: Anchors, calendar: Calendar, tuning: Windows) -> Floats:
    """`(series, most, Window)`, padded with zeros. The inputs are `(series, history)`, 0 where unobserved."""
    found = np.zeros((len(sales), tuning.most, len(Window._fields)), np.float32)
    if sales.shape[1] > calendar.year:
        sales, exposure = (np.ascontiguousarray(array, np.float32) for array in (sales, exposure))
        _find(
            sales,
            exposure,
            anchors,
            calendar.periods_in_year,
            max(tuning.shortest_days / calendar.days, 1.0),
            tuning,
            found,
        )
    return found


@kernel
def apply_windows(windows: Floats, anchors: Anchors, index: Floats, feasts_only: bool = False) -> None:
    """Multiply each row of `index`, `(series, periods)`, in place by its windows."""
    cover = np.zeros(index.shape[1])
    for row in range(len(index)):
        for anchor, start, stop, rise, fall, inside, outside in windows[row]:
            if outside > 0 and (anchor > 0 or not feasts_only):
                _cover(anchors.positions[int(anchor)], start, stop, rise, fall, cover)
                for t in range(len(cover)):
                    index[row, t] *= (outside + (inside - outside) * cover[t]) / (outside if feasts_only else 1)


@kernel
def _find(
    sales: Floats, exposure: Floats, anchors: Anchors, year: float, shortest: float, tuning: Windows, found: Floats
) -> None:
    periods = sales.shape[1]
    sold, due, expected, cover = np.zeros(periods + 2), np.zeros(periods + 2), np.zeros(periods), np.zeros(periods)
    for row in range(len(sales)):
        y, e, first = sales[row], exposure[row].copy(), 0
        while first < periods and e[first] == 0:
            first += 1
        kept, units = 0, y.sum()
        for _ in range(tuning.most if periods - first > year else 0):
            noise = min(
                _dispersion(y, e, 1), _dispersion(y, e, round(year)) if periods - first > 1.5 * year else np.inf
            )
            if units < tuning.fewest_sales * noise:
                break
            _round_the_level(y, e, first, round(year), sold, due, expected)
            spread = (noise, swing(sold, due, first, year, noise))
            anchor, start, stop = _best_window(sold, due, first, anchors, year, shortest, spread, tuning)
            if anchor < 0:
                break
            at = anchors.positions[anchor]
            trust = 1 - tuning.shrinkage / agreement(sold, due, first, at, start, stop, spread)[0]
            window = _shape(y, expected, anchor, at, start, stop, noise, trust, cover)
            least = tuning.least if anchor else tuning.least_short if stop - start < year / 13 else tuning.least_long
            if max(window.inside / window.outside, window.outside / window.inside) ** (1 / trust) > least:
                for field, value in enumerate(window):
                    found[row, kept, field] = value
                kept += 1
            for t in range(periods):
                e[t] *= window.outside + (window.inside - window.outside) * cover[t]


@kernel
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


@kernel
def _round_the_level(y: Floats, e: Floats, first: int, year: int, sold: Floats, due: Floats, expected: Floats) -> None:
    """Fill `expected` from a centred moving average of a year, and `sold` and `due` with running totals."""
    periods = len(y)
    units = time = total = 0.0
    for t in range(periods):
        units, time = units + y[t], time + e[t]
        sold[t + 1], due[t + 1] = units, time
    stride = max(year // 52, 1)
    for block in range(0, periods, stride):
        begin = max(min(max(block - year // 2, first), periods - year), 0)
        level = (sold[begin + year] - sold[begin]) / (due[begin + year] - due[begin] + 1e-20)
        for t in range(block, min(block + stride, periods)):
            expected[t] = e[t] * level
    for t in range(periods):
        total += expected[t]
        due[t + 1] = total
    sold[-1], due[-1] = sold[-2], due[-2]


@kernel
def _best_window(
    sold: Floats,
    due: Floats,
    first: int,
    anchors: Anchors,
    year: float,
    shortest: float,
    spread: tuple[float, float],
    tuning: Windows,
) -> tuple[int, float, float]:
    """Its anchor, or -1, and its edges. Widths double, and each anchor's best is then trimmed to fit."""
    chosen, most = (-1, 0.0, 0.0), 0.0
    for anchor in range(len(anchors.grain)):
        at, grain, highest = anchors.positions[anchor], anchors.grain[anchor], anchors.highest[anchor]
        at = at[(at + highest > first) & (at + anchors.lowest[anchor] - year * (anchor == 0) < len(sold))]
        least, lowest = tuning.least, anchors.lowest[anchor]
        width = round(shortest / grain) * grain / (2 if anchor and year < 20 else 1)
        best, edges = tuning.evidence * spread[0], (0.0, 0.0)
        while width < min(highest - lowest, 0.65 * year) and len(at) > 1:
            start, stride = lowest, max(round(max(width, min(shortest, 1)) / 2 / grain), 1) * grain
            while start + width <= highest + 1e-6 and start < year:
                y, e = window_sums(sold, due, at, start, start + width)
                if 2 * (y - e) ** 2 > best * e and (y > least * e or e > least * y):
                    gain = deviance(y, e, sold[-1], due[-1])
                    if (
                        gain > best
                        and agreement(sold, due, first, at, start, start + width, spread)[1] > 0.7 * tuning.evidence
                    ):
                        best, edges = gain, (start, start + width)
                start += stride
            width *= 2
        if edges[1] > edges[0]:
            gain, start, stop = _trim(
                sold, due, at, edges[0], edges[1], lowest if anchor else -year, highest, grain, year
            )
            if agreement(sold, due, first, at, start, stop, spread)[1] < tuning.evidence:
                gain, (start, stop) = best, edges
            if (
                gain > tuning.margin * most
                and agreement(sold, due, first, at, start, stop, spread)[1] >= tuning.evidence
            ):
                chosen, most = (anchor, start, stop), gain
    return chosen


@kernel
def _trim(
    sold: Floats, due: Floats, at: Floats, start: float, stop: float, low: float, high: float, grain: float, year: float
) -> tuple[float, float, float]:
    """Move each edge in turn to where the deviance is greatest."""
    best, reach, narrowest = 0.0, round((stop - start) / grain) + 3, min(stop - start, 1.0)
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
                gain = deviance(y, e, sold[-1], due[-1])
                if gain > best:
                    best, start, stop = gain, begin, end
    return best, start, stop


@kernel
def _shape(
    y: Floats,
    expected: Floats,
    anchor: int,
    at: Floats,
    start: float,
    stop: float,
    noise: float,
    trust: float,
    cover: Floats,
) -> Window:
    """Soften each edge as far as that fits better, and find the factors. Leaves the window's shape in `cover`."""
    ramps, best, sales, total = [1.0, 1.0], -np.inf, y.sum(), expected.sum()
    for side in range(2 if stop - start >= 4 else 0):
        for share in (0.0, 0.25, 0.5, 1.0):
            tried = ramps.copy()
            tried[side] = max(share * (stop - start), 1.0)
            _cover(at, start, stop, tried[0], tried[1], cover)
            mean, inside, square = (cover * expected).sum(), (cover * y).sum(), (cover * cover * expected).sum()
            gain = (inside - mean * sales / total) ** 2 / (square - mean**2 / total + 1e-20)
            if gain > best + 2 * noise:
                best, ramps = gain, tried
    _cover(at, start, stop, ramps[0], ramps[1], cover)
    prior = noise / 4
    sold_outside = due_outside = prior
    for t in range(len(y)):
        sold_outside, due_outside = sold_outside + y[t] * (cover[t] == 0), due_outside + expected[t] * (cover[t] == 0)
    outside, square = sold_outside / due_outside, (cover * cover * expected).sum() + prior
    inside = (max((cover * (y - outside * expected * (1 - cover))).sum(), 0) + prior) / square
    return Window(float(anchor), start, stop, ramps[0], ramps[1], inside**trust, outside**trust)


@kernel
def _cover(at: Floats, start: float, stop: float, rise: float, fall: float, cover: Floats) -> None:
    """Fill `cover` with the share of each period that lies in the window."""
    cover[:] = 0
    for position in at[at < len(cover) - start + rise]:
        begin, end = position + start, position + stop
        for t in range(max(int(begin - rise / 2) - 1, 0), min(int(end + fall / 2) + 2, len(cover))):
            risen, left = (t + 0.5 - begin) / rise + 0.5, (end - t - 0.5) / fall + 0.5
            share = min(max(risen, 0), 1) + min(max(left, 0), 1) - 1
            cover[t] = min(cover[t] + (share if share > 1e-4 else 0), 1)
