"""What every format gives: named columns of cells, in batches, not yet converted."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl
import pyarrow as pa

RUN_PROBE = 2048
"""Cells at the top of a column that show whether it is sorted."""


@dataclass(frozen=True)
class CodedCells:
    """A column as its distinct values and an index into them, so that text work is done once per value."""

    values: pl.Series
    codes: pl.Series

    def spread(self, converted: pl.Series) -> pl.Series:
        """`converted` has an entry for each of `values`; the result has one for each row."""
        if converted.len() == 1 and not self.codes.has_nulls():
            return converted.new_from_index(0, self.codes.len())
        return converted.gather(self.codes)


Cells = pl.Series | CodedCells


@dataclass(frozen=True)
class RawRows:
    cells: list[Cells]
    numbers: range | np.ndarray
    """Each row's number, as an editor or a spreadsheet shows it."""


class Grid(Protocol):
    @property
    def columns(self) -> list[str]: ...

    @property
    def typed(self) -> bool:
        """Columns have declared types, so text was meant as text."""

    @property
    def usual_mark(self) -> str | None:
        """The decimal mark that the format implies, if any."""

    def rows(self, positions: Sequence[int], counts: Counter[str]) -> Iterator[RawRows]:
        """The columns at `positions`. Rows that hold no data are left out, and added to `counts`."""


@dataclass(frozen=True)
class Reshaped:
    """A grid made from another, whose cells it passes on."""

    grid: Grid

    @property
    def typed(self) -> bool:
        return self.grid.typed

    @property
    def usual_mark(self) -> str | None:
        return self.grid.usual_mark


def coded(cells: Cells) -> CodedCells:
    if isinstance(cells, CodedCells):
        return cells
    # In a sorted column, each run of one value is hashed once.
    if len(cells) > RUN_PROBE and cells.dtype == pl.String and len(cells[:RUN_PROBE].rle()) < RUN_PROBE / 16:
        lengths, values = cells.rle().struct.unnest()
        runs = _hashed(values)
        if not runs.codes.has_nulls():
            return CodedCells(runs.values, pl.Series(np.repeat(runs.codes.to_numpy(), lengths.to_numpy())))
    return _hashed(cells)


def _hashed(cells: pl.Series) -> CodedCells:
    # Arrow's hashing of text takes about half the time of Polars' cast to Categorical.
    return from_dictionary(cells.to_arrow(compat_level=pl.CompatLevel.newest()).dictionary_encode())


def from_dictionary(array: pa.DictionaryArray) -> CodedCells:
    codes = array.indices.view(pa.uint32()) if array.indices.type == pa.int32() else array.indices  # as Polars indexes
    return CodedCells(pl.Series(array.dictionary), pl.Series(codes))


def spelled_out(cells: Cells) -> pl.Series:
    return cells.spread(cells.values) if isinstance(cells, CodedCells) else cells


def gathered(cells: Cells, rows: pl.Series) -> Cells:
    return CodedCells(cells.values, cells.codes.gather(rows)) if isinstance(cells, CodedCells) else cells.gather(rows)


def is_text(cells: Cells) -> bool:
    return (cells.values if isinstance(cells, CodedCells) else cells).dtype in (pl.String, pl.Categorical, pl.Enum)


def constant(value: str | int | None, rows: int) -> Cells:
    if isinstance(value, int):
        return pl.repeat(value, rows, dtype=pl.Int32, eager=True)
    return CodedCells(pl.Series([value], dtype=pl.String), pl.zeros(rows, pl.UInt32, eager=True))
