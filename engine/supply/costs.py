"""What each series aims for, and what a unit more is worth to it."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from engine.panel.arrays import Flags, Floats, Ints, kernel
from engine.panel.calendar import Calendar
from engine.supply.cycle import OrderCycle
from engine.supply.overstock import sums_between
from engine.supply.terms import SeriesTerms
from engine.supply.tuning import TUNING


def with_costs(terms: SeriesTerms, price: Floats | float, calendar: Calendar, counts: Counter[str]) -> SeriesTerms:
    """Derives the two costs where they are not given. A series that still lacks a target gets the default one."""
    price, cost = np.where(np.isnan(terms.unit_price), price, terms.unit_price), terms.unit_cost
    holding = terms.holding_rate / calendar.periods_in_year if terms.carried else 1
    # A loss leader has no margin to weigh, and must still be stocked.
    margin = np.where(price > cost, price - cost, np.nan)
    underage = np.where(np.isnan(terms.underage_cost), margin, terms.underage_cost)
    overage = np.where(np.isnan(terms.overage_cost), cost * holding, terms.overage_cost)
    aimless = np.isnan(underage + overage) & np.isnan(terms.service_level) & np.isnan(terms.fill_rate)
    counts["default_service_level"] += int(aimless.sum())
    service_level = np.where(aimless, TUNING.default_service_level, terms.service_level)
    return replace(terms, underage_cost=underage, overage_cost=overage, service_level=service_level)


def promised(terms: SeriesTerms) -> Flags:
    """The series has a service level or a fill rate to meet, whatever its costs."""
    return ~(np.isnan(terms.service_level) & np.isnan(terms.fill_rate))


def run_down_factor(terms: SeriesTerms) -> Floats:
    """Standard deviations of safety stock for the last demand before a delisting, when what is left is written off.

    It is the newsvendor's. Without a margin and a unit cost to weigh, just the expected demand is bought.
    """
    level = np.nan_to_num(terms.underage_cost / (terms.underage_cost + terms.unit_cost), nan=0.5)
    return special.ndtri(np.clip(level, 1e-3, 1 - 1e-3))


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

    @staticmethod
    def of(terms: SeriesTerms) -> "Costs":
        """A unit that a store does not take is held in its warehouse, so only the echelon holding cost counts."""
        overage = np.nan_to_num(terms.overage_cost, nan=1) - terms.upstream_holding
        return Costs(terms.underage_cost + terms.upstream_holding, overage, terms.carried)

    def worth(self, cycle: OrderCycle, rows: Ints, sold: Floats, overstock: Floats | float = 0) -> Floats:
        """`(rows,)`: the gain from a unit ordered tonight, rather than in the best of the later cycles or never.

        `sold` is `(rows, checkpoints)`: the chance that the unit is wanted by each checkpoint. `overstock` is
        another estimate of the time that it is held after its own cycle. Both understate it, so the dearer counts.
        """
        cover, ends = cycle.cover, cycle.checkpoints[cycle.cover :]
        later = sums_between(np.clip(1 - sold[:, cover:], 0, 1), ends) if len(ends) > 1 else np.empty((len(rows), 0))
        costs, first = (self.underage[rows], self.overage[rows]), 1 if self.carried else cover
        return _least_gain(*costs, sold, later, ends, first, cycle.lost, np.full(len(rows), overstock, float))


@kernel
def _least_gain(
    underage: Floats, overage: Floats, sold: Floats, later: Floats, ends: Ints, first: int, lost: bool, extra: Floats
) -> Floats:
    """Over the cycles that finish at `ends`. The unit is held from checkpoint `first`, then for `later` in each."""
    least, cover = np.empty(len(sold)), ends[0]
    for row in range(len(sold)):
        held = 0.0
        for checkpoint in range(first, cover + 1):
            held += min(max(1 - sold[row, checkpoint], 0.0), 1.0)
        for place in range(len(ends)):
            held += later[row, place - 1] if place else 0.0
            gain = underage[row] * (sold[row, cover + place] if lost else ends[place] - held) - overage[row] * held
            least[row] = min(least[row], gain) if place else gain - overage[row] * extra[row]
    return least


def net_underage(costs: Costs, cycle: OrderCycle, arrival: Ints, smallest: Floats) -> Floats:
    """The underage cost at which a rule that looks one cycle ahead matches the long-run optimum under lost sales.

    A unit that does not sell is held until the first stock-out. The orders that follow it are placed before that is
    known, so cycles without a stock-out come in runs, and the unit waits longer than one cycle suggests. Like the
    return of a random walk, the wait grows with the root of the number of such orders, up to a bound set by the odds.
    """
    underage, overage, cover = costs.underage, costs.overage, cycle.cover
    own = cycle.demand[:, cover]
    later = (cycle.demand[:, -3] - own) / (cycle.checkpoints[-3] / cover - 1)
    # Slow or falling demand, or a large lot, calls for few further orders.
    reorders = -np.expm1(-later / np.maximum(smallest, 1e-30)) * np.clip(later / np.maximum(own, 1e-30), 0, 1)
    pipeline = reorders * arrival / cover
    bound = TUNING.pipeline_bound * np.maximum(underage / overage - cover + 1, 1e-9) / cover
    return underage / np.sqrt(1 + TUNING.pipeline_weight * pipeline * bound / (pipeline + bound))
