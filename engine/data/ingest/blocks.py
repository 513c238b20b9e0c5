"""A batch of cells as a block in the smallest types that lose nothing, and its counts."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from engine.data.ingest.census import Census
from engine.data.ingest.codes import Coded, narrow, read_only
from engine.data.ingest.layout import TableLayout
from engine.data.ingest.rows import Block
from engine.data.readers.grid import Cells, coded, spelled_out
from engine.job.data import Data
from engine.panel import UNKNOWN
from engine.panel.arrays import Floats, Ints, kernel


def as_block(batch: Mapping[str, Cells], layout: TableLayout, data: Data) -> tuple[Block, Census]:
    """Sales with an empty id are kept under `unknown`. In the lifecycle it means all. Other such rows join nothing."""
    text = {name: _as_codes(batch[name]) for name in layout.text}
    numbers = {name: _as_numbers(spelled_out(cells)) for name, cells in batch.items() if name not in text}
    read, without_id = len(next(iter(numbers.values())) if numbers else text[layout.text[0]].codes), 0
    day = numbers.pop(layout.date) if layout.date else np.zeros(read, np.int32)
    if layout.role != "lifecycle" and (gappy := [name for name in layout.on if text[name].words.has_nulls()]):
        empty = np.logical_or.reduce([text[name].words.is_null().to_numpy()[text[name].codes] for name in gappy])
        without_id = int(empty.sum())
        if layout.role == "sales":
            text |= {name: Coded(text[name].codes, text[name].words.fill_null(UNKNOWN)) for name in gappy}
        else:
            text = {name: Coded(column.codes[~empty], column.words) for name, column in text.items()}
            day, numbers = day[~empty], {name: values[~empty] for name, values in numbers.items()}

    small = {name: _compact(values, layout) for name, values in numbers.items()}
    firsts, lengths = _runs([column.codes for column in text.values() if len(column.words) > 1], len(day))
    days, rows, targets, units = _by_day(day, small[data.target] if layout.role == "sales" else None)
    words = {name: column.arrow for name, column in text.items()}
    block = Block(
        words,
        {name: narrow(column.codes[firsts]) for name, column in text.items()},
        lengths,
        day.astype(narrow(days.astype(np.int32)).dtype),
        small,
    )
    beyond_flags = frozenset(name for name in data.drivers if name in small and not _is_flag(small[name]))
    return block, Census(read, without_id, units, days, rows, targets, beyond_flags=beyond_flags)


def _as_numbers(column: pl.Series) -> Floats:
    return (column.cast(pl.Int32) if column.dtype == pl.Date else column).to_numpy()


def _as_codes(cells: Cells) -> Coded:
    """Its words may repeat, until blocks are joined."""
    distinct = coded(cells)
    codes, words = distinct.codes, distinct.values.cast(pl.String)
    if codes.has_nulls():
        codes, words = codes.cast(pl.UInt32).fill_null(len(words)), words.extend_constant(None, 1)
    return Coded(codes.to_numpy(), words)


def _runs(columns: list[Ints], rows: int) -> tuple[Ints | slice, Ints]:
    """Most files keep a series' rows together, and each such run is then handled as one: its first row and length."""
    changes = np.zeros(rows + 1, bool)
    changes[[0, -1]] = True
    for codes in columns:
        changes[1:-1] |= codes[1:] != codes[:-1]
    if np.count_nonzero(changes) > rows / 2:
        return slice(None), np.ones(rows, np.uint8)
    edges = np.flatnonzero(changes)
    return edges[:-1], np.diff(edges).astype(np.int32)


def _compact(values: Floats, layout: TableLayout) -> Floats:
    values = narrow(values)
    # Dated values end up as float32 anyway. Undated ones may be costs, which are worth their full precision.
    return values.astype(np.float32, copy=False) if layout.date and values.itemsize > 2 else values


def _by_day(day: Ints, target: Floats | None) -> tuple[Ints, Ints, Ints, float]:
    """The distinct days, the rows and the targets of each, and the sum of the targets."""
    low, high = (int(day.min()), int(day.max())) if len(day) else (0, 0)
    rows, empty, units = np.zeros(high - low + 1, np.int64), np.zeros(high - low + 1, np.int64), 0.0
    if low == high:
        rows[0] = len(day)
    else:
        _count(read_only(day, np.int32), low, rows)
    if target is not None:
        units = float(target.sum(dtype=np.float64 if target.dtype.kind == "f" else np.int64))
        if np.isnan(units):
            _count(read_only(day[np.isnan(target)], np.int32), low, empty)
            units = float(np.nansum(target, dtype=np.float64))
    dated = np.flatnonzero(rows)
    return dated + low, rows[dated], (rows - empty)[dated], units


def _is_flag(values: Floats) -> bool:
    return bool(
        ((values == 0) | (values == 1) | np.isnan(values)).all()
        if values.dtype != np.uint8
        else values.max(initial=0) < 2
    )


@kernel
def _count(day: Ints, low: int, counts: Ints) -> None:
    for value in day:
        counts[np.uint32(value - low)] += 1
