"""The simple rules that a replay compares with. Each orders up to a level, counting all stock on hand and on order."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from engine.panel.arrays import Floats
from engine.supply.costs import implied_underage
from engine.supply.figures import OrderFigures
from engine.supply.flows import running
from engine.supply.limits import Bids, Claims
from engine.supply.lines import Lines
from engine.supply.network.warehouses import share_out
from engine.supply.packs import Packs
from engine.supply.part import Partition
from engine.supply.problem import OrderProblem
from engine.supply.reasons import CODES
from engine.supply.rows import take_rows

RULES = ("periods_of_cover", "safety_stock", "mean")


@dataclass(frozen=True)
class RuleTuning:
    """The settings that are tried, from lean to generous."""

    usual_cover: float = 4 / 3
    """Buyers commonly add a third."""
    covers: tuple[float, ...] = (0.7, 1, 1.25, 1.55, 2, 2.7, 4)
    factors: tuple[float, ...] = (-0.3, 0.4, 1, 1.6, 2.3, 3.2, 4.5)
    warehouse_factors: tuple[float, ...] = (-0.3, 0.4, 1.1, 2, 3.2)


TUNING = RuleTuning()


def unit_costs(problem: OrderProblem) -> tuple[Floats, Floats]:
    """Underage and overage. A missing overage cost is 1, and a missing underage cost is what the target implies."""
    terms = problem.terms
    overage = np.nan_to_num(terms.overage_cost, nan=1)
    implied = implied_underage(np.fmax(terms.service_level, terms.fill_rate), overage, _periods_held(problem))
    return np.where(np.isnan(terms.underage_cost), implied, terms.underage_cost), overage


def rule_level(rule: str, setting: float | None, problem: OrderProblem, mean: Floats, deviation: Floats) -> Floats:
    """`mean` and `deviation` are those of recent demand. With no `setting`, the rule has its usual one."""
    end = problem.schedule.end
    periods = end if problem.terms.carried else problem.schedule.cover
    if rule == "mean":
        totals, rows = running(problem.demand.mean), np.arange(len(end))
        return totals[rows, end] - totals[rows, end - periods]
    if rule == "periods_of_cover":
        return mean * periods * (setting or TUNING.usual_cover)
    (underage, overage), promise = unit_costs(problem), np.fmax(problem.terms.service_level, problem.terms.fill_rate)
    level = np.where(np.isnan(promise), underage / (underage + overage * _periods_held(problem)), promise)
    factor = special.ndtri(np.clip(level, 1e-9, 1 - 1e-9)) if setting is None else setting
    return mean * periods + factor * deviation * np.sqrt(periods)


def order_up_to(lines: Lines, level: Floats) -> Lines:
    """Under the same packs, minimums, display and order days as the job's own policy."""
    problem, schedule = lines.problem, lines.problem.schedule
    terms, whole = problem.terms, problem.demand.whole
    position = (problem.supply.on_hand + problem.supply.receipts.sum(axis=1)) * terms.carried
    wanted = np.maximum(level + terms.min_display - position, 0)
    tonight = schedule.may_order & ~schedule.closed & (schedule.arrival < schedule.remaining)
    order = Packs.of(terms, whole).above(np.where(whole, np.round(wanted), wanted)) * tonight
    figures = replace(OrderFigures.empty(len(lines)), projected_stock=position, target_level=level, most=order + np.inf)
    return replace(
        lines, wanted=order, order=order, reason=np.where(tonight, 0, CODES["not_an_order_day"]), figures=figures
    )


def from_own_shipments(part: Partition, shipments: list[Floats], factor: float | None) -> Partition:
    """Each warehouse gives fair shares, and orders up to a moving average of its shipments with safety stock.

    What it could not send counts against its stock. `shipments` is `(warehouses, recent periods)` for each tier.
    """
    for height, recent in enumerate(shipments, start=1):
        asked = part.total(part.gather("order"), height)
        part, lines = share_out(part, height, fair_bids), part.tiers[height]
        sent = part.total(part.gather("order"), height)
        recent, own = np.column_stack([recent[:, 1:], sent]), lines.problem
        mean, deviation, shape = recent.mean(axis=1), recent.std(axis=1), own.demand.mean.shape
        demand = replace(
            own.demand,
            mean=np.broadcast_to(mean[:, None], shape),
            variance=np.broadcast_to(deviation[:, None] ** 2, shape),
        )
        own = replace(own, demand=demand, supply=replace(own.supply, on_hand=own.supply.on_hand - asked))
        part = part.with_tier(
            height, order_up_to(replace(lines, problem=own), rule_level("safety_stock", factor, own, mean, deviation))
        )
    return part


def fair_bids(lines: Lines, claims: Claims) -> Bids:
    """Every line gets a tenth of its order before any gets two tenths."""
    rows = np.flatnonzero((lines.order > 0) & (claims.weight > 0).any(axis=1))
    packs = take_rows(Packs.of(lines.problem.terms, lines.problem.demand.whole), rows)
    sizes = packs.nearest(np.outer(np.linspace(0, 1, 11), lines.order[rows])).T
    sizes[:, -1] = lines.order[rows]
    return Bids(lines.key[rows], take_rows(claims, rows), sizes, np.zeros_like(sizes[:, 1:], np.float32), packs)


def _periods_held(problem: OrderProblem) -> Floats | int:
    return problem.schedule.cover if problem.terms.carried else 1
