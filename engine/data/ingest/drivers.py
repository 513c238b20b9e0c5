"""What kind each driver is, and whether the tables say enough of the future."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from engine import InputError
from engine.data.ingest.periods import Periods, date_of
from engine.data.ingest.planner_tables import PlannerTable
from engine.data.ingest.split import SplitTable
from engine.job.data import ONLY_KEY, Data


@dataclass(frozen=True)
class DriverType:
    kind: Literal["flag", "category", "number"]
    categories: tuple[str, ...]
    is_event: bool


def driver_types(tables: Sequence[SplitTable], plans: Sequence[PlannerTable], data: Data) -> dict[str, DriverType]:
    """Decided on all the rows, so that every shard agrees."""

    def type_of(name: str) -> DriverType:
        is_event = not any(table.layout.on for table in tables if name in table.layout.values)
        is_event &= not any(plan.ids.width for plan in plans if name in plan.values.columns)
        planned = [plan.values[name].drop_nulls() for plan in plans if name in plan.values.columns]
        # Without keys every table is one of dates alone, so only its name tells an event from a promotion.
        is_event &= data.keys != [ONLY_KEY] or bool(re.search("event|holiday", name, re.I))
        words = {word for table in tables for word in table.census.words.get(name, ())}
        if words := words.union(*(values for values in planned if not values.dtype.is_numeric())):
            return DriverType("category", tuple(sorted(words)), is_event)
        if any(name in table.census.beyond_flags for table in tables) or not all(map(_are_flags, planned)):
            return DriverType("number", (), is_event=False)
        return DriverType("flag", (), is_event)

    return {name: type_of(name) for name in data.drivers}


def _are_flags(values: pl.Series) -> bool:
    return ((values == 0) | (values == 1)).all()


def require_future(
    tables: Sequence[SplitTable], plans: Sequence[PlannerTable], types: Mapping[str, DriverType], periods: Periods
) -> None:
    """A plan that ends with the sales would be read as no promotion at all. Events and spans may end."""
    future = periods.first_day(periods.timeline.history)
    for name, driver in types.items():
        if any(name in plan.values.columns for plan in plans):
            continue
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


def prices_planned(tables: Sequence[SplitTable], plans: Sequence[PlannerTable], data: Data, periods: Periods) -> bool:
    ends = [table.census.days for table in tables if data.price in table.layout.values] + [plan.last for plan in plans]
    return any((days > periods.as_of).any() for days in ends)
