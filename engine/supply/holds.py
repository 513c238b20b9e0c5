"""Why an order is not placed."""

import numpy as np
import polars as pl

from engine.data.ingest.ids import matches
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, Ints
from engine.supply.flows import running
from engine.supply.policy import Decision
from engine.supply.situation import Situation

NOT_DUE = ("closed", "not_an_order_day")
HELD = ("missing_from_inventory", "no_unit_cost", "stopped_selling", "far_beyond_past_sales")
"""These orders are worked out, and wait for a person."""


def reasons_against(situation: Situation, panel: Panel, rows: Ints, decision: Decision) -> list[Flags]:
    """For each of `NOT_DUE` and `HELD`, the rows that it applies to."""
    return [
        situation.closed[rows],
        ~situation.schedule.may_order[rows],
        situation.supply.unknown[rows] & (situation.stock.missing_inventory == "hold"),
        np.isnan(situation.terms["unit_cost"][rows]) & _under_a_budget(situation, panel.ids[rows]),
        _stopped(situation, panel, rows, decision),
        _absurd(situation, panel, rows, decision),
    ]


def _under_a_budget(situation: Situation, ids: pl.DataFrame) -> Flags:
    return np.any([matches(ids, limit.where) for limit in situation.stock.limits if limit.budget is not None], axis=0)


def _stopped(situation: Situation, panel: Panel, rows: Ints, decision: Decision) -> Flags:
    """No sale for a quarter, and a forecast under a twentieth of the old rate, whose tail a high target would buy."""
    stopped = (decision.order > 0) & (situation.terms["min_display"][rows] == 0)
    stopped &= ~(panel.sales[rows, -(panel.timeline.year // 4) :] > 0).any(axis=1)
    sales = panel.sales[rows[stopped]]
    until_last_sale = np.logical_or.accumulate(sales[:, ::-1] > 0, axis=1)[:, ::-1]
    old_rate = np.nansum(sales, axis=1) / np.maximum((until_last_sale & np.isfinite(sales)).sum(axis=1), 1)
    cover = decision.outlook.cover
    stopped[stopped] = decision.outlook.demand[stopped, cover] / cover < old_rate / 20
    return stopped


def _absurd(situation: Situation, panel: Panel, rows: Ints, decision: Decision) -> Flags:
    factor, schedule = situation.terms["hold_above"][rows], situation.schedule
    # The display and a backlog are facts, not forecasts.
    order = decision.order - situation.terms["min_display"][rows] + np.minimum(situation.supply.on_hand[rows], 0)
    periods = (schedule.cover if decision.outlook.lost else schedule.end)[rows]
    absurd = order > factor
    for length in np.unique(periods[absurd]).tolist():
        at = np.flatnonzero(absurd & (periods == length))
        sales = panel.sales[rows[at]]
        doubtful = order[at] > factor[at] * np.fmax.reduce(sales, axis=1, initial=0)
        absurd[at[~doubtful]], at, sales = False, at[doubtful], sales[doubtful]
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
