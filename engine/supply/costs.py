"""What each series aims for, and what a unit more is worth to it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from engine.job.stock import Stock
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, Ints
from engine.supply.lingering import sums_between
from engine.supply.outlook import Outlook
from engine.supply.terms import SeriesTerms

DEFAULT_SERVICE_LEVEL = 0.95


def with_costs(stock: Stock, terms: SeriesTerms, panel: Panel, arrival: Ints, counts: Counter[str]) -> SeriesTerms:
    """Derives the two costs where they are not given. A series that still lacks a target gets the default one."""
    price, cost = terms["unit_price"], terms["unit_cost"]
    if panel.price is not None:
        period = np.minimum(panel.timeline.history + arrival, panel.timeline.periods - 1)
        price = np.where(np.isnan(price), panel.price[np.arange(len(panel)), period], price)
    holding = terms["holding_rate"] / panel.timeline.calendar.periods_in_year if stock.leftover == "carried" else 1
    # A loss leader has no margin to weigh, and must still be stocked.
    margin = np.where(price > cost, price - cost, np.nan)
    underage = np.where(np.isnan(terms["underage_cost"]), margin, terms["underage_cost"])
    overage = np.where(np.isnan(terms["overage_cost"]), cost * holding, terms["overage_cost"])
    aimless = np.isnan(underage + overage) & np.isnan(terms["service_level"]) & np.isnan(terms["fill_rate"])
    counts["default_service_level"] += int(aimless.sum())
    service_level = np.where(aimless, DEFAULT_SERVICE_LEVEL, terms["service_level"])
    return terms | {"underage_cost": underage, "overage_cost": overage, "service_level": service_level}


def promised(terms: SeriesTerms) -> Flags:
    """The series has a service level or a fill rate to meet, whatever its costs."""
    return ~(np.isnan(terms["service_level"]) & np.isnan(terms["fill_rate"]))


def implied_underage(service_level: Floats, overage: Floats, periods_held: Ints | int) -> Floats:
    """The underage cost that a service level stands for."""
    level = np.clip(service_level, 1e-9, 1 - 1e-9)
    return overage * periods_held * level / (1 - level)


@dataclass(frozen=True)
class Costs:
    """The costs that decide an order. Both are `(series,)`."""

    underage: Floats
    overage: Floats
    carried: bool

    def worth(self, outlook: Outlook, rows: Ints, sold: Floats, lingering: Floats | float = 0) -> Floats:
        """`(rows,)`: the gain from a unit ordered tonight, rather than in the best of the later cycles or never.

        `sold` is `(rows, checkpoints)`: the chance that the unit is wanted by each checkpoint. `lingering` is
        another estimate of the time that it is held after its own cycle. Both understate it, so the dearer counts.
        """
        underage, overage, cover = self.underage[rows, None], self.overage[rows, None], outlook.cover
        unsold, ends = np.clip(1 - sold, 0, 1), outlook.checkpoints[cover:]
        own = unsold[:, 1 if self.carried else cover : cover + 1].sum(axis=1)
        held = np.cumsum(np.column_stack([own, sums_between(unsold[:, cover:], ends)]), axis=1)
        gains = underage * (sold[:, cover:] if outlook.lost else ends - held) - overage * held
        gains[:, 0] -= overage[:, 0] * lingering
        return gains.min(axis=1)


def net_underage(costs: Costs, outlook: Outlook, arrival: Ints, smallest: Floats) -> Floats:
    """The underage cost at which a rule that looks one cycle ahead matches the long-run optimum under lost sales.

    A unit that does not sell is held until the first stock-out. The orders that follow it are placed before that is
    known, so cycles without a stock-out come in runs, and the unit waits longer than one cycle suggests. Like the
    return of a random walk, the wait grows with the root of the number of such orders, up to a bound set by the odds.
    The two constants are fitted to exact and simulated optima of known distributions (tests/stocking/test_optimum.py).
    """
    underage, overage, cover = costs.underage, costs.overage, outlook.cover
    own = outlook.demand[:, cover]
    later = (outlook.demand[:, -3] - own) / (outlook.checkpoints[-3] / cover - 1)
    # Slow or falling demand, or a large lot, calls for few further orders.
    reorders = -np.expm1(-later / np.maximum(smallest, 1e-30)) * np.clip(later / np.maximum(own, 1e-30), 0, 1)
    blind_orders = reorders * arrival / cover
    bound = 4 * np.maximum(underage / overage - cover + 1, 1e-9) / cover
    return underage / np.sqrt(1 + 0.7 * blind_orders * bound / (blind_orders + bound))
