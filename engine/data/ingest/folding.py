"""Rows folded into periods: sales are summed, and what is known in advance is averaged."""

from dataclasses import dataclass

import numpy as np

from engine.data.ingest.codes import pooled, read_only, stable_order
from engine.data.ingest.copying import AFTER, BEFORE, NO_ROW, copy_sales, copy_values, unsigned
from engine.data.ingest.credits import REACH_DAYS, move_credits
from engine.data.ingest.periods import Periods
from engine.data.ingest.rows import LabelledRows
from engine.panel.arrays import Floats, Ints, kernel

SALES_TALLIES = (
    *("rows_after", "units_after", "empty", "duplicates", "returns"),
    *("returned", "clipped", "estimated", "rows_summed", "rows_before", "units_before", "credits"),
)
_CLASH = np.dtype([("group", np.int64), ("day", np.int64), ("one", np.float32), ("other", np.float32)])
_TINY = np.float32(2.0**-80)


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
    days = np.arange(rows.span[0].min(), rows.span[1].max() + 1) if len(rows.day) else np.zeros(1, np.int64)
    return int(days[0]), np.where(days > last_day, AFTER, np.maximum(periods.of(days), BEFORE)).astype(np.int32)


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
        if copy_sales(labels, bounds, day, target, low, period_of, sales[group], tally):
            continue
        for label in labels:
            for row in range(unsigned(bounds[label]), unsigned(bounds[label + 1])):
                date, units = unsigned(day[row] - low), target[row]
                period = period_of[date]
                if period == AFTER:
                    tally.rows_after += 1
                    tally.units_after += 0 if np.isnan(units) else units
                elif period == BEFORE:
                    tally.rows_before += 1
                    tally.units_before += 0 if np.isnan(units) else units
                elif np.isnan(units):
                    tally.empty += 1
                    if seen[date] < as_empty:
                        seen[date] = as_empty
                        empty[period] += 1
                else:
                    total[unsigned(period)] += units
                    summed += 1
                    if seen[date] == as_known:
                        tally.duplicates += 1
                    else:
                        if seen[date] == as_empty:
                            empty[period] -= 1
                        known[unsigned(period)] += 1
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
        if copy_values(labels, bounds, day, values, low, period_of, folded[group]):
            continue
        for label in labels:
            for row in range(unsigned(bounds[label]), unsigned(bounds[label + 1])):
                date, value = unsigned(day[row] - low), values[row]
                period = period_of[date]
                if period == AFTER or np.isnan(value):
                    continue
                if seen[date] == group + 1:
                    duplicates += day[row] <= checked_until
                    if unique and earlier[date] == value:
                        continue
                    if unique and found.group < 0 and day[row] <= checked_until:
                        found.group, found.day, found.one, found.other = group, day[row], earlier[date], value
                seen[date], earlier[date] = group + 1, value
                if period == BEFORE:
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
