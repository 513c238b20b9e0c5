"""Tables that planners write: each row names some series and a stretch of days. An empty id means all of its values."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest.findings import EXAMPLES, Findings
from engine.data.ingest.ids import describe
from engine.data.ingest.periods import Periods, day_number
from engine.data.readers import Kind, Table
from engine.job.data import ONLY_KEY, Data, plain_name
from engine.panel.arrays import Flags, Floats, Ints, kernel

_OPEN = 1_000_000
"""Days from 1970 to a missing end."""
_REMARK = re.compile("note|reason|comment|descr|name|campaign|promo|offer|mechanic|type|status|owner|week", re.I)


@dataclass(frozen=True)
class PlannerTable:
    name: str
    ids: pl.DataFrame
    """The keys and attributes that it has, as text."""
    first: Ints
    last: Ints
    """`(rows,)`: the days on which each row holds, since 1970."""
    values: pl.DataFrame

    @property
    def is_open(self) -> Flags:
        """`(rows,)`: it has no end."""
        return self.last >= _OPEN

    def describe(self, row: int) -> str:
        return describe(self.ids, row, [column.name for column in self.ids if column[int(row)] is not None])

    def spans(self, periods: Periods) -> tuple[Ints, Ints]:
        """`(rows,)`: each row's first and last period. It has the weeks or months that it mostly covers, or one."""
        timeline, half = periods.extended, int(periods.timeline.calendar.days) // 2
        labels = timeline.dates.to_physical().to_numpy()
        on_label = [np.isin(day, labels) | (day < day_number(timeline.first)) for day in (self.first, self.last)]
        margin = np.where(on_label[0] & on_label[1], 0, half)
        first, last = periods.of(self.first + margin), periods.of(self.last - margin)
        middle = periods.of((self.first + self.last) // 2)
        return np.where(last < first, middle, first), np.where(last < first, middle, last)

    def links(self, ids: pl.DataFrame) -> tuple[Ints, Ints]:
        """Every pair of a series of `ids` and a row that names it.

        Rows are in rising precedence: a row with an end beats one without, then more ids beat fewer, then fewer days.
        """
        names = {f"id{place}": column for place, column in enumerate(self.ids)}
        own = pl.DataFrame({**names, "row": np.arange(len(self.first))})
        theirs = pl.DataFrame({**{name: ids[names[name].name] for name in names}, "series": np.arange(ids.height)})
        pattern = np.zeros(own.height, np.int64)
        for place, column in enumerate(self.ids):
            pattern |= column.is_not_null().to_numpy().astype(np.int64) << place
        pairs = [np.empty((0, 2), np.int64)]
        for bits in np.unique(pattern):
            on, rows = (
                [name for place, name in enumerate(own.columns) if bits >> place & 1],
                own.filter(pattern == bits),
            )
            joined = theirs.join(rows, on=on) if on else theirs.join(rows, how="cross")
            pairs.append(joined.select("series", "row").to_numpy())
        series, row = np.concatenate(pairs).T
        rank = np.lexsort((-pattern, self.first - self.last, np.bitwise_count(pattern), ~self.is_open)).argsort()
        order = np.argsort(rank[row], kind="stable")
        return series[order], row[order]

    def rows_in_force(self, links: tuple[Ints, Ints], given: Flags, series: int, periods: Periods) -> Ints:
        """`(series, extended periods)`: which of the `given` rows holds in each cell, or -1."""
        found, used = np.full((series, periods.extended.periods), -1, np.int32), given[links[1]]
        _paint(links[0][used], links[1][used], *self.spans(periods), found)
        return found


def of_rows(values: Floats, rows: Ints) -> Floats:
    """Each cell's value from its row, as float32, and NaN where it has none."""
    return np.append(values, np.nan).astype(np.float32)[rows]


def named_rows(tables: Sequence[PlannerTable], links: Sequence[tuple[Ints, Ints]]) -> Flags:
    """For the rows of one table after another: it has a link to some series."""
    counts = (np.bincount(rows, minlength=len(table.first)) for table, (_, rows) in zip(tables, links, strict=True))
    return np.concatenate([np.empty(0), *counts]) > 0


def count_unnamed(tables: Sequence[PlannerTable], named: Flags, findings: Findings) -> None:
    for table, own in zip(tables, np.split(named, np.cumsum([len(t.first) for t in tables], dtype=int)), strict=False):
        rows = np.flatnonzero(~own)
        examples = [f"{table.describe(row)} in {table.name}" for row in rows[:EXAMPLES]]
        findings.add("unmatched_planner_rows", len(rows), examples)


def dated_by(table: Table, data: Data) -> list[str]:
    return [column for column in dict.fromkeys((data.date, "date", "from", "to")) if table.has(column)]


def read_planner_table(table: Table, data: Data, kinds: Mapping[str, Kind]) -> PlannerTable:
    """`kinds` are of the columns that it sets. With no column of dates, its rows always hold."""
    ids, dates = [column for column in (*data.keys, *data.attributes) if table.has(column)], dated_by(table, data)
    _refuse_strangers(table, data, [*ids, *dates, *kinds])
    rows = table.read({**dict.fromkeys(ids, "id"), **dict.fromkeys(dates, "date"), **kinds})
    days = {column: rows[column].to_physical().cast(pl.Float64).to_numpy() for column in dates}
    single = next((column for column in dates if column not in ("from", "to")), None)
    day = np.full(rows.height, np.nan) if single is None else days[single]
    first, last = (np.where(np.isnan(days.get(end, day)), day, days.get(end, day)) for end in ("from", "to"))
    if single is not None:
        refuse_any(table, np.isnan(first) & np.isnan(last), f'"{single}" is empty. Fill it, or leave the column out.')
    refuse_any(table, first > last, '"from" is after "to". Swap them.')
    first, last = (np.nan_to_num(end, nan=sign * _OPEN).astype(np.int64) for end, sign in ((first, -1), (last, 1)))
    names = pl.DataFrame([rows[column].cast(pl.String) for column in ids])
    read = PlannerTable(table.name, names, first, last, pl.DataFrame([rows[column] for column in kinds]))
    _refuse_clashes(table, read)
    return read


def refuse_any(table: Table, wrong: Flags, problem: str) -> None:
    if wrong.any():
        where = table.parts[0].describe_row(int(wrong.argmax())) if len(table.parts) == 1 else table.name
        raise InputError(f"{where.replace(table.parts[0].name, table.name)}: {problem}")


def _refuse_strangers(table: Table, data: Data, used: list[str]) -> None:
    """A misspelt id column would widen a change from one product to all."""
    known = {plain_name(column) for column in (*used, *(column for column, _ in data.roles))}
    absent = [column for column, role in data.roles if role not in ("date", "target") and not table.has(column)]
    open_keys = [key for key in data.keys if key in absent and key != ONLY_KEY]
    for column in (column for column in table.columns if plain_name(column) not in known):
        close = difflib.get_close_matches(column.lower(), [name.lower() for name in absent], cutoff=0.8)
        if close or any(key.lower() in column.lower() or not _REMARK.search(column) for key in open_keys):
            raise InputError(
                f'{table.name}: "{column}" is not a key, an attribute, a date or something that this table can set. '
                f'Name it as the job does ({", ".join(column for column, _ in data.roles)}), or call it "note".'
            )


def _refuse_clashes(table: Table, read: PlannerTable) -> None:
    """Two rows with the same ids and length overlap, so neither has precedence."""
    same = [column.alias(f"id{place}") for place, column in enumerate(read.ids)] + [
        pl.Series("days", read.last - read.first)
    ]
    rows = pl.DataFrame([*same, pl.Series("first", read.first)]).with_row_index("row")
    group = [column.name for column in same]
    for values in read.values:
        given = rows.with_columns(value=values).drop_nulls("value").sort(*group, "first", "row")
        clash = pl.all_horizontal(
            *(pl.col(name).eq_missing(pl.col(name).shift(-1)) for name in group),
            pl.col("first").shift(-1) <= pl.col("first") + pl.col("days"),
            pl.col("value") != pl.col("value").shift(-1),
        )
        problem = f'another row gives a different "{values.name}" for the same period. Keep one of them.'
        refuse_any(table, np.isin(np.arange(rows.height), given.filter(clash)["row"].to_numpy()), problem)


@kernel
def _paint(series: Ints, rows: Ints, first: Ints, last: Ints, found: Ints) -> None:
    for link, row in enumerate(rows):
        found[series[link], max(first[row], 0) : max(last[row] + 1, 0)] = row
