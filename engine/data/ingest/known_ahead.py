"""The price, the drivers and `in_stock` of a shard's series, from whichever tables have them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest.findings import Findings
from engine.data.ingest.folding import Folded, fold
from engine.data.ingest.ids import describe
from engine.data.ingest.periods import Periods, date_of, day_number
from engine.data.ingest.series import ShardTable
from engine.data.ingest.split import SplitTable
from engine.job.data import ONLY_KEY, Data
from engine.panel.arrays import Flags, Floats, Ints, kernel


@dataclass(frozen=True)
class DriverType:
    kind: Literal["flag", "category", "number"]
    categories: tuple[str, ...]
    is_event: bool


def driver_types(tables: Sequence[SplitTable], data: Data) -> dict[str, DriverType]:
    """Decided on all the rows, so that every shard agrees."""

    def type_of(name: str) -> DriverType:
        is_event = not any(table.layout.on for table in tables if name in table.layout.values)
        # Without keys every table is one of dates alone, so only its name tells an event from a promotion.
        is_event &= data.keys != [ONLY_KEY] or bool(re.search("event|holiday", name, re.I))
        if words := {word for table in tables for word in table.census.words.get(name, ())}:
            return DriverType("category", tuple(sorted(words)), is_event)
        if any(name in table.census.beyond_flags for table in tables):
            return DriverType("number", (), is_event=False)
        return DriverType("flag", (), is_event)

    return {name: type_of(name) for name in data.drivers}


def require_future(tables: Sequence[SplitTable], types: Mapping[str, DriverType], periods: Periods) -> None:
    """A plan that ends with the sales would be read as no promotion at all. Only a list of events may end."""
    future = periods.first_day(periods.timeline.history)
    for name, driver in types.items():
        having = [table for table in tables if table.layout.role in ("sales", "side") and name in table.layout.values]
        if not any(
            not table.layout.date
            or (not table.layout.on and driver.kind != "number")
            or (table.census.days >= future).any()
            for table in having
        ):
            table = having[-1]
            ends = f"ends on {date_of(table.census.days[-1])}" if len(table.census.days) else "has no rows"
            raise InputError(
                f'{table.layout.name} {ends}, so the driver "{name}" is not known after the origin, '
                f"{periods.timeline.origin}. Add rows for the periods ahead (there or in another of data.tables), "
                "give an earlier --as-of, or take it out of data.drivers."
            )


@dataclass(frozen=True)
class KnownAhead:
    """Arrays cover the extended timeline. What is missing or repeated is counted only up to the horizon."""

    tables: Sequence[ShardTable]
    ids: pl.DataFrame
    start: Ints
    closed: Flags | None
    data: Data
    periods: Periods
    findings: Findings
    tallies: Counter[str]

    def price(self, name: str) -> Floats:
        """`(series, periods)`, carried forward."""
        price, before = (np.array(self._per_series(array)) for array in self._overlaid(name, self._last_day))
        history, stop = self.periods.timeline.history, self.periods.timeline.periods
        carried = np.zeros((len(price), 2), np.int64)
        self.tallies["future_prices"] += int(np.count_nonzero(~np.isnan(price[:, history:stop])))
        closed = np.zeros((0, 0), bool) if self.closed is None else self.closed
        _carry_forward(price, before, self.start, closed, history, stop, carried)
        self.findings.add_series("prices_carried_forward", carried[:, 0], self._keys)
        self.findings.add_series("future_prices_carried_forward", carried[:, 1], self._keys)
        self.findings.add_series("series_without_price", np.isnan(price[:, stop - 1]), self._keys)
        return price

    def in_stock(self, name: str) -> Floats:
        """`(series, history)`"""
        share = self._per_series(self._overlaid(name, self.periods.as_of)[0])
        missing = np.isnan(share)
        self.findings.add_series("missing_in_stock_values", self._count(missing, 0, share.shape[1]), self._keys)
        return np.where(missing, np.float32(1), share)

    def driver(self, name: str, type_: DriverType) -> Floats:
        """`(series or 1, periods)`"""
        timeline = self.periods.timeline
        values = self._overlaid(name, self._last_day, type_)[0]
        missing, where = np.isnan(values), f' in "{name}"'
        # A list of events names only the dates that have one, so it misses nothing.
        if type_.kind == "number" or any(table.layout.on for table in self._having(name)):
            past, future = (0, timeline.history), (timeline.history, timeline.periods)
            self.findings.add_series("missing_driver_values", self._count(missing, *past), self._keys, where)
            self.findings.add_series("missing_future_driver_values", self._count(missing, *future), self._keys, where)
        return values if type_.kind == "number" else np.where(missing, np.float32(0), values)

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

    def _count(self, missing: Floats, first: int, stop: int) -> Ints:
        """`(series,)`: in these periods, while each series is on sale."""
        counted = missing[:, first:stop] & (np.arange(first, stop) >= self.start[:, None])
        if self.closed is not None:
            counted &= ~self.closed[:, first:stop]
        return np.count_nonzero(counted, axis=1)

    def _overlaid(self, name: str, last_day: int, type_: DriverType | None = None) -> tuple[Floats, Floats]:
        """`(series or 1, periods)` values and `(series or 1,)` earlier ones. Later tables only fill gaps."""
        layers = [self._layer(table, name, last_day, type_) for table in sorted(self._having(name), key=_undated)]
        values, before = layers[0]
        for more, more_before in layers[1:]:
            values, before = np.where(np.isnan(values), more, values), np.where(np.isnan(before), more_before, before)
        return values, before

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
        return np.broadcast_to(folded.values[group], (len(group), length)), folded.before[group]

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
def _carry_forward(
    price: Floats, before: Floats, start: Ints, closed: Flags, history: int, stop: int, carried: Ints
) -> None:
    for series in range(len(price)):
        last = before[series]
        for period in range(price.shape[1]):
            if not np.isnan(price[series, period]):
                last = price[series, period]
            elif not np.isnan(last):
                price[series, period] = last
                if start[series] <= period < stop and not (len(closed) and closed[series, period]):
                    carried[series, int(period >= history)] += 1
