"""The figures behind each order."""

from dataclasses import dataclass, fields

import numpy as np

from engine.panel.arrays import Floats, Ints
from engine.supply.policy import Decision


@dataclass(frozen=True)
class OrderFigures:
    """Every array is `(series,)`. Those with no description are columns of the orders."""

    order: Floats
    """What the others were worked out for."""
    expected_demand: Floats
    projected_stock: Floats
    target_level: Floats
    stockout_chance: Floats
    expected_cost: Floats
    early_shortage: Floats
    cover_shortage: Floats
    """Expected units short before the arrival, and during the cover."""
    most: Floats
    """The largest order that the shelf life and a delisting allow."""
    underage: Floats
    """The cost of a unit short at which the order is the cheapest choice. For a service target, what it implies."""
    deviation: Floats
    """Of the demand on the stock up to the end of the cover."""

    @staticmethod
    def empty(series: int) -> "OrderFigures":
        return OrderFigures(*np.zeros((len(fields(OrderFigures)), series)))

    def record(self, rows: Ints, decision: Decision, order: Floats) -> None:
        cycle, terms, everyone = decision.cycle.until_next_order, decision.terms, np.arange(len(rows))
        chance, unmet = cycle.chance_and_unmet(everyone, order)
        left = np.maximum(cycle.balance + order[:, None] + unmet, 0)[:, 1:]
        short = unmet[:, -1] if cycle.lost else unmet[:, 1:].sum(axis=1)
        held = left.sum(axis=1) if terms.carried else left[:, -1]
        self.order[rows] = order
        self.expected_demand[rows] = cycle.demand[:, -1]
        self.projected_stock[rows] = cycle.projected
        self.target_level[rows] = np.maximum(cycle.projected + decision.ideal, 0)
        self.stockout_chance[rows] = np.clip(chance[:, 1:].max(axis=1), 0, 1)
        self.expected_cost[rows] = terms.underage_cost * short + terms.overage_cost * held
        self.early_shortage[rows] = cycle.early_shortage
        self.cover_shortage[rows] = unmet[:, 1:].max(axis=1)
        self.most[rows] = np.minimum(decision.most, decision.sellable)
        self.underage[rows] = decision.costs.underage
        self.deviation[rows] = cycle.deviation
