"""Which series a shard has, when each starts, and the attributes that its tables give it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest.codes import factorize
from engine.data.ingest.findings import Findings
from engine.data.ingest.folding import Walk
from engine.data.ingest.ids import describe, distinct, find, matches
from engine.data.ingest.layout import TableLayout
from engine.data.ingest.periods import Periods
from engine.data.ingest.rows import Groups, LabelledRows
from engine.job.data import Data
from engine.job.stock import Where
from engine.panel import UNKNOWN
from engine.panel.arrays import Ints

NEVER = np.iinfo(np.int32).max


@dataclass
class ShardTable:
    """The rows of one table that a shard has read."""

    layout: TableLayout
    rows: LabelledRows
    counted: bool
    """False where another shard reads the same rows and counts them."""
    _group_of_series: Ints | None = None

    @cached_property
    def groups(self) -> Groups:
        """By the columns that it is joined on."""
        return self.rows.groups(self.layout.on)

    @cached_property
    def first_day(self) -> Ints:
        """`(groups,)`"""
        first = np.full(self.groups.count, NEVER, np.int32)
        np.minimum.at(first, self.groups.of_label, self.rows.first_day)
        return first

    @cached_property
    def walk(self) -> Walk:
        """With a spare last group that has no rows, for the series that the table lacks."""
        return Walk.of(self.rows, self.groups.of_label, self.groups.count + 1, unique=self.layout.role != "sales")

    def group_of(self, ids: pl.DataFrame) -> Ints:
        """`(series,)`: the group that each series joins, or -1. A shard has one list of series, so this is kept."""
        if self._group_of_series is None:
            none = np.full(ids.height, -1, np.int32)
            self._group_of_series = find(ids, self.groups.ids, self.layout.on) if self.groups.count else none
        return self._group_of_series


def find_series(
    tables: Sequence[ShardTable], keys: Sequence[str], periods: Periods, warehouses: Where
) -> tuple[pl.DataFrame, Ints]:
    """The sorted keys of every series, and `(series,)` first periods. Undated series start at the origin."""
    end = periods.first_day(periods.timeline.periods)
    naming = [table for table in tables if table.layout.has_all(keys)]
    frames = [t.groups.ids.filter(t.first_day < end) if t.layout.date else t.groups.ids for t in naming]
    ids = distinct(frames, keys).drop_nulls()
    ids = ids.filter(~matches(ids, warehouses)) if warehouses else ids  # They have stock, but are no series.
    first_day = np.full(ids.height, NEVER, np.int32)
    for table in naming:
        if table.layout.date:
            first_day = np.minimum(first_day, np.append(table.first_day, NEVER)[table.group_of(ids)])
    start = np.where(first_day < NEVER, np.maximum(periods.of(first_day), 0), periods.timeline.history)
    return ids, start.astype(np.int32)


def describe_series(
    keys: pl.DataFrame, tables: Sequence[ShardTable], data: Data, periods: Periods, findings: Findings
) -> pl.DataFrame:
    """The keys, with the attributes and the columns that tables are joined on. The first table to give a value wins."""
    columns = {name: keys.get_column(name) for name in keys.columns}
    for table in tables:
        if not table.layout.gives:
            continue
        group = table.group_of(pl.DataFrame(columns))
        for name in table.layout.gives:
            given = _constant(table, name, periods).gather(pl.Series(group).replace(-1, None))
            columns[name] = columns[name].fill_null(given) if name in columns else given
        if table.layout.role == "side":
            findings.add_series("unmatched_ids", group < 0, keys, f" in {table.layout.name}")
            if table.counted and not table.layout.date and not table.layout.values:
                findings.add("duplicate_table_values", len(table.rows.day) - table.rows.labels, [table.layout.name])
    for name in data.attributes:
        findings.add_series("unknown_attributes", columns[name].is_null().to_numpy(), keys, f' has no "{name}"')
        columns[name] = columns[name].fill_null(UNKNOWN)
    return pl.DataFrame(columns)


def _constant(table: ShardTable, name: str, periods: Periods) -> pl.Series:
    """`(groups,)`: the one value that each group has in a column, or null."""
    rows, groups, column = table.rows, table.groups, table.rows.text[name]
    usable = column.words.is_not_null().to_numpy()[column.codes]
    if table.layout.date:
        # Rows after the as-of date describe only the series that have no earlier row.
        usable &= rows.first_day <= np.maximum(table.first_day, periods.as_of)[groups.of_label]
    labels = np.flatnonzero(usable)
    labels = labels[factorize([groups.of_label[labels], column.codes[labels]], len(labels))[1]]
    group = groups.of_label[labels]
    if len(clashing := np.flatnonzero(np.bincount(group) > 1)):
        one, other, *_ = column.text(labels[group == clashing[0]]).sort()
        raise InputError(
            f"{table.layout.name}: {describe(groups.ids, clashing[0], table.layout.on) or 'every series'} has both "
            f'"{one}" and "{other}" in "{name}", but a series has one value there. Keep one of them, or move the '
            "column to data.keys (to split the series) or data.drivers (if it changes over time)."
        )
    return pl.repeat(None, groups.count, dtype=pl.String, eager=True).scatter(group, column.text(labels))
