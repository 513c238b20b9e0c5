"""A set of whole series on one timeline, as dense arrays. Shards, samples and aggregates are all panels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, Literal, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from engine.panel.arrays import Flags, Floats, Ints
from engine.panel.timeline import Timeline

Value = TypeVar("Value")

UNKNOWN = "unknown"
"""The attribute value of a series that no table describes."""


@dataclass(frozen=True)
class Driver:
    """Something known in advance that moves demand."""

    kind: Literal["flag", "category", "number"]
    values: Floats
    """`(series, periods)` float32, or `(1, periods)` when it depends on the date alone.

    A flag is 0 or 1. A category is 0 for none, or 1 + its place in `categories`. A number is NaN where unknown.
    """
    categories: tuple[str, ...] = ()
    """Sorted, and the same in every shard."""
    is_event: bool = False
    """It belongs to dates, as a holiday does, and not to products, as a promotion does. Never true of a number."""


@dataclass(frozen=True, eq=False)
class Panel:
    """Arrays may be read-only and need not be contiguous."""

    timeline: Timeline
    keys: tuple[str, ...]
    ids: pl.DataFrame
    """One row per series: the keys, then the attributes, as text with no nulls."""
    sales: Floats
    """`(series, history)` float32, never negative. NaN where unobserved: before the start, unknown or closed."""
    start: Ints
    """`(series,)` int32: the first period of each series. A new product's is `history` or later."""
    in_stock: Floats | None = None
    """`(series, history)` float32: the share of each period that the series was available."""
    price: Floats | None = None
    """`(series, periods)` float32, positive and carried forward. NaN before a series' first price."""
    drivers: Mapping[str, Driver] = field(default_factory=dict)
    closed: Flags | None = None
    """`(series, periods)`: true where the series is delisted or its store closed, by a table or every year."""
    effects: Floats | None = None
    """`(series, periods)` float32: season x events x price x promotion, about 1 on average. Set before models run."""
    sharp_effects: Floats | None = None
    """The same without the smooth calendar: prices, promotions, sharp seasons and closing days. Set on demand."""
    promotion_effects: Floats | None = None
    """The part of `sharp_effects` that was fitted to the drivers. Set with it, unless a planner states an uplift."""
    confirmed: Flags | None = None
    """`(series, history)`: a planner gave this period's value, so it is never taken for a mistake or a one-off."""
    regular_price: Floats | None = None
    """`(series, periods)` float32: the price without the job's planned promotions, if it has any."""
    uplift: Floats | None = None
    """`(series, periods)` float32: what a planner says a promotion adds, as a share. NaN where nothing is said."""
    prices_planned: bool = True
    """False if no table gives a price after the origin, so that every future price is assumed."""

    def __len__(self) -> int:
        return self.ids.height

    @property
    def attributes(self) -> list[str]:
        return [column for column in self.ids.columns if column not in self.keys]

    @property
    def event_lists(self) -> tuple[str, ...]:
        return tuple(name for name, driver in self.drivers.items() if driver.is_event)

    def observed(self) -> Floats:
        """`(series, history)`: demand as far as sales show it. NaN where out of stock for half the period or more."""
        return observed_demand(self.sales, self.in_stock)

    def on_sale(self, first: int = 0) -> Flags:
        """`(series, periods - first)`: started, and neither delisted nor closed."""
        started = np.arange(first, self.timeline.periods, dtype=np.int32) >= self.start[:, None]
        return started if self.closed is None else started & ~self.closed[:, first:]

    def take(self, rows: Ints | Flags | slice) -> "Panel":
        """The chosen series, in the order given."""
        chosen = np.arange(len(self))[rows]
        picked = self.mapped(lambda array: array[rows] if len(array) == len(self) else array)
        return replace(picked, ids=self.ids[chosen], start=self.start[rows])

    def until(self, history: int, horizon: int) -> "Panel":
        """The panel as it stood at an earlier origin. Later sales are out of reach."""
        cut = self.mapped(lambda array: array[:, : history + horizon])
        in_stock, confirmed = (None if past is None else past[:, :history] for past in (self.in_stock, self.confirmed))
        timeline = self.timeline.until(history, horizon)
        return replace(cut, timeline=timeline, sales=self.sales[:, :history], in_stock=in_stock, confirmed=confirmed)

    def at(self, history: int) -> "Panel":
        """The same, with every later period as its future."""
        return self.until(history, self.timeline.periods - history)

    def mapped(self, change: Callable[[Any], Any]) -> "Panel":
        """With each array that has periods changed."""
        arrays: dict[str, Any] = {
            name: change(array) for name in _MATRICES if (array := getattr(self, name)) is not None
        }
        drivers = {name: replace(driver, values=change(driver.values)) for name, driver in self.drivers.items()}
        return replace(self, drivers=drivers, **arrays)


_MATRICES = (
    *("sales", "in_stock", "price", "closed", "confirmed", "regular_price", "uplift"),
    *("effects", "sharp_effects", "promotion_effects"),
)


def observed_demand(sales: Floats, in_stock: Floats | None) -> Floats:
    """`Panel.observed`, of any cells."""
    return sales if in_stock is None else np.where(in_stock > 0.5, sales / np.maximum(in_stock, 0.5), np.float32("nan"))


def remembered(function: Callable[[Panel], Value]) -> Callable[[Panel], Value]:
    """Work something out once for each panel, however many models ask. They must not change the result."""
    results: WeakKeyDictionary[Panel, Value] = WeakKeyDictionary()

    @wraps(function)
    def remembering(panel: Panel) -> Value:
        if panel not in results:
            results[panel] = function(panel)
        return results[panel]

    return remembering


def stack(panels: Sequence[Panel], rows: Ints | None = None) -> Panel:
    """The series of several panels of one run, one after another. Or only these distinct `rows` of that, in order."""
    panels = [panel for panel in panels if len(panel)] or panels[:1]
    first, ends = panels[0], np.cumsum([len(panel) for panel in panels])
    places = np.arange(ends[-1])
    if rows is not None:
        places[:] = len(rows)  # A spare last row takes the others.
        places[rows] = np.arange(len(rows))

    def joined(arrays: list[Floats]) -> Floats:
        size = ends[-1] if rows is None else len(rows)
        whole = np.empty((size + 1, *arrays[0].shape[1:]), np.result_type(*{array.dtype for array in arrays}))
        for array, own in zip(arrays, np.split(places, ends[:-1]), strict=True):
            whole[own] = array
        return whole[:size]

    def driver_values(arrays: list[Floats]) -> Floats:
        by_date = all(len(array) == 1 and np.array_equal(array, arrays[0], equal_nan=True) for array in arrays)
        return arrays[0] if by_date else joined(arrays)

    names = [name for name in (*_MATRICES, "start") if getattr(first, name) is not None]
    arrays: dict[str, Any] = {name: joined([getattr(panel, name) for panel in panels]) for name in names}
    drivers = {
        name: replace(driver, values=driver_values([panel.drivers[name].values for panel in panels]))
        for name, driver in first.drivers.items()
    }
    ids = pl.concat([panel.ids for panel in panels])
    return replace(first, ids=ids if rows is None else ids[rows], drivers=drivers, **arrays)
