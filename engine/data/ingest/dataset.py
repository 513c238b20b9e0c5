"""The ingested sales: a small value that any worker can ask for a shard."""

import datetime as dt
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from engine.data.ingest.corrections import apply_corrections
from engine.data.ingest.drivers import DriverType
from engine.data.ingest.findings import Findings
from engine.data.ingest.packing import Packed, PackedFrame
from engine.data.ingest.periods import extend
from engine.data.ingest.pieces import divide
from engine.data.ingest.repairs import Repairs
from engine.panel import Driver, Panel
from engine.panel.arrays import Floats, Ints
from engine.panel.timeline import Timeline
from engine.runtime.store import Stored


@dataclass(frozen=True)
class ShardArrays:
    """A shard's arrays, before the repairs that depend on other shards."""

    start: Ints
    sales: Packed
    closed: Packed | None
    price: Packed | None
    in_stock: Packed | None
    drivers: Mapping[str, Packed]
    regular_price: Packed | None
    uplift: Packed | None
    corrections: Packed | None


@dataclass(frozen=True)
class ShardFrames:
    ids: pl.DataFrame
    inventory: pl.DataFrame | None
    open_orders: pl.DataFrame | None
    mistyped_prices: pl.DataFrame | None
    """The keys, `planned_price` and `regular_price` of the series whose panel has the second for the first."""
    remaining: Floats | None = None
    """`(series,)`: periods from the origin until it is delisted or closed for good. Infinite if it never is."""

    def __reduce__(self) -> tuple:
        return ShardFrames, tuple(
            PackedFrame(own) if isinstance(own, pl.DataFrame) else own for own in vars(self).values()
        )


@dataclass(frozen=True)
class StoredShard:
    frames: Stored[ShardFrames]
    arrays: Stored[ShardArrays]
    warehouses: Stored[list[pl.DataFrame | None]] | None = None
    """Their rows of the inventory and of the open orders."""


@dataclass(frozen=True)
class Dataset:
    timeline: Timeline
    as_of: dt.date
    keys: tuple[str, ...]
    shards: list[int]
    """None is empty."""
    stored: list[StoredShard]
    """Of every shard, with the empty ones."""
    series: int
    zero_share: float
    """Of the observed periods of all series."""
    findings: Findings
    accounting: dict[str, Any]
    """Under `rows` and `units`, `read` is the sum of the other entries."""
    notes: list[str]
    drivers: Mapping[str, DriverType]
    prices_planned: bool
    repairs: Repairs
    rows_by_period: Ints
    """`(history,)`: the sales rows that have a target, up to the as-of date."""
    overlaps: pl.DataFrame
    """Sales and open orders that were summed though another file has their series and date.

    A row for each `table`, `file`, `other_file` and `date`, with its `rows`, `equal_rows` and `units`.
    """
    outlet: str | None = None
    """The column that was taken for the store."""
    stores: int = 0
    """The values of `network.location`, if the job has a network."""

    @property
    def divisions(self) -> int:
        return len(self.stored)

    @property
    def counts(self) -> Counter[str]:
        return self.findings.counts.copy()

    def overlapping(self, shard: int, divisions: int) -> list[int]:
        """The shards that may hold this one's series, when the same input has another number of `divisions`."""
        own = divide(self.divisions)[shard]
        return [i for i, other in enumerate(divide(divisions)) if other.start < own.stop and own.start < other.stop]

    def ids(self, shard: int) -> pl.DataFrame:
        """The keys and attributes of its series, sorted by keys."""
        return self.stored[shard].frames.load().ids

    def panel(self, shard: int, *, extended: bool = False) -> Panel:
        """With `extended`, its future is `calendar.reach(horizon)` periods, with the plans that the tables have."""
        return self.unpacked(self.ids(shard), self.stored[shard].arrays.load(), extended)

    def unpacked(self, ids: pl.DataFrame, stored: ShardArrays, extended: bool, rows: Ints | None = None) -> Panel:
        """A shard's panel, or only these `rows` of it, which costs in proportion."""
        timeline = extend(self.timeline) if extended else self.timeline
        history, periods = timeline.history, timeline.periods
        ids, start = (ids, stored.start) if rows is None else (ids[rows], stored.start[rows])
        sales = stored.sales.unpack(history, rows)
        closed = stored.closed.unpack(periods, rows) > 0 if stored.closed else None
        alive = None
        if self.repairs.zeros.any():
            alive = (np.arange(history) >= start[:, None]) & (True if closed is None else ~closed[:, :history])
        self.repairs.apply(sales, ids, alive)
        if (holidays := self.repairs.holidays[: timeline.horizon]).any():
            closed = np.zeros((len(sales), timeline.periods), bool) if closed is None else closed
            closed[:, history:] |= holidays
        in_stock, corrections, price, regular_price, uplift = (
            packed.unpack(periods, rows) if packed else None
            for packed in (stored.in_stock, stored.corrections, stored.price, stored.regular_price, stored.uplift)
        )
        drivers = {}
        for name, type_ in self.drivers.items():
            packed = stored.drivers[name]
            values = packed.unpack(periods, rows if packed.shape[0] == len(stored.start) else None)
            drivers[name] = Driver(type_.kind, values, type_.categories, type_.is_event)
        confirmed = None if corrections is None else apply_corrections(corrections, sales, in_stock)
        return Panel(
            timeline,
            self.keys,
            ids,
            sales,
            start,
            in_stock=in_stock,
            price=price,
            drivers=drivers,
            closed=closed,
            confirmed=confirmed,
            regular_price=regular_price,
            uplift=uplift,
            prices_planned=self.prices_planned,
        )

    def frames(self, shard: int) -> ShardFrames:
        return self.stored[shard].frames.load()

    def warehouse_stock(self) -> list[pl.DataFrame | None]:
        """The warehouses' inventory and open orders, from all shards."""
        shards = [shard.warehouses.load() for shard in self.stored if shard.warehouses] or [[None, None]]
        return [
            None if frames[0] is None else pl.concat(frames, how="diagonal") for frames in zip(*shards, strict=True)
        ]

    def inventory(self, shard: int) -> pl.DataFrame | None:
        """The keys, `on_hand` and the table's other stock columns, for the series that it has."""
        return self.stored[shard].frames.load().inventory

    def open_orders(self, shard: int) -> pl.DataFrame | None:
        """The keys, `period` (0 is the first after the origin, and negative is overdue) and `quantity`."""
        return self.stored[shard].frames.load().open_orders
