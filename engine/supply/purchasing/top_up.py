"""The cheapest lines to bring forward: a covering knapsack for each purchase order, all solved at once."""

from dataclasses import dataclass

import numpy as np

from engine.panel.arrays import Floats, Ints
from engine.supply.purchasing.offers import Offers
from engine.supply.rows import take_rows

_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Baskets:
    """The lines of some purchase orders, sorted by order. Arrays have a row per line, and `total` one per order."""

    offers: Offers
    po: Ints
    count: int

    def total(self, values: Floats) -> Floats:
        return np.bincount(self.po, values, self.count)

    def at_price(self, price: Floats, floor: Floats) -> Floats:
        """The orders, from `floor` up, with every pack that costs less than `price` a unit to bring forward."""
        offers = self.offers
        extra = np.clip(offers.rate * (price / offers.holding - offers.wait), 0, 1e15)
        return np.maximum(np.minimum(offers.packs.nearest(offers.order + extra), self.most), floor)

    @property
    def most(self) -> Floats:
        return np.maximum(self.offers.packs.below(self.offers.order + self.offers.room), self.offers.order)

    def bracket(self, appeal: Floats, weight: Floats, goal: Floats, floor: Floats) -> tuple[Floats, Floats]:
        """Lagrangian relaxation: the orders just under and just over `goal`, at prices in proportion to `appeal`."""
        low, high = np.full(self.count, -30.0), np.full(self.count, 40.0)
        for _ in range(26 if len(self.po) else 0):
            middle = (low + high) / 2
            under = self.total(weight * self.at_price(np.exp(middle)[self.po] * appeal, floor)) < goal
            low, high = np.where(under, middle, low), np.where(under, high, middle)
        return self.at_price(np.exp(low)[self.po] * appeal, floor), self.at_price(np.exp(high)[self.po] * appeal, floor)

    def some(self, chosen: Floats) -> tuple[Ints, "Baskets"]:
        """The lines of the chosen orders."""
        rows = np.flatnonzero(chosen[self.po])
        return rows, Baskets(take_rows(self.offers, rows), self.po[rows], self.count)

    def best(self, score: Floats) -> Ints:
        """The line with the least finite score in each order."""
        ranked = np.lexsort((score, self.po))
        first = ranked[np.flatnonzero(np.diff(self.po[ranked], prepend=-1))]
        return first[np.isfinite(score[first])]


def reach(baskets: Baskets, order: Floats, weight: Floats, goal: Floats, appeal: Floats | None = None) -> Floats:
    """Raises each purchase order until its total `weight` is `goal`, or as near as its lines allow."""
    rows, short = baskets.some(baskets.total(weight * order) < goal * (1 - _TOLERANCE))
    if not len(rows):
        return order
    floor, weight, goal = order[rows], weight[rows], goal * (1 - _TOLERANCE)
    low, high = short.bracket(weight if appeal is None else appeal[rows], weight, goal, floor)
    # Lines that tie are taken in turn.
    added = np.cumsum(weight * (high - low))
    added -= np.append(0, added)[np.searchsorted(short.po, short.po)]
    found = np.where(added < (goal - short.total(weight * low))[short.po], high, low)
    found = _exchange(short, _complete(short, found, weight, goal), floor, weight, goal)
    order = order.copy()
    order[rows] = found
    return order


def _complete(baskets: Baskets, order: Floats, weight: Floats, goal: Floats, barred: Ints | None = None) -> Floats:
    """Closes each gap with the one line that does so most cheaply."""
    offers, gap = baskets.offers, (goal - baskets.total(weight * order))[baskets.po]
    needed = order + gap / np.maximum(weight, 1e-30)
    raised = offers.packs.above(np.minimum(needed * (1 + 1e-12), 1e15))
    cost = np.where((gap > 0) & (raised <= baskets.most + _TOLERANCE), offers.cost(raised) - offers.cost(order), np.inf)
    if barred is not None:
        cost[barred] = np.inf
    order, chosen = order.copy(), baskets.best(cost)
    order[chosen] = raised[chosen]
    return order


def _exchange(baskets: Baskets, order: Floats, floor: Floats, weight: Floats, goal: Floats) -> Floats:
    """Local search: give up one of the dearest packs, close any gap with another line, and keep that if it saves."""
    offers, tried = baskets.offers, np.zeros(len(order), bool)
    for _ in range(8):
        lower = np.maximum(offers.packs.below(order - offers.packs.step), floor)
        dropped = baskets.best(np.where((lower < order) & ~tried, offers.cost(lower) - offers.cost(order), np.inf))
        if not len(dropped):
            break
        trial = order.copy()
        trial[dropped] = lower[dropped]
        trial = _complete(baskets, trial, weight, goal, dropped)
        better = (baskets.total(weight * trial) >= goal) & (baskets.total(offers.cost(trial) - offers.cost(order)) < 0)
        tried[dropped] = ~better[baskets.po[dropped]]
        order = np.where(better[baskets.po], trial, order)
    return order
