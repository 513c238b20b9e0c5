"""The order that meets each series' target, before packs, caps and floors."""

import numpy as np

from engine.forecasting.distribution.search import Falling, first_crossing
from engine.panel.arrays import Flags, Floats, Ints
from engine.supply.costs import Costs
from engine.supply.cycle import OrderCycle
from engine.supply.overstock import Overstock

TIE = 1e-12
"""Rounding must not buy a unit that gains nothing."""
_TRACE = 1e-3
"""Less whole-unit demand than this in a cover is none, as far as a fill rate goes."""


def for_service_level(near: OrderCycle, level: Floats, order: Floats) -> Floats:
    """`order` is the first guess, and the answer for the series that have no such target. So too below."""
    return _solve(near, ~np.isnan(level), order, lambda rows, order: near.sells(rows, order)[:, -1] - 1 + level[rows])


def for_fill_rate(near: OrderCycle, rate: Floats, order: Floats) -> Floats:
    demand = near.demand[:, -1]
    allowed = np.where(near.whole & (demand < _TRACE), np.inf, (1 - rate) * demand)

    def too_short(rows: Ints, order: Floats) -> Floats:
        unmet = near.unmet(rows, order)
        return np.maximum(unmet[:, -1] - unmet[:, 0] - allowed[rows], -demand[rows]) / np.maximum(demand[rows], 1e-9)

    return _solve(near, ~np.isnan(rate), order, too_short)


def for_costs(near: OrderCycle, costs: Costs, chosen: Flags, order: Floats) -> Floats:
    """Up to the last unit that pays within its own cycle."""

    def gain(rows: Ints, order: Floats) -> Floats:
        return costs.worth(near, rows, near.sells(rows, order)) / costs.overage[rows]

    return _solve(near, chosen, order, gain)


def without_overstock(cycle: OrderCycle, costs: Costs, overstock: Overstock, steady: Floats) -> Floats:
    """The orders from `for_costs`, lowered in the overstock's rows to the last unit that pays for being left over."""

    def gain(rows: Ints, order: Floats) -> Floats:
        periods = overstock.periods(rows, steady[rows] - order - cycle.whole[rows])
        return costs.worth(cycle, rows, cycle.sells(rows, order), periods) / costs.overage[rows]

    rows = overstock.rows
    last = steady[rows] - np.where(cycle.whole[rows], 1, 1e-3 * cycle.deviation[rows])
    too_high = np.zeros(len(steady), bool)
    too_high[rows] = gain(rows, last) <= TIE
    return _solve(cycle, too_high, steady, gain)


def _solve(cycle: OrderCycle, chosen: Flags, order: Floats, shortfall: Falling) -> Floats:
    """The search is over the stock after the arrival, so that it can end below what is there already."""
    rows, order = np.flatnonzero(chosen), order.copy()
    if not len(rows):
        return order
    whole, projected = cycle.whole[rows], cycle.projected[rows]
    base = np.maximum(np.where(whole, np.ceil(projected), projected), 0)

    def at_level(at: Ints, level: Floats) -> Floats:
        return shortfall(rows[at], level - base[at]) - TIE

    order[rows] = first_crossing(at_level, order[rows] + base, cycle.deviation[rows] / 2, whole) - base
    return order
