"""Small frames of ids. Columns are taken by position, since Polars would read a name such as `*` as a pattern."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from engine.data.ingest.codes import encode
from engine.panel.arrays import Flags, Ints


def find(wanted: pl.DataFrame, table: pl.DataFrame, columns: Sequence[str]) -> Ints:
    """`(len(wanted),)` int32: the row of `table` that agrees in `columns`, or -1. Its rows must be distinct in them."""
    if not columns:
        return np.zeros(wanted.height, np.int32)
    left, right = _by_position(wanted, columns), _by_position(table, columns).with_row_index("row")
    found = left.join(right, on=left.columns, how="left", maintain_order="left")
    return found["row"].cast(pl.Int32).fill_null(-1).to_numpy(writable=True)


def matches(ids: pl.DataFrame, where: Mapping[str, Sequence[str]]) -> Flags:
    """`(len(ids),)`: the rows that have one of the given values in every given column."""
    chosen = np.ones(ids.height, bool)
    for column, values in where.items():
        chosen &= ids.get_column(column).cast(pl.String).is_in(values).to_numpy()
    return chosen


def distinct(frames: Sequence[pl.DataFrame], columns: Sequence[str]) -> pl.DataFrame:
    """The distinct rows of all the frames, sorted."""
    rows = pl.concat([_by_position(frame, columns) for frame in frames])
    # Numbers sort several times as fast as rows of text.
    rank, count = np.zeros(rows.height, np.int64), 1
    for own, width in map(_ranks, rows.iter_columns()):
        if count * width >= 2**63:
            rank, count = np.unique(rank, return_inverse=True)[1], rows.height
        rank, count = rank * width + own, count * width
    order = np.argsort(rank)
    rows = rows[order[np.diff(rank[order], prepend=-1) > 0]]
    return pl.DataFrame(dict(zip(columns, rows.iter_columns(), strict=True)))


def describe(frame: pl.DataFrame, row: int, columns: Sequence[str]) -> str:
    """Such as `store "7", product "A12"`."""
    return ", ".join(f'{column} "{frame.get_column(column)[int(row)]}"' for column in columns)


def _ranks(column: pl.Series) -> tuple[Ints, int]:
    """Each value's place among the distinct ones, with null first, and how many places there are."""
    if column.dtype == pl.String:
        coded = encode(column)
        return _rank(coded.words).take(coded.codes), len(coded.words) + 1
    return _rank(column), len(column) + 1


def _rank(column: pl.Series) -> Ints:
    return column.rank("dense").fill_null(0).to_numpy()


def _by_position(frame: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame({str(place): frame.get_column(column) for place, column in enumerate(columns)})
