"""The Holt-Winters recursion, run for many series at once, each with parameters of its own."""

from typing import NamedTuple

import numpy as np

from engine.models.features.lanes import LANES
from engine.panel.arrays import Floats, kernel

FLOOR = np.float32(0.05)
"""The least level and seasonal factor that a multiplicative update divides by."""

# Where each quantity lies in the kernel's one flat buffer. Fixed offsets let the compiler see that nothing overlaps.
ALPHA, BETA, GAMMA, PHI, MULTIPLICATIVE, FIRST, LEVEL, TREND, SQUARES = range(0, 9 * LANES, LANES)


class Smoother(NamedTuple):
    """Parameters, in error-correction form, and states. All are `(series,)` but `cycle`."""

    alpha: Floats
    beta: Floats
    gamma: Floats
    phi: Floats
    multiplicative: Floats
    """1 where the season multiplies, 0 where it adds."""
    first: Floats
    """The period at which the trend begins to move the level."""
    level: Floats
    trend: Floats
    cycle: Floats
    """`(season, series)`. Period `t` has row `t % season`."""

    def forecast(self, history: int, horizon: int) -> Floats:
        """`(series, horizon)`, from the states after `history` periods."""
        steps = np.cumsum(np.cumprod(np.broadcast_to(self.phi, (horizon, len(self.phi))), axis=0), axis=0)
        base = self.level + steps * self.trend
        cycle = self.cycle[np.arange(history, history + horizon) % len(self.cycle)]
        return np.where(self.multiplicative > 0, np.maximum(base, 0) * cycle, base + cycle).T


def tile(values: Floats) -> Floats:
    """`(series, history)` as `(tiles, history, LANES)`. There must be a whole number of tiles."""
    return np.ascontiguousarray(values.reshape(-1, LANES, values.shape[1]).transpose(0, 2, 1), np.float32)


def smooth(tiles: Floats, start: Smoother) -> tuple[Smoother, Floats]:
    """The states after the last period, and each series' sum of squared one-step errors."""
    table = np.array([*start[:-1], np.zeros_like(start.level)], np.float32)
    cycle = np.array(start.cycle, np.float32, order="C")
    _advance(tiles, table, cycle)
    level, trend, squares = table[-3:]
    return start._replace(level=level, trend=trend, cycle=cycle), squares


@kernel
def _advance(tiles: Floats, table: Floats, cycle: Floats) -> None:
    """Update `table` (a row for each of ALPHA to SQUARES) and `cycle` in place. A NaN is a step with no error."""
    zero, one = np.float32(0), np.float32(1)
    state = np.empty(SQUARES + LANES, np.float32)
    for index in range(len(tiles)):
        offset = index * LANES
        for row in range(len(table)):
            for lane in range(LANES):
                state[row * LANES + lane] = table[row, offset + lane]
        phase = 0
        for t in range(tiles.shape[1]):
            now, values, seasons = np.float32(t), tiles[index, t], cycle[phase, offset : offset + LANES]
            for lane in range(LANES):
                value, season, multiplies = values[lane], seasons[lane], state[MULTIPLICATIVE + lane] > zero
                level, trend, started = state[LEVEL + lane], state[TREND + lane], now >= state[FIRST + lane]
                damped = state[PHI + lane] * trend
                base = level + (damped if started else zero)
                error = value - (base * season if multiplies else base + season)
                error = zero if np.isnan(value) else error
                adjusted = error / (max(season, FLOOR) if multiplies else one)
                state[LEVEL + lane] = base + state[ALPHA + lane] * adjusted
                state[TREND + lane] = (damped if started else trend) + state[BETA + lane] * adjusted
                # After a run of zeros the level is tiny, so a factor may grow by at most gamma times itself.
                divisor = max(base, adjusted, FLOOR) if multiplies else one
                seasons[lane] = season + state[GAMMA + lane] * error / divisor
                state[SQUARES + lane] += error * error
            phase = phase + 1 if phase + 1 < len(cycle) else 0
        for row in range(len(table)):
            for lane in range(LANES):
                table[row, offset + lane] = state[row * LANES + lane]
