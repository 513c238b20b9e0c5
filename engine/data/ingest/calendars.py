"""Columns that name a stretch of time, such as a week number, and the calendar tables that turn them into dates."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from engine.data.ingest.ids import distinct, find
from engine.data.readers import Table
from engine.job.data import Data, plain_name

SLICE_ROWS = 250_000
"""Each row becomes one for every date of its week or month."""


@dataclass(frozen=True)
class CalendarTable:
    column: str
    names: tuple[str, ...]
    days: tuple[int, ...]
    """The date of each of `names`, in days since 1970."""

    def dated(self, batches: Iterable[pl.DataFrame], date: str, skipped: Counter[str]) -> Iterator[pl.DataFrame]:
        """With the date in place of the column."""
        calendar = pl.DataFrame({"name": self.names, "day": self.days}).group_by("name").agg("day")
        names = pl.DataFrame({self.column: calendar["name"]})
        for batch in batches:
            for rows in batch.iter_slices(SLICE_ROWS):
                found = find(rows.get_column(self.column).cast(pl.String).to_frame(), names, [self.column])
                skipped["rows_outside_calendar"] += int((found < 0).sum())
                days = calendar["day"].gather(found[found >= 0]).alias(date)
                yield rows.filter(found >= 0).with_columns(days).drop(self.column).explode(date)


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
