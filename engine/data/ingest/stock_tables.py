"""A shard's rows of the inventory and of the open orders."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest.findings import Findings
from engine.data.ingest.ids import describe, distinct, find
from engine.data.ingest.periods import Periods
from engine.data.ingest.series import ShardTable


def inventory(table: ShardTable, keys: Sequence[str], findings: Findings) -> pl.DataFrame:
    """A row per series that the table has, sorted by keys."""
    layout = table.layout
    rows = distinct([table.rows.frame()], [*keys, *layout.values])
    findings.add("duplicate_table_values", len(table.rows.day) - rows.height, [layout.name])
    series = find(rows, table.groups.ids, keys)
    for row in np.flatnonzero(series[1:] == series[:-1])[:1]:
        pair = rows.slice(int(row), 2)
        column = next(column for column in pair.iter_columns() if column.n_unique() > 1)
        raise InputError(
            f'{layout.name}: {describe(pair, 0, keys)} has both {column[0]} and {column[1]} in "{column.name}". '
            "Keep one row for each series."
        )
    dates = [name for name, kind in layout.values.items() if kind == "date"]
    return rows.with_columns(rows.get_column(name).cast(pl.Int32).cast(pl.Date) for name in dates)


def open_orders(table: ShardTable, keys: Sequence[str], periods: Periods, findings: Findings) -> pl.DataFrame:
    """The keys, `period` (0 is the first after the origin) and `quantity`, sorted. Equal rows are separate orders."""
    day, quantity = (table.rows.numbers[name] for name in table.layout.values)
    complete = ~np.isnan(day) & ~np.isnan(quantity)
    findings.add("incomplete_open_orders", np.count_nonzero(~complete), [table.layout.name])
    period = periods.of(day[complete].astype(np.int64)) - periods.timeline.history
    orders = table.rows.frame()[list(keys)].filter(complete)
    order = np.lexsort((quantity[complete], period, find(orders, distinct([orders], keys), keys)))
    return orders.with_columns(period=pl.Series(period), quantity=pl.Series(quantity[complete]))[order]
