"""What the order policy does under steady demand, as two numbers that a simulation can apply quickly.

The policy is asked on a grid of demand rates. Series with like terms and like noise share its answers.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from engine.forecasting.distribution.demand import Demand
from engine.forecasting.distribution.search import first_crossing
from engine.panel.arrays import Floats, Ints
from engine.supply.packs import Packs
from engine.supply.plan.kinds import Kinds
from engine.supply.policy import decide
from engine.supply.position import InventoryPosition
from engine.supply.problem import OrderProblem
from engine.supply.rows import take_rows
from engine.supply.schedule import Schedule, periods_beyond
from engine.supply.tuning import TUNING


def safety_stocks(kinds: Kinds, kind: Ints, rate: Floats) -> Floats:
    """For some cases, each of one `kind`: the inventory position below which the policy orders, less mean demand."""
    return _interpolate(kinds, kind, rate, _safety_stock)


def empty_shelf_margins(kinds: Kinds, kind: Ints, rate: Floats) -> Floats:
    """Likewise, the order for a shelf that is empty at the arrival, less half a pack and the cover's mean demand."""
    return _interpolate(kinds, kind, rate, _empty_shelf_margin)


def _interpolate(kinds: Kinds, kind: Ints, rate: Floats, answer: Callable[[Kinds, Floats], Floats]) -> Floats:
    place = np.log(np.maximum(rate, np.float32(TUNING.least_rate)) / np.float32(TUNING.least_rate)) / np.float32(
        np.log(TUNING.rate_grid)
    )
    below = place.astype(np.int32)
    width = int(below.max(initial=0)) + 2
    cell, table = kind * width + below, np.zeros(len(kinds.cover) * width, np.float32)
    table[cell] = 1
    cells = np.flatnonzero(table + np.roll(table, 1))
    for some in np.array_split(cells, 1 + len(cells) // TUNING.block_series):
        table[some] = answer(take_rows(kinds, some // width), TUNING.least_rate * TUNING.rate_grid ** (some % width))
    low = table[cell]
    return low + (place - below) * (table[cell + 1] - low)


def _safety_stock(kinds: Kinds, rate: Floats) -> Floats:
    """With backorders and small packs the policy orders up to a level, which it tells. The rest are searched."""
    periods, step = kinds.arrival + kinds.cover, Packs.of(kinds.terms, kinds.whole).step
    deviation = np.sqrt(kinds.noise.variance(rate[:, None])[:, 0] * periods)
    plain = (step <= 2 * deviation) & np.isnan(kinds.terms.shelf_life) & (not kinds.terms.lost)
    safety, rows = np.empty(len(rate)), np.flatnonzero(plain)
    above = _orders(_steady_problem(take_rows(kinds, rows), rate[rows]))[1] - (rate * periods)[rows]
    safety[rows] = above - np.maximum(np.minimum(step[rows] / 2, above), kinds.whole[rows] / 2)
    rows = np.flatnonzero(~plain)
    safety[rows] = _searched_safety_stock(take_rows(kinds, rows), rate[rows], deviation[rows]) if len(rows) else 0
    return safety


def _searched_safety_stock(kinds: Kinds, rate: Floats, deviation: Floats) -> Floats:
    """Under lost sales, a unit less in stock adds less than a unit to the order.

    So the level is read where the policy usually works: at the position at which it orders about one cover's demand,
    with earlier orders like it on their way.
    """
    problem, periods, packs = (
        _steady_problem(kinds, rate),
        kinds.arrival + kinds.cover,
        Packs.of(kinds.terms, kinds.whole),
    )
    unit = np.maximum(deviation / 4, 1e-3 * rate)
    unit = np.where(kinds.whole, np.maximum(np.round(unit), 1), unit)
    later = np.maximum(kinds.arrival[:, None] - 1 - np.arange(problem.supply.receipts.shape[1]), 0)
    pipeline = Packs(packs.step, packs.step).below(later.T // kinds.cover * kinds.cover * rate).T
    # A position is spread evenly over the lead time if it is too low for that pipeline, or would expire on the shelf.
    pipeline[kinds.terms.shelf_life <= kinds.arrival] = np.inf
    arrived, most = 1 - later / np.maximum(kinds.arrival, 1)[:, None], rate * kinds.cover * TUNING.usual_order
    guess = (rate * periods - packs.below(most) + 1.3 * deviation + kinds.terms.min_display) / unit

    def usual(rows: Ints, position: Floats) -> Floats:
        earlier = position / np.maximum(kinds.arrival / kinds.cover, 1)[rows]
        return take_rows(packs, rows).below(np.minimum(most[rows], earlier))

    def wanted(rows: Ints, units: Floats) -> Floats:
        position = units * unit[rows]
        supplied = np.maximum(position[:, None] - pipeline[rows], position[:, None] * arrived[rows])
        supply = InventoryPosition.of(np.zeros(len(rows)), np.diff(supplied, prepend=0))
        (order, ideal), goal = _orders(replace(take_rows(problem, rows), supply=supply)), usual(rows, position)
        gap = (ideal - goal - packs.step[rows] / 2) / unit[rows]
        more = (order > goal + 1e-9) & (units < 10 * guess[rows] + 100)
        return np.where(more, np.maximum(gap, 0.5), np.minimum(gap, -0.5))

    enough = first_crossing(wanted, guess, np.where(deviation > 2 * unit, 2, 1), np.ones(len(rate), bool))
    return (enough - 0.5) * unit + usual(np.arange(len(rate)), enough * unit) - rate * periods


def _empty_shelf_margin(kinds: Kinds, rate: Floats) -> Floats:
    order, _ = _orders(_steady_problem(kinds, rate))
    return order - Packs.of(kinds.terms, kinds.whole).step / 2 - rate * kinds.cover


def _steady_problem(kinds: Kinds, rate: Floats) -> OrderProblem:
    periods, zeros = (
        int((kinds.arrival + kinds.cover + periods_beyond(kinds.cover)).max(initial=1)),
        np.zeros(len(rate)),
    )
    mean, variance = (
        np.broadcast_to(moment, (len(rate), periods)) for moment in (rate[:, None], kinds.noise.variance(rate[:, None]))
    )
    schedule = Schedule(zeros == 0, kinds.arrival, kinds.cover, zeros != 0, zeros + np.inf, kinds.cover - 1)
    supply = InventoryPosition.of(zeros, np.zeros((len(rate), periods + 1)))
    return OrderProblem(Demand(mean, variance, zeros, kinds.whole), supply, kinds.terms, schedule)


def _orders(problem: OrderProblem) -> tuple[Floats, Floats]:
    """In packs, and before them."""
    order, ideal = np.zeros((2, len(problem.schedule.cover)))
    for rows, decision in decide(problem):
        order[rows], ideal[rows] = decision.order, decision.ideal
    return order, ideal
