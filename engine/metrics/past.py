"""What the history before an origin says of each series: the scale of its errors, and its class of demand."""

from dataclasses import dataclass

import numpy as np

from engine.panel.arrays import Floats, Ints, kernel

CLASSES = ("smooth", "erratic", "intermittent", "lumpy", "new")
INTERVAL_CUT, VARIATION_CUT = 1.32, 0.49
"""Syntetos and Boylan's: on the mean interval between sales, and on their sizes' squared coefficient of variation."""


@dataclass(frozen=True)
class Past:
    """Every array is `(series,)`, and counts from the series' first sale."""

    absolute_scale: Floats
    """The mean absolute change from one observed period to the next. NaN with none."""
    squared_scale: Floats
    demand_class: Ints
    """A place in `CLASSES`."""

    @staticmethod
    def of(history: Floats) -> "Past":
        """`history` is `(series, periods)`, NaN where unobserved."""
        periods, absolute, squared, sales, units, units_squared = _tally(np.require(history, np.float32, ["C", "W"])).T
        with np.errstate(divide="ignore", invalid="ignore"):
            rare = periods / sales >= INTERVAL_CUT
            varied = units_squared * sales / units**2 - 1 >= VARIATION_CUT
            changes = np.where(periods > 1, periods - 1, np.nan)
        return Past(absolute / changes, squared / changes, np.where(sales > 0, 2 * rare + varied, CLASSES.index("new")))


@kernel
def _tally(history: Floats) -> Floats:
    sums = np.zeros((len(history), 6))
    for row in range(len(history)):
        total, last = sums[row], 0.0
        for value in history[row]:
            units = np.float64(value)
            if np.isnan(units) or (units == 0 and total[0] == 0):
                continue
            change, last = (units - last if total[0] else 0.0), units
            total[0] += 1
            total[1] += abs(change)
            total[2] += change**2
            total[3] += units > 0
            total[4] += units
            total[5] += units**2
    return sums
