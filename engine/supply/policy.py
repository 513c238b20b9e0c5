"""The order policy: from demand, supply and terms to the ideal quantity, then the best one that can be bought."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from engine.panel.arrays import Floats, Ints
from engine.supply import target
from engine.supply.costs import Costs, implied_underage, net_underage, promised, run_down_factor
from engine.supply.cycle import OrderCycle, project_cycle
from engine.supply.flows import Flows
from engine.supply.overstock import Overstock
from engine.supply.packs import Packs, gain_from_rounding_up
from engine.supply.position import without_spoilage
from engine.supply.problem import OrderProblem
from engine.supply.rows import take_rows
from engine.supply.schedule import Schedule, periods_beyond
from engine.supply.terms import SeriesTerms
from engine.supply.tuning import TUNING


@dataclass(frozen=True)
class Decision:
    """For series with the same cover. Every array is `(series,)`."""

    cycle: OrderCycle
    terms: SeriesTerms
    costs: Costs
    packs: Packs
    unbounded: Floats
    """The order that the target asks for."""
    most: Floats
    sellable: Floats
    """The most that sells within the shelf life, and the most that is worth buying before a delisting."""
    ideal: Floats
    """The order before packs. It is negative where stock is above its target."""
    order: Floats


def decide(problem: OrderProblem) -> Iterator[tuple[Ints, Decision]]:
    """Blocks of rows that have the same cover, each with its decision."""
    demand, terms, schedule = problem.demand, problem.terms, problem.schedule
    known = schedule.end + periods_beyond(schedule.cover)
    arrivals = without_spoilage(problem.supply.arrivals(), demand.mean, terms.shelf_life, schedule.arrival)
    for cover in np.unique(schedule.cover).tolist():
        alike = np.flatnonzero(schedule.cover == cover)
        for rows in np.array_split(alike, min(1 + len(alike) * (cover + 6) // TUNING.block_cells, len(alike))):
            periods = known[rows].max()
            flows = Flows.of(demand.first(periods).take(rows), arrivals[rows, :periods], known[rows])
            yield rows, _decide_block(take_rows(terms, rows), flows, take_rows(schedule, rows))


def _decide_block(terms: SeriesTerms, flows: Flows, schedule: Schedule) -> Decision:
    arrival, cover = schedule.arrival, int(schedule.cover[0])
    cycle, packs = project_cycle(terms, flows, arrival, cover), Packs.of(terms, flows.whole)
    unbounded, costs = _ideal_order(cycle, terms, Costs.of(terms), flows, arrival, packs)

    life = np.nan_to_num(terms.shelf_life).astype(int)
    fresh = flows.span(arrival[:, None], (arrival + life)[:, None]).mean[:, 0]
    most = np.where((life > 0) & costs.carried, _order_to_reach(cycle, fresh, 0.01), np.inf)
    demand, display = cycle.demand[:, cover], terms.min_display
    least = np.where(display > 0, _order_to_reach(cycle, display + demand, 0.5), -np.inf)
    ideal = np.maximum(np.minimum(unbounded, most), least)
    unbounded, sellable = np.maximum(unbounded, least), _sellable(cycle, terms, flows, schedule)
    ideal = np.minimum(ideal, sellable)
    # A promise is not kept by a shelf that stays empty because its pack is large.
    least = np.maximum(least, np.where(promised(terms), np.minimum(_order_to_reach(cycle, demand, 0), ideal), 0))

    # Fractional demand has no exact zero, so the search ends just above it.
    wanted = np.where(flows.whole | (ideal > 1e-3 * cycle.deviation + 1e-9), np.maximum(ideal, 0), 0)
    low, high = packs.below(wanted), packs.above(wanted)
    spoiling = np.clip((high - most) / np.maximum(high - low, 1e-9), 0, 1)
    loss = spoiling * np.where(np.isnan(terms.unit_cost), costs.underage, terms.unit_cost)
    # Only the smallest order may outlast its shelf life, and then it must pay for its waste.
    pays = (gain_from_rounding_up(cycle, costs, low, high) > loss) & ((spoiling == 0) | (low == 0))
    # Before a delisting, a pack is bought only if most of it will sell.
    up = (pays | (low < least)) & (sellable >= (low + high) / 2)
    up |= (sellable < np.minimum(unbounded, most)) & (sellable >= (low + high) / 2)
    return Decision(cycle, terms, costs, packs, unbounded, most, sellable, ideal, np.where(up, high, low))


def _sellable(cycle: OrderCycle, terms: SeriesTerms, flows: Flows, schedule: Schedule) -> Floats:
    ending = np.isfinite(schedule.remaining) & terms.carried
    if not ending.any():
        return np.full(len(ending), np.inf)
    start = schedule.arrival[:, None]
    stop = np.maximum(np.where(ending, schedule.remaining, 0).astype(int)[:, None], start)
    last = flows.span(start, stop)
    level = last.mean[:, 0] + run_down_factor(terms) * np.sqrt(last.variance[:, 0])
    return np.where(ending, _order_to_reach(cycle, np.maximum(level, 0), 0.5), np.inf)


def _ideal_order(
    cycle: OrderCycle, terms: SeriesTerms, stated: Costs, flows: Flows, arrival: Ints, packs: Packs
) -> tuple[Floats, Costs]:
    """With the costs at which it is the cheapest choice."""
    near, cover, costs = cycle.until_next_order, cycle.cover, stated
    if stated.carried and cycle.lost:
        costs = replace(stated, underage=net_underage(stated, cycle, arrival, packs.smallest))
    order = cycle.demand[:, cover] + cycle.deviation - cycle.projected
    order = target.for_fill_rate(near, terms.fill_rate, order)
    order = target.for_service_level(near, terms.service_level, order)
    order = target.for_costs(near, costs, ~promised(terms), order)
    if len(rows := np.flatnonzero(~promised(terms) & (order > 0) & costs.carried)):
        overstock = Overstock.of(flows, cycle, arrival, np.nan_to_num(costs.underage / (costs.overage * cover)), rows)
        order = target.without_overstock(cycle, costs, overstock, order)

    # A lone lot has no other order to wait behind, so whether to stock a series at all is judged at the stated costs.
    lone = (cycle.stock[1, :, cover] == 0) & (order <= packs.smallest) & ~promised(terms)
    rows = np.flatnonzero(lone & cycle.whole & (order <= 0))
    order[rows[stated.worth(cycle, rows, cycle.sells(rows, np.zeros(len(rows)))) > target.TIE]] = 1

    level, rows = terms.service_level.copy(), np.flatnonzero(np.isnan(terms.service_level) & promised(terms))
    level[rows] = 1 - (near.sells(rows, order[rows]) + near.sells(rows, order[rows] - near.whole[rows]))[:, -1] / 2
    implied = implied_underage(level, costs.overage, cover if costs.carried else 1)
    return order, replace(
        costs, underage=np.select([promised(terms), lone], [implied, stated.underage], costs.underage)
    )


def _order_to_reach(cycle: OrderCycle, level: Floats, slack: float) -> Floats:
    """Whole units may fall short of the level by `slack`."""
    gap = level - cycle.projected
    return np.where(cycle.whole, np.ceil(gap - slack), gap)
