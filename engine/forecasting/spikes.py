"""Lone spikes, such as a typing slip or one trade customer, which would otherwise set a series' level."""

from dataclasses import replace

import numpy as np

from engine.forecasting.tuning import SPIKES
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, Ints, kernel


def cap_spikes(panel: Panel) -> tuple[Panel, Flags]:
    """The panel with its spikes capped, and which series had one, `(series,)`."""
    limits, places = _find(np.require(panel.sales, np.float32, ["C", "W"]), SPIKES.ratio, SPIKES.fewest_periods)
    spiked = places >= 0
    if not spiked.any():
        return panel, spiked
    sales = panel.sales.copy()
    sales[spiked, places[spiked]] = limits[spiked]
    return replace(panel, sales=sales), spiked


@kernel
def _find(sales: Floats, ratio: float, fewest: int) -> tuple[Floats, Ints]:
    limits, places = np.zeros(len(sales), np.float32), np.full(len(sales), -1)
    for row in range(len(sales)):
        largest, second, place, seen = np.float32(0), np.float32(0), -1, 0
        for period, units in enumerate(sales[row]):
            seen += units >= 0
            if units > second:
                place = period if units > largest else place
                largest, second = max(largest, units), min(largest, units)
        if seen >= fewest and largest > ratio * second > 0:
            limits[row], places[row] = ratio * second, place
    return limits, places
