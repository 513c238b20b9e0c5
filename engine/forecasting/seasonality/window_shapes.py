"""A window of the year as a factor on demand: fitting its edges and its height, and applying it."""

from typing import NamedTuple

import numpy as np

from engine.forecasting.seasonality.anchors import Anchors
from engine.panel.arrays import Floats, borrowing, kernel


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


@kernel
def apply_windows(windows: Floats, anchors: Anchors, index: Floats, feasts_only: bool = False) -> None:
    """Multiply each row of `index`, `(series, periods)`, in place by its windows."""
    cover = np.zeros(index.shape[1])
    for row in range(len(index)):
        for place in range(windows.shape[1]):
            if not windows[row, place, -1] > 0:
                break
            anchor, start, stop, rise, fall, inside, outside = windows[row, place]
            if anchor > 0 or not feasts_only:
                _cover(anchors.positions[int(anchor)], start, stop, rise, fall, cover)
                for t in range(len(cover)):
                    index[row, t] *= (outside + (inside - outside) * cover[t]) / (outside if feasts_only else 1)


@borrowing
def fit_shape(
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
    ramps, best, sales, total = (1.0, 1.0), -np.inf, y.sum(), expected.sum()
    for side in range(2 if stop - start >= 4 else 0):
        for share in (0.0, 0.25, 0.5, 1.0):
            ramp = max(share * (stop - start), 1.0)
            tried = (ramps[0], ramp) if side else (ramp, ramps[1])
            _cover(at, start, stop, tried[0], tried[1], cover)
            mean, inside, square = _covered(cover, y, expected)
            gain = (inside - mean * sales / total) ** 2 / (square - mean**2 / total + 1e-20)
            if gain > best + 2 * noise:
                best, ramps = gain, tried
    _cover(at, start, stop, ramps[0], ramps[1], cover)
    prior = noise / 4
    sold_outside = due_outside = prior
    for t in range(len(y)):
        sold_outside, due_outside = sold_outside + y[t] * (cover[t] == 0), due_outside + expected[t] * (cover[t] == 0)
    outside, (mean, inside, square) = sold_outside / due_outside, _covered(cover, y, expected)
    inside = (max(inside - outside * (mean - square), 0) + prior) / (square + prior)
    return Window(float(anchor), start, stop, ramps[0], ramps[1], inside**trust, outside**trust)


@borrowing
def _covered(cover: Floats, y: Floats, expected: Floats) -> tuple[float, float, float]:
    """The sums of `expected` and of `y`, weighted by `cover`, and of `expected` by its square."""
    mean = inside = square = 0.0
    for t in range(len(y)):
        mean, inside, square = (
            mean + cover[t] * expected[t],
            inside + cover[t] * y[t],
            square + cover[t] ** 2 * expected[t],
        )
    return mean, inside, square


@borrowing
def _cover(at: Floats, start: float, stop: float, rise: float, fall: float, cover: Floats) -> None:
    """Fill `cover` with the share of each period that lies in the window."""
    cover[:] = 0
    for position in at:
        begin, end = position + start, position + stop
        if begin >= len(cover) + rise:
            continue
        for t in range(max(int(begin - rise / 2) - 1, 0), min(int(end + fall / 2) + 2, len(cover))):
            risen, left = (t + 0.5 - begin) / rise + 0.5, (end - t - 0.5) / fall + 0.5
            share = min(max(risen, 0), 1) + min(max(left, 0), 1) - 1
            cover[np.uint64(t)] = min(cover[np.uint64(t)] + (share if share > 1e-4 else 0), 1)
