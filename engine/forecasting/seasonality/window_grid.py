"""The windows that a search tries first. They are the same for every series, so they are placed in each year once."""

from typing import NamedTuple

import numpy as np

from engine.forecasting.seasonality.anchors import Anchors
from engine.forecasting.seasonality.window_tests import place, stretch_sums
from engine.panel.arrays import Floats, Ints, borrowing, kernel


class WindowGrid(NamedTuple):
    years: Ints
    """`(anchors, 2)`: the run of each anchor's positions whose windows can touch the history."""
    firsts: Ints
    """`(anchors + 1,)`: where each anchor's windows begin."""
    edges: Floats
    """`(windows, 2)`: start and stop, from the anchor."""
    bounds: Ints
    """`(windows + 1,)`: where each window's stretches begin. It has one in each year of the history."""
    periods: Ints
    shares: Floats
    """`(stretches, 2)` and `(stretches, 3)`, from `place`."""
    whole: bool
    """No edge lies within a period."""


def window_grid(anchors: Anchors, history: int, year: float, shortest: float) -> WindowGrid:
    """Widths double from `shortest`, and the windows of one width overlap by half."""
    years, edges, firsts = [], [np.empty((0, 2))], [0]
    for anchor, (at, lowest, highest, grain) in enumerate(zip(*anchors, strict=True)):
        years.append((np.sum(at + highest <= 0), np.sum(at + lowest - year * (anchor == 0) < history + 2)))
        width = round(shortest / grain) * grain / (2 if anchor and year < 20 else 1)
        while width < min(highest - lowest, 0.65 * year) and years[-1][1] - years[-1][0] > 1:
            stride = max(round(max(width, min(shortest, 1)) / 2 / grain), 1) * grain
            starts = np.arange(lowest, min(highest - width + 1e-6, year), stride)
            edges.append(starts[:, None] + [0, width])
            width *= 2
        firsts.append(sum(map(len, edges)))
    windows = np.array(years), np.array(firsts), np.concatenate(edges)
    bounds, periods, shares = _stretches(anchors.positions, *windows[1:], history)
    return WindowGrid(*windows, bounds, periods, shares, not shares[:, :2].any())


@borrowing
def sum_stretches(sold: Floats, due: Floats, grid: WindowGrid, totals: Floats) -> None:
    """Fill `totals`, `(2, stretches + 1)`, with running totals of the stretches' sales and expected sales."""
    sales, expected, periods, shares = 0.0, 0.0, grid.periods, grid.shares
    for k in range(len(periods)):
        low, high = periods[k, 0], periods[k, 1]
        if grid.whole:
            y, e = sold[high] - sold[low], due[high] - due[low]
        else:
            y, e = stretch_sums(sold, due, low, high, shares[k, 0], shares[k, 1], shares[k, 2])
        sales, expected = sales + y, expected + e
        totals[0, k + 1], totals[1, k + 1] = sales, expected


@kernel
def _stretches(positions: Floats, firsts: Ints, edges: Floats, history: int) -> tuple[Ints, Ints, Floats]:
    most, count = len(edges) * positions.shape[1], 0
    bounds, periods, shares = np.zeros(len(edges) + 1, np.uint32), np.empty((most, 2), np.uint32), np.empty((most, 3))
    for anchor in range(len(positions)):
        for window in range(firsts[anchor], firsts[anchor + 1]):
            for position in positions[anchor]:
                low, high, before, into, sharpness = place(
                    position + edges[window, 0], position + edges[window, 1], history
                )
                periods[count, 0], periods[count, 1] = low, high
                shares[count, 0], shares[count, 1], shares[count, 2] = before, into, sharpness
                count += int(high + into > low + before)
            bounds[window + 1] = count
    return bounds, periods[:count], shares[:count]
