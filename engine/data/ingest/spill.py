"""Reads one input file, once, into pieces. Nothing here depends on the as-of date, so later runs reuse the result."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest.buckets import by_bucket, label_hashes
from engine.data.ingest.census import Census, Sketch
from engine.data.ingest.codes import Coded, encode, factorize, narrow, raw_codes
from engine.data.ingest.layout import TableLayout
from engine.data.ingest.pieces import Piece, write_piece
from engine.data.ingest.rows import LabelledRows
from engine.data.readers import Part
from engine.job.data import Data
from engine.panel import UNKNOWN
from engine.panel.arrays import Floats
from engine.panel.hashing import stable_hash
from engine.runtime import Store

MOST_CATEGORIES = 10_000
PIECE_ROWS = 5_000_000
"""At least, where the file has as many. Every shard opens every piece, so they should be few."""


@dataclass(frozen=True)
class Spill:
    pieces: list[Piece]
    census: Census


def spill_part(part: Part, layout: TableLayout, data: Data, split_on: Sequence[str], store: Store, name: str) -> Spill:
    pieces: list[Piece] = []
    censuses, skipped, rows_before = [], Counter[str](), 0
    batches = part.batches(layout.kinds, skipped)
    for batch in _gathered(layout.calendar.dated(batches, data.date, skipped) if layout.calendar else batches):
        if layout.date and (undated := batch.get_column(layout.date).is_null()).any():
            where = part.describe_row(rows_before + undated.arg_true()[0])
            raise InputError(f'{where}: "{layout.date}" is empty. Give the row a date, or remove it.')
        rows_before += batch.height
        batch, without_id = _with_ids(batch, layout)
        rows, bucket = by_bucket(_as_rows(batch, layout), split_on)
        censuses.append(_census(rows, layout, data, without_id))
        if batch.height:
            pieces.append(write_piece(store, f"{name}/{len(pieces)}", (part.name,), rows, bucket))
    return Spill(pieces, replace(Census.merge(censuses), skipped=skipped))


def _gathered(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    held: list[pl.DataFrame] = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) >= PIECE_ROWS:
            yield pl.concat(held, how="vertical_relaxed")
            held = []
    if held:
        yield pl.concat(held, how="vertical_relaxed")


def _with_ids(batch: pl.DataFrame, layout: TableLayout) -> tuple[pl.DataFrame, int]:
    """Sales with an empty id are kept under `unknown`. In the lifecycle it means all. Other such rows join nothing."""
    gappy = [column for name in layout.on if (column := batch.get_column(name)).has_nulls()]
    if not gappy or layout.role == "lifecycle":
        return batch, 0
    empty = pl.select(pl.any_horizontal(column.is_null() for column in gappy)).to_series()
    if layout.role == "sales":
        return batch.with_columns(column.fill_null(UNKNOWN) for column in gappy), int(empty.sum())
    return batch.filter(~empty), int(empty.sum())


def _as_rows(batch: pl.DataFrame, layout: TableLayout) -> LabelledRows:
    """Most files keep a series' rows together, and each such run is then handled as one."""
    changes = np.zeros(batch.height + 1, bool)
    changes[[0, -1]] = True
    for codes in (raw_codes(batch.get_column(name)) for name in layout.text):
        changes[1:-1] |= codes[1:] != codes[:-1]
    if np.count_nonzero(changes) > batch.height / 2:
        edges, labels = np.arange(batch.height + 1, dtype=np.int32), batch
    else:
        edges = np.flatnonzero(changes).astype(np.int32)
        labels = batch[edges[:-1]]
    text = {name: encode(labels.get_column(name)) for name in layout.text}
    numbers = {column.name: _compact(column, layout) for column in batch.iter_columns() if column.name not in text}
    day = numbers.pop(layout.date) if layout.date else np.zeros(batch.height, np.uint8)
    return LabelledRows(text, edges, day, numbers)


def _compact(column: pl.Series, layout: TableLayout) -> Floats:
    values = narrow(column.to_physical().to_numpy())
    # Dated values end up as float32 anyway. Undated ones may be costs, which are worth their full precision.
    return values.astype(np.float32) if layout.date and values.itemsize > 4 else values


def _census(rows: LabelledRows, layout: TableLayout, data: Data, without_id: int) -> Census:
    low = int(rows.day.min()) if len(rows.day) else 0
    day = rows.day - np.intp(low)
    by_day = targets = np.bincount(day)
    units = 0.0
    if layout.role == "sales":
        target = rows.numbers[data.target]
        units = float(np.nansum(target, dtype=np.float64))
        if target.dtype.kind == "f":
            targets = by_day - np.bincount(day[np.isnan(target)], minlength=len(by_day))
    dated = np.flatnonzero(by_day)

    sketches: dict[tuple[str, ...], Sketch] = {}
    if layout.has_all(data.keys):
        sketches = {(key,): Sketch.of(stable_hash(rows.text[key].words.to_frame())) for key in data.keys}
        series = label_hashes(rows.text, data.keys)
        if len(rows.text) > len(data.keys):
            series = series[factorize([rows.text[key].codes for key in data.keys], rows.labels)[1]]
        sketches[tuple(data.keys)] = Sketch.of(series)

    drivers = [name for name in data.drivers if name in layout.values]
    words = {name: _categories(rows.text[name], name, layout) for name in drivers if name in rows.text}
    beyond_flags = frozenset(name for name in drivers if name in rows.numbers and not _is_flag(rows.numbers[name]))
    read = len(day) + (without_id if layout.role != "sales" else 0)
    return Census(read, without_id, units, dated + low, by_day[dated], targets[dated], sketches, words, beyond_flags)


def _categories(column: Coded, name: str, layout: TableLayout) -> frozenset[str]:
    if len(column.words) > MOST_CATEGORIES:
        raise InputError(
            f'{layout.name}: the driver "{name}" is text with over {MOST_CATEGORIES:,} different values, such as '
            f'"{column.words.drop_nulls()[0]}". Make it numeric, group its values, or take it out of data.drivers.'
        )
    return frozenset(column.words.drop_nulls())


def _is_flag(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())
