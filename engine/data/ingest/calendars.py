"""Columns that name a stretch of time, such as a week number, and the calendar tables that turn them into dates."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.data.ingest.ids import distinct, find
from engine.data.readers import Table
from engine.data.readers.grid import Cells, coded, gathered
from engine.job.data import Data, plain_name

SLICE_ROWS = 250_000
"""Each row becomes one for every date of its week or month."""


@dataclass(frozen=True)
class CalendarTable:
    column: str
    names: tuple[str, ...]
    days: tuple[int, ...]
    """The date of each of `names`, in days since 1970."""

    def dated(
        self, batches: Iterable[dict[str, Cells]], date: str, skipped: Counter[str]
    ) -> Iterator[dict[str, Cells]]:
        """With the date in place of the column."""
        calendar = (
            pl.DataFrame({"name": self.names, "day": self.days}).group_by("name").agg(pl.col("day").cast(pl.Int32))
        )
        for batch in batches:
            named = coded(batch.pop(self.column))
            places = find(named.values.cast(pl.String).to_frame("name"), calendar, ["name"])
            found = named.spread(pl.Series(places)).fill_null(-1).to_numpy()
            skipped["rows_outside_calendar"] += int((found < 0).sum())
            for start in range(0, len(found), SLICE_ROWS):
                rows = start + np.flatnonzero(found[start : start + SLICE_ROWS] >= 0).astype(np.uint32)
                days = calendar["day"].gather(found[rows])
                each = pl.Series(rows.repeat(days.list.len().to_numpy()))
                if len(each):
                    yield {name: gathered(cells, each) for name, cells in batch.items()} | {date: days.explode()}


def find_calendars(sales: Table, tables: Sequence[Table], data: Data) -> dict[str, CalendarTable]:
    """By plain name: shared columns with one value for each date of a table that skips no date. The finest first."""
    uses = Counter(name for table in (sales, *tables) for name in set(map(plain_name, table.columns)))
    shared = {name for name, count in uses.items() if count > 1} - {plain_name(column) for column, _ in data.roles}
    found = []
    for table in tables:
        if table.has(data.date) and not any(map(table.has, data.keys)):
            for column in (column for column in table.columns if plain_name(column) in shared):
                rows = distinct([table.read({data.date: "date", column: "id"})], [data.date, column]).drop_nulls()
                days, names = rows.to_series(0).to_physical(), rows.to_series(1)
                if set(days.diff().drop_nulls()) in ({1}, {7}) and names.n_unique() > 1:
                    found.append(CalendarTable(column, tuple(names), tuple(days)))
    return {plain_name(one.column): one for one in sorted(found, key=lambda one: -len(set(one.names)))}
