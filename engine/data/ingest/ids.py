"""Small frames of ids. Columns are taken by position, since Polars would read a name such as `*` as a pattern."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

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
    rows = pl.concat([_by_position(frame, columns) for frame in frames]).unique().sort(pl.all())
    return pl.DataFrame(dict(zip(columns, rows.iter_columns(), strict=True)))


def describe(frame: pl.DataFrame, row: int, columns: Sequence[str]) -> str:
    """Such as `store "7", product "A12"`."""
    return ", ".join(f'{column} "{frame.get_column(column)[int(row)]}"' for column in columns)


def _by_position(frame: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame({str(place): frame.get_column(column) for place, column in enumerate(columns)})
