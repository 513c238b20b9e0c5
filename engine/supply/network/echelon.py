"""The service level that a warehouse should give its stores, from what a shortfall costs them (Clark and Scarf)."""

import numpy as np
from scipy import special

from engine.forecasting.distribution.demand import Demand
from engine.panel.arrays import Floats
from engine.supply.flows import running
from engine.supply.part import Partition
from engine.supply.tuning import TUNING

_NODES = (np.arange(12) + 0.5) / 12
_FACTORS = special.ndtri(special.expit(np.arange(-12, 29) / 4))
"""The safety factors that are tried: service levels from 5% to 99.9%, evenly in their odds."""


def induced_service_level(part: Partition, height: int, demand: Demand) -> Floats:
    """Its customers' costs are averaged, each by the size of its uncertainty."""
    own, source = part.tiers[height].problem, part.customer_of(height)
    spread = part.gather("figures.deviation", height) + 1e-9

    def average(values: Floats) -> Floats:
        return part.total(values * spread, height) / part.total(spread, height)

    holding, cover = np.nan_to_num(own.terms.overage_cost, nan=1), own.schedule.cover
    covers, theirs = part.gather("problem.schedule.cover", height), part.gather("problem.terms.overage_cost", height)
    held = np.where(np.arange(len(source)) < len(part.tiers[0]) * (not part.tiers[0].problem.terms.carried), 1, covers)
    upstream = part.gather("problem.terms.upstream_holding", height)
    theirs = theirs - upstream
    overage = np.where(np.isnan(theirs), holding[source], theirs)
    underage = average(part.gather("figures.underage", height) * overage / np.nan_to_num(theirs, nan=1))
    # An underage cost of its own weighs the stores' lost sales up or down.
    underage *= np.nan_to_num(
        own.terms.underage_cost / average(part.gather("problem.terms.underage_cost", height)), nan=1
    )
    balanced, apart = part.total(spread, height), np.sqrt(part.total(spread**2, height))
    pooled = balanced**TUNING.balance * apart ** (1 - TUNING.balance) * np.minimum(cover / average(covers), 1)
    deviation = np.sqrt(running(demand.variance)[np.arange(len(cover)), own.schedule.end]) + 1e-9
    passed_on = holding * np.minimum(average(covers), cover) - average(upstream * held)
    return _least_level(
        holding * cover, passed_on, np.maximum(underage, 1e-12), average(overage * held), pooled / deviation
    )


def _least_level(holding: Floats, passed_on: Floats, underage: Floats, overage: Floats, pooled: Floats) -> Floats:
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
