"""A shard's order problem: its demand, supply and terms as arrays, gathered from the job and its tables."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from engine.forecasting.distribution.demand import Demand
from engine.job.stock import Stock
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats
from engine.panel.timeline import Timeline
from engine.supply.costs import with_costs
from engine.supply.position import InventoryPosition, aligned, read_position
from engine.supply.schedule import Schedule, plan_schedule
from engine.supply.terms import SeriesTerms, resolve_terms
from engine.supply.tuning import TUNING


@dataclass(frozen=True)
class Listings:
    """What is on sale after the origin, and at what price. The arrays are `(series, horizon)`."""

    timeline: Timeline
    keys: tuple[str, ...]
    ids: pl.DataFrame
    price: Floats | None = None
    closed: Flags | None = None
    remaining: Floats | None = None
    """`(series,)`: periods until it is delisted for good."""

    @staticmethod
    def of(panel: Panel, remaining: Floats | None = None) -> "Listings":
        price, closed = (None if a is None else a[:, panel.timeline.history :] for a in (panel.price, panel.closed))
        return Listings(
            panel.timeline,
            panel.keys,
            panel.ids,
            price,
            closed,
            None if remaining is None else np.maximum(remaining, 0),
        )


@dataclass(frozen=True)
class OrderProblem:
    """All that the order policy needs. The schedule is what the terms come to at this origin."""

    demand: Demand
    supply: InventoryPosition
    terms: SeriesTerms
    schedule: Schedule


def read_problem(
    stock: Stock,
    listings: Listings,
    demand: Demand,
    inventory: pl.DataFrame | None,
    open_orders: pl.DataFrame | None,
    defaults: Mapping[str, Floats] | None = None,
) -> tuple[OrderProblem, Counter[str]]:
    """With the counts of what had to be repaired or assumed."""
    counts, ids, timeline = Counter[str](), listings.ids, listings.timeline
    inventory = None if inventory is None else aligned(inventory, ids, listings.keys)
    terms = resolve_terms(stock, ids, inventory, counts, defaults)
    schedule = plan_schedule(terms, timeline, listings.closed, listings.remaining)
    if schedule.end.max(initial=0) > demand.mean.shape[1]:
        raise ValueError(f"Orders need a forecast of {schedule.end.max()} periods: see periods_needed.")
    price = np.nan if listings.price is None else listings.price[np.arange(ids.height), schedule.arrival]
    terms = with_costs(terms, price, timeline.calendar, counts)
    patience = np.maximum(timeline.calendar.periods(TUNING.stale_days, at_least=2), 2 * terms.lead_time)
    supply = read_position(stock, ids[list(listings.keys)], timeline.horizon, patience, inventory, open_orders, counts)
    selling = np.isfinite(demand.mean + demand.variance)
    counts["orders_from_a_broken_forecast"] += int((~selling).any(axis=1).sum())
    selling &= True if listings.closed is None else ~listings.closed
    demand = replace(demand, mean=np.where(selling, demand.mean, 0), variance=np.where(selling, demand.variance, 0))
    return OrderProblem(demand, supply, terms, schedule), counts
