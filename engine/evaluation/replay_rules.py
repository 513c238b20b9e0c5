"""The simple rules that a replay compares with. Each orders up to a level, counting all stock on hand and on order."""

from collections.abc import Callable

import numpy as np
from scipy import special

from engine.panel import Panel
from engine.panel.arrays import Floats
from engine.supply.costs import implied_underage
from engine.supply.flows import running
from engine.supply.packs import Packs
from engine.supply.situation import Situation


def moving_average(panel: Panel) -> tuple[Floats, Floats]:
    """The mean and the standard deviation of recent demand, over the periods in stock."""
    window = panel.timeline.calendar.rule_window
    recent = np.ma.masked_invalid(panel.observed()[:, -window:].astype(float))
    return np.ma.filled(recent.mean(axis=1), 0), np.ma.filled(recent.std(axis=1), 0)


def unit_costs(situation: Situation) -> tuple[Floats, Floats]:
    """Underage and overage. A missing overage cost is 1, and a missing underage cost is what the target implies."""
    terms, promise = situation.terms, _promise(situation)
    overage = np.nan_to_num(terms["overage_cost"], nan=1)
    implied = implied_underage(promise, overage, _periods_held(situation))
    return np.where(np.isnan(terms["underage_cost"]), implied, terms["underage_cost"]), overage


def order_up_to(rule: str, situation: Situation, panel: Panel) -> Floats:
    """Under the same packs, minimums, display and order days as the job's own policy."""
    terms, whole = situation.terms, situation.demand.whole
    position = situation.supply.on_hand + situation.supply.due.sum(axis=1)
    position = position if situation.stock.leftover == "carried" else 0
    wanted = np.maximum(RULES[rule](situation, panel) + terms["min_display"] - position, 0)
    order = Packs.of(terms, whole).above(np.where(whole, np.round(wanted), wanted))
    return np.where(situation.schedule.may_order & ~situation.closed, order, 0)


def _periods_of_cover(situation: Situation, panel: Panel) -> Floats:
    """The moving average, for the periods to be covered and a third more."""
    return moving_average(panel)[0] * _periods_at_risk(situation) * 4 / 3


def _safety_stock(situation: Situation, panel: Panel) -> Floats:
    """The moving average, with z x sigma x the root of the periods to be covered."""
    (mean, deviation), periods, (underage, overage) = (
        moving_average(panel),
        _periods_at_risk(situation),
        unit_costs(situation),
    )
    promise = _promise(situation)
    level = np.where(np.isnan(promise), underage / (underage + overage * _periods_held(situation)), promise)
    return mean * periods + special.ndtri(np.clip(level, 1e-9, 1 - 1e-9)) * deviation * np.sqrt(periods)


def _mean(situation: Situation, panel: Panel) -> Floats:
    """Shelfcast's own mean forecast, with no safety stock."""
    totals, rows, end = running(situation.demand.mean), np.arange(len(panel)), situation.schedule.end
    return totals[rows, end] - totals[rows, end - _periods_at_risk(situation)]


RULES: dict[str, Callable[[Situation, Panel], Floats]] = {
    "periods_of_cover": _periods_of_cover,
    "safety_stock": _safety_stock,
    "mean": _mean,
}


def _promise(situation: Situation) -> Floats:
    return np.fmax(situation.terms["service_level"], situation.terms["fill_rate"])


def _periods_at_risk(situation: Situation) -> Floats:
    return situation.schedule.end if situation.stock.leftover == "carried" else situation.schedule.cover


def _periods_held(situation: Situation) -> Floats | int:
    return situation.schedule.cover if situation.stock.leftover == "carried" else 1
