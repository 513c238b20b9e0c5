"""The price, the drivers and `in_stock` of a shard's series, from whichever tables have them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest.codes import pooled, read_only
from engine.data.ingest.drivers import DriverType
from engine.data.ingest.findings import Findings
from engine.data.ingest.folding import Folded, fold
from engine.data.ingest.ids import describe
from engine.data.ingest.periods import Periods, date_of, day_number
from engine.data.ingest.prices import Prices, complete_prices
from engine.data.ingest.promotions import ShardPlan
from engine.data.ingest.series import ShardTable
from engine.job.data import Data
from engine.panel.arrays import Flags, Floats, Ints, kernel


@dataclass(frozen=True)
class KnownAhead:
    """Arrays cover the extended timeline. What is missing or repeated is counted only up to the horizon."""

    tables: Sequence[ShardTable]
    plans: Sequence[ShardPlan]
    """They overrule the tables and earlier plans, except where the sales say what happened."""
    ids: pl.DataFrame
    sales: Floats
    no_row: Flags
    """`(series, history)`: on sale, with no row, and so taken to have sold nothing. Empty if it is not needed."""
    start: Ints
    closed: Flags | None
    data: Data
    periods: Periods
    findings: Findings
    tallies: Counter[str]

    def price(self, name: str) -> Prices:
        given, before, of_sales = self._overlaid(name, self._last_day)
        given, before = np.array(self._per_series(given)), np.array(self._per_series(before))
        timeline = self.periods.timeline
        self.tallies["future_prices"] += int(np.count_nonzero(~np.isnan(given[:, timeline.history : timeline.periods])))
        sold = None if of_sales is None else ~np.isnan(of_sales)
        prices = complete_prices(given, before, sold, self.plans, self.sales, self.start, self.closed, timeline)
        for finding, counts in prices.findings.items():
            self.findings.add_series(finding, counts, self._keys)
        return prices

    def uplift(self) -> Floats | None:
        """`(series, periods)`"""
        stated = [uplift for plan in reversed(self.plans) if (uplift := plan.uplift()) is not None]
        return _first_known(stated) if stated else None

    def in_stock(self, name: str) -> Floats:
        """`(series, history)`"""
        share, _, of_sales = self._overlaid(name, self.periods.as_of)
        planned = [plan.driver(name, None, is_switch=False)[:, : share.shape[1]] for plan in self._planning(name)]
        share = self._per_series(_with_plans(share, planned, of_sales))
        self.findings.add_series("missing_in_stock_values", self._count(share, 0, share.shape[1]), self._keys)
        return _filled(share, 1)

    def driver(self, name: str, type_: DriverType) -> Floats:
        """`(series or 1, periods)`"""
        timeline = self.periods.timeline
        values, _, of_sales = self._overlaid(name, self._last_day, type_)
        codes = {label: code + 1 for code, label in enumerate(type_.categories)} or None
        planned = [plan.driver(name, codes, type_.kind != "number") for plan in self._planning(name)]
        values = _with_plans(values, [cells[:1] for cells in planned] if type_.is_event else planned, of_sales)
        if of_sales is not None and self.no_row.any():
            values = self._between_sales(name, np.array(values), of_sales, planned)
        where = f' in "{name}"'
        # A list of events names only the dates that have one, so it misses nothing. Nor does a plan of promotions.
        by_series = [table.layout.role for table in self._having(name) if table.layout.on]
        if type_.kind == "number" or by_series:
            missing = self._count(values, 0, timeline.history)
            self.findings.add_series("missing_driver_values", missing, self._keys, where)
        if type_.kind == "number" or "side" in by_series or (by_series and not planned):
            missing = self._count(values, timeline.history, timeline.periods)
            self.findings.add_series("missing_future_driver_values", missing, self._keys, where)
        return values if type_.kind == "number" else _filled(values, 0)

    def _between_sales(self, name: str, values: Floats, of_sales: Floats, planned: list[Floats]) -> Floats:
        """Till lines show a driver only in periods that sold. Taken as none in the rest, it would seem to sell."""
        donors = of_sales.copy()
        for cells in planned:  # A plan says exactly when its own promotions end.
            donors[cells[:, : donors.shape[1]] > 0] = np.nan
        filled = _fill_from_nearest(values, donors, self.no_row)
        self.findings.add_series("driver_values_inferred", filled, self._keys, f' in "{name}"')
        return values

    def _planning(self, name: str) -> list[ShardPlan]:
        return [plan for plan in reversed(self.plans) if name in plan.plan.values.columns]

    @cached_property
    def _keys(self) -> pl.DataFrame:
        return self.ids[self.data.keys]

    @property
    def _last_day(self) -> int:
        return self.periods.last_day(self.periods.extended)

    def _having(self, name: str) -> list[ShardTable]:
        return [
            table for table in self.tables if table.layout.role in ("sales", "side") and name in table.layout.values
        ]

    def _per_series(self, array: Floats) -> Floats:
        return np.broadcast_to(array, (self.ids.height, *array.shape[1:]))

    def _count(self, values: Floats, first: int, stop: int) -> Ints:
        """`(series,)`: the missing values in these periods, while each series is on sale."""
        closed = np.zeros((0, 0), bool) if self.closed is None else self.closed
        return _count_missing(read_only(values, np.float32), self.start, closed, first, stop)

    def _overlaid(
        self, name: str, last_day: int, type_: DriverType | None = None
    ) -> tuple[Floats, Floats, Floats | None]:
        """`(series or 1, periods)` values, `(series or 1,)` earlier ones, and the `(series, history)` of the sales.

        Later tables only fill gaps.
        """
        having = sorted(self._having(name), key=_undated)
        if not having:
            length = int(self.periods.of(np.array(last_day))) + 1
            return np.full((1, length), np.nan, np.float32), np.full(1, np.nan, np.float32), None
        values, before = zip(*(self._layer(table, name, last_day, type_) for table in having), strict=True)
        of_sales = values[0][:, : self.periods.timeline.history] if having[0].layout.role == "sales" else None
        return _first_known(values), _first_known(before), of_sales

    def _layer(self, table: ShardTable, name: str, last_day: int, type_: DriverType | None) -> tuple[Floats, Floats]:
        rows, layout, periods, walk = table.rows, table.layout, self.periods, table.walk
        length = int(periods.of(np.array(last_day))) + 1
        if not layout.date:
            last_day = day_number(periods.timeline.first)
            walk = replace(walk, rows=replace(rows, day=np.full_like(rows.day, last_day)))
        weights = rows.numbers[self.data.target] if layout.role == "sales" and name == self.data.price else None
        highest = type_ is not None and type_.kind != "number"
        folded = fold(walk, self._values(table, name, type_), periods, last_day, highest, weights)
        if walk.unique:
            _refuse_clash(table, name, folded, type_)
            self.findings.add("duplicate_table_values", folded.duplicates * table.counted, [layout.name])
        group = table.group_of(self.ids) if layout.on else np.zeros(1, np.int32)
        values = folded.values.take(group, 0, pooled((len(group), folded.values.shape[1]), np.float32), "wrap")
        return np.broadcast_to(values, (len(group), length)), folded.before[group]

    def _values(self, table: ShardTable, name: str, type_: DriverType | None) -> Floats:
        """`(rows,)`, NaN where missing."""
        rows = table.rows
        if type_ and name in rows.text:
            codes = rows.text[name].words.cast(pl.Enum(type_.categories)).to_physical().cast(pl.Float32).to_numpy() + 1
            return rows.per_row(codes[rows.text[name].codes])
        values = rows.numbers[name]
        if name == self.data.price and (free := values <= 0).any():
            count = np.count_nonzero(
                free & (rows.day <= self.periods.last_day(self.periods.timeline)) if table.layout.date else free
            )
            self.findings.add("prices_not_positive", count * table.counted, [table.layout.name])
            return np.where(free, np.float32("nan"), values)
        return values


def _filled(values: Floats, otherwise: float) -> Floats:
    filled = pooled(values.shape, np.float32)
    _fill(read_only(values, np.float32).ravel(), np.float32(otherwise), filled.ravel())
    return filled


def _first_known(layers: Sequence[Floats]) -> Floats:
    values = layers[0]
    for more in layers[1:]:
        values = np.where(np.isnan(values), more, values)
    return values


def _with_plans(values: Floats, planned: list[Floats], of_sales: Floats | None) -> Floats:
    if planned:
        values = _first_known([*planned, values])
        if of_sales is not None:
            np.copyto(values[:, : of_sales.shape[1]], of_sales, where=~np.isnan(of_sales))
    return values


def _undated(table: ShardTable) -> bool:
    return not table.layout.date


def _refuse_clash(table: ShardTable, name: str, folded: Folded, type_: DriverType | None) -> None:
    if (clash := folded.clash) is None:
        return
    group, day, values = clash["group"], clash["day"], (clash["one"], clash["other"])
    layout, categories = table.layout, type_.categories if type_ else ()
    one, other = (f'"{categories[int(value) - 1]}"' if categories else f"{value:g}" for value in sorted(values))
    where = [describe(table.groups.ids, group, layout.on), f"{layout.date} {date_of(day)}" if layout.date else ""]
    raise InputError(
        f'{layout.name}: {", ".join(filter(None, where))} has both {one} and {other} in "{name}". '
        "Keep one row, or add the column that tells the two apart."
    )


@kernel
def _fill(values: Floats, otherwise: np.float32, filled: Floats) -> None:
    for place in range(len(values)):
        filled[place] = otherwise if np.isnan(values[place]) else values[place]


@kernel
def _count_missing(values: Floats, start: Ints, closed: Flags, first: int, stop: int) -> Ints:
    counts = np.zeros(len(start), np.int64)
    for series in range(len(start)):
        begin, count = max(first, start[series]), 0
        own = values[series if len(values) > 1 else 0, begin:stop]
        for period in range(len(own)):
            count += np.isnan(own[period])
        if count and len(closed):
            count -= (np.isnan(own) & closed[series, begin:stop]).sum()
        counts[series] = count
    return counts


@kernel
def _fill_from_nearest(values: Floats, donors: Floats, no_row: Flags) -> Ints:
    """Give each unknown period that has no row its nearest donor, and count those that this sets by series."""
    filled, history = np.zeros(len(values), np.int64), donors.shape[1]
    for series in range(len(values)):
        before = after = -1
        for period in range(history):
            if not np.isnan(donors[series, period]):
                before = period
            elif no_row[series, period] and np.isnan(values[series, period]):
                while after < history and (after <= period or np.isnan(donors[series, after])):
                    after += 1
                nearest = after if after < history and (before < 0 or after - period < period - before) else before
                if nearest >= 0:
                    values[series, period] = donors[series, nearest]
                    filled[series] += donors[series, nearest] != 0
    return filled
