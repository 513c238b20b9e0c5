"""The simple rules that a replay compares with. Each orders up to a level, counting all stock on hand and on order."""

from collections.abc import Callable

import numpy as np
from scipy import special

from engine.panel import Panel
from engine.panel.arrays import Floats
from engine.supply.costs import implied_underage
from engine.supply.flows import running
from engine.supply.packs import Packs
from engine.supply.problem import OrderProblem


def moving_average(panel: Panel) -> tuple[Floats, Floats]:
    """The mean and the standard deviation of recent demand, over the periods in stock."""
    window = panel.timeline.calendar.rule_window
    recent = np.ma.masked_invalid(panel.observed()[:, -window:].astype(float))
    return np.ma.filled(recent.mean(axis=1), 0), np.ma.filled(recent.std(axis=1), 0)


def unit_costs(problem: OrderProblem) -> tuple[Floats, Floats]:
    """Underage and overage. A missing overage cost is 1, and a missing underage cost is what the target implies."""
    terms = problem.terms
    overage = np.nan_to_num(terms.overage_cost, nan=1)
    implied = implied_underage(np.fmax(terms.service_level, terms.fill_rate), overage, _periods_held(problem))
    return np.where(np.isnan(terms.underage_cost), implied, terms.underage_cost), overage


def order_up_to(rule: str, problem: OrderProblem, panel: Panel) -> Floats:
    """Under the same packs, minimums, display and order days as the job's own policy."""
    terms, whole = problem.terms, problem.demand.whole
    position = problem.supply.on_hand + problem.supply.receipts.sum(axis=1)
    position = position if problem.terms.carried else 0
    wanted = np.maximum(RULES[rule](problem, panel) + terms.min_display - position, 0)
    order = Packs.of(terms, whole).above(np.where(whole, np.round(wanted), wanted))
    return np.where(problem.schedule.may_order & ~problem.schedule.closed, order, 0)


def _periods_of_cover(problem: OrderProblem, panel: Panel) -> Floats:
    """The moving average, for the periods to be covered and a third more."""
    return moving_average(panel)[0] * _periods_at_risk(problem) * 4 / 3


def _safety_stock(problem: OrderProblem, panel: Panel) -> Floats:
    """The moving average, with z x sigma x the root of the periods to be covered."""
    (mean, deviation), periods = moving_average(panel), _periods_at_risk(problem)
    underage, overage = unit_costs(problem)
    promise = np.fmax(problem.terms.service_level, problem.terms.fill_rate)
    level = np.where(np.isnan(promise), underage / (underage + overage * _periods_held(problem)), promise)
    return mean * periods + special.ndtri(np.clip(level, 1e-9, 1 - 1e-9)) * deviation * np.sqrt(periods)


def _mean(problem: OrderProblem, panel: Panel) -> Floats:
    """Shelfcast's own mean forecast, with no safety stock."""
    totals, rows, end = running(problem.demand.mean), np.arange(len(panel)), problem.schedule.end
    return totals[rows, end] - totals[rows, end - _periods_at_risk(problem)]


RULES: dict[str, Callable[[OrderProblem, Panel], Floats]] = {
    "periods_of_cover": _periods_of_cover,
    "safety_stock": _safety_stock,
    "mean": _mean,
}


def _periods_at_risk(problem: OrderProblem) -> Floats:
    return problem.schedule.end if problem.terms.carried else problem.schedule.cover


def _periods_held(problem: OrderProblem) -> Floats | int:
    return problem.schedule.cover if problem.terms.carried else 1
