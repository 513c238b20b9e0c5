"""The order policy on each later order day, as a reorder level and a cap on the order."""

from dataclasses import dataclass

import numpy as np

from engine.panel.arrays import Flags, Floats, Ints
from engine.panel.timeline import Timeline
from engine.supply.costs import run_down_factor
from engine.supply.flows import running
from engine.supply.packs import Packs
from engine.supply.plan.kinds import DemandNoise, Kinds
from engine.supply.plan.steady_state import empty_shelf_margins, safety_stocks
from engine.supply.problem import OrderProblem
from engine.supply.rows import stack_rows
from engine.supply.schedule import periods_beyond, plan_schedule
from engine.supply.tuning import TUNING

_AHEAD = int(periods_beyond(np.array(1)))


@dataclass(frozen=True)
class ReorderLevels:
    """Arrays are `(series, periods)`, for an order placed after each period. It is rounded up to whole packs."""

    arrival: Ints
    """The period in which it arrives, or -1 if none can be placed."""
    level: Floats
    """It brings the inventory position up to this."""
    cap: Floats
    """It is at most this, which an empty shelf needs: demand that is lost before the arrival is not bought again."""
    cleared: Flags
    """What is left at the end of the period is discarded."""
    noise: DemandNoise


def reorder_levels(problem: OrderProblem, timeline: Timeline, periods: int) -> ReorderLevels:
    terms, whole, series = problem.terms, problem.demand.whole, len(problem.demand.whole)
    days = 1 if np.isnan(np.fmax(terms.order_days, terms.delivery_days)).all() else 7
    week = [plan_schedule(terms, timeline, later=day) for day in range(days)]
    noise = DemandNoise.of(problem.demand, problem.schedule.end)
    kinds, kind = stack_rows([Kinds(terms, noise, whole, day.arrival, day.cover) for day in week]).rounded().distinct()
    gaps = np.concatenate([day.next_order + 1 for day in week])

    row, period = np.nonzero(_order_days(problem.schedule.next_order, gaps.reshape(days, series), periods))
    kind = kind[(period + 1) % days * series + row]
    arrival, cover = period + 1 + kinds.arrival[kind], kinds.cover[kind]
    mean = _extended(problem, timeline, max(int((arrival + cover).max(initial=0)), periods) + _AHEAD)
    totals = running(mean)
    first, totals = row * totals.shape[1], totals.astype(np.float32).ravel()
    placed, arrived, ended = totals[first + period + 1], totals[first + arrival], totals[first + arrival + cover]

    def rate_from(start: Ints, before: Floats) -> Floats:
        """Up to the end of the cover, or less if demand falls while the safety stock would still be there."""
        span = (arrival + cover - start).astype(np.float32)
        rate = (ended - before) / span
        more = (
            np.minimum(np.float32(TUNING.safety_time) / np.sqrt(rate + np.float32(1e-9)), _AHEAD).astype(np.int32)
            * terms.carried
        )
        return np.minimum(rate, (totals[first + arrival + cover + more] - before) / (span + more.astype(np.float32)))

    level, cap = np.full((2, len(row)), np.inf, np.float32)
    if terms.carried:
        rate = rate_from(period + 1, placed)
        # What expires before the next delivery never counts against an order.
        level = np.where(
            kinds.terms.shelf_life[kind] <= cover, np.inf, ended - placed + safety_stocks(kinds, kind, rate)
        )
    if terms.lost or np.isinf(level).any():
        cap = ended - arrived + empty_shelf_margins(kinds, kind, rate_from(arrival, arrived))
        cap = cap if terms.lost else np.where(np.isinf(level), cap, np.inf)
    if terms.carried and (ending := np.flatnonzero(np.isfinite(problem.schedule.remaining)[row])).size:
        level[ending] = np.minimum(
            level[ending], _until_delisted(problem, mean, noise, row[ending], period[ending] + 1)
        )
        cap[ending] = np.minimum(cap[ending], _until_delisted(problem, mean, noise, row[ending], arrival[ending]))

    cleared = np.zeros((series, mean.shape[1] + problem.schedule.end.max(initial=0) + 1), bool)
    if not terms.carried:
        cleared[row, arrival + cover - 1] = cleared[np.arange(series), problem.schedule.end - 1] = True
        cleared[np.arange(series), problem.schedule.arrival - 1] = True
    dense = np.full((series, periods), -1, np.int16), *np.zeros((2, series, periods), np.float32)
    for table, values in zip(dense, (np.where(ended > arrived, arrival, -1), level, cap), strict=True):
        table.ravel()[row * periods + period] = values
    return ReorderLevels(dense[0], dense[1], dense[2], cleared[:, :periods].copy(), noise)


def _order_days(first: Ints, gaps: Ints, periods: int) -> Flags:
    """`(series, periods)`. `gaps` is `(weekdays, series)`: the wait after an order, from the origin's weekday on."""
    ordering, coming = np.zeros((len(first), periods), bool), first.copy()
    for period in range(periods):
        ordering[:, period] = now = coming == period
        coming += now * gaps[(period + 1) % len(gaps)]
    return ordering


def _extended(problem: OrderProblem, timeline: Timeline, periods: int) -> Floats:
    """Past the forecast, each weekday has the median of its last weeks, so that a last promotion does not go on."""
    mean, week = problem.demand.mean[:, :periods], timeline.calendar.week
    if (missing := periods - mean.shape[1]) == 0:
        return mean
    week = min(week, mean.shape[1])
    weeks = min(mean.shape[1] // week, TUNING.last_weeks)
    usual = np.sort(mean[:, -weeks * week :].reshape(len(mean), weeks, week), axis=1)[:, (weeks - 1) // 2]
    later = usual[:, np.arange(missing) % week] * (
        np.arange(mean.shape[1], periods) < problem.schedule.remaining[:, None]
    )
    return np.hstack([mean, later])


def _until_delisted(problem: OrderProblem, mean: Floats, noise: DemandNoise, row: Ints, start: Ints) -> Floats:
    """What is worth having for the periods from `start` to the delisting, less half a pack."""
    ending, place = np.unique(row, return_inverse=True)
    totals, remaining = running(mean[ending]), problem.schedule.remaining[ending]
    stop = np.minimum(remaining, mean.shape[1]).astype(int)
    demand = totals[np.arange(len(ending)), stop] * remaining / np.maximum(stop, 1)
    demand = np.maximum(demand[place] - totals[place, start], 0)
    rate = demand / np.maximum(remaining[place] - start, 1)
    deviation = np.sqrt(demand * (noise.counting[row] + noise.excess[row] * np.sqrt(rate)))
    packs = Packs.of(problem.terms, problem.demand.whole)
    return demand + run_down_factor(problem.terms)[row] * deviation - packs.smallest[row] / 2
