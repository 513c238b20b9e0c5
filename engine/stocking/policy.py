"""From an outlook to an order: the ideal quantity, then the best one that can be bought."""

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Floats, Ints
from engine.job.stock import Stock
from engine.stocking.costs import Costs, net_underage, promised
from engine.stocking.flows import Flows
from engine.stocking.lingering import Lingering
from engine.stocking.outlook import Outlook, look_ahead
from engine.stocking.terms import SeriesTerms
from engine.uncertainty.distribution.search import Falling, first_crossing

_TIE = 1e-12
"""Rounding must not buy a unit that gains nothing."""


@dataclass(frozen=True)
class Decision:
    """For series with the same cover. Every array is `(series,)`."""

    outlook: Outlook
    costs: Costs
    ideal: Floats
    """The order before packs. It is negative where stock is above its target."""
    order: Floats
    step: Floats
    """Orders are multiples of this, or anything where it is 0."""
    smallest: Floats


def decide(stock: Stock, terms: SeriesTerms, flows: Flows, arrival: Ints, cover: int) -> Decision:
    outlook = look_ahead(stock, flows, arrival, cover, terms["lead_time_sd"])
    carried = stock.leftover == "carried"
    costs = stated = Costs(terms["underage_cost"], np.nan_to_num(terms["overage_cost"], nan=1), carried)
    if carried and outlook.lost:
        costs = replace(stated, underage=net_underage(stated.underage, stated.overage, outlook, arrival))
    lingering = Lingering.of(flows, outlook, arrival, np.nan_to_num(costs.underage / (costs.overage * cover)))
    ideal = _ideal_order(outlook, terms, costs, lingering)
    # A lone unit has no other order to wait behind, so whether to stock a series at all is judged at the stated costs.
    bare = np.flatnonzero(outlook.whole & (ideal <= 0) & (outlook.stock[1, :, cover] == 0) & ~promised(terms))
    ideal[bare[stated.worth(outlook, bare, outlook.sells(bare, np.zeros(len(bare)))) > _TIE]] = 1
    costs = _implied_costs(outlook, terms, costs, ideal)

    def as_order(level: Floats) -> Floats:
        return np.where(flows.whole, np.round(level - outlook.projected), level - outlook.projected)

    life = np.nan_to_num(terms["shelf_life"]).astype(int)
    fresh = flows.span(arrival[:, None], (arrival + life)[:, None]).mean[:, 0]
    most = np.where((life > 0) & carried, as_order(np.where(flows.whole, np.ceil(fresh - 0.01), fresh)), np.inf)
    display = terms["min_display"]
    least = np.where(display > 0, as_order(display + outlook.demand[:, cover]), -np.inf)
    ideal = np.maximum(np.minimum(ideal, most), least)

    step = order_step(terms["pack_size"], flows.whole)
    smallest = round_up(np.maximum(terms["min_order"], step), step)
    decision = Decision(outlook, costs, ideal, np.maximum(ideal, 0), step, smallest)
    # A promise is not kept by a shelf that stays empty because its pack is large.
    needed = np.where(promised(terms), np.minimum(np.maximum(as_order(outlook.demand[:, cover]), 0), ideal), 0)
    return replace(decision, order=_in_packs(decision, terms, np.maximum(least, needed), most))


def round_down(order: Floats, step: Floats) -> Floats:
    return np.where(step > 0, np.floor(order / np.where(step > 0, step, 1) + 1e-6) * step, order)


def round_up(order: Floats, step: Floats) -> Floats:
    return 0 - round_down(-order, step)


def _ideal_order(outlook: Outlook, terms: SeriesTerms, costs: Costs, lingering: Lingering) -> Floats:
    near, cover = outlook.until_next_order(), outlook.cover
    service_level, fill_rate, demand = terms["service_level"], terms["fill_rate"], outlook.demand[:, cover]
    projected = outlook.projected
    # The search is over the stock after the arrival, so that it can end below what is there already.
    base = np.maximum(np.where(outlook.whole, np.ceil(projected), projected), 0)
    order = demand + outlook.deviation - projected

    def solve(chosen: Floats, shortfall: Falling) -> None:
        rows = np.flatnonzero(chosen)

        def function(at: Ints, level: Floats) -> Floats:
            return shortfall(rows[at], level - base[rows[at]]) - _TIE

        guess, stride = order[rows] + base[rows], outlook.deviation[rows] / 2
        order[rows] = first_crossing(function, guess, stride, outlook.whole[rows]) - base[rows]

    def unfilled(rows: Ints, order: Floats) -> Floats:
        unmet = near.unmet(rows, order)
        return np.maximum(unmet[:, cover] - unmet[:, 0], 0) / np.maximum(demand[rows], 1e-9) - 1 + fill_rate[rows]

    def cycle_gain(rows: Ints, order: Floats) -> Floats:
        return costs.worth(near, rows, near.sells(rows, order)) / costs.overage[rows]

    def gain(rows: Ints, order: Floats) -> Floats:
        periods = lingering.periods(rows, steady[rows] - order - outlook.whole[rows])
        return costs.worth(outlook, rows, outlook.sells(rows, order), periods) / costs.overage[rows]

    solve(~np.isnan(fill_rate), unfilled)
    solve(~np.isnan(service_level), lambda rows, order: near.sells(rows, order)[:, cover] - 1 + service_level[rows])
    solve(by_cost := ~promised(terms), cycle_gain)
    steady = order.copy()
    # Lingering only ever lowers an order, so it is worked out where the last unit would not pay for it.
    rows = np.flatnonzero(by_cost & (order > 0) & costs.carried)
    last = order[rows] - np.where(outlook.whole[rows], 1, 1e-3 * outlook.deviation[rows])
    solve(np.isin(np.arange(len(order)), rows[gain(rows, last) <= _TIE]), gain)
    return order


def _implied_costs(outlook: Outlook, terms: SeriesTerms, costs: Costs, ideal: Floats) -> Costs:
    """A promise stands for the underage cost at which it would be the cheapest choice."""
    service_level = terms["service_level"].copy()
    rows = np.flatnonzero(~np.isnan(terms["fill_rate"]) & np.isnan(service_level))
    risks = [outlook.sells(rows, ideal[rows] - back)[:, outlook.cover] for back in (0, outlook.whole[rows])]
    service_level[rows] = np.clip(1 - np.mean(risks, axis=0), 1e-6, 1 - 1e-6)
    implied = costs.overage * (outlook.cover if costs.carried else 1) * service_level / (1 - service_level)
    return replace(costs, underage=np.where(promised(terms), implied, costs.underage))


def order_step(pack_size: Floats, whole: Floats) -> Floats:
    """Whole-unit demand is ordered in the least number of packs that makes whole units."""
    thousandths = np.round(np.minimum(np.nan_to_num(pack_size, nan=1), 1e15) * 1000).astype(int)
    return np.where(whole, np.maximum(thousandths // np.gcd(thousandths, 1000), 1), np.nan_to_num(pack_size))


def _in_packs(decision: Decision, terms: SeriesTerms, least: Floats, most: Floats) -> Floats:
    """The cheaper of the two quantities next to the ideal one that the supplier accepts."""
    outlook, costs, wanted = decision.outlook, decision.costs, decision.order
    low = np.where(wanted < decision.smallest, 0, round_down(wanted, decision.step))
    high = np.where(wanted > 0, np.maximum(round_up(wanted, decision.step), decision.smallest), 0)
    rows = np.flatnonzero(high > low)
    if costs.carried and outlook.lost:
        # A lot that lasts many cycles is held as long whenever it is bought, and each sale shortens that wait.
        rate = np.maximum(
            np.max(outlook.demand[:, outlook.cover :] / outlook.checkpoints[outlook.cover :], axis=1), 1e-9
        )
        wait = np.maximum((high - low - outlook.whole) / rate - outlook.cover, 0) / 2
        costs = replace(costs, underage=costs.underage + costs.overage * wait)
    extra = (high - low)[rows]
    sold = (outlook.unmet(rows, low[rows]) - outlook.unmet(rows, high[rows])) / extra[:, None]
    spoiling = np.clip((high - most)[rows] / extra, 0, 1)
    loss = np.where(np.isnan(terms["unit_cost"]), decision.costs.underage, terms["unit_cost"])[rows]
    pays = (costs.worth(outlook, rows, sold) > spoiling * loss) & ((spoiling == 0) | (low[rows] == 0))
    up = rows[pays | (low[rows] < least[rows])]
    low[up] = high[up]
    return low
