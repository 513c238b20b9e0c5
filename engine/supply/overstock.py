"""The end-of-horizon holding cost: how long a left-over is held when demand falls and orders cannot be negative."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from engine.forecasting.distribution.family import Distribution
from engine.panel.arrays import Flags, Floats, Ints
from engine.supply.cycle import OrderCycle
from engine.supply.flows import Flows, Span


@dataclass(frozen=True)
class Overstock:
    """Arrays are `(series, checkpoints)`, for the end of the order's own cycle and of the later ones."""

    rows: Ints
    """Rising: the rows of the order cycle that it has been worked out for."""
    checkpoints: Ints
    so_far: Span
    """Demand from the arrival to the checkpoint."""
    fall: Floats
    """How much less stock is wanted in the cycle that begins there than in the order's own."""
    whole: Flags

    @staticmethod
    def of(flows: Flows, cycle: OrderCycle, arrival: Ints, odds: Floats, rows: Ints) -> "Overstock":
        """`odds` are those against a stock-out that each cycle aims at."""
        flows, checkpoints, start = flows.take(rows), cycle.checkpoints[cycle.cover :], arrival[rows, None]
        begins = start + np.concatenate([[0], checkpoints])
        cycles, waits = flows.span(begins, begins + cycle.cover), flows.span(begins - start, begins)
        # The cost of surplus sets in gradually. It counts from the level at which a later cycle's risk is halved.
        risk = np.clip(1 / (1 + odds[rows]), 1e-9, 0.5)[:, None] / [1, 2]
        normal = np.repeat(-special.ndtri(risk), [1, len(checkpoints)], axis=1)
        deviation = np.sqrt(cycles.variance + waits.variance)
        dispersion = np.minimum(cycles.variance / np.maximum(cycles.mean, 1e-30), deviation)
        skew = dispersion * np.maximum(normal**2 - 1, 0) / 3
        wanted = cycles.mean + normal * deviation + skew
        fall = wanted[:, :1] - wanted[:, 1:]
        return Overstock(rows, checkpoints, flows.span(start, start + checkpoints), fall, flows.whole)

    def periods(self, rows: Ints, cut: Floats) -> Floats:
        """`(rows,)`: the mean time for which a unit is more than later cycles want.

        The unit lies `cut` below the level that would be right if demand stayed as it is.
        """
        rows = np.searchsorted(self.rows, rows)
        mean, whole = self.so_far.mean[rows], self.whole[rows, None]
        surplus = self.fall[rows] - cut[:, None] - 0.5 * whole
        above = Distribution.fit(mean, self.so_far.variance[rows], whole).above(surplus.ravel())
        chance = np.minimum.accumulate(1 - above.reshape(mean.shape), axis=1)
        cycles = sums_between(chance, self.checkpoints // self.checkpoints[0])
        return self.checkpoints[0] * (chance[:, 0] + cycles.sum(axis=1))


def sums_between(chance: Floats, checkpoints: Ints) -> Floats:
    """`(series, checkpoints - 1)`: the sum of a chance over the steps after each checkpoint, up to the next.

    The chance is taken to fall geometrically in between.
    """
    gaps = np.diff(checkpoints)
    decay = np.maximum(-np.diff(np.log(np.maximum(chance, 1e-12)), axis=1) / gaps, 1e-12)
    return chance[:, :-1] * -np.expm1(-decay * gaps) / np.expm1(decay)
