"""The orders of one shard, with the figures behind each."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.forecasting.distribution.demand import Demand
from engine.job import Job
from engine.job.stock import Stock
from engine.panel import Panel
from engine.panel.arrays import Floats, Ints
from engine.supply.holds import HELD, NOT_TONIGHT, reasons_against
from engine.supply.policy import Decision, decide
from engine.supply.position import aligned
from engine.supply.problem import Listings, OrderProblem, read_problem

REASONS = (*NOT_TONIGHT, *HELD, "over_limit")
COLUMNS = {
    "order": pl.Float64,
    "held_back": pl.Float64,
    "reason": pl.String,
    "arrival_date": pl.Date,
    "cover_periods": pl.Int32,
    "on_hand": pl.Float32,
    "on_order": pl.Float32,
    "expected_demand": pl.Float32,
    "projected_stock": pl.Float32,
    "safety_stock": pl.Float32,
    "target_level": pl.Float32,
    "stockout_chance": pl.Float32,
    "expected_cost": pl.Float32,
}


@dataclass(frozen=True)
class Orders:
    frame: pl.DataFrame
    """One row per series, in the panel's order: the keys, then `COLUMNS`."""
    counts: Counter[str]


def plan_orders(
    job: Job,
    panel: Panel,
    demand: Demand,
    inventory: pl.DataFrame | None,
    open_orders: pl.DataFrame | None,
    allowances: pl.DataFrame | None = None,
) -> Orders:
    """`demand` covers at least `periods_needed(job)`. `allowances` come from `engine.supply.limits`."""
    stock = job.stock or Stock()
    problem, counts = read_problem(stock, Listings.of(panel), demand, inventory, open_orders)
    allowed = np.full(len(panel), np.inf)
    if allowances is not None:
        allowed = aligned(allowances, panel.ids, panel.keys)["order"].fill_null(np.inf).to_numpy()

    figures = {name: np.zeros(len(panel)) for name in COLUMNS}
    for rows, decision in decide(problem):
        against = [*reasons_against(stock, problem, panel, rows, decision), allowed[rows] < decision.order]
        reason = np.select(against, list(range(len(REASONS))), np.nan)
        order = np.where(np.any(against[:-1], axis=0), 0, np.minimum(decision.order, allowed[rows]))
        held_back = np.where(reason >= len(NOT_TONIGHT), decision.order - order, 0)
        found = {"order": order, "held_back": held_back, "reason": reason} | _figures(problem, rows, decision, order)
        for name, values in found.items():
            figures[name][rows] = values

    schedule, supply = problem.schedule, problem.supply
    columns = {name: pl.Series(values).fill_nan(None) for name, values in figures.items()} | {
        "arrival_date": panel.timeline.future.gather(schedule.arrival),
        "cover_periods": pl.Series(schedule.cover),
        "on_hand": pl.Series(np.where(supply.unknown, np.nan, supply.on_hand)).fill_nan(None),
        "on_order": pl.Series(supply.receipts.sum(axis=1)),
    }
    columns["reason"] = pl.Series(REASONS).gather(columns["reason"].cast(pl.UInt32))
    keys = {key: panel.ids.get_column(key).cast(pl.String) for key in panel.keys}
    frame = pl.DataFrame(keys | {name: columns[name].cast(kind) for name, kind in COLUMNS.items()})
    held = columns["reason"].filter(columns["held_back"] > 0).value_counts()
    return Orders(frame, counts + Counter({f"orders_held_{name}": count for name, count in held.rows()}))


def placed_orders(stock: Stock, problem: OrderProblem, panel: Panel | None = None) -> Floats:
    """`(series,)`: the orders alone, with no limits. Without a `panel` of past sales, none is held."""
    order = np.zeros(len(problem.demand.mean))
    for rows, decision in decide(problem):
        held = panel is not None and np.any(reasons_against(stock, problem, panel, rows, decision), axis=0)
        order[rows] = np.where(held, 0, decision.order)
    return order * (problem.schedule.may_order & ~problem.schedule.closed)


def _figures(problem: OrderProblem, rows: Ints, decision: Decision, order: Floats) -> dict[str, Floats]:
    cycle, cover = decision.cycle.until_next_order(), decision.cycle.cover
    everyone = np.arange(len(rows))
    unmet = cycle.unmet(everyone, order)[:, 1:]
    left = np.maximum(cycle.balance[:, 1:] + order[:, None] + unmet, 0)
    short = unmet[:, -1] if cycle.lost else unmet.sum(axis=1)
    held = left.sum(axis=1) if decision.costs.carried else left[:, -1]
    target = np.maximum(cycle.projected + decision.ideal, 0)
    return {
        "expected_demand": cycle.demand[:, cover],
        "projected_stock": cycle.projected,
        "safety_stock": target - cycle.demand[:, cover],
        "target_level": target,
        "stockout_chance": np.clip(
            cycle.sells(everyone, order).max(axis=1, where=cycle.checkpoints > 0, initial=0), 0, 1
        ),
        "expected_cost": problem.terms.underage_cost[rows] * short + problem.terms.overage_cost[rows] * held,
    }
