"""Tables with a column for each period, or for each series, read as long ones."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine import InputError
from engine.data.readers import limits
from engine.data.readers.cells import as_text
from engine.data.readers.dates import is_date, parse_by_format, parse_date
from engine.data.readers.grid import Cells, CodedCells, RawRows, Reshaped, coded, spelled_out
from engine.data.readers.numbers import POINT
from engine.job.data import Spelling


def period_columns(table: str, columns: Sequence[str], spelling: Spelling) -> list[int]:
    """The positions of the headers that are dates."""
    pattern = spelling.date_format
    periods = [at for at, name in enumerate(columns) if is_date(name) or (pattern and parse_by_format(name, pattern))]
    if not periods:  # Excel's day numbers, which count only in a run
        serials = [at for at, name in enumerate(columns) if name.isdigit() and parse_date(name, True)]
        return serials if len(serials) > 3 else []
    for at in sorted(set(range(max(periods[0] - 1, 0), len(columns))) - set(periods)):
        if re.fullmatch(r"\d+([-/.]W?\d+)+", columns[at]):
            raise InputError(f'{table}: the header "{columns[at]}" is among dates, but is not one. Correct it.')
    name, count = Counter(columns[at] for at in periods).most_common(1)[0]
    if count > 1:
        raise InputError(f'{table}: has {count} columns for "{name}". Keep one column for each period.')
    return periods


@dataclass(frozen=True)
class Unpivoted(Reshaped):
    """The columns at `spread` become two: their headers under the name `label`, and their cells under `value`."""

    spread: list[int]
    label: str
    value: str

    @property
    def kept(self) -> list[int]:
        return sorted(set(range(len(self.grid.columns))) - set(self.spread))

    @property
    def columns(self) -> list[str]:
        return [*(self.grid.columns[at] for at in self.kept), self.label, self.value]

    def rows(self, positions: Sequence[int], counts: Counter[str]) -> Iterator[RawRows]:
        kept = self.kept
        ids = [at for at in positions if at < len(kept)]
        for rows in self.grid.rows([*(kept[at] for at in ids), *self.spread], counts):
            height = len(rows.numbers)
            repeated = {at: coded(cells) for at, cells in zip(ids, rows.cells, strict=False)}
            step = max(1, limits.BATCH_ROWS // height)
            for start in range(0, len(self.spread), step):
                values = rows.cells[len(ids) + start :][:step]
                headers = pl.Series([self.grid.columns[at] for at in self.spread[start:][:step]])
                cells: dict[int, Cells] = {
                    at: _tiled(rows.cells[ids.index(at)], column, len(values)) for at, column in repeated.items()
                }
                cells[len(kept)] = CodedCells(
                    headers, pl.Series(np.arange(len(values), dtype=np.uint32).repeat(height))
                )
                cells[len(kept) + 1] = _stacked([spelled_out(column) for column in values])
                yield RawRows([cells[at] for at in positions], np.tile(rows.numbers, len(values)))


def _tiled(cells: Cells, distinct: CodedCells, times: int) -> Cells:
    if distinct.values.dtype == pl.String:
        return CodedCells(distinct.values, pl.concat([distinct.codes] * times, rechunk=True))
    return pl.concat([spelled_out(cells)] * times, rechunk=True)


def _stacked(columns: list[pl.Series]) -> pl.Series:
    dtypes = {column.dtype for column in columns if column.count()}
    if len(dtypes) <= 1:
        dtype = dtypes.pop() if dtypes else pl.Float64()
        return pl.concat([column.cast(dtype) for column in columns], rechunk=True)
    numeric = all(dtype.is_numeric() for dtype in dtypes)
    return pl.concat([column.cast(pl.Float64) if numeric else _as_text(column) for column in columns], rechunk=True)


def _as_text(column: pl.Series) -> pl.Series:
    return as_text(column).str.replace(".", POINT, literal=True) if column.dtype.is_numeric() else as_text(column)
