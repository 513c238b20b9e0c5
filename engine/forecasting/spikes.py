"""Lone spikes, such as a typing slip or one trade customer, which would otherwise set a series' level."""

from dataclasses import replace

import numpy as np

from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, Ints, kernel

RATIO = 10
"""A spike is more than this many times the series' next largest sale, and is learned as that much."""
FEWEST_PERIODS = 20


def cap_spikes(panel: Panel) -> tuple[Panel, Flags]:
    """The panel with its spikes capped, and which series had one, `(series,)`."""
    limits, places = _find(np.require(panel.sales, np.float32, ["C", "W"]))
    spiked = places >= 0
    if not spiked.any():
        return panel, spiked
    sales = panel.sales.copy()
    sales[spiked, places[spiked]] = limits[spiked]
    return replace(panel, sales=sales), spiked


@kernel
def _find(sales: Floats) -> tuple[Floats, Ints]:
    limits, places = np.zeros(len(sales), np.float32), np.full(len(sales), -1)
    for row in range(len(sales)):
        largest, second, place, seen = np.float32(0), np.float32(0), -1, 0
        for period, units in enumerate(sales[row]):
            seen += units >= 0
            if units > second:
                place = period if units > largest else place
                largest, second = max(largest, units), min(largest, units)
        if seen >= FEWEST_PERIODS and largest > RATIO * second > 0:
            limits[row], places[row] = RATIO * second, place
    return limits, places
