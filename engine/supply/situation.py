"""All that bears on the orders of one shard, gathered as arrays."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from engine.forecasting.distribution.demand import Demand
from engine.job.stock import Stock
from engine.panel import Panel
from engine.panel.arrays import Flags, Ints
from engine.supply.costs import with_costs
from engine.supply.flows import Flows, running
from engine.supply.policy import Decision, decide
from engine.supply.schedule import Schedule, periods_beyond, plan_schedule
from engine.supply.supply import Supply, aligned, read_supply, without_spoilage
from engine.supply.terms import SeriesTerms, resolve_terms

_BLOCK_CELLS = 100_000
"""Series are decided in blocks of about this many checkpoints, which bounds memory."""


@dataclass(frozen=True)
class Situation:
    stock: Stock
    terms: SeriesTerms
    schedule: Schedule
    supply: Supply
    demand: Demand
    closed: Flags
    """`(series,)`: closed or delisted for the whole of the cover."""
    counts: Counter[str]

    def decisions(self) -> Iterator[tuple[Ints, Decision]]:
        """Blocks of rows that have the same cover, each with its decision."""
        schedule = self.schedule
        known = schedule.end + periods_beyond(schedule.cover)
        arrivals = without_spoilage(
            self.supply.arrivals(), self.demand.mean, self.terms["shelf_life"], schedule.arrival
        )
        for cover in np.unique(schedule.cover).tolist():
            alike = np.flatnonzero(schedule.cover == cover)
            for rows in np.array_split(alike, min(1 + len(alike) * (cover + 6) // _BLOCK_CELLS, len(alike))):
                periods = known[rows].max()
                flows = Flows.of(self.demand.first(periods).take(rows), arrivals[rows, :periods], known[rows])
                terms = {name: values[rows] for name, values in self.terms.items()}
                yield rows, decide(self.stock, terms, flows, schedule.arrival[rows], cover)


def assess(
    stock: Stock, panel: Panel, demand: Demand, inventory: pl.DataFrame | None, open_orders: pl.DataFrame | None
) -> Situation:
    counts: Counter[str] = Counter()
    inventory = None if inventory is None else aligned(inventory, panel.ids, panel.keys)
    terms = resolve_terms(stock, panel.ids, inventory, counts)
    schedule = plan_schedule(terms, panel.timeline)
    if schedule.end.max(initial=0) > demand.mean.shape[1]:
        raise ValueError(f"Orders need a forecast of {schedule.end.max()} periods: see periods_needed.")
    terms = with_costs(stock, terms, panel, schedule.arrival, counts)
    supply = read_supply(stock, panel, inventory, open_orders, counts)

    selling = np.isfinite(demand.mean + demand.variance)
    counts["orders_from_a_broken_forecast"] += int((~selling).any(axis=1).sum())
    closed = np.zeros(len(panel), bool)
    if panel.closed is not None:
        ahead = panel.closed[:, panel.timeline.history :]
        selling &= ~ahead
        days, rows = running(ahead), np.arange(len(panel))
        closed = days[rows, schedule.end] - days[rows, schedule.arrival] == schedule.cover
    demand = replace(demand, mean=np.where(selling, demand.mean, 0), variance=np.where(selling, demand.variance, 0))
    return Situation(stock, terms, schedule, supply, demand, closed, counts)
