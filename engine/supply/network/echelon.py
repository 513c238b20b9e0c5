"""The service level that a warehouse should give its stores, from what a shortfall costs them (Clark and Scarf)."""

import numpy as np
from scipy import special

from engine.panel.arrays import Floats

_NODES = (np.arange(12) + 0.5) / 12
_FACTORS = special.ndtri(special.expit(np.arange(-12, 29) / 4))
"""The safety factors that are tried: service levels from 5% to 99.9%, evenly in their odds."""


def induced_service_level(
    holding: Floats, passed_on: Floats, underage: Floats, overage: Floats, pooled: Floats
) -> Floats:
    """The least level at which a unit more costs the warehouse more than it saves the stores. All are `(warehouses,)`.

    A unit costs `holding` for the warehouse's cycle, less `passed_on` if it is sent on in time. The stores count as one
    newsvendor with these costs for its own cycle, whose standard deviation is `pooled` times the warehouse's.
    """
    safety, low, high = (
        special.ndtri(underage / (underage + overage)),
        np.zeros(len(holding), int),
        np.full(len(holding), len(_FACTORS) - 1),
    )
    while (low < high).any():
        middle = (low + high) // 2
        factor = _FACTORS[middle]
        short = special.ndtr(-factor)
        shortfall = -special.ndtri(short[:, None] * _NODES) - factor[:, None]
        wanted = special.ndtr(shortfall / pooled[:, None] - safety[:, None]).mean(axis=1)
        pays = short * ((underage + overage) * wanted - overage + passed_on) > holding
        low, high = np.where(pays, np.minimum(middle + 1, high), low), np.where(pays, high, middle)
    return special.ndtr(_FACTORS[low])
