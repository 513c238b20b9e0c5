"""Theta with no season, as one pass over each block of series. It is the default for millions, so it has a kernel."""

import numpy as np

from engine.models.features.lanes import LANES, to_lanes
from engine.models.search import ALPHAS
from engine.panel.arrays import Floats, borrowing, kernel

REFINEMENTS = (1.6, 1.25)
"""The best of `ALPHAS` is tried higher and lower by each factor in turn."""

# Where each quantity's lanes lie in one flat buffer. Fixed offsets let the compiler see that nothing overlaps.
TOTAL, COUNT, FIRST, DRIFT, ALPHA, LEVEL, SQUARES, END = range(0, 8 * LANES, LANES)


@kernel
def drifting_levels(history: Floats) -> tuple[Floats, Floats]:
    """Each series' last level and its drift per period, from `(series, periods)` with NaN where unobserved."""
    levels, drifts = np.empty(len(history), np.float32), np.empty(len(history), np.float32)
    tile, means = np.zeros((history.shape[1], LANES), np.float32), np.empty((history.shape[1], LANES), np.float32)
    state, best, centre = np.zeros(END, np.float32), np.empty(END, np.float32), np.empty(LANES, np.float32)
    for first in range(0, len(history), LANES):
        block = history[first : first + LANES]
        to_lanes(block, tile)
        _describe(tile, means, state)
        for lane in range(len(block)):
            state[DRIFT + lane] = _slope(block[lane]) / 2 if state[COUNT + lane] >= 8 else 0
        for trial in range(len(ALPHAS) + 2 * len(REFINEMENTS)):
            refinement, lower = divmod(trial - len(ALPHAS), 2)
            for lane in range(LANES):
                if refinement < 0:
                    state[ALPHA + lane] = ALPHAS[trial]
                else:
                    centre[lane] = centre[lane] if lower else best[ALPHA + lane]
                    factor = 1 / REFINEMENTS[refinement] if lower else REFINEMENTS[refinement]
                    state[ALPHA + lane] = min(centre[lane] * factor, 1)
            _smooth(tile, means, state)
            for lane in range(LANES):
                # Four observations or fewer cannot tell one trial from another.
                if trial == 0 or (state[SQUARES + lane] < best[SQUARES + lane] and state[COUNT + lane] > 4):
                    for quantity in (ALPHA, LEVEL, SQUARES):
                        best[quantity + lane] = state[quantity + lane]
        for lane in range(len(block)):
            levels[first + lane] = best[LEVEL + lane] if state[TOTAL + lane] > 0 or not state[COUNT + lane] else 0
            drifts[first + lane] = state[DRIFT + lane]
    return levels, drifts


@borrowing
def _describe(tile: Floats, means: Floats, state: Floats) -> None:
    """Fill in `TOTAL`, `COUNT` and `FIRST`, and the mean of the observations up to each period."""
    zero, one = np.float32(0), np.float32(1)
    state[:DRIFT] = 0
    for period in range(len(tile)):
        values, mean = tile[period], means[period]
        for lane in range(LANES):
            seen = values[lane] >= zero
            state[TOTAL + lane] += values[lane] if seen else zero
            state[COUNT + lane] += one if seen else zero
            state[FIRST + lane] += one if state[COUNT + lane] == zero else zero
            mean[lane] = state[TOTAL + lane] / state[COUNT + lane]


@borrowing
def _slope(values: Floats) -> float:
    """Of the least-squares line."""
    count = sum_t = sum_tt = sum_y = sum_ty = 0.0
    for period in range(len(values)):
        seen = values[period] >= 0
        t, y = float(period) if seen else 0.0, np.float64(values[period]) if seen else 0.0
        count, sum_t, sum_tt, sum_y, sum_ty = count + seen, sum_t + t, sum_tt + t * t, sum_y + y, sum_ty + t * y
    return (count * sum_ty - sum_t * sum_y) / (count * sum_tt - sum_t**2)


@borrowing
def _smooth(tile: Floats, means: Floats, state: Floats) -> None:
    """Fill in `LEVEL` and `SQUARES`. The level starts at the mean of the first periods that span alpha's memory."""
    zero = np.float32(0)
    for lane in range(LANES):
        span = min(np.ceil(np.float32(2) / state[ALPHA + lane] - 1), len(tile) - state[FIRST + lane])
        start = means[int(state[FIRST + lane] + span) - 1, lane]
        state[LEVEL + lane], state[SQUARES + lane] = start - state[DRIFT + lane] * (span + 1) / 2, 0
    for period in range(len(tile)):
        now, values = np.float32(period), tile[period]
        for lane in range(LANES):
            base = state[LEVEL + lane] + (state[DRIFT + lane] if now >= state[FIRST + lane] else zero)
            # Without the tiny offset, a level that decays through zeros becomes subnormal, which is slow on many CPUs.
            error = max(values[lane], np.float32(1e-12)) - base if values[lane] >= zero else zero
            state[LEVEL + lane] = base + state[ALPHA + lane] * error
            state[SQUARES + lane] += error * error
