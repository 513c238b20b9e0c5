"""Orders that the series' own past sales speak against. Each gets its ordinary order where one is known."""

from dataclasses import replace

import numpy as np

from engine.data.ingest.ids import matches
from engine.job.stock import Stock
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, Ints
from engine.supply.flows import running
from engine.supply.lines import Lines, decide_lines
from engine.supply.packs import Packs
from engine.supply.reasons import CODES
from engine.supply.rows import take_rows, with_rows
from engine.supply.tuning import TUNING


def check_records(stock: Stock, lines: Lines) -> Lines:
    """The holds and flags that need no history."""
    supply, budgets = lines.problem.supply, [limit for limit in stock.limits if limit.budget is not None]
    lines = hold(lines, supply.unknown & (stock.missing_inventory == "hold"), "missing_from_inventory")
    budgeted = np.any([matches(lines.ids, limit.where) for limit in budgets], axis=0)
    lines = hold(lines, np.isnan(lines.problem.terms.unit_cost) & budgeted, "no_unit_cost")
    return replace(lines, reason=np.where((supply.fault > 0) & ~lines.fixed, supply.fault, lines.reason))


def check_against_sales(lines: Lines, panel: Panel) -> Lines:
    lines = hold(lines, _stopped(lines, panel), "stopped_selling")
    absurd = _absurd(lines, panel, lines.order)
    if absurd.any():
        usual = with_rows(lines.order, absurd, _usual_order(lines, panel, np.flatnonzero(absurd)))
        usual = np.minimum(usual, lines.order) * ~_absurd(lines, panel, usual * absurd)
        lines = hold(lines, absurd, "far_beyond_past_sales", usual)
    mistyped = _implausible_stock(lines, panel)
    sales = Packs.of(lines.problem.terms, lines.problem.demand.whole).nearest(lines.figures.expected_demand)
    return hold(lines, mistyped, "implausible_stock", sales)


def hold(lines: Lines, flags: Flags, reason: str, order: Floats | float = 0) -> Lines:
    flags = flags & ~lines.fixed
    order = np.where(flags, order, lines.order)
    return replace(lines, order=order, reason=np.where(flags, CODES[reason], lines.reason))


def _stopped(lines: Lines, panel: Panel) -> Flags:
    """No sale for a quarter, and a forecast far under the old rate, whose tail a high target would buy."""
    stopped = (lines.order > 0) & (lines.problem.terms.min_display == 0)
    stopped[stopped] = ~(panel.sales[stopped, -(panel.timeline.year // 4) :] > 0).any(axis=1)
    sales = panel.sales[stopped]
    until_last_sale = np.logical_or.accumulate(sales[:, ::-1] > 0, axis=1)[:, ::-1]
    old_rate = np.nansum(sales, axis=1) / np.maximum((until_last_sale & np.isfinite(sales)).sum(axis=1), 1)
    rate = lines.figures.expected_demand / lines.problem.schedule.cover
    stopped[stopped] = rate[stopped] < old_rate * TUNING.stopped_share
    return stopped


def _absurd(lines: Lines, panel: Panel, order: Floats) -> Flags:
    terms, schedule = lines.problem.terms, lines.problem.schedule
    least = order <= Packs.of(terms, lines.problem.demand.whole).smallest
    # The display and a backlog are facts, not forecasts.
    ratio = (order - terms.min_display + np.minimum(lines.problem.supply.on_hand, 0)) / terms.hold_above
    periods, absurd = schedule.cover if terms.lost else schedule.end, ratio > 1
    absurd[absurd] = ratio[absurd] > np.fmax.reduce(panel.sales[absurd], axis=1, initial=0)
    for length in np.unique(periods[absurd]).tolist():
        at = np.flatnonzero(absurd & (periods == length))
        # The least that can be bought passes, unless it dwarfs all that was ever sold.
        record = np.where(least[at], np.nansum(panel.sales[at], axis=1), 0)
        absurd[at] = ratio[at] > np.maximum(record, _best_run(panel.sales[at], length))
    return absurd


def _best_run(sales: Floats, length: int) -> Floats:
    """The most sold in `length` periods, scaled up for a shorter record. Infinite with no record at all."""
    seen = np.isfinite(sales).sum(axis=1)
    totals, span = running(np.nan_to_num(sales)), min(length, sales.shape[1])
    best = np.max(totals[:, span:] - totals[:, :-span], axis=1)
    return np.where(seen > 0, np.maximum(best, 1) * np.maximum(length / np.maximum(seen, 1), 1), np.inf)


def _usual_order(lines: Lines, panel: Panel, rows: Ints) -> Floats:
    """What the policy orders if demand goes on as it has lately."""
    problem, (mean, deviation) = take_rows(lines.problem, rows), moving_average(panel.take(rows))
    selling = problem.demand.mean > 0
    demand = replace(problem.demand, mean=mean[:, None] * selling, variance=deviation[:, None] ** 2 * selling)
    return decide_lines(lines.ids[rows], lines.key[rows], replace(problem, demand=demand)).order


def moving_average(panel: Panel) -> tuple[Floats, Floats]:
    """The mean and the standard deviation of recent demand, over the periods in stock."""
    recent = np.ma.masked_invalid(panel.observed()[:, -panel.timeline.calendar.rule_window :].astype(float))
    return np.ma.filled(recent.mean(axis=1), 0), np.ma.filled(recent.std(axis=1), 0)


def _implausible_stock(lines: Lines, panel: Panel) -> Flags:
    """A huge figure, and far more than both the series' sales and its terms could account for."""
    problem, factor = lines.problem, lines.problem.terms.hold_above
    on_hand, terms = problem.supply.on_hand / factor, problem.terms
    rate = lines.figures.expected_demand / problem.schedule.cover
    needed = np.fmax.reduce([rate * problem.schedule.end, terms.min_display, terms.min_order, terms.pack_size])
    huge = (on_hand > np.maximum(needed, TUNING.large_stock)) & (rate > 0)
    span = panel.timeline.calendar.periods(TUNING.large_stock_days)
    past = np.ma.filled(np.ma.masked_invalid(panel.sales[huge, -panel.timeline.year :]).mean(axis=1), np.inf)
    huge[huge] = on_hand[huge] > np.maximum(past, rate[huge]) * span
    return huge
