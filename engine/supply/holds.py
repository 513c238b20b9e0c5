"""Why an order is not placed."""

import numpy as np
import polars as pl

from engine.data.ingest.ids import matches
from engine.job.stock import Stock
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, Ints
from engine.supply.flows import running
from engine.supply.policy import Decision
from engine.supply.problem import OrderProblem
from engine.supply.tuning import TUNING

NOT_TONIGHT = ("closed", "not_an_order_day")
HELD = ("missing_from_inventory", "no_unit_cost", "stopped_selling", "far_beyond_past_sales")
"""These orders are worked out, and wait for a person."""


def reasons_against(stock: Stock, problem: OrderProblem, panel: Panel, rows: Ints, decision: Decision) -> list[Flags]:
    """For each of `NOT_TONIGHT` and `HELD`, the rows that it applies to."""
    return [
        problem.schedule.closed[rows],
        ~problem.schedule.may_order[rows],
        problem.supply.unknown[rows] & (stock.missing_inventory == "hold"),
        np.isnan(problem.terms.unit_cost[rows]) & _under_a_budget(stock, panel.ids[rows]),
        _stopped(problem, panel, rows, decision),
        _absurd(problem, panel, rows, decision),
    ]


def _under_a_budget(stock: Stock, ids: pl.DataFrame) -> Flags:
    return np.any([matches(ids, limit.where) for limit in stock.limits if limit.budget is not None], axis=0)


def _stopped(problem: OrderProblem, panel: Panel, rows: Ints, decision: Decision) -> Flags:
    """No sale for a quarter, and a forecast far under the old rate, whose tail a high target would buy."""
    stopped = (decision.order > 0) & (problem.terms.min_display[rows] == 0)
    stopped &= ~(panel.sales[rows, -(panel.timeline.year // 4) :] > 0).any(axis=1)
    sales = panel.sales[rows[stopped]]
    until_last_sale = np.logical_or.accumulate(sales[:, ::-1] > 0, axis=1)[:, ::-1]
    old_rate = np.nansum(sales, axis=1) / np.maximum((until_last_sale & np.isfinite(sales)).sum(axis=1), 1)
    cover = decision.cycle.cover
    stopped[stopped] = decision.cycle.demand[stopped, cover] / cover < old_rate * TUNING.stopped_share
    return stopped


def _absurd(problem: OrderProblem, panel: Panel, rows: Ints, decision: Decision) -> Flags:
    factor, schedule = problem.terms.hold_above[rows], problem.schedule
    # The display and a backlog are facts, not forecasts.
    order = decision.order - problem.terms.min_display[rows] + np.minimum(problem.supply.on_hand[rows], 0)
    periods = (schedule.cover if decision.cycle.lost else schedule.end)[rows]
    absurd = order > factor
    for length in np.unique(periods[absurd]).tolist():
        at = np.flatnonzero(absurd & (periods == length))
        sales = panel.sales[rows[at]]
        large = order[at] > factor[at] * np.fmax.reduce(sales, axis=1, initial=0)
        absurd[at[~large]], at, sales = False, at[large], sales[large]
        # The least that can be bought passes, unless it dwarfs all that was ever sold.
        least = (decision.order <= decision.packs.smallest)[at]
        record = np.where(least, np.nansum(sales, axis=1), 0)
        absurd[at] = order[at] > factor[at] * np.maximum(record, _best_run(sales, length))
    return absurd


def _best_run(sales: Floats, length: int) -> Floats:
    """The most sold in `length` periods, scaled up for a shorter record. Infinite with no record at all."""
    seen = np.isfinite(sales).sum(axis=1)
    totals, span = running(np.nan_to_num(sales)), min(length, sales.shape[1])
    best = np.max(totals[:, span:] - totals[:, :-span], axis=1)
    return np.where(seen > 0, np.maximum(best, 1) * np.maximum(length / np.maximum(seen, 1), 1), np.inf)
