"""Rows folded into periods: sales are summed, and what is known in advance is averaged."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.data.ingest.codes import pooled, read_only, stable_order
from engine.data.ingest.credits import REACH_DAYS, move_credits
from engine.data.ingest.periods import Periods
from engine.data.ingest.rows import LabelledRows
from engine.panel.arrays import Floats, Ints, kernel

NO_ROW = -1.0
"""In summed sales, where NaN is a row with an empty target."""
SALES_TALLIES = (
    *("rows_after", "units_after", "empty", "duplicates", "returns"),
    *("returned", "clipped", "estimated", "rows_summed", "rows_before", "units_before", "credits"),
)
_CLASH = np.dtype([("group", np.int64), ("day", np.int64), ("one", np.float32), ("other", np.float32)])
_BEFORE, _AFTER = -1, -2
_SHORTEST_RUN = 48
_TINY = np.float32(2.0**-80)
_index = np.uint32
"""Numba tests a signed index for counting from the end, on every use."""


@dataclass(frozen=True)
class Walk:
    """A way through a table's rows, a group of labels at a time."""

    rows: LabelledRows
    order: Ints
    """`(labels,)`, sorted by group."""
    edges: Ints
    """`(groups + 1,)`: each group's place in `order`."""
    unique: bool
    """A group has one value a date, as in a side table. Sales may have many rows."""

    @classmethod
    def of(cls, rows: LabelledRows, group_of_label: Ints, groups: int, unique: bool) -> "Walk":
        return cls(rows, *stable_order(group_of_label, groups), unique)


@dataclass(frozen=True)
class Folded:
    values: Floats
    """`(groups, periods)` float32, NaN where no row has a value."""
    before: Floats
    """`(groups,)`: the latest value dated before the first period."""
    duplicates: int
    """Rows that repeat a group and a date."""
    clash: np.void | None
    """A `group` and a `day` with two different values, `one` and `other`."""


def sum_sales(walk: Walk, target: Floats, periods: Periods) -> tuple[Floats, dict[str, Floats]]:
    """`(groups, history)` float32, and each of `SALES_TALLIES` by group."""
    groups, rows = len(walk.edges) - 1, walk.rows
    low, period = _period_by_day(rows, periods, periods.as_of)
    sales = pooled((groups, periods.timeline.history), np.float32)
    tallies = np.zeros(groups, [(name, float) for name in SALES_TALLIES])
    target, reach = read_only(target, np.float32), periods.timeline.calendar.periods(REACH_DAYS)
    _sum_sales(walk.edges, walk.order, rows.bounds, rows.day, target, low, period, reach, sales, tallies)
    return sales, {name: tallies[name] for name in SALES_TALLIES}


def fold(
    walk: Walk, values: Floats, periods: Periods, last_day: int, highest: bool, weights: Floats | None = None
) -> Folded:
    """The mean, or the highest value, of each period up to `last_day`. `weights` count up to the as-of date only.

    Duplicates and clashes are looked for up to the end of the horizon.
    """
    groups, rows = len(walk.edges) - 1, walk.rows
    low, period = _period_by_day(rows, periods, last_day)
    folded = pooled((groups, int(periods.of(np.array(last_day))) + 1), np.float32)
    before, clash = np.full(groups, np.nan, np.float32), np.full(1, -1, _CLASH)
    weighted_until = low - 1 if weights is None else periods.as_of
    values, weights = read_only(values, np.float32), read_only(values if weights is None else weights, np.float32)
    duplicates = _fold(
        walk.edges, walk.order, rows.bounds, rows.day, values, weights, weighted_until,
        periods.last_day(periods.timeline), low, period, highest, walk.unique, folded, before, clash,
    )  # fmt: skip
    return Folded(folded, before, duplicates, clash[0] if clash[0]["group"] >= 0 else None)


def _period_by_day(rows: LabelledRows, periods: Periods, last_day: int) -> tuple[int, Ints]:
    """The rows' earliest day, and the period of each day from then on."""
    days = np.arange(rows.day.min(), rows.day.max() + 1) if len(rows.day) else np.zeros(1, np.int64)
    return int(days[0]), np.where(days > last_day, _AFTER, np.maximum(periods.of(days), _BEFORE)).astype(np.int32)


@kernel
def _copy_run(day: Ints, values: Floats, low: int, period_of: Ints, into: Floats, blank: float, least: float) -> int:
    """Copy the rows that fill one period after another, in loops that vectorise. Gives their number.

    `into` must be `blank` there, and no value below `least`. NaN is blank too, and below every number.
    """
    first = period_of[day[0] - low]
    count = min(len(day), len(into) - first)
    if first < 0 or count < _SHORTEST_RUN or period_of[day[count - 1] - low] != first + count - 1:
        return 0
    own, step, faults = into[first : first + count], day[1] - day[0], 0
    start, floor, none = day[0], np.float32(least), np.float32(blank)
    for row in range(count):
        taken = (own[row] != none) & ~np.isnan(own[row])
        faults += taken | (np.int32(day[row] - start) != np.int32(step * row)) | ~(values[row] >= floor)
    if faults or step not in (1, 7):
        return 0
    for row in range(count):
        own[row] = values[row]
    return count


@kernel
def _copy_sales(
    labels: Ints, bounds: Ints, day: Ints, target: Floats, low: int, period_of: Ints, sales: Floats, tally: Any
) -> bool:
    """The quick way, for a series with at most one row a period and no return or empty row. False if it is not one."""
    sales[:], copied = NO_ROW, 0
    rows_after = units_after = rows_before = units_before = 0.0
    for label in labels:
        first, stop = bounds[label], bounds[label + 1]
        run = 0
        if stop - first >= _SHORTEST_RUN:
            run = _copy_run(day[first:stop], target[first:stop], low, period_of, sales, NO_ROW, 0.0)
        copied += run
        for row in range(_index(first + run), _index(stop)):
            period, units = period_of[_index(day[row] - low)], target[row]
            if period >= 0:
                if not (units >= 0 and sales[_index(period)] == NO_ROW):
                    return False
                sales[_index(period)], copied = units, copied + 1
            elif period == _AFTER:
                rows_after, units_after = rows_after + 1, units_after + (0 if np.isnan(units) else units)
            else:
                rows_before, units_before = rows_before + 1, units_before + (0 if np.isnan(units) else units)
    tally.rows_summed, tally.rows_after, tally.units_after = copied, rows_after, units_after
    tally.rows_before, tally.units_before = rows_before, units_before
    return True


@kernel
def _copy_values(
    labels: Ints, bounds: Ints, day: Ints, values: Floats, low: int, period_of: Ints, folded: Floats
) -> bool:
    """The same, for a group with at most one value a period and none before the first."""
    folded[:] = np.nan
    for label in labels:
        first, stop = bounds[label], bounds[label + 1]
        run = 0
        if stop - first >= _SHORTEST_RUN:
            run = _copy_run(day[first:stop], values[first:stop], low, period_of, folded, np.nan, -np.inf)
        for row in range(_index(first + run), _index(stop)):
            period = period_of[_index(day[row] - low)]
            if period >= 0 and np.isnan(folded[_index(period)]):
                folded[_index(period)] = values[row]
            elif period != _AFTER:
                return False
    return True


@kernel
def _sum_sales(
    edges: Ints, order: Ints, bounds: Ints, day: Ints, target: Floats,
    low: int, period_of: Ints, reach: int, sales: Floats, tallies: Floats,
) -> None:  # fmt: skip
    history = sales.shape[1]
    total, known, empty = np.zeros(history), np.zeros(history, np.int32), np.zeros(history, np.int32)
    credit = np.zeros(history)
    # Stamped with the group's own marks, so that it needs no clearing between groups.
    seen = np.zeros(len(period_of), np.int32)
    for group in range(len(sales)):
        as_empty, as_known, tally, summed = 2 * group + 1, 2 * group + 2, tallies[group], 0
        labels = order[edges[group] : edges[group + 1]]
        if _copy_sales(labels, bounds, day, target, low, period_of, sales[group], tally):
            continue
        for label in labels:
            for row in range(_index(bounds[label]), _index(bounds[label + 1])):
                date, units = _index(day[row] - low), target[row]
                period = period_of[date]
                if period == _AFTER:
                    tally.rows_after += 1
                    tally.units_after += 0 if np.isnan(units) else units
                elif period == _BEFORE:
                    tally.rows_before += 1
                    tally.units_before += 0 if np.isnan(units) else units
                elif np.isnan(units):
                    tally.empty += 1
                    if seen[date] < as_empty:
                        seen[date] = as_empty
                        empty[period] += 1
                else:
                    total[_index(period)] += units
                    summed += 1
                    if seen[date] == as_known:
                        tally.duplicates += 1
                    else:
                        if seen[date] == as_empty:
                            empty[period] -= 1
                        known[_index(period)] += 1
                        seen[date] = as_known
                    if units < 0:
                        tally.returns += 1
                        tally.returned -= units
                        credit[period] -= units
        tally.rows_summed = summed
        if tally.returns:
            tally.credits = move_credits(total, credit, known, reach)
            credit[:] = 0
        for period in range(history):
            net = total[period]
            if not known[period]:
                net = np.nan if empty[period] else NO_ROW
            elif net < 0:
                tally.clipped -= net
                net = 0
            elif empty[period]:
                # An unobserved day is not a zero: it counts as the period's other days do.
                added = net * empty[period] / known[period]
                added = np.rint(added) if net == np.rint(net) else added
                tally.estimated += added
                net += added
            sales[group, period] = net
            total[period], known[period], empty[period] = 0, 0, 0


@kernel
def _fold(
    edges: Ints, order: Ints, bounds: Ints, day: Ints, values: Floats, weights: Floats, weighted_until: int,
    checked_until: int, low: int, period_of: Ints, highest: bool, unique: bool,
    folded: Floats, before: Floats, clash: Floats,
) -> int:  # fmt: skip
    total, mass = np.zeros(folded.shape[1]), np.zeros(folded.shape[1])
    seen, earlier = np.zeros(len(period_of), np.int32), np.zeros(len(period_of), np.float32)
    duplicates, found = 0, clash[0]
    for group in range(len(folded)):
        labels, latest = order[edges[group] : edges[group + 1]], -1
        if _copy_values(labels, bounds, day, values, low, period_of, folded[group]):
            continue
        for label in labels:
            for row in range(_index(bounds[label]), _index(bounds[label + 1])):
                date, value = _index(day[row] - low), values[row]
                period = period_of[date]
                if period == _AFTER or np.isnan(value):
                    continue
                if seen[date] == group + 1:
                    duplicates += day[row] <= checked_until
                    if unique and earlier[date] == value:
                        continue
                    if unique and found.group < 0 and day[row] <= checked_until:
                        found.group, found.day, found.one, found.other = group, day[row], earlier[date], value
                seen[date], earlier[date] = group + 1, value
                if period == _BEFORE:
                    if date > latest:
                        latest, before[group] = int(date), value
                elif highest:
                    total[period], mass[period] = max(total[period], value), 1
                else:
                    # Rows that sold nothing decide the mean only where no row sold anything.
                    weight = weights[row] if (day[row] <= weighted_until) & (weights[row] > 0) else _TINY
                    total[period] += np.float64(weight) * value
                    mass[period] += weight
        for period in range(folded.shape[1]):
            folded[group, period] = total[period] / mass[period] if mass[period] else np.nan
            total[period], mass[period] = 0, 0
    return duplicates
