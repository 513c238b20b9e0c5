"""The lifecycle table: when series are listed, delisted and closed. An empty key means all of its values."""

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest.ids import describe, distinct, find
from engine.data.ingest.layout import LIFECYCLE_COLUMNS
from engine.data.ingest.periods import Periods, date_of
from engine.data.ingest.series import ShardTable
from engine.panel.arrays import Flags, Floats, Ints

_LONG = 4_000_000
"""Days. Further from 1970 than any date."""


def apply_lifecycle(table: ShardTable, keys: pl.DataFrame, start: Ints, periods: Periods) -> tuple[Ints, Flags, Floats]:
    """New `(series,)` starts, and `(series, periods)` flags for the periods in which a series is never on sale.

    Last comes the `(series,)` period from which each is off sale for good, or infinity.
    """
    frame, on, length = table.rows.frame(), table.layout.on, periods.extended.periods
    closed = np.zeros((keys.height, length), bool)
    end = np.full(keys.height, np.inf)
    if not keys.height:
        return start, closed, end
    days = {name: table.rows.numbers.get(name, np.full(frame.height, np.nan)) for name in LIFECYCLE_COLUMNS}
    _refuse_backward(table, frame, days, "listed", "delisted")
    _refuse_backward(table, frame, days, "closed_from", "closed_to")
    given = np.array([frame.get_column(key).is_not_null() for key in on], bool).reshape(len(on), frame.height).T

    for pattern in np.unique(given, axis=0) if on else given[:1]:
        chosen, columns = (given == pattern).all(axis=1), [key for key, has in zip(on, pattern, strict=True) if has]
        rows = frame.filter(chosen)
        ids = distinct([rows], columns) if columns else rows.head(1)
        of_row, of_series = find(rows, ids, columns), find(keys, ids, columns)
        listed, delisted, closed_from, closed_to = (days[name][chosen] for name in LIFECYCLE_COLUMNS)

        # A spare last group, never closed, serves the series that no row names.
        shape = (ids.height + 1, length)
        listing, closure = ~np.isnan(listed) | ~np.isnan(delisted), ~np.isnan(closed_from) | ~np.isnan(closed_to)
        first = periods.of(_or(listed, -_LONG))
        on_sale = _covered(of_row[listing], first[listing], periods.of(_or(delisted, _LONG) - 1)[listing] + 1, shape)
        on_sale[np.bincount(of_row[listing], minlength=shape[0]) == 0] = True
        shut_from, shut_until = periods.of(_or(closed_from, -_LONG) - 1) + 1, periods.of(_or(closed_to, _LONG) + 1)
        closed |= (~on_sale | _covered(of_row[closure], shut_from[closure], shut_until[closure], shape))[of_series]

        last = np.where(np.bincount(of_row[listing], minlength=shape[0]) > 0, -np.inf, np.inf)
        np.maximum.at(
            last, of_row[listing], np.where(np.isnan(delisted), np.inf, periods.of(_or(delisted, 0) - 1) + 1)[listing]
        )
        np.minimum.at(last, of_row[closure], np.where(np.isnan(closed_to), shut_from, np.inf)[closure])
        end = np.minimum(end, last[of_series])

        # Only a date for the series itself can bring its start forward.
        opening = np.full(shape[0], np.nan)
        np.fmin.at(opening, of_row[listing], np.where(np.isnan(listed), -np.inf, first)[listing])
        opening = opening[of_series]
        later = opening if len(columns) == keys.width else np.maximum(opening, start)
        start = np.where(np.isfinite(opening), np.maximum(later, 0), start).astype(np.int32)
    return start, closed, end


def _or(days: Ints, default: int) -> Ints:
    return np.nan_to_num(days, nan=default).astype(np.int64)


def _covered(group: Ints, first: Ints, stop: Ints, shape: tuple[int, int]) -> Flags:
    """`(groups, periods)`: true from each `first` up to its `stop`."""
    steps = np.zeros((shape[0], shape[1] + 1), np.int32)
    np.add.at(steps, (group, np.clip(first, 0, shape[1])), 1)
    np.add.at(steps, (group, np.clip(np.maximum(stop, first), 0, shape[1])), -1)
    return np.cumsum(steps, axis=1, out=steps)[:, :-1] > 0


def _refuse_backward(table: ShardTable, frame: pl.DataFrame, days: dict[str, Ints], begin: str, end: str) -> None:
    for row in np.flatnonzero(days[end] < days[begin])[:1]:
        named = [key for key in table.layout.on if frame.get_column(key)[int(row)] is not None]
        raise InputError(
            f'{table.layout.name}: {describe(frame, row, named) or "a row"} has "{end}" on {date_of(days[end][row])}, '
            f'before "{begin}" on {date_of(days[begin][row])}. Give each stretch of time its own row.'
        )
